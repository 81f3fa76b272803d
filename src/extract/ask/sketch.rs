//! A schema in a few lines of words. A small model echoes a raw schema and copies an example, but fills this in.

use serde_json::{Map, Value};

use crate::problem::wording::describe_format;
use crate::provider::rewrite::merged;
use crate::schema::refs::target;
use crate::value::Quoted;

/// Past this many values, the rest of a schema is only named.
const MAX_STEPS: usize = 2000;

type Keywords = Map<String, Value>;

/// What follows "Reply with only ".
pub(super) fn sketch(schema: &Value) -> String {
    let mut sketcher = Sketcher {
        root: schema,
        inside: vec![(schema, String::new())],
        steps: 0,
    };
    let keywords = merged(schema, schema, 0);
    let shape = match keywords
        .get("properties")
        .and_then(Value::as_object)
        .filter(|properties| !properties.is_empty())
    {
        Some(_) => format!(
            "a JSON object with these keys:{}",
            sketcher.keys(&keywords, ["\n- ", ": ", ""])
        ),
        None => format!("a JSON value: {}", sketcher.words(&keywords, "")),
    };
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

struct Sketcher<'a> {
    root: &'a Value,
    /// The references being followed, each with the key that led to it.
    inside: Vec<(&'a Value, String)>,
    steps: usize,
}

impl Sketcher<'_> {
    /// A value and its description. `key` is the nearest key above it.
    fn value(&mut self, schema: &Value, key: &str) -> String {
        self.steps += 1;
        let referred = target(self.root, schema);
        match self
            .inside
            .iter()
            .find(|(outer, _)| referred.is_some_and(|referred| std::ptr::eq(*outer, referred)))
        {
            Some((_, key)) if key.is_empty() => return "a value like the whole answer".into(),
            Some((_, key)) => return format!("a value like the one under {}", Quoted(key)),
            None if self.steps > MAX_STEPS || self.inside.len() > 32 => return "a value".into(),
            None => {}
        }
        let depth = self.inside.len();
        self.inside
            .extend(referred.map(|referred| (referred, key.to_owned())));
        let keywords = merged(self.root, schema, 0);
        let words = self.words(&keywords, key);
        self.inside.truncate(depth);
        description(&keywords).map_or(words.clone(), |description| {
            format!("{words} [{description}]")
        })
    }

    fn words(&mut self, keywords: &Keywords, key: &str) -> String {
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
            let branches: Vec<String> = branches
                .iter()
                .map(|branch| self.value(branch, key))
                .collect();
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
            .map(|name| self.of_type(name, keywords, key))
            .collect();
        if types.is_empty() {
            "any value".into()
        } else {
            types.join(" or ")
        }
    }

    fn of_type(&mut self, name: &str, keywords: &Keywords, key: &str) -> String {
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
        let noted =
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
            "object" => return self.object(keywords, key),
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
                            .map(|item| self.value(item, key))
                            .collect::<Vec<_>>()
                            .join(", ")
                    ),
                    Some(each) => format!(", each {}", self.value(each, key)),
                    None => String::new(),
                };
                return format!("a list{count}{unique}{items}");
            }
            "integer" | "number" => vec![
                range("minimum", "maximum", ""),
                noted("above", "exclusiveMinimum"),
                noted("below", "exclusiveMaximum"),
                noted("a multiple of", "multipleOf"),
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

    fn object(&mut self, keywords: &Keywords, key: &str) -> String {
        let keys = self.keys(keywords, [", ", " (", ")"]);
        let values = keywords
            .get("additionalProperties")
            .filter(|extra| extra.is_object())
            .map(|extra| self.value(extra, key));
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
                self.value(schema, key)
            );
        }
        keys
    }
}
