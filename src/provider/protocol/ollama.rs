//! Ollama's `/api/chat`.

use serde_json::{Value, json};

use super::attachments::{Attachments, Limits};
use super::json::{
    count, field, flat_turns, given_id, is_true, items, object, speaker, text, unless_blank,
    unless_empty,
};
use super::{Abilities, Decode, Dialects, Route, Wire};
use crate::provider::failure::Remedy;
use crate::provider::preset::{self, Preset};
use crate::provider::reply::Channel;
use crate::provider::request::{Format, ReasoningEffort, Request, Settings, Tool};
use crate::provider::rewrite::Dialect;
use crate::provider::writer::Writer;
use crate::provider::{
    Content, Finish, Media, Message, ProviderError, ToolCall, ToolResult, Usage,
};
use crate::value::Node;

/// The server keeps only a few keywords of a tool's properties, each of which must be an object.
const TOOLS: Dialect = Dialect {
    has_references: false,
    has_const: false,
    has_boolean_schemas: false,
    ..Dialect::PLAIN
};

pub(super) struct Ollama;

impl Wire for Ollama {
    fn preset(&self) -> &'static Preset {
        &preset::OLLAMA
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            tools: Dialects::loose(&TOOLS),
            forces_calls: false,
            ..Abilities::PLAIN
        }
    }

    fn attachments(&self, _: &Settings) -> Attachments {
        Attachments {
            images: Limits::each(usize::MAX).without_links(),
            ..Attachments::NONE
        }
    }

    fn route<'a>(&self, base: &'a str, _: &Settings) -> Route<'a> {
        // People often give the address of the OpenAI-compatible API.
        let root = ["/v1", "/api"]
            .iter()
            .find_map(|end| base.strip_suffix(end));
        Route::new(root.unwrap_or(base), &["api", "chat"])
    }

    fn body(&self, request: &Request, settings: &Settings) -> Value {
        let declare = |tool: &Tool| {
            let function = [
                ("name", tool.name.as_str().into()),
                ("description", tool.description.as_deref().into()),
                ("parameters", tool.schema.clone()),
            ];
            json!({"type": "function", "function": object(function)})
        };
        let think = |effort: ReasoningEffort| match effort {
            ReasoningEffort::Off => Value::from(false),
            _ if settings.quirks.older_reasoning => true.into(),
            _ => effort.name().into(),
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
            ("messages", flat_turns(&request.messages, result, turn)),
            ("stream", settings.stream.into()),
            ("think", settings.effort.map(think).into()),
            // Otherwise a prompt that does not fit, at first or as the reply grows, is cut with no word of it.
            ("truncate", false.into()),
            ("shift", false.into()),
            (
                "options",
                unless_empty(object([
                    ("temperature", settings.temperature.into()),
                    ("num_predict", settings.max_tokens.into()),
                    ("num_ctx", settings.context_tokens.into()),
                ])),
            ),
            format,
        ])
    }

    fn adapt(&self, refusal: &ProviderError, settings: &mut Settings) {
        settings.quirks.older_reasoning |= refusal.blames(&["think value"]);
    }

    fn explain(&self, failure: &mut ProviderError) {
        if failure.is_about_length() {
            failure.message += "; raise num_ctx with `context_tokens` or --context-tokens";
            failure.remedy = Remedy::None;
        }
    }

    fn owns(&self, event: Node<'_>) -> bool {
        event.get("done").is_some() && event.get("message").is_some()
    }

    fn decoder(&self) -> Box<dyn Decode> {
        Box::new(Decoder)
    }
}

fn result(result: &ToolResult) -> Value {
    object([
        ("role", "tool".into()),
        ("tool_name", result.name.as_str().into()),
        ("tool_call_id", given_id(&result.id)),
        ("content", result.text.as_str().into()),
    ])
}

fn turn(message: &Message, text: String) -> Value {
    let call = |call: &ToolCall| {
        object([
            ("id", given_id(&call.id)),
            (
                "function",
                json!({"name": call.name, "arguments": call.arguments_object()}),
            ),
        ])
    };
    let thinking = message.parts.iter().filter_map(|part| match &part.content {
        Content::Reasoning(text) => Some(text.as_str()),
        _ => None,
    });
    object([
        ("role", json!(speaker(message))),
        ("content", text.into()),
        (
            "images",
            unless_empty(message.media().map(Media::placeholder).collect()),
        ),
        ("thinking", unless_blank(&thinking.collect::<String>())),
        (
            "tool_calls",
            unless_empty(message.calls().map(call).collect()),
        ),
    ])
}

struct Decoder;

impl Decode for Decoder {
    fn decode(&mut self, event: Node<'_>, reply: &mut Writer<'_>) {
        reply.identify(None, text(event, "model"));
        if let Some(message) = field(event, "message") {
            reply.add(Channel::Reasoning, message.get("thinking"));
            reply.add(Channel::Text, message.get("content"));
            for (entry, function) in items(message, "tool_calls")
                .filter_map(|entry| Some((entry, field(entry, "function")?)))
            {
                let call = reply.add_call(
                    text(entry, "id").unwrap_or_default(),
                    text(function, "name").unwrap_or_default(),
                );
                reply.add(Channel::Arguments(call), function.get("arguments"));
            }
        }
        if !is_true(event, "done") {
            return;
        }
        reply.count(Usage {
            input: count(event, "prompt_eval_count"),
            output: count(event, "eval_count"),
            ..Usage::default()
        });
        let reason = text(event, "done_reason").filter(|reason| !reason.is_empty());
        let finish = match reason {
            None | Some("stop") => Finish::Stop,
            Some("length") => Finish::Length,
            Some(_) => Finish::Error,
        };
        reply.end(finish, reason);
        reply.is_last = true;
    }
}
