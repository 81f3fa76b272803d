//! Settings with one spelling for all providers, and the hook before a request.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use jsondrip::{ErrorKind, Extractor, Message, Part, Protocol, Provider, ReasoningEffort};

use crate::support::bodies::says;
use crate::support::server::{Script, Server};

const CHAT: Protocol = Protocol::OpenAiChat;

#[tokio::test]
async fn instructions_effort_and_a_cache_mark_in_each_providers_form() {
    let presets = [
        ("azure", CHAT),
        ("azure-responses", Protocol::OpenAiResponses),
        ("openrouter", CHAT),
        ("deepseek", CHAT),
        ("vertex-anthropic", Protocol::Anthropic),
    ];
    let mut transcript = String::new();
    for (name, protocol) in Protocol::ALL
        .iter()
        .map(|&protocol| (protocol.as_str(), protocol))
        .chain(presets)
    {
        for effort in [ReasoningEffort::High, ReasoningEffort::Off] {
            let server = Server::playing([says(protocol, "Yes")]).await;
            let provider = Provider::named(name, "a:b")
                .unwrap()
                .base_url(&server.url)
                .reasoning_effort(effort);
            let answer = Extractor::text(provider)
                .system(Part::text("Be brief.").cached())
                .ask([Message::user("Well?").cached()])
                .await;
            assert_eq!(answer.unwrap().clean_history.len(), 2);
            let request = server.take_requests().remove(0);
            transcript += &format!("{name} {effort:?} {}\n{}\n", request.uri, request.body);
        }
    }
    insta::assert_snapshot!(transcript);
}

#[tokio::test]
async fn an_older_model_gets_a_budget_and_only_the_last_four_marks_are_sent() {
    let refusal = Script::failure(
        400,
        r#"{"error": {"message": "adaptive thinking is not supported on this model"}}"#,
    );
    let server = Server::playing([refusal, says(Protocol::Anthropic, "Yes").into()]).await;
    let provider = server
        .provider(Protocol::Anthropic)
        .reasoning_effort(ReasoningEffort::Medium);
    Extractor::text(provider)
        .ask(vec![Part::text("A page.").cached(); 6])
        .await
        .unwrap();
    let body = server.take_requests().remove(1).body;
    assert_eq!(
        (
            &body["thinking"]["budget_tokens"],
            body.get("output_config")
        ),
        (&8192.into(), None)
    );
    assert_eq!(body.to_string().matches("cache_control").count(), 4);
}

#[tokio::test]
async fn a_hook_runs_before_each_request_and_its_token_stays_secret() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let server = Server::playing([
        Script::failure(503, "busy"),
        Script::failure(401, "expiring-token-1 is no good"),
    ])
    .await;
    let provider = server
        .provider(CHAT)
        .api_key("old")
        .before_request(|request| async {
            assert!(
                request.url().ends_with("/chat/completions")
                    && request.body().starts_with(b"{\"model\"")
            );
            Ok(request.bearer(&format!("expiring-token-{}", CALLS.fetch_add(1, Relaxed)))?)
        });
    let error = Extractor::text(provider)
        .backoff(Duration::ZERO)
        .ask("Go")
        .await
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "the provider answered 401: [redacted] is no good"
    );
    let tokens: Vec<_> = server
        .take_requests()
        .iter()
        .map(|request| request.headers["authorization"].clone())
        .collect();
    assert_eq!(
        tokens,
        ["Bearer expiring-token-0", "Bearer expiring-token-1"]
    );

    let failing = server
        .provider(CHAT)
        .before_request(|_| async { Err("no login".into()) });
    let error = Extractor::text(failing).ask("Go").await.unwrap_err();
    assert!(
        error.kind() == ErrorKind::Provider
            && error.message().ends_with("no login")
            && server.take_requests().is_empty()
    );
}
