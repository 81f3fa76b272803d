//! A schema in a few lines of words. A small model echoes a raw schema and copies an example, but fills this in.

use std::collections::HashMap;

use serde_json::{Map, Value};

use crate::problem::wording::describe_format;
use crate::provider::rewrite::merged;
use crate::schema::keywords::children;
use crate::schema::refs::{has_reference, target, target_name};
use crate::value::Quoted;

/// Past this many values, the rest of a schema is only named.
const MAX_STEPS: usize = 2000;
const MAX_DEPTH: usize = 64;

type Keywords = Map<String, Value>;

/// What follows "Reply with only ".
pub(super) fn sketch(schema: &Value) -> String {
    let mut sketcher = Sketcher {
        root: schema,
        uses: HashMap::new(),
        named: Vec::new(),
        depth: 0,
        steps: 0,
    };
    sketcher.count_uses(schema);
    let keywords = merged(schema, schema, 0);
    let has_keys = keywords
        .get("properties")
        .and_then(Value::as_object)
        .is_some_and(|properties| !properties.is_empty());
    let mut shape = match has_keys {
        true => format!(
            "a JSON object with these keys:{}",
            sketcher.keys(&keywords, ["\n- ", ": ", ""])
        ),
        false => format!("a JSON value: {}", sketcher.words(&keywords)),
    };
    // A definition may name further ones.
    let mut written = 0;
    while let Some((definition, name)) = sketcher.named.get(written).cloned() {
        shape += &format!("\nHere {name} is {}", sketcher.described(definition));
        written += 1;
    }
    match description(&keywords) {
        Some(description) => format!("{shape}\nIt stands for: {description}"),
        None => shape,
    }
}

fn description(keywords: &Keywords) -> Option<String> {
    Some(
        keywords
            .get("description")?
            .as_str()?
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" "),
    )
}

fn noted(words: String, description: Option<String>) -> String {
    match description {
        Some(description) => format!("{words} [{description}]"),
        None => words,
    }
}

struct Sketcher<'a> {
    root: &'a Value,
    /// How many references point to each subschema.
    uses: HashMap<*const Value, usize>,
    /// The definitions that are written once, at the end, with the name that stands for each.
    named: Vec<(&'a Value, String)>,
    depth: usize,
    steps: usize,
}

impl<'a> Sketcher<'a> {
    fn count_uses(&mut self, schema: &Value) {
        if let Some(referred) = target(self.root, schema) {
            *self.uses.entry(referred).or_default() += 1;
        }
        children(schema).for_each(|child| self.count_uses(child));
    }

    /// A value and its description, or the name of its definition if that is shared and not short.
    fn value(&mut self, schema: &Value) -> String {
        const SHORT: usize = 120;
        self.steps += 1;
        let is_shared = |referred: &&Value| {
            self.uses.get(&std::ptr::from_ref(*referred)) > Some(&1)
                && (has_reference(referred) || referred.to_string().len() > SHORT)
        };
        let name = match target(self.root, schema) {
            Some(referred) if std::ptr::eq(referred, self.root) => {
                "a value like the whole answer".into()
            }
            Some(referred) if is_shared(&referred) => {
                self.name(referred, target_name(schema).unwrap_or_default())
            }
            _ if self.steps > MAX_STEPS || self.depth > MAX_DEPTH => return "a value".into(),
            _ => return self.described(schema),
        };
        noted(name, schema.as_object().and_then(description))
    }

    fn name(&mut self, definition: &'a Value, mut name: String) -> String {
        if let Some((_, name)) = self
            .named
            .iter()
            .find(|(known, _)| std::ptr::eq(*known, definition))
        {
            return name.clone();
        }
        name = format!(
            "a value of type {}",
            name.replace(|c: char| !c.is_alphanumeric(), "_")
        );
        if self.named.iter().any(|(_, taken)| *taken == name) {
            name += &self.named.len().to_string();
        }
        self.named.push((definition, name.clone()));
        name
    }

    fn described(&mut self, schema: &Value) -> String {
        let keywords = merged(self.root, schema, 0);
        self.depth += 1;
        let words = self.words(&keywords);
        self.depth -= 1;
        noted(words, description(&keywords))
    }

    fn words(&mut self, keywords: &Keywords) -> String {
        if let Some(only) = keywords.get("const") {
            return only.to_string();
        }
        if let Some(members) = keywords.get("enum").and_then(Value::as_array) {
            let members: Vec<String> = members.iter().map(Value::to_string).collect();
            return format!(
                "{}{}",
                if members.len() > 1 { "one of " } else { "" },
                members.join(", ")
            );
        }
        if let Some(branches) = keywords.get("anyOf").and_then(Value::as_array) {
            let branches: Vec<String> = branches.iter().map(|branch| self.value(branch)).collect();
            let is_long = branches
                .iter()
                .any(|branch| branch.contains("with the keys"))
                && branches.last().is_some_and(|last| last != "null");
            return branches.join(if is_long { "; or " } else { " or " });
        }
        let implied = [("properties", "object"), ("items", "array")]
            .into_iter()
            .filter(|(keyword, _)| keywords.contains_key(*keyword));
        let types: Vec<&str> = match keywords.get("type") {
            Some(Value::Array(names)) => names.iter().filter_map(Value::as_str).collect(),
            Some(name) => name.as_str().into_iter().collect(),
            None => implied.map(|(_, name)| name).collect(),
        };
        let types: Vec<String> = types
            .into_iter()
            .map(|name| self.of_type(name, keywords))
            .collect();
        if types.is_empty() {
            "any value".into()
        } else {
            types.join(" or ")
        }
    }

    fn of_type(&mut self, name: &str, keywords: &Keywords) -> String {
        let range =
            |least: &str, most: &str, unit: &str| match (keywords.get(least), keywords.get(most)) {
                (Some(least), Some(most)) if least == most => {
                    Some(format!("exactly {least}{unit}"))
                }
                (Some(least), Some(most)) if unit.is_empty() => {
                    Some(format!("between {least} and {most}"))
                }
                (Some(least), Some(most)) => Some(format!("{least} to {most}{unit}")),
                (Some(least), None) => Some(format!("at least {least}{unit}")),
                (None, most) => Some(format!("at most {}{unit}", most?)),
            };
        let bound =
            |words: &str, keyword: &str| Some(format!("{words} {}", keywords.get(keyword)?));
        let text = |keyword: &str| keywords.get(keyword).and_then(Value::as_str);
        let is_prose = ["minLength", "format", "pattern"]
            .iter()
            .all(|&keyword| !keywords.contains_key(keyword));
        let few_chars = keywords
            .get("maxLength")
            .and_then(Value::as_u64)
            .filter(|most| (24..=400).contains(most));
        // Models cannot count characters, but have some feel for words.
        if let Some(most) = few_chars.filter(|_| name == "string" && is_prose) {
            return format!(
                "short string, under {} words and {most} characters",
                most / 8
            );
        }
        let notes = match name {
            "object" => return self.object(keywords),
            "array" => {
                let count = range("minItems", "maxItems", " items")
                    .map(|count| format!(" of {count}"))
                    .unwrap_or_default();
                let unique = if keywords
                    .get("uniqueItems")
                    .is_some_and(|unique| unique == true)
                {
                    ", all different"
                } else {
                    ""
                };
                let items = match keywords.get("prefixItems").or(keywords.get("items")) {
                    Some(Value::Array(first)) => format!(
                        ", in order: {}",
                        first
                            .iter()
                            .map(|item| self.value(item))
                            .collect::<Vec<_>>()
                            .join(", ")
                    ),
                    Some(each) => format!(", each {}", self.value(each)),
                    None => String::new(),
                };
                return format!("a list{count}{unique}{items}");
            }
            "integer" | "number" => vec![
                range("minimum", "maximum", ""),
                bound("above", "exclusiveMinimum"),
                bound("below", "exclusiveMaximum"),
                bound("a multiple of", "multipleOf"),
            ],
            "string" => vec![
                range("minLength", "maxLength", " characters"),
                text("format").map(|format| format!("holding {}", describe_format(format))),
                text("pattern").map(|pattern| format!("matching {pattern}")),
            ],
            _ => Vec::new(),
        };
        let notes: Vec<String> = notes.into_iter().flatten().collect();
        if notes.is_empty() {
            name.into()
        } else {
            format!("{name} {}", notes.join(", "))
        }
    }

    fn object(&mut self, keywords: &Keywords) -> String {
        let keys = self.keys(keywords, [", ", " (", ")"]);
        let values = keywords
            .get("additionalProperties")
            .filter(|extra| extra.is_object())
            .map(|extra| self.value(extra));
        match (keys.strip_prefix(", "), values) {
            (Some(keys), None) => format!("an object with the keys {keys}"),
            (Some(keys), Some(values)) => {
                format!("an object with the keys {keys}, and any others, each {values}")
            }
            (None, Some(values)) => format!("an object with any keys, each {values}"),
            (None, None) => "an object".into(),
        }
    }

    /// Each property after `separator`, with its value between `open` and `close`.
    fn keys(&mut self, keywords: &Keywords, [separator, open, close]: [&str; 3]) -> String {
        let required = keywords.get("required").and_then(Value::as_array);
        let mut keys = String::new();
        for (key, schema) in keywords
            .get("properties")
            .and_then(Value::as_object)
            .into_iter()
            .flatten()
        {
            let optional =
                if required.is_some_and(|required| required.iter().any(|name| name == key)) {
                    ""
                } else {
                    "optional, "
                };
            keys += &format!(
                "{separator}{}{open}{optional}{}{close}",
                Quoted(key),
                self.value(schema)
            );
        }
        keys
    }
}
