//! How often, and at what cost, a small real model gets to a valid answer.
//!
//! `JSONDRIP_MODEL_URL=http://127.0.0.1:8080/v1 cargo bench --bench local_model -- SEEDS WAY...`
//!
//! Each way of asking gets the same tasks and seeds, in turn, so that a busy machine slows them alike.

use std::collections::BTreeMap;
use std::time::Instant;

use jsondrip::{Attempt, Extractor, History, Message, Mode, Options, Provider, Reader, Schema, Shape};
use serde_json::Value;

const ATTEMPTS: u32 = 3;

struct Task {
    prompt: String,
    schema: Value,
    example: Value,
}

/// The recorded prompts, less their own description of the shape.
fn tasks() -> Vec<Task> {
    let cases = include_str!("../tests/data/model-replies.jsonl")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mut tasks = BTreeMap::new();
    for case in cases.filter(|case| case["id"].as_str().unwrap().contains("example")) {
        let (job, rest) = case["prompt"].as_str().unwrap().split_once(" Reply with only").unwrap();
        let prompt = format!("{job}\n\nInput: {}", rest.rsplit("Input: ").next().unwrap());
        let example = serde_json::from_str(rest.lines().nth(1).unwrap()).unwrap();
        tasks.insert(prompt.clone(), Task { prompt, schema: case["schema"].clone(), example });
    }
    tasks.into_values().collect()
}

#[derive(Default)]
struct Tally {
    runs: u32,
    valid: u32,
    valid_at_once: u32,
    stopped: usize,
    tokens: usize,
    seconds: f64,
}

/// llama.cpp sends one token an event, and no usage for a reply that was stopped.
fn tokens(attempt: &Attempt) -> usize {
    String::from_utf8_lossy(&attempt.bodies.as_ref().unwrap().response).matches(r#""content":""#).count()
}

async fn ours(way: &str, task: &Task, provider: Provider) -> (Option<Value>, Vec<Attempt>) {
    let schema = Schema::new(task.schema.clone()).unwrap();
    let extractor = Extractor::<Value>::with_schema(provider, schema).mode(Mode::Prompt).attempts(ATTEMPTS);
    let extractor = match way {
        "default" => extractor,
        "no-early-stop" => extractor.early_stop(None),
        "full" => extractor.history(History::Full),
        "latest" => extractor.history(History::Latest),
        "restate" => extractor.history(History::Restate),
        "schema" => extractor.shape(Shape::Schema),
        "example" => extractor.shape(Shape::Example(task.example.clone())),
        _ => panic!("the ways are default, no-early-stop, full, latest, restate, schema, example and textbook"),
    };
    match extractor.ask(&task.prompt).await {
        Ok(answer) => (Some(answer.value), answer.report.attempts),
        Err(error) => (None, error.attempts().to_vec()),
    }
}

/// The raw schema in the prompt, a strict parse, and the validator's own message.
async fn textbook(task: &Task, provider: Provider) -> (Option<Value>, Vec<Attempt>) {
    let validator = jsonschema::validator_for(&task.schema).unwrap();
    let mut messages = vec![Message::user(format!(
        "{}\n\nReply with only JSON that matches this JSON Schema:\n{}",
        task.prompt, task.schema
    ))];
    let mut attempts = Vec::new();
    for _ in 0..ATTEMPTS {
        let reply = Extractor::text(provider.clone()).attempts(1).ask(messages.clone()).await;
        let attempt = reply.map_or_else(|error| error.attempts()[0].clone(), |answer| answer.attempts[0].clone());
        let parsed = Reader::<Value>::new().options(Options::new().strict(true)).read_str(&attempt.text);
        messages.push(Message::assistant(&attempt.text));
        attempts.push(attempt);
        let complaint = match parsed {
            Ok(value) if validator.is_valid(&value) => return (Some(value), attempts),
            Ok(value) => validator.validate(&value).unwrap_err().to_string(),
            Err(_) => serde_json::from_str::<Value>(&attempts[attempts.len() - 1].text).unwrap_err().to_string(),
        };
        messages.push(Message::user(format!(
            "Your JSON failed validation: {complaint}. Reply with only the corrected JSON."
        )));
    }
    (None, attempts)
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let url = std::env::var("JSONDRIP_MODEL_URL").expect("JSONDRIP_MODEL_URL is the base URL of a llama.cpp server");
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let (seeds, ways) = arguments.split_first().expect("give a number of seeds, then the ways to ask");
    let mut tallies: BTreeMap<&str, Tally> = BTreeMap::new();
    let mut ways: Vec<&str> = ways.iter().map(String::as_str).collect();
    let tasks = tasks();
    for (run, task) in tasks.iter().cycle().take(tasks.len() * seeds.parse::<usize>().unwrap()).enumerate() {
        // The server caches the last prompt, which favours whichever way goes second.
        ways.rotate_left(1);
        for &way in &ways {
            let provider =
                Provider::openai_chat("local").base_url(&url).max_tokens(300).keep_bodies(true).body_field("seed", run);
            let start = Instant::now();
            let (value, attempts) =
                if way == "textbook" { textbook(task, provider).await } else { ours(way, task, provider).await };
            let is_valid = value.is_some_and(|value| value != task.example);
            let tally = tallies.entry(way).or_default();
            tally.runs += 1;
            tally.valid += u32::from(is_valid);
            tally.valid_at_once += u32::from(is_valid && attempts.len() == 1);
            tally.stopped += attempts.iter().filter(|attempt| attempt.stopped_early).count();
            tally.tokens += attempts.iter().map(tokens).sum::<usize>();
            tally.seconds += start.elapsed().as_secs_f64();
            let problems: Vec<Vec<&str>> = attempts
                .iter()
                .map(|attempt| attempt.problems.iter().map(|problem| &*problem.message).collect())
                .collect();
            eprintln!("{run} {way} valid={is_valid} {problems:?}");
        }
    }
    println!(
        "| Way | Runs | Valid | At once | Replies stopped | Tokens a valid answer | Seconds a valid answer |\n| --- | --- | --- | --- | --- | --- | --- |"
    );
    for (way, Tally { runs, valid, valid_at_once, stopped, tokens, seconds }) in tallies {
        let each = |total: f64| total / f64::from(valid);
        println!(
            "| {way} | {runs} | {valid} | {valid_at_once} | {stopped} | {:.0} | {:.1} |",
            each(tokens as f64),
            each(seconds)
        );
    }
}
