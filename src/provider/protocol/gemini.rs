//! Gemini's `generateContent`.

use serde_json::{Value, json};

use super::attachments::{Attachments, Limits, MB};
use super::json::{
    alternating_turns, count, field, first_choice, given_id, is_true, items, object, system_text,
    text, unless_empty, with_fields,
};
use super::vertex::Argument;
use super::{Abilities, Decode, Dialects, Route, Wire};
use crate::provider::preset::{self, Preset};
use crate::provider::reply::Channel;
use crate::provider::request::{Format, ReasoningEffort, Request, Settings, Tool};
use crate::provider::rewrite::Dialect;
use crate::provider::usage::sum_of_known;
use crate::provider::writer::Writer;
use crate::provider::{Content, Finish, MediaKind, Message, Part, Protocol, ProviderError, Usage};
use crate::value::Node;

const OWN: Protocol = Protocol::Gemini;
const SIGNATURE: &str = "thoughtSignature";
const DIALECTS: Dialects = Dialects::loose(&Dialect {
    orders_properties: true,
    has_const: false,
    ..Dialect::PLAIN
});

/// What Gemini takes in place of a signature, for a call that it did not make.
const UNSIGNED: &str = "skip_thought_signature_validator";

pub(super) struct Gemini;

impl Wire for Gemini {
    fn preset(&self) -> &'static Preset {
        &preset::GEMINI
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            native: DIALECTS,
            tools: DIALECTS,
            ..Abilities::PLAIN
        }
    }

    fn attachments(&self, _: &Settings) -> Attachments {
        let links = &["https://", "gs://"];
        Attachments {
            image_kinds: &[
                MediaKind::Png,
                MediaKind::Jpeg,
                MediaKind::Webp,
                MediaKind::Heic,
            ],
            images: Limits {
                links,
                ..Limits::each(100 * MB)
            },
            pdfs: Limits {
                links,
                ..Limits::each(50 << 20)
            },
            total_bytes: 100 << 20,
            ..Attachments::NONE
        }
    }

    fn route<'a>(&self, base: &'a str, settings: &Settings) -> Route<'a> {
        let method = if settings.stream {
            "streamGenerateContent"
        } else {
            "generateContent"
        };
        let call = format!(
            "{}:{method}",
            settings
                .model
                .strip_prefix("models/")
                .unwrap_or(&settings.model)
        );
        Route {
            query: settings.stream.then_some(("alt", "sse")),
            ..Route::versioned(base, "v1beta", &["models", &call])
        }
    }

    fn key_header(&self) -> Option<&'static str> {
        Some("x-goog-api-key")
    }

    fn body(&self, request: &Request, settings: &Settings) -> Value {
        let schema = if let Format::Schema(tool) = &request.format {
            tool.schema.clone()
        } else {
            Value::Null
        };
        let thinking = |effort: ReasoningEffort| match effort {
            ReasoningEffort::Off => json!({"thinkingBudget": 0}),
            _ if settings.quirks.older_reasoning => {
                json!({"thinkingBudget": effort.budget(), "includeThoughts": true})
            }
            _ => {
                json!({"thinkingLevel": effort.name().replace("max", "xhigh").to_uppercase(), "includeThoughts": true})
            }
        };
        let config = object([
            ("temperature", settings.temperature.into()),
            ("maxOutputTokens", settings.max_tokens.into()),
            (
                "responseMimeType",
                matches!(request.format, Format::Json | Format::Schema(_))
                    .then_some("application/json")
                    .into(),
            ),
            ("responseJsonSchema", schema),
            ("thinkingConfig", settings.effort.map(thinking).into()),
        ]);
        let mut body = object([
            (
                "systemInstruction",
                system_text(&request.messages)
                    .map(|text| json!({"parts": [{"text": text}]}))
                    .into(),
            ),
            (
                "contents",
                alternating_turns(&request.messages, "model", "parts", |turn| {
                    parts(turn, settings.quirks.is_on_vertex)
                }),
            ),
            ("generationConfig", unless_empty(config)),
        ]);
        if let Format::Tools { tools, forced, .. } = &request.format {
            let declare = |tool: &Tool| {
                let description = tool.description.as_deref().unwrap_or(&tool.name);
                json!({"name": tool.name, "description": description, "parametersJsonSchema": tool.schema})
            };
            body["tools"] =
                json!([{"functionDeclarations": tools.iter().map(declare).collect::<Value>()}]);
            if *forced {
                let names: Value = tools.iter().map(|tool| tool.name.as_str()).collect();
                body["toolConfig"] = json!({"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": names}});
            }
        }
        body
    }

    fn adapt(&self, refusal: &ProviderError, settings: &mut Settings) {
        settings.quirks.older_reasoning |=
            refusal.blames(&["thinking level", "thinking_level", "thinkinglevel"]);
    }

    fn owns(&self, event: Node<'_>) -> bool {
        ["candidates", "promptFeedback", "usageMetadata"]
            .iter()
            .any(|key| event.get(key).is_some())
    }

    fn decoder(&self) -> Box<dyn Decode> {
        Box::<Decoder>::default()
    }
}

fn parts(message: &Message, is_on_vertex: bool) -> Vec<Value> {
    // Vertex has no ids of calls.
    let given_id = |id: &str| {
        if is_on_vertex {
            Value::Null
        } else {
            given_id(id)
        }
    };
    // Of parallel calls, only the first is signed.
    let is_signed = message
        .parts
        .iter()
        .any(|part| matches!(part.content, Content::ToolCall(_)) && part.fields(OWN).is_some());
    let part = |part: &Part| {
        let is_own = part.fields(OWN).is_some();
        let written = match &part.content {
            Content::Text(text) if is_own || !text.trim().is_empty() => json!({"text": text}),
            Content::Reasoning(text) if is_own => json!({"text": text, "thought": true}),
            Content::Media(media) => {
                let (key, source) = if media.link().is_some() {
                    ("fileData", "fileUri")
                } else {
                    ("inlineData", "data")
                };
                json!({key: {"mimeType": media.kind().mime_type(), source: media.placeholder()}})
            }
            Content::ToolCall(call) => {
                let call = object([
                    ("name", call.name.as_str().into()),
                    ("id", given_id(&call.id)),
                    ("args", call.arguments_object()),
                ]);
                object([
                    ("functionCall", call),
                    (SIGNATURE, (!is_signed).then_some(UNSIGNED).into()),
                ])
            }
            Content::ToolResult(result) => {
                let key = if result.is_error { "error" } else { "output" };
                let response = object([
                    ("name", result.name.as_str().into()),
                    ("id", given_id(&result.id)),
                    ("response", json!({key: result.text})),
                ]);
                json!({"functionResponse": response})
            }
            _ => return None,
        };
        Some(with_fields(written, part, OWN))
    };
    message.parts.iter().filter_map(part).collect()
}

#[derive(Default)]
struct Decoder {
    /// The call whose arguments Vertex is sending piece by piece, and those so far.
    open_call: Option<(usize, Argument)>,
    /// An event has come with no finish reason. Old models say `STOP` on every one.
    saves_finish_for_last: bool,
}

impl Decode for Decoder {
    fn decode(&mut self, event: Node<'_>, reply: &mut Writer<'_>) {
        reply.identify(text(event, "responseId"), text(event, "modelVersion"));
        let candidate = first_choice(event, "candidates");
        self.saves_finish_for_last |=
            candidate.is_some_and(|candidate| field(candidate, "finishReason").is_none());
        let content = candidate.and_then(|candidate| field(candidate, "content"));
        for part in content
            .into_iter()
            .flat_map(|content| items(content, "parts"))
        {
            let is_signed = text(part, SIGNATURE).is_some_and(|signature| !signature.is_empty());
            if let Some(call) = field(part, "functionCall") {
                self.call(call, part, reply);
            } else if text(part, "text").is_some_and(|text| !text.is_empty() || is_signed) {
                let channel = if is_true(part, "thought") {
                    Channel::Reasoning
                } else {
                    Channel::Text
                };
                if is_signed {
                    let block = reply.start_span(channel);
                    reply.keep_fields(block, part, &[SIGNATURE]);
                } else {
                    reply.continue_span(channel);
                }
                reply.add(channel, part.get("text"));
            }
        }
        if let Some(counts) = field(event, "usageMetadata") {
            let reasoning = count(counts, "thoughtsTokenCount");
            reply.count(Usage {
                input: count(counts, "promptTokenCount"),
                cached: count(counts, "cachedContentTokenCount"),
                cache_written: None,
                output: sum_of_known(count(counts, "candidatesTokenCount"), reasoning),
                reasoning,
            });
            reply.output_is_counted_at(counts.get("candidatesTokenCount"));
        }
        if let Some(reason) =
            field(event, "promptFeedback").and_then(|feedback| text(feedback, "blockReason"))
        {
            reply.end(Finish::ContentFilter, Some(reason));
        } else if let Some(reason) = candidate
            .and_then(|candidate| text(candidate, "finishReason"))
            .filter(|&reason| reason != "FINISH_REASON_UNSPECIFIED")
        {
            let left_open = self.open_call.is_some() && reason == "STOP";
            reply.end(
                if left_open {
                    Finish::Incomplete
                } else {
                    finish(reason)
                },
                Some(reason),
            );
        }
    }

    fn is_finish_final(&self, is_mid_event: bool) -> bool {
        self.saves_finish_for_last && !is_mid_event
    }
}

fn finish(reason: &str) -> Finish {
    match reason {
        "STOP" => Finish::Stop,
        "MAX_TOKENS" | "CONTINUATION" => Finish::Length,
        "SAFETY" | "RECITATION" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII" | "MODEL_ARMOR"
        | "ESCALATION" => Finish::ContentFilter,
        _ if reason.starts_with("IMAGE_") => Finish::ContentFilter,
        _ => Finish::Error,
    }
}

impl Decoder {
    fn call(&mut self, call: Node<'_>, part: Node<'_>, reply: &mut Writer<'_>) {
        if let Some(name) = text(call, "name") {
            self.close_call(reply);
            let index = reply.add_call(text(call, "id").unwrap_or_default(), name);
            let block = reply.layout.len() - 1;
            reply.keep_fields(block, part, &[SIGNATURE]);
            match field(call, "args") {
                Some(whole) => _ = reply.add(Channel::Arguments(index), Some(whole)),
                None => self.open_call = Some((index, Argument::Object(Vec::new()))),
            }
        }
        for piece in items(call, "partialArgs") {
            reply.size += piece.to_string().len();
            if self
                .open_call
                .as_mut()
                .and_then(|(_, arguments)| arguments.set(piece))
                .is_none()
            {
                reply.fail(ProviderError::transient(
                    "the provider sent a piece of a call that has no place",
                ));
            }
        }
        if !is_true(call, "willContinue") {
            self.close_call(reply);
        }
    }

    fn close_call(&mut self, reply: &mut Writer<'_>) {
        if let Some((index, arguments)) = self.open_call.take() {
            reply.append(Channel::Arguments(index), &arguments.to_string());
        }
    }
}
