//! Feeding the part of a growing reply that holds the answer to the parser and the watcher.

use std::sync::Arc;

use super::judges::shown_unwrapped;
use super::packing::{Plan, Standard};
use super::plain::PlainText;
use crate::provider::rewrite::WRAPPER;
use crate::schema::Watcher;
use crate::value::{Progress, Snapshot};
use crate::{Document, Error, ErrorKind, Fault, Parser, Problem, ProblemKind, Reply};

pub(super) struct Tracker {
    pub plan: Arc<Plan>,
    parser: Parser,
    watcher: Option<Watcher>,
    plain: Option<Box<PlainText>>,
    /// The call being read, or `None` for the text, and how many of its bytes have been.
    call: Option<Box<Call>>,
    fed: usize,
    text_start: usize,
    /// Calls are shown inside brackets of our own. These are the bytes of them so far, and at the last fault.
    added: usize,
    added_at_fault: usize,
    is_wrapped: bool,
    /// The parser has stopped, or what comes next cannot be shown before the end.
    is_mute: bool,
    progress: Progress,
    /// What to add to the parser's revisions, and the last revision that was shown.
    base_revision: u32,
    last_revision: Option<u32>,
    has_new_fault: bool,
    pub limit: Option<Error>,
}

struct Call {
    index: usize,
    /// What closes our brackets around it.
    closer: &'static str,
    /// Where calls are items, this tells when it is whole. Calls may interleave, so the next one waits for that.
    own: Option<Parser>,
    /// The reply's count of them when the first call was started.
    rewrites: u32,
}

impl Tracker {
    /// `last_revision` is the last one that an earlier attempt showed.
    pub fn new(plan: Arc<Plan>, last_revision: Option<u32>) -> Self {
        let mut tracker = Self {
            parser: Parser::with_options(plan.options),
            watcher: None,
            plain: plan.plain.map(|limits| Box::new(PlainText::new(limits))),
            call: None,
            fed: 0,
            text_start: 0,
            added: 0,
            added_at_fault: 0,
            is_wrapped: false,
            is_mute: false,
            progress: Snapshot::EMPTY.progress(),
            base_revision: 0,
            last_revision,
            has_new_fault: false,
            limit: None,
            plan,
        };
        tracker.restart(tracker.plan.is_wrapped);
        tracker
    }

    fn restart(&mut self, is_wrapped: bool) {
        self.parser = Parser::with_options(self.plan.options);
        self.watcher = self
            .plan
            .judge
            .clone()
            .map(|judge| Watcher::new(judge, is_wrapped.then_some(WRAPPER)));
        (self.is_wrapped, self.is_mute, self.has_new_fault) = (is_wrapped, false, false);
        self.base_revision = self.last_revision.map_or(0, |last| last + 1);
        self.progress = Snapshot::EMPTY.progress();
    }

    /// Reads what is new in `reply`.
    #[inline(always)]
    pub fn feed(&mut self, reply: &Reply) {
        if reply.tool_calls.is_empty()
            && reply.answer_start == self.text_start
            && self.plain.is_none()
        {
            let new = &reply.text[self.fed..];
            self.fed = reply.text.len();
            self.push(new);
        } else {
            self.feed_other(reply);
        }
    }

    #[inline(never)]
    fn feed_other(&mut self, reply: &Reply) {
        if self.plan.for_calls(reply).is_some() {
            // The text was only a remark, and these calls are judged when they have ended.
            (self.is_mute, self.watcher, self.plain, self.has_new_fault) =
                (true, None, None, false);
        } else if let Some(plain) = &mut self.plain {
            self.has_new_fault |= plain.push(&reply.text[self.fed.max(reply.answer_start)..]);
            self.fed = reply.text.len();
        } else if reply.tool_calls.is_empty() {
            (self.text_start, self.fed) = (reply.answer_start, reply.answer_start);
            self.restart(self.plan.is_wrapped);
            self.feed(reply);
        } else {
            self.feed_calls(reply);
        }
    }

    fn feed_calls(&mut self, reply: &Reply) {
        // Starting again reads every call, so doing it without bound would not be linear.
        const MOST_REWRITES: u32 = 8;
        // A call's name may come after its id, but before its arguments.
        let has_begun = |index: usize| {
            reply
                .tool_calls
                .get(index)
                .is_some_and(|call| !call.arguments.is_empty())
        };
        if reply.rewrites > MOST_REWRITES {
            (self.is_mute, self.watcher) = (true, None);
            return;
        } else if has_begun(0)
            && self
                .call
                .as_ref()
                .is_none_or(|call| call.rewrites != reply.rewrites)
        {
            self.start_call(0, reply);
        }
        while let Some(mut call) = self.call.take() {
            let (arguments, has_next) = (
                &reply.tool_calls[call.index].arguments,
                has_begun(call.index + 1),
            );
            // A gateway's `{}` may only hold the place.
            if arguments != "{}" || has_next || reply.finish.is_normal() {
                let new = &arguments[std::mem::replace(&mut self.fed, arguments.len())..];
                self.push(new);
                call.own.take_if(|own| own.push(new).is_err());
            }
            if !has_next
                || self.is_mute
                || !call.own.as_ref().is_some_and(|own| own.current().is_done())
            {
                self.call = Some(call);
                return;
            }
            self.add(call.closer);
            self.start_call(call.index + 1, reply);
        }
    }

    /// A call beats the text around it, so the first one starts afresh.
    fn start_call(&mut self, index: usize, reply: &Reply) {
        let (plan, are_items) = (self.plan.clone(), self.plan.calls_are_items());
        let function = plan.function(&reply.tool_calls[index]);
        let is_wrapped = function.is_some_and(|function| function.is_wrapped);
        let brackets = function.and_then(|function| function.variant.brackets());
        let stands_alone = !are_items
            && brackets
                .as_ref()
                .is_some_and(|(opener, _)| opener.is_empty());
        if index == 0 {
            self.restart(is_wrapped && stands_alone);
            self.added = 0;
            self.watcher.take_if(|_| plan.calls_may_be_items());
        }
        self.is_mute |= brackets.is_none() || (is_wrapped && !stands_alone);
        let (opener, closer) = brackets.unwrap_or_default();
        match (are_items, index) {
            (false, _) => {}
            (true, 0) => self.add("["),
            // It stands for the line break between the calls in an attempt's text.
            (true, _) => self.push(","),
        }
        self.add(&opener);
        let own = are_items.then(|| Parser::with_options(plan.options));
        (self.call, self.fed) = (
            Some(Box::new(Call {
                index,
                closer,
                own,
                rewrites: reply.rewrites,
            })),
            0,
        );
    }

    fn add(&mut self, text: &str) {
        self.added += text.len();
        self.push(text);
    }

    #[inline]
    fn push(&mut self, text: &str) {
        if text.is_empty() || self.is_mute {
            return;
        }
        if let Err(error) = self.parser.push(text) {
            self.is_mute = true;
            self.limit = Some(error).filter(|error| error.kind() == ErrorKind::Limit);
        }
        if let Some(watcher) = &mut self.watcher
            && watcher.observe(&self.parser)
        {
            (self.has_new_fault, self.added_at_fault) = (true, self.added);
        }
    }

    #[inline]
    fn current(&self) -> &Snapshot {
        self.plain
            .as_ref()
            .map_or(self.parser.current(), |plain| plain.snapshot())
    }

    /// The value so far, as the caller sees it.
    #[inline(always)]
    pub fn shown(&self) -> Snapshot {
        let current = self.current();
        let revision = self.base_revision + current.revision();
        if self.is_wrapped {
            shown_unwrapped(current)
        } else {
            current.clone()
        }
        .with_revision(revision)
    }

    /// The value so far, if it has changed since this was last called.
    #[inline(always)]
    pub fn take_change(&mut self) -> Option<Snapshot> {
        let progress = self.current().progress();
        if std::mem::replace(&mut self.progress, progress) == progress {
            return None;
        }
        let shown = self.shown();
        if shown.root().is_none() && !self.withdraws(shown.revision()) {
            return None;
        }
        self.last_revision = Some(shown.revision());
        Some(shown)
    }

    /// Whether an empty snapshot of this revision takes back something that was shown.
    fn withdraws(&self, revision: u32) -> bool {
        revision > self.base_revision
            && self
                .last_revision
                .is_some_and(|last| (self.base_revision..revision).contains(&last))
    }

    pub fn last_revision(&self) -> Option<u32> {
        self.last_revision
    }

    /// The fault that stands, if it is new since this was last called.
    #[inline]
    pub fn take_fault(&mut self) -> Option<Fault> {
        if !self.has_new_fault {
            return None;
        }
        self.has_new_fault = false;
        self.fault()
    }

    pub fn has_runaway(&self) -> bool {
        self.own_fault().is_some_and(|fault| {
            fault
                .problems
                .iter()
                .any(|problem| problem.kind == ProblemKind::Runaway)
        })
    }

    /// The fault that stands, if any.
    pub fn fault(&self) -> Option<Fault> {
        let fault = self.own_fault()?;
        Some(Fault {
            at: fault.at.saturating_sub(self.added_at_fault),
            problems: fault.problems.clone(),
        })
    }

    #[inline]
    fn own_fault(&self) -> Option<&Fault> {
        self.plain.as_ref().map_or_else(
            || self.watcher.as_ref()?.fault(),
            |plain| plain.fault.as_ref(),
        )
    }

    /// How many bytes have come since the fault that stands.
    #[inline]
    pub fn bytes_past_fault(&self) -> Option<usize> {
        let read = if self.plain.is_some() {
            self.fed
        } else {
            self.parser.len()
        };
        self.own_fault().map(|fault| read.saturating_sub(fault.at))
    }

    /// Everything that is known to be wrong with JSON so far, and the value that it is about.
    pub fn diagnose(&self) -> Option<(Vec<Problem>, Snapshot)> {
        Some(self.watcher.as_ref()?.diagnose(&self.parser))
    }

    /// Adds to `error` everything that is known to be wrong so far.
    pub fn explain(&self, error: Error) -> Error {
        match (&self.plain, self.diagnose()) {
            (Some(plain), _) => error.with_problems(plain.problems()),
            (_, Some((problems, value))) => error.with_problems(problems).with_partial(value),
            _ => error,
        }
    }

    /// What the reply says, if it was refused with `error` only for its values or for being cut off.
    pub fn draft(&mut self, reply: &Reply, error: &Error) -> Option<Document> {
        if let Some(tools) = self.plan.for_calls(reply) {
            let is_wrong = error.kind() == ErrorKind::Invalid && reply.finish.is_normal();
            return is_wrong.then(|| tools.for_draft().conclude_calls(&reply.tool_calls).ok())?;
        }
        let plan = self.plan.for_draft();
        match error.kind() {
            _ if self.plain.is_some() => None,
            ErrorKind::Invalid if reply.finish.is_normal() && plan.standard == Standard::Meant => {
                plan.conclude_reply(reply, &mut self.parser).ok()
            }
            ErrorKind::Truncated | ErrorKind::Provider | ErrorKind::Deadline if !self.is_mute => {
                plan.unfinished(reply, &self.parser, self.is_wrapped)
            }
            _ => None,
        }
    }

    /// The answer in a reply that ended normally.
    pub fn conclude(&mut self, reply: &Reply) -> Result<Document, Error> {
        match (self.plan.for_calls(reply), &mut self.plain) {
            (Some(tools), _) => tools.conclude_calls(&reply.tool_calls),
            (None, Some(plain)) => plain.conclude(),
            (None, None) => self.plan.conclude_reply(reply, &mut self.parser),
        }
    }
}
