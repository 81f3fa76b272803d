//! `jsondrip ask`.

use std::io::{self, IsTerminal};
use std::path::Path;

use jsondrip::Part;

use crate::args::{Ask, Output};
use crate::extractor::{self, Asked, Asker};
use crate::output::{Presenter, Wanted};
use crate::{Failure, files};

pub async fn ask(Ask { prompt, asking }: Ask, wanted: Wanted) -> Result<(), Failure> {
    let (schema, provider) = (files::schema(&asking.rules)?, extractor::provider(&asking)?);
    if wanted.output == Output::Items && schema.is_none() {
        return Err(Failure::Usage("--output items needs a --schema".into()));
    }
    let parts = question(prompt, extractor::attachments(&asking)?)?;
    let presenter = Presenter::new(wanted.of(schema.as_ref()), true)
        .with_attempts()
        .without_screen_if(asking.verbose);
    match Asker::new(provider, schema, &asking).stream(parts) {
        Asked::Json(live) => presenter.present(live).await,
        Asked::Text(live) => presenter.in_plain_text().present(live).await,
    }
}

/// The prompt, then what is piped in, then the attachments.
fn question(prompt: Option<String>, attachments: Vec<Part>) -> Result<Vec<Part>, Failure> {
    let is_dash = prompt.as_deref() == Some("-");
    let piped = match is_dash || !io::stdin().is_terminal() {
        true => files::document(io::stdin())
            .map_err(|error| files::unreadable(Path::new("standard input"), error))?,
        false => None,
    };
    let prompt = prompt
        .filter(|prompt| !is_dash && !prompt.trim().is_empty())
        .map(Part::text);
    let parts: Vec<Part> = prompt.into_iter().chain(piped).chain(attachments).collect();
    Some(parts)
        .filter(|parts| !parts.is_empty())
        .ok_or_else(|| {
            Failure::Usage("there is nothing to ask: give a prompt, or pipe one in".into())
        })
}
