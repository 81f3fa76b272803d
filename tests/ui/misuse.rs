use jsondrip::{Partial, Streamable};
use serde::Deserialize;

#[derive(Streamable)]
union Bits {
    a: u8,
}

#[derive(Deserialize, Streamable)]
struct Borrowed<'a> {
    name: &'a str,
}

#[derive(Deserialize, Streamable)]
struct Misspelled {
    #[streamable(atom)]
    name: String,
}

#[derive(Deserialize, Streamable)]
enum Misplaced {
    #[streamable(atomic)]
    Text(String),
}

#[derive(Deserialize)]
struct NotDerived;

fn main() {
    Partial::<NotDerived>::default().view();
}
