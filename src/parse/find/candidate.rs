//! A document that was found in a reply, and who says whether it is the answer.

use std::ops::Range;

use super::opening::Setting;
use crate::parse::Document;
use crate::parse::json::backslashes::Signs;
use crate::parse::json::syntax::SyntaxError;
use crate::problem::Finding;
use crate::value::{Node, Snapshot};
use crate::{Error, ErrorKind};

/// A document, whole or broken.
pub(crate) struct Candidate {
    pub value: Snapshot,
    pub span: Range<usize>,
    pub setting: Setting,
    /// Its part of the grammar's list.
    pub repairs: Range<usize>,
    /// What the reply had shown before it. `None` if it is broken, whatever its backslashes mean.
    pub signs: Option<Signs>,
    pub error: Option<Box<SyntaxError>>,
}

impl Candidate {
    pub fn root(&self) -> Node<'_> {
        self.value.root().expect("a candidate has a value")
    }

    /// The value to give for this document, if it is whole and acceptable.
    #[inline]
    pub(super) fn accepted(&self, judge: &dyn Judge) -> Option<Document> {
        self.error.is_none().then(|| judge.accept(&self.value))?
    }

    /// Why it is not accepted.
    pub(super) fn explain(&self, text: &str, judge: &dyn Judge) -> Error {
        match &self.error {
            Some(error) => error.to_error(text).with_partial(self.value.clone()),
            None => judge.reject(&self.value),
        }
    }
}

/// Says which documents are acceptable. The parser itself knows no schema, and the defaults are for having none.
pub(crate) trait Judge {
    /// The value to give for this document, with its coercions, if it is acceptable.
    fn accept(&self, value: &Snapshot) -> Option<Document> {
        Some(Document::new(value.clone()))
    }

    /// True only if [`Judge::accept`] is sure to take `value` with no coercion. It is quick.
    fn takes_as_it_is(&self, _value: Node<'_>) -> bool {
        false
    }

    /// Whether it asks anything of a document.
    fn has_schema(&self) -> bool {
        true
    }

    /// Why [`Judge::accept`] turned this document down, with the value that the problems are about.
    fn reject(&self, _: &Snapshot) -> Error {
        no_json()
    }

    /// Whether this document looks like a try at the answer. `None` if the judge cannot tell.
    fn resembles(&self, _: Node<'_>) -> Option<bool> {
        None
    }

    /// Whether the answer, or each of its rows, has this key. `None` if it may have any.
    fn declares(&self, _key: &str) -> Option<bool> {
        None
    }

    /// The list that these objects in a row make, if a list is wanted.
    fn join(&self, _rows: &mut dyn Iterator<Item = &Snapshot>) -> Option<Snapshot> {
        None
    }

    /// The answer, if it is one of some names and `text` is one of them.
    fn member(&self, _text: &str) -> Option<Document> {
        None
    }
}

/// Accepts any document.
pub(crate) struct AnyDocument;

impl Judge for AnyDocument {
    fn takes_as_it_is(&self, _: Node<'_>) -> bool {
        true
    }

    fn has_schema(&self) -> bool {
        false
    }
}

pub(super) fn no_json() -> Error {
    Error::new(ErrorKind::NoJson, "the reply holds no JSON").with_finding(Finding::NoJson)
}
