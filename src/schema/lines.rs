//! Watching a list that comes as JSON Lines.

use super::{Edited, Judge, SchemaJudge};
use crate::Parser;
use crate::value::{Kind, Snapshot};

/// The rows of one reply that have ended. A lone object may be a wrapper, so a row counts once the next has begun.
#[derive(Default)]
pub(super) struct Lines {
    judged: usize,
    /// Something else stands among the rows, so they make no list.
    is_broken: bool,
    /// Where the first bad row ends.
    bad_row_end: Option<usize>,
}

impl Lines {
    /// Judges the rows before the current document, and gives the end of the first bad one.
    pub fn advance(&mut self, judge: &SchemaJudge, parser: &Parser) -> Option<usize> {
        self.is_broken = self.is_broken || !parser.goes_on_in_lines(self.judged);
        let current = parser.current().document_id();
        let rows = parser.ended_documents(self.judged).map(|(row, _)| row);
        for row in rows.take_while(|row| !self.is_broken && row.document_id() != current) {
            let is_row = || {
                row.root()
                    .is_some_and(|row| judge.resembles(row) == Some(true))
            };
            let is_bad = || {
                judge
                    .for_items("")
                    .is_some_and(|items| items.accept(row).is_none())
            };
            if self.bad_row_end.is_none() && is_bad() && is_row() && judge.accept(row).is_none() {
                self.bad_row_end = Some(parser.document_end(self.judged));
            }
            self.judged += 1;
        }
        self.bad_row_end.filter(|_| !self.is_broken)
    }

    /// The rows that have ended, as a list that is still open, if one of them is bad.
    pub fn bad_list(&self, parser: &Parser) -> Option<Snapshot> {
        self.bad_row_end.filter(|_| !self.is_broken)?;
        let rows = parser.ended_documents(0).filter_map(|(row, _)| row.root());
        Some(Edited::open_list(
            rows.filter(|row| row.kind() == Kind::Object),
        ))
    }
}
