//! The stream of partial values.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::Stream;

use futures::stream::FusedStream;

use super::narrator::{Narration, Narrator, Told};
use super::packing::Plan;
use super::reading::{Ended, Reading};
use crate::provider::source::Source;
use crate::value::Snapshot;
use crate::{Answer, Error, Fault, FollowUpKind, Partial};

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
    /// That of the last reply that was asked for the whole answer.
    pub(super) plan: Arc<Plan>,
    /// What the last reply showed last, and the last revision that any showed.
    shown: Snapshot,
    last_revision: Option<u32>,
    /// What is wrong in the value on show may still be put right.
    pub(super) may_be_mended: bool,
    pub(super) narration: Option<Narration>,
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
    /// The answer as it stands between two replies.
    Show(Snapshot),
    Retry(Box<Retry>),
    FollowUp(Box<FollowUp>),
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
    /// More of the model's reasoning, whether the provider sets it apart or it opens the text in tags.
    Reasoning(String),
    /// The reply is certain to be refused as it stands. An extractor acts on this itself; on any other stream, drop it to stop.
    Fault(Fault),
    /// The reply so far is void, and the model is being asked again.
    Retry(Retry),
    /// The value so far stands, and the model is being asked for some places in it.
    FollowUp(FollowUp),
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

/// Which places the model is being asked for, and why.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FollowUp {
    /// The attempt that left them wrong or unwritten, from one.
    pub attempt: u32,
    /// Whether they are mended or continued.
    pub kind: FollowUpKind,
    /// A JSON Pointer to each.
    pub places: Vec<String>,
    /// What was wrong.
    pub error: Error,
}

/// What the stream does next. It is kept small, since one is moved at every token.
pub(super) enum Next {
    Partial(Snapshot),
    Told(Box<Told>),
    Fault(Box<Fault>),
    Retry(Box<Retry>),
    FollowUp(Box<FollowUp>),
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
            may_be_mended: false,
            narration: None,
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
            loop {
                ready!(self.poll_unseen(cx));
                if matches!(ready!(self.poll_next_step(cx)), Next::Done) {
                    return Poll::Ready(());
                }
            }
        })
        .await;
        *self
            .take_outcome()
            .expect("only `Events` takes the outcome, and it owns the stream")
    }

    /// Reads the current reply to its end, and makes no partials of it.
    #[inline]
    fn poll_unseen(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if let Stage::Reading(reading, source) = &mut self.stage {
            while !reading.receiver.has_ended {
                let enough = reading.receiver.reply.size + reading.batch_bytes();
                let mut polled = source.poll_step(cx, &mut reading.receiver);
                while polled.is_ready()
                    && !reading.receiver.has_ended
                    && reading.receiver.reply.size < enough
                {
                    polled = source.poll_step(cx, &mut reading.receiver);
                }
                reading.catch_up();
                ready!(polled);
            }
        }
        Poll::Ready(())
    }

    /// Partials, reasoning, faults, retries and the outcome in one stream.
    pub fn events(mut self) -> Events<'a, T> {
        self.narration = Some(Narration::Reasoning);
        Events(self)
    }

    pub(super) fn outcome(&self) -> Option<&Result<Answer<T>, Error>> {
        if let Stage::Done(outcome) = &self.stage {
            Some(outcome)
        } else {
            None
        }
    }

    pub(super) fn take_outcome(&mut self) -> Option<Box<Result<Answer<T>, Error>>> {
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
                if let Some(narrator) = &mut reading.narrator
                    && let Some(told) = narrator.next(
                        &reading.receiver.reply,
                        reading.receiver.has_ended,
                        &reading.tracker.plan,
                    )
                {
                    return Poll::Ready(Next::Told(told));
                }
                // The paths in a follow-up's faults are not those of the answer.
                if let Some(fault) = reading.tracker.take_fault()
                    && reading.overlay.is_none()
                {
                    return Poll::Ready(Next::Fault(Box::new(fault)));
                } else if reading.receiver.has_ended {
                    break;
                }
                ready!(source.poll_step(cx, &mut reading.receiver));
                reading.catch_up();
                match (reading.tracker.take_change(), &mut reading.overlay) {
                    (None, _) => {}
                    (Some(snapshot), None) => return Poll::Ready(Next::Partial(snapshot)),
                    (Some(reply), Some(overlay)) => {
                        if let Some(whole) = overlay.show(reply) {
                            return Poll::Ready(Next::Partial(self.show(whole)));
                        }
                    }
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
            if reading.overlay.is_none() {
                (self.shown, self.last_revision) =
                    (reading.tracker.shown(), reading.tracker.last_revision());
            }
            driver.reply_ended(reading.conclude(), source);
        }
        Poll::Ready(match ready!(driver.poll_step(cx, self.last_revision)) {
            Step::Read(mut reading, source) => {
                let narration = |wanted| {
                    if reading.overlay.is_some() {
                        Narration::Reasoning
                    } else {
                        wanted
                    }
                };
                reading.narrator = self.narration.map(narration).map(Narrator::new);
                self.may_be_mended = reading.is_mendable.is_some() || reading.overlay.is_some();
                if reading.overlay.is_none() {
                    self.plan.clone_from(&reading.tracker.plan);
                }
                self.stage = Stage::Reading(reading, source);
                None
            }
            Step::Show(draft) => self.show_if_other(&draft).map(Next::Partial),
            Step::Retry(retry) => Some(Next::Retry(retry)),
            Step::FollowUp(follow_up) => Some(Next::FollowUp(follow_up)),
            Step::Done(outcome) => {
                let last = (*outcome)
                    .as_ref()
                    .ok()
                    .and_then(|answer| self.show_if_other(answer.document.snapshot()));
                (self.stage, self.driver, self.may_be_mended) = (Stage::Done(outcome), None, false);
                last.map(Next::Partial)
            }
        })
    }

    /// `value` as a partial, unless it is on show already.
    fn show_if_other(&mut self, value: &Snapshot) -> Option<Snapshot> {
        // Equal values are not enough: `5.0` may have become `5`.
        let is_same_text = || match (value.root(), self.shown.root()) {
            (Some(new), Some(old)) => new.is_written_as(old),
            (new, old) => new.is_none() && old.is_none(),
        };
        let is_on_show = self.shown.is_done() == value.is_done()
            && ((value.is_done() && value.document_id() == self.shown.document_id())
                || is_same_text());
        (!is_on_show).then(|| self.show(value.clone()))
    }

    /// Gives its revision to a value that does not come straight from a reply.
    #[inline(never)]
    fn show(&mut self, value: Snapshot) -> Snapshot {
        let revision = if value.continues(&self.shown) {
            self.shown.revision()
        } else {
            self.last_revision.map_or(0, |last| last + 1)
        };
        (self.shown, self.last_revision) = (
            value.with_revision(revision),
            self.last_revision.max(Some(revision)),
        );
        self.shown.clone()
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
                _ => {}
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
            Next::Told(told) => match *told {
                Told::Reasoning(more) => Some(Event::Reasoning(more)),
                Told::Prose(_) | Told::Call(..) => unreachable!("only reasoning was asked for"),
            },
            Next::Fault(fault) => Some(Event::Fault(*fault)),
            Next::Retry(retry) => Some(Event::Retry(*retry)),
            Next::FollowUp(follow_up) => Some(Event::FollowUp(*follow_up)),
            Next::Done => self.0.take_outcome().map(Event::Done),
        })
    }
}
