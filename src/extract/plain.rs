//! Answers that are plain text.

use crate::parse::markers::{self, Reasoning};
use crate::parse::{Ahead, Cursor};
use crate::problem::{Finding, Unit};
use crate::value::{Kind, Snapshot, Tape};
use crate::{Document, Error, ErrorKind, Fault, Problem};

#[derive(Clone, Copy, Default)]
pub(super) struct TextLimits {
    pub max_words: Option<usize>,
    pub max_chars: Option<usize>,
}

/// A reply's text as one growing string, without the reasoning that opens it or the whitespace at its ends.
pub(super) struct PlainText {
    place: Place,
    has_reasoned: bool,
    /// What may still become a marker.
    held: String,
    tape: Tape,
    limits: TextLimits,
    /// Whitespace that becomes part of the answer only if more text follows.
    gap: String,
    words: usize,
    chars: usize,
    bytes: usize,
    pub fault: Option<Fault>,
    /// If set, the reasoning is added to this.
    pub thoughts: Option<String>,
}

#[derive(Clone, Copy)]
enum Place {
    Opening,
    Reasoning(&'static Reasoning),
    /// The chat template may have opened reasoning, so that this is a draft.
    AnswerOrDraft,
    Answer,
}

impl PlainText {
    pub fn new(limits: TextLimits) -> Self {
        let mut tape = Tape::new();
        tape.start_scalar(Kind::String);
        Self {
            place: Place::Opening,
            has_reasoned: false,
            held: String::new(),
            tape,
            limits,
            gap: String::new(),
            words: 0,
            chars: 0,
            bytes: 0,
            fault: None,
            thoughts: None,
        }
    }

    /// True if this text passes a limit for the first time.
    pub fn push(&mut self, text: &str) -> bool {
        let had_fault = self.fault.is_some();
        self.held.push_str(text);
        self.read(false);
        if self.words > 0 {
            self.tape.publish(true);
        }
        !had_fault && self.fault.is_some()
    }

    /// Reads what was held back, since nothing follows it.
    pub fn flush(&mut self) {
        self.read(true);
        self.push("");
    }

    /// Whether the reasoning that opens the reply, if any, is over.
    pub fn is_in_answer(&self) -> bool {
        matches!(self.place, Place::AnswerOrDraft | Place::Answer)
    }

    fn read(&mut self, ended: bool) {
        let mut held = std::mem::take(&mut self.held);
        let mut at = Cursor {
            text: &held,
            pos: 0,
            ended,
        };
        loop {
            let start = at.pos;
            let step = self.step(&mut at);
            self.bytes += at.pos - start;
            if step.is_err() {
                break;
            }
        }
        held.drain(..at.pos);
        self.held = held;
    }

    /// Takes one marker or character, or as much reasoning as has come.
    fn step(&mut self, at: &mut Cursor<'_>) -> Ahead<()> {
        let (c, mut after) = (at.current()?, *at);
        match self.place {
            Place::Reasoning(reasoning) => {
                let (start, skipped) = (at.pos, reasoning.skip(at));
                self.thoughts.iter_mut().for_each(|thoughts| {
                    *thoughts += reasoning.without_end(&at.text[start..at.pos])
                });
                skipped?;
                (self.place, self.has_reasoned) = (Place::Opening, true);
                return Ok(());
            }
            Place::Opening if c.is_whitespace() => after = at.past(c),
            Place::Opening => match markers::eat_start(&mut after, self.bytes == 0)? {
                Some(reasoning) => self.place = Place::Reasoning(reasoning),
                None if markers::eat_answer_token(&mut after)? => {}
                None => {
                    self.place = if self.has_reasoned {
                        Place::Answer
                    } else {
                        Place::AnswerOrDraft
                    }
                }
            },
            // An answer that is about the markers names their start too.
            Place::AnswerOrDraft
                if markers::may_start_with(c)
                    && markers::eat_start(&mut { after }, false)?.is_some() =>
            {
                self.place = Place::Answer
            }
            Place::AnswerOrDraft
                if markers::may_start_with(c)
                    && markers::eat_lone_end(&mut after)?
                    && after.peek()? == Some('\n') =>
            {
                self.forget_draft()
            }
            Place::AnswerOrDraft | Place::Answer => {
                self.write(c);
                after = at.past(c);
            }
        }
        *at = after;
        Ok(())
    }

    fn forget_draft(&mut self) {
        self.tape.withdraw();
        self.tape.start_document();
        self.tape.start_scalar(Kind::String);
        self.gap.clear();
        (
            self.place,
            self.has_reasoned,
            self.words,
            self.chars,
            self.fault,
        ) = (Place::Opening, true, 0, 0, None);
    }

    fn write(&mut self, c: char) {
        if c.is_whitespace() {
            return self.gap.push(c);
        }
        self.words += usize::from(self.words == 0 || !self.gap.is_empty());
        self.chars += self.gap.chars().count() + 1;
        self.gap.push(c);
        self.tape.push_str(&self.gap);
        self.gap.clear();
        if self.fault.is_none() {
            self.fault = Some(Fault {
                at: self.bytes + c.len_utf8(),
                problems: self.problems(),
            })
            .filter(|fault| !fault.problems.is_empty());
        }
    }

    pub fn snapshot(&self) -> &Snapshot {
        self.tape.snapshot()
    }

    pub fn problems(&self) -> Vec<Problem> {
        let counts = [
            (self.words, self.limits.max_words, Unit::Words),
            (self.chars, self.limits.max_chars, Unit::Characters),
        ];
        let passed = counts
            .into_iter()
            .filter_map(|(count, limit, unit)| Some((limit.filter(|&limit| count > limit)?, unit)));
        passed
            .map(|(limit, unit)| Finding::TextTooLong(limit, unit).into())
            .collect()
    }

    pub fn conclude(&mut self) -> Result<Document, Error> {
        self.read(true);
        if let Place::Reasoning(_) = self.place {
            return Err(
                Error::new(ErrorKind::Truncated, "the reply ends inside its reasoning")
                    .with_finding(Finding::NoText),
            );
        }

        if self.words == 0 {
            return Err(
                Error::new(ErrorKind::Invalid, "the reply is empty").with_finding(Finding::NoText)
            );
        } else if self.fault.is_some() {
            return Err(Error::new(ErrorKind::Invalid, "the reply is too long")
                .with_problems(self.problems()));
        }
        self.tape.end_scalar();
        self.tape.publish(false);
        Ok(Document::new(self.snapshot().clone()))
    }
}
