//! Fitting one schema's keywords into a provider's strict mode.

use serde_json::{Map, Value, json};

use super::{Subset, merged, pattern};
use crate::schema::allows_anything;
use crate::schema::keywords::children;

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

pub(in crate::provider) const BOUNDS: &[&str] = &[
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
const TOLD: &[&str] = &[
    "minLength",
    "maxLength",
    "uniqueItems",
    "default",
    "format",
    "pattern",
];

pub(in crate::provider) fn is_common_format(name: &Value) -> bool {
    name.as_str().is_some_and(|name| FORMATS.contains(&name))
}

/// Keeps the keywords that a strict mode takes, and moves the other constraints into the description.
pub(super) fn narrow(
    root: &Value,
    keywords: &mut Map<String, Value>,
    subset: &Subset,
) -> Option<()> {
    if !keywords.contains_key("type") && !keywords.contains_key("anyOf") {
        keywords.insert("type".into(), implied_type(keywords)?);
    }
    let has_type = |name| super::has_type(keywords, name);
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
    let requires_undeclared = keywords
        .get("properties")
        .is_some_and(|declared| adds_a_key(root, keywords, declared, 0));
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
        let is_taken = SHARED.contains(&keyword)
            || (subset.takes)(keyword, value)
            || (keyword == "pattern" && value.as_str().is_some_and(pattern::is_plain));
        if !is_taken
            && (TOLD.contains(&keyword) || BOUNDS.contains(&keyword))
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

fn type_of(scalar: &Value) -> Option<&'static str> {
    match scalar {
        Value::Null => Some("null"),
        Value::Bool(_) => Some("boolean"),
        Value::Number(_) => Some("number"),
        Value::String(_) => Some("string"),
        _ => None,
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
    let names: std::collections::BTreeSet<&str> = members.map(type_of).collect::<Option<_>>()?;
    match names.len() {
        0 if keywords.contains_key("properties") => Some("object".into()),
        0 => keywords.contains_key("items").then(|| "array".into()),
        1 => names.first().map(|&name| name.into()),
        _ => Some(names.into_iter().collect()),
    }
}

/// Makes every property required, and the optional ones nullable instead.
pub(super) fn require_all(keywords: &mut Map<String, Value>) {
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

/// Whether a condition declares or requires a key that `declared` lacks, which a closed object would forbid.
fn adds_a_key(root: &Value, keywords: &Map<String, Value>, declared: &Value, depth: usize) -> bool {
    const DEEPEST: usize = 8;
    let is_new = |name: &str| declared.get(name).is_none();
    let get = |keyword| keywords.get(keyword).into_iter();
    let mut required = get("required")
        .chain(get("dependentRequired").flat_map(children))
        .flat_map(children)
        .filter_map(Value::as_str);
    let mut names = get("properties")
        .filter_map(Value::as_object)
        .flat_map(Map::keys);
    let mut conditions = get("then").chain(get("else")).chain(
        get("dependentSchemas")
            .chain(get("allOf"))
            .flat_map(children),
    );
    required.any(is_new)
        || names.any(|name| is_new(name))
        || conditions.any(|condition| {
            depth >= DEEPEST || adds_a_key(root, &merged(root, condition, 0), declared, depth + 1)
        })
}

/// Moves a type that stands beside `anyOf` into its branches, and makes an enum of several types a union.
pub(super) fn split_types(keywords: &mut Map<String, Value>) {
    if let (Some(Value::Array(types)), Some(Value::Array(members))) =
        (keywords.get("type"), keywords.get("enum"))
    {
        let branch = |name: &Value| {
            let is_of_type = |member: &&Value| {
                type_of(member)
                    .is_some_and(|own| name == own || (name == "integer" && own == "number"))
            };
            let own: Vec<&Value> = members.iter().filter(is_of_type).collect();
            (!own.is_empty()).then(|| {
                if name == "null" {
                    json!({"type": name})
                } else {
                    json!({"type": name, "enum": own})
                }
            })
        };
        let branches = types.iter().filter_map(branch).collect();
        keywords.shift_remove("enum");
        keywords.insert("anyOf".into(), branches);
    }
    if keywords.contains_key("anyOf")
        && let Some(types) = keywords.shift_remove("type")
    {
        let branches = keywords["anyOf"]
            .as_array_mut()
            .into_iter()
            .flatten()
            .filter_map(Value::as_object_mut);
        for branch in branches.filter(|branch| {
            !["$ref", "allOf", "enum", "const"]
                .iter()
                .any(|&key| branch.contains_key(key))
        }) {
            branch.entry("type").or_insert(types.clone());
        }
    }
}
