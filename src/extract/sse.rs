//! A live stream as one body of server-sent events, for a browser.

use std::convert::Infallible;
use std::fmt::Write;

use bytes::Bytes;
use futures::{Stream, StreamExt};
use serde_json::{Value, json};

use crate::{Error, Event, FollowUpKind, Live, Quoted, Snapshot};

/// Writes events as the body that `docs/browser.md` describes. It does no I/O.
///
/// Of an error it writes only the kind, and the kind and place of each problem, since any
/// message may quote a prompt, a check or the provider.
#[derive(Clone, Debug, Default)]
pub struct SseWriter {
    sent: Snapshot,
}

impl SseWriter {
    /// The next piece of the body, unless `event` adds nothing to it.
    pub fn write<T>(&mut self, event: &Event<T>) -> Option<Bytes> {
        let (name, data) = match event {
            Event::Partial(partial) => return self.patches(partial),
            Event::Fault(_) => return None,
            Event::Reasoning(more) => ("reasoning", Quoted(more).to_string()),
            Event::Retry(retry) => {
                let data = json!({"attempt": retry.attempt, "error": outline(&retry.error)});
                ("retry", data.to_string())
            }
            Event::FollowUp(follow_up) => {
                let name = match follow_up.kind {
                    FollowUpKind::Mend => "mend",
                    FollowUpKind::Continue => "continue",
                };
                let (attempt, error) = (follow_up.attempt, outline(&follow_up.error));
                let data = json!({"attempt": attempt, "error": error, "places": follow_up.places});
                (name, data.to_string())
            }
            Event::Done(outcome) => match &**outcome {
                Ok(_) => ("done", "{}".into()),
                Err(error) => ("failed", json!({"error": outline(error)}).to_string()),
            },
        };
        Some(format!("event: {name}\ndata: {data}\n\n").into())
    }

    fn patches(&mut self, partial: &Snapshot) -> Option<Bytes> {
        let earlier = std::mem::replace(&mut self.sent, partial.clone());
        let patches = partial.patches_since(&earlier);
        let (first, rest) = patches.split_first()?;
        let mut event = String::with_capacity(128);
        write!(event, "event: patches\ndata: [{first}").ok()?;
        rest.iter()
            .try_for_each(|patch| write!(event, ",{patch}"))
            .ok()?;
        Some((event + "]\n\n").into())
    }

    /// The body for all of `events`.
    pub(super) fn body<T>(
        events: impl Stream<Item = Event<T>> + Unpin,
    ) -> impl Stream<Item = Result<Bytes, Infallible>> + Unpin {
        let mut writer = Self::default();
        events.filter_map(move |event| std::future::ready(writer.write(&event).map(Ok)))
    }
}

fn outline(error: &Error) -> Value {
    let problems = error.problems().iter();
    let problems = problems.map(|problem| json!({"kind": problem.kind, "path": problem.path}));
    json!({"kind": error.kind().as_str(), "problems": Value::from_iter(problems)})
}

impl<T> Live<'_, T> {
    /// The whole stream as a `text/event-stream` body for the JavaScript client: patches, reasoning,
    /// retries, mends and the outcome. It holds no prompt, key or provider's message.
    ///
    /// ```
    /// use axum::{body::Body, http::header::CONTENT_TYPE, response::IntoResponse};
    ///
    /// fn respond(live: jsondrip::Live<'static, Vec<String>>) -> impl IntoResponse {
    ///     ([(CONTENT_TYPE, "text/event-stream")], Body::from_stream(live.sse()))
    /// }
    /// ```
    pub fn sse(self) -> impl Stream<Item = Result<Bytes, Infallible>> + Unpin {
        SseWriter::body(self.events())
    }
}

#[cfg(feature = "ask")]
impl<T> crate::Throttled<Live<'_, T>> {
    /// See [`Live::sse`].
    pub fn sse(self) -> impl Stream<Item = Result<Bytes, Infallible>> + Unpin {
        SseWriter::body(self.stream.events().throttle(self.interval))
    }
}
