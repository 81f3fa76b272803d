//! A model that answers a mend with the wrong value again.

use jsondrip::{
    Extractor, History, Message, Mode, Problem, Protocol, ProviderError, Role, Schema, Scripted,
};
use serde_json::{Value, json};

use crate::support::bodies::{calls, says};
use crate::support::server::Server;
use crate::support::simulated::{End, deltas};

const FIRST: &str = r#"{"title": "Alien", "director": "Ridley Scott", "stars": 9}"#;
const COPY: &str = r#"{"stars": 9}"#;

fn film() -> Value {
    json!({
        "title": "Film",
        "type": "object",
        "properties": {"title": {"type": "string"}, "director": {"type": "string"}, "stars": {"type": "integer", "maximum": 5}},
        "required": ["title", "director", "stars"],
    })
}

fn asker(model: impl jsondrip::Model, schema: Value) -> Extractor<Value> {
    Extractor::with_schema(model, Schema::new(schema).unwrap())
}

#[tokio::test]
async fn the_place_is_asked_for_again_with_its_value_out_of_sight() {
    let model = Scripted::new([FIRST, COPY, r#"{"stars": 4, "title": "Other"}"#]);
    let films = asker(model.clone(), film()).system("Be fair.");
    let answer = films.ask("Rate Alien.").await.unwrap();
    assert_eq!(
        answer.document.to_string(),
        r#"{"title":"Alien","director":"Ridley Scott","stars":4}"#
    );
    assert_eq!(answer.clean_history[0].text(), "Rate Alien.");
    let last = &model.requests()[2].messages;
    assert_eq!(
        Vec::from_iter(last.iter().map(Message::text)),
        [
            "Be fair.",
            "What do you have so far?",
            r#"{"title": "Alien", "director": "Ridley Scott"}"#,
            "Rate Alien.\n\nReply with only a JSON object with these keys:\n- \"stars\": integer at most 5"
        ]
    );
}

#[tokio::test]
async fn every_protocol_and_mode_takes_a_restated_mend_with_the_notes_around_it() {
    let mut film = film();
    film["description"] = "One star is best.".into();
    let schema = json!({
        "title": "Films", "description": "For children.", "type": "object", "required": ["film"],
        "properties": {"film": {"$ref": "#/$defs/film"}}, "$defs": {"film": film},
    });
    let first = format!(r#"{{"film": {}}}"#, FIRST.replace('9', "987"));
    for &protocol in Protocol::ALL {
        for mode in [Mode::Native, Mode::Json, Mode::Tool, Mode::Prompt] {
            let body = |name, text| match mode {
                Mode::Tool => calls(protocol, &[(name, text)]),
                _ => says(protocol, text),
            };
            let server = Server::playing([
                body("Films", &first),
                body("corrections", r#"{"film.stars": 987}"#),
                body("corrections", r#"{"film.stars": 4}"#),
            ])
            .await;
            let films = asker(server.provider(protocol), schema.clone()).mode(mode);
            let answer = films.ask("Rate them.").await.unwrap();
            assert_eq!(answer.value["film"]["stars"], 4);
            let last = server.take_requests()[2].body.to_string();
            let needed = ["film.stars", "Ridley", "For children.; One star is best."];
            assert!(
                needed.iter().all(|words| last.contains(words)) && !last.contains("987"),
                "{protocol:?} {mode:?} {last}"
            );
        }
    }
}

#[tokio::test]
async fn under_restate_the_first_mend_is_restated() {
    let model = Scripted::new([FIRST, r#"{"stars": 4}"#]);
    let films = asker(model.clone(), film()).history(History::Restate);
    assert_eq!(films.ask("Rate Alien.").await.unwrap().value["stars"], 4);
    let mend = &model.requests()[1].messages;
    assert!(mend.iter().all(|message| !message.text().contains('9')));
}

#[tokio::test]
async fn nothing_is_put_before_a_cached_question_or_a_conversation() {
    let cached = vec![Message::user("A long review.").cached()];
    let chat = vec![
        Message::user("A review."),
        Message::assistant("Yes?"),
        Message::user("Rate it."),
    ];
    for own in [cached, chat] {
        let model = Scripted::new([FIRST, COPY, &FIRST.replace('9', "3")]);
        let answer = asker(model.clone(), film()).ask(own.clone()).await.unwrap();
        assert_eq!(answer.attempts[2].follow_up, None);
        assert_eq!(model.requests()[2].messages[0].parts[0], own[0].parts[0]);
    }
}

#[tokio::test]
async fn after_a_restated_mend_that_fails_the_whole_question_is_restated() {
    let whole = FIRST.replace('9', "3");
    let model = Scripted::new([FIRST, COPY, r#"{"stars": 7}"#, &whole]);
    let films = asker(model.clone(), film()).attempts(4);
    let answer = films.ask("Rate Alien.").await.unwrap();
    assert_eq!(
        (&answer.value["stars"], answer.attempts[3].follow_up),
        (&json!(3), None)
    );
    let last = &model.requests()[3].messages;
    assert!(last.iter().all(|message| message.role == Role::User));
}

#[tokio::test]
async fn the_model_is_asked_afresh_where_the_shape_does_not_say_enough() {
    let is_afresh =
        async |schema, first: &str, copy, set: fn(Extractor<Value>) -> Extractor<Value>| {
            let films = set(asker(Scripted::new([first, copy, "No."]), schema));
            let error = films.ask("Go").await.unwrap_err();
            assert!(error.attempts()[1].follow_up.is_some());
            error.attempts()[2].follow_up.is_none()
        };
    assert!(!is_afresh(film(), FIRST, COPY, |films| films).await);
    assert!(is_afresh(film(), FIRST, COPY, |films| films.history(History::Full)).await);

    let mut optional = film();
    optional["required"] = json!(["title"]);
    assert!(is_afresh(optional, FIRST, COPY, |films| films).await);

    let (list, rows) = (
        json!({"type": "array", "items": film()}),
        format!("[{FIRST}]"),
    );
    assert!(is_afresh(list, &rows, r#"{"0.stars": 9}"#, |lists| lists).await);

    let mut unbounded = film();
    unbounded["properties"]["stars"] = json!({"type": "integer"});
    let checked =
        |films: Extractor<Value>| films.check(|_| Err(Problem::new("/stars", "Too kind.")));
    assert!(is_afresh(unbounded, FIRST, COPY, checked).await);
}

#[tokio::test]
async fn a_mend_that_is_the_wrong_reply_again_is_stopped_at_the_fault() {
    let start = r#"{"title": "Alien", "stars": 9, "#;
    let first = format!(r#"{start}"director": "{}"}}"#, "Ridley ".repeat(99));
    let films = |second: &str| asker(Scripted::new([&first, second, r#"{"stars": 4}"#]), film());

    let answer = films(&first).ask("Go").await.unwrap();
    let copy = &answer.attempts[1];
    assert!(copy.stopped_early && copy.text.len() < start.len() + 16);
    assert_eq!(answer.value["director"], "Ridley ".repeat(99));
    assert_eq!(answer.attempts[2].places, ["/stars"]);

    let answer = films(&first.replace('9', "3")).ask("Go").await.unwrap();
    assert_eq!(answer.value["stars"], 3);
    let answer = films(&first).early_stop(None).ask("Go").await.unwrap();
    assert_eq!(answer.attempts[1].text, first);
}

#[tokio::test]
async fn a_mend_that_removes_an_extra_key_is_no_copy() {
    let mut closed = film();
    closed["additionalProperties"] = false.into();
    let first = FIRST.replace('9', r#"4, "year": 1979"#);
    let model = Scripted::new([&first, &first.replace("1979", "null")]);
    let answer = asker(model, closed).ask("Go").await.unwrap();
    assert_eq!(answer.value.get("year"), None);
    assert_eq!(answer.attempts[1].places, ["/year"]);
}

#[tokio::test]
async fn a_mend_is_restated_if_it_is_wrong_in_a_new_way_but_not_if_it_got_somewhere() {
    let is_appended = async |first: &str, mend| {
        let model = Scripted::new([first, mend, r#"{"stars": 4}"#]);
        asker(model.clone(), film()).ask("Go").await.unwrap();
        let requests = model.requests();
        requests[2].messages.starts_with(&requests[1].messages)
    };
    assert!(!is_appended(FIRST, r#"{"stars": "many"}"#).await);
    let two = FIRST.replace(r#""Alien""#, "[]");
    assert!(is_appended(&two, r#"{"title": "Alien", "stars": 9}"#).await);
}

#[tokio::test]
async fn a_member_that_a_copy_still_lacks_is_asked_for_by_itself() {
    let first = r#"{"title": "Alien", "director": "Ridley Scott"}"#;
    let model = Scripted::new([first, first, r#"{"stars": 4}"#]);
    let answer = asker(model, film()).ask("Go").await.unwrap();
    assert_eq!(answer.attempts[2].places, ["/stars"]);
}

#[tokio::test]
async fn a_mend_of_several_places_is_read_on_past_a_copied_one() {
    let first = r#"{"stars": 9, "title": [], "director": "Ridley Scott, of South Shields"}"#;
    let model = Scripted::new([
        first,
        r#"{"stars": 9, "title": "Alien"}"#,
        r#"{"stars": 4}"#,
    ]);
    let answer = asker(model, film()).ask("Go").await.unwrap();
    assert_eq!(answer.value["title"], "Alien");
}

#[tokio::test]
async fn the_reply_to_a_restated_mend_is_never_sent_back() {
    let whole = FIRST.replace('9', "3");
    let model = Scripted::new([FIRST, COPY, r#"{"stars": 4}"#, &whole]);
    let films = asker(model.clone(), film()).attempts(4).check(|film| {
        let is_even = film["stars"] == 4;
        if is_even {
            Err(Problem::new("/stars", "Give an odd number."))
        } else {
            Ok(())
        }
    });
    films.ask("Go").await.unwrap();
    assert_eq!(model.requests()[3].messages.len(), 1);

    let refusal =
        ProviderError::from_response(400, "the prompt has too many tokens for the context");
    let model = Scripted::new([FIRST, r#"{"stars": 8}"#])
        .then_fail(refusal.into())
        .then(deltas(&whole, End::Stop));
    asker(model.clone(), film()).ask("Go").await.unwrap();
    assert_eq!(model.requests()[3].messages.len(), 1);
}
