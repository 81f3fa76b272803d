//! Providers: framing, the protocols, and sending.

// Requests are written whether or not anything is there to send them.
#![cfg_attr(not(feature = "http"), allow(dead_code))]

mod decoder;
#[cfg(feature = "http")]
mod endpoint;
pub(crate) mod failure;
pub mod framing;
#[cfg(feature = "http")]
mod http;
mod message;
#[cfg(feature = "http")]
pub(crate) mod model;
mod protocol;
#[cfg(feature = "http")]
mod rejection;
mod reply;
pub(crate) mod request;
pub(crate) mod rewrite;
#[cfg(feature = "http")]
pub(crate) mod secrets;
pub(crate) mod source;
mod stencil;

pub use decoder::Decoder;
pub use failure::ProviderError;
pub use message::{Message, Prompt, Role};
pub use protocol::{Protocol, Sniffed};
pub use reply::{Bodies, Finish, Reply, ToolCall, Usage};
pub use source::{Delta, StreamItem};
#[cfg(feature = "http")]
pub use {
    http::Provider,
    model::{Model, Response, Scripted},
    request::{Format, Request, Tool},
};
