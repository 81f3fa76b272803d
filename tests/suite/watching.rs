//! Knowing early that a reply will be refused, and stopping it.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::executor::block_on;
use futures::stream;
use jsondrip::{ErrorKind, Extractor, Mode, Options, Protocol, Schema, Scripted};
use serde_json::{Value, json};

use crate::support::bodies::{calls, says};
use crate::support::generate::{Damage, chunks, pick, written};
use crate::support::promises::{Watched, watching_raises_no_false_alarm};
use crate::support::schemas;
use crate::support::server::{Script, Server};
use crate::{corpus, for_seeds, messages, reader};

/// The offset of the fault, which is the same however the reply is cut.
fn fault_at(schema: &Value, reply: &str) -> Option<usize> {
    let found = [1, 5, reply.len()].map(|size| {
        let outcome = block_on(
            reader(schema.clone())
                .read_text(stream::iter(reply.as_bytes().chunks(size)))
                .finish(),
        );
        outcome.map_or_else(
            |error| error.attempts()[0].fault_at,
            |answer| answer.attempts[0].fault_at,
        )
    });
    assert_eq!(found, [found[0]; 3], "{reply}");
    found[0]
}

fn ticket() -> Value {
    let tagged = |tag: &str, key: &str| json!({"properties": {"t": {"const": tag}, key: {"type": "integer"}}, "type": "object"});
    json!({
        "type": "object", "required": ["kind"], "additionalProperties": false,
        "properties": {
            "kind": {"$ref": "#/$defs/kind"},
            "count": {"allOf": [{"type": "integer"}, {"maximum": 9}]},
            "title": {"type": "string", "maxLength": 3},
            "on": {"type": "string", "format": "date"},
            "pair": {"type": "array", "prefixItems": [{"type": "boolean"}], "maxItems": 2},
            "owner": {"type": "object", "properties": {"name": {}, "age": {}}, "required": ["name"]},
            "extra": {"type": "object", "maxProperties": 1},
            "either": {"anyOf": [tagged("a", "x"), tagged("b", "y")]},
        },
        "$defs": {"kind": {"enum": ["bug", "billing"]}},
    })
}

#[test]
fn a_fault_is_flagged_at_the_first_byte_that_settles_it() {
    for marked in [
        r#"{"kind": "bl‸ue", "count": 1}"#,
        r#"{"count": "m‸any", "kind": "bug"}"#,
        r#"{"count": [‸1], "kind": "bug"}"#,
        r#"{"count": 10,‸ "kind": "bug"}"#,
        r#"{"kind": "bug", "cou_l‸d": 1}"#,
        r#"{"title": "four‸ and more", "kind": "bug"}"#,
        r#"{"on": "Monday",‸ "kind": "bug"}"#,
        r#"{"pair": [1,‸ 2], "kind": "bug"}"#,
        r#"{"pair": [true, 1, "‸x"], "kind": "bug"}"#,
        r#"{"owner": {"age": 3}‸, "kind": "bug"}"#,
        r#"{"extra": {"a": 1, "b": "‸x"}, "kind": "bug"}"#,
        r#"{"either": {"x": "no", "t": "a‸", "z": 1}, "kind": "bug"}"#,
        r#"{"type": "object", "properties": {"kind": {"enum": [‸"bug"]}}}"#,
        r#"Sure, here: {"kind": "x‸"}"#,
    ] {
        assert_eq!(
            fault_at(&ticket(), &marked.replace('‸', "")),
            marked.find('‸'),
            "{marked}"
        );
    }
}

#[test]
fn what_may_still_be_accepted_raises_no_fault() {
    for reply in [
        r#"{"Kind": "BUG", "count": "5", "pair": true}"#,
        r#"{"ticket": {"kind": "bug"}}"#,
        r#"Given {"user": 7} and [1, 2], I say {"kind": "bug"}"#,
        r#"<think>{"kind": "feature"}</think>{"kind": "bug"}"#,
        r#"{"kind": "feature"} No, wait.</think>{"kind": "bug"}"#,
        r#"{"count": 1} I mean {"kind": "bug", "count": 1}"#,
    ] {
        assert_eq!(reader(ticket()).read_str(reply).unwrap()["kind"], "bug");
        assert_eq!(fault_at(&ticket(), reply), None, "{reply}");
    }
}

#[test]
fn a_runaway_is_a_fault() {
    let blank = format!(r#"{{"kind": "bug",{}"#, " \n".repeat(5000));
    assert!(fault_at(&ticket(), &blank).is_some_and(|at| at < 1100));
    let looping = format!("{{{}", r#""kind": "bug", "count": 1, "#.repeat(500));
    assert!(fault_at(&ticket(), &looping).is_some_and(|at| at < 300));
    assert_eq!(
        fault_at(
            &json!({"type": "array"}),
            &format!(r#"["{}"]"#, " ".repeat(5000))
        ),
        None
    );
}

#[test]
fn there_is_no_false_alarm_on_generated_schemas_and_instances() {
    let mut seen = BTreeMap::<Watched, usize>::new();
    for_seeds(700, |rng| {
        let schema = Schema::new(schemas::schema(rng)).unwrap();
        for round in 0..12 {
            let instance = schemas::instance(rng, schema.json(), round % 2 == 0);
            let damage = if round % 3 == 0 {
                vec![pick(rng, &Damage::ALL[3..])]
            } else {
                Vec::new()
            };
            let reply = written(rng, &instance, &damage);
            let options = Options::new().strict(round == 1);
            *seen
                .entry(watching_raises_no_false_alarm(
                    &schema,
                    options,
                    &chunks(rng, reply.as_bytes()),
                ))
                .or_default() += 1;
        }
    });
    assert!(
        seen[&Watched::Accepted] > 2000 && seen[&Watched::Foreseen] > 1000,
        "{seen:?}"
    );
}

#[test]
fn most_of_a_real_models_invalid_replies_comes_after_the_fault() {
    let (mut all, mut not_echoes) = ((0, 0), (0, 0));
    for case in corpus::cases(include_str!("../data/model-replies.jsonl")) {
        let reply = case["input"].as_str().unwrap();
        let Some(error) = reader(case["schema"].clone())
            .read_str(reply)
            .err()
            .filter(|error| error.kind() == ErrorKind::Invalid)
        else {
            continue;
        };
        let after = reply.len() - fault_at(&case["schema"], reply).unwrap_or(reply.len());
        all = (all.0 + after, all.1 + reply.len());
        if !messages(&error)[0].contains("not the schema") {
            not_echoes = (not_echoes.0 + after, not_echoes.1 + reply.len());
        }
    }
    println!("bytes after the fault: {all:?}, and without echoes {not_echoes:?}");
    assert!(all.0 * 100 >= all.1 * 60 && not_echoes.0 * 100 >= not_echoes.1 * 35);
}

fn doomed(tokens: usize) -> String {
    json!({"kind": "feature", "owner": {"name": "word".repeat(tokens)}}).to_string()
}

#[tokio::test]
async fn a_doomed_reply_is_stopped_and_the_retry_succeeds() {
    let slow = Script {
        pause: Duration::from_millis(1),
        ..says(Protocol::OpenAiChat, &doomed(2000)).into()
    };
    let server = Server::playing([
        slow,
        says(Protocol::OpenAiChat, r#"{"kind": "bug"}"#).into(),
    ])
    .await;
    let extractor = Extractor::<Value>::with_schema(
        server.provider(Protocol::OpenAiChat),
        Schema::new(ticket()).unwrap(),
    );
    let answer = extractor
        .mode(Mode::Prompt)
        .mend(false)
        .ask("Classify")
        .await
        .unwrap();
    server.quiet().await;
    println!("events sent: {}", server.chunks_sent());
    assert!(server.chunks_sent() < 200);
    let first = &answer.attempts[0];
    assert_eq!(
        (
            first.stopped_early,
            first.fault_at,
            first.reply.usage.output
        ),
        (true, Some(10), None)
    );
    assert_eq!(
        server.take_requests()[1].body["messages"][2]["content"],
        "Your reply was stopped before its end, because it needs these changes:\n\
         - Change \"kind\" to one of \"bug\", \"billing\".\nReply with only the corrected JSON."
    );
}

#[tokio::test]
async fn a_nearly_finished_reply_the_last_attempt_and_a_switch_all_read_to_the_end() {
    let stopped = async |reply: String, grace: Option<usize>| {
        let extractor = Extractor::<Value>::with_schema(
            Scripted::new([&reply; 2]),
            Schema::new(ticket()).unwrap(),
        );
        let error = extractor
            .attempts(2)
            .mend(false)
            .early_stop(grace)
            .ask("Classify")
            .await
            .unwrap_err();
        assert_eq!(error.text(), reply);
        error
            .attempts()
            .iter()
            .map(|attempt| attempt.stopped_early)
            .collect::<Vec<_>>()
    };
    assert_eq!(stopped(doomed(200), Some(256)).await, [true, false]);
    assert_eq!(stopped(doomed(20), Some(256)).await, [false, false]);
    assert_eq!(stopped(doomed(200), None).await, [false, false]);
}

#[tokio::test]
async fn a_reply_stops_at_the_same_place_whether_or_not_its_partials_are_read() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..60 {
        let (lead, grace) = (" ".repeat(rng.usize(..600)), rng.usize(..400));
        let endless = format!(r#"{{"kind": {}"#, " ".repeat(30_000));
        let reply = lead
            + &if rng.u8(..6) == 0 {
                endless
            } else {
                doomed(500)
            };
        let ask = || {
            Extractor::<Value>::with_schema(
                Scripted::new([&reply; 2]),
                Schema::new(ticket()).unwrap(),
            )
            .attempts(2)
            .mend(false)
            .early_stop(Some(grace))
            .stream("Classify")
        };
        let mut watched = ask();
        while futures::StreamExt::next(&mut watched).await.is_some() {}
        let [watched, unwatched] = [watched.finish().await, ask().finish().await].map(|outcome| {
            let attempts = outcome.unwrap_err().attempts().to_vec();
            assert!(attempts[0].stopped_early);
            Vec::from_iter(
                attempts
                    .iter()
                    .map(|attempt| (attempt.text.len(), attempt.fault_at)),
            )
        });
        assert_eq!(watched, unwatched);
    }
}

#[tokio::test]
async fn a_fault_in_one_of_several_calls_is_placed_in_the_attempts_text() {
    #[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
    #[expect(dead_code)]
    enum Step {
        Walk { metres: u32 },
        Rest { minutes: u32 },
    }
    let (good, bad) = (
        ("Rest", r#"{"minutes": 5}"#),
        ("Walk", r#"{"metres": "far"}"#),
    );
    for made in [[bad, good, good], [good, good, bad]] {
        let server = Server::playing([calls(Protocol::OpenAiChat, &made)]).await;
        let steps = Extractor::<Vec<Step>>::new(server.provider(Protocol::OpenAiChat));
        let error = steps
            .mode(Mode::Tool)
            .attempts(1)
            .ask("Go")
            .await
            .unwrap_err();
        let attempt = &error.attempts()[0];
        assert_eq!(attempt.fault_at, attempt.text.find(r#"ar""#));
    }
}
