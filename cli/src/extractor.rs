//! From the options of `ask` and `batch` to a provider and an extractor.

use jsondrip::{
    Error, Extractor, History, Live, Mode, Model, Part, Provider, ReasoningEffort, Schema,
};
use serde::de::DeserializeOwned;
use tracing::Level;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::prelude::*;

use crate::args::{self, Asking, Reasoning};
use crate::{Failure, Unread, files};

/// An extractor of JSON or, with no schema, of plain text.
pub enum Asker {
    Json(Extractor<Unread>),
    Text(Extractor<String>),
}

/// Its stream.
pub enum Asked {
    Json(Live<'static, Unread>),
    Text(Live<'static, String>),
}

impl Asker {
    pub fn new(model: impl Model, schema: Option<Schema>, ask: &Asking) -> Self {
        if ask.verbose {
            show_traces();
        }
        if let Some(schema) = schema {
            return Self::Json(configured(Extractor::with_schema(model, schema), ask));
        }
        let text = ask
            .max_words
            .into_iter()
            .fold(Extractor::text(model), |text, words| {
                text.max_words(words.get())
            });
        let text = ask
            .max_chars
            .into_iter()
            .fold(text, |text, chars| text.max_chars(chars.get()));
        Self::Text(configured(text, ask))
    }

    pub fn stream(&self, parts: Vec<Part>) -> Asked {
        match self {
            Self::Json(extractor) => Asked::Json(extractor.stream(parts)),
            Self::Text(extractor) => Asked::Text(extractor.stream(parts)),
        }
    }
}

impl Asked {
    /// The answer as JSON, and how it came about.
    pub async fn finish(self) -> Result<(jsondrip::Document, jsondrip::Report), Error> {
        match self {
            Self::Json(live) => live
                .finish()
                .await
                .map(|answer| (answer.document, answer.report)),
            Self::Text(live) => live
                .finish()
                .await
                .map(|answer| (answer.document, answer.report)),
        }
    }
}

/// What `--attach` names.
pub fn attachments(ask: &Asking) -> Result<Vec<Part>, Failure> {
    ask.attach
        .iter()
        .map(|name| files::attachment(name).map_err(Failure::Usage))
        .collect()
}

fn show_traces() {
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .without_time()
        .with_level(false)
        .with_target(false);
    tracing_subscriber::registry()
        // Spans would put all their fields before each line.
        .with(lines.with_filter(filter_fn(|line| line.is_event())))
        .with(Targets::new().with_target("jsondrip", Level::DEBUG))
        .init();
}

pub fn provider(ask: &Asking) -> Result<Provider, Failure> {
    let mut provider = Provider::named(&ask.provider, &ask.model)
        .map_err(Failure::NoAnswer)?
        .stream(!ask.no_stream);
    if let Some(url) = &ask.base_url {
        provider = provider.base_url(url);
    }
    if let Some(name) = &ask.api_key_env {
        // The name is not repeated, since people paste the key itself here.
        let unset = || Failure::Usage("the variable that --api-key-env names is not set".into());
        provider = provider.api_key(
            std::env::var(name)
                .ok()
                .filter(|key| !key.is_empty())
                .ok_or_else(unset)?,
        );
    }
    if let Some(tokens) = ask.max_tokens {
        provider = provider.max_tokens(tokens.get());
    }
    if let Some(tokens) = ask.context_tokens {
        provider = provider.context_tokens(tokens.get());
    }
    for header in &ask.header {
        // The header is not repeated, since it may be a key.
        let (name, value) = header
            .split_once(':')
            .ok_or_else(|| Failure::Usage("write --header as 'NAME: VALUE'".into()))?;
        provider = provider.header(name.trim(), value.trim());
    }
    for (name, value) in &ask.body_field {
        provider = provider.body_field(name, value.clone());
    }
    let effort = ask.reasoning.map(|effort| match effort {
        Reasoning::Off => ReasoningEffort::Off,
        Reasoning::Low => ReasoningEffort::Low,
        Reasoning::Medium => ReasoningEffort::Medium,
        Reasoning::High => ReasoningEffort::High,
        Reasoning::Max => ReasoningEffort::Max,
    });
    provider = effort
        .into_iter()
        .fold(provider, Provider::reasoning_effort);
    provider = ask
        .temperature
        .into_iter()
        .fold(provider, Provider::temperature);
    provider.check().map_err(Failure::NoAnswer)?;
    Ok(provider)
}

fn configured<T: DeserializeOwned + Send + 'static>(
    extractor: Extractor<T>,
    ask: &Asking,
) -> Extractor<T> {
    let mode = match ask.mode {
        args::Mode::Auto => Mode::Auto,
        args::Mode::Native => Mode::Native,
        args::Mode::Json => Mode::Json,
        args::Mode::Tool => Mode::Tool,
        args::Mode::Prompt => Mode::Prompt,
    };
    let history = match ask.history {
        args::History::Auto => History::Auto,
        args::History::Full => History::Full,
        args::History::Latest => History::Latest,
        args::History::Restate => History::Restate,
    };
    let extractor = extractor
        .mode(mode)
        .history(history)
        .attempts(ask.attempts.get())
        .mend(!ask.no_mend)
        .continuations(ask.continuations);
    let extractor = extractor
        .options(ask.rules.options())
        .idle_timeout(ask.idle_timeout)
        .network_retries(ask.network_retries);
    let extractor = ask
        .deadline
        .into_iter()
        .fold(extractor, Extractor::deadline);
    let extractor = ask
        .system
        .clone()
        .into_iter()
        .fold(extractor, Extractor::system);
    if ask.no_early_stop {
        extractor.early_stop(None)
    } else {
        extractor
    }
}
