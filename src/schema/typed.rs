//! Reading an accepted document as the Rust type that its schema came from.

use serde::de::DeserializeOwned;

use super::SchemaJudge;
use super::edited::Edited;
use super::shape::{ANY, Branch, ShapeId};
use crate::problem::Finding;
use crate::value::{DeserializeError, Kind, Node, Number};
use crate::{Document, Error, ErrorKind, Problem};

/// A schema can allow what its type cannot hold, such as a number too large, so this can fail.
#[inline]
pub(crate) fn typed<T: DeserializeOwned>(
    document: &Document,
    judge: Option<&SchemaJudge>,
) -> Result<T, Error> {
    deserialized(document, judge).map_err(|error| unfit(error, document, judge))
}

#[inline]
pub(super) fn deserialized<T: DeserializeOwned>(
    document: &Document,
    judge: Option<&SchemaJudge>,
) -> Result<T, DeserializeError> {
    let exact = judge
        .filter(|judge| judge.compiled().has_decimals)
        .and_then(|judge| judge.with_exact_decimals(document.root()));
    exact.as_ref().unwrap_or(document).deserialize()
}

#[cold]
fn unfit(error: DeserializeError, document: &Document, judge: Option<&SchemaJudge>) -> Error {
    Error::new(ErrorKind::Invalid, "the JSON does not fit its type")
        .with_problems([unfit_problem(&error, error.path(), document, judge)])
        .with_source(std::sync::Arc::new(error) as crate::error::Cause)
        .with_partial(document.value.clone())
}

/// `error`, about the value at `path` in `document`.
pub(super) fn unfit_problem(
    error: &DeserializeError,
    path: &str,
    document: &Document,
    judge: Option<&SchemaJudge>,
) -> Problem {
    // Of "input contains invalid characters", a model can make nothing.
    let string = document
        .root()
        .pointer(path)
        .filter(|node| node.kind() == Kind::String);
    let format = judge
        .zip(string)
        .and_then(|(judge, node)| judge.branch_of(node)?.format.as_deref());
    format
        .map_or(Finding::Other(error.message()), Finding::Format)
        .at(Some(document.root()), path)
}

/// Whether serde, which has only `u64`, `i64` and `f64` for a number of no known type, would change it.
fn loses_digits(number: Number<'_>) -> bool {
    let is_integer = number.as_u64().is_some() || number.as_i64().is_some();
    !is_integer && !number.fits_f64()
}

impl SchemaJudge {
    /// The branch that the valid `node` stands in.
    pub(super) fn branch_of(&self, node: Node<'_>) -> Option<&Branch> {
        let id = match node.parent() {
            Some(parent) => self.branch_of(parent)?.shape_of(node),
            None => self.shape,
        };
        self.shape_at(id).branches_near(node).first().copied()
    }

    /// `root` with a string for each decimal that would lose digits, if it has any.
    fn with_exact_decimals(&self, root: Node<'_>) -> Option<Document> {
        let mut numbers =
            (root.index()..root.end()).filter_map(|index| root.at_index(index).as_number());
        numbers
            .any(loses_digits)
            .then(|| self.exact(root, self.shape).to_document())
    }

    fn exact<'a>(&self, node: Node<'a>, id: ShapeId) -> Edited<'a> {
        let branches = self.shape_at(id).branches_near(node);
        let below = |child: Node<'a>| {
            let id = branches
                .iter()
                .map(|branch| branch.shape_of(child))
                .find(|&id| id != ANY);
            id.map_or(Edited::Same(child), |id| self.exact(child, id))
        };
        match node.kind() {
            Kind::Array => Edited::List(node.children().map(below).collect()),
            Kind::Object => Edited::Object(
                node.members()
                    .map(|(key, value)| (key, below(value)))
                    .collect(),
            ),
            _ if node.as_number().is_some_and(loses_digits)
                && branches.iter().any(|branch| branch.is_decimal) =>
            {
                Edited::Scalar(Kind::String, node.text().into())
            }
            _ => Edited::Same(node),
        }
    }
}
