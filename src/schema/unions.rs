//! Telling which branch of a union a value was meant for, from its type, its tag and its keys.

use std::cmp::Reverse;

use serde_json::Value;

use super::instance::equals;
use super::refs::target;
use super::shape::Types;
use crate::value::{Kind, Node};

/// The subschemas that all apply on one way through a union and the unions inside it.
pub(super) struct Way<'s> {
    root: &'s Value,
    parts: Vec<&'s Value>,
}

/// How far a value is from a way. The least is the way that it was meant for.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Distance {
    pub is_wrong_type: bool,
    pub has_wrong_tag: bool,
    right_tags: Reverse<usize>,
    declared_keys: Reverse<usize>,
    missing_keys: usize,
}

impl Distance {
    /// False only if the value is sure to be invalid on this way.
    pub fn may_be_valid(self) -> bool {
        !self.is_wrong_type && !self.has_wrong_tag && self.missing_keys == 0
    }

    /// This distance, with nothing held against a value for what it lacks.
    #[cfg(feature = "ask")]
    pub fn by_what_is_there(self) -> Self {
        Self {
            missing_keys: 0,
            ..self
        }
    }

    pub fn shares_a_key(self) -> bool {
        self.declared_keys.0 > 0
    }
}

fn list<'s>(schema: &'s Value, keyword: &str) -> &'s [Value] {
    schema
        .get(keyword)
        .and_then(Value::as_array)
        .map_or(&[], Vec::as_slice)
}

impl<'s> Way<'s> {
    /// The keywords of `schema` alone.
    pub fn only(root: &'s Value, schema: &'s Value) -> Self {
        Self {
            root,
            parts: vec![schema],
        }
    }

    /// `schema` with what its `$ref` and `allOf` bring in, after the parts of `outer`.
    fn merged(root: &'s Value, schema: &'s Value, outer: &[&'s Value]) -> Self {
        let (mut parts, mut pending) = (outer.to_vec(), vec![schema]);
        while let Some(part) = pending.pop() {
            if !parts.iter().any(|&known| std::ptr::eq(known, part)) {
                parts.push(part);
                pending.extend(list(part, "allOf").iter().chain(target(root, part)));
            }
        }
        Self { root, parts }
    }

    /// Every way through `schema`.
    pub fn all(root: &'s Value, schema: &'s Value) -> Vec<Self> {
        let mut ways = Vec::new();
        Self::collect(root, schema, &[], &mut ways);
        ways
    }

    fn collect(root: &'s Value, schema: &'s Value, outer: &[&'s Value], ways: &mut Vec<Self>) {
        let way = Self::merged(root, schema, outer);
        let new = &way.parts[outer.len()..];
        let mut unions = new
            .iter()
            .flat_map(|part| [list(part, "anyOf"), list(part, "oneOf")]);
        match unions.find(|options| !options.is_empty()) {
            Some(options) => options
                .iter()
                .for_each(|option| Self::collect(root, option, &way.parts, ways)),
            None => ways.push(way),
        }
    }

    /// The values that are allowed, if they are listed.
    pub fn members(&self) -> Option<&'s [Value]> {
        let listed = |part: &&'s Value| {
            part.get("const")
                .map(std::slice::from_ref)
                .or_else(|| Some(part.get("enum")?.as_array()?))
        };
        self.parts
            .iter()
            .filter_map(listed)
            .min_by_key(|members| members.len())
    }

    pub fn types(&self) -> Types {
        let of_part = |part: &&Value| match part.get("type") {
            Some(names) => Types::listed(names),
            None if *part == false => Types::NONE,
            None => Types::ALL,
        };
        self.parts.iter().map(of_part).fold(Types::ALL, Types::and)
    }

    /// Whether `node` has one of the types, and is one of the members.
    pub fn admits(&self, node: Node<'_>) -> bool {
        let types = self.types();
        let has_type = types.has(node.kind())
            && (types.overlaps(Types::FRACTION)
                || node.as_number().is_none_or(crate::Number::is_whole));
        has_type
            && self
                .members()
                .is_none_or(|members| members.iter().any(|member| may_equal(node, member)))
    }

    #[cfg(feature = "ask")]
    pub fn parts(&self) -> &[&'s Value] {
        &self.parts
    }

    pub fn required(&self) -> impl Iterator<Item = &'s str> {
        self.parts
            .iter()
            .flat_map(|part| list(part, "required"))
            .filter_map(Value::as_str)
    }

    /// The declared keys.
    pub fn keys(&self) -> impl Iterator<Item = &'s str> {
        let declared = self
            .parts
            .iter()
            .filter_map(|part| part.get("properties")?.as_object());
        declared.flatten().map(|(key, _)| key.as_str())
    }

    /// Whether nothing but `properties` describes the members.
    pub fn lists_every_key(&self) -> bool {
        let others = [
            "additionalProperties",
            "patternProperties",
            "dependentSchemas",
            "then",
            "else",
        ];
        self.parts
            .iter()
            .all(|part| others.iter().all(|keyword| part.get(keyword).is_none()))
    }

    pub fn property(&self, key: &str) -> Option<Self> {
        let schema = self
            .parts
            .iter()
            .find_map(|part| part.get("properties")?.get(key))?;
        Some(Self::merged(self.root, schema, &[]))
    }

    /// The keys that can have only one value.
    pub fn tags(&self) -> impl Iterator<Item = &'s str> {
        let is_tag = |key: &&str| {
            self.property(key)
                .and_then(|tag| tag.members())
                .is_some_and(|members| members.len() == 1)
        };
        self.keys().filter(is_tag)
    }

    pub fn distance(&self, node: Node<'_>) -> Distance {
        let mut distance = Distance {
            is_wrong_type: !self.admits(node),
            ..Distance::default()
        };
        if distance.is_wrong_type || node.kind() != Kind::Object {
            return distance;
        }
        for (key, value) in node.members() {
            let Some(property) = self.property(key) else {
                continue;
            };
            distance.declared_keys.0 += 1;
            match property.members() {
                Some(_) if property.admits(value) => distance.right_tags.0 += 1,
                Some([_]) => distance.has_wrong_tag = true,
                _ => {}
            }
        }
        distance.missing_keys = self
            .required()
            .filter(|key| node.get(key).is_none())
            .count();
        distance
    }
}

/// Whether `node` is `member`, or may still grow to be.
fn may_equal(node: Node<'_>, member: &Value) -> bool {
    match (node.as_str(), member) {
        _ if node.is_done() => equals(node, member),
        (Some(start), Value::String(name)) => name.starts_with(start),
        (start, _) => start.is_none() && (member.is_array() || member.is_object()),
    }
}
