//! Adding the reply to a continuation to what is kept.

use super::Wanted;
use super::continuation::OpenRecords;
use super::cut::open_child;
use super::places::{Form, Place, Spot};
use crate::Change;
use crate::schema::{Edited, Inside};
use crate::value::{Kind, Node};

impl Wanted {
    /// The draft with what `reply` adds. It is still open if `reply` is.
    pub(super) fn continued<'a>(&'a self, reply: Node<'a>) -> Option<(Edited<'a>, Vec<Change>)> {
        let values = Place::values(&self.places, reply);
        let unasked = self.unasked(reply, &values)?;
        let mut given = values
            .iter()
            .flatten()
            .chain(unasked.iter().map(|(_, value)| value));
        let mut merge = Merge {
            wanted: self,
            may_lack_members: !reply.is_done()
                && values.contains(&None)
                && given.all(|value| value.is_done()),
            values,
            unasked,
            changes: Vec::new(),
        };
        let (merged, _) = merge.value(self.root())?;
        // A reply that leaves out a value which was begun would lose it.
        let has_cut_value = !self.is_cut_in_value()
            || merge.values[0].is_some_and(|value| {
                self.places[0].node.is_some() || self.cut.could_be_begun(value)
            });
        let has_any = merge.values.iter().any(Option::is_some) || reply.is_empty();
        (has_cut_value && has_any).then_some((merged, merge.changes))
    }

    /// The members that `reply` adds to open records beside the `values` of the places, as it would
    /// have without the cut. `None` if it is not clear where one belongs.
    fn unasked<'a>(
        &'a self,
        reply: Node<'a>,
        values: &[Option<Node<'a>>],
    ) -> Option<Vec<(Place, Node<'a>)>> {
        let is_asked = |member: Node<'_>| {
            values
                .iter()
                .flatten()
                .any(|value| value.holds(member.index()) || member.holds(value.index()))
        };
        let records = OpenRecords::of(&self.kept).records;
        if records.is_empty() && self.root().kind() == Kind::Object {
            let is_known = |(key, member)| is_asked(member) || self.root().get(key).is_some();
            return reply.members().all(is_known).then(Vec::new);
        }
        let (mut unasked, mut object) = (Vec::new(), Some(reply));
        for (depth, (record, inside)) in records.iter().enumerate() {
            let Some((kept, own)) = record.node.zip(object) else {
                break;
            };
            object = open_child(kept).and_then(|open| own.get(open.key_text()));
            // With names for keys, a member of an inner record has no object of its own to stand in.
            let inner = records
                .get(depth + 1..)
                .filter(|_| object.is_none())
                .unwrap_or_default();
            for (key, value) in own.members().filter(|&(_, value)| !is_asked(value)) {
                let is_repeat_in = |(record, _): &(Spot<'_>, _)| {
                    record.node.and_then(|kept| kept.get(key)) == Some(value)
                };
                let is_allowed_in =
                    |(_, inside): &(_, Inside<'_>)| !inside.member(key).is_forbidden();
                if has_named(kept, key) || inner.iter().any(is_repeat_in) {
                    continue;
                } else if inner.iter().any(is_allowed_in) {
                    return None;
                }
                let spot = record.child(inside, key)?;
                if !spot.declared.is_forbidden()
                    && self.places.iter().all(|place| place.path != spot.path)
                {
                    unasked.push((Place::new(&spot, Form::Unwritten)?, value));
                }
            }
        }
        Some(unasked)
    }
}

/// Whether `object` has a value with this key, or with this path with dots.
fn has_named(object: Node<'_>, name: &str) -> bool {
    object.get(name).is_some()
        || object
            .pointer(&format!("/{}", name.replace('.', "/")))
            .is_some()
}

struct Merge<'a> {
    wanted: &'a Wanted,
    /// What the reply gives for each place.
    values: Vec<Option<Node<'a>>>,
    unasked: Vec<(Place, Node<'a>)>,
    changes: Vec<Change>,
    /// The reply was cut off between two places.
    may_lack_members: bool,
}

impl<'a> Merge<'a> {
    /// What `kept` becomes, and whether that is still open. One that had its end stays as it is.
    fn value(&mut self, kept: Node<'a>) -> Option<(Edited<'a>, bool)> {
        let Wanted {
            places,
            seam,
            cut,
            kept: draft,
            ..
        } = self.wanted;
        if places[0].node != Some(kept.index()) {
            return self.record(kept);
        }
        let new = self.values[0]?;
        let value = match seam {
            Some(seam) => seam.join(kept, new, self.wanted, &mut self.changes)?,
            None => cut
                .is_written_again(kept, new, &draft.judge.for_place_of(kept))
                .then(|| self.added(&places[0], new))?,
        };
        let is_changed = kept.is_done() && (!new.is_done() || value.to_document().root() != kept);
        (!is_changed).then_some((value, !new.is_done()))
    }

    fn added(&mut self, place: &Place, value: Node<'a>) -> Edited<'a> {
        let after = value.is_done().then(|| value.to_snapshot());
        self.changes.extend(after.map(|after| Change::Value {
            path: place.path.clone(),
            before: None,
            after: Some(after),
        }));
        Edited::Same(value)
    }

    fn record(&mut self, kept: Node<'a>) -> Option<(Edited<'a>, bool)> {
        let places = &self.wanted.places;
        let has_place = |member: Node<'_>| {
            places
                .iter()
                .filter_map(|place| place.node.or(place.parent))
                .any(|at| member.holds(at))
        };
        let mut members = Vec::new();
        for (key, member) in kept.members() {
            members.push((
                key,
                if member.is_done() && !has_place(member) {
                    (Edited::Same(member), false)
                } else {
                    self.value(member)?
                },
            ));
        }
        let is_here = |place: &Place| place.parent == Some(kept.index()) && place.node.is_none();
        for (index, place) in places.iter().enumerate() {
            if let Some(value) = self.values[index].filter(|_| is_here(place)) {
                members.push((&place.key, (self.added(place, value), !value.is_done())));
            }
        }
        let unasked = Vec::from_iter(self.unasked.extract_if(.., |(place, _)| is_here(place)));
        for (place, value) in unasked {
            members.push((
                value.key_text(),
                (self.added(&place, value), !value.is_done()),
            ));
        }
        // Only the last value of a tape can be open.
        members.sort_by_key(|(_, (_, is_open))| *is_open);
        let is_open = (self.may_lack_members && !kept.is_done())
            || members.last().is_some_and(|(_, (_, is_open))| *is_open);
        let members = members
            .into_iter()
            .map(|(key, (value, _))| (key, value))
            .collect();
        Some((Edited::Object(members).open_if(is_open), is_open))
    }
}
