//! One follow-up, from its request to the verdict on the answer that it completes.

use std::sync::Arc;

use crate::extract::ask::draft::Draft;
use crate::extract::ask::follow_up::{Wanted, lacks_only_its_end};
use crate::extract::ask::ladder::Position;
use crate::extract::ask::transcript::Feedback;
use crate::extract::reading::Ended;
use crate::problem::{MAX_PROBLEMS, wording};
use crate::provider::failure::Remedy;
use crate::schema::Judge;
use crate::{Attempt, Document, Error, ErrorKind, FollowUp, FollowUpKind, ProblemKind};

pub(super) struct Following {
    pub wanted: Arc<Wanted>,
    pub position: Position,
    /// The reply that the answer began with.
    pub first: Arc<Attempt>,
    /// The reply that it follows, and why that gave no answer.
    pub after: Attempt,
    pub cause: Error,
}

pub(super) fn remedy(error: &Error) -> Remedy {
    error
        .provider_error()
        .map_or(Remedy::None, |failure| failure.remedy)
}

impl Following {
    /// What the model is told. A mend is in the words of `word`.
    pub fn words(&self, word: &dyn Fn(&Feedback<'_>) -> String) -> String {
        let shape = &self.position.method().reminder;
        match self.wanted.kind() {
            FollowUpKind::Mend => word(&Feedback {
                problems: &self.wanted.kept.problems,
                stopped_early: false,
                follows_reply: true,
                request: &format!("{} {shape}", wording::ASK_FOR_PLACES),
            }),
            FollowUpKind::Continue => format!("{}\n{shape}", self.wanted.where_to_go_on()),
        }
    }

    /// See [`Wanted::kept_part`].
    pub fn kept_part(&self) -> Option<&Document> {
        self.wanted.kept_part.as_ref()
    }

    /// The reply that a mend follows, up to its fault. `None` if a mend that starts so could be of use.
    pub fn wrong_start(&self) -> Option<&str> {
        // An extra key is a fault from its first letters, and a mend gives it to remove it.
        let is_sure = self.wanted.kind() == FollowUpKind::Mend
            && matches!(&self.wanted.kept.problems[..], [only] if only.kind != ProblemKind::Unexpected);
        self.after
            .text
            .get(..self.after.fault_at.filter(|_| is_sure)?)
    }

    /// Whether `attempt` is the reply before it again, as far as the fault.
    pub fn is_copy(&self, attempt: &Attempt) -> bool {
        self.wrong_start()
            .is_some_and(|start| attempt.text.starts_with(start))
    }

    pub fn event(&self, attempt: u32, error: Error) -> FollowUp {
        FollowUp {
            attempt,
            kind: self.wanted.kind(),
            places: self.wanted.paths(),
            error,
        }
    }

    /// Puts the reply into the answer, and judges the whole of that.
    pub fn judge(
        &self,
        Ended {
            mut attempt,
            outcome,
            draft,
        }: Ended,
    ) -> (Attempt, Result<Document, Error>) {
        let kind = self.wanted.kind();
        (attempt.follow_up, attempt.places, attempt.fault_at) =
            (Some(kind), self.wanted.paths(), None);
        let (reply, failure) = match outcome {
            Ok(reply) => (Some(reply), None),
            // Sending a mend again costs no attempt.
            Err(error) if kind == FollowUpKind::Mend && remedy(&error) == Remedy::Resend => {
                (None, Some(error))
            }
            Err(error) => {
                let is_sound = |draft: &Document| {
                    !attempt.reply.finish.is_normal()
                        || lacks_only_its_end(&draft.value, &attempt.text)
                };
                (draft.filter(is_sound), Some(error))
            }
        };
        let Some((merged, changes)) = reply.and_then(|reply| self.wanted.apply(&reply)) else {
            return (attempt, Err(self.without_effect(failure)));
        };
        attempt.changes = changes;
        let mut judge = self.wanted.kept.judge.clone();
        let own = self.position.method().plan.judge.as_ref();
        judge.rules.null_means_absent |= own.is_some_and(|own| own.rules.null_means_absent);
        if let Some(mut answer) = merged
            .value
            .is_done()
            .then(|| judge.accept(&merged.value))
            .flatten()
        {
            answer.repairs.splice(..0, merged.repairs);
            return (attempt, Ok(answer));
        }
        let draft = Draft::examine(merged, &judge);
        let error = match failure.filter(|_| !draft.document.value.is_done()) {
            Some(cut) => about(cut, &draft),
            None => judge.reject(&draft.document.value),
        };
        (attempt, Err(error.attach(draft)))
    }

    /// The error for a reply that leaves the answer as it was.
    fn without_effect(&self, failure: Option<Error>) -> Error {
        let is_not_the_models = |error: &Error| {
            remedy(error) == Remedy::Resend
                || matches!(
                    error.kind(),
                    ErrorKind::Provider
                        | ErrorKind::Refused
                        | ErrorKind::Limit
                        | ErrorKind::Deadline
                )
        };
        match (failure.filter(is_not_the_models), self.wanted.kind()) {
            (Some(failure), _) => about(failure, &self.wanted.kept),
            (None, FollowUpKind::Mend) => self.cause.clone(),
            (None, FollowUpKind::Continue) => self.no_progress(),
        }
    }

    /// The error for a continuation that adds nothing. Telling the model would not help, so it has no problems.
    pub fn no_progress(&self) -> Error {
        let message = format!(
            "{}; its continuation added nothing that is sure to follow on",
            self.cause.message()
        );
        Error::new(ErrorKind::Truncated, message)
            .with_partial(self.wanted.kept.document.value.clone())
    }
}

/// `error`, speaking of the whole answer and not of the follow-up's reply.
fn about(mut error: Error, draft: &Draft) -> Error {
    error.0.problems = draft.problems.iter().take(MAX_PROBLEMS).cloned().collect();
    error.with_partial(draft.document.value.clone())
}
