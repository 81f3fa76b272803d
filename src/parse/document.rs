//! An accepted value.

use std::fmt;

use super::{Place, Repair, RepairKind};
use crate::problem::MAX_PROBLEMS;
use crate::value::{DeserializeError, Node, Snapshot};
use crate::{Error, ErrorKind, Problem};

/// The reply's answer, whole, with the list of what was repaired to get it.
///
/// `Display` writes it as JSON with every number's own digits, and `{:#}` indents it.
#[derive(Clone, Debug)]
pub struct Document {
    pub(crate) value: Snapshot,
    pub(crate) repairs: Vec<Repair>,
}

impl Document {
    pub(crate) fn new(value: Snapshot) -> Self {
        Self {
            value,
            repairs: Vec::new(),
        }
    }

    /// This document, with a repair of the whole that came before its others.
    pub(crate) fn after(mut self, kind: RepairKind) -> Self {
        self.repairs.insert(
            0,
            Repair {
                kind,
                place: Place::Path(String::new()),
            },
        );
        self
    }

    /// The value.
    #[inline]
    pub fn root(&self) -> Node<'_> {
        self.value.root().expect("a document has a value")
    }

    /// The value, as the last snapshot of its stream.
    pub fn snapshot(&self) -> &Snapshot {
        &self.value
    }

    /// The repairs in the order of the text, then the coercions. Empty for valid JSON that fits as it is.
    pub fn repairs(&self) -> &[Repair] {
        &self.repairs
    }

    /// Reads the value as a `T`, which may borrow its strings.
    pub fn deserialize<'a, T: serde::Deserialize<'a>>(&'a self) -> Result<T, DeserializeError> {
        self.root().deserialize()
    }

    /// The error for this document when a check of yours finds `problems` in it.
    pub fn refused(&self, problems: Vec<Problem>) -> Error {
        Error::new(ErrorKind::Invalid, "the answer fails a check")
            .with_problems(problems.into_iter().take(MAX_PROBLEMS))
            .with_partial(self.value.clone())
    }
}

impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

impl serde::Serialize for Document {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.value.serialize(serializer)
    }
}
