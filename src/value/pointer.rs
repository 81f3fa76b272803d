//! JSON Pointers (RFC 6901).

use std::borrow::Cow;
use std::fmt::Write;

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
    segment.parse().ok().filter(|_| segment == "0" || !segment.starts_with(['0', '+']))
}

pub(crate) fn push_key(pointer: &mut String, key: &str) {
    pointer.push('/');
    for c in key.chars() {
        match c {
            '~' => pointer.push_str("~0"),
            '/' => pointer.push_str("~1"),
            c => pointer.push(c),
        }
    }
}

pub(crate) fn push_index(pointer: &mut String, index: usize) {
    write!(pointer, "/{index}").expect("a String takes any text");
}

/// The pointer from `root` to the slot at `index`.
pub(super) fn of_slot(slots: &[Slot], text: &str, root: u32, index: u32) -> String {
    let below_root = |index: u32| Some(index as usize).filter(|_| index != root && index != NONE);
    let chain: Vec<usize> = std::iter::successors(below_root(index), |&at| below_root(slots[at].parent)).collect();
    let mut pointer = String::new();
    for &at in chain.iter().rev() {
        match slots[slots[at].parent as usize].kind() {
            Kind::Array => push_index(&mut pointer, slots[at].rank() as usize - 1),
            _ => push_key(&mut pointer, &text[slot::key_range(slots, text, at)]),
        }
    }
    pointer
}
