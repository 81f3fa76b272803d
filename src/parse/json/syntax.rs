//! What can break a document, and how to tell the model.

use crate::error::excerpt;
use crate::parse::cursor::Wait;
use crate::value::Quoted;
use crate::{Error, ErrorKind, Position, Problem};

/// Why the grammar stopped reading.
pub(crate) enum Halt {
    /// It needs more text.
    Wait,
    /// The root value has ended.
    Closed,
    TooDeep,
    Syntax(Cause, usize),
}

impl From<Wait> for Halt {
    fn from(_: Wait) -> Self {
        Halt::Wait
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    Expected(&'static str),
    Ellipsis,
    EmptySlot,
    NotJson,
    Arithmetic,
    Placeholder,
    LeadingZero,
    SplitNumber,
    UnclearWord,
    NotATuple,
    LoneSurrogate,
    MixedEscapes,
    UnclearQuote,
    ClosedEarly,
    Fragment,
    NotUtf8,
}

impl Cause {
    fn advice(self) -> &'static str {
        match self {
            Self::Expected(what) => what,
            Self::Ellipsis => "write out everything that the dots stand for",
            Self::EmptySlot => "a value is missing here",
            Self::NotJson => {
                "JSON has no such value, so write a real one, or null if that is allowed"
            }
            Self::Arithmetic => "write one plain number, or put the text in double quotes",
            Self::Placeholder => "replace the placeholder with a real value",
            Self::LeadingZero => {
                "write the number without leading zeros or separators, or put it in double quotes"
            }
            Self::SplitNumber => "write each number without spaces, and put commas between numbers",
            Self::UnclearWord => "put the text in double quotes",
            Self::NotATuple => "remove the round brackets, or write a list in square ones",
            Self::LoneSurrogate => "write the character itself, not half of a surrogate pair",
            Self::MixedEscapes => "write each backslash that is part of the text as \\\\",
            Self::UnclearQuote => {
                "close each string with \", and write a quote inside a string as \\\""
            }
            Self::ClosedEarly => "the JSON closed before this, so check its brackets and quotes",
            Self::Fragment => {
                "this is only a part of an object or list, so write the whole of it with its brackets"
            }
            Self::NotUtf8 => "the text is not UTF-8",
        }
    }
}

/// A cause, and where it was met.
#[derive(Clone)]
pub(crate) struct SyntaxError {
    pub cause: Cause,
    pub at: usize,
    /// The innermost container that was open.
    pub path: String,
}

impl SyntaxError {
    pub fn to_error(&self, text: &str) -> Error {
        let position = Position::START.advance(text, self.at);
        let line = excerpt(&text[self.at..], 20);
        let found = Quoted(
            line.lines()
                .next()
                .filter(|line| !line.is_empty())
                .unwrap_or(&line),
        );
        let expected = if matches!(self.cause, Cause::Expected(_)) {
            "expected "
        } else {
            ""
        };
        let near = if line.is_empty() {
            String::new()
        } else {
            format!(", near {found}")
        };
        let advice = format!(
            "Fix the JSON at {position}{near}: {expected}{}.",
            self.cause.advice()
        );
        let mut error = Error::new(ErrorKind::Invalid, "the reply's JSON cannot be read")
            .with_problems([Problem::new(&self.path, advice)]);
        error.0.position = Some(position);
        error
    }
}

/// A limit that the text passed.
#[derive(Clone, Copy)]
pub(crate) enum Limit {
    Depth(usize),
    Size(usize),
    Rescans,
    Documents(usize),
}

impl Limit {
    pub fn to_error(self) -> Error {
        let message = match self {
            Self::Depth(depth) => format!("the JSON nests deeper than the limit of {depth}"),
            Self::Size(bytes) => return too_long(bytes),
            Self::Documents(count) => {
                format!("the reply holds more than the limit of {count} documents")
            }
            Self::Rescans => {
                "the reply's prose has too many nested, unclosed brackets to search".into()
            }
        };
        Error::new(ErrorKind::Limit, message)
    }
}

pub(crate) fn too_long(limit: usize) -> Error {
    Error::new(
        ErrorKind::Limit,
        format!("the reply is longer than the limit of {limit} bytes"),
    )
}
