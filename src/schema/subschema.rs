//! Validators for the parts of a schema, each compiled when it is first needed.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use jsonschema::{Registry, Validator};
use serde_json::Value;

use super::instance::{Instance, OnTape};
use super::refs::{self, SELF};
use super::{Compiled, limits, validation};
use crate::value::pointer;

type Lazy = OnceLock<Option<Validator<OnTape>>>;

/// One place in a schema.
#[derive(Default)]
pub(super) struct Part {
    pointer: String,
    whole: Lazy,
    /// For the keywords that judge a value without following references.
    own: Lazy,
    /// For the key of a part under `patternProperties`.
    key: Lazy,
}

#[derive(Default)]
pub(super) struct Parts {
    by_pointer: RwLock<HashMap<String, Arc<Part>>>,
    registry: OnceLock<Option<Registry<'static>>>,
}

impl Parts {
    pub fn get(&self, pointer: String) -> Arc<Part> {
        if let Some(part) = self
            .by_pointer
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .get(&pointer)
        {
            return part.clone();
        }
        let mut parts = self
            .by_pointer
            .write()
            .unwrap_or_else(PoisonError::into_inner);
        let new = |pointer: &String| {
            Arc::new(Part {
                pointer: pointer.clone(),
                ..Part::default()
            })
        };
        parts.entry(pointer).or_insert_with_key(new).clone()
    }
}

impl Compiled {
    /// A part that cannot be compiled alone allows anything; the whole schema still has the last word.
    #[inline]
    pub(super) fn part_allows(&self, part: &Part, value: Instance<'_>) -> bool {
        self.part_verdict(part, value).unwrap_or(true)
    }

    /// `None` if the part cannot be compiled alone.
    #[inline]
    pub(super) fn part_verdict(&self, part: &Part, value: Instance<'_>) -> Option<bool> {
        if part.pointer.is_empty() {
            return Some(self.validator.is_valid(value));
        }
        let validator = part.whole.get_or_init(|| self.compile_part(&part.pointer));
        Some(validator.as_ref()?.is_valid(value))
    }

    fn compile_part(&self, pointer: &str) -> Option<Validator<OnTape>> {
        let draft = self.validator.draft();
        limits::with_room_to_compile(&self.json, || {
            let prepare = || {
                Registry::new()
                    .draft(draft)
                    .add(SELF, self.json.clone())
                    .ok()?
                    .prepare()
                    .ok()
            };
            let registry = self.parts.registry.get_or_init(prepare).as_ref()?;
            validation()
                .with_draft(draft)
                .with_registry(registry)
                .build_at(SELF, pointer)
                .ok()
        })
    }
}

const ASSERTIONS: &[&str] = &[
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "pattern",
    "format",
    "minItems",
    "maxItems",
    "uniqueItems",
    "contains",
    "minContains",
    "maxContains",
    "minProperties",
    "maxProperties",
    "required",
    "dependentRequired",
    "propertyNames",
    "not",
];

/// A part of a schema with its JSON, for walking from one part to the next.
#[derive(Clone)]
pub(super) struct Subschema<'s> {
    compiled: &'s Compiled,
    part: Arc<Part>,
    pub json: &'s Value,
}

impl<'s> Subschema<'s> {
    pub fn new(compiled: &'s Compiled, part: Arc<Part>) -> Option<Self> {
        Some(Self {
            compiled,
            json: compiled.json.pointer(&part.pointer)?,
            part,
        })
    }

    pub fn root(&self) -> &'s Value {
        &self.compiled.json
    }

    fn child(&self, json: &'s Value, keys: &[&str]) -> Self {
        let mut pointer = self.part.pointer.clone();
        keys.iter()
            .for_each(|key| pointer::push_key(&mut pointer, key));
        Self {
            compiled: self.compiled,
            part: self.compiled.parts.get(pointer),
            json,
        }
    }

    /// The subschema of a keyword such as `items`.
    pub fn under(&self, keyword: &str) -> Option<Self> {
        let json = self
            .json
            .get(keyword)
            .filter(|json| json.is_object() || json.is_boolean())?;
        Some(self.child(json, &[keyword]))
    }

    /// One subschema of a keyword such as `properties`.
    pub fn named(&self, keyword: &str, name: &str) -> Option<Self> {
        Some(self.child(self.json.get(keyword)?.get(name)?, &[keyword, name]))
    }

    /// One subschema of a keyword such as `anyOf`.
    pub fn nth(&self, keyword: &str, index: usize) -> Option<Self> {
        Some(self.child(
            self.json.get(keyword)?.get(index)?,
            &[keyword, &index.to_string()],
        ))
    }

    pub fn target(&self) -> Option<Self> {
        Self::new(
            self.compiled,
            self.compiled
                .parts
                .get(refs::target_pointer(self.json)?.into()),
        )
    }

    pub fn allows(&self, value: Instance<'_>) -> bool {
        self.json
            .as_bool()
            .unwrap_or_else(|| self.compiled.part_allows(&self.part, value))
    }

    /// The subschemas under `patternProperties` that apply to the member `key`.
    pub fn by_pattern(&self, key: &str) -> impl Iterator<Item = Self> {
        let patterns = self
            .json
            .get("patternProperties")
            .and_then(Value::as_object);
        patterns
            .into_iter()
            .flatten()
            .filter_map(move |(pattern, json)| {
                let inner = self.child(json, &["patternProperties", pattern]);
                let compile = || {
                    validation()
                        .build(&serde_json::json!({"pattern": pattern}))
                        .ok()
                };
                let matches = inner
                    .part
                    .key
                    .get_or_init(compile)
                    .as_ref()?
                    .is_valid(Instance::Name(key));
                matches.then_some(inner)
            })
    }

    /// The validator of this part's bounds, formats and required keys. It follows no reference, so
    /// listing its errors cannot multiply through a recursive union.
    pub fn assertions(&self) -> Option<&Validator<OnTape>> {
        let compile = || {
            let is_own = |(keyword, value): &(&String, &Value)| {
                ASSERTIONS.contains(&keyword.as_str()) && !refs::has_reference(value)
            };
            let own = self.json.as_object()?.iter().filter(is_own);
            let own: Value = own
                .map(|(keyword, value)| (keyword, value.clone()))
                .collect();
            validation()
                .with_draft(self.compiled.validator.draft())
                .build(&own)
                .ok()
        };
        self.part.own.get_or_init(compile).as_ref()
    }
}
