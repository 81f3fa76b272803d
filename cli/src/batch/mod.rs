//! `jsondrip batch`: one question about each of many rows or files.

mod pace;
mod progress;
mod results;
mod rows;

use std::collections::HashSet;

use futures::{StreamExt, stream};
use jsondrip::{Error, ErrorKind, Part, Quoted};

use self::pace::{Paced, Pause};
use self::progress::Progress;
use self::results::{Outcome, Results};
use self::rows::{Row, Rows, content_fingerprint};
use crate::args::Batch;
use crate::extractor::{self, Asker};
use crate::{Failure, files, fingerprint};

/// After this many rows in a row that were turned away, the fault is taken to be the server's or the key's.
const MOST_TURNED_AWAY: usize = 16;

pub async fn batch(batch: Batch) -> Result<(), Failure> {
    let Batch {
        prompt,
        files,
        input,
        out,
        jobs,
        asking,
    } = batch;
    let (schema, provider) = (files::schema(&asking.rules)?, extractor::provider(&asking)?);
    let opening: Vec<Part> = [Part::text(prompt)]
        .into_iter()
        .chain(extractor::attachments(&asking)?)
        .collect();
    let shape = schema.as_ref().map_or_else(
        || {
            format!(
                "{:?}",
                [asking.max_words, asking.max_chars].map(|most| most.map_or(0, usize::from))
            )
        },
        |schema| schema.json().to_string(),
    );
    let question = fingerprint([
        content_fingerprint(&opening).to_string(),
        asking.system.clone().unwrap_or_default(),
        shape,
    ]);

    let rows = Rows::open(input.as_deref(), files)?;
    let mut results = Results::open(&out, question)?;
    let (count, done) = count_rows(&rows, &results)?;
    let (done_ids, failed_ids) = results.start()?;
    let pause = Pause::new();
    let asker = Asker::new(
        Paced {
            provider,
            pause: pause.clone(),
        },
        schema,
        &asking,
    );
    let ask = async |row: Result<Row, Failure>| {
        let row = row?;
        // Before the row's deadline starts to run.
        pause.wait().await;
        let (input, outcome) = match row.parts() {
            Err(message) => (0, Outcome::Unreadable(message)),
            Ok(parts) => (
                content_fingerprint(&parts),
                Outcome::Asked(
                    asker
                        .stream([&opening[..], &parts].concat())
                        .finish()
                        .await
                        .map(Box::new),
                ),
            ),
        };
        Ok::<_, Failure>((row, input, outcome))
    };
    let (done_ids, failed_ids) = (&done_ids, &failed_ids);
    // Rows that have failed before come last, so that they cannot keep the others from being asked.
    let due = [false, true]
        .into_iter()
        .filter(|&has_failed| !has_failed || !failed_ids.is_empty())
        .flat_map(|has_failed| {
            let is_due = move |id: &String| {
                !done_ids.contains_key(id) && failed_ids.contains(id) == has_failed
            };
            let all = rows
                .iter()
                .unwrap_or_else(|error| Box::new([Err(error)].into_iter()));
            all.filter(move |row| row.as_ref().map_or(true, |row| is_due(&row.id.key)))
        });
    let mut outcomes = stream::iter(due).map(ask).buffer_unordered(jobs.get());

    let mut progress = Progress::new(count, done, !asking.verbose);
    let mut turned_away = 0;
    let run = async {
        while let Some(next) = outcomes.next().await {
            let (row, input, outcome) = next?;
            if let Outcome::Asked(asked) = &outcome {
                let unanswered = asked.as_ref().err().filter(|error| {
                    error.attempts().is_empty() && error.report().interrupted.is_empty()
                });
                turned_away = unanswered
                    .filter(|error| may_befall_any_row(error))
                    .map_or(0, |_| turned_away + 1);
                if let Some(error) = unanswered.filter(|error| {
                    turned_away >= MOST_TURNED_AWAY
                        || error
                            .provider_error()
                            .is_some_and(|failure| failure.is_about_account())
                }) {
                    return Err(Failure::NoAnswer(error.clone()));
                }
            }
            results.add(&row.id, input, &outcome)?;
            progress.count(&row.id.key, &outcome);
        }
        results.sync()
    };
    let ended = run.await;
    let failed = progress.finish(&out);
    ended?;
    match failed {
        0 => Ok(()),
        _ => Err(Failure::Incomplete(format!(
            "{failed} of {count} failed; run it again to try those again"
        ))),
    }
}

/// How many rows there are, and how many have a value. Refuses ids that would mix results up.
fn count_rows(rows: &Rows, results: &Results) -> Result<(usize, usize), Failure> {
    let (mut ids, mut done) = (HashSet::new(), 0);
    for row in rows.iter()? {
        let row = row?;
        if let Some(input) = results.input_of(&row.id.key) {
            done += 1;
            // A file that has been moved away since has not changed.
            if row
                .parts()
                .is_ok_and(|parts| content_fingerprint(&parts) != input)
            {
                let id = Quoted(&row.id.key);
                return Err(Failure::Usage(format!(
                    "{id} has changed since it got its value; remove its line from the results, or give another --out"
                )));
            }
        }
        if let Some(id) = ids.replace(row.id.key) {
            return Err(Failure::Usage(format!(
                "the id {} is there twice",
                Quoted(&id)
            )));
        }
    }
    Ok((ids.len(), done))
}

/// Whether a request that got no reply may have failed for a reason outside its row. A 403 can be either.
fn may_befall_any_row(error: &Error) -> bool {
    error.kind() == ErrorKind::Provider && !matches!(error.status(), Some(400 | 413 | 422))
}
