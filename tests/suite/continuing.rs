//! Asking for the rest of a list that was cut off.

use std::time::Duration;

use futures::StreamExt;
use jsondrip::{
    Answer, Change, Error, ErrorKind, Event, Extractor, Item, Mode, Protocol, Schema, Scripted,
};
use serde_json::{Value, json};

use crate::support::bodies::{calls, ending};
use crate::support::promises::patches_rebuild;
use crate::support::server::Server;
use crate::support::simulated::{End, Writer, deltas, ledger, ledger_schema};

fn truth(rows: usize) -> Value {
    ledger(rows, &mut fastrand::Rng::with_seed(2))
}

fn ledgers(model: impl jsondrip::Model) -> Extractor<Value> {
    Extractor::with_schema(model, ledger_schema()).backoff(Duration::ZERO)
}

/// The outcome of a reply that the token limit cuts, and one more.
async fn continued(schema: Value, first: &str, rest: &str) -> Result<Answer<Value>, Error> {
    let model = Scripted::default()
        .then(deltas(first, End::Limit))
        .then(deltas(rest, End::Stop));
    Extractor::<Value>::with_schema(model, Schema::new(schema).unwrap())
        .attempts(2)
        .ask("List")
        .await
}

#[tokio::test]
async fn a_limit_or_a_dropped_line_costs_little_more_than_the_answer_in_every_protocol() {
    let truth = truth(100);
    let size = truth.to_string().len();
    for &protocol in Protocol::ALL {
        for (limit, drops_at) in [(size * 45 / 100, None), (usize::MAX, Some(size * 7 / 10))] {
            let server = Writer {
                limit,
                drops_at,
                ..Writer::new(&truth, 0)
            }
            .serve(protocol)
            .await;
            let answer = ledgers(server.provider(protocol))
                .ask("List")
                .await
                .unwrap();
            assert_eq!(answer.document.to_string(), truth.to_string());
            let written: usize = answer
                .attempts
                .iter()
                .map(|attempt| attempt.text.len())
                .sum();
            assert!(
                written < size * 105 / 100 && answer.interrupted.is_empty(),
                "{protocol:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_call_that_is_cut_off_is_continued_by_a_call() {
    let (truth, chat) = (truth(9), Protocol::OpenAiChat);
    let text = truth.to_string();
    let mut cut = calls(
        chat,
        &[("Ledger", &text[..text.find(r#"{"id":1006"#).unwrap() + 4])],
    );
    cut.splice(cut.len() - 1.., ending(chat, true));
    let rest =
        json!({"rows": truth["rows"].as_array().unwrap()[5..], "note": truth["note"]}).to_string();
    let server = Server::playing([cut, calls(chat, &[("continuation", &rest)])]).await;
    let answer = ledgers(server.provider(chat))
        .mode(Mode::Tool)
        .ask("List")
        .await
        .unwrap();
    assert_eq!(answer.value, truth);
    assert_eq!(answer.attempts[1].places, ["/rows", "/note"]);
    assert_eq!(
        answer.attempts[1].changes[0],
        Change::Items {
            path: "/rows".into(),
            added: 6..9
        }
    );
    let request = server.take_requests().remove(1).body;
    insta::assert_snapshot!(format!(
        "{}\n\n{}",
        request["messages"][1]["content"].as_str().unwrap(),
        request["tools"]
    ));
}

#[tokio::test]
async fn a_cut_at_any_byte_is_continued_and_the_view_only_grows() {
    let truth = truth(6);
    let text = truth.to_string();
    for cut in text.find(r#"{"id":1001"#).unwrap()..text.len() {
        let model = FirstCut(
            Some(text[..cut].to_owned()).into(),
            Writer::new(&truth, 0).model(),
        );
        let mut events = ledgers(model).stream("List").events();
        let mut held = Vec::new();
        while let Some(event) = events.next().await {
            match event {
                Event::Partial(partial) => {
                    held.push((partial.clone().into_snapshot(), partial.to_string()))
                }
                Event::Done(outcome) => {
                    assert_eq!(outcome.unwrap().value, truth, "{}", &text[..cut])
                }
                _ => {}
            }
        }
        patches_rebuild(&held, || text[..cut].into());
        let rows = |(partial, _): &(jsondrip::Snapshot, _)| {
            partial.get("rows").map_or(0, |rows| rows.to_string().len())
        };
        assert!(held.iter().map(rows).is_sorted(), "{}", &text[..cut]);
    }
}

/// Gives its text, cut by the token limit, and leaves later requests to the other model.
struct FirstCut<M>(std::sync::Mutex<Option<String>>, M);

impl<M: jsondrip::Model> jsondrip::Model for FirstCut<M> {
    async fn send(&self, request: jsondrip::Request) -> Result<jsondrip::Response, Error> {
        let first = self.0.lock().unwrap().take();
        match first {
            Some(text) => {
                Scripted::default()
                    .then(deltas(&text, End::Limit))
                    .send(request)
                    .await
            }
            None => self.1.send(request).await,
        }
    }
}

#[tokio::test]
async fn more_continuations_bring_a_long_list_row_by_row_and_then_it_is_mended() {
    let truth = truth(500);
    let writer = || Writer {
        limit: truth.to_string().len() / 10,
        slips: 0.004,
        ..Writer::new(&truth, 3)
    };
    let items = ledgers(writer().model())
        .continuations(12)
        .stream("List")
        .items::<Value>("/rows");
    let items: Vec<_> = items.map(Result::unwrap).collect().await;
    assert!(
        items.into_iter().eq(truth["rows"]
            .as_array()
            .unwrap()
            .iter()
            .cloned()
            .map(Item::Ready))
    );

    let partials = ledgers(writer().model())
        .continuations(12)
        .stream("List")
        .count()
        .await;
    assert!(partials > 500 * 8, "each continuation is shown as it comes");

    let error = ledgers(writer().model()).ask("List").await.unwrap_err();
    let kept = error.items::<Value>("/rows").unwrap();
    assert_eq!(
        (error.kind(), error.attempts().len(), kept.is_whole),
        (ErrorKind::Truncated, 3, false)
    );
    assert!(
        kept.valid.len() > 140
            && kept
                .valid
                .iter()
                .all(|(index, row)| truth["rows"][index] == *row)
    );
}

#[tokio::test]
async fn the_seam_is_proved_or_the_reply_is_not_joined() {
    let first = r#"[{"a": 1}, {"a": 2}, {"a": 3}, {"a": 4, "b"#;
    let whole = Some(json!([{"a": 1}, {"a": 2}, {"a": 3}, {"a": 4}, {"a": 5}]));
    let cases = [
        (r#"{"items": [{"a": 3}, {"a": 4}, {"a": 5}]}"#, &whole),
        (
            r#"Sure! [{"a": "2"}, {"a": 3}, {"a": 4}, {"a": 5}]"#,
            &whole,
        ),
        ("{\"a\": 3}\n{\"a\": 4}\n{\"a\": 5}", &whole),
        (r#"[{"a": 4}, {"a": 5}]"#, &None),
        (r#"[{"a": 3}, {"a": 5}]"#, &None),
        (r#"[{"a": 3}]"#, &None),
        (r#"[{"a": 9}, {"a": 3}, {"a": 4}]"#, &None),
        (r#"[{"a": 3}, {"a": 3}, {"a": 4}]"#, &None),
    ];
    let schema = json!({"type": "array", "items": {"type": "object", "properties": {"a": {"type": "integer"}}}});
    for (rest, expected) in cases {
        let outcome = continued(schema.clone(), first, rest).await;
        assert_eq!(
            outcome
                .map(|answer| answer.value)
                .map_err(|error| error.kind()),
            expected.clone().ok_or(ErrorKind::Truncated),
            "{rest}"
        );
    }
    let lines = continued(
        schema,
        "{\"a\": 1}\n{\"a\": 2}\n{\"a\": 3}\n{\"",
        cases[0].0,
    )
    .await;
    assert_eq!(Some(lines.unwrap().value), whole);
}

#[tokio::test]
async fn a_number_that_was_cut_is_not_kept_and_real_repeats_lengthen_the_seam() {
    let value = async |first, rest| {
        continued(json!({"type": "array", "minItems": 5}), first, rest)
            .await
            .ok()
            .map(|answer| answer.value)
    };
    assert_eq!(
        value("[10, 20, 30, 4", "[30, 40, 50]").await,
        Some(json!([10, 20, 30, 40, 50]))
    );
    assert_eq!(
        value("[1, 7, 2, 7, ", "[2, 7, 7, 9]").await,
        Some(json!([1, 7, 2, 7, 7, 9]))
    );
    assert_eq!(value("[1, 7, 2, 7, ", "[7, 7, 9]").await, None);
    for (first, rest) in [
        ("[1, 2, 3, 4, 5, 6", "[5, 7, 8]"),
        ("[1, 2, 3, 4, 5, ", "[5]"),
        (r#"[[1], [2], [3], [4], ["#, "[[4], [4]]"),
        ("[[1], [2], [3], [4], ", "[[4], [5], [4], [5], [6]]"),
        (
            r#"["Ann", "Bob", "Cy", "A"#,
            r#"["Cy", "Ann", "Bob", "Cy", "Al"]"#,
        ),
    ] {
        assert_eq!(value(first, rest).await, None, "{first}");
    }
    assert!(
        value(r#"["a", "b", "c", "d", "#, r#"["d", "a", "e"]"#)
            .await
            .is_some()
    );
    let strings = value(r#"["a", "b", "c", "door", "do"#, r#"["door", "door", "e"]"#).await;
    assert_eq!(strings, Some(json!(["a", "b", "c", "door", "door", "e"])));
}

#[tokio::test]
async fn a_list_inside_an_unfinished_item_or_with_no_schema_is_continued_in_place() {
    let page = json!({"type": "object", "properties": {"n": {"type": "integer"}, "rows": {"type": "array"}}});
    let first = r#"{"pages": [{"n": 1, "rows": ["a", "b", "c"#;
    let whole = json!({"pages": [{"n": 1, "rows": ["a", "b", "c"]}, {"n": 2, "rows": ["d"]}]});
    for schema in [
        json!({"type": "object", "properties": {"pages": {"type": "array", "items": page}}}),
        json!(true),
    ] {
        let rest = |n| {
            format!(r#"{{"pages": [{{"n": {n}, "rows": ["b", "c"]}}, {{"n": 2, "rows": ["d"]}}]}}"#)
        };
        assert_eq!(
            continued(schema.clone(), first, &rest(1))
                .await
                .unwrap()
                .value,
            whole
        );
        assert!(continued(schema.clone(), first, &rest(5)).await.is_err());
        let twice =
            r#"{"pages": [{"n": 1, "rows": ["b", "c"]}, {"n": 1, "rows": ["a", "b", "c"]}]}"#;
        assert!(continued(schema, first, twice).await.is_err());
    }
}

#[tokio::test]
async fn what_a_later_backslash_shows_holds_for_the_rows_that_are_kept() {
    let first = r#"["a\tb", "C:\Users\me", "c", "d"#;
    let whole = jsondrip::from_str::<Value>(&format!("{first}\"]")).ok();
    let joined = continued(json!({"type": "array"}), first, r#"["c", "d"]"#).await;
    assert_eq!(joined.ok().map(|answer| answer.value), whole);
}

#[tokio::test]
async fn a_continuation_that_adds_nothing_ends_it_only_after_the_token_limit() {
    let truth = truth(40);
    let text = truth.to_string();
    let rows_end = text.rfind(']').unwrap();
    for (end, at, requests) in [
        (End::Limit, 2000, 2),
        (End::Dropped, 2000, 3),
        (End::Stop, rows_end, 3),
    ] {
        let replies = [
            (&text[..at], end),
            (&text[..2000], End::Limit),
            (&text[..], End::Stop),
        ];
        let model = replies
            .into_iter()
            .fold(Scripted::default(), |model, (text, end)| {
                model.then(deltas(text, end))
            });
        let outcome = ledgers(model.clone()).continuations(30).ask("List").await;
        assert_eq!(
            (outcome.is_ok(), model.requests().len()),
            (end != End::Limit, requests)
        );
        assert!(
            model
                .requests()
                .get(2)
                .is_none_or(|again| *again == model.requests()[0])
        );
    }
}

#[tokio::test]
async fn with_mending_off_a_cut_is_final() {
    let truth = truth(40);
    let model = Writer {
        limit: 2000,
        ..Writer::new(&truth, 0)
    }
    .model();
    let error = ledgers(model).mend(false).ask("List").await.unwrap_err();
    assert_eq!(
        (error.kind(), error.attempts().len()),
        (ErrorKind::Truncated, 1)
    );
    assert!(error.items::<Value>("/rows").unwrap().unfinished.is_some());
}

#[tokio::test]
async fn a_value_that_was_cut_after_the_list_must_come_again_from_its_start() {
    let schema = json!({"type": "object", "properties": {"rows": {"type": "array"}, "note": {"type": "string"}}});
    let first = r#"{"rows": [1000, 2000, 3000, 4000], "note": "Do not "#;
    assert!(
        continued(schema.clone(), first, r#"{"note": "ship these."}"#)
            .await
            .is_err()
    );
    let fenced = "```json\n{\"note\": \"Do not ship these.\"}\n`";
    let model = Scripted::default()
        .then(deltas(first, End::Limit))
        .then(deltas(fenced, End::Limit));
    let answer = Extractor::<Value>::with_schema(model, Schema::new(schema).unwrap())
        .ask("List")
        .await;
    assert_eq!(answer.unwrap().value["note"], "Do not ship these.");
}

#[tokio::test]
async fn a_map_of_lists_goes_on_from_its_last_key() {
    let schema = json!({"type": "object", "additionalProperties": {"type": "array"}});
    for first in [
        r#"{"a": [1], "b": [2], "c": [3"#,
        r#"{"a": [1], "b": [2], "c": [3], "#,
    ] {
        let answer = continued(schema.clone(), first, r#"{"answer": {"c": [3], "d": [4]}}"#).await;
        assert_eq!(
            answer.unwrap().value,
            json!({"a": [1], "b": [2], "c": [3], "d": [4]})
        );
        assert!(
            continued(schema.clone(), first, r#"{"answer": {"d": [4]}}"#)
                .await
                .is_err()
        );
    }
}

#[tokio::test]
async fn an_inner_list_is_asked_for_with_no_least_size_and_a_slip_beside_it_waits_for_its_mend() {
    let page = json!({"type": "object", "properties": {"state": {"enum": ["on"]}, "rows": {"type": "array", "minItems": 4}}});
    let replies = [
        (
            r#"[{"state": "x", "rows": [100000, 200000, 300000, "#,
            End::Limit,
        ),
        (r#"[{"state": "on", "rows": [300000, 4]}]"#, End::Stop),
        (r#"{"0.state": "on"}"#, End::Stop),
    ];
    let model = replies
        .into_iter()
        .fold(Scripted::default(), |model, (text, end)| {
            model.then(deltas(text, end))
        });
    let pages = Extractor::<Value>::with_schema(
        model.clone(),
        Schema::new(json!({"type": "array", "items": page})).unwrap(),
    );
    assert_eq!(
        pages.ask("List").await.unwrap().value,
        json!([{"state": "on", "rows": [100000, 200000, 300000, 4]}])
    );
    assert!(!model.requests()[1].messages[2].text().contains("at least"));
}

fn batch_schema(tail: Value) -> Value {
    let mut schema =
        json!({"type": "object", "properties": {"ids": {"type": "array"}}, "required": ["ids"]});
    for (key, member) in tail.as_object().unwrap() {
        schema["properties"][key] = member.clone();
    }
    schema
}

#[tokio::test]
async fn an_optional_number_that_was_cut_is_not_lost() {
    let schema =
        || batch_schema(json!({"count": {"type": "integer"}, "discount": {"type": "integer"}}));
    for tail in [r#""discount": 12"#, "discount :", "'discount': 1"] {
        let first = format!(r#"{{"ids": [1, 2, 3, 4, 5, 6], {tail}"#);
        for rest in ["{}", r#"{"count": 6}"#] {
            let error = continued(schema(), &first, rest).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Truncated, "{tail} {rest}");
        }
        let answer = continued(schema(), &first, r#"{"discount": 125}"#).await;
        assert_eq!(
            answer.unwrap().value,
            json!({"ids": [1, 2, 3, 4, 5, 6], "discount": 125})
        );
    }
}

#[tokio::test]
async fn a_cut_before_the_last_brace_needs_only_the_last_item_again() {
    for first in [
        r#"{"ids": [1, 2, 3, 4, 5, 6]"#,
        r#"{"ids": [1, 2, 3, 4, 5, 6],"#,
    ] {
        let after = |rest| continued(batch_schema(json!({})), first, rest);
        let answer = after(r#"{"ids": [6]}"#).await.unwrap();
        assert_eq!(answer.value, json!({"ids": [1, 2, 3, 4, 5, 6]}));
        // The model had closed the list, so one that goes on is another list.
        for rest in [r#"{"ids": [6, 7]}"#, r#"{"ids": [5]}"#, "{}"] {
            assert_eq!(after(rest).await.unwrap_err().kind(), ErrorKind::Truncated);
        }
    }
}

#[tokio::test]
async fn a_model_that_stops_short_by_itself_is_asked_for_the_rest() {
    let truth = truth(40);
    let text = truth.to_string();
    let rows_end = text.rfind(']').unwrap();
    for end in [rows_end, rows_end + 1, text.len() - 1] {
        let mut first = Some(format!("{}\n", &text[..end]));
        let model = Writer {
            mischief: Box::new(move |_, reply, _| first.take().unwrap_or(reply.to_string())),
            ..Writer::new(&truth, 0)
        };
        let answer = ledgers(model.model()).ask("List").await.unwrap();
        assert_eq!(answer.value, truth);
        assert!(answer.attempts[1].text.len() < text.len() / 10);
    }
}

#[tokio::test]
async fn a_closer_or_quote_that_may_be_missing_further_up_is_not_continued() {
    let ids = json!(Vec::from_iter(0..300));
    let schema = batch_schema(json!({"by": {"type": "object"}, "note": {"type": "string"}}));
    let whole = json!({"ids": ids, "by": {"name": "Ada"}, "note": "Paid"});
    for first in [
        format!(r#"{{"ids": {ids}, "by": {{"name": "Ada", "note": "Paid"}}"#),
        format!(r#"{{"ids": {ids}, "by": {{"name": "Ada"}}, "note": "Paid}}"#),
        // This one is sound, but too short to be worth it.
        r#"{"ids": [1, 2, 3]"#.into(),
    ] {
        let model = Scripted::new([first, whole.to_string()]);
        let batches = Extractor::<Value>::with_schema(model, Schema::new(schema.clone()).unwrap());
        let answer = batches.ask("List").await.unwrap();
        assert_eq!(
            (&answer.value, answer.attempts[1].follow_up),
            (&whole, None)
        );
    }
}
