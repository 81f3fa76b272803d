//! Amazon Bedrock's Converse and ConverseStream.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::attachments::{Attachments, Limits};
use super::json::{
    alternating_turns, count, field, is_plain_id, items, object, system_blocks, text, unless_empty,
    with_fields, with_ids,
};
use super::{Abilities, Decode, Frames, Route, Sniffed, Wire};
use crate::ErrorKind;
use crate::provider::aws_frame::Frame;
use crate::provider::decoder::event_too_long;
use crate::provider::preset::{CacheMark, Home, Preset, Quirks, hosted};
use crate::provider::reply::Channel;
use crate::provider::request::{Format, ReasoningEffort, Request, Settings, Tool};
use crate::provider::rewrite::{Dialect, Subset, is_common_format};
use crate::provider::usage::sum_of_known;
use crate::provider::writer::Writer;
use crate::provider::{Content, Finish, Media, Message, Part, Protocol, ProviderError, Usage};
use crate::value::{Node, Quoted};

const OWN: Protocol = Protocol::Bedrock;

const PRESET: Preset = Preset {
    home: Home::InCloud {
        region_variables: &["AWS_REGION", "AWS_DEFAULT_REGION"],
        project_variables: &[],
        url: |region, _| {
            let region = region.ok_or("there is no region: set AWS_REGION")?;
            Ok(format!("https://bedrock-runtime.{region}.amazonaws.com"))
        },
    },
    url_variable: Some("AWS_ENDPOINT_URL_BEDROCK_RUNTIME"),
    quirks: Quirks {
        cache_mark: CacheMark::Control,
        ..Quirks::NONE
    },
    ..hosted("aws.bedrock", "", &["AWS_BEARER_TOKEN_BEDROCK"])
};

const STRICT: Dialect = Dialect {
    subset: Some(Subset {
        takes: |keyword, value| match keyword {
            "format" => is_common_format(value),
            "minItems" => value == 0 || value == 1,
            _ => false,
        },
        fits: |_| true,
    }),
    allows_recursion: false,
    reference_holder: "allOf",
    has_one_type_each: true,
    ..Dialect::PLAIN
};

const EVENTS: &[&str] = &[
    "messageStart",
    "contentBlockStart",
    "contentBlockDelta",
    "contentBlockStop",
    "messageStop",
];

pub(super) struct Bedrock;

impl Wire for Bedrock {
    fn preset(&self) -> &'static Preset {
        &PRESET
    }

    fn abilities(&self) -> Abilities {
        Abilities::strict_or_plain_tools(&STRICT)
    }

    fn attachments(&self, _: &Settings) -> Attachments {
        let limits = |count, bytes| Limits {
            count,
            bytes,
            links: &["s3://"],
        };
        Attachments {
            images: limits(20, 15 << 18),
            pdfs: limits(5, 9 << 19),
            counts_by_message: true,
            longest_side: 8000,
            ..Attachments::NONE
        }
    }

    fn route<'a>(&self, base: &'a str, settings: &Settings) -> Route<'a> {
        let method = if settings.stream {
            "converse-stream"
        } else {
            "converse"
        };
        Route {
            encodes_colons: true,
            ..Route::new(base, &["model", &settings.model, method])
        }
    }

    fn body(&self, request: &Request, settings: &Settings) -> Value {
        let messages = with_ids(&request.messages, is_plain_id);
        let mut blocks = Blocks {
            settings,
            has_tools: matches!(request.format, Format::Tools { .. }),
            documents: 0,
        };
        let config = object([
            ("maxTokens", settings.max_tokens.into()),
            ("temperature", settings.temperature().into()),
        ]);
        let mut body = object([
            (
                "system",
                system_blocks(&messages, |message| blocks.of(message)),
            ),
            (
                "messages",
                alternating_turns(&messages, "assistant", "content", |message| {
                    blocks.of(message)
                }),
            ),
            ("inferenceConfig", unless_empty(config)),
        ]);
        match settings.effort {
            None => {}
            Some(effort) if effort == ReasoningEffort::Off || settings.quirks.older_reasoning => {
                let thinking =
                    super::anthropic::thinking(effort, true, settings.max_tokens.unwrap_or(4096));
                body["additionalModelRequestFields"]["thinking"] = thinking;
            }
            Some(effort) => body["outputConfig"]["effort"] = effort.name().into(),
        }
        match &request.format {
            // There is no JSON mode; the prompt asks.
            Format::Text | Format::Json => {}
            Format::Schema(tool) => {
                let schema = json!({"name": tool.name, "schema": tool.schema.to_string()});
                body["outputConfig"]["textFormat"] =
                    json!({"type": "json_schema", "structure": {"jsonSchema": schema}});
            }
            Format::Tools { tools, forced, .. } => {
                // More models take `any` than the name of a tool.
                let choice = forced.then(|| json!({"any": {}}));
                body["toolConfig"] = object([
                    ("tools", tools.iter().map(definition).collect()),
                    ("toolChoice", choice.into()),
                ]);
            }
        }
        body
    }

    fn adapt(&self, refusal: &ProviderError, settings: &mut Settings) {
        settings.adapt_temperature(refusal);
        settings.adapt_cache_mark(refusal);
        settings.quirks.older_reasoning |= refusal.blames(&["effort"]);
    }

    fn owns(&self, event: Node<'_>) -> bool {
        EVENTS.iter().any(|name| event.get(name).is_some())
            || (event.get("stopReason").is_some() && event.get("output").is_some())
    }

    fn decoder(&self) -> Box<dyn Decode> {
        Box::<Decoder>::default()
    }

    fn sniff_frames(&self, prefix: &[u8]) -> Sniffed {
        /// The headers that a frame has are about this long.
        const HEADERS: usize = 256;
        let start = &prefix[..prefix.len().min(HEADERS)];
        match start {
            // A frame's length is below 32 MiB.
            [0 | 1, ..] if memchr::memmem::find(start, b":message-type").is_some() => {
                Sniffed::Protocol(OWN)
            }
            [0 | 1, ..] if start.len() < HEADERS => Sniffed::Undecided,
            _ => Sniffed::Text,
        }
    }

    fn frames(&self, limit: usize) -> Option<Box<dyn Frames>> {
        Some(Box::new(EventStream {
            limit,
            frame: Vec::new(),
            event: Vec::new(),
        }))
    }
}

fn definition(tool: &Tool) -> Value {
    let spec = object([
        ("name", tool.name.as_str().into()),
        ("description", tool.description.as_deref().into()),
        ("inputSchema", json!({"json": tool.schema})),
        ("strict", tool.strict.then_some(true).into()),
    ]);
    json!({"toolSpec": spec})
}

/// Writes the blocks of one request.
struct Blocks<'a> {
    settings: &'a Settings,
    /// With no tools, Bedrock turns down the blocks of earlier calls, so those are sent as text.
    has_tools: bool,
    /// Each needs a name of its own.
    documents: usize,
}

impl Blocks<'_> {
    fn of(&mut self, message: &Message) -> Vec<Value> {
        let mut blocks = Vec::new();
        for part in &message.parts {
            blocks.extend(self.block(part));
            if part.ends_cache && self.settings.quirks.cache_mark != CacheMark::None {
                blocks.push(json!({"cachePoint": {"type": "default"}}));
            }
        }
        if message.media().any(Media::is_pdf) && message.joined_texts().trim().is_empty() {
            blocks.push(json!({"text": "The document is attached."}));
        }
        blocks
    }

    fn block(&mut self, part: &Part) -> Option<Value> {
        Some(match (&part.content, part.fields(OWN)) {
            (Content::Text(text), _) if !text.trim().is_empty() => json!({"text": text}),
            (Content::Media(media), _) => self.media(media),
            (Content::ToolCall(call), _) if self.has_tools => {
                json!({"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.arguments_object()}})
            }
            (Content::ToolCall(call), _) => {
                json!({"text": format!("{}({})", call.name, call.arguments_json())})
            }
            (Content::ToolResult(result), _) if self.has_tools => {
                // Only Nova and Claude take a status.
                let takes_status = ["anthropic.", ".nova"]
                    .iter()
                    .any(|name| self.settings.model.contains(name));
                let content = if result.text.trim().is_empty() {
                    json!({"json": {}})
                } else {
                    json!({"text": result.text})
                };
                let status = (result.is_error && takes_status).then_some("error");
                json!({"toolResult": object([("toolUseId", result.id.as_str().into()), ("content", json!([content])), ("status", status.into())])})
            }
            (Content::ToolResult(result), _) => {
                json!({"text": format!("{} gave {}", result.name, Quoted(&result.text))})
            }
            (Content::Reasoning(text), Some(_)) => {
                json!({"reasoningContent": {"reasoningText": with_fields(json!({"text": text}), part, OWN)}})
            }
            (Content::Opaque, Some(redacted)) => json!({"reasoningContent": redacted}),
            _ => return None,
        })
    }

    fn media(&mut self, media: &Media) -> Value {
        let source = match media.link() {
            Some(uri) => json!({"s3Location": {"uri": uri}}),
            None => json!({"bytes": media.placeholder()}),
        };
        if !media.is_pdf() {
            return json!({"image": {"format": media.kind().as_str(), "source": source}});
        }
        self.documents += 1;
        json!({"document": {"format": "pdf", "name": format!("Document {}", self.documents), "source": source}})
    }
}

/// `application/vnd.amazon.eventstream`. Each frame becomes `{NAME: PAYLOAD}`, or an error in the usual form.
struct EventStream {
    limit: usize,
    /// The start of a frame whose end has not come.
    frame: Vec<u8>,
    event: Vec<u8>,
}

impl Frames for EventStream {
    fn read(&mut self, bytes: &mut &[u8]) -> Result<Option<&[u8]>, Box<ProviderError>> {
        loop {
            let len = Frame::len(&self.frame);
            if len > Some(self.limit) {
                return Err(
                    ProviderError::of_kind(ErrorKind::Limit, event_too_long(self.limit)).into(),
                );
            } else if len.is_some_and(|len| self.frame.len() >= len) {
                self.unpack()?;
                self.frame.clear();
                return Ok(Some(&self.event));
            } else if bytes.is_empty() {
                return Ok(None);
            }
            let (more, rest) = bytes.split_at(bytes.len().min(len.unwrap_or(4) - self.frame.len()));
            self.frame.extend_from_slice(more);
            *bytes = rest;
        }
    }

    fn is_mid_event(&self) -> bool {
        !self.frame.is_empty()
    }
}

impl EventStream {
    fn unpack(&mut self) -> Result<(), Box<ProviderError>> {
        let frame = Frame::read(&self.frame)
            .ok_or_else(|| ProviderError::transient("the provider sent a broken frame"))?;
        let header = |name| frame.header(name);
        self.event.clear();
        if let Some(name) = header(":event-type")
            .filter(|name| name.bytes().all(|byte| byte.is_ascii_alphanumeric()))
        {
            let payload = Some(frame.payload)
                .filter(|payload| !payload.is_empty())
                .unwrap_or(b"{}");
            [b"{\"", name.as_bytes(), b"\":", payload, b"}"]
                .iter()
                .for_each(|piece| self.event.extend_from_slice(piece));
            return Ok(());
        }
        let kind = header(":exception-type")
            .or(header(":error-code"))
            .unwrap_or("an unknown frame");
        let payload = crate::parse_partial(frame.payload);
        let said = payload
            .root()
            .and_then(|payload| text(payload, "message").or(text(payload, "Message")));
        let status = match &*kind.to_ascii_lowercase() {
            "throttlingexception" => 429,
            "internalserverexception"
            | "modelstreamerrorexception"
            | "serviceunavailableexception"
            | "modeltimeoutexception" => 503,
            _ => 400,
        };
        let message = format!(
            "{kind}: {}",
            said.or(header(":error-message")).unwrap_or_default()
        );
        self.event = json!({"error": {"message": message, "status_code": status}})
            .to_string()
            .into();
        Ok(())
    }
}

#[derive(Default)]
struct Decoder {
    /// From the provider's index of a block to ours; `None` for one that is not ours to read.
    blocks: HashMap<u64, Option<usize>>,
}

impl Decode for Decoder {
    fn decode(&mut self, event: Node<'_>, reply: &mut Writer<'_>) {
        if let Some(message) = event.pointer("/output/message") {
            for (index, block) in (0..).zip(items(message, "content")) {
                self.start(index, block, reply);
                self.delta(index, block, reply);
                for cited in field(block, "citationsContent")
                    .into_iter()
                    .flat_map(|cited| items(cited, "content"))
                {
                    self.delta(index, cited, reply);
                }
            }
            finish(event, reply);
            return usage(event, reply);
        }
        let Some((name, event)) = event.members().next() else {
            return;
        };
        let index = count(event, "contentBlockIndex").unwrap_or(0);
        match (name, field(event, "delta").or(field(event, "start"))) {
            ("contentBlockStart", Some(start)) => self.start(index, start, reply),
            ("contentBlockDelta", Some(delta)) => self.delta(index, delta, reply),
            ("messageStop", _) => finish(event, reply),
            ("metadata", _) => usage(event, reply),
            _ => {}
        }
    }
}

impl Decoder {
    fn start(&mut self, index: u64, start: Node<'_>, reply: &mut Writer<'_>) {
        let Some(call) = field(start, "toolUse") else {
            return;
        };
        let block = (text(call, "type") != Some("server_tool_use")).then(|| {
            reply.add_call(
                text(call, "toolUseId").unwrap_or_default(),
                text(call, "name").unwrap_or_default(),
            );
            reply.layout.len() - 1
        });
        reply.hold(size_of::<(u64, Option<usize>)>());
        self.blocks.insert(index, block);
    }

    /// Our block for the provider's `index`. Text and reasoning have no start, so it is made at their first piece.
    fn block(&mut self, index: u64, channel: Option<Channel>, reply: &mut Writer<'_>) -> usize {
        let known = self.blocks.get(&index).copied().flatten();
        known
            .filter(|&block| reply.layout[block].channel() == channel)
            .unwrap_or_else(|| {
                let block = reply.start_block(channel);
                self.blocks.insert(index, Some(block));
                block
            })
    }

    fn delta(&mut self, index: u64, delta: Node<'_>, reply: &mut Writer<'_>) {
        let reasoning = field(delta, "reasoningContent")
            .map(|reasoning| field(reasoning, "reasoningText").unwrap_or(reasoning));
        let pieces = [
            (Channel::Text, Some(delta)),
            (Channel::Reasoning, reasoning),
        ];
        for (channel, piece) in
            pieces.map(|(channel, holder)| (channel, holder.and_then(|holder| holder.get("text"))))
        {
            if piece
                .and_then(Node::as_str)
                .is_some_and(|piece| !piece.is_empty())
            {
                self.block(index, Some(channel), reply);
                reply.add(channel, piece);
            }
        }
        for (key, channel) in [
            ("signature", Some(Channel::Reasoning)),
            ("redactedContent", None),
        ] {
            if let Some(piece) = reasoning
                .and_then(|reasoning| text(reasoning, key))
                .filter(|piece| !piece.is_empty())
            {
                // Base64 cannot be joined, so each redacted piece is a block of its own.
                let block = if channel.is_some() {
                    self.block(index, channel, reply)
                } else {
                    reply.start_block(None)
                };
                reply.extend_field(block, key, piece);
            }
        }
        let channel = self
            .blocks
            .get(&index)
            .and_then(|&block| reply.layout[block?].channel());
        if let (Some(call), Some(arguments @ Channel::Arguments(_))) =
            (field(delta, "toolUse"), channel)
        {
            reply.add(arguments, call.get("input"));
        }
    }
}

fn finish(event: Node<'_>, reply: &mut Writer<'_>) {
    let reason = text(event, "stopReason");
    let finish = match reason.unwrap_or_default() {
        "end_turn" | "stop_sequence" => Finish::Stop,
        "tool_use" => Finish::ToolCalls,
        "max_tokens" | "model_context_window_exceeded" => Finish::Length,
        "guardrail_intervened" | "content_filtered" => Finish::ContentFilter,
        "malformed_model_output" | "malformed_tool_use" => {
            reply.fail(ProviderError::bad_output(reason.unwrap_or_default()));
            Finish::Error
        }
        _ => Finish::Error,
    };
    reply.end(finish, reason);
}

fn usage(event: Node<'_>, reply: &mut Writer<'_>) {
    if let Some(counts) = field(event, "usage") {
        let (cached, cache_written) = (
            count(counts, "cacheReadInputTokens"),
            count(counts, "cacheWriteInputTokens"),
        );
        let input = sum_of_known(
            count(counts, "inputTokens"),
            sum_of_known(cached, cache_written),
        );
        reply.count(Usage {
            input,
            cached,
            cache_written,
            output: count(counts, "outputTokens"),
            reasoning: None,
        });
    }
    reply.is_last = reply.finish != Finish::Incomplete;
}
