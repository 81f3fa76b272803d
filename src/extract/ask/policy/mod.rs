//! What to send next, and when, after each outcome. It is plain state: time is an argument.

mod course;
mod following;

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use self::course::{Course, can_be_told};
use self::following::{Following, remedy};
use super::agent;
use super::draft::Draft;
use super::follow_up::{View, is_worth_reading_on};
use super::ladder::{Ladder, Position};
use super::modes::Method;
use super::transcript::{Feedback, History, Transcript};
use crate::extract::reading::{Ended, Reading, Stop};
use crate::provider::failure::Remedy;
use crate::provider::receiver::Form;
use crate::schema::SchemaJudge;
use crate::{
    Attempt, Document, Error, ErrorKind, FollowUp, FollowUpKind, Message, Reply, Report, Request,
    Retry, StepDown,
};

/// How hard to try for an answer.
#[derive(Clone)]
pub(super) struct Effort {
    pub attempts: u32,
    pub mends: bool,
    /// How many continuations use no attempt.
    pub continuations: u32,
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
            mends: true,
            continuations: 0,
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
    /// The model is asked for some places, after this wait.
    FollowUp(FollowUp, Duration),

    GiveUp(Error),
}

/// One question, from its first request to its report.
pub(super) struct Policy {
    pub effort: Effort,
    position: Position,
    transcript: Transcript,
    report: Report,
    /// The waits that the current attempt has left.
    waits: ExponentialBackoff,
    /// Set while the next request is a follow-up.
    following: Option<Following>,
    /// The answer in hand is the calls of an agent's turn.
    pub is_of_calls: bool,
    /// How many of [`Effort::continuations`] have been used.
    continued: u32,
    /// The newest draft, for an error that has none of its own.
    draft: Option<Arc<Draft>>,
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
            transcript: Transcript::new(messages, effort.history),
            report: Report::default(),
            waits: effort.waits(),
            following: None,
            is_of_calls: false,
            continued: 0,
            draft: None,
            effort,
        }
    }

    /// That of the next request.
    pub fn method(&self) -> &Method {
        self.following
            .as_ref()
            .map_or(&self.position, |following| &following.position)
            .method()
    }

    /// What judges the whole answer.
    pub fn judge(&self) -> Option<SchemaJudge> {
        let method = self.position.method();
        match method.plan.tools.as_ref().filter(|_| self.is_of_calls) {
            Some(tools) => tools.judge.clone(),
            None => method.judge(),
        }
    }

    /// The reply that the answer in hand began with, if that was before the last one.
    fn first_reply(&self) -> Option<&Attempt> {
        self.following.as_ref().map(|following| &*following.first)
    }

    fn attempts_left(&self) -> u32 {
        self.effort
            .attempts
            .saturating_sub(self.attempt() - self.continued)
    }

    /// The attempt in progress, from one.
    pub fn attempt(&self) -> u32 {
        self.report.attempts.len() as u32 + 1
    }

    pub fn request(&self) -> Request {
        let whole = self.position.method();
        let messages = match self.following.as_ref().and_then(Following::kept_part) {
            Some(part) => self
                .transcript
                .restated(whole, part.root(), &self.method().reminder),
            None => self.transcript.next(whole),
        };
        Request {
            messages,
            format: self.method().format.clone(),
        }
    }

    pub fn stop(&self) -> Stop {
        let Some(grace) = self.effort.grace else {
            return Stop::Never;
        };
        match &self.following {
            // The last attempt has nothing to gain from stopping, unless it may never end.
            _ if self.attempts_left() == 0 => Stop::AtRunaway,
            // In an agent's turn, text that looks wrong may be a remark before a call.
            None if self.method().plan.tools.is_none() => Stop::AtFault { grace },
            // A whole answer looks wrong as a mend, but is taken. One that is far longer is going nowhere.
            Some(following) if following.wanted.kind() == FollowUpKind::Mend => Stop::AtFault {
                grace: grace.saturating_add(following.wanted.room_for_whole_answer()),
            },
            _ => Stop::AtRunaway,
        }
    }

    /// The reader for the reply to the next request.
    pub fn reading(&self, form: Form, last_revision: Option<u32>) -> Box<Reading> {
        let mut reading =
            Reading::new(form, self.method().plan.clone(), self.stop(), last_revision);
        let judge = self.judge();
        reading.keeps_draft = true;
        if let Some(following) = &self.following {
            reading.overlay = Some(Box::new(View::new(following.wanted.clone())));
            reading.wrong_start = following
                .wrong_start()
                .filter(|_| matches!(self.stop(), Stop::AtFault { .. }))
                .map(Into::into);
        } else if let Some(judge) = judge.filter(|_| self.effort.mends && self.attempts_left() > 0)
        {
            let may_start_again = self.attempts_left() > 1 && self.attempt() == 1;
            reading.is_mendable = Some(Box::new(move |problems, value| {
                is_worth_reading_on(&judge, problems, value, may_start_again)
            }));
        }
        reading
    }

    /// The schema's verdict on the answer as it stands after a reply.
    pub fn receive(&mut self, ended: Ended) -> (Attempt, Result<Document, Error>) {
        if let Some(following) = &self.following {
            let (attempt, outcome) = following.judge(ended);
            let tools = self
                .position
                .method()
                .plan
                .tools
                .as_deref()
                .filter(|_| self.is_of_calls);
            let keeps_calls = |answer: &Document| {
                tools.zip(self.first_reply()).is_none_or(|(tools, first)| {
                    agent::arguments(tools, &first.reply, answer).is_some()
                })
            };
            return (
                attempt,
                outcome.and_then(|answer| {
                    if keeps_calls(&answer) {
                        Ok(answer)
                    } else {
                        Err(following.cause.clone())
                    }
                }),
            );
        }
        self.is_of_calls = self.method().plan.for_calls(&ended.attempt.reply).is_some();
        let Ended {
            mut attempt,
            outcome,
            draft,
        } = ended;
        let outcome = outcome.map_err(|error| match draft.zip(self.judge()) {
            Some((written, judge)) => {
                let draft = Draft::examine(written, &judge);
                attempt.repairs.clone_from(&draft.document.repairs);
                error.attach(draft)
            }
            None => error,
        });
        (attempt, outcome)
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
        let (failure, remedy) = (error.provider_error().cloned(), remedy(&error));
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

        self.draft = Draft::of(&error).cloned().or(self.draft.take());
        if attempt
            .as_ref()
            .is_none_or(|attempt| attempt.reply.size == 0)
            && let Some(decision) = self.after_refusal(&error)
        {
            return decision;
        }

        let course = self.course(&mut error, attempt.as_ref());
        let wait = course.as_ref().map(|course| match course {
            Course::FollowUp(_, wait) | Course::Resend(wait) => *wait,
            Course::AskAgain | Course::StartAgain => Duration::ZERO,
        });
        if let Some(deadline) = self
            .effort
            .deadline
            .filter(|&deadline| wait.is_some_and(|wait| elapsed + wait >= deadline))
        {
            let late = Error::from(out_of_time(deadline))
                .with_problems(error.problems().to_vec())
                .with_partial(error.partial().clone());
            return self.give_up(
                late.with_source(Arc::new(error) as crate::error::Cause),
                attempt,
            );
        }
        match (course, attempt) {
            (Some(Course::FollowUp(following, wait)), Some(attempt)) => {
                self.follow_up(*following, attempt, wait)
            }
            (Some(Course::AskAgain), Some(attempt)) => {
                let is_repeat = self.is_repeat(&attempt);
                self.ask_again(error, attempt, is_repeat)
            }
            (Some(Course::StartAgain), Some(attempt)) => {
                self.transcript.start_again(&attempt);
                self.next_attempt(error, attempt)
            }
            (Some(Course::Resend(wait)), attempt) => {
                self.report.interrupted.extend(attempt);
                match &self.following {
                    Some(following) => {
                        Decision::FollowUp(following.event(self.attempt(), error), wait)
                    }
                    None => Decision::Resend(
                        Retry {
                            attempt: self.attempt(),
                            error,
                            stopped_early: false,
                        },
                        wait,
                    ),
                }
            }
            (_, attempt) => {
                if can_be_told(&error) && self.attempt() > 1 {
                    error.0.message = format!(
                        "no acceptable answer in {} attempts: {}",
                        self.attempt(),
                        error.message()
                    );
                }
                self.give_up(error, attempt)
            }
        }
    }

    /// Asks in another way, if the server has turned this one down.
    fn after_refusal(&mut self, error: &Error) -> Option<Decision> {
        let (refusal, from) = (error.provider_error()?, self.method().mode);
        let position = match &mut self.following {
            Some(following) => &mut following.position,
            None => self
                .report
                .attempts
                .is_empty()
                .then_some(&mut self.position)?,
        };
        if !position.step_down(refusal) {
            let is_refused = matches!(refusal.remedy, Remedy::Change | Remedy::StepDown);
            let mend = self
                .following
                .take_if(|following| is_refused && following.wanted.kind() == FollowUpKind::Mend)?;
            self.transcript.take_back();
            self.report.attempts.pop();
            let is_repeat = mend.kept_part().is_some() || self.is_repeat(&mend.after);
            return Some(self.ask_again(mend.cause, mend.after, is_repeat));
        }
        if let Some(following) = &self.following {
            self.transcript.take_back();
            self.transcript
                .follow_up(&following.after, following.words(&*self.effort.feedback));
        }
        self.report.step_downs.push(StepDown {
            from,
            to: self.method().mode,
            reason: error.message().into(),
        });
        Some(Decision::StepDown)
    }

    fn follow_up(&mut self, following: Following, attempt: Attempt, wait: Duration) -> Decision {
        self.transcript
            .follow_up(&attempt, following.words(&*self.effort.feedback));
        let event = following.event(self.attempt(), following.cause.clone());
        let is_spare = following.wanted.kind() == FollowUpKind::Continue
            && self.continued < self.effort.continuations;
        if is_spare || self.attempts_left() > 0 {
            self.continued += u32::from(is_spare);
            self.report.attempts.push(attempt);
            self.waits = self.effort.waits();
        } else {
            // It takes the place of sending the request again.
            self.report.interrupted.push(attempt);
        }
        self.following = Some(following);
        Decision::FollowUp(event, wait)
    }

    fn give_up(&mut self, error: Error, attempt: Option<Attempt>) -> Decision {
        self.end(attempt, None);
        Decision::GiveUp(self.draft.take().into_iter().fold(error, Error::attach))
    }

    fn ask_again(&mut self, error: Error, attempt: Attempt, is_repeat: bool) -> Decision {
        self.transcript.complain(
            &attempt,
            is_repeat,
            self.is_of_calls,
            self.position.method(),
            &*self.effort.feedback,
        );
        self.next_attempt(error, attempt)
    }

    fn next_attempt(&mut self, error: Error, attempt: Attempt) -> Decision {
        self.following = None;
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
            self.transcript
                .close(self.position.method(), last.as_ref(), answer);
        if let Some((last, answer)) = last
            .as_ref()
            .zip(answer)
            .filter(|_| self.position.method().plan.tools.is_some())
        {
            let first = self.first_reply().unwrap_or(last);
            self.report.clean_history =
                agent::history(&self.transcript, self.position.method(), first, answer);
        }
        self.report.attempts.extend(last);
    }

    /// The record of a question that has ended.
    pub fn take_report(&mut self) -> Report {
        std::mem::take(&mut self.report)
    }
}

#[cfg(test)]
mod tests;
