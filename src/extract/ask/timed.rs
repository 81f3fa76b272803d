//! Giving up on a reply that has stopped making progress, or has run out of time.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::{Instant, Sleep, sleep_until};

use super::policy::{Effort, out_of_time};
use crate::ProviderError;
use crate::provider::receiver::Receiver;
use crate::provider::source::Source;

/// How long to wait for the usage once a reply is known to be whole.
const AFTER_FINISH: Duration = Duration::from_secs(2);
/// The same, where more of the reply might follow the finish reason.
const AFTER_DOUBTFUL_FINISH: Duration = Duration::from_secs(30);

/// The time limits of one question.
#[derive(Clone, Copy)]
pub(super) struct Timeouts {
    pub start: Instant,
    idle: Duration,
    deadline: Option<Duration>,
}

impl Timeouts {
    pub fn starting_now(effort: &Effort) -> Self {
        Self {
            start: Instant::now(),
            idle: effort.idle_timeout,
            deadline: effort.deadline,
        }
    }

    /// When a wait of `patience` that starts now ends, or the deadline if that is sooner.
    fn end_of(self, patience: Duration) -> Instant {
        const FOR_EVER: Duration = Duration::from_secs(1 << 30);
        let own = Instant::now() + patience.min(FOR_EVER);
        self.deadline
            .map_or(own, |deadline| own.min(self.start + deadline.min(FOR_EVER)))
    }

    /// How long keep-alives alone may hold a reply open: an hour by default.
    fn silent_thinking(self) -> Duration {
        self.idle.saturating_mul(6).max(Duration::from_secs(10))
    }

    /// Why a wait has ended.
    fn failure(self) -> ProviderError {
        match self
            .deadline
            .filter(|&deadline| self.start.elapsed() >= deadline)
        {
            Some(deadline) => out_of_time(deadline),
            None => ProviderError::transient(format!(
                "the provider sent nothing new for {:?}",
                self.idle
            )),
        }
    }

    /// Waits for the provider.
    pub async fn unless_idle<T>(self, future: impl Future<Output = T>) -> Result<T, ProviderError> {
        self.within(self.idle, future).await
    }

    pub async fn within<T>(
        self,
        patience: Duration,
        future: impl Future<Output = T>,
    ) -> Result<T, ProviderError> {
        tokio::time::timeout_at(self.end_of(patience), future)
            .await
            .map_err(|_| self.failure())
    }
}

/// Progress is what adds to the reply. While the model may be thinking, a keep-alive is too.
pub(super) struct Timed {
    source: Box<dyn Source>,
    timeouts: Timeouts,
    timer: Pin<Box<Sleep>>,
    /// What the reply had when the timer was set, and when it last grew.
    size: usize,
    keep_alives: usize,
    knew_finish: bool,
    grew_at: Instant,
}

impl Timed {
    pub fn new(source: Box<dyn Source>, timeouts: Timeouts) -> Self {
        let timer = Box::pin(sleep_until(timeouts.end_of(timeouts.idle)));
        Self {
            source,
            timeouts,
            timer,
            size: 0,
            keep_alives: 0,
            knew_finish: false,
            grew_at: Instant::now(),
        }
    }

    #[inline(never)]
    fn has_expired(&mut self, cx: &mut Context<'_>, receiver: &Receiver) -> bool {
        use std::mem::replace;
        let (reply, knows_finish) = (&receiver.reply, receiver.knows_finish());
        let has_grown = (replace(&mut self.size, reply.size) != reply.size)
            | (replace(&mut self.knew_finish, knows_finish) != knows_finish);
        let has_pinged = replace(&mut self.keep_alives, receiver.keep_alives()) != self.keep_alives;
        if has_grown {
            self.grew_at = Instant::now();
        }
        if has_grown
            || (has_pinged
                && !knows_finish
                && reply.may_be_thinking()
                && self.grew_at.elapsed() < self.timeouts.silent_thinking())
        {
            let idle = self.timeouts.idle;
            let patience = match reply.finish {
                _ if knows_finish => AFTER_FINISH,
                finish if finish.is_normal() => AFTER_DOUBTFUL_FINISH,
                _ => idle,
            };
            self.timer
                .as_mut()
                .reset(self.timeouts.end_of(idle.min(patience)));
        }
        // The timer cannot fire while a stream that is always ready holds the thread.
        self.timer.as_mut().poll(cx).is_ready() || Instant::now() >= self.timer.deadline()
    }
}

impl Source for Timed {
    fn poll_step(&mut self, cx: &mut Context<'_>, receiver: &mut Receiver) -> Poll<()> {
        // A stream that never has to wait is held to the deadline after this much.
        const UNTIMED_BYTES: usize = 4096;
        let before = receiver.reply.size;
        let step = self.source.poll_step(cx, receiver);
        let is_flowing =
            receiver.reply.size > before && receiver.reply.size < self.size + UNTIMED_BYTES;
        if is_flowing || receiver.has_ended || !self.has_expired(cx, receiver) {
            return step;
        }
        receiver.give_up(self.timeouts.failure());
        Poll::Ready(())
    }

    fn poll_drain(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.source.poll_drain(cx)
    }
}
