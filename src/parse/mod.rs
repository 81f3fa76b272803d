//! The resumable parser: finding JSON in a reply, and repairing it.

mod choose;
mod cursor;
mod document;
pub(crate) mod escape;
mod fault;
mod finder;
mod grammar;
mod input;
mod keys;
mod options;
mod parser;
mod prose;
mod repair;
mod scan;
mod settle;
mod strings;
mod tolerance;
mod words;

pub use document::Document;
pub use input::Chunk;
pub use options::Options;
pub use parser::{Parser, parse_partial};
pub use repair::{Place, Repair, RepairKind};
#[cfg(feature = "schema")]
pub(crate) use {
    choose::{AnyDocument, Judge, ambiguous},
    fault::too_long,
    input::{Piece, Utf8},
    parser::parse_whole,
    prose::{REASONING_ENDS, REASONING_STARTS},
    scan::is_number,
};
