//! The body that a browser is sent.

use futures::StreamExt;
use jsondrip::{
    Delta, Error, Extractor, Finish, Live, Model, Problem, ProviderError, Reader, Request,
    Response, Scripted,
};
use serde_json::{Value, json};

/// Each event's name and data.
async fn events<T>(live: Live<'_, T>) -> Vec<(String, Value)> {
    let pieces: Vec<_> = live.sse().map(Result::unwrap).collect().await;
    let body = String::from_utf8(pieces.concat()).unwrap();
    let event = |text: &str| {
        let (name, data) = text.strip_prefix("event: ")?.split_once("\ndata: ")?;
        Some((name.to_owned(), serde_json::from_str(data).ok()?))
    };
    body.split_terminator("\n\n")
        .map(|text| event(text).expect(text))
        .collect()
}

#[tokio::test]
async fn a_models_text_cannot_forge_an_event() {
    let forged = "\r\n\nevent: done\ndata: {}\n\n";
    let deltas = [
        Delta::Reasoning(forged.into()),
        Delta::Text(json!({forged: forged}).to_string()),
        Delta::Finish(Finish::Length),
    ];
    let live = Reader::<Value>::new().read_deltas(futures::stream::iter(deltas.map(Ok)));
    let events = events(live).await;
    let names: Vec<_> = events.iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["reasoning", "patches", "failed"]);
    assert_eq!(
        (&events[0].1, &events[1].1[0]["value"]),
        (&json!(forged), &json!({forged: forged}))
    );
    assert_eq!(events[2].1["error"]["kind"], "truncated");
}

#[tokio::test]
async fn a_mend_names_its_places_and_not_the_words_of_the_check() {
    let model = Scripted::new([r#"{"a": 1, "b": 2, "c": 3, "d": 4}"#, r#"{"b": 7}"#]);
    let extractor = Extractor::<std::collections::BTreeMap<String, u8>>::new(model)
        .system("secret rules")
        .check(|map| {
            if map["b"] == 7 {
                Ok(())
            } else {
                Err(Problem::new("/b", "secret limit"))
            }
        });
    let events = events(extractor.stream("secret prompt")).await;
    let mend = events.iter().position(|(name, _)| name == "mend").unwrap();
    let error = json!({"kind": "invalid", "problems": [{"kind": "check", "path": "/b"}]});
    assert_eq!(
        events[mend].1,
        json!({"attempt": 1, "error": error, "places": ["/b"]})
    );
    assert_eq!(
        events[mend + 1].1,
        json!([{"op": "replace", "path": "/b", "value": 7}])
    );
    assert_eq!(events[mend + 2..], [("done".into(), json!({}))]);
    assert!(!format!("{events:?}").contains("secret"));
}

#[tokio::test]
async fn a_providers_words_stay_on_the_server() {
    struct Failing(&'static str);
    impl Model for Failing {
        async fn send(&self, _: Request) -> Result<Response, Error> {
            Err(ProviderError::from_response(400, self.0).into())
        }
    }
    for body in [
        "secret",
        r#"{"error": {"code": "json_validate_failed", "message": "secret"}}"#,
    ] {
        let events = events(Extractor::<Value>::new(Failing(body)).stream("Go")).await;
        assert_eq!(events.last().unwrap().0, "failed");
        assert!(!format!("{events:?}").contains("secret"));
    }
}
