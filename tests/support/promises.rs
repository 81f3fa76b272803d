//! What must hold for any input. The property tests and the fuzz targets both call these.

use std::collections::BTreeSet;

use futures::executor::{block_on, block_on_stream};
use futures::stream;
use jsondrip::{
    Decoder, Document, Error, Event, Item, Kind, Node, Options, Parser, Patch, Reader, Schema,
    Snapshot,
};
use serde::de::IgnoredAny;
use serde_json::Value;

pub fn parse(options: Options, chunks: &[&[u8]]) -> Result<Document, Error> {
    let mut parser = Parser::with_options(options);
    chunks.iter().try_for_each(|chunk| parser.push(chunk))?;
    parser.finish()
}

fn shown(chunks: &[&[u8]]) -> String {
    format!(
        "{:?}",
        chunks
            .iter()
            .map(|chunk| String::from_utf8_lossy(chunk))
            .collect::<Vec<_>>()
    )
}

/// Where the chunks fall changes neither the value, the repairs, nor the kind and place of an error.
pub fn cuts_change_nothing(chunks: &[&[u8]]) {
    for options in [Options::new(), Options::new().strict(true)] {
        let outcome = |chunks: &[&[u8]]| {
            let document = parse(options, chunks).map_err(|error| (error.kind(), error.position()));
            document.map(|document| (document.to_string(), document.repairs().to_vec()))
        };
        assert_eq!(
            outcome(chunks),
            outcome(&[&chunks.concat()]),
            "{options:?} {}",
            shown(chunks)
        );
    }
}

/// Strict mode accepts what serde_json does, and tolerant mode repairs nothing in that but backslashes.
///
/// The deliberate differences: we keep a number that no `f64` holds, we allow 128 levels and not 127,
/// and no key is special to us.
pub fn agrees_with_serde_json(bytes: &[u8]) {
    let (text, strict) = (
        String::from_utf8_lossy(bytes),
        parse(Options::new().strict(true), &[bytes]),
    );
    match serde_json::from_slice::<Value>(bytes) {
        _ if text.contains("$serde_json::private") => {}
        Ok(expected) => {
            // Where a backslash may be TeX's or a path's, tolerant mode keeps it or refuses.
            let tolerant = parse(Options::new(), &[bytes]);
            let doubts_backslash = text.contains('\\')
                && match &tolerant {
                    Ok(document) => document
                        .repairs()
                        .iter()
                        .any(|repair| repair.kind == jsondrip::RepairKind::KeptBackslash),
                    Err(error) => error
                        .position()
                        .is_some_and(|at| bytes.get(at.offset) == Some(&b'\\')),
                };
            for document in [strict, tolerant]
                .into_iter()
                .take(2 - usize::from(doubts_backslash))
            {
                let document = document.unwrap_or_else(|error| panic!("{error} in {text:?}"));
                assert_eq!(document.repairs(), [], "{text:?}");
                assert_eq!(
                    serde_json::from_str::<Value>(&document.to_string()).unwrap(),
                    expected,
                    "{text:?}"
                );
            }
        }
        Err(error)
            if ["out of range", "recursion limit"]
                .iter()
                .any(|sign| error.to_string().contains(sign)) => {}
        Err(error) => assert!(strict.is_err(), "serde_json says {error} of {text:?}"),
    }
}

/// The value with each number as a one-item list of its digits, since a `Value` cannot hold every number.
fn exactly(node: Option<Node<'_>>) -> Value {
    let Some(node) = node else { return Value::Null };
    match node.kind() {
        Kind::Array => node.children().map(|item| exactly(Some(item))).collect(),
        Kind::Object => node
            .members()
            .map(|(key, value)| (key, exactly(Some(value))))
            .collect(),
        Kind::String => node.as_str().into(),
        _ => [node.to_string()].into(),
    }
}

fn has_grown(old: Node<'_>, new: Node<'_>) -> bool {
    let children_grew = || {
        old.children()
            .zip(new.children())
            .all(|(old, new)| old.key() == new.key() && has_grown(old, new))
    };
    match (old.as_str(), new.as_str()) {
        _ if old.is_done() => new.is_done() && old.to_string() == new.to_string(),
        (Some(old), Some(new)) => new.starts_with(old),
        _ => {
            matches!(old.kind(), Kind::Array | Kind::Object)
                && old.kind() == new.kind()
                && old.len() <= new.len()
                && children_grew()
        }
    }
}

/// What a consumer of patches holds: the value, and the places that it has been told are whole.
#[derive(Default)]
struct Replica {
    value: Value,
    done: BTreeSet<String>,
}

impl Replica {
    fn apply(&mut self, patch: Patch<'_>) {
        match patch {
            Patch::Add { path, value } => self.set("add", &path, exactly(Some(value))),
            Patch::Replace { path, value } => self.set("replace", &path, exactly(value)),
            Patch::Append { path, value } => match self.value.pointer_mut(&path) {
                Some(Value::String(text)) => text.push_str(value),
                other => panic!("append to {other:?}"),
            },
            Patch::Done { path } => assert!(self.done.insert(path), "done twice"),
            other => panic!("unknown patch {other}"),
        }
    }

    fn set(&mut self, op: &str, path: &str, value: Value) {
        self.done
            .retain(|done| !format!("{done}/").starts_with(&format!("{path}/")));
        let operation =
            serde_json::from_value(serde_json::json!({"op": op, "path": path, "value": value}));
        json_patch::patch(&mut self.value, &[operation.unwrap()]).unwrap();
    }

    fn knows_what_is_done(&self, node: Node<'_>) -> bool {
        match node.is_done() {
            true => {
                !matches!(node.kind(), Kind::Array | Kind::Object | Kind::String)
                    || self.done.contains(&node.path())
            }
            false => {
                !self.done.contains(&node.path())
                    && node.children().all(|child| self.knows_what_is_done(child))
            }
        }
    }
}

/// Partials grow within a revision, stay as they were, and are rebuilt by patches. The last is the answer.
pub fn partials_only_grow(schema: &Schema, chunks: &[&[u8]]) {
    let mut live =
        Reader::<IgnoredAny>::with_schema(schema.clone()).read_text(stream::iter(chunks));
    let held: Vec<(Snapshot, String)> = block_on_stream(&mut live)
        .map(|partial| (partial.clone().into_snapshot(), partial.to_string()))
        .collect();
    patches_rebuild(&held, || shown(chunks));
    if let Ok(answer) = block_on(live.finish()) {
        let last = held
            .last()
            .map(|(last, _)| (last.to_string(), last.is_done()));
        assert_eq!(
            last,
            Some((answer.document.to_string(), true)),
            "{}",
            shown(chunks)
        );
    }
}

/// The items that stand at the end are those of the accepted list.
pub fn items_add_up(schema: &Schema, path: &str, chunks: &[&[u8]]) {
    let mut stream = Reader::<Value>::with_schema(schema.clone())
        .read_text(stream::iter(chunks))
        .items::<Value>(path);
    let mut items = Vec::new();
    for item in block_on_stream(&mut stream) {
        match item {
            Ok(Item::Ready(item)) => items.push(Some(item)),
            Ok(Item::Reset) => items.clear(),
            Err(_) => items.push(None),
        }
    }
    if let Some(list) = block_on(stream.finish())
        .ok()
        .as_ref()
        .and_then(|answer| answer.value.pointer(path)?.as_array())
    {
        assert_eq!(
            items,
            list.iter().cloned().map(Some).collect::<Vec<_>>(),
            "{schema:?} {}",
            shown(chunks)
        );
    }
}

/// A byte at a time, no event comes whole, so each goes through the full decoder and none through the shortcut.
pub fn bodies_decode_alike(chunks: &[&[u8]]) {
    let decode = |chunks: &mut dyn Iterator<Item = &[u8]>| {
        let mut decoder = Decoder::new();
        chunks.for_each(|chunk| drop(decoder.push(chunk)));
        decoder.finish()
    };
    let whole = chunks.concat();
    let plain = decode(&mut whole.chunks(1));
    assert_eq!(
        decode(&mut chunks.iter().copied()),
        plain,
        "{}",
        shown(chunks)
    );
    assert_eq!(
        decode(&mut [&whole[..]].into_iter()),
        plain,
        "{}",
        shown(chunks)
    );
}

/// What watching a reply came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Watched {
    Accepted,
    Foreseen,
    RefusedAtTheEnd,
}

/// A fault stands unless a later document or the end of reasoning undoes it, and what is accepted is valid.
///
/// Runaways are faults although the reply might yet recover, so `chunks` must hold none.
pub fn watching_raises_no_false_alarm(
    schema: &Schema,
    options: Options,
    chunks: &[&[u8]],
) -> Watched {
    let reader = Reader::<IgnoredAny>::with_schema(schema.clone()).options(options);
    let (mut fault, text) = (None, chunks.concat());
    for event in block_on_stream(reader.read_text(stream::iter(chunks)).events()) {
        match event {
            Event::Fault(found) => fault = Some(found),
            Event::Done(outcome) => {
                let whole = str::from_utf8(&text)
                    .map(|text| reader.read_document(text).map(|(_, document)| document));
                let Ok(answer) = *outcome else {
                    assert!(!matches!(whole, Ok(Ok(_))), "{schema:?} {}", shown(chunks));
                    return if fault.is_some() {
                        Watched::Foreseen
                    } else {
                        Watched::RefusedAtTheEnd
                    };
                };
                assert_eq!(
                    whole.unwrap().unwrap().snapshot(),
                    answer.document.snapshot()
                );
                let has_more = |repair: &jsondrip::Repair| {
                    repair.kind == jsondrip::RepairKind::SurroundingText
                };
                let is_undone = answer.attempts[0].fault_at.is_none()
                    && answer.document.repairs().iter().any(has_more);
                assert!(
                    fault.is_none() || is_undone,
                    "{fault:?} by {schema:?} in {}",
                    shown(chunks)
                );
                if let Ok(value) = answer.document.deserialize::<Value>() {
                    assert!(
                        jsonschema::is_valid(schema.json(), &value),
                        "{value} by {schema:?}"
                    );
                }
                return Watched::Accepted;
            }
            _ => {}
        }
    }
    panic!("a stream of events ends with its outcome")
}

/// Partials, each with its JSON when it was taken, grow within a revision, stay as they were, and are rebuilt by patches.
pub fn patches_rebuild(held: &[(Snapshot, String)], case: impl Fn() -> String) {
    let empty = Snapshot::default();
    for stride in [1, 3] {
        let (mut replica, mut earlier) = (Replica::default(), &empty);
        for (partial, as_taken) in held.iter().step_by(stride) {
            assert_eq!(&partial.to_string(), as_taken);
            assert!(partial.revision() >= earlier.revision(), "{}", case());
            if let Some(old) = earlier
                .root()
                .filter(|_| partial.revision() == earlier.revision())
            {
                let has_grown = partial.root().is_some_and(|new| has_grown(old, new));
                assert!(has_grown, "{earlier} became {partial} in {}", case());
            }
            partial
                .patches_since(earlier)
                .into_iter()
                .for_each(|patch| replica.apply(patch));
            assert_eq!(replica.value, exactly(partial.root()), "{}", case());
            assert!(
                partial
                    .root()
                    .is_none_or(|root| replica.knows_what_is_done(root)),
                "{}",
                case()
            );
            earlier = partial;
        }
    }
}
