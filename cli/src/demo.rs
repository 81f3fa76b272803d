//! `jsondrip demo`: a real model's replies, through the real decoder and retry loop.

use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::{StreamExt, stream};
use jsondrip::{Error, Extractor, Model, Protocol, Request, Response};

use crate::output::{Presenter, Wanted};
use crate::{Failure, Unread};

const PROMPT: &str =
    "Invent a game character for this idea: a young pickpocket from a desert city.";
const SCHEMA: &str = include_str!("../demo/schema.json");
const REPLIES: [&str; 2] = [
    include_str!("../demo/attempt1.sse"),
    include_str!("../demo/attempt2.sse"),
];

struct Replay {
    next: AtomicUsize,
    pause: Duration,
}

impl Model for Replay {
    async fn send(&self, _: Request) -> Result<Response, Error> {
        let body = REPLIES
            .get(self.next.fetch_add(1, Ordering::Relaxed))
            .ok_or_else(|| Error::provider("the recording has ended"))?;
        let pause = self.pause;
        let events = stream::iter(body.split_inclusive("\n\n")).then(move |event| async move {
            tokio::time::sleep(pause).await;
            event
        });
        Ok(Response::body(Protocol::OpenAiChat, events))
    }
}

pub async fn demo(wanted: Wanted) -> Result<(), Failure> {
    writeln!(
        std::io::stderr(),
        "This is a replay: a recording of SmolLM2-360M-Instruct on llama.cpp, with no network.\n> {PROMPT}\n"
    )?;
    let pause = Duration::from_millis(if std::io::stderr().is_terminal() {
        35
    } else {
        0
    });
    let extractor = Extractor::<Unread>::with_schema(
        Replay {
            next: AtomicUsize::new(0),
            pause,
        },
        SCHEMA.parse().map_err(Failure::NoAnswer)?,
    );
    Presenter::new(wanted, true)
        .with_attempts()
        .narrating()
        .present(extractor.stream(PROMPT))
        .await
}
