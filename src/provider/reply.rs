//! What a model sent, whatever the protocol.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Protocol, ProviderError, Usage};
use crate::value::Node;
use crate::value::push_padded;

/// How a reply ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Finish {
    /// Normally.
    Stop,
    /// Normally, and the provider says that it was to call tools.
    ToolCalls,
    /// At the token limit.
    Length,
    /// A content filter ended it.
    ContentFilter,
    /// The model declined.
    Refusal,
    /// The provider reported an error.
    Error,
    /// The body stopped with no word on why, or has not ended yet.
    #[default]
    Incomplete,
}

impl Finish {
    /// Whether the model wrote all that it meant to.
    pub fn is_normal(self) -> bool {
        matches!(self, Self::Stop | Self::ToolCalls)
    }
}

/// A function that the model called.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// The provider's id for the call; empty if it gave none.
    pub id: String,
    /// The function's name.
    pub name: String,
    /// The arguments' JSON as it came. Empty means `{}` if the reply ended normally.
    pub arguments: String,
}

impl ToolCall {
    /// A call, for a conversation or a scripted reply.
    pub fn new(
        id: impl Into<String>,
        name: impl Into<String>,
        arguments: impl Into<String>,
    ) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            arguments: arguments.into(),
        }
    }

    /// An id for a call that has none that will do. Mistral takes only nine letters and digits.
    pub(crate) fn made_up_id(number: usize) -> String {
        format!("call{number:05}")
    }

    pub(crate) fn is_made_up_id(id: &str) -> bool {
        id.strip_prefix("call").is_some_and(|number| {
            number.len() >= 5 && number.bytes().all(|byte| byte.is_ascii_digit())
        })
    }

    /// The arguments, with none written as `{}`.
    pub fn arguments_json(&self) -> &str {
        if self.arguments.trim().is_empty() {
            "{}"
        } else {
            &self.arguments
        }
    }
}

/// A reply so far, with its parts kept apart. Its strings only grow, unless a gateway sends a call's arguments over again.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Reply {
    /// The text meant for the user.
    pub text: String,
    /// Reasoning that the provider marked as such.
    pub reasoning: String,
    /// The model's words in declining.
    pub refusal: String,
    /// The function calls, in order.
    pub tool_calls: Vec<ToolCall>,
    /// How it ended.
    pub finish: Finish,
    /// The provider's own last word for how it ended.
    pub provider_finish: Option<String>,
    /// The last counts reported.
    pub usage: Usage,
    /// The provider's id for the reply.
    pub id: Option<String>,
    /// The model that wrote it, as the provider names it.
    pub model: Option<String>,
    pub(crate) protocol: Option<Protocol>,
    /// Text before this offset is a remark ahead of the answer.
    pub(crate) answer_start: usize,
    /// The reply's layout, for the providers that want it sent back as it came.
    pub(super) layout: Vec<Block>,
    /// For a call whose last piece may be all of its arguments over again, where that piece starts.
    pub(super) restarts: BTreeMap<usize, usize>,
    /// How many times some arguments have been replaced.
    pub(crate) rewrites: u32,
    /// It has no sure finish, but a sign of one: `[DONE]`, or a finish reason from a server that may send several.
    pub(crate) may_be_whole: bool,
    pub(crate) failure: Option<Box<ProviderError>>,
    /// Roughly how many bytes all of this holds. Keep-alives add nothing.
    pub(crate) size: usize,
}

/// Where a piece of a reply goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Channel {
    Text,
    Reasoning,
    Refusal,
    Arguments(usize),
}

/// One part of a reply, with the fields that its provider wants back, such as a signature.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Block {
    /// A channel from an offset up to that channel's next block. With none, the fields are all there is.
    pub span: Option<(Channel, usize)>,
    pub fields: Map<String, Value>,
}

impl Block {
    pub fn channel(&self) -> Option<Channel> {
        self.span.map(|(channel, _)| channel)
    }
}

/// What an empty call, block or field counts for against the reply limit.
const OVERHEAD: usize = 128;

impl Reply {
    pub(crate) fn failed(failure: ProviderError) -> Self {
        let mut reply = Self::default();
        reply.fail(failure);
        reply
    }

    /// The usage, less a running count of output that the provider never closed.
    pub(crate) fn final_usage(&self) -> Usage {
        match (self.finish, &self.provider_finish) {
            (Finish::Incomplete | Finish::Error, None) => Usage {
                output: None,
                reasoning: None,
                ..self.usage
            },
            _ => self.usage,
        }
    }

    /// The protocol that the reply came in, if it came in one.
    pub fn protocol(&self) -> Option<Protocol> {
        self.protocol
    }

    /// The provider's message, if it reported an error.
    pub fn error(&self) -> Option<&str> {
        self.failure
            .as_ref()
            .map(|failure| failure.message.as_str())
    }

    pub(crate) fn channel(&self, channel: Channel) -> &str {
        match channel {
            Channel::Text => &self.text,
            Channel::Reasoning => &self.reasoning,
            Channel::Refusal => &self.refusal,
            Channel::Arguments(call) => &self.tool_calls[call].arguments,
        }
    }

    #[inline]
    pub(crate) fn channel_mut(&mut self, channel: Channel) -> &mut String {
        match channel {
            Channel::Text => &mut self.text,
            Channel::Reasoning => &mut self.reasoning,
            Channel::Refusal => &mut self.refusal,
            Channel::Arguments(call) => &mut self.tool_calls[call].arguments,
        }
    }

    #[inline]
    pub(crate) fn append(&mut self, channel: Channel, piece: &str) {
        self.size += piece.len();
        let text = self.channel_mut(channel);
        let len = text.len();
        push_padded(text, len, piece);
        text.truncate(len + piece.len());
    }

    /// Starts a call, and gives its index. Its block is then the last.
    pub(super) fn add_call(&mut self, id: &str, name: &str) -> usize {
        let call = self.tool_calls.len();
        self.tool_calls.push(ToolCall::default());
        self.start_span(Channel::Arguments(call));
        self.name_call(call, id, name);
        call
    }

    /// Makes the reply one of `calls`, which its text spelled out.
    pub(crate) fn replace_text_with(&mut self, calls: Vec<ToolCall>) {
        (self.text, self.answer_start) = (String::new(), 0);
        self.layout
            .retain(|block| block.channel() != Some(Channel::Text));
        for call in calls {
            let index = self.add_call(&call.id, &call.name);
            self.append(Channel::Arguments(index), &call.arguments);
        }
    }

    /// Gives a call the id and the name that it still lacks.
    pub(super) fn name_call(&mut self, call: usize, id: &str, name: &str) {
        let own = &mut self.tool_calls[call];
        for (known, given) in [(&mut own.id, id), (&mut own.name, name)] {
            if known.is_empty() {
                known.push_str(given);
                self.size += given.len();
            }
        }
    }

    /// Starts a block at the end of `channel`, and gives its index.
    pub(super) fn start_span(&mut self, channel: Channel) -> usize {
        self.start_block(Some(channel))
    }

    /// With no channel, the block's fields are all there is.
    pub(super) fn start_block(&mut self, channel: Option<Channel>) -> usize {
        let span = channel.map(|channel| (channel, self.channel(channel).len()));
        self.size += OVERHEAD;
        self.layout.push(Block {
            span,
            fields: Map::new(),
        });
        self.layout.len() - 1
    }

    /// Keeps an object, to be sent back unread.
    pub(super) fn keep(&mut self, opaque: Node<'_>) {
        let block = self.start_block(None);
        opaque
            .members()
            .for_each(|(key, value)| self.set_field(block, key, value));
    }

    /// Keeps those of these members of `node` that it has, to be sent back with a block.
    pub(super) fn keep_fields(&mut self, block: usize, node: Node<'_>, keys: &[&str]) {
        for &key in keys {
            if let Some(value) = node
                .get(key)
                .filter(|value| !value.is_null() && value.as_str() != Some(""))
            {
                self.set_field(block, key, value);
            }
        }
    }

    /// Sets a field of a block. That it has the same value again is no growth.
    pub(super) fn set_field(&mut self, block: usize, key: &str, node: Node<'_>) {
        let (fields, value) = (
            &mut self.layout[block].fields,
            crate::schema::to_value(node),
        );
        if fields.get(key) != Some(&value) {
            self.size += OVERHEAD * node.size() + node.to_string().len();
            fields.insert(key.into(), value);
        }
    }

    /// Appends to a field of a block that is a string.
    pub(super) fn extend_field(&mut self, block: usize, key: &str, piece: &str) {
        if let Value::String(text) = self.layout[block].fields.entry(key).or_insert("".into()) {
            text.push_str(piece);
            self.size += piece.len();
        }
    }

    /// Whether the model may be thinking: it has not begun its answer, or has gone back to reasoning.
    pub(crate) fn may_be_thinking(&self) -> bool {
        (self.text.is_empty() && self.tool_calls.is_empty())
            || self
                .layout
                .last()
                .is_some_and(|last| last.span == Some((Channel::Reasoning, self.reasoning.len())))
    }

    /// Records how the provider says that the reply ended. An abnormal end stands, whatever normal one follows.
    pub(crate) fn end(&mut self, finish: Finish, provider_finish: Option<&str>) {
        if finish.is_normal() && !self.finish.is_normal() && self.finish != Finish::Incomplete {
            return;
        }
        self.provider_finish = provider_finish
            .map(str::to_owned)
            .or(self.provider_finish.take());
        match finish {
            _ if self.failure.is_some() => {}
            Finish::Error => self.fail(ProviderError::ended_with(
                provider_finish.unwrap_or("error"),
            )),
            Finish::Stop if !self.refusal.is_empty() => self.finish = Finish::Refusal,
            finish => self.finish = finish,
        }
    }

    pub(crate) fn fail(&mut self, failure: ProviderError) {
        self.finish = Finish::Error;
        self.failure.get_or_insert_with(|| Box::new(failure));
    }
}

/// The bodies of one HTTP request and its response.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bodies {
    /// The JSON that was sent, with the kind and size of each attachment in its place.
    pub request: String,
    /// The bytes that were read.
    pub response: Vec<u8>,
}
