//! The reply so far, as one piece of text.
//!
//! Keeping it whole means that a token cut by a chunk, or a guess that needs later bytes, simply
//! waits where it starts.

use super::cursor::Cursor;
use crate::value::push_padded;

/// A piece of a reply: a string, or bytes that may end inside a character.
pub trait Chunk {
    #[doc(hidden)]
    fn piece(&self) -> Piece<'_>;
}

#[doc(hidden)]
pub enum Piece<'a> {
    Text(&'a str),
    Bytes(&'a [u8]),
}

impl<'a> Piece<'a> {
    #[inline]
    pub(crate) fn as_bytes(&self) -> &'a [u8] {
        match self {
            Piece::Text(text) => text.as_bytes(),
            Piece::Bytes(bytes) => bytes,
        }
    }
}

macro_rules! chunks {
    ($variant:ident: $($type:ty),*) => {$(
        impl Chunk for $type {
            #[inline]
            fn piece(&self) -> Piece<'_> {
                Piece::$variant(self)
            }
        }
    )*};
}

chunks!(Text: str, String, Box<str>, std::borrow::Cow<'_, str>);
chunks!(Bytes: [u8], Vec<u8>);
#[cfg(feature = "schema")]
chunks!(Bytes: bytes::Bytes);

impl<const N: usize> Chunk for [u8; N] {
    fn piece(&self) -> Piece<'_> {
        Piece::Bytes(self)
    }
}

impl<C: Chunk + ?Sized> Chunk for &C {
    #[inline]
    fn piece(&self) -> Piece<'_> {
        (**self).piece()
    }
}

/// Turns bytes that are cut anywhere into text.
#[derive(Default)]
pub(crate) struct Utf8 {
    /// The start of a character whose rest has not come.
    held: Vec<u8>,
}

pub(crate) struct NotUtf8;

impl Utf8 {
    #[inline]
    pub fn is_mid_character(&self) -> bool {
        !self.held.is_empty()
    }

    /// Passes on all text up to the end of `bytes`, or up to the first byte that is not UTF-8.
    pub fn decode(&mut self, mut bytes: &[u8], mut text: impl FnMut(&str)) -> Result<(), NotUtf8> {
        while let (true, [next, rest @ ..]) = (self.is_mid_character(), bytes) {
            self.held.push(*next);
            bytes = rest;
            match str::from_utf8(&self.held) {
                Ok(character) => {
                    text(character);
                    self.held.clear();
                }
                Err(error) if error.error_len().is_some() => return Err(NotUtf8),
                Err(_) => {}
            }
        }
        let error = match simdutf8::compat::from_utf8(bytes) {
            Ok(whole) => {
                text(whole);
                return Ok(());
            }
            Err(error) => error,
        };
        let (valid, rest) = bytes.split_at(error.valid_up_to());
        text(simdutf8::basic::from_utf8(valid).map_err(|_| NotUtf8)?);
        if error.error_len().is_some() {
            return Err(NotUtf8);
        }
        self.held.extend_from_slice(rest);
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Input {
    /// The text, then NULs. They end every run that `scan` looks for, so scans need no other check for the end.
    padded: String,
    len: usize,
    pub ended: bool,
}

impl Input {
    #[inline(always)]
    pub fn push(&mut self, text: &str) {
        push_padded(&mut self.padded, self.len, text);
        self.len += text.len();
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn text(&self) -> &str {
        &self.padded[..self.len]
    }

    #[inline]
    pub fn padded(&self) -> &str {
        &self.padded
    }

    pub fn cursor(&self, pos: usize) -> Cursor<'_> {
        Cursor {
            text: self.text(),
            pos,
            ended: self.ended,
        }
    }

    pub fn into_text(mut self) -> String {
        self.padded.truncate(self.len);
        self.padded
    }
}
