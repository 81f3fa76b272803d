//! OpenAI Chat Completions, and the servers that speak it.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{
    Decode, Outcome, Pieces, count, field, first_choice, items, note_usage, object, text,
    unless_empty,
};
use crate::provider::failure::ProviderError;
use crate::provider::reply::{Channel, Part};
use crate::provider::request::{Format, Request, Settings, Tool};
use crate::provider::{Finish, Message, Protocol, Reply, Role};
use crate::value::Node;

pub(super) fn body(request: &Request, settings: &Settings) -> Value {
    // OpenAI's reasoning models take only the newer name, and many other servers only the older.
    let is_openai = settings.host == "api.openai.com" || settings.host.ends_with(".azure.com");
    let asks_for_usage = settings.stream && !settings.host.ends_with("mistral.ai");
    let mut body = object([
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
            "stream_options",
            asks_for_usage
                .then(|| json!({"include_usage": true}))
                .into(),
        ),
        ("temperature", settings.temperature.into()),
        (
            if is_openai {
                "max_completion_tokens"
            } else {
                "max_tokens"
            },
            settings.max_tokens.into(),
        ),
    ]);
    match &request.format {
        Format::Text => {}
        Format::Json => body["response_format"] = json!({"type": "json_object"}),
        Format::Schema(tool) => {
            body["response_format"] =
                json!({"type": "json_schema", "json_schema": definition(tool, "schema")})
        }
        Format::Tools {
            tools,
            forced,
            parallel,
        } => {
            body["tools"] = tools
                .iter()
                .map(|tool| json!({"type": "function", "function": definition(tool, "parameters")}))
                .collect();
            if *forced {
                body["tool_choice"] = match &tools[..] {
                    [only] => json!({"type": "function", "function": {"name": only.name}}),
                    _ => "required".into(),
                };
                body["parallel_tool_calls"] = (*parallel).into();
            }
        }
    }
    body
}

/// A schema or a function as both of OpenAI's protocols declare it.
pub(super) fn definition(tool: &Tool, schema_key: &str) -> Value {
    object([
        ("name", tool.name.as_str().into()),
        ("description", tool.description.as_deref().into()),
        ("strict", tool.strict.into()),
        (schema_key, tool.schema.clone()),
    ])
}

fn message(message: &Message) -> Value {
    if message.role == Role::Tool {
        return json!({"role": "tool", "tool_call_id": message.answered_call().id, "content": message.text});
    }
    let mut turn = json!({"role": message.role, "content": message.text});
    if message.tool_calls.is_empty() {
        return turn;
    }
    if message.text.is_empty() {
        turn["content"] = Value::Null;
    }
    let calls = message.tool_calls.iter();
    let calls = calls.map(|call| json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments_json()}}));
    turn["tool_calls"] = calls.collect();
    // DeepSeek and OpenRouter turn a replayed call down without the reasoning that led to it.
    let mut details: Vec<Value> = Vec::new();
    for (part, reasoning) in message
        .origin(Protocol::OpenAiChat)
        .into_iter()
        .flat_map(Reply::parts_with_text)
    {
        match part {
            Part::Span { .. } => turn["reasoning_content"] = reasoning.into(),
            Part::Opaque(detail) => join_detail(&mut details, detail),
        }
    }
    if let details @ Value::Array(_) = unless_empty(details.into()) {
        turn["reasoning_details"] = details;
    }
    turn
}

/// Puts the streamed pieces of one of OpenRouter's reasoning details together again.
fn join_detail(details: &mut Vec<Value>, piece: &Value) {
    let continues = |last: &&mut Value| {
        last["type"] == piece["type"] && last["index"] == piece["index"] && piece["data"].is_null()
    };
    let (Some(Value::Object(last)), Some(members)) =
        (details.last_mut().filter(continues), piece.as_object())
    else {
        return details.push(piece.clone());
    };
    for (key, value) in members.iter().filter(|(_, value)| !value.is_null()) {
        match (key.as_str(), last.get_mut(key), value) {
            ("text" | "summary", Some(Value::String(earlier)), Value::String(more)) => {
                earlier.push_str(more)
            }
            _ => _ = last.insert(key.clone(), value.clone()),
        }
    }
}

#[derive(Default)]
pub(super) struct Decoder {
    /// From the provider's index of a call to ours.
    calls: HashMap<u64, usize>,
    has_reasoning_content: bool,
}

impl Decode for Decoder {
    fn decode(&mut self, event: Node<'_>, reply: &mut Reply) -> Outcome {
        let groq = field(event, "x_groq");
        note_usage(
            reply,
            field(event, "usage").or_else(|| field(groq?, "usage")),
            "prompt_tokens",
            "completion_tokens",
        );
        if let Some(reason) = groq.and_then(|groq| text(groq, "error")) {
            reply.fail(ProviderError::transient(reason));
        }
        let Some(choice) = first_choice(event, "choices") else {
            return Outcome::Other;
        };
        let mut pieces = Pieces::default();
        if let Some(delta) = field(choice, "delta").or_else(|| field(choice, "message")) {
            self.delta(delta, reply, &mut pieces);
        }
        if let Some(reason) = text(choice, "finish_reason").filter(|reason| !reason.is_empty()) {
            // A gateway may call a cut-off call `tool_calls`.
            let was_cut = text(choice, "native_finish_reason")
                .is_some_and(|native| finish(&native.to_ascii_lowercase()) == Finish::Length);
            if reply.finish.is_normal() || reply.finish == Finish::Incomplete {
                reply.end(
                    if was_cut {
                        Finish::Length
                    } else {
                        finish(reason)
                    },
                    Some(reason),
                );
            }
            pieces.unrepeatable();
        }
        pieces.outcome()
    }
}

fn finish(reason: &str) -> Finish {
    match reason {
        "stop" | "eos" | "eos_token" | "end_turn" | "stop_sequence" => Finish::Stop,
        "tool_calls" | "function_call" => Finish::ToolCalls,
        "length" | "model_length" | "max_tokens" | "max_output_tokens" => Finish::Length,
        "content_filter" => Finish::ContentFilter,
        _ => Finish::Error,
    }
}

impl Decoder {
    fn delta(&mut self, delta: Node<'_>, reply: &mut Reply, pieces: &mut Pieces) {
        // Servers may send the same reasoning in several fields.
        let content = field(delta, "reasoning_content");
        if content.is_some() && !std::mem::replace(&mut self.has_reasoning_content, true) {
            reply.start_part(Channel::Reasoning, "");
        }
        let has_reasoning = pieces.add(reply, Channel::Reasoning, content)
            || pieces.add(reply, Channel::Reasoning, delta.get("reasoning"));
        for detail in items(delta, "reasoning_details") {
            if !has_reasoning {
                pieces.add(
                    reply,
                    Channel::Reasoning,
                    field(detail, "text").or_else(|| field(detail, "summary")),
                );
            }
            reply.keep(detail);
            pieces.unrepeatable();
        }
        pieces.add(reply, Channel::Text, delta.get("content"));
        for chunk in items(delta, "content") {
            pieces.add(reply, Channel::Text, chunk.get("text"));
            items(chunk, "thinking")
                .for_each(|thought| _ = pieces.add(reply, Channel::Reasoning, thought.get("text")));
        }
        pieces.add(reply, Channel::Refusal, delta.get("refusal"));
        for call in items(delta, "tool_calls") {
            self.call(
                count(call, "index"),
                text(call, "id").unwrap_or_default(),
                field(call, "function"),
                reply,
                pieces,
            );
        }
        if let Some(function) = field(delta, "function_call") {
            self.call(Some(0), "", Some(function), reply, pieces);
        }
    }

    fn call(
        &mut self,
        index: Option<u64>,
        id: &str,
        function: Option<Node<'_>>,
        reply: &mut Reply,
        pieces: &mut Pieces,
    ) {
        let name = function
            .and_then(|function| text(function, "name"))
            .unwrap_or_default();
        let known = index.map_or(reply.tool_calls.len().checked_sub(1), |index| {
            self.calls.get(&index).copied()
        });
        // With no index, or the same one for all, a name with a new id is what starts a call.
        let starts_another = |&known: &usize| {
            let earlier = &reply.tool_calls[known];
            !name.is_empty()
                && !earlier.name.is_empty()
                && if id.is_empty() {
                    index.is_none()
                } else {
                    id != earlier.id
                }
        };
        let call = known
            .filter(|known| !starts_another(known))
            .unwrap_or_else(|| {
                pieces.unrepeatable();
                let call = reply.add_call(id, name);
                self.calls.extend(index.map(|index| (index, call)));
                call
            });
        let own = &mut reply.tool_calls[call];
        for (known, given) in [(&mut own.id, id), (&mut own.name, name)] {
            if known.is_empty() && !given.is_empty() {
                known.push_str(given);
                pieces.unrepeatable();
            }
        }
        pieces.add_arguments(
            reply,
            call,
            function.and_then(|function| function.get("arguments")),
        );
    }
}
