//! A web form that fills in from patches, shows a rejected attempt, and starts again.
//!
//! `cargo run --example form [PORT]`, then open the address that it prints.

use std::convert::Infallible;
use std::time::Duration;

use axum::Router;
use axum::response::sse::{self, Sse};
use axum::response::{Html, IntoResponse};
use axum::routing::get;
use futures::StreamExt;
use jsondrip::{Event, Extractor, Scripted, Snapshot};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Severity {
    Low,
    Medium,
    High,
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "the page shows the fields")]
struct BugReport {
    title: String,
    component: String,
    severity: Severity,
    steps: Vec<String>,
    expected: String,
}

const MESSAGE: &str = "I pasted <script>alert(1)</script> into a comment and pressed Save. The whole page went \
    blank and my draft is gone! It should just show what I typed.";

/// Lets the example run with no key. For a real model, use a `jsondrip::Provider`.
fn model() -> Scripted {
    let first = r#"{"title": "Page goes blank on Save", "component": "Comments", "severity": "catastrophic",
        "steps": ["Write a comment", "Save it"], "expected": "No blank page."}"#;
    let second = r#"{"title": "Saving a comment with markup blanks the page", "component": "Comments",
        "severity": "high", "steps": ["Open any post", "Paste <script>alert(1)</script> into a comment", "Press Save"],
        "expected": "The comment shows the text as it was typed, and the draft is never lost."}"#;
    Scripted::new([first, second]).pause(Duration::from_millis(45))
}

async fn report() -> impl IntoResponse {
    let live = Extractor::<BugReport>::new(model())
        .stream(format!("Write a bug report from this message: {MESSAGE}"));
    let mut sent = Snapshot::default();
    let events = live
        .events()
        .throttle(Duration::from_millis(30))
        .map(move |event| match event {
            Event::Partial(partial) => {
                let patches = json!(partial.patches_since(&sent));
                sent = partial.into_snapshot();
                ("patches", patches)
            }
            Event::Retry(retry) => (
                "retry",
                json!({"attempt": retry.attempt, "problems": retry.error.problems()}),
            ),
            Event::Done(outcome) => (
                "done",
                json!({"error": outcome.err().map(|error| error.to_string())}),
            ),
            _ => ("other", json!(null)),
        });
    let events = futures::stream::iter([("source", json!(MESSAGE))]).chain(events);
    Sse::new(events.map(|(name, data)| {
        Ok::<_, Infallible>(sse::Event::default().event(name).data(data.to_string()))
    }))
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let port = std::env::args().nth(1).unwrap_or("3000".into());
    let listener = tokio::net::TcpListener::bind(format!("127.0.0.1:{port}")).await?;
    println!("http://{}", listener.local_addr()?);
    let page = Html(include_str!("page.html"));
    axum::serve(
        listener,
        Router::new()
            .route("/", get(page))
            .route("/report", get(report)),
    )
    .await
}
