//! `ask` and `parse` between other programs.

mod support;

use std::io::Write;
use std::process::Child;

use serde_json::json;

use crate::support::bodies::{ending, says, unended};
use crate::support::server::Server;
use crate::support::{CHAT, ended, file, run, start};

const ROWS: &str = r#"{"type": "object", "required": ["rows"], "properties": {"rows": {"type": "array", "items": {"type": "integer"}}}}"#;

fn ask(server: &Server, arguments: &[&str], piped: impl AsRef<[u8]>) -> Child {
    let environment = [("JSONDRIP_PROVIDER", "groq"), ("JSONDRIP_MODEL", "m")];
    let mut child = start(
        &[&["ask", "--base-url", &server.url], arguments].concat(),
        &environment,
    );
    child
        .stdin
        .take()
        .unwrap()
        .write_all(piped.as_ref())
        .unwrap();
    child
}

#[tokio::test]
async fn piped_input_follows_the_prompt_or_is_the_prompt() {
    let server = Server::playing([says(CHAT, "Yes")]).await;
    let cases: [(&[&str], &str, &str); 5] = [
        (&["Read it"], "  one\ntwo\n", "Read it\n\n  one\ntwo"),
        (
            &["Read it"],
            "\u{FEFF}\r\n  one\r\ntwo\r\n\r\n",
            "Read it\n\n  one\ntwo",
        ),
        (&["Read it"], "", "Read it"),
        (&["-"], "one", "one"),
        (&[], "one", "one"),
    ];
    for (prompt, piped, sent) in cases {
        assert_eq!(ended(ask(&server, prompt, piped)).await.stdout, "Yes\n");
        assert_eq!(
            server.take_requests()[0].body["messages"][0]["content"],
            sent
        );
    }
    for (prompt, piped) in [(&[][..], &b"\n"[..]), (&["Read it"], b"caf\xE9")] {
        assert_eq!(ended(ask(&server, prompt, piped)).await.status, 2);
    }
    assert!(server.take_requests().is_empty());
}

#[tokio::test]
async fn options_reach_the_request() {
    let (server, (_file, pdf)) = (Server::playing([says(CHAT, "Yes")]).await, file("%PDF-1.4"));
    let options = [
        "Go",
        "--system",
        "Be brief.",
        "--attach",
        &pdf,
        "--header",
        "X-Team: a: b",
        "--body-field",
        "seed=7",
        "--body-field",
        "user=me",
        "--reasoning",
        "low",
    ];
    assert_eq!(ended(ask(&server, &options, "")).await.status, 0);
    let request = server.take_requests().remove(0);
    let fields = [
        "/messages/0/content",
        "/messages/1/content/1/type",
        "/seed",
        "/user",
        "/reasoning_effort",
    ]
    .map(|path| request.body.pointer(path));
    assert_eq!(json!(fields), json!(["Be brief.", "file", 7, "me", "low"]));
    assert_eq!(request.headers["x-team"], "a: b");
}

#[tokio::test]
async fn a_failure_into_a_closed_pipe_is_still_a_failure() {
    let server = Server::playing([says(CHAT, "No.")]).await;
    let mut child = ask(&server, &["Go", "--schema", ROWS, "--output", "report"], "");
    drop(child.stdout.take());
    assert_eq!(ended(child).await.status, 1);
}

#[tokio::test]
async fn no_item_is_written_twice_and_the_status_says_whether_the_list_is_whole() {
    let cut = |text| [unended(CHAT, text), ending(CHAT, true)].concat();
    let first = r#"{"rows": [100000, 200000, "x", 400000]}"#;
    let cases = [
        (
            vec![says(CHAT, first), says(CHAT, r#"{"rows.2": 3}"#)],
            "100000 200000 3 400000 ",
            0,
        ),
        (
            vec![
                cut(r#"{"rows": [1, 2, 3"#),
                says(CHAT, r#"{"rows": [2, 3, 4]}"#),
            ],
            "1 2 3 4 ",
            0,
        ),
        (
            vec![
                says(CHAT, r#"{"rows": [1, 2, ..]}"#),
                says(CHAT, r#"{"rows": [1, 2, 3]}"#),
            ],
            "1 2 3 ",
            0,
        ),
        (
            vec![
                says(CHAT, r#"{"rows": [1, 2, ..]}"#),
                says(CHAT, r#"{"rows": [1, 7, 3]}"#),
            ],
            "1 2 ",
            1,
        ),
        (
            vec![
                says(CHAT, r#"{"rows": [1, 2, ..]}"#),
                says(CHAT, r#"{"rows": [1]}"#),
            ],
            "1 2 ",
            1,
        ),
        (
            vec![cut(r#"{"rows": [1, 2, 3"#), says(CHAT, "No.")],
            "1 2 ",
            1,
        ),
    ];
    for (replies, lines, status) in cases {
        let server = Server::playing(replies).await;
        let ran = ended(ask(
            &server,
            &["Go", "--schema", ROWS, "--output", "items"],
            "",
        ))
        .await;
        assert_eq!(
            (&*ran.stdout.replace('\n', " "), ran.status),
            (lines, status),
            "{ran:?}"
        );
    }
}

#[test]
fn parse_writes_the_valid_items_with_their_own_digits() {
    let ran = run(
        &["parse", "--output", "items", "--path", "/a"],
        r#"{"a": [1.10, {b: 123456789012345678901234567890}]}"#,
    );
    assert_eq!(
        (&*ran.stdout, ran.status),
        ("1.10\n{\"b\":123456789012345678901234567890}\n", 0)
    );
    let ran = run(
        &["parse", "--output", "items", "--schema", ROWS],
        r#"{"rows": [1, "x", "3"]}"#,
    );
    assert_eq!((&*ran.stdout, ran.status), ("1\n3\n", 1));
    let ran = run(
        &["parse", "--output", "items", "--path", "/x"],
        r#"{"a": [1]}"#,
    );
    assert!(
        ran.status == 1 && ran.stderr.contains("nothing at"),
        "{ran:?}"
    );
}

#[tokio::test]
async fn a_report_shows_each_follow_up_and_what_can_be_kept() {
    let server = Server::playing(
        [
            r#"{"rows": [100000, "y", "x", 400000, 500000]}"#,
            r#"{"rows.2": 3}"#,
        ]
        .map(|reply| says(CHAT, reply)),
    )
    .await;
    let report = ended(ask(
        &server,
        &[
            "Go",
            "--schema",
            ROWS,
            "--attempts",
            "2",
            "--output",
            "report",
        ],
        "",
    ))
    .await
    .report();
    let mend = &report["attempts"][1];
    assert_eq!(
        json!([mend["follow_up"], mend["places"], mend["changes"]]),
        json!(["mend", ["/rows/1", "/rows/2"], [{"path": "/rows/2", "before": "x", "after": 3}]])
    );
    let kept = json!({"path": "/rows", "valid": [100000, 3, 400000, 500000], "invalid": [{"index": 1, "value": "y"}], "unfinished": null, "whole": true});
    assert_eq!(report["error"]["items"], kept);
}

#[test]
fn completions_know_the_providers() {
    assert!(
        run(&["completions", "bash"], "")
            .stdout
            .contains("vertex-anthropic")
    );
}

#[tokio::test]
async fn items_keep_their_order_when_a_retry_drops_or_replaces_a_bad_one() {
    for (second, lines) in [("[1, 3]", "1\n3\n"), ("[1, 2, 3]", "1\n2\n3\n")] {
        let replies =
            [r#"[1, "x", 3]"#, second].map(|rows| says(CHAT, &format!(r#"{{"rows": {rows}}}"#)));
        let server = Server::playing(replies).await;
        let ran = ended(ask(
            &server,
            &["Go", "--schema", ROWS, "--no-mend", "--output", "items"],
            "",
        ))
        .await;
        assert_eq!((&*ran.stdout, ran.status), (lines, 0));
    }
}
