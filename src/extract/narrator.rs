//! Telling what a reply holds beside its answer, as it comes: reasoning, prose and calls.

use std::collections::VecDeque;

use super::packing::{Plan, Variant};
use super::plain::{PlainText, TextLimits};
use crate::value::{Node, Quoted, Snapshot};
use crate::{Parser, Reply, ToolCall, parse_partial};

/// How much of a reply is told.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Narration {
    Reasoning,
    Everything,
}

#[cfg_attr(not(feature = "ask"), expect(dead_code))]
pub(super) enum Told {
    Reasoning(String),
    Prose(String),
    /// The call at this index, without its arguments, and the value that they make so far.
    Call(usize, ToolCall, Snapshot),
}

pub(super) struct Narrator {
    narration: Narration,
    /// How many bytes of the reply's reasoning and text have been read, and of its prose told.
    reasoning: usize,
    text: usize,
    prose: usize,
    /// Parts the text's own reasoning from the rest. `None` once there is nothing more to tell of the text.
    splitter: Option<PlainText>,
    /// The prose has come to where JSON may start. That is not prose, unless calls follow it.
    is_at_json: bool,
    calls: Vec<GrowingCall>,
    /// No call before this one can grow.
    first_open: usize,
    rewrites: u32,
    queue: VecDeque<Told>,
}

impl Narrator {
    pub fn new(narration: Narration) -> Box<Self> {
        let mut splitter = PlainText::new(TextLimits::default());
        splitter.thoughts = Some(String::new());
        Box::new(Self {
            narration,
            reasoning: 0,
            text: 0,
            prose: 0,
            splitter: Some(splitter),
            is_at_json: false,
            calls: Vec::new(),
            first_open: 0,
            rewrites: 0,
            queue: VecDeque::new(),
        })
    }

    #[inline]
    pub fn next(&mut self, reply: &Reply, has_ended: bool, plan: &Plan) -> Option<Box<Told>> {
        if self.queue.is_empty()
            && (self.splitter.is_some() || reply.reasoning.len() > self.reasoning)
        {
            self.catch_up(reply, has_ended, plan);
        }
        self.queue.pop_front().map(Box::new)
    }

    #[inline(never)]
    fn catch_up(&mut self, reply: &Reply, has_ended: bool, plan: &Plan) {
        let mut thoughts = reply.reasoning
            [std::mem::replace(&mut self.reasoning, reply.reasoning.len())..]
            .to_owned();
        if let Some(splitter) = &mut self.splitter {
            let mut new = &reply.text[std::mem::replace(&mut self.text, reply.text.len())..];
            // With only reasoning to tell, a long answer in one piece is not read.
            while !new.is_empty()
                && (self.narration == Narration::Everything || !splitter.is_in_answer())
            {
                let (piece, rest) = new.split_at(new.ceil_char_boundary(new.len().min(64)));
                splitter.push(piece);
                new = rest;
            }
            if has_ended {
                splitter.flush();
            }
            thoughts += &splitter.thoughts.replace(String::new()).unwrap_or_default();
        }
        self.queue
            .extend((!thoughts.is_empty()).then_some(Told::Reasoning(thoughts)));
        if self.narration == Narration::Reasoning {
            self.splitter.take_if(|splitter| splitter.is_in_answer());
        } else {
            self.tell_prose(plan.plain.is_some() || !reply.tool_calls.is_empty());
            plan.tools
                .iter()
                .for_each(|tools| self.tell_calls(reply, has_ended, tools));
        }
    }

    fn tell_prose(&mut self, is_all_prose: bool) {
        let text = self
            .splitter
            .as_ref()
            .and_then(|splitter| splitter.snapshot().root())
            .map_or("", Node::text);
        // All that was told may have turned out to be reasoning.
        let Some(new) = text.get(self.prose..) else {
            return self.prose = 0;
        };
        let len = match (is_all_prose, self.is_at_json) {
            (true, _) => new.len(),
            (false, true) => 0,
            (false, false) => new.find(['{', '[', '`']).unwrap_or(new.len()),
        };
        (self.prose, self.is_at_json) = (self.prose + len, len < new.len());
        self.queue
            .extend((len > 0).then(|| Told::Prose(new[..len].into())));
    }

    fn tell_calls(&mut self, reply: &Reply, has_ended: bool, tools: &Plan) {
        // Starting again reads every call, so doing it without bound would not be linear.
        const MOST_REWRITES: u32 = 8;
        if reply.rewrites > MOST_REWRITES {
            return;
        } else if std::mem::replace(&mut self.rewrites, reply.rewrites) != reply.rewrites {
            (self.calls, self.first_open) = (Vec::new(), 0);
        }
        self.calls
            .resize_with(reply.tool_calls.len(), GrowingCall::default);
        for (index, (view, call)) in self
            .calls
            .iter_mut()
            .zip(&reply.tool_calls)
            .enumerate()
            .skip(self.first_open)
        {
            if let Some(value) = view.catch_up(call, has_ended, tools) {
                self.queue.push_back(Told::Call(
                    index,
                    ToolCall::new(&call.id, &call.name, ""),
                    value,
                ));
            }
            self.first_open +=
                usize::from(index == self.first_open && view.parser.current().is_done());
        }
    }
}

/// One call's arguments, inside what makes them a value of the caller's type.
#[derive(Default)]
struct GrowingCall {
    parser: Parser,
    fed: usize,
    shown: Option<Snapshot>,
}

impl GrowingCall {
    /// The value so far, if it has changed.
    fn catch_up(&mut self, call: &ToolCall, has_ended: bool, tools: &Plan) -> Option<Snapshot> {
        let function = tools.function(call)?;
        // A gateway's `{}` may only hold the place.
        let mut new = if call.arguments == "{}" && !has_ended {
            ""
        } else {
            &call.arguments[self.fed..]
        };
        self.fed += new.len();
        match &function.variant {
            Variant::Unit(_) if self.shown.is_some() => return None,
            Variant::Unit(name) => {
                return Some(
                    self.shown
                        .insert(parse_partial(Quoted(name).to_string()))
                        .clone(),
                );
            }
            _ if function.is_wrapped
                || (self.parser.text().is_empty() && new.trim().is_empty()) =>
            {
                new = ""
            }
            variant if self.parser.text().is_empty() => {
                let (opener, rest) = variant.before(new);
                new = self.parser.push(opener).map_or("", |()| rest);
            }
            _ => {}
        }
        let was_done = self.parser.current().is_done();
        let _ = self.parser.push(if was_done { "" } else { new });
        let arguments = self.parser.current().root().and_then(Node::last);
        if matches!(function.variant, Variant::Keyed(_))
            && !self.parser.current().is_done()
            && arguments.is_some_and(Node::is_done)
        {
            let _ = self.parser.push("}");
        }
        let value = self.parser.current();
        let is_new = self
            .shown
            .as_ref()
            .is_none_or(|shown| shown.progress() != value.progress());
        is_new.then(|| self.shown.insert(value.clone()).clone())
    }
}
