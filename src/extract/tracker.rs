//! Feeding the part of a growing reply that holds the answer to the parser and the watcher.

use std::sync::Arc;

use super::plain::PlainText;
use super::plan::{Plan, Variant};
use crate::provider::rewrite::WRAPPER;
use crate::schema::Watcher;
use crate::value::{Kind, Progress, Quoted, Snapshot};
use crate::{Document, Error, ErrorKind, Fault, Parser, Reply};

pub(super) struct Tracker {
    pub plan: Arc<Plan>,
    parser: Parser,
    watcher: Option<Watcher>,
    plain: Option<Box<PlainText>>,
    /// The call being read, or `None` for the text, and how many of its bytes have been.
    call: Option<usize>,
    fed: usize,
    text_start: usize,
    /// Calls are shown inside brackets of our own. These are the bytes of them so far, and what closes the current call.
    added: usize,
    closer: &'static str,
    is_wrapped: bool,
    /// The parser has stopped, or what comes next cannot be shown before the end.
    is_mute: bool,
    progress: Progress,
    /// What to add to the parser's revisions, and the last revision that was shown.
    base_revision: u32,
    last_revision: Option<u32>,
    pub has_new_fault: bool,
    pub limit: Option<Error>,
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
            closer: "",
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
    #[inline]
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
        if let Some(plain) = &mut self.plain {
            self.has_new_fault |= plain.push(&reply.text[self.fed.max(reply.answer_start)..]);
            self.fed = reply.text.len();
        } else if reply.tool_calls.is_empty() {
            (self.text_start, self.fed) = (reply.answer_start, reply.answer_start);
            self.restart(self.plan.is_wrapped);
            self.feed(reply);
        } else {
            let mut call = self.call.unwrap_or_else(|| self.start_call(0, reply));
            loop {
                let arguments = &reply.tool_calls[call].arguments;
                let new = &arguments[std::mem::replace(&mut self.fed, arguments.len())..];
                self.push(new);
                if !self.plan.calls_are_items || call + 1 == reply.tool_calls.len() {
                    return;
                }
                self.add(if arguments.is_empty() { "{}" } else { "" });
                self.add(self.closer);
                call = self.start_call(call + 1, reply);
            }
        }
    }

    /// A call beats the text around it, so the first one starts afresh.
    fn start_call(&mut self, index: usize, reply: &Reply) -> usize {
        let function = self.plan.function(&reply.tool_calls[index]).cloned();
        let (is_wrapped, variant) = function.map_or((false, Variant::Whole), |function| {
            (function.is_wrapped, function.variant)
        });
        let stands_alone = matches!(variant, Variant::Whole) && !self.plan.calls_are_items;
        if index == 0 {
            self.restart(is_wrapped && stands_alone);
            // With no functions of ours, the call may be one of several, or of another function altogether.
            self.watcher.take_if(|_| {
                self.plan.tools.is_empty()
                    && self
                        .plan
                        .judge
                        .as_ref()
                        .is_some_and(|judge| judge.wants_list())
            });
        }
        self.is_mute |= matches!(variant, Variant::Unit(_)) || (is_wrapped && !stands_alone);
        (self.call, self.fed, self.closer) = (Some(index), 0, "");
        if self.plan.calls_are_items {
            self.add(if index == 0 { "[" } else { "," });
        }
        if let Variant::Keyed(key) = variant {
            self.add(&format!("{{{}:", Quoted(&key)));
            self.closer = "}";
        }
        index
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
        if let Some(watcher) = &mut self.watcher {
            self.has_new_fault |= watcher.observe(&self.parser);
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
            inside_wrapper(current)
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

    /// The fault that stands, if any.
    pub fn fault(&self) -> Option<Fault> {
        let fault = self.own_fault()?;
        Some(Fault {
            at: fault.at.saturating_sub(self.added),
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

    /// Adds to `error` everything that is known to be wrong so far.
    pub fn explain(&self, error: Error) -> Error {
        match (&self.plain, &self.watcher) {
            (Some(plain), _) => error.with_problems(plain.problems()),
            (_, Some(watcher)) => {
                let (problems, value) = watcher.diagnose(&self.parser);
                error.with_problems(problems).with_partial(value)
            }
            _ => error,
        }
    }

    /// The answer in a reply that ended normally.
    pub fn conclude(&mut self, reply: &Reply) -> Result<Document, Error> {
        match &mut self.plain {
            Some(plain) => plain.conclude(),
            None if reply.tool_calls.is_empty() && !self.plan.tools.is_empty() => {
                self.plan.conclude_written_calls(&mut self.parser)
            }
            None if reply.tool_calls.is_empty() => {
                self.plan.conclude(&mut self.parser, self.is_wrapped)
            }
            None => self.plan.conclude_calls(&reply.tool_calls),
        }
    }
}

/// What is inside the wrapper, or all of `value` where a server ignored the schema.
#[inline(never)]
fn inside_wrapper(value: &Snapshot) -> Snapshot {
    match (value.root(), value.get(WRAPPER)) {
        (_, Some(inside)) if inside.rank() == 1 => inside.to_snapshot(),
        (Some(root), _) if root.kind() == Kind::Object && root.is_empty() => Snapshot::EMPTY,
        _ => value.clone(),
    }
}
