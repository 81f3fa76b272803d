//! What to send next, and when, after each outcome. It is plain state: time is an argument.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use super::conversation::{Conversation, Feedback, History};
use super::ladder::{Ladder, Position};
use super::modes::Method;
use crate::extract::reading::Stop;
use crate::provider::failure::Remedy;
use crate::{
    Attempt, Document, Error, ErrorKind, Message, Reply, Report, Request, Retry, StepDown,
};

/// A provider that asks for a longer wait than this is not waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// How hard to try for an answer.
#[derive(Clone)]
pub(super) struct Effort {
    pub attempts: u32,
    pub history: History,
    pub feedback: Arc<dyn Fn(&Feedback<'_>) -> String + Send + Sync>,
    /// `None` turns stopping early off.
    pub grace: Option<usize>,
    pub network_retries: u32,
    pub backoff: Duration,
    pub idle_timeout: Duration,
    pub deadline: Option<Duration>,
}

impl Default for Effort {
    fn default() -> Self {
        Self {
            attempts: 3,
            history: History::Auto,
            feedback: Arc::new(|feedback| feedback.to_string()),
            grace: Some(256),
            network_retries: 2,
            backoff: Duration::from_millis(500),
            idle_timeout: Duration::from_secs(600),
            deadline: None,
        }
    }
}

impl Effort {
    fn waits(&self) -> ExponentialBackoff {
        ExponentialBuilder::new()
            .with_min_delay(self.backoff)
            .with_max_delay(self.backoff.saturating_mul(16))
            .with_jitter()
            .with_max_times(self.network_retries as usize)
            .build()
    }
}

/// What follows a request that gave no answer.
#[derive(Debug)]
pub(super) enum Decision {
    /// The same question at once, in a plainer mode.
    StepDown,
    /// The same request, after this wait.
    Resend(Retry, Duration),
    /// The model is told its problems.
    AskAgain(Retry),
    GiveUp(Error),
}

/// One question, from its first request to its report.
pub(super) struct Policy {
    pub effort: Effort,
    position: Position,
    conversation: Conversation,
    report: Report,
    /// The waits that the current attempt has left.
    waits: ExponentialBackoff,
}

pub(super) fn out_of_time(deadline: Duration) -> crate::ProviderError {
    crate::ProviderError::of_kind(
        ErrorKind::Deadline,
        format!("there is no answer within the deadline of {deadline:?}"),
    )
}

impl Policy {
    pub fn new(effort: Effort, ladder: Arc<Ladder>, messages: Vec<Message>) -> Self {
        Self {
            position: Position::new(ladder),
            conversation: Conversation::new(messages, effort.history),
            report: Report::default(),
            waits: effort.waits(),
            effort,
        }
    }

    pub fn method(&self) -> &Method {
        self.position.method()
    }

    /// The attempt in progress, from one.
    pub fn attempt(&self) -> u32 {
        self.report.attempts.len() as u32 + 1
    }

    pub fn request(&self) -> Request {
        Request {
            messages: self.conversation.next(self.method()),
            format: self.method().format.clone(),
        }
    }

    pub fn stop(&self) -> Stop {
        match self.effort.grace {
            None => Stop::Never,
            Some(grace) if self.attempt() < self.effort.attempts => Stop::AtFault { grace },
            // The last attempt has nothing to gain from stopping, unless it may never end.
            Some(_) => Stop::AtRunaway,
        }
    }

    fn note_reply(&mut self, attempt: &mut Attempt) {
        attempt.mode = Some(self.method().mode);
        if attempt.reply.size > 0 {
            self.position.remember();
        }
    }

    /// Ends the question with the answer in `attempt`.
    pub fn accept(&mut self, mut attempt: Attempt, answer: &Document) {
        self.note_reply(&mut attempt);
        self.end(Some(attempt), Some(answer));
    }

    /// Decides what follows a failed request or reply, `elapsed` after the question began.
    pub fn reject(
        &mut self,
        mut error: Error,
        attempt: Option<Attempt>,
        elapsed: Duration,
    ) -> Decision {
        let failure = error.provider_error().cloned();
        let remedy = failure
            .as_ref()
            .map_or(Remedy::None, |failure| failure.remedy);
        if remedy == Remedy::Resend {
            error.0.kind = ErrorKind::Provider;
        }
        // The provider may have judged a reply itself, and answered with an error.
        let turned_down = || {
            failure
                .clone()
                .filter(|_| remedy == Remedy::AskAgain)
                .map(|failure| Attempt::new(Reply::failed(failure)))
        };
        let mut attempt = attempt.or_else(turned_down);
        if let Some(attempt) = &mut attempt {
            attempt.note(Some(&error));
            self.note_reply(attempt);
            error.0.text.clone_from(&attempt.text);
        }

        let (from, is_untouched) = (
            self.method().mode,
            self.report.attempts.is_empty()
                && attempt
                    .as_ref()
                    .is_none_or(|attempt| attempt.reply.size == 0),
        );
        if is_untouched
            && failure
                .as_ref()
                .is_some_and(|failure| self.position.step_down(failure))
        {
            self.report.step_downs.push(StepDown {
                from,
                to: self.method().mode,
                reason: error.message().into(),
            });
            return Decision::StepDown;
        }
        let wait = match remedy {
            Remedy::Resend => self
                .waits
                .next()
                .map(|own| {
                    failure
                        .and_then(|failure| failure.retry_after)
                        .unwrap_or(own)
                })
                .filter(|&wait| wait <= LONGEST_WAIT),
            _ => {
                (attempt.is_some() && can_be_told(&error) && self.attempt() < self.effort.attempts)
                    .then_some(Duration::ZERO)
            }
        };
        let passed = self
            .effort
            .deadline
            .filter(|&deadline| wait.is_some_and(|wait| elapsed + wait >= deadline));
        if let Some(deadline) = passed {
            self.end(attempt, None);
            let late = Error::from(out_of_time(deadline))
                .with_problems(error.problems().to_vec())
                .with_partial(error.partial().clone());
            return Decision::GiveUp(late.with_source(Arc::new(error) as crate::error::Cause));
        }
        match (wait, attempt) {
            (Some(_), Some(attempt)) if remedy != Remedy::Resend => self.ask_again(error, attempt),
            (Some(wait), attempt) => {
                self.report.interrupted.extend(attempt);
                Decision::Resend(
                    Retry {
                        attempt: self.attempt(),
                        error,
                        stopped_early: false,
                    },
                    wait,
                )
            }
            (None, attempt) => {
                if can_be_told(&error) && self.attempt() > 1 {
                    error.0.message = format!(
                        "no acceptable answer in {} attempts: {}",
                        self.attempt(),
                        error.message()
                    );
                }
                self.end(attempt, None);
                Decision::GiveUp(error)
            }
        }
    }

    fn ask_again(&mut self, error: Error, attempt: Attempt) -> Decision {
        let is_repeat = self
            .report
            .attempts
            .last()
            .is_some_and(|last| last.text == attempt.text);
        self.conversation.complain(
            &attempt,
            is_repeat,
            self.position.method(),
            &*self.effort.feedback,
        );
        let retry = Retry {
            attempt: self.attempt(),
            error,
            stopped_early: attempt.stopped_early,
        };
        self.report.attempts.push(attempt);
        self.waits = self.effort.waits();
        Decision::AskAgain(retry)
    }

    fn end(&mut self, last: Option<Attempt>, answer: Option<&Document>) {
        (self.report.history, self.report.clean_history) =
            self.conversation
                .close(self.position.method(), last.as_ref(), answer);
        self.report.attempts.extend(last);
    }

    /// The record of a question that has ended.
    pub fn take_report(&mut self) -> Report {
        std::mem::take(&mut self.report)
    }
}

/// Whether the model could do better. More room would not have saved a reply that was already wrong when the token limit cut it.
fn can_be_told(error: &Error) -> bool {
    !error.problems().is_empty()
        && !matches!(
            error.kind(),
            ErrorKind::Provider | ErrorKind::Refused | ErrorKind::Limit | ErrorKind::Deadline
        )
}

#[cfg(test)]
mod tests;
