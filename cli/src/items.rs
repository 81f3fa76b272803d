//! `--output items`: a line for each row of a list. A line cannot be taken back.

use std::io::Write;

use futures::{FutureExt, StreamExt};
use jsondrip::{Item, Live, Schema};
use serde_json::Value;

use crate::{Failure, fingerprint};

/// The one property of `schema` that is a list, if it has just one. Otherwise the root.
pub fn only_list(schema: Option<&Schema>) -> String {
    let properties = schema.and_then(|schema| schema.json()["properties"].as_object());
    let lists: Vec<_> = properties
        .into_iter()
        .flatten()
        .filter(|(_, property)| property["type"] == "array")
        .collect();
    match lists[..] {
        [(key, _)] => format!("/{}", key.replace('~', "~0").replace('/', "~1")),
        _ => String::new(),
    }
}

/// Succeeds only if the lines that were written are all of the accepted list.
pub async fn write<T>(live: Live<'_, T>, path: &str, out: &mut impl Write) -> Result<(), Failure> {
    let changed = |row: usize| {
        Failure::Incomplete(format!(
            "the list is not whole: the model took back item {row}, which had been written"
        ))
    };
    let mut items = live.items::<Value>(path).documents();
    let (mut written, mut index, mut last_error) = (Vec::new(), 0, None);
    // The rows after an invalid one wait, since a retry may move them.
    let mut held: Option<Vec<String>> = None;
    loop {
        let next = match items.next().now_or_never() {
            Some(next) => next,
            None => {
                out.flush()?;
                items.next().await
            }
        };
        last_error = match next {
            None => break,
            Some(Ok(Item::Reset)) => {
                (index, last_error, held) = (0, None, None);
                continue;
            }
            Some(Ok(Item::Ready(item))) => {
                let line = item.to_string();
                // After a retry, the rows that were written must come again.
                match (written.get(index), &mut held) {
                    (Some(&earlier), _) if earlier == fingerprint([&line]) => {}
                    (Some(_), _) => return Err(changed(index)),
                    (None, Some(held)) => held.push(line),
                    (None, None) => {
                        writeln!(out, "{line}")?;
                        written.push(fingerprint([&line]));
                    }
                }
                None
            }
            Some(Err(error)) => {
                held.get_or_insert_default();
                Some(error)
            }
        };
        index += 1;
    }
    let flushed = held
        .iter()
        .flatten()
        .try_for_each(|line| writeln!(out, "{line}"))
        .and_then(|()| out.flush());
    match last_error {
        Some(error) => Err(Failure::NoAnswer(error)),
        None if written.len() > index => Err(changed(index)),
        None => Ok(flushed?),
    }
}
