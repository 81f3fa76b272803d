//! Taking a value out of a wrapper or a string, and putting one into a list.

use super::{Coercer, Parent, STEPS_PER_VALUE};
use crate::parse::parse_whole;
use crate::schema::edited::Edited;
use crate::schema::shape::{Branch, ShapeId, ValueShape};
use crate::schema::spelling::{Spelling, only};
use crate::value::{Kind, Node};
use crate::{Document, RepairKind};

/// What a model leaves around the values when it fills in the schema that it was shown.
const SCHEMA_KEYWORDS: &[&str] = &[
    "type",
    "title",
    "description",
    "required",
    "additionalProperties",
    "$schema",
];

/// Keys that say nothing about what they hold.
const NEUTRAL_KEYS: &[&str] = &[
    "items",
    "results",
    "result",
    "data",
    "list",
    "array",
    "values",
    "value",
    "output",
    "answer",
    "response",
    "json",
    "arguments",
    "parameters",
    "input",
    "properties",
];

/// The members in which HTTP APIs and JSON-RPC report a failure, which models copy in any language.
const ERROR_KEYS: &[&str] = &["error", "errors"];

impl<'s> Coercer<'s> {
    /// The object or list whose JSON is `text`.
    pub(super) fn embedded<'a>(
        &mut self,
        text: &str,
        id: ShapeId,
        parent: Parent,
    ) -> Option<Edited<'a>> {
        let inner = self.parse_embedded(text, id)?;
        Some(self.fit_embedded(inner, id, parent))
    }

    fn parse_embedded(&self, text: &str, id: ShapeId) -> Option<Document> {
        let types = self.shape(id).types;
        if !looks_like_json(text)
            || !(types.has(Kind::Array) || types.has(Kind::Object))
            || self.gave_up()
        {
            return None;
        }
        let options = self.rules.options;
        let inner = parse_whole(
            text,
            options.max_depth(options.max_depth.checked_sub(self.depth + 1)?),
        )?;
        let is_sound = inner.root().conflicts().next().is_none()
            && inner.root().as_str().is_none_or(looks_like_json);
        is_sound.then_some(inner)
    }

    fn fit_embedded<'a>(&mut self, mut inner: Document, id: ShapeId, parent: Parent) -> Edited<'a> {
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
        Edited::Whole(inner).coerced(RepairKind::JsonInString)
    }

    /// The object or list that `wrapper` holds, as it is or as a string, and nothing else besides.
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
        let is_filled_schema =
            parent == Parent::None && says_object && wrapper.get("properties").is_some();
        let children = wrapper
            .children()
            .filter(|child| !(is_filled_schema && SCHEMA_KEYWORDS.contains(&child.key_text())));
        let inner = only(children).filter(|_| parent != Parent::Wrapper)?;
        let embedded = inner
            .as_str()
            .filter(|_| inner.is_done())
            .and_then(|text| self.parse_embedded(text, id));
        if !self.may_unwrap(inner, embedded.as_ref().map_or(inner, Document::root), id) {
            return None;
        }
        let edited = match embedded {
            Some(document) => self.fit_embedded(document, id, Parent::Wrapper),
            None => self
                .fit(inner, id, Parent::Wrapper)
                .unwrap_or(Edited::Same(inner)),
        };
        Some(edited.coerced(RepairKind::Unwrapped))
    }

    /// Whether the key of `member`, which holds `content`, can be dropped with no loss of meaning.
    fn may_unwrap(&self, member: Node<'_>, content: Node<'_>, id: ShapeId) -> bool {
        let shape = self.shape(id);
        // Where every property is optional, `{"anything": {}}` would pass for an answer.
        let says_nothing = content.kind() == Kind::Object && content.is_empty();
        if self.is_at_top && self.compiled.written_call(content, id).is_some() {
            return true;
        }
        if !content.kind().is_container()
            || !shape.types.has(content.kind())
            || shape.is_unrelated(content)
            || says_nothing
        {
            return false;
        }
        let Some(key) = member.key().map(Spelling::of) else {
            return true;
        };
        let own_names = [
            self.compiled.name.as_deref(),
            member.parent().and_then(Node::key),
        ];
        if NEUTRAL_KEYS
            .iter()
            .copied()
            .chain(own_names.into_iter().flatten())
            .any(|name| key.matches(&Spelling::of(name)))
        {
            return true;
        }
        // Under any other key, only declared keys show that the content is what was asked for.
        let shows_declared_keys = match content.children().next() {
            _ if content.kind() == Kind::Object => {
                shape.branches.len() == 1
                    || !shape
                        .branches_for(Kind::Object)
                        .any(Branch::is_keyed_variant)
            }
            Some(first) if first.kind() == Kind::Object => {
                shape.branches_for(Kind::Array).any(|list| {
                    let item = self.shape(list.item(0));
                    first.members().any(|(key, _)| item.declares(key))
                })
            }
            _ => false,
        };
        // `{"erreur": {"message": ".."}}`: one text that any object might hold shows too little.
        let is_one_text = member.kind() == Kind::Object
            && only(content.members()).is_some_and(|(key, value)| {
                value.kind() == Kind::String
                    && shape
                        .branches_for(Kind::Object)
                        .any(|branch| self.shape(branch.member(key)).free_types.has(Kind::String))
            });
        shows_declared_keys
            && !is_one_text
            && !ERROR_KEYS
                .iter()
                .any(|name| key.matches(&Spelling::of(name)))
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
        if matches!(parent, Parent::List | Parent::RootList | Parent::Wrapper) {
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
