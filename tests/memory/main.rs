//! What a reply costs in memory. `--nocapture` shows the figures.

mod allocator;
mod soak;
#[path = "../support/mod.rs"]
mod support;

use std::sync::{Mutex, MutexGuard, PoisonError};

use futures::executor::block_on;
use futures::{StreamExt, stream};
use jsondrip::{ErrorKind, Options, Parser, Protocol, Reader, Schema};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::allocator::cost;
use crate::support::awkward;

/// The counts are the whole program's, so its tests take turns.
fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn records(size: usize) -> String {
    let record = json!({"id": 4711, "name": "Ada Lovelace", "status": "open", "score": 9.5, "urgent": true,
        "tags": ["maths", "engine"], "owner": null, "summary": "wrote the first program for a machine"});
    let record = format!("{record:#}");
    format!("[{}]", vec![&record[..]; size / record.len()].join(",\n"))
}

#[test]
fn a_token_allocates_nothing_apart_from_buffer_growth() {
    let _alone = alone();
    let reader = Reader::<IgnoredAny>::with_schema(
        Schema::new(json!({"items": {"properties": {"status": {"enum": ["open"]}}}})).unwrap(),
    );
    let allocations = [20_000, 200_000].map(|size| {
        let body = support::bodies::says(Protocol::OpenAiChat, &records(size));
        cost(|| assert!(block_on(reader.read_body(stream::iter(&body)).count()) > size / 20))
            .allocations
    });
    println!(
        "allocations for 5,000 and 50,000 tokens, from events to a validated value: {allocations:?}"
    );
    assert!(allocations[1] < allocations[0] + 30);
}

#[test]
fn the_peak_is_a_small_multiple_of_the_reply() {
    let _alone = alone();
    let reply = records(20_000_000);
    for (keeps_all, most) in [(false, 6.0), (true, 12.0)] {
        let mut kept = Vec::with_capacity(reply.len() / 64 + 1);
        let peak = cost(|| {
            let mut parser = Parser::new();
            for chunk in reply.as_bytes().chunks(64) {
                parser.push(chunk).unwrap();
                kept.truncate(if keeps_all { usize::MAX } else { 0 });
                kept.push(parser.snapshot());
            }
        });
        let times = peak.peak as f64 / reply.len() as f64;
        println!("20 MB of records, every snapshot kept: {keeps_all}; peak {times:.1}x");
        assert!(times < most);
    }
}

#[test]
fn an_open_parser_on_a_small_reply_is_small() {
    let _alone = alone();
    let reply = records(500);
    let open = |_| {
        let mut parser = Parser::new();
        reply.as_bytes()[..400]
            .chunks(4)
            .for_each(|token| parser.push(token).unwrap());
        parser
    };
    let each = cost(|| drop((0..10_000).map(open).collect::<Vec<_>>())).peak / 10_000;
    println!("an open parser on 400 B: {each} B");
    assert!(each < 4096);
}

#[test]
fn memory_is_linear_on_awkward_text() {
    let _alone = alone();
    let reader = awkward::reader();
    for (name, text) in awkward::TEXTS {
        let [small, large] = [30_000, 300_000].map(text).map(|text| {
            cost(|| {
                drop(block_on(
                    reader
                        .read_text(stream::iter(text.as_bytes().chunks(16)))
                        .finish(),
                ))
            })
            .peak
                / text.len()
        });
        println!("{name}: peak {small}x at 30 KB, {large}x at 300 KB");
        // Buffers double, so the multiple swings by up to that much.
        assert!(large <= small * 2 && large < 100, "{name}");
    }
}

#[test]
fn an_endless_reply_stays_within_a_multiple_of_its_limit() {
    let _alone = alone();
    const LIMIT: usize = 1 << 18;
    let reader = Reader::<IgnoredAny>::with_schema(Schema::new(json!(true)).unwrap());
    let reader = reader.options(Options::new().max_reply_bytes(LIMIT));
    for (opening, piece) in [
        ("[", "1,"),
        ("[\"", "x"),
        ("", "{a:1}"),
        ("{", "a:1,"),
        ("", "{a:...}"),
    ] {
        let endless = std::iter::once(opening).chain(std::iter::repeat(piece));
        let peak = cost(|| {
            assert_eq!(
                block_on(reader.read_text(stream::iter(endless)).finish())
                    .unwrap_err()
                    .kind(),
                ErrorKind::Limit
            )
        });
        println!("{piece} without end: peak {}x the limit", peak.peak / LIMIT);
        assert!(peak.peak < 100 * LIMIT);
    }
}

#[test]
fn a_wrong_value_under_a_recursive_or_wide_union_is_cheap_to_refuse() {
    let _alone = alone();
    for (name, schema, reply) in support::unions::cases() {
        let reader = Reader::<IgnoredAny>::with_schema(Schema::new(schema).unwrap());
        let cost = cost(|| {
            let live = reader.read_text(stream::iter(reply.as_bytes().chunks(4)));
            assert_eq!(
                block_on(live.finish()).unwrap_err().kind(),
                ErrorKind::Invalid
            );
        });
        println!(
            "{name}: peak {} KB, {} allocations",
            cost.peak / 1000,
            cost.allocations
        );
        assert!(
            cost.peak < 50_000_000 && cost.allocations < 1_000_000,
            "{name}"
        );
    }
}
