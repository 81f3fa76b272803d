//! A web form that fills in through the JavaScript client, and has a missing field mended in place.
//!
//! `cargo run --example form [PORT]`, then open the address that it prints.

use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::{Html, IntoResponse};
use axum::routing::get;
use futures::{FutureExt, StreamExt};
use jsondrip::{Error, Extractor, Model, Protocol, Request, Response};
use schemars::JsonSchema;
use serde::Deserialize;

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
    blank and my draft is gone! This is critical. It should just show what I typed.";

/// A recording of SmolLM2-360M-Instruct, which lets the example run with no key. For a live model, use a `jsondrip::Provider`.
struct Recording;

impl Model for Recording {
    async fn send(&self, request: Request) -> Result<Response, Error> {
        let body = if request.messages.len() == 1 {
            include_str!("reply.sse")
        } else {
            include_str!("mend.sse")
        };
        let events = futures::stream::iter(body.split_inclusive("\n\n"));
        Ok(Response::body(
            Protocol::OpenAiChat,
            events.then(|event| tokio::time::sleep(Duration::from_millis(40)).map(move |()| event)),
        ))
    }
}

async fn report() -> impl IntoResponse {
    let live = Extractor::<BugReport>::new(Recording)
        .stream(format!("Write a bug report from this message: {MESSAGE}"));
    let body = Body::from_stream(live.throttle(Duration::from_millis(30)).sse());
    ([(CONTENT_TYPE, "text/event-stream")], body)
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let port = std::env::args().nth(1).unwrap_or("3000".into());
    let listener = tokio::net::TcpListener::bind(format!("127.0.0.1:{port}")).await?;
    println!("http://{}", listener.local_addr()?);
    let page = Html(include_str!("page.html"));
    let client = (
        [(CONTENT_TYPE, "text/javascript")],
        include_str!("jsondrip.js"),
    );
    axum::serve(
        listener,
        Router::new()
            .route("/", get(page))
            .route("/jsondrip.js", get(client))
            .route("/message", get(MESSAGE))
            .route("/report", get(report)),
    )
    .await
}
