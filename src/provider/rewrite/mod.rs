//! Rewriting a schema into the subset that a provider takes. Properties keep their order.
//!
//! A rewrite may allow more than the schema does, since every reply is validated against the original.

use serde_json::{Map, Value, json};

mod pattern;
mod strict;

pub(super) use self::strict::{BOUNDS, is_common_format};

use crate::schema::keywords::{CONDITIONS, children, subschemas};
use crate::schema::refs::{has_reference, target, target_name};

/// The one property of the object that is put around a root that is not an object.
pub(crate) const WRAPPER: &str = "value";

/// How a provider wants a schema written.
pub(crate) struct Dialect {
    /// For a strict mode, in which every object is closed.
    pub subset: Option<Subset>,
    /// Every property is required, and an optional one is nullable instead.
    pub requires_all: bool,
    pub has_references: bool,
    pub allows_recursion: bool,
    /// The keyword that holds a `$ref` which has a description.
    pub reference_holder: &'static str,
    pub has_const: bool,
    pub has_boolean_schemas: bool,
    /// No list of types stands beside `enum`, and no type beside `anyOf`.
    pub has_one_type_each: bool,
    pub lists_need_items: bool,
    pub orders_properties: bool,
}

/// What a strict mode enforces, beyond structure and plain patterns.
pub(crate) struct Subset {
    pub takes: fn(&str, &Value) -> bool,
    /// Whether the rewritten schemas of one request are within its limits.
    pub fits: fn(&[&Value]) -> bool,
}

impl Dialect {
    /// Any keyword.
    pub const PLAIN: Self = Self {
        subset: None,
        requires_all: false,
        has_references: true,
        allows_recursion: true,
        reference_holder: "anyOf",
        has_const: true,
        has_boolean_schemas: true,
        has_one_type_each: false,
        lists_need_items: false,
        orders_properties: false,
    };
}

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
    dialect: &Dialect,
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
    dialect: &'a Dialect,
    /// Each subschema that is referred to, with its new name and its rewrite.
    definitions: Vec<(&'a Value, String, Value)>,
    /// The references being followed.
    inside: Vec<&'a Value>,
    steps: usize,
}

impl<'a> Rewriter<'a> {
    fn is_strict(&self) -> bool {
        self.dialect.subset.is_some()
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
            !self.dialect.has_references || !schema.as_object().is_some_and(only_refers);
        if is_recursive
            && (is_inlined || !self.dialect.allows_recursion || self.inside.len() > MAX_DEPTH)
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
        let holder = self.dialect.reference_holder;
        Some(match schema.get("description") {
            Some(description) => json!({"description": description, holder: [{"$ref": pointer}]}),
            None => json!({"$ref": pointer}),
        })
    }

    fn keywords(&mut self, mut keywords: Map<String, Value>) -> Option<Value> {
        let dialect = self.dialect;
        if let Some(Value::String(written)) = keywords.get_mut("pattern") {
            *written = pattern::spelled_out(written);
        }
        if let Some(subset) = &dialect.subset {
            strict::narrow(self.root, &mut keywords, subset)?;
        }
        // Conditions are not followed, so their references would dangle.
        keywords.retain(|keyword, value| {
            !(CONDITIONS.contains(&keyword.as_str()) && has_reference(value))
        });
        if dialect.has_one_type_each {
            strict::split_types(&mut keywords);
        }
        for (keyword, inner) in subschemas(&mut keywords) {
            *inner = match self.schema(inner)? {
                Value::Bool(_)
                    if !dialect.has_boolean_schemas && keyword != "additionalProperties" =>
                {
                    json!({})
                }
                rewritten => rewritten,
            };
        }
        if let Some(properties) = keywords.get("properties").and_then(Value::as_object) {
            if dialect.orders_properties {
                keywords.insert(
                    "propertyOrdering".into(),
                    properties.keys().cloned().collect(),
                );
            }
            if self.is_strict() {
                keywords.insert("additionalProperties".into(), false.into());
            }
            if dialect.requires_all {
                strict::require_all(&mut keywords);
            }
        }
        if dialect.lists_need_items {
            give_items(&mut keywords);
        }
        if !dialect.has_const
            && let Some(only) = keywords.shift_remove("const")
        {
            keywords.insert("enum".into(), json!([only]));
        }
        Some(keywords.into())
    }
}

fn has_type(keywords: &Map<String, Value>, name: &str) -> bool {
    keywords
        .get("type")
        .is_some_and(|types| types == name || children(types).any(|one| one == name))
}

/// Gives a list an `items` that is a schema. For a tuple, that is any of its own items.
fn give_items(keywords: &mut Map<String, Value>) {
    if !has_type(keywords, "array") || keywords.get("items").is_some_and(Value::is_object) {
        return;
    }
    let mut items = json!({});
    if let Some(prefix) = keywords
        .get("prefixItems")
        .and_then(Value::as_array)
        .cloned()
    {
        if keywords.get("items") == Some(&Value::Bool(false)) {
            keywords.entry("maxItems").or_insert(prefix.len().into());
        }
        if keywords
            .get("maxItems")
            .and_then(Value::as_u64)
            .is_some_and(|most| most <= prefix.len() as u64)
        {
            items = json!({"anyOf": prefix});
        }
    }
    keywords.insert("items".into(), items);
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
