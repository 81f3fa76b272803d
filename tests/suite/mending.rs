//! Asking only for the values that are wrong.

use futures::StreamExt;
use jsondrip::{
    Change, Event, Extractor, FollowUpKind, Item, Mode, Problem, Protocol, ProviderError,
    RepairKind, Schema, Scripted, Snapshot,
};
use serde_json::{Value, json};

use crate::support::bodies::{calls, says};
use crate::support::promises::patches_rebuild;
use crate::support::server::Server;
use crate::support::simulated::{Asked, Writer, ledger, ledger_schema};

fn truth(rows: usize) -> Value {
    ledger(rows, &mut fastrand::Rng::with_seed(1))
}

fn with_bad_rows(truth: &Value, rows: impl IntoIterator<Item = usize>) -> Value {
    let mut wrong = truth.clone();
    rows.into_iter()
        .for_each(|row| wrong["rows"][row]["state"] = "pending".into());
    wrong
}

fn ledgers(model: impl jsondrip::Model) -> Extractor<Value> {
    Extractor::with_schema(model, ledger_schema())
}

/// A model that gives `first`, and after that the right reply to what it is asked.
fn wrong_at_first(truth: &Value, first: Value) -> Writer {
    let mut first = Some(first);
    Writer {
        mischief: Box::new(move |_, reply, _| first.take().unwrap_or(reply).to_string()),
        ..Writer::new(truth, 0)
    }
}

/// The places of the second request, if that was a follow-up, and its keys.
async fn asked_after(schema: Value, first: &str) -> Option<(Vec<String>, Vec<String>)> {
    let model = Scripted::new([first, "No."]);
    let extractor = Extractor::<Value>::with_schema(model.clone(), Schema::new(schema).unwrap());
    let error = extractor.attempts(2).ask("Go").await.unwrap_err();
    match Asked::read(&model.requests()[1].messages.last().unwrap().text()) {
        Asked::Whole => None,
        Asked::Places { keys, .. } => Some((error.attempts()[1].places.clone(), keys)),
    }
}

#[tokio::test]
async fn every_protocol_and_mode_is_asked_for_the_place_and_keeps_its_earlier_turns() {
    let truth = truth(3);
    let (first, fix) = (
        with_bad_rows(&truth, [1]).to_string(),
        json!({"rows.1.state": truth["rows"][1]["state"]}).to_string(),
    );
    for &protocol in Protocol::ALL {
        for mode in [
            Mode::Auto,
            Mode::Native,
            Mode::Json,
            Mode::Tool,
            Mode::Prompt,
        ] {
            let body = |name, text| {
                if mode == Mode::Tool {
                    calls(protocol, &[(name, text)])
                } else {
                    says(protocol, text)
                }
            };
            let server = Server::playing([body("Ledger", &first), body("corrections", &fix)]).await;
            let answer = ledgers(server.provider(protocol))
                .mode(mode)
                .ask("List them")
                .await
                .unwrap();
            assert_eq!(answer.value, truth);
            assert_eq!(
                answer.clean_history.last().unwrap().text(),
                truth.to_string()
            );
            assert_eq!(
                (answer.clean_history.len(), answer.attempts[1].mode),
                (2, answer.attempts[0].mode)
            );

            let requests = server.take_requests();
            let key = ["messages", "input", "contents"]
                .into_iter()
                .find(|key| requests[0].body[key].is_array())
                .unwrap();
            let [before, after] = [0, 1].map(|index| requests[index].body[key].as_array().unwrap());
            assert!(
                after.starts_with(before) && after.len() == before.len() + 2,
                "{protocol:?} {mode:?}"
            );
            let has_schema = requests[1]
                .body
                .to_string()
                .replace('\\', "")
                .contains(r#""properties":{"rows.1.state""#);
            assert_eq!(
                has_schema,
                !matches!(mode, Mode::Json | Mode::Prompt),
                "{protocol:?} {mode:?}"
            );
            if (protocol, mode) == (Protocol::OpenAiChat, Mode::Native) {
                insta::assert_snapshot!(format!(
                    "{}\n\n{:#}",
                    after[2]["content"].as_str().unwrap(),
                    requests[1].body["response_format"]
                ));
            }
        }
    }
}

#[tokio::test]
async fn hundreds_of_places_are_mended_at_once_and_reported() {
    let truth = truth(900);
    let model = wrong_at_first(&truth, with_bad_rows(&truth, (0..900).step_by(2))).model();
    let answer = ledgers(model).ask("List them").await.unwrap();
    assert_eq!(answer.value, truth);
    let [first, mend] = &answer.attempts[..] else {
        panic!()
    };
    assert!(!first.stopped_early);
    assert_eq!(
        (mend.follow_up, mend.places.len(), mend.changes.len()),
        (Some(FollowUpKind::Mend), 450, 450)
    );
    let Change::Value {
        path,
        before: Some(before),
        after: Some(after),
    } = &mend.changes[1]
    else {
        panic!()
    };
    assert_eq!(
        (&**path, json!(before), json!(after)),
        (
            "/rows/2/state",
            json!("pending"),
            truth["rows"][2]["state"].clone()
        )
    );
}

#[tokio::test]
async fn places_are_found_under_unions_maps_and_dotted_keys_or_the_model_is_asked_afresh() {
    let long = "x".repeat(300);
    let variant = |tag: &str| json!({"properties": {"tag": {"const": tag}, "size": {"type": "integer"}}, "required": ["tag", "size"], "type": "object"});
    let schema = json!({"type": "object", "required": ["text"], "properties": {
        "text": {"type": "string"},
        "shape": {"oneOf": [variant("box"), variant("disc")]},
        "counts": {"type": "object", "additionalProperties": {"type": "integer"}},
        "a.b": {"type": "integer"},
        "a": {"type": "object", "properties": {"b": {"type": "integer"}}, "required": ["b"], "additionalProperties": false},
        "tied": {"type": "object", "properties": {"from": {"type": "integer"}}, "dependentRequired": {"from": ["to"]}},
        "child": {"$ref": "#"},
    }});
    let cases: [(&str, &[&str], &[&str]); 8] = [
        (
            r#""shape": {"tag": "box", "size": "big"}"#,
            &["/shape/size"],
            &["shape.size"],
        ),
        (
            r#""shape": {"tag": "cone", "size": 1}"#,
            &["/shape"],
            &["shape"],
        ),
        (
            r#""counts": {"a b/c": "x", "d.e": "y"}"#,
            &["/counts/a b~1c", "/counts/d.e"],
            &["counts.a_b_c", "counts.d_e"],
        ),
        (r#""a.b": "x""#, &["/a.b"], &["a.b"]),
        (r#""a": {}"#, &["/a/b"], &["a.b"]),
        (r#""a": {"b": 1, "c": 2}"#, &["/a"], &["a"]),
        (r#""tied": {"from": "x", "to": 2}"#, &["/tied"], &["tied"]),
        (
            r#""child": {"text": "", "child": 7}"#,
            &["/child/child"],
            &["child.child"],
        ),
    ];
    for (members, places, keys) in cases {
        let asked = asked_after(
            schema.clone(),
            &format!(r#"{{"text": "{long}", {members}}}"#),
        )
        .await;
        assert_eq!(
            asked.map(|asked| json!(asked)),
            Some(json!([places, keys])),
            "{members}"
        );
    }
    for first in [
        // The fault is most of the answer.
        format!(r#"{{"text": "", "a.b": "{long}"}}"#),
        // One name would stand for two values.
        format!(r#"{{"text": "{long}", "a.b": "x", "a": {{"b": "y"}}}}"#),
        format!(r#"{{"text": "{long}", "a.b": 1, "a": {{"b": "y"}}}}"#),
        // It would not have been the answer, even if it were valid.
        format!(r#"{{"text": "other", "a.b": "y"}} or {{"text": "{long}", "a.b": "x"}}"#),
        format!(r#"{{"text": "{long}", "a.b": "x"}}, "a": {{"b": 1}}}}"#),
        format!(r#"{{"text": "{long}", "a.b": "x", "a.b": 1}}"#),
    ] {
        assert_eq!(asked_after(schema.clone(), &first).await, None, "{first}");
    }
}

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Line {
    name: String,
    qty: u32,
    #[serde(default)]
    #[schemars(email)]
    buyer: String,
}

fn lines(count: u64, qty: impl Fn(u64) -> u64) -> String {
    json!(
        (0..count)
            .map(|index| json!({"name": format!("hinge number {index}"), "qty": qty(index)}))
            .collect::<Vec<_>>()
    )
    .to_string()
}

#[tokio::test]
async fn every_row_that_does_not_fit_its_type_is_a_place() {
    let first = lines(100, |index| {
        if [0, 40, 41, 99].contains(&index) {
            1 << 40
        } else {
            1
        }
    });
    let model = Scripted::new([
        &first,
        r#"{"0.qty": 1, "40.qty": 1, "[41].qty": 1, "99.qty": "1"}"#,
    ]);
    let answer = Extractor::<Vec<Line>>::new(model)
        .ask("List")
        .await
        .unwrap();
    assert_eq!(
        answer.attempts[1].places,
        ["/0/qty", "/40/qty", "/41/qty", "/99/qty"]
    );
    assert_eq!(answer.document.to_string(), lines(100, |_| 1));
}

#[tokio::test]
async fn a_check_has_its_whole_row_mended_and_may_have_an_item_removed() {
    let fix = r#"{"1": {"name": "hinge number 1", "qty": 7}, "3": null}"#;
    let extractor = Extractor::<Vec<Line>>::new(Scripted::new([&lines(8, |index| index), fix]))
        .check(|lines| {
            let problem = |(index, line): (usize, &Line)| match line.qty {
                1 => Some(Problem::new(format!("/{index}/qty"), "Order more.")),
                3 => Some(Problem::new(format!("/{index}"), "Remove it.")),
                _ => None,
            };
            let problems: Vec<_> = lines.iter().enumerate().filter_map(problem).collect();
            if problems.is_empty() {
                Ok(())
            } else {
                Err(problems)
            }
        });
    let answer = extractor.ask("List").await.unwrap();
    assert_eq!(answer.attempts[1].places, ["/1", "/3"]);
    assert_eq!(
        answer.value.iter().map(|line| line.qty).collect::<Vec<_>>(),
        [0, 7, 2, 4, 5, 6, 7]
    );
}

#[tokio::test]
async fn an_optional_member_can_be_left_out_and_earlier_repairs_are_still_listed() {
    let first = r#"{name: "a brass hinge, two inches wide", "qty": "2", "buyer": "unknown"}"#;
    let answer = Extractor::<Line>::new(Scripted::new([first, r#"{"buyer": null}"#]))
        .ask("Read")
        .await
        .unwrap();
    assert_eq!(
        answer.document.to_string(),
        r#"{"name":"a brass hinge, two inches wide","qty":2}"#
    );
    let repairs: Vec<_> = answer
        .document
        .repairs()
        .iter()
        .map(|repair| repair.kind)
        .collect();
    assert_eq!(repairs, [RepairKind::BareKey, RepairKind::StringToNumber]);
}

#[tokio::test]
async fn a_whole_answer_is_taken_but_the_place_alone_in_its_shape_is_not() {
    let truth = truth(20);
    let (first, mut other, mut one_row) =
        (with_bad_rows(&truth, [7]), truth.clone(), truth.clone());
    other["title"] = "Another".into();
    one_row["rows"] = json!([truth["rows"][7]]);
    let answer = ledgers(Scripted::new([&first, &other].map(Value::to_string)))
        .ask("List")
        .await
        .unwrap();
    assert_eq!(answer.value, other);

    let model = Scripted::new([&first, &one_row, &truth].map(Value::to_string));
    let answer = ledgers(model.clone()).ask("List").await.unwrap();
    assert_eq!(
        (&answer.value, answer.attempts[2].follow_up),
        (&truth, None)
    );
    let requests = model.requests();
    assert!(requests[2].messages.starts_with(&requests[1].messages));
    assert!(
        requests[2].messages[4]
            .text()
            .contains("Write the whole answer again")
    );
}

#[tokio::test]
async fn a_mend_that_gets_somewhere_is_followed_by_another() {
    let truth = truth(20);
    let state = |row: usize| {
        json!({format!("rows.{row}.state"): truth["rows"][row]["state"], "title": "Changed"})
            .to_string()
    };
    let model = Scripted::new([
        with_bad_rows(&truth, [3, 9]).to_string(),
        state(3),
        state(9),
    ]);
    let answer = ledgers(model).ask("List").await.unwrap();
    assert_eq!(
        (&answer.value, &answer.attempts[2].places[..]),
        (&truth, &["/rows/9/state".to_owned()][..])
    );
}

#[tokio::test]
async fn a_mend_that_the_server_turns_down_is_asked_afresh() {
    let truth = truth(20);
    let model = Scripted::new([with_bad_rows(&truth, [3]).to_string()])
        .then_fail(
            ProviderError::from_response(400, "the prompt has too many tokens for the context")
                .into(),
        )
        .then(crate::support::simulated::deltas(
            &truth.to_string(),
            crate::support::simulated::End::Stop,
        ));
    let answer = ledgers(model.clone()).ask("List").await.unwrap();
    assert_eq!((&answer.value, answer.attempts.len()), (&truth, 2));
    assert_eq!(model.requests()[2].messages.len(), 3);
}

#[tokio::test]
async fn a_live_view_keeps_what_it_has_and_only_the_place_is_patched() {
    let truth = truth(20);
    let mut events = ledgers(wrong_at_first(&truth, with_bad_rows(&truth, [4])).model())
        .stream("List")
        .events();
    let (mut held, mut shown_before) = (Vec::<(Snapshot, String)>::new(), 0);
    while let Some(event) = events.next().await {
        match event {
            Event::Partial(partial) => {
                held.push((partial.clone().into_snapshot(), partial.to_string()))
            }
            Event::FollowUp(follow_up) => {
                assert_eq!(
                    (follow_up.attempt, follow_up.kind, &*follow_up.places[0]),
                    (1, FollowUpKind::Mend, "/rows/4/state")
                );
                shown_before = held.len();
            }
            Event::Retry(retry) => panic!("{retry:?}"),
            _ => {}
        }
    }
    patches_rebuild(&held, String::new);
    let [(before, _), (after, _)] = &held[shown_before - 1..] else {
        panic!()
    };
    let replace =
        json!({"op": "replace", "path": "/rows/4/state", "value": truth["rows"][4]["state"]});
    assert_eq!(
        json!(after.patches_since(before)),
        json!([replace, {"op": "done", "path": "/rows/4/state"}])
    );
}

#[tokio::test]
async fn items_come_once_each_in_turn_or_with_their_indexes() {
    let truth = truth(6);
    let items = || {
        ledgers(wrong_at_first(&truth, with_bad_rows(&truth, [1, 4])).model())
            .stream("List")
            .items::<Value>("/rows")
    };
    let in_turn: Vec<_> = items().map(Result::unwrap).collect().await;
    assert_eq!(
        in_turn,
        (0..6)
            .map(|row| Item::Ready(truth["rows"][row].clone()))
            .collect::<Vec<_>>()
    );
    let indexed: Vec<_> = items().indexed().map(Result::unwrap).collect().await;
    assert_eq!(
        indexed,
        [0, 2, 3, 5, 1, 4].map(|row| Item::Ready((row, truth["rows"][row].clone())))
    );
}

#[tokio::test]
async fn a_failure_gives_the_good_rows_apart_from_the_bad() {
    let truth = truth(6);
    let extractor = || {
        ledgers(Scripted::new([
            &with_bad_rows(&truth, [2]).to_string(),
            "Sorry.",
            "Sorry.",
        ]))
    };
    let kept = extractor()
        .ask("List")
        .await
        .unwrap_err()
        .items::<Value>("/rows")
        .unwrap();
    assert_eq!(
        kept.valid,
        [0, 1, 3, 4, 5].map(|row| (row, truth["rows"][row].clone()))
    );
    assert_eq!(
        (
            kept.invalid[0].0,
            kept.invalid.len(),
            kept.unfinished,
            kept.is_whole
        ),
        (2, 1, None, true)
    );

    let items: Vec<bool> = extractor()
        .attempts(2)
        .stream("List")
        .items::<Value>("/rows")
        .map(|item| item.is_ok())
        .collect()
        .await;
    assert_eq!(items, [true, true, false, true, true, true, false]);
}

#[tokio::test]
async fn a_reply_is_stopped_only_if_it_is_doomed_or_wrong_in_nearly_every_row() {
    let truth = truth(200);
    let is_stopped = async |first: Value| {
        let answer = ledgers(wrong_at_first(&truth, first).model())
            .ask("List")
            .await
            .unwrap();
        assert_eq!(answer.value, truth);
        answer.attempts[0].stopped_early
    };
    assert!(!is_stopped(with_bad_rows(&truth, [0, 1, 2, 90])).await);
    assert!(is_stopped(with_bad_rows(&truth, 0..200)).await);
    assert!(is_stopped(json!({"title": truth["rows"]})).await);
}

#[tokio::test]
async fn a_mend_that_runs_on_is_stopped_but_a_whole_answer_is_read_to_its_end() {
    let truth = truth(20);
    let first = with_bad_rows(&truth, [1]).to_string();
    let endless = format!(r#"{{"rows.1.state": [{}"#, r#""open", "#.repeat(100_000));
    let replies = [first.clone(), endless, truth.to_string()];
    let answer = ledgers(Scripted::new(replies)).ask("List").await.unwrap();
    let mend = &answer.attempts[1];
    assert!(mend.stopped_early && mend.text.len() < 6 * first.len());
    assert_eq!(answer.value, truth);

    let indented = format!("{truth:#}").replace("  ", "    ");
    let answer = ledgers(Scripted::new([first, indented]))
        .ask("List")
        .await
        .unwrap();
    assert_eq!((answer.attempts.len(), &answer.value), (2, &truth));
}

#[tokio::test]
async fn json_lines_are_watched_and_mended() {
    let rows = |count, qty: fn(u64) -> &'static str| {
        (0..count)
            .map(|index| {
                format!(
                    "{{\"name\": \"hinge number {index}\", \"qty\": {}}}\n",
                    qty(index)
                )
            })
            .collect::<String>()
    };
    let model = Scripted::new([
        &rows(40, |index| if index == 2 { "-1" } else { "1" }),
        r#"{"2.qty": 1}"#,
    ]);
    let answer = Extractor::<Vec<Line>>::new(model)
        .ask("List")
        .await
        .unwrap();
    assert_eq!(answer.document.to_string(), lines(40, |_| 1));
    assert_eq!(answer.attempts[0].fault_at, Some(rows(3, |_| "1").len()));

    let model = Scripted::new([rows(400, |_| "-1"), rows(2, |_| "1")]);
    let answer = Extractor::<Vec<Line>>::new(model)
        .ask("List")
        .await
        .unwrap();
    assert!(answer.attempts[0].stopped_early && answer.attempts[0].problems[1].path == "/1/qty");
}

#[tokio::test]
async fn a_shorter_list_is_a_whole_answer_only_with_every_row_that_was_right() {
    let truth = truth(2);
    let (mut first, mut one_row) = (truth.clone(), truth.clone());
    first["rows"][1]["extra"] = 1.into();
    one_row["rows"] = json!([truth["rows"][1]]);
    assert!(
        ledgers(Scripted::new(
            [first, one_row].map(|reply| reply.to_string())
        ))
        .attempts(2)
        .ask("List")
        .await
        .is_err()
    );
}
