//! The retry loop.

use futures::StreamExt;
use jsondrip::{
    Delta, ErrorKind, Event, Extractor, Finish, History, Message, Mode, Protocol, Role, Scripted,
    Usage,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::messages;
use crate::support::bodies::{ending, event, says, unended};
use crate::support::server::Server;

const CHAT: Protocol = Protocol::OpenAiChat;
const GOOD: &str = r#"{"title": "Heat", "year": 1995}"#;
const BAD: &str = r#"{"year": "soon"}"#;

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Movie {
    title: String,
    year: u16,
}

async fn over_http(replies: &[&str]) -> (Server, Extractor<Movie>) {
    let server = Server::playing(replies.iter().map(|reply| says(CHAT, reply))).await;
    let extractor = Extractor::new(server.provider(CHAT)).mode(Mode::Prompt);
    (server, extractor)
}

#[tokio::test]
async fn a_good_first_answer_costs_one_call() {
    let (server, movies) = over_http(&[GOOD]).await;
    let answer = movies.ask("A thriller?").await.unwrap();
    assert_eq!(
        (server.take_requests().len(), answer.text(), answer.usage),
        (1, GOOD, Usage::new(12, 34))
    );
    assert_eq!(answer.started + answer.duration, answer.ended);
    assert_eq!(
        answer.value,
        Movie {
            title: "Heat".into(),
            year: 1995
        }
    );
}

#[tokio::test]
async fn prose_and_then_json_costs_two_calls_and_keeps_the_first_error() {
    let (server, movies) = over_http(&["You might like Heat.", GOOD]).await;
    let answer = movies.ask("A thriller?").await.unwrap();
    assert_eq!(
        (server.take_requests().len(), answer.usage),
        (2, Usage::new(24, 68))
    );
    let attempts: Vec<_> = answer
        .attempts
        .iter()
        .map(|attempt| (attempt.text.as_str(), attempt.error))
        .collect();
    assert_eq!(
        attempts,
        [
            ("You might like Heat.", Some(ErrorKind::NoJson)),
            (GOOD, None)
        ]
    );
}

#[tokio::test]
async fn a_retry_sends_the_model_its_answer_and_every_problem() {
    let (server, movies) = over_http(&[BAD, GOOD]).await;
    movies.ask("A thriller?").await.unwrap();
    let sent = server.take_requests().remove(1).body["messages"].take();
    let prompt = "A thriller?\n\nReply with only a JSON object with these keys:\n- \"title\": string\n- \"year\": integer between 0 and 65535";
    let feedback = "Your reply needs these changes:\n- Add \"title\".\n- Change \"year\" to a whole number.\nReply with only the corrected JSON.";
    let turn = |role, content| json!({"role": role, "content": content});
    assert_eq!(
        sent,
        json!([
            turn("user", prompt),
            turn("assistant", BAD),
            turn("user", feedback)
        ])
    );
}

#[tokio::test]
async fn three_bad_answers_end_in_an_error_that_holds_them_all() {
    let (server, movies) = over_http(&[BAD]).await;
    let error = movies.ask("A thriller?").await.unwrap_err();
    assert_eq!(
        (server.take_requests().len(), error.kind(), error.usage()),
        (3, ErrorKind::Invalid, Usage::new(36, 102))
    );
    assert_eq!(
        error
            .attempts()
            .iter()
            .map(|attempt| attempt.problems.len())
            .collect::<Vec<_>>(),
        [2, 2, 2]
    );
    assert_eq!(
        (
            error.report().history.len(),
            error.report().clean_history.len()
        ),
        (6, 1)
    );
}

#[tokio::test]
async fn one_stream_runs_across_retries() {
    let (_server, movies) = over_http(&[BAD, GOOD]).await;
    let events = tokio::spawn(movies.stream("A thriller?").events().collect::<Vec<_>>())
        .await
        .unwrap();
    let story = events.iter().map(|event| match event {
        Event::Partial(partial) => format!("revision {}", partial.revision()),
        Event::Fault(fault) => format!("fault at {}", fault.at),
        Event::Retry(retry) => format!("retry after {}", retry.attempt),
        Event::Done(outcome) => format!("done: {}", outcome.is_ok()),
        _ => unreachable!(),
    });
    let mut story: Vec<String> = story.collect();
    story.dedup();
    assert_eq!(
        story,
        [
            "revision 0",
            "fault at 11",
            "revision 0",
            "retry after 1",
            "revision 1",
            "done: true"
        ]
    );
}

#[tokio::test]
async fn history_decides_what_the_third_request_holds() {
    let third = async |history, first| {
        let model = Scripted::new([first, BAD, GOOD]);
        let answer = Extractor::<Movie>::new(model.clone())
            .history(history)
            .ask("A thriller?")
            .await
            .unwrap();
        assert_eq!(answer.history.len(), 6);
        let sent = model.requests().remove(2).messages;
        assert!(
            sent[0].text().starts_with("A thriller?")
                && sent.last().unwrap().text().contains(r#"Add "title""#)
        );
        let replies = sent
            .iter()
            .filter(|message| message.role == Role::Assistant);
        (
            sent.len(),
            replies.map(|reply| reply.text()).collect::<Vec<_>>(),
        )
    };
    assert_eq!(
        third(History::Auto, "[1, 2]").await,
        (5, vec!["[1, 2]".into(), BAD.into()])
    );
    assert_eq!(third(History::Auto, BAD).await, (1, vec![]));
    assert_eq!(
        third(History::Full, BAD).await,
        (5, vec![BAD.into(), BAD.into()])
    );
    assert_eq!(
        third(History::Latest, "[1, 2]").await,
        (3, vec![BAD.into()])
    );
    assert_eq!(third(History::Restate, "[1, 2]").await, (1, vec![]));
}

#[tokio::test]
async fn an_agent_carries_on_from_the_clean_history() {
    let own = [
        Message::system("Be brief."),
        Message::user("Hi"),
        Message::assistant("Hello"),
        Message::user("A thriller?"),
    ];
    let answer = Extractor::<Movie>::new(Scripted::new([BAD, GOOD]))
        .ask(own.clone())
        .await
        .unwrap();
    assert_eq!(
        answer.clean_history,
        [
            &own[..],
            &[Message::assistant(r#"{"title":"Heat","year":1995}"#)]
        ]
        .concat()
    );
}

#[tokio::test]
async fn the_callers_checks_feed_back_in_the_callers_words() {
    let model = Scripted::new([r#"{"title": "", "year": 95}"#, GOOD]);
    let movies = Extractor::<Movie>::new(model.clone())
        .check(|movie| {
            if movie.year > 1880 {
                Ok(())
            } else {
                Err("Use four digits.")
            }
        })
        .check_async(|movie| {
            std::future::ready(if movie.title.is_empty() {
                Err("Name it.")
            } else {
                Ok(())
            })
        })
        .feedback(|feedback| format!("Non : {} {}", feedback.problems[0], feedback.problems[1]));
    assert_eq!(movies.ask("A thriller?").await.unwrap().value.year, 1995);
    assert_eq!(
        model.requests()[1].messages[2].text(),
        "Non : Use four digits. Name it."
    );
}

#[tokio::test]
async fn extra_keys_can_be_forbidden() {
    let movies = || {
        Extractor::<Movie>::new(Scripted::new([
            r#"{"title": "Heat", "year": 1995, "mood": "tense"}"#,
        ]))
    };
    assert!(movies().ask("A thriller?").await.is_ok());
    let error = movies()
        .no_extra_keys()
        .attempts(1)
        .ask("A thriller?")
        .await
        .unwrap_err();
    assert_eq!(messages(&error), [r#"Remove "mood"."#]);
}

#[tokio::test]
async fn plain_text_goes_through_the_same_loop() {
    let model = Scripted::new(["One two three four", "Supercalifragilistic", " Très bien\n"]);
    let answer = Extractor::text(model.clone())
        .max_words(3)
        .max_chars(18)
        .ask("Well?")
        .await
        .unwrap();
    assert_eq!(
        model.requests()[0].messages[0].text(),
        "Well?\n\nAnswer in at most 3 words and at most 18 characters."
    );
    let problems = answer
        .attempts
        .iter()
        .flat_map(|attempt| &attempt.problems)
        .map(ToString::to_string);
    assert!(problems.eq([
        "Shorten the answer to at most 3 words.",
        "Shorten the answer to at most 18 characters."
    ]));
    assert_eq!(answer.value, "Très bien");
}

#[tokio::test]
async fn a_reply_cut_by_the_token_limit_is_final_and_says_to_raise_it() {
    for &protocol in Protocol::ALL {
        let server =
            Server::playing([[unended(protocol, GOOD), ending(protocol, true)].concat()]).await;
        let error = Extractor::<Movie>::new(server.provider(protocol))
            .ask("A thriller?")
            .await
            .unwrap_err();
        assert_eq!(
            (error.kind(), server.take_requests().len()),
            (ErrorKind::Truncated, 1),
            "{protocol}"
        );
        assert_eq!(
            (error.text(), error.usage(), error.partial().is_done()),
            (GOOD, Usage::new(12, 34), true)
        );
        assert!(error.message().contains("raise the limit"));
    }
}

#[tokio::test]
async fn a_refusal_or_a_filter_is_final() {
    for (protocol, data) in [
        (
            CHAT,
            json!({"choices": [{"delta": {"refusal": "I cannot."}, "finish_reason": "stop"}]}),
        ),
        (
            CHAT,
            json!({"choices": [{"delta": {"content": GOOD}, "finish_reason": "content_filter"}]}),
        ),
        (
            Protocol::Anthropic,
            json!({"type": "message_delta", "delta": {"stop_reason": "refusal"}}),
        ),
        (
            Protocol::Gemini,
            json!({"promptFeedback": {"blockReason": "SAFETY"}}),
        ),
    ] {
        let server = Server::playing([vec![event(protocol, data)]]).await;
        let error = Extractor::<Movie>::new(server.provider(protocol))
            .ask("A thriller?")
            .await
            .unwrap_err();
        assert_eq!(
            (error.kind(), server.take_requests().len()),
            (ErrorKind::Refused, 1),
            "{error}"
        );
    }
}

#[tokio::test]
async fn usage_that_never_arrived_is_unknown() {
    let counted = [
        Delta::Text(GOOD.into()),
        Delta::Usage(Usage::new(1, 2)),
        Delta::Finish(Finish::Stop),
    ];
    let answer = Extractor::<Movie>::new(Scripted::new([BAD]).then(counted))
        .ask("A thriller?")
        .await
        .unwrap();
    assert_eq!(
        (answer.usage.output, answer.attempts[1].reply.usage.output),
        (None, Some(2))
    );
}

#[tokio::test]
async fn the_http_bodies_are_kept_on_request() {
    let (server, movies) = over_http(&[GOOD]).await;
    assert_eq!(
        movies.ask("A thriller?").await.unwrap().attempts[0].bodies,
        None
    );
    let answer = Extractor::<Movie>::new(server.provider(CHAT).keep_bodies(true))
        .ask("A thriller?")
        .await
        .unwrap();
    let bodies = answer.attempts[0].bodies.as_ref().unwrap();
    assert_eq!(bodies.request, server.take_requests()[1].body.to_string());
    assert_eq!(bodies.response, says(CHAT, GOOD).concat().as_bytes());
}

#[tokio::test]
async fn reasoning_is_no_part_of_a_plain_text_answer() {
    let model = Scripted::new([
        "<think>let me see",
        "\n<think>a < b <</think>\n Blue",
        "<b>",
        "<th",
    ]);
    let text = Extractor::text(model).max_words(1);
    let answer = text.ask("Colour?").await.unwrap();
    assert_eq!(
        (answer.attempts[0].error, &*answer.value),
        (Some(ErrorKind::Truncated), "Blue")
    );
    assert_eq!(
        [
            text.ask("Tag?").await.unwrap().value,
            text.ask("Tag?").await.unwrap().value
        ],
        ["<b>", "<th"]
    );
}

#[tokio::test]
async fn after_an_echo_neither_the_schema_nor_the_echo_is_shown_again() {
    let model = Scripted::new([
        r#"{"type": "object", "properties": {"title": {"type": "string"}}}"#,
        GOOD,
    ]);
    Extractor::<Movie>::new(model.clone())
        .shape(jsondrip::Shape::Schema)
        .ask("A thriller?")
        .await
        .unwrap();
    let [only] = &model.requests()[1].messages[..] else {
        panic!()
    };
    assert!(
        only.text().contains("- \"title\": string") && !only.text().contains("properties"),
        "{only:?}"
    );
}
