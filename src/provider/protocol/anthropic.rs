//! Anthropic Messages.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Decode, Outcome, Pieces, count, field, items, note_usage, object, text};
use crate::provider::reply::{Channel, Part};
use crate::provider::request::{Format, Request, Settings, Tool};
use crate::provider::{Finish, Message, Protocol, Reply, Role, ToolCall};
use crate::value::Node;

/// The protocol has no default.
const MAX_TOKENS: u32 = 8192;

pub(super) fn body(request: &Request, settings: &Settings) -> Value {
    let mut body = object([
        ("model", settings.model.as_str().into()),
        (
            "max_tokens",
            settings.max_tokens.unwrap_or(MAX_TOKENS).into(),
        ),
        ("system", super::system_text(&request.messages).into()),
        (
            "messages",
            super::alternating_turns(&request.messages, "assistant", "content", blocks),
        ),
        ("stream", settings.stream.into()),
        ("temperature", settings.temperature.into()),
    ]);
    match &request.format {
        // There is no JSON mode; the prompt asks.
        Format::Text | Format::Json => {}
        Format::Schema(tool) => {
            body["output_config"] =
                json!({"format": {"type": "json_schema", "schema": tool.schema}})
        }
        Format::Tools {
            tools,
            forced,
            parallel,
        } => {
            body["tools"] = tools
                .iter()
                .map(|tool| definition(tool, settings.stream))
                .collect();
            body["tool_choice"] = match &tools[..] {
                _ if !forced => json!({"type": "auto"}),
                [only] => json!({"type": "tool", "name": only.name}),
                _ => json!({"type": "any"}),
            };
            body["tool_choice"]["disable_parallel_tool_use"] = (!parallel).into();
        }
    }
    body
}

fn definition(tool: &Tool, stream: bool) -> Value {
    object([
        ("name", tool.name.as_str().into()),
        ("description", tool.description.as_deref().into()),
        ("input_schema", tool.schema.clone()),
        ("strict", tool.strict.then_some(true).into()),
        // Without this, arguments come in bursts.
        ("eager_input_streaming", stream.then_some(true).into()),
    ])
}

fn blocks(message: &Message) -> Vec<Value> {
    let text =
        |text: &str| (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text}));
    let call = |call: &ToolCall| json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments_object()});
    if message.role == Role::Tool {
        let id = message.answered_call().id;
        return vec![
            json!({"type": "tool_result", "tool_use_id": id, "is_error": message.is_error, "content": message.text}),
        ];
    }
    let Some(reply) = message.origin(Protocol::Anthropic) else {
        return text(&message.text)
            .into_iter()
            .chain(message.tool_calls.iter().map(call))
            .collect();
    };
    let block = |(part, content): (&Part, &str)| match part {
        Part::Opaque(block) => Some(block.clone()),
        Part::Span {
            channel: Channel::Arguments(index),
            ..
        } => message.tool_calls.get(*index).map(call),
        Part::Span {
            channel: Channel::Reasoning,
            signature,
            ..
        } => (!signature.is_empty())
            .then(|| json!({"type": "thinking", "thinking": content, "signature": signature})),
        Part::Span { .. } => text(content),
    };
    reply.parts_with_text().filter_map(block).collect()
}

#[derive(Default)]
pub(super) struct Decoder {
    /// From the index of a block to that of its part.
    parts: HashMap<u64, usize>,
    /// How the reply ended, held until `message_stop` shows that the stream did too.
    ending: Option<(Finish, String)>,
}

impl Decode for Decoder {
    fn decode(&mut self, event: Node<'_>, reply: &mut Reply) -> Outcome {
        let index = count(event, "index").unwrap_or(0);
        match (
            text(event, "type").unwrap_or_default(),
            field(event, "delta"),
        ) {
            ("content_block_delta", Some(delta)) => return self.delta(index, delta, reply),
            ("content_block_start", _) => field(event, "content_block")
                .into_iter()
                .for_each(|block| self.start_block(index, block, reply)),
            ("message_start", _) => field(event, "message")
                .into_iter()
                .for_each(|message| self.message(message, reply)),
            ("message_delta", delta) => {
                note_usage(
                    reply,
                    field(event, "usage"),
                    "input_tokens",
                    "output_tokens",
                );
                delta
                    .into_iter()
                    .for_each(|delta| self.message(delta, reply));
            }
            (kind @ ("message" | "message_stop"), _) => {
                if kind == "message" {
                    self.message(event, reply);
                }
                if let Some((finish, reason)) = self.ending.take() {
                    reply.end(finish, Some(&reason));
                }
                return Outcome::Last;
            }
            _ => {}
        }
        Outcome::Other
    }
}

impl Decoder {
    /// Reads a message, or as much of one as an event has.
    fn message(&mut self, message: Node<'_>, reply: &mut Reply) {
        note_usage(
            reply,
            field(message, "usage"),
            "input_tokens",
            "output_tokens",
        );
        (0..)
            .zip(items(message, "content"))
            .for_each(|(index, block)| self.start_block(index, block, reply));
        let Some(reason) = text(message, "stop_reason") else {
            return;
        };
        let finish = match reason {
            "end_turn" | "stop_sequence" => Finish::Stop,
            "tool_use" => Finish::ToolCalls,
            "max_tokens" | "model_context_window_exceeded" => Finish::Length,
            "refusal" => Finish::Refusal,
            _ => Finish::Error,
        };
        if finish == Finish::Refusal {
            Pieces::default().add(
                reply,
                Channel::Refusal,
                message.pointer("/stop_details/explanation"),
            );
        }
        if !finish.is_normal() {
            reply.end(finish, Some(reason));
        }
        self.ending = Some((finish, reason.into()));
    }

    fn start_block(&mut self, index: u64, block: Node<'_>, reply: &mut Reply) {
        let member = |key| text(block, key).unwrap_or_default();
        let channel = match member("type") {
            "text" => Channel::Text,
            "thinking" => Channel::Reasoning,
            "tool_use" => Channel::Arguments(reply.add_call(member("id"), member("name"))),
            "redacted_thinking" => return reply.keep(block),
            // A server's own tool calls also get arguments, but are not ours to read.
            _ => {
                self.parts.remove(&index);
                return;
            }
        };
        self.parts.insert(index, reply.parts.len());
        reply.start_part(channel, member("signature"));
        let mut pieces = Pieces::default();
        match channel {
            // In a stream, `{}` only holds the place.
            Channel::Arguments(call) => pieces.add_arguments(
                reply,
                call,
                block.get("input").filter(|input| !input.is_empty()),
            ),
            _ => _ = pieces.add(reply, channel, block.get(member("type"))),
        }
    }

    fn delta(&mut self, index: u64, delta: Node<'_>, reply: &mut Reply) -> Outcome {
        let mut pieces = Pieces::default();
        let part = self.parts.get(&index).map(|&part| &mut reply.parts[part]);
        match (text(delta, "type").unwrap_or_default(), part) {
            ("text_delta", _) => _ = pieces.add(reply, Channel::Text, delta.get("text")),
            ("thinking_delta", _) => {
                _ = pieces.add(reply, Channel::Reasoning, delta.get("thinking"))
            }
            (
                "input_json_delta",
                Some(&mut Part::Span {
                    channel: channel @ Channel::Arguments(_),
                    ..
                }),
            ) => {
                pieces.add(reply, channel, delta.get("partial_json"));
            }
            ("signature_delta", Some(Part::Span { signature, .. })) => {
                let piece = text(delta, "signature").unwrap_or_default();
                signature.push_str(piece);
                reply.size += piece.len();
            }
            _ => {}
        }
        pieces.outcome()
    }
}
