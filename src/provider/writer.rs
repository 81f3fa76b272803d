//! A reply, as a protocol's decoder sees it during one event.
//!
//! It notices by itself whether the event did nothing but add one piece of text, which is what the
//! [stencil](super::stencil) needs to know. Any change through `&mut Reply` rules that out.

use std::ops::{Deref, DerefMut};

use super::calls::may_restart;
use super::reply::Channel;
use super::{Reply, Usage};
use crate::value::Node;

/// The one piece of text in an event. The same event with other text would add that, and do nothing more.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub channel: Channel,
    /// The tape indexes of the text, and of a running count of output tokens.
    pub node: u32,
    pub output_tokens: Option<u32>,
    /// The event did not even set anything that it would set again.
    pub is_only_change: bool,
}

pub(super) struct Writer<'r> {
    reply: &'r mut Reply,
    piece: Option<(Channel, u32)>,
    output_tokens: Option<u32>,
    has_set: bool,
    has_done_more: bool,
    /// No event follows.
    pub is_last: bool,
}

impl<'r> Writer<'r> {
    pub fn new(reply: &'r mut Reply) -> Self {
        Self {
            reply,
            piece: None,
            output_tokens: None,
            has_set: false,
            has_done_more: false,
            is_last: false,
        }
    }

    pub fn piece(&self) -> Option<Piece> {
        let (channel, node) = self.piece.filter(|_| !self.has_done_more)?;
        Some(Piece {
            channel,
            node,
            output_tokens: self.output_tokens,
            is_only_change: !self.has_set,
        })
    }

    /// Adds `node` to a channel, if it is a string with something in it. Arguments may also be an object.
    pub fn add(&mut self, channel: Channel, node: Option<Node<'_>>) -> bool {
        let Some(node) = node else {
            return false;
        };
        match (channel, node.as_str()) {
            (Channel::Arguments(call), None) if node.kind().is_container() => {
                self.add_arguments(call, &node.to_string())
            }
            (_, None | Some("")) => return false,
            (Channel::Arguments(call), Some(text))
                if self.restarts.contains_key(&call)
                    || may_restart(self.channel(channel), text) =>
            {
                self.add_arguments(call, text)
            }
            (_, Some(text)) => {
                self.reply.append(channel, text);
                self.has_done_more |= self.piece.replace((channel, node.index())).is_some();
            }
        }
        true
    }

    /// Makes what is added to `channel` next a span of its own, unless it goes on with one that has no fields.
    pub fn continue_span(&mut self, channel: Channel) {
        if !self
            .layout
            .last()
            .is_some_and(|last| last.channel() == Some(channel) && last.fields.is_empty())
        {
            self.reply.start_span(channel);
            self.has_set = true;
        }
    }

    /// Counts are running totals, so each one that is there replaces the last.
    pub fn count(&mut self, usage: Usage) {
        let usage = usage.or(self.usage);
        self.has_set |= std::mem::replace(&mut self.reply.usage, usage) != usage;
    }

    /// Names the count of output tokens in a protocol that has one in every event, so that those are read as fast.
    pub fn output_is_counted_at(&mut self, node: Option<Node<'_>>) {
        self.output_tokens = node.map(Node::index);
    }

    /// Keeps the first id and model's name that a reply gives.
    pub fn identify(&mut self, id: Option<&str>, model: Option<&str>) {
        for (own, given) in [(&mut self.reply.id, id), (&mut self.reply.model, model)] {
            if own.is_none() {
                *own = given.filter(|given| !given.is_empty()).map(str::to_owned);
            }
        }
    }

    /// Counts memory that the decoder has taken for itself against the reply's limit.
    pub fn hold(&mut self, bytes: usize) {
        self.reply.size += bytes;
    }
}

impl Deref for Writer<'_> {
    type Target = Reply;

    fn deref(&self) -> &Reply {
        self.reply
    }
}

impl DerefMut for Writer<'_> {
    fn deref_mut(&mut self) -> &mut Reply {
        self.has_done_more = true;
        self.reply
    }
}
