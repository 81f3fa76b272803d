//! Gemini's `generateContent`.

use serde_json::{Value, json};

use super::vertex::Argument;
use super::{
    Decode, Outcome, Pieces, count, field, first_choice, is_true, items, object, text, unless_empty,
};
use crate::provider::failure::ProviderError;
use crate::provider::reply::{Channel, Part};
use crate::provider::request::{Format, Request, Settings, Tool};
use crate::provider::{Finish, Message, Protocol, Reply, Role, ToolCall, Usage};
use crate::value::Node;

/// What Gemini takes in place of a signature, for a call that it did not make.
const UNSIGNED: &str = "skip_thought_signature_validator";

pub(super) fn body(request: &Request, settings: &Settings) -> Value {
    let schema = if let Format::Schema(tool) = &request.format {
        tool.schema.clone()
    } else {
        Value::Null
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
    ]);
    let mut body = object([
        (
            "systemInstruction",
            super::system_text(&request.messages)
                .map(|text| json!({"parts": [{"text": text}]}))
                .into(),
        ),
        (
            "contents",
            super::alternating_turns(&request.messages, "model", "parts", parts),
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
            body["toolConfig"] =
                json!({"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": names}});
        }
    }
    body
}

fn parts(message: &Message) -> Vec<Value> {
    let call = |call: &ToolCall| {
        object([
            ("name", call.name.as_str().into()),
            ("id", call.id_if_any()),
            ("args", call.arguments_object()),
        ])
    };
    if message.role == Role::Tool {
        let (call, key) = (
            message.answered_call(),
            if message.is_error { "error" } else { "output" },
        );
        let response = object([
            ("name", call.name.as_str().into()),
            ("id", call.id_if_any()),
            ("response", json!({key: message.text})),
        ]);
        return vec![json!({"functionResponse": response})];
    }
    let Some(reply) = message.origin(Protocol::Gemini) else {
        let calls = message
            .tool_calls
            .iter()
            .map(|one| json!({"functionCall": call(one), "thoughtSignature": UNSIGNED}));
        return (!message.text.trim().is_empty())
            .then(|| json!({"text": message.text}))
            .into_iter()
            .chain(calls)
            .collect();
    };
    let part = |(part, content): (&Part, &str)| {
        let Part::Span {
            channel, signature, ..
        } = part
        else {
            return None;
        };
        let content = match channel {
            Channel::Arguments(index) => ("functionCall", call(message.tool_calls.get(*index)?)),
            _ => ("text", content.into()),
        };
        let signature = Some(signature.as_str()).filter(|signature| !signature.is_empty());
        Some(object([
            content,
            (
                "thought",
                (*channel == Channel::Reasoning).then_some(true).into(),
            ),
            ("thoughtSignature", signature.into()),
        ]))
    };
    reply.parts_with_text().filter_map(part).collect()
}

#[derive(Default)]
pub(super) struct Decoder {
    /// The call whose arguments Vertex is sending piece by piece, and those so far.
    open_call: Option<(usize, Argument)>,
}

impl Decode for Decoder {
    fn decode(&mut self, event: Node<'_>, reply: &mut Reply) -> Outcome {
        let mut pieces = Pieces::default();
        let candidate = first_choice(event, "candidates");
        for part in candidate
            .and_then(|candidate| field(candidate, "content"))
            .into_iter()
            .flat_map(|content| items(content, "parts"))
        {
            let signature = text(part, "thoughtSignature").unwrap_or_default();
            if let Some(call) = field(part, "functionCall") {
                self.call(call, signature, reply);
                pieces.unrepeatable();
            } else if text(part, "text")
                .is_some_and(|text| !text.is_empty() || !signature.is_empty())
            {
                let channel = if is_true(part, "thought") {
                    Channel::Reasoning
                } else {
                    Channel::Text
                };
                let continues = matches!(reply.parts.last(), Some(Part::Span { channel: last, signature, .. }) if *last == channel && signature.is_empty());
                if !continues || !signature.is_empty() {
                    reply.start_part(channel, signature);
                }
                if !signature.is_empty() {
                    pieces.unrepeatable();
                }
                pieces.add(reply, channel, part.get("text"));
            }
        }
        if let Some(usage) = field(event, "usageMetadata") {
            let (answer, thoughts) = (
                count(usage, "candidatesTokenCount"),
                count(usage, "thoughtsTokenCount"),
            );
            let output = answer
                .or(thoughts)
                .map(|_| answer.unwrap_or(0).saturating_add(thoughts.unwrap_or(0)));
            let counted = Usage {
                input: count(usage, "promptTokenCount"),
                output,
            };
            reply.usage = if counted.is_known() {
                counted
            } else {
                reply.usage
            };
            pieces.last.iter_mut().for_each(|piece| {
                piece.output_tokens = usage.get("candidatesTokenCount").map(Node::index)
            });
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
        pieces.outcome()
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
    fn call(&mut self, call: Node<'_>, signature: &str, reply: &mut Reply) {
        if let Some(name) = text(call, "name") {
            self.close_call(reply);
            let index = reply.add_call(text(call, "id").unwrap_or_default(), name);
            reply.start_part(Channel::Arguments(index), signature);
            match field(call, "args") {
                Some(whole) => Pieces::default().add_arguments(reply, index, Some(whole)),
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

    fn close_call(&mut self, reply: &mut Reply) {
        if let Some((index, arguments)) = self.open_call.take() {
            reply.append(Channel::Arguments(index), &arguments.to_string());
        }
    }
}
