//! Ollama's `/api/chat`.

use serde_json::{Value, json};

use super::{
    Decode, Outcome, Pieces, field, is_true, items, note_usage, object, text, unless_empty,
};
use crate::provider::reply::Channel;
use crate::provider::request::{Format, Request, Settings, Tool};
use crate::provider::{Finish, Message, Protocol, Reply, Role, ToolCall};
use crate::value::Node;

pub(super) fn body(request: &Request, settings: &Settings) -> Value {
    let declare = |tool: &Tool| {
        let function = [
            ("name", tool.name.as_str().into()),
            ("description", tool.description.as_deref().into()),
            ("parameters", tool.schema.clone()),
        ];
        json!({"type": "function", "function": object(function)})
    };
    let format = match &request.format {
        Format::Text => ("format", Value::Null),
        Format::Json => ("format", "json".into()),
        Format::Schema(tool) => ("format", tool.schema.clone()),
        // A call cannot be forced; the prompt asks for one.
        Format::Tools { tools, .. } => ("tools", tools.iter().map(declare).collect()),
    };
    object([
        ("model", settings.model.as_str().into()),
        (
            "messages",
            request
                .messages
                .iter()
                .filter(|turn| !turn.is_empty())
                .map(message)
                .collect(),
        ),
        ("stream", settings.stream.into()),
        (
            "options",
            unless_empty(object([
                ("temperature", settings.temperature.into()),
                ("num_predict", settings.max_tokens.into()),
            ])),
        ),
        format,
    ])
}

fn message(message: &Message) -> Value {
    let (role, content) = (
        ("role", json!(message.role)),
        ("content", message.text.as_str().into()),
    );
    if message.role == Role::Tool {
        let call = message.answered_call();
        return object([
            role,
            ("tool_name", call.name.as_str().into()),
            ("tool_call_id", call.id_if_any()),
            content,
        ]);
    }
    let call = |call: &ToolCall| {
        object([
            ("id", call.id_if_any()),
            (
                "function",
                json!({"name": call.name, "arguments": call.arguments_object()}),
            ),
        ])
    };
    let thinking = message
        .origin(Protocol::Ollama)
        .map(|reply| reply.reasoning.as_str())
        .filter(|thinking| !thinking.is_empty());
    object([
        role,
        content,
        ("thinking", thinking.into()),
        (
            "tool_calls",
            unless_empty(message.tool_calls.iter().map(call).collect()),
        ),
    ])
}

pub(super) struct Decoder;

impl Decode for Decoder {
    fn decode(&mut self, event: Node<'_>, reply: &mut Reply) -> Outcome {
        let mut pieces = Pieces::default();
        if let Some(message) = field(event, "message") {
            pieces.add(reply, Channel::Reasoning, message.get("thinking"));
            pieces.add(reply, Channel::Text, message.get("content"));
            for (entry, function) in items(message, "tool_calls")
                .filter_map(|entry| Some((entry, field(entry, "function")?)))
            {
                let call = reply.add_call(
                    text(entry, "id").unwrap_or_default(),
                    text(function, "name").unwrap_or_default(),
                );
                pieces.add_arguments(reply, call, function.get("arguments"));
                pieces.unrepeatable();
            }
        }
        if !is_true(event, "done") {
            return pieces.outcome();
        }
        note_usage(reply, Some(event), "prompt_eval_count", "eval_count");
        let reason = text(event, "done_reason").filter(|reason| !reason.is_empty());
        let finish = match reason {
            None | Some("stop") => Finish::Stop,
            Some("length") => Finish::Length,
            Some(_) => Finish::Error,
        };
        reply.end(finish, reason);
        Outcome::Last
    }
}
