//! One document: the grammar and its repairs.

pub(crate) mod backslashes;
mod comments;
pub(crate) mod escape;
pub(crate) mod grammar;
pub(crate) mod keys;
mod neighbours;
pub(crate) mod quotes;
pub(crate) mod scan;
pub(crate) mod strings;
pub(crate) mod syntax;
mod tex;
pub(crate) mod tolerance;
mod unescape;
pub(crate) mod words;
