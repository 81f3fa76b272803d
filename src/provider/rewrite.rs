//! Rewriting a schema into the subset that a provider takes. Properties keep their order.
//!
//! A rewrite may allow more than the schema does, since every reply is validated against the original.

use serde_json::{Map, Value, json};

use crate::schema::allows_anything;
use crate::schema::keywords::{CONDITIONS, subschemas};
use crate::schema::refs::{has_reference, target, target_name};

/// The one property of the object that is put around a root that is not an object.
pub(crate) const WRAPPER: &str = "value";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// OpenAI's strict mode: every object closed and every property required.
    OpenAi,
    /// Anthropic's strict mode: every object closed, few constraints and no recursion.
    Anthropic,
    Gemini,
    /// Any keyword, with references.
    Plain,
    /// Any keyword, with references written out.
    Inlined,
}

const SHARED: &[&str] = &[
    "type",
    "title",
    "description",
    "enum",
    "const",
    "properties",
    "required",
    "items",
    "anyOf",
];
const OPENAI_CONSTRAINTS: &[&str] = &[
    "pattern",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minItems",
    "maxItems",
];
const FORMATS: &[&str] = &[
    "date-time",
    "time",
    "date",
    "duration",
    "email",
    "hostname",
    "ipv4",
    "ipv6",
    "uuid",
];
/// Constraints that are worth telling the model where the provider will not enforce them.
const TOLD: &[&str] = &["minLength", "maxLength", "uniqueItems", "default", "format"];
const BOOKKEEPING: &[&str] = &[
    "$schema",
    "$id",
    "$defs",
    "definitions",
    "$comment",
    "$anchor",
];
const MAX_DEPTH: usize = 32;
const MAX_STEPS: usize = 20_000;

pub(crate) struct Rewritten {
    pub schema: Value,
    pub is_wrapped: bool,
}

/// `part` of `root` as a schema of its own, or `None` if the dialect cannot say it. With
/// `needs_object`, any other root is wrapped.
pub(crate) fn rewrite(
    root: &Value,
    part: &Value,
    dialect: Dialect,
    needs_object: bool,
) -> Option<Rewritten> {
    let flat = merged(root, part, 0);
    let is_object = flat
        .get("type")
        .map_or(flat.contains_key("properties"), |name| name == "object");
    let is_wrapped = needs_object && (!is_object || flat.contains_key("anyOf"));
    let own_root = (!is_wrapped).then_some(part);
    let mut rewriter = Rewriter {
        root,
        own_root,
        dialect,
        definitions: Vec::new(),
        inside: vec![part],
        steps: 0,
    };
    let mut schema = rewriter.keywords(flat)?;
    if is_wrapped {
        schema = json!({"type": "object", "properties": {WRAPPER: schema}, "required": [WRAPPER], "additionalProperties": false});
    }
    if !rewriter.definitions.is_empty() {
        schema["$defs"] = rewriter
            .definitions
            .into_iter()
            .map(|(_, name, schema)| (name, schema))
            .collect();
    }
    Some(Rewritten { schema, is_wrapped })
}

/// The keywords of `schema` with its `$ref` and `allOf` merged in, and its union, as `anyOf`, taking over its properties.
pub(crate) fn merged(root: &Value, schema: &Value, depth: usize) -> Map<String, Value> {
    const MAX_CHAIN: usize = 8;
    let mut keywords = schema.as_object().cloned().unwrap_or_default();
    keywords.retain(|keyword, _| {
        !BOOKKEEPING.contains(&keyword.as_str()) && keyword != "$ref" && keyword != "allOf"
    });
    if let Some(branches) = keywords.shift_remove("oneOf") {
        keywords.insert("anyOf".into(), branches);
    }
    let parts = schema
        .get("allOf")
        .and_then(Value::as_array)
        .into_iter()
        .flatten();
    for part in target(root, schema)
        .into_iter()
        .chain(parts)
        .filter(|_| depth < MAX_CHAIN)
    {
        merge(&mut keywords, merged(root, part, depth + 1));
    }
    if let (true, Some(Value::Array(branches))) = (
        keywords.contains_key("properties") && depth < MAX_CHAIN,
        keywords.get("anyOf").cloned(),
    ) {
        let description = keywords.shift_remove("description");
        keywords.retain(|keyword, _| keyword != "anyOf" && keyword != "title");
        let with_shared = |branch: &Value| {
            let mut whole = keywords.clone();
            merge(&mut whole, merged(root, branch, depth + 1));
            Value::Object(whole)
        };
        let branches = (
            "anyOf".to_owned(),
            branches.iter().map(with_shared).collect(),
        );
        keywords = description
            .map(|description| ("description".to_owned(), description))
            .into_iter()
            .chain([branches])
            .collect();
    }
    keywords
}

fn merge(into: &mut Map<String, Value>, other: Map<String, Value>) {
    for (keyword, value) in other {
        match (keyword.as_str(), into.get_mut(&keyword), value) {
            ("properties", Some(Value::Object(own)), Value::Object(more)) => more
                .into_iter()
                .for_each(|(name, schema)| _ = own.entry(name).or_insert(schema)),
            ("required", Some(Value::Array(own)), Value::Array(mut more)) => {
                more.retain(|name| !own.contains(name));
                own.extend(more);
            }
            (_, Some(_), _) => {}
            (_, None, value) => _ = into.insert(keyword, value),
        }
    }
}

struct Rewriter<'a> {
    root: &'a Value,
    /// The subschema that `#` means in the result.
    own_root: Option<&'a Value>,
    dialect: Dialect,
    /// Each subschema that is referred to, with its new name and its rewrite.
    definitions: Vec<(&'a Value, String, Value)>,
    /// The references being followed.
    inside: Vec<&'a Value>,
    steps: usize,
}

impl<'a> Rewriter<'a> {
    fn is_strict(&self) -> bool {
        matches!(self.dialect, Dialect::OpenAi | Dialect::Anthropic)
    }

    fn schema(&mut self, schema: &Value) -> Option<Value> {
        self.steps += 1;
        if schema.is_boolean() || self.steps > MAX_STEPS {
            return (!self.is_strict()).then(|| (schema != false).into());
        }
        let only_refers = |keywords: &Map<String, Value>| {
            keywords
                .keys()
                .all(|key| matches!(key.as_str(), "$ref" | "description" | "title" | "default"))
        };
        let Some(referred) = target(self.root, schema) else {
            return self.keywords(merged(self.root, schema, 0));
        };
        let is_recursive = self
            .inside
            .iter()
            .any(|&outer| std::ptr::eq(outer, referred))
            || self.inside.len() > MAX_DEPTH;
        let is_inlined =
            self.dialect == Dialect::Inlined || !schema.as_object().is_some_and(only_refers);
        if is_recursive
            && (is_inlined || self.dialect == Dialect::Anthropic || self.inside.len() > MAX_DEPTH)
        {
            return (!self.is_strict()).then(|| json!({}));
        }
        self.inside.push(referred);
        let rewritten = if is_inlined {
            self.keywords(merged(self.root, schema, 0))
        } else {
            self.reference(schema, referred)
        };
        self.inside.pop();
        rewritten
    }

    fn reference(&mut self, schema: &Value, referred: &'a Value) -> Option<Value> {
        let pointer = if self
            .own_root
            .is_some_and(|root| std::ptr::eq(root, referred))
        {
            "#".to_owned()
        } else if let Some((_, name, _)) = self
            .definitions
            .iter()
            .find(|(known, ..)| std::ptr::eq(*known, referred))
        {
            format!("#/$defs/{name}")
        } else {
            let mut name = identifier(&target_name(schema).unwrap_or_default(), "root");
            let index = self.definitions.len();
            if self.definitions.iter().any(|(_, taken, _)| *taken == name) {
                name += &format!("_{index}");
            }
            self.definitions.push((referred, name.clone(), Value::Null));
            self.definitions[index].2 = self.keywords(merged(self.root, referred, 0))?;
            format!("#/$defs/{name}")
        };
        // No provider takes a keyword beside `$ref`.
        let holder = if self.dialect == Dialect::Anthropic {
            "allOf"
        } else {
            "anyOf"
        };
        Some(match schema.get("description") {
            Some(description) => json!({"description": description, holder: [{"$ref": pointer}]}),
            None => json!({"$ref": pointer}),
        })
    }

    fn keywords(&mut self, mut keywords: Map<String, Value>) -> Option<Value> {
        // Conditions are not followed, so their references would dangle.
        keywords.retain(|keyword, value| {
            !(CONDITIONS.contains(&keyword.as_str()) && has_reference(value))
        });
        if self.is_strict() {
            self.narrow(&mut keywords)?;
        }
        for (_, inner) in subschemas(&mut keywords) {
            *inner = self.schema(inner)?;
        }
        if self.is_strict() && keywords.contains_key("properties") {
            keywords.insert("additionalProperties".into(), false.into());
        }
        match (
            self.dialect,
            keywords.get("properties").and_then(Value::as_object),
        ) {
            (Dialect::OpenAi, Some(_)) => require_all(&mut keywords),
            (Dialect::Gemini, Some(properties)) => {
                _ = keywords.insert(
                    "propertyOrdering".into(),
                    properties.keys().cloned().collect(),
                )
            }
            _ => {}
        }
        if let Some(only) = matches!(self.dialect, Dialect::Gemini | Dialect::Inlined)
            .then(|| keywords.shift_remove("const"))
            .flatten()
        {
            keywords.insert("enum".into(), json!([only]));
        }
        Some(keywords.into())
    }

    /// Keeps the keywords that a strict mode takes, and moves the other constraints into the description.
    fn narrow(&self, keywords: &mut Map<String, Value>) -> Option<()> {
        if !keywords.contains_key("type") && !keywords.contains_key("anyOf") {
            keywords.insert("type".into(), implied_type(keywords)?);
        }
        let has_type = |name: &str| {
            keywords.get("type").is_some_and(|types| {
                types == name
                    || types
                        .as_array()
                        .is_some_and(|all| all.contains(&name.into()))
            })
        };
        let is_map = ["additionalProperties", "patternProperties"]
            .iter()
            .any(|key| {
                keywords
                    .get(*key)
                    .is_some_and(|extra| extra != false && !allows_anything(extra))
            });
        let is_closed = keywords
            .get("additionalProperties")
            .is_some_and(|extra| extra == false);
        let is_free_object = has_type("object")
            && !keywords.contains_key("properties")
            && !keywords.contains_key("anyOf");
        let is_untyped_list = has_type("array")
            && (keywords.contains_key("prefixItems")
                || !keywords.get("items").is_some_and(Value::is_object));
        let undeclared = |name: &Value| {
            keywords
                .get("properties")
                .zip(name.as_str())
                .is_some_and(|(declared, name)| declared.get(name).is_none())
        };
        let requires_undeclared = keywords
            .get("required")
            .and_then(Value::as_array)
            .is_some_and(|names| names.iter().any(undeclared));
        if is_map || (is_free_object && !is_closed) || is_untyped_list || requires_undeclared {
            return None;
        }
        let is_string = has_type("string");
        if is_free_object {
            keywords.insert("properties".into(), json!({}));
        }
        let mut notes = Vec::new();
        keywords.retain(|keyword, value| {
            let keyword = keyword.as_str();
            let is_taken = match (self.dialect, keyword) {
                (_, "format") => value.as_str().is_some_and(|name| {
                    FORMATS.contains(&name) || (name == "uri" && self.dialect == Dialect::Anthropic)
                }),
                (Dialect::OpenAi, "pattern") => !value.as_str().is_some_and(|pattern| {
                    ["(?=", "(?!", "(?<"]
                        .iter()
                        .any(|look| pattern.contains(look))
                }),
                (Dialect::OpenAi, _) => {
                    SHARED.contains(&keyword) || OPENAI_CONSTRAINTS.contains(&keyword)
                }
                (_, "minItems") => value == 0 || value == 1,
                _ => SHARED.contains(&keyword),
            };
            if !is_taken
                && (TOLD.contains(&keyword) || OPENAI_CONSTRAINTS.contains(&keyword))
                && (keyword != "format" || is_string)
            {
                notes.push(format!("{keyword}: {value}"));
            }
            is_taken
        });
        if !notes.is_empty() {
            let earlier = keywords
                .get("description")
                .and_then(Value::as_str)
                .map(|text| format!("{text} "))
                .unwrap_or_default();
            keywords.insert(
                "description".into(),
                format!("{earlier}({})", notes.join(", ")).into(),
            );
        }
        Some(())
    }
}

/// The type of a schema that names none.
fn implied_type(keywords: &Map<String, Value>) -> Option<Value> {
    let members = keywords
        .get("enum")
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
        .chain(keywords.get("const"));
    let name = |member: &Value| match member {
        Value::Null => Some("null"),
        Value::Bool(_) => Some("boolean"),
        Value::Number(_) => Some("number"),
        Value::String(_) => Some("string"),
        _ => None,
    };
    let names: std::collections::BTreeSet<&str> = members.map(name).collect::<Option<_>>()?;
    match names.len() {
        0 if keywords.contains_key("properties") => Some("object".into()),
        0 => keywords.contains_key("items").then(|| "array".into()),
        1 => names.first().map(|&name| name.into()),
        _ => Some(names.into_iter().collect()),
    }
}

/// Makes every property required, and the optional ones nullable instead.
fn require_all(keywords: &mut Map<String, Value>) {
    let required = keywords
        .get("required")
        .and_then(Value::as_array)
        .cloned()
        .unwrap_or_default();
    let Some(Value::Object(properties)) = keywords.get_mut("properties") else {
        return;
    };
    for (_, schema) in properties
        .iter_mut()
        .filter(|(name, _)| !required.contains(&name.as_str().into()))
    {
        let is_null = |schema: &Value| {
            let has_type = schema["type"] == "null"
                || schema["type"]
                    .as_array()
                    .is_some_and(|types| types.contains(&"null".into()));
            has_type
                && schema["enum"]
                    .as_array()
                    .is_none_or(|members| members.contains(&Value::Null))
        };
        if !is_null(schema)
            && !schema["anyOf"]
                .as_array()
                .is_some_and(|branches| branches.iter().any(is_null))
        {
            *schema = json!({"anyOf": [schema.take(), {"type": "null"}]});
        }
    }
    let names = properties.keys().cloned().collect();
    keywords.insert("required".into(), names);
}

/// `name` in the characters that every provider takes in a name, or `fallback` if it has none.
pub(crate) fn identifier(name: &str, fallback: &str) -> String {
    let safe: String = name
        .chars()
        .take(60)
        .map(|c| {
            if c.is_ascii_alphanumeric() || c == '-' {
                c
            } else {
                '_'
            }
        })
        .collect();
    if safe.contains(|c: char| c.is_ascii_alphanumeric()) {
        safe
    } else {
        fallback.into()
    }
}
