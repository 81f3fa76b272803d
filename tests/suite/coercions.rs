//! Where each coercion stops.

use serde_json::{Value, json};

use crate::support::promises::watching_raises_no_false_alarm;

/// Each reply gives its value, or is refused if that is `None`, and watching agrees.
fn check(schema: Value, cases: &[(&str, Option<Value>)]) {
    let compiled = jsondrip::Schema::new(schema.clone()).unwrap();
    for (reply, expected) in cases {
        assert_eq!(
            &crate::reader(schema.clone()).read_str(reply).ok(),
            expected,
            "{reply}"
        );
        let bytes: Vec<&[u8]> = reply.as_bytes().chunks(1).collect();
        watching_raises_no_false_alarm(&compiled, jsondrip::Options::new(), &bytes);
    }
}

#[test]
fn null_is_absent_only_where_it_is_optional_and_not_allowed() {
    let properties = json!({"a": {"type": "integer"}, "b": {"type": "string"}, "c": {"type": ["string", "null"]}});
    check(
        json!({"properties": properties, "required": ["a"], "maxProperties": 2}),
        &[
            (
                r#"{"a": 1, "b": null, "c": null}"#,
                Some(json!({"a": 1, "c": null})),
            ),
            (r#"{"a": null}"#, None),
        ],
    );
}

#[test]
fn a_number_becomes_a_string_only_with_the_characters_that_were_written() {
    check(
        json!({"type": "array", "items": {"type": "string"}}),
        &[
            (
                "[1.10, -0, 12345678901234567890123]",
                Some(json!(["1.10", "-0", "12345678901234567890123"])),
            ),
            ("[1, 0x1F]", None),
            ("[1, .5]", None),
            ("[1, true]", None),
        ],
    );
    let rows = json!({"type": "array", "items": {"properties": {"tel": {"type": "string"}}}});
    check(rows, &[("{\"tel\": 1}\n{\"tel\": +4915}", None)]);
}

#[test]
fn only_one_word_or_a_member_is_made_a_list() {
    let list = |items: Value| json!({"type": "array", "items": items});
    check(
        list(json!({"type": "string"})),
        &[
            (r#""pottery""#, Some(json!(["pottery"]))),
            (r#""keine Angabe""#, None),
            (r#""没有找到标签""#, None),
            (r#""ไม่ระบุ""#, None),
            (r#""N/A""#, None),
            (r#""—""#, None),
        ],
    );
    check(
        list(json!({"enum": ["in transit", "已完成"]})),
        &[
            (r#""In transit""#, Some(json!(["in transit"]))),
            (r#""已完成""#, Some(json!(["已完成"]))),
        ],
    );
}

#[test]
fn a_wrapper_is_dropped_only_if_its_key_cannot_matter() {
    let names = json!({"title": "GuestNames", "type": "array", "items": {"type": "string"}});
    check(
        names,
        &[
            (r#"{"Results": ["Al"]}"#, Some(json!(["Al"]))),
            (r#"{"guest_names": ["Al"]}"#, Some(json!(["Al"]))),
            (r#"{"items": "[\"Al\"]"}"#, Some(json!(["Al"]))),
            (r#"{"Fehler": ["unlesbar"]}"#, None),
            (r#"{"Fehler": "[\"unlesbar\"]"}"#, None),
            (r#"{"Fehler": []}"#, None),
        ],
    );
    let row = json!({"type": "object", "properties": {"message": {"type": "string"}}, "additionalProperties": false});
    check(
        json!({"properties": {"row": row}}),
        &[
            (r#"{"row": {"erreur": {"message": "a"}}}"#, None),
            (
                r#"{"row": {"text": "{\"message\": \"a\"}"}}"#,
                Some(json!({"row": {"message": "a"}})),
            ),
            (r#"{"row": {"error": {"message": "a"}}}"#, None),
        ],
    );
    let variant = |key: &str| json!({"type": "object", "properties": {key: {}}, "required": [key], "additionalProperties": false});
    check(
        json!({"oneOf": [variant("Is"), variant("Has")]}),
        &[
            (r#"{"result": {"Is": 1}}"#, Some(json!({"Is": 1}))),
            (r#"{"Not": {"Is": 1}}"#, None),
        ],
    );
}

#[test]
fn case_is_kept_in_a_short_name_and_a_key_has_one_spelling() {
    check(
        json!({"properties": {"unit": {"enum": ["mW", "kWh"]}, "x": {}, "qty": {}}}),
        &[
            (r#"{"unit": "KWH"}"#, Some(json!({"unit": "kWh"}))),
            (r#"{"unit": " mW"}"#, Some(json!({"unit": "mW"}))),
            (r#"{"unit": "MW"}"#, None),
            (r#"{"qty": 1, "X": 2}"#, None),
            (r#"{"x": 1, "X": 2}"#, Some(json!({"x": 1, "X": 2}))),
            (r#"{"qty": 1, "Qty": 2}"#, None),
            (r#"{"qty": 1, "Qty": 1}"#, Some(json!({"qty": 1, "Qty": 1}))),
        ],
    );
}

#[test]
fn a_call_written_as_text_gives_its_arguments_and_never_its_name() {
    let properties =
        json!({"name": {"type": "string", "maxLength": 4}, "age": {"type": "integer"}});
    let person = json!({"type": "object", "properties": properties, "required": ["name"]});
    let ilse = || Some(json!({"name": "Ilse"}));
    check(
        person.clone(),
        &[
            (
                r#"{"name": "save_person", "arguments": {"name": "Ilse"}}"#,
                ilse(),
            ),
            (
                r#"{"parameters": "{\"name\": \"Ilse\"}", "name": "save", "why": "asked"}"#,
                ilse(),
            ),
            (
                r#"[{"id": "1", "type": "function", "function": {"name": "save", "arguments": {"name": "Ilse"}}}]"#,
                ilse(),
            ),
            (
                r#"{"tool_call": {"name": "save", "args": {"name": "Ilse"}}}"#,
                ilse(),
            ),
            (r#"{"name": "save", "arguments": "{\"name\": \"Il"}"#, None),
            (r#"{"name": "save", "arguments": {}}"#, None),
            (
                r#"{"name": "Al", "age": 3, "parameters": {"name": "x"}}"#,
                Some(json!({"name": "Al", "age": 3, "parameters": {"name": "x"}})),
            ),
        ],
    );
    check(
        json!({"type": "array", "items": person}),
        &[
            (
                r#"[{"name": "Al"}, {"name": "save_person", "arguments": {"name": "Ilse"}}]"#,
                Some(json!([{"name": "Al"}, {"name": "Ilse"}])),
            ),
            (
                r#"{"name": "save", "arguments": {"name": "Ilse"}}"#,
                Some(json!([{"name": "Ilse"}])),
            ),
        ],
    );
    let call = json!({"name": "save", "arguments": {"name": "Ilse"}});
    for schema in [
        json!({"properties": {"name": {}, "arguments": {}}}),
        json!({"type": "object"}),
        json!({"type": "array", "items": {"type": "object"}}),
    ] {
        let expected = if schema["type"] == "array" {
            json!([call])
        } else {
            call.clone()
        };
        check(schema, &[(&expected.to_string(), Some(expected.clone()))]);
    }
}
