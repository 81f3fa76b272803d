//! Showing the whole answer while the reply to a follow-up comes.

use std::sync::Arc;

use super::Wanted;
use super::places::Place;
use crate::FollowUpKind;
use crate::Update;
use crate::extract::reading::Overlay;
use crate::value::{Kind, Node, Snapshot, Tape};

/// A mend changes nothing until it has ended. A continuation is shown from when its seam is proved.
pub(in crate::extract::ask) struct View {
    wanted: Arc<Wanted>,
    copy: Option<Joined>,
    /// How many values the reply is to have at the next try to join it.
    next_try: u32,
}

/// The joined answer, which grows as one value of the reply does.
struct Joined {
    tape: Tape,
    /// The reply as far as it has been copied, and the tape index of that value in it.
    reply: Snapshot,
    place: u32,
}

impl View {
    pub fn new(wanted: Arc<Wanted>) -> Self {
        Self {
            wanted,
            copy: None,
            next_try: 0,
        }
    }

    fn join(&mut self, reply: Snapshot) -> Option<Snapshot> {
        // Each try reads all of the reply, so they grow further apart.
        self.next_try = reply.len() + reply.len() / 8 + 1;
        let root = reply.root().filter(|root| !root.is_done())?;
        let joined = self.wanted.continued(root)?.0.to_document().value;
        let place = Place::values(&self.wanted.places, root)
            .into_iter()
            .flatten()
            .find(|value| !value.is_done());
        let is_same_tip = |(ours, theirs): (Node<'_>, Node<'_>)| {
            ours.kind() == theirs.kind()
                && (ours.key_bytes() == theirs.key_bytes()
                    || place.map(Node::index) == Some(theirs.index()))
        };
        let Some(place) = place.filter(|_| {
            joined
                .writing()
                .zip(reply.writing())
                .is_some_and(is_same_tip)
        }) else {
            return Some(joined);
        };
        let mut tape = Tape::new();
        tape.copy_so_far(joined.root()?);
        let place = place.index();
        Some(self.copy.insert(Joined { tape, reply, place }).publish())
    }
}

impl Overlay for View {
    fn show(&mut self, reply: Snapshot) -> Option<Snapshot> {
        self.copy.take_if(|copy| {
            copy.has_ended()
                || copy.reply.revision() != reply.revision()
                || !reply.continues(&copy.reply)
        });
        match &mut self.copy {
            Some(copy) => {
                self.next_try = 0;
                Some(copy.catch_up(reply))
            }
            None if self.wanted.kind() == FollowUpKind::Continue
                && reply.len() >= self.next_try =>
            {
                self.join(reply)
            }
            None => None,
        }
    }
}

impl Joined {
    fn has_ended(&self) -> bool {
        self.reply.node(self.place).is_none_or(Node::is_done)
    }

    fn catch_up(&mut self, reply: Snapshot) -> Snapshot {
        let (tape, mut has_ended) = (&mut self.tape, false);
        reply.visit_updates(&self.reply, |step| match step {
            _ if has_ended => {}
            Update::Appended(_, more) => tape.push_str(more),
            Update::Added(value) => {
                tape.push_str(value.key_text());
                tape.copy_so_far(value);
            }
            Update::Finished(value) => {
                if value.kind().is_container() {
                    tape.close()
                } else {
                    tape.end_scalar()
                }
                has_ended = value.index() == self.place;
            }
            // Only a reply that continues the last is caught up with.
            Update::Replaced(_) => {}
        });
        self.reply = reply;
        self.publish()
    }

    fn publish(&mut self) -> Snapshot {
        let is_in_string = self
            .reply
            .writing()
            .is_some_and(|tip| tip.kind() == Kind::String);
        self.tape.publish(is_in_string && !self.has_ended());
        self.tape.snapshot().clone()
    }
}
