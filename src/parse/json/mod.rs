//! One document: the grammar and its repairs.

mod comments;
pub(crate) mod escape;
pub(crate) mod grammar;
pub(crate) mod keys;
pub(crate) mod quotes;
pub(crate) mod scan;
pub(crate) mod strings;
pub(crate) mod syntax;
pub(crate) mod tolerance;
pub(crate) mod words;
