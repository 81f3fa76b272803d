//! The answer so far, in a reply that has not ended or was cut off.

use super::candidate::{Candidate, Judge};
use super::choose::{are_lines, with_repairs};
use super::finder::{Finder, Phase};
use super::rivals::is_try;
use crate::parse::{Document, RepairKind};
use crate::value::Kind;

impl Finder {
    /// The document that `text` ends in, or the list of its JSON Lines, unless anything else may be the answer.
    /// Nothing more can be read after this.
    pub(crate) fn choose_unfinished(&mut self, text: &str, judge: &dyn Judge) -> Option<Document> {
        match self.phase {
            Phase::Document | Phase::Closed if self.grammar.counts() => {
                self.add_candidate(text.len(), None)
            }
            Phase::Document | Phase::Closed | Phase::Prose => {}
            Phase::Broken(_) | Phase::Stopped(_) => return None,
        }
        let (last, others) = self.candidates.split_last()?;
        if self.unbalanced_at.is_some() || self.prose.in_reasoning() || last.error.is_some() {
            return None;
        }
        let after =
            text[last.span.end..].trim_start_matches(|c: char| c.is_whitespace() || c == ',');
        let mut rows = self.candidates.iter().map(|row| &row.value);
        if !others.is_empty()
            && are_lines(&self.candidates, text)
            && (after.is_empty() || after.starts_with('{'))
            && let Some(list) = judge.join(&mut rows)
        {
            let list = Document::new(list).after(RepairKind::JsonLines);
            return Some(with_repairs(self, text, list, &self.candidates));
        }
        let is_aside = |other: &Candidate| is_try(other, text, judge) == Some(false);
        let document = judge
            .accept(&last.value)
            .filter(|_| !last.setting.is_argument)?;
        others
            .iter()
            .all(is_aside)
            .then(|| with_repairs(self, text, document, std::slice::from_ref(last)))
    }

    /// Whether the documents from the one at `first` on, with the one being written, are objects in a row.
    pub(crate) fn goes_on_in_lines(&self, first: usize, text: &str) -> bool {
        let rows = &self.candidates[first.saturating_sub(1)..];
        let current = self.grammar.tape.snapshot();
        are_lines(rows, text)
            && current
                .root()
                .is_none_or(|root| root.kind() == Kind::Object)
            && rows.last().is_none_or(|last| {
                text.get(last.span.end..self.start)
                    .is_none_or(super::choose::is_gap_between_lines)
            })
    }
}
