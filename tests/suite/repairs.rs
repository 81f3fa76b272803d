//! Each repair, coercion and refusal.

use std::collections::BTreeMap;

use jsondrip::{ErrorKind, Options, RepairKind, from_str};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{messages, reader};

#[test]
fn every_row_of_the_manual_holds() {
    let manual = include_str!("../../docs/repairs.md");
    let (plain, rest) = manual.split_once("```json").unwrap();
    let (order, with_schema) = rest.split_once("```").unwrap();
    let mut shown = Vec::new();
    for (part, schema) in [
        (plain, json!(true)),
        (with_schema, serde_json::from_str(order).unwrap()),
    ] {
        for row in part
            .lines()
            .filter(|line| line.starts_with('|') && line.contains('`'))
        {
            let cells: Vec<&str> = row
                .split('|')
                .map(|cell| cell.trim().trim_matches('`'))
                .collect();
            let ["", kind, reply, expected, ""] = cells[..] else {
                panic!("{row}")
            };
            let reply = reply
                .replace('⏎', "\n")
                .replace('ˋ', "`")
                .replace('␣', "\u{A0}");
            let reader = reader(match kind {
                "json_lines" => json!({"type": "array", "items": schema}),
                "bare_member" => schema["properties"]["order_state"].clone(),
                _ => schema.clone(),
            });
            match reader.read_document(&reply) {
                Ok((_, document)) => {
                    assert_eq!(document.to_string(), expected, "{row}");
                    let mut kinds: Vec<&str> = document
                        .repairs()
                        .iter()
                        .map(|repair| repair.kind.as_str())
                        .collect();
                    kinds.dedup();
                    assert_eq!(kinds.join("`, `"), kind, "{row}");
                    shown.extend(kinds);
                    let strictly = reader
                        .options(Options::new().strict(true))
                        .read_document(&reply);
                    assert!(
                        strictly.is_err()
                            || strictly.is_ok_and(|(_, same)| same.repairs().is_empty()),
                        "{row}"
                    );
                }
                Err(error) => assert_eq!(
                    (error.kind().as_str(), error.problems().len()),
                    (expected, 1),
                    "{row}"
                ),
            }
        }
    }
    assert_eq!(
        RepairKind::ALL
            .iter()
            .find(|kind| !shown.contains(&kind.as_str())),
        None
    );
}

#[test]
fn each_change_is_listed_with_its_place() {
    let schema =
        json!({"properties": {"lines": {"items": {"properties": {"qty": {"type": "integer"}}}}}});
    let (_, document) = reader(schema)
        .read_document("Voilà:\n{\"é\": 1, lines: [{\"qty\": \"2\"},]}")
        .unwrap();
    assert_eq!(
        document
            .repairs()
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>(),
        [
            "surrounding_text at line 1, column 1",
            "bare_key at line 2, column 10",
            "trailing_comma at line 2, column 30",
            "string_to_number at /lines/0/qty",
        ]
    );
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Size {
    /// A documented member makes schemars write `oneOf`.
    ExtraLarge,
    Small,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Delivery {
    Post { days: u8 },
    PickUp { shop: u32 },
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Order {
    size: Option<Size>,
    #[serde(flatten)]
    delivery: Delivery,
    #[serde(default)]
    prices: BTreeMap<String, f64>,
    then: Option<Box<Order>>,
}

#[test]
fn coercions_reach_through_the_shapes_of_rust_types() {
    let reply = r#"{"Size": "Extra Large", "kind": "Pick-Up", "shop": "7", "prices": {"Net": "1.5"},
        "then": {"kind": "post", "days": 2.0}}"#;
    let then = Order {
        size: None,
        delivery: Delivery::Post { days: 2 },
        prices: BTreeMap::new(),
        then: None,
    };
    let order = Order {
        size: Some(Size::ExtraLarge),
        delivery: Delivery::PickUp { shop: 7 },
        prices: [("Net".into(), 1.5)].into(),
        then: Some(then.into()),
    };
    assert_eq!(from_str::<Order>(reply).unwrap(), order);
}

#[test]
fn a_value_with_two_readings_is_not_coerced() {
    let either = reader(
        json!({"properties": {"a": {"type": ["string", "integer"]}, "b": {"enum": ["ab_c", "AB C"]}}}),
    );
    assert_eq!(either.read_str(r#"{"a": "5"}"#).unwrap(), json!({"a": "5"}));
    assert_eq!(
        either.read_str(r#"{"b": "ab-c"}"#).unwrap_err().kind(),
        ErrorKind::Invalid
    );
    assert_eq!(
        from_str::<Vec<Vec<u8>>>("[1, 2]").unwrap_err().kind(),
        ErrorKind::Invalid
    );
    assert_eq!(
        from_str::<Vec<String>>(r#"{"error": "cannot read"}"#)
            .unwrap_err()
            .kind(),
        ErrorKind::Invalid
    );
}

#[test]
fn the_schema_picks_the_answer_among_documents() {
    let reply = r#"For {"task": "ship"} I chose {"kind": "post", "days": 2}, that is, {"days": 2, "kind": "post"}."#;
    assert_eq!(
        from_str::<Delivery>(reply).unwrap(),
        Delivery::Post { days: 2 }
    );
}

#[test]
fn problems_are_instructions_that_name_their_place() {
    let schema = json!({
        "type": "object", "required": ["id"], "additionalProperties": false,
        "properties": {
            "id": {}, "category": {"enum": ["refund", "question", "other"]},
            "to": {"format": "email"}, "on": {"format": "date"},
            "lines": {"items": {"properties": {"qty": {"type": "integer", "maximum": 9}}}},
        },
    });
    let reply = r#"{"category": "angry", "to": "Al", "on": "2027-02-30", "lines": [{"qty": 10}, {"qty": "x"}], "x": 1}"#;
    let error = reader(schema).read_str(reply).unwrap_err();
    let mut found = messages(&error);
    found.sort_unstable();
    assert_eq!(
        found,
        [
            r#"Add "id"."#,
            r#"Change "category" to one of "refund", "question", "other"."#,
            r#"Change "lines[0].qty" to at most 9."#,
            r#"Change "lines[1].qty" to a whole number."#,
            r#"Change "on" to a date as YYYY-MM-DD."#,
            r#"Change "to" to an email address."#,
            r#"Remove "x"."#,
        ]
    );
    assert!(
        error
            .problems()
            .iter()
            .any(|problem| problem.path == "/lines/1/qty")
    );
    assert_eq!(
        (error.text(), error.partial().get("x").is_some()),
        (reply, true)
    );
}

#[test]
fn a_number_that_its_type_cannot_hold_is_a_problem_too() {
    let error = from_str::<Delivery>(r#"{"kind": "pick_up", "shop": 4294967296}"#).unwrap_err();
    assert_eq!(
        (error.kind(), error.problems().len()),
        (ErrorKind::Invalid, 1)
    );
    let error = from_str::<Vec<u64>>("[1, 18446744073709551616]").unwrap_err();
    assert_eq!(error.problems()[0].path, "/1");
    assert_eq!(
        from_str::<Value>("[9007199254740993]").unwrap(),
        json!([9_007_199_254_740_993_u64])
    );
}
