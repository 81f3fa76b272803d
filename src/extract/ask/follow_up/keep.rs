//! Keeping what was right in a draft, whatever the reply to a mend leaves out.

use std::collections::{HashMap, HashSet, VecDeque};

use super::Wanted;
use super::edits::Edits;
use super::places::{Place, Spot};
use crate::extract::ask::draft::WrongValues;
use crate::schema::{Inside, Judge};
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
        let judge = &self.kept.judge;
        let difference = old
            .kind()
            .is_container()
            .then(|| Spot::root(self.root(), judge.schema())?.at(&old.path()))
            .flatten()
            .map(|spot| Difference::of(&spot, judge.for_place_of(old).coerce(new).root(), wrong));
        let is_checked =
            (old.index()..old.end()).any(|at| wrong.get(&at) == Some(&ProblemKind::Check));
        let Difference {
            lacks_member,
            lacks_item,
            changes_value,
        } = difference.unwrap_or_default();
        // A member that is left out may be meant to stay, or to go with the other changes.
        let is_unclear = lacks_member && (changes_value || lacks_item);
        if is_unclear || (lacks_item && !is_checked) || is_other_row(old, new) {
            return false;
        } else if lacks_member && new.conflicts().next().is_none() {
            write_over(edits, old, new, wrong);
        } else {
            edits.replace(old, Some(new));
        }
        true
    }
}

/// What a new version of a value does to the parts of the old one that no problem names.
#[derive(Default, PartialEq)]
struct Difference {
    lacks_member: bool,
    lacks_item: bool,
    changes_value: bool,
}

impl Difference {
    fn of(spot: &Spot<'_>, new: Node<'_>, wrong: &WrongValues) -> Self {
        let mut difference = Self::default();
        difference.add(spot, new, wrong);
        difference
    }

    fn add(&mut self, spot: &Spot<'_>, new: Node<'_>, wrong: &WrongValues) {
        let Some(old) = spot.node else { return };
        let problem = wrong.get(&old.index());
        // Under a union whose branch is not clear, nothing is known to be right.
        match spot.inside().filter(|_| old.kind() == new.kind()) {
            Some(inside) if old.kind() == Kind::Array => {
                let is_too_long = inside
                    .most_items()
                    .is_some_and(|most| old.len() as u64 > most);
                self.lacks_item |= !is_too_long && !has_right_items(spot, &inside, new, wrong);
            }
            // A check names a row for any fault in it. An object that is named otherwise may have to lose members.
            Some(inside)
                if problem.is_none_or(|&kind| kind == ProblemKind::Check && spot.is_item()) =>
            {
                let given: HashMap<_, _> = new.members().collect();
                for (key, member) in old.members() {
                    match given.get(key).zip(spot.child(&inside, key)) {
                        Some((&value, child)) => self.add(&child, value, wrong),
                        None => {
                            self.lacks_member |=
                                !member.is_null() && !wrong.contains_key(&member.index())
                        }
                    }
                }
            }
            _ => self.changes_value |= problem.is_none() && old != new,
        }
    }
}

/// Whether `new` has what is right of each item of the list at `spot`, and not only additions to them.
fn has_right_items<'a>(
    spot: &Spot<'a>,
    inside: &Inside<'a>,
    new: Node<'_>,
    wrong: &WrongValues,
) -> bool {
    let mut left = VecDeque::from_iter(new.children());
    let items = spot.node.into_iter().flat_map(Node::children).enumerate();
    items
        .filter(|(_, item)| !wrong.contains_key(&item.index()))
        .all(|(at, item)| {
            let has_fault = (item.index()..item.end()).any(|at| wrong.contains_key(&at));
            let faulty = has_fault
                .then(|| spot.child(inside, &at.to_string()))
                .flatten();
            let is_version = |new: Node<'_>| match &faulty {
                Some(item) => Difference::of(item, new, wrong) == Difference::default(),
                None => new == item,
            };
            let at = left.iter().position(|&new| is_version(new));
            at.and_then(|at| left.remove(at)).is_some()
                || (inside.is_set() && new.children().any(is_version))
        })
}

/// Puts the members of the object `new` into `old`, and takes out the wrong ones that it lacks.
fn write_over<'a>(edits: &mut Edits<'a>, old: Node<'a>, new: Node<'a>, wrong: &WrongValues) {
    let mut given: HashMap<_, _> = new.members().collect();
    for (key, member) in old.members() {
        match given.remove(key) {
            value if wrong.contains_key(&member.index()) => edits.replace(member, value),
            Some(value) if [member.kind(), value.kind()] == [Kind::Object; 2] => {
                write_over(edits, member, value, wrong)
            }
            // A strict mode writes `null` for a member that is left out.
            Some(value) if !value.is_null() => edits.replace(member, Some(value)),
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
