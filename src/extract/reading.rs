//! Reading one reply from its first byte to its verdict. It does no I/O, and knows no clock.

use std::sync::Arc;

use super::narrator::Narrator;
use super::packing::Plan;
use super::tracker::Tracker;
use crate::problem::Finding;
use crate::provider::receiver::{Form, Receiver};
use crate::{
    Attempt, Document, Error, ErrorKind, Finish, Problem, ProviderError, RepairKind, Reply,
    Snapshot,
};

/// A runaway may end by itself, so a reply that has no successor gets this much room for one.
const RUNAWAY_BYTES: usize = 8192;

/// When to give up a reply that has not ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "ask"), expect(dead_code))]
pub(super) enum Stop {
    Never,
    AtRunaway,
    /// Also this many bytes past any fault.
    AtFault {
        grace: usize,
    },
}

pub(super) struct Reading {
    pub receiver: Receiver,
    pub tracker: Tracker,
    stop: Stop,
    /// The reply's size at which to look for a runaway next.
    next_look: usize,
    /// Its size at which to weigh next whether it is still worth mending.
    next_weighing: usize,
    stopped_early: bool,
    /// A reply that is refused is also taken as a draft.
    pub keeps_draft: bool,
    /// Set if the reply may be mended: whether these problems of this value are worth it.
    pub is_mendable: Option<Box<Mendable>>,
    /// An earlier reply up to its fault. One that starts the same is stopped there.
    pub wrong_start: Option<String>,
    /// Set if the reply is a follow-up.
    pub overlay: Option<Box<dyn Overlay>>,
    pub narrator: Option<Box<Narrator>>,
}

pub(super) type Mendable = dyn Fn(Vec<Problem>, &Snapshot) -> bool + Send + Sync;

/// Shows the reply to a follow-up as a part of the answer that is on show.
pub(super) trait Overlay: Send + Sync {
    /// The whole answer, if what has come of `reply` adds to it.
    fn show(&mut self, reply: Snapshot) -> Option<Snapshot>;
}

/// A reply that is over.
pub(super) struct Ended {
    pub attempt: Attempt,
    pub outcome: Result<Document, Error>,
    /// See [`Tracker::draft`].
    #[cfg_attr(not(feature = "ask"), expect(dead_code))]
    pub draft: Option<Document>,
}

impl Reading {
    /// `last_revision` is the last one that an earlier reply showed.
    pub fn new(form: Form, plan: Arc<Plan>, stop: Stop, last_revision: Option<u32>) -> Box<Self> {
        Box::new(Self {
            receiver: Receiver::new(form, plan.options),
            tracker: Tracker::new(plan, last_revision),
            stop,
            next_look: RUNAWAY_BYTES,
            next_weighing: 0,
            stopped_early: false,
            keeps_draft: false,
            is_mendable: None,
            wrong_start: None,
            overlay: None,
            narrator: None,
        })
    }

    /// How many bytes that have arrived may be parsed at once, when nobody looks at the partials.
    /// They never reach past a place where the reply could be stopped, so that it stops at the same one.
    pub fn batch_bytes(&self) -> usize {
        let to_next_look = self.next_look.saturating_sub(self.receiver.reply.size);
        match self.stop {
            Stop::Never => 4096,
            Stop::AtRunaway => to_next_look,
            Stop::AtFault { .. } if self.wrong_start.is_some() => 0,
            Stop::AtFault { .. } if self.tracker.bytes_past_fault().is_some() => 0,
            Stop::AtFault { grace } => grace.min(to_next_look),
        }
    }

    /// Reads what the receiver has been given since this was last called.
    #[inline(always)]
    pub fn catch_up(&mut self) {
        self.tracker.feed(&self.receiver.reply);
        self.receiver.has_ended |= self.tracker.limit.is_some();
        if self.stop != Stop::Never
            && (self.tracker.bytes_past_fault().is_some()
                || self.receiver.reply.size >= self.next_look)
        {
            self.stop_if_doomed();
        }
    }

    #[inline(never)]
    fn stop_if_doomed(&mut self) {
        let (reply, past_fault) = (&self.receiver.reply, self.tracker.bytes_past_fault());
        let mut is_doomed = matches!(self.stop, Stop::AtFault { grace } if past_fault >= Some(grace))
            && reply.size >= self.next_weighing;
        if is_doomed && let Some(is_mendable) = &self.is_mendable {
            // Each weighing reads the whole value, so they grow further apart.
            self.next_weighing = reply.size + (reply.size / 4).max(256);
            is_doomed = !self
                .tracker
                .diagnose()
                .is_some_and(|(problems, value)| is_mendable(problems, &value));
        }
        let answer = answer_text(reply);
        is_doomed |= self
            .wrong_start
            .take_if(|start| answer.len() >= start.len())
            .is_some_and(|start| answer.starts_with(&start));
        if reply.size >= self.next_look {
            self.next_look = reply.size + RUNAWAY_BYTES;
            is_doomed |= ends_in_whitespace(reply)
                || (self.tracker.has_runaway() && past_fault >= Some(RUNAWAY_BYTES));
        }
        if is_doomed && !self.receiver.has_ended && reply.finish == Finish::Incomplete {
            (self.stopped_early, self.receiver.has_ended) = (true, true);
        }
    }

    /// Judges the reply.
    pub fn conclude(mut self: Box<Self>) -> Ended {
        self.receiver.close();
        let outcome = self
            .verdict()
            .map_err(|error| match error.partial().root() {
                Some(_) => error,
                None => error.with_partial(self.tracker.shown()),
            });
        let refusal = outcome
            .as_ref()
            .err()
            .filter(|_| self.keeps_draft && !self.stopped_early);
        let draft = refusal.and_then(|error| self.tracker.draft(&self.receiver.reply, error));
        let attempt = Attempt {
            repairs: outcome
                .as_ref()
                .map(|document| document.repairs.clone())
                .unwrap_or_default(),
            fault_at: self.tracker.fault().map(|fault| fault.at),
            stopped_early: self.stopped_early,
            ..Attempt::new(self.receiver.reply)
        };
        Ended {
            attempt,
            outcome,
            draft,
        }
    }

    fn verdict(&mut self) -> Result<Document, Error> {
        let (tracker, reply) = (&mut self.tracker, &mut self.receiver.reply);
        tracker.feed(reply);
        if let Some(limit) = tracker.limit.take() {
            return Err(limit);
        } else if self.stopped_early {
            let stopped = Error::new(ErrorKind::Invalid, "the reply was stopped at a fault");
            return Err(if tracker.fault().is_some() {
                tracker.explain(stopped)
            } else {
                stopped.with_finding(Finding::EndlessWhitespace)
            });
        } else if reply.finish.is_normal() {
            tracker.plan.take_written_calls(reply);
            return tracker.conclude(reply);
        }
        // A gateway that has lost its own stream gives the same signs, so the answer must show that it is whole.
        if reply.finish == Finish::Incomplete
            && reply.may_be_whole
            && let Ok(document) = tracker.conclude(reply)
            && tracker.plan.shows_its_own_end(&document, reply)
            && !document
                .repairs
                .iter()
                .any(|repair| repair.kind == RepairKind::JsonLines)
        {
            reply.finish = Finish::Stop;
            return Ok(document);
        }
        let error = abnormal_end(reply);
        Err(if tracker.fault().is_some() {
            tracker.explain(error)
        } else {
            error
        })
    }
}

/// The last call's arguments, or else the text after any reasoning.
fn answer_text(reply: &Reply) -> &str {
    let text = &reply.text[reply.answer_start..];
    reply.tool_calls.last().map_or(text, |call| &call.arguments)
}

fn ends_in_whitespace(reply: &Reply) -> bool {
    answer_text(reply)
        .as_bytes()
        .last_chunk::<RUNAWAY_BYTES>()
        .is_some_and(|end| end.iter().all(u8::is_ascii_whitespace))
}

fn abnormal_end(reply: &Reply) -> Error {
    let reason = reply
        .provider_finish
        .as_deref()
        .unwrap_or("no reason given");
    let failure = match (reply.failure.as_deref(), reply.finish) {
        (Some(failure), _) => failure.clone(),
        (_, Finish::Length) => ProviderError::of_kind(
            ErrorKind::Truncated,
            "the reply was cut off at the token limit; raise the limit",
        ),
        (_, Finish::Refusal) if reply.refusal.is_empty() => {
            ProviderError::of_kind(ErrorKind::Refused, "the model declined")
        }
        (_, Finish::Refusal) => ProviderError::of_kind(
            ErrorKind::Refused,
            format!("the model declined: {}", reply.refusal),
        ),
        (_, Finish::ContentFilter) => ProviderError::of_kind(
            ErrorKind::Refused,
            format!("a content filter ended the reply ({reason})"),
        ),
        _ => {
            let mut stopped =
                ProviderError::transient("the stream stopped before the reply had ended");
            stopped.kind = ErrorKind::Truncated;
            stopped
        }
    };
    failure.into()
}
