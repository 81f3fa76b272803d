//! JSON Pointers (RFC 6901).

use std::borrow::Cow;

use smallvec::SmallVec;

use super::slot::{self, Kind, NONE, Slot};

/// The unescaped segments, or `None` if this is no pointer.
pub(crate) fn segments(pointer: &str) -> Option<impl Iterator<Item = Cow<'_, str>>> {
    let mut segments = pointer.split('/');
    (segments.next() == Some("")).then(|| {
        segments.map(|segment| match segment.contains('~') {
            true => Cow::Owned(segment.replace("~1", "/").replace("~0", "~")),
            false => Cow::Borrowed(segment),
        })
    })
}

/// The list index that a segment spells.
pub(crate) fn index(segment: &str) -> Option<usize> {
    segment
        .parse()
        .ok()
        .filter(|_| segment == "0" || !segment.starts_with(['0', '+']))
}

#[inline(always)]
pub(crate) fn push_key(pointer: &mut String, key: &str) {
    pointer.push('/');
    if key.bytes().any(|byte| byte == b'~' || byte == b'/') {
        push_escaped(pointer, key);
    } else {
        pointer.push_str(key);
    }
}

#[cold]
fn push_escaped(pointer: &mut String, key: &str) {
    pointer.push_str(&key.replace('~', "~0").replace('/', "~1"));
}

#[inline]
pub(crate) fn push_index(pointer: &mut String, index: usize) {
    pointer.push('/');
    pointer.push_str(index.format_into(&mut core::fmt::NumBuffer::new()));
}

/// The pointer from `root` to the slot at `index`.
pub(super) fn of_slot(slots: &[Slot], text: &str, root: u32, index: u32) -> String {
    let (mut chain, mut at) = (SmallVec::<u32, 16>::new(), index);
    while at != root && at != NONE {
        chain.push(at);
        at = slots[at as usize].parent;
    }
    let mut pointer = String::with_capacity(16 * chain.len());
    for at in chain.iter().rev().map(|&at| at as usize) {
        match slots[slots[at].parent as usize].kind() {
            Kind::Array => push_index(&mut pointer, slots[at].rank() as usize - 1),
            _ => push_key(&mut pointer, &text[slot::key_range(slots, text, at)]),
        }
    }
    pointer
}
