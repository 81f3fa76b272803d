//! Jobs that are done once, on something large.

use std::hint::black_box;

use bytes::Bytes;
use jsondrip::{Extractor, Mode, Part, Protocol, Provider, Reader, Schema, Scripted};
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use crate::documents::{Records, records};
use crate::events::says;
use crate::timing::{Per, Suite};

pub fn time(suite: &mut Suite) {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    attachment(suite, &runtime);
    schemas(suite);
    mend(suite, &runtime);
}

/// The peer builds each body with serde_json and sends it, and reads nothing of the reply.
fn attachment(suite: &mut Suite, runtime: &tokio::runtime::Runtime) {
    let mut pdf = b"%PDF-1.7\n".to_vec();
    pdf.resize_with(10_000_000, || fastrand::u8(..));
    let refusal = Bytes::from(says(Protocol::OpenAiChat, "I cannot read it.").concat());
    let app = axum::Router::new()
        .fallback(move |_: Bytes| std::future::ready(refusal.clone()))
        .layer(axum::extract::DefaultBodyLimit::disable());
    let url = crate::serve(runtime, app);

    let extractor = Extractor::<Vec<u8>>::new(Provider::openai_chat("any").base_url(&url));
    let mut ours = || {
        let asked = extractor.ask([Part::text("Read it"), Part::bytes(&pdf).unwrap()]);
        assert_eq!(runtime.block_on(asked).unwrap_err().attempts().len(), 3);
    };
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let mut peer = || {
        let data = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, &pdf);
        let body = json!({"messages": [{"content": [{"file": {"file_data": data}}]}]});
        for _ in 0..3 {
            let sent = client.post(&url).body(serde_json::to_vec(&body).unwrap());
            runtime
                .block_on(async { sent.send().await?.bytes().await })
                .unwrap();
        }
    };
    let peers: &mut [(_, &mut dyn FnMut())] = &mut [("serde_json and reqwest", &mut peer)];
    suite.race(
        "large",
        "a 10 MB PDF, three attempts",
        Per::Run,
        &mut ours,
        peers,
    );
}

/// A list of any of 300 tagged variants, each with ten more properties.
fn schemas(suite: &mut Suite) {
    let fields = |variant: usize| (0..10).map(move |field| format!("field_{}", variant + field));
    let variant = |variant: usize| {
        let tag = ("kind".into(), json!({"const": format!("kind_{variant}")}));
        let others = fields(variant).map(|name| (name, json!({"type": "integer", "minimum": 0})));
        let properties: Map<_, _> = [tag].into_iter().chain(others).collect();
        json!({"type": "object", "required": Vec::from_iter(properties.keys()), "properties": properties})
    };
    let schema =
        json!({"type": "array", "items": {"oneOf": Value::from_iter((0..300).map(variant))}});
    suite.race(
        "large",
        &format!(
            "compiling a schema of {} KB",
            schema.to_string().len() / 1000
        ),
        Per::Run,
        &mut || drop(black_box(Schema::new(schema.clone()).unwrap())),
        &mut [("jsonschema", &mut || {
            drop(black_box(jsonschema::validator_for(&schema).unwrap()))
        })],
    );

    let row = |index: usize| {
        let tag = ("kind".into(), json!(format!("kind_{}", index * 7 % 300)));
        let others = fields(index * 7 % 300).map(|name| (name, json!(index)));
        Value::from_iter::<Vec<(String, _)>>([tag].into_iter().chain(others).collect())
    };
    let reply = Value::from_iter((0..1000).map(row)).to_string();
    let validator = jsonschema::validator_for(&schema).unwrap();
    let reader = Reader::<IgnoredAny>::with_schema(Schema::new(schema).unwrap());
    let mut peer = || assert!(validator.is_valid(&serde_json::from_str(&reply).unwrap()));
    let streamed = || reader.read_text(futures::stream::iter(reply.as_bytes().chunks(4)));
    let ways: [(_, &mut dyn FnMut()); 2] = [
        ("whole", &mut || {
            _ = black_box(reader.read_str(&reply).unwrap())
        }),
        ("streamed", &mut || crate::drain(streamed())),
    ];
    for (way, ours) in ways {
        let input = format!("1,000 rows under 300 variants, {way}");
        suite.race(
            "large",
            &input,
            Per::Run,
            ours,
            &mut [("serde_json and jsonschema", &mut peer)],
        );
    }
}

fn mend(suite: &mut Suite, runtime: &tokio::runtime::Runtime) {
    let text = records(&mut fastrand::Rng::with_seed(1), 2_000_000);
    let mut right: Value = serde_json::from_str(&text).unwrap();
    right["records"] = right["records"].as_array().unwrap()[..5000].into();
    let mut wrong = right.clone();
    let state = std::mem::replace(&mut wrong["records"][2500]["status"], "unheard of".into());
    let schema = Schema::of::<Records>().unwrap();
    let ask = |replies: &[String]| {
        let model = Scripted::new(replies.iter().map(String::as_str));
        let extractor =
            Extractor::<IgnoredAny>::with_schema(model, schema.clone()).mode(Mode::Prompt);
        assert_eq!(
            runtime
                .block_on(extractor.ask("List"))
                .unwrap()
                .attempts
                .len(),
            replies.len()
        );
    };
    let (right, mended) = (
        [right.to_string()],
        [
            wrong.to_string(),
            json!({"records.2500.status": state}).to_string(),
        ],
    );
    suite.race(
        "large",
        "a mend in 5,000 rows",
        Per::Run,
        &mut || ask(&mended),
        &mut [("our own with no fault", &mut || ask(&right))],
    );
}
