//! Showing the model its answer without the values that it is to write again.
//!
//! A small model copies a wrong value that it can see, whatever it is told, and even if the value
//! is only quoted in the problem. It works out one that is not there.

use super::Wanted;
use super::edits::Edits;
use super::places::Place;
use crate::value::Node;
use crate::{Document, ProblemKind};

/// A longer reply goes back as it came, since the server may have it in its cache.
const LONGEST: usize = 2048;

impl Wanted {
    /// The draft as one line of JSON, if it is short and has members to leave out.
    pub fn without_wrong_members(&self) -> Option<String> {
        (self.root().bytes() <= LONGEST).then_some(())?;
        let places = self.places.iter();
        let mut members: Vec<_> = places
            .filter_map(|place| self.wrong_member(place))
            .collect();
        // The model may copy what it is shown. That must not pass for a whole answer that lacks a member.
        let (_, problems) = self.kept.judge.examine(&self.without(&members)?.value);
        members.retain(|member| {
            let path = member.path();
            problems
                .iter()
                .any(|problem| problem.kind == ProblemKind::Missing && problem.path == path)
        });
        // More mends succeed after the usual spaces, and indentation would be copied and paid for.
        let indented = format!("{:#}", self.without(&members)?).replace(",\n", ", \n");
        Some(indented.lines().map(str::trim_start).collect())
    }

    /// `None` if there are no `members`.
    fn without<'a>(&'a self, members: &[Node<'a>]) -> Option<Document> {
        let mut edits = Edits::default();
        members
            .iter()
            .for_each(|&member| edits.replace(member, None));
        Some(
            (!edits.is_empty())
                .then(|| edits.apply(self.root()))??
                .to_document(),
        )
    }

    /// The value at `place`, if the model loses nothing that it needs when that is left out.
    fn wrong_member(&self, place: &Place) -> Option<Node<'_>> {
        // Without an item, those after it would have other indexes.
        let member = self.root().at_index(place.node?);
        member.key()?;
        // A place with no problem of its own is a row, most of which is right. A check's words may
        // be about the value, and what an extra key holds may belong under another.
        let problems = self.kept.problems.iter();
        let mut kinds = problems
            .filter(|problem| problem.path == place.path)
            .map(|problem| problem.kind)
            .peekable();
        kinds.peek()?;
        kinds
            .all(|kind| !matches!(kind, ProblemKind::Check | ProblemKind::Unexpected))
            .then_some(member)
    }
}
