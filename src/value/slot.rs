//! The fixed-size record that the tape holds for each value.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// No index: the parent of a root, the end of an open container, the replacement of a live member.
pub(crate) const NONE: u32 = u32::MAX;

/// In place of a replacement: the slot is live, and is a number that was not written as JSON writes it.
pub(super) const RESPELLED: u32 = NONE - 1;

/// The type of a JSON value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// `null`.
    Null,
    /// `true` or `false`.
    Bool,
    /// A number.
    Number,
    /// A string.
    String,
    /// A list.
    Array,
    /// An object.
    Object,
}

impl Kind {
    #[inline]
    pub(crate) fn is_container(self) -> bool {
        matches!(self, Kind::Array | Kind::Object)
    }
}

/// One value, with its key if it is a member of an object.
///
/// Its text is the key, then a scalar's own text, and runs up to the next slot's `start`. The atomic
/// fields are written once, with an index past every snapshot that must not see the change, so a
/// reader gets the same answer from either value and needs no ordering.
pub(super) struct Slot {
    pub start: u32,
    pub parent: u32,
    /// The kind in the low bits, and above them how many live children the parent had with this one.
    kind_and_rank: u32,
    /// For a scalar, where its own text starts. For a container, the slot after its last descendant.
    split_or_end: AtomicU32,
    replaced_by: AtomicU32,
}

const KIND_BITS: u32 = 3;

impl Slot {
    #[inline]
    pub fn new(kind: Kind, start: u32, split_or_end: u32, parent: u32, rank: u32) -> Self {
        Self {
            start,
            parent,
            kind_and_rank: rank << KIND_BITS | kind as u32,
            split_or_end: AtomicU32::new(split_or_end),
            replaced_by: AtomicU32::new(NONE),
        }
    }

    #[inline]
    pub fn kind(&self) -> Kind {
        match self.kind_and_rank & ((1 << KIND_BITS) - 1) {
            0 => Kind::Null,
            1 => Kind::Bool,
            2 => Kind::Number,
            3 => Kind::String,
            4 => Kind::Array,
            _ => Kind::Object,
        }
    }

    #[inline]
    pub fn rank(&self) -> u32 {
        self.kind_and_rank >> KIND_BITS
    }

    #[inline]
    pub fn split(&self) -> u32 {
        self.split_or_end.load(Relaxed)
    }

    /// The slot after the subtree of this one, which is at `index`. [`NONE`] while it is open.
    #[inline]
    pub fn end(&self, index: u32) -> u32 {
        let end = self.split_or_end.load(Relaxed);
        if self.kind().is_container() {
            end
        } else {
            index + 1
        }
    }

    #[inline]
    pub fn close(&self, end: u32) {
        self.split_or_end.store(end, Relaxed);
    }

    #[inline]
    pub fn replaced_by(&self) -> u32 {
        self.replaced_by.load(Relaxed)
    }

    pub fn replace(&self, by: u32) {
        self.replaced_by.store(by, Relaxed);
    }
}

/// Where the key of the slot at `index` is in the text. Empty if it has none.
#[inline]
pub(super) fn key_range(slots: &[Slot], text: &str, index: usize) -> Range<usize> {
    let slot = &slots[index];
    let end = if slot.kind().is_container() {
        text_end(slots, text, index)
    } else {
        slot.split() as usize
    };
    slot.start as usize..end
}

#[inline]
pub(super) fn text_end(slots: &[Slot], text: &str, index: usize) -> usize {
    slots
        .get(index + 1)
        .map_or(text.len(), |next| next.start as usize)
}
