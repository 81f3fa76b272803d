//! A follow-up loses nothing that was right, whatever its reply leaves out.

use jsondrip::{Extractor, Schema, Scripted};
use serde_json::{Value, json};

use crate::support::simulated::{End, deltas};

/// The answer from these replies, of which one that ends in `…` is cut there by the token limit.
async fn answer(schema: &Value, replies: &[&str]) -> Option<Value> {
    let model = replies.iter().fold(Scripted::default(), |model, reply| {
        model.then(match reply.strip_suffix('…') {
            Some(start) => deltas(start, End::Limit),
            None => deltas(reply, End::Stop),
        })
    });
    let extractor = Extractor::<Value>::with_schema(model, Schema::new(schema.clone()).unwrap());
    let outcome = extractor.attempts(replies.len() as u32).ask("Go").await;
    outcome.ok().map(|answer| answer.value)
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

#[tokio::test]
async fn the_places_alone_are_no_whole_answer_even_where_they_would_be_valid() {
    let first = r#"{"qty": "a pot", "item": "glue", "supplier": "Acme Ltd", "note": null}"#;
    let whole = json!({"qty": 1, "item": "glue", "supplier": "Acme Ltd", "note": null});
    let (count, text) = (
        json!({"type": "integer"}),
        json!({"type": ["string", "null"]}),
    );
    for (properties, mend) in [
        (json!({"qty": count}), r#"{"qty": 1}"#),
        (json!({"qty": count}), r#"{"qty": 1, "comment": "Fixed."}"#),
        (
            json!({"qty": count, "item": text, "supplier": text}),
            r#"{"qty": 1, "item": null, "supplier": null}"#,
        ),
    ] {
        let mended = answer(&object(properties), &[first, mend]).await;
        assert_eq!(mended.as_ref(), Some(&whole), "{mend}");
    }
}

#[tokio::test]
async fn an_undeclared_member_is_dropped_only_for_one_that_was_missing() {
    let schema = object(json!({"size": object(json!({"mm": {"type": "integer"}}))}));
    let first = r#"{"size": {"mm": "wide"}, "item": "a brass hinge"}"#;
    let mended = answer(&schema, &[first, r#"{"size": {"mm": 50}}"#]).await;
    assert_eq!(
        mended,
        Some(json!({"size": {"mm": 50}, "item": "a brass hinge"}))
    );

    let mut schema = object(json!({"item": {}, "qty": {}}));
    schema["required"] = json!(["qty"]);
    let replies = [
        r#"{"item": "a brass hinge", "amount": 2}"#,
        r#"{"item": "a brass hinge", "qty": 2}"#,
    ];
    assert_eq!(
        answer(&schema, &replies).await,
        Some(json!({"item": "a brass hinge", "qty": 2}))
    );
}
