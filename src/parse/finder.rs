//! Splitting a reply into prose and candidate documents, as it arrives.

use std::ops::Range;

use smallvec::SmallVec;

use super::cursor::{Ahead, Cursor, Quotes, Wait, is_space, narrow};
use super::fault::{Cause, Fault, Halt, Limit};
use super::grammar::{ENOUGH, Grammar, State};
use super::input::Input;
use super::prose::{Prose, Sight, Wreck};
use super::strings::starts_value;
use super::{Options, RepairKind};
use crate::value::{Kind, Snapshot};

/// A document that counted, whole or broken.
pub(super) struct Candidate {
    pub value: Snapshot,
    pub span: Range<usize>,
    #[cfg(feature = "schema")]
    pub anchored: bool,
    /// Its part of the grammar's list.
    pub repairs: Range<usize>,
    pub fault: Option<Box<Fault>>,
}

pub(super) enum Phase {
    Prose,
    Document,
    /// The root has closed. What follows decides whether it was a document, and a whole one.
    Closed,
    Broken(Box<Wreck>),
    /// Nothing that follows can matter.
    Stopped(Stop),
}

#[derive(Clone)]
pub(super) enum Stop {
    Limit(Limit),
    Fault(Box<Fault>),
}

/// No count of values makes a scalar a document: only having the reply or a fence to itself.
const SCALAR: isize = isize::MIN / 2;

pub(super) struct Finder {
    pub grammar: Grammar,
    pub phase: Phase,
    pub prose: Prose,
    pub candidates: SmallVec<[Candidate; 1]>,
    /// Brackets did not add up after a document, so no document of this reply can be trusted.
    pub tangle: Option<Box<Fault>>,
    /// Where the current bracket is, and whether the prose was anchored there.
    pub start: usize,
    pub anchored: bool,
    first_repair: usize,
    /// Bytes read as a document and then again as prose.
    rescanned: usize,
    /// Counts the times that everything so far turned out to be a draft.
    pub drafts: usize,
}

impl Finder {
    #[inline]
    pub fn new(options: Options) -> Self {
        let mut grammar = Grammar::new(options);
        grammar.evidence = ENOUGH;
        Self {
            grammar,
            phase: if options.strict { Phase::Document } else { Phase::Prose },
            prose: Prose::starting_at(0),
            candidates: SmallVec::new(),
            tangle: None,
            start: 0,
            anchored: true,
            first_repair: 0,
            rescanned: 0,
            drafts: 0,
        }
    }

    /// Reads as far as the input allows, and gives the place where it waits.
    #[inline(always)]
    pub fn read(&mut self, input: &Input) -> usize {
        loop {
            if matches!(self.phase, Phase::Document) {
                match self.grammar.read(input) {
                    Halt::Wait => {
                        if (self.grammar.counts() && self.grammar.doubt.is_none()) || self.shows_early() {
                            self.grammar.publish();
                        }
                        return self.grammar.pos;
                    }
                    halt => self.end_document(halt, input),
                }
            }
            if let Some(waits_at) = self.read_between(input) {
                return waits_at;
            }
        }
    }

    fn shows_early(&self) -> bool {
        self.grammar.options.expect_string && self.grammar.depth == 0 && self.grammar.in_string()
    }

    /// Reads up to the next document, or gives the place where it waits.
    #[inline(never)]
    fn read_between(&mut self, input: &Input) -> Option<usize> {
        loop {
            match &mut self.phase {
                Phase::Document => return None,
                Phase::Stopped(_) => return Some(input.len()),
                Phase::Prose => match self.prose.search(input.cursor(0)) {
                    Ok(Sight::Opener) => self.start_document(input.cursor(self.prose.pos)),
                    Ok(Sight::StrayCloser) => self.note_tangle(input.text().floor_char_boundary(self.prose.pos - 1)),
                    Ok(Sight::EndOfDraft) => self.forget_drafts(),
                    Err(Wait) => return Some(self.prose.pos),
                },
                Phase::Closed => {
                    if self.settle(input.cursor(self.grammar.pos)).is_err() {
                        return Some(self.grammar.pos);
                    }
                }
                Phase::Broken(wreck) => match wreck.pass(input.cursor(0)) {
                    Ok(()) => (self.prose.pos, self.phase) = (wreck.pos, Phase::Prose),
                    Err(Wait) => return Some(wreck.pos),
                },
            }
        }
    }

    fn start_document(&mut self, at: Cursor<'_>) {
        // A candidate takes far more memory than the two bytes that can make one.
        const MAX_DOCUMENTS: usize = 2_000_000;
        if self.candidates.len() >= MAX_DOCUMENTS {
            self.phase = Phase::Stopped(Stop::Limit(Limit::Documents(MAX_DOCUMENTS)));
            return;
        }
        let is_bracket = at.rest().starts_with(['{', '[', '｛', '［']);
        (self.start, self.anchored) = (at.pos, std::mem::take(&mut self.prose.anchored));
        self.first_repair = self.grammar.repairs.len();
        self.grammar.start(at.pos, if is_bracket { 0 } else { SCALAR });
        if !self.anchored && self.follows_lost_opener(at.before()) {
            self.grammar.doubt = Some(Fault { cause: Cause::Fragment, at: at.pos, path: String::new() });
        }
        self.phase = Phase::Document;
    }

    /// Whether a bracket after `before` is a member or an item of something that was not recognised.
    fn follows_lost_opener(&self, before: &str) -> bool {
        const LONGEST_LINE: usize = 128;
        let before = before[before.floor_char_boundary(before.len().saturating_sub(LONGEST_LINE))..].trim_end();
        let line = before.rsplit('\n').next().unwrap_or_default().trim_start();
        let is_first_member = line.starts_with('"') && line.matches('"').count() == 2;
        let is_later_member =
            line.rsplitn(3, '"').nth(2).is_some_and(|start| start.trim_end().ends_with(',') && start.contains("\":"));
        let after_key = before.ends_with("\":") || before.ends_with("':");
        (after_key && (self.prose.is_in_brackets() || is_first_member || is_later_member))
            || (before.ends_with(',') && self.prose.squares > 0)
    }

    #[inline(never)]
    fn end_document(&mut self, halt: Halt, input: &Input) {
        let grammar = &mut self.grammar;
        match halt {
            Halt::Wait => {}
            Halt::TooDeep => self.phase = Phase::Stopped(Stop::Limit(Limit::Depth(grammar.options.max_depth))),
            Halt::Closed => {
                if grammar.counts() && grammar.doubt.is_none() {
                    grammar.publish();
                }
                self.phase = Phase::Closed;
            }
            Halt::Fault(cause, at) if grammar.options.strict => {
                grammar.publish();
                self.phase = Phase::Stopped(Stop::Fault(Box::new(grammar.fault(cause, at))));
            }
            Halt::Fault(cause, at) if grammar.counts() => {
                let in_text = grammar.in_string() || matches!(grammar.state, State::InKey | State::InLooseKey);
                let from = if in_text { input.text().floor_char_boundary(grammar.string_at - 1) } else { grammar.pos };
                let (fault, depth) = (grammar.fault(cause, at), grammar.depth);
                self.break_document(fault, input.cursor(from), depth);
            }
            Halt::Fault(_, at) => self.reread_as_prose(input.cursor(at)),
        }
    }

    fn add_candidate(&mut self, end: usize, fault: Option<Fault>) {
        let doubt = self.grammar.doubt.take();
        self.grammar.publish();
        self.candidates.push(Candidate {
            value: self.grammar.tape.snapshot().clone(),
            span: self.start..end,
            #[cfg(feature = "schema")]
            anchored: self.anchored,
            repairs: self.first_repair..self.grammar.repairs.len(),
            fault: doubt.clone().or(fault).map(Box::new),
        });
        if doubt.is_some() {
            // Its refused words were read as values, only to find its end.
            self.grammar.tape.withdraw();
        }
        (self.prose.pos, self.phase) = (end, Phase::Prose);
    }

    fn break_document(&mut self, fault: Fault, rest: Cursor<'_>, depth: usize) {
        self.add_candidate(rest.pos, Some(fault));
        self.phase = Phase::Broken(Box::new(Wreck::new(rest.pos, depth, &rest.before()[self.start..])));
    }

    /// The bracket did not count. `reached` is how far that took to find out.
    fn reread_as_prose(&mut self, reached: Cursor<'_>) {
        const FREE_RESCANS: usize = 1 << 16;
        self.rescanned += reached.pos - self.start;
        if self.rescanned > FREE_RESCANS + 8 * reached.pos {
            self.phase = Phase::Stopped(Stop::Limit(Limit::Rescans));
            return;
        }
        if self.grammar.tape.shows_current() {
            self.grammar.tape.withdraw();
        }
        self.grammar.repairs.truncate(self.first_repair);
        let first = reached.text[self.start..].chars().next().expect("a document starts with a character");
        self.prose.pass(first);
        (self.prose.pos, self.phase) = (self.start + first.len_utf8(), Phase::Prose);
    }

    fn note_tangle(&mut self, at: usize) {
        if !self.candidates.is_empty() && self.tangle.is_none() {
            self.tangle = Some(Box::new(Fault { cause: Cause::ClosedEarly, at, path: String::new() }));
        }
    }

    fn forget_drafts(&mut self) {
        self.candidates.clear();
        self.grammar.repairs.clear();
        self.grammar.tape.withdraw();
        self.tangle = None;
        self.drafts += 1;
    }

    /// Decides what the value that has just closed is, from the text after it.
    fn settle(&mut self, end: Cursor<'_>) -> Ahead<()> {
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
            let fault = Fault { cause: Cause::Fragment, at: self.start, path: String::new() };
            self.break_document(fault, end, 1);
        } else if self.stands_alone(written, next)? {
            self.add_candidate(end.pos, None);
        } else {
            self.reread_as_prose(end);
        }
        Ok(())
    }

    fn settle_strictly(&mut self, mut end: Cursor<'_>) -> Ahead<()> {
        end.pos += end.rest().len() - end.rest().trim_start_matches([' ', '\n', '\r', '\t']).len();
        self.grammar.pos = end.pos;
        if end.peek()?.is_some() {
            let fault = Fault { cause: Cause::Expected("nothing after the value"), at: end.pos, path: String::new() };
            self.phase = Phase::Stopped(Stop::Fault(Box::new(fault)));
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
            && self
                .grammar
                .tape
                .snapshot()
                .root()
                .is_some_and(|list| list.len() == 1 && list.last().is_some_and(|item| item.kind() == Kind::String))
    }

    /// Whether a value that shows no other sign of being a document has a place to itself.
    fn stands_alone(&self, written: &str, next: Cursor<'_>) -> Ahead<bool> {
        if written == "{}" {
            // A line of JSON Lines.
            let before = next.text[..self.start].trim_end().len();
            let follows_document = self.candidates.last().is_some_and(|last| last.span.end == before);
            if follows_document || (self.anchored && next.peek()? == Some('{')) {
                return Ok(true);
            }
        }
        // `[REDACTED]` and `[No data]` are remarks, not lists of one string.
        let repairs = &self.grammar.repairs[self.first_repair..];
        let is_remark = !written.contains(',') && repairs.iter().any(|(kind, _)| *kind == RepairKind::BareWord);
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
            let cause = if is_piece { Cause::Fragment } else { Cause::ClosedEarly };
            let at = if is_piece { self.start } else { next.pos };
            self.break_document(Fault { cause, at, path: String::new() }, next, usize::from(!is_piece));
            self.note_tangle(at);
            return Ok(());
        }
        let mut span_end = end.pos;
        for (offset, closer) in gap.match_indices(['}', ']']) {
            if !self.prose.pass(char::from(closer.as_bytes()[0])) {
                self.grammar.repairs.push((RepairKind::StrayCloser, end.pos + offset));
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
        if let Some(comma) = first.filter(|&c| narrow(c) == ',') {
            next = next.past(comma);
            next.skip_space()?;
            let more = next.peek()?;
            let continues_list =
                end.before().ends_with(']') && (is_quote(more) || more.is_some_and(|c| c.is_ascii_digit()));
            let after_closers = gap.contains(['}', ']']) && self.prose.squares == 0 && matches!(more, Some('{' | '['));
            if continues_list || after_closers || next.at_comment()? || next.starts_with("..")? || more == Some('…') {
                return Ok(true);
            }
            // A bare key needs a value after it, since `, note: this` is prose.
            return Ok(next.at_key()? && (is_quote(more) || self.prose.braces > 0 || has_value(next)?));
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
