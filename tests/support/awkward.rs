//! Text that would make a careless parser quadratic, at any size.

use jsondrip::{Reader, Schema};
use serde::de::IgnoredAny;
use serde_json::json;

type Text = fn(usize) -> String;

fn numbered(size: usize, piece: impl Fn(usize) -> String) -> String {
    let mut text = String::new();
    (0..)
        .map_while(|index| (text.len() < size).then(|| text += &piece(index)))
        .count();
    text
}

pub const TEXTS: [(&str, Text); 11] = [
    ("braces in prose", |size| {
        "see { and ".repeat(size / 10) + r#"{"a": [1]}"#
    }),
    ("citations in prose", |size| {
        "as in [1] ".repeat(size / 10) + r#"{"a": [1]}"#
    }),
    ("inner quotes", |size| {
        format!(
            r#"{{"a": [], "b": "{}"}}"#,
            r#"say "hi" ,"#.repeat(size / 10)
        )
    }),
    ("repeated keys", |size| {
        format!(r#"{{{}"a": [1]}}"#, r#""a": [1], "#.repeat(size / 10))
    }),
    ("conflicting keys", |size| {
        format!(
            r#"{{{}"a": [1]}}"#,
            r#""a": [1], "a": [2], "#.repeat(size / 20)
        )
    }),
    ("a long document, then short ones", |size| {
        format!(r#"{{"a": [], "b": 1.{}}}"#, "0".repeat(size / 2))
            + &r#" {"a": [], "b": 1}"#.repeat(size / 36)
    }),
    ("wide object", |size| {
        format!(
            r#"{{{}"a": [1]}}"#,
            numbered(size, |index| format!(r#""k{index}": 1,"#))
        )
    }),
    ("many documents", |size| "{\"a\": [1]}\n".repeat(size / 11)),
    ("many wrong documents", |size| {
        numbered(size, |index| format!("{{\"a\": [{index}.5]}} or "))
    }),
    ("many problems", |size| {
        format!(r#"{{"a": [{}1]}}"#, r#""not one","#.repeat(size / 10))
    }),
    ("one long number", |size| {
        format!(r#"{{"a": [], "b": {}}}"#, "7".repeat(size))
    }),
];

pub fn reader() -> Reader<IgnoredAny> {
    let list = json!({"type": "array", "items": {"type": "integer"}});
    Reader::with_schema(
        Schema::new(json!({"type": "object", "properties": {"a": list}, "required": ["a"]}))
            .unwrap(),
    )
}
