//! Conversations: messages, and the parts that they are made of.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::reply::{Block, Channel};
use super::{Media, Protocol, Reply, ToolCall};

/// Who a message is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// Standing instructions.
    System,
    /// The user.
    User,
    /// The model.
    Assistant,
    /// The results of tool calls.
    Tool,
}

/// One turn of a conversation. Serde keeps all of it, signatures included.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Message {
    /// Who it is from.
    pub role: Role,
    /// What it holds, in order. A request is written from these alone, so an edit to one is sent.
    pub parts: Vec<Part>,
}

/// One piece of a [`Message`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Part {
    /// What any provider understands.
    #[serde(flatten)]
    pub content: Content,
    /// What only the provider that sent it does, such as a signature.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extra: Option<Extra>,
    /// See [`Part::cached`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ends_cache: bool,
}

/// What a [`Part`] is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", content = "content", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Content {
    /// Text.
    Text(String),
    /// An image or a PDF.
    Media(Media),
    /// The model's reasoning.
    Reasoning(String),
    /// A function that the model called.
    ToolCall(ToolCall),
    /// What a call gave.
    ToolResult(ToolResult),
    /// Nothing but the part's [`Extra`], such as encrypted reasoning.
    Opaque,
}

/// What a call gave.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolResult {
    /// The id of the call; empty if it had none.
    pub id: String,
    /// The function's name.
    pub name: String,
    /// The result, or what went wrong.
    pub text: String,
    /// Whether the call failed.
    #[serde(default)]
    pub is_error: bool,
}

/// Fields that a provider wants back as they came. They are sent in their own protocol, and in no other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Extra {
    /// The protocol that they came in.
    pub protocol: Protocol,
    /// The fields, by that protocol's names.
    pub fields: Map<String, Value>,
}

impl Part {
    /// Some text.
    pub fn text(text: impl Into<String>) -> Self {
        Content::Text(text.into()).into()
    }

    /// Asks the provider to cache the prompt up to the end of this part. Only the last four marks
    /// of a request count, and a provider that caches by itself is told nothing.
    #[must_use]
    pub fn cached(self) -> Self {
        Self {
            ends_cache: true,
            ..self
        }
    }

    /// The fields to send back, if this part came in `protocol`.
    pub(crate) fn fields(&self, protocol: Protocol) -> Option<&Map<String, Value>> {
        self.extra
            .as_ref()
            .filter(|extra| extra.protocol == protocol)
            .map(|extra| &extra.fields)
    }

    /// Whether it is the model's thinking, in the open or not.
    pub(crate) fn is_reasoning(&self) -> bool {
        matches!(self.content, Content::Reasoning(_) | Content::Opaque)
    }
}

impl From<Content> for Part {
    fn from(content: Content) -> Self {
        Self {
            content,
            extra: None,
            ends_cache: false,
        }
    }
}

impl From<&str> for Part {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl From<String> for Part {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

impl Message {
    /// A turn of any parts.
    pub fn new(role: Role, parts: impl IntoIterator<Item = impl Into<Part>>) -> Self {
        Self {
            role,
            parts: parts.into_iter().map(Into::into).collect(),
        }
    }

    /// Standing instructions.
    pub fn system(text: impl Into<String>) -> Self {
        Self::new(Role::System, [Part::text(text)])
    }

    /// A turn of the user's.
    pub fn user(text: impl Into<String>) -> Self {
        Self::new(Role::User, [Part::text(text)])
    }

    /// A turn of the model's.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::new(Role::Assistant, [Part::text(text)])
    }

    /// A turn in which the model called tools. A [`Message::tool_result`] should follow for each.
    pub fn tool_calls(calls: impl IntoIterator<Item = ToolCall>) -> Self {
        Self::new(Role::Assistant, calls.into_iter().map(Content::ToolCall))
    }

    /// What `call` gave.
    pub fn tool_result(call: &ToolCall, text: impl Into<String>) -> Self {
        Self::result_of(call, text.into(), false)
    }

    /// Why `call` failed.
    pub fn tool_error(call: &ToolCall, text: impl Into<String>) -> Self {
        Self::result_of(call, text.into(), true)
    }

    fn result_of(call: &ToolCall, text: String, is_error: bool) -> Self {
        let (id, name) = (call.id.clone(), call.name.clone());
        Self::new(
            Role::Tool,
            [Content::ToolResult(ToolResult {
                id,
                name,
                text,
                is_error,
            })],
        )
    }

    /// Marks its last part. See [`Part::cached`].
    #[must_use]
    pub fn cached(mut self) -> Self {
        self.parts
            .iter_mut()
            .rev()
            .take(1)
            .for_each(|part| part.ends_cache = true);
        self
    }

    /// The text of its text parts and tool results, joined.
    pub fn text(&self) -> String {
        self.results()
            .map(|result| result.text.as_str())
            .chain([&*self.joined_texts()])
            .collect()
    }

    /// The calls that it makes.
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.parts.iter().filter_map(|part| match &part.content {
            Content::ToolCall(call) => Some(call),
            _ => None,
        })
    }

    /// The results that it gives.
    pub fn results(&self) -> impl Iterator<Item = &ToolResult> {
        self.parts.iter().filter_map(|part| match &part.content {
            Content::ToolResult(result) => Some(result),
            _ => None,
        })
    }

    /// Its images and PDFs.
    pub fn media(&self) -> impl Iterator<Item = &Media> {
        self.parts.iter().filter_map(|part| match &part.content {
            Content::Media(media) => Some(media),
            _ => None,
        })
    }

    /// Its text parts as one. A model's were cut anywhere, but anyone else's are paragraphs.
    pub(crate) fn joined_texts(&self) -> String {
        self.texts()
            .collect::<Vec<_>>()
            .join(if self.role == Role::Assistant {
                ""
            } else {
                "\n\n"
            })
    }

    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter_map(|part| match &part.content {
            Content::Text(text) => Some(text.as_str()),
            _ => None,
        })
    }
}

/// The assistant's turn for a reply, with what its provider needs in order to take it back.
impl From<Reply> for Message {
    fn from(reply: Reply) -> Self {
        // What a reply that was cut short has signed is not valid.
        let protocol = reply.protocol.filter(|_| reply.finish.is_normal());
        let extra = |fields: &Map<String, Value>| {
            Some(Extra {
                protocol: protocol?,
                fields: fields.clone(),
            })
        };
        // Going backwards, each span ends where the last one of its channel began.
        let mut ends = HashMap::new();
        let mut part_from = |channel: Channel, start: usize| {
            let text = reply.channel(channel);
            let end = ends.insert(channel, start).unwrap_or(text.len());
            let text = text.get(start..end).unwrap_or_default().to_owned();
            match channel {
                Channel::Arguments(call) => Content::ToolCall(reply.tool_calls[call].clone()),
                Channel::Reasoning => Content::Reasoning(text),
                Channel::Text | Channel::Refusal => Content::Text(text),
            }
        };
        let mut parts = Vec::new();
        for Block { span, fields } in reply.layout.iter().rev() {
            let content = span.map_or(Content::Opaque, |(channel, start)| {
                part_from(channel, start)
            });
            let is_its_own = !fields.is_empty() || matches!(content, Content::Reasoning(_));
            parts.push(Part {
                content,
                extra: extra(fields).filter(|_| is_its_own),
                ends_cache: false,
            });
        }
        parts.extend(
            [Channel::Text, Channel::Reasoning].map(|channel| Part::from(part_from(channel, 0))),
        );
        parts.retain(|part| match &part.content {
            Content::Text(text) | Content::Reasoning(text) if !text.is_empty() => true,
            Content::ToolCall(_) => true,
            _ => part.extra.is_some(),
        });
        Self::new(Role::Assistant, parts.into_iter().rev())
    }
}

/// What to ask: a string, the parts of one turn, or a conversation so far.
#[derive(Clone, Debug, PartialEq)]
pub struct Prompt(pub(crate) Vec<Message>);

impl From<&str> for Prompt {
    fn from(text: &str) -> Self {
        Self(vec![Message::user(text)])
    }
}

impl From<String> for Prompt {
    fn from(text: String) -> Self {
        Self(vec![Message::user(text)])
    }
}

impl From<&String> for Prompt {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<Vec<Message>> for Prompt {
    fn from(messages: Vec<Message>) -> Self {
        Self(messages)
    }
}

impl From<&[Message]> for Prompt {
    fn from(messages: &[Message]) -> Self {
        Self(messages.to_vec())
    }
}

impl<const N: usize> From<[Message; N]> for Prompt {
    fn from(messages: [Message; N]) -> Self {
        Self(messages.into())
    }
}

impl From<Vec<Part>> for Prompt {
    fn from(parts: Vec<Part>) -> Self {
        Self(vec![Message::new(Role::User, parts)])
    }
}

impl<const N: usize> From<[Part; N]> for Prompt {
    fn from(parts: [Part; N]) -> Self {
        Vec::from(parts).into()
    }
}
