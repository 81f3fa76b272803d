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

/// Checks each case, and counts the open ones that gave their value and those that did not.
fn check(lines: &str) -> (usize, usize) {
    let (mut given, mut declined) = (0, 0);
    for case in cases(lines) {
        let (id, (expectation, expected)) = (
            &case["id"],
            case["expect"].as_object().unwrap().iter().next().unwrap(),
        );
        match (expectation.as_str(), outcome(&case)) {
            ("value" | "value_or_error", Ok(value)) => {
                assert!(
                    jsonschema::is_valid(&json!({"const": expected}), &value),
                    "{id} gave {value}"
                );
                given += usize::from(expectation != "value");
            }
            ("value_or_error", Err(_)) => declined += 1,
            ("error", Err(kind)) => assert!(
                expected != "truncated" || kind == ErrorKind::Truncated,
                "{id} is {kind}"
            ),
            (_, outcome) => panic!("{id} gave {outcome:?}"),
        }
    }
    (given, declined)
}

#[test]
fn hard_replies_give_the_right_value_or_none() {
    let (given, declined) = check(include_str!("../data/replies.jsonl"));
    assert!(
        given >= declined && given > 0,
        "{given} given, {declined} declined"
    );
}

#[test]
fn a_real_models_replies_give_the_right_value_or_none() {
    let lines = include_str!("../data/model-replies.jsonl");
    let labelled: Vec<&str> = lines
        .lines()
        .filter(|line| line.contains(r#""expect""#))
        .collect();
    assert!(!labelled.is_empty());
    check(&labelled.join("\n"));
}
