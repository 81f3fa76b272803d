//! Keeping what was right in a draft, whatever the reply to a mend leaves out.

use std::collections::{HashMap, HashSet};

use super::Wanted;
use super::places::Place;
use crate::Document;
use crate::schema::Judge;
use crate::value::{Kind, Node};

impl Wanted {
    /// Whether `reply` is a valid answer by itself, and not only the places in the answer's shape.
    pub(super) fn is_whole_answer(&self, reply: &Document) -> bool {
        let is_kept = |(key, _)| {
            self.root().get(key).is_some_and(|old| {
                self.places
                    .iter()
                    .all(|place| place.node != Some(old.index()))
            })
        };
        // Where the other members are optional, the places alone are valid too.
        let says_more = reply.root().kind() != Kind::Object || reply.root().members().any(is_kept);
        let accepted = (reply.value.is_done() && says_more)
            .then(|| self.kept.judge.accept(&reply.value))
            .flatten();
        let wrong = self.places.iter().filter_map(|place| place.node).collect();
        accepted.is_some_and(|whole| self.has_all_of(self.root(), whole.root(), &wrong))
    }

    /// Whether `new` has something for every value of `old` that is not `wrong`.
    fn has_all_of(&self, old: Node<'_>, new: Node<'_>, wrong: &HashSet<u32>) -> bool {
        let is_wrong = |node: &Node<'_>| wrong.contains(&node.index());
        match (old.kind(), new.kind()) {
            _ if is_wrong(&old) => true,
            (Kind::Array, Kind::Array) if new.len() < old.len() => {
                // With items removed, nothing but their values says which are which.
                let mut left = new.children();
                old.children()
                    .filter(|old| !is_wrong(old))
                    .all(|old| left.any(|new| new == old))
            }
            (Kind::Array, Kind::Array) => old
                .children()
                .zip(new.children())
                .all(|(old, new)| self.has_all_of(old, new, wrong)),
            (Kind::Object, Kind::Object) => {
                let members: HashMap<_, _> = new.members().collect();
                // An undeclared key may be a wrong name for one that is missing.
                let is_misnamed = |key| {
                    let is_missing =
                        |place: &Place| place.node.is_none() && place.parent == Some(old.index());
                    old.parent().is_none()
                        && self.kept.judge.declares(key) == Some(false)
                        && self.places.iter().any(is_missing)
                };
                old.members().all(|(key, old)| match members.get(key) {
                    Some(&new) => self.has_all_of(old, new, wrong),
                    None => old.is_null() || is_wrong(&old) || is_misnamed(key),
                })
            }
            (Kind::Null, _) => true,
            _ => !old.kind().is_container() && !new.is_null(),
        }
    }
}

/// Whether `new` is a neighbour of the row `old`, as from a model that has counted wrongly.
pub(super) fn is_other_row(old: Node<'_>, new: Node<'_>) -> bool {
    let mut rows = old
        .parent()
        .filter(|list| list.kind() == Kind::Array)
        .into_iter()
        .flat_map(Node::children);
    let differences = |row: Node<'_>| {
        new.members()
            .filter(|&(key, value)| row.get(key) != Some(value))
            .count()
    };
    // A row that is mended in one member may rightly become equal to another.
    new.kind() == Kind::Object && differences(old) > 1 && rows.any(|row| row == new)
}
