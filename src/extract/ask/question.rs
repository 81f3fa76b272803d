//! One question, with checks and a deadline of its own.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use serde::de::DeserializeOwned;

use super::checks::{Checks, IntoProblems};
use super::driver::{Checked, Driver};
use super::ladder::Ladder;
use super::policy::{Effort, Policy};
use crate::provider::model::AnyModel;
use crate::{Answer, Document, Error, Live, Message};

/// One question of an [`Extractor`](crate::Extractor). Its checks may borrow, so they can see its source.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), jsondrip::Error> {
/// # let model = jsondrip::Scripted::new([r#"["Ann", "Bob"]"#, r#"["Ann"]"#]);
/// use jsondrip::{Extractor, Problem};
///
/// let names = Extractor::<Vec<String>>::new(model);
/// let letter = String::from("Dear Ann, ...");
/// let question = names.question(format!("Who is named here?\n{letter}")).check(|names| {
///     let invented = names.iter().enumerate().filter(|(_, name)| !letter.contains(*name));
///     let problems: Vec<_> = invented.map(|(at, _)| Problem::new(format!("/{at}"), "Remove it.")).collect();
///     if problems.is_empty() { Ok(()) } else { Err(problems) }
/// });
/// assert_eq!(question.ask().await?.value, ["Ann"]);
/// # Ok(()) }
/// ```
#[must_use = "a question does nothing until it is asked"]
pub struct Question<'a, T> {
    pub(super) model: Arc<dyn AnyModel>,
    pub(super) ladder: Result<Arc<Ladder>, Error>,
    pub(super) effort: Effort,
    pub(super) checks: Checks<'a, T>,
    pub(super) messages: Vec<Message>,
}

impl<'a, T: DeserializeOwned + Send + 'a> Question<'a, T> {
    /// Adds a check, after those of the extractor. See [`Extractor::check`](crate::Extractor::check).
    pub fn check<P: IntoProblems>(
        mut self,
        check: impl Fn(&T) -> Result<(), P> + Send + Sync + 'a,
    ) -> Self {
        self.checks.add(check);
        self
    }

    /// Adds a check that must wait for something.
    pub fn check_async<P: IntoProblems + 'a, F: Future<Output = Result<(), P>> + Send + 'a>(
        mut self,
        check: impl Fn(&T) -> F + Send + Sync + 'a,
    ) -> Self {
        self.checks.add_async(check);
        self
    }

    /// Adds a check that reads the answer as JSON, with every number's own digits.
    pub fn check_document<P: IntoProblems + 'a, F: Future<Output = Result<(), P>> + Send + 'a>(
        mut self,
        check: impl Fn(&Document) -> F + Send + Sync + 'a,
    ) -> Self {
        self.checks
            .add_with_document(move |_, document| check(document));
        self
    }

    /// Replaces the extractor's [`deadline`](crate::Extractor::deadline).
    pub fn deadline(mut self, time: Duration) -> Self {
        self.effort.deadline = Some(time);
        self
    }

    /// See [`Extractor::ask`](crate::Extractor::ask).
    ///
    /// # Errors
    ///
    /// If no attempt gave an acceptable answer, or the provider failed.
    pub async fn ask(self) -> Result<Answer<T>, Error> {
        self.stream().finish().await
    }

    /// See [`Extractor::stream`](crate::Extractor::stream).
    pub fn stream(self) -> Live<'a, T> {
        self.stream_with(|checks, document, policy| Box::pin(checks.run(document, policy.judge())))
    }

    /// Asks, and has `finish` make a `U` of each valid document.
    pub(super) fn stream_with<U: Send + 'a>(
        self,
        finish: impl Fn(Checks<'a, T>, Document, &Policy) -> BoxFuture<'a, Checked<U>> + Send + 'a,
    ) -> Live<'a, U> {
        let Self {
            model,
            ladder,
            effort,
            checks,
            messages,
        } = self;
        ladder.map_or_else(Live::failed, |ladder| {
            let policy = Policy::new(effort, ladder, messages);
            let finish =
                Box::new(move |document, policy: &Policy| finish(checks.clone(), document, policy));
            Live::driven(
                policy.method().plan.clone(),
                Driver::new(model, finish, policy),
            )
        })
    }
}

impl<T> std::fmt::Debug for Question<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Question").finish_non_exhaustive()
    }
}
