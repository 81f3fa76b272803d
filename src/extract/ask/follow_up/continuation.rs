//! Asking for the rest of an answer that was cut off.

use std::cmp::Reverse;
use std::sync::Arc;

use super::Wanted;
use super::mend::wrong_spots;
use super::places::{Form, Spot, ask_for};
use super::seam::Seam;
use crate::extract::ask::draft::Draft;
use crate::problem::wording;
use crate::value::{Kind, Node};

/// The child of `container` that was being written.
pub(super) fn open_child(container: Node<'_>) -> Option<Node<'_>> {
    container.last().filter(|last| !last.is_done())
}

/// Whether `reply` was cut in the value of `key`, before that shows. A number shows only when it has ended.
fn is_cut_after_key(reply: &str, key: &str) -> bool {
    let is_in_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '+' | '.');
    let before_value = reply.trim_end().trim_end_matches(is_in_word).trim_end();
    before_value
        .strip_suffix(':')
        .map(|before| before.trim_end().trim_end_matches(['"', '\'']))
        .and_then(|before| before.strip_suffix(key))
        // A continuation's own keys have dots.
        .is_some_and(|before| before.ends_with(|c| c == '.' || !is_in_word(c)))
}

impl Wanted {
    pub(super) fn continuation(kept: &Arc<Draft>, reply: &str) -> Option<Self> {
        let root = kept.document.root();
        // What is kept has to be mended in the end.
        wrong_spots(root, &kept.problems, &kept.judge)?;
        // The records on the way to the cut are kept as they are, and only what they lack is asked for.
        let (mut cut, mut unwritten) = (Spot::root(root, kept.judge.schema()), Vec::new());
        let mut last_member = None;
        while let Some((spot, object, inside)) = cut.as_ref().and_then(|spot| {
            let object = spot.node.filter(|node| node.kind() == Kind::Object)?;
            Some((
                spot,
                object,
                spot.inside().filter(|inside| inside.is_record())?,
            ))
        }) {
            let lacking = inside.keys().filter(|key| object.get(key).is_none());
            let lacking: Vec<_> = lacking
                .filter_map(|key| Some((spot.child(&inside, key)?, Form::Unwritten)))
                .collect();
            unwritten.splice(..0, lacking);
            last_member = object
                .last()
                .and_then(|last| spot.child(&inside, last.key_text()));
            cut = open_child(object).and(last_member.clone());
        }
        let cut = cut.or_else(|| {
            let key = |at: usize| &unwritten[at].0.key;
            let begun = (0..unwritten.len()).filter(|&at| is_cut_after_key(reply, key(at)));
            let at = begun.min_by_key(|&at| Reverse(key(at).len()))?;
            Some(unwritten.remove(at).0)
        });
        // Where only closers are left, the last value is the seam.
        let cut = cut.or(last_member.filter(|_| unwritten.is_empty()));
        let seam = cut.as_ref().and_then(|cut| Seam::within(cut, kept, reply));
        if seam.is_none() {
            // The cut came after a list, in a value that can be written again.
            let lost = cut.as_ref().and_then(|cut| cut.node).map_or(0, Node::bytes);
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
        let place = cut.as_ref().and_then(|cut| cut.node);
        let is_nested = seam.as_ref().zip(place).is_some_and(|(seam, place)| {
            seam.is_inside(Some(place.index())) || place.kind() == Kind::Object
        });
        let spots: Vec<_> = cut
            .map(|cut| (cut, form))
            .into_iter()
            .chain(unwritten)
            .collect();
        let (places, schema) = ask_for(wording::CONTINUATION_TITLE, &spots, is_nested)?;
        Some(Self {
            kept: kept.clone(),
            schema,
            places,
            seam,
            kept_part: None,
        })
    }

    /// Whether the `reply` that its model ended with no last closer is sure to lack nothing before its end.
    pub fn lacks_only_its_end(&self, reply: &str) -> bool {
        let open = std::iter::successors(Some(self.root()), |&node| open_child(node));
        open.last().is_some_and(|tip| match tip.kind() {
            // A string that lacks its quote has taken in the closers.
            Kind::String => reply.trim_end().ends_with(['"', '\'']),
            // One that lacks its closer has taken in its neighbours, and the closer around them.
            kind => tip.last().is_none_or(|last| last.kind() != kind),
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
