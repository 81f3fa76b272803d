//! How often, and at what cost, a small real model gets to a valid answer.
//!
//! `JSONDRIP_MODEL_URL=http://127.0.0.1:8080/v1 cargo bench --bench local_model -- ROUNDS SET WAY...`
//!
//! The set is `tuned`, on which the wording was chosen, `new`, `unseen`, or `known`, whose right answers are known.
//! Each way gets the same tasks and seeds.
//! A run that needed a second attempt is made again with mending off, from the same first reply. Any other would be the same, and counts for both.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use futures::{StreamExt, stream};
use jsondrip::{
    Attempt, Error, Extractor, History, Message, Mode, Model, Options, Protocol, Provider, Reader,
    Request, Response, Schema, Shape,
};
use serde_json::{Map, Value};

const ATTEMPTS: u32 = 3;
/// Questions at a time. A server with as many slots (`--parallel`) answers them several times sooner.
const JOBS: usize = 8;

struct Task {
    prompt: String,
    schema: Value,
    example: Value,
    /// What a right answer has at some JSON Pointers.
    facts: Map<String, Value>,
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
                facts: Map::new(),
            },
        );
    }
    tasks.into_values().collect()
}

fn listed_tasks(lines: &str) -> Vec<Task> {
    let task = |line| {
        let mut case: Value = serde_json::from_str(line).unwrap();
        Task {
            prompt: case["prompt"].as_str().unwrap().into(),
            schema: case["schema"].take(),
            example: Value::Null,
            facts: case["facts"].as_object().cloned().unwrap_or_default(),
        }
    };
    lines.lines().map(task).collect()
}

impl Task {
    fn has_facts(&self, answer: &Value) -> bool {
        self.facts.iter().all(|(path, fact)| {
            // 7 and 7.0 are the same.
            answer.pointer(path).is_some_and(|value| {
                value == fact || (fact.is_number() && value.as_f64() == fact.as_f64())
            })
        })
    }
}

/// Gives each request the next seed, and counts the tokens that are read of each reply.
#[derive(Clone)]
struct Seeded {
    provider: Provider,
    first_seed: usize,
    /// The server does not give the same reply twice, even to one seed.
    first_reply: Arc<OnceLock<Vec<String>>>,
    tokens: Arc<Mutex<Vec<usize>>>,
}

impl Model for Seeded {
    async fn send(&self, request: Request) -> Result<Response, Error> {
        let (tokens, index) = (self.tokens.clone(), self.tokens.lock().unwrap().len());
        tokens.lock().unwrap().push(0);
        let events = match self.first_reply.get().filter(|_| index == 0) {
            Some(events) => events.clone(),
            None => {
                let model = self
                    .provider
                    .clone()
                    .body_field("seed", self.first_seed + index);
                let outcome = Extractor::text(model)
                    .attempts(1)
                    .ask(request.messages)
                    .await;
                let attempt = outcome.map_or_else(
                    |error| error.attempts()[0].clone(),
                    |answer| answer.attempts[0].clone(),
                );
                String::from_utf8(attempt.bodies.unwrap().response)
                    .unwrap()
                    .split_inclusive("\n\n")
                    .map(Into::into)
                    .collect()
            }
        };
        self.first_reply.get_or_init(|| events.clone());
        // llama.cpp sends one token an event.
        let count = move |event: &String| {
            tokens.lock().unwrap()[index] += usize::from(event.contains(r#""content":""#))
        };
        Ok(Response::body(
            Protocol::OpenAiChat,
            stream::iter(events).inspect(count),
        ))
    }
}

struct Run {
    is_valid: bool,
    /// Whether it is valid but lacks a fact. `None` if no facts are known.
    is_wrong: Option<bool>,
    /// Those of each reply.
    tokens: Vec<usize>,
    first_retry_is_mend: bool,
}

#[derive(Default)]
struct Tally {
    runs: u32,
    valid: u32,
    valid_at_once: u32,
    /// In all, and at once.
    wrong: Option<[u32; 2]>,
    tokens: usize,
    /// The tokens of each retry, and of each first retry after a reply that could be mended.
    retries: Vec<usize>,
    mendable: Vec<usize>,
    /// Those of all the retries after such a reply, together.
    after_mendable: Vec<usize>,
}

impl Tally {
    fn add(&mut self, run: &Run, is_mendable: bool) {
        self.runs += 1;
        self.valid += u32::from(run.is_valid);
        self.valid_at_once += u32::from(run.is_valid && run.tokens.len() == 1);
        if let Some(is_wrong) = run.is_wrong {
            let [all, at_once] = self.wrong.get_or_insert_default();
            *all += u32::from(is_wrong);
            *at_once += u32::from(is_wrong && run.tokens.len() == 1);
        }
        self.tokens += run.tokens.iter().sum::<usize>();
        self.retries.extend(&run.tokens[1..]);
        // With mending off, a reply that the token limit cut has no retry.
        if is_mendable && let retries @ [first, ..] = &run.tokens[1..] {
            self.mendable.push(*first);
            self.after_mendable.push(retries.iter().sum());
        }
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mean = |tokens: &[usize]| {
            format!(
                "{} (of {})",
                tokens.iter().sum::<usize>() / tokens.len().max(1),
                tokens.len()
            )
        };
        let Self {
            runs,
            valid,
            valid_at_once,
            wrong,
            tokens,
            retries,
            mendable,
            after_mendable,
        } = self;
        let [wrong, wrong_at_once] = wrong.map_or(["?"; 2].map(String::from), |counts| {
            counts.map(|count| count.to_string())
        });
        write!(
            f,
            "| {valid} of {runs} | {valid_at_once} | {wrong} | {wrong_at_once} | {} | {} | {} | {} |",
            tokens / (*valid).max(1) as usize,
            mean(retries),
            mean(mendable),
            mean(after_mendable)
        )
    }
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

/// The run with mending and, if it would differ, the one without.
async fn ask_both_ways(
    provider: &Provider,
    way: &str,
    index: usize,
    task: &Task,
) -> (Run, Option<Run>) {
    let first_reply = Arc::<OnceLock<_>>::default();
    let run = async |mends| {
        let tokens = Arc::<Mutex<_>>::default();
        let model = Seeded {
            provider: provider.clone(),
            first_seed: index * 10,
            first_reply: first_reply.clone(),
            tokens: tokens.clone(),
        };
        let (value, attempts) = if way == "textbook" {
            textbook(task, model).await
        } else {
            ours(way, mends, task, model).await
        };
        let value = value.filter(|value| *value != task.example);
        let is_valid = value.is_some();
        let is_wrong =
            (!task.facts.is_empty()).then(|| value.is_some_and(|value| !task.has_facts(&value)));
        let tokens = tokens.lock().unwrap().clone();
        eprintln!("{index} {way} mends={mends} valid={is_valid} wrong={is_wrong:?}");
        for (attempt, count) in attempts.iter().zip(&tokens).filter(|_| attempts.len() > 1) {
            let problems = Vec::from_iter(attempt.problems.iter().map(ToString::to_string));
            eprintln!(
                "  {count} {:?} {problems:?} {:?}",
                attempt.follow_up, attempt.text
            );
        }
        Run {
            is_valid,
            is_wrong,
            tokens,
            first_retry_is_mend: attempts
                .get(1)
                .is_some_and(|retry| retry.follow_up.is_some()),
        }
    };
    let with = run(true).await;
    let differs = with.tokens.len() > 1 && way != "textbook";
    let without = if differs {
        Some(run(false).await)
    } else {
        None
    };
    (with, without)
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
        panic!("give a number of rounds, a set, and then the ways to ask");
    };
    let tasks = match &**set {
        "tuned" => tuned_tasks(),
        "new" => listed_tasks(include_str!("../tests/data/new-tasks.jsonl")),
        "known" => listed_tasks(include_str!("../tests/data/known-tasks.jsonl")),
        "unseen" => listed_tasks(include_str!("../tests/data/unseen-tasks.jsonl")),
        _ => panic!("the sets are tuned, new, known and unseen"),
    };
    println!(
        "| Way | Mending | Valid | At once | Valid but wrong | Wrong at once | Tokens for a valid answer | For a retry | For the retry of a mendable reply | For all its retries |"
    );
    for way in ways {
        let questions = tasks.iter().cycle().enumerate();
        let questions = questions.take(tasks.len() * rounds.parse::<usize>().unwrap());
        let mut runs = stream::iter(questions)
            .map(|(index, task)| ask_both_ways(&provider, way, index, task))
            .buffer_unordered(JOBS);
        let (mut on, mut off) = (Tally::default(), Tally::default());
        while let Some((with, without)) = runs.next().await {
            on.add(&with, with.first_retry_is_mend);
            off.add(without.as_ref().unwrap_or(&with), with.first_retry_is_mend);
        }
        println!("| {way} | on {on}\n| {way} | off {off}");
    }
}
