//! Asking a model, and asking again until the answer is right.

mod conversation;
mod functions;
mod idle;
mod modes;
mod run;
mod sketch;

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use conversation::{Feedback, History};
use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
pub use modes::{Mode, Shape};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use self::modes::Method;
use self::run::Run;
use super::plain::TextLimits;
use crate::provider::model::AnyModel;
use crate::{Answer, Error, ErrorKind, Live, Model, Options, Problem, Prompt, Schema};

/// Asks a model for a `T`, validates the reply, and on failure sends the problems back and asks again.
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
pub struct Extractor<T>(Arc<Settings<T>>);

type Check<T> = dyn Fn(&T) -> BoxFuture<'static, Result<(), Problem>> + Send + Sync;

struct Settings<T> {
    model: Arc<dyn AnyModel>,
    task: Task,
    attempts: u32,
    history: History,
    checks: Vec<Arc<Check<T>>>,
    feedback: Arc<dyn Fn(&Feedback<'_>) -> String + Send + Sync>,
    /// `None` turns stopping early off.
    grace: Option<usize>,
    network_retries: u32,
    backoff: Duration,
    idle_timeout: Duration,
    /// Worked out at the first question, and afresh after any change.
    ladder: OnceLock<Result<Arc<Ladder>, Error>>,
}

/// What is wanted, and how to ask for it.
#[derive(Clone)]
struct Task {
    kind: AnswerKind,
    mode: Mode,
    shape: Shape,
    no_extra_keys: bool,
    options: Options,
}

#[derive(Clone)]
enum AnswerKind {
    Json(Result<Schema, Error>),
    Text(TextLimits),
}

struct Ladder {
    ways: Vec<Method>,
    /// The way that the server last took, so that later questions do not try the ones above it.
    taken: AtomicUsize,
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
        self.changed(|own| match &mut own.task.kind {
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
        Self(Arc::new(Settings {
            model: Arc::new(model),
            task: Task {
                kind,
                mode: Mode::Auto,
                shape: Shape::Sketch,
                no_extra_keys: false,
                options: Options::new(),
            },
            attempts: 3,
            history: History::Auto,
            checks: Vec::new(),
            feedback: Arc::new(|feedback| feedback.to_string()),
            grace: Some(256),
            network_retries: 2,
            backoff: Duration::from_millis(500),
            idle_timeout: Duration::from_secs(300),
            ladder: OnceLock::new(),
        }))
    }

    fn changed(self, change: impl FnOnce(&mut Settings<T>)) -> Self {
        let own = &*self.0;
        let (model, task, checks, feedback) = (
            own.model.clone(),
            own.task.clone(),
            own.checks.clone(),
            own.feedback.clone(),
        );
        let mut settings = Settings {
            model,
            task,
            checks,
            feedback,
            ladder: OnceLock::new(),
            ..*own
        };
        change(&mut settings);
        Self(Arc::new(settings))
    }

    /// How many replies to judge before giving up. The default is 3, and 0 counts as 1.
    pub fn attempts(self, attempts: u32) -> Self {
        self.changed(|own| own.attempts = attempts)
    }

    /// How the provider is asked for the shape.
    pub fn mode(self, mode: Mode) -> Self {
        self.changed(|own| own.task.mode = mode)
    }

    /// How the prompt describes the shape.
    pub fn shape(self, shape: Shape) -> Self {
        self.changed(|own| own.task.shape = shape)
    }

    /// What a retry sends of the attempts before it.
    pub fn history(self, history: History) -> Self {
        self.changed(|own| own.history = history)
    }

    /// Forbids properties that the schema does not declare. See [`Schema::no_extra_keys`].
    pub fn no_extra_keys(self) -> Self {
        self.changed(|own| own.task.no_extra_keys = true)
    }

    /// Sets strictness and limits.
    pub fn options(self, options: Options) -> Self {
        self.changed(|own| own.task.options = options)
    }

    /// Adds a check of your own. Its `Err` goes back to the model, so word it as an instruction.
    pub fn check<P: Into<Problem>>(
        self,
        check: impl Fn(&T) -> Result<(), P> + Send + Sync + 'static,
    ) -> Self {
        self.check_async(move |value| {
            std::future::ready(check(value).map_err(Into::<Problem>::into))
        })
    }

    /// Adds a check that must wait for something. The future owns what it needs of the value.
    pub fn check_async<P, F>(self, check: impl Fn(&T) -> F + Send + Sync + 'static) -> Self
    where
        P: Into<Problem> + 'static,
        F: Future<Output = Result<(), P>> + Send + 'static,
    {
        self.changed(|own| {
            own.checks.push(Arc::new(move |value| {
                check(value).map_err(Into::into).boxed()
            }))
        })
    }

    /// Replaces the wording of what is sent back after a bad reply.
    pub fn feedback(self, word: impl Fn(&Feedback<'_>) -> String + Send + Sync + 'static) -> Self {
        self.changed(|own| own.feedback = Arc::new(word))
    }

    /// How many bytes to read past a certain fault before closing the connection and asking again.
    /// The default is 256, and `None` reads every reply to its end. The last attempt always is.
    pub fn early_stop(self, grace_bytes: impl Into<Option<usize>>) -> Self {
        self.changed(|own| own.grace = grace_bytes.into())
    }

    /// How many times in one question to send a request again after a network fault. The default is 2.
    pub fn network_retries(self, retries: u32) -> Self {
        self.changed(|own| own.network_retries = retries)
    }

    /// The first wait after a network fault. It doubles up to 16 times that, with jitter. The default is 0.5 s.
    pub fn backoff(self, first_wait: Duration) -> Self {
        self.changed(|own| own.backoff = first_wait)
    }

    /// How long a reply may go without anything new before that is a network fault. The default is 300 s.
    pub fn idle_timeout(self, timeout: Duration) -> Self {
        self.changed(|own| own.idle_timeout = timeout)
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
        let Settings {
            model,
            task,
            ladder,
            ..
        } = &*self.0;
        let build = || {
            Ok(Arc::new(Ladder {
                ways: task.ladder(model.protocol(), model.reads_schemas())?,
                taken: AtomicUsize::new(0),
            }))
        };
        match ladder.get_or_init(build) {
            Ok(ladder) => Live::new(
                Run::start(self.clone(), ladder.clone(), prompt.into().0),
                ladder.ways[0].plan.clone(),
            ),
            Err(error) => Live::failed(error.clone()),
        }
    }
}

impl<T> Clone for Extractor<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> std::fmt::Debug for Extractor<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Extractor")
            .field("mode", &self.0.task.mode)
            .field("attempts", &self.0.attempts)
            .finish_non_exhaustive()
    }
}
