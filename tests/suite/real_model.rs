//! What must hold with any real model behind llama.cpp, however unlucky it is.

use futures::StreamExt;
use jsondrip::{ErrorKind, Extractor, Mode, Part, Protocol, Provider, Schema};
use serde_json::{Value, json};

#[tokio::test]
#[ignore = "needs a llama.cpp server at JSONDRIP_MODEL_URL"]
async fn a_real_model_streams_partials_and_any_value_is_valid() {
    let url = std::env::var("JSONDRIP_MODEL_URL")
        .expect("JSONDRIP_MODEL_URL is the server's base URL, with /v1");
    let schema = json!({
        "type": "object", "required": ["city", "mood"], "additionalProperties": false,
        "properties": {"mood": {"enum": ["happy", "sad"]}, "city": {"enum": ["Lisbon", "Oslo"]}},
    });
    for (protocol, mode) in [
        (Protocol::OpenAiChat, Mode::Native),
        (Protocol::OpenAiChat, Mode::Prompt),
        (Protocol::OpenAiResponses, Mode::Auto),
        (Protocol::Anthropic, Mode::Auto),
    ] {
        let provider = Provider::new(protocol, "local")
            .base_url(&url)
            .max_tokens(120)
            .temperature(0.0);
        let extractor =
            Extractor::<Value>::with_schema(provider, Schema::new(schema.clone()).unwrap())
                .mode(mode);
        let mut live =
            extractor.stream("Extract the city and the mood: I loved every day in Lisbon!");
        let partials = live.by_ref().count().await;
        let outcome = live.finish().await;
        println!(
            "{protocol} {mode:?}: {partials} partials, {:?}",
            outcome.as_ref().map(|answer| &answer.value)
        );
        assert!(partials > 1, "{protocol} {mode:?}");
        match outcome {
            Ok(answer) => assert!(
                jsonschema::is_valid(&schema, &answer.value)
                    && answer.attempts.last().unwrap().reply.usage.is_known()
            ),
            Err(error) => assert!(
                mode != Mode::Native
                    && !matches!(error.kind(), ErrorKind::Provider | ErrorKind::Usage),
                "{error}"
            ),
        }
    }
}

#[tokio::test]
#[ignore = "needs a vision model at JSONDRIP_MODEL_URL, and the image at JSONDRIP_RECEIPT"]
async fn a_real_vision_model_reads_a_receipt() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Receipt {
        shop: String,
        total: f64,
    }

    let [url, file] =
        ["JSONDRIP_MODEL_URL", "JSONDRIP_RECEIPT"].map(|name| std::env::var(name).expect(name));
    let provider = Provider::openai_chat("local")
        .base_url(url)
        .max_tokens(120)
        .temperature(0.0);
    let question = [Part::file(file).unwrap(), Part::text("Read this receipt.")];
    let Receipt { shop, total } = Extractor::new(provider).ask(question).await.unwrap().value;
    assert_eq!((&*shop.to_lowercase(), total), ("harbour bakery", 6.25));
}
