//! Adding the reply to a continuation to what is kept.

use super::Wanted;
use super::places::Place;
use crate::Change;
use crate::schema::Edited;
use crate::value::Node;

impl Wanted {
    /// The draft with what `reply` adds. It is still open if `reply` is.
    pub(super) fn continued<'a>(&'a self, reply: Node<'a>) -> Option<(Edited<'a>, Vec<Change>)> {
        let mut merge = Merge {
            wanted: self,
            values: Place::values(&self.places, reply),
            changes: Vec::new(),
            may_lack_members: false,
        };
        merge.may_lack_members = !reply.is_done()
            && merge.values.contains(&None)
            && merge.values.iter().flatten().all(|value| value.is_done());
        let (merged, _) = merge.value(self.root())?;
        // A reply that leaves out a value which was begun would lose it.
        let has_cut_value = !self.is_cut_in_value()
            || merge.values[0].is_some_and(|value| {
                self.places[0].node.is_some() || self.cut.could_be_begun(value)
            });
        let has_any = merge.values.iter().any(Option::is_some) || reply.is_empty();
        (has_cut_value && has_any).then_some((merged, merge.changes))
    }
}

struct Merge<'a> {
    wanted: &'a Wanted,
    /// What the reply gives for each place.
    values: Vec<Option<Node<'a>>>,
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
        let mut members = Vec::new();
        for (key, member) in kept.members() {
            members.push((
                key,
                if member.is_done() && self.wanted.places[0].node != Some(member.index()) {
                    (Edited::Same(member), false)
                } else {
                    self.value(member)?
                },
            ));
        }
        for (index, place) in self.wanted.places.iter().enumerate() {
            if let Some(value) = self.values[index]
                .filter(|_| place.parent == Some(kept.index()) && place.node.is_none())
            {
                members.push((&place.key, (self.added(place, value), !value.is_done())));
            }
        }
        // Only the last value of a tape can be open.
        members.sort_by_key(|(_, (_, is_open))| *is_open);
        let is_open =
            self.may_lack_members || members.last().is_some_and(|(_, (_, is_open))| *is_open);
        let members = members
            .into_iter()
            .map(|(key, (value, _))| (key, value))
            .collect();
        Some((Edited::Object(members).open_if(is_open), is_open))
    }
}
