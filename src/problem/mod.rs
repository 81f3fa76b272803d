//! What is wrong with a reply: a kind and a place for code, and an instruction for the model.

// The parser alone meets only some of these.
#![cfg_attr(not(feature = "ask"), allow(dead_code))]

mod finding;
pub(crate) mod wording;

use std::fmt;

pub(crate) use finding::{Bound, Expected, Finding, JsonType, Syntax, Unit};

use crate::value::Node;

/// More problems than this are only mentioned.
pub(crate) const MAX_PROBLEMS: usize = 32;
/// An answer with more problems than this is not mended.
pub(crate) const MAX_PLACES: usize = 1000;

/// One thing that is wrong with a reply.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// What sort of problem it is.
    pub kind: ProblemKind,
    /// A JSON Pointer into [`Error::partial`](crate::Error::partial); empty for the reply as a whole.
    /// For a member that is not there, it is where the member would be.
    pub path: String,
    /// An instruction that a model can follow.
    pub message: String,
}

/// What sort of thing a [`Problem`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProblemKind {
    /// The reply holds no answer, or none in the form that was asked for.
    NoAnswer,
    /// The reply stops before its end.
    Unfinished,
    /// The JSON cannot be read without guessing.
    Syntax,
    /// There is more than one answer, or a key has more than one value.
    Ambiguous,
    /// The model wrote the schema back.
    Echo,
    /// A placeholder stands where a value belongs.
    Placeholder,
    /// The model repeats itself without end.
    Runaway,
    /// A required member is not there.
    Missing,
    /// A member or item is not allowed.
    Unexpected,
    /// A value is of the wrong type, or is none of the allowed ones.
    WrongValue,
    /// A number, a length or a count is past a bound.
    OutOfRange,
    /// A string does not have its format or pattern.
    Format,
    /// A value breaks another rule of the schema, or does not fit its Rust type.
    Unfit,
    /// One of your own checks failed.
    Check,
    /// There are more problems than are listed.
    More,
}

impl Problem {
    /// A problem that a check of yours found with the value at the JSON Pointer `path`.
    pub fn new(path: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            kind: ProblemKind::Check,
            path: path.into(),
            message: message.into(),
        }
    }
}

impl Finding<'_> {
    /// This finding, about the value at `path` in `root`.
    pub(crate) fn at(self, root: Option<Node<'_>>, path: impl Into<String>) -> Problem {
        let path = path.into();
        Problem {
            kind: self.kind(),
            message: self.instruction(&wording::name(root, &path)),
            path,
        }
    }

    /// This finding, about `node`.
    pub(crate) fn about(self, node: Node<'_>) -> Problem {
        self.at(Some(node.root()), node.path())
    }
}

/// A finding about the reply as a whole.
impl From<Finding<'_>> for Problem {
    fn from(finding: Finding<'_>) -> Self {
        finding.at(None, "")
    }
}

impl From<String> for Problem {
    fn from(message: String) -> Self {
        Self::new("", message)
    }
}

impl From<&str> for Problem {
    fn from(message: &str) -> Self {
        Self::new("", message)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Our own messages name their place.
        if self.kind == ProblemKind::Check && !self.path.is_empty() {
            write!(f, "At {}: ", wording::name(None, &self.path))?;
        }
        f.write_str(&self.message)
    }
}
