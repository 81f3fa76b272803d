//! The stream of partial values.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::Stream;
use futures::future::BoxFuture;
use futures::stream::FusedStream;

use super::plan::Plan;
use super::reading::{Ended, Reading, Step};
use crate::value::Snapshot;
use crate::{Answer, Error, Fault, Partial};

/// A reply, or a run of attempts, as a stream of ever richer partial values.
///
/// It yields when the value has grown or a part of it has become whole, and its last partial equals
/// the accepted value. Partials are not validated, so always end with [`Live::finish`]. Dropping it
/// closes its connection.
#[must_use = "a stream does nothing until it is polled"]
pub struct Live<'a, T> {
    stage: Stage<'a, T>,
    pub(super) plan: Arc<Plan>,
    /// What the last reply showed last, and the last revision that any showed.
    shown: Snapshot,
    last_revision: Option<u32>,
}

/// What to do with a reply once it is over. It is given the last revision shown.
pub(super) type Then<'a, T> = Box<dyn FnOnce(Ended, Option<u32>) -> Stage<'a, T> + Send + 'a>;

#[cfg_attr(not(feature = "http"), expect(dead_code))]
pub(super) enum Stage<'a, T> {
    Reading(Box<Reading<'a>>, Then<'a, T>),
    Waiting(BoxFuture<'a, Stage<'a, T>>),
    /// Tells of a retry, then goes on.
    Retrying(Box<Retry>, Box<Stage<'a, T>>),
    /// The outcome is known, and the accepted value has still to be shown.
    Judged(Box<Result<Answer<T>, Error>>),
    Done(Box<Result<Answer<T>, Error>>),
    /// The outcome has been handed over.
    Spent,
}

/// Everything that a [`Live`] can tell, in the order in which it happens.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<T> {
    /// The value has changed.
    Partial(Partial<T>),
    /// The reply is certain to be refused. An extractor acts on this itself; on any other stream, drop it to stop.
    Fault(Fault),
    /// The reply so far is void, and the model is being asked again.
    Retry(Retry),
    /// The outcome, which is the last event.
    Done(Box<Result<Answer<T>, Error>>),
}

/// Why the model is being asked again.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Retry {
    /// The attempt that failed, from one. After a network fault, the same attempt is made again.
    pub attempt: u32,
    /// What was wrong, with its problems. A network fault is [`ErrorKind::Provider`](crate::ErrorKind::Provider).
    pub error: Error,
    /// Whether the reply was stopped before its end.
    pub stopped_early: bool,
}

/// What the stream does next. It is kept small, since one is moved at every token.
pub(super) enum Next {
    Partial(Snapshot),
    Fault(Box<Fault>),
    Retry(Box<Retry>),
    Done,
}

impl<'a, T> Live<'a, T> {
    pub(super) fn new(stage: Stage<'a, T>, plan: Arc<Plan>) -> Self {
        Self {
            stage,
            plan,
            shown: Snapshot::EMPTY,
            last_revision: None,
        }
    }

    pub(super) fn failed(error: Error) -> Self {
        Self::new(Stage::Done(Box::new(Err(error))), Arc::default())
    }

    /// Reads on to the end, and gives the validated value.
    ///
    /// # Errors
    ///
    /// If there is no acceptable answer. The error holds the last partial, the text, the usage and every attempt.
    pub async fn finish(mut self) -> Result<Answer<T>, Error> {
        std::future::poll_fn(|cx| {
            while !matches!(ready!(self.poll_next_step(cx)), Next::Done) {}
            Poll::Ready(())
        })
        .await;
        *self
            .take_outcome()
            .expect("only `Events` takes the outcome, and it owns the stream")
    }

    /// Partials, faults, retries and the outcome in one stream.
    pub fn events(self) -> Events<'a, T> {
        Events(self)
    }

    pub(super) fn outcome(&self) -> Option<&Result<Answer<T>, Error>> {
        if let Stage::Done(outcome) = &self.stage {
            Some(outcome)
        } else {
            None
        }
    }

    fn take_outcome(&mut self) -> Option<Box<Result<Answer<T>, Error>>> {
        if let Stage::Done(outcome) = std::mem::replace(&mut self.stage, Stage::Spent) {
            Some(outcome)
        } else {
            None
        }
    }

    #[inline]
    pub(super) fn poll_next_step(&mut self, cx: &mut Context<'_>) -> Poll<Next> {
        loop {
            if let Stage::Reading(reading, _) = &mut self.stage {
                match ready!(reading.poll_step(cx)) {
                    Step::Changed(snapshot) => return Poll::Ready(Next::Partial(snapshot)),
                    Step::Fault => match reading.tracker.fault() {
                        Some(fault) => return Poll::Ready(Next::Fault(Box::new(fault))),
                        None => continue,
                    },
                    Step::Ended => {}
                }
            }
            if let Some(next) = ready!(self.poll_between_replies(cx)) {
                return Poll::Ready(next);
            }
        }
    }

    #[inline(never)]
    fn poll_between_replies(&mut self, cx: &mut Context<'_>) -> Poll<Option<Next>> {
        if let Stage::Waiting(future) = &mut self.stage {
            self.stage = ready!(future.as_mut().poll(cx));
            return Poll::Ready(None);
        }
        let next;
        (self.stage, next) = match std::mem::replace(&mut self.stage, Stage::Spent) {
            Stage::Reading(reading, then) => {
                (self.shown, self.last_revision) =
                    (reading.tracker.shown(), reading.tracker.last_revision());
                (then(reading.conclude(), self.last_revision), None)
            }
            Stage::Retrying(retry, stage) => (*stage, Some(Next::Retry(retry))),
            Stage::Judged(outcome) => {
                let last = (*outcome)
                    .as_ref()
                    .ok()
                    .and_then(|answer| self.last_partial(answer.document.snapshot()));
                (Stage::Done(outcome), last.map(Next::Partial))
            }
            stage => (stage, Some(Next::Done)),
        };
        Poll::Ready(next)
    }

    /// The accepted value as a partial, unless it is on show already.
    fn last_partial(&self, accepted: &Snapshot) -> Option<Snapshot> {
        let is_same_document = accepted.continues(&self.shown);
        // Equal values are not enough: `5.0` may have become `5`.
        let is_same_text = || accepted.to_string() == self.shown.to_string();
        if self.shown.is_done()
            && (accepted.document_id() == self.shown.document_id() || is_same_text())
        {
            return None;
        }
        let revision = if is_same_document {
            self.shown.revision()
        } else {
            self.last_revision.map_or(0, |last| last + 1)
        };
        Some(accepted.clone().with_revision(revision))
    }
}

impl<T> Unpin for Live<'_, T> {}

impl<T> Stream for Live<'_, T> {
    type Item = Partial<T>;

    #[inline]
    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Partial<T>>> {
        loop {
            match ready!(self.poll_next_step(cx)) {
                Next::Partial(snapshot) => return Poll::Ready(Some(Partial::new(snapshot))),
                Next::Done => return Poll::Ready(None),
                Next::Fault(_) | Next::Retry(_) => {}
            }
        }
    }
}

impl<T> FusedStream for Live<'_, T> {
    fn is_terminated(&self) -> bool {
        matches!(self.stage, Stage::Done(_) | Stage::Spent)
    }
}

impl<T> std::fmt::Debug for Live<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Live")
            .field("ended", &self.is_terminated())
            .finish_non_exhaustive()
    }
}

/// The stream of [`Live::events`].
#[derive(Debug)]
#[must_use = "a stream does nothing until it is polled"]
pub struct Events<'a, T>(Live<'a, T>);

impl<T> Stream for Events<'_, T> {
    type Item = Event<T>;

    #[inline]
    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Event<T>>> {
        Poll::Ready(match ready!(self.0.poll_next_step(cx)) {
            Next::Partial(snapshot) => Some(Event::Partial(Partial::new(snapshot))),
            Next::Fault(fault) => Some(Event::Fault(*fault)),
            Next::Retry(retry) => Some(Event::Retry(*retry)),
            Next::Done => self.0.take_outcome().map(Event::Done),
        })
    }
}
