//! Finding the places at which a value breaks its schema.
//!
//! jsonschema lists the errors of every branch of every union, which is exponential under
//! recursion. So it is only asked whether a part is valid, and this walk goes into the parts that
//! are not, and under a union into one branch alone.

use std::collections::HashSet;
use std::fmt::Display;

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind as Broken;
use serde_json::Value;

use super::instance::Instance;
use super::shape::Types;
use super::subschema::Subschema;
use super::unions::Way;
use crate::Problem;
use crate::problem::{Bound, Finding, Unit};
use crate::value::{Kind, Node, pointer};

pub(super) struct Diagnosis {
    problems: Vec<Problem>,
    /// How many to list.
    most: usize,
    /// How many were found, with repeats and those past the limit.
    found: usize,
    has_more: bool,
    /// Each value with the subschemas that it has been checked against, since several ways may lead to one.
    checked: HashSet<(u32, *const Value)>,
    /// The value that is still being written is already known to be wrong.
    is_open_value_wrong: bool,
}

impl Diagnosis {
    pub fn new(most: usize, is_open_value_wrong: bool) -> Self {
        Self {
            problems: Vec::new(),
            most,
            found: 0,
            has_more: false,
            checked: HashSet::new(),
            is_open_value_wrong,
        }
    }

    pub fn add(&mut self, problem: Problem) {
        self.found += 1;
        if self.problems.contains(&problem) {
            return;
        }
        self.has_more = self.problems.len() == self.most;
        if !self.has_more {
            self.problems.push(problem);
        }
    }

    fn add_member(&mut self, finding: Finding<'_>, object: Node<'_>, key: &str) {
        if !self.has_more {
            let mut path = object.path();
            pointer::push_key(&mut path, key);
            self.add(finding.at(Some(object.root()), path));
        }
    }

    pub fn finish(mut self) -> Vec<Problem> {
        self.problems
            .extend(self.has_more.then(|| Finding::More.into()));
        self.problems
    }

    /// Adds what `schema` finds wrong with `node`, unless more text could still mend it.
    pub fn check(&mut self, node: Node<'_>, schema: &Subschema<'_>) {
        if self.has_more || schema.allows(Instance::Node(node)) {
            return;
        }
        let found = self.found;
        if !self.checked.insert((node.index(), schema.json)) {
            self.found += 1;
            return;
        }
        let own = [Way::only(schema.root(), schema.json)];
        if *schema.json == false {
            self.add(Finding::Unexpected.about(node));
        } else if !own[0].admits(node) {
            self.add_choices(node, &own);
        } else {
            self.check_assertions(node, schema);
            self.check_children(node, schema);
            self.check_in_place(node, schema);
            self.check_unevaluated(node, schema);
        }
        if self.found == found && node.is_done() {
            self.add(Finding::Unfit.about(node));
        }
    }

    fn check_children(&mut self, node: Node<'_>, schema: &Subschema<'_>) {
        if node.kind() == Kind::Array {
            let is_old_tuple = schema.json.get("items").is_some_and(Value::is_array);
            let (first, rest) = if is_old_tuple {
                ("items", "additionalItems")
            } else {
                ("prefixItems", "items")
            };
            let rest = schema.under(rest);
            for (index, item) in node.children().enumerate() {
                if let Some(inner) = schema.nth(first, index).as_ref().or(rest.as_ref()) {
                    self.check(item, inner);
                }
            }
            return;
        }
        let additional = schema.under("additionalProperties");
        for (key, member) in node.members() {
            let mut declared = schema
                .named("properties", key)
                .into_iter()
                .chain(schema.by_pattern(key))
                .peekable();
            if let Some(additional) = additional.as_ref().filter(|_| declared.peek().is_none()) {
                self.check(member, additional);
            }
            declared.for_each(|inner| self.check(member, &inner));
        }
    }

    #[inline(never)]
    fn check_assertions(&mut self, node: Node<'_>, schema: &Subschema<'_>) {
        let Some(assertions) = schema.assertions().filter(|_| !self.has_more) else {
            return;
        };
        for error in assertions.iter_errors(Instance::Node(node)) {
            let is_lasting = matches!(
                error.kind(),
                Broken::MaxLength { .. } | Broken::MaxItems { .. } | Broken::MaxProperties { .. }
            );
            if !self.has_more && (node.is_done() || is_lasting) {
                self.add_assertion(node, &error);
            }
        }
    }

    fn add_assertion(&mut self, node: Node<'_>, error: &ValidationError<'_>) {
        let finding = match error.kind() {
            Broken::Required { property } => {
                return self.add_member(
                    Finding::Missing,
                    node,
                    property.as_str().unwrap_or_default(),
                );
            }
            Broken::Minimum { limit } => Finding::Number(Bound::AtLeast, limit),
            Broken::Maximum { limit } => Finding::Number(Bound::AtMost, limit),
            Broken::ExclusiveMinimum { limit } => Finding::Number(Bound::Above, limit),
            Broken::ExclusiveMaximum { limit } => Finding::Number(Bound::Below, limit),
            Broken::MultipleOf { multiple_of } => Finding::Number(Bound::MultipleOf, multiple_of),
            Broken::MinLength { limit } => Finding::TooFew(*limit, Unit::Characters),
            Broken::MaxLength { limit } => Finding::TooMany(*limit, Unit::Characters),
            Broken::MinItems { limit } => Finding::TooFew(*limit, Unit::Items),
            Broken::MaxItems { limit } => Finding::TooMany(*limit, Unit::Items),
            Broken::MinProperties { limit } => Finding::TooFew(*limit, Unit::Keys),
            Broken::MaxProperties { limit } => Finding::TooMany(*limit, Unit::Keys),
            Broken::Pattern { pattern } => Finding::Pattern(pattern),
            Broken::Format { format } => Finding::Format(format),
            Broken::UniqueItems => Finding::RepeatedItems,
            _ => Finding::Other(&error.masked_with("it").to_string()),
        };
        self.add(finding.about(node));
    }

    /// The subschemas that apply to `node` itself.
    fn check_in_place(&mut self, node: Node<'_>, schema: &Subschema<'_>) {
        let mut parts: Vec<Subschema<'_>> = (0..)
            .map_while(|index| schema.nth("allOf", index))
            .collect();
        parts.extend(schema.target());
        if let Some(condition) = schema.under("if").filter(|_| node.is_done()) {
            parts.extend(schema.under(if condition.allows(Instance::Node(node)) {
                "then"
            } else {
                "else"
            }));
        }
        parts.extend(
            node.members()
                .filter_map(|(key, _)| schema.named("dependentSchemas", key)),
        );
        for keyword in ["anyOf", "oneOf"] {
            parts.extend(self.choose_branch(node, schema, keyword));
        }
        for part in &parts {
            self.check(node, part);
        }
    }

    /// The branch that `node` was meant for and breaks. If it was meant for none, says what the choice is.
    #[inline(never)]
    fn choose_branch<'s>(
        &mut self,
        node: Node<'_>,
        schema: &Subschema<'s>,
        keyword: &str,
    ) -> Option<Subschema<'s>> {
        let (mut ways, mut distances, mut valid) = (Vec::new(), Vec::new(), 0);
        for (index, option) in schema.json.get(keyword)?.as_array()?.iter().enumerate() {
            let first = ways.len();
            ways.extend(Way::all(schema.root(), option));
            distances.extend(ways[first..].iter().map(|way| (way.distance(node), index)));
            let may_be_valid = distances[first..]
                .iter()
                .any(|(distance, _)| distance.may_be_valid());
            valid += usize::from(
                may_be_valid && schema.nth(keyword, index)?.allows(Instance::Node(node)),
            );
        }
        if valid > 0 {
            if valid > 1 && keyword == "oneOf" && node.is_done() {
                self.add(Finding::FitsSeveralShapes.about(node));
            }
            return None;
        }
        let (nearest, &(distance, index)) = ways
            .iter()
            .zip(&distances)
            .min_by_key(|&(_, distance)| distance)?;
        let is_tied = distances
            .iter()
            .any(|&(other, at)| other == distance && at != index);
        let is_wrong_tag = |key: &&str| {
            node.get(key)
                .zip(nearest.property(key))
                .is_some_and(|(tag, way)| !way.admits(tag))
        };
        if distance.is_wrong_type {
            self.add_choices(node, &ways);
        } else if let Some(key) = nearest.tags().find(is_wrong_tag) {
            let tags: Vec<Way<'_>> = ways.iter().filter_map(|way| way.property(key)).collect();
            self.add_choices(node.get(key)?, &tags);
        } else if !is_tied || node.kind() != Kind::Object {
            return schema.nth(keyword, index);
        } else if !node.is_done() {
            // The key that tells the branches apart may still come.
        } else if let Some(key) = nearest.tags().find(|key| node.get(key).is_none()) {
            self.add_member(Finding::Missing, node, key);
        } else if !distance.shares_a_key() && nearest.keys().next().is_some() {
            let keys: Vec<&str> = ways.iter().flat_map(Way::keys).collect();
            self.add(Finding::NoBranchKey(&keys).about(node));
        } else {
            return schema.nth(keyword, index);
        }
        None
    }

    /// Says which members and types `ways` allow in place of `node`.
    #[inline(never)]
    fn add_choices(&mut self, node: Node<'_>, ways: &[Way<'_>]) {
        if !node.is_done() && !self.is_open_value_wrong {
            return;
        }
        let (mut members, mut types) = (Vec::new(), Types::NONE);
        for way in ways {
            match way.members() {
                Some(listed) => members.extend(listed.iter().map(|member| member as &dyn Display)),
                None => types = types.or(way.types()),
            }
        }
        let types = &types.names();
        let finding = if members.is_empty() && types.is_empty() {
            Finding::Unexpected
        } else {
            Finding::NotOneOf {
                members: &members,
                types,
            }
        };
        self.add(finding.about(node));
    }

    /// Only the keys that no part declares are named, which is what `no_extra_keys` needs.
    #[inline(never)]
    fn check_unevaluated(&mut self, node: Node<'_>, schema: &Subschema<'_>) {
        let Some(rest) = schema.under("unevaluatedProperties") else {
            return;
        };
        let ways = Way::all(schema.root(), schema.json);
        let Some(way) = ways
            .iter()
            .min_by_key(|way| way.distance(node))
            .filter(|way| way.lists_every_key())
        else {
            return;
        };
        for (_, member) in node
            .members()
            .filter(|(key, _)| way.property(key).is_none())
        {
            self.check(member, &rest);
        }
    }
}
