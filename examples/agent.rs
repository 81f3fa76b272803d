//! An agent that streams each turn, runs its tools, and is saved and loaded between turns.
//!
//! `cargo run --example agent` needs no key. For a real model: `-- PROVIDER MODEL`.

use futures::StreamExt;
use jsondrip::{
    Conversation, Delta, Error, Extractor, Finish, Model, Provider, Scripted, ToolCall, Turn,
    TurnEvent,
};

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    /// Gives an order's state.
    LookUp { order: u32 },
    /// Pays an order back.
    Refund { order: u32, reason: String },
}

#[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
struct Summary {
    refunded: Vec<u32>,
    message_to_customer: String,
}

fn run(action: &Action) -> Result<String, &'static str> {
    match action {
        Action::LookUp { order: 1182 } => Ok("three weeks late".into()),
        Action::Refund {
            order: 1182,
            reason,
        } => Ok(format!("refunded, as {reason:?}")),
        Action::LookUp { .. } | Action::Refund { .. } => Err("there is no such order"),
    }
}

async fn help(model: impl Model) -> Result<(), Error> {
    let agent = Extractor::<Summary>::new(model)
        .system("You help a shop's customers. Refund late orders.")
        .tools::<Action>();
    let mut saved = Conversation::from("Orders 1182 and 1183 have not come.").to_json();
    // A model may never stop calling.
    for _ in 0..10 {
        let mut chat = Conversation::from_json(&saved)?;
        let mut events = agent.stream(&mut chat);
        let turn = loop {
            match events.next().await.expect("a turn ends with its outcome") {
                TurnEvent::Reasoning(more) => println!("thinks {more:?}"),
                TurnEvent::Text(more) => println!("says {more:?}"),
                TurnEvent::Call(call) => println!("call {} so far: {}", call.index, call.value),
                TurnEvent::Done(outcome) => break (*outcome)?,
                _ => {}
            }
        };
        match turn {
            Turn::Calls(calls) => {
                chat.extend(calls.iter().map(|call| call.outcome(run(&call.value))))
            }
            Turn::Answer(answer) => {
                let Summary {
                    refunded,
                    message_to_customer,
                } = answer.value;
                println!("refunded {refunded:?}: {message_to_customer:?}");
                return Ok(());
            }
        }
        saved = chat.to_json();
    }
    Err(Error::provider("the model made calls for ten turns"))
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    if let [provider, model] = &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        return help(Provider::named(provider, model)?).await;
    }
    let call = |id, name, arguments| Delta::ToolCall(ToolCall::new(id, name, arguments));
    let end = || Delta::Finish(Finish::Stop);
    let answer = r#"{"refunded": [1182], "message_to_customer": "1182 is refunded. We have no order 1183."}"#;
    let model = Scripted::default()
        .then([
            Delta::Reasoning("Look at both first.".into()),
            call("a", "look_up", r#"{"order": 1182}"#),
            call("b", "look_up", r#"{"order": 1183}"#),
            end(),
        ])
        .then([
            Delta::Text("One is late.".into()),
            call("c", "refund", r#"{"order": 1182, "reason": "Three w"#),
            Delta::Arguments(r#"eeks late"}"#.into()),
            end(),
        ])
        .then([Delta::Text(answer.into()), end()]);
    help(model).await
}
