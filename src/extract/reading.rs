//! Reading one reply from its first byte to its verdict.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use super::plan::Plan;
use super::tracker::Tracker;
use crate::parse::too_long;
use crate::provider::failure::ProviderError;
use crate::provider::source::Source;
use crate::value::Snapshot;
use crate::{Attempt, Document, Error, ErrorKind, Finish, Reply};

pub(super) struct Reading<'a> {
    source: Box<dyn Source + 'a>,
    reply: Reply,
    pub tracker: Tracker,
    /// How many bytes to read past a fault before giving the reply up. `None` reads to the end.
    grace: Option<usize>,
    has_ended: bool,
    stopped_early: bool,
}

pub(super) enum Step {
    Changed(Snapshot),
    Fault,
    Ended,
}

/// A reply that is over.
pub(super) struct Ended {
    pub attempt: Attempt,
    pub outcome: Result<Document, Error>,
}

impl<'a> Reading<'a> {
    pub fn new(
        source: Box<dyn Source + 'a>,
        plan: Arc<Plan>,
        grace: Option<usize>,
        last_revision: Option<u32>,
    ) -> Box<Self> {
        let tracker = Tracker::new(plan, last_revision);
        Box::new(Self {
            source,
            reply: Reply::default(),
            tracker,
            grace,
            has_ended: false,
            stopped_early: false,
        })
    }

    #[inline]
    pub fn poll_step(&mut self, cx: &mut Context<'_>) -> Poll<Step> {
        loop {
            if std::mem::take(&mut self.tracker.has_new_fault) {
                return Poll::Ready(Step::Fault);
            }
            if self.has_ended {
                return Poll::Ready(Step::Ended);
            }
            self.has_ended = !ready!(self.source.poll_step(cx, &mut self.reply));
            self.tracker.feed(&self.reply);
            let limit = self.tracker.plan.options.max_reply_bytes;
            if self.tracker.limit.is_some() || self.reply.size > limit {
                self.tracker.limit.get_or_insert_with(|| too_long(limit));
                self.has_ended = true;
            }
            let is_doomed = self.grace.is_some_and(|grace| {
                self.tracker
                    .bytes_past_fault()
                    .is_some_and(|past| past >= grace)
            });
            if is_doomed && !self.has_ended && self.reply.finish == Finish::Incomplete {
                (self.has_ended, self.stopped_early) = (true, true);
            }
            if let Some(snapshot) = self.tracker.take_change() {
                return Poll::Ready(Step::Changed(snapshot));
            }
        }
    }

    /// Closes the source, and judges the reply.
    pub fn conclude(self: Box<Self>) -> Ended {
        let Self {
            source,
            reply,
            mut tracker,
            stopped_early,
            ..
        } = *self;
        drop(source);
        let shown = tracker.shown();
        let outcome = match tracker.limit.take() {
            Some(limit) => Err(limit),
            None if stopped_early => Err(tracker.explain(Error::new(
                ErrorKind::Invalid,
                "the reply was stopped at a fault",
            ))),
            None if reply.finish.is_normal() => tracker.conclude(&reply),
            None if tracker.fault().is_some() => Err(tracker.explain(abnormal_end(&reply))),
            None => Err(abnormal_end(&reply)),
        };
        let outcome = outcome.map_err(|error| {
            if error.partial().root().is_none() {
                error.with_partial(shown)
            } else {
                error
            }
        });
        let turned_down = reply
            .failure
            .as_ref()
            .and_then(|failure| failure.generation.clone());
        let text = match &reply.tool_calls[..] {
            [] => turned_down.unwrap_or_else(|| reply.text[reply.answer_start..].to_owned()),
            calls => calls
                .iter()
                .map(|call| call.arguments.as_str())
                .collect::<Vec<_>>()
                .join("\n"),
        };
        let repairs = outcome
            .as_ref()
            .map(|document| document.repairs.clone())
            .unwrap_or_default();
        let fault_at = tracker.fault().map(|fault| fault.at);
        let attempt = Attempt {
            repairs,
            fault_at,
            stopped_early,
            ..Attempt::new(text, reply)
        };
        Ended { attempt, outcome }
    }
}

fn abnormal_end(reply: &Reply) -> Error {
    let reason = reply
        .provider_finish
        .as_deref()
        .unwrap_or("no reason given");
    let failure = match (reply.failure.as_deref(), reply.finish) {
        (Some(failure), _) => failure.clone(),
        (_, Finish::Length) => ProviderError::of_kind(
            ErrorKind::Truncated,
            "the reply was cut off at the token limit; raise the limit",
        ),
        (_, Finish::Refusal) if reply.refusal.is_empty() => {
            ProviderError::of_kind(ErrorKind::Refused, "the model declined")
        }
        (_, Finish::Refusal) => ProviderError::of_kind(
            ErrorKind::Refused,
            format!("the model declined: {}", reply.refusal),
        ),
        (_, Finish::ContentFilter) => ProviderError::of_kind(
            ErrorKind::Refused,
            format!("a content filter ended the reply ({reason})"),
        ),
        _ => {
            let mut stopped =
                ProviderError::transient("the stream stopped before the reply had ended");
            stopped.kind = ErrorKind::Truncated;
            stopped
        }
    };
    failure.into()
}
