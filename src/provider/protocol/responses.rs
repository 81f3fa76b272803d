//! OpenAI Responses.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::chat::definition;
use super::{Decode, Outcome, Pieces, count, field, items, note_usage, object, text};
use crate::provider::failure::ProviderError;
use crate::provider::reply::{Channel, Part};
use crate::provider::request::{Format, Request, Settings, Tool};
use crate::provider::{Finish, Message, Protocol, Reply, Role};
use crate::value::Node;

pub(super) fn body(request: &Request, settings: &Settings) -> Value {
    let turns = request
        .messages
        .iter()
        .filter(|turn| turn.role != Role::System && !turn.is_empty());
    let mut body = object([
        ("model", settings.model.as_str().into()),
        ("instructions", super::system_text(&request.messages).into()),
        ("input", turns.flat_map(input_items).collect()),
        ("stream", settings.stream.into()),
        ("temperature", settings.temperature.into()),
        ("max_output_tokens", settings.max_tokens.into()),
    ]);
    let typed = |kind: &str, tool: &Tool, schema_key| {
        let mut definition = definition(tool, schema_key);
        definition["type"] = kind.into();
        definition
    };
    match &request.format {
        Format::Text => {}
        Format::Json => body["text"] = json!({"format": {"type": "json_object"}}),
        Format::Schema(tool) => {
            body["text"] = json!({"format": typed("json_schema", tool, "schema")})
        }
        Format::Tools {
            tools,
            forced,
            parallel,
        } => {
            body["tools"] = tools
                .iter()
                .map(|tool| typed("function", tool, "parameters"))
                .collect();
            if *forced {
                body["tool_choice"] = if let [only] = &tools[..] {
                    json!({"type": "function", "name": only.name})
                } else {
                    "required".into()
                };
                body["parallel_tool_calls"] = (*parallel).into();
            }
        }
    }
    body
}

fn input_items(message: &Message) -> Vec<Value> {
    if message.role == Role::Tool {
        return vec![
            json!({"type": "function_call_output", "call_id": message.answered_call().id, "output": message.text}),
        ];
    }
    let parts = message
        .origin(Protocol::OpenAiResponses)
        .into_iter()
        .flat_map(|reply| &reply.parts);
    let mut received: Vec<Value> = parts
        .filter_map(|part| {
            if let Part::Opaque(item) = part {
                Some(item.clone())
            } else {
                None
            }
        })
        .collect();
    // A reasoning item is turned down without the item that followed it.
    while received
        .pop_if(|item| item["type"] == "reasoning")
        .is_some()
    {}
    let calls = received
        .iter()
        .filter(|item| item["type"] == "function_call")
        .count();
    if !received.is_empty() && calls == message.tool_calls.len() {
        return received;
    }
    // llama.cpp needs the type of an assistant's message spelled out.
    let turn = match message.role {
        Role::Assistant => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": message.text}]})
        }
        role => json!({"role": role, "content": message.text}),
    };
    let calls = message.tool_calls.iter();
    let calls = calls.map(|call| json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments_json()}));
    (!message.text.is_empty() || message.role == Role::User)
        .then_some(turn)
        .into_iter()
        .chain(calls)
        .collect()
}

/// What is known of an output item.
#[derive(Default)]
struct Item {
    call: Option<usize>,
    is_commentary: bool,
    /// Its content has come, so the events that repeat it are not read.
    has_content: bool,
    is_done: bool,
}

#[derive(Default)]
pub(super) struct Decoder {
    /// By `output_index`, since ids may change from event to event.
    items: HashMap<u64, Item>,
    /// The index that stands in for servers that send none.
    latest: u64,
}

impl Decode for Decoder {
    fn decode(&mut self, event: Node<'_>, reply: &mut Reply) -> Outcome {
        let Some(kind) = text(event, "type").and_then(|kind| kind.strip_prefix("response.")) else {
            return if event.get("output").is_some() {
                self.end(event, None, reply)
            } else {
                Outcome::Other
            };
        };
        let index = count(event, "output_index");
        self.latest = index.unwrap_or(self.latest + u64::from(kind == "output_item.added"));
        let channel = match (kind, field(event, "item"), field(event, "response")) {
            ("output_text.delta", ..) => Channel::Text,
            ("refusal.delta", ..) => Channel::Refusal,
            ("reasoning_summary_text.delta" | "reasoning_text.delta", ..) => Channel::Reasoning,
            ("function_call_arguments.delta", ..) => Channel::Arguments(self.call(None, reply)),
            ("function_call_arguments.done", ..) => {
                let call = self.call(None, reply);
                if reply.tool_calls[call].arguments.is_empty() {
                    self.item(reply).has_content = Pieces::default().add(
                        reply,
                        Channel::Arguments(call),
                        event.get("arguments"),
                    );
                }
                return Outcome::Other;
            }
            ("output_item.added" | "output_item.done", Some(item), _) => {
                self.note_item(item, kind == "output_item.done", reply);
                return Outcome::Other;
            }
            ("completed" | "incomplete" | "failed", _, response) => {
                return self.end(response.unwrap_or(event), Some(kind), reply);
            }
            _ => return Outcome::Other,
        };
        let mut pieces = Pieces::default();
        let has_content = pieces.add(reply, channel, event.get("delta"));
        let item = self.item(reply);
        item.has_content |= has_content;
        if item.is_commentary {
            reply.answer_start = reply.text.len();
            pieces.unrepeatable();
        }
        pieces.outcome()
    }
}

impl Decoder {
    fn item(&mut self, reply: &mut Reply) -> &mut Item {
        self.items.entry(self.latest).or_insert_with(|| {
            reply.size += size_of::<(u64, Item)>();
            Item::default()
        })
    }

    /// The index of the current item's call, which takes its id and name from `described`.
    fn call(&mut self, described: Option<Node<'_>>, reply: &mut Reply) -> usize {
        let call = self
            .item(reply)
            .call
            .unwrap_or_else(|| reply.add_call("", ""));
        self.item(reply).call = Some(call);
        let own = &mut reply.tool_calls[call];
        for (known, key) in [(&mut own.id, "call_id"), (&mut own.name, "name")] {
            if let Some(given) = described
                .and_then(|item| text(item, key))
                .filter(|_| known.is_empty())
            {
                known.push_str(given);
            }
        }
        call
    }

    fn note_item(&mut self, node: Node<'_>, is_done: bool, reply: &mut Reply) {
        let call =
            (text(node, "type") == Some("function_call")).then(|| self.call(Some(node), reply));
        let item = self.item(reply);
        item.is_commentary = text(node, "phase") == Some("commentary");
        if !is_done || std::mem::replace(&mut item.is_done, true) {
            return;
        }
        reply.keep(node);
        if item.has_content {
            return;
        }
        let mut pieces = Pieces::default();
        let is_reasoning = text(node, "type") == Some("reasoning");
        for part in items(node, "summary").chain(items(node, "content")) {
            pieces.add(
                reply,
                if is_reasoning {
                    Channel::Reasoning
                } else {
                    Channel::Text
                },
                part.get("text"),
            );
            pieces.add(reply, Channel::Refusal, part.get("refusal"));
        }
        call.into_iter()
            .for_each(|call| pieces.add_arguments(reply, call, node.get("arguments")));
        if item.is_commentary {
            reply.answer_start = reply.text.len();
        }
    }

    fn end(
        &mut self,
        response: Node<'_>,
        event_status: Option<&str>,
        reply: &mut Reply,
    ) -> Outcome {
        // The items are all here again, which matters only if none came before.
        if self.items.is_empty() {
            for (index, item) in (0..).zip(items(response, "output")) {
                self.latest = index;
                self.note_item(item, true, reply);
            }
        }
        fill_gaps(response, reply);
        note_usage(
            reply,
            field(response, "usage"),
            "input_tokens",
            "output_tokens",
        );
        if field(response, "error").is_some() {
            reply.fail(ProviderError::read(response, None));
        }
        let status = text(response, "status")
            .filter(|&status| status != "in_progress")
            .or(event_status);
        let reason =
            field(response, "incomplete_details").and_then(|details| text(details, "reason"));
        let finish = match (status, reason) {
            (_, Some("max_output_tokens")) => Finish::Length,
            (_, Some("content_filter")) => Finish::ContentFilter,
            (Some("completed"), None)
                if items(response, "output")
                    .any(|item| text(item, "status") == Some("incomplete")) =>
            {
                Finish::Length
            }
            (Some("completed"), None) => Finish::Stop,
            _ => Finish::Error,
        };
        reply.end(finish, reason.or(status));
        Outcome::Last
    }
}

/// Takes from the last event the text or arguments that no event before it gave.
fn fill_gaps(response: Node<'_>, reply: &mut Reply) {
    let (mut pieces, lacks_text) = (Pieces::default(), reply.text.is_empty());
    let empty = reply
        .tool_calls
        .iter()
        .enumerate()
        .filter(|(_, call)| call.arguments.is_empty());
    let mut empty: HashMap<String, usize> = empty
        .map(|(index, call)| (call.id.clone(), index))
        .collect();
    for item in items(response, "output") {
        if let Some(call) = text(item, "call_id").and_then(|id| empty.remove(id)) {
            pieces.add_arguments(reply, call, item.get("arguments"));
        } else if lacks_text
            && text(item, "type") == Some("message")
            && text(item, "phase") != Some("commentary")
        {
            items(item, "content")
                .for_each(|part| _ = pieces.add(reply, Channel::Text, part.get("text")));
        }
    }
}
