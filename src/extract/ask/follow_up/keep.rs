//! Keeping what was right in a draft, whatever the reply to a mend leaves out.

use std::collections::{HashMap, HashSet};

use super::Wanted;
use super::edits::Edits;
use super::places::{Place, Spot};
use crate::extract::ask::draft::WrongValues;
use crate::schema::Judge;
use crate::value::{Kind, Node};
use crate::{Document, ProblemKind};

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

    /// Puts `new` in the place of `old`. False if it is not a new version of all of that.
    pub(super) fn put_in<'a>(
        &self,
        edits: &mut Edits<'a>,
        old: Node<'a>,
        new: Node<'a>,
        wrong: &WrongValues,
    ) -> bool {
        // Under a union whose branch is not clear, nothing is known to be right.
        let inside = (old.kind().is_container() && old.kind() == new.kind())
            .then(|| {
                Spot::root(self.root(), self.kept.judge.schema())?
                    .at(&old.path())?
                    .inside()
            })
            .flatten();
        let is_checked = wrong.get(&old.index()) == Some(&ProblemKind::Check);
        match (inside, old.kind()) {
            _ if is_other_row(old, new) => return false,
            (Some(inside), Kind::Array) => {
                let is_too_long = inside
                    .most_items()
                    .is_some_and(|most| old.len() as u64 > most);
                if !is_too_long && !is_checked && !has_right_items(old, new, wrong) {
                    return false;
                }
                edits.replace(old, Some(new));
            }
            (Some(_), _) => write_over(edits, old, new, wrong),
            (None, _) => edits.replace(old, Some(new)),
        }
        true
    }
}

/// Whether the list `new` has each item of `old` in which nothing is wrong, and not only additions to them.
fn has_right_items(old: Node<'_>, new: Node<'_>, wrong: &WrongValues) -> bool {
    let given: HashSet<_> = new.children().map(|item| item.to_string()).collect();
    let is_wrong = |item: Node<'_>| (item.index()..item.end()).any(|at| wrong.contains_key(&at));
    old.children()
        .all(|item| is_wrong(item) || given.contains(&item.to_string()))
}

/// Replaces `old` with `new`, but keeps each member that `new` leaves out and no problem names.
fn write_over<'a>(edits: &mut Edits<'a>, old: Node<'a>, new: Node<'a>, wrong: &WrongValues) {
    let problem = wrong.get(&old.index());
    // A check names a row for any fault in it. An object that is named otherwise may have to lose members.
    let is_row = old.parent().is_some_and(|list| list.kind() == Kind::Array);
    let is_mostly_right = problem.is_none_or(|&kind| kind == ProblemKind::Check && is_row);
    let are_objects = old.kind() == Kind::Object && new.kind() == Kind::Object;
    if !are_objects || !is_mostly_right || new.conflicts().next().is_some() {
        return edits.replace(old, Some(new));
    }
    let mut given: HashMap<_, _> = new.members().collect();
    for (key, member) in old.members() {
        let is_wrong = wrong.contains_key(&member.index());
        match given.remove(key) {
            None if is_wrong => edits.replace(member, None),
            // A strict mode writes `null` for a member that is left out.
            Some(value) if is_wrong || problem.is_some() || !value.is_null() => {
                write_over(edits, member, value, wrong)
            }
            _ => {}
        }
    }
    for (key, value) in new.members().filter(|(key, _)| given.contains_key(key)) {
        edits.add(old, key, value);
    }
}

/// Whether `new` is a neighbour of the row `old`, as from a model that has counted wrongly.
fn is_other_row(old: Node<'_>, new: Node<'_>) -> bool {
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
