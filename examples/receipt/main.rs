//! Reads a scanned receipt into a type with a date and exact amounts.
//!
//! `cargo run --example receipt` needs no key. For a real model: `-- FILE PROVIDER MODEL`.

use chrono::NaiveDate;
use jsondrip::{Error, Extractor, Model, Part, Problem, Provider, Scripted};
use rust_decimal::Decimal;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Receipt {
    shop: String,
    date: NaiveDate,
    lines: Vec<Line>,
    total: Decimal,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Line {
    name: String,
    price: Decimal,
}

fn adds_up(receipt: &Receipt) -> Result<(), Problem> {
    let sum: Decimal = receipt.lines.iter().map(|line| line.price).sum();
    if sum == receipt.total {
        return Ok(());
    }
    Err(Problem::new(
        "/total",
        format!("The lines add up to {sum}, so read it again."),
    ))
}

async fn read(model: impl Model, scan: Part) -> Result<(), Error> {
    let receipts = Extractor::<Receipt>::new(model).check(adds_up);
    let answer = receipts
        .ask([scan, Part::text("Read this receipt.")])
        .await?;
    let Receipt {
        shop,
        date,
        lines,
        total,
    } = &answer.value;
    println!("{shop:?} on {date}");
    for Line { name, price } in lines {
        println!("  {name:?}: {price}");
    }
    println!("Total: {total}, after {} replies", answer.attempts.len());
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    if let [file, provider, model] = &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        return read(Provider::named(provider, model)?, Part::file(file)?).await;
    }
    // This model misreads the total, and is asked for that alone.
    let first = r#"{"shop": "Corner Hardware", "date": "2027-01-04", "total": 3.40,
        "lines": [{"name": "Brass hinge", "price": 4.80}, {"name": "Wood glue", "price": 3.60}]}"#;
    read(
        Scripted::new([first, r#"{"total": 8.40}"#]),
        Part::bytes(include_bytes!("receipt.png"))?,
    )
    .await
}
