//! Doing what the policy decides: waiting, sending and running the caller's checks.

use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;

use tracing::{Instrument, Span};

use super::policy::{Decision, Policy};
use super::timed::{Timed, Timeouts};
use super::trace;
use crate::extract::live::{Drive, Step};
use crate::extract::reading::Ended;
use crate::provider::model::{AnyModel, SharedBodies, lock};
use crate::provider::receiver::Redact;
use crate::provider::source::Source;
use crate::{Attempt, Document, Error, Response};

/// How long to wait for a body's end after its last event. A connection is used again only if its body was read out.
const LINGER: Duration = Duration::from_millis(100);

pub(super) struct Driver<'a, T> {
    model: Arc<dyn AnyModel>,
    finish: Box<Finish<'a, T>>,
    policy: Policy,
    /// `None` until the first poll, when the clock starts.
    timeouts: Option<Timeouts>,
    state: State<'a, T>,
    /// What is told after a draft has been shown.
    queued: Option<Step<'a, T>>,
    question: Span,
    request: Span,
}

enum State<'a, T> {
    /// The next request is sent when this ends.
    Waiting(BoxFuture<'a, ()>),
    Sending(BoxFuture<'a, Result<Response, Error>>),
    Reading(Exchange),
    Judging(BoxFuture<'a, (Attempt, Checked<T>)>),
}

impl<T> State<'_, T> {
    fn waiting(time: Duration) -> Self {
        Self::Waiting(Box::pin(async move {
            // Even a sleep of no time waits for the timer's next tick.
            if !time.is_zero() {
                tokio::time::sleep(time).await;
            }
        }))
    }
}

pub(super) type Checked<T> = Result<(T, Document), Error>;

/// Makes the value of a valid document, which is the answer in hand of this policy, and checks it.
pub(super) type Finish<'a, T> = dyn Fn(Document, &Policy) -> BoxFuture<'a, Checked<T>> + Send + 'a;

/// What is known of a reply besides its content.
struct Exchange {
    request_id: Option<String>,
    bodies: Option<SharedBodies>,
    redact: Option<Redact>,
}

impl<'a, T: Send + 'a> Driver<'a, T> {
    pub fn new(model: Arc<dyn AnyModel>, finish: Box<Finish<'a, T>>, policy: Policy) -> Self {
        let question = tracing::info_span!("extract");
        Self {
            model,
            finish,
            policy,
            timeouts: None,
            state: State::waiting(Duration::ZERO),
            queued: None,
            question,
            request: Span::none(),
        }
    }

    fn timeouts(&mut self) -> Timeouts {
        *self
            .timeouts
            .get_or_insert_with(|| Timeouts::starting_now(&self.policy.effort))
    }

    fn send(&mut self) -> State<'a, T> {
        let (model, request, timeouts) =
            (self.model.clone(), self.policy.request(), self.timeouts());
        self.request = trace::request(&self.question, &*model, &self.policy, &request);
        let sending = async move { timeouts.unless_idle(model.send(request)).await? };
        State::Sending(sending.instrument(self.request.clone()).boxed())
    }

    fn read(&mut self, response: Response, last_revision: Option<u32>) -> Step<'a, T> {
        let Response {
            source,
            form,
            request_id,
            bodies,
            redact,
        } = response;
        let mut reading = self.policy.reading(form, last_revision);
        reading.receiver.redact.clone_from(&redact);
        self.state = State::Reading(Exchange {
            request_id,
            bodies,
            redact,
        });
        Step::Read(reading, Box::new(Timed::new(source, self.timeouts())))
    }

    /// `None` if the caller has nothing to be told.
    fn reject(&mut self, error: Error, attempt: Option<Attempt>) -> Option<Step<'a, T>> {
        trace::failure(&self.request, &error);
        let elapsed = self.timeouts().start.elapsed();
        let was_follow_up = attempt
            .as_ref()
            .is_some_and(|attempt| attempt.follow_up.is_some());
        let draft = error.draft().cloned().filter(|_| !self.policy.is_of_calls);
        let decision = self.policy.reject(error, attempt, elapsed);
        trace::decision(
            &std::mem::replace(&mut self.request, Span::none()),
            &self.policy,
            &decision,
        );
        let is_kept = matches!(decision, Decision::FollowUp(..))
            || (was_follow_up && matches!(decision, Decision::GiveUp(_)));
        let (step, wait) = match decision {
            Decision::StepDown => (None, Duration::ZERO),
            Decision::Resend(retry, wait) => (Some(Step::Retry(Box::new(retry))), wait),
            Decision::AskAgain(retry) => (Some(Step::Retry(Box::new(retry))), Duration::ZERO),
            Decision::FollowUp(follow_up, wait) => {
                (Some(Step::FollowUp(Box::new(follow_up))), wait)
            }
            Decision::GiveUp(error) => (Some(self.end(Err(error))), Duration::ZERO),
        };
        self.state = State::waiting(wait);
        self.queued = step;
        draft
            .filter(|_| is_kept)
            .map(Step::Show)
            .or_else(|| self.queued.take())
    }

    fn end(&mut self, outcome: Checked<T>) -> Step<'a, T> {
        let report = self
            .policy
            .take_report()
            .ending_now(self.timeouts().start.elapsed());
        Step::Done(Box::new(report.close(outcome)))
    }
}

impl<'a, T: Send + 'a> Drive<'a, T> for Driver<'a, T> {
    fn poll_step(&mut self, cx: &mut Context<'_>, last_revision: Option<u32>) -> Poll<Step<'a, T>> {
        if let Some(step) = self.queued.take() {
            return Poll::Ready(step);
        }
        loop {
            let step = match &mut self.state {
                State::Reading(_) => unreachable!("a driver is not polled while its reply is read"),
                State::Waiting(wait) => {
                    ready!(wait.poll_unpin(cx));
                    self.state = self.send();
                    None
                }
                State::Sending(sending) => match ready!(sending.poll_unpin(cx)) {
                    Ok(response) => Some(self.read(response, last_revision)),
                    Err(error) => self.reject(error, None),
                },
                State::Judging(judging) => match ready!(judging.poll_unpin(cx)) {
                    (attempt, Ok((value, document))) => {
                        self.policy.accept(attempt, &document);
                        Some(self.end(Ok((value, document))))
                    }
                    (attempt, Err(error)) => self.reject(error, Some(attempt)),
                },
            };
            if let Some(step) = step {
                return Poll::Ready(step);
            }
        }
    }

    fn reply_ended(&mut self, ended: Ended, mut source: Box<dyn Source + 'a>) {
        let (mut attempt, outcome) = self.policy.receive(ended);
        if let State::Reading(exchange) = &mut self.state {
            exchange.record_in(&mut attempt);
        }
        attempt.model = attempt
            .model
            .or_else(|| self.model.name().map(str::to_owned));
        trace::reply(&self.request, &attempt);
        let (checking, timeouts) = (
            outcome.map(|document| (self.finish)(document, &self.policy)),
            self.timeouts(),
        );
        let judging = async move {
            if attempt.reply.finish.is_normal() {
                let _ = timeouts
                    .within(LINGER, std::future::poll_fn(|cx| source.poll_drain(cx)))
                    .await;
            }
            drop(source);
            let checked = async { checking?.await };
            let outcome = timeouts.within(Duration::MAX, checked).await;
            (attempt, outcome.unwrap_or_else(|late| Err(late.into())))
        };
        self.state = State::Judging(judging.instrument(self.request.clone()).boxed());
    }
}

impl Exchange {
    fn record_in(&mut self, attempt: &mut Attempt) {
        attempt.request_id = self.request_id.take();
        attempt.bodies = self
            .bodies
            .take()
            .map(|bodies| std::mem::take(&mut *lock(&bodies)));
        if let (Some(bodies), Some(redact), false) = (
            &mut attempt.bodies,
            &self.redact,
            attempt.reply.finish.is_normal(),
        ) {
            let mut response = String::from_utf8_lossy(&bodies.response).into_owned();
            redact(&mut response);
            bodies.response = response.into();
        }
    }
}
