//! Deadlines, silence, and replies whose stream does not end as it should.

use std::time::Duration;

use futures::{StreamExt, stream};
use jsondrip::{
    Delta, ErrorKind, Extractor, Finish, Mode, Model, ProblemKind, Protocol, Request, Response,
    Scripted,
};
use serde_json::json;

use crate::support::bodies::{event, says, unended};
use crate::support::server::{Script, Server, Then};

const CHAT: Protocol = Protocol::OpenAiChat;
const DONE: &str = "data: [DONE]\n\n";

/// Sends these events a minute apart, and then nothing.
struct Slow(Protocol, Vec<String>);

impl Model for Slow {
    async fn send(&self, _: Request) -> Result<Response, jsondrip::Error> {
        let events = stream::iter(self.1.clone()).then(async |event| {
            tokio::time::sleep(Duration::from_secs(60)).await;
            event
        });
        Ok(Response::body(self.0, events.chain(stream::pending())))
    }
}

fn counter(model: impl Model) -> Extractor<Vec<u8>> {
    Extractor::new(model).mode(Mode::Prompt).network_retries(0)
}

#[tokio::test(start_paused = true)]
async fn a_deadline_ends_a_reply_a_wait_or_a_check_with_the_report() {
    let deadline = Duration::from_secs(30);
    let slow = Scripted::new(["[true]", &format!("{:?}", [7; 99])]).pause(Duration::from_secs(1));
    let error = counter(slow)
        .deadline(deadline)
        .ask("Count")
        .await
        .unwrap_err();
    assert_eq!(
        (
            error.kind(),
            error.attempts().len(),
            error.report().duration
        ),
        (ErrorKind::Deadline, 2, deadline)
    );
    assert!(error.text().starts_with("[7, 7") && error.partial().root().is_some());

    let checked = counter(Scripted::new(["[1]"]))
        .check_async(|_| std::future::pending::<Result<(), String>>());
    let error = checked
        .question("Count")
        .deadline(deadline)
        .ask()
        .await
        .unwrap_err();
    assert_eq!((error.kind(), error.text()), (ErrorKind::Deadline, "[1]"));
}

#[tokio::test(start_paused = true)]
async fn pings_hold_a_reply_open_while_the_model_thinks_and_empty_reasoning_does_not() {
    let thinking =
        |protocol, data| [vec![event(protocol, data); 30], says(protocol, "[1]")].concat();
    let pings = thinking(Protocol::Anthropic, json!({"type": "ping"}));
    assert_eq!(
        counter(Slow(Protocol::Anthropic, pings))
            .ask("Count")
            .await
            .unwrap()
            .value,
        [1]
    );

    let empty = thinking(
        CHAT,
        json!({"choices": [{"delta": {"reasoning_details": [{"type": "reasoning.text", "text": ""}]}}]}),
    );
    let error = counter(Slow(CHAT, empty)).ask("Count").await.unwrap_err();
    assert_eq!(error.message(), "the provider sent nothing new for 600s");
}

#[tokio::test(start_paused = true)]
async fn a_reply_is_whole_once_its_finish_has_come() {
    for &protocol in Protocol::ALL {
        let mut events = says(protocol, "[1, 2]");
        events.retain(|event| !event.contains("message_stop") && !event.contains("\"metadata"));
        let minutes = events.len() as u64;
        let answer = counter(Slow(protocol, events.clone()))
            .ask("Count")
            .await
            .unwrap();
        assert_eq!(answer.duration.as_secs() / 60, minutes, "{protocol}");

        let dropped = stream::iter(events)
            .map(Ok)
            .chain(stream::iter([Err(std::io::Error::other("reset"))]));
        assert_eq!(
            jsondrip::from_body::<Vec<u8>>(dropped)
                .finish()
                .await
                .unwrap()
                .value,
            [1, 2],
            "{protocol}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn with_no_finish_reason_only_a_closed_document_shows_that_it_is_whole() {
    let model = |text| Slow(CHAT, [unended(CHAT, text), vec![DONE.into()]].concat());
    assert_eq!(
        counter(model("[1, 2]")).ask("Count").await.unwrap().value,
        [1, 2]
    );
    assert_eq!(
        counter(model("[1, 2"))
            .ask("Count")
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::Provider
    );
    assert!(
        Extractor::<u8>::new(model("12"))
            .network_retries(0)
            .ask("Count")
            .await
            .is_err()
    );
    assert!(
        Extractor::text(model("Only if"))
            .network_retries(0)
            .ask("When?")
            .await
            .is_err()
    );
}

#[tokio::test]
async fn a_runaway_is_stopped_in_the_last_attempt_too() {
    for start in ["[1,", "[true,"] {
        let endless =
            [Delta::Text(start.into())]
                .into_iter()
                .chain(vec![Delta::Text(" \n".repeat(50)); 1000]);
        let model = Scripted::default().then(endless.chain([Delta::Finish(Finish::Length)]));
        let error = counter(model).attempts(1).ask("Count").await.unwrap_err();
        assert!(
            error.attempts()[0].stopped_early && error.text().len() < 20_000,
            "{error}"
        );
        assert_eq!(error.problems()[0].kind, ProblemKind::Runaway);
    }
}

#[tokio::test]
async fn a_body_that_ends_a_moment_after_its_last_event_keeps_its_connection() {
    let chunks = vec![says(CHAT, "[1]").concat() + DONE, "\n".into()];
    let server = Server::playing([Script {
        pause: Duration::from_millis(5),
        then: Then::End,
        ..chunks.into()
    }])
    .await;
    let counter = counter(server.provider(CHAT));
    for _ in 0..10 {
        counter.ask("Count").await.unwrap();
    }
    assert!(server.connections() < 5, "{}", server.connections());
}

#[tokio::test(start_paused = true)]
async fn a_finish_that_may_not_be_the_last_needs_a_closed_document() {
    let chat = |text| {
        event(
            CHAT,
            json!({"choices": [{"delta": {"content": text}, "finish_reason": "stop"}]}),
        )
    };
    let gemini = |text| {
        event(
            Protocol::Gemini,
            json!({"candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}]}),
        )
    };
    for (protocol, whole, cut) in [
        (CHAT, chat("[1]"), chat("Only if")),
        (Protocol::Gemini, gemini("[1]"), gemini("Only if")),
    ] {
        let answer = counter(Slow(protocol, vec![whole]))
            .ask("Count")
            .await
            .unwrap();
        assert_eq!(
            (&answer.value[..], answer.duration.as_secs()),
            (&[1][..], 90)
        );
        assert!(
            Extractor::text(Slow(protocol, vec![cut]))
                .network_retries(0)
                .ask("When?")
                .await
                .is_err()
        );
    }
    let deltas = [
        Delta::Text("Only if".into()),
        Delta::Finish(Finish::Length),
        Delta::Finish(Finish::Stop),
    ];
    assert_eq!(
        Extractor::text(Scripted::default().then(deltas))
            .ask("When?")
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::Truncated
    );
}

#[tokio::test]
async fn a_stream_that_is_always_ready_keeps_to_the_deadline() {
    struct Spinning;

    impl Model for Spinning {
        async fn send(&self, _: Request) -> Result<Response, jsondrip::Error> {
            Ok(Response::deltas(stream::repeat_with(|| {
                Ok(Delta::KeepAlive)
            })))
        }
    }
    let error = counter(Spinning)
        .deadline(Duration::from_millis(20))
        .ask("Count")
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Deadline);
}
