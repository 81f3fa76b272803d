//! Messages: what a reply leaves in a history, and how it is sent back.

use jsondrip::{
    Content, Decoder, Extractor, Message, Mode, Problem, Protocol, Provider, Scripted, ToolCall,
};
use serde_json::{Value, json};

use crate::support::bodies::{calls, ending, event, says, signed_calls};
use crate::support::server::Server;

const CHAT: Protocol = Protocol::OpenAiChat;

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Lookup {
    id: u32,
}

#[tokio::test]
async fn a_history_that_was_saved_and_edited_goes_on_with_its_calls_and_signatures() {
    let mut saved = Vec::new();
    for &protocol in Protocol::ALL {
        let server = Server::playing([signed_calls(protocol, &[("Lookup", r#"{"id": 7}"#)])]).await;
        let lookups = Extractor::<Lookup>::new(server.provider(protocol)).mode(Mode::Tool);
        let history = lookups.ask("Find it").await.unwrap().report.clean_history;
        saved.push(serde_json::to_string(&history[1]).unwrap());
        let mut loaded: Vec<Message> = serde_json::from_value(json!(history)).unwrap();
        assert_eq!(loaded, history);

        let Content::ToolCall(call) = &mut loaded[1].parts.last_mut().unwrap().content else {
            panic!("{protocol}")
        };
        call.arguments = r#"{"id": 4242}"#.into();
        let result = Message::tool_result(call, "In stock");
        for (next, expected) in [
            (result, "In stock"),
            (Message::user("And now?"), "Accepted."),
        ] {
            lookups.ask([&loaded[..], &[next]].concat()).await.unwrap();
            let sent = server.take_requests().pop().unwrap().body.to_string();
            assert!(
                ["c2ln", "4242", expected]
                    .iter()
                    .all(|part| sent.contains(part)),
                "{sent}"
            );
            assert_eq!(sent.contains("Accepted."), expected == "Accepted.");
        }
    }
    insta::assert_snapshot!("messages", saved.join("\n"));
}

#[tokio::test]
async fn one_providers_signatures_go_to_no_other() {
    let mut decoder = Decoder::new();
    decoder
        .push(
            signed_calls(Protocol::Anthropic, &[("Lookup", r#"{"id": 7}"#)])
                .concat()
                .as_bytes(),
        )
        .unwrap();
    let history = [
        Message::user("Find it"),
        decoder.finish().into(),
        Message::user("Well?"),
    ];
    for &protocol in Protocol::ALL {
        let server = Server::playing([says(protocol, "Yes")]).await;
        Extractor::text(server.provider(protocol))
            .ask(history.clone())
            .await
            .unwrap();
        assert_eq!(
            server.take_requests()[0].body.to_string().contains("c2ln"),
            protocol == Protocol::Anthropic
        );
    }
}

#[tokio::test]
async fn deepseek_gets_reasoning_on_every_turn_while_there_are_tools() {
    let server = Server::playing([calls(CHAT, &[("Lookup", r#"{"id": 7}"#)])]).await;
    let lookups =
        Extractor::<Lookup>::new(Provider::deepseek("any").base_url(&server.url)).mode(Mode::Tool);
    let call = ToolCall::new("a", "Lookup", "{}");
    let history = [
        Message::user("Hi"),
        Message::assistant("Hello"),
        Message::user("Go"),
        Message::tool_calls([call.clone()]),
        Message::tool_error(&call, "No id"),
    ];
    lookups.ask(history).await.unwrap();
    let sent = server.take_requests().remove(0).body["messages"].take();
    let reasoning: Value = sent
        .as_array()
        .unwrap()
        .iter()
        .take(4)
        .map(|turn| turn["reasoning_content"].clone())
        .collect();
    assert_eq!(reasoning, json!([null, "", null, ""]));
}

#[test]
fn streamed_reasoning_details_are_joined_as_they_come() {
    let piece = |detail: Value| {
        event(
            CHAT,
            json!({"choices": [{"delta": {"reasoning_details": [detail]}}]}),
        )
    };
    let text = piece(json!({"type": "reasoning.text", "index": 0, "text": "ab", "format": "x"}))
        .repeat(5000);
    let body = text
        + &piece(json!({"type": "reasoning.text", "index": 0, "signature": "c2ln"}))
        + &ending(CHAT, false).concat();
    // Kept apart, the pieces would count for far more than this.
    let mut decoder = Decoder::with_options(CHAT, jsondrip::Options::new().max_reply_bytes(25_000));
    decoder.push(body.as_bytes()).unwrap();
    let [_, detail] = &Message::from(decoder.finish()).parts[..] else {
        panic!()
    };
    let fields = &detail.extra.as_ref().unwrap().fields;
    assert_eq!(
        (fields["text"].as_str().unwrap().len(), &fields["signature"]),
        (10_000, &json!("c2ln"))
    );
}

#[tokio::test]
async fn a_check_of_one_question_sees_its_data_and_gives_each_problem_its_place() {
    let model = Scripted::new([r#"[["Ann", "Bob", "Cy"]]"#, r#"[["Ann"]]"#]);
    let (names, letter) = (
        Extractor::<Vec<Vec<String>>>::new(model.clone()),
        String::from("Dear Ann"),
    );
    let question = names.question("Who?").check(|rows| {
        let invented = rows[0]
            .iter()
            .enumerate()
            .filter(|(_, name)| !letter.contains(*name));
        let problems: Vec<_> = invented
            .map(|(at, _)| Problem::new(format!("/0/{at}"), "Remove it."))
            .collect();
        if problems.is_empty() {
            Ok(())
        } else {
            Err(problems)
        }
    });
    assert_eq!(question.ask().await.unwrap().value, [["Ann"]]);
    let feedback = model.requests()[1].messages[2].text();
    assert!(
        feedback.contains("- At \"[0][1]\": Remove it.\n- At \"[0][2]\": Remove it."),
        "{feedback}"
    );
}

#[tokio::test]
async fn feedback_in_tool_mode_asks_for_a_call() {
    let model = Scripted::new(["I cannot find it.", r#"{"id": 7}"#]);
    Extractor::<Lookup>::new(model.clone())
        .mode(Mode::Tool)
        .ask("Find it")
        .await
        .unwrap();
    let feedback = model.requests()[1].messages[2].text();
    assert!(
        feedback.contains("one call of the function Lookup")
            && !feedback.contains("Reply with only"),
        "{feedback}"
    );
}

#[tokio::test]
async fn a_call_that_nobody_asked_for_is_not_the_answer() {
    let server = Server::playing([
        calls(CHAT, &[("delete_account", r#"{"id": 7}"#)]),
        calls(CHAT, &[("Lookup", r#"{"id": 8}"#)]),
    ])
    .await;
    let answer = Extractor::<Lookup>::new(server.provider(CHAT))
        .mode(Mode::Native)
        .ask("Find it")
        .await
        .unwrap();
    assert_eq!(
        (answer.value.id, &*answer.attempts[0].problems[0].message),
        (8, "Call no function, and write the answer itself.")
    );
}

#[tokio::test]
async fn a_call_with_no_id_gets_one_where_the_protocol_needs_it() {
    let history = [
        Message::user("Go"),
        Message::tool_calls([ToolCall::new("", "f", "{}"), ToolCall::new("", "g", "{}")]),
    ];
    for protocol in [CHAT, Protocol::OpenAiResponses, Protocol::Anthropic] {
        let server = Server::playing([says(protocol, "Done")]).await;
        Extractor::text(server.provider(protocol))
            .ask(history.clone())
            .await
            .unwrap();
        let sent = server.take_requests()[0].body.to_string();
        assert_eq!(
            ["call00000", "call00001"].map(|id| sent.matches(id).count()),
            [2, 2],
            "{sent}"
        );
    }
}
