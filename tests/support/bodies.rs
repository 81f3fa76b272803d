//! Response bodies in each protocol, as lists of events.

use jsondrip::{Protocol, Quoted};
use serde_json::{Value, json};

/// The event that carries one piece of text, with the fields that change from event to event.
pub fn text_event(protocol: Protocol, index: usize, token: &str) -> String {
    let mut rng = fastrand::Rng::with_seed(index as u64 ^ (token.len() as u64) << 32);
    let (token, padding) = (
        Quoted(token),
        (0..rng.usize(..16))
            .map(|_| rng.alphanumeric())
            .collect::<String>(),
    );
    match protocol {
        Protocol::OpenAiChat => format!(
            r#"data: {{"id":"chatcmpl-C9x2kQv7TzLm4Nb8RfWc1YhPa","object":"chat.completion.chunk","created":1798908775,"model":"gpt-5-mini-2025-08-07","service_tier":"default","system_fingerprint":null,"choices":[{{"index":0,"delta":{{"content":{token}}},"finish_reason":null}}],"usage":null,"obfuscation":"{padding}"}}{LF}{LF}"#
        ),
        Protocol::OpenAiResponses => format!(
            r#"event: response.output_text.delta{LF}data: {{"type":"response.output_text.delta","sequence_number":{index},"item_id":"msg_68af4030592c81938ec0a5fbab4a3e9f","output_index":0,"content_index":0,"delta":{token},"logprobs":[],"obfuscation":"{padding}"}}{LF}{LF}"#
        ),
        Protocol::Anthropic => format!(
            r#"event: content_block_delta{LF}data: {{"type":"content_block_delta","index":0,"delta":{{"type":"text_delta","text":{token}}}{}}}{LF}{LF}"#,
            " ".repeat(padding.len())
        ),
        Protocol::Gemini => format!(
            r#"data: {{"candidates": [{{"content": {{"parts": [{{"text": {token}}}],"role": "model"}},"index": 0}}],"usageMetadata": {{"promptTokenCount": 12,"candidatesTokenCount": {index},"totalTokenCount": {}}},"modelVersion": "gemini-2.5-flash","responseId": "dqHOab6xGLzWodAPkPuViA4"}}{CRLF}{CRLF}"#,
            index + 12
        ),
        Protocol::Bedrock => format!(
            r#"{{"contentBlockDelta":{{"contentBlockIndex":0,"delta":{{"text":{token}}},"p":"{padding}"}}}}{LF}"#
        ),
        _ => format!(
            r#"{{"model":"qwen3:8b","created_at":"2027-01-02T10:00:00.{}Z","message":{{"role":"assistant","content":{token}}},"done":false}}{LF}"#,
            index * 7919
        ),
    }
}

const LF: &str = "\n";
const CRLF: &str = "\r\n";

pub fn event(protocol: Protocol, data: Value) -> String {
    if matches!(protocol, Protocol::Ollama | Protocol::Bedrock) {
        format!("{data}\n")
    } else {
        format!("data: {data}\n\n")
    }
}

/// One of Bedrock's binary frames.
pub fn frame(headers: &[(&str, &str)], payload: &[u8]) -> Vec<u8> {
    let header = |(name, value): &(&str, &str)| {
        [
            &[name.len() as u8],
            name.as_bytes(),
            &[7],
            &(value.len() as u16).to_be_bytes(),
            value.as_bytes(),
        ]
        .concat()
    };
    let headers: Vec<u8> = headers.iter().flat_map(header).collect();
    raw_frame(headers.len(), &[&headers, payload].concat())
}

/// A frame with the right checksums, whose first `header_bytes` of `content` are said to be headers.
pub fn raw_frame(header_bytes: usize, content: &[u8]) -> Vec<u8> {
    let lengths = [content.len() + 16, header_bytes]
        .map(|len| (len as u32).to_be_bytes())
        .concat();
    let with_checksum =
        |bytes: Vec<u8>| [&bytes[..], &crc32fast::hash(&bytes).to_be_bytes()].concat();
    with_checksum([&with_checksum(lengths), content].concat())
}

/// An event as it is sent. Bedrock's are written here as lines of `{NAME: PAYLOAD}`, which become frames.
pub fn on_the_wire(protocol: Protocol, event: &[u8]) -> Vec<u8> {
    let named = str::from_utf8(event)
        .ok()
        .and_then(|event| event.strip_circumfix("{\"", "}\n")?.split_once("\":"));
    let Some((name, payload)) = named.filter(|_| protocol == Protocol::Bedrock) else {
        return event.into();
    };
    let kind = if name.ends_with("Exception") {
        "exception"
    } else {
        "event"
    };
    frame(
        &[
            (&format!(":{kind}-type"), name),
            (":content-type", "application/json"),
            (":message-type", kind),
        ],
        payload.as_bytes(),
    )
}

fn events<const N: usize>(protocol: Protocol, data: [Value; N]) -> Vec<String> {
    data.map(|data| event(protocol, data)).into()
}

/// The last events of a reply of 12 input and 34 output tokens, which ends normally or at the token limit.
pub fn ending(protocol: Protocol, is_cut: bool) -> Vec<String> {
    let reason = |normal, cut| if is_cut { cut } else { normal };
    let usage = json!({"input_tokens": 12, "output_tokens": 34});
    let data = match protocol {
        Protocol::OpenAiChat => json!({
            "choices": [{"index": 0, "delta": {}, "finish_reason": reason("stop", "length")}],
            "usage": {"prompt_tokens": 12, "completion_tokens": 34},
        }),
        Protocol::OpenAiResponses => json!({
            "type": reason("response.completed", "response.incomplete"),
            "response": {"incomplete_details": is_cut.then(|| json!({"reason": "max_output_tokens"})), "usage": usage},
        }),
        Protocol::Anthropic => {
            let delta = json!({"stop_reason": reason("end_turn", "max_tokens")});
            let message = json!({"type": "message_delta", "delta": delta, "usage": usage});
            return events(protocol, [message, json!({"type": "message_stop"})]);
        }
        Protocol::Bedrock => {
            let stop = json!({"messageStop": {"stopReason": reason("end_turn", "max_tokens")}});
            return events(
                protocol,
                [
                    stop,
                    json!({"metadata": {"usage": {"inputTokens": 12, "outputTokens": 34}}}),
                ],
            );
        }
        Protocol::Gemini => json!({
            "candidates": [{"finishReason": reason("STOP", "MAX_TOKENS")}],
            "usageMetadata": {"promptTokenCount": 12, "candidatesTokenCount": 34},
        }),
        _ => json!({
            "message": {"role": "assistant", "content": ""},
            "done": true, "done_reason": reason("stop", "length"), "prompt_eval_count": 12, "eval_count": 34,
        }),
    };
    events(protocol, [data])
}

pub fn tokens(text: &str) -> Vec<String> {
    text.chars()
        .collect::<Vec<_>>()
        .chunks(4)
        .map(String::from_iter)
        .collect()
}

/// The events of `text`, with no ending.
pub fn unended(protocol: Protocol, text: &str) -> Vec<String> {
    let start = json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}});
    let pieces = tokens(text)
        .into_iter()
        .enumerate()
        .map(|(index, token)| text_event(protocol, index, &token));
    (protocol == Protocol::Anthropic)
        .then(|| event(protocol, start))
        .into_iter()
        .chain(pieces)
        .collect()
}

pub fn says(protocol: Protocol, text: &str) -> Vec<String> {
    [unended(protocol, text), ending(protocol, false)].concat()
}

/// A reply that calls each function with its arguments, in pieces where the protocol has them.
pub fn calls(protocol: Protocol, calls: &[(&str, &str)]) -> Vec<String> {
    let mut data = Vec::new();
    for (index, &(name, arguments)) in calls.iter().enumerate() {
        let (id, pieces) = (format!("call_{index}"), tokens(arguments).into_iter());
        let object = || serde_json::from_str::<Value>(arguments).unwrap();
        match protocol {
            Protocol::OpenAiChat => {
                let chunk = |call: Value| json!({"choices": [{"index": 0, "delta": {"tool_calls": [call]}}]});
                data.push(chunk(
                    json!({"index": index, "id": id, "function": {"name": name, "arguments": ""}}),
                ));
                data.extend(
                    pieces.map(|piece| {
                        chunk(json!({"index": index, "function": {"arguments": piece}}))
                    }),
                );
            }
            Protocol::OpenAiResponses => {
                let item = |stage: &str, arguments: &str| {
                    let item = json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments});
                    json!({"type": format!("response.output_item.{stage}"), "output_index": index, "item": item})
                };
                let kind = "response.function_call_arguments.delta";
                data.push(item("added", ""));
                data.extend(
                    pieces
                        .map(|piece| json!({"type": kind, "output_index": index, "delta": piece})),
                );
                data.push(item("done", arguments));
            }
            Protocol::Anthropic => {
                let block = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
                data.push(
                    json!({"type": "content_block_start", "index": index, "content_block": block}),
                );
                let deltas =
                    pieces.map(|piece| json!({"type": "input_json_delta", "partial_json": piece}));
                data.extend(deltas.map(
                    |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
                ));
            }
            Protocol::Gemini => {
                let part = json!({"functionCall": {"name": name, "args": object()}, "thoughtSignature": "c2ln"});
                data.push(json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]}));
            }
            Protocol::Bedrock => {
                let start = json!({"toolUse": {"toolUseId": id, "name": name}});
                data.push(
                    json!({"contentBlockStart": {"contentBlockIndex": index + 1, "start": start}}),
                );
                let deltas = pieces.map(|piece| json!({"toolUse": {"input": piece}}));
                data.extend(deltas.map(|delta| json!({"contentBlockDelta": {"contentBlockIndex": index + 1, "delta": delta}})));
            }
            _ => {
                let call = json!({"function": {"name": name, "arguments": object()}});
                data.push(
                    json!({"message": {"role": "assistant", "content": "", "tool_calls": [call]}, "done": false}),
                );
            }
        }
    }
    data.into_iter()
        .map(|data| event(protocol, data))
        .chain(ending(protocol, false))
        .collect()
}

/// A reply that reasons, signs that with `c2ln`, and makes these calls.
pub fn signed_calls(protocol: Protocol, made: &[(&str, &str)]) -> Vec<String> {
    let data = match protocol {
        Protocol::Anthropic => vec![
            json!({"type": "content_block_start", "index": 9, "content_block": {"type": "thinking", "thinking": "Hm"}}),
            json!({"type": "content_block_delta", "index": 9, "delta": {"type": "signature_delta", "signature": "c2ln"}}),
        ],
        Protocol::OpenAiResponses => {
            vec![
                json!({"type": "response.output_item.done", "output_index": 9, "item": {"type": "reasoning", "id": "rs", "encrypted_content": "c2ln"}}),
            ]
        }
Protocol::OpenAiChat => {
let call = json!({"index": 0, "id": "call_0", "extra_content": {"google": "c2ln"}});
vec![json!({"choices": [{"delta": {"tool_calls": [call]}}]})]
}
        Protocol::Bedrock => [json!({"text": "Hm"}), json!({"signature": "c2ln"})].map(|piece| json!({"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"reasoningContent": piece}}})).into(),
Protocol::Ollama => vec![json!({"message": {"thinking": "c2ln"}, "done": false})],
        _ => Vec::new(),
    };
    data.into_iter()
        .map(|data| event(protocol, data))
        .chain(calls(protocol, made))
        .collect()
}
