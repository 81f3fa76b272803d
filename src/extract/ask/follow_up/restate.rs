//! Asking for places with their wrong values out of sight, since a small model copies them.
//!
//! The model is not told its problems either: one that is told "at most 5" writes 5.

use std::collections::HashSet;

use super::Wanted;
use super::edits::Edits;
use super::mend::wrong_spots;
use super::places::ask_for;
use crate::FollowUpKind;
use crate::ProblemKind::{Format, Missing, OutOfRange, WrongValue};
use crate::problem::wording;
use crate::schema::Judge;

impl Wanted {
    /// This mend for a model that sees none of its replies. `None` if the question, the rest of the
    /// answer and the shape of the places do not say all that it needs.
    pub fn restated(&self) -> Option<Self> {
        let kept = Some(&self.kept).filter(|_| self.kind() == FollowUpKind::Mend)?;
        let spots = wrong_spots(self.root(), &kept.problems, &kept.judge)?;
        let mut hidden = Edits::default();
        for (spot, _) in &spots {
            // Without an item, the next would have its index. An optional member would not be missed.
            (!spot.is_item() && !spot.is_optional).then_some(())?;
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

        let rest = hidden.apply(self.root())?.to_document();
        // A copy of what the model is shown must not pass for the whole answer.
        kept.judge.accept(&rest.value).is_none().then_some(())?;
        let (places, schema) = ask_for(wording::MEND_TITLE, &spots, false, &hidden)?;
        Some(Self {
            kept: kept.clone(),
            schema,
            places,
            seam: None,
            rest: Some(rest),
        })
    }
}
