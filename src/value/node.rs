//! Reading one value of a snapshot in place.

use super::slot::{self, Kind, Slot};
use super::{DeserializeError, Number, Snapshot, pointer};

/// A value inside a [`Snapshot`]. It borrows, and copies nothing.
///
/// Two nodes are equal when they hold the same JSON value: members in any order, and numbers by
/// exact value, so `1.0` equals `1`.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) index: u32,
}

impl<'a> Node<'a> {
    #[inline]
    fn slots(self) -> &'a [Slot] {
        self.snapshot.frozen.slots()
    }

    #[inline]
    fn slot(self) -> &'a Slot {
        &self.slots()[self.index as usize]
    }

    #[inline]
    pub(crate) fn at_index(self, index: u32) -> Self {
        Self { index, ..self }
    }

    /// The type of the value.
    #[inline]
    pub fn kind(self) -> Kind {
        self.slot().kind()
    }

    /// False for a string or container that is still growing.
    #[inline]
    pub fn is_done(self) -> bool {
        let open_end = self.snapshot.view.open_end;
        self.index >= open_end || self.slot().end(self.index) < open_end
    }

    /// Whether the value is `null`.
    #[inline]
    pub fn is_null(self) -> bool {
        self.kind() == Kind::Null
    }

    /// The value of a boolean.
    #[inline]
    pub fn as_bool(self) -> Option<bool> {
        (self.kind() == Kind::Bool).then(|| self.text_bytes().len() == "true".len())
    }

    /// A number, with its digits as written.
    #[inline]
    pub fn as_number(self) -> Option<Number<'a>> {
        (self.kind() == Kind::Number).then(|| Number::new(self.text()))
    }

    /// The text of a string, so far.
    #[inline]
    pub fn as_str(self) -> Option<&'a str> {
        (self.kind() == Kind::String).then(|| self.text())
    }

    /// The key, if this value is a member of an object.
    #[inline]
    pub fn key(self) -> Option<&'a str> {
        (self.parent()?.kind() == Kind::Object).then(|| self.key_text())
    }

    /// How many items or members there are so far; zero for a scalar. Costs O(depth).
    #[inline]
    pub fn len(self) -> usize {
        self.last().map_or(0, Node::rank)
    }

    /// Whether there are no items or members.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.end() == self.index + 1
    }

    /// The newest item or member. Costs O(depth).
    #[inline]
    pub fn last(self) -> Option<Self> {
        (!self.is_empty()).then(|| self.child_around(self.end() - 1))
    }

    /// The child that is, or holds, the value at the tape index `index`.
    #[inline]
    fn child_around(self, mut index: u32) -> Self {
        loop {
            match self.slots()[index as usize].parent {
                parent if parent == self.index => return self.at_index(index),
                parent => index = parent,
            }
        }
    }

    /// The items of a list or the members of an object, in order; nothing for a scalar.
    #[inline]
    pub fn children(self) -> Children<'a> {
        Children {
            snapshot: self.snapshot,
            next: self.index + 1,
            end: self.end(),
        }
    }

    /// The members of an object, with their keys; nothing for any other value.
    #[inline]
    pub fn members(self) -> Members<'a> {
        let end = if self.kind() == Kind::Object {
            self.end()
        } else {
            0
        };
        Members(Children {
            snapshot: self.snapshot,
            next: self.index + 1,
            end,
        })
    }

    /// The member with this key. Costs O(members).
    #[inline]
    pub fn get(self, key: &str) -> Option<Self> {
        self.members().0.find(|member| member.has_key(key))
    }

    /// The member that stands `position` values into this object, if all before it are scalars.
    #[inline(always)]
    pub(crate) fn likely_member(self, position: u32) -> Option<Self> {
        let member = self.snapshot.node(self.index + 1 + position)?;
        (member.slot().parent == self.index && member.replacement().is_none()).then_some(member)
    }

    /// Most keys differ in length, and that shows without a look at the text.
    #[inline(always)]
    pub(crate) fn has_key(self, key: &str) -> bool {
        let text = self.snapshot.frozen.text();
        let range = slot::key_range(self.slots(), text, self.index as usize);
        range.end.wrapping_sub(range.start) == key.len()
            && text.as_bytes()[range.start..][..key.len()] == *key.as_bytes()
    }

    /// The item of a list at `index`. Costs O(log items), and one look if the items are of a size.
    #[inline]
    pub fn at(self, index: usize) -> Option<Self> {
        let last = self
            .last()
            .filter(|last| self.kind() == Kind::Array && index < last.rank())?;
        // The item lies between two known ones. Guessing by proportion and halving take turns.
        let (mut low, mut high, mut is_guessing) = (self.at_index(self.index + 1), last, true);
        loop {
            let (before, after) = (index + 1 - low.rank(), high.rank() - index - 1);
            match (before, after) {
                (0, _) => return Some(low),
                (_, 0) => return Some(high),
                (1, _) => return Some(self.at_index(low.end())),
                _ => {}
            }
            let (start, slots) = (low.end(), u64::from(high.index - low.end()));
            let offset = if is_guessing {
                slots * (2 * before as u64 - 1) / (2 * (before + after - 1) as u64)
            } else {
                slots / 2
            };
            let item = self.child_around(start + offset as u32);
            *(if item.rank() <= index + 1 {
                &mut low
            } else {
                &mut high
            }) = item;
            is_guessing = !is_guessing;
        }
    }

    /// The value at a JSON Pointer below this one.
    pub fn pointer(self, pointer: &str) -> Option<Self> {
        pointer::segments(pointer)?.try_fold(self, |node, segment| match node.kind() {
            Kind::Array => node.at(pointer::index(&segment)?),
            _ => node.get(&segment),
        })
    }

    /// The JSON Pointer from the snapshot's root to this value.
    pub fn path(self) -> String {
        pointer::of_slot(
            self.slots(),
            self.snapshot.frozen.text(),
            self.snapshot.view.root,
            self.index,
        )
    }

    /// Reads the value as a `T`, which may borrow its strings.
    pub fn deserialize<T: serde::Deserialize<'a>>(self) -> Result<T, DeserializeError> {
        T::deserialize(self).map_err(|error| error.at(self))
    }

    /// An owned snapshot of this value alone. Costs a reference count.
    pub fn to_snapshot(self) -> Snapshot {
        self.snapshot.rooted_at(self.index)
    }

    #[inline]
    pub(crate) fn index(self) -> u32 {
        self.index
    }

    /// The index after this value's subtree.
    #[inline]
    pub(crate) fn end(self) -> u32 {
        self.slot().end(self.index).min(self.snapshot.len())
    }

    /// How many values this one is made of, itself included.
    #[cfg(feature = "schema")]
    pub(crate) fn size(self) -> usize {
        (self.end() - self.index) as usize
    }

    /// About how many bytes of JSON it is, with its key.
    #[cfg(feature = "ask")]
    pub(crate) fn bytes(self) -> usize {
        const PUNCTUATION: usize = 5;
        let (slots, text) = (self.slots(), self.snapshot.frozen.text());
        slot::text_end(slots, text, self.end() as usize - 1) - self.slot().start as usize
            + PUNCTUATION * self.size()
    }

    /// Whether the value at the tape index `index` is this one, or inside it.
    #[cfg(feature = "ask")]
    pub(crate) fn holds(self, index: u32) -> bool {
        (self.index..self.end()).contains(&index)
    }

    /// The place among its parent's children, from one.
    #[inline]
    pub(crate) fn rank(self) -> usize {
        self.slot().rank() as usize
    }

    /// The container that holds this value, unless it is the root of its snapshot.
    #[inline]
    pub fn parent(self) -> Option<Self> {
        (self.index != self.snapshot.view.root).then(|| self.at_index(self.slot().parent))
    }

    /// Tells the values of all tapes apart.
    #[cfg(feature = "schema")]
    pub(crate) fn id(self) -> (u64, u32) {
        (self.snapshot.frozen.id(), self.index)
    }

    /// Whether this is the same value as `earlier`, at the same moment or a later one.
    #[inline]
    pub(crate) fn continues(self, earlier: Node<'_>) -> bool {
        self.index == earlier.index && self.snapshot.continues(earlier.snapshot)
    }

    /// Whether anything has been written or closed since `earlier`, which this value continues.
    #[inline]
    pub(crate) fn has_grown_since(self, earlier: Node<'_>) -> bool {
        !earlier.is_done() && self.snapshot.moment() != earlier.snapshot.moment()
    }

    /// Stricter than `==`: the order of members and the digits of numbers count.
    pub(crate) fn is_written_as(self, other: Node<'_>) -> bool {
        let is_same = |(own, other): (Node<'_>, Node<'_>)| {
            own.key_bytes() == other.key_bytes() && own.is_written_as(other)
        };
        self.kind() == other.kind()
            && if self.kind().is_container() {
                self.len() == other.len() && self.children().zip(other.children()).all(is_same)
            } else {
                self.text() == other.text()
            }
    }

    /// The root of the snapshot that this value is in.
    pub(crate) fn root(self) -> Self {
        self.at_index(self.snapshot.view.root)
    }

    /// The children of this container from the one at the tape index `next`.
    #[inline]
    pub(crate) fn children_from(self, next: u32) -> Children<'a> {
        Children {
            next,
            ..self.children()
        }
    }

    /// The later member with the same key, which readers see instead of this one.
    #[inline]
    pub(crate) fn replacement(self) -> Option<Self> {
        self.snapshot.node(self.slot().replaced_by())
    }

    /// See [`Tape::mark_respelled`](super::Tape::mark_respelled).
    #[cfg(feature = "schema")]
    pub(crate) fn is_respelled(self) -> bool {
        self.slot().replaced_by() == slot::RESPELLED
    }

    /// A scalar's text: a string's characters, or the JSON of any other.
    #[inline]
    pub(crate) fn text(self) -> &'a str {
        let text = self.snapshot.frozen.text();
        &text[self.slot().split() as usize..slot::text_end(self.slots(), text, self.index as usize)]
    }

    /// For looking at a scalar without paying to check character boundaries.
    #[inline]
    pub(crate) fn text_bytes(self) -> &'a [u8] {
        let text = self.snapshot.frozen.text();
        let end = slot::text_end(self.slots(), text, self.index as usize);
        &text.as_bytes()[self.slot().split() as usize..end]
    }

    /// The key, or `""` if there is none.
    #[inline]
    pub(crate) fn key_text(self) -> &'a str {
        let text = self.snapshot.frozen.text();
        &text[slot::key_range(self.slots(), text, self.index as usize)]
    }

    /// For comparing keys without paying to check character boundaries.
    #[inline]
    pub(crate) fn key_bytes(self) -> &'a [u8] {
        let text = self.snapshot.frozen.text();
        &text.as_bytes()[slot::key_range(self.slots(), text, self.index as usize)]
    }

    /// The members, at any depth, that repeat a key with another value.
    #[cfg(feature = "schema")]
    pub(crate) fn conflicts(self) -> impl Iterator<Item = Self> {
        // Every repeated key starts a revision.
        let end = if self.snapshot.revision() == 0 {
            0
        } else {
            self.end()
        };
        (self.index + 1..end).filter_map(move |index| {
            let earlier = self.at_index(index);
            earlier.replacement().filter(|&later| later != earlier)
        })
    }
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        let (a, b) = (*self, *other);
        a.kind() == b.kind()
            && (!a.kind().is_container() || a.len() == b.len())
            && match a.kind() {
                Kind::Number => Number::new(a.text()) == Number::new(b.text()),
                Kind::Array => a.children().eq(b.children()),
                Kind::Object if a.members().zip(b.members()).all(|(a, b)| a.0 == b.0) => {
                    a.children().eq(b.children())
                }
                Kind::Object => {
                    let others: hashbrown::HashMap<_, _> = b.members().collect();
                    a.members()
                        .all(|(key, value)| others.get(key) == Some(&value))
                }
                _ => a.text() == b.text(),
            }
    }
}

/// The iterator of [`Node::children`].
#[derive(Clone)]
pub struct Children<'a> {
    snapshot: &'a Snapshot,
    next: u32,
    end: u32,
}

impl<'a> Iterator for Children<'a> {
    type Item = Node<'a>;

    #[inline]
    fn next(&mut self) -> Option<Node<'a>> {
        while self.next < self.end {
            let node = Node {
                snapshot: self.snapshot,
                index: self.next,
            };
            self.next = node.slot().end(node.index);
            if node.replacement().is_none() {
                return Some(node);
            }
        }
        None
    }
}

/// The iterator of [`Node::members`].
#[derive(Clone)]
pub struct Members<'a>(Children<'a>);

impl<'a> Iterator for Members<'a> {
    type Item = (&'a str, Node<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().map(|node| (node.key_text(), node))
    }
}
