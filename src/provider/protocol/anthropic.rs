//! Anthropic Messages.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::attachments::{Attachments, Limits};
use super::json::{
    alternating_turns, count, count_at, field, has_marked_system, is_plain_id, items, object,
    system_blocks, system_text, text, with_fields, with_ids,
};
use super::{Abilities, Decode, Route, Wire};
use crate::provider::preset::{self, Preset};
use crate::provider::reply::Channel;
use crate::provider::request::{Format, ReasoningEffort, Request, Settings, Tool};
use crate::provider::rewrite::{Dialect, Subset, is_common_format};
use crate::provider::usage::sum_of_known;
use crate::provider::writer::Writer;
use crate::provider::{Content, Finish, Message, Part, Protocol, ProviderError, Usage};
use crate::schema::keywords::children;
use crate::value::Node;

const OWN: Protocol = Protocol::Anthropic;

/// The protocol has no default. The first leaves room for thinking, and older models allow only the others.
const MAX_TOKENS: [u32; 3] = [32_000, 8192, 4096];

const STRICT: Dialect = Dialect {
    subset: Some(Subset {
        takes: |keyword, value| match keyword {
            "format" => is_common_format(value) || value == "uri",
            "minItems" => value == 0 || value == 1,
            _ => false,
        },
        fits,
    }),
    allows_recursion: false,
    reference_holder: "allOf",
    has_one_type_each: true,
    ..Dialect::PLAIN
};

/// Whether these schemas together are within the limits of one strict request.
fn fits(schemas: &[&Value]) -> bool {
    let (mut optional, mut unions, mut pending) = (0, 0, schemas.to_vec());
    while let Some(schema) = pending.pop() {
        pending.extend(children(schema));
        for (name, property) in schema["properties"]
            .as_object()
            .filter(|_| schema["additionalProperties"] == false)
            .into_iter()
            .flatten()
        {
            optional +=
                usize::from(!children(&schema["required"]).any(|required| required == name));
            unions += usize::from(property["anyOf"].is_array() || property["type"].is_array());
        }
    }
    schemas.len() <= 20 && optional <= 24 && unions <= 16
}

pub(super) struct Anthropic;

impl Wire for Anthropic {
    fn preset(&self) -> &'static Preset {
        &preset::ANTHROPIC
    }

    fn abilities(&self) -> Abilities {
        Abilities::strict_or_plain_tools(&STRICT)
    }

    fn attachments(&self, settings: &Settings) -> Attachments {
        let image = |encoded: usize| Limits {
            count: 600,
            ..Limits::each(encoded / 4 * 3)
        };
        let pdfs = Limits::each(32 << 20);
        let (images, pdfs) = if settings.quirks.is_on_vertex {
            (image(5 << 20).without_links(), pdfs.without_links())
        } else {
            (image(10 << 20), pdfs)
        };
        Attachments {
            images,
            pdfs,
            longest_side: 8000,
            total_bytes: 32 << 20,
            ..Attachments::NONE
        }
    }

    fn route<'a>(&self, base: &'a str, settings: &Settings) -> Route<'a> {
        if settings.quirks.is_on_vertex {
            let method = if settings.stream {
                "streamRawPredict"
            } else {
                "rawPredict"
            };
            return Route::new(base, &["models", &format!("{}:{method}", settings.model)]);
        }
        Route::versioned(base, "v1", &["messages"])
    }

    fn key_header(&self) -> Option<&'static str> {
        Some("x-api-key")
    }

    fn headers(&self, settings: &Settings) -> Vec<(&'static str, &'static str)> {
        let version =
            (!settings.quirks.is_on_vertex).then(|| ("anthropic-version", version(settings)));
        version.into_iter().collect()
    }

    fn body(&self, request: &Request, settings: &Settings) -> Value {
        let max_tokens = settings
            .max_tokens
            .or(settings.quirks.lowered_max_tokens)
            .unwrap_or(MAX_TOKENS[0]);
        let mut body = object([
            if settings.quirks.is_on_vertex {
                ("anthropic_version", version(settings).into())
            } else {
                ("model", settings.model.as_str().into())
            },
            ("max_tokens", max_tokens.into()),
            (
                "system",
                if has_marked_system(&request.messages) {
                    system_blocks(&request.messages, blocks)
                } else {
                    system_text(&request.messages).into()
                },
            ),
            (
                "messages",
                alternating_turns(
                    &with_ids(&request.messages, is_plain_id),
                    "assistant",
                    "content",
                    blocks,
                ),
            ),
            ("stream", settings.stream.into()),
            ("temperature", settings.temperature().into()),
        ]);
        if let Some(effort) = settings.effort {
            body["thinking"] = thinking(effort, settings.quirks.older_reasoning, max_tokens);
            if body["thinking"]["type"] == "adaptive" {
                body["output_config"]["effort"] = effort.name().into();
            }
        }
        match &request.format {
            // There is no JSON mode; the prompt asks.
            Format::Text | Format::Json => {}
            Format::Schema(tool) => {
                body["output_config"]["format"] =
                    json!({"type": "json_schema", "schema": tool.schema})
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

    fn adapt(&self, refusal: &ProviderError, settings: &mut Settings) {
        settings.adapt_temperature(refusal);
        settings.quirks.older_reasoning |= refusal.blames(&["adaptive", "effort"]);
        if refusal.blames(&["max_tokens"]) {
            let sent = settings.quirks.lowered_max_tokens.unwrap_or(MAX_TOKENS[0]);
            settings.quirks.lowered_max_tokens = MAX_TOKENS
                .into_iter()
                .find(|&limit| limit < sent)
                .or(Some(sent));
        }
    }

    fn owns(&self, event: Node<'_>) -> bool {
        text(event, "type").is_some_and(|kind| {
            kind.starts_with("message") || kind.starts_with("content_block_") || kind == "ping"
        })
    }

    fn pads_events(&self) -> bool {
        true
    }

    fn decoder(&self) -> Box<dyn Decode> {
        Box::<Decoder>::default()
    }
}

/// The current version takes no temperature, even for the models that do.
fn version(settings: &Settings) -> &'static str {
    match (settings.temperature(), settings.quirks.is_on_vertex) {
        (None, _) => "2026-10-21",
        (Some(_), false) => "2023-06-01",
        (Some(_), true) => "vertex-2023-10-16",
    }
}

/// The `thinking` of a request. A budget must leave room for the answer.
pub(super) fn thinking(effort: ReasoningEffort, is_older: bool, max_tokens: u32) -> Value {
    match effort {
        ReasoningEffort::Off => json!({"type": "disabled"}),
        _ if is_older => {
            json!({"type": "enabled", "budget_tokens": effort.budget().min(max_tokens / 4 * 3).max(1024)})
        }
        _ => json!({"type": "adaptive", "display": "summarized"}),
    }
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
    let block = |part: &Part| {
        let mut block = match (&part.content, part.fields(OWN)) {
            (Content::Text(text), _) if !text.trim().is_empty() => {
                json!({"type": "text", "text": text})
            }
            (Content::Media(media), _) => {
                let source = match media.link() {
                    Some(url) => json!({"type": "url", "url": url}),
                    None => {
                        json!({"type": "base64", "media_type": media.kind().mime_type(), "data": media.placeholder()})
                    }
                };
                json!({"type": if media.is_pdf() { "document" } else { "image" }, "source": source})
            }
            (Content::ToolCall(call), _) => {
                json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments_object()})
            }
            (Content::ToolResult(result), _) => {
                json!({"type": "tool_result", "tool_use_id": result.id, "is_error": result.is_error, "content": result.text})
            }
            (Content::Reasoning(text), Some(fields))
                if fields
                    .get("signature")
                    .is_some_and(|signature| signature != "") =>
            {
                json!({"type": "thinking", "thinking": text})
            }
            (Content::Opaque, Some(_)) => json!({}),
            _ => return None,
        };
        if part.ends_cache && !part.is_reasoning() {
            block["cache_control"] = json!({"type": "ephemeral"});
        }
        Some(with_fields(block, part, OWN))
    };
    message.parts.iter().filter_map(block).collect()
}

#[derive(Default)]
struct Decoder {
    /// From the provider's index of a block to ours.
    blocks: HashMap<u64, usize>,
    /// The prompt's tokens that no cache had a part in.
    uncached: Option<u64>,
}

impl Decode for Decoder {
    fn decode(&mut self, event: Node<'_>, reply: &mut Writer<'_>) {
        let (index, kind) = (
            count(event, "index").unwrap_or(0),
            text(event, "type").unwrap_or_default(),
        );
        let inner = ["delta", "content_block", "message"]
            .iter()
            .find_map(|key| field(event, key))
            .unwrap_or(event);
        match kind {
            "content_block_delta" => self.delta(index, inner, reply),
            "content_block_start" => self.start_block(index, inner, reply),
            "message_start" | "message_delta" | "message" => {
                self.message(inner, field(event, "usage"), reply)
            }
            _ => {}
        }
        reply.is_last = matches!(kind, "message" | "message_stop");
    }
}

impl Decoder {
    /// Reads a message, or as much of one as an event has.
    fn message(&mut self, message: Node<'_>, counts: Option<Node<'_>>, reply: &mut Writer<'_>) {
        reply.identify(text(message, "id"), text(message, "model"));
        let reason = text(message, "stop_reason");
        if let Some(known) = counts.or(field(message, "usage")) {
            // At the start of a stream, the output's count only holds its place.
            self.count(known, counts.is_some() || reason.is_some(), reply);
        }
        (0..)
            .zip(items(message, "content"))
            .for_each(|(index, block)| self.start_block(index, block, reply));
        let finish = match reason {
            None => return,
            Some("end_turn" | "stop_sequence") => Finish::Stop,
            Some("tool_use") => Finish::ToolCalls,
            Some("max_tokens" | "model_context_window_exceeded") => Finish::Length,
            Some("refusal") => {
                reply.add(
                    Channel::Refusal,
                    message.pointer("/stop_details/explanation"),
                );
                Finish::Refusal
            }
            Some(_) => Finish::Error,
        };
        reply.end(finish, reason);
    }

    fn count(&mut self, counts: Node<'_>, has_output: bool, reply: &mut Writer<'_>) {
        self.uncached = count(counts, "input_tokens").or(self.uncached);
        let cached = count(counts, "cache_read_input_tokens").or(reply.usage.cached);
        let cache_written =
            count(counts, "cache_creation_input_tokens").or(reply.usage.cache_written);
        reply.count(Usage {
            input: self.uncached.and(sum_of_known(
                self.uncached,
                sum_of_known(cached, cache_written),
            )),
            cached,
            cache_written,
            output: count(counts, "output_tokens").filter(|_| has_output),
            reasoning: count_at(counts, "/output_tokens_details/thinking_tokens")
                .filter(|_| has_output),
        });
    }

    fn start_block(&mut self, index: u64, block: Node<'_>, reply: &mut Writer<'_>) {
        let (member, own) = (
            |key| text(block, key).unwrap_or_default(),
            reply.layout.len(),
        );
        self.blocks.remove(&index);
        match member("type") {
            kind @ ("text" | "thinking") => {
                let channel = if kind == "text" {
                    Channel::Text
                } else {
                    Channel::Reasoning
                };
                reply.start_span(channel);
                reply.keep_fields(own, block, &["signature"]);
                reply.add(channel, block.get(kind));
            }
            "tool_use" => {
                let call = reply.add_call(member("id"), member("name"));
                // In a stream, `{}` only holds the place.
                reply.add(
                    Channel::Arguments(call),
                    block.get("input").filter(|input| !input.is_empty()),
                );
            }
            "redacted_thinking" => reply.keep(block),
            // A server's own tool calls also get arguments, but are not ours to read.
            _ => return,
        }
        self.blocks.insert(index, own);
    }

    fn delta(&mut self, index: u64, delta: Node<'_>, reply: &mut Writer<'_>) {
        let block = self.blocks.get(&index).copied();
        let channel = block.and_then(|block| reply.layout[block].channel());
        match (text(delta, "type").unwrap_or_default(), block, channel) {
            ("text_delta", ..) => _ = reply.add(Channel::Text, delta.get("text")),
            ("thinking_delta", ..) => _ = reply.add(Channel::Reasoning, delta.get("thinking")),
            ("input_json_delta", _, Some(call @ Channel::Arguments(_))) => {
                _ = reply.add(call, delta.get("partial_json"))
            }
            ("signature_delta", Some(block), _) => reply.extend_field(
                block,
                "signature",
                text(delta, "signature").unwrap_or_default(),
            ),
            _ => {}
        }
    }
}
