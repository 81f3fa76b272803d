//! `jsondrip batch`, as its users run it.

mod support;

use std::path::Path;
use std::process::Child;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::bodies::says;
use crate::support::server::{Received, Script, Server};
use crate::support::{CHAT, Ran, ended, start};

const SCHEMA: &str =
    r#"{"type": "object", "properties": {"echo": {"type": "string"}}, "required": ["echo"]}"#;

/// Answers with the text between the prompt and our own instruction.
fn echo(request: &Received) -> Script {
    let content = &request.body["messages"][0]["content"];
    let text = content
        .as_str()
        .map_or("an attachment", |text| text.split("\n\n").nth(1).unwrap());
    match text {
        "refused" => Script::failure(400, "I cannot take this row"),
        _ => says(CHAT, &json!({"echo": text}).to_string()).into(),
    }
}

struct Batch {
    folder: TempDir,
    server: Server,
}

impl Batch {
    async fn new(
        rows: impl AsRef<[u8]>,
        model: impl Fn(&Received) -> Script + Send + Sync + 'static,
    ) -> Self {
        let batch = Self {
            folder: TempDir::new().unwrap(),
            server: Server::answering(model).await,
        };
        batch.write("rows.jsonl", rows);
        batch
    }

    fn path(&self, name: &str) -> String {
        self.folder.path().join(name).to_str().unwrap().into()
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        std::fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    fn start_with(&self, prompt: &str, inputs: &[&str]) -> Child {
        let own = [
            "batch",
            prompt,
            "--out",
            &self.path("out.jsonl"),
            "--schema",
            SCHEMA,
            "--base-url",
            &self.server.url,
        ];
        start(
            &[&own, inputs].concat(),
            &[
                ("JSONDRIP_PROVIDER", "openai-chat"),
                ("JSONDRIP_MODEL", "m"),
            ],
        )
    }

    fn start(&self) -> Child {
        self.start_with("Echo", &["--input", &self.path("rows.jsonl")])
    }

    async fn run(&self) -> Ran {
        ended(self.start()).await
    }

    fn text(&self) -> String {
        std::fs::read_to_string(self.path("out.jsonl")).unwrap_or_default()
    }

    /// Each line's id with its value's text or its error's kind, sorted.
    fn results(&self) -> Vec<String> {
        let result = |line: Value| {
            format!(
                "{} {}",
                line["id"],
                line.pointer("/value/echo")
                    .unwrap_or(&line["error"]["kind"])
            )
        };
        let mut results: Vec<_> = self
            .text()
            .lines()
            .map(|line| result(serde_json::from_str(line).unwrap()))
            .collect();
        results.sort();
        results
    }
}

fn rows(count: usize) -> String {
    (0..count)
        .map(|row| {
            format!(
                "{}\n",
                json!({"id": format!("r{row:03}"), "text": format!("t{row}")})
            )
        })
        .collect()
}

#[tokio::test]
async fn a_batch_that_is_killed_and_run_again_has_each_value_once() {
    // Past this many, the server keeps each request waiting.
    let answered = Arc::new(AtomicUsize::new(200));
    let left = answered.clone();
    let batch = Batch::new(rows(400), move |request| {
        let is_held = left
            .try_update(SeqCst, SeqCst, |left| left.checked_sub(1))
            .is_err();
        Script {
            pause: Duration::from_secs(if is_held { 600 } else { 0 }),
            ..echo(request)
        }
    })
    .await;
    let mut first = batch.start();
    while batch.text().lines().count() < 200 {
        assert!(first.try_wait().unwrap().is_none());
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    assert!(
        batch
            .run()
            .await
            .stderr
            .contains("another batch is writing")
    );
    first.kill().and_then(|()| first.wait()).unwrap();
    batch.write("out.jsonl", batch.text() + r#"{"id":"r399","value":{"ec"#);

    answered.store(usize::MAX, SeqCst);
    let ran = batch.run().await;
    assert!(
        ran.status == 0
            && ran
                .stderr
                .starts_with("200 done, 0 failed, 200 done before; 2400 input"),
        "{ran:?}"
    );
    assert_eq!(
        batch.results(),
        (0..400)
            .map(|row| format!(r#""r{row:03}" "t{row}""#))
            .collect::<Vec<_>>()
    );
    assert!((400..=408).contains(&batch.server.take_requests().len()));
}

#[tokio::test]
async fn a_bad_row_is_its_own_error_and_is_tried_again() {
    let lines = [
        r#"{"id": "a", "text": "fine"}"#,
        "{broken",
        r#"{"id": "c", "body": "x"}"#,
        r#"{"id": "d", "text": "refused"}"#,
        r#"{"id": "e", "attach": "no-such.png"}"#,
    ];
    let batch = Batch::new(lines.join("\n"), echo).await;
    assert_eq!(batch.run().await.status, 1);
    assert_eq!(
        batch.results(),
        [
            r#""a" "fine""#,
            r#""c" "input""#,
            r#""d" "provider""#,
            r#""e" "input""#,
            r#""row 2" "input""#
        ]
    );
    batch.server.take_requests();

    batch.write(
        "rows.jsonl",
        [lines[0], r#"{"id": "d", "text": "mended"}"#].join("\n"),
    );
    assert_eq!(
        (batch.run().await.status, batch.server.take_requests().len()),
        (0, 1)
    );
    assert_eq!(batch.results(), [r#""a" "fine""#, r#""d" "mended""#]);
}

#[tokio::test]
async fn nothing_is_asked_or_changed_where_results_would_be_mixed_up() {
    let batch = Batch::new(rows(2), echo).await;
    batch.run().await;
    let (results, input) = (batch.text(), batch.path("rows.jsonl"));
    let cases = [
        (
            "Other",
            rows(3),
            results.clone(),
            "another prompt or schema",
        ),
        (
            "Echo",
            rows(3).replace("t1", "new"),
            results.clone(),
            r#""r001" has changed"#,
        ),
        (
            "Echo",
            rows(3) + r#"{"id": "r002", "text": "x"}"#,
            results.clone(),
            "twice",
        ),
        (
            "Echo",
            rows(3),
            results.replace(r#""version":1"#, r#""version":2"#),
            "of version 2",
        ),
        ("Echo", rows(3), "My notes".into(), "no result of a batch"),
        ("Echo", rows(3), "\nMy notes".into(), "no result of a batch"),
        (
            "Echo",
            rows(3),
            rows(1).trim().into(),
            "no result of a batch",
        ),
    ];
    batch.server.take_requests();
    for (prompt, rows, results, message) in cases {
        batch.write("rows.jsonl", rows);
        batch.write("out.jsonl", &results);
        let ran = ended(batch.start_with(prompt, &["--input", &input])).await;
        assert!(ran.status == 2 && ran.stderr.contains(message), "{ran:?}");
        assert_eq!(
            (batch.text(), batch.server.take_requests().len()),
            (results, 0)
        );
    }
}

#[tokio::test]
async fn the_kept_results_of_version_1_are_gone_on_with() {
    let (batch, kept) = (
        Batch::new(rows(3), echo).await,
        include_str!("results-v1.jsonl"),
    );
    batch.write("out.jsonl", kept);
    assert_eq!(
        (batch.run().await.status, batch.server.take_requests().len()),
        (0, 2)
    );
    assert!(batch.text().starts_with(kept.lines().next().unwrap()) && batch.results().len() == 3);
}

#[tokio::test]
async fn rows_as_people_save_them_give_the_same_results() {
    let clean = "{\"id\": 1, \"text\": \"caf\u{e9}\\nau lait\"}\n{\"text\": \"two\"}\n";
    let saved = format!(
        "\u{FEFF}\n{}\n \n",
        clean.replace('\n', "\n\n").replace("\\n", "\\r\\n")
    )
    .replace('\n', "\r\n");
    let utf16: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for rows in [clean.into(), saved.into_bytes(), utf16] {
        let batch = Batch::new(rows, echo).await;
        assert_eq!(batch.run().await.status, 0);
        assert_eq!(
            batch.results(),
            [r#""row 2" "two""#, r#"1 "café\nau lait""#]
        );
    }
}

#[tokio::test]
async fn files_are_texts_images_or_errors() {
    let batch = Batch::new("", echo).await;
    let files = [
        ("a.txt", &b"\xEF\xBB\xBFone\r\n"[..]),
        ("b.pdf", b"%PDF-1.4"),
        ("c.txt", b"\n"),
        ("d.bin", b"\xFF\x00"),
    ]
    .map(|(name, bytes)| batch.write(name, bytes));
    assert_eq!(
        ended(batch.start_with("Echo", &files.each_ref().map(|path| &**path)))
            .await
            .status,
        1
    );
    let expected = files
        .iter()
        .zip(["one", "an attachment", "input", "input"])
        .map(|(path, result)| format!("{} {}", json!(path), json!(result)));
    assert_eq!(batch.results(), expected.collect::<Vec<_>>());
}

#[tokio::test]
async fn a_bad_key_stops_everything_at_once() {
    for (status, body, header) in [
        (401, "No such key", "x-other"),
        (
            429,
            r#"{"error": {"code": "insufficient_quota"}}"#,
            "x-other",
        ),
        (
            403,
            r#"{"Message":"Authentication failed: Please make sure your API Key is valid."}"#,
            "x-other",
        ),
        (403, "Not allowed", "x-amzn-errortype"),
    ] {
        let failure = move |_: &Received| {
            Script::failure(status, body).header(header, "AccessDeniedException")
        };
        let batch = Batch::new(rows(100), failure).await;
        assert_eq!((batch.run().await.status, batch.text()), (3, String::new()));
        assert!(batch.server.take_requests().len() <= 8);
    }
}

#[tokio::test]
async fn one_429_holds_back_every_job() {
    let times = Arc::new(Mutex::new(Vec::new()));
    let seen = times.clone();
    let batch = Batch::new(rows(100), move |request| {
        let mut seen = seen.lock().unwrap();
        seen.push(Instant::now());
        if seen.len() == 1 {
            Script::failure(429, "Slow down").header("retry-after", "1")
        } else {
            echo(request)
        }
    })
    .await;
    assert_eq!(batch.run().await.status, 0);
    let times = times.lock().unwrap();
    assert!(times[50] - times[0] >= Duration::from_secs(1));
}

#[tokio::test]
async fn a_full_disk_ends_it() {
    let batch = Batch::new(rows(100), echo).await;
    if Path::new("/dev/full").exists() {
        #[cfg(unix)]
        std::os::unix::fs::symlink("/dev/full", batch.path("out.jsonl")).unwrap();
        assert!(batch.run().await.status == 2 && batch.server.take_requests().len() <= 8);
    }
}

#[tokio::test]
async fn rows_that_are_turned_away_stop_it_only_in_a_run_and_never_for_good() {
    let first_are_flagged = |flagged: usize| {
        move |request: &Received| {
            let content = request.body["messages"][0]["content"].as_str().unwrap();
            match (0..flagged).any(|row| content.contains(&format!("\nt{row}\n"))) {
                true => Script::failure(403, "The input was flagged"),
                false => echo(request),
            }
        }
    };
    for (flagged, statuses) in [(1, [1, 1]), (20, [3, 1])] {
        let batch = Batch::new(rows(30), first_are_flagged(flagged)).await;
        for status in statuses {
            let ran =
                ended(batch.start_with("Echo", &["-j1", "--input", &batch.path("rows.jsonl")]))
                    .await;
            assert_eq!(ran.status, status, "{ran:?}");
        }
        assert_eq!(batch.text().matches(r#""value""#).count(), 30 - flagged);
    }
    let batch = Batch::new(rows(100), first_are_flagged(100)).await;
    assert_eq!(batch.run().await.status, 3);
    assert!(batch.server.take_requests().len() <= 16 + 8);
}

#[tokio::test]
async fn the_pause_after_a_429_does_not_use_up_the_deadline_of_later_rows() {
    let count = AtomicUsize::new(0);
    let batch = Batch::new(rows(2), move |request| match count.fetch_add(1, SeqCst) {
        0 => Script::failure(429, "Slow down").header("retry-after", "2"),
        _ => echo(request),
    })
    .await;
    ended(batch.start_with(
        "Echo",
        &[
            "-j1",
            "--deadline",
            "1",
            "--input",
            &batch.path("rows.jsonl"),
        ],
    ))
    .await;
    assert_eq!(batch.results()[1], r#""r001" "t1""#);
}

#[tokio::test]
async fn text_that_cannot_be_decoded_is_an_error_under_its_own_id() {
    let rows = b"{\"id\": 1, \"text\": \"\\ud83d x\"}\n{\"id\": 2, \"text\": \"caf\xE9\"}";
    let batch = Batch::new(rows, echo).await;
    batch.run().await;
    assert_eq!(batch.results(), [r#"1 "input""#, r#"2 "input""#]);
}

#[tokio::test]
async fn a_result_that_has_lost_its_value_is_asked_for_again() {
    let batch = Batch::new(rows(1), echo).await;
    batch.run().await;
    let whole = batch.text();
    batch.write("out.jsonl", whole.replace(r#""value":{"echo":"t0"},"#, ""));
    assert_eq!((batch.run().await.status, batch.text()), (0, whole));
}
