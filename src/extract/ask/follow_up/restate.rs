//! Asking for places with their wrong values out of sight, since a small model copies them.
//!
//! The model is not told its problems either: one that is told "at most 5" writes 5.

use std::collections::HashSet;

use super::Wanted;
use super::cut::Cut;
use super::edits::Edits;
use super::mend::wrong_spots;
use super::places::Spot;
use crate::ProblemKind::{Format, Missing, OutOfRange, WrongValue};
use crate::problem::wording;
use crate::schema::Judge;
use crate::value::pointer;
use crate::{FollowUpKind, Schema};

impl Wanted {
    /// This mend for a model that sees none of its replies. `None` if the question, the rest of the
    /// answer and the shape of the places do not say all that it needs.
    pub fn restated(&self) -> Option<Self> {
        let kept = (self.kind() == FollowUpKind::Mend).then_some(&self.kept)?;
        let spots = wrong_spots(self.root(), &kept.problems, &kept.judge)?;
        let root = Spot::root(self.root(), kept.judge.schema())?;
        let (mut hidden, mut notes) = (Edits::default(), Vec::new());
        for (spot, _) in &spots {
            // An optional member would not be missed.
            (!spot.is_optional).then_some(())?;
            add_notes_above(&root, &spot.path, &mut notes)?;
            if let Some(wrong) = spot.node {
                hidden.replace(wrong, None);
            }
        }
        // A check's problem is not in the shape, and a place that is wider than its problem is mostly right.
        let paths: HashSet<_> = spots.iter().map(|(spot, _)| &spot.path).collect();
        let is_in_shape = kept.problems.iter().all(|problem| {
            matches!(problem.kind, Format | Missing | OutOfRange | WrongValue)
                && paths.contains(&problem.path)
        });
        is_in_shape.then_some(())?;

        let kept_part = hidden.apply(self.root())?.to_document();
        // A copy of what the model is shown must not pass for the whole answer.
        kept.judge
            .accept(&kept_part.value)
            .is_none()
            .then_some(())?;
        let schema = if notes.is_empty() {
            self.schema.clone()
        } else {
            let mut described = self.schema.json().clone();
            described["description"] = wording::part_of(&notes).into();
            Schema::new(described).ok()?
        };
        Some(Self {
            kept: kept.clone(),
            schema,
            places: self.places.clone(),
            seam: None,
            cut: Cut::default(),
            kept_part: Some(kept_part),
        })
    }
}

/// Adds the descriptions of the objects around `path`, which may give its unit or meaning.
/// `None` if it is in a list, where the wrong value may be all that tells its row from the others.
fn add_notes_above<'a>(root: &Spot<'a>, path: &str, notes: &mut Vec<&'a str>) -> Option<()> {
    let mut spot = root.clone();
    for key in pointer::segments(path)? {
        let inside = spot.inside()?;
        for note in inside.descriptions() {
            if !notes.contains(&note) {
                notes.push(note);
            }
        }
        spot = spot.child(&inside, &key).filter(|child| !child.is_item())?;
    }
    Some(())
}
