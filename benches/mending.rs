//! What a long list costs from a simulated model that slips or is cut off, with mending on and off.
//!
//! `cargo bench --bench mending`. The model is a server on loopback, and its output is counted there.

#[allow(dead_code)]
#[path = "../tests/memory/allocator.rs"]
mod allocator;
#[path = "../tests/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use futures::StreamExt;
use jsondrip::{Extractor, Protocol};
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::support::simulated::{Writer, ledger, ledger_schema};

const CHAT: Protocol = Protocol::OpenAiChat;
/// What the server sends in each event.
const TOKEN_BYTES: usize = 4;

type Trouble = fn(Writer, usize) -> Writer;

async fn compare(name: &str, questions: u64, trouble: Trouble) {
    for mends in [true, false] {
        let (mut right, mut wrong, mut requests, mut sent, mut needed) = (0, 0, 0, 0, 0);
        for seed in 0..questions {
            let truth = ledger(300, &mut fastrand::Rng::with_seed(seed));
            let size = truth.to_string().len();
            let server = trouble(Writer::new(&truth, seed), size).serve(CHAT).await;
            let ledgers = Extractor::<Value>::with_schema(server.provider(CHAT), ledger_schema());
            match ledgers.mend(mends).ask("List March").await {
                Ok(answer) if answer.value == truth => right += 1,
                Ok(_) => wrong += 1,
                Err(_) => {}
            }
            server.quiet().await;
            requests += server.take_requests().len();
            (sent, needed) = (sent + server.chunks_sent() * TOKEN_BYTES, needed + size);
        }
        let (requests, cost) = (
            requests as f64 / questions as f64,
            sent as f64 / needed as f64,
        );
        let switch = if mends { "on" } else { "off" };
        println!(
            "| {name} | {switch} | {right} of {questions} | {wrong} | {requests:.1} | {cost:.2} |"
        );
    }
}

/// The model runs in this process, so its own work and memory are in the figures.
fn long_list(runtime: &tokio::runtime::Runtime, rows: usize, pieces: usize) {
    let truth = ledger(rows, &mut fastrand::Rng::with_seed(1));
    let text = truth.to_string();
    let (mut best, mut peak, mut replies) = (Duration::MAX, 0, 0);
    for _ in 0..5 {
        let model = Writer {
            limit: text.len() / pieces + 200,
            ..Writer::new(&truth, 0)
        }
        .model();
        let (ledgers, start) = (
            Extractor::<IgnoredAny>::with_schema(model, ledger_schema()),
            Instant::now(),
        );
        peak = allocator::cost(|| {
            let mut live = ledgers.continuations(30).stream("List March");
            runtime.block_on(live.by_ref().count());
            let answer = runtime.block_on(live.finish()).unwrap();
            assert_eq!(answer.document.to_string(), text);
            replies = answer.attempts.len();
        })
        .peak;
        best = best.min(start.elapsed());
    }
    println!(
        "| {rows} | {replies} | {:.0} | {:.1} | {:.1} |",
        best.as_secs_f64() * 1e3,
        best.as_secs_f64() * 1e6 / rows as f64,
        peak as f64 / text.len() as f64
    );
}

fn main() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    println!("| 300 rows | Mending | Exact answers | Wrong ones | Requests | Output, in answers |");
    runtime.block_on(async {
        compare("1% of rows wrong", 200, |writer, _| Writer {
            slips: 0.01,
            ..writer
        })
        .await;
        compare("A limit at 45%", 20, |writer, size| Writer {
            limit: size * 45 / 100,
            ..writer
        })
        .await;
        compare("A line dropped at 70%", 20, |writer, size| Writer {
            drops_at: Some(size * 7 / 10),
            ..writer
        })
        .await;
    });
    println!("\n| Rows | Replies | ms | µs a row | Peak memory, in answers |");
    for (rows, pieces) in [(5_000, 1), (1_250, 25), (5_000, 25), (20_000, 25)] {
        long_list(&runtime, rows, pieces);
    }
}
