//! At most one partial in each interval.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::{Stream, StreamExt};
use tokio::time::{Sleep, sleep};

use super::live::{Events, Live};
use crate::{Answer, Error, Event};

/// The stream of [`Live::throttle`] or [`Events::throttle`].
#[must_use = "a stream does nothing until it is polled"]
pub struct Throttled<S: Stream> {
    pub(super) stream: S,
    pub(super) interval: Duration,
    is_partial: fn(&S::Item) -> bool,
    /// Runs from the last partial that was let through.
    quiet: Option<Pin<Box<Sleep>>>,
    /// The newest partial that was held back, and then what came after it.
    held: Option<S::Item>,
    after: Option<Option<S::Item>>,
}

impl<T> Live<'_, T> {
    /// Yields at most one partial an `interval`, always the newest. The last one is never lost, and
    /// comes at once. Needs tokio's timer.
    pub fn throttle(self, interval: Duration) -> Throttled<Self> {
        Throttled {
            stream: self,
            interval,
            is_partial: |_| true,
            quiet: None,
            held: None,
            after: None,
        }
    }
}

impl<T> Events<'_, T> {
    /// Like [`Live::throttle`]. Any other event passes at once, after the newest partial before it.
    pub fn throttle(self, interval: Duration) -> Throttled<Self> {
        Throttled {
            stream: self,
            interval,
            is_partial: |event| matches!(event, Event::Partial(_)),
            quiet: None,
            held: None,
            after: None,
        }
    }
}

impl<T> Throttled<Live<'_, T>> {
    /// Reads on to the end, and gives the validated value. See [`Live::finish`].
    ///
    /// # Errors
    ///
    /// If there is no acceptable answer.
    pub async fn finish(self) -> Result<Answer<T>, Error> {
        self.stream.finish().await
    }
}

impl<S: Stream + Unpin> Unpin for Throttled<S> {}

impl<S: Stream + Unpin> Stream for Throttled<S> {
    type Item = S::Item;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<S::Item>> {
        loop {
            if self.held.is_some()
                && (self.after.is_some()
                    || self
                        .quiet
                        .as_mut()
                        .is_none_or(|quiet| quiet.as_mut().poll(cx).is_ready()))
            {
                self.quiet = Some(Box::pin(sleep(self.interval)));
                return Poll::Ready(self.held.take());
            }
            if let Some(after) = self.after.take() {
                return Poll::Ready(after);
            }
            match std::task::ready!(self.stream.poll_next_unpin(cx)) {
                Some(item) if (self.is_partial)(&item) => self.held = Some(item),
                other => self.after = Some(other),
            }
        }
    }
}

impl<S: Stream> std::fmt::Debug for Throttled<S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Throttled")
            .field("interval", &self.interval)
            .finish_non_exhaustive()
    }
}
