//! The ways of asking, in each protocol.

use futures::StreamExt;
use jsondrip::{ErrorKind, Extractor, Message, Mode, Protocol, Schema, Shape};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::bodies::{calls, says};
use crate::support::server::{Received, Script, Server};

const CHAT: Protocol = Protocol::OpenAiChat;

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Category {
    Refund,
    Question,
}

/// A sorted ticket.
#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Ticket {
    /// One line.
    #[schemars(length(max = 60))]
    summary: String,
    category: Category,
    #[serde(default)]
    amount: u32,
}

/// A request with a line for each field and each turn, which is easier to hold against a protocol than a tree.
fn shown(Received { uri, headers, body }: &Received) -> String {
    let names = [
        "authorization",
        "x-api-key",
        "x-goog-api-key",
        "anthropic-version",
    ];
    let headers = names
        .iter()
        .filter_map(|&name| Some(format!("{name}: {}\n", headers.get(name)?.to_str().ok()?)));
    let fields = body
        .as_object()
        .unwrap()
        .iter()
        .map(|(key, value)| match value.as_array() {
            Some(items) => items
                .iter()
                .fold(format!("{key}:\n"), |all, item| format!("{all}  {item}\n")),
            None => format!("{key}: {value}\n"),
        });
    format!("POST {uri}\n{}", headers.chain(fields).collect::<String>())
}

#[tokio::test]
async fn each_protocols_request_and_follow_up_in_each_mode() {
    let replies = [
        r#"{"summary": "Late", "category": "angry"}"#,
        r#"{"summary": "Late", "category": "refund"}"#,
    ];
    for &protocol in Protocol::ALL {
        let mut transcript = String::new();
        for mode in [Mode::Native, Mode::Json, Mode::Tool, Mode::Prompt] {
            let body = |text| {
                if mode == Mode::Tool {
                    calls(protocol, &[("Ticket", text)])
                } else {
                    says(protocol, text)
                }
            };
            let server = Server::playing(replies.map(body)).await;
            let tickets =
                Extractor::<Ticket>::new(server.provider(protocol).api_key("KEY").max_tokens(500))
                    .mode(mode)
                    .mend(false);
            let answer = tickets
                .ask([Message::system("Be brief."), Message::user("It is late.")])
                .await
                .unwrap();
            assert_eq!(
                answer.value,
                Ticket {
                    summary: "Late".into(),
                    category: Category::Refund,
                    amount: 0
                }
            );
            let [request, follow_up] =
                &server.take_requests().iter().map(shown).collect::<Vec<_>>()[..]
            else {
                panic!()
            };
            let (kept, added): (Vec<&str>, Vec<&str>) =
                follow_up.lines().partition(|line| request.contains(line));
            assert!(request.lines().eq(kept), "a follow-up only adds turns");
            transcript += &format!(
                "== {mode:?}\n{request}-- the follow-up adds\n{}\n\n",
                added.join("\n")
            );
        }
        insta::assert_snapshot!(protocol.as_str(), transcript);
    }
}

#[tokio::test]
async fn a_wrapped_root_is_unwrapped_and_partials_never_show_the_wrapper() {
    for mode in [Mode::Native, Mode::Tool] {
        let reply = r#"{"value": ["Heat", "Ronin"]}"#;
        let server = Server::playing([if mode == Mode::Tool {
            calls(CHAT, &[("Array_of_string", reply)])
        } else {
            says(CHAT, reply)
        }])
        .await;
        let mut live = Extractor::<Vec<String>>::new(server.provider(CHAT))
            .mode(mode)
            .stream("Thrillers?");
        let partials: Vec<String> = live
            .by_ref()
            .map(|partial| partial.to_string())
            .collect()
            .await;
        assert!(
            partials.len() > 3 && partials.iter().all(|partial| partial.starts_with('[')),
            "{partials:?}"
        );
        let answer = live.finish().await.unwrap();
        assert_eq!(
            (answer.value, answer.document.repairs()),
            (vec!["Heat".into(), "Ronin".into()], &[][..])
        );
        assert!(
            server.take_requests()[0]
                .body
                .to_string()
                .contains(r#""required":["value"]"#)
        );
    }
}

#[tokio::test]
async fn null_for_an_optional_is_no_repair_where_the_rewrite_asked_for_it() {
    let server = Server::playing([says(
        CHAT,
        r#"{"summary": "", "category": "refund", "amount": null}"#,
    )])
    .await;
    let tickets = Extractor::<Ticket>::new(server.provider(CHAT)).attempts(1);
    let answer = tickets
        .clone()
        .mode(Mode::Native)
        .ask("Sort")
        .await
        .unwrap();
    assert_eq!(
        answer.document.to_string(),
        r#"{"summary":"","category":"refund"}"#
    );
    assert_eq!(answer.document.repairs(), []);
    let answer = tickets.mode(Mode::Prompt).ask("Sort").await.unwrap();
    assert_eq!(
        answer.document.repairs()[0].to_string(),
        "null_as_absent at /amount"
    );
}

#[tokio::test]
async fn the_original_schema_judges_what_the_provider_cannot_enforce() {
    let server = Server::playing([says(
        CHAT,
        &json!({"summary": "x".repeat(61), "category": "refund"}).to_string(),
    )])
    .await;
    let error = Extractor::<Ticket>::new(server.provider(CHAT))
        .mode(Mode::Native)
        .ask("Sort")
        .await
        .unwrap_err();
    assert_eq!(
        crate::messages(&error),
        [r#"Shorten "summary" to at most 60 characters."#]
    );
}

#[tokio::test]
async fn auto_steps_down_until_the_server_takes_a_mode_and_remembers_it() {
    let way = |request: &Received| match (
        request.body["response_format"]["type"].as_str(),
        request.body.get("tools"),
    ) {
        (format, None) => format.unwrap_or("prompt").to_owned(),
        (_, Some(_)) => "tool".into(),
    };
    let server = Server::answering(move |request| match &*way(request) {
        "prompt" => says(CHAT, r#"{"summary": "", "category": "refund"}"#).into(),
        _ => Script::failure(400, json!({"error": {"message": "unsupported"}})),
    });
    let server = server.await;
    let tickets = Extractor::<Ticket>::new(server.provider(CHAT));
    for expected in [
        &["json_schema", "tool", "json_object", "prompt"][..],
        &["prompt"],
    ] {
        assert_eq!(tickets.ask("Sort").await.unwrap().attempts.len(), 1);
        assert_eq!(
            server.take_requests().iter().map(way).collect::<Vec<_>>(),
            expected
        );
    }
    assert_eq!(
        tickets
            .mode(Mode::Native)
            .ask("Sort")
            .await
            .unwrap_err()
            .status(),
        Some(400)
    );
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    /// Send an email.
    SendEmail {
        to: String,
    },
    SendText {
        number: u64,
    },
    Wait,
}

#[tokio::test]
async fn an_enums_variants_are_separate_functions() {
    for &protocol in Protocol::ALL {
        let server = Server::playing([
            calls(protocol, &[("send_text", r#"{"number": 555}"#)]),
            calls(protocol, &[("wait", "{}")]),
        ])
        .await;
        let actions = Extractor::<Action>::new(server.provider(protocol)).mode(Mode::Tool);
        assert_eq!(
            actions.ask("Tell Al").await.unwrap().value,
            Action::SendText { number: 555 }
        );
        assert_eq!(actions.ask("And now?").await.unwrap().value, Action::Wait);
        let body = server.take_requests().remove(0).body;
        let offered = body.get("tools").unwrap_or(&body["toolConfig"]).to_string();
        assert!(
            [
                r#""name":"send_email","description":"Send an email.""#,
                r#""name":"send_text""#
            ]
            .iter()
            .all(|tool| offered.contains(tool)),
            "{offered}"
        );
    }
}

#[tokio::test]
async fn several_calls_are_ambiguous_unless_a_list_was_asked_for() {
    let both = calls(
        CHAT,
        &[
            ("send_email", r#"{"to": "al"}"#),
            ("send_text", r#"{"number": 555}"#),
        ],
    );
    let server = Server::playing([both]).await;
    let error = Extractor::<Action>::new(server.provider(CHAT))
        .mode(Mode::Tool)
        .attempts(2)
        .ask("Tell Al")
        .await;
    assert_eq!(error.unwrap_err().kind(), ErrorKind::Ambiguous);
    let follow_up = server.take_requests().remove(1).body["messages"].take();
    assert_eq!(
        [&follow_up[2]["tool_call_id"], &follow_up[3]["tool_call_id"]],
        ["call_0", "call_1"]
    );

    let answer = Extractor::<Vec<Action>>::new(server.provider(CHAT))
        .mode(Mode::Tool)
        .ask("Tell Al")
        .await
        .unwrap();
    assert_eq!(
        answer.value,
        [
            Action::SendEmail { to: "al".into() },
            Action::SendText { number: 555 }
        ]
    );
}

#[tokio::test]
async fn a_call_that_was_stopped_early_is_quoted_and_not_replayed() {
    let doomed = json!({"category": "angry", "other": "word ".repeat(200)}).to_string();
    for protocol in [CHAT, Protocol::OpenAiResponses, Protocol::Anthropic] {
        let good = r#"{"summary": "", "category": "refund"}"#;
        let server =
            Server::playing([&doomed, good].map(|text| calls(protocol, &[("Ticket", text)]))).await;
        let schema = Schema::new(
            json!({"title": "Ticket", "type": "object", "properties": {"category": {"enum": ["refund"]}}}),
        );
        let tickets = Extractor::<Value>::with_schema(server.provider(protocol), schema.unwrap())
            .mode(Mode::Tool)
            .mend(false);
        assert!(tickets.ask("Sort").await.unwrap().attempts[0].stopped_early);
        let follow_up = server.take_requests()[1].body.to_string();
        assert!(
            follow_up.contains("You called")
                && follow_up.contains("was stopped")
                && !follow_up.contains("call_0"),
            "{follow_up}"
        );
    }
}

#[tokio::test]
async fn the_shape_in_the_prompt_is_a_sketch_the_schema_or_an_example() {
    let prompt = async |shape| {
        let model = jsondrip::Scripted::new([r#"{"name": "Al"}"#]);
        let wrapped = json!({"name": "person", "description": "Who it is.", "schema": {"properties": {"name": {"type": "string"}}}});
        let people = Extractor::<Value>::with_schema(model.clone(), Schema::new(wrapped).unwrap());
        people.shape(shape).ask("Who?").await.unwrap();
        model.requests()[0].messages[0].text()
    };
    assert!(
        prompt(Shape::Sketch)
            .await
            .contains("\n- \"name\": optional, string")
    );
    assert!(
        prompt(Shape::Schema)
            .await
            .ends_with(r#"{"properties":{"name":{"type":"string"}}}"#)
    );
    assert!(
        prompt(Shape::Example(json!({"name": "Bo"})))
            .await
            .ends_with(r#"{"name":"Bo"}"#)
    );
}

#[tokio::test]
async fn the_callers_settings_reach_the_request() {
    let server = Server::playing([says(CHAT, "[1]")]).await;
    let provider = server
        .provider(CHAT)
        .stream(false)
        .temperature(0.5)
        .header("x-team", "red")
        .body_field("seed", 7);
    let provider = provider.client(reqwest::Client::builder().no_proxy().user_agent("own"));
    Extractor::<Vec<u8>>::new(provider)
        .ask("Count")
        .await
        .unwrap();
    let Received { headers, body, .. } = server.take_requests().remove(0);
    assert_eq!([&headers["x-team"], &headers["user-agent"]], ["red", "own"]);
    assert_eq!(
        json!([
            body["stream"],
            body["stream_options"],
            body["temperature"],
            body["seed"]
        ]),
        json!([false, null, 0.5, 7])
    );
    assert_eq!(headers.get("authorization"), None);
}

#[tokio::test]
async fn calls_of_different_functions_differ_even_with_the_same_arguments() {
    let body = calls(CHAT, &[("delete", r#"{"a": 1}"#), ("keep", r#"{"a": 1}"#)]);
    let error = jsondrip::from_body::<Value>(futures::stream::iter(body))
        .finish()
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Ambiguous);
}

#[tokio::test]
async fn strict_mode_never_forces_a_value_for_an_optional_property() {
    let server = Server::playing([says(CHAT, r#"{"a": null}"#)]).await;
    let schema =
        json!({"type": "object", "properties": {"a": {"type": ["string", "null"], "enum": ["x"]}}});
    let answer =
        Extractor::<Value>::with_schema(server.provider(CHAT), Schema::new(schema).unwrap())
            .ask("Pick")
            .await;
    assert_eq!(answer.unwrap().value, json!({}));
    let sent =
        server.take_requests().remove(0).body["response_format"]["json_schema"]["schema"].take();
    assert!(jsonschema::is_valid(&sent, &json!({"a": null})), "{sent}");
}
