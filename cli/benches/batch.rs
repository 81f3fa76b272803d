//! `jsondrip batch` beside `xargs -P8 jsondrip ask`, against a server on loopback that answers at once.
//!
//! `cargo bench --bench batch`. The peak memory is read from Linux's `/proc`.

#[path = "../tests/support/mod.rs"]
mod support;

use std::io::{BufWriter, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::CHAT;
use crate::support::bodies::says;

const PROGRAM: &str = env!("CARGO_BIN_EXE_jsondrip");
const SCHEMA: &str =
    r#"{"type":"object","properties":{"total":{"type":"number"}},"required":["total"]}"#;

/// Gives the seconds, and the most megabytes held.
fn run(command: &mut Command) -> (f64, f64) {
    let (start, mut peak) = (Instant::now(), 0.0);
    let mut child = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while child.try_wait().unwrap().is_none() {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let kilobytes = status.lines().find_map(|line| {
            line.strip_prefix("VmHWM:")?
                .trim_end_matches("kB")
                .trim()
                .parse::<f64>()
                .ok()
        });
        peak = kilobytes.map_or(peak, |kilobytes| kilobytes / 1e3);
        std::thread::sleep(Duration::from_millis(10));
    }
    assert!(child.wait().unwrap().success());
    (start.elapsed().as_secs_f64(), peak)
}

fn main() {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
        .unwrap();
    let listener = runtime
        .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
        .unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let reply = axum::body::Bytes::from(says(CHAT, r#"{"total": 1234.5}"#).concat());
    let answer = move |_: axum::body::Bytes| std::future::ready(reply.clone());
    runtime.spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());

    let folder = tempfile::tempdir().unwrap();
    let options = [
        "--provider",
        "openai-chat",
        "--model",
        "m",
        "--base-url",
        &url,
        "--schema",
        SCHEMA,
    ];
    let write = |name: &str, count: usize, line: &dyn Fn(usize) -> String| {
        let mut file = BufWriter::new(std::fs::File::create(folder.path().join(name)).unwrap());
        (0..count).for_each(|row| writeln!(file, "{}", line(row)).unwrap());
        folder.path().join(name)
    };
    println!("| Way | Rows | Text | Rows a second | Peak memory |");
    for bytes in [200, 8000] {
        let text = "word ".repeat(bytes / 5);
        let rows = write("rows.jsonl", 50_000, &|row| {
            format!(r#"{{"id": {row}, "text": "{text}"}}"#)
        });
        let out = folder.path().join(format!("out{bytes}.jsonl"));
        let (seconds, peak) = run(Command::new(PROGRAM)
            .args(["batch", "Add it up"])
            .args(options)
            .arg("--input")
            .arg(rows)
            .arg("--out")
            .arg(&out));
        assert_eq!(
            std::fs::read_to_string(out)
                .unwrap()
                .matches(r#""value""#)
                .count(),
            50_000
        );
        println!(
            "| `batch` | 50,000 | {} MB | {:.0} | {peak:.0} MB |",
            bytes / 20,
            50_000.0 / seconds
        );
    }
    let prompts = std::fs::File::open(write("prompts", 2000, &|_| "w".repeat(200))).unwrap();
    let (seconds, _) = run(Command::new("xargs")
        .args(["-P8", "-n1", PROGRAM, "ask"])
        .args(options)
        .stdin(prompts));
    println!(
        "| `xargs -P8 jsondrip ask` | 2,000 | 0.4 MB | {:.0} | |",
        2000.0 / seconds
    );
}
