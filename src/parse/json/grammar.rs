//! The resumable state machine for one document.
//!
//! [`Grammar::read_standard`] takes standard JSON and nothing else. Where it stops, `tolerance`
//! takes one step or names the fault, so valid JSON pays nothing for any repair. Its
//! one cost is a table look-up at each escape, for those that may be TeX or a path.

use super::backslashes::Signs;
use super::escape::{self, Escape};
use super::keys::{KeyFilter, KeyTables};
use super::scan;
use super::strings::LooseString;
use super::syntax::{Halt, SyntaxError};
use super::tex;
use crate::parse::Options;
use crate::parse::RepairKind;
use crate::parse::input::Input;
use crate::problem::Syntax;
use crate::value::{Kind, Tape};

/// Where in the text the parser is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    BeforeKey,
    InKey,
    BeforeColon,
    BeforeValue,
    InString,
    AfterValue,
    /// In a key or string that has left the standard.
    InLooseKey,
    InLooseString,
}

/// Not in UTF-8, so it matches no byte.
const NO_BYTE: u8 = 0xFF;
/// The closers of `{{` and of `(`. They match no byte either, so they are left to `tolerance`.
pub(crate) const DOUBLE_BRACE: u8 = 0xFE;
pub(crate) const TUPLE_END: u8 = 0xFD;

/// An open container, or the place of the root.
#[derive(Clone, Copy)]
pub(crate) struct Frame {
    pub closer: u8,
    comma: u8,
    pub after_comma: State,
    keys: KeyFilter,
}

impl Frame {
    fn root() -> Self {
        Self {
            closer: NO_BYTE,
            comma: NO_BYTE,
            after_comma: State::BeforeValue,
            keys: KeyFilter::default(),
        }
    }

    pub fn is_object(&self) -> bool {
        self.after_comma == State::BeforeKey
    }
}

/// The evidence at which a bracket counts as a document. A key or a string is enough, and so is a
/// nested container; a number or a literal is half.
pub(crate) const ENOUGH: isize = 2;

pub(crate) struct Grammar {
    pub tape: Tape,
    pub options: Options,
    pub pos: usize,
    pub state: State,
    pub frame: Frame,
    pub depth: usize,
    outer: Vec<Frame>,
    tables: KeyTables,
    pub evidence: isize,
    /// Zero once a bare word has been seen, since `[[wiki link]]` is prose.
    pub container_evidence: isize,
    /// The first byte of the current string's text.
    pub string_at: usize,
    pub comma_at: usize,
    pub loose: LooseString,
    pub signs: Signs,
    /// Not zero once there is a sign. It is a number, so that the standard loop needs no branch for it.
    pub checks_every_escape: u64,
    /// The last backslash that was kept, if it parted a path.
    pub path_at: Option<usize>,
    /// An error that may not stand: the bracket may be prose, or a later sign may settle a backslash.
    pub deferred_error: Option<SyntaxError>,
    pub repairs: Vec<(RepairKind, usize)>,
}

impl Grammar {
    #[inline]
    pub fn new(options: Options) -> Self {
        Self {
            tape: Tape::new(),
            options,
            pos: 0,
            state: State::BeforeValue,
            frame: Frame::root(),
            depth: 0,
            outer: Vec::new(),
            tables: KeyTables::default(),
            evidence: 0,
            container_evidence: ENOUGH,
            string_at: 0,
            comma_at: 0,
            loose: LooseString::default(),
            signs: Signs::default(),
            checks_every_escape: 0,
            path_at: None,
            deferred_error: None,
            repairs: Vec::new(),
        }
    }

    pub fn start(&mut self, pos: usize, evidence: isize) {
        self.tape.start_document();
        self.outer.clear();
        self.tables.clear();
        self.path_at = None;
        (self.pos, self.state, self.frame, self.depth) =
            (pos, State::BeforeValue, Frame::root(), 0);
        (self.evidence, self.container_evidence, self.deferred_error) = (evidence, ENOUGH, None);
    }

    #[inline]
    pub fn counts(&self) -> bool {
        self.evidence >= ENOUGH
    }

    #[inline]
    pub fn in_string(&self) -> bool {
        matches!(self.state, State::InString | State::InLooseString)
    }

    #[inline(always)]
    pub fn publish(&mut self) {
        self.tape.publish(self.in_string());
    }

    pub fn error(&self, cause: Syntax, at: usize) -> SyntaxError {
        SyntaxError {
            cause,
            at,
            path: self.tape.open_path(),
        }
    }

    /// Reads as far as the input allows.
    #[inline(always)]
    pub fn read(&mut self, input: &Input) -> Halt {
        loop {
            if let Some(halt) = self.read_standard(input) {
                return halt;
            }
            if let Err(halt) = self.tolerate(input) {
                return halt;
            }
        }
    }

    /// Reads standard JSON. `None` means that it has met something else.
    ///
    /// The steps stand in the order in which they follow each other, so each falls into the next.
    #[inline(always)]
    fn read_standard(&mut self, input: &Input) -> Option<Halt> {
        use State::*;
        let (text, end) = (input.padded(), input.len());
        let bytes = text.as_bytes();
        let (mut pos, mut state) = (self.pos, self.state);

        // The loop's value is the byte that stopped it, which lies past `pos` after a look ahead.
        let stopped_at = loop {
            if state == BeforeKey {
                pos = scan::whitespace(bytes, pos);
                if bytes[pos] == b'"' {
                    pos += 1;
                    (self.string_at, state) = (pos, InKey);
                } else if bytes[pos] == self.frame.closer && self.tape.children() == 0 {
                    state = AfterValue;
                } else {
                    break pos;
                }
            }
            if state == InKey {
                if let Err(stop) = self.string_text(input, &mut pos) {
                    break stop;
                }
                self.end_key();
                (pos, state) = (pos + 1, BeforeColon);
            }
            if state == BeforeColon {
                pos = scan::whitespace(bytes, pos);
                if bytes[pos] != b':' {
                    break pos;
                }
                self.evidence += ENOUGH;
                (pos, state) = (pos + 1, BeforeValue);
            }
            if state == BeforeValue {
                pos = scan::whitespace(bytes, pos);
                match bytes[pos] {
                    b'"' => {
                        self.tape.start_scalar(Kind::String);
                        pos += 1;
                        (self.string_at, state) = (pos, InString);
                    }
                    b'{' if self.depth < self.options.max_depth => {
                        (pos, state) = (pos + 1, self.open(Kind::Object, b'}'));
                        continue;
                    }
                    b'[' if self.depth < self.options.max_depth => {
                        (pos, state) = (pos + 1, self.open(Kind::Array, b']'));
                        continue;
                    }
                    b']' if self.frame.closer == b']' && self.tape.children() == 0 => {
                        state = AfterValue
                    }
                    first => {
                        let (kind, word_end) = match (first, &bytes[pos..pos + 5]) {
                            // One range is one branch. The scan refuses the `.` and `/` in it.
                            (b'-'..=b'9', _) => match scan::number(bytes, pos, end) {
                                Ok(number_end) => (Kind::Number, number_end),
                                Err(stop) => break stop,
                            },
                            (_, [b't', b'r', b'u', b'e', _]) => (Kind::Bool, pos + 4),
                            (_, b"false") => (Kind::Bool, pos + 5),
                            (_, [b'n', b'u', b'l', b'l', _]) => (Kind::Null, pos + 4),
                            _ => break pos,
                        };
                        if !matches!(
                            bytes[word_end],
                            b',' | b']' | b'}' | b' ' | b'\n' | b'\r' | b'\t'
                        ) {
                            break word_end;
                        }
                        self.tape.start_scalar(kind);
                        self.tape.push_range(text, pos, word_end);
                        self.tape.end_scalar();
                        self.evidence += 1;
                        (pos, state) = (word_end, AfterValue);
                    }
                }
            }
            if state == InString {
                if let Err(stop) = self.string_text(input, &mut pos) {
                    break stop;
                }
                // Only what follows a quote shows that it is the string's end.
                let next = scan::whitespace(bytes, pos + 1);
                if bytes[next] != self.frame.comma && bytes[next] != self.frame.closer {
                    break if self.options.strict || self.depth == 0 {
                        pos
                    } else {
                        next
                    };
                }
                self.tape.end_scalar();
                self.evidence += ENOUGH;
                (pos, state) = (next, AfterValue);
            }
            if state != AfterValue {
                break pos;
            }
            pos = scan::whitespace(bytes, pos);
            if bytes[pos] == self.frame.comma {
                self.comma_at = pos;
                (pos, state) = (pos + 1, self.frame.after_comma);
            } else if bytes[pos] == self.frame.closer {
                pos += 1;
                if self.close() {
                    (self.pos, self.state) = (pos, state);
                    return Some(Halt::Closed);
                }
            } else {
                break pos;
            }
        };
        (self.pos, self.state) = (pos, state);
        (stopped_at >= end && self.depth > 0).then_some(Halt::Wait)
    }

    /// Copies a string's text to the tape, up to its quote. The error is the byte that stopped it sooner.
    #[inline(always)]
    fn string_text(&mut self, input: &Input, pos: &mut usize) -> Result<(), usize> {
        let stop;
        (*pos, stop) = self
            .tape
            .push_until(input.padded(), *pos, scan::ends_of_text);
        match stop {
            b'"' => Ok(()),
            b'\\' => {
                let end;
                (*pos, end) = self.escaped_text(input, *pos);
                end
            }
            _ => Err(*pos),
        }
    }

    /// [`Grammar::string_text`] from a backslash on, and the place that it reached. As a function of
    /// its own, it takes no registers from the loop for strings with no escape.
    #[inline(never)]
    fn escaped_text(&mut self, input: &Input, mut pos: usize) -> (usize, Result<(), usize>) {
        let (text, bytes) = (input.padded(), input.padded().as_bytes());
        let mut stop = b'\\';
        while stop == b'\\' {
            if tex::may_be_text(bytes, pos) | self.checks_every_escape != 0 {
                let looked = usize::from(!self.options.strict) * tex::LOOK_AHEAD;
                return (pos, Err(pos + looked));
            }
            if let Some(meant) = escape::short(bytes[pos + 1]) {
                self.tape.push_ascii(meant);
                pos += 2;
            } else if let Some(len) = self.long_escape(&bytes[pos..input.len()]) {
                pos += len;
            } else {
                break;
            }
            (pos, stop) = self.tape.push_until(text, pos, scan::ends_of_text);
        }
        (pos, if stop == b'"' { Ok(()) } else { Err(pos) })
    }

    #[inline(never)]
    fn long_escape(&mut self, bytes: &[u8]) -> Option<usize> {
        let Escape::Char(c, len) = escape::read(bytes) else {
            return None;
        };
        self.tape.push_char(c);
        Some(len)
    }

    #[inline(always)]
    pub fn end_key(&mut self) {
        if self.frame.keys.add(self.tape.pending_key().as_bytes()) {
            self.tables
                .replace_earlier(&mut self.tape, &mut self.frame.keys, self.depth);
        }
    }

    /// Opens a container, and gives the state inside it.
    #[inline(always)]
    pub fn open(&mut self, kind: Kind, closer: u8) -> State {
        if self.depth > 0 {
            self.outer.push(self.frame);
        }
        self.depth += 1;
        self.tape.open(kind);
        let after_comma = if kind == Kind::Object {
            State::BeforeKey
        } else {
            State::BeforeValue
        };
        self.frame = Frame {
            closer,
            comma: b',',
            after_comma,
            keys: KeyFilter::default(),
        };
        after_comma
    }

    /// Closes the innermost container. True if that was the root.
    #[inline(always)]
    pub fn close(&mut self) -> bool {
        self.tape.close();
        self.depth -= 1;
        let Some(frame) = self.outer.pop() else {
            return true;
        };
        self.frame = frame;
        self.evidence += self.container_evidence;
        false
    }
}
