//! The public streams, and the retry loop.

#[cfg(feature = "http")]
mod ask;
mod items;
mod live;
mod plain;
mod plan;
mod reader;
mod reading;
mod report;
#[cfg(feature = "http")]
mod throttle;
mod tracker;

pub use items::{Item, Items};
pub use live::{Event, Events, Live, Retry};
#[cfg(feature = "eventsource")]
pub use reader::from_events;
pub use reader::{Reader, from_body, from_str, from_text};
pub use report::{Answer, Attempt, Report};
#[cfg(feature = "http")]
pub use {
    ask::{Extractor, Feedback, History, Mode, Shape},
    throttle::Throttled,
};
