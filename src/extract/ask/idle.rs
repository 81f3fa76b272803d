//! Giving up on a stream that has stopped making progress.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::{Sleep, sleep};

use crate::Reply;
use crate::provider::failure::ProviderError;
use crate::provider::source::Source;

pub(super) fn stalled(timeout: Duration) -> ProviderError {
    ProviderError::transient(format!("the provider sent nothing new for {timeout:?}"))
}

/// Only what adds to the reply counts as progress, so keep-alives do not.
pub(super) struct IdleLimit {
    source: Box<dyn Source>,
    timeout: Duration,
    timer: Pin<Box<Sleep>>,
    /// The reply's size when the timer was set.
    size: usize,
}

impl IdleLimit {
    pub fn new(source: Box<dyn Source>, timeout: Duration) -> Self {
        Self {
            source,
            timeout,
            timer: Box::pin(sleep(timeout)),
            size: 0,
        }
    }
}

impl Source for IdleLimit {
    fn poll_step(&mut self, cx: &mut Context<'_>, reply: &mut Reply) -> Poll<bool> {
        let before = reply.size;
        let step = self.source.poll_step(cx, reply);
        // The clock is read only when there is nothing else to do.
        if reply.size > before || step == Poll::Ready(false) {
            return step;
        }
        if std::mem::replace(&mut self.size, reply.size) != reply.size {
            self.timer.set(sleep(self.timeout));
        }
        if self.timer.as_mut().poll(cx).is_pending() {
            return step;
        }
        reply.fail(stalled(self.timeout));
        Poll::Ready(false)
    }
}
