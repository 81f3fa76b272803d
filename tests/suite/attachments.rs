//! Images and PDFs.

use jsondrip::{
    Content, ErrorKind, Extractor, MediaKind, Message, Mode, Part, Protocol, Role, Scripted,
};
use serde_json::Value;

use crate::support::bodies::says;
use crate::support::server::{Script, Server};

/// The start of a PNG of this width, padded to `bytes`.
fn png(width: u32, bytes: usize) -> Part {
    let mut file = [
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
        &width.to_be_bytes()[..],
        &[0, 0, 0, 1, 8, 0, 0, 0, 0],
    ]
    .concat();
    file.resize(bytes.max(file.len()), 0);
    Part::bytes(file).unwrap()
}

fn pdf() -> Part {
    Part::bytes(b"%PDF-1.4 \"private\"").unwrap()
}

/// The last turn that is sent for `parts`, or why nothing is.
async fn sent(protocol: Protocol, parts: Vec<Part>) -> Result<Value, String> {
    let server = Server::playing([says(protocol, "Seen")]).await;
    let outcome = Extractor::text(server.provider(protocol)).ask(parts).await;
    match (outcome, server.take_requests().pop()) {
        (Err(error), None) if error.kind() == ErrorKind::Usage => Err(error.to_string()),
        (Ok(_), Some(request)) => Ok(["messages", "input", "contents"]
            .iter()
            .find_map(|key| request.body.get(key))
            .unwrap()[0]
            .clone()),
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn each_protocol_sends_what_it_takes_and_refuses_the_rest_first() {
    let link = |url| Part::link(url).unwrap();
    let parts = [
        png(1, 0),
        pdf(),
        link("https://example.com/a.JPG?key=1"),
        link("https://example.com/b.pdf"),
        link("s3://bucket/c.gif"),
    ];
    let mut transcript = String::new();
    for &protocol in Protocol::ALL {
        transcript += &format!("== {protocol}\n");
        for part in parts.clone() {
            transcript += &sent(protocol, vec!["Read it.".into(), part])
                .await
                .map_or_else(|error| error, |turn| turn.to_string());
            transcript += "\n";
        }
    }
    insta::assert_snapshot!(transcript);
}

#[tokio::test]
async fn a_size_or_count_past_a_limit_is_named() {
    let refusal = async |protocol, parts| sent(protocol, parts).await.unwrap_err();
    assert!(
        refusal(Protocol::Bedrock, vec![png(1, 4_000_000)])
            .await
            .ends_with("images of at most 3.93 MB")
    );
    assert!(
        refusal(Protocol::Bedrock, vec![pdf(); 6])
            .await
            .starts_with("attachment 6,")
    );
    assert!(
        refusal(Protocol::Anthropic, vec![png(8001, 0)])
            .await
            .ends_with("8000 pixels a side")
    );
    assert!(
        refusal(Protocol::Anthropic, vec![png(1, 7_000_000); 4])
            .await
            .contains("in one request")
    );
}

#[tokio::test]
async fn it_goes_with_every_retry_and_mend_and_into_no_report() {
    let (chat, image) = (Protocol::OpenAiChat, png(1, 3000));
    let Content::Media(media) = image.content.clone() else {
        panic!()
    };
    let base64 = media.base64().unwrap();
    let replies = ["No.", r#"[1000000, 1000000, 1000000, "x"]"#, r#"{"3": 1}"#];
    let server = Server::playing(replies.map(|reply| says(chat, reply))).await;
    let prompt = [
        image,
        Part::link("https://example.com/a.png?token=private").unwrap(),
    ];
    let answer = Extractor::<Vec<u32>>::new(server.provider(chat).keep_bodies(true))
        .mode(Mode::Prompt)
        .ask(prompt.clone())
        .await
        .unwrap();
    let requests = server.take_requests();
    assert!(
        requests.len() == 3
            && requests
                .iter()
                .all(|request| request.body.to_string().contains(base64)
                    && request.headers.contains_key("content-length"))
    );
    let shown = format!("{answer:?}");
    assert!(
        !shown.contains(&base64[..40])
            && !shown.contains("private")
            && shown.contains("<image/png, 3000 bytes>")
    );

    let model = Scripted::new(replies);
    Extractor::<Vec<u32>>::new(model.clone())
        .ask(prompt)
        .await
        .unwrap();
    let is_shared = |request: &jsondrip::Request| {
        std::ptr::eq(
            request.messages[0]
                .media()
                .next()
                .unwrap()
                .base64()
                .unwrap(),
            base64,
        )
    };
    assert!(model.requests().iter().all(is_shared));
}

#[tokio::test]
async fn a_file_is_known_by_its_bytes_and_anything_else_is_a_clear_error() {
    let folder = env!("CARGO_MANIFEST_DIR");
    let message = Message::new(
        Role::User,
        [Part::file(format!("{folder}/examples/receipt/receipt.png")).unwrap()],
    );
    assert_eq!(message.media().next().unwrap().kind(), MediaKind::Png);
    assert!(
        Part::file(format!("{folder}/README.md"))
            .unwrap_err()
            .to_string()
            .contains("README.md: it is no PNG")
    );
    assert!(Part::file("no-such.png").is_err() && Part::link("https://example.com/scan").is_err());
    assert!(
        Part::bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIH")
            .unwrap_err()
            .to_string()
            .contains("damaged")
    );
}

#[tokio::test]
async fn the_signature_of_a_link_stays_out_of_errors() {
    let link = "https://files.example/a.png?sig=SECRET";
    let server = Server::playing([Script::failure(400, format!("Cannot download {link}"))]).await;
    let extractor = Extractor::text(server.provider(Protocol::OpenAiChat));
    let error = extractor
        .ask(vec![Part::link(link).unwrap()])
        .await
        .unwrap_err();
    assert!(
        error.to_string().contains("a.png?[redacted]") && !format!("{error:?}").contains("SECRET"),
        "{error:?}"
    );
}

#[tokio::test]
async fn bedrock_counts_pdfs_in_each_message() {
    let server = Server::playing([says(Protocol::Bedrock, "Seen")]).await;
    let five = Message::new(Role::User, vec![pdf(); 5]);
    let turns = vec![five.clone(), Message::assistant("Seen"), five];
    assert!(
        Extractor::text(server.provider(Protocol::Bedrock))
            .ask(turns)
            .await
            .is_ok()
    );
    assert!(
        sent(Protocol::Bedrock, vec![pdf(); 6])
            .await
            .unwrap_err()
            .contains("5 PDFs in one message")
    );
}
