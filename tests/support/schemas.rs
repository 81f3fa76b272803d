//! Seeded schemas, and values that fit them or nearly do.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::generate::{self, pick};

const KEYS: &[&str] = &[
    "name",
    "first_name",
    "kind",
    "qty",
    "tags",
    "type",
    "properties",
];

/// A schema with one definition, which may refer to itself.
pub fn schema(rng: &mut Rng) -> Value {
    let mut root = match rng.u8(..8) {
        0 => json!({"$ref": "#/$defs/node"}),
        1 | 2 => part(rng, 3),
        _ => object(rng, 2),
    };
    let node = if rng.u8(..3) == 0 {
        recursive_union(rng)
    } else {
        object(rng, 1)
    };
    root["$defs"] = json!({"node": node});
    root
}

/// Objects that hold more of their own kind, told apart by a tag or only by their keys.
fn recursive_union(rng: &mut Rng) -> Value {
    let is_tagged = rng.bool();
    let variant = |tag: usize| {
        let mut variant = object(rng, 0);
        variant["properties"]["tags"] = json!({"type": "array", "items": {"$ref": "#/$defs/node"}});
        if is_tagged {
            variant["properties"]["type"] = json!({"const": format!("tag_{tag}")});
        }
        variant
    };
    let variants: Value = (0..5).map(variant).collect();
    json!({pick(rng, &["anyOf", "oneOf"]): variants})
}

fn part(rng: &mut Rng, depth: usize) -> Value {
    let inner = |rng: &mut Rng| part(rng, depth - 1);
    match rng.u8(..if depth == 0 { 8 } else { 16 }) {
        0 => json!({"type": pick(rng, &["string", "integer", "number", "boolean", "null"])}),
        1 => json!({
            "type": pick(rng, &["integer", "integer", "number"]),
            pick(rng, &["minimum", "exclusiveMinimum"]): rng.u8(..3),
            pick(rng, &["maximum", "exclusiveMaximum"]): pick(rng, &[json!(3), json!(4), json!(8), json!(3.5)]),
        }),
        2 => json!({"type": "string", "maxLength": rng.u8(1..6)}),
        3 => json!({"enum": ["in_progress", "done", "DONE now", 3]}),
        4 => json!({"type": "string", "enum": ["red", "dark-red"]}),
        5 => {
            json!({"const": pick(rng, &[json!("a"), json!("b"), json!(1), json!([1]), json!({"name": "a"})])})
        }
        6 => json!({"type": [pick(rng, &["string", "integer", "array"]), "null"]}),
        7 => pick(
            rng,
            &[
                json!({}),
                json!({"$ref": "#/$defs/node"}),
                json!({"type": "string", "pattern": "^a"}),
            ],
        ),
        8 => {
            json!({"type": "array", "items": inner(rng), "minItems": rng.u8(..2), "maxItems": rng.u8(1..9)})
        }
        9 => json!({"type": "array", "prefixItems": [inner(rng), inner(rng)], "items": rng.bool()}),
        10 | 11 => {
            json!({pick(rng, &["anyOf", "anyOf", "oneOf", "allOf"]): [inner(rng), inner(rng)]})
        }
        12 => json!({"type": "object", "additionalProperties": inner(rng), "maxProperties": 2}),
        _ => object(rng, depth - 1),
    }
}

fn object(rng: &mut Rng, depth: usize) -> Value {
    let properties: Map<_, _> = (0..rng.usize(1..4))
        .map(|_| (pick(rng, KEYS).to_owned(), part(rng, depth)))
        .collect();
    let required: Vec<&String> = properties.keys().filter(|_| rng.bool()).collect();
    let mut object = json!({"type": "object", "properties": properties, "required": required});
    match rng.u8(..8) {
        0..3 => object["additionalProperties"] = false.into(),
        3 => object["patternProperties"] = json!({"^x": {"type": "integer"}}),
        4 => object["not"] = json!({"required": ["qty"]}),
        _ => {}
    }
    object
}

/// A value that mostly fits `root`. With `is_sloppy` it often fits only once it is coerced.
pub fn instance(rng: &mut Rng, root: &Value, is_sloppy: bool) -> Value {
    Instances {
        rng,
        root,
        is_sloppy,
    }
    .of(root, 9)
}

struct Instances<'a> {
    rng: &'a mut Rng,
    root: &'a Value,
    is_sloppy: bool,
}

impl Instances<'_> {
    fn of(&mut self, schema: &Value, fuel: usize) -> Value {
        if fuel == 0 || self.rng.u8(..40) == 0 {
            return generate::value(self.rng, 1);
        }
        let value = self.exactly(schema, fuel - 1);
        match (
            self.is_sloppy && self.rng.u8(..4) == 0,
            self.rng.bool(),
            value,
        ) {
            (false, _, value) => value,
            (_, _, Value::String(text)) => self.respelled(&text).into(),
            (_, true, Value::Number(number)) => json!(number.as_f64()),
            (_, true, Value::Array(mut items)) if items.len() == 1 => items.remove(0),
            (_, true, value) => json!({"result": value}),
            (_, false, value) => value.to_string().into(),
        }
    }

    fn respelled(&mut self, name: &str) -> String {
        if self.rng.bool() {
            name.to_uppercase()
        } else {
            name.replace(['_', '-'], " ")
        }
    }

    fn exactly(&mut self, schema: &Value, fuel: usize) -> Value {
        let list = |keyword: &str| schema[keyword].as_array().cloned();
        if let Some(members) = list("enum").or(schema.get("const").map(|only| vec![only.clone()])) {
            return pick(self.rng, &members);
        } else if let Some(branches) = list("anyOf").or(list("oneOf")).or(list("allOf")) {
            let branch = pick(self.rng, &branches);
            return self.of(&branch, fuel);
        } else if schema.get("$ref").is_some() {
            return self.of(&self.root["$defs"]["node"], fuel);
        }
        match pick(
            self.rng,
            &list("type").unwrap_or(vec![schema["type"].clone()]),
        )
        .as_str()
        {
            Some("string") => pick(self.rng, &["a", "ab", "aé日", "", "5"]).into(),
            Some("integer") => self.rng.u8(2..5).into(),
            Some("number") => 2.5.into(),
            Some("boolean") => self.rng.bool().into(),
            Some("null") => Value::Null,
            Some("array") => {
                let items = list("prefixItems")
                    .unwrap_or(vec![schema["items"].clone(); self.rng.usize(..3)]);
                items.iter().map(|item| self.of(item, fuel)).collect()
            }
            Some("object") => {
                let mut members = Map::new();
                for (key, property) in schema["properties"].as_object().into_iter().flatten() {
                    let is_respelled = self.is_sloppy && self.rng.u8(..6) == 0;
                    if self.rng.u8(..12) > 0 {
                        members.insert(
                            if is_respelled {
                                self.respelled(key)
                            } else {
                                key.clone()
                            },
                            self.of(property, fuel),
                        );
                    }
                }
                if schema["additionalProperties"] != false && self.rng.bool() {
                    members.insert(
                        "other".into(),
                        self.of(&schema["additionalProperties"], fuel),
                    );
                }
                members.into()
            }
            _ => generate::value(self.rng, 1),
        }
    }
}
