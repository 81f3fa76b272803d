//! The public streams, and the retry loop.

#[cfg(feature = "ask")]
mod ask;
mod items;
mod judges;
mod live;
mod narrator;
mod packing;
mod plain;
mod push;
mod reader;
mod reading;
mod report;
mod sse;
#[cfg(feature = "ask")]
mod throttle;
mod tracker;

pub use items::{IndexedItems, Item, Items};
pub use live::{Event, Events, FollowUp, Live, Retry};
pub use push::ReplyReader;
#[cfg(feature = "eventsource")]
pub use reader::from_events;
pub use reader::{Reader, from_body, from_str, from_text};
pub use report::{Answer, Attempt, Change, FollowUpKind, Report, StepDown};
pub use sse::SseWriter;
#[cfg(feature = "ask")]
pub use {
    ask::{
        Agent, Call, Calls, Conversation, Extractor, Feedback, History, IntoProblems, KeptItems,
        PartialCall, Question, Shape, Turn, TurnEvent, TurnStream,
    },
    throttle::Throttled,
};
