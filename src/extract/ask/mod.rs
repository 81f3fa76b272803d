//! Asking a model, and asking again until the answer is right.

mod agent;
mod checks;
mod draft;
mod driver;
mod follow_up;
mod functions;
mod ladder;
mod modes;
mod policy;
mod question;
mod sketch;
mod timed;
mod trace;
mod transcript;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use agent::{Agent, Call, Calls, Conversation, PartialCall, Turn, TurnEvent, TurnStream};
pub use checks::IntoProblems;
pub use draft::KeptItems;
pub use modes::Shape;
pub use question::Question;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
pub use transcript::{Feedback, History};

use self::checks::Checks;
use self::ladder::Ladder;
use self::policy::Effort;
use super::plain::TextLimits;
use crate::provider::model::AnyModel;
use crate::{Answer, Error, ErrorKind, Live, Mode, Model, Options, Part, Prompt, Schema};

/// Asks a model for a `T`, validates the reply, and has what is wrong mended or written again.
///
/// It is cheap to clone, and its streams are `'static` and `Send`. It needs tokio's timer.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), jsondrip::Error> {
/// # let model = jsondrip::Scripted::new([r#"{"title": "Heat", "year": 95}"#, r#"{"title": "Heat", "year": 1995}"#]);
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Movie { title: String, year: u16 }
///
/// let movies = jsondrip::Extractor::<Movie>::new(model)
///     .check(|movie| if movie.year > 1880 { Ok(()) } else { Err("Write the year with four digits.") });
/// let answer = movies.ask("Recommend a thriller").await?;
/// assert_eq!((answer.value.year, answer.attempts.len()), (1995, 2));
/// # Ok(()) }
/// ```
pub struct Extractor<T> {
    model: Arc<dyn AnyModel>,
    task: Arc<Task>,
    effort: Effort,
    checks: Checks<'static, T>,
    /// Worked out at the first question, and afresh if the task changes.
    ladder: Arc<OnceLock<Result<Arc<Ladder>, Error>>>,
}

/// What is wanted, and how to ask for it.
#[derive(Clone)]
struct Task {
    kind: AnswerKind,
    mode: Mode,
    shape: Shape,
    no_extra_keys: bool,
    options: Options,
    system: Option<Part>,
    /// For an agent, the schema of the list of calls in one turn.
    tools: Option<Result<Schema, Error>>,
}

#[derive(Clone)]
enum AnswerKind {
    Json(Result<Schema, Error>),
    Text(TextLimits),
}

impl Task {
    fn new(kind: AnswerKind) -> Self {
        Self {
            kind,
            mode: Mode::Auto,
            shape: Shape::Sketch,
            no_extra_keys: false,
            options: Options::new(),
            system: None,
            tools: None,
        }
    }
}

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Extractor<T> {
    /// Asks `model` for values of `T`'s schema. For `serde_json::Value` that is any JSON.
    pub fn new(model: impl Model) -> Self {
        Self::of_kind(model, AnswerKind::Json(Schema::to_read::<T>()))
    }
}

impl Extractor<String> {
    /// Asks `model` for plain text. The answer is the reply without the whitespace at its ends.
    pub fn text(model: impl Model) -> Self {
        Self::of_kind(model, AnswerKind::Text(TextLimits::default()))
    }

    /// The most words that a plain-text answer may have.
    pub fn max_words(self, words: usize) -> Self {
        self.limit_text(|limits| limits.max_words = Some(words))
    }

    /// The most characters that a plain-text answer may have.
    pub fn max_chars(self, chars: usize) -> Self {
        self.limit_text(|limits| limits.max_chars = Some(chars))
    }

    fn limit_text(self, limit: impl FnOnce(&mut TextLimits)) -> Self {
        self.with_task(|task| match &mut task.kind {
            AnswerKind::Text(limits) => limit(limits),
            kind => {
                *kind = AnswerKind::Json(Err(Error::new(
                    ErrorKind::Usage,
                    "limits on words and characters are for Extractor::text",
                )))
            }
        })
    }
}

impl<T: DeserializeOwned + Send + 'static> Extractor<T> {
    /// Asks `model` for values of a schema given at run time.
    pub fn with_schema(model: impl Model, schema: Schema) -> Self {
        Self::of_kind(model, AnswerKind::Json(Ok(schema)))
    }

    fn of_kind(model: impl Model, kind: AnswerKind) -> Self {
        Self {
            model: Arc::new(model),
            task: Arc::new(Task::new(kind)),
            effort: Effort::default(),
            checks: Checks::default(),
            ladder: Arc::default(),
        }
    }

    fn with_task(mut self, change: impl FnOnce(&mut Task)) -> Self {
        change(Arc::make_mut(&mut self.task));
        Self {
            ladder: Arc::default(),
            ..self
        }
    }

    fn with_effort(mut self, change: impl FnOnce(&mut Effort)) -> Self {
        change(&mut self.effort);
        self
    }

    /// Standing instructions, which open every request. They are no part of a history, so they are never sent twice.
    pub fn system(self, instructions: impl Into<Part>) -> Self {
        self.with_task(|task| task.system = Some(instructions.into()))
    }

    /// How many replies to judge before giving up. The default is 3, and 0 counts as 1.
    pub fn attempts(self, attempts: u32) -> Self {
        self.with_effort(|effort| effort.attempts = attempts)
    }

    /// Whether to ask only for the values that are wrong, and for the rest of a list that was cut off.
    /// It is on by default. Each such follow-up uses an attempt.
    pub fn mend(self, is_on: bool) -> Self {
        self.with_effort(|effort| effort.mends = is_on)
    }

    /// How many times a list that was cut off may be continued without using an attempt. The default is 0.
    pub fn continuations(self, continuations: u32) -> Self {
        self.with_effort(|effort| effort.continuations = continuations)
    }

    /// How the provider is asked for the shape.
    pub fn mode(self, mode: Mode) -> Self {
        self.with_task(|task| task.mode = mode)
    }

    /// How the prompt describes the shape.
    pub fn shape(self, shape: Shape) -> Self {
        self.with_task(|task| task.shape = shape)
    }

    /// What a retry sends of the attempts before it. A follow-up always adds to the request before it.
    pub fn history(self, history: History) -> Self {
        self.with_effort(|effort| effort.history = history)
    }

    /// Forbids properties that the schema does not declare. See [`Schema::no_extra_keys`].
    pub fn no_extra_keys(self) -> Self {
        self.with_task(|task| task.no_extra_keys = true)
    }

    /// Sets strictness and limits.
    pub fn options(self, options: Options) -> Self {
        self.with_task(|task| task.options = options)
    }

    /// Adds a check of your own. Its `Err` goes back to the model, so word it as an instruction.
    /// It may be several [`Problem`](crate::Problem)s, each with its place.
    pub fn check<P: IntoProblems>(
        mut self,
        check: impl Fn(&T) -> Result<(), P> + Send + Sync + 'static,
    ) -> Self {
        self.checks.add(check);
        self
    }

    /// Adds a check that must wait for something. The future owns what it needs of the value.
    pub fn check_async<P, F>(mut self, check: impl Fn(&T) -> F + Send + Sync + 'static) -> Self
    where
        P: IntoProblems + 'static,
        F: Future<Output = Result<(), P>> + Send + 'static,
    {
        self.checks.add_async(check);
        self
    }

    /// Replaces the wording of what is sent back after a bad reply. A continuation or a restated mend names no problem, and does not use it.
    pub fn feedback(self, word: impl Fn(&Feedback<'_>) -> String + Send + Sync + 'static) -> Self {
        self.with_effort(|effort| effort.feedback = Arc::new(word))
    }

    /// How many bytes to read past a certain fault before closing the connection and asking again.
    /// The default is 256, and `None` reads every reply to its end. A reply that is worth mending goes on,
    /// and the last attempt is stopped only if it runs away.
    pub fn early_stop(self, grace_bytes: impl Into<Option<usize>>) -> Self {
        self.with_effort(|effort| effort.grace = grace_bytes.into())
    }

    /// How many times in each attempt to send a request again after a network fault. The default is 2.
    pub fn network_retries(self, retries: u32) -> Self {
        self.with_effort(|effort| effort.network_retries = retries)
    }

    /// The first wait after a network fault. It doubles up to 16 times that, with jitter. The default is 0.5 s.
    pub fn backoff(self, first_wait: Duration) -> Self {
        self.with_effort(|effort| effort.backoff = first_wait)
    }

    /// How long a reply may go without anything new before that is a network fault. The default is 600 s.
    /// Keep-alives count only while the model may be thinking.
    pub fn idle_timeout(self, timeout: Duration) -> Self {
        self.with_effort(|effort| effort.idle_timeout = timeout)
    }

    /// How long a question may take in all, from its first poll. Then it fails with [`ErrorKind::Deadline`] and its report.
    pub fn deadline(self, time: Duration) -> Self {
        self.with_effort(|effort| effort.deadline = Some(time))
    }

    /// Asks, and gives the validated answer.
    ///
    /// # Errors
    ///
    /// If no attempt gave an acceptable answer, or the provider failed. The error holds every attempt.
    pub fn ask<P: Into<Prompt>>(
        &self,
        prompt: P,
    ) -> impl Future<Output = Result<Answer<T>, Error>> + Send + use<T, P> {
        self.stream(prompt).finish()
    }

    /// Asks, and gives the partial values of every attempt as one stream. Nothing is sent until it is polled.
    pub fn stream(&self, prompt: impl Into<Prompt>) -> Live<'static, T> {
        self.question(prompt).stream()
    }

    /// A question to which checks or a deadline can be added before it is asked.
    pub fn question<'a>(&self, prompt: impl Into<Prompt>) -> Question<'a, T> {
        let ladder = || {
            Ladder::new(
                self.task.clone(),
                self.model.protocol(),
                self.model.reads_schemas(),
            )
        };
        Question {
            model: self.model.clone(),
            ladder: self.ladder.get_or_init(|| ladder().map(Arc::new)).clone(),
            effort: self.effort.clone(),
            checks: self.checks.shortened(),
            messages: prompt.into().0,
        }
    }
}

impl<T> Clone for Extractor<T> {
    fn clone(&self) -> Self {
        Self {
            model: self.model.clone(),
            task: self.task.clone(),
            effort: self.effort.clone(),
            checks: self.checks.clone(),
            ladder: self.ladder.clone(),
        }
    }
}

impl<T> std::fmt::Debug for Extractor<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Extractor")
            .field("mode", &self.task.mode)
            .field("attempts", &self.effort.attempts)
            .finish_non_exhaustive()
    }
}
