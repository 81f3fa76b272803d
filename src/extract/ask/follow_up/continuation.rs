//! Asking for the rest of an answer that was cut off.

use std::sync::Arc;

use super::Wanted;
use super::cut::{Cut, open_child};
use super::mend::wrong_spots;
use super::places::{Form, Place, Spot, ask_for};
use super::seam::Seam;
use crate::extract::ask::draft::Draft;
use crate::problem::wording;
use crate::schema::Inside;
use crate::value::{Kind, Node};

/// The records of an answer that were being written.
pub(super) struct OpenRecords<'a> {
    /// From the root inwards. They are kept as they are, and only what they lack is asked for.
    pub records: Vec<(Spot<'a>, Inside<'a>)>,
    /// The open value inside them, which is no record.
    end: Option<Spot<'a>>,
}

impl<'a> OpenRecords<'a> {
    pub fn of(draft: &'a Draft) -> Self {
        let (mut records, mut end) = (
            Vec::new(),
            Spot::root(draft.document.root(), draft.judge.schema()),
        );
        while let Some(spot) = &end
            && let Some(object) = spot.node.filter(|node| node.kind() == Kind::Object)
            && let Some(inside) = spot.inside().filter(Inside::is_record)
        {
            let open = open_child(object).and_then(|member| spot.child(&inside, member.key_text()));
            records.push((spot.clone(), inside));
            end = open;
        }
        Self { records, end }
    }

    /// The declared members that the records lack, innermost first.
    fn unwritten(&self) -> Vec<Spot<'a>> {
        let members =
            self.records.iter().rev().flat_map(|(record, inside)| {
                inside.keys().filter_map(|key| record.child(inside, key))
            });
        members.filter(|member| member.node.is_none()).collect()
    }

    /// The members that the key which ends a reply may stand for. In a continuation it may be a
    /// place's name, or a key in any of the records.
    fn members_for(
        &self,
        key: &str,
        unwritten: &[Spot<'a>],
        is_continuation: bool,
    ) -> Vec<Spot<'a>> {
        let named = unwritten
            .iter()
            .filter(|member| member.name == key || member.key == key);
        let named = Vec::from_iter(named.filter(|_| is_continuation).cloned());
        let records = self
            .records
            .iter()
            .rev()
            .take(if is_continuation { usize::MAX } else { 1 });
        let own = records.filter_map(|(record, inside)| record.child(inside, key));
        if named.is_empty() {
            own.filter(|member| member.node.is_none() && !member.declared.is_forbidden())
                .collect()
        } else {
            named
        }
    }

    fn last_member(&self) -> Option<Spot<'a>> {
        let (record, inside) = self.records.last()?;
        record.child(inside, record.node?.last()?.key_text())
    }
}

impl Wanted {
    pub(super) fn continuation(kept: &Arc<Draft>, reply: &str, earlier: &[Place]) -> Option<Self> {
        let root = kept.document.root();
        // What is kept has to be mended in the end.
        wrong_spots(root, &kept.problems, &kept.judge)?;
        let (open, cut) = (OpenRecords::of(kept), Cut::of(kept, reply));
        let mut unwritten = open.unwritten();
        // A continuation that is cut in an outer place closes the inner records, though it may not have come to them yet.
        let passed = earlier.iter().filter(|place| place.form == Form::Unwritten);
        unwritten.extend(
            passed
                .filter_map(|place| open.records.first()?.0.at(&place.path))
                .filter(|spot| spot.node.is_none() && spot.parent.is_some_and(Node::is_done)),
        );
        let key = cut.begun_key().filter(|_| open.end.is_none());
        let begun = key.map(|key| open.members_for(key, &unwritten, !earlier.is_empty()));
        let start = match &begun.unwrap_or_default()[..] {
            [member] => {
                unwritten.retain(|other| other.path != member.path);
                Some(member.clone())
            }
            // Where only closers are left, the last value is the seam.
            [] => open
                .end
                .clone()
                .or_else(|| open.last_member().filter(|_| unwritten.is_empty())),
            _ => return None,
        };
        let place = start.as_ref().and_then(|start| start.node);
        let seam = start
            .as_ref()
            .and_then(|start| Seam::within(start, kept, &cut, reply.len()));
        if seam.is_none() {
            // The cut came after a list, in a value that can be written again.
            let lost = place.map_or(0, Node::bytes);
            let mut values = (root.index()..root.end()).map(|index| root.at_index(index));
            let has_list = values.any(|value| {
                value.kind() == Kind::Array && value.is_done() && 2 * value.bytes() > lost
            });
            (has_list && 2 * lost < root.bytes()).then_some(())?;
        }
        let form = if seam.is_some() {
            Form::Rest
        } else {
            Form::Value
        };
        let is_nested = seam.as_ref().zip(place).is_some_and(|(seam, place)| {
            seam.is_inside(Some(place.index())) || place.kind() == Kind::Object
        });
        let unwritten = unwritten.into_iter().map(|spot| (spot, Form::Unwritten));
        let spots = Vec::from_iter(
            start
                .map(|start| (start, form))
                .into_iter()
                .chain(unwritten),
        );
        let (places, schema) = ask_for(wording::CONTINUATION_TITLE, &spots, is_nested)?;
        Some(Self {
            kept: kept.clone(),
            schema,
            places,
            seam,
            cut,
            kept_part: None,
        })
    }

    /// Whether the first place is a value that was begun.
    pub(super) fn is_cut_in_value(&self) -> bool {
        self.places[0].form != Form::Unwritten
    }

    /// What the model is told of where to go on.
    pub fn where_to_go_on(&self) -> String {
        let root = self.root();
        let (name, node) = (self.places[0].name(), self.places[0].node);
        let begun = || self.is_cut_in_value().then(|| wording::write_again(name));
        wording::go_on(
            self.seam
                .as_ref()
                .map(|seam| seam.in_words(root, name, node))
                .or_else(begun),
        )
    }

    /// About how many bytes the model need not write again.
    pub fn saved_bytes(&self) -> usize {
        self.root().bytes()
            - self
                .seam
                .as_ref()
                .map_or(0, |seam| seam.repeated_bytes(self.root()))
    }
}
