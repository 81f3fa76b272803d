//! Whether one key or value, whole or not, can still be accepted in its place.

use super::SchemaJudge;
use super::coerce::{Coercer, Parent, looks_like_json};
use super::shape::{Branch, ShapeId, Types, ValueShape};
use crate::value::{Kind, Node};

/// A string or key is compared with the names that it could become only while it is this short.
const MAX_NAME: usize = 128;

/// Names are short, and a loop beats a call to `memcmp`.
#[inline]
fn starts_with(name: &str, prefix: &str) -> bool {
    prefix.len() <= name.len() && name.bytes().zip(prefix.bytes()).all(|(a, b)| a == b)
}

/// Whether some string that starts with `text`, of `chars` characters, could be accepted or coerced.
#[inline]
pub(super) fn may_grow_to_fit(shape: &ValueShape, text: &str, chars: usize) -> bool {
    if shape.open_types.has(Kind::String) && chars <= shape.max_length {
        return true;
    }
    let text = &text[..text.floor_char_boundary(MAX_NAME)];
    if shape.names.iter().any(|(name, _)| starts_with(name, text)) {
        return true;
    }
    let may_be = |kind, holds: &dyn Fn() -> bool| shape.types.has(kind) && holds();
    let starts = |flag: &str| {
        flag.get(..text.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(text))
    };
    (!shape.open_types.has(Kind::String) || shape.rereads_strings)
        && (shape
            .names
            .iter()
            .any(|(_, spelling)| spelling.may_start_with(text))
            || shape.types.has(Kind::Array)
            || may_be(Kind::Object, &|| {
                text.trim().is_empty() || looks_like_json(text)
            })
            || may_be(Kind::Number, &|| {
                text.bytes()
                    .all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte))
            })
            || may_be(Kind::Bool, &|| starts("true") || starts("false")))
}

/// Whether some key that starts with `key` spells a property. The one at `hint` is the likeliest.
#[inline]
pub(super) fn may_become_declared(branch: &Branch, key: &str, hint: usize) -> bool {
    branch
        .properties
        .get(hint)
        .is_some_and(|next| starts_with(&next.name, key))
        || branch
            .properties
            .iter()
            .any(|property| key.len() > MAX_NAME || property.may_start_with(key))
}

impl SchemaJudge {
    #[inline]
    pub(super) fn shape_at(&self, id: ShapeId) -> &ValueShape {
        &self.compiled().shapes[id as usize]
    }

    /// False only if this finished value is invalid both as it is and as it would be coerced.
    pub(super) fn may_accept(&self, node: Node<'_>, id: ShapeId, parent: Parent) -> bool {
        let shape = self.shape_at(id);
        let is_member = shape.open_types == Types::NONE
            && node.as_str().is_some_and(|text| shape.has_name(text));
        if is_member || self.compiled().is_valid(id, node) {
            return true;
        }
        let (coerced, coercer) = Coercer::run(self.compiled(), &self.rules, node, id, parent, true);
        coercer.gave_up()
            || coerced.is_some_and(|document| self.compiled().is_valid(id, document.root()))
    }
}
