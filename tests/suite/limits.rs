//! Past a limit there is a clear error, and below it nothing overflows the stack.

use futures::executor::block_on;
use futures::stream;
use jsondrip::{
    Decoder, ErrorKind, Extractor, Mode, Options, Parser, Protocol, Reader, Schema, Snapshot,
    from_str,
};
use serde_json::{Value, json};

use crate::support::bodies::{says, text_event};
use crate::support::server::{Script, Server};
use crate::{messages, reader};

fn on_a_small_stack(run: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new()
        .stack_size(2 << 20)
        .spawn(run)
        .unwrap()
        .join()
        .unwrap();
}

#[test]
fn depth_is_limited_in_every_spelling() {
    on_a_small_stack(|| {
        assert!(from_str::<Value>(&("[".repeat(128) + &"]".repeat(128))).is_ok());
        assert_eq!(
            from_str::<Value>(&("[".repeat(129) + &"]".repeat(129)))
                .unwrap_err()
                .kind(),
            ErrorKind::Limit
        );
        for opener in ["[", "{\"a\":", "{a:", "[(", "［"] {
            let error = Parser::new().push(opener.repeat(1_000_000)).unwrap_err();
            assert_eq!(
                error.to_string(),
                "the JSON nests deeper than the limit of 128"
            );
        }
    });
}

#[test]
fn an_endless_reply_or_event_ends_at_its_limit() {
    let small = Reader::<Value>::new()
        .options(Options::new().max_reply_bytes(10_000).max_event_bytes(1000));
    let chat = text_event(Protocol::OpenAiChat, 0, "word");
    for (live, message) in [
        (
            small.read_text(stream::repeat("word ")),
            "the reply is longer than the limit of 10000 bytes",
        ),
        (
            small.read_body(stream::repeat(&chat)),
            "the reply is longer than the limit of 10000 bytes",
        ),
        (
            small.read_body(stream::repeat("data: word")),
            "an event is longer than the limit of 1000 bytes",
        ),
        (
            small.read_body(stream::repeat("data: word\n")),
            "an event is longer than the limit of 1000 bytes",
        ),
        (
            small.read_body(stream::repeat("{\"a\": ")),
            "an event is longer than the limit of 1000 bytes",
        ),
    ] {
        let error = block_on(live.finish()).unwrap_err();
        assert_eq!((error.kind(), error.message()), (ErrorKind::Limit, message));
    }
}

#[test]
fn the_default_limits_are_the_stated_ones() {
    let megabyte = "x".repeat(1 << 20);
    let (mut parser, mut decoder) = (Parser::new(), Decoder::new());
    parser.push("[\"").unwrap();
    assert_eq!((1..).find(|_| parser.push(&megabyte).is_err()), Some(64));
    assert_eq!(
        (1..).find(|_| decoder.push(megabyte.as_bytes()).is_err()),
        Some(17)
    );
}

#[tokio::test]
async fn an_errors_body_is_cut() {
    let server = Server::playing([Script {
        status: Some(403),
        ..vec!["x".repeat(16 << 10); 4000].into()
    }])
    .await;
    let error = Extractor::<Value>::new(server.provider(Protocol::OpenAiChat))
        .ask("Anything")
        .await
        .unwrap_err();
    server.quiet().await;
    assert!(
        error.message().len() < 1100
            && error.message().ends_with('…')
            && server.chunks_sent() < 4000
    );
}

#[test]
fn only_so_many_problems_are_fed_back() {
    for count in [50, 50_000] {
        let reply = json!({"a": [vec![json!(1); count], vec![json!("x"); count]]}).to_string();
        let error =
            from_str::<std::collections::BTreeMap<String, Vec<Vec<u8>>>>(&reply).unwrap_err();
        assert_eq!(
            (error.problems().len(), messages(&error)[32]),
            (33, "Fix the other problems like these.")
        );
        assert_eq!(
            (&*error.problems()[3].path, messages(&error)[3]),
            ("/a/1/3", r#"Change "a[1][3]" to a whole number."#)
        );
    }
    let error = reader(json!({"maxItems": 9}))
        .read_str(&json!(vec![1; 50_000]).to_string())
        .unwrap_err();
    assert_eq!(messages(&error), ["Cut the JSON to at most 9 items."]);
}

#[test]
fn the_number_of_documents_is_limited() {
    let error = Parser::new().push("{}".repeat(2_000_010)).unwrap_err();
    assert_eq!(
        error.message(),
        "the reply holds more than the limit of 2000000 documents"
    );
}

#[test]
fn a_schema_that_is_too_large_is_refused() {
    on_a_small_stack(|| {
        let deep = (0..200).fold(json!({}), |inner, _| json!({"items": inner}));
        let chain = |width: usize, length: usize| {
            let link = |index: usize| json!({"allOf": vec![json!({"$ref": format!("#/$defs/d{}", index + 1)}); width]});
            let links = (0..length)
                .map(|index| (format!("d{index}"), link(index)))
                .chain([(format!("d{length}"), json!({}))]);
            json!({"$ref": "#/$defs/d0", "$defs": links.collect::<Value>()})
        };
        for schema in [
            deep,
            json!({"enum": (0..200_000).collect::<Value>()}),
            chain(1, 1000),
            chain(9, 7),
        ] {
            assert_eq!(Schema::new(schema).unwrap_err().kind(), ErrorKind::Limit);
        }
    });
}

#[tokio::test]
async fn a_schema_never_makes_us_read_a_file_or_a_url() {
    let server = Server::playing([vec!["{}".to_owned()]]).await;
    let file = concat!(
        "file://",
        env!("CARGO_MANIFEST_DIR"),
        "/cli/demo/schema.json"
    );
    for reference in [file, &server.url] {
        assert_eq!(
            Schema::new(json!({"$ref": reference})).unwrap_err().kind(),
            ErrorKind::Usage
        );
    }
    assert_eq!(server.chunks_sent(), 0);
}

#[test]
fn the_deepest_value_fits_a_small_stack_under_a_schema_that_refers_to_itself() {
    on_a_small_stack(|| {
        let tree = json!({"anyOf": [{"type": "integer"}, {"type": "object", "properties": {"a": {"$ref": "#"}}}]});
        for (schema, leaf, is_accepted) in [
            (&tree, "1", true),
            (&tree, "\"1\"", true),
            (&tree, "true", false),
            (&json!({"$ref": "#"}), "1", true),
        ] {
            let reply = "{\"a\":".repeat(128) + leaf + &"}".repeat(128);
            let mut live =
                reader(schema.clone()).read_text(stream::iter(reply.as_bytes().chunks(7)));
            let last = futures::executor::block_on_stream(&mut live)
                .last()
                .unwrap();
            assert_eq!(last.patches_since(&Snapshot::default()).len(), 2);
            assert!(format!("{last:#}").len() > reply.len() && last == last.clone());
            assert_eq!(
                block_on(live.finish()).is_ok(),
                is_accepted,
                "{schema} {leaf}"
            );
        }
    });
}

#[tokio::test]
async fn a_schema_that_refers_to_itself_can_be_asked_for_in_every_mode() {
    let tree = json!({"type": "object", "properties": {"kids": {"type": "array", "items": {"$ref": "#"}}}});
    for &protocol in Protocol::ALL {
        let server = Server::playing([says(protocol, r#"{"kids": [{"kids": []}]}"#)]).await;
        for mode in [Mode::Auto, Mode::Tool, Mode::Prompt] {
            let trees = Extractor::<Value>::with_schema(
                server.provider(protocol),
                Schema::new(tree.clone()).unwrap(),
            );
            assert_eq!(
                trees.mode(mode).ask("A tree").await.unwrap().value,
                json!({"kids": [{"kids": []}]})
            );
        }
    }
}
