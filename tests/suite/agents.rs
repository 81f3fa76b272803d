//! An agent's turns.

use futures::StreamExt;
use jsondrip::{
    Agent, Conversation, Delta, ErrorKind, Event, Extractor, Field, Finish, Message, Model, Part,
    Protocol, Schema, Scripted, Streamable, ToolCall, Turn, TurnEvent,
};
use serde_json::{Value, json};

use crate::support::bodies::{says, signed_calls, tokens};
use crate::support::server::Server;

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema, Streamable)]
#[serde(rename_all = "snake_case")]
enum Action {
    /// Gives an order's state.
    LookUp {
        order: u32,
    },
    Refund {
        order: u32,
        reason: String,
    },
    Wait,
}

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Summary {
    refunded: bool,
}

fn agent(model: impl Model) -> Agent<Summary, Action> {
    Extractor::new(model).system("You help customers.").tools()
}

fn calling(calls: &[(&str, &str)], finish: Finish) -> Vec<Delta> {
    let call = |(index, (name, arguments)): (usize, &(&str, &str))| {
        let start = Delta::ToolCall(ToolCall::new(format!("id{index}"), *name, ""));
        [start]
            .into_iter()
            .chain(tokens(arguments).into_iter().map(Delta::Arguments))
    };
    calls
        .iter()
        .enumerate()
        .flat_map(call)
        .chain([Delta::Finish(finish)])
        .collect()
}

fn scripted(replies: &[&[(&str, &str)]]) -> Scripted {
    replies.iter().fold(Scripted::default(), |model, calls| {
        model.then(calling(calls, Finish::ToolCalls))
    })
}

fn calls_of<T: std::fmt::Debug, A: std::fmt::Debug>(turn: Turn<T, A>) -> jsondrip::Calls<A> {
    let Turn::Calls(calls) = turn else {
        panic!("{turn:?}")
    };
    calls
}

/// Runs three turns, each on its protocol's server, and gives the requests and the conversation.
async fn three_turns(protocols: [Protocol; 3], is_saved: bool) -> (Vec<Value>, Conversation) {
    let first: &[_] = &[
        ("look_up", r#"{"order": 1182}"#),
        ("look_up", r#"{"order": 1183}"#),
    ];
    let second: &[_] = &[
        ("refund", r#"{"order": 1182, "reason": "Late"}"#),
        ("wait", "{}"),
    ];
    let replies = [
        signed_calls(protocols[0], first),
        signed_calls(protocols[1], second),
        says(protocols[2], r#"{"refunded": true}"#),
    ];
    let (mut chat, mut requests, mut made) = (
        Conversation::from("Refund order 1182"),
        Vec::new(),
        Vec::new(),
    );
    for (protocol, reply) in protocols.into_iter().zip(replies) {
        let server = Server::playing([reply]).await;
        match agent(server.provider(protocol))
            .turn(&mut chat)
            .await
            .unwrap()
        {
            Turn::Calls(calls) => {
                // Results come as the tools end, which is in any order.
                chat.extend([
                    calls[1].error("No such order"),
                    calls[0].result(json!({"state": "late"})),
                ]);
                made.extend(calls.into_iter().map(|call| call.value));
            }
            Turn::Answer(answer) => assert!(answer.value.refunded),
        }
        requests.push(server.take_requests().remove(0).body);
        if is_saved {
            chat = Conversation::from_json(&chat.to_json()).unwrap();
        }
    }
    let refund = Action::Refund {
        order: 1182,
        reason: "Late".into(),
    };
    assert_eq!(
        made,
        [
            Action::LookUp { order: 1182 },
            Action::LookUp { order: 1183 },
            refund,
            Action::Wait
        ]
    );
    (requests, chat)
}

#[tokio::test]
async fn three_turns_send_the_same_with_and_without_saving_and_only_append() {
    let mut last_requests = String::new();
    for &protocol in Protocol::ALL {
        let (requests, _) = three_turns([protocol; 3], true).await;
        assert_eq!(
            requests,
            three_turns([protocol; 3], false).await.0,
            "{protocol}"
        );
        let key = ["messages", "input", "contents"]
            .into_iter()
            .find(|key| requests[0][key].is_array())
            .unwrap();
        for pair in requests.windows(2) {
            let (mut earlier, mut later) = (pair[0].clone(), pair[1].clone());
            let turns = [&mut earlier, &mut later].map(|body| body[key].take());
            assert!(
                earlier == later
                    && turns[1]
                        .as_array()
                        .unwrap()
                        .starts_with(turns[0].as_array().unwrap()),
                "{protocol}"
            );
        }
        assert!(
            requests[2].to_string().matches("c2ln").count() >= 2,
            "{protocol}"
        );
        let turns = requests[2][key]
            .as_array()
            .unwrap()
            .iter()
            .map(|turn| format!("{turn}\n"));
        last_requests += &format!("== {protocol}\n{}", turns.collect::<String>());
    }
    insta::assert_snapshot!(last_requests);
}

#[tokio::test]
async fn another_provider_goes_on_with_the_calls_but_not_the_signatures() {
    for protocols in Protocol::ALL.windows(3) {
        let (requests, _) = three_turns(protocols.try_into().unwrap(), true).await;
        let last = requests[2].to_string();
        // Ollama takes anyone's reasoning, as text.
        assert!(
            last.contains("1183")
                && last.contains("No such order")
                && (!last.contains("c2ln") || protocols[1] == Protocol::Ollama),
            "{last}"
        );
    }
}

#[tokio::test]
async fn the_kept_file_of_version_1_opens_whole_and_an_unknown_version_is_named() {
    let saved = include_str!("../data/conversation-v1.json");
    let chat = Conversation::from_json(saved).unwrap();
    assert_eq!(json!(chat), serde_json::from_str::<Value>(saved).unwrap());
    assert_eq!(chat.messages()[0].media().count(), 2);

    let error =
        Conversation::from_json(r#"{"messages": {"any": "form"}, "version": 2}"#).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Usage && error.message().contains("of version 2"),
        "{error}"
    );
    assert!(Conversation::from_json(r#"{"version": 1}"#).is_err());
}

#[tokio::test]
async fn bad_arguments_are_mended_in_their_own_call_or_asked_for_again() {
    let refund =
        json!({"order": "the last", "reason": "It came three weeks late, and the box was open."})
            .to_string();
    let model = scripted(&[
        &[("look_up", "{order: '7'}"), ("refund", &refund)],
        &[("corrections", r#"{"1.refund.order": 7}"#)],
    ]);
    let mut chat = Conversation::from("Refund it");
    let calls = calls_of(agent(model).turn(&mut chat).await.unwrap());
    assert_eq!(
        (&*calls[1].id, &calls[0].value),
        ("id1", &Action::LookUp { order: 7 })
    );
    let stored: Vec<_> = chat.messages()[1]
        .calls()
        .map(|call| call.arguments.clone())
        .collect();
    assert_eq!(
        (chat.messages().len(), stored),
        (
            2,
            vec![
                r#"{"order":7}"#.into(),
                refund.replace(r#""the last""#, "7")
            ]
        )
    );

    let model = scripted(&[&[("wait", "{}"), ("delete_all", "{}")], &[("wait", "")]]);
    let calls = calls_of(
        agent(model.clone())
            .turn(&mut Conversation::from("Go"))
            .await
            .unwrap(),
    );
    assert_eq!((calls.len(), calls.report.attempts.len()), (1, 2));
    assert!(
        model.requests()[1].messages[3]
            .text()
            .contains("None of these calls has been run")
    );
}

#[tokio::test]
async fn no_call_of_a_reply_that_was_cut_off_is_handed_out() {
    let whole = [("look_up", r#"{"order": 1}"#)];
    for (calls, finish) in [
        (&whole[..], Finish::Length),
        (&whole, Finish::Incomplete),
        (
            &[whole[0], ("refund", r#"{"order": 1, "reason": "La"#)],
            Finish::ToolCalls,
        ),
    ] {
        let extractor = Extractor::<Summary>::new(Scripted::default().then(calling(calls, finish)))
            .attempts(1)
            .network_retries(0);
        let mut chat = Conversation::from("Go");
        assert!(extractor.tools::<Action>().turn(&mut chat).await.is_err());
        assert_eq!(chat, Conversation::from("Go"));
    }
}

#[tokio::test]
async fn a_call_with_no_result_or_two_is_refused_before_anything_is_sent() {
    let (model, mut chat) = (scripted(&[&[("wait", "{}")]]), Conversation::from("Go"));
    let calls = calls_of(agent(model.clone()).turn(&mut chat).await.unwrap());
    for next in [
        vec![Message::user("Well?")],
        vec![calls[0].result("a"), calls[0].result("b")],
    ] {
        let mut chat = chat.clone();
        chat.extend(next);
        assert_eq!(
            agent(model.clone())
                .turn(&mut chat)
                .await
                .unwrap_err()
                .kind(),
            ErrorKind::Usage
        );
    }
    assert_eq!(model.requests().len(), 1);
}

#[tokio::test]
async fn the_function_decides_the_variant_of_a_tagged_enum_and_an_untagged_one_is_refused() {
    #[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
    #[serde(tag = "kind")]
    enum Tagged {
        Keep { id: u8 },
        Drop { id: u8 },
    }
    #[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
    #[serde(untagged)]
    enum Untagged {
        Keep {},
        Drop {},
    }

    let model = scripted(&[
        &[("Keep", r#"{"kind": "Drop", "id": 1}"#)],
        &[("Keep", r#"{"id": 1}"#)],
    ]);
    let calls = calls_of(
        Extractor::text(model)
            .tools::<Tagged>()
            .turn(&mut "Go".into())
            .await
            .unwrap(),
    );
    assert_eq!(
        (&calls[0].value, calls.report.attempts.len()),
        (&Tagged::Keep { id: 1 }, 2)
    );
    let error = Extractor::text(Scripted::default())
        .tools::<Untagged>()
        .turn(&mut "Go".into())
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Usage);
}

#[tokio::test]
async fn tools_from_mcp_keep_their_names_and_their_own_definitions() {
    let tool = |name: &str, id: &str| {
        let schema = json!({"type": "object", "properties": {"id": {"$ref": "#/$defs/id"}}, "required": ["id"], "$defs": {"id": {"type": id}}});
        Schema::new(json!({"name": name, "description": "Reads.", "inputSchema": schema})).unwrap()
    };
    let model = scripted(&[&[("files_read", r#"{"id": 12}"#), ("rows", r#"{"id": "12"}"#)]]);
    let agent =
        Extractor::text(model).tools_from([tool("files.read", "string"), tool("rows", "integer")]);
    let calls = calls_of(agent.turn(&mut "Go".into()).await.unwrap());
    let made: Vec<_> = calls.iter().map(|call| (&call.name, &call.value)).collect();
    assert_eq!(
        json!(made),
        json!([["files.read", {"id": "12"}], ["rows", {"id": 12}]])
    );
}

#[tokio::test]
async fn text_that_is_only_a_call_is_one_and_any_other_is_the_answer() {
    let call = r#"{"name": "look_up", "arguments": {"order": 7}}"#;
    let model = Scripted::new([
        format!("<think>Hm</think><tool_call>{call}</tool_call>"),
        format!("I will not run {call}."),
    ]);
    let (agent, mut chat) = (
        Extractor::text(model).tools::<Action>(),
        Conversation::from([Part::text("Go")]),
    );
    let calls = calls_of(agent.turn(&mut chat).await.unwrap());
    chat.push(calls[0].result("shipped"));
    assert!(
        matches!(agent.turn(&mut chat).await.unwrap(), Turn::Answer(answer) if answer.value.starts_with("I will not"))
    );
    assert_eq!(chat.messages()[2].text(), "shipped");
}

#[tokio::test]
async fn a_streamed_turn_gives_reasoning_prose_and_typed_views_of_interleaved_calls() {
    let piece = |index, name: &str, arguments: &str| Delta::CallPiece {
        index,
        piece: ToolCall::new("", name, arguments),
    };
    let model = Scripted::default().then([
        Delta::Reasoning("Late, ".into()),
        Delta::Text("<think>so refund.</th".into()),
        Delta::Text("ink>One {moment}.".into()),
        piece(0, "refund", r#"{"reason": "La"#),
        piece(1, "look_up", r#"{"order": 2}"#),
        piece(0, "", r#"te", "order": 1}"#),
        Delta::Finish(Finish::ToolCalls),
    ]);
    let (agent, mut chat) = (agent(model), Conversation::from("Go"));
    let (mut events, mut reasoning, mut prose, mut views) = (
        agent.stream(&mut chat),
        String::new(),
        String::new(),
        Vec::new(),
    );
    while let Some(event) = events.next().await {
        match event {
            TurnEvent::Reasoning(more) => reasoning += &more,
            TurnEvent::Text(more) => prose += &more,
            TurnEvent::Call(call) => match call.value.view() {
                Field::Streaming(ActionView::Refund(refund))
                | Field::Done(ActionView::Refund(refund)) => {
                    views.push(format!("{} {:?}", call.index, refund.reason()))
                }
                other => views.push(format!("{} {} {}", call.index, call.name, other.is_done())),
            },
            TurnEvent::Done(outcome) => assert_eq!(calls_of(outcome.unwrap()).len(), 2),
            other => panic!("{other:?}"),
        }
    }
    assert_eq!(
        (&*reasoning, &*prose),
        ("Late, so refund.", "One {moment}.")
    );
    assert_eq!(
        views,
        [
            r#"0 Streaming("La")"#,
            "1 look_up true",
            r#"0 Done("Late")"#
        ]
    );
    assert_eq!(chat.messages().len(), 2);
}

#[tokio::test]
async fn a_plain_stream_tells_of_reasoning() {
    let model = Scripted::default().then([
        Delta::Reasoning("Two, ".into()),
        Delta::Text("<think>then three.</think>[2, 3]".into()),
        Delta::Finish(Finish::Stop),
    ]);
    let events = Extractor::<Vec<u8>>::new(model).stream("Primes?").events();
    let told = events.filter_map(|event| {
        std::future::ready(if let Event::Reasoning(more) = event {
            Some(more)
        } else {
            None
        })
    });
    assert_eq!(told.collect::<Vec<_>>().await, ["Two, ", "then three."]);
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_is_continued_on_the_last_attempt_joins_the_conversation() {
    let rows: Vec<u32> = (100_000..100_200).collect();
    let whole = json!({"rows": rows}).to_string();
    let rest = json!({"rows": rows[149..]}).to_string();
    let cut = &whole[..whole.find("100150").unwrap() + 2];
    let model = Scripted::default()
        .then([Delta::Text(cut.into()), Delta::Finish(Finish::Incomplete)])
        .then(calling(&[("continuation", &rest)], Finish::ToolCalls));
    let agent = Extractor::<std::collections::BTreeMap<String, Vec<u32>>>::new(model)
        .attempts(1)
        .tools::<Action>();
    let mut chat = Conversation::from("List them");
    std::assert_matches!(agent.turn(&mut chat).await.unwrap(), Turn::Answer(_));
    assert_eq!(chat.messages()[1].text(), whole);
}

#[tokio::test]
async fn arguments_for_a_tool_that_takes_none_are_not_dropped() {
    let model = scripted(&[
        &[("wait", r#"{"order": 1}"#)],
        &[("look_up", r#"{"order": 1}"#)],
    ]);
    let calls = calls_of(
        agent(model.clone())
            .turn(&mut Conversation::from("Go"))
            .await
            .unwrap(),
    );
    assert_eq!(calls[0].value, Action::LookUp { order: 1 });
    assert!(
        model.requests()[1].messages[3]
            .text()
            .contains("takes no arguments")
    );
}
