//! A thousand extractions at once, against a server that misbehaves at random.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures::StreamExt;
use jsondrip::{ErrorKind, Extractor, Mode, Protocol};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::allocator::held;
use crate::support::bodies::says;
use crate::support::server::{Received, Script, Server, Then};

const AT_ONCE: u32 = 1000;

#[derive(Deserialize, JsonSchema)]
struct Echo {
    id: u32,
    text: String,
}

fn misbehave(request: &Received, seed: u64) -> Script {
    let mut rng = fastrand::Rng::with_seed(seed);
    let id: u32 = request.body["messages"][0]["content"]
        .as_str()
        .unwrap()
        .lines()
        .next()
        .unwrap()
        .parse()
        .unwrap();
    let mishap = rng.u8(..10);
    let answer = if mishap == 0 {
        json!({"id": "none"})
    } else {
        json!({"id": id, "text": format!("é{id}🙂")})
    };
    let mut body = says(Protocol::OpenAiChat, &answer.to_string())
        .concat()
        .into_bytes();
    let then = match mishap {
        1 => return Script::failure(429, "Slow down").header("retry-after-ms", "20"),
        2 => Then::HangUp,
        3 => Then::KeepAlive,
        _ => Then::End,
    };
    if (2..=4).contains(&mishap) {
        body.truncate(rng.usize(..body.len() - 200));
    }
    let mut rest = &body[..];
    let chunks = std::iter::from_fn(|| {
        rest.split_off(..rng.usize(1..700).min(rest.len().max(1)))
            .map(Vec::from)
    });
    Script {
        chunks: chunks.collect(),
        then,
        ..Script::default()
    }
}

async fn extract(echoes: Extractor<Echo>, id: u32) -> &'static str {
    let mut live = echoes.stream(id.to_string());
    while let Some(partial) = live.next().await {
        let shown = partial.get("id").and_then(|id| id.as_number()?.as_u64());
        assert!(
            shown.is_none_or(|shown| shown == u64::from(id)),
            "{partial} in stream {id}"
        );
        if id.is_multiple_of(10) {
            return "dropped";
        }
    }
    match live.finish().await {
        Ok(answer) => {
            assert_eq!(
                (answer.value.id, answer.value.text),
                (id, format!("é{id}🙂"))
            );
            "right"
        }
        Err(error) => {
            assert!(
                matches!(
                    error.kind(),
                    ErrorKind::Provider | ErrorKind::Invalid | ErrorKind::Deadline
                ),
                "{error}"
            );
            error.kind().as_str()
        }
    }
}

#[test]
#[ignore = "needs 2,100 open files, which is more than many shells allow"]
fn each_extraction_ends_in_its_own_value_or_a_typed_error() {
    let _alone = crate::alone();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let seed = AtomicU64::new(0);
        let server =
            Server::answering(move |request| misbehave(request, seed.fetch_add(1, Relaxed))).await;
        let (mut outcomes, mut levels, mut requests) = (BTreeMap::<_, u32>::new(), Vec::new(), 0);
        // Idle connections would blur the level of memory.
        let client = reqwest::Client::builder()
            .no_proxy()
            .pool_max_idle_per_host(0);
        let echoes = Extractor::<Echo>::new(server.provider(Protocol::OpenAiChat).client(client))
            .mode(Mode::Prompt);
        let echoes = echoes
            .backoff(Duration::from_millis(10))
            .idle_timeout(Duration::from_secs(2))
            .deadline(Duration::from_secs(10));
        for round in 0..5 {
            let tasks = (0..AT_ONCE)
                .map(|index| tokio::spawn(extract(echoes.clone(), round * AT_ONCE + index)));
            for outcome in futures::future::join_all(tasks).await {
                *outcomes.entry(outcome.unwrap()).or_default() += 1;
            }
            server.quiet().await;
            requests += server.take_requests().len();
            levels.push(held() / 1024);
        }
        println!(
            "{requests} requests, outcomes {outcomes:?}, KiB held after each round {levels:?}"
        );
        assert!(outcomes["right"] > 3500 && outcomes["provider"] > 0);
        assert!(levels[4] < levels[1] + 512);
    });
}
