//! The calls of one turn, and their results.

use serde::Serialize;

use crate::{Message, Report, ToolCall};

/// The calls of one turn, in order. Each is whole and valid.
#[derive(Debug)]
#[non_exhaustive]
pub struct Calls<A> {
    pub(super) calls: Vec<Call<A>>,
    /// What the model said beside them.
    pub text: String,
    /// How they came about, with the usage.
    pub report: Report,
}

/// One call, for the caller to run.
#[derive(Clone, Debug)]
pub struct Call<A> {
    /// The provider's id for it or, if that gave none, ours.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The variant with its arguments or, for a tool from a schema, the arguments.
    pub value: A,
    /// As it stands in the conversation.
    pub(super) sent: ToolCall,
}

impl<A> Call<A> {
    /// What the call gave, to push onto the conversation. A string is sent as it is, and anything else as JSON.
    pub fn result(&self, result: impl Serialize) -> Message {
        match serde_json::to_string(&result) {
            Ok(json) => {
                Message::tool_result(&self.sent, serde_json::from_str(&json).unwrap_or(json))
            }
            Err(error) => self.error(format_args!(
                "its result cannot be written as JSON: {error}"
            )),
        }
    }

    /// Why the call failed, to push onto the conversation.
    pub fn error(&self, error: impl std::fmt::Display) -> Message {
        // Half of the protocols have no other way to say so.
        Message::tool_error(&self.sent, format!("Error: {error}"))
    }

    /// [`Call::result`] or [`Call::error`].
    pub fn outcome(&self, outcome: Result<impl Serialize, impl std::fmt::Display>) -> Message {
        outcome.map_or_else(|error| self.error(error), |result| self.result(result))
    }
}

impl<A> std::ops::Deref for Calls<A> {
    type Target = [Call<A>];

    fn deref(&self) -> &[Call<A>] {
        &self.calls
    }
}

impl<A> IntoIterator for Calls<A> {
    type Item = Call<A>;
    type IntoIter = std::vec::IntoIter<Call<A>>;

    fn into_iter(self) -> Self::IntoIter {
        self.calls.into_iter()
    }
}

impl<'a, A> IntoIterator for &'a Calls<A> {
    type Item = &'a Call<A>;
    type IntoIter = std::slice::Iter<'a, Call<A>>;

    fn into_iter(self) -> Self::IntoIter {
        self.calls.iter()
    }
}
