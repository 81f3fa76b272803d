//! What to ask of a model, whatever the protocol.

use serde_json::Value;

use super::Message;
use super::preset::{CacheMark, Quirks};

/// How the provider is asked for the shape. The reply is validated here in every mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Mode {
    /// The best of the others that the provider has, stepping down if the server turns it down.
    #[default]
    Auto,
    /// The provider's own schema output.
    Native,
    /// The provider's JSON mode, with the shape in the prompt.
    Json,
    /// A function call whose arguments are the answer. An enum's variants are separate functions.
    Tool,
    /// The shape in the prompt alone, which works with any model.
    Prompt,
}

/// How much a model is to reason before it answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ReasoningEffort {
    /// Not at all.
    Off,
    /// A little.
    Low,
    /// Moderately.
    Medium,
    /// A lot.
    High,
    /// As much as it can.
    Max,
}

impl ReasoningEffort {
    /// The name that most providers have for it.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Off => "none",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::Max => "max",
        }
    }

    /// In tokens, for a model that takes no level.
    pub(super) fn budget(self) -> u32 {
        match self {
            Self::Off => 0,
            Self::Low => 1024,
            Self::Medium => 8192,
            Self::High => 16_384,
            Self::Max => 24_576,
        }
    }
}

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

impl Request {
    /// Takes off all cache marks but the last four, since no provider takes more.
    pub(super) fn drop_surplus_marks(&mut self) {
        let parts = self
            .messages
            .iter_mut()
            .flat_map(|message| &mut message.parts);
        parts
            .rev()
            .filter(|part| part.ends_cache)
            .skip(4)
            .for_each(|part| part.ends_cache = false);
    }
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
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Settings {
    pub model: String,
    pub stream: bool,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u32>,

    pub context_tokens: Option<u32>,
    pub effort: Option<ReasoningEffort>,
    pub quirks: Quirks,
}

impl Settings {
    pub fn new(model: String) -> Self {
        Self {
            model,
            stream: true,
            temperature: None,
            max_tokens: None,

            context_tokens: None,
            effort: None,
            quirks: Quirks::NONE,
        }
    }

    /// The temperature to send.
    pub fn temperature(&self) -> Option<f64> {
        self.temperature.filter(|_| !self.quirks.no_temperature)
    }

    /// Older models cache by themselves, and take no mark.
    pub fn adapt_cache_mark(&mut self, refusal: &super::ProviderError) {
        if refusal.blames(&[
            "prompt_cache_breakpoint",
            "cache_control",
            "cachepoint",
            "prompt caching",
        ]) {
            self.quirks.cache_mark = CacheMark::None;
        }
    }

    /// Every provider's range holds 0 to 1, so a refusal of such a temperature is a refusal of any.
    pub fn adapt_temperature(&mut self, refusal: &super::ProviderError) {
        let is_in_range = self
            .temperature
            .is_some_and(|temperature| (0.0..=1.0).contains(&temperature));
        self.quirks.no_temperature |= is_in_range && refusal.blames(&["temperature"]);
    }
}
