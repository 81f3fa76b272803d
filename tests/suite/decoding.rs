//! From response bodies to replies.

use jsondrip::{Decoder, Finish, Protocol, Reply, Sniffed, Usage};
use serde_json::json;

use crate::for_seeds;
use crate::support::bodies::{calls, event, says};
use crate::support::generate::{chunks, pick, splinter, text};
use crate::support::promises::bodies_decode_alike;

fn decode(body: impl AsRef<[u8]>) -> Reply {
    bodies_decode_alike(&[body.as_ref()]);
    let mut decoder = Decoder::new();
    decoder.push(body.as_ref()).unwrap();
    decoder.finish()
}

#[test]
fn real_bodies_are_told_from_text_and_decoded() {
    for (body, protocol, finish) in [
        (
            &include_bytes!("../data/bodies/chat_json_schema.sse")[..],
            Protocol::OpenAiChat,
            Finish::Stop,
        ),
        (
            include_bytes!("../data/bodies/chat_length.sse"),
            Protocol::OpenAiChat,
            Finish::Length,
        ),
        (
            include_bytes!("../data/bodies/responses.sse"),
            Protocol::OpenAiResponses,
            Finish::Stop,
        ),
        (
            include_bytes!("../data/bodies/messages.sse"),
            Protocol::Anthropic,
            Finish::Stop,
        ),
        (
            include_bytes!("../data/bodies/ollama_api_chat_format_schema.ndjson"),
            Protocol::Ollama,
            Finish::Stop,
        ),
    ] {
        let reply = decode(body);
        assert_eq!(
            (Protocol::sniff(body), reply.protocol(), reply.finish),
            (Sniffed::Protocol(protocol), Some(protocol), finish)
        );
        assert!(reply.text.contains("{"), "{reply:?}");
    }
    for text in [
        r#"{"error": "no"}"#,
        r#"{"name": "A"#,
        "data is below: {}",
        r#"{"model": "T", "year": 1,"#,
    ] {
        assert_eq!(Protocol::sniff(text.as_bytes()), Sniffed::Text, "{text}");
    }
}

#[test]
fn the_shortcut_agrees_with_the_full_decoder_on_whole_and_on_damaged_bodies() {
    const SPLINTERS: &[&str] = &[
        "\"",
        "\\",
        "\\u00e9",
        "\\ud83d",
        "\n",
        "\r",
        "0",
        "1",
        " ",
        "}",
        "\",\"x\":\"",
        "é",
        "\u{1}",
    ];
    for_seeds(1500, |rng| {
        let (protocol, said) = (
            pick(rng, Protocol::ALL),
            [text(rng), text(rng), text(rng)].concat(),
        );
        let arguments = json!({"said": said}).to_string();
        let is_call = rng.u8(..4) == 0;
        let events = if is_call {
            calls(protocol, &[("a", &arguments), ("b", "{}")])
        } else {
            says(protocol, &said)
        };
        let mut body: Vec<u8> = events
            .iter()
            .flat_map(|event| crate::support::bodies::on_the_wire(protocol, event.as_bytes()))
            .collect();
        let reply = decode(&body);
        let found: Vec<_> = reply
            .tool_calls
            .iter()
            .map(|call| (call.name.as_str(), call.arguments_json()))
            .collect();
        assert_eq!(
            (reply.finish.is_normal(), reply.usage),
            (true, Usage::new(12, 34))
        );
        assert!(if is_call {
            found.len() == 2 && found[1] == ("b", "{}") && reply.text.is_empty()
        } else {
            reply.text == said
        });
        splinter(rng, &mut body, SPLINTERS);
        bodies_decode_alike(&chunks(rng, &body));
    });
}

#[test]
fn a_server_that_ignores_stream_and_sends_one_body_is_understood() {
    for body in [
        json!({"choices": [{"message": {"content": "Hi", "reasoning_content": "Hm"}, "finish_reason": "stop"}]}),
        json!({"object": "response", "status": "completed", "output": [
            {"type": "reasoning", "summary": [{"text": "Hm"}]}, {"type": "message", "content": [{"text": "Hi"}]}]}),
        json!({"type": "message", "stop_reason": "end_turn", "content": [
            {"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Hi"}]}),
        json!({"candidates": [{"content": {"parts": [{"text": "Hm", "thought": true}, {"text": "Hi"}]}, "finishReason": "STOP"}]}),
        json!({"message": {"content": "Hi", "thinking": "Hm"}, "done": true}),
        json!({"output": {"message": {"content": [{"reasoningContent": {"reasoningText": {"text": "Hm", "signature": "s"}}}, {"text": "Hi"}]}}, "stopReason": "end_turn"}),
    ] {
        let reply = decode(format!("{body:#}"));
        assert_eq!(
            (&*reply.text, &*reply.reasoning, reply.finish),
            ("Hi", "Hm", Finish::Stop),
            "{body}"
        );
    }
}

#[test]
fn the_older_function_call_is_read() {
    let delta = |call, finish: Option<&str>| {
        event(
            Protocol::OpenAiChat,
            json!({"choices": [{"delta": {"function_call": call}, "finish_reason": finish}]}),
        )
    };
    let reply = decode(
        delta(json!({"name": "f", "arguments": "{\"a\""}), None)
            + &delta(json!({"arguments": ":1}"}), Some("function_call")),
    );
    assert_eq!(
        (
            &*reply.tool_calls[0].name,
            &*reply.tool_calls[0].arguments,
            reply.finish
        ),
        ("f", "{\"a\":1}", Finish::ToolCalls)
    );
}

#[test]
fn a_broken_event_or_a_body_in_no_protocol_is_an_error() {
    let mut events = says(Protocol::OpenAiChat, "one two three");
    events[1] = events[1].replace("\"choices\"", "choices");
    assert!(
        decode(events.concat())
            .error()
            .unwrap()
            .contains("broken event")
    );
    assert!(
        decode("<html>Sign in</html>")
            .error()
            .unwrap()
            .contains("<html>Sign in")
    );
}

#[test]
fn nothing_that_went_wrong_passes_for_a_normal_end() {
    let gemini =
        r#"{"candidates": [{"content": {"parts": [{"text": "12"}]}, "finishReason": "STOP"}]}"#;
    let chat = |reason| {
        event(
            Protocol::OpenAiChat,
            json!({"choices": [{"delta": {}, "finish_reason": reason}]}),
        )
    };
    let cut_call =
        json!({"type": "function_call", "name": "f", "arguments": "", "status": "incomplete"});
    for (body, finish) in [
        (
            format!("data: {gemini}\n\ndata: [{{\"error\": {{\"code\": 500}}}}]\n\n"),
            Finish::Error,
        ),
        (
            format!("data: {gemini}\n\ndata: \"text\": \"3\"}}\n\n"),
            Finish::Error,
        ),
        (format!("data: {gemini}\n\ndat"), Finish::Incomplete),
        (format!("data: {gemini}\n\ndata: "), Finish::Incomplete),
        (format!("[{gemini},"), Finish::Incomplete),
        (format!("[{gemini}]"), Finish::Stop),
        (
            chat("content_filter") + &chat("stop"),
            Finish::ContentFilter,
        ),
        (
            json!({"status": "completed", "output": [cut_call]}).to_string(),
            Finish::Length,
        ),
    ] {
        assert_eq!(decode(&body).finish, finish, "{body}");
    }
    assert_eq!(
        Protocol::sniff(br#"error: {"code":500,"message":"x"}"#),
        Sniffed::Protocol(Protocol::OpenAiChat)
    );
}

#[test]
fn what_only_the_last_event_of_a_response_holds_is_not_lost() {
    let call =
        json!({"type": "function_call", "call_id": "c", "name": "f", "arguments": "{\"a\":1}"});
    let message = json!({"type": "message", "content": [{"text": "Hi"}]});
    let added = json!({"type": "response.output_item.added", "output_index": 0, "item": call});
    let completed = json!({"type": "response.completed", "response": {"output": [call, message]}});
    let reply = decode(
        [added, completed]
            .map(|data| event(Protocol::OpenAiResponses, data))
            .concat(),
    );
    assert_eq!(
        (&*reply.text, &*reply.tool_calls[0].arguments),
        ("Hi", "{\"a\":1}")
    );
}

#[test]
fn a_number_that_vertex_sends_as_a_piece_keeps_its_digits() {
    let pieces = r#"[{"jsonPath": "$.a[0].id", "numberValue": 123456789012345678901.50},
        {"jsonPath": "$.b", "stringValue": "x"}, {"jsonPath": "$.b", "stringValue": "y"}]"#;
    let part = format!(r#"{{"functionCall": {{"name": "f", "partialArgs": {pieces}}}}}"#);
    let event = format!(r#"{{"candidates": [{{"content": {{"parts": [{part}]}}}}]}}"#);
    let mut decoder = jsondrip::Decoder::new();
    decoder.push(event.as_bytes()).unwrap();
    assert_eq!(
        decoder.finish().tool_calls[0].arguments,
        r#"{"a":[{"id":123456789012345678901.50}],"b":"xy"}"#
    );
}
