//! Asking for some places of an answer, and keeping the rest. None of this does any I/O.
//!
//! | File | Job |
//! | --- | --- |
//! | `places` | Naming places, and the schema that asks for them |
//! | `mend` | Which places are wrong, and putting new values in |
//! | `keep` | Losing nothing that was right, whatever a mend leaves out |
//! | `restate` | Asking for them again, with the wrong values out of sight |
//! | `edits` | Changing values of a draft |
//! | `continuation` | Which places are not written yet |
//! | `cut` | Knowing a half-written or wrong value when it comes again |
//! | `merge` | Adding the reply to a continuation to what is kept |
//! | `seam` | Proving where the rest of a list joins what is kept |
//! | `view` | Showing the whole answer while the rest of it comes |

mod continuation;
mod cut;
mod edits;
mod keep;
mod mend;
mod merge;
mod places;
mod restate;
mod seam;
mod view;

use std::sync::Arc;

use self::cut::Cut;
pub(super) use self::cut::lacks_only_its_end;
pub(super) use self::mend::is_worth_reading_on;
use self::places::Place;
use self::seam::Seam;
pub(super) use self::view::View;
use super::draft::Draft;
use crate::schema::Edited;
use crate::value::Node;
use crate::{Change, Document, FollowUpKind, Repair, Schema};

/// What one follow-up asks for.
pub(super) struct Wanted {
    pub kept: Arc<Draft>,
    /// One object, with a member for each place.
    pub schema: Schema,
    places: Vec<Place>,
    /// Where a list goes on. Its place is the first.
    seam: Option<Seam>,
    cut: Cut,
    /// Set if the model is to see none of its replies: the draft without its wrong values.
    pub kept_part: Option<Document>,
}

impl Wanted {
    /// A mend of a whole draft, or a continuation of one that is cut off. `None` if that cannot work.
    /// `reply` is the text that it ended with, and `earlier` the follow-up that asked for that.
    pub fn of(kept: &Arc<Draft>, reply: &str, earlier: Option<&Self>) -> Option<Self> {
        if kept.document.value.is_done() {
            Self::mend(kept)
        } else {
            Self::continuation(kept, reply, earlier.map_or(&[], |earlier| &earlier.places))
        }
    }

    fn root(&self) -> Node<'_> {
        self.kept.document.root()
    }

    pub fn kind(&self) -> FollowUpKind {
        if self.root().is_done() {
            FollowUpKind::Mend
        } else {
            FollowUpKind::Continue
        }
    }

    pub fn paths(&self) -> Vec<String> {
        self.places.iter().map(|place| place.path.clone()).collect()
    }

    /// Whether the follow-up for `earlier`, which led to this one, got anywhere.
    pub fn is_progress_from(&self, earlier: &Self) -> bool {
        let paths: std::collections::HashSet<&str> =
            self.places.iter().map(|place| &*place.path).collect();
        let end = |wanted: &Self| wanted.seam.as_ref().map(|seam| seam.end(wanted.root()));
        self.kind() != earlier.kind()
            || end(self) != end(earlier)
            || earlier
                .places
                .iter()
                .any(|place| !paths.contains(&*place.path))
    }

    /// The draft with what `reply` gives for the places, not yet judged. `None` if it gives nothing that can be used.
    pub fn apply(&self, reply: &Document) -> Option<(Document, Vec<Change>)> {
        let (merged, changes) = match self.kind() {
            FollowUpKind::Mend if self.is_whole_answer(reply) => {
                let (before, after) = (
                    Some(self.kept.document.value.clone()),
                    Some(reply.value.clone()),
                );
                return Some((
                    reply.clone(),
                    vec![Change::Value {
                        path: String::new(),
                        before,
                        after,
                    }],
                ));
            }
            FollowUpKind::Mend => self.mended(reply.root())?,
            FollowUpKind::Continue => self.continued(reply.root())?,
        };
        Some((self.with_repairs(&merged, reply, &changes), changes))
    }

    /// `merged`, with the repairs of both replies that still hold.
    fn with_repairs(&self, merged: &Edited<'_>, reply: &Document, changes: &[Change]) -> Document {
        let is_replaced = |place: &str| {
            changes.iter().any(|change| matches!(change, Change::Value { path, .. } if places::is_within(place, path)))
        };
        let holds = |repair: &&Repair| !matches!(&repair.place, crate::Place::Path(place) if is_replaced(place));
        let repairs = self
            .kept
            .document
            .repairs
            .iter()
            .filter(holds)
            .chain(&reply.repairs);
        Document {
            repairs: repairs.cloned().collect(),
            ..merged.to_document()
        }
    }
}
