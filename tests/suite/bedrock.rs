//! Bedrock's binary frames, and what only it says.

use std::time::Duration;

use jsondrip::{
    Decoder, ErrorKind, Extractor, Finish, Message, Options, Protocol, Reply, Sniffed, ToolCall,
};
use serde_json::{Value, json};

use crate::support::bodies::{ending, event, frame, on_the_wire, says, unended};
use crate::support::server::Server;

const BEDROCK: Protocol = Protocol::Bedrock;

fn body(events: &[String]) -> Vec<u8> {
    events
        .iter()
        .flat_map(|event| on_the_wire(BEDROCK, event.as_bytes()))
        .collect()
}

fn decode(body: &[u8]) -> Reply {
    let mut decoder = Decoder::new();
    body.chunks(7).for_each(|chunk| drop(decoder.push(chunk)));
    decoder.finish()
}

#[test]
fn a_cut_or_any_changed_byte_never_gives_a_normal_reply_with_other_text() {
    let whole = body(&says(BEDROCK, "[1, 2, 3]"));
    assert_eq!(
        (Protocol::sniff(&whole), Protocol::sniff(&whole[..9])),
        (Sniffed::Protocol(BEDROCK), Sniffed::Undecided)
    );
    for at in 0..whole.len() {
        let mut damaged = whole.clone();
        damaged[at] ^= 0x10;
        for reply in [decode(&whole[..at]), decode(&damaged)] {
            assert!(
                !reply.finish.is_normal() || reply.text == "[1, 2, 3]",
                "{at}"
            );
        }
    }
}

#[test]
fn a_frame_past_the_limit_is_refused_at_its_length() {
    let mut decoder = Decoder::with_options(BEDROCK, Options::new().max_event_bytes(1000));
    assert_eq!(
        decoder
            .push(&frame(&[], &[b' '; 2000])[..4])
            .unwrap_err()
            .kind(),
        ErrorKind::Limit
    );
}

#[tokio::test]
async fn an_exception_in_the_stream_is_sent_again_only_if_it_may_pass() {
    for (name, requests) in [
        ("throttlingException", 2),
        ("modelStreamErrorException", 2),
        ("validationException", 1),
    ] {
        let broken = [
            unended(BEDROCK, "[1"),
            vec![event(BEDROCK, json!({name: {"message": "Not now"}}))],
        ]
        .concat();
        let server = Server::playing([broken, says(BEDROCK, r#"{"value": [1]}"#)]).await;
        let outcome = Extractor::<Vec<u8>>::new(server.provider(BEDROCK))
            .backoff(Duration::ZERO)
            .ask("Count")
            .await;
        assert_eq!(server.take_requests().len(), requests);
        assert_eq!(
            outcome.err().map(|error| error.to_string()),
            (requests == 1).then(|| format!("{name}: Not now"))
        );
    }
}

#[test]
fn a_guardrail_is_a_filter_and_cached_tokens_are_part_of_the_input() {
    let usage = json!({"inputTokens": 3, "cacheReadInputTokens": 100, "cacheWriteInputTokens": 20, "outputTokens": 1});
    let events = [
        json!({"messageStop": {"stopReason": "guardrail_intervened"}}),
        json!({"metadata": {"usage": usage}}),
    ];
    let reply = decode(&body(&events.map(|data| event(BEDROCK, data))));
    assert_eq!(
        (reply.finish, reply.usage.input, reply.usage.cached),
        (Finish::ContentFilter, Some(123), Some(100))
    );
}

#[tokio::test]
async fn redacted_reasoning_goes_back_and_calls_are_text_where_there_are_no_tools() {
    let redacted = json!({"reasoningContent": {"redactedContent": "c2ln"}});
    let piece = event(
        BEDROCK,
        json!({"contentBlockDelta": {"contentBlockIndex": 0, "delta": redacted}}),
    );
    let turn = Message::from(decode(&body(
        &[vec![piece], ending(BEDROCK, false)].concat(),
    )));
    let call = ToolCall::new("1", "look_up", "{}");
    let server = Server::playing([says(BEDROCK, "Yes")]).await;
    let history = [
        Message::user("Go"),
        turn,
        Message::tool_calls([call.clone()]),
        Message::tool_result(&call, "late"),
    ];
    Extractor::text(server.provider(BEDROCK))
        .ask(history)
        .await
        .unwrap();
    let turns: Value = server.take_requests().remove(0).body["messages"].take();
    assert_eq!(
        turns[1]["content"],
        json!([redacted, {"text": "look_up({})"}])
    );
    assert_eq!(
        turns[2]["content"],
        json!([{"text": "look_up gave \"late\""}])
    );
}
