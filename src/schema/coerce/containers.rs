//! Taking a value out of a wrapper or a string, and putting one into a list.

use super::{Coercer, Parent, STEPS_PER_VALUE};
use crate::RepairKind;
use crate::parse::parse_whole;
use crate::schema::edited::Edited;
use crate::schema::shape::ShapeId;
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
        if matches!(parent, Parent::List | Parent::Wrapper)
            || node.as_str().is_some_and(|text| !is_one_item(text))
        {
            return Vec::new();
        }
        let mut lists = Vec::new();
        for branch in self.shape(id).branches_for(Kind::Array) {
            if !self.shape(branch.item(0)).is_unrelated(node) {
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

/// False for text that stands for no items, for several, or for a list that did not parse.
fn is_one_item(text: &str) -> bool {
    let means_nothing = ["", "none", "null", "n/a", "-", "...", "…"]
        .iter()
        .any(|word| word.eq_ignore_ascii_case(text.trim()));
    !means_nothing
        && !looks_like_json(text)
        && !text.contains([',', ';', '\n', '|', '，', '、', '；'])
}
