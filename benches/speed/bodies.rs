//! Response bodies in each protocol, and the pipeline that one would build from the fastest crates to read them.

use std::borrow::Cow;

use bytes::Bytes;
use json_stream_parser::JsonStreamParser;
use jsondrip::Protocol;
use serde::Deserialize;
use sse_core::{SseDecoder, SseEvent};

use crate::documents::Sample;
use crate::events::{ending, on_the_wire, text_event};
use crate::peers::feed;

/// The body that streams `sample`, an event a chunk.
pub fn body(protocol: Protocol, sample: &Sample) -> Vec<Bytes> {
    let pieces = sample
        .tokens()
        .enumerate()
        .map(|(index, token)| text_event(protocol, index, token));
    let events = pieces.chain(ending(protocol, false));
    let events: Vec<Vec<u8>> = events
        .map(|event| on_the_wire(protocol, event.as_bytes()))
        .collect();
    let mut whole = Bytes::from(events.concat());
    events
        .iter()
        .map(|event| whole.split_to(event.len()))
        .collect()
}

/// A chat body that streams `sample` as the arguments of a call.
pub fn call(sample: &Sample) -> Vec<Bytes> {
    let as_call = |(index, token): (usize, &str)| {
        let mut call = serde_json::json!({"index": 0, "function": {"arguments": token}});
        if index == 0 {
            (call["id"], call["function"]["name"]) = ("call_1".into(), "save".into());
        }
        let event = text_event(Protocol::OpenAiChat, index, "x");
        event.replace(r#""content":"x""#, &format!(r#""tool_calls":[{call}]"#))
    };
    let events = sample.tokens().enumerate().map(as_call);
    events
        .chain(ending(Protocol::OpenAiChat, false))
        .map(Bytes::from)
        .collect()
}

#[derive(Deserialize)]
struct Text<'a> {
    #[serde(borrow, default, alias = "content", alias = "arguments")]
    text: Cow<'a, str>,
}

#[derive(Deserialize)]
struct ChatDelta<'a> {
    #[serde(borrow, default)]
    content: Cow<'a, str>,
    #[serde(borrow)]
    tool_calls: Option<[Call<'a>; 1]>,
}

#[derive(Deserialize)]
struct Call<'a> {
    #[serde(borrow)]
    function: Text<'a>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: ChatDelta<'a>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(borrow, alias = "message")]
    delta: Option<Text<'a>>,
}

#[derive(Deserialize)]
struct Chat<'a> {
    #[serde(borrow)]
    choices: [Choice<'a>; 1],
}

#[derive(Deserialize)]
struct Responses<'a> {
    #[serde(borrow, default)]
    delta: Cow<'a, str>,
}

#[derive(Deserialize)]
struct Gemini<'a> {
    #[serde(borrow)]
    candidates: [Candidate<'a>; 1],
}

#[derive(Deserialize)]
struct Candidate<'a> {
    #[serde(borrow)]
    content: Option<Content<'a>>,
}

#[derive(Deserialize)]
struct Content<'a> {
    #[serde(borrow)]
    parts: [Text<'a>; 1],
}

/// sse-core or AWS's framing, a lean borrowed struct, and json-stream-parser.
pub struct Pipeline {
    protocol: Protocol,
    framer: SseDecoder,
    parser: JsonStreamParser,
}

impl Pipeline {
    pub fn new(protocol: Protocol) -> Self {
        Self {
            protocol,
            framer: SseDecoder::new(),
            parser: JsonStreamParser::new(),
        }
    }

    pub fn push(&mut self, mut chunk: Bytes) {
        if self.protocol == Protocol::Ollama {
            // Each chunk is a whole line, so this peer is spared framing.
            return self.event(str::from_utf8(&chunk).unwrap());
        }
        if self.protocol == Protocol::Bedrock {
            // Each chunk is a whole frame.
            let frame = aws_smithy_eventstream::frame::read_message_from(chunk).unwrap();
            return self.event(str::from_utf8(frame.payload()).unwrap());
        }
        while let Some(Ok(SseEvent::Message(event))) = self.framer.next(&mut chunk) {
            self.event(&event.data);
        }
    }

    fn event(&mut self, data: &str) {
        let text = match self.protocol {
            Protocol::OpenAiChat => serde_json::from_str(data).map(
                |Chat {
                     choices: [Choice { delta }],
                 }| {
                    Some(
                        delta
                            .tool_calls
                            .map_or(delta.content, |[call]| call.function.text),
                    )
                },
            ),
            Protocol::OpenAiResponses => {
                serde_json::from_str(data).map(|Responses { delta }| Some(delta))
            }
            Protocol::Gemini => serde_json::from_str(data).map(|Gemini { candidates: [one] }| {
                one.content.map(|Content { parts: [part] }| part.text)
            }),
            _ => serde_json::from_str(data).map(|Delta { delta }| delta.map(|delta| delta.text)),
        };
        feed(&mut self.parser, &text.unwrap().unwrap_or_default());
    }
}
