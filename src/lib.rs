//! Structured output from language models: live partial values, validation and retries.
//!
//! | To do this | Use |
//! | --- | --- |
//! | Parse JSON as it streams, with no I/O and no runtime | [`Parser`], [`parse_partial`] |
//! | Get a validated value out of a whole reply | [`from_str`] |
//! | Follow someone else's stream as partial values | [`from_text`], [`from_body`], [`Reader`] |
//! | The same with no stream: push text, bytes or deltas in | [`ReplyReader`] |
//! | Ask a model, validate, and ask again | [`Extractor`], [`Provider`], [`Model`] |
//! | Let a model call your tools, turn by turn | [`Agent`], [`Conversation`] |
//! | Send an image or a PDF | [`Part::file`] |
//! | Draw a value while it fills in | [`Streamable`], [`Live::items`], [`Snapshot::patches_since`] |
//! | Send a live value to a browser | [`Live::sse`] |
//!
//! ```
//! # #[cfg(all(feature = "http", feature = "derive"))]
//! # #[tokio::main] async fn main() -> Result<(), jsondrip::Error> {
//! use futures::StreamExt;
//! use jsondrip::{Extractor, Streamable};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema, Streamable)]
//! struct Movie { title: String, year: u16 }
//!
//! # let provider = jsondrip::Scripted::new([r#"{"title": "Heat", "year": 1995}"#]);
//! let mut live = Extractor::<Movie>::new(provider).stream("Recommend a thriller");
//! while let Some(partial) = live.next().await {
//!     println!("{:?}", partial.view().title()); // Pending, Streaming("He"), Done("Heat")
//! }
//! assert_eq!(live.finish().await?.value.year, 1995);
//! # Ok(()) }
//! # #[cfg(not(all(feature = "http", feature = "derive")))] fn main() {}
//! ```
//!
//! # Features
//!
//! | Feature | Default | Adds |
//! | --- | --- | --- |
//! | `derive` | yes | `#[derive(Streamable)]` |
//! | `schema` | yes | Validation, coercion, the streams and the protocol decoders. Turns on `preserve_order` in serde_json and schemars, since the order of fields decides what a model writes first. |
//! | `ask` | yes | `Extractor` with a `Model` of your own, and throttling, on tokio's timer |
//! | `http` | yes | `Provider`, on reqwest |
//! | `sigv4` | no | `Provider::sigv4`, for Bedrock with AWS credentials |
//! | `eventsource` | no | Streams of `eventsource_stream::Event` as input |

#![deny(unsafe_code)]

mod error;
#[cfg(feature = "schema")]
mod extract;
mod parse;
mod partial;
mod problem;
#[cfg(feature = "schema")]
mod provider;
#[cfg(feature = "schema")]
mod schema;
mod value;

pub use error::{Error, ErrorKind, Position};
#[cfg(feature = "eventsource")]
pub use extract::from_events;
#[cfg(feature = "derive")]
pub use jsondrip_derive::Streamable;
pub use parse::{Chunk, Document, Options, Parser, Place, Repair, RepairKind, parse_partial};
#[doc(hidden)]
pub use partial::support as __private;
pub use partial::{Field, Lazy, ListView, MapView, OrDefault, Partial, Patch, Streamable, Update};
pub use problem::{Problem, ProblemKind};
#[cfg(all(fuzzing, feature = "schema"))]
#[doc(hidden)]
pub use provider::framing::events as __framed_events;
#[cfg(feature = "http")]
pub use provider::{HookError, Outgoing, Provider};
pub use value::{Children, DeserializeError, Kind, Members, Node, Number, Quoted, Snapshot};
#[cfg(feature = "ask")]
pub use {
    extract::{
        Agent, Call, Calls, Conversation, Extractor, Feedback, History, IntoProblems, KeptItems,
        PartialCall, Question, Shape, Throttled, Turn, TurnEvent, TurnStream,
    },
    provider::{Format, Model, Request, Response, Scripted, Tool},
};
#[cfg(feature = "schema")]
pub use {
    extract::{
        Answer, Attempt, Change, Event, Events, FollowUp, FollowUpKind, IndexedItems, Item, Items,
        Live, Reader, ReplyReader, Report, Retry, SseWriter, StepDown, from_body, from_str,
        from_text,
    },
    provider::{
        Bodies, Content, Decoder, Delta, Extra, Finish, Media, MediaKind, Message, Mode, Part,
        Prompt, Protocol, ProviderError, ReasoningEffort, Reply, Role, Sniffed, StreamItem,
        ToolCall, ToolResult, Usage,
    },
    schema::{Fault, Schema},
};

/// Compiles the code in the README and the manual.
#[cfg(all(doctest, feature = "derive", feature = "http"))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/getting-started.md")]
#[doc = include_str!("../docs/live-uis.md")]
#[doc = include_str!("../docs/providers.md")]
#[doc = include_str!("../docs/retries.md")]
#[doc = include_str!("../docs/mending.md")]
#[doc = include_str!("../docs/attachments.md")]
#[doc = include_str!("../docs/agents.md")]
#[doc = include_str!("../docs/browser.md")]
struct Manual;
