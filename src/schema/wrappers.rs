//! Taking a schema out of the tool definition or request field that it was kept in.

use jsonschema::Draft;
use serde_json::{Value, json};

use super::shape::Types;
use crate::{Error, ErrorKind, Quoted};

/// The keys under which OpenAI, Anthropic, MCP, Gemini and Bedrock keep a schema, or a wrapper of one.
const HOLDERS: &[&str] = &[
    "schema",
    "parameters",
    "input_schema",
    "inputSchema",
    "parametersJsonSchema",
    "json",
    "json_schema",
    "function",
    "toolSpec",
    "response_format",
    "output_config",
    "text",
    "format",
    "responseSchema",
    "responseJsonSchema",
    "tools",
    "functionDeclarations",
];

/// With one of these, an object is the schema itself.
const STRUCTURE: &[&str] = &[
    "properties",
    "items",
    "$ref",
    "allOf",
    "anyOf",
    "oneOf",
    "enum",
    "const",
];

/// Keywords that rule no value out.
const NOTES: &[&str] = &[
    "$schema",
    "$id",
    "$comment",
    "title",
    "description",
    "default",
    "examples",
    "deprecated",
    "readOnly",
    "writeOnly",
];

pub(super) struct Unwrapped {
    pub json: Value,
    pub name: Option<String>,
    pub description: Option<String>,
}

/// The schema in `json`, with the innermost wrapper's name and description, or else its own.
pub(super) fn unwrap(mut json: Value) -> Result<Unwrapped, Error> {
    let text = |json: &Value, key: &str| json.get(key)?.as_str().map(str::to_owned);
    let (mut name, mut description) = (None, None);
    loop {
        json = match (holder(&json), json) {
            (Some(key), mut wrapper) => {
                name = text(&wrapper, "name").or(name);
                description = text(&wrapper, "description").or(description);
                wrapper[key].take()
            }
            (_, Value::Array(mut tools)) if tools.len() == 1 && holder(&tools[0]).is_some() => {
                tools.remove(0)
            }
            (_, Value::Array(tools)) if tools.iter().any(|tool| holder(tool).is_some()) => {
                let message = format!(
                    "this is a list of {} tools; give the one that is wanted",
                    tools.len()
                );
                return Err(Error::new(ErrorKind::Usage, message));
            }
            (_, format) if format == json!({"type": "json_object"}) => json!({"type": "object"}),
            (_, json) => {
                let (name, description) = (
                    name.or(text(&json, "title")),
                    description.or(text(&json, "description")),
                );
                return Ok(Unwrapped {
                    json,
                    name,
                    description,
                });
            }
        };
    }
}

/// The key that leads to the schema, if `json` is a wrapper.
fn holder(json: &Value) -> Option<&'static str> {
    let keys = json.as_object()?;
    let has_type = keys
        .get("type")
        .and_then(Value::as_str)
        .and_then(Types::named)
        .is_some();
    if has_type || STRUCTURE.iter().any(|&keyword| keys.contains_key(keyword)) {
        return None;
    }
    HOLDERS.iter().copied().find(|&key| match keys.get(key) {
        Some(Value::Object(_)) => true,
        Some(Value::Bool(_)) => key == "schema",
        Some(Value::Array(_)) => matches!(key, "tools" | "functionDeclarations"),
        _ => false,
    })
}

/// Refuses an object that would allow anything only because its keys mean nothing to JSON Schema,
/// such as an example of the answer.
pub(super) fn check_keywords(schema: &Value) -> Result<(), Error> {
    let is_known = |key: &str| {
        [Draft::Draft202012, Draft::default().detect(schema)]
            .iter()
            .any(|draft| draft.is_known_keyword(key))
    };
    let keys = schema.as_object().into_iter().flatten();
    let mut rules =
        keys.filter(|(key, _)| !NOTES.contains(&key.as_str()) && !key.starts_with("x-"));
    let first = rules.clone().next();
    match first.filter(|_| !rules.any(|(key, _)| is_known(key))) {
        Some((key, _)) => Err(Error::new(
            ErrorKind::Usage,
            format!(
                "this is no JSON Schema: {} is not a keyword, and nothing else in it describes a value",
                Quoted(&crate::error::excerpt(key, 60))
            ),
        )),
        None => Ok(()),
    }
}
