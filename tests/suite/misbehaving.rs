//! However a model misbehaves in a follow-up, the result is the true answer or an error.

use std::time::Duration;

use futures::StreamExt;
use jsondrip::{Event, Extractor, Item};
use serde_json::{Value, json};

use crate::for_seeds;
use crate::support::promises::patches_rebuild;
use crate::support::simulated::{Asked, Writer, ledger, ledger_schema};

/// A reply to a follow-up that is wrong in one of the ways in which models go wrong, or now and then right.
fn misbehave(truth: &Value, asked: &Asked, mut reply: Value, rng: &mut fastrand::Rng) -> String {
    let Asked::Places { keys, seam } = asked else {
        return reply.to_string();
    };
    let all = truth["rows"].as_array().unwrap();
    let rows = reply
        .get_mut("rows")
        .and_then(Value::as_array_mut)
        .filter(|_| !seam.is_empty());
    match (rng.u8(..16), rows) {
        (0, _) => return "I have written all of that above, as in [1].".into(),
        (1, _) => {
            _ = reply
                .as_object_mut()
                .unwrap()
                .shift_remove(&keys[rng.usize(..keys.len())])
        }
        (2, _) => reply["title"] = "Changed".into(),
        (3, _) => reply["rows.0.customer"] = "Changed".into(),
        (4, _) => return truth.to_string(),
        // It skips the seam, and perhaps more. To land on a real duplicate of the seam is to write
        // the right reply for another list, which no reader can tell.
        (5, Some(rows)) => {
            let skipped = (rng.usize(1..5)..rows.len()).find(|&at| !rows[at..].starts_with(seam));
            rows.drain(..skipped.unwrap_or(rows.len()));
        }
        (6, Some(rows)) => rows[0]["cents"] = json!(-1),
        (7, Some(rows)) => drop(rows.splice(..0, seam.clone())),
        // It says the seam, and then starts again.
        (8, Some(rows)) => *rows = [seam, &all[..]].concat(),
        (9, Some(rows)) => {
            let start = all.len() - rows.len();
            *rows = all[start.saturating_sub(rng.usize(1..9))..].into();
        }
        (10, Some(rows)) => rows.insert(
            0,
            json!({"id": 1, "customer": "new", "cents": 1, "state": "open"}),
        ),
        // It copies a wrong value.
        (11 | 12, None) if keys[0].ends_with(".state") => reply[&keys[0]] = "pending".into(),
        // It forgets the last brace.
        (13, _) => return reply.to_string().strip_suffix('}').unwrap().into(),
        // It gives only the mended row, in the shape of the whole answer.
        (5..=10, None) => {
            reply = json!({"title": truth["title"], "rows": [all[0]], "note": truth["note"]})
        }
        _ => {}
    }
    reply.to_string()
}

fn writer(rng: &mut fastrand::Rng) -> Writer {
    let mut truth = ledger(rng.usize(10..40), rng);
    let rows = truth["rows"].as_array_mut().unwrap();
    for _ in 0..rng.usize(..3) * rng.usize(..5) {
        let at = rng.usize(..rows.len());
        rows.insert(
            if rng.bool() {
                at
            } else {
                rng.usize(..rows.len())
            },
            rows[at].clone(),
        );
    }
    let (size, known) = (truth.to_string().len(), truth.clone());
    Writer {
        slips: rng.choice([0.0, 0.03, 0.1]).unwrap(),
        limit: if rng.bool() {
            rng.usize(size / 4..size)
        } else {
            usize::MAX
        },
        drops_at: (rng.u8(..3) == 0).then(|| rng.usize(..size)),
        mischief: Box::new(move |asked, reply, rng| misbehave(&known, asked, reply, rng)),
        ..Writer::new(&truth, rng.u64(..))
    }
}

#[test]
fn the_result_is_the_true_answer_or_an_error() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let (mut followed_up, mut failed) = (0, 0);
    for_seeds(200, |rng| {
        let (truth, is_indexed) = (writer(&mut rng.clone()).truth, rng.clone().bool());
        let live = || {
            let extractor =
                Extractor::<Value>::with_schema(writer(&mut rng.clone()).model(), ledger_schema());
            extractor
                .attempts(4)
                .continuations(4)
                .backoff(Duration::ZERO)
                .stream("List")
        };
        let (mut held, mut is_answered) = (Vec::new(), false);
        for event in runtime.block_on(live().events().collect::<Vec<_>>()) {
            match event {
                Event::Partial(partial) => {
                    held.push((partial.clone().into_snapshot(), partial.to_string()))
                }
                Event::Done(outcome) => match *outcome {
                    Ok(answer) => {
                        assert_eq!(answer.value, truth);
                        followed_up +=
                            usize::from(answer.attempts.last().unwrap().follow_up.is_some());
                        is_answered = true;
                    }
                    Err(error) => {
                        let mut valid = error
                            .items::<Value>("/rows")
                            .into_iter()
                            .flat_map(|kept| kept.valid);
                        assert!(valid.all(|(index, row)| truth["rows"][index] == row));
                        failed += 1;
                    }
                },
                _ => {}
            }
        }
        held.drain(..held.len().saturating_sub(40));
        patches_rebuild(&held, String::new);

        let (items, mut rows) = (
            live().items::<Value>("/rows"),
            std::collections::BTreeMap::new(),
        );
        if is_indexed {
            for item in runtime
                .block_on(items.indexed().collect::<Vec<_>>())
                .into_iter()
                .flatten()
            {
                let Item::Ready((index, row)) = item else {
                    rows.clear();
                    continue;
                };
                rows.insert(index, row);
            }
        } else {
            for item in runtime
                .block_on(items.collect::<Vec<_>>())
                .into_iter()
                .flatten()
            {
                let Item::Ready(row) = item else {
                    rows.clear();
                    continue;
                };
                rows.insert(rows.len(), row);
            }
        }
        assert!(!is_answered || rows.values().eq(truth["rows"].as_array().unwrap()));
    });
    println!("{followed_up} answers by a follow-up, and {failed} errors");
    assert!(followed_up > 40 && failed > 20);
}
