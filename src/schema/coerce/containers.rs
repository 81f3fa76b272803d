//! Taking a value out of a wrapper or a string, and putting one into a list.

use super::{Coercer, Parent, STEPS_PER_VALUE};
use crate::RepairKind;
use crate::parse::parse_whole;
use crate::schema::edited::Edited;
use crate::schema::shape::{ShapeId, ValueShape};
use crate::schema::spelling::only;
use crate::value::{Kind, Node};

/// What a model leaves around the values when it fills in the schema that it was shown.
const SCHEMA_KEYWORDS: &[&str] = &[
    "type",
    "title",
    "description",
    "required",
    "additionalProperties",
    "$schema",
];

impl<'s> Coercer<'s> {
    /// The object or list whose JSON is `text`.
    pub(super) fn embedded<'a>(
        &mut self,
        text: &str,
        id: ShapeId,
        parent: Parent,
    ) -> Option<Edited<'a>> {
        let shape = self.shape(id);
        if !looks_like_json(text)
            || !(shape.types.has(Kind::Array) || shape.types.has(Kind::Object))
        {
            return None;
        }
        let options = self
            .rules
            .options
            .max_depth(self.rules.options.max_depth.checked_sub(self.depth + 1)?);
        let mut inner =
            parse_whole(text, options).filter(|inner| inner.root().conflicts().next().is_none())?;
        if inner
            .root()
            .as_str()
            .is_some_and(|text| !looks_like_json(text))
            || self.gave_up()
        {
            return None;
        }
        self.steps += STEPS_PER_VALUE * inner.root().size();
        self.depth += 1;
        let coerced = self
            .fit(inner.root(), id, parent)
            .map(|edited| edited.to_document());
        self.depth -= 1;
        if let Some(coerced) = coerced {
            inner.value = coerced.value;
            inner.repairs.extend(coerced.repairs);
        }
        Some(Edited::Whole(inner).coerced(RepairKind::JsonInString))
    }

    /// The object or list that `wrapper` holds, and nothing else besides.
    pub(super) fn unwrapped<'a>(
        &mut self,
        wrapper: Node<'a>,
        id: ShapeId,
        parent: Parent,
    ) -> Option<Edited<'a>>
    where
        's: 'a,
    {
        let says_object = wrapper
            .get("type")
            .map_or(wrapper.get("required").is_some(), |name| {
                name.as_str() == Some("object")
            });
        let filled_schema =
            parent == Parent::None && says_object && wrapper.get("properties").is_some();
        let inner = only(
            wrapper
                .children()
                .filter(|child| !(filled_schema && SCHEMA_KEYWORDS.contains(&child.key_text()))),
        )?;
        let shape = self.shape(id);
        let key = inner.key_text().to_ascii_lowercase();
        let reports_failure = [
            "error",
            "exception",
            "failed",
            "failure",
            "warning",
            "refus",
        ]
        .iter()
        .any(|word| key.contains(word));
        let fits = inner.kind().is_container()
            && shape.types.has(inner.kind())
            && !shape.is_unrelated(inner);
        // Where every property is optional, `{"anything": {}}` would pass for an answer.
        let says_nothing = inner.kind() == Kind::Object && inner.is_empty();
        if parent == Parent::Wrapper || reports_failure || !fits || says_nothing {
            return None;
        }
        Some(
            self.fit(inner, id, Parent::Wrapper)
                .unwrap_or(Edited::Same(inner))
                .coerced(RepairKind::Unwrapped),
        )
    }

    /// The lists whose only item is `node`.
    pub(super) fn wrappings<'a>(
        &mut self,
        node: Node<'a>,
        id: ShapeId,
        parent: Parent,
    ) -> Vec<Edited<'a>>
    where
        's: 'a,
    {
        if matches!(parent, Parent::List | Parent::Wrapper) {
            return Vec::new();
        }
        let mut lists = Vec::new();
        for branch in self.shape(id).branches_for(Kind::Array) {
            let item = self.shape(branch.item(0));
            if !item.is_unrelated(node) && node.as_str().is_none_or(|text| is_one_item(text, item))
            {
                let item = self
                    .fit(node, branch.item(0), Parent::Wrapper)
                    .unwrap_or(Edited::Same(node));
                lists.push(Edited::List(vec![item]).coerced(RepairKind::OneItemList));
            }
        }
        lists
    }
}

pub(in crate::schema) fn looks_like_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '[', '"'])
}

/// Whether `text` is sure to be one item, and not several, a remark that there are none, or a list that did not parse.
fn is_one_item(text: &str, item: &ValueShape) -> bool {
    let word = text.trim();
    let ends_word =
        |c: char| c.is_whitespace() || matches!(c, ',' | ';' | '|' | '，' | '、' | '；' | '،');
    let is_one_word = word.contains(char::is_alphanumeric)
        && !word.contains(ends_word)
        && !word.contains(is_written_without_spaces);
    let is_null = ["null", "none", "n/a"]
        .iter()
        .any(|null| null.eq_ignore_ascii_case(word));
    item.names_like(text).next().is_some() || (is_one_word && !is_null && !looks_like_json(text))
}

/// Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese, in which a word cannot be told from a sentence.
fn is_written_without_spaces(c: char) -> bool {
    matches!(c, '\u{E00}'..='\u{109F}' | '\u{1780}'..='\u{17FF}' | '\u{3040}'..='\u{30FF}' | '\u{3400}'..='\u{9FFF}' | '\u{FF66}'..='\u{FF9F}' | '\u{20000}'..='\u{3FFFF}')
}
