//! A model that knows the true answer, slips now and then, and reads a follow-up as a person would.

use std::sync::{Arc, Mutex};

use futures::stream;
use jsondrip::{Delta, Error, Finish, Model, Protocol, Request, Response, Schema};
use serde_json::{Map, Value, json};

use super::bodies::{ending, tokens, unended};
use super::server::{Script, Server, Then};

const STATES: [&str; 4] = ["open", "paid", "late", "void"];

/// A ledger of `count` rows, with a member on each side of them.
pub fn ledger(count: usize, rng: &mut fastrand::Rng) -> Value {
    let row = |index: usize| {
        let name: String = (0..rng.usize(6..16)).map(|_| rng.lowercase()).collect();
        json!({"id": 1000 + index, "customer": name, "cents": rng.u32(..900_000), "state": rng.choice(STATES)})
    };
    json!({"title": "Ledger", "rows": (0..count).map(row).collect::<Vec<_>>(), "note": "All of March"})
}

pub fn ledger_schema() -> Schema {
    let record = |properties: Value| {
        let required: Vec<_> = properties.as_object().unwrap().keys().collect();
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    };
    let (text, count) = (json!({"type": "string"}), json!({"type": "integer"}));
    let row = record(
        json!({"id": count, "customer": text, "cents": count, "state": {"type": "string", "enum": STATES}}),
    );
    let mut ledger =
        record(json!({"title": text, "rows": {"type": "array", "items": row}, "note": text}));
    ledger["title"] = "Ledger".into();
    Schema::new(ledger).unwrap()
}

/// What the last turn of a request asks for.
pub enum Asked {
    Whole,
    /// These keys. The first is a list that starts with `seam`, unless that is empty.
    Places {
        keys: Vec<String>,
        seam: Vec<Value>,
    },
}

impl Asked {
    pub fn read(turn: &str) -> Self {
        let Some((_, shape)) = turn
            .split_once("with these keys:")
            .filter(|_| turn.contains("is kept"))
        else {
            return Self::Whole;
        };
        let first_value = |text: &str| {
            serde_json::Deserializer::from_str(text)
                .into_iter::<Value>()
                .next()?
                .ok()
        };
        let key = |line: &str| Some(first_value(line.strip_prefix("- ")?)?.as_str()?.to_owned());
        let seam = turn
            .split_once("to the end:\n")
            .map_or("", |(_, seam)| seam);
        Self::Places {
            keys: shape.lines().filter_map(key).collect(),
            seam: seam
                .lines()
                .map_while(|line| serde_json::from_str(line.trim_end_matches(',')).ok())
                .collect(),
        }
    }

    /// Reads the body of a request in any protocol.
    pub fn read_body(body: &Value) -> Self {
        fn last_words(value: &Value) -> Option<&str> {
            match value {
                Value::String(text) => text.contains("with these keys:").then_some(text),
                Value::Array(items) => items.iter().rev().find_map(last_words),
                other => other.as_object()?.values().rev().find_map(last_words),
            }
        }
        let turns = ["messages", "input", "contents"]
            .iter()
            .find_map(|key| body[key].as_array());
        Self::read(last_words(turns.unwrap().last().unwrap()).unwrap_or_default())
    }

    /// The right reply.
    pub fn reply(&self, truth: &Value) -> Value {
        let Self::Places { keys, seam } = self else {
            return truth.clone();
        };
        let value = |(index, key): (usize, &String)| {
            let path = if key == "items" {
                String::new()
            } else {
                format!("/{}", key.replace('.', "/"))
            };
            let value = truth.pointer(&path)?;
            let Some(items) = value.as_array().filter(|_| index == 0 && !seam.is_empty()) else {
                return Some((key.clone(), value.clone()));
            };
            let start = items.windows(seam.len()).position(|run| run == seam)?;
            Some((key.clone(), items[start..].into()))
        };
        keys.iter()
            .enumerate()
            .filter_map(value)
            .collect::<Map<_, _>>()
            .into()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Stop,
    Limit,
    Dropped,
}

type Mischief = dyn FnMut(&Asked, Value, &mut fastrand::Rng) -> String + Send;

pub struct Writer {
    pub truth: Value,
    pub rng: fastrand::Rng,
    /// The share of states that it writes wrongly, apart from those that it copies from the request.
    pub slips: f64,
    /// The most bytes in a reply, and after how many the first one's line drops.
    pub limit: usize,
    pub drops_at: Option<usize>,
    /// Makes the text of a reply from its right value.
    pub mischief: Box<Mischief>,
}

impl Writer {
    pub fn new(truth: &Value, seed: u64) -> Self {
        Self {
            truth: truth.clone(),
            rng: fastrand::Rng::with_seed(seed),
            slips: 0.0,
            limit: usize::MAX,
            drops_at: None,
            mischief: Box::new(|_, reply, _| reply.to_string()),
        }
    }

    fn slip(&mut self, value: &mut Value, seam: &[Value]) {
        match value {
            _ if seam.contains(value) => {}
            Value::String(state) if STATES.contains(&&**state) && self.rng.f64() < self.slips => {
                *state = "pending".into()
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.slip(item, seam)),
            Value::Object(members) => members
                .values_mut()
                .for_each(|member| self.slip(member, seam)),
            _ => {}
        }
    }

    pub fn write(&mut self, asked: &Asked) -> (String, End) {
        let mut reply = asked.reply(&self.truth);
        self.slip(
            &mut reply,
            if let Asked::Places { seam, .. } = asked {
                seam
            } else {
                &[]
            },
        );
        let mut text = (self.mischief)(asked, reply, &mut self.rng);
        let (room, end) = self
            .drops_at
            .take()
            .map_or((self.limit, End::Limit), |at| (at, End::Dropped));
        let end = if text.len() > room { end } else { End::Stop };
        text.truncate(text.floor_char_boundary(room));
        (text, end)
    }

    /// Serves it on loopback, as text.
    pub async fn serve(self, protocol: Protocol) -> Server {
        let writer = Mutex::new(self);
        Server::answering(move |request| {
            let (text, end) = writer
                .lock()
                .unwrap()
                .write(&Asked::read_body(&request.body));
            let events = unended(protocol, &text);
            match end {
                End::Dropped => Script {
                    then: Then::HangUp,
                    ..events.into()
                },
                end => [events, ending(protocol, end == End::Limit)]
                    .concat()
                    .into(),
            }
        })
        .await
    }

    pub fn model(self) -> Simulated {
        Simulated(Arc::new(Mutex::new(self)))
    }
}

pub struct Simulated(Arc<Mutex<Writer>>);

impl Model for Simulated {
    async fn send(&self, request: Request) -> Result<Response, Error> {
        let asked = Asked::read(&request.messages.last().unwrap().text());
        let (text, end) = self.0.lock().unwrap().write(&asked);
        Ok(Response::deltas(stream::iter(
            deltas(&text, end).into_iter().map(Ok),
        )))
    }
}

pub fn deltas(text: &str, end: End) -> Vec<Delta> {
    let finish = match end {
        End::Stop => Some(Finish::Stop),
        End::Limit => Some(Finish::Length),
        End::Dropped => None,
    };
    tokens(text)
        .into_iter()
        .map(Delta::Text)
        .chain(finish.map(Delta::Finish))
        .collect()
}
