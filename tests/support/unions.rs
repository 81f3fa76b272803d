//! Wrong values under recursive and wide unions, which a careless diagnosis multiplies.

use serde_json::{Value, json};

const CONTAINERS: [&str; 6] = ["page", "row", "column", "card", "list", "group"];

/// A page of six kinds of container and one kind of leaf, as schemars writes a tagged enum.
pub fn page_schema() -> Value {
    let variant = |tag: &str, key: &str, value: Value| json!({"type": "object", "properties": {"type": {"type": "string", "const": tag}, key: value}, "required": ["type", key]});
    let children = json!({"type": "array", "items": {"$ref": "#/$defs/Node"}});
    let containers = CONTAINERS.map(|tag| variant(tag, "children", children.clone()));
    let variants: Value = containers
        .into_iter()
        .chain([variant("button", "label", json!({"type": "string"}))])
        .collect();
    json!({"type": "object", "properties": {"page": {"$ref": "#/$defs/Node"}}, "$defs": {"Node": {"oneOf": variants}}})
}

/// `leaf` inside `depth` containers.
pub fn page(depth: usize, is_tag_first: bool, leaf: Value) -> String {
    let wrap = |inner, level: usize| match (is_tag_first, CONTAINERS[level % 6]) {
        (true, tag) => json!({"type": tag, "children": [inner]}),
        (false, tag) => json!({"children": [inner], "type": tag}),
    };
    json!({"page": (0..depth).fold(leaf, wrap)}).to_string()
}

/// The name, the schema and the wrong reply of each case.
pub fn cases() -> Vec<(&'static str, Value, String)> {
    let wide = |branch: fn(usize) -> Value| json!({"type": "array", "items": {"oneOf": (0..500).map(branch).collect::<Value>()}});
    let items = |item: fn(usize) -> Value| (0..5000).map(item).collect::<Value>().to_string();
    let constant = |index| json!({"type": "string", "const": format!("code_{index}")});
    let tagged = |index| {
        let properties =
            json!({"kind": {"const": format!("kind_{index}")}, "size": {"type": "integer"}});
        json!({"type": "object", "properties": properties, "required": ["kind", "size"]})
    };
    let keyed = |index| {
        let key = format!("kind_{index}");
        json!({"type": "object", "properties": {&key: {"type": "integer"}}, "required": [key], "additionalProperties": false})
    };
    let untagged = page_schema()
        .to_string()
        .replace("oneOf", "anyOf")
        .replace("const", "default");
    let leaf = json!({"type": "button"});
    vec![
        (
            "depth 50, tags first",
            page_schema(),
            page(50, true, leaf.clone()),
        ),
        (
            "depth 50, tags last",
            page_schema(),
            page(50, false, leaf.clone()),
        ),
        (
            "depth 50, no tags",
            untagged.parse().unwrap(),
            page(50, false, leaf),
        ),
        (
            "5,000 items, 500 constants",
            wide(constant),
            items(|index| format!("other_{index}").into()),
        ),
        (
            "5,000 items, 500 tags, wrong tag",
            wide(tagged),
            items(|index| json!({"kind": format!("other_{index}"), "size": 1})),
        ),
        (
            "5,000 items, 500 tags, wrong field",
            wide(tagged),
            items(|index| json!({"kind": format!("kind_{}", index % 500), "size": "large"})),
        ),
        (
            "5,000 items, 500 keys, wrong key",
            wide(keyed),
            items(|index| json!({format!("other_{index}"): 1})),
        ),
    ]
}
