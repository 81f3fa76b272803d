//! A follow-up loses nothing that was right, whatever its reply leaves out.

use jsondrip::{Extractor, Problem, Schema, Scripted};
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

fn list(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

const OTHERS: &str =
    r#"{"name": "Bob", "email": "bob@example.com"}, {"name": "Cy", "email": "cy@example.com"}"#;

#[tokio::test]
async fn a_row_that_is_written_again_keeps_the_members_that_no_problem_names() {
    let text = json!({"type": "string"});
    let mut contact = object(json!({"name": text, "email": text, "phone": text}));
    contact["additionalProperties"] = false.into();
    let first = format!(r#"[{{"name": "Ann", "email": "a@example.com", "tel": "1"}}, {OTHERS}]"#);
    for mend in [
        r#"{"0": {"name": "Ann", "phone": "1"}}"#,
        r#"{"0": {"name": "Ann", "email": null, "phone": "1"}}"#,
    ] {
        let mended = answer(&list(contact.clone()), &[&first, mend]).await;
        let whole = json!({"name": "Ann", "email": "a@example.com", "phone": "1"});
        assert_eq!(mended.unwrap()[0], whole, "{mend}");
    }
}

#[tokio::test]
async fn a_row_that_changes_a_right_value_is_taken_only_with_all_its_members() {
    let first = format!(r#"[{{"name": "ann", "email": "a@example.com"}}, {OTHERS}]"#);
    for (row, is_taken) in [
        (json!({"name": "Ann"}), false),
        (json!({"name": "Ann", "email": null}), true),
    ] {
        let model = Scripted::new([first.clone(), json!({"0": row}).to_string()]);
        let contacts = Extractor::<Vec<Value>>::new(model).check(|rows| {
            (rows[0]["name"] == "Ann").ok_or(vec![Problem::new("/0", "Use a capital.")])
        });
        let answer = contacts.attempts(2).ask("Go").await.ok();
        assert_eq!(
            answer.map(|answer| answer.value[0].clone()),
            is_taken.then_some(row)
        );
    }
}

#[tokio::test]
async fn a_row_that_is_written_again_may_give_null_but_not_lose_items() {
    let email = json!({"type": ["string", "null"]});
    let mut contact = object(json!({"name": {}, "email": email, "tags": {"type": "array"}}));
    contact["additionalProperties"] = false.into();
    let first = format!(r#"[{{"email": "none", "tags": ["x"], "more": ["y"]}}, {OTHERS}]"#);
    for (row, is_taken) in [
        (json!({"email": null, "tags": ["x", "y"]}), true),
        (json!({"email": "none", "tags": ["y"]}), false),
    ] {
        let mended = answer(
            &list(contact.clone()),
            &[&first, &json!({"0": row}).to_string()],
        )
        .await;
        assert_eq!(mended.map(|rows| rows[0].clone()), is_taken.then_some(row));
    }
}

#[tokio::test]
async fn a_list_keeps_its_items_unless_it_was_too_long() {
    let first = r#"{"title": "A long enough title for the tags to be a small part", "tags": ["a", "b", "a"]}"#;
    for (rule, tags, is_taken) in [
        (json!({"contains": {"const": "c"}}), json!(["c"]), false),
        (json!({"uniqueItems": true}), json!(["c"]), false),
        (json!({"uniqueItems": true}), json!(["a", "b"]), true),
        (json!({"minItems": 4}), json!(["a", "b", "c", "d"]), false),
        (json!({"minItems": 4}), json!(["a", "b", "a", "c"]), true),
        (json!({"maxItems": 2}), json!(["c"]), true),
    ] {
        let mend = json!({"tags": tags}).to_string();
        let mended = answer(&object(json!({"tags": rule})), &[first, &mend]).await;
        assert_eq!(
            mended.map(|all| all["tags"].clone()),
            is_taken.then_some(tags),
            "{rule} {mend}"
        );
    }
}

fn orders() -> Value {
    let count = json!({"type": "integer"});
    object(json!({"rows": list(object(json!({"id": count, "qty": count})))}))
}

/// Checks which of the `rests` are joined to `first`, and that each of those gives `whole`.
async fn joins(schema: &Value, first: &str, whole: Value, rests: &[(&str, bool)]) {
    for &(rest, is_joined) in rests {
        let joined = answer(schema, &[first, rest]).await;
        assert_eq!(
            joined.as_ref(),
            is_joined.then_some(&whole),
            "{first} {rest}"
        );
    }
}

#[tokio::test]
async fn a_wrong_row_just_before_the_cut_has_to_come_again() {
    let first =
        r#"{"rows": [{"id": 1}, {"id": 2}, {"id": 3}, {"id": 4, "qty": "a pot"}, {"id": 5, "q…"#;
    let whole = json!({"rows": [{"id": 1}, {"id": 2}, {"id": 3}, {"id": 4, "qty": 1}, {"id": 5}]});
    let rests = [
        (
            r#"{"rows": [{"id": 3}, {"id": 4, "qty": 1}, {"id": 5}]}"#,
            true,
        ),
        (r#"{"rows": [{"id": 3}, {"id": 5}, {"id": 6}]}"#, false),
        (
            r#"{"rows": [{"id": 3}, {"id": 4, "qty": 1}, {"id": 6}]}"#,
            false,
        ),
    ];
    joins(&orders(), first, whole, &rests).await;

    // Nothing tells its new value from the next item, so it is repeated as it was, and then mended.
    let (counts, first) = (
        list(json!({"type": "integer"})),
        r#"[1, 2, 3, 4, 5, 6, 7, 8, "?",…"#,
    );
    assert_eq!(answer(&counts, &[first, "[8, 10, 11]"]).await, None);
    let mended = answer(&counts, &[first, r#"["?", 10]"#, r#"{"8": 9}"#]).await;
    assert_eq!(mended, Some(json!([1, 2, 3, 4, 5, 6, 7, 8, 9, 10])));
}

#[tokio::test]
async fn a_number_or_word_that_was_cut_has_to_come_again_wherever_it_stood() {
    let any = json!(true);
    let rests = [("[12, null, 7]", true), ("[12, 7]", false)];
    joins(&any, "[5, 1, 12, null…", json!([5, 1, 12, null, 7]), &rests).await;

    let rests = [
        (r#"{"rows": [{"id": 3}, {"id": 45}]}"#, true),
        (r#"{"rows": [{"id": 3}, {"id": 5}]}"#, false),
    ];
    let whole = json!({"rows": [{"id": 1}, {"id": 2}, {"id": 3}, {"id": 45}]});
    for cut in ["4", "45", "45 ", r#""4"#] {
        let first = format!(r#"{{"rows": [{{"id": 1}}, {{"id": 2}}, {{"id": 3}}, {{"id": {cut}…"#);
        joins(&orders(), &first, whole.clone(), &rests).await;
    }

    let first = r#"{"rows": [1, 2, 3, 4, 5, 6], "page": 1, "count": 3…"#;
    let whole = json!({"rows": [1, 2, 3, 4, 5, 6], "page": 1, "count": 36});
    let rests = [
        (r#"{"page": 1, "count": 36}"#, true),
        (r#"{"page": 1, "count": 6}"#, false),
        (r#"{"page": 1}"#, false),
    ];
    let declared = object(json!({"rows": {}, "page": {}, "count": {}}));
    for schema in [any, declared, object(json!({"rows": {}, "page": {}}))] {
        joins(&schema, first, whole.clone(), &rests).await;
    }
}

#[tokio::test]
async fn a_member_that_was_not_asked_for_is_added_where_it_is_sure_to_belong() {
    let first = r#"{"page": 1, "rows": [{"id": 1}, {"id": 2}, {"id"…"#;
    let rest = r#"{"rows": [{"id": 2}, {"id": 3}], "page": 9, "rows.0.id": 9, "note": "Torn"}"#;
    let mut whole = json!({"page": 1, "rows": [{"id": 1}, {"id": 2}, {"id": 3}], "note": "Torn"});
    joins(&orders(), first, whole.clone(), &[(rest, true)]).await;
    let wrapped = r#"{"answer": {"rows": [{"id": 2}, {"id": 3}]}, "note": "Torn"}"#;
    joins(&json!(true), first, Value::Null, &[(wrapped, false)]).await;

    whole = json!({"order": whole});
    let rests = [
        (
            r#"{"order": {"rows": [{"id": 2}, {"id": 3}], "note": "Torn"}}"#,
            true,
        ),
        (
            r#"{"order.rows": [{"id": 2}, {"id": 3}], "note": "Torn"}"#,
            false,
        ),
    ];
    let nested = object(json!({"order": orders()}));
    joins(&nested, &format!(r#"{{"order": {first}"#), whole, &rests).await;
}

#[tokio::test]
async fn a_place_that_a_second_cut_came_before_is_asked_for_again() {
    let order = object(json!({"ids": {"type": "array"}, "note": {"type": "string"}}));
    let schema = object(json!({"order": order, "tags": {"type": "array"}}));
    let replies = [
        r#"{"order": {"ids": [1, 2, 3,…"#,
        r#"{"order.ids": [3, 4], "tags": ["a", "b", "c…"#,
        r#"{"tags": ["b", "c"], "order.note": "Torn"}"#,
    ];
    let whole = json!({"order": {"ids": [1, 2, 3, 4], "note": "Torn"}, "tags": ["a", "b", "c"]});
    assert_eq!(answer(&schema, &replies).await, Some(whole));
}

#[tokio::test]
async fn null_for_a_member_that_is_kept_only_leaves_it_out() {
    let groups = list(object(
        json!({"name": {"type": "string"}, "ids": {"type": "array"}}),
    ));
    let rests = [(r#"[{"name": null, "ids": [2, 3]}]"#, true)];
    let whole = json!([{"name": "A", "ids": [1, 2, 3]}]);
    joins(&groups, r#"[{"name": "A", "ids": [1, 2,…"#, whole, &rests).await;
}

#[tokio::test]
async fn a_map_goes_on_from_its_last_key() {
    let ages = json!({"type": "object", "additionalProperties": {"type": "integer"}});
    let rests = [
        (r#"{"ages": {"Bob": 7, "Cy": 41, "Di": 5}}"#, true),
        (
            r#"{"ages": {"Ann": 30, "Bob": 7, "Cy": 41, "Di": 5}}"#,
            true,
        ),
        (r#"{"ages": {"Cy": 41, "Di": 5}}"#, false),
        (r#"{"ages": {"Bob": 8, "Cy": 41, "Di": 5}}"#, false),
        (r#"{"ages": {"Bob": 7, "Di": 5}}"#, false),
    ];
    let whole = json!({"ages": {"Ann": 30, "Bob": 7, "Cy": 41, "Di": 5}});
    let first = r#"{"ages": {"Ann": 30, "Bob": 7, "Cy": 4…"#;
    joins(&object(json!({"ages": ages})), first, whole, &rests).await;
}

#[tokio::test]
async fn the_items_that_a_list_keeps_are_compared_after_coercion() {
    let mut rows = list(object(
        json!({"id": {"type": "integer"}, "by": {"type": "string"}}),
    ));
    rows["minItems"] = 2.into();
    let replies = [
        r#"{"title": "Long enough for the rows to be a small part", "rows": [{"id": "1", "by": null}]}"#,
        r#"{"rows": [{"by": null, "id": "1"}, {"id": 2}]}"#,
    ];
    let mended = answer(&object(json!({"rows": rows})), &replies).await;
    assert_eq!(mended.unwrap()["rows"], json!([{"id": 1}, {"id": 2}]));
}

#[tokio::test]
async fn a_follow_up_whose_closer_may_be_missing_further_up_is_not_used() {
    let sizes = json!({"type": "object", "additionalProperties": object(json!({"x": {}}))});
    let rests = [
        (r#"{"b": {"x": 2}, "c": {"x": 3}, "d": {"x": 4}}"#, true),
        (r#"{"b": {"x": 2}, "c": {"x": 3, "d": {"x": 4}}"#, false),
    ];
    let whole = json!({"a": {"x": 1}, "b": {"x": 2}, "c": {"x": 3}, "d": {"x": 4}});
    joins(&sizes, r#"{"a": {"x": 1}, "b": {"x": 2},…"#, whole, &rests).await;

    let schema = object(json!({"ids": {}, "by": {"type": "object"}, "note": {}}));
    let whole = json!({"ids": [1, 2, 3], "by": {"name": "Ann"}, "note": 1});
    let rests = [(
        r#"{"ids": [2, 3], "note": 1, "by": {"name": "Ann", "note": 1}"#,
        false,
    )];
    joins(&schema, r#"{"ids": [1, 2,…"#, whole, &rests).await;

    let mut card = object(json!({"card": {}, "code": {}}));
    card["dependentRequired"] = json!({"card": ["code"]});
    let first = format!(r#"[{{"card": 1}}, {{"card": 2}}, {OTHERS}]"#);
    let mends = [
        r#"{"0": {"card": 1, "code": 7, "1": {"card": 2, "code": 8}}"#,
        r#"{"1": {"card": 2, "code": 8}}"#,
    ];
    let mended = answer(&list(card), &[&first, mends[0], mends[1]]).await;
    assert_eq!(mended, None);
}

#[tokio::test]
async fn a_value_that_was_cut_is_known_again_in_another_spelling() {
    let count = json!({"type": "integer"});
    let rows = list(object(
        json!({"id": count, "größe": count, "unit_price": count}),
    ));
    for (cut, row) in [
        (r#""gr\u00f6\u00dfe": 2"#, json!({"größe": 25})),
        (r#""unitPrice": 2"#, json!({"unit_price": 25})),
        (r#""id": 2.0"#, json!({"id": 2})),
        (r#""id": None"#, json!({})),
    ] {
        let (first, whole) = (
            format!(r#"[{{"id": 1}}, {{{cut}…"#),
            json!([{"id": 1}, row]),
        );
        joins(&rows, &first, whole.clone(), &[(&whole.to_string(), true)]).await;
    }
    let first = r#"{"ids": [1, 2, 3], "gr\u00f6\u00dfe": 1…"#;
    let whole = json!({"ids": [1, 2, 3], "größe": 12});
    joins(
        &object(json!({"ids": {}, "größe": {}})),
        first,
        whole,
        &[(r#"{"größe": 12}"#, true)],
    )
    .await;
}

#[tokio::test]
async fn a_key_that_was_cut_is_not_moved_to_another_record() {
    let schema = object(json!({"order": object(json!({"ids": {}, "total": {}})), "total": {}}));
    let replies = [
        r#"{"order": {"ids": [1, 2, 3,…"#,
        r#"{"order.ids": [3, 4], "total": 12…"#,
        r#"{"order.total": 120}"#,
    ];
    assert_eq!(answer(&schema, &replies).await, None);

    let first = r#"{"order": {"ids": [1, 2, 3], "total": 12…"#;
    let whole = json!({"order": {"ids": [1, 2, 3], "total": 120}});
    joins(&schema, first, whole, &[(replies[2], true)]).await;
}

#[tokio::test]
async fn a_wrong_row_of_a_list_that_is_written_again_is_known_by_its_right_parts() {
    let mut schema = orders();
    schema["properties"]["rows"]["minItems"] = 2.into();
    let first = r#"{"title": "Long enough for the rows to be a small part", "rows": [{"id": 1, "qty": "a pot"}]}"#;
    for (id, is_taken) in [(1, true), (3, false)] {
        let rows = json!([{"id": id, "qty": 1}, {"id": 2}]);
        let mended = answer(&schema, &[first, &json!({"rows": rows}).to_string()]).await;
        assert_eq!(
            mended.map(|all| all["rows"].clone()),
            is_taken.then_some(rows)
        );
    }
}

#[tokio::test]
async fn a_key_of_an_inner_record_is_passed_over_only_with_its_own_value() {
    let schema = object(json!({"order": object(json!({"id": {}, "ids": {}}))}));
    let rests = [
        (r#"{"order.ids": [2, 3], "id": 1}"#, true),
        (r#"{"order.ids": [2, 3], "id": 9}"#, false),
    ];
    let whole = json!({"order": {"id": 1, "ids": [1, 2, 3]}});
    joins(
        &schema,
        r#"{"order": {"id": 1, "ids": [1, 2,…"#,
        whole,
        &rests,
    )
    .await;
}
