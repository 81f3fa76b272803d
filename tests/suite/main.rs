//! The library's tests, as one program so that it is linked once.

mod agents;
mod asking;
mod attachments;
mod backslashes;
mod bedrock;
mod calls;
mod coercions;
mod continuing;
mod conversations;
mod copying;
mod corpus;
mod decoding;
mod derive_shapes;
mod gateways;
mod keeping;
mod limits;
mod mending;
mod misbehaving;
mod modes;
mod network;
mod own_models;
mod parser;
mod problems;
mod properties;
mod real_model;
mod repairs;
mod schemas;
mod settings;
mod snares;
mod sse;
mod streams;
#[path = "../support/mod.rs"]
mod support;
mod tables;
mod timing;
mod types;
mod vendors;
mod views;
mod watching;

use jsondrip::{Error, Reader, Schema};
use serde_json::Value;

fn reader(schema: Value) -> Reader<Value> {
    Reader::with_schema(Schema::new(schema).unwrap())
}

fn messages(error: &Error) -> Vec<&str> {
    error
        .problems()
        .iter()
        .map(|problem| problem.message.as_str())
        .collect()
}

/// Runs `case` with each seed, and names the seed that fails.
fn for_seeds(count: u64, mut case: impl FnMut(&mut fastrand::Rng)) {
    let count = std::env::var("JSONDRIP_EFFORT")
        .map_or(count, |times| count * times.parse::<u64>().unwrap());
    let first = std::env::var("JSONDRIP_FIRST_SEED").map_or(0, |seed| seed.parse().unwrap());
    for seed in first..first + count {
        let run = std::panic::AssertUnwindSafe(|| case(&mut fastrand::Rng::with_seed(seed)));
        assert!(std::panic::catch_unwind(run).is_ok(), "seed {seed}");
    }
}
