//! Judges that take something other than a bare, valid answer.

use crate::parse::Judge;
use crate::provider::rewrite::WRAPPER;
use crate::schema::{Edited, SchemaJudge};
use crate::value::{Kind, Node, Snapshot};
use crate::{Document, Error};

/// What is inside the wrapper, if `root` starts as one. A server that ignored the schema gives the value bare.
fn inside(root: Node<'_>) -> Option<Node<'_>> {
    root.get(WRAPPER).filter(|inside| inside.rank() == 1)
}

/// What to show of a value that is to come in a wrapper, and is still growing.
#[inline(never)]
pub(super) fn shown_unwrapped(value: &Snapshot) -> Snapshot {
    match value.root() {
        Some(root) if root.kind() == Kind::Object && root.is_empty() => Snapshot::EMPTY,
        root => root
            .and_then(inside)
            .map_or_else(|| value.clone(), Node::to_snapshot),
    }
}

/// A whole value without its wrapper, if that holds nothing else.
pub(super) fn unwrapped(value: &Snapshot) -> Snapshot {
    let wrapper = value
        .root()
        .filter(|root| root.len() == 1 && root.conflicts().next().is_none());
    wrapper
        .and_then(inside)
        .map_or_else(|| value.clone(), Node::to_snapshot)
}

/// Judges what is inside the wrapper.
pub(super) struct Unwrapping<'a>(pub &'a dyn Judge);

impl Judge for Unwrapping<'_> {
    fn accept(&self, value: &Snapshot) -> Option<Document> {
        self.0.accept(&unwrapped(value))
    }

    fn reject(&self, value: &Snapshot) -> Error {
        self.0.reject(&unwrapped(value))
    }

    fn resembles(&self, value: Node<'_>) -> Option<bool> {
        self.0.resembles(inside(value).unwrap_or(value))
    }

    fn declares(&self, key: &str) -> Option<bool> {
        self.0
            .declares(key)
            .map(|is_declared| is_declared || key == WRAPPER)
    }

    fn member(&self, text: &str) -> Option<Document> {
        self.0.member(text)
    }

    fn join(&self, lines: &mut dyn Iterator<Item = &Snapshot>) -> Option<Snapshot> {
        self.0.join(lines)
    }
}

/// Takes a list or object that is meant for the schema, or with none any, valid or not. So every
/// rule about rivals and the text around an answer also holds for one that is still to be mended.
pub(super) struct AsWritten<'a>(pub Option<&'a SchemaJudge>);

impl Judge for AsWritten<'_> {
    fn accept(&self, value: &Snapshot) -> Option<Document> {
        let root = value.root().filter(|root| root.kind().is_container())?;
        // A copy would hide a repeated key.
        (self.resembles(root) != Some(false) && root.conflicts().next().is_none())
            .then(|| Document::new(value.clone()))
    }

    fn resembles(&self, value: Node<'_>) -> Option<bool> {
        self.0?.resembles(value)
    }

    fn declares(&self, key: &str) -> Option<bool> {
        self.0?.declares(key)
    }

    fn join(&self, lines: &mut dyn Iterator<Item = &Snapshot>) -> Option<Snapshot> {
        if let Some(judge) = self.0 {
            return judge.join(lines);
        }
        let rows: Option<_> = lines
            .map(|line| self.accept(line).and(line.root()).map(Edited::Same))
            .collect();
        Some(Edited::List(rows?).to_document().value)
    }
}
