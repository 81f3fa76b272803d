//! The record of how an answer, or a failure, came about.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use crate::{
    Bodies, Document, Error, ErrorKind, Message, Mode, Problem, Repair, Reply, Snapshot, Usage,
};

/// An accepted value. The fields of its [`Report`] can be read directly, as in `answer.usage`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Answer<T> {
    /// The value.
    pub value: T,
    /// The same value as JSON, with its repairs and every number's own digits.
    pub document: Document,
    /// How it came about.
    pub report: Report,
}

impl<T> std::ops::Deref for Answer<T> {
    type Target = Report;

    fn deref(&self) -> &Report {
        &self.report
    }
}

impl<T> Answer<T> {
    /// The error for this answer when a check of yours finds `problems` in it. It keeps the report.
    pub fn refused(mut self, problems: Vec<Problem>) -> Error {
        let error = self.document.refused(problems);
        if let Some(last) = self.report.attempts.last_mut() {
            last.note(Some(&error));
        }
        self.report.into_error(error)
    }
}

/// Everything that happened on the way to an [`Answer`] or an [`Error`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// Each reply that was judged, in order.
    pub attempts: Vec<Attempt>,
    /// Each reply that the network or the provider broke off, and that was asked for again.
    pub interrupted: Vec<Attempt>,
    /// Each mode that the server turned down.
    pub step_downs: Vec<StepDown>,
    /// The sum over `attempts` and `interrupted`. A total is unknown if that of any reply is.
    pub usage: Usage,
    /// The sum of the counts that did arrive, which is a lower bound.
    pub known_usage: Usage,
    /// Our instructions, every reply and every complaint, even where a request left some out or restated them.
    pub history: Vec<Message>,
    /// The caller's own messages, then the accepted answer if there is one. Carry on from this.
    pub clean_history: Vec<Message>,
    /// When it began.
    pub started: SystemTime,
    /// When it ended.
    pub ended: SystemTime,
    /// How long it took, by a clock that does not jump.
    pub duration: Duration,
}

impl Default for Report {
    fn default() -> Self {
        Self {
            attempts: Vec::new(),
            interrupted: Vec::new(),
            step_downs: Vec::new(),
            usage: Usage::default(),
            known_usage: Usage::default(),
            history: Vec::new(),
            clean_history: Vec::new(),
            started: SystemTime::UNIX_EPOCH,
            ended: SystemTime::UNIX_EPOCH,
            duration: Duration::ZERO,
        }
    }
}

impl Report {
    /// The text of the last attempt, exactly as it came.
    pub fn text(&self) -> &str {
        self.attempts.last().map_or("", |attempt| &attempt.text)
    }

    /// Sets the times of something that took `duration`, and has just ended.
    pub(super) fn ending_now(self, duration: Duration) -> Self {
        let ended = SystemTime::now();
        Self {
            started: ended.checked_sub(duration).unwrap_or(ended),
            ended,
            duration,
            ..self
        }
    }

    /// Adds the usage up, and joins the record to its outcome.
    pub(super) fn close<T>(
        mut self,
        outcome: Result<(T, Document), Error>,
    ) -> Result<Answer<T>, Error> {
        let replies = self
            .attempts
            .iter()
            .chain(&self.interrupted)
            .map(|attempt| &attempt.reply);
        self.known_usage = replies
            .clone()
            .map(|reply| reply.usage)
            .fold(Usage::default(), Usage::plus_known);
        self.usage = replies
            .map(Reply::final_usage)
            .reduce(|a, b| a + b)
            .unwrap_or_default();
        match outcome {
            Ok((value, document)) => Ok(Answer {
                value,
                document,
                report: self,
            }),
            Err(error) => Err(self.into_error(error)),
        }
    }

    fn into_error(self, mut error: Error) -> Error {
        error.0.text = self.text().to_owned();
        error.attach(self)
    }
}

/// A request that the server turned down for its mode. A step may also stay within [`Mode::Tool`], and drop the forcing or `strict`.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct StepDown {
    /// The mode of that request.
    pub from: Mode,
    /// The mode of the next.
    pub to: Mode,
    /// What the server said.
    pub reason: String,
}

/// One reply, and what became of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Attempt {
    /// What was read for the answer: the reply's text or, if it called tools, their arguments, a line each.
    pub text: String,
    /// The whole reply, with its reasoning, finish reason and usage.
    pub reply: Reply,
    /// Why it was not accepted.
    pub error: Option<ErrorKind>,
    /// What the model would have had to change.
    pub problems: Vec<Problem>,
    /// What was repaired and coerced, if it got as far as a value.
    pub repairs: Vec<Repair>,
    /// How many bytes of `text` it took to know that it would be refused.
    pub fault_at: Option<usize>,
    /// Whether the connection was closed for that reason before the reply had ended.
    pub stopped_early: bool,
    /// What it was to do for the answer before it, unless it was asked for a whole one.
    pub follow_up: Option<FollowUpKind>,
    /// A JSON Pointer to each place that a follow-up asked for.
    pub places: Vec<String>,
    /// What a follow-up did to the answer.
    pub changes: Vec<Change>,
    /// How the shape was asked for; `None` if someone else asked.
    pub mode: Option<Mode>,
    /// The model that the reply names, or else the one that was asked.
    pub model: Option<String>,
    /// The provider's id for the request.
    pub request_id: Option<String>,
    /// The HTTP bodies, if they were asked for.
    pub bodies: Option<Bodies>,
}

/// What a follow-up asks for. It keeps the rest of the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FollowUpKind {
    /// New values for the places that are wrong.
    Mend,
    /// The rest of an answer that was cut off.
    Continue,
}

/// One thing that a follow-up did to the answer. A `path` is a JSON Pointer.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Change {
    /// A value was added, replaced or removed. At the root, the model wrote the whole answer again.
    Value {
        /// Where it stood, or was added.
        path: String,
        /// `None` if it was added.
        before: Option<Snapshot>,
        /// As the model wrote it; `None` if it was removed.
        after: Option<Snapshot>,
    },
    /// A list was continued.
    Items {
        /// The list.
        path: String,
        /// The indexes of the items that were finished.
        added: Range<usize>,
    },
}

impl Attempt {
    pub(super) fn new(reply: Reply) -> Self {
        let turned_down = reply
            .failure
            .as_ref()
            .and_then(|failure| failure.generation.clone());
        let text = match &reply.tool_calls[..] {
            [] => turned_down.unwrap_or_else(|| reply.text[reply.answer_start..].to_owned()),
            calls => calls
                .iter()
                .map(|call| call.arguments.as_str())
                .collect::<Vec<_>>()
                .join("\n"),
        };
        Self {
            text,
            follow_up: None,
            places: Vec::new(),
            changes: Vec::new(),
            mode: None,
            model: reply.model.clone(),
            request_id: None,
            reply,
            error: None,
            problems: Vec::new(),
            repairs: Vec::new(),
            fault_at: None,
            stopped_early: false,
            bodies: None,
        }
    }

    pub(super) fn note(&mut self, error: Option<&Error>) {
        if let Some(error) = error {
            (self.error, self.problems) = (Some(error.kind()), error.problems().to_vec());
        }
    }
}

impl Error {
    /// Every attempt, the usage and the history. Empty for an error that came from no stream.
    pub fn report(&self) -> &Report {
        static EMPTY: std::sync::LazyLock<Report> = std::sync::LazyLock::new(Report::default);
        self.attached().unwrap_or(&EMPTY)
    }

    /// Each reply that was judged, in order.
    pub fn attempts(&self) -> &[Attempt] {
        &self.report().attempts
    }

    /// The tokens spent, as far as the provider told.
    pub fn usage(&self) -> Usage {
        self.report().usage
    }
}
