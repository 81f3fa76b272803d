//! Drawing a table: finding a row by its index, and the rows that have changed.

use jsondrip::{ListView, Parser, Partial, parse_partial};
use serde_json::Value;

use crate::support::generate;

type Rows = Partial<Vec<Vec<String>>>;

#[test]
fn every_index_finds_its_item_among_items_of_any_size() {
    for seed in 0..200 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let item = |_| {
            let depth = generate::pick(rng, &[0, 0, 1, 4]);
            generate::value(rng, depth)
        };
        let text = Value::from_iter((0..seed % 70).map(item)).to_string();
        let snapshot =
            parse_partial(&text.as_bytes()[..text.len() - seed as usize % 2 * text.len() / 3]);
        let Some(list) = snapshot.root() else {
            continue;
        };
        let by_index = (0..)
            .map_while(|index| list.at(index))
            .map(|item| item.path());
        assert!(
            by_index.eq(list.children().map(|item| item.path())),
            "{text}"
        );
    }
}

/// Draws the rows that have changed, and gives their indexes.
fn draw(table: &mut Vec<String>, new: &Rows, old: &Rows) -> Vec<usize> {
    table.resize(new.view().len(), String::new());
    let changed = new.view().changed_since(old.view());
    let drawn = changed.map(|(index, row)| {
        table[index] = format!("{row:?}");
        index
    });
    let drawn = drawn.collect();
    assert!(
        new.view()
            .iter()
            .map(|row| format!("{row:?}"))
            .eq(table.iter().cloned())
    );
    drawn
}

#[test]
fn a_growing_list_changes_only_at_its_end() {
    let text = r#"[["a", "bc"], [], ["def"], ["g", "h"]]"#;
    for step in 1..6 {
        let (mut parser, mut shown, mut table) = (Parser::new(), Rows::default(), Vec::new());
        for piece in text.as_bytes().chunks(step) {
            parser.push(piece).unwrap();
            let new = Rows::new(parser.snapshot());
            let finished = shown.view().iter().filter(|row| row.is_done()).count();
            assert!(
                draw(&mut table, &new, &shown)
                    .iter()
                    .all(|&index| index >= finished)
            );
            assert_eq!(new.view().changed_since(new.view()).count(), 0);
            shown = new;
        }
        assert_eq!(table.len(), 4);
    }
}

#[test]
fn another_document_changes_only_the_rows_that_differ() {
    let [old, new] = [
        r#"[["a"], ["b"], ["c"], ["d"]]"#,
        r#"[["a"], ["B"], ["c"]]"#,
    ]
    .map(|text| Rows::new(parse_partial(text)));
    assert_eq!(old.view().changed_since(ListView::default()).count(), 4);
    let mut table = Vec::new();
    draw(&mut table, &old, &Rows::default());
    assert_eq!(draw(&mut table, &new, &old), [1]);
}
