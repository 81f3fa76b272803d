//! What to ask of a model, whatever the protocol.

use serde_json::Value;

use super::Message;

/// One request to a model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Request {
    /// The conversation, ending with the turn to answer.
    pub messages: Vec<Message>,
    /// What the provider is to enforce. A model with no [`protocol`](crate::Model::protocol) gets
    /// [`Format::Text`] unless a mode was chosen.
    pub format: Format,
}

/// The form that a provider is asked to hold a reply to.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Format {
    /// Any text.
    Text,
    /// Any JSON.
    Json,
    /// JSON of one schema.
    Schema(Tool),
    /// A call of one of these functions.
    Tools {
        /// The functions.
        tools: Vec<Tool>,
        /// Whether the provider is to force a call. If not, the prompt asks for one.
        forced: bool,
        /// Whether several calls are welcome.
        parallel: bool,
    },
}

/// A named schema, already rewritten for the provider.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tool {
    /// Up to 64 of `A-Z a-z 0-9 _ -`.
    pub name: String,
    /// What it is for.
    pub description: Option<String>,
    /// The JSON Schema.
    pub schema: Value,
    /// Whether the schema is within the subset that the provider can enforce.
    pub strict: bool,
}

/// What a protocol's request needs beyond the [`Request`].
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub model: String,
    pub stream: bool,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,
    /// The server's host name, which tells the compatible servers apart.
    pub host: String,
}
