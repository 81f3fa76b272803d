//! The peers, each used in its fastest way.

use std::hint::black_box;

use json_stream_parser::JsonStreamParser;
use jsonmodem::{ParseEvent, ParserOptions, PathComponent, StreamingParser, Value};

use crate::documents::Sample;

#[inline]
pub fn feed(parser: &mut JsonStreamParser, token: &str) {
    token.chars().for_each(|c| parser.add_char(c).unwrap());
    black_box(parser.get_result());
}

pub fn json_stream_parser(samples: &[Sample]) {
    for sample in samples {
        let mut parser = JsonStreamParser::new();
        sample.tokens().for_each(|token| feed(&mut parser, token));
    }
}

/// jsonmodem gives events, which are applied to a tree to have a partial value.
pub fn jsonmodem(samples: &[Sample]) {
    for sample in samples {
        let (mut parser, mut root) = (StreamingParser::new(ParserOptions::default()), Value::Null);
        for token in sample.tokens() {
            parser.feed(token);
            parser
                .by_ref()
                .for_each(|event| apply(&mut root, event.unwrap()));
            black_box(&root);
        }
    }
}

fn apply(root: &mut Value, event: ParseEvent) {
    let (path, value) = match event {
        ParseEvent::Null { path } => (path, Value::Null),
        ParseEvent::Boolean { path, value } => (path, Value::Boolean(value)),
        ParseEvent::Number { path, value } => (path, Value::Number(value)),
        ParseEvent::String { path, fragment, .. } => (path, Value::String(fragment)),
        ParseEvent::ArrayStart { path } => (path, Value::Array(Vec::new())),
        ParseEvent::ObjectBegin { path } => (path, Value::Object(Default::default())),
        ParseEvent::ArrayEnd { .. } | ParseEvent::ObjectEnd { .. } => return,
    };
    let place = path
        .into_iter()
        .fold(root, |parent, step| match (parent, step) {
            (Value::Object(members), PathComponent::Key(key)) => members.entry(key).or_default(),
            (Value::Array(items), PathComponent::Index(index)) => {
                items.resize(items.len().max(index + 1), Value::Null);
                &mut items[index]
            }
            (parent, _) => parent,
        });
    match (place, value) {
        (Value::String(text), Value::String(more)) => text.push_str(&more),
        (place, value) => *place = value,
    }
}

/// jiter has no state to resume, so it parses everything again at each token.
pub fn jiter_again(samples: &[Sample]) {
    for sample in samples {
        let mut end = 0;
        for token in sample.tokens() {
            end += token.len();
            let _ = black_box(jiter::JsonValue::parse_with_config(
                &sample.text.as_bytes()[..end],
                false,
                jiter::PartialMode::TrailingStrings,
            ));
        }
    }
}
