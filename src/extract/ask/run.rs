//! The retry loop of one question.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use serde::de::DeserializeOwned;
use tracing::{Instrument, Span, debug};

use super::conversation::Conversation;
use super::idle::{IdleLimit, stalled};
use super::modes::Method;
use super::{Extractor, Ladder};
use crate::extract::live::Stage;
use crate::extract::plan::Plan;
use crate::extract::reading::{Ended, Reading};
use crate::problem::MAX_PROBLEMS;
use crate::provider::failure::{ProviderError, Remedy};
use crate::provider::secrets::Secrets;
use crate::schema::typed;
use crate::value::Quoted;
use crate::{
    Attempt, Document, Error, ErrorKind, Message, Reply, Report, Request, Response, Retry,
};

/// A provider that asks for a longer wait than this is not waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

type Next<T> = Stage<'static, T>;

pub(super) struct Run<T> {
    extractor: Extractor<T>,
    ladder: Arc<Ladder>,
    rung: usize,
    conversation: Conversation,
    report: Report,
    backoff: ExponentialBackoff,
    last_revision: Option<u32>,
    start: Instant,
    span: Span,
}

impl<T: DeserializeOwned + Send + 'static> Run<T> {
    pub fn start(extractor: Extractor<T>, ladder: Arc<Ladder>, messages: Vec<Message>) -> Next<T> {
        let settings = &extractor.0;
        let backoff = ExponentialBuilder::new()
            .with_min_delay(settings.backoff)
            .with_max_delay(settings.backoff.saturating_mul(16));
        let run = Self {
            rung: ladder.taken.load(Relaxed),
            conversation: Conversation::new(messages, settings.history),
            report: Report::default(),
            backoff: backoff
                .with_jitter()
                .with_max_times(settings.network_retries as usize)
                .build(),
            last_revision: None,
            start: Instant::now(),
            span: tracing::info_span!("extract"),
            ladder,
            extractor,
        };
        run.send_after(Duration::ZERO)
    }

    fn method(&self) -> &Method {
        &self.ladder.ways[self.rung]
    }

    /// The attempt in progress, from one.
    fn attempt(&self) -> u32 {
        self.report.attempts.len() as u32 + 1
    }

    fn send_after(self, wait: Duration) -> Next<T> {
        let span = tracing::info_span!(parent: &self.span, "attempt", number = self.attempt(), mode = ?self.method().mode);
        let send = async move {
            if !wait.is_zero() {
                tokio::time::sleep(wait).await;
            }
            let request = Request {
                messages: self.conversation.next(self.method()),
                format: self.method().format.clone(),
            };
            request
                .messages
                .iter()
                .for_each(|message| debug!("{:?}: {}", message.role, Quoted(&message.text)));
            let settings = self.extractor.0.clone();
            match tokio::time::timeout(settings.idle_timeout, settings.model.send(request)).await {
                Ok(Ok(response)) => self.read(response),
                Ok(Err(error)) => self.fail(error, None),
                Err(_) => self.fail(stalled(settings.idle_timeout).into(), None),
            }
        };
        Stage::Waiting(Box::pin(send.instrument(span)))
    }

    fn read(
        mut self,
        Response {
            open,
            bodies,
            secrets,
        }: Response,
    ) -> Next<T> {
        let (settings, plan) = (&self.extractor.0, self.method().plan.clone());
        let source = IdleLimit::new(open(plan.options), settings.idle_timeout);
        // The last attempt has nothing to gain from stopping.
        let grace = settings
            .grace
            .filter(|_| self.attempt() < settings.attempts);
        let reading = Reading::new(Box::new(source), plan, grace, self.last_revision);
        let span = Span::current();
        let then = move |mut ended: Ended, last_revision| {
            self.last_revision = last_revision;
            ended.attempt.bodies = bodies.map(|bodies| {
                std::mem::take(&mut *bodies.lock().unwrap_or_else(PoisonError::into_inner))
            });
            redact(&secrets, &mut ended);
            Stage::Waiting(Box::pin(self.judge(ended).instrument(span)))
        };
        Stage::Reading(reading, Box::new(then))
    }

    async fn judge(mut self, Ended { attempt, outcome }: Ended) -> Next<T> {
        debug!(finish = ?attempt.reply.finish, stopped_early = attempt.stopped_early, "reply: {}", Quoted(&attempt.text));
        if attempt.reply.size > 0 {
            self.ladder.taken.fetch_max(self.rung, Relaxed);
        }
        let checked = match outcome {
            Ok(document) => {
                self.extractor
                    .clone()
                    .checked(document, self.method().plan.clone())
                    .await
            }
            Err(error) => Err(error),
        };
        match checked {
            Ok(accepted) => {
                self.report.attempts.push(attempt);
                self.end(Ok(accepted), true)
            }
            Err(error) => self.fail(error, Some(attempt)),
        }
    }

    /// Decides what follows a request or a reply that gave no answer.
    fn fail(mut self, mut error: Error, attempt: Option<Attempt>) -> Next<T> {
        let failure = error
            .provider_error()
            .cloned()
            .unwrap_or_else(|| ProviderError::new(""));
        let attempt =
            attempt.or_else(|| (failure.remedy == Remedy::AskAgain).then(|| turned_down(&failure)));
        let is_untouched = self.report.attempts.is_empty()
            && attempt
                .as_ref()
                .is_none_or(|attempt| attempt.reply.size == 0);
        if matches!(failure.remedy, Remedy::StepDown | Remedy::Change)
            && is_untouched
            && self.rung + 1 < self.ladder.ways.len()
        {
            debug!("stepping down: {}", Quoted(error.message()));
            self.rung += 1;
            return self.send_after(Duration::ZERO);
        }
        if failure.remedy == Remedy::Resend {
            error.0.kind = ErrorKind::Provider;
        }
        let mut attempt = attempt;
        attempt
            .iter_mut()
            .for_each(|attempt| attempt.note(Some(&error)));
        let wait = (failure.remedy == Remedy::Resend)
            .then(|| self.backoff.next())
            .flatten()
            .map(|wait| failure.retry_after.unwrap_or(wait));
        if let Some(wait) = wait.filter(|&wait| wait <= LONGEST_WAIT) {
            debug!("sending again in {wait:?}: {}", Quoted(error.message()));
            self.report.interrupted.extend(attempt);
            let retry = Retry {
                attempt: self.attempt(),
                error,
                stopped_early: false,
            };
            return Stage::Retrying(Box::new(retry), Box::new(self.send_after(wait)));
        }
        let Some(attempt) = attempt else {
            return self.end(Err(error), false);
        };

        // More room would not have saved a reply that was already wrong when the token limit cut it.
        let can_mend = !error.problems().is_empty()
            && !matches!(
                error.kind(),
                ErrorKind::Provider | ErrorKind::Refused | ErrorKind::Limit
            );
        let (number, settings) = (self.attempt(), self.extractor.0.clone());
        if !can_mend || number >= settings.attempts {
            self.report.attempts.push(attempt);
            if can_mend && number > 1 {
                error.0.message = format!(
                    "no acceptable answer in {number} attempts: {}",
                    error.message()
                );
            }
            return self.end(Err(error), true);
        }
        debug!("asking again: {}", Quoted(&error.to_string()));
        let is_repeat = self
            .report
            .attempts
            .last()
            .is_some_and(|last| last.text == attempt.text);
        self.conversation.complain(
            &attempt,
            is_repeat,
            &self.ladder.ways[self.rung],
            &*settings.feedback,
        );
        let retry = Retry {
            attempt: number,
            error,
            stopped_early: attempt.stopped_early,
        };
        self.report.attempts.push(attempt);
        Stage::Retrying(Box::new(retry), Box::new(self.send_after(Duration::ZERO)))
    }

    /// `ends_with_reply` says that the last attempt is not yet in the conversation.
    fn end(mut self, outcome: Result<(T, Document), Error>, ends_with_reply: bool) -> Next<T> {
        let answer = outcome.as_ref().ok().map(|(_, document)| document);
        let last = self.report.attempts.last().filter(|_| ends_with_reply);
        (self.report.history, self.report.clean_history) =
            self.conversation
                .close(&self.ladder.ways[self.rung], last, answer);
        Stage::Judged(Box::new(self.report.close(self.start, outcome)))
    }
}

/// Blanks the keys that a provider's error has left in an attempt and its outcome.
fn redact(secrets: &Secrets, Ended { attempt, outcome }: &mut Ended) {
    let Some(failure) = &mut attempt.reply.failure else {
        return;
    };
    secrets.redact_failure(failure);
    secrets.redact(&mut attempt.text);
    if let Some(bodies) = &mut attempt.bodies {
        let mut response = String::from_utf8_lossy(&bodies.response).into_owned();
        secrets.redact(&mut response);
        bodies.response = response.into();
    }
    // The error is made afresh, since its message may have been cut in the middle of a key.
    if let Some(error) = outcome
        .as_mut()
        .err()
        .filter(|error| error.provider_error().is_some())
    {
        *error = Error::from((**failure).clone()).with_partial(error.partial().clone());
    }
}

/// The attempt that a provider made, judged itself, and answered with an error.
fn turned_down(failure: &ProviderError) -> Attempt {
    let mut reply = Reply::default();
    reply.fail(failure.clone());
    Attempt::new(failure.generation.clone().unwrap_or_default(), reply)
}

impl<T: DeserializeOwned + Send + 'static> Extractor<T> {
    /// The value of a valid document, if it also passes the caller's own checks.
    async fn checked(self, document: Document, plan: Arc<Plan>) -> Result<(T, Document), Error> {
        let value: T = typed(&document, plan.judge.as_ref())?;
        let mut problems = Vec::new();
        for check in &self.0.checks {
            let verdict = check(&value);
            problems.extend(verdict.await.err());
        }
        if problems.is_empty() {
            return Ok((value, document));
        }
        problems.truncate(MAX_PROBLEMS);
        Err(Error::new(ErrorKind::Invalid, "the answer fails a check")
            .with_problems(problems)
            .with_partial(document.value))
    }
}
