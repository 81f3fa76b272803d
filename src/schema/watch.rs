//! Telling, while a reply streams, that it is already certain to be refused.

use super::SchemaJudge;
use super::follow::{Follower, Violation};
use super::lines::Lines;
use crate::parse::Judge;
use crate::problem::Finding;
use crate::value::{Node, Snapshot};
use crate::{Parser, Problem};

/// This much whitespace in a row, outside a string, is a model that will not stop.
const MAX_WHITESPACE: usize = 1024;

/// A reason why the reply that is streaming will be refused.
///
/// Only a later document, a `</think>` that makes a draft of it, or the end of a runaway can still save the reply.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// How many bytes of the reply's text it took to know.
    pub at: usize,
    /// What is wrong so far.
    pub problems: Vec<Problem>,
}

pub(crate) struct Watcher {
    judge: SchemaJudge,
    /// The key of the one-member object that the provider had the answer wrapped in.
    wrapper: Option<&'static str>,
    follower: Follower,
    /// Where a list is wanted.
    lines: Option<Box<Lines>>,

    /// The tape index of the document being watched, and of the answer in it.
    document: Option<(u32, Option<u32>)>,
    structure: (u32, u32, u32),
    /// Whether the last look found nothing that needs another until the structure changes.
    is_idle: bool,
    /// How many earlier documents have been judged since which draft, and whether one was acceptable.
    judged: (usize, usize),
    has_answer: bool,
    /// How much text there was at the last call, and how much there will be at the next look for whitespace.
    seen: usize,
    whitespace_check: usize,
    bad_row_end: Option<usize>,
    violation: Option<Violation>,
    fault: Option<Fault>,
}

impl Watcher {
    pub fn new(judge: SchemaJudge, wrapper: Option<&'static str>) -> Self {
        Self {
            judge,
            wrapper,
            follower: Follower::default(),
            lines: None,
            document: None,
            structure: (0, 0, 0),
            is_idle: false,
            judged: (0, 0),
            has_answer: false,
            seen: 0,
            whitespace_check: MAX_WHITESPACE,
            bad_row_end: None,
            violation: None,
            fault: None,
        }
    }

    #[inline]
    pub fn fault(&self) -> Option<&Fault> {
        self.fault.as_ref()
    }

    /// Looks at what `parser` has read since the last call. True if that shows a new fault.
    #[inline]
    pub fn observe(&mut self, parser: &Parser) -> bool {
        let seen = std::mem::replace(&mut self.seen, parser.len());
        let is_same =
            self.is_idle && parser.in_document() && self.structure == parser.current().structure();
        if is_same && self.seen < self.whitespace_check {
            return false;
        }
        if self.finds_fault(parser) {
            let at = self
                .bad_row_end
                .unwrap_or_else(|| self.first_sure_byte(parser, seen));
            self.fault = Some(Fault {
                at,
                problems: self.diagnose(parser).0,
            });
            return true;
        }
        self.seen >= self.whitespace_check && self.finds_endless_whitespace(parser)
    }

    /// The part of the current document that is the answer.
    #[inline]
    fn answer<'p>(&self, parser: &'p Parser) -> Option<Node<'p>> {
        let root = parser.current().root()?;
        self.wrapper.map_or(Some(root), |key| root.get(key))
    }

    fn finds_fault(&mut self, parser: &Parser) -> bool {
        let snapshot = parser.current();
        let revised = self.structure.2 != snapshot.revision();
        self.structure = snapshot.structure();
        if revised || self.document.is_none_or(|(_, answer)| answer.is_none()) {
            self.follow_current(parser);
        }
        if self.fault.is_none() && self.bad_row_end.is_some() {
            return true;
        } else if self.fault.is_some()
            || self.has_answer
            || self.document.is_none_or(|(_, answer)| answer.is_none())
        {
            self.is_idle = true;
            return false;
        }
        self.violation = self
            .follower
            .advance(&self.judge, parser)
            .filter(|&violation| !self.is_held_back(violation, parser));
        self.is_idle = !self.follower.reads_text();
        self.violation.is_some()
            || (!parser.in_document() && self.follower.is_answer() && self.is_broken(parser))
    }

    /// In a call that is written as text, the answer is further in, and only the end can tell.
    #[cold]
    fn is_held_back(&self, violation: Violation, parser: &Parser) -> bool {
        let (Violation::Value(index) | Violation::Key(index)) = violation else {
            return false;
        };
        let answer = self
            .answer(parser)
            .map_or(Snapshot::EMPTY, Node::to_snapshot);
        !self.judge.rules.options.strict
            && answer
                .node(index)
                .is_some_and(|node| self.judge.may_be_in_call(node))
    }

    fn is_broken(&self, parser: &Parser) -> bool {
        let current = parser.current().document_id();
        parser
            .ended_documents(0)
            .next_back()
            .is_some_and(|(value, is_whole)| !is_whole && value.document_id() == current)
    }

    /// Starts afresh if another document has taken over, which undoes any fault but a bad row of JSON Lines.
    #[cold]
    fn follow_current(&mut self, parser: &Parser) {
        let answer = self.answer(parser);
        let document = parser
            .current()
            .root()
            .map(|root| (root.index(), answer.map(Node::index)));
        if document == self.document {
            // In strict mode the last value of a repeated key wins, and may be right.
            self.fault.take_if(|_| self.judge.rules.options.strict);
            return;
        }
        if self.judged.1 != parser.drafts() {
            (self.judged, self.has_answer, self.lines) = ((0, parser.drafts()), false, None);
        }
        let had_bad_row = self.bad_row_end.take().is_some();
        if self.judge.wants_list()
            && self.wrapper.is_none()
            && parser.ended_documents(0).next().is_some()
        {
            self.bad_row_end = self
                .lines
                .get_or_insert_default()
                .advance(&self.judge, parser);
        }
        self.fault
            .take_if(|_| !had_bad_row || self.bad_row_end.is_none());
        (self.document, self.violation) = (document, None);
        for (value, is_whole) in parser.ended_documents(self.judged.0) {
            if value.document_id() == parser.current().document_id() {
                break;
            }
            self.judged.0 += 1;
            let value = self
                .wrapper
                .and_then(|key| value.get(key))
                .map_or_else(|| value.clone(), Node::to_snapshot);
            self.has_answer = self.has_answer || (is_whole && self.judge.accept(&value).is_some());
        }
        if let Some(answer) = answer {
            self.follower
                .start(&self.judge, answer, parser.document_start().1);
        }
    }

    /// Chunks may be long, so the last one is read again a character at a time.
    #[cold]
    fn first_sure_byte(&self, parser: &Parser, sound_until: usize) -> usize {
        let (start, anchored) = parser.document_start();
        let text = parser.text();
        let from = sound_until.clamp(start, text.len());
        let mut replay = Parser::with_options(self.judge.rules.options);
        let mut watcher = Self::new(self.judge.clone(), self.wrapper);
        let pieces = text[from..]
            .char_indices()
            .map(|(offset, c)| from + offset..from + offset + c.len_utf8());
        let _ = replay.push(if anchored { "" } else { ": " });
        for piece in std::iter::once(start..from).chain(pieces) {
            if replay.push(&text[piece.clone()]).is_err() || watcher.finds_fault(&replay) {
                return piece.end;
            }
        }
        text.len()
    }

    #[cold]
    fn finds_endless_whitespace(&mut self, parser: &Parser) -> bool {
        let text = parser.text().as_bytes();
        let run = text
            .iter()
            .rev()
            .take(MAX_WHITESPACE)
            .take_while(|byte| byte.is_ascii_whitespace())
            .count();
        self.whitespace_check = text.len()
            + if run < MAX_WHITESPACE {
                MAX_WHITESPACE - run
            } else {
                MAX_WHITESPACE
            };
        if run < MAX_WHITESPACE || self.fault.is_some() || parser.is_inside_text() {
            return false;
        }
        let problems = vec![Finding::EndlessWhitespace.into()];
        self.fault = Some(Fault {
            at: text.trim_ascii_end().len() + MAX_WHITESPACE,
            problems,
        });
        true
    }

    /// Everything that is known to be wrong with the reply so far, and the value that it is about.
    pub fn diagnose(&self, parser: &Parser) -> (Vec<Problem>, Snapshot) {
        let list = self.lines.as_ref().and_then(|lines| lines.bad_list(parser));
        let answer = list
            .or_else(|| self.answer(parser).map(Node::to_snapshot))
            .unwrap_or_default();
        let at_fault = if let Some(Violation::Value(index)) = self.violation {
            Some(index)
        } else {
            None
        };
        let error = self.judge.diagnose(&answer, at_fault);
        let (mut problems, value) = (error.0.problems, error.0.partial);
        match (self.violation, parser.pending_key(), value.writing()) {
            (Some(Violation::Key(object)), Some(key), Some(open))
                if answer.writing().is_some_and(|open| open.index() == object) =>
            {
                problems.push(Finding::UnexpectedKey(key).about(open));
            }
            (Some(Violation::Repeats), ..) => problems.push(Finding::EndlessKeys.into()),
            _ => {}
        }
        if self.is_broken(parser) {
            problems.extend(
                parser
                    .last_syntax_error()
                    .into_iter()
                    .flat_map(|error| error.0.problems),
            );
        }
        if problems.is_empty() {
            problems = self.fault.as_ref().map_or_else(
                || vec![Finding::Unfit.into()],
                |fault| fault.problems.clone(),
            );
        }
        (problems, value)
    }
}
