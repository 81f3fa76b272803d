//! Conversations.

use serde::Serialize;

use super::reply::Part;
use super::{Protocol, Reply, ToolCall};

/// Who a message is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// Standing instructions.
    System,
    /// The user.
    User,
    /// The model.
    Assistant,
    /// The result of a tool call.
    Tool,
}

/// One turn of a conversation.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Message {
    /// Who it is from.
    pub role: Role,
    /// Its text.
    pub text: String,
    /// The calls that an assistant made, or the one that a tool's result answers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// A tool's result reports a failure.
    #[serde(skip)]
    pub(crate) is_error: bool,
    /// The reply that an assistant's turn came as, with the reasoning and signatures that its provider wants back.
    #[serde(skip)]
    pub(crate) origin: Option<Box<Reply>>,
}

impl Message {
    fn new(role: Role, text: impl Into<String>) -> Self {
        Self {
            role,
            text: text.into(),
            tool_calls: Vec::new(),
            is_error: false,
            origin: None,
        }
    }

    /// Standing instructions.
    pub fn system(text: impl Into<String>) -> Self {
        Self::new(Role::System, text)
    }

    /// A turn of the user's.
    pub fn user(text: impl Into<String>) -> Self {
        Self::new(Role::User, text)
    }

    /// A turn of the model's.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::new(Role::Assistant, text)
    }

    /// A turn in which the model called tools. A [`Message::tool_result`] must follow for each.
    pub fn tool_calls(calls: impl IntoIterator<Item = ToolCall>) -> Self {
        Self {
            tool_calls: calls.into_iter().collect(),
            ..Self::assistant("")
        }
    }

    /// What `call` gave.
    pub fn tool_result(call: &ToolCall, text: impl Into<String>) -> Self {
        Self {
            tool_calls: vec![ToolCall::new(&call.id, &call.name, "")],
            ..Self::new(Role::Tool, text)
        }
    }

    /// The reply that this turn came as, if it came in `protocol` and has not been edited since.
    pub(crate) fn origin(&self, protocol: Protocol) -> Option<&Reply> {
        let is_same = |reply: &&Reply| {
            reply.text == self.text && reply.tool_calls.len() == self.tool_calls.len()
        };
        self.origin
            .as_deref()
            .filter(|reply| reply.protocol == Some(protocol))
            .filter(is_same)
    }
}

/// The assistant's turn for a reply, with what its provider needs in order to take it back.
impl From<Reply> for Message {
    fn from(reply: Reply) -> Self {
        let mut tool_calls = reply.tool_calls.clone();
        if matches!(reply.protocol, Some(Protocol::OpenAiChat)) {
            // The older `function_call` has no id, but a replayed call must.
            for (index, call) in tool_calls
                .iter_mut()
                .enumerate()
                .filter(|(_, call)| call.id.is_empty())
            {
                call.id = format!("call{index:05}");
            }
        }
        let text = reply.text.clone();
        Self {
            tool_calls,
            origin: reply.finish.is_normal().then(|| Box::new(reply)),
            ..Self::assistant(text)
        }
    }
}

impl Reply {
    /// Each part, with its text if it has one.
    pub(crate) fn parts_with_text(&self) -> impl Iterator<Item = (&Part, &str)> {
        self.parts.iter().enumerate().map(|(index, part)| {
            let Part::Span { channel, start, .. } = part else {
                return (part, "");
            };
            let end = self.parts[index + 1..]
                .iter()
                .find_map(|later| match later {
                    Part::Span {
                        channel: other,
                        start,
                        ..
                    } if other == channel => Some(*start),
                    _ => None,
                });
            let text = self.channel(*channel);
            (
                part,
                text.get(*start..end.unwrap_or(text.len()))
                    .unwrap_or_default(),
            )
        })
    }
}

/// What to ask: a string, or a conversation so far.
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
