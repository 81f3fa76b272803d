//! Walking and changing a schema's JSON.

use serde_json::{Map, Value};

use super::refs::target;

/// Keywords that hold one subschema or a list of them, and keywords that hold a map of them.
const HOLD_SCHEMAS: &[&str] = &[
    "items",
    "prefixItems",
    "additionalItems",
    "additionalProperties",
    "unevaluatedItems",
    "unevaluatedProperties",
    "allOf",
    "anyOf",
    "oneOf",
    "then",
    "else",
];
const HOLD_MAPS: &[&str] = &[
    "properties",
    "patternProperties",
    "dependentSchemas",
    "$defs",
    "definitions",
];

/// Keywords whose subschema tests a value and does not describe it.
pub(crate) const CONDITIONS: &[&str] = &["not", "if", "contains", "propertyNames"];

/// The subschemas that describe values, with the keyword that holds each. Conditions such as `not` are left out.
pub(crate) fn subschemas(
    schema: &mut Map<String, Value>,
) -> impl Iterator<Item = (&str, &mut Value)> {
    schema.iter_mut().flat_map(|(keyword, value)| {
        let inner: Vec<&mut Value> = match (HOLD_SCHEMAS.contains(&keyword.as_str()), value) {
            (true, Value::Array(list)) => list.iter_mut().collect(),
            (true, one) => vec![one],
            (false, Value::Object(map)) if HOLD_MAPS.contains(&keyword.as_str()) => {
                map.values_mut().collect()
            }
            _ => Vec::new(),
        };
        inner
            .into_iter()
            .map(move |inner| (keyword.as_str(), inner))
    })
}

/// The values directly inside any JSON value.
pub(crate) fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value
        .as_object()
        .into_iter()
        .flat_map(Map::values)
        .chain(value.as_array().into_iter().flatten())
}

/// Forbids the keys that no part of an object's schema declares. Maps stay open.
pub(super) fn forbid_extra_keys(root: &mut Value) {
    let original = root.clone();
    close(root, &original, true);
}

const IN_PLACE: &[&str] = &[
    "allOf",
    "anyOf",
    "oneOf",
    "then",
    "else",
    "dependentSchemas",
];

/// `is_whole` says that `schema` has the last word on its value, and is not one part among others.
fn close(schema: &mut Value, root: &Value, is_whole: bool) {
    let declares = is_whole && declares_keys(schema, root, 0);
    let Some(keywords) = schema.as_object_mut() else {
        return;
    };
    for (keyword, inner) in subschemas(keywords) {
        let is_part = IN_PLACE.contains(&keyword) || matches!(keyword, "$defs" | "definitions");
        close(inner, root, !is_part);
    }
    let is_open = |keyword| keywords.get(keyword).is_none_or(super::allows_anything);
    if declares && is_open("additionalProperties") && is_open("unevaluatedProperties") {
        // Only `unevaluatedProperties` sees what the parts declare.
        let has_parts = keywords.contains_key("$ref")
            || IN_PLACE
                .iter()
                .any(|&keyword| keywords.contains_key(keyword));
        keywords.shift_remove("additionalProperties");
        keywords.insert(
            if has_parts {
                "unevaluatedProperties"
            } else {
                "additionalProperties"
            }
            .into(),
            false.into(),
        );
    }
}

fn declares_keys(schema: &Value, root: &Value, depth: usize) -> bool {
    const DEEPEST: usize = 4;
    let parts = ["allOf", "anyOf", "oneOf"]
        .into_iter()
        .filter_map(|keyword| schema.get(keyword)?.as_array())
        .flatten();
    schema.get("properties").is_some()
        || (depth < DEEPEST
            && parts
                .chain(target(root, schema))
                .any(|part| declares_keys(part, root, depth + 1)))
}
