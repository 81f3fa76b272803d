//! The tape: values appended in document order, and frozen prefixes of it to read.

mod buffer;
mod de;
mod node;
mod number;
mod padded;
pub(crate) mod pointer;
mod slot;
mod snapshot;
mod tape;
mod write;

pub(crate) use buffer::BLOCK;
pub use de::DeserializeError;
pub(crate) use de::Key;
pub use node::{Children, Members, Node};
pub use number::Number;
pub(crate) use padded::push_padded;
pub use slot::Kind;
#[cfg(feature = "schema")]
pub(crate) use snapshot::Progress;
pub use snapshot::Snapshot;
pub(crate) use tape::Tape;
pub use write::Quoted;
