//! What all protocols do in reading events and writing bodies.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::{Map, Value};

use crate::provider::{Content, Message, Part, Protocol, Role, ToolCall, ToolResult};
use crate::value::Node;

/// A member, with `null` read as absent.
pub(super) fn field<'a>(node: Node<'a>, key: &str) -> Option<Node<'a>> {
    node.get(key).filter(|value| !value.is_null())
}

pub(in crate::provider) fn text<'a>(node: Node<'a>, key: &str) -> Option<&'a str> {
    node.get(key)?.as_str()
}

pub(super) fn count(node: Node<'_>, key: &str) -> Option<u64> {
    node.get(key)?.as_number()?.as_u64()
}

pub(super) fn is_true(node: Node<'_>, key: &str) -> bool {
    node.get(key).and_then(Node::as_bool) == Some(true)
}

pub(super) fn items<'a>(node: Node<'a>, key: &str) -> impl Iterator<Item = Node<'a>> + use<'a> {
    node.get(key).into_iter().flat_map(Node::children)
}

/// The first of several choices, which may come in any order.
pub(super) fn first_choice<'a>(event: Node<'a>, key: &str) -> Option<Node<'a>> {
    items(event, key).find(|&choice| count(choice, "index").unwrap_or(0) == 0)
}

/// The count at a JSON Pointer.
pub(super) fn count_at(node: Node<'_>, pointer: &str) -> Option<u64> {
    node.pointer(pointer)?.as_number()?.as_u64()
}

/// `block`, with the fields that `part` came with in `protocol`.
pub(super) fn with_fields(mut block: Value, part: &Part, protocol: Protocol) -> Value {
    if let (Some(block), Some(fields)) = (block.as_object_mut(), part.fields(protocol)) {
        block.extend(fields.clone());
    }
    block
}

/// An object of the members that are not `null`.
pub(super) fn object<const N: usize>(members: [(&str, Value); N]) -> Value {
    let present = members.into_iter().filter(|(_, value)| !value.is_null());
    Value::Object(
        present
            .map(|(key, value)| (key.to_owned(), value))
            .collect::<Map<_, _>>(),
    )
}

/// `null` for an object or list with nothing in it, so that [`object`] leaves it out.
pub(super) fn unless_empty(value: Value) -> Value {
    let is_empty =
        value.as_object().is_some_and(Map::is_empty) || value.as_array().is_some_and(Vec::is_empty);
    if is_empty { Value::Null } else { value }
}

/// `messages`, with a new id for each call whose own is empty, was used before or is not one that `fits`, and for its result.
pub(super) fn with_ids(messages: &[Message], fits: fn(&str) -> bool) -> Cow<'_, [Message]> {
    let mut seen = HashSet::new();
    let calls = messages.iter().flat_map(Message::calls);
    let stays: Vec<bool> = calls
        .map(|call| !call.id.is_empty() && fits(&call.id) && seen.insert(&*call.id))
        .collect();
    if !stays.contains(&false) {
        return messages.into();
    }
    let mut new_ids = (0..)
        .map(ToolCall::made_up_id)
        .filter(|id| !seen.contains(&**id));
    // The results for one id come in the order of its calls.
    let (mut copy, mut stays, mut unanswered) = (
        messages.to_vec(),
        stays.into_iter(),
        HashMap::<_, VecDeque<_>>::new(),
    );
    for part in copy.iter_mut().flat_map(|message| &mut message.parts) {
        match &mut part.content {
            Content::ToolCall(call) => {
                let new = stays
                    .next()
                    .filter(|stays| !stays)
                    .and_then(|_| new_ids.next())
                    .unwrap_or_else(|| call.id.clone());
                unanswered
                    .entry(std::mem::replace(&mut call.id, new.clone()))
                    .or_default()
                    .push_back(new);
            }
            Content::ToolResult(result) => {
                if let Some(new) = unanswered.get_mut(&result.id).and_then(VecDeque::pop_front) {
                    result.id = new;
                }
            }
            _ => {}
        }
    }
    copy.into()
}

/// Whether `id` is of up to 64 letters, digits, `_` and `-`.
pub(super) fn is_plain_id(id: &str) -> bool {
    id.len() <= 64
        && id
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
}

/// For a protocol in which a call needs no id: `null`, unless a provider gave it.
pub(super) fn given_id(id: &str) -> Value {
    unless_blank(if ToolCall::is_made_up_id(id) { "" } else { id })
}

/// All system messages as one text, for the protocols that keep them outside the conversation.
pub(super) fn system_text(messages: &[Message]) -> Option<String> {
    let texts: Vec<String> = messages
        .iter()
        .filter(|message| message.role == Role::System)
        .map(Message::text)
        .collect();
    (!texts.is_empty()).then(|| texts.join("\n\n"))
}

/// The blocks of all system messages.
pub(super) fn system_blocks(
    messages: &[Message],
    blocks: impl FnMut(&Message) -> Vec<Value>,
) -> Value {
    unless_empty(
        messages
            .iter()
            .filter(|message| message.role == Role::System)
            .flat_map(blocks)
            .collect(),
    )
}

/// Whether a system message has a cache mark, so that it cannot be sent as one text.
pub(super) fn has_marked_system(messages: &[Message]) -> bool {
    messages.iter().any(|message| {
        message.role == Role::System && message.parts.iter().any(|part| part.ends_cache)
    })
}

/// The turns of a protocol in which roles alternate and no turn is empty. Each has its blocks under `key`.
pub(super) fn alternating_turns(
    messages: &[Message],
    assistant: &str,
    key: &str,
    mut blocks: impl FnMut(&Message) -> Vec<Value>,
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

/// The turns of a protocol in which each tool result is one, and the rest of a message another.
pub(super) fn flat_turns(
    messages: &[Message],
    result: impl Fn(&ToolResult) -> Value,
    rest: impl Fn(&Message, String) -> Value,
) -> Value {
    let mut turns = Vec::new();
    for message in messages {
        turns.extend(message.results().map(&result));
        let text = message.joined_texts();
        // Most providers turn an empty turn of the assistant's down.
        let is_empty = text.trim().is_empty()
            && message.calls().next().is_none()
            && message.media().next().is_none();
        if !is_empty || matches!(message.role, Role::User | Role::System) {
            turns.push(rest(message, text));
        }
    }
    turns.into()
}

/// Text beside a tool's result is the user's.
pub(super) fn speaker(message: &Message) -> Role {
    if message.role == Role::Tool {
        Role::User
    } else {
        message.role
    }
}

pub(super) fn unless_blank(text: &str) -> Value {
    Some(text).filter(|text| !text.is_empty()).into()
}

impl ToolCall {
    /// The arguments for a protocol that takes only an object.
    pub(super) fn arguments_object(&self) -> Value {
        serde_json::from_str(self.arguments_json())
            .ok()
            .filter(Value::is_object)
            .unwrap_or_else(|| Map::new().into())
    }
}
