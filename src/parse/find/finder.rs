//! Splitting a reply into prose and candidate documents, as it arrives.

use crate::problem::Syntax;
use std::ops::Range;

use smallvec::SmallVec;

use super::prose::{BrokenRest, Found, Prose};
use crate::parse::Options;
use crate::parse::cursor::{Cursor, Wait};
use crate::parse::input::Input;
use crate::parse::json::backslashes::Signs;
use crate::parse::json::grammar::{ENOUGH, Grammar, State};
use crate::parse::json::syntax::{Halt, Limit, SyntaxError};
use crate::value::Snapshot;

/// A document that counted, whole or broken.
pub(crate) struct Candidate {
    pub value: Snapshot,
    pub span: Range<usize>,
    #[cfg(feature = "schema")]
    pub anchored: bool,
    /// Its part of the grammar's list.
    pub repairs: Range<usize>,
    /// What the reply had shown before it. `None` if it is broken, whatever its backslashes mean.
    pub signs: Option<Signs>,
    pub fault: Option<Box<SyntaxError>>,
}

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
    pub candidates: SmallVec<[Candidate; 1]>,
    /// Brackets did not add up after a document, so no document of this reply can be trusted.
    pub unbalanced: Option<Box<SyntaxError>>,
    /// The first list that did not count although it has a line to itself, such as `[]` or `[7]`.
    pub lone_list: Option<Range<usize>>,
    /// Where the current bracket is, and whether the prose was anchored there.
    pub start: usize,
    pub anchored: bool,
    pub first_repair: usize,
    /// What the reply had shown before the current bracket.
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
            unbalanced: None,
            lone_list: None,
            start: 0,
            anchored: true,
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
                        if (self.grammar.counts() && self.grammar.deferred_error.is_none())
                            || self.shows_early()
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
                    Ok(Found::Opener) => self.start_document(input.cursor(self.prose.pos)),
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
                Phase::Broken(rest) => match rest.pass(input.cursor(0)) {
                    Ok(()) => (self.prose.pos, self.phase) = (rest.pos, Phase::Prose),
                    Err(Wait) => return Some(rest.pos),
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
        (self.first_repair, self.first_signs) = (self.grammar.repairs.len(), self.grammar.signs);
        self.grammar
            .start(at.pos, if is_bracket { 0 } else { SCALAR });
        if !self.anchored && self.follows_lost_opener(at.before()) {
            self.grammar.deferred_error = Some(SyntaxError {
                cause: Syntax::Fragment,
                at: at.pos,
                path: String::new(),
            });
        }
        self.phase = Phase::Document;
    }

    /// Whether a bracket after `before` is a member or an item of something that was not recognised.
    fn follows_lost_opener(&self, before: &str) -> bool {
        const LONGEST_LINE: usize = 128;
        let before = before
            [before.floor_char_boundary(before.len().saturating_sub(LONGEST_LINE))..]
            .trim_end();
        let line = before.rsplit('\n').next().unwrap_or_default().trim_start();
        let is_first_member = line.starts_with('"') && line.matches('"').count() == 2;
        let is_later_member = line
            .rsplitn(3, '"')
            .nth(2)
            .is_some_and(|start| start.trim_end().ends_with(',') && start.contains("\":"));
        let after_key = before.ends_with("\":") || before.ends_with("':");
        let in_brackets = self.prose.braces + self.prose.squares > 0 || line.contains("{\"");
        let is_argument = before.ends_with('=')
            && (self.prose.braces > 0 || (line.contains('(') && line.matches('=').count() > 1));
        is_argument
            || (after_key && (in_brackets || is_first_member || is_later_member))
            || (before.ends_with(',') && self.prose.squares > 0)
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
                self.phase = Phase::Stopped(Stop::Syntax(Box::new(grammar.fault(cause, at))));
            }
            Halt::Syntax(cause, at) if grammar.counts() => {
                let in_text = grammar.in_string()
                    || matches!(grammar.state, State::InKey | State::InLooseKey);
                let from = if in_text {
                    input.text().floor_char_boundary(grammar.string_at - 1)
                } else {
                    grammar.pos
                };
                let (fault, depth) = (grammar.fault(cause, at), grammar.depth);
                self.break_document(fault, input.cursor(from), depth);
            }
            Halt::Syntax(_, at) => self.reread_as_prose(input.cursor(at)),
        }
    }

    pub(crate) fn add_candidate(&mut self, end: usize, fault: Option<SyntaxError>) {
        let deferred_error = self.grammar.deferred_error.take();
        self.grammar.publish();
        self.candidates.push(Candidate {
            value: self.grammar.tape.snapshot().clone(),
            span: self.start..end,
            #[cfg(feature = "schema")]
            anchored: self.anchored,
            repairs: self.first_repair..self.grammar.repairs.len(),
            signs: (fault.is_none()
                && deferred_error
                    .as_ref()
                    .is_none_or(|error| error.cause == Syntax::UnclearBackslash))
            .then_some(self.first_signs),
            fault: deferred_error.clone().or(fault).map(Box::new),
        });
        if deferred_error.is_some() {
            // Its refused words were read as values, only to find its end.
            self.grammar.tape.withdraw();
        }
        (self.prose.pos, self.phase) = (end, Phase::Prose);
    }

    pub(crate) fn break_document(&mut self, fault: SyntaxError, rest: Cursor<'_>, depth: usize) {
        self.add_candidate(rest.pos, Some(fault));
        self.phase = Phase::Broken(Box::new(BrokenRest::new(
            rest.pos,
            depth,
            &rest.before()[self.start..],
        )));
    }

    /// The bracket did not count. `reached` is how far that took to find out.
    pub(crate) fn reread_as_prose(&mut self, reached: Cursor<'_>) {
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
        self.prose.pass(first);
        (self.prose.pos, self.phase) = (self.start + first.len_utf8(), Phase::Prose);
    }

    pub(crate) fn note_unbalanced(&mut self, at: usize) {
        if !self.candidates.is_empty() && self.unbalanced.is_none() {
            self.unbalanced = Some(Box::new(SyntaxError {
                cause: Syntax::ClosedEarly,
                at,
                path: String::new(),
            }));
        }
    }

    fn forget_drafts(&mut self) {
        self.candidates.clear();
        self.grammar.repairs.clear();
        self.grammar.note_signs(Signs::default());
        self.grammar.tape.withdraw();
        (self.unbalanced, self.lone_list) = (None, None);
        self.drafts += 1;
    }
}
