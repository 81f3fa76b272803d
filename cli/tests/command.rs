//! The command, as its users run it.

mod support;

use std::io::{BufRead, BufReader, Write};

use serde_json::{Value, json};

use crate::support::bodies::{says, unended};
use crate::support::server::{Script, Server, Then};
use crate::support::{CHAT, Ran, ended, file, run, start, wait};

const SCHEMA: &str =
    "{\n\"type\": \"object\",\n\"properties\": {\"café\": {\"type\": \"integer\"}}}\n";

#[test]
fn each_output_has_its_form() {
    let output = |kind| {
        run(
            &["parse", "--chunk", "8", "--output", kind],
            r#"So {"a": "one two", "n": 1.50,}"#,
        )
        .stdout
    };
    assert_eq!(output("value"), "{\"a\":\"one two\",\"n\":1.50}\n");
    let partials = [
        r#"{"a":"o"}"#,
        r#"{"a":"one two"}"#,
        r#"{"a":"one two","n":1.50}"#,
    ];
    assert_eq!(
        output("partials"),
        partials
            .map(|value| format!("{{\"revision\":0,\"value\":{value}}}\n"))
            .concat()
    );
    assert_eq!(
        output("patches").lines().nth(1),
        Some(r#"[{"op":"append","path":"/a","value":"ne two"},{"op":"done","path":"/a"}]"#)
    );
    let repairs = json!([
        {"kind": "surrounding_text", "offset": 0, "line": 1, "column": 1},
        {"kind": "trailing_comma", "offset": 29, "line": 1, "column": 30},
    ]);
    assert_eq!(
        serde_json::from_str::<Value>(&output("report")).unwrap()["repairs"],
        repairs
    );
}

#[test]
fn no_answer_is_status_1_with_nothing_on_standard_output() {
    let ran = run(&["parse"], r#"{"a": [1"#);
    assert_eq!((ran.status, &*ran.stdout), (1, ""));
    assert!(ran.stderr.contains("ends inside its JSON"), "{ran:?}");
    let ran = run(&["parse", "--strict", "--output", "report"], "[1,]");
    assert_eq!(
        (ran.status, &ran.report()["error"]["kind"]),
        (1, &json!("invalid"))
    );
}

#[test]
fn a_bad_file_or_schema_is_status_2_and_names_the_place() {
    for (schema, place) in [
        (
            r#"{"properties": {"a": {"type": "text"}}}"#,
            "/properties/a/type",
        ),
        ("{\n\"a\" 1}", "line 2 column 5"),
    ] {
        let (_file, path) = file(schema);
        let ran = run(&["parse", "--schema", &path], "{}");
        assert!(
            ran.status == 2 && ran.stderr.contains(&path) && ran.stderr.contains(place),
            "{ran:?}"
        );
    }
    assert_eq!(run(&["parse", "no-such-file"], "").status, 2);
}

#[test]
fn files_are_read_as_people_save_them() {
    let ways: [fn(&str) -> Vec<u8>; 4] = [
        |text| format!("\u{FEFF}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| {
            format!("\u{FEFF}{text}")
                .replace('\n', "\r\n")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
        |text| {
            format!("\u{FEFF}{text}")
                .encode_utf16()
                .flat_map(u16::to_be_bytes)
                .collect()
        },
    ];
    let text = "```json\n{\n\"café\": \"2\"\n}\n```\n";
    for (saved, reply) in ways
        .iter()
        .flat_map(|way| [(way, text.to_owned()), (way, says(CHAT, text).concat())])
    {
        let ((_reply, reply), (_schema, schema)) = (file(saved(&reply)), file(saved(SCHEMA)));
        assert_eq!(
            run(&["parse", &reply, "--schema", &schema], "").stdout,
            "{\"café\":2}\n"
        );
    }
    let ran = run(&["parse"], b"{\"caf\xE9\": 2}");
    assert!(
        ran.status == 1 && ran.stderr.contains("not UTF-8"),
        "{ran:?}"
    );
}

#[test]
fn it_works_as_the_bytes_arrive_and_exits_quietly_on_a_closed_pipe() {
    let mut child = start(&["parse", "--output", "partials"], &[]);
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(br#"{"name": "Al"#).unwrap();
    let first = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    assert_eq!(first, r#"{"revision":0,"value":{"name":"Al"}}"#);
    while stdin.write_all(b"more").is_ok() {}
    let ran = wait(child);
    assert_eq!((ran.status, &*ran.stderr), (0, ""));
}

#[test]
fn a_models_control_characters_never_reach_standard_error() {
    let (_file, schema) = file(r#"{"additionalProperties": false, "properties": {}}"#);
    for reply in ["{\"\u{1B}[2J\u{9B}\": 1}", "{\"a\": \u{1B}]0;x\u{7} ...}"] {
        let ran = run(&["parse", "--schema", &schema], reply);
        assert!(
            ran.status == 1 && !ran.stderr.contains(|c: char| c.is_control() && c != '\n'),
            "{ran:?}"
        );
    }
}

#[test]
fn the_demo_says_that_it_is_a_replay_and_gets_there_by_a_mend() {
    let ran = run(&["demo"], "");
    assert!(
        ran.stderr.starts_with("This is a replay")
            && ran.stderr.contains("Attempt 1 needs mending"),
        "{ran:?}"
    );
    assert_eq!((ran.status, &ran.report()["role"]), (0, &json!("warrior")));
    let report = run(&["demo", "--output", "report"], "").report();
    assert_eq!(report["attempts"][1]["text"], r#"{"role": "warrior"}"#);
}

async fn ask(more: &[&str], environment: &[(&str, &str)]) -> Ran {
    let child = start(
        &[
            &[
                "ask",
                "How many?",
                "--provider",
                "openai-chat",
                "--model",
                "m",
            ],
            more,
        ]
        .concat(),
        environment,
    );
    ended(child).await
}

#[tokio::test]
async fn ask_retries_and_reports_each_attempt() {
    let server = Server::playing([
        says(CHAT, r#"{"café": "lots"}"#),
        says(CHAT, r#"{"café": 2}"#),
    ])
    .await;
    let (_file, schema) = file(SCHEMA);
    let ran = ask(
        &[
            "--base-url",
            &server.url,
            "--schema",
            &schema,
            "--output",
            "report",
            "--verbose",
        ],
        &[],
    )
    .await;
    let report = ran.report();
    assert_eq!(
        (&report["value"], &report["usage"]),
        (&json!({"café": 2}), &json!({"input": 24, "output": 68}))
    );
    assert_eq!(
        report["attempts"][0]["problems"],
        json!([{"kind": "wrong_value", "path": "/café", "message": "Change \"café\" to a whole number."}])
    );
    assert!(
        ["How many?", "lots", "asking again"]
            .iter()
            .all(|part| ran.stderr.contains(part)),
        "{ran:?}"
    );
}

#[tokio::test]
async fn ask_without_a_schema_gives_plain_text_and_a_provider_failure_is_status_3() {
    let server = Server::playing([
        says(CHAT, "Two \"or\" so").into(),
        Script::failure(401, "No key"),
    ])
    .await;
    assert_eq!(
        ask(&["--base-url", &server.url], &[]).await.stdout,
        "Two \"or\" so\n"
    );
    let ran = ask(&["--base-url", &server.url], &[]).await;
    assert!(
        ran.status == 3 && ran.stderr.contains("401: No key"),
        "{ran:?}"
    );
}

#[tokio::test]
async fn a_key_goes_only_where_it_was_meant_to() {
    let server = Server::playing([says(CHAT, "Two")]).await;
    let keys = [("OPENAI_API_KEY", "usual-key"), ("OTHER_KEY", "named-key")];
    let sent = async |more: &[&str], environment: &[(&str, &str)]| {
        let ran = ask(
            &[more, &["--verbose", "--output", "report"]].concat(),
            &[&keys, environment].concat(),
        )
        .await;
        assert!(
            ran.status == 0 && !format!("{ran:?}").contains("-key"),
            "{ran:?}"
        );
        server.take_requests()[0]
            .headers
            .get("authorization")
            .map(|key| key.to_str().unwrap().to_owned())
    };
    assert_eq!(sent(&["--base-url", &server.url], &[]).await, None);
    assert_eq!(
        sent(
            &["--base-url", &server.url, "--api-key-env", "OTHER_KEY"],
            &[]
        )
        .await
        .unwrap(),
        "Bearer named-key"
    );
    assert_eq!(
        sent(&[], &[("OPENAI_BASE_URL", &server.url)])
            .await
            .unwrap(),
        "Bearer usual-key"
    );
}

#[tokio::test]
async fn ask_keeps_to_its_deadline_and_its_network_retries() {
    let stalled = Script {
        then: Then::KeepAlive,
        ..unended(CHAT, "Once upon").into()
    };
    let server = Server::playing([stalled, Script::failure(503, "Busy")]).await;
    let ran = ask(
        &[
            "--base-url",
            &server.url,
            "--deadline",
            "1",
            "--output",
            "report",
        ],
        &[],
    )
    .await;
    let report = ran.report();
    assert_eq!(
        json!([
            ran.status,
            report["error"]["kind"],
            report["attempts"][0]["text"]
        ]),
        json!([3, "deadline", "Once upon"])
    );
    let ran = ask(&["--base-url", &server.url, "--network-retries", "0"], &[]).await;
    assert_eq!((ran.status, server.take_requests().len()), (3, 2));
}
