//! What can stop or break a document.

use crate::parse::cursor::Wait;
use crate::problem::{Finding, Syntax};

use crate::{Error, ErrorKind, Position};

/// Why the grammar stopped reading.
pub(crate) enum Halt {
    /// It needs more text.
    Wait,
    /// The root value has ended.
    Closed,
    TooDeep,
    Syntax(Syntax, usize),
}

impl From<Wait> for Halt {
    fn from(_: Wait) -> Self {
        Halt::Wait
    }
}

/// A cause, and where it was met.
#[derive(Clone)]
pub(crate) struct SyntaxError {
    pub cause: Syntax,
    pub at: usize,
    /// The innermost container that was open.
    pub path: String,
}

impl SyntaxError {
    /// An error that is in no container.
    pub fn outside(cause: Syntax, at: usize) -> Self {
        Self {
            cause,
            at,
            path: String::new(),
        }
    }

    pub fn to_error(&self, text: &str) -> Error {
        let position = Position::START.advance(text, self.at);
        let finding = Finding::Syntax {
            cause: self.cause,
            position,
            near: &text[self.at..],
        };
        Error::new(ErrorKind::Invalid, "the reply's JSON cannot be read")
            .with_problems([finding.at(None, &self.path)])
            .with_position(position)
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
