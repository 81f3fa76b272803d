//! Replies in which a part could pass for the whole, or prose for a document.

use serde_json::{Value, json};

use crate::reader;
use crate::support::promises::cuts_change_nothing;

fn read(schema: &Value, reply: &str) -> Option<Value> {
    cuts_change_nothing(&reply.as_bytes().chunks(1).collect::<Vec<_>>());
    reader(schema.clone()).read_str(reply).ok()
}

fn assert_refused(schema: Value, replies: &[&str]) {
    replies
        .iter()
        .for_each(|reply| assert_eq!(read(&schema, reply), None, "{reply}"));
}

fn rows() -> Value {
    json!({"type": "array", "items": {"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]}})
}

#[test]
fn no_row_is_dropped() {
    let replies = [
        "{\"a\":1}\n{\"a\":<unknown>}",
        "{\"a\":1}\n{\"a\" 2}",
        "{\"a\" 0}\n{\"a\":1}\n{\"a\":2}",
        "{\"a\":1}\n{\"a\":2}\n...",
        "{\"a\":1}\n{\"a\":2}\n// ... more",
        "{\"a\":1}, ...",
        "{\"a\":1},\n{\"a\":2},",
        "1. {\"a\" 1}\n2. {\"a\":2}",
        "- {\"a\":1}\n- {\"a\" 2}",
        "{\"a\":1}\n{\"a\":2}\n(and 40 more...)",
        "[{\"a\":1}]\n{\"a\":\"x\"}",
        "[{\"a\":1}],\n{\"a\":\"x\"}",
    ];
    assert_refused(rows(), &replies);
    assert_eq!(
        read(&rows(), "Rows:\n{\"a\":1},\n{\"a\":2}\nDone."),
        Some(json!([{"a": 1}, {"a": 2}]))
    );
}

#[test]
fn a_document_that_closed_too_early_is_no_answer() {
    assert_refused(
        json!({"properties": {"items": rows()}, "required": ["items"]}),
        &[r#"{"items":[{"a":1}]},{"a":2}"#],
    );
    assert_refused(
        json!(true),
        &[
            "{\"a\": 1}, // note\n\"b\": 2",
            r#"{"a": 1}, b: 2"#,
            "[1, 2], -3",
            r#"{"a": 1}; "b": 2"#,
            r#"{"a": 1}, "b"#,
        ],
    );
    assert_eq!(
        read(&json!(true), r#"{"a": 1}, note: that is all"#),
        Some(json!({"a": 1}))
    );
}

#[test]
fn a_member_of_something_unrecognised_is_no_answer() {
    let replies = [
        r#"["a": 1, "b": [1,2]]"#,
        r#"['friend': {'name': 'b'}]"#,
        r#"\boxed{"a": {"b": 1}}"#,
        r#"name": "x", "tags": ["a", "b"]}"#,
        r#"Person(name="x", tags=["a", "b"])"#,
        "{a=[1,2], b=3}",
    ];
    assert_refused(json!(true), &replies);
}

#[test]
fn words_and_comments_that_hide_or_split_data_are_refused() {
    let replies = [
        "{\"a\": [1,\n/*\n * ... 40 more\n */\n]}",
        r#"{"a": [$1,200, $3,400]}"#,
        "{\"a\": [1, // (... 40 more)\n]}",
        "{\"a\": [1,\n// usw.\n]}",
        r"{'a': '10\xa0kg'}",
        r#"["red, "green, "blue"]"#,
        "{\"a\": (\"one \"\n\"string\")}",
        "{\"a\": Suite # 5,\n\"b\": 1}",
        r#"{"a": [1, 2, more]}"#,
        r#"{"a": ["x", "y", rest omitted]}"#,
        r#"{"a": [x, y, and so on]}"#,
        r#"{"a": [x, y, et ainsi de suite]}"#,
        r#"{"a": [x, y, usw.]}"#,
    ];
    assert_refused(json!(true), &replies);
    assert_eq!(
        read(&json!(true), r#"{"a": [New York, Oslo, B2]}"#),
        Some(json!({"a": ["New York", "Oslo", "B2"]}))
    );
    assert_refused(
        json!({"type": "array", "items": {"type": "string"}}),
        &[
            r#"{"error_message": ["cannot read"]}"#,
            r#"{"Exceptions": ["x"]}"#,
        ],
    );
}

#[test]
fn quotes_of_any_width_and_at_the_very_end_are_read() {
    for (reply, text) in [
        ("{“a”: “b”// c\n}", "b"),
        ("{‘a’: ‘b’# c\n}", "b"),
        ("{“a”: “x “” y”}", "x “” y"),
        (r#"{"a": "he said "hi""}"#, "he said \"hi\""),
        (r#"{'a': 'he said 'hi''} Done."#, "he said 'hi'"),
    ] {
        assert_eq!(
            read(&json!(true), reply),
            Some(json!({"a": text})),
            "{reply}"
        );
    }
    assert_refused(json!(true), &["{“a”: “x “”y”}"]);
}

#[test]
fn an_aside_in_square_brackets_does_not_swallow_the_answer() {
    for aside in [
        "['90s]",
        "[/*.json]",
        "[//example.com]",
        "[0, 1)",
        "[-1.5, ∞)",
    ] {
        for reply in [
            format!(r#"In {aside} it is {{"a": 1}}"#),
            format!(r#"{{"a": 1}} in {aside}."#),
        ] {
            assert_eq!(read(&json!(true), &reply), Some(json!({"a": 1})), "{reply}");
        }
    }
}

#[test]
fn a_string_that_is_no_valid_string_may_still_be_a_number() {
    let schema =
        json!({"items": {"anyOf": [{"type": "integer"}, {"type": "string", "format": "date"}]}});
    assert_eq!(
        read(&schema, r#"["5", "2027-01-04"]"#),
        Some(json!([5, "2027-01-04"]))
    );
    assert_refused(
        json!({"items": {"format": "email"}}),
        &[r#"["5"]"#, r#"["Al"]"#],
    );
}

#[test]
fn an_aside_an_example_or_a_schemas_own_title_is_not_taken_for_the_answer() {
    let numbers = json!({"type": "array", "items": {"type": "integer"}});
    assert_refused(
        numbers.clone(),
        &[
            "[]\n\nNothing matched [3, 4].",
            "Of [3, 4, 7] the largest:\n[7]",
        ],
    );
    assert_eq!(read(&numbers, "```python\n[5]\n```"), Some(json!([5])));
    let movie = json!({"type": "object", "properties": {"title": {"type": "string"}, "year": {}}, "required": ["title"]});
    let replies = [
        r#"{"title": "Movie", "type": "object", "properties": {"title": "Heat"}}"#,
        r#"{"title": "Movie", "properties": {"year": {"allOf": []}}}"#,
        r#"Example: {"title": "x", "year": 0} Answer: {"title": "Heat", "year": <unknown>}"#,
    ];
    assert_refused(movie, &replies);
    let filled = r#"{"type": "object", "title": "Row", "properties": {"a": 1}, "required": ["a"]}"#;
    assert_eq!(read(&rows()["items"], filled), Some(json!({"a": 1})));
}

#[test]
fn ordinary_prose_does_not_lose_the_answer() {
    for reply in [
        "Sorry :( here is the JSON for \"order\":\n@",
        "@\n\nHope this helps :]",
        "@\n\nNote the closing } brace.",
        "\\[ @ \\]",
        "$@$",
        "const row = @;\n// done",
        "{\"a\": \u{202A}1}",
    ] {
        assert_eq!(
            read(&rows()["items"], &reply.replace('@', r#"{"a": 1}"#)),
            Some(json!({"a": 1})),
            "{reply}"
        );
    }
}

#[test]
fn a_string_ends_at_a_line_with_a_key_only_if_it_was_never_closed() {
    let expected = json!({"why": "One.\nTwo.", "n": "2"});
    assert_eq!(
        read(&json!(true), "{\"why\": \"One.\nTwo.\n\n  \"n\": \"2\"\n}"),
        Some(expected)
    );
    assert_refused(
        json!(true),
        &[
            "{\"why\": \"Use:\n\"n\": 2\"}",
            "{\"why\": \"Use:\n\"n\": \"2\"\nthere\"}",
            "{\"why\": \"Use {\n\"n\": \"2\"\n}",
            "{\"why\": \"One',\n\"n\": \"2\"\n}",
        ],
    );
}

#[test]
fn other_languages_get_no_wrong_value() {
    use serde_json::json;
    let person = json!({"type": "object", "properties": {"name": {"type": "string"}, "age": {"type": "integer"}}});
    let list = |kind: &str| json!({"type": "array", "items": {"type": kind}});
    for (schema, reply) in [
        (
            list("integer"),
            "Die Kandidaten sind [2, 4, 7].\n\n**Antwort:** [7]",
        ),
        (
            list("string"),
            r#"例如 ["苹果","香蕉"]。但文中没有水果，所以结果是 []。"#,
        ),
        (list("string"), r#"["a", "b", 等等]"#),
        (list("string"), "[苹果、香蕉, 梨]"),
        (list("string"), "[\"a\",\n\"b\" // ・・・以下略\n]"),
        (
            person.clone(),
            "{\"name\": \"Ana\", \"age\": 13}\nFinal: {\\\"name\\\": \\\"Ana\\\", \\\"age\\\": 31}",
        ),
        (
            person.clone(),
            "{\"name\": \"Ana\", \"age\": 13}\n訂正：{「name」: 「Ana」, 「age」: 31}",
        ),
        (
            person.clone(),
            "{\"name\": \"Ana\", \"age\": 13}\nCorrection :\n{\"nom\": \"Ana\", \"âge\": 31}",
        ),
        (person.clone(), r#"{"错误": {"name": "ValueError"}}"#),
        (person.clone(), r#"{"name": «Ana»}"#),
        (
            person.clone(),
            r#"Ich antworte dann so: {"name": "[Nombre]"}"#,
        ),
        (
            person.clone(),
            r#"Here are my reasoning steps: Vielleicht {"age": 13}? Nein"#,
        ),
        (
            person.clone(),
            r#"<x_arg_key>body</x_arg_key><x_arg_value>{"age": 13}</x_arg_value>"#,
        ),
    ] {
        assert!(crate::reader(schema).read_str(reply).is_err(), "{reply}");
    }
    for reply in [
        r#"{"name": "save", "params": {"name": "Ana", "age": 31}}"#,
        r#"[{"tool_call_id": "0", "tool_name": "save", "parameters": {"name": "Ana", "age": 31}}]"#,
        r#"{"action": "save", "action_input": {"name": "Ana", "age": 31}}"#,
        "x ∈ [0, 1[ donc\n{\"name\": \"Ana\", \"age\": 31}",
        "Thinking...\n{\"age\": 13}\n...done thinking.\n{\"name\": \"Ana\", \"age\": 31}",
    ] {
        assert_eq!(
            crate::reader(person.clone()).read_str(reply).ok(),
            Some(json!({"name": "Ana", "age": 31})),
            "{reply}"
        );
    }
    assert_eq!(
        crate::reader(json!({"enum": ["gut"]}))
            .read_str("„gut“")
            .unwrap(),
        "gut"
    );
    assert_eq!(
        jsondrip::from_str::<String>(r#""\tan 30^\circ""#).unwrap(),
        r"\tan 30^\circ"
    );
}
