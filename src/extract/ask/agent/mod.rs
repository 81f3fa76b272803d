//! One turn of an agent: the model calls tools or answers, and the caller runs the tools.

mod calls;
mod conversation;
mod history;
mod stream;
mod tools;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::calls::{Call, Calls};
pub use self::conversation::Conversation;
pub(super) use self::history::{arguments, history};
pub use self::stream::{PartialCall, TurnEvent, TurnStream};
use super::{Extractor, History};
use crate::{Answer, Error, Schema};

/// An [`Extractor`] with tools. Each turn ends in validated calls of type `A`, or in the answer `T`.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), jsondrip::Error> {
/// # let model = jsondrip::Scripted::new([r#"{"name": "look_up", "arguments": {"order": 1182}}"#, "It has shipped."]);
/// use jsondrip::{Conversation, Extractor, Turn};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// #[serde(rename_all = "snake_case")]
/// enum Action {
///     /// Gives an order's state.
///     LookUp { order: u32 },
/// }
///
/// let agent = Extractor::text(model).system("You help customers.").tools::<Action>();
/// let mut chat = Conversation::from("Where is order 1182?");
/// let answer = loop {
///     match agent.turn(&mut chat).await? {
///         Turn::Calls(calls) => for call in calls { chat.push(call.result("shipped")) },
///         Turn::Answer(answer) => break answer.value,
///     }
/// };
/// assert_eq!(answer, "It has shipped.");
/// # Ok(()) }
/// ```
pub struct Agent<T, A> {
    extractor: Extractor<T>,
    /// For tools from schemas: takes the arguments out from under the tool's name.
    unkey: Option<fn(A) -> A>,
}

/// What a model did with its turn.
#[derive(Debug)]
pub enum Turn<T, A> {
    /// It called tools. Push a result for each before the next turn.
    Calls(Calls<A>),
    /// It gave its final answer.
    Answer(Answer<T>),
}

impl<T: DeserializeOwned + Send + 'static> Extractor<T> {
    /// Makes an agent whose tools are the variants of the enum `A`, with their doc comments as descriptions.
    /// Its [`mode`](Extractor::mode) and [`history`](Extractor::history) no longer count.
    pub fn tools<A: DeserializeOwned + JsonSchema + Send + 'static>(self) -> Agent<T, A> {
        self.into_agent(Schema::to_read::<Vec<A>>(), None)
    }

    /// Makes an agent whose tools are given at run time, each as a [`Schema`] with a name, such as
    /// an MCP tool's definition. A call's value is its arguments.
    pub fn tools_from(self, tools: impl IntoIterator<Item = Schema>) -> Agent<T, Value> {
        let unkey = |call: Value| match call {
            Value::Object(call) => call.into_values().next().unwrap_or_default(),
            other => other,
        };
        self.into_agent(tools::list_of_calls(tools), Some(unkey))
    }

    fn into_agent<A>(self, calls: Result<Schema, Error>, unkey: Option<fn(A) -> A>) -> Agent<T, A> {
        // Some models refuse a conversation whose earlier turns have changed.
        let extractor = self
            .history(History::Full)
            .with_task(|task| task.tools = Some(calls));
        Agent { extractor, unkey }
    }
}

impl<T: DeserializeOwned + Send + 'static, A: DeserializeOwned + Send + 'static> Agent<T, A> {
    /// Asks for the next turn, and adds it to `chat`. Bad arguments and a bad answer are mended or asked for again.
    ///
    /// # Errors
    ///
    /// As [`Extractor::ask`], or [`ErrorKind::Usage`](crate::ErrorKind::Usage) if a call in `chat` has no result. `chat` then gains nothing.
    pub async fn turn(&self, chat: &mut Conversation) -> Result<Turn<T, A>, Error> {
        TurnStream::new(self, chat, false).finish().await
    }

    /// As [`Agent::turn`], with reasoning, prose and each call's arguments as they come.
    pub fn stream<'c>(&self, chat: &'c mut Conversation) -> TurnStream<'c, T, A> {
        TurnStream::new(self, chat, true)
    }
}

impl<T, A> Clone for Agent<T, A> {
    fn clone(&self) -> Self {
        Self {
            extractor: self.extractor.clone(),
            unkey: self.unkey,
        }
    }
}

impl<T, A> std::fmt::Debug for Agent<T, A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Agent").field(&self.extractor).finish()
    }
}
