//! The owned, frozen view of a tape.

use std::fmt;

use super::buffer::Frozen;
use super::slot::NONE;
use super::{DeserializeError, Node};

/// A JSON value as it stood at one moment of a stream.
///
/// Taking and cloning one costs a reference count. It never changes, however long it is held.
/// `Display` writes it as JSON with every number's own digits, and `{:#}` indents it. Before a
/// document has started, a snapshot is empty and is written as `null`.
#[derive(Clone)]
pub struct Snapshot {
    pub(super) frozen: Frozen,
    pub(super) view: View,
}

/// How to read a prefix of a tape. The two fields that seldom change are copied as one word.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub(super) struct View {
    pub root: u32,
    pub revision: u32,
    /// One past the innermost open value, or zero.
    pub open_end: u32,
}

impl Snapshot {
    pub(crate) const EMPTY: Self = Self {
        frozen: Frozen::EMPTY,
        view: View {
            root: NONE,
            open_end: 0,
            revision: 0,
        },
    };

    /// The value, or `None` before a document has started.
    #[inline]
    pub fn root(&self) -> Option<Node<'_>> {
        self.node(self.view.root)
    }

    /// A member of the root object.
    pub fn get(&self, key: &str) -> Option<Node<'_>> {
        self.root()?.get(key)
    }

    /// The value at a JSON Pointer, such as `/cast/0/name`.
    pub fn pointer(&self, pointer: &str) -> Option<Node<'_>> {
        self.root()?.pointer(pointer)
    }

    /// Whether the document has closed. That does not yet make it the reply's answer.
    #[inline]
    pub fn is_done(&self) -> bool {
        self.root().is_some_and(Node::is_done)
    }

    /// The innermost string or container that is being written. [`Node::path`] says where it is.
    #[inline]
    pub fn writing(&self) -> Option<Node<'_>> {
        if self.root()?.is_done() {
            None
        } else {
            self.node(self.view.open_end - 1)
        }
    }

    /// Within one revision a value only grows. Anything else, such as another document, a repeated
    /// key, the final coercion or a retry, starts a later one.
    #[inline]
    pub fn revision(&self) -> u32 {
        self.view.revision
    }

    /// Reads the value so far as a `T`, which may borrow its strings.
    pub fn deserialize<'a, T: serde::Deserialize<'a>>(&'a self) -> Result<T, DeserializeError> {
        self.root()
            .ok_or_else(|| serde::de::Error::custom("no document has started"))?
            .deserialize()
    }

    #[inline]
    pub(crate) fn node(&self, index: u32) -> Option<Node<'_>> {
        (index < self.len()).then_some(Node {
            snapshot: self,
            index,
        })
    }

    /// How many slots are on show, those of earlier documents included.
    #[inline]
    pub(crate) fn len(&self) -> u32 {
        self.frozen.slots().len() as u32
    }

    /// Differs between two snapshots of one tape exactly when a reader can tell them apart.
    #[cfg(feature = "schema")]
    #[inline]
    pub(crate) fn progress(&self) -> Progress {
        Progress {
            slots: self.len(),
            text: self.frozen.text().len() as u32,
            view: self.view,
        }
    }

    /// Changes when a value starts or ends, but not while a string grows.
    #[cfg(feature = "schema")]
    #[inline]
    pub(crate) fn structure(&self) -> (u32, u32, u32) {
        (self.len(), self.view.open_end, self.view.revision)
    }

    /// Tells the documents of all tapes apart.
    #[inline]
    pub(crate) fn document_id(&self) -> (u64, u32) {
        (self.frozen.id(), self.view.root)
    }

    /// Whether this is the same document as `earlier`, at the same moment or a later one.
    #[inline]
    pub fn continues(&self, earlier: &Self) -> bool {
        self.document_id() == earlier.document_id() && self.moment() >= earlier.moment()
    }

    /// Orders the snapshots of one document. With nothing new written, the later is the one at which more has closed.
    #[inline]
    pub(super) fn moment(&self) -> impl Ord + use<> {
        (
            self.len(),
            self.frozen.text().len(),
            std::cmp::Reverse(self.view.open_end),
        )
    }

    #[cfg(feature = "schema")]
    #[inline]
    pub(crate) fn with_revision(mut self, revision: u32) -> Self {
        self.view.revision = revision;
        self
    }

    /// The same moment, with the value at `root` for the whole document.
    #[inline]
    pub(crate) fn rooted_at(&self, root: u32) -> Self {
        Self {
            frozen: self.frozen.clone(),
            view: View { root, ..self.view },
        }
    }
}

/// See [`Snapshot::progress`].
#[cfg(feature = "schema")]
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Progress {
    slots: u32,
    text: u32,
    view: View,
}

impl Default for Snapshot {
    fn default() -> Self {
        Self::EMPTY
    }
}

/// Equality of JSON values: see [`Node`].
impl PartialEq for Snapshot {
    fn eq(&self, other: &Self) -> bool {
        self.root() == other.root()
    }
}

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.root() {
            Some(root) => root.fmt(f),
            None => f.write_str("null"),
        }
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
