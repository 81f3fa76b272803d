//! Keeping a schema within what can be compiled and followed safely.

use serde_json::Value;

use super::refs::target;
use crate::{Error, ErrorKind};

const MAX_TEXT_BYTES: usize = 16 << 20;
const MAX_VALUES: usize = 100_000;
const MAX_DEPTH: usize = 128;
const MAX_REFERENCES: usize = 4096;
/// Subschemas that apply to one value, each through the one before. Validation recurses through them
/// at every level of the value.
const MAX_CHAIN: usize = 16;
/// All the subschemas that apply to one value, counted each time that they are reached.
const MAX_FAN_OUT: usize = 20_000;

fn too_large(what: String) -> Error {
    Error::new(ErrorKind::Limit, format!("the schema has more than {what}"))
}

pub(super) fn check_text(text: &str) -> Result<(), Error> {
    if text.len() > MAX_TEXT_BYTES {
        Err(too_large(format!("{MAX_TEXT_BYTES} bytes")))
    } else {
        Ok(())
    }
}

/// Every value in `schema` with its depth, without recursion.
fn values(schema: &Value) -> impl Iterator<Item = (&Value, usize)> {
    let mut pending = vec![(schema, 0)];
    std::iter::from_fn(move || {
        let (value, depth) = pending.pop()?;
        pending.extend(super::keywords::children(value).map(|child| (child, depth + 1)));
        Some((value, depth))
    })
}

fn references(schema: &Value) -> impl Iterator<Item = &Value> {
    values(schema)
        .map(|(value, _)| value)
        .filter(|value| value.get("$ref").is_some_and(Value::is_string))
}

pub(super) fn check_size(schema: &Value) -> Result<(), Error> {
    for (count, (_, depth)) in values(schema).enumerate() {
        if count >= MAX_VALUES {
            return Err(too_large(format!("{MAX_VALUES} values")));
        } else if depth > MAX_DEPTH {
            return Err(too_large(format!("{MAX_DEPTH} levels")));
        }
    }
    if references(schema).count() > MAX_REFERENCES {
        return Err(too_large(format!("{MAX_REFERENCES} references")));
    }
    Ok(())
}

/// `root` is linked.
pub(super) fn check_chains(root: &Value) -> Result<(), Error> {
    references(root).try_for_each(|start| check_chain(root, start, &mut Vec::new(), &mut 0))
}

fn check_chain<'a>(
    root: &'a Value,
    schema: &'a Value,
    chain: &mut Vec<&'a Value>,
    reached: &mut usize,
) -> Result<(), Error> {
    // jsonschema ends a cycle itself.
    if chain.iter().any(|&earlier| std::ptr::eq(earlier, schema)) {
        return Ok(());
    }
    *reached += 1;
    if chain.len() > MAX_CHAIN {
        return Err(too_large(format!(
            "{MAX_CHAIN} references and unions in a row"
        )));
    } else if *reached > MAX_FAN_OUT {
        return Err(too_large(format!("{MAX_FAN_OUT} subschemas for one value")));
    }
    chain.push(schema);
    let lists = ["allOf", "anyOf", "oneOf"]
        .into_iter()
        .filter_map(|keyword| schema.get(keyword)?.as_array())
        .flatten();
    let singles = ["not", "if", "then", "else"]
        .into_iter()
        .filter_map(|keyword| schema.get(keyword));
    lists
        .chain(singles)
        .chain(target(root, schema))
        .try_for_each(|part| check_chain(root, part, chain, reached))?;
    chain.pop();
    Ok(())
}

/// jsonschema compiles by recursion through levels and references, so a schema with many of either
/// is compiled on a stack of its own.
pub(super) fn with_room_to_compile<T: Send>(schema: &Value, compile: impl Fn() -> T + Sync) -> T {
    const FITS_ANY_STACK: usize = 24;
    const STACK_PER_LEVEL: usize = 128 << 10;
    let levels = references(schema).count()
        + values(schema)
            .map(|(_, depth)| depth / 2)
            .max()
            .unwrap_or(0);
    if levels <= FITS_ANY_STACK {
        return compile();
    }
    std::thread::scope(|scope| {
        match std::thread::Builder::new()
            .stack_size(levels * STACK_PER_LEVEL)
            .spawn_scoped(scope, &compile)
        {
            Ok(thread) => thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => compile(),
        }
    })
}
