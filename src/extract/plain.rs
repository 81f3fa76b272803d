//! Answers that are plain text.

use crate::parse::{REASONING_ENDS, REASONING_STARTS};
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
    /// What may still become the tag that is awaited.
    held: String,
    tape: Tape,
    limits: TextLimits,
    /// Whitespace that becomes part of the answer only if more text follows.
    gap: String,
    words: usize,
    chars: usize,
    bytes: usize,
    pub fault: Option<Fault>,
}

#[derive(Clone, Copy)]
enum Place {
    Opening,
    /// Up to this tag.
    Reasoning(&'static str),
    Answer,
}

impl PlainText {
    pub fn new(limits: TextLimits) -> Self {
        let mut tape = Tape::new();
        tape.start_scalar(Kind::String);
        Self {
            place: Place::Opening,
            held: String::new(),
            tape,
            limits,
            gap: String::new(),
            words: 0,
            chars: 0,
            bytes: 0,
            fault: None,
        }
    }

    /// True if this text passes a limit for the first time.
    pub fn push(&mut self, text: &str) -> bool {
        let had_fault = self.fault.is_some();
        for c in text.chars() {
            self.bytes += c.len_utf8();
            match self.place {
                Place::Answer => self.write(c),
                Place::Opening if self.held.is_empty() && c.is_whitespace() => {}
                Place::Opening => {
                    self.held.push(c);
                    match REASONING_STARTS
                        .iter()
                        .position(|tag| tag.starts_with(&self.held))
                    {
                        Some(tag) if REASONING_STARTS[tag] == self.held => {
                            self.place = Place::Reasoning(REASONING_ENDS[tag])
                        }
                        Some(_) => {}
                        None => self.start_answer(),
                    }
                }
                Place::Reasoning(end) => {
                    self.held.push(c);
                    if self.held == end {
                        (self.place, self.held) = (Place::Opening, String::new());
                    } else if !end.starts_with(&self.held) {
                        self.held
                            .replace_range(..self.held.len() - c.len_utf8(), "");
                    }
                }
            }
        }
        if self.words > 0 {
            self.tape.publish(true);
        }
        !had_fault && self.fault.is_some()
    }

    fn start_answer(&mut self) {
        self.place = Place::Answer;
        std::mem::take(&mut self.held)
            .chars()
            .for_each(|c| self.write(c));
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
                at: self.bytes,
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
        if let Place::Reasoning(_) = self.place {
            return Err(
                Error::new(ErrorKind::Truncated, "the reply ends inside its reasoning")
                    .with_finding(Finding::NoText),
            );
        }
        self.start_answer();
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
