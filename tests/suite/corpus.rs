//! Hard replies, and a real model's, cut at every byte.

use futures::executor::block_on;
use futures::stream;
use jsondrip::ErrorKind;
use serde_json::{Value, json};

use crate::reader;

pub fn cases(lines: &str) -> impl Iterator<Item = Value> {
    lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
}

/// The value or the kind of error, which is the same wherever the reply is cut.
fn outcome(case: &Value) -> Result<Value, ErrorKind> {
    let (reader, reply) = (
        reader(case.get("schema").cloned().unwrap_or(json!(true))),
        case["input"].as_str().unwrap(),
    );
    let whole = reader.read_str(reply).map_err(|error| error.kind());
    let in_two =
        (1..reply.len()).map(|cut| Vec::from(<[&[u8]; 2]>::from(reply.as_bytes().split_at(cut))));
    for chunks in in_two.chain([reply.as_bytes().chunks(1).collect()]) {
        let streamed = block_on(reader.read_text(stream::iter(&chunks)).finish());
        let streamed = streamed
            .map(|answer| answer.value)
            .map_err(|error| error.kind());
        assert_eq!(streamed, whole, "{} cut at {}", case["id"], chunks[0].len());
    }
    whole
}

/// Checks each case, and gives the id and the error's kind of each that is refused.
fn check(lines: &str) -> String {
    let mut refusals = String::new();
    for case in cases(lines).filter(|case| case.get("expect").is_some()) {
        let (id, (expectation, expected)) = (
            case["id"].as_str().unwrap(),
            case["expect"].as_object().unwrap().iter().next().unwrap(),
        );
        match (expectation.as_str(), outcome(&case)) {
            ("value" | "value_or_error", Ok(value)) => assert!(
                jsonschema::is_valid(&json!({"const": expected}), &value),
                "{id} gave {value}"
            ),
            ("value_or_error", Err(kind)) => refusals += &format!("{id}: declined, {kind}\n"),
            ("error", Err(kind)) => {
                assert!(
                    expected != "truncated" || kind == ErrorKind::Truncated,
                    "{id} is {kind}"
                );
                refusals += &format!("{id}: {kind}\n");
            }
            (_, outcome) => panic!("{id} gave {outcome:?}"),
        }
    }
    refusals
}

// The snapshots pin which open cases are declined, and the kind of every error.

#[test]
fn hard_replies_give_the_right_value_or_none() {
    insta::assert_snapshot!("replies", check(include_str!("../data/replies.jsonl")));
}

#[test]
fn reported_replies_give_the_right_value_or_none() {
    insta::assert_snapshot!("reports", check(include_str!("../data/reports.jsonl")));
}

#[test]
fn a_real_models_replies_give_the_right_value_or_none() {
    insta::assert_snapshot!("model", check(include_str!("../data/model-replies.jsonl")));
}
