//! OpenAI Responses.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::attachments::{Attachments, Limits};
use super::chat::{Chat, PDF_NAME, content_in_parts, definition};
use super::json::{
    count, count_at, field, has_marked_system, items, object, speaker, system_text, text,
    with_fields, with_ids,
};
use super::{Abilities, Decode, Route, Wire};
use crate::provider::preset::{CacheMark, Preset};
use crate::provider::reply::Channel;
use crate::provider::request::{Format, ReasoningEffort, Request, Settings, Tool};
use crate::provider::writer::Writer;
use crate::provider::{
    Content, Finish, Message, Part, Protocol, ProviderError, Reply, Role, Usage,
};
use crate::value::Node;

const OWN: Protocol = Protocol::OpenAiResponses;

pub(super) struct Responses;

impl Wire for Responses {
    fn preset(&self) -> &'static Preset {
        Chat.preset()
    }

    fn abilities(&self) -> Abilities {
        Chat.abilities()
    }

    fn attachments(&self, settings: &Settings) -> Attachments {
        Attachments {
            pdfs: Limits::each(50 << 20),
            ..Chat.attachments(settings)
        }
    }

    fn route<'a>(&self, base: &'a str, _: &Settings) -> Route<'a> {
        Route::new(base, &["responses"])
    }

    fn body(&self, request: &Request, settings: &Settings) -> Value {
        let messages = with_ids(&request.messages, |id| id.len() <= 64);
        let reasoning = |effort: ReasoningEffort| {
            let is_shown = effort != ReasoningEffort::Off && !settings.quirks.older_reasoning;
            object([
                ("effort", effort.name().into()),
                ("summary", is_shown.then_some("auto").into()),
            ])
        };
        let mark = settings.quirks.cache_mark;
        let is_system_apart = mark == CacheMark::None || !has_marked_system(&messages);
        let turns = messages
            .iter()
            .filter(|turn| turn.role != Role::System || !is_system_apart);
        let mut body = object([
            ("model", settings.model.as_str().into()),
            (
                "instructions",
                system_text(&messages).filter(|_| is_system_apart).into(),
            ),
            (
                "input",
                turns.flat_map(|turn| input_items(turn, mark)).collect(),
            ),
            ("stream", settings.stream.into()),
            ("temperature", settings.temperature().into()),
            ("max_output_tokens", settings.max_tokens.into()),
            ("reasoning", settings.effort.map(reasoning).into()),
            // Otherwise OpenAI keeps the prompt for 30 days.
            ("store", false.into()),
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

    fn adapt(&self, refusal: &ProviderError, settings: &mut Settings) {
        settings.adapt_temperature(refusal);
        settings.adapt_cache_mark(refusal);
        // Only a verified organisation is shown summaries.
        settings.quirks.older_reasoning |= refusal.blames(&["summar"]);
    }

    fn owns(&self, event: Node<'_>) -> bool {
        text(event, "type").is_some_and(|kind| kind.starts_with("response."))
            || text(event, "object") == Some("response")
            || (event.get("output").is_some() && event.get("status").is_some())
    }

    fn decoder(&self) -> Box<dyn Decode> {
        Box::<Decoder>::default()
    }
}

fn input_items(message: &Message, mark: CacheMark) -> Vec<Value> {
    // With nothing stored, the server cannot look up reasoning that came as an id alone, nor what is tied to it.
    let is_only_id = |part: &Part| {
        part.fields(OWN).is_some_and(|item| {
            item.get("type").is_some_and(|kind| kind == "reasoning")
                && !item.get("encrypted_content").is_some_and(Value::is_string)
                && item
                    .get("content")
                    .and_then(Value::as_array)
                    .is_none_or(Vec::is_empty)
        })
    };
    let has_lost_reasoning = message.parts.iter().any(is_only_id);
    let in_parts = content_in_parts(message, mark, content_part);
    let item = |part: &Part| {
        let item = match &part.content {
            Content::ToolResult(result) => {
                json!({"type": "function_call_output", "call_id": result.id, "output": result.text})
            }
            Content::ToolCall(call) => {
                json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments_json()})
            }
            Content::Text(text) if message.role != Role::Assistant && in_parts.is_none() => {
                json!({"role": speaker(message), "content": text})
            }
            // llama.cpp needs the type of an assistant's message spelled out.
            Content::Text(text) if message.role == Role::Assistant && !text.trim().is_empty() => {
                json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text, "annotations": []}]})
            }
            Content::Opaque if !is_only_id(part) => {
                return part.fields(OWN).cloned().map(Value::from);
            }
            _ => return None,
        };
        let mut item = with_fields(item, part, OWN);
        item.as_object_mut()?
            .retain(|key, _| key != "id" || !has_lost_reasoning);
        Some(item)
    };
    let mut items: Vec<Value> = message.parts.iter().filter_map(item).collect();
    items.extend(in_parts.map(|content| json!({"role": speaker(message), "content": content})));
    // A reasoning item is turned down without the item that followed it.
    while items.pop_if(|item| item["type"] == "reasoning").is_some() {}
    items
}

fn content_part(part: &Part) -> Option<Value> {
    Some(match &part.content {
        Content::Text(text) => json!({"type": "input_text", "text": text}),
        Content::Media(image) if !image.is_pdf() => {
            json!({"type": "input_image", "image_url": image.url(), "detail": "auto"})
        }
        Content::Media(pdf) if pdf.link().is_some() => {
            json!({"type": "input_file", "file_url": pdf.url()})
        }
        Content::Media(pdf) => {
            json!({"type": "input_file", "filename": PDF_NAME, "file_data": pdf.url()})
        }
        _ => return None,
    })
}

/// What is known of an output item.
#[derive(Default)]
struct Item {
    call: Option<usize>,
    /// The block of a call or a message.
    block: Option<usize>,
    is_commentary: bool,
    /// Its content has come, so the events that repeat it are not read.
    has_content: bool,
    is_done: bool,
}

#[derive(Default)]
struct Decoder {
    /// By `output_index`, since ids may change from event to event.
    items: HashMap<u64, Item>,
    /// The index that stands in for servers that send none.
    latest: u64,
}

impl Decode for Decoder {
    fn decode(&mut self, event: Node<'_>, reply: &mut Writer<'_>) {
        let response = field(event, "response").unwrap_or(event);
        reply.identify(text(response, "id"), text(response, "model"));
        let Some(kind) = text(event, "type").and_then(|kind| kind.strip_prefix("response.")) else {
            if event.get("output").is_some() {
                self.end(event, None, reply);
            }
            return;
        };
        let index = count(event, "output_index");
        self.latest = index.unwrap_or(self.latest + u64::from(kind == "output_item.added"));
        let channel = match (kind, field(event, "item")) {
            ("output_text.delta", _) => Channel::Text,
            ("refusal.delta", _) => Channel::Refusal,
            ("reasoning_summary_text.delta" | "reasoning_text.delta", _) => Channel::Reasoning,
            ("function_call_arguments.delta", _) => Channel::Arguments(self.call(reply)),
            ("function_call_arguments.done", _) => {
                let call = self.call(reply);
                return complete_call(call, event, reply);
            }
            ("output_item.added" | "output_item.done", Some(item)) => {
                return self.note_item(item, kind == "output_item.done", reply);
            }
            ("completed" | "incomplete" | "failed", _) => {
                return self.end(response, Some(kind), reply);
            }
            _ => return,
        };
        let has_content = reply.add(channel, event.get("delta"));
        let item = self.item(reply);
        item.has_content |= has_content;
        if item.is_commentary {
            reply.answer_start = reply.text.len();
        }
    }
}

impl Decoder {
    fn item(&mut self, reply: &mut Writer<'_>) -> &mut Item {
        self.items.entry(self.latest).or_insert_with(|| {
            reply.hold(size_of::<(u64, Item)>());
            Item::default()
        })
    }

    /// The index of the current item's call.
    fn call(&mut self, reply: &mut Writer<'_>) -> usize {
        let item = self.item(reply);
        *item.call.get_or_insert_with(|| {
            item.block = Some(reply.layout.len());
            reply.add_call("", "")
        })
    }

    fn note_item(&mut self, node: Node<'_>, is_done: bool, reply: &mut Writer<'_>) {
        let kind = text(node, "type");
        if kind == Some("function_call") {
            let call = self.call(reply);
            reply.name_call(
                call,
                text(node, "call_id").unwrap_or_default(),
                text(node, "name").unwrap_or_default(),
            );
        }
        let item = self.item(reply);
        if kind == Some("message") && !item.has_content {
            item.block
                .get_or_insert_with(|| reply.start_span(Channel::Text));
        }
        item.is_commentary = text(node, "phase") == Some("commentary");
        if !is_done || std::mem::replace(&mut item.is_done, true) {
            return;
        }
        match item.block {
            Some(block) => reply.keep_fields(block, node, &["id", "status", "phase"]),
            None if kind == Some("message") => {}
            None => reply.keep(node),
        }
        if let Some(call) = item.call {
            return complete_call(call, node, reply);
        } else if item.has_content {
            return;
        }
        let channel = if kind == Some("reasoning") {
            Channel::Reasoning
        } else {
            Channel::Text
        };
        for part in items(node, "summary").chain(items(node, "content")) {
            reply.add(channel, part.get("text"));
            reply.add(Channel::Refusal, part.get("refusal"));
        }

        if item.is_commentary {
            reply.answer_start = reply.text.len();
        }
    }

    fn end(&mut self, response: Node<'_>, event_status: Option<&str>, reply: &mut Writer<'_>) {
        // The items are all here again, which matters only if none came before.
        if self.items.is_empty() {
            for (index, item) in (0..).zip(items(response, "output")) {
                self.latest = index;
                self.note_item(item, true, reply);
            }
        }
        fill_gaps(response, reply);
        if let Some(counts) = field(response, "usage") {
            reply.count(Usage {
                input: count(counts, "input_tokens"),
                cached: count_at(counts, "/input_tokens_details/cached_tokens"),
                cache_written: count_at(counts, "/input_tokens_details/cache_write_tokens"),
                output: count(counts, "output_tokens"),
                reasoning: count_at(counts, "/output_tokens_details/reasoning_tokens"),
            });
        }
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
        reply.is_last = true;
    }
}

/// Takes the whole arguments in `node`, which stand over any pieces before them.
fn complete_call(call: usize, node: Node<'_>, reply: &mut Reply) {
    if let Some(whole) = field(node, "arguments") {
        reply.complete_arguments(
            call,
            &whole
                .as_str()
                .map_or_else(|| whole.to_string(), str::to_owned),
        );
    }
}

/// Takes from the last event the text, calls or arguments that no event before it gave.
fn fill_gaps(response: Node<'_>, reply: &mut Writer<'_>) {
    let of_kind =
        |kind| items(response, "output").filter(move |&item| text(item, "type") == Some(kind));
    let known: HashMap<String, usize> = reply
        .tool_calls
        .iter()
        .map(|call| call.id.clone())
        .zip(0..)
        .collect();
    let (lacks_calls, has_distinct_ids) = (
        of_kind("function_call").count() > reply.tool_calls.len(),
        known.len() == reply.tool_calls.len(),
    );
    for item in of_kind("function_call").filter(|_| has_distinct_ids) {
        let member = |key| text(item, key).unwrap_or_default();
        let added = || lacks_calls.then(|| reply.add_call(member("call_id"), member("name")));
        if let Some(call) = known.get(member("call_id")).copied().or_else(added) {
            complete_call(call, item, reply);
        }
    }
    if reply.text.is_empty() {
        let answers = of_kind("message").filter(|&item| text(item, "phase") != Some("commentary"));
        answers
            .flat_map(|item| items(item, "content"))
            .for_each(|part| _ = reply.add(Channel::Text, part.get("text")));
    }
}
