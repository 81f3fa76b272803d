//! The pieces of a reply that another client has decoded.

use super::{Finish, ToolCall, Usage};

/// A piece of a reply, from a client that has already decoded its provider's protocol.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delta {
    /// More of the text.
    Text(String),
    /// More reasoning.
    Reasoning(String),
    /// More of the model's words in declining.
    Refusal(String),
    /// A call starts, perhaps with some or all of its arguments.
    ToolCall(ToolCall),
    /// More of the latest call's arguments.
    Arguments(String),
    /// A piece of one of several calls, which may interleave. The id and the name may be empty after its first piece.
    CallPiece {
        /// The provider's number for the call.
        index: u32,
        /// What this piece has of the call.
        piece: ToolCall,
    },
    /// The counts so far.
    Usage(Usage),
    /// The name of the model that is answering.
    Model(String),
    /// The model is still thinking, though it shows nothing of that.
    KeepAlive,
    /// How the reply ends. A stream that ends without one was cut off.
    Finish(Finish),
}
