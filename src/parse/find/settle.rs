//! Deciding, from the text after a value that has closed, whether it was a document and a whole one.

use super::finder::{Finder, Phase, Stop};
use crate::parse::RepairKind;
use crate::parse::cursor::{Ahead, Cursor, Quotes, is_space, narrow};
use crate::parse::json::quotes::starts_value;
use crate::parse::json::syntax::SyntaxError;
use crate::problem::{Expected, Syntax};
use crate::value::Kind;

impl Finder {
    /// Decides what the value that has just closed is, from the text after it.
    pub(crate) fn settle(&mut self, end: Cursor<'_>) -> Ahead<()> {
        if self.grammar.options.strict {
            return self.settle_strictly(end);
        }
        let written = &end.before()[self.start..];
        let mut next = end;
        next.skip_space()?;
        if self.grammar.counts() && !self.is_subscript(end) {
            return self.settle_document(end);
        }
        if written.starts_with(['"', '\'']) && next.peek()? == Some(':') {
            let fault = SyntaxError {
                cause: Syntax::Fragment,
                at: self.start,
                path: String::new(),
            };
            self.break_document(fault, end, 1);
        } else if self.stands_alone(written, next)? {
            self.add_candidate(end.pos, None);
        } else {
            let starts_line = end.text[..self.start]
                .trim_end_matches([' ', '\t'])
                .chars()
                .next_back()
                .is_none_or(|c| c == '\n');
            let ends_line = next.peek()?.is_none() || next.before()[end.pos..].contains('\n');
            if written.starts_with('[') && starts_line && ends_line {
                self.lone_list.get_or_insert(self.start..end.pos);
            }
            self.reread_as_prose(end);
        }
        Ok(())
    }

    fn settle_strictly(&mut self, mut end: Cursor<'_>) -> Ahead<()> {
        end.pos += end.rest().len() - end.rest().trim_start_matches([' ', '\n', '\r', '\t']).len();
        self.grammar.pos = end.pos;
        if end.peek()?.is_some() {
            let fault = SyntaxError {
                cause: Syntax::Expected(Expected::End),
                at: end.pos,
                path: String::new(),
            };
            self.phase = Phase::Stopped(Stop::Syntax(Box::new(fault)));
        } else {
            self.add_candidate(end.pos, None);
        }
        Ok(())
    }

    /// Whether the list that ends at `end` is code such as `row["name"]`.
    fn is_subscript(&self, end: Cursor<'_>) -> bool {
        let (before, written) = end.before().split_at(self.start);
        !self.anchored
            && written.starts_with('[')
            && before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
            && self.grammar.tape.snapshot().root().is_some_and(|list| {
                list.len() == 1 && list.last().is_some_and(|item| item.kind() == Kind::String)
            })
    }

    /// Whether a value that shows no other sign of being a document has a place to itself.
    fn stands_alone(&self, written: &str, next: Cursor<'_>) -> Ahead<bool> {
        if written == "{}" {
            // A line of JSON Lines.
            let before = next.text[..self.start].trim_end().len();
            let follows_document = self
                .candidates
                .last()
                .is_some_and(|last| last.span.end == before);
            if follows_document || (self.anchored && next.peek()? == Some('{')) {
                return Ok(true);
            }
        }
        // `[REDACTED]` and `[No data]` are remarks, not lists of one string.
        let repairs = &self.grammar.repairs[self.first_repair..];
        let is_remark = !written.contains(',')
            && repairs
                .iter()
                .any(|(kind, _)| matches!(kind, RepairKind::BareWord | RepairKind::Backticks));
        Ok(self.anchored && !is_remark && self.prose.ends_at(next)?)
    }

    /// Takes the closers after a document, unless they show that it closed too early.
    fn settle_document(&mut self, end: Cursor<'_>) -> Ahead<()> {
        let mut next = end;
        let gap = next.take_while(|c| is_space(c) || matches!(c, '}' | ']'))?;
        let has_closer = gap.contains(['}', ']']);
        let before = end.text[..self.start].trim_end();
        // Inside a brace of the prose, or in a row of items that is then closed, it is only a piece.
        let is_piece = (self.prose.braces > 0 && gap.trim_start().starts_with('}'))
            || (has_closer && before.ends_with(',') && !self.candidates.is_empty());
        if is_piece || self.goes_on(end, gap, next)? {
            let cause = if is_piece {
                Syntax::Fragment
            } else {
                Syntax::ClosedEarly
            };
            let at = if is_piece { self.start } else { next.pos };
            self.break_document(
                SyntaxError {
                    cause,
                    at,
                    path: String::new(),
                },
                next,
                usize::from(!is_piece),
            );
            self.note_unbalanced(at);
            return Ok(());
        }
        let mut span_end = end.pos;
        for (offset, closer) in gap.match_indices(['}', ']']) {
            if !self.prose.pass(char::from(closer.as_bytes()[0])) {
                self.grammar
                    .repairs
                    .push((RepairKind::StrayCloser, end.pos + offset));
                span_end = end.pos + offset + 1;
            }
        }
        self.add_candidate(span_end, None);
        self.prose.pos = next.pos;
        Ok(())
    }

    /// Whether the text at `next`, a `gap` after a document's `end`, reads as more of that document.
    fn goes_on(&self, end: Cursor<'_>, gap: &str, mut next: Cursor<'_>) -> Ahead<bool> {
        let is_quote = |c: Option<char>| c.is_some_and(|c| Quotes::opened_by(c).is_some());
        let first = next.peek()?;
        if gap.is_empty() && first == Some('"') {
            // The closer was inside a string, unless the whole document is in quotes.
            return Ok(!end.text[..self.start].ends_with('"'));
        }
        if let Some(comma) = first.filter(|&c| matches!(narrow(c), ',' | ';')) {
            next = next.past(comma);
            let is_new_statement = next.skip_space()?.contains('\n') && comma == ';';
            if is_new_statement {
                return Ok(false);
            }
            let more = next.peek()?;
            let continues_list =
                end.before().ends_with(']') && more.is_some_and(|c| c == '-' || c.is_ascii_digit());
            let after_closers = gap.contains(['}', ']'])
                && self.prose.squares == 0
                && matches!(more, Some('{' | '['));
            let hides_more = (comma != ';' && next.at_comment()?)
                || next.starts_with("..")?
                || more == Some('…');
            if is_quote(more) || continues_list || after_closers || hides_more {
                return Ok(true);
            }
            // A bare key needs a value after it, since `, note: this` is prose.
            return Ok(next.at_key()? && (self.prose.braces > 0 || has_value(next)?));
        }
        Ok(is_quote(first) && gap.matches('\n').count() < 2 && next.at_key()?)
    }
}

/// Whether a value follows the bare key at `at`.
fn has_value(mut at: Cursor<'_>) -> Ahead<bool> {
    at.take_while(|c| narrow(c) != ':')?;
    at = at.past(at.current()?);
    at.skip_space()?;
    Ok(at.peek()?.is_some() && starts_value(at)?)
}
