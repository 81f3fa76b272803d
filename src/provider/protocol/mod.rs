//! The wire protocols, one file each: its request and its decoder.

mod anthropic;
mod chat;
mod gemini;
mod ollama;
mod responses;
mod sniff;
mod vertex;

use std::fmt;

use serde_json::{Map, Value};
pub use sniff::Sniffed;

use super::reply::{Channel, Reply, Usage};
use super::request::{Request, Settings};
use super::{Message, Role, ToolCall};
use crate::value::Node;
use crate::{Error, ErrorKind};

/// A provider's wire protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Protocol {
    /// OpenAI Chat Completions, which most other servers speak too.
    OpenAiChat,
    /// OpenAI Responses.
    OpenAiResponses,
    /// Anthropic Messages.
    Anthropic,
    /// Gemini's `generateContent`.
    Gemini,
    /// Ollama's `/api/chat`.
    Ollama,
}

impl Protocol {
    /// Every protocol.
    pub const ALL: &[Self] = &[
        Self::OpenAiChat,
        Self::OpenAiResponses,
        Self::Anthropic,
        Self::Gemini,
        Self::Ollama,
    ];

    /// The name on the command line, such as `openai-chat`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::OpenAiChat => "openai-chat",
            Self::OpenAiResponses => "openai-responses",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
            Self::Ollama => "ollama",
        }
    }

    /// The protocol that an event, or a whole body, is in.
    pub(super) fn of_event(event: Node<'_>) -> Option<Self> {
        let (kind, object) = (
            text(event, "type").unwrap_or_default(),
            text(event, "object").unwrap_or_default(),
        );
        let has = |key| event.get(key).is_some();
        if has("choices") || object.starts_with("chat.completion") {
            Some(Self::OpenAiChat)
        } else if kind.starts_with("response.")
            || object == "response"
            || (has("output") && has("status"))
        {
            Some(Self::OpenAiResponses)
        } else if kind.starts_with("message")
            || kind.starts_with("content_block_")
            || kind == "ping"
        {
            Some(Self::Anthropic)
        } else if has("candidates") || has("promptFeedback") || has("usageMetadata") {
            Some(Self::Gemini)
        } else {
            (has("done") && has("message")).then_some(Self::Ollama)
        }
    }

    pub(super) fn decoder(self) -> Box<dyn Decode> {
        match self {
            Self::OpenAiChat => Box::<chat::Decoder>::default(),
            Self::OpenAiResponses => Box::<responses::Decoder>::default(),
            Self::Anthropic => Box::<anthropic::Decoder>::default(),
            Self::Gemini => Box::<gemini::Decoder>::default(),
            Self::Ollama => Box::new(ollama::Decoder),
        }
    }

    /// The JSON body of a request.
    pub(crate) fn body(self, request: &Request, settings: &Settings) -> Value {
        match self {
            Self::OpenAiChat => chat::body(request, settings),
            Self::OpenAiResponses => responses::body(request, settings),
            Self::Anthropic => anthropic::body(request, settings),
            Self::Gemini => gemini::body(request, settings),
            Self::Ollama => ollama::body(request, settings),
        }
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl std::str::FromStr for Protocol {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL
            .iter()
            .copied()
            .find(|protocol| protocol.as_str() == name)
            .ok_or_else(|| {
                let names: Vec<&str> = Self::ALL.iter().map(|protocol| protocol.as_str()).collect();
                Error::new(
                    ErrorKind::Usage,
                    format!("the protocols are {}", names.join(", ")),
                )
            })
    }
}

/// A protocol's decoder. Errors look alike in all protocols, and have been noted before it is called.
pub(super) trait Decode: Send + Sync {
    fn decode(&mut self, event: Node<'_>, reply: &mut Reply) -> Outcome;
}

pub(super) enum Outcome {
    /// The same event again, with other text in this piece, would add that text and do nothing more.
    Piece(Piece),
    /// Nothing follows.
    Last,
    Other,
}

#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub channel: Channel,
    /// The tape indexes of the text, and of a running count of output tokens.
    pub node: u32,
    pub output_tokens: Option<u32>,
    /// The event changed nothing else about the reply.
    pub is_only_change: bool,
}

/// The pieces of text in one event.
#[derive(Default)]
struct Pieces {
    last: Option<Piece>,
    /// Pieces, and other things that a second such event would do again.
    effects: usize,
}

impl Pieces {
    /// Appends `node` to a channel, if it is a string with something in it.
    fn add(&mut self, reply: &mut Reply, channel: Channel, node: Option<Node<'_>>) -> bool {
        let Some((node, text)) = node
            .and_then(|node| Some((node, node.as_str()?)))
            .filter(|(_, text)| !text.is_empty())
        else {
            return false;
        };
        reply.append(channel, text);
        self.last = Some(Piece {
            channel,
            node: node.index(),
            output_tokens: None,
            is_only_change: false,
        });
        self.effects += 1;
        true
    }

    /// Appends a call's arguments, whether they come as a string or as an object.
    fn add_arguments(&mut self, reply: &mut Reply, call: usize, arguments: Option<Node<'_>>) {
        match arguments {
            Some(whole) if whole.kind().is_container() => {
                reply.append(Channel::Arguments(call), &whole.to_string());
                self.unrepeatable();
            }
            piece => _ = self.add(reply, Channel::Arguments(call), piece),
        }
    }

    fn unrepeatable(&mut self) {
        self.effects += 2;
    }

    fn outcome(self) -> Outcome {
        self.last
            .filter(|_| self.effects == 1)
            .map_or(Outcome::Other, Outcome::Piece)
    }
}

/// A member, with `null` read as absent.
fn field<'a>(node: Node<'a>, key: &str) -> Option<Node<'a>> {
    node.get(key).filter(|value| !value.is_null())
}

fn text<'a>(node: Node<'a>, key: &str) -> Option<&'a str> {
    node.get(key)?.as_str()
}

fn count(node: Node<'_>, key: &str) -> Option<u64> {
    node.get(key)?.as_number()?.as_u64()
}

fn is_true(node: Node<'_>, key: &str) -> bool {
    node.get(key).and_then(Node::as_bool) == Some(true)
}

fn items<'a>(node: Node<'a>, key: &str) -> impl Iterator<Item = Node<'a>> + use<'a> {
    node.get(key).into_iter().flat_map(Node::children)
}

/// The first of several choices, which may come in any order.
fn first_choice<'a>(event: Node<'a>, key: &str) -> Option<Node<'a>> {
    items(event, key).find(|&choice| count(choice, "index").unwrap_or(0) == 0)
}

/// Counts are running totals, so each one that is there replaces the last.
fn note_usage(reply: &mut Reply, usage: Option<Node<'_>>, input: &str, output: &str) {
    if let Some(usage) = usage {
        let earlier = reply.usage;
        reply.usage = Usage {
            input: count(usage, input).or(earlier.input),
            output: count(usage, output).or(earlier.output),
        };
    }
}

/// An object of the members that are not `null`.
fn object<const N: usize>(members: [(&str, Value); N]) -> Value {
    let present = members.into_iter().filter(|(_, value)| !value.is_null());
    Value::Object(
        present
            .map(|(key, value)| (key.to_owned(), value))
            .collect::<Map<_, _>>(),
    )
}

/// `null` for an object or list with nothing in it, so that [`object`] leaves it out.
fn unless_empty(value: Value) -> Value {
    let is_empty =
        value.as_object().is_some_and(Map::is_empty) || value.as_array().is_some_and(Vec::is_empty);
    if is_empty { Value::Null } else { value }
}

/// All system messages as one text, for the protocols that keep them outside the conversation.
fn system_text(messages: &[Message]) -> Option<String> {
    let texts: Vec<&str> = messages
        .iter()
        .filter(|message| message.role == Role::System)
        .map(|message| message.text.as_str())
        .collect();
    (!texts.is_empty()).then(|| texts.join("\n\n"))
}

/// The turns of a protocol in which roles alternate and no turn is empty. Each has its blocks under `key`.
fn alternating_turns(
    messages: &[Message],
    assistant: &str,
    key: &str,
    blocks: impl Fn(&Message) -> Vec<Value>,
) -> Value {
    let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
    for message in messages
        .iter()
        .filter(|message| message.role != Role::System)
    {
        let (role, blocks) = (
            if message.role == Role::Assistant {
                assistant
            } else {
                "user"
            },
            blocks(message),
        );
        match turns.last_mut() {
            Some((last, earlier)) if *last == role => earlier.extend(blocks),
            _ if blocks.is_empty() => {}
            _ => turns.push((role, blocks)),
        }
    }
    turns
        .into_iter()
        .map(|(role, blocks)| object([("role", role.into()), (key, blocks.into())]))
        .collect()
}

impl Message {
    /// Whether there is nothing to send: most providers turn an empty turn down.
    fn is_empty(&self) -> bool {
        self.role == Role::Assistant && self.text.trim().is_empty() && self.tool_calls.is_empty()
    }

    /// The call that a tool's result answers.
    fn answered_call(&self) -> ToolCall {
        self.tool_calls.first().cloned().unwrap_or_default()
    }
}

impl ToolCall {
    /// The arguments for a protocol that takes only an object.
    fn arguments_object(&self) -> Value {
        serde_json::from_str(self.arguments_json())
            .ok()
            .filter(Value::is_object)
            .unwrap_or_else(|| Map::new().into())
    }

    fn id_if_any(&self) -> Value {
        Some(self.id.as_str()).filter(|id| !id.is_empty()).into()
    }
}
