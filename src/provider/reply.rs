//! What a model sent, whatever the protocol.

use serde::Serialize;
use serde_json::Value;

use super::{Protocol, ProviderError};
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

/// Tokens, as the provider counted them. A count that never arrived is `None`, not zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// The prompt's tokens.
    pub input: Option<u64>,
    /// The reply's tokens, reasoning included.
    pub output: Option<u64>,
}

impl Usage {
    /// Both counts.
    pub fn new(input: u64, output: u64) -> Self {
        Self {
            input: Some(input),
            output: Some(output),
        }
    }

    /// Whether either count arrived.
    pub fn is_known(self) -> bool {
        self != Self::default()
    }
}

/// A sum is unknown if any part of it is.
impl std::ops::Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let sum = |a: Option<u64>, b: Option<u64>| Some(a?.saturating_add(b?));
        Self {
            input: sum(self.input, other.input),
            output: sum(self.output, other.output),
        }
    }
}

/// A function that the model called.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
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

    /// The arguments, with none written as `{}`.
    pub fn arguments_json(&self) -> &str {
        if self.arguments.trim().is_empty() {
            "{}"
        } else {
            &self.arguments
        }
    }
}

/// A reply so far, with its parts kept apart. Its strings only grow.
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
    pub(crate) protocol: Option<Protocol>,
    /// Text before this offset is a remark ahead of the answer.
    pub(crate) answer_start: usize,
    /// The reply's layout, for the providers that want it sent back as it came.
    pub(crate) parts: Vec<Part>,
    pub(crate) failure: Option<Box<ProviderError>>,
    /// Roughly how many bytes all of this holds. Keep-alives add nothing.
    pub(crate) size: usize,
}

/// Where a piece of a reply goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Channel {
    Text,
    Reasoning,
    Refusal,
    Arguments(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Part {
    /// A channel from an offset up to that channel's next part, with the provider's signature of it.
    Span {
        channel: Channel,
        start: usize,
        signature: String,
    },
    /// Something to send back unread.
    Opaque(Value),
}

/// What an empty call or part counts for against the reply limit.
const OVERHEAD: usize = 64;

impl Reply {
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

    /// Starts a call, and gives its index.
    pub(crate) fn add_call(&mut self, id: &str, name: &str) -> usize {
        self.size += OVERHEAD + id.len() + name.len();
        self.tool_calls.push(ToolCall::new(id, name, ""));
        self.tool_calls.len() - 1
    }

    pub(crate) fn start_part(&mut self, channel: Channel, signature: &str) {
        self.size += OVERHEAD + signature.len();
        self.parts.push(Part::Span {
            channel,
            start: self.channel(channel).len(),
            signature: signature.into(),
        });
    }

    pub(crate) fn keep(&mut self, opaque: crate::Node<'_>) {
        let value = crate::schema::to_value(opaque);
        self.size += OVERHEAD + value.to_string().len();
        self.parts.push(Part::Opaque(value));
    }

    /// Records how the provider says that the reply ended. An error stands whatever follows.
    pub(crate) fn end(&mut self, finish: Finish, provider_finish: Option<&str>) {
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
    /// The JSON that was sent.
    pub request: String,
    /// The bytes that were read.
    pub response: Vec<u8>,
}
