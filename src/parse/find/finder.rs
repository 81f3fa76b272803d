//! Splitting a reply into prose and candidate documents, as it arrives.

use std::ops::Range;

use smallvec::SmallVec;

use super::broken::BrokenRest;
use super::candidate::Candidate;
use super::ending::{Closed, Ending, EndingRule};
use super::opening::Setting;
use super::prose::{Found, Prose};
use crate::parse::cursor::{Ahead, Cursor, Wait};
use crate::parse::input::Input;
use crate::parse::json::backslashes::Signs;
use crate::parse::json::grammar::{ENOUGH, Grammar, State};
use crate::parse::json::syntax::{Halt, Limit, SyntaxError};
use crate::parse::rules::Rule;
use crate::parse::{Options, RepairKind};
use crate::problem::{Expected, Syntax};

pub(crate) enum Phase {
    Prose,
    Document,
    /// The root has closed. What follows decides whether it was a document, and a whole one.
    Closed,
    Broken(Box<BrokenRest>),
    /// Nothing that follows can matter.
    Stopped(Stop),
}

#[derive(Clone)]
pub(crate) enum Stop {
    Limit(Limit),
    Syntax(Box<SyntaxError>),
}

/// No count of values makes a scalar a document: only having the reply or a fence to itself.
const SCALAR: isize = isize::MIN / 2;

pub(crate) struct Finder {
    pub grammar: Grammar,
    pub phase: Phase,
    pub prose: Prose,
    pub candidates: SmallVec<Candidate, 1>,
    /// Where brackets did not add up after a document, so that no document of this reply can be trusted.
    pub(super) unbalanced_at: Option<usize>,
    /// The lists that stand apart but have too little content to be documents, such as `[]` or `[7]`.
    pub(super) short_lists: Vec<Range<usize>>,
    /// Where the current bracket is, what stands before it, and what the grammar held there.
    pub start: usize,
    pub setting: Setting,
    first_repair: usize,
    first_signs: Signs,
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
            phase: if options.strict {
                Phase::Document
            } else {
                Phase::Prose
            },
            prose: Prose::starting_at(0),
            candidates: SmallVec::new(),
            unbalanced_at: None,
            short_lists: Vec::new(),
            start: 0,
            setting: Setting {
                is_anchored: true,
                ..Setting::default()
            },
            first_repair: 0,
            first_signs: Signs::default(),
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
                        if (self.grammar.counts() || self.shows_early())
                            && self.grammar.deferred_error.is_none()
                        {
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
                    Ok(Found::Opener(setting, cause)) => {
                        self.start_document(input.cursor(self.prose.pos), setting, cause)
                    }
                    Ok(Found::StrayCloser) => {
                        self.note_unbalanced(input.text().floor_char_boundary(self.prose.pos - 1))
                    }
                    Ok(Found::EndOfDraft) => self.forget_drafts(),
                    Err(Wait) => return Some(self.prose.pos),
                },
                Phase::Closed => {
                    if self.settle(input.cursor(self.grammar.pos)).is_err() {
                        return Some(self.grammar.pos);
                    }
                }
                Phase::Broken(rest) => {
                    let Ok(end) = rest.pass(input.cursor(0)) else {
                        return Some(rest.pos);
                    };
                    if let Some(broken) = self.candidates.last_mut() {
                        broken.span.end = end.max(broken.span.start);
                    }
                    (self.prose.pos, self.phase) = (rest.pos, Phase::Prose);
                }
            }
        }
    }

    fn start_document(&mut self, at: Cursor<'_>, setting: Setting, cause: Option<Syntax>) {
        // A candidate takes far more memory than the two bytes that can make one.
        const MAX_DOCUMENTS: usize = 2_000_000;
        if self.candidates.len() >= MAX_DOCUMENTS {
            self.phase = Phase::Stopped(Stop::Limit(Limit::Documents(MAX_DOCUMENTS)));
            return;
        }
        let is_bracket = at.rest().starts_with(['{', '[', '｛', '［']);
        (self.start, self.setting, self.prose.is_anchored) = (at.pos, setting, false);
        (self.first_repair, self.first_signs) = (self.grammar.repairs.len(), self.grammar.signs);
        self.grammar
            .start(at.pos, if is_bracket { 0 } else { SCALAR });
        self.grammar.deferred_error = cause.map(|cause| SyntaxError::outside(cause, at.pos));
        self.phase = Phase::Document;
    }

    #[inline(never)]
    fn end_document(&mut self, halt: Halt, input: &Input) {
        let grammar = &mut self.grammar;
        match halt {
            Halt::Wait => {}
            Halt::TooDeep => {
                self.phase = Phase::Stopped(Stop::Limit(Limit::Depth(grammar.options.max_depth)))
            }
            Halt::Closed => {
                if grammar.counts() && grammar.deferred_error.is_none() {
                    grammar.publish();
                }
                self.phase = Phase::Closed;
            }
            Halt::Syntax(cause, at) if grammar.options.strict => {
                grammar.publish();
                self.phase = Phase::Stopped(Stop::Syntax(Box::new(grammar.error(cause, at))));
            }
            Halt::Syntax(cause, at) if grammar.counts() => {
                let in_text = grammar.in_string()
                    || matches!(grammar.state, State::InKey | State::InLooseKey);
                let from = if in_text {
                    input.text().floor_char_boundary(grammar.string_at - 1)
                } else {
                    grammar.pos
                };
                let (error, depth) = (grammar.error(cause, at), grammar.depth);
                self.break_document(error, input.cursor(from), depth);
            }
            Halt::Syntax(_, at) => self.reread_as_prose(input.cursor(at)),
        }
    }

    /// Decides what the value that has just closed was, from the text after it.
    fn settle(&mut self, end: Cursor<'_>) -> Ahead<()> {
        if self.grammar.options.strict {
            return self.settle_strictly(end);
        } else if self.start == 0 && self.grammar.counts() && end.peek()?.is_none() {
            // The reply is one document, so no rule has any text to look at.
            self.add_candidate(end.pos, None);
            return Ok(());
        }

        let ((before, written), (gap, next)) =
            (end.before().split_at(self.start), Closed::gap_at(end)?);
        let is_bare = |(kind, _): &(RepairKind, usize)| {
            matches!(kind, RepairKind::BareWord | RepairKind::Backticks)
        };
        let has_content = self.grammar.counts();
        let value = Closed {
            before,
            written,
            gap,
            next,
            has_content,
            setting: self.setting,
            open: self.prose.open,
            is_in_fence: self.prose.is_in_fence,
            has_bare_word: !has_content
                && self.grammar.repairs[self.first_repair..]
                    .iter()
                    .any(is_bare),
            previous_end: self.candidates.last().map(|last| last.span.end),
        };
        match EndingRule::decide(&value)?.unwrap_or(Ending::Whole) {
            Ending::Whole => self.take_closers(end, gap),
            Ending::Prose => self.reread_as_prose(end),
            Ending::ShortList => {
                self.short_lists.push(self.start..end.pos);
                self.reread_as_prose(end);
            }
            Ending::Broken(cause) => {
                self.add_candidate(end.pos, Some(SyntaxError::outside(cause, next.pos)))
            }
            Ending::LostBrace => {
                self.break_document(SyntaxError::outside(Syntax::Fragment, self.start), end, 1)
            }
            Ending::Piece => {
                self.break_document(SyntaxError::outside(Syntax::Fragment, self.start), next, 0);
                self.note_unbalanced(self.start);
            }
            Ending::ClosedEarly => {
                self.break_document(SyntaxError::outside(Syntax::ClosedEarly, next.pos), next, 1);
                self.note_unbalanced(next.pos);
            }
        }
        Ok(())
    }

    fn settle_strictly(&mut self, mut end: Cursor<'_>) -> Ahead<()> {
        end.pos += end.rest().len() - end.rest().trim_start_matches([' ', '\n', '\r', '\t']).len();
        self.grammar.pos = end.pos;
        if end.peek()?.is_some() {
            let error = SyntaxError::outside(Syntax::Expected(Expected::End), end.pos);
            self.phase = Phase::Stopped(Stop::Syntax(Box::new(error)));
        } else {
            self.add_candidate(end.pos, None);
        }
        Ok(())
    }

    /// Ends a whole document, with any closers in the `gap` after it that close nothing in the prose.
    fn take_closers(&mut self, end: Cursor<'_>, gap: &str) {
        let mut span_end = end.pos;
        for (offset, closer) in gap.match_indices(['}', ']']) {
            if !self.prose.open.pass(char::from(closer.as_bytes()[0])) {
                self.grammar
                    .repairs
                    .push((RepairKind::StrayCloser, end.pos + offset));
                span_end = end.pos + offset + 1;
            }
        }
        self.add_candidate(span_end, None);
        self.prose.pos = end.pos + gap.len();
    }

    pub(super) fn add_candidate(&mut self, end: usize, error: Option<SyntaxError>) {
        let deferred = self.grammar.deferred_error.take();
        let may_be_whole = error.is_none()
            && deferred
                .as_ref()
                .is_none_or(|error| error.cause == Syntax::UnclearBackslash);
        self.grammar.publish();
        let value = self.grammar.tape.snapshot().clone();
        if deferred.is_some() {
            // What was refused was read as values, only to find the document's end.
            self.grammar.tape.withdraw();
        }
        self.candidates.push(Candidate {
            value,
            span: self.start..end,
            setting: self.setting,
            repairs: self.first_repair..self.grammar.repairs.len(),
            signs: may_be_whole.then_some(self.first_signs),
            error: deferred.or(error).map(Box::new),
        });
        (self.prose.pos, self.phase) = (end, Phase::Prose);
    }

    fn break_document(&mut self, error: SyntaxError, rest: Cursor<'_>, depth: usize) {
        self.add_candidate(rest.pos, Some(error));
        self.phase = Phase::Broken(Box::new(BrokenRest::new(
            rest.pos,
            depth,
            &rest.before()[self.start..],
        )));
    }

    /// The bracket was no document. `reached` is how far that took to find out.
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
        self.grammar.note_signs(self.first_signs);
        let first = reached.text[self.start..]
            .chars()
            .next()
            .expect("a document starts with a character");
        self.prose.open.pass(first);
        (self.prose.pos, self.phase) = (self.start + first.len_utf8(), Phase::Prose);
    }

    fn note_unbalanced(&mut self, at: usize) {
        if !self.candidates.is_empty() {
            self.unbalanced_at.get_or_insert(at);
        }
    }

    fn forget_drafts(&mut self) {
        self.candidates.clear();
        self.grammar.repairs.clear();
        self.grammar.note_signs(Signs::default());
        self.grammar.tape.withdraw();
        self.short_lists.clear();
        self.unbalanced_at = None;
        self.drafts += 1;
    }
}
