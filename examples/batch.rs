//! Many prompts through one `Extractor`, a few at a time, with the failures kept.
//!
//! `cargo run --example batch`

use futures::{StreamExt, stream};
use jsondrip::{Error, Extractor, Model, Request, Response};
use schemars::JsonSchema;
use serde::Deserialize;

const AT_ONCE: usize = 3;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Category {
    Refund,
    Question,
    Other,
}

#[derive(Deserialize, JsonSchema)]
struct Ticket {
    category: Category,
    #[schemars(range(min = 1, max = 3))]
    priority: u8,
}

/// Each ticket, with what the stand-in model says to it first and when it is asked again.
const TICKETS: [(&str, [&str; 2]); 5] = [
    (
        "I was charged twice.",
        [r#"{"category": "refund", "priority": 3}"#; 2],
    ),
    (
        "Do you ship to Norway?",
        ["Sure! {category: 'Question', priority: '1',}"; 2],
    ),
    (
        "The parcel is empty!",
        [
            r#"{"category": "angry", "priority": 9}"#,
            r#"{"category": "refund", "priority": 3}"#,
        ],
    ),
    ("asdf qwer", ["I do not understand this ticket."; 2]),
    (
        "Thanks, all good now.",
        ["```json\n{\"category\": \"other\", \"priority\": 1}\n```"; 2],
    ),
];

/// Lets the example run with no key. For a real model, use a `jsondrip::Provider`.
struct StandIn;

impl Model for StandIn {
    async fn send(&self, request: Request) -> Result<Response, Error> {
        let known = TICKETS
            .iter()
            .find(|(ticket, _)| request.messages[0].text().contains(ticket));
        let (_, replies) =
            known.ok_or_else(|| Error::provider("the stand-in has no reply to this"))?;
        Ok(Response::text(stream::iter([
            replies[usize::from(request.messages.len() > 1)]
        ])))
    }
}

#[tokio::main]
async fn main() {
    let tickets = Extractor::<Ticket>::new(StandIn);
    let questions =
        TICKETS.map(|(text, _)| tickets.ask(format!("Sort this support ticket: {text}")));
    let outcomes: Vec<_> = stream::iter(questions).buffered(AT_ONCE).collect().await;

    for ((text, _), outcome) in TICKETS.iter().zip(outcomes) {
        match outcome {
            Ok(answer) => {
                let Ticket { category, priority } = &answer.value;
                println!(
                    "{text:<24} {category:?}, priority {priority} (attempts: {})",
                    answer.attempts.len()
                );
            }
            Err(error) => println!(
                "{text:<24} failed: {} (last reply: {:?})",
                error.message(),
                error.text()
            ),
        }
    }
}
