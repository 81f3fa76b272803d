//! The short way to accept a value: one pass that shows it to be valid as it is written.
//!
//! It takes a place only where a shape says all that its schema says. At any doubt it gives up, and
//! coercion and jsonschema decide as ever, so it never refuses anything.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use serde_json::Value;

use super::Compiled;
use super::coerce::may_hold_arguments;
use super::instance::Instance;
use super::shape::{ANY, Branch, Extra, ShapeId, Types, ValueShape, is_among};
use super::spelling::only;
use crate::value::{Kind, Node};

/// What a branch's keywords say beyond the other fields of [`Branch`].
pub(super) struct Remainder {
    /// The types for which they say still more than is here.
    unknown: Types,
    /// The integers within every bound, unless there is no bound.
    integers: Option<RangeInclusive<i64>>,
    min_items: usize,
}

impl Remainder {
    /// Of all the keywords on one branch. If it is `incomplete`, there are others.
    pub fn of<'a>(
        keywords: impl Iterator<Item = (&'a String, &'a Value)>,
        incomplete: bool,
    ) -> Self {
        let (mut unknown, mut integers, mut min_items) = (Types::NONE, None, 0);
        let mut lists_of_members = 0;
        for (keyword, value) in keywords {
            let mut bound = |within: fn(i64) -> RangeInclusive<i64>| {
                // jsonschema may compare larger numbers as floats.
                let limit = value
                    .as_i64()
                    .filter(|limit| limit.unsigned_abs() < 1 << 53);
                let Some(own) = limit.map(within) else {
                    return Types::of(Kind::Number);
                };
                let so_far: RangeInclusive<i64> = integers.take().unwrap_or(i64::MIN..=i64::MAX);
                integers = Some(*own.start().max(so_far.start())..=*own.end().min(so_far.end()));
                Types::NONE
            };
            unknown = unknown.or(match keyword.as_str() {
                "$schema"
                | "$id"
                | "$comment"
                | "$defs"
                | "definitions"
                | "title"
                | "description"
                | "default"
                | "examples"
                | "deprecated"
                | "readOnly"
                | "writeOnly"
                | "discriminator"
                | "$ref"
                | "allOf"
                | "anyOf"
                | "oneOf"
                | "type"
                | "properties"
                | "required"
                | "additionalProperties"
                | "items"
                | "prefixItems"
                | "maxItems" => Types::NONE,
                "minimum" => bound(|limit| limit..=i64::MAX),
                "maximum" => bound(|limit| i64::MIN..=limit),
                "exclusiveMinimum" => bound(|limit| limit + 1..=i64::MAX),
                "exclusiveMaximum" => bound(|limit| i64::MIN..=limit - 1),
                "multipleOf" => Types::of(Kind::Number),
                "minLength" | "maxLength" | "pattern" | "format" => Types::of(Kind::String),
                "minItems" => {
                    let least = value.as_u64().and_then(|least| least.try_into().ok());
                    min_items = min_items.max(least.unwrap_or(usize::MAX));
                    Types::NONE
                }
                "enum" | "const" if lists_of_members == 0 => {
                    lists_of_members += 1;
                    Types::NONE
                }
                _ => Types::ALL,
            });
        }
        Self {
            unknown: if incomplete { Types::ALL } else { unknown },
            integers,
            min_items,
        }
    }
}

/// The values that are sure to be valid in one place.
#[derive(Default)]
pub(super) struct Exact {
    /// The scalar types of which any value is.
    scalars: Types,
    integers: Option<RangeInclusive<i64>>,
    /// Sorted.
    names: Vec<String>,
    /// The one branch that takes lists, and the one that takes objects.
    list: Option<usize>,
    object: Option<usize>,
    /// Or else the key of a tag, and the one branch for each of its names.
    tagged: Option<(String, HashMap<String, usize>)>,
}

impl Exact {
    /// A value that only one branch may take cannot satisfy two choices of a `oneOf`.
    pub fn of(shapes: &[ValueShape], shape: &ValueShape) -> Self {
        let taking = |kind| {
            shape
                .branches
                .iter()
                .enumerate()
                .filter(move |(_, branch)| branch.types.has(kind))
        };
        let is_known = |branch: &Branch, kind| !branch.remainder.unknown.has(kind);
        let is_open = |branch: &Branch, kind| {
            let has_all_required = branch
                .properties
                .iter()
                .skip(64)
                .all(|property| !property.required);
            is_known(branch, kind) && branch.members.is_none() && has_all_required
        };
        let sole = |kind| only(taking(kind)).filter(|(_, branch)| is_open(branch, kind));

        let mut exact = Self {
            list: sole(Kind::Array).map(|(index, _)| index),
            object: sole(Kind::Object).map(|(index, _)| index),
            ..Self::default()
        };
        for kind in [Kind::Null, Kind::Bool, Kind::String] {
            if sole(kind).is_some() {
                exact.scalars = exact.scalars.or(Types::of(kind));
            }
        }
        match sole(Kind::Number).map(|(_, branch)| (branch.types, &branch.remainder.integers)) {
            Some((types, None)) => {
                exact.scalars = exact
                    .scalars
                    .or(types.and(Types::of(Kind::Number).or(Types::FRACTION)))
            }
            Some((_, integers)) => exact.integers.clone_from(integers),
            None => {}
        }
        if taking(Kind::String).all(|(_, branch)| branch.members.is_some()) {
            let names = taking(Kind::String).flat_map(|(index, branch)| {
                let names = branch.members.iter().flatten().filter_map(Value::as_str);
                names.map(move |name| (name, index))
            });
            let known = sole_takers(names)
                .filter(|&(_, index)| is_known(&shape.branches[index], Kind::String));
            exact.names = known.map(|(name, _)| name).collect();
            exact.names.sort_unstable();
        }
        if let Some((key, _)) = shape.union.as_ref().and_then(|union| union.tag.as_ref()) {
            let names = taking(Kind::Object).flat_map(|(index, branch)| {
                let names = shapes[branch.member(key) as usize].names.iter();
                names.map(move |(name, _)| (name.as_str(), index))
            });
            let open = sole_takers(names)
                .filter(|&(_, index)| is_open(&shape.branches[index], Kind::Object));
            exact.tagged = Some((key.clone(), open.collect()));
        }
        exact
    }
}

/// The names that come with just one branch.
fn sole_takers<'a>(
    names: impl Iterator<Item = (&'a str, usize)>,
) -> impl Iterator<Item = (String, usize)> {
    let mut takers = HashMap::<&str, Option<usize>>::new();
    for (name, branch) in names {
        let taker = takers.entry(name).or_insert(Some(branch));
        *taker = taker.filter(|&first| first == branch);
    }
    takers
        .into_iter()
        .filter_map(|(name, branch)| Some((name.to_owned(), branch?)))
}

impl Compiled {
    /// True only if the whole `node` is valid at `id`, and no coercion applies to any part of it.
    #[inline(always)]
    pub(super) fn is_exact(&self, id: ShapeId, node: Node<'_>) -> bool {
        let shape = &self.shapes[id as usize];
        match node.kind() {
            Kind::Object | Kind::Array => id == ANY || self.is_exact_container(shape, node),
            Kind::Number => {
                let is_within = |integers: &RangeInclusive<i64>| {
                    node.text()
                        .parse()
                        .is_ok_and(|integer| integers.contains(&integer))
                };
                shape.exact.scalars.hold(node)
                    || shape.exact.integers.as_ref().is_some_and(is_within)
                    || self.is_valid_as_it_is(id, node)
            }
            kind => {
                shape.exact.scalars.has(kind)
                    || (kind == Kind::String
                        && is_among(node.text(), &shape.exact.names, String::as_str))
                    || self.is_valid_as_it_is(id, node)
            }
        }
    }

    /// Asks jsonschema about one scalar, such as a string with a pattern.
    #[inline(never)]
    fn is_valid_as_it_is(&self, id: ShapeId, scalar: Node<'_>) -> bool {
        let shape = &self.shapes[id as usize];
        let may_be_coerced = !shape.open_types.hold(scalar)
            || (scalar.kind() == Kind::String && shape.rereads_strings);
        !may_be_coerced
            && self
                .sources(id)
                .all(|part| self.part_verdict(part, Instance::Node(scalar)) == Some(true))
    }

    fn is_exact_container(&self, shape: &ValueShape, node: Node<'_>) -> bool {
        let exact = &shape.exact;
        if node.kind() == Kind::Array {
            return exact
                .list
                .is_some_and(|index| self.are_exact_items(&shape.branches[index], node));
        }
        let by_tag = || {
            let (key, branches) = exact.tagged.as_ref()?;
            branches.get(node.get(key)?.as_str()?).copied()
        };
        let branch = exact.object.or_else(by_tag);
        branch.is_some_and(|index| self.are_exact_members(&shape.branches[index], node))
    }

    #[inline]
    fn are_exact_items(&self, branch: &Branch, list: Node<'_>) -> bool {
        let mut count = 0;
        list.children().all(|item| {
            count += 1;
            self.is_exact(branch.item(count - 1), item)
        }) && (branch.remainder.min_items..=branch.max_items).contains(&count)
    }

    #[inline]
    fn are_exact_members(&self, branch: &Branch, object: Node<'_>) -> bool {
        let (mut seen, mut next) = (0, 0);
        object.children().all(|member| {
            let id = match branch.find(member.key_bytes(), next) {
                Some(index) => {
                    (seen, next) = (
                        seen | 1u64.checked_shl(index as u32).unwrap_or(0),
                        index + 1,
                    );
                    branch.properties[index].shape
                }
                // Beside properties, another key may be a misspelling, and a map may be a call's envelope.
                None if !branch.properties.is_empty()
                    || branch.extra == Extra::Forbidden
                    || may_hold_arguments(member.key_text()) =>
                {
                    return false;
                }
                None => branch.extra_shape(),
            };
            self.is_exact(id, member)
        }) && branch.required & !seen == 0
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::Schema;
    use crate::schema::ROOT;

    #[test]
    fn it_takes_plain_answers_and_doubts_the_rest() {
        let kind = |name: &str| json!({"type": "object", "properties": {"kind": {"const": name}}});
        let record = json!({"properties": {"first_name": {"type": "string"}}, "type": "object"});
        for (schema, taken, doubted) in [
            (json!({"type": "integer", "minimum": 0}), "5", "5.0"),
            (json!({"type": "integer", "exclusiveMaximum": 5}), "4", "5"),
            (json!({"type": "number", "maximum": 0.5}), "0.5", "0.6"),
            (
                json!({"type": "string", "format": "date"}),
                r#""2024-01-02""#,
                r#""soon""#,
            ),
            (
                json!({"oneOf": [{"const": "a"}, {"enum": ["a", "b"]}]}),
                r#""b""#,
                r#""a""#,
            ),
            (
                json!({"oneOf": [{"type": "integer"}, {"type": "number"}]}),
                "1.5",
                "1",
            ),
            (json!({"type": "array", "minItems": 1}), "[{}]", "[]"),
            (
                json!({"anyOf": [record, {"type": "null"}]}),
                r#"{"first_name": "A"}"#,
                r#"{"First Name": "A"}"#,
            ),
            (
                json!({"oneOf": [kind("a"), kind("b")]}),
                r#"{"kind": "b"}"#,
                "{}",
            ),
            (json!({"items": {"uniqueItems": true}}), "[1]", "[[1, 2]]"),
            (
                json!({"additionalProperties": {"type": "string"}}),
                r#"{"name": "f"}"#,
                r#"{"name": "f", "arguments": "{}"}"#,
            ),
        ] {
            let compiled = Schema::new(schema.clone()).unwrap();
            let is_exact = |text: &str| {
                let document = crate::parse::parse_whole(text, Default::default()).unwrap();
                compiled.0.is_exact(ROOT, document.root())
            };
            assert!(is_exact(taken) && !is_exact(doubted), "{schema}");
        }
    }
}
