//! Turning OpenAPI's, Gemini's and older drafts' spellings into standard JSON Schema.

use jsonschema::Draft;
use serde_json::{Map, Value, json};

use super::keywords::{CONDITIONS, subschemas};

type Keywords = Map<String, Value>;

/// Gemini's SDKs write these in snake case, and its API writes the counts as strings.
const COUNTS: &[(&str, &str)] = &[
    ("min_items", "minItems"),
    ("max_items", "maxItems"),
    ("min_length", "minLength"),
    ("max_length", "maxLength"),
    ("min_properties", "minProperties"),
    ("max_properties", "maxProperties"),
];

pub(super) fn standardise(root: &mut Value) {
    let draft = Draft::default().detect(root);
    standardise_each(root, draft);
}

fn standardise_each(schema: &mut Value, draft: Draft) {
    let Some(keywords) = schema.as_object_mut() else {
        return;
    };
    gemini(keywords);
    if draft == Draft::Draft202012 {
        tuple_items(keywords);
        exclusive_flags(keywords);
    }
    subschemas(keywords).for_each(|(_, inner)| standardise_each(inner, draft));
    for (keyword, value) in keywords.iter_mut() {
        if CONDITIONS.contains(&keyword.as_str()) {
            standardise_each(value, draft);
        } else if let ("components", Some(Value::Object(named))) =
            (keyword.as_str(), value.get_mut("schemas"))
        {
            named
                .values_mut()
                .for_each(|inner| standardise_each(inner, draft));
        }
    }
    nullable(keywords);
}

fn rename(keywords: &mut Keywords, from: &str, to: &str) {
    if let Some(value) = keywords.shift_remove(from) {
        keywords.insert(to.into(), value);
    }
}

fn gemini(keywords: &mut Keywords) {
    rename(keywords, "any_of", "anyOf");
    for &(snake, standard) in COUNTS {
        rename(keywords, snake, standard);
        if let Some(count) = keywords
            .get(standard)
            .and_then(|count| count.as_str()?.parse::<u64>().ok())
        {
            keywords[standard] = count.into();
        }
    }
    let names = match keywords.get_mut("type") {
        Some(Value::Array(names)) => names.as_mut_slice(),
        Some(name) => std::slice::from_mut(name),
        None => &mut [],
    };
    for name in names {
        if let Value::String(name) = name {
            name.make_ascii_lowercase();
        }
    }
}

/// Before 2020-12, a list under `items` was what `prefixItems` is now.
fn tuple_items(keywords: &mut Keywords) {
    if keywords.get("items").is_some_and(Value::is_array) && !keywords.contains_key("prefixItems") {
        rename(keywords, "items", "prefixItems");
        rename(keywords, "additionalItems", "items");
    }
}

/// In OpenAPI 3.0, `exclusiveMinimum` is a flag on `minimum`.
fn exclusive_flags(keywords: &mut Keywords) {
    for (flag, bound) in [
        ("exclusiveMinimum", "minimum"),
        ("exclusiveMaximum", "maximum"),
    ] {
        if let Some(is_exclusive) = keywords.get(flag).and_then(Value::as_bool) {
            keywords.shift_remove(flag);
            if is_exclusive {
                rename(keywords, bound, flag);
            }
        }
    }
}

/// OpenAPI 3.0 and Gemini allow `null` with a flag.
fn nullable(keywords: &mut Keywords) {
    if keywords.get("nullable") != Some(&Value::Bool(true)) {
        return;
    }
    keywords.shift_remove("nullable");
    let indirect = ["$ref", "allOf", "anyOf", "oneOf", "const", "type", "enum"];
    if indirect[..5]
        .iter()
        .any(|&keyword| keywords.contains_key(keyword))
    {
        // The other keywords say nothing about `null`, and stay where references may point to them.
        let moved: Keywords = indirect
            .iter()
            .filter_map(|&keyword| keywords.shift_remove_entry(keyword))
            .collect();
        keywords.insert("anyOf".into(), json!([moved, {"type": "null"}]));
        return;
    }
    for (keyword, added) in [("type", json!("null")), ("enum", Value::Null)] {
        match keywords.get_mut(keyword) {
            Some(Value::Array(list)) if !list.contains(&added) => list.push(added),
            Some(name @ Value::String(_)) if *name != added => *name = json!([name.take(), added]),
            _ => {}
        }
    }
}
