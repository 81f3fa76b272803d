//! The stream of partial values.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::Stream;

use futures::stream::FusedStream;

use super::packing::Plan;
use super::reading::{Ended, Reading};
use crate::provider::source::Source;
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
    /// `None` once the outcome is known.
    driver: Option<Box<dyn Drive<'a, T> + 'a>>,
    /// That of the reply being read.
    pub(super) plan: Arc<Plan>,
    /// What the last reply showed last, and the last revision that any showed.
    shown: Snapshot,
    last_revision: Option<u32>,
}

/// Whoever supplies a [`Live`] with replies, and says what follows each.
pub(super) trait Drive<'a, T>: Send {
    /// Called while no reply is being read.
    fn poll_step(&mut self, cx: &mut Context<'_>, last_revision: Option<u32>) -> Poll<Step<'a, T>>;

    fn reply_ended(&mut self, ended: Ended, source: Box<dyn Source + 'a>);
}

#[cfg_attr(not(feature = "ask"), expect(dead_code))]
pub(super) enum Step<'a, T> {
    Read(Box<Reading>, Box<dyn Source + 'a>),
    Retry(Box<Retry>),
    Done(Box<Result<Answer<T>, Error>>),
}

enum Stage<'a, T> {
    Reading(Box<Reading>, Box<dyn Source + 'a>),
    /// The driver has the word, or with none, the outcome has been handed over.
    Between,
    Done(Box<Result<Answer<T>, Error>>),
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

impl Retry {
    /// The text of the reply that was rejected or broken off.
    pub fn text(&self) -> &str {
        self.error.text()
    }
}

/// What the stream does next. It is kept small, since one is moved at every token.
pub(super) enum Next {
    Partial(Snapshot),
    Fault(Box<Fault>),
    Retry(Box<Retry>),
    Done,
}

impl<'a, T> Live<'a, T> {
    fn new(
        stage: Stage<'a, T>,
        driver: Option<Box<dyn Drive<'a, T> + 'a>>,
        plan: Arc<Plan>,
    ) -> Self {
        Self {
            stage,
            driver,
            plan,
            shown: Snapshot::EMPTY,
            last_revision: None,
        }
    }

    pub(super) fn driven(plan: Arc<Plan>, driver: impl Drive<'a, T> + 'a) -> Self {
        Self::new(Stage::Between, Some(Box::new(driver)), plan)
    }

    pub(super) fn failed(error: Error) -> Self {
        Self::new(Stage::Done(Box::new(Err(error))), None, Arc::default())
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
        if let Stage::Done(outcome) = std::mem::replace(&mut self.stage, Stage::Between) {
            Some(outcome)
        } else {
            None
        }
    }

    #[inline]
    pub(super) fn poll_next_step(&mut self, cx: &mut Context<'_>) -> Poll<Next> {
        loop {
            while let Stage::Reading(reading, source) = &mut self.stage {
                if let Some(fault) = reading.tracker.take_fault() {
                    return Poll::Ready(Next::Fault(Box::new(fault)));
                } else if reading.receiver.has_ended {
                    break;
                }
                ready!(source.poll_step(cx, &mut reading.receiver));
                reading.catch_up();
                if let Some(snapshot) = reading.tracker.take_change() {
                    return Poll::Ready(Next::Partial(snapshot));
                }
            }
            if let Some(next) = ready!(self.poll_between_replies(cx)) {
                return Poll::Ready(next);
            }
        }
    }

    #[inline(never)]
    fn poll_between_replies(&mut self, cx: &mut Context<'_>) -> Poll<Option<Next>> {
        let Some(driver) = &mut self.driver else {
            return Poll::Ready(Some(Next::Done));
        };
        if let Stage::Reading(reading, source) = std::mem::replace(&mut self.stage, Stage::Between)
        {
            (self.shown, self.last_revision) =
                (reading.tracker.shown(), reading.tracker.last_revision());
            driver.reply_ended(reading.conclude(), source);
        }
        Poll::Ready(match ready!(driver.poll_step(cx, self.last_revision)) {
            Step::Read(reading, source) => {
                self.plan.clone_from(&reading.tracker.plan);
                self.stage = Stage::Reading(reading, source);
                None
            }
            Step::Retry(retry) => Some(Next::Retry(retry)),
            Step::Done(outcome) => {
                let last = (*outcome)
                    .as_ref()
                    .ok()
                    .and_then(|answer| self.last_partial(answer.document.snapshot()));
                (self.stage, self.driver) = (Stage::Done(outcome), None);
                last.map(Next::Partial)
            }
        })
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
        self.driver.is_none()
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
