//! Spans and events. A subscriber is global, so this is a program of its own.

mod support;

use std::io::Write;
use std::sync::{Arc, Mutex};

use jsondrip::{Extractor, Protocol};
use tracing_subscriber::fmt::format::FmtSpan;

use crate::support::bodies::says;
use crate::support::server::{Script, Server};

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn info_tells_of_each_retry_and_its_tokens_and_quotes_nothing() {
    let log = Log::default();
    let writer = log.clone();
    tracing_subscriber::fmt()
        .with_span_events(FmtSpan::CLOSE)
        .with_writer(move || writer.clone())
        .init();
    let failures = [
        Script::failure(400, "No responseJsonSchema for SECRET"),
        Script::failure(503, "SECRET").header("retry-after", "0"),
    ];
    let replies = ["[\"SECRET\"]", "[1]"].map(|reply| says(Protocol::Gemini, reply).into());
    let server = Server::playing(failures.into_iter().chain(replies)).await;
    Extractor::<Vec<u8>>::new(server.provider(Protocol::Gemini))
        .ask("SECRET")
        .await
        .unwrap();
    let log = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    for expected in [
        "stepping down",
        "sending again",
        "asking again",
        "gen_ai.provider.name=\"gcp.gemini\" gen_ai.request.model=\"test-model\"",
        "gen_ai.response.model=\"gemini-2.5-flash\"",
        "gen_ai.usage.input_tokens=12",
        "error.type=\"invalid\"",
    ] {
        assert!(log.contains(expected), "{expected} is not in {log}");
    }
    assert!(!log.contains("SECRET"), "{log}");
}
