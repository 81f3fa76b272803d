//! Appending a token to a string, faster than `push_str` can.
//!
//! A token has a few bytes, a different number each time. `memcpy` branches on that number and
//! writes in pieces, and a vector load of those pieces must wait until they have reached the cache.
//! So a short token is put together in a register with no branch, and written as one vector.

#![allow(unsafe_code)]

use std::hint::select_unpredictable;

use wide::u64x2;

use super::BLOCK;

const WORD: usize = size_of::<u64>();

/// Appends `piece` after the first `len` bytes of `text`, and then at least a [`BLOCK`] of NULs.
#[inline(always)]
pub(crate) fn push_padded(text: &mut String, len: usize, piece: &str) {
    const ROOM: usize = size_of::<u64x2>() + BLOCK;
    text.truncate(len);
    if !(1..=WORD).contains(&piece.len()) || text.capacity() - text.len() < ROOM {
        return push_any(text, piece);
    }
    let vectors = [
        u64x2::from([word(piece.as_bytes()).to_le(), 0]),
        u64x2::ZERO,
        u64x2::ZERO,
    ];
    // SAFETY: there is room for the vectors, and they hold the bytes of a `str` and then NULs.
    unsafe {
        let bytes = text.as_mut_vec();
        bytes
            .as_mut_ptr()
            .add(bytes.len())
            .cast::<[u64x2; ROOM / size_of::<u64x2>()]>()
            .write_unaligned(vectors);
        bytes.set_len(bytes.len() + ROOM);
    }
}

#[inline(never)]
fn push_any(text: &mut String, piece: &str) {
    const PADDING: &str = match str::from_utf8(&[0; BLOCK]) {
        Ok(padding) => padding,
        Err(_) => unreachable!(),
    };
    if text.capacity() - text.len() < piece.len() + 2 * BLOCK {
        text.reserve((piece.len() + 2 * BLOCK).max(512));
    }
    text.push_str(piece);
    text.push_str(PADDING);
}

/// One to eight bytes as a little-endian word. Its parts overlap, so that every length takes one path.
#[inline(always)]
fn word(bytes: &[u8]) -> u64 {
    let byte = |at: usize| u64::from(bytes[at]) << (8 * at);
    let halves = select_unpredictable(bytes.len() >= 4, bytes, &[0; 4]);
    let half = |four: Option<&[u8; 4]>| four.map_or(0, |four| u64::from(u32::from_le_bytes(*four)));
    let (first, last) = (half(halves.first_chunk()), half(halves.last_chunk()));
    byte(0)
        | byte(bytes.len() / 2)
        | byte(bytes.len() - 1)
        | first
        | last << (8 * halves.len().saturating_sub(4))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_length_is_appended_whole_and_padded() {
        let (mut text, mut plain) = (String::new(), String::new());
        for len in (0..20).cycle().take(200) {
            let piece = &"abcdefghijklmnopqrst"[..len];
            super::push_padded(&mut text, plain.len(), piece);
            plain.push_str(piece);
            let padding = text.strip_prefix(&plain).unwrap();
            assert!(padding.len() >= super::BLOCK && padding.bytes().all(|byte| byte == 0));
        }
    }
}
