//! Seeded documents. Many rotate through each timing, so the branch predictor cannot learn one.

use std::collections::BTreeMap;

use fastrand::Rng;
use jsondrip::Streamable;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub const SIZES: [(&str, usize); 3] = [("400 B", 400), ("20 KB", 20_000), ("2 MB", 2_000_000)];

#[derive(Serialize, Deserialize, JsonSchema, Streamable)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Open,
    Waiting,
    Closed,
}

#[derive(Serialize, Deserialize, JsonSchema, Streamable)]
pub struct Record {
    pub id: u32,
    pub name: String,
    pub status: Status,
    pub score: f64,
    pub urgent: bool,
    pub tags: Vec<String>,
    pub owner: Option<String>,
    pub summary: String,
}

#[derive(Serialize, Deserialize, JsonSchema, Streamable)]
pub struct Records {
    pub records: Vec<Record>,
}

/// A document, and the same text in tokens of 1 to 8 bytes, about 4 on average.
pub struct Sample {
    pub text: String,
    ends: Vec<u32>,
}

impl Sample {
    pub fn new(text: String, rng: &mut Rng) -> Self {
        let (mut ends, mut end) = (Vec::new(), 0);
        while end < text.len() {
            end = text.ceil_char_boundary(
                end + rng.choice([1, 1, 2, 3, 3, 4, 4, 5, 5, 6, 7, 8]).unwrap(),
            );
            ends.push(end as u32);
        }
        Self { text, ends }
    }

    pub fn tokens(&self) -> impl ExactSizeIterator<Item = &str> + Send {
        let mut rest = self.text.as_str();
        self.ends.iter().map(move |&end| {
            let token;
            (token, rest) = rest.split_at(end as usize + rest.len() - self.text.len());
            token
        })
    }
}

pub type Generator = fn(&mut Rng, usize) -> String;

pub const SHAPES: [(&str, Generator); 7] = [
    ("flat", flat),
    ("records", records),
    ("code", code),
    ("numbers", numbers),
    ("cjk", cjk),
    ("deep", deep),
    ("wide", wide),
];

/// `JSONDRIP_SEED` gives other documents than the ones that the code was tuned on.
pub fn rng() -> Rng {
    Rng::with_seed(
        std::env::var("JSONDRIP_SEED")
            .map_or(1, |seed| seed.parse().expect("the seed is a number")),
    )
}

/// At least two documents, and at least a megabyte of them.
pub fn samples(generate: impl Fn(&mut Rng, usize) -> String, size: usize) -> Vec<Sample> {
    let mut rng = rng();
    (0..(1_000_000 / size).max(2))
        .map(|_| Sample::new(generate(&mut rng, size), &mut rng))
        .collect()
}

/// Real replies that are valid JSON objects, in their real tokens.
pub fn recorded() -> Vec<Sample> {
    let cases = include_str!("../../tests/data/model-replies.jsonl")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let sample = |case: Value| {
        let tokens: Vec<&str> = case["tokens"]
            .as_array()?
            .iter()
            .filter_map(Value::as_str)
            .collect();
        let ends = tokens.iter().scan(0, |end, token| {
            *end += token.len() as u32;
            Some(*end)
        });
        Some(Sample {
            text: tokens.concat(),
            ends: ends.collect(),
        })
        .filter(|sample| {
            serde_json::from_str::<Value>(&sample.text).is_ok_and(|value| value.is_object())
        })
    };
    cases.filter_map(sample).collect()
}

fn word(rng: &mut Rng) -> String {
    (0..rng.usize(2..10)).map(|_| rng.lowercase()).collect()
}

fn words(rng: &mut Rng, count: std::ops::Range<usize>) -> String {
    (0..rng.usize(count))
        .map(|_| word(rng))
        .collect::<Vec<_>>()
        .join(" ")
}

fn record(rng: &mut Rng, summary: std::ops::Range<usize>) -> Record {
    Record {
        id: rng.u32(..100_000),
        name: words(rng, 1..4),
        status: rng
            .choice([Status::Open, Status::Waiting, Status::Closed])
            .unwrap(),
        score: f64::from(rng.u32(..10_000)) / 100.0,
        urgent: rng.bool(),
        tags: (0..rng.usize(..4)).map(|_| word(rng)).collect(),
        owner: rng.bool().then(|| word(rng)),
        summary: words(rng, summary),
    }
}

/// Items from `item` until their JSON is `size` bytes.
fn until<T: Serialize>(size: usize, mut item: impl FnMut() -> T) -> Vec<T> {
    let (mut items, mut total) = (Vec::new(), 0);
    while total < size {
        items.push(item());
        total += serde_json::to_string(&items[items.len() - 1])
            .unwrap()
            .len()
            + 1;
    }
    items
}

/// One object, whose last field takes up the size.
pub fn flat(rng: &mut Rng, size: usize) -> String {
    serde_json::to_string(&record(rng, (size - 130) / 8..(size - 130) / 5)).unwrap()
}

pub fn records(rng: &mut Rng, size: usize) -> String {
    serde_json::to_string_pretty(&Records {
        records: until(size * 5 / 9, || record(rng, 3..12)),
    })
    .unwrap()
}

pub fn list(rng: &mut Rng, size: usize) -> String {
    serde_json::to_string_pretty(&until(size * 2 / 3, || record(rng, 3..12))).unwrap()
}

fn code(rng: &mut Rng, size: usize) -> String {
    let line = || {
        format!(
            "{}let {} = {}(\"{}\");\n",
            "    ".repeat(rng.usize(..4)),
            word(rng),
            word(rng),
            words(rng, 1..6)
        )
    };
    json!({"path": "src/main.rs", "content": until(size - 40, line).concat()}).to_string()
}

fn numbers(rng: &mut Rng, size: usize) -> String {
    let point = || {
        json!([
            rng.i32(-99_999..99_999),
            f64::from(rng.i32(-999_999..999_999)) / 1000.0,
            rng.u8(..)
        ])
    };
    Value::from(until(size, point)).to_string()
}

fn cjk(rng: &mut Rng, size: usize) -> String {
    let mut text = |chars: std::ops::Range<usize>| {
        (0..rng.usize(chars))
            .map(|_| rng.char('\u{4E00}'..'\u{9FA5}'))
            .collect::<String>()
    };
    Value::from(until(
        size,
        || json!({"标题": text(2..8), "正文": text(10..60)}),
    ))
    .to_string()
}

fn deep(rng: &mut Rng, size: usize) -> String {
    let tree = || {
        (0..rng.usize(10..40)).fold(json!(1), |inner, _| {
            if rng.bool() {
                json!([inner])
            } else {
                json!({word(rng): inner})
            }
        })
    };
    Value::from(until(size, tree)).to_string()
}

fn wide(rng: &mut Rng, size: usize) -> String {
    let members: BTreeMap<u64, (String, String)> =
        until(size, || (format!("{}_{}", word(rng), word(rng)), word(rng)))
            .into_iter()
            .map(|member| (rng.u64(..), member))
            .collect();
    members.into_values().collect::<Value>().to_string()
}

/// Records in a fence, with a comma after the last item and member of each container.
pub fn fenced(rng: &mut Rng, size: usize) -> String {
    let text = records(rng, size);
    let lines: Vec<&str> = text.lines().collect();
    let with_comma = |pair: &[&str]| {
        format!(
            "{}{}\n",
            pair[0],
            if pair[1].trim_start().starts_with([']', '}']) {
                ","
            } else {
                ""
            }
        )
    };
    format!(
        "```json\n{}}}\n```",
        lines.windows(2).map(with_comma).collect::<String>()
    )
}
