//! The caller's own checks of a valid answer.

use std::sync::Arc;

use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use serde::de::DeserializeOwned;

use super::draft::Draft;
use crate::problem::Finding;
use crate::schema::{SchemaJudge, typed};
use crate::{Document, Error, Problem};

/// What a check may fail with: an instruction for the model, a [`Problem`], or a `Vec` of either.
pub trait IntoProblems {
    /// Each problem.
    fn into_problems(self) -> Vec<Problem>;
}

impl<P: Into<Problem>> IntoProblems for P {
    fn into_problems(self) -> Vec<Problem> {
        vec![self.into()]
    }
}

impl<P: Into<Problem>> IntoProblems for Vec<P> {
    fn into_problems(self) -> Vec<Problem> {
        self.into_iter().map(Into::into).collect()
    }
}

type Check<'a, T> =
    dyn Fn(&T, &Document) -> BoxFuture<'a, Result<(), Vec<Problem>>> + Send + Sync + 'a;

pub(super) struct Checks<'a, T>(Vec<Arc<Check<'a, T>>>);

impl<T> Default for Checks<'_, T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Clone for Checks<'_, T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<'a, T: DeserializeOwned + Send + 'a> Checks<'a, T> {
    pub fn add<P: IntoProblems>(&mut self, check: impl Fn(&T) -> Result<(), P> + Send + Sync + 'a) {
        self.add_async(move |value| std::future::ready(check(value).map_err(P::into_problems)));
    }

    pub fn add_async<P: IntoProblems + 'a, F: Future<Output = Result<(), P>> + Send + 'a>(
        &mut self,
        check: impl Fn(&T) -> F + Send + Sync + 'a,
    ) {
        self.add_with_document(move |value, _| check(value));
    }

    pub fn add_with_document<
        P: IntoProblems + 'a,
        F: Future<Output = Result<(), P>> + Send + 'a,
    >(
        &mut self,
        check: impl Fn(&T, &Document) -> F + Send + Sync + 'a,
    ) {
        self.0.push(Arc::new(move |value, document| {
            check(value, document).map_err(P::into_problems).boxed()
        }));
    }

    /// These checks, to which shorter-lived ones may be added.
    pub fn shortened<'b>(&self) -> Checks<'b, T>
    where
        'a: 'b,
    {
        let mut checks = Checks::default();
        for check in self.0.iter().cloned() {
            checks.add_with_document(move |value, document| check(value, document));
        }
        checks
    }

    /// The value of a valid document, if it also passes every check. `judge` is `None` for plain text.
    pub async fn run(
        self,
        document: Document,
        judge: Option<SchemaJudge>,
    ) -> Result<(T, Document), Error> {
        let (error, problems) = match typed::<T>(&document, judge.as_ref()) {
            Ok(value) => {
                let mut problems = Vec::new();
                for check in &self.0 {
                    let verdict = check(&value, &document);
                    match verdict.await {
                        Err(found) if found.is_empty() => problems.push(Finding::Unfit.into()),
                        verdict => problems.extend(verdict.err().into_iter().flatten()),
                    }
                }
                if problems.is_empty() {
                    return Ok((value, document));
                }
                (document.refused(problems.clone()), problems)
            }
            Err(error) => {
                let later = judge
                    .iter()
                    .zip(error.problems())
                    .flat_map(|(judge, first)| {
                        judge.later_unfit_items::<T>(&document, &first.path)
                    });
                let problems = error.problems().iter().cloned().chain(later).collect();
                (error, problems)
            }
        };
        Err(match judge {
            Some(judge) => error.attach(Arc::new(Draft {
                document,
                problems,
                judge,
            })),
            None => error,
        })
    }
}
