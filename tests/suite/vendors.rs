//! What each vendor takes, and what its own refusals teach.

use futures::StreamExt;
use jsondrip::{Decoder, Extractor, Format, Mode, Protocol, Provider, Schema, Usage};
use serde_json::{Value, json};

use crate::support::bodies::{calls, event, says, unended};
use crate::support::server::{Received, Script, Server};

const CHAT: Protocol = Protocol::OpenAiChat;
const ANTHROPIC: Protocol = Protocol::Anthropic;

fn refusal(message: &str) -> Script {
    Script::failure(400, json!({"error": {"message": message}}))
}

#[tokio::test]
async fn a_setting_that_the_server_names_is_changed_once_and_for_all() {
    for (protocol, message, field) in [
        (
            ANTHROPIC,
            "`temperature` is deprecated for this model.",
            "temperature",
        ),
        (
            CHAT,
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
            "max_tokens",
        ),
        (
            CHAT,
            "stream_options: Extra inputs are not permitted",
            "stream_options",
        ),
    ] {
        let server = Server::answering(move |request| {
            if request.body.get(field).is_some() {
                refusal(message)
            } else {
                says(protocol, "Hi").into()
            }
        })
        .await;
        let text = Extractor::text(server.provider(protocol).temperature(0.2).max_tokens(9));
        for requests in [2, 1] {
            text.ask("Hi").await.unwrap();
            assert_eq!(server.take_requests().len(), requests, "{field}");
        }
    }
    let server = Server::playing([refusal("temperature: must be at most 1")]).await;
    assert!(
        Extractor::text(server.provider(ANTHROPIC).temperature(1.5))
            .ask("Hi")
            .await
            .is_err()
    );
    assert_eq!(server.take_requests().len(), 1);
}

#[tokio::test]
async fn claude_gets_room_to_think_unless_it_is_too_old_for_that() {
    let server = Server::playing([
        refusal("max_tokens: 32000 > 8192, which is the maximum allowed"),
        says(ANTHROPIC, "Hi").into(),
    ])
    .await;
    let text = Extractor::text(server.provider(ANTHROPIC));
    text.ask("Hi").await.unwrap();
    text.ask("Hi").await.unwrap();
    let limits: Value = server
        .take_requests()
        .iter()
        .map(|request| request.body["max_tokens"].clone())
        .collect();
    assert_eq!(limits, json!([32_000, 8192, 8192]));
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Row {
    #[serde(default)]
    n: u8,
}

#[tokio::test]
async fn auto_reaches_an_unforced_call_with_no_reasoning_and_a_new_check_does_not_forget_it() {
    let server = Server::answering(|Received { body, .. }| match body {
        _ if body.get("response_format").is_some() => {
            refusal("This response_format type is unavailable now")
        }
        _ if body.get("reasoning_effort").is_none() => {
            refusal("Function tools with reasoning_effort are not supported")
        }
        _ if body.get("tool_choice").is_some() => {
            refusal("Thinking mode does not support this tool_choice")
        }
        _ => calls(CHAT, &[("Row", r#"{"n": 1}"#)]).into(),
    })
    .await;
    let rows = Extractor::<Row>::new(server.provider(CHAT));
    let answer = rows.ask("Go").await.unwrap();
    assert_eq!((answer.value.n, answer.step_downs.len()), (1, 2));
    server.take_requests();
    rows.clone()
        .check(|_| Ok::<_, String>(()))
        .ask("Go")
        .await
        .unwrap();
    assert_eq!(server.take_requests().len(), 1);
}

#[tokio::test]
async fn items_follow_the_rules_of_the_mode_that_was_taken() {
    let refuses =
        |body: &Value| body.get("response_format").is_some() || body.get("tools").is_some();
    let server = Server::answering(move |request| {
        if refuses(&request.body) {
            refusal("unsupported")
        } else {
            says(CHAT, r#"[{"n": null}]"#).into()
        }
    })
    .await;
    let rows = Extractor::<Vec<Row>>::new(server.provider(CHAT))
        .options(jsondrip::Options::new().strict(true));
    let items: Vec<_> = rows
        .attempts(1)
        .stream("Go")
        .items::<Row>("")
        .collect()
        .await;
    assert!(items.iter().all(Result::is_err));
}

#[tokio::test]
async fn nothing_is_cut_or_stored_unasked() {
    let server = Server::playing([Script::failure(
        500,
        json!({"error": "the input length exceeds the context length"}),
    )])
    .await;
    let error = Extractor::text(server.provider(Protocol::Ollama).context_tokens(8192))
        .ask("Hi")
        .await
        .unwrap_err();
    let [Received { body, .. }] = &server.take_requests()[..] else {
        panic!()
    };
    assert_eq!(
        (&body["truncate"], &body["options"]["num_ctx"]),
        (&json!(false), &json!(8192))
    );
    assert!(error.message().contains("raise num_ctx"), "{error}");

    let server = Server::playing([says(Protocol::OpenAiResponses, "Hi")]).await;
    Extractor::text(server.provider(Protocol::OpenAiResponses))
        .ask("Hi")
        .await
        .unwrap();
    assert_eq!(server.take_requests()[0].body["store"], false);
}

/// A model that speaks a protocol and never answers.
struct Silent(Protocol, jsondrip::Scripted);

impl jsondrip::Model for Silent {
    async fn send(
        &self,
        request: jsondrip::Request,
    ) -> Result<jsondrip::Response, jsondrip::Error> {
        self.1.send(request).await
    }

    fn protocol(&self) -> Option<Protocol> {
        Some(self.0)
    }
}

/// The first tool that is offered for an object with these properties.
async fn offered(protocol: Protocol, mut schema: Value) -> jsondrip::Tool {
    let model = jsondrip::Scripted::default();
    schema["type"] = "object".into();
    let values = Extractor::<Value>::with_schema(
        Silent(protocol, model.clone()),
        Schema::new(schema).unwrap(),
    );
    values.mode(Mode::Tool).ask("Go").await.unwrap_err();
    let Format::Tools { mut tools, .. } = model.requests().remove(0).format else {
        panic!()
    };
    tools.remove(0)
}

#[tokio::test]
async fn anthropics_strict_mode_gets_only_what_it_takes() {
    let many = |count, one: Value, are_required: bool| {
        let names: Vec<String> = (0..count).map(|at| format!("p{at}")).collect();
        json!({"properties": names.iter().map(|name| (name.clone(), one.clone())).collect::<Value>(), "required": names[..if are_required { count } else { 0 }]})
    };
    for (count, one, are_required) in [
        (16, json!({"type": ["string", "null"]}), true),
        (24, json!({"type": "string"}), false),
    ] {
        assert!(
            offered(ANTHROPIC, many(count, one.clone(), are_required))
                .await
                .strict
        );
        assert!(
            !offered(ANTHROPIC, many(count + 1, one, are_required))
                .await
                .strict
        );
    }
    let properties = json!({
        "a": {"type": ["string", "null"], "enum": ["x", null]},
        "b": {"type": "string", "anyOf": [{"pattern": "^\\d+$"}, {"const": "none"}]},
    });
    assert_eq!(
        offered(ANTHROPIC, json!({"properties": properties}))
            .await
            .schema["properties"],
        json!({
            "a": {"anyOf": [{"type": "string", "enum": ["x"]}, {"type": "null"}]},
            "b": {"anyOf": [{"type": "string", "pattern": "^[0-9]+$"}, {"type": "string", "const": "none"}]},
        })
    );
}

#[tokio::test]
async fn a_rewrite_leaves_an_answer_possible_and_fits_the_server() {
    let conditional = json!({"properties": {"kind": {"type": "string"}}, "if": {"required": ["kind"]}, "then": {"required": ["why"]}});
    let tool = offered(CHAT, conditional).await;
    assert!(!tool.strict && jsonschema::is_valid(&tool.schema, &json!({"kind": "a", "why": "b"})));

    let pair = json!({"type": "array", "prefixItems": [{"type": "string"}, {"type": "integer"}], "maxItems": 2});
    let tool = offered(CHAT, json!({"properties": {"pair": pair}})).await;
    assert_eq!(
        tool.schema["properties"]["pair"]["items"],
        json!({"anyOf": pair["prefixItems"]})
    );

    let tool = offered(Protocol::Ollama, json!({"properties": {"any": true}})).await;
    assert_eq!(tool.schema["properties"]["any"], json!({}));
}

#[test]
fn usage_means_the_same_for_every_provider() {
    let details = json!({"cached_tokens": 9000, "cache_write_tokens": 500});
    let thought = json!({"reasoning_tokens": 30});
    for body in [
        json!({"choices": [], "usage": {"prompt_tokens": 9510, "prompt_tokens_details": details, "completion_tokens": 34, "completion_tokens_details": thought}}),
        json!({"choices": [], "usage": {"prompt_tokens": 9510, "prompt_tokens_details": details, "completion_tokens": 4, "completion_tokens_details": thought, "total_tokens": 9544}}),
        json!({"status": "completed", "output": [], "usage": {"input_tokens": 9510, "input_tokens_details": details, "output_tokens": 34, "output_tokens_details": thought}}),
        json!({"type": "message", "stop_reason": "end_turn", "usage": {
            "input_tokens": 10, "cache_read_input_tokens": 9000, "cache_creation_input_tokens": 500, "output_tokens": 34, "output_tokens_details": {"thinking_tokens": 30}}}),
        json!({"usageMetadata": {"promptTokenCount": 9510, "cachedContentTokenCount": 9000, "candidatesTokenCount": 4, "thoughtsTokenCount": 30}}),
    ] {
        let mut decoder = Decoder::new();
        decoder.push(body.to_string().as_bytes()).unwrap();
        let mut expected = json!({"input": 9510, "cached": 9000, "cache_written": 500, "output": 34, "reasoning": 30});
        expected
            .as_object_mut()
            .unwrap()
            .retain(|key, _| key != "cache_written" || body.get("usageMetadata").is_none());
        assert_eq!(json!(decoder.finish().usage), expected, "{body}");
    }
}

#[tokio::test]
async fn a_stopped_reply_leaves_the_output_unknown_and_the_known_part_at_hand() {
    let start = json!({"type": "message_start", "message": {"model": "claude-x", "usage": {"input_tokens": 10, "output_tokens": 1}}});
    let doomed = [
        vec![event(ANTHROPIC, start)],
        unended(ANTHROPIC, &format!("{:?}", [true; 200])),
    ]
    .concat();
    let server = Server::playing([
        Script::from(doomed).header("request-id", "req_1"),
        says(ANTHROPIC, "[1]").into(),
    ])
    .await;
    let answer = Extractor::<Vec<u8>>::new(server.provider(ANTHROPIC))
        .mode(Mode::Prompt)
        .ask("Count")
        .await
        .unwrap();
    assert_eq!(
        (answer.usage.input, answer.usage.output, answer.known_usage),
        (Some(22), None, Usage::new(22, 34))
    );
    let named: Vec<_> = answer
        .attempts
        .iter()
        .map(|attempt| (attempt.model.as_deref(), attempt.request_id.as_deref()))
        .collect();
    assert_eq!(
        named,
        [
            (Some("claude-x"), Some("req_1")),
            (Some("test-model"), None)
        ]
    );
}

#[tokio::test]
async fn the_callers_client_keeps_our_defaults_and_a_compressed_error_is_read() {
    const GZIPPED: &[u8] = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\x73\x49\xcd\xcb\x4c\x4d\x01\x00\xd8\x5b\x73\xba\x06\x00\x00\x00";
    let server = Server::playing([Script {
        status: Some(403),
        chunks: vec![GZIPPED.into()],
        ..Script::default()
    }
    .header("content-encoding", "gzip")])
    .await;
    let provider = Provider::openai_chat("any")
        .client(reqwest::Client::builder())
        .base_url(&server.url);
    let error = Extractor::text(provider).ask("Hi").await.unwrap_err();
    assert_eq!(error.message(), "the provider answered 403: Denied");
    assert!(
        server.take_requests()[0].headers["user-agent"]
            .to_str()
            .unwrap()
            .starts_with("jsondrip/")
    );
}

#[test]
fn each_protocol_and_preset_has_a_name() {
    use jsondrip::Model;
    for &protocol in Protocol::ALL {
        assert_eq!(
            Provider::named(protocol.as_str(), "any")
                .unwrap()
                .protocol(),
            Some(protocol)
        );
    }
    assert_eq!(
        Provider::named("azure", "any").unwrap().vendor(),
        Some("azure.ai.openai")
    );
    assert!(
        Provider::named("other", "any")
            .unwrap_err()
            .message()
            .ends_with("groq, mistral")
    );
}

#[tokio::test]
async fn a_running_count_is_only_a_lower_bound() {
    let cut = futures::stream::iter(unended(Protocol::Gemini, "[1, 2, 3, 4"));
    let error = jsondrip::from_body::<Value>(cut)
        .finish()
        .await
        .unwrap_err();
    assert_eq!(
        (error.usage().output, error.report().known_usage.output),
        (None, Some(2))
    );
}
