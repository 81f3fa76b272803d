//! The one place where a `$ref` is resolved.
//!
//! [`link`] has `referencing` work out what each reference means, with its anchors and base URIs,
//! and rewrites it as a pointer from the root. After that, [`target`] needs no scope.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use jsonschema::{Draft, Registry};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;

use super::keywords::children;
use crate::value::pointer;

/// The address of a schema that has no `$id`.
pub(super) const SELF: &str = "json-schema:///answer";

const NOT_IN_FRAGMENT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'$')
    .remove(b'~')
    .remove(b'_')
    .remove(b'-')
    .remove(b'.');

/// The JSON Pointer that the `$ref` of `schema` holds, if it stays within a linked schema.
pub(super) fn target_pointer(schema: &Value) -> Option<Cow<'_, str>> {
    let fragment = schema.get("$ref")?.as_str()?.strip_prefix('#')?;
    percent_decode_str(fragment).decode_utf8().ok()
}

/// The subschema of `root`, which is linked, that the `$ref` of `schema` points to.
pub(crate) fn target<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    root.pointer(&target_pointer(schema)?)
}

/// The name under which the target of the `$ref` of `schema` is kept.
pub(crate) fn target_name(schema: &Value) -> Option<String> {
    Some(
        pointer::segments(&target_pointer(schema)?)?
            .last()?
            .into_owned(),
    )
}

/// Whether there is a `$ref` anywhere in `schema`.
pub(crate) fn has_reference(schema: &Value) -> bool {
    schema.get("$ref").is_some() || children(schema).any(has_reference)
}

/// Whether what a subschema means depends on the way to it, so that it cannot be read alone.
pub(super) fn is_dynamic(schema: &Value) -> bool {
    let has = |keyword| schema.get(keyword).is_some_and(Value::is_string);
    has("$dynamicRef") || has("$recursiveRef") || children(schema).any(is_dynamic)
}

/// Makes each reference within `root` a pointer from it, and drops the nested ids that would give
/// such a pointer another meaning. A schema with a broken reference is left for the compiler to refuse.
pub(super) fn link(root: &mut Value) {
    let Some(edits) = (root.is_object() && !is_dynamic(root))
        .then(|| edits(root))
        .flatten()
    else {
        return;
    };
    for (place, edit) in edits {
        let Some(keywords) = root.pointer_mut(&place).and_then(Value::as_object_mut) else {
            continue;
        };
        match edit {
            Edit::Refer(target) => {
                keywords["$ref"] =
                    format!("#{}", utf8_percent_encode(&target, NOT_IN_FRAGMENT)).into();
            }
            Edit::Remove(keyword) => _ = keywords.shift_remove(keyword),
        }
    }
}

enum Edit {
    Refer(String),
    Remove(&'static str),
}

fn edits(root: &Value) -> Option<Vec<(String, Edit)>> {
    let draft = Draft::default().detect(root);
    let registry = Registry::new()
        .draft(draft)
        .add(SELF, root)
        .ok()?
        .prepare()
        .ok()?;
    let resolver = registry.resolver(jsonschema::uri::from_str(SELF).ok()?);
    let mut pending = vec![(
        root,
        resolver
            .in_subresource(draft.create_resource_ref(root))
            .ok()?,
    )];
    let mut places = HashMap::new();
    note_places(root, &mut String::new(), &mut places);

    let (mut seen, mut edits) = (HashSet::new(), Vec::new());
    while let Some((schema, resolver)) = pending.pop() {
        let address = std::ptr::from_ref(schema);
        // A reference may lead out of the schema, to a meta-schema.
        let Some(place) = places.get(&address).filter(|_| seen.insert(address)) else {
            continue;
        };
        if !place.is_empty() && draft.id_of(schema).is_some() {
            edits.push((
                place.clone(),
                Edit::Remove(if draft == Draft::Draft4 { "id" } else { "$id" }),
            ));
        }
        for inner in draft.subresources_of(schema) {
            pending.push((
                inner,
                resolver
                    .in_subresource(draft.create_resource_ref(inner))
                    .ok()?,
            ));
        }
        if let Some(reference) = schema.get("$ref").and_then(Value::as_str) {
            let (referred, resolver, _) = resolver.lookup(reference).ok()?.into_inner();
            let known = places.get(&std::ptr::from_ref(referred));
            edits.extend(known.map(|target| (place.clone(), Edit::Refer(target.clone()))));
            pending.push((referred, resolver));
        }
    }
    Some(edits)
}

/// Records the pointer to every value that could be a subschema, by its address.
fn note_places(value: &Value, place: &mut String, places: &mut HashMap<*const Value, String>) {
    let len = place.len();
    if value.is_object() || value.is_boolean() {
        places.insert(value, place.clone());
    }
    for (key, member) in value.as_object().into_iter().flatten() {
        pointer::push_key(place, key);
        note_places(member, place, places);
        place.truncate(len);
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        pointer::push_index(place, index);
        note_places(item, place, places);
        place.truncate(len);
    }
}
