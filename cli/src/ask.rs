//! `jsondrip ask`.

use jsondrip::{Extractor, History, Mode, Provider};
use serde::de::DeserializeOwned;
use tracing::Level;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::prelude::*;

use crate::args::{self, Ask, Output};
use crate::output::Presenter;
use crate::{Failure, Unread, input};

pub async fn ask(ask: Ask, output: Output) -> Result<(), Failure> {
    if ask.verbose {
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
    let (schema, provider) = (input::schema(&ask.rules)?, provider(&ask)?);
    let presenter = Presenter::new(output, true)
        .with_attempts()
        .without_screen_if(ask.verbose);
    if let Some(schema) = schema {
        return presenter
            .present(
                configured(Extractor::<Unread>::with_schema(provider, schema), &ask)
                    .stream(ask.prompt),
            )
            .await;
    }
    let text = Extractor::text(provider);
    let text = ask
        .max_words
        .into_iter()
        .fold(text, |text, words| text.max_words(words.get()));
    let text = ask
        .max_chars
        .into_iter()
        .fold(text, |text, chars| text.max_chars(chars.get()));
    presenter
        .in_plain_text()
        .present(configured(text, &ask).stream(ask.prompt))
        .await
}

fn provider(ask: &Ask) -> Result<Provider, Failure> {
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
    Ok(ask
        .temperature
        .into_iter()
        .fold(provider, Provider::temperature))
}

fn configured<T: DeserializeOwned + Send + 'static>(
    extractor: Extractor<T>,
    ask: &Ask,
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
    if ask.no_early_stop {
        extractor.early_stop(None)
    } else {
        extractor
    }
}
