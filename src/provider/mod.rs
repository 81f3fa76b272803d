//! Providers: messages, the protocols, and sending. Only `http`, `client` and `rejection` do I/O.

// Requests are written whether or not anything is there to send them.
#![cfg_attr(not(feature = "http"), allow(dead_code))]

mod aws_frame;
mod body;
mod calls;
#[cfg(feature = "http")]
mod client;
mod decoder;
mod delta;
#[cfg(feature = "http")]
mod endpoint;
pub(crate) mod failure;
pub mod framing;
#[cfg(feature = "http")]
mod http;
mod media;
mod message;
#[cfg(feature = "ask")]
pub(crate) mod model;

#[cfg(feature = "http")]
mod outgoing;
mod preset;
pub(crate) mod protocol;
pub(crate) mod receiver;
#[cfg(feature = "http")]
mod rejection;
mod reply;
pub(crate) mod request;
pub(crate) mod rewrite;
#[cfg(feature = "ask")]
mod scripted;
#[cfg(feature = "http")]
mod secrets;
#[cfg(feature = "sigv4")]
mod sigv4;
pub(crate) mod source;
mod stencil;
mod usage;
mod writer;

pub use decoder::Decoder;
pub use delta::Delta;
pub use failure::ProviderError;
pub use media::{Media, MediaKind};
pub use message::{Content, Extra, Message, Part, Prompt, Role, ToolResult};
pub use protocol::{Protocol, Sniffed};
pub use reply::{Bodies, Finish, Reply, ToolCall};
pub use request::{Mode, ReasoningEffort};
pub use source::StreamItem;
pub use usage::Usage;
#[cfg(feature = "http")]
pub use {
    http::Provider,
    outgoing::{HookError, Outgoing},
};
#[cfg(feature = "ask")]
pub use {
    model::{Model, Response},
    request::{Format, Request, Tool},
    scripted::Scripted,
};
