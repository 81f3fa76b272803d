//! The resumable parser: finding JSON in a reply, and repairing it.

mod cursor;
mod document;
mod find;
mod input;
pub(crate) mod json;
mod options;
mod parser;
mod repair;
mod rules;

pub use document::Document;
pub use input::Chunk;
pub use options::Options;
pub use parser::{Parser, parse_partial};
pub use repair::{Place, Repair, RepairKind};
#[cfg(feature = "schema")]
pub(crate) use {
    cursor::{Ahead, Cursor},
    find::candidate::{AnyDocument, Judge},
    find::choose::ambiguous,
    find::markers,
    input::{Piece, Utf8},
    json::scan::is_number,
    json::syntax::too_long,
    parser::parse_whole,
};
