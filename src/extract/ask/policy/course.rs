//! Choosing the cheapest way on after a failure.

use std::sync::Arc;
use std::time::Duration;

use super::Policy;
use super::following::{Following, remedy};
use crate::extract::ask::draft::Draft;
use crate::extract::ask::follow_up::{Wanted, lacks_only_its_end};
use crate::provider::failure::Remedy;
use crate::{Attempt, Change, Error, ErrorKind, Finish, FollowUpKind, History};

/// A provider that asks for a longer wait than this is not waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// Unless the token limit has cut a reply, less than this many bytes are not worth the risk of an attempt.
const WORTH_KEEPING: usize = 512;

/// What can be done about a failure.
pub(super) enum Course {
    FollowUp(Box<Following>, Duration),
    Resend(Duration),
    AskAgain,
    /// The request for the whole answer again, since it stopped short and the rest could not be had.
    StartAgain,
}

impl Policy {
    /// The cheapest way on that is left.
    pub(super) fn course(
        &mut self,
        error: &mut Error,
        attempt: Option<&Attempt>,
    ) -> Option<Course> {
        let is_dropped = remedy(error) == Remedy::Resend;
        let asked_wait = error
            .provider_error()
            .and_then(|failure| failure.retry_after);
        if is_dropped && asked_wait > Some(LONGEST_WAIT) {
            return None;
        }
        let wait = is_dropped
            .then(|| self.waits.next())
            .flatten()
            .map(|own| asked_wait.unwrap_or(own));
        let wait = wait.filter(|&wait| wait <= LONGEST_WAIT);
        let wanted = attempt.and_then(|attempt| self.wanted(error, attempt));
        let is_stuck = match (&wanted, &self.following) {
            (Some(wanted), _) if wanted.kept_part.is_some() && !self.is_restated() => false,
            (Some(wanted), Some(last)) => !wanted.is_progress_from(&last.wanted),
            (None, Some(last)) => {
                Draft::of(error).is_none()
                    && error.kind() == ErrorKind::Truncated
                    && last.wanted.kind() == FollowUpKind::Continue
            }
            (_, None) => false,
        };
        if let Some((wanted, attempt)) = wanted.filter(|_| !is_stuck).zip(attempt) {
            let has_spare = wanted.kind() == FollowUpKind::Continue
                && (self.continued < self.effort.continuations || wait.is_some());
            if let Some(position) = self
                .position
                .for_follow_up(&wanted.schema)
                .filter(|_| has_spare || self.attempts_left() > 0)
            {
                let following = Following {
                    wanted: Arc::new(wanted),
                    position,
                    first: self
                        .following
                        .as_ref()
                        .map_or_else(|| Arc::new(attempt.clone()), |last| last.first.clone()),
                    after: attempt.clone(),
                    cause: error.clone(),
                };
                return Some(Course::FollowUp(
                    Box::new(following),
                    wait.or(asked_wait).unwrap_or_default(),
                ));
            }
        }
        match self
            .following
            .as_ref()
            .filter(|last| is_stuck && last.wanted.kind() == FollowUpKind::Continue)
        {
            _ if is_dropped => wait.map(Course::Resend),
            Some(last) => {
                *error = last.no_progress();
                (last.after.reply.finish != Finish::Length && self.attempts_left() > 0)
                    .then_some(Course::StartAgain)
            }
            None => (attempt.is_some() && can_be_told(error) && self.attempts_left() > 0)
                .then_some(Course::AskAgain),
        }
    }

    /// The follow-up that would finish the draft in `error`.
    fn wanted(&self, error: &Error, attempt: &Attempt) -> Option<Wanted> {
        let draft = Draft::of(error)
            .filter(|_| self.effort.mends && error.kind() != ErrorKind::Deadline)?;
        let earlier = self.following.as_ref().map(|last| &*last.wanted);
        let wanted = Wanted::of(draft, &attempt.text, earlier)?;
        let (is_dropped, finish) = (remedy(error) == Remedy::Resend, attempt.reply.finish);
        let stops_short = wanted.kind() == FollowUpKind::Continue && finish.is_normal();
        let has_reason = if stops_short {
            // The reply to a follow-up had to pass this test to be put in.
            earlier.is_some() || lacks_only_its_end(&draft.document.value, &attempt.text)
        } else {
            draft.document.value.is_done() || is_dropped || finish == Finish::Length
        };
        has_reason.then_some(())?;
        let restated = self
            .may_restate(&wanted, attempt)
            .then(|| wanted.restated());
        // The reply to a restated mend belongs to another conversation, and its signed reasoning with it.
        let wanted = restated
            .flatten()
            .or((!self.is_restated()).then_some(wanted))?;
        (!(is_dropped || stops_short) || wanted.saved_bytes() >= WORTH_KEEPING).then_some(wanted)
    }

    /// Whether the mend that is `wanted` after `attempt` is to show the model none of its replies, if it can.
    fn may_restate(&self, wanted: &Wanted, attempt: &Attempt) -> bool {
        let has_failed = |last: &Following| {
            (!attempt.changes.is_empty() || last.is_copy(attempt))
                && !wanted.is_progress_from(&last.wanted)
        };
        let is_due = match self.effort.history {
            History::Auto => self.is_restated() || self.following.as_ref().is_some_and(has_failed),
            History::Restate => true,
            History::Full | History::Latest => false,
        };
        is_due && self.position.method().plan.tools.is_none() && self.transcript.is_one_question()
    }

    /// Whether the model has just said its bad reply or values again, or has had to have a mend restated.
    pub(super) fn is_repeat(&self, attempt: &Attempt) -> bool {
        let is_same = |change: &Change| matches!(change, Change::Value { before, after, .. } if before == after);
        let (last, following) = (self.report.attempts.last(), self.following.as_ref());
        last.is_some_and(|last| last.text == attempt.text)
            || (!attempt.changes.is_empty() && attempt.changes.iter().all(is_same))
            || following.is_some_and(|mend| mend.is_copy(attempt))
            || self.is_restated()
    }

    /// Whether the request in hand is a restated mend.
    fn is_restated(&self) -> bool {
        self.following
            .as_ref()
            .and_then(Following::kept_part)
            .is_some()
    }
}

/// Whether the model could do better. More room would not have saved a reply that was already wrong when the token limit cut it.
pub(super) fn can_be_told(error: &Error) -> bool {
    !error.problems().is_empty()
        && !matches!(
            error.kind(),
            ErrorKind::Provider | ErrorKind::Refused | ErrorKind::Limit | ErrorKind::Deadline
        )
}
