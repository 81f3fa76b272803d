//! Tool calls as gateways send them.

use futures::{StreamExt, stream};
use jsondrip::{Decoder, Event, Protocol};
use serde_json::{Value, json};

use crate::support::bodies::{ending, event};
use crate::support::promises::bodies_decode_alike;

const CHAT: Protocol = Protocol::OpenAiChat;

/// A piece of a call: its index, id, name and arguments.
type Piece<'a> = (Option<u8>, &'a str, &'a str, &'a str);

fn body(pieces: &[Piece<'_>]) -> Vec<String> {
    let chunk = |&(index, id, name, arguments): &Piece<'_>| {
        let call =
            json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}});
        event(
            CHAT,
            json!({"choices": [{"delta": {"tool_calls": [call]}}]}),
        )
    };
    pieces
        .iter()
        .map(chunk)
        .chain(ending(CHAT, false))
        .collect()
}

fn calls(pieces: &[Piece<'_>]) -> Vec<String> {
    let (body, mut decoder) = (body(pieces).concat(), Decoder::new());
    bodies_decode_alike(&[body.as_bytes()]);
    decoder.push(body.as_bytes()).unwrap();
    decoder
        .finish()
        .tool_calls
        .iter()
        .map(|call| format!("{}{}", call.name, call.arguments))
        .collect()
}

fn of_one_call<'a>(pieces: &[&'a str]) -> Vec<Piece<'a>> {
    [(Some(0), "a", "f", "")]
        .into_iter()
        .chain(pieces.iter().map(|&piece| (Some(0), "", "", piece)))
        .collect()
}

#[tokio::test]
async fn arguments_that_are_sent_over_again_count_once() {
    const WHOLE: &str = r#"{"a": [1, 2]}"#;
    for pieces in [
        &["{\"a\": ", "[1, 2]}", WHOLE][..],
        &[WHOLE, r#"{"a":[1,2]}"#],
        &[WHOLE, "{\"a\"", ": [1, 2]}"],
        &[WHOLE, "{}"],
        &["{}", "{\"a\": ", "[1, 2]}"],
        &["{", "{\"a", "{\"a\": [1", WHOLE, WHOLE],
        &["{\"a\":", "{\"a\": [", "{\"a\": [1, 2", WHOLE],
        &["{\"a\": ", WHOLE],
    ] {
        let pieces = of_one_call(pieces);
        assert_eq!(calls(&pieces), [format!("f{WHOLE}")], "{pieces:?}");
        let events: Vec<_> = jsondrip::from_body::<Value>(stream::iter(body(&pieces)))
            .events()
            .collect()
            .await;
        let [.., Event::Partial(last), Event::Done(outcome)] = &events[..] else {
            panic!("{pieces:?}")
        };
        assert_eq!(
            [
                &last.deserialize::<Value>().unwrap(),
                &(**outcome).as_ref().unwrap().value
            ],
            [&json!({"a": [1, 2]}); 2]
        );
    }
}

#[test]
fn arguments_that_only_look_repeated_are_kept() {
    for pieces in [
        &["{\"a\":", "{\"a\":", "{\"a\":1}", "}}"][..],
        &["{\"a\":\"\\\\frac", "{1}", "{1}", "\"}"],
        &["{\"a\":[", "{}", ",", "{}", "]}"],
        &["{\"a\":1}", "{\"a\":2}"],
    ] {
        assert_eq!(
            calls(&of_one_call(pieces)),
            [format!("f{}", pieces.concat())]
        );
    }
}

#[test]
fn each_piece_finds_its_call() {
    let (zero, one) = (Some(0), Some(1));
    for pieces in [
        &[
            (zero, "a", "f", "{\"n\":"),
            (zero, "b", "g", ""),
            (one, "", "", "{}"),
            (zero, "", "", "1}"),
        ][..],
        &[
            (zero, "a", "f", "{\"n\":1}"),
            (zero, "b", "g", ""),
            (zero, "", "", "{}"),
        ],
        &[(zero, "", "f", "{\"n\":1}"), (zero, "", "g", "{}")],
        &[
            (None, "a", "f", "{\"n\":"),
            (None, "b", "g", "{}"),
            (None, "a", "", "1}"),
        ],
        &[
            (zero, "a", "f", "{\"n\":"),
            (zero, "x", "", "1}"),
            (one, "a", "g", "{}"),
        ],
    ] {
        assert_eq!(calls(pieces), ["f{\"n\":1}", "g{}"], "{pieces:?}");
    }
}

#[test]
fn whole_calls_with_one_name_and_no_id_stay_apart() {
    let whole = |arguments| (Some(0), "", "f", arguments);
    assert_eq!(
        calls(&[whole("{\"n\":1}"), whole("{\"n\":2}")]),
        ["f{\"n\":1}", "f{\"n\":2}"]
    );
    assert_eq!(
        calls(&[whole("{}"), whole("{\"n\":1}"), whole("{\"n\": 1}")]),
        ["f{\"n\":1}"]
    );
}

#[test]
fn the_whole_calls_at_the_end_of_a_response_stand() {
    let call = |id, arguments| json!({"type": "function_call", "call_id": id, "name": "f", "arguments": arguments});
    let mut decoder = Decoder::new();
    for data in [
        json!({"type": "response.output_item.added", "item": call("a", "")}),
        json!({"type": "response.function_call_arguments.delta", "delta": "{}"}),
        json!({"type": "response.completed", "response": {"output": [call("a", "{\"n\":1}"), call("b", "{\"n\":2}")]}}),
    ] {
        decoder
            .push(event(Protocol::OpenAiResponses, data).as_bytes())
            .unwrap();
    }
    let arguments: Vec<String> = decoder
        .finish()
        .tool_calls
        .into_iter()
        .map(|call| call.arguments)
        .collect();
    assert_eq!(arguments, ["{\"n\":1}", "{\"n\":2}"]);
}
