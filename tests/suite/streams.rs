//! Streams of partials, events, items and patches.

use std::time::Duration;

use futures::{StreamExt, stream};
use jsondrip::{
    ErrorKind, Event, Extractor, Item, Parser, Protocol, Scripted, Snapshot, from_body, from_text,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::bodies::{says, tokens, unended};

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Line {
    qty: u8,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Order {
    lines: Vec<Line>,
}

async fn partials(pieces: &[&str]) -> Vec<(u32, String)> {
    from_text::<Value>(stream::iter(pieces))
        .map(|partial| (partial.revision(), partial.to_string()))
        .collect()
        .await
}

#[tokio::test]
async fn a_stream_yields_only_changes_and_prose_brackets_do_not_flash_up() {
    let shown = partials(&[
        "See [1",
        "] and {x} ",
        "{\"a\":",
        " ",
        "\"b",
        "c",
        "\", \"ke",
        "y\": 1",
        "2}",
        " ok",
    ])
    .await;
    let expected = [
        "{}",
        r#"{"a":"b"}"#,
        r#"{"a":"bc"}"#,
        r#"{"a":"bc"}"#,
        r#"{"a":"bc","key":12}"#,
    ];
    assert_eq!(shown, expected.map(|text| (0, text.to_owned())));
}

#[tokio::test]
async fn a_draft_is_taken_back_and_the_answer_starts_a_revision() {
    let shown = partials(&["{\"a\": 1}", "</think>", "{\"a\": 2}"]).await;
    assert_eq!(
        shown,
        [
            (0, r#"{"a":1}"#.into()),
            (1, "null".into()),
            (1, r#"{"a":2}"#.into())
        ]
    );
    assert_eq!(
        partials(&["<think>{\"a\": 1}", "</think>", "[2]"]).await,
        [(0, "[2]".into())]
    );
}

#[tokio::test]
async fn the_coerced_value_is_the_last_revision() {
    let live = from_text::<Line>(stream::iter([r#"{"qty": "5"}"#]));
    let shown: Vec<_> = live
        .map(|partial| (partial.revision(), partial.to_string()))
        .collect()
        .await;
    assert_eq!(
        shown,
        [(0, r#"{"qty":"5"}"#.into()), (1, r#"{"qty":5}"#.into())]
    );
    let shown: Vec<_> = from_text::<Line>(stream::iter([r#"{"qty": 5.0}"#]))
        .collect()
        .await;
    assert_eq!(shown.last().unwrap().to_string(), r#"{"qty":5}"#);
}

#[tokio::test]
async fn a_body_in_any_protocol_is_told_from_its_first_event() {
    for &protocol in Protocol::ALL {
        let mut live =
            from_body::<Order>(stream::iter([
                says(protocol, r#"{"lines": [{"qty": 1}]}"#).concat()
            ]));
        assert!(live.by_ref().count().await >= 2, "{protocol}");
        let answer = live.finish().await.unwrap();
        assert_eq!(
            (answer.attempts[0].reply.protocol(), answer.usage.output),
            (Some(protocol), Some(34))
        );
        assert_eq!(
            answer.value,
            Order {
                lines: vec![Line { qty: 1 }]
            }
        );
    }
}

#[tokio::test]
async fn a_whole_document_in_a_reply_that_did_not_end_is_not_accepted() {
    for &protocol in Protocol::ALL {
        let error = from_body::<Line>(stream::iter(unended(protocol, r#"{"qty": 1}"#)))
            .finish()
            .await
            .unwrap_err();
        assert_eq!(
            (error.kind(), error.text()),
            (ErrorKind::Truncated, r#"{"qty": 1}"#),
            "{protocol}"
        );
        assert_eq!(error.partial().to_string(), r#"{"qty":1}"#);
    }
    let broken = stream::iter([
        Ok(r#"{"qty": 1}"#),
        Err(std::io::Error::other("reset by peer")),
    ]);
    let error = from_text::<Line>(broken).finish().await.unwrap_err();
    assert_eq!(
        (error.kind(), error.message()),
        (ErrorKind::Provider, "the stream broke off: reset by peer")
    );
}

#[cfg(feature = "eventsource")]
#[tokio::test]
async fn events_that_eventsource_stream_framed_are_read() {
    use eventsource_stream::Eventsource;
    let body = stream::iter(says(Protocol::Anthropic, r#"{"qty": 3}"#)).map(Ok::<_, String>);
    assert_eq!(
        jsondrip::from_events::<Line>(body.eventsource())
            .finish()
            .await
            .unwrap()
            .value,
        Line { qty: 3 }
    );
}

#[tokio::test]
async fn an_item_comes_as_soon_as_it_closes() {
    let unending = stream::iter([r#"{"lines": [{"qty": "1"}, {"qty": 2"#]).chain(stream::pending());
    let mut items = from_text::<Order>(unending).items::<Line>("/lines");
    assert_eq!(
        items.next().await.unwrap().unwrap(),
        Item::Ready(Line { qty: 1 })
    );
    assert!(futures::poll!(Box::pin(items.next())).is_pending());
}

#[tokio::test]
async fn a_bad_item_is_an_error_in_its_turn_and_a_retry_voids_the_items() {
    let model = Scripted::new([
        r#"[{"qty": 1}, {"qty": -2}, {"qty": 3}]"#,
        r#"[{"qty": 4}]"#,
    ]);
    let items = Extractor::<Vec<Line>>::new(model)
        .mend(false)
        .stream("List them")
        .items::<Line>("");
    let items: Vec<_> = items
        .map(|item| item.map_err(|error| error.problems()[0].path.clone()))
        .collect()
        .await;
    let ready = |qty| Ok(Item::Ready(Line { qty }));
    assert_eq!(
        items,
        [
            ready(1),
            Err("/1/qty".into()),
            ready(3),
            Ok(Item::Reset),
            ready(4)
        ]
    );
}

#[tokio::test]
async fn a_list_that_is_cut_off_or_is_no_list_ends_in_an_error() {
    for (reply, kind) in [
        (r#"{"a": [1, 2"#, ErrorKind::Truncated),
        (r#"{"a": {"b": 1}}"#, ErrorKind::Invalid),
    ] {
        let mut items: Vec<_> = from_text::<Value>(stream::iter([reply]))
            .items::<u8>("/a")
            .collect()
            .await;
        assert_eq!(items.pop().unwrap().unwrap_err().kind(), kind);
    }
}

fn patch_lines(text: &str) -> Vec<String> {
    let (mut parser, mut earlier) = (Parser::new(), Snapshot::default());
    let line = |token| {
        parser.push(token).unwrap();
        let patches = parser
            .current()
            .patches_since(&std::mem::replace(&mut earlier, parser.snapshot()));
        let line = serde_json::to_string(&patches).unwrap();
        assert_eq!(
            line,
            format!(
                "[{}]",
                patches
                    .iter()
                    .map(ToString::to_string)
                    .collect::<Vec<_>>()
                    .join(",")
            )
        );
        line
    };
    tokens(text)
        .into_iter()
        .map(line)
        .filter(|line| line != "[]")
        .collect()
}

#[test]
fn patches_have_their_stated_form() {
    assert_eq!(
        patch_lines(r#"{"a/b": ["one two", 1]}"#),
        [
            r#"[{"op":"add","path":"","value":{}}]"#,
            r#"[{"op":"add","path":"/a~1b","value":["on"]}]"#,
            r#"[{"op":"append","path":"/a~1b/0","value":"e tw"}]"#,
            r#"[{"op":"append","path":"/a~1b/0","value":"o"},{"op":"done","path":"/a~1b/0"}]"#,
            r#"[{"op":"add","path":"/a~1b/1","value":1},{"op":"done","path":"/a~1b"},{"op":"done","path":""}]"#,
        ]
    );
}

#[test]
fn patch_bytes_grow_with_the_text_and_not_with_its_square() {
    let bytes = |records: usize| {
        let text = json!({"records": vec![json!({"name": "Ada Lovelace", "born": 1815}); records]})
            .to_string();
        patch_lines(&text).concat().len()
    };
    assert!(bytes(5000) < bytes(500) * 11);
}

#[tokio::test(start_paused = true)]
async fn a_throttle_thins_partials_and_loses_neither_the_last_nor_any_other_event() {
    let long = format!("{:?}", (0..100).collect::<Vec<u8>>());
    let model = Scripted::new([r#"["a", "b"]"#, &long]).pause(Duration::from_millis(10));
    let events = Extractor::<Vec<u8>>::new(model)
        .stream("Count")
        .events()
        .throttle(Duration::from_millis(100));
    let events: Vec<_> = events
        .map(|event| (tokio::time::Instant::now(), event))
        .collect()
        .await;
    let retry = events
        .iter()
        .position(|(_, event)| matches!(event, Event::Retry(_)))
        .unwrap();
    let [
        steady @ ..,
        (_, Event::Partial(last)),
        (_, Event::Done(outcome)),
    ] = &events[retry + 1..]
    else {
        panic!()
    };
    assert!(
        steady.len() >= 8
            && steady
                .windows(2)
                .all(|pair| pair[1].0 - pair[0].0 >= Duration::from_millis(100))
    );
    assert_eq!(
        last.deserialize::<Vec<u8>>().unwrap(),
        (**outcome).as_ref().unwrap().value
    );
}

#[tokio::test]
async fn without_a_schema_the_last_value_of_a_repeated_key_wins_in_an_item_too() {
    let mut items = from_text::<Value>(stream::iter([r#"[{"v": 1, "v": 2}]"#])).items::<Value>("");
    assert_eq!(
        items.next().await.unwrap().unwrap(),
        Item::Ready(json!({"v": 2}))
    );
}
