//! Models and clients of the caller's own, and replies that are pushed in.

#[path = "../../examples/other_client/model.rs"]
mod other_client;

use std::time::Duration;

use futures::{StreamExt, stream};
use jsondrip::{
    Delta, ErrorKind, Event, Extractor, Finish, Mode, Model, Protocol, ProviderError, Reader,
    Request, Response, Scripted, ToolCall, Usage,
};
use serde_json::{Value, json};

use crate::support::bodies::says;
use crate::support::server::{Script, Server};

#[tokio::test]
async fn async_openai_plugs_in() {
    let refused = Script::failure(401, json!({"error": {"message": "No good"}}));
    let replies = ["[\"two\"]", "[2, 3]"].map(|reply| says(Protocol::OpenAiChat, reply).into());
    let server = Server::playing(replies.into_iter().chain([refused])).await;
    let config = async_openai::config::OpenAIConfig::new()
        .with_api_base(&server.url)
        .with_api_key("none");
    let client = async_openai::Client::build(
        reqwest::Client::builder().no_proxy().build().unwrap(),
        config,
    );
    let primes = Extractor::<Vec<u32>>::new(other_client::AsyncOpenAi {
        client,
        model: "any".into(),
    });
    let answer = primes.ask("Primes?").await.unwrap();
    assert_eq!(
        (&answer.value[..], answer.usage),
        (&[2, 3][..], Usage::new(24, 68))
    );
    assert_eq!(primes.ask("Primes?").await.unwrap_err().status(), Some(401));
}

struct SpeaksChat(Scripted);

impl Model for SpeaksChat {
    async fn send(&self, request: Request) -> Result<Response, jsondrip::Error> {
        Ok(self.0.send(request).await?.with_request_id("req_1"))
    }

    fn protocol(&self) -> Option<Protocol> {
        Some(Protocol::OpenAiChat)
    }
}

#[tokio::test(start_paused = true)]
async fn a_model_can_give_a_wait_and_have_its_mode_stepped_down() {
    let busy =
        ProviderError::from_response(429, "Slow down").with_retry_after(Duration::from_secs(77));
    let reply = [
        Delta::Model("m-1".into()),
        Delta::Text("[1]".into()),
        Delta::Finish(Finish::Stop),
    ];
    let model = Scripted::default()
        .then_fail(busy.into())
        .then_fail(ProviderError::unsupported_mode("no").into())
        .then(reply);
    let answer = Extractor::<Vec<u8>>::new(SpeaksChat(model))
        .ask("Count")
        .await
        .unwrap();
    let attempt = &answer.attempts[0];
    assert_eq!(
        (
            answer.duration.as_secs(),
            answer.step_downs[0].from,
            attempt.mode
        ),
        (77, Mode::Native, Some(Mode::Tool))
    );
    assert_eq!(
        (attempt.model.as_deref(), attempt.request_id.as_deref()),
        (Some("m-1"), Some("req_1"))
    );
}

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Mail { to: String },
    Wait { days: u8 },
}

#[tokio::test]
async fn calls_may_interleave() {
    let long = "a".repeat(600);
    let piece = |index, name: &str, arguments: &str| Delta::CallPiece {
        index,
        piece: ToolCall::new("", name, arguments),
    };
    let model = Scripted::default().then([
        piece(0, "mail", "{\"to\": \""),
        piece(1, "wait", "{\"days\""),
        piece(0, "", &long),
        piece(1, "", ": 2}"),
        piece(0, "", "\"}"),
        Delta::Finish(Finish::ToolCalls),
    ]);
    let events: Vec<_> = Extractor::<Vec<Action>>::new(model)
        .mode(Mode::Tool)
        .stream("Go")
        .events()
        .collect()
        .await;
    let [partials @ .., Event::Done(outcome)] = &events[..] else {
        panic!()
    };
    assert!(
        partials
            .iter()
            .all(|event| matches!(event, Event::Partial(_))),
        "{partials:?}"
    );
    assert_eq!(
        (**outcome).as_ref().unwrap().value,
        [Action::Mail { to: long }, Action::Wait { days: 2 }]
    );
}

#[tokio::test]
async fn deltas_with_no_finish_were_cut_off() {
    let cut = || [Delta::Text("The contract may be terminated only if".into())];
    let error = Extractor::text(Scripted::default().then(cut()))
        .network_retries(0)
        .ask("When?")
        .await
        .unwrap_err();
    assert_eq!(
        error.message(),
        "the stream stopped before the reply had ended"
    );
    let live = Reader::<Value>::new().read_deltas(stream::iter([Ok(Delta::Text("[1]".into()))]));
    assert_eq!(
        live.finish().await.unwrap_err().kind(),
        ErrorKind::Truncated
    );
}

#[test]
fn a_reply_can_be_pushed_in_with_no_runtime() {
    for &protocol in Protocol::ALL {
        let mut reply = Reader::<Vec<u8>>::new().start().unwrap();
        let mut shown = Vec::new();
        for bytes in says(protocol, "[1, 2, 3, \"4\"]")
            .concat()
            .as_bytes()
            .chunks(7)
        {
            reply.push_body(bytes);
            shown.extend(std::iter::from_fn(|| reply.next_event()));
        }
        assert!(shown.len() >= 3, "{protocol}");
        let answer = reply.finish().unwrap();
        assert_eq!(
            (answer.value, answer.report.usage),
            (vec![1, 2, 3, 4], Usage::new(12, 34))
        );
    }
    let mut reply = Reader::<Vec<u8>>::new().start().unwrap();
    reply.push_text("[1, {}");
    std::assert_matches!(
        [reply.next_event(), reply.next_event(), reply.next_event()],
        [Some(Event::Partial(_)), Some(Event::Fault(_)), None]
    );
    reply.push_error(std::io::Error::other("reset"));
    assert_eq!(reply.finish().unwrap_err().kind(), ErrorKind::Provider);
}
