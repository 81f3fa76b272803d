//! The command: starting up, and a long pipe.

use std::cell::LazyCell;
use std::io::Write;
use std::process::{Command, Stdio};

use jsondrip::Protocol;

use crate::bodies::{Pipeline, body};
use crate::documents::{records, samples};
use crate::timing::{Per, Suite};

pub fn time(suite: &mut Suite) {
    // Cargo builds no other package's program for a bench.
    let program = LazyCell::new(|| {
        assert!(
            Command::new(env!("CARGO"))
                .args(["build", "--release", "--quiet"])
                .status()
                .unwrap()
                .success()
        );
        std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("release/jsondrip")
    });
    let parse = |input: &[u8]| {
        let mut child = Command::new(&*program)
            .arg("parse")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        assert!(child.wait().unwrap().success());
    };
    suite.race(
        "command",
        "start-up",
        Per::Run,
        &mut || parse(br#"{"a": 1}"#),
        &mut [],
    );

    let events = body(Protocol::OpenAiChat, &samples(records, 1_650_000)[0]);
    let whole = events.concat();
    let mut pipeline = || {
        let mut pipeline = Pipeline::new(Protocol::OpenAiChat);
        events
            .iter()
            .cloned()
            .for_each(|event| pipeline.push(event));
    };
    let input = format!("{} MB of SSE in a pipe", whole.len() / 1_000_000);
    suite.race(
        "command",
        &input,
        Per::Byte(whole.len()),
        &mut || parse(&whole),
        &mut [("pipeline, in memory", &mut pipeline)],
    );
}
