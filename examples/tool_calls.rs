//! Shows the arguments of several tool calls live, from someone else's client, with only the core parser.
//!
//! `cargo run --example tool_calls --no-default-features`

use std::collections::BTreeMap;

use jsondrip::Parser;

/// What most clients hand over: a piece of the arguments of one of a reply's calls.
struct CallDelta {
    index: usize,
    name: &'static str,
    arguments: &'static str,
}

/// Stands in for that client. The pieces of parallel calls may interleave, and end anywhere.
fn client_stream() -> impl Iterator<Item = CallDelta> {
    let pieces = [
        (0, r#"{"city": "Lis"#),
        (1, r#"{"to": "ana@exa"#),
        (0, r#"bon", "days": 1"#),
        (1, r#"mple.com", "body": "Pack for sun\u0"#),
        (0, "4}"),
        (1, r#"021 See you at the caf\u00e9.","#),
        (1, "}"),
    ];
    pieces.into_iter().map(|(index, arguments)| CallDelta {
        index,
        name: ["get_weather", "send_email"][index],
        arguments,
    })
}

fn main() -> Result<(), jsondrip::Error> {
    let mut calls: BTreeMap<usize, (&str, Parser)> = BTreeMap::new();
    for delta in client_stream() {
        let (name, parser) = calls
            .entry(delta.index)
            .or_insert_with(|| (delta.name, Parser::new()));
        parser.push(delta.arguments)?;
        println!("{name:>12} … {}", parser.current());
    }
    // Only `finish` says that a call is whole, and so safe to run.
    for (name, parser) in calls.into_values() {
        let arguments = parser.finish()?;
        println!("{name:>12} ✓ {arguments}");
        arguments
            .repairs()
            .iter()
            .for_each(|repair| println!("{:>12}   repaired: {repair}", ""));
    }
    Ok(())
}
