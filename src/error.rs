//! Why there is no answer.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use crate::Problem;
use crate::problem::Finding;
use crate::value::Snapshot;

/// What went wrong, as far as it decides what to do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The reply stopped inside a document, or did not end normally.
    Truncated,
    /// The reply holds no JSON.
    NoJson,
    /// The JSON cannot be read without guessing, or breaks the schema or a check.
    Invalid,
    /// The reply holds more than one acceptable answer.
    Ambiguous,
    /// The model or a content filter declined to answer.
    Refused,
    /// A limit on size or depth was passed.
    Limit,
    /// The provider or the network failed.
    Provider,
    /// The time allowed for the question ran out.
    Deadline,
    /// The schema or the settings cannot be used.
    Usage,
}

impl ErrorKind {
    /// The name in reports, such as `no_json`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Truncated => "truncated",
            Self::NoJson => "no_json",
            Self::Invalid => "invalid",
            Self::Ambiguous => "ambiguous",
            Self::Refused => "refused",
            Self::Limit => "limit",
            Self::Provider => "provider",
            Self::Deadline => "deadline",
            Self::Usage => "usage",
        }
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// A place in a reply's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[non_exhaustive]
pub struct Position {
    /// In bytes, from zero.
    pub offset: usize,
    /// From one.
    pub line: usize,
    /// In characters, from one.
    pub column: usize,
}

impl Position {
    pub(crate) const START: Self = Self {
        offset: 0,
        line: 1,
        column: 1,
    };

    /// The position of `offset`, which is not before this one. Costs the distance between them.
    pub(crate) fn advance(self, text: &str, offset: usize) -> Self {
        /// Over so few bytes, a search takes longer to start than a loop to end.
        const NEAR: usize = 16;
        let starts_character = |byte: u8| byte & 0xC0 != 0x80;
        let passed = &text.as_bytes()[self.offset..offset];
        if passed.len() <= NEAR {
            let (line, column) = passed.iter().fold(
                (self.line, self.column),
                |(line, column), &byte| match byte {
                    b'\n' => (line + 1, 1),
                    _ => (line, column + usize::from(starts_character(byte))),
                },
            );
            return Self {
                offset,
                line,
                column,
            };
        }
        let (column, line_start) =
            memchr::memrchr(b'\n', passed).map_or((self.column, 0), |at| (1, at + 1));
        Self {
            offset,
            line: self.line + count(&passed[..line_start], |byte| byte == b'\n'),
            column: column + count(&passed[line_start..], starts_character),
        }
    }
}

/// Sums of bytes are vectorised, and on a line or two they start faster than `memchr` and `chars().count()`.
#[inline]
fn count(bytes: &[u8], counts: impl Fn(u8) -> bool) -> usize {
    let of_chunk = |chunk: &[u8]| {
        chunk
            .iter()
            .fold(0u8, |sum, &byte| sum + u8::from(counts(byte)))
    };
    bytes.chunks(224).map(of_chunk).map(usize::from).sum()
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}", self.line, self.column)
    }
}

/// Why there is no answer, with everything that arrived on the way.
#[derive(Clone)]
pub struct Error(pub(crate) Box<Details>);

#[derive(Clone)]
pub(crate) struct Details {
    pub kind: ErrorKind,
    pub message: String,
    pub problems: Vec<Problem>,
    pub position: Option<Position>,
    pub partial: Snapshot,
    pub text: String,
    source: Option<Cause>,
    /// What the layers above add, such as a report, each found by its type.
    #[cfg_attr(not(feature = "schema"), expect(dead_code))]
    attachments: Vec<Arc<dyn Any + Send + Sync>>,
}

/// The error of another library that led to ours.
pub(crate) type Cause = Arc<dyn std::error::Error + Send + Sync>;

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            problems: Vec::new(),
            position: None,
            partial: Snapshot::EMPTY,
            text: String::new(),
            source: None,
            attachments: Vec::new(),
        }))
    }

    pub(crate) fn with_problems(mut self, problems: impl IntoIterator<Item = Problem>) -> Self {
        self.0.problems.extend(problems);
        self
    }

    pub(crate) fn with_finding(self, finding: Finding<'_>) -> Self {
        self.with_problems([finding.into()])
    }

    pub(crate) fn with_position(mut self, position: Position) -> Self {
        self.0.position = Some(position);
        self
    }

    pub(crate) fn with_partial(mut self, partial: Snapshot) -> Self {
        self.0.partial = partial;
        self
    }

    #[cfg(feature = "schema")]
    pub(crate) fn with_source(mut self, source: impl Into<Option<Cause>>) -> Self {
        self.0.source = source.into();
        self
    }

    #[cfg(feature = "schema")]
    pub(crate) fn attach(mut self, attachment: impl Any + Send + Sync) -> Self {
        self.0.attachments.push(Arc::new(attachment));
        self
    }

    /// The last attachment of this type.
    #[cfg(feature = "schema")]
    pub(crate) fn attached<A: Any>(&self) -> Option<&A> {
        self.0
            .attachments
            .iter()
            .rev()
            .find_map(|attachment| attachment.downcast_ref())
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What happened, without the problems. `Display` gives both.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What the model would have to change.
    pub fn problems(&self) -> &[Problem] {
        &self.0.problems
    }

    /// Where in the text a syntax fault is, or where the text stopped.
    pub fn position(&self) -> Option<Position> {
        self.0.position
    }

    /// The value as far as it got. It was not accepted.
    pub fn partial(&self) -> &Snapshot {
        &self.0.partial
    }

    /// The text that was read, exactly as it came. Empty in an error from [`Parser::push`](crate::Parser::push);
    /// the one from `finish` has it.
    pub fn text(&self) -> &str {
        &self.0.text
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())?;
        for (index, problem) in self.problems().iter().enumerate() {
            write!(f, "{} {problem}", if index == 0 { "." } else { "" })?;
        }
        Ok(())
    }
}

/// Leaves out the reply, which may be large and private.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error")
            .field("kind", &self.kind())
            .field("message", &self.message())
            .field("problems", &self.problems())
            .finish_non_exhaustive()
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.source.as_deref()?)
    }
}

/// The start of `text`, for quoting in a message.
pub(crate) fn excerpt(text: &str, max_chars: usize) -> std::borrow::Cow<'_, str> {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}
