//! The core: partial values, snapshots, errors and serde.

use std::collections::BTreeMap;

use jsondrip::{ErrorKind, Options, Parser, Snapshot, parse_partial};
use serde::Deserialize;

use crate::support::promises::parse;

#[test]
fn a_cut_reply_shows_what_is_certain() {
    for (reply, partial) in [
        (r#"{"name": "Al"#, r#"{"name":"Al"}"#),
        (r#"{"items": [1, 2, "#, r#"{"items":[1,2]}"#),
        (r#"{"x": {"y": 1, "z": "#, r#"{"x":{"y":1}}"#),
        (r#"Sure! Here you go: {"a": 1}"#, r#"{"a":1}"#),
        (r#"{"a": 1, "b": 12"#, r#"{"a":1}"#),
        (r#"{"a": 1, "b": tru"#, r#"{"a":1}"#),
        (r#"{"a": 1, "ke"#, r#"{"a":1}"#),
        (r#"{"a": "x\"#, r#"{"a":"x"}"#),
        (r#"{"a": "x\ud83d\ude"#, r#"{"a":"x"}"#),
        ("```json\n{'a': ['b", r#"{"a":["b"]}"#),
        ("As in [1] or {name", "null"),
    ] {
        assert_eq!(parse_partial(reply).to_string(), partial, "{reply}");
    }
    assert_eq!(
        parse_partial(&"{\"a\": \"é".as_bytes()[..8]).to_string(),
        r#"{"a":""}"#
    );
}

#[test]
fn a_snapshot_tells_what_is_done_and_where_the_writing_is() {
    let snapshot = parse_partial(r#"{"title": "Heat", "a/b": [{"name": "Al"}, {"name": "Ro"#);
    assert!(
        snapshot.get("title").unwrap().is_done() && snapshot.pointer("/a~1b/0").unwrap().is_done()
    );
    assert!(!snapshot.is_done() && !snapshot.pointer("/a~1b/1/name").unwrap().is_done());
    assert_eq!(snapshot.writing().unwrap().path(), "/a~1b/1/name");
    assert_eq!(snapshot.get("a/b").unwrap().len(), 2);
    assert_eq!(
        serde_json::to_string(&snapshot).unwrap(),
        snapshot.to_string()
    );
}

#[test]
fn numbers_keep_their_digits_and_keys_their_order() {
    let text = r#"{"z":0.10,"a":123456789012345678901234567890,"m":-0,"e":1E+400}"#;
    assert_eq!(
        parse(Options::new(), &[text.as_bytes()])
            .unwrap()
            .to_string(),
        text
    );
}

#[test]
fn a_repeated_key_starts_a_revision_and_its_last_value_wins() {
    let wide: String = (0..100)
        .map(|index| format!(r#""k{index}": 0, "#))
        .collect();
    for between in ["", &wide] {
        let mut parser = Parser::new();
        parser.push(format!(r#"{{"a": [1], {between}"a""#)).unwrap();
        let before = parser.snapshot();
        parser.push(": 2}").unwrap();
        let after = parser.snapshot();
        assert_eq!(
            [&before, &after].map(|snapshot| snapshot.get("a").unwrap().to_string()),
            ["[1]", "2"]
        );
        assert_eq!(
            (before.revision() + 1, before.root().unwrap().len()),
            (after.revision(), after.root().unwrap().len())
        );
        assert_eq!(
            after.patches_since(&before)[0].to_string(),
            r#"{"op":"add","path":"/a","value":2}"#
        );
    }
}

#[test]
fn an_error_gives_its_place_and_what_was_expected() {
    let text = "{\"a\": [\n  {\"é\": 1 2}]}";
    let error = parse(Options::new().strict(true), &[text.as_bytes()]).unwrap_err();
    let position = error.position().unwrap();
    assert_eq!(
        (error.kind(), position.line, position.column),
        (ErrorKind::Invalid, 2, 11)
    );
    assert_eq!(error.problems()[0].path, "/a/0");
    assert_eq!(
        error.problems()[0].message,
        r#"Fix the JSON at line 2, column 11, near "2}]}": expected a comma or }."#
    );
}

#[test]
fn a_reply_that_is_cut_off_keeps_its_partial_and_its_text() {
    let error = parse(Options::new(), &[br#"Ok: {"a": [1, "b"#]).unwrap_err();
    assert_eq!(
        (error.kind(), error.text()),
        (ErrorKind::Truncated, r#"Ok: {"a": [1, "b"#)
    );
    assert_eq!(error.partial().to_string(), r#"{"a":[1,"b"]}"#);
}

#[test]
fn bytes_that_are_not_utf8_are_refused() {
    let error = parse(Options::new(), &[b"{\"a\": \"caf\xE9\"}"]).unwrap_err();
    assert!(error.to_string().contains("not UTF-8"), "{error}");
}

#[test]
fn any_serde_type_is_read_straight_from_the_tape() {
    #[derive(Debug, PartialEq, Deserialize)]
    enum Step {
        Stop,
        Move(i8, i8),
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Plan<'a> {
        name: &'a str,
        steps: Vec<Step>,
        by_id: BTreeMap<u8, Option<char>>,
        big: u128,
    }
    let snapshot = parse_partial(
        r#"{"name": "a\nb", "steps": ["Stop", {"Move": [1, -1]}], "by_id": {"7": "x", "8": null}, "big": 18446744073709551616}"#,
    );
    let by_id = [(7, Some('x')), (8, None)].into();
    let plan = Plan {
        name: "a\nb",
        steps: vec![Step::Stop, Step::Move(1, -1)],
        by_id,
        big: 1 << 64,
    };
    assert_eq!(snapshot.deserialize(), Ok(plan));
    for unfit in ["[256]", "[-1]", "[1.5]"] {
        assert_eq!(
            parse_partial(unfit)
                .deserialize::<Vec<u8>>()
                .unwrap_err()
                .path(),
            "/0"
        );
    }
}

#[test]
fn other_threads_read_snapshots_while_the_parser_grows_and_moves() {
    fn is_shareable(_: &(impl Send + Sync + 'static)) {}
    let count = if cfg!(miri) { 60 } else { 3000 };
    let members: String = (0..count)
        .map(|index| format!(r#""k{}": ["é{index}", {index}], "#, index % 50))
        .collect();
    let text = format!(r#"{{{members}"end": true}}"#);
    std::thread::scope(|scope| {
        let readers = [(); 2].map(|()| {
            let (sender, receiver) = std::sync::mpsc::channel::<(Snapshot, String)>();
            scope.spawn(move || {
                let held: Vec<_> = receiver
                    .iter()
                    .inspect(|(snapshot, text)| assert_eq!(&snapshot.to_string(), text))
                    .collect();
                held.iter()
                    .for_each(|(snapshot, text)| assert_eq!(&snapshot.to_string(), text));
            });
            sender
        });
        let mut parser = Parser::new();
        for (chunk, reader) in text.as_bytes().chunks(37).zip(readers.iter().cycle()) {
            parser.push(chunk).unwrap();
            is_shareable(&parser.snapshot());
            reader
                .send((parser.snapshot(), parser.current().to_string()))
                .unwrap();
        }
        assert_eq!(parser.finish().unwrap().root().len(), 51);
    });
}
