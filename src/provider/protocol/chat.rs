//! OpenAI Chat Completions, and the servers that speak it.

use serde_json::{Value, json};

use super::attachments::{Attachments, Limits};
use super::json::{
    count, count_at, field, first_choice, flat_turns, items, object, speaker, text, unless_empty,
    with_fields, with_ids,
};
use super::{Abilities, Decode, Dialects, JsonMode, Route, Wire};
use crate::provider::calls::{CallHead, CallIndex};
use crate::provider::preset::{self, CacheMark, Preset};
use crate::provider::reply::Channel;
use crate::provider::request::{Format, ReasoningEffort, Request, Settings, Tool};
use crate::provider::rewrite::{BOUNDS, Dialect, Subset, is_common_format};
use crate::provider::usage::sum_of_known;
use crate::provider::writer::Writer;
use crate::provider::{Content, Finish, Message, Part, Protocol, ProviderError, ToolResult, Usage};
use crate::value::Node;

const OWN: Protocol = Protocol::OpenAiChat;

const DIALECTS: Dialects = Dialects {
    strict: Some(&Dialect {
        subset: Some(Subset {
            takes: |keyword, value| {
                BOUNDS.contains(&keyword) || (keyword == "format" && is_common_format(value))
            },
            fits: |_| true,
        }),
        requires_all: true,
        ..Dialect::PLAIN
    }),
    loose: Some(&Dialect {
        lists_need_items: true,
        ..Dialect::PLAIN
    }),
};

pub(super) struct Chat;

impl Wire for Chat {
    fn preset(&self) -> &'static Preset {
        &preset::OPENAI
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            native: DIALECTS,
            tools: DIALECTS,
            needs_object: true,
            json_mode: JsonMode::Objects,
            ..Abilities::PLAIN
        }
    }

    fn attachments(&self, settings: &Settings) -> Attachments {
        if settings.quirks.no_attachments {
            return Attachments::NONE;
        }
        Attachments {
            images: Limits {
                count: 1500,
                ..Limits::each(20 << 20)
            },
            pdfs: Limits::each(50 << 20).without_links(),
            ..Attachments::NONE
        }
    }

    fn route<'a>(&self, base: &'a str, _: &Settings) -> Route<'a> {
        Route::new(base, &["chat", "completions"])
    }

    fn body(&self, request: &Request, settings: &Settings) -> Value {
        let (quirks, has_tools) = (
            settings.quirks,
            matches!(request.format, Format::Tools { .. }),
        );
        let result = |result: &ToolResult| json!({"role": "tool", "tool_call_id": result.id, "content": result.text});
        let turn = |message: &Message, text| {
            turn(
                message,
                text,
                has_tools && quirks.reasoning_on_every_turn,
                quirks.cache_mark,
            )
        };
        let fits: fn(&str) -> bool = if quirks.short_call_ids {
            |id| id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
        } else {
            |_| true
        };
        let effort = settings
            .effort
            .or((has_tools && quirks.no_reasoning_with_tools).then_some(ReasoningEffort::Off));
        let is_switched_off = quirks.has_thinking_switch && effort == Some(ReasoningEffort::Off);
        let asks_for_usage = settings.stream && !quirks.no_stream_options;
        let limit_name = if quirks.newer_limit_name {
            "max_completion_tokens"
        } else {
            "max_tokens"
        };
        let mut body = object([
            ("model", settings.model.as_str().into()),
            (
                "messages",
                flat_turns(&with_ids(&request.messages, fits), result, turn),
            ),
            ("stream", settings.stream.into()),
            (
                "stream_options",
                asks_for_usage
                    .then(|| json!({"include_usage": true}))
                    .into(),
            ),
            ("temperature", settings.temperature().into()),
            (limit_name, settings.max_tokens.into()),
            (
                "reasoning_effort",
                effort
                    .filter(|_| !is_switched_off)
                    .map(ReasoningEffort::name)
                    .into(),
            ),
            (
                "thinking",
                is_switched_off.then(|| json!({"type": "disabled"})).into(),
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

    fn adapt(&self, refusal: &ProviderError, settings: &mut Settings) {
        settings.adapt_temperature(refusal);
        settings.adapt_cache_mark(refusal);
        let quirks = &mut settings.quirks;
        // OpenAI's refusal of the older name gives the newer one.
        quirks.newer_limit_name |= refusal.blames(&["max_completion_tokens"])
            && refusal.blames(&["max_tokens"])
            && refusal.blames(&["support", "unsupported"]);
        quirks.short_call_ids |=
            refusal.blames(&["tool call id", "tool_call_id", "id'"]) && refusal.blames(&["length"]);
        quirks.no_stream_options |= refusal.blames(&["stream_options"]);
        quirks.reasoning_on_every_turn |= refusal.blames(&["reasoning_content"]);
        quirks.no_reasoning_with_tools |= refusal.blames(&["reasoning_effort"]);
    }

    fn owns(&self, event: Node<'_>) -> bool {
        event.get("choices").is_some()
            || text(event, "object").is_some_and(|name| name.starts_with("chat.completion"))
    }

    fn decoder(&self) -> Box<dyn Decode> {
        Box::<Decoder>::default()
    }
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

/// OpenAI wants a name for each PDF. The real one is not kept, and might say more than the user meant to.
pub(super) const PDF_NAME: &str = "document.pdf";

/// The content of a turn as a list, in both of OpenAI's protocols, unless one text will do.
pub(super) fn content_in_parts(
    message: &Message,
    mark: CacheMark,
    write: fn(&Part) -> Option<Value>,
) -> Option<Value> {
    let field = match mark {
        CacheMark::None => None,
        CacheMark::Breakpoint => Some(("prompt_cache_breakpoint", json!({"mode": "explicit"}))),
        CacheMark::Control => Some(("cache_control", json!({"type": "ephemeral"}))),
    };
    let field_of = |part: &Part| {
        field.clone().filter(|_| {
            part.ends_cache && matches!(part.content, Content::Text(_) | Content::Media(_))
        })
    };
    let marked = |part: &Part| {
        let mut written = write(part)?;
        field_of(part)
            .into_iter()
            .for_each(|(key, value)| written[key] = value);
        Some(written)
    };
    let has_mark = message.role != crate::Role::Assistant
        && message.parts.iter().any(|part| field_of(part).is_some());
    (has_mark || message.media().next().is_some())
        .then(|| message.parts.iter().filter_map(marked).collect())
}

fn content_part(part: &Part) -> Option<Value> {
    Some(match &part.content {
        Content::Text(text) => json!({"type": "text", "text": text}),
        Content::Media(pdf) if pdf.is_pdf() => {
            json!({"type": "file", "file": {"filename": PDF_NAME, "file_data": pdf.url()}})
        }
        Content::Media(image) => json!({"type": "image_url", "image_url": {"url": image.url()}}),
        _ => return None,
    })
}

fn turn(message: &Message, text: String, needs_reasoning: bool, mark: CacheMark) -> Value {
    let (mut calls, mut details, mut reasoning) = (Vec::new(), Vec::new(), None::<String>);
    for part in &message.parts {
        match (&part.content, part.fields(OWN)) {
            (Content::ToolCall(call), _) => {
                let function = json!({"name": call.name, "arguments": call.arguments_json()});
                calls.push(with_fields(
                    json!({"id": call.id, "type": "function", "function": function}),
                    part,
                    OWN,
                ));
            }
            (Content::Reasoning(text), Some(_)) => reasoning.get_or_insert_default().push_str(text),
            (Content::Opaque, Some(detail)) => details.push(Value::from(detail.clone())),
            _ => {}
        }
    }
    let needs_reasoning = needs_reasoning && message.role == crate::Role::Assistant;
    let text = || {
        (calls.is_empty() || !text.is_empty())
            .then_some(text)
            .into()
    };
    let mut turn = json!({"role": speaker(message), "content": content_in_parts(message, mark, content_part).unwrap_or_else(text)});
    // DeepSeek and OpenRouter turn a replayed call down without the reasoning that led to it.
    if !calls.is_empty() || needs_reasoning {
        let rest = object([
            ("tool_calls", unless_empty(calls.into())),
            (
                "reasoning_content",
                reasoning.or(needs_reasoning.then(String::new)).into(),
            ),
            ("reasoning_details", unless_empty(details.into())),
        ]);
        rest.as_object()
            .into_iter()
            .flatten()
            .for_each(|(key, value)| turn[key] = value.clone());
    }
    turn
}

#[derive(Default)]
struct Decoder {
    calls: CallIndex,
    /// Each call's block.
    blocks: Vec<usize>,
    has_reasoning_content: bool,
    /// Some gateways put a finish reason on each piece, or on each call. These tell one that is the last word.
    has_unfinished_text: bool,
    finish_is_last: bool,
    goes_on_after_finish: bool,
}

impl Decode for Decoder {
    fn decode(&mut self, event: Node<'_>, reply: &mut Writer<'_>) {
        reply.identify(text(event, "id"), text(event, "model"));
        let groq = field(event, "x_groq");
        let counts = field(event, "usage").or_else(|| field(groq?, "usage"));
        if let Some(counts) = counts {
            reply.count(usage(counts));
        }
        if let Some(reason) = groq.and_then(|groq| text(groq, "error")) {
            reply.fail(ProviderError::transient(reason));
        }
        let Some(choice) = first_choice(event, "choices") else {
            return;
        };
        let size = reply.size;
        if let Some(delta) = field(choice, "delta").or_else(|| field(choice, "message")) {
            self.delta(delta, reply);
        }
        let has_content = reply.size > size;
        self.goes_on_after_finish |= has_content && reply.finish.is_normal();
        let Some(reason) = text(choice, "finish_reason").filter(|reason| !reason.is_empty()) else {
            self.has_unfinished_text |= has_content;
            return;
        };
        self.finish_is_last = !has_content
            || counts.is_some()
            || (self.has_unfinished_text && reply.tool_calls.is_empty());
        // A gateway may call a cut-off call `tool_calls`.
        let was_cut = text(choice, "native_finish_reason")
            .is_some_and(|native| finish(&native.to_ascii_lowercase()) == Finish::Length);
        reply.end(
            if was_cut {
                Finish::Length
            } else {
                finish(reason)
            },
            Some(reason),
        );
    }

    fn is_finish_final(&self, _: bool) -> bool {
        self.finish_is_last && !self.goes_on_after_finish
    }
}

fn usage(counts: Node<'_>) -> Usage {
    let (input, output) = (
        count(counts, "prompt_tokens"),
        count(counts, "completion_tokens"),
    );
    let reasoning = count_at(counts, "/completion_tokens_details/reasoning_tokens");
    // xAI counts reasoning beside the completion, which its total shows.
    let with_reasoning = sum_of_known(output, reasoning);
    let is_beside = count(counts, "total_tokens")
        .is_some_and(|total| sum_of_known(input, with_reasoning) == Some(total));
    Usage {
        input,
        cached: count_at(counts, "/prompt_tokens_details/cached_tokens")
            .or_else(|| count(counts, "prompt_cache_hit_tokens")),
        cache_written: count_at(counts, "/prompt_tokens_details/cache_write_tokens"),
        output: if is_beside { with_reasoning } else { output },
        reasoning,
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
    fn delta(&mut self, delta: Node<'_>, reply: &mut Writer<'_>) {
        // Servers may send the same reasoning in several fields.
        let content = field(delta, "reasoning_content");
        if content.is_some() && !std::mem::replace(&mut self.has_reasoning_content, true) {
            reply.start_span(Channel::Reasoning);
        }
        let has_reasoning = reply.add(Channel::Reasoning, content)
            || reply.add(Channel::Reasoning, delta.get("reasoning"));
        for detail in items(delta, "reasoning_details") {
            if !has_reasoning {
                reply.add(
                    Channel::Reasoning,
                    field(detail, "text").or_else(|| field(detail, "summary")),
                );
            }
            keep_detail(detail, reply);
        }
        reply.add(Channel::Text, delta.get("content"));
        for chunk in items(delta, "content") {
            reply.add(Channel::Text, chunk.get("text"));
            items(chunk, "thinking")
                .for_each(|thought| _ = reply.add(Channel::Reasoning, thought.get("text")));
        }
        reply.add(Channel::Refusal, delta.get("refusal"));
        for entry in items(delta, "tool_calls") {
            let call = self.call(
                count(entry, "index"),
                text(entry, "id").unwrap_or_default(),
                field(entry, "function"),
                reply,
            );
            // Gemini's signature.
            if field(entry, "extra_content").is_some() {
                reply.keep_fields(self.blocks[call], entry, &["extra_content"]);
            }
        }
        if let Some(function) = field(delta, "function_call") {
            self.call(Some(0), "", Some(function), reply);
        }
    }

    fn call(
        &mut self,
        index: Option<u64>,
        id: &str,
        function: Option<Node<'_>>,
        reply: &mut Writer<'_>,
    ) -> usize {
        let name = function
            .and_then(|function| text(function, "name"))
            .unwrap_or_default();
        let arguments = function.and_then(|function| function.get("arguments"));
        let head = CallHead {
            index,
            id,
            name,
            arguments: arguments.and_then(Node::as_str).unwrap_or_default(),
        };
        let call = match self.calls.find(head, reply) {
            Some(call) if id.is_empty() && name.is_empty() => call,
            found => self.calls.note(found, head, reply),
        };
        if call == self.blocks.len() {
            self.blocks.push(reply.layout.len() - 1);
        }
        reply.add(Channel::Arguments(call), arguments);
        call
    }
}

/// Keeps one of OpenRouter's reasoning details, or a streamed piece of one.
fn keep_detail(piece: Node<'_>, reply: &mut crate::Reply) {
    let is_text = |key: &str| matches!(key, "text" | "summary");
    let has_content = |(key, value): (&str, Node<'_>)| {
        (is_text(key) || matches!(key, "data" | "signature"))
            && value.as_str().is_some_and(|text| !text.is_empty())
    };
    if !piece.members().any(has_content) {
        return;
    }
    let continues = reply.layout.last().is_some_and(|last| {
        last.span.is_none()
            && field(piece, "data").is_none()
            && last.fields.get("type").and_then(Value::as_str) == text(piece, "type")
            && last.fields.get("index").and_then(Value::as_u64) == count(piece, "index")
    });
    if !continues {
        return reply.keep(piece);
    }
    let block = reply.layout.len() - 1;
    for (key, value) in piece.members().filter(|(_, value)| !value.is_null()) {
        match value.as_str() {
            Some(more)
                if is_text(key)
                    && reply.layout[block]
                        .fields
                        .get(key)
                        .is_some_and(Value::is_string) =>
            {
                reply.extend_field(block, key, more)
            }
            Some("") => {}
            _ => reply.set_field(block, key, value),
        }
    }
}
