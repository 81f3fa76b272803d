//! Drawing three fields of a list's rows at each token. The list is the root, or the peer would show none of it.

use std::hint::black_box;

use json_stream_parser::JsonStreamParser;
use jsondrip::{Field, Options, Partial};

use crate::documents::{Record, RecordView, SIZES, Sample, list, samples};
use crate::timing::{Per, Suite};
use crate::{follow, peers};

type Rows = Partial<Vec<Record>>;

#[inline]
fn draw(row: Field<RecordView<'_>>) {
    if let Some(row) = row.get() {
        black_box((row.name(), row.status(), row.summary()));
    }
}

fn every_row_of_a_value(samples: &[Sample]) {
    for sample in samples {
        let mut parser = JsonStreamParser::new();
        for token in sample.tokens() {
            peers::feed(&mut parser, token);
            for row in parser.get_result().as_array().into_iter().flatten() {
                black_box(["name", "status", "summary"].map(|key| row[key].as_str()));
            }
        }
    }
}

type Drawing = fn(&Rows, &Rows);

pub fn time(suite: &mut Suite) {
    let ways: [(&str, Drawing); 3] = [
        ("every row", |new, _| new.view().iter().for_each(draw)),
        ("every row by index", |new, _| {
            let rows = new.view();
            (0..rows.len()).for_each(|index| draw(rows.get(index)))
        }),
        ("changed rows", |new, old| {
            new.view()
                .changed_since(old.view())
                .for_each(|(_, row)| draw(row))
        }),
    ];
    for (label, size) in &SIZES[..2] {
        let samples = samples(list, *size);
        let samples = &samples[..samples.len() / 5];
        for (way, drawing) in ways {
            suite.race(
                way,
                &format!("records {label}"),
                Per::token(samples),
                &mut || follow(samples, Options::new(), drawing),
                &mut [("json-stream-parser", &mut || every_row_of_a_value(samples))],
            );
        }
    }
}
