//! Problems have a kind and a place, and name the value that is really wrong.

use futures::executor::{block_on, block_on_stream};
use futures::stream;
use jsondrip::{Error, ErrorKind, Extractor, ProblemKind, Schema, Scripted};
use serde_json::{Value, json};

use crate::support::generate::written;
use crate::support::{schemas, unions};
use crate::{for_seeds, messages, reader};

fn assert_paths_resolve(error: &Error) {
    for problem in error.problems() {
        let path = match problem.path.rsplit_once('/') {
            Some((parent, _)) if problem.kind == ProblemKind::Missing => parent,
            _ => &problem.path,
        };
        assert!(
            error.partial().pointer(path).is_some(),
            "{problem:?} in {}",
            error.partial()
        );
    }
}

#[test]
fn under_a_union_the_tag_or_the_keys_lead_to_the_real_leaf() {
    let pages = reader(unions::page_schema());
    for (leaf, kind, message) in [
        (
            json!({"type": "button"}),
            ProblemKind::Missing,
            r#"Add "page.children[0].label"."#,
        ),
        (
            json!({"label": "Go"}),
            ProblemKind::Missing,
            r#"Add "page.children[0].type"."#,
        ),
        (
            json!({"children": []}),
            ProblemKind::Missing,
            r#"Add "page.children[0].type"."#,
        ),
        (
            json!({"type": "row", "children": true}),
            ProblemKind::WrongValue,
            r#"Change "page.children[0].children" to a list."#,
        ),
        (
            json!(null),
            ProblemKind::WrongValue,
            r#"Change "page.children[0]" to an object."#,
        ),
        (
            json!({"type": "link", "label": "Go"}),
            ProblemKind::WrongValue,
            r#"Change "page.children[0].type" to one of "page", "row", "column", "card", "list", "group", "button"."#,
        ),
    ] {
        let error = pages.read_str(&unions::page(1, true, leaf)).unwrap_err();
        assert_eq!(
            (error.problems()[0].kind, messages(&error)),
            (kind, vec![message])
        );
    }
    for (name, schema, reply) in unions::cases().into_iter().take(3) {
        let error = reader(schema).read_str(&reply).unwrap_err();
        let paths: Vec<&str> = error
            .problems()
            .iter()
            .map(|problem| &*problem.path)
            .collect();
        assert!(
            matches!(paths[..], [only] if only.starts_with(&format!("/page{}/", "/children/0".repeat(50)))),
            "{name}: {paths:?}"
        );
    }
}

#[test]
fn every_kind_of_subschema_is_followed_to_its_leaf() {
    let variant = |key: &str| json!({"properties": {key: {"type": "integer"}}, "required": [key], "additionalProperties": false});
    for (schema, reply, message) in [
        (
            json!({"if": {"required": ["card"]}, "then": {"required": ["expiry"]}}),
            r#"{"card": 1}"#,
            r#"Add "expiry"."#,
        ),
        (
            json!({"dependentRequired": {"card": ["expiry"]}}),
            r#"{"card": 1}"#,
            r#"Add "expiry"."#,
        ),
        (
            json!({"dependentSchemas": {"card": {"required": ["expiry"]}}}),
            r#"{"card": 1}"#,
            r#"Add "expiry"."#,
        ),
        (
            json!({"patternProperties": {"^n": {"maximum": 3}}}),
            r#"{"a": 9, "n1": 9}"#,
            r#"Change "n1" to at most 3."#,
        ),
        (
            json!({"prefixItems": [{}], "items": false}),
            "[1, 2]",
            r#"Remove "[1]"."#,
        ),
        (
            json!({"allOf": [{"properties": {"a": {}}}], "unevaluatedProperties": false}),
            r#"{"a": 1, "b": 2}"#,
            r#"Remove "b"."#,
        ),
        (
            json!({"oneOf": [{"minimum": 1}, {"minimum": 2}]}),
            "3",
            "Change the JSON to fit only one of its allowed shapes.",
        ),
        (
            json!({"anyOf": [{"type": "integer", "maximum": 3}, {"type": "null"}]}),
            "4",
            "Change the JSON to at most 3.",
        ),
        (
            json!({"anyOf": [{"enum": ["a", "b"]}, {"type": "null"}]}),
            "true",
            r#"Change the JSON to one of "a", "b" or null."#,
        ),
        (
            json!({"items": {"oneOf": [variant("add"), variant("drop")]}}),
            r#"[{"move": 1}]"#,
            r#"Give "[0]" one of the keys "add", "drop"."#,
        ),
    ] {
        assert_eq!(
            messages(&reader(schema).read_str(reply).unwrap_err()),
            [message]
        );
    }
}

#[test]
fn a_path_resolves_in_the_value_that_the_error_carries() {
    let person = json!({"type": "object", "properties": {"age": {"type": "integer"}}});
    let error = reader(person.clone())
        .read_str(r#"{"result": {"Age": "x"}}"#)
        .unwrap_err();
    assert_eq!(
        (&*error.problems()[0].path, &*error.partial().to_string()),
        ("/age", r#"{"age":"x"}"#)
    );

    let live = reader(json!({"type": "array", "items": person}))
        .read_text(stream::iter([r#"[{"age": "x"}, {"Age": "y"}]"#]));
    let errors: Vec<Error> = block_on_stream(live.items::<Value>(""))
        .filter_map(Result::err)
        .collect();
    assert_eq!(
        errors
            .iter()
            .map(|error| &*error.problems()[0].path)
            .collect::<Vec<_>>(),
        ["/0/age", "/1", "/0/age"]
    );
    errors.iter().for_each(assert_paths_resolve);

    for_seeds(300, |rng| {
        let schema = schemas::schema(rng);
        let instance = schemas::instance(rng, &schema, true);
        let reply = written(rng, &instance, &[]);
        let outcome = block_on(reader(schema).read_text(stream::iter([reply])).finish());
        outcome.err().iter().for_each(assert_paths_resolve);
    });
}

#[tokio::test]
async fn a_reply_that_was_stopped_carries_its_unfinished_value() {
    let schema = json!({"properties": {"age": {"type": "integer"}}, "additionalProperties": false, "required": ["age", "bio"]});
    let reply = json!({"Age": "x", "notes": ["word".repeat(200)]}).to_string();
    let extractor =
        Extractor::<Value>::with_schema(Scripted::new([reply]), Schema::new(schema).unwrap());
    let events: Vec<_> = futures::StreamExt::collect(extractor.stream("Go").events()).await;
    let retry = events.iter().find_map(|event| {
        if let jsondrip::Event::Retry(retry) = event {
            Some(retry)
        } else {
            None
        }
    });
    let error = &retry.unwrap().error;
    assert_eq!(
        (error.kind(), messages(error)),
        (
            ErrorKind::Invalid,
            vec![r#"Change "age" to a whole number."#, r#"Remove "notes"."#]
        )
    );
    assert_eq!(error.partial().writing().unwrap().path(), "/notes/0");
    assert_paths_resolve(error);
}
