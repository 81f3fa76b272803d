//! Judging a value that is to be mended or continued, and its parts.

use serde::de::DeserializeOwned;

use super::coerce::Parent;
use super::diagnose::Diagnosis;
use super::shape::ANY;
use super::typed::{deserialized, unfit_problem};
use super::{Edited, Schema, SchemaJudge};
use crate::problem::MAX_PLACES;
use crate::value::{Kind, Node, Snapshot, pointer};
use crate::{Document, Problem};

impl SchemaJudge {
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// `value`, which may be open, after coercion, with as many problems as can be mended.
    pub fn examine(&self, value: &Snapshot) -> (Document, Vec<Problem>) {
        self.check(value, Diagnosis::new(MAX_PLACES, false))
    }

    /// `value` after coercion, valid or not.
    pub fn coerce(&self, value: Node<'_>) -> Document {
        self.coerced(&value.to_snapshot(), false).0
    }

    /// The judge for what stands in the place of `node`, which is inside a coerced answer.
    pub fn for_place_of(&self, node: Node<'_>) -> Self {
        let Some(parent) = node.parent() else {
            return self.clone();
        };
        Self {
            shape: self
                .branch_of(parent)
                .map_or(ANY, |branch| branch.shape_of(node)),
            parent: if parent.kind() == Kind::Array {
                Parent::List
            } else {
                Parent::Object
            },
            ..self.clone()
        }
    }

    /// The problems of the items after the one at `path` that do not fit `T`. Serde stops at the first.
    pub fn later_unfit_items<T: DeserializeOwned>(
        &self,
        document: &Document,
        path: &str,
    ) -> Vec<Problem> {
        /// Each failure has this many items read again.
        const BATCH: usize = 32;
        let ancestors = std::iter::successors(document.root().pointer(path), |node| node.parent());
        let item = ancestors
            .filter(|node| node.parent().is_some_and(|list| list.kind() == Kind::Array))
            .last();
        let Some((item, list)) = item.and_then(|item| Some((item, item.parent()?))) else {
            return Vec::new();
        };
        let (list_path, items) = (list.path(), list.children().collect::<Vec<_>>());
        let (mut next, mut problems) = (item.rank(), Vec::new());
        while next < items.len() && problems.len() < MAX_PLACES {
            let batch = &items[next..items.len().min(next + BATCH)];
            let probe = with_items(document.root(), list, batch).to_document();
            let failure = deserialized::<T>(&probe, Some(self)).err();
            let within = failure.as_ref().and_then(|error| {
                let below = error.path().strip_prefix(&list_path)?.strip_prefix('/')?;
                let (index, rest) = below.split_at(below.find('/').unwrap_or(below.len()));
                Some((error, next + pointer::index(index)?, rest))
            });
            next = within.map_or(next + BATCH, |(error, index, rest)| {
                problems.push(unfit_problem(
                    error,
                    &format!("{list_path}/{index}{rest}"),
                    document,
                    Some(self),
                ));
                index + 1
            });
        }
        problems
    }
}

/// `node`, with only `items` in `list`, which no other list holds.
fn with_items<'a>(node: Node<'a>, list: Node<'_>, items: &[Node<'a>]) -> Edited<'a> {
    if node.index() == list.index() {
        Edited::List(items.iter().copied().map(Edited::Same).collect())
    } else if node.holds(list.index()) {
        Edited::Object(
            node.members()
                .map(|(key, member)| (key, with_items(member, list, items)))
                .collect(),
        )
    } else {
        Edited::Same(node)
    }
}
