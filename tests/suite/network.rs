//! Faults of the network and the provider, against a loopback server.

use std::time::Duration;

use futures::StreamExt;
use jsondrip::{Answer, Error, ErrorKind, Extractor, Mode, Protocol, Provider, Scripted};
use serde_json::json;

use crate::support::bodies::{event, says, unended};
use crate::support::server::{Script, Server, Then};

const CHAT: Protocol = Protocol::OpenAiChat;
const KEY: &str = "sk-test-0123456789";

fn counter(provider: Provider) -> Extractor<Vec<u8>> {
    Extractor::new(provider)
        .mode(Mode::Prompt)
        .attempts(1)
        .backoff(Duration::from_millis(1))
}

/// The outcome when `first` is followed by good replies, and how many requests it took.
async fn after(
    protocol: Protocol,
    first: impl Into<Script>,
) -> (Result<Answer<Vec<u8>>, Error>, usize) {
    let server = Server::playing([first.into(), says(protocol, "[1, 2]").into()]).await;
    (
        counter(server.provider(protocol)).ask("Count").await,
        server.take_requests().len(),
    )
}

#[tokio::test]
async fn a_passing_failure_is_sent_again_and_uses_no_attempt() {
    for status in [408, 429, 500, 502, 529] {
        let (answer, requests) = after(CHAT, Script::failure(status, "<html>Busy</html>")).await;
        assert_eq!(
            (answer.unwrap().attempts.len(), requests),
            (1, 2),
            "{status}"
        );
    }
}

#[tokio::test]
async fn a_stream_that_is_dropped_or_just_stops_is_asked_for_afresh() {
    for &protocol in Protocol::ALL {
        for then in [Then::HangUp, Then::End] {
            let answer = after(
                protocol,
                Script {
                    then,
                    ..unended(protocol, "[9, 9]").into()
                },
            )
            .await
            .0
            .unwrap();
            assert_eq!(
                (&answer.value[..], answer.interrupted[0].text.as_str()),
                (&[1, 2][..], "[9, 9]"),
                "{protocol}"
            );
        }
    }
}

#[tokio::test]
async fn an_error_in_the_middle_of_a_stream_is_retried_only_if_it_may_pass() {
    let overloaded =
        json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    for (protocol, error, requests) in [
        (Protocol::Anthropic, overloaded, 2),
        (
            CHAT,
            json!({"error": {"code": 502, "message": "Upstream failed"}}),
            2,
        ),
        (
            Protocol::Gemini,
            json!({"error": {"code": 503, "message": "Try later"}}),
            2,
        ),
        (
            Protocol::OpenAiResponses,
            json!({"type": "error", "code": "insufficient_quota", "message": "Pay up"}),
            1,
        ),
        (
            Protocol::Ollama,
            json!({"error": "model runner has stopped"}),
            1,
        ),
    ] {
        let (outcome, made) = after(
            protocol,
            [
                unended(protocol, "[9]"),
                vec![event(protocol, error.clone())],
            ]
            .concat(),
        )
        .await;
        assert_eq!(
            (made, outcome.is_ok()),
            (requests, requests == 2),
            "{error}"
        );
        assert!(
            outcome
                .err()
                .is_none_or(|found| error.to_string().contains(found.message()))
        );
    }
}

#[tokio::test]
async fn keep_alives_are_not_progress() {
    let stalled = Script {
        then: Then::KeepAlive,
        ..unended(CHAT, "[9,").into()
    };
    let server = Server::playing([stalled]).await;
    let error = counter(server.provider(CHAT))
        .idle_timeout(Duration::from_millis(150))
        .network_retries(1)
        .ask("Count")
        .await;
    assert_eq!(
        error.unwrap_err().to_string(),
        "the provider sent nothing new for 150ms"
    );
    assert_eq!(server.take_requests().len(), 2);
    server.quiet().await;
}

#[tokio::test(start_paused = true)]
async fn a_slow_stream_that_keeps_adding_is_not_idle() {
    let model = Scripted::new([format!("{:?}", [7; 20])]).pause(Duration::from_secs(200));
    assert_eq!(
        Extractor::<Vec<u8>>::new(model)
            .ask("Count")
            .await
            .unwrap()
            .value,
        [7; 20]
    );
}

#[tokio::test(start_paused = true)]
async fn waits_double_with_jitter_until_the_budget_is_spent() {
    let failing = (0..9).fold(Scripted::default(), |model, _| {
        model.then_fail(Error::transient("down"))
    });
    let start = tokio::time::Instant::now();
    let events = Extractor::<u8>::new(failing)
        .network_retries(3)
        .backoff(Duration::from_secs(10))
        .stream("Count")
        .events();
    let times: Vec<f64> = events
        .map(|_| start.elapsed().as_secs_f64())
        .collect()
        .await;
    let waits: Vec<f64> = times
        .array_windows()
        .map(|[earlier, later]| later - earlier)
        .collect();
    assert!(waits.len() == 3 && waits != [10.0, 20.0, 40.0], "{waits:?}");
    assert!(
        waits
            .iter()
            .zip([10.0, 20.0, 40.0])
            .all(|(&wait, least)| (least..=least * 2.0 + 0.01).contains(&wait)),
        "{waits:?}"
    );
}

#[tokio::test]
async fn retry_after_replaces_the_backoff_unless_it_is_too_long() {
    let gemini =
        json!({"error": {"code": 429, "message": "Slow down", "details": [{"retryDelay": "0s"}]}});
    let busy = || Script::failure(429, "Slow down");
    for (script, requests) in [
        (busy().header("retry-after", "0.01"), 2),
        (
            busy().header("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT"),
            2,
        ),
        (
            busy()
                .header("retry-after", "3600")
                .header("retry-after-ms", "5"),
            2,
        ),
        (Script::failure(429, gemini), 2),
        (busy().header("retry-after", "3600"), 1),
    ] {
        let server = Server::playing([script, says(CHAT, "[1, 2]").into()]).await;
        // Were the hint ignored, this wait would be too long to make at all.
        let outcome = counter(server.provider(CHAT))
            .backoff(Duration::from_secs(1000))
            .ask("Count")
            .await;
        assert_eq!(
            (server.take_requests().len(), outcome.is_ok()),
            (requests, requests == 2)
        );
    }
}

#[tokio::test]
async fn a_bad_key_or_an_empty_quota_is_final_with_the_providers_message() {
    for (protocol, status, body) in [
        (
            CHAT,
            401,
            json!({"error": {"message": "No good", "code": "invalid_api_key"}}),
        ),
        (
            CHAT,
            429,
            json!({"error": {"message": "No good", "type": "insufficient_quota"}}),
        ),
        (
            Protocol::Anthropic,
            402,
            json!({"type": "error", "error": {"type": "billing_error", "message": "No good"}}),
        ),
        (
            Protocol::Gemini,
            400,
            json!([{"error": {"message": "No good", "details": [{"reason": "API_KEY_INVALID"}]}}]),
        ),
        (Protocol::Ollama, 404, json!({"error": "No good"})),
    ] {
        let server = Server::playing([Script::failure(status, body)]).await;
        let error = Extractor::<Vec<u8>>::new(server.provider(protocol))
            .ask("Count")
            .await
            .unwrap_err();
        assert_eq!(
            (error.kind(), error.status(), server.take_requests().len()),
            (ErrorKind::Provider, Some(status), 1)
        );
        assert_eq!(
            error.to_string(),
            format!("the provider answered {status}: No good")
        );
    }
}

#[tokio::test]
async fn output_that_the_provider_turned_down_is_a_bad_attempt() {
    let failed = json!({"error": {"message": "Bad call", "code": "tool_use_failed", "failed_generation": "[1,,"}});
    let server = Server::playing([Script::failure(400, failed), says(CHAT, "[1, 2]").into()]).await;
    let answer = counter(server.provider(CHAT))
        .attempts(2)
        .ask("Count")
        .await
        .unwrap();
    assert_eq!(
        (answer.attempts[0].text.as_str(), answer.attempts[0].error),
        ("[1,,", Some(ErrorKind::Invalid))
    );
}

#[tokio::test]
async fn no_redirect_is_followed_even_with_the_callers_own_client() {
    let elsewhere = Server::playing([says(CHAT, "[1]")]).await;
    let server =
        Server::playing([Script::failure(307, "").header("location", &elsewhere.url)]).await;
    let provider = server.provider(CHAT).api_key(KEY);
    for provider in [
        provider.clone(),
        provider.client(reqwest::Client::builder().no_proxy()),
    ] {
        assert!(
            counter(provider)
                .ask("Count")
                .await
                .unwrap_err()
                .message()
                .contains("redirect")
        );
    }
    assert!(elsewhere.take_requests().is_empty());
}

#[tokio::test]
async fn a_key_that_the_provider_echoes_is_shown_nowhere() {
    let echo =
        json!({"error": {"message": format!("Incorrect key: {KEY}"), "failed_generation": KEY}});
    for script in [Script::failure(401, &echo), vec![event(CHAT, echo)].into()] {
        let server = Server::playing([script]).await;
        let provider = server.provider(CHAT).api_key(KEY).keep_bodies(true);
        let error = counter(provider.clone()).ask("Count").await.unwrap_err();
        let bodies = error.attempts().iter().flat_map(|attempt| &attempt.bodies);
        let bodies: String = bodies
            .map(|bodies| String::from_utf8_lossy(&bodies.response))
            .collect();
        let all = format!(
            "{error} {error:?} {:?} {provider:?} {bodies}",
            error.report()
        );
        assert!(
            all.contains("Incorrect key: [redacted]") && !all.contains(KEY),
            "{all}"
        );
        assert_eq!(
            server.take_requests()[0].headers["authorization"],
            format!("Bearer {KEY}")
        );
    }
}

#[tokio::test]
async fn a_server_that_is_not_there_is_a_provider_error() {
    // A port that is bound and not listening turns every connection down.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let provider = Provider::openai_chat("any").base_url(format!(
        "http://{}/v1?key={KEY}",
        socket.local_addr().unwrap()
    ));
    let error = counter(provider).ask("Count").await.unwrap_err();
    assert!(
        error.kind() == ErrorKind::Provider && error.message().contains("cannot be reached"),
        "{error}"
    );
    assert!(!error.message().contains(KEY));
}

#[tokio::test]
async fn dropping_a_stream_closes_its_connection() {
    let server = Server::playing([Script {
        then: Then::KeepAlive,
        ..unended(CHAT, "[1, 2, 3").into()
    }])
    .await;
    let mut live = counter(server.provider(CHAT)).stream("Count");
    assert!(live.next().await.is_some());
    drop(live);
    server.quiet().await;
}

#[tokio::test]
async fn an_overloaded_server_is_asked_again_however_it_says_so() {
    for data in [
        json!({"error": {"code": "server_is_overloaded", "message": "Busy"}}),
        json!({"error": {"type": "service_unavailable_error", "message": "Busy"}}),
        json!({"choices": [{"delta": {}, "finish_reason": "insufficient_system_resource"}]}),
    ] {
        let (answer, requests) = after(CHAT, vec![event(CHAT, data)]).await;
        assert_eq!((answer.unwrap().value, requests), (vec![1, 2], 2));
    }
}

#[tokio::test]
async fn the_error_that_a_gateway_passes_on_is_shown() {
    for raw in [
        json!({"error": {"message": "No such region"}}).to_string(),
        "No such region".into(),
    ] {
        let body = json!({"error": {"message": "Provider returned error", "code": 403, "metadata": {"raw": raw}}});
        let error = after(CHAT, Script::failure(403, body)).await.0.unwrap_err();
        assert_eq!(
            error.to_string(),
            "the provider answered 403: Provider returned error: No such region"
        );
    }
}

#[tokio::test]
async fn an_error_has_its_cause_as_its_source() {
    use std::error::Error as _;
    let broken = futures::stream::iter([Err::<&str, _>(std::io::Error::other("reset"))]);
    let error = jsondrip::from_text::<u8>(broken)
        .finish()
        .await
        .unwrap_err();
    assert!(error.source().unwrap().is::<std::io::Error>());
    let error = jsondrip::from_str::<u64>("99999999999999999999").unwrap_err();
    assert!(error.source().unwrap().is::<jsondrip::DeserializeError>());
}

#[tokio::test]
async fn a_key_is_blanked_at_a_cut_and_in_a_finish_reason() {
    let finish = json!({"choices": [{"delta": {}, "finish_reason": KEY}]});
    let (page, long) = (
        format!("<p>{} {KEY}", "x".repeat(185)),
        format!("{} {KEY}", "x".repeat(988)),
    );
    for script in [
        vec![page].into(),
        Script::failure(403, long),
        vec![event(CHAT, finish)].into(),
    ] {
        let server = Server::playing([script]).await;
        let error = counter(server.provider(CHAT).api_key(KEY))
            .ask("Count")
            .await
            .unwrap_err();
        let all = format!("{error} {:?} {:?}", error.report(), error.provider_error());
        assert!(all.contains("[redact") && !all.contains(&KEY[..7]), "{all}");
    }
}
