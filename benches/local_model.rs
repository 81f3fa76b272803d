//! How often, and at what cost, a small real model gets to a valid answer.
//!
//! `JSONDRIP_MODEL_URL=http://127.0.0.1:8080/v1 cargo bench --bench local_model -- ROUNDS SET WAY...`
//!
//! The set is `tuned`, on which the wording was chosen, or `new`. Each way gets the same tasks and seeds.
//! A run that needed a second attempt is made again with mending off; any other would be the same, and counts for both.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use jsondrip::{
    Attempt, Error, Extractor, History, Message, Mode, Model, Options, Provider, Reader, Request,
    Response, Schema, Shape,
};
use serde_json::Value;

const ATTEMPTS: u32 = 3;

struct Task {
    prompt: String,
    schema: Value,
    example: Value,
}

/// The recorded prompts, less their own description of the shape.
fn tuned_tasks() -> Vec<Task> {
    let cases = include_str!("../tests/data/model-replies.jsonl")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mut tasks = BTreeMap::new();
    for case in cases.filter(|case| case["id"].as_str().unwrap().contains("example")) {
        let (job, rest) = case["prompt"]
            .as_str()
            .unwrap()
            .split_once(" Reply with only")
            .unwrap();
        let prompt = format!("{job}\n\nInput: {}", rest.rsplit("Input: ").next().unwrap());
        let example = serde_json::from_str(rest.lines().nth(1).unwrap()).unwrap();
        tasks.insert(
            prompt.clone(),
            Task {
                prompt,
                schema: case["schema"].clone(),
                example,
            },
        );
    }
    tasks.into_values().collect()
}

fn new_tasks() -> Vec<Task> {
    let task = |line| {
        let mut case: Value = serde_json::from_str(line).unwrap();
        Task {
            prompt: case["prompt"].as_str().unwrap().into(),
            schema: case["schema"].take(),
            example: Value::Null,
        }
    };
    include_str!("../tests/data/new-tasks.jsonl")
        .lines()
        .map(task)
        .collect()
}

/// Gives each request the next seed.
#[derive(Clone)]
struct Seeded(Provider, Arc<AtomicUsize>);

impl Model for Seeded {
    async fn send(&self, request: Request) -> Result<Response, Error> {
        self.0
            .clone()
            .body_field("seed", self.1.fetch_add(1, Ordering::Relaxed))
            .send(request)
            .await
    }
}

#[derive(Default)]
struct Tally {
    runs: u32,
    valid: u32,
    valid_at_once: u32,
    retries: usize,
    retry_tokens: usize,
    tokens: usize,
    seconds: f64,
}

impl Tally {
    fn add(&mut self, (is_valid, attempts, seconds): &(bool, Vec<Attempt>, f64)) {
        self.runs += 1;
        self.valid += u32::from(*is_valid);
        self.valid_at_once += u32::from(*is_valid && attempts.len() == 1);
        self.retries += attempts.len() - 1;
        self.retry_tokens += attempts[1..].iter().map(tokens).sum::<usize>();
        self.tokens += attempts.iter().map(tokens).sum::<usize>();
        self.seconds += seconds;
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            runs,
            valid,
            valid_at_once,
            retries,
            retry_tokens,
            tokens,
            seconds,
        } = self;
        write!(
            f,
            "| {runs} | {valid} | {valid_at_once} | {retries} | {retry_tokens} | {tokens} | {seconds:.0} |"
        )
    }
}

/// llama.cpp sends one token an event, and no usage for a reply that was stopped.
fn tokens(attempt: &Attempt) -> usize {
    String::from_utf8_lossy(&attempt.bodies.as_ref().unwrap().response)
        .matches(r#""content":""#)
        .count()
}

async fn ours(way: &str, mends: bool, task: &Task, model: Seeded) -> (Option<Value>, Vec<Attempt>) {
    let schema = Schema::new(task.schema.clone()).unwrap();
    let extractor = Extractor::<Value>::with_schema(model, schema)
        .mode(Mode::Prompt)
        .attempts(ATTEMPTS);
    let extractor = match way {
        "default" => extractor,
        "full" => extractor.history(History::Full),
        "latest" => extractor.history(History::Latest),
        "restate" => extractor.history(History::Restate),
        "schema" => extractor.shape(Shape::Schema),
        "example" => extractor.shape(Shape::Example(task.example.clone())),
        _ => panic!("the ways are default, full, latest, restate, schema, example and textbook"),
    };
    match extractor.mend(mends).ask(&task.prompt).await {
        Ok(answer) => (Some(answer.value), answer.report.attempts),
        Err(error) => (None, error.attempts().to_vec()),
    }
}

/// The raw schema in the prompt, a strict parse, and the validator's own message.
async fn textbook(task: &Task, model: Seeded) -> (Option<Value>, Vec<Attempt>) {
    let validator = jsonschema::validator_for(&task.schema).unwrap();
    let mut messages = vec![Message::user(format!(
        "{}\n\nReply with only JSON that matches this JSON Schema:\n{}",
        task.prompt, task.schema
    ))];
    let mut attempts = Vec::new();
    for _ in 0..ATTEMPTS {
        let reply = Extractor::text(model.clone())
            .attempts(1)
            .ask(messages.clone())
            .await;
        let attempt = reply.map_or_else(
            |error| error.attempts()[0].clone(),
            |answer| answer.attempts[0].clone(),
        );
        let parsed = Reader::<Value>::new()
            .options(Options::new().strict(true))
            .read_str(&attempt.text);
        messages.push(Message::assistant(&attempt.text));
        attempts.push(attempt);
        let complaint = match parsed {
            Ok(value) if validator.is_valid(&value) => return (Some(value), attempts),
            Ok(value) => validator.validate(&value).unwrap_err().to_string(),
            Err(_) => serde_json::from_str::<Value>(&attempts[attempts.len() - 1].text)
                .unwrap_err()
                .to_string(),
        };
        messages.push(Message::user(format!(
            "Your JSON failed validation: {complaint}. Reply with only the corrected JSON."
        )));
    }
    (None, attempts)
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let url = std::env::var("JSONDRIP_MODEL_URL")
        .expect("JSONDRIP_MODEL_URL is the base URL of a llama.cpp server");
    let provider = Provider::openai_chat("local")
        .base_url(url)
        .max_tokens(300)
        .keep_bodies(true);
    let arguments: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| argument != "--bench")
        .collect();
    let [rounds, set, ways @ ..] = &arguments[..] else {
        panic!("give a number of rounds, tuned or new, and then the ways to ask");
    };
    let tasks = if set == "new" {
        new_tasks()
    } else {
        tuned_tasks()
    };
    println!(
        "| Way | Mending | Runs | Valid | At once | Retries | Their tokens | All tokens | Seconds |"
    );
    for way in ways {
        let (mut on, mut off) = (Tally::default(), Tally::default());
        for (index, task) in tasks
            .iter()
            .cycle()
            .take(tasks.len() * rounds.parse::<usize>().unwrap())
            .enumerate()
        {
            let run = async |mends| {
                let (model, start) = (
                    Seeded(provider.clone(), Arc::new((index * 10).into())),
                    Instant::now(),
                );
                let (value, attempts) = if way == "textbook" {
                    textbook(task, model).await
                } else {
                    ours(way, mends, task, model).await
                };
                let is_valid = value.is_some_and(|value| value != task.example);
                eprintln!("{index} {way} mends={mends} valid={is_valid}");
                for attempt in attempts.iter().filter(|_| attempts.len() > 1) {
                    eprintln!(
                        "  {:?} {:?} {:?}",
                        attempt.follow_up,
                        attempt.text,
                        attempt.problems.first().map(ToString::to_string)
                    );
                }
                (is_valid, attempts, start.elapsed().as_secs_f64())
            };
            let first = run(true).await;
            on.add(&first);
            off.add(&if first.1.len() > 1 && way != "textbook" {
                run(false).await
            } else {
                first
            });
        }
        println!("| {way} | on {on}\n| {way} | off {off}");
    }
}
