//! Whether a document is an answer to a schema, and if not, why.

use super::coerce::{Coercer, Parent, may_hold_arguments};
use super::diagnose::Diagnosis;
use super::edited::Edited;
use super::shape::{ANY, ShapeId, Types, ValueShape};
use super::subschema::Subschema;
use super::{Compiled, Schema};
use crate::parse::Judge;
use crate::problem::{Finding, MAX_PROBLEMS};
use crate::value::{Kind, Node, Snapshot};
use crate::{Document, Error, ErrorKind, Options, Problem};

/// How a reply is to be read, beyond its schema.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rules {
    pub options: Options,
    /// The provider was told that optional properties are required and nullable.
    pub null_means_absent: bool,
}

/// A place in a schema, with the rules for reading a value that stands there.
#[derive(Clone)]
pub(crate) struct SchemaJudge {
    pub(super) schema: Schema,
    pub(super) shape: ShapeId,
    pub rules: Rules,
    pub(super) parent: Parent,
}

impl SchemaJudge {
    pub fn new(schema: Schema, rules: Rules) -> Self {
        Self {
            schema,
            shape: super::ROOT,
            rules,
            parent: Parent::None,
        }
    }

    pub(super) fn compiled(&self) -> &Compiled {
        &self.schema.0
    }

    pub(super) fn root_shape(&self) -> &ValueShape {
        &self.compiled().shapes[self.shape as usize]
    }

    /// Whether a string is a valid answer, so that one that opens a reply is worth showing.
    pub fn wants_string(&self) -> bool {
        let types = self.root_shape().types;
        types.has(Kind::String) && !types.has(Kind::Object)
    }

    /// Whether the answer is a list, so that several objects or tool calls are its items.
    pub fn wants_list(&self) -> bool {
        let types = self.root_shape().types;
        types.has(Kind::Array) && !types.has(Kind::Object)
    }

    /// False if the schema has no list at this JSON Pointer.
    pub fn may_have_list_at(&self, path: &str) -> bool {
        let mut places = vec![self.shape];
        for segment in crate::value::pointer::segments(path).into_iter().flatten() {
            let index = crate::value::pointer::index(&segment);
            let mut below = Vec::new();
            for shape in places.iter().map(|&id| self.shape_at(id)) {
                // A record's undeclared keys are no part of the answer.
                let objects = shape.branches_for(Kind::Object).filter(|branch| {
                    !shape.is_record || branch.find(segment.as_bytes(), 0).is_some()
                });
                below.extend(objects.map(|branch| branch.member(&segment)));
                below.extend(
                    shape
                        .branches_for(Kind::Array)
                        .filter_map(|branch| Some(branch.item(index?))),
                );
            }
            below.sort_unstable();
            below.dedup();
            places = below;
        }
        places
            .iter()
            .any(|&id| self.shape_at(id).types.has(Kind::Array))
    }

    /// The judge for the items of the list at a JSON Pointer, if the schema has one word on them.
    pub fn for_items(&self, path: &str) -> Option<Self> {
        let shapes = &self.compiled().shapes;
        let only_branch =
            |id: ShapeId, kind| super::spelling::only(shapes[id as usize].branches_for(kind));
        let list =
            crate::value::pointer::segments(path)?.try_fold(self.shape, |id, segment| {
                match (
                    only_branch(id, Kind::Object),
                    crate::value::pointer::index(&segment),
                ) {
                    (Some(object), _) => Some(object.member(&segment)),
                    (None, index) => Some(only_branch(id, Kind::Array)?.item(index?)),
                }
            })?;
        let branch = only_branch(list, Kind::Array)
            .filter(|branch| branch.prefix.is_empty() && branch.items != ANY)?;
        Some(Self {
            shape: branch.items,
            parent: if path.is_empty() {
                Parent::RootList
            } else {
                Parent::List
            },
            ..self.clone()
        })
    }

    /// This judge, for the items of a list.
    pub fn into_item(self) -> Self {
        Self {
            parent: Parent::List,
            ..self
        }
    }

    /// The value after coercion, and the property that two of its keys both spell, if any.
    pub(super) fn coerced(&self, value: &Snapshot, may_be_call: bool) -> (Document, Option<&str>) {
        let same = || Document::new(value.clone());
        let Some(root) = value
            .root()
            .filter(|_| !self.rules.options.strict || self.rules.null_means_absent)
        else {
            return (same(), None);
        };
        let (document, coercer) = Coercer::run(
            self.compiled(),
            &self.rules,
            root,
            self.shape,
            self.parent,
            may_be_call,
        );
        // Strict mode takes no coercion, but still undoes our own rewrite of the schema.
        let document =
            document.filter(|document| !self.rules.options.strict || document.repairs.is_empty());
        (document.unwrap_or_else(same), coercer.clash)
    }

    /// The long way to accept a value.
    #[inline(never)]
    fn coerce_and_validate(&self, value: &Snapshot) -> Option<Document> {
        let written = value.root()?;
        let is_ordinary = is_ordinary(written);
        let has_conflict = || written.conflicts().next().is_some() && !self.schema.is_any();
        if !self.rules.options.strict && (has_conflict() || (!is_ordinary && self.is_echo(written)))
        {
            return None;
        }
        let (document, None) = self.coerced(value, !is_ordinary) else {
            return None;
        };
        (self.compiled().is_valid(self.shape, document.root())
            && !self.is_unrelated(document.root())
            && (is_ordinary || self.unfilled(document.root()).is_none()))
        .then_some(document)
    }

    /// The arguments, if `node` is a call that is written as JSON.
    pub fn call_arguments<'a>(&self, node: Node<'a>) -> Option<Node<'a>> {
        self.compiled().written_call(node, self.shape)
    }

    /// Whether `node` is inside what is, or may still become, a call written as text.
    pub(super) fn may_be_in_call(&self, node: Node<'_>) -> bool {
        let root = node.root();
        let row = std::iter::successors(Some(node), |node| node.parent())
            .take_while(|node| node.index() != root.index())
            .last();
        let call = if root.kind() == Kind::Array {
            row
        } else {
            Some(root)
        };
        call.is_some_and(|call| self.compiled().may_be_call(call, self.shape))
    }

    /// Whether `node` is the schema written back.
    #[inline]
    pub(super) fn is_echo(&self, node: Node<'_>) -> bool {
        let shape = self.root_shape();
        let is_type_name = |name: Node<'_>| name.as_str().and_then(Types::named).is_some();
        let is_schema = |value: Node<'_>| {
            value.get("type").is_some_and(|name| {
                name.is_done() && (is_type_name(name) || name.children().any(is_type_name))
            }) || ["$ref", "allOf", "anyOf", "oneOf", "const", "enum"]
                .iter()
                .any(|keyword| value.get(keyword).is_some())
        };
        let first_property = node
            .get("properties")
            .and_then(|properties| properties.members().next());
        first_property.is_some_and(|(key, value)| {
            // A filled-in schema is unwrapped, unless its own `title` or the like could pass for a value.
            let is_mixed = || {
                node.get("type")
                    .is_some_and(|name| name.is_done() && name.as_str() == Some("object"))
                    && !shape.is_unrelated(node)
            };
            shape.is_record
                && shape.declares(key)
                && !shape.declares("properties")
                && (is_schema(value) || is_mixed())
        })
    }

    /// Why `value`, which may still be open, is not accepted. `at_fault` is a value known to be wrong.
    ///
    /// The error carries the value after coercion, since that is what the problems are about.
    pub(super) fn diagnose(&self, value: &Snapshot, at_fault: Option<u32>) -> Error {
        let unfit = Error::new(ErrorKind::Invalid, "the JSON does not fit the schema");
        let Some(written) = value.root() else {
            return unfit;
        };
        if !self.rules.options.strict {
            if self.is_echo(written) {
                return unfit
                    .with_finding(Finding::Echo)
                    .with_partial(value.clone());
            }
            let mut repeats = written
                .conflicts()
                .filter(|repeat| repeat.is_done())
                .peekable();
            if repeats.peek().is_some() {
                let mut diagnosis = Diagnosis::new(MAX_PROBLEMS, false);
                repeats
                    .take(MAX_PROBLEMS)
                    .for_each(|repeat| diagnosis.add(Finding::RepeatedKey.about(repeat)));
                return Error::new(ErrorKind::Ambiguous, "the JSON gives one key two values")
                    .with_problems(diagnosis.finish())
                    .with_partial(value.clone());
            }
        }
        let is_open_value_wrong = value
            .writing()
            .is_some_and(|open| at_fault == Some(open.index()));
        let (document, problems) =
            self.check(value, Diagnosis::new(MAX_PROBLEMS, is_open_value_wrong));
        unfit.with_problems(problems).with_partial(document.value)
    }

    /// `value` after coercion, and what is wrong with it.
    pub(super) fn check(
        &self,
        value: &Snapshot,
        mut diagnosis: Diagnosis,
    ) -> (Document, Vec<Problem>) {
        let (document, clash) = self.coerced(value, true);
        if let Some(property) = clash {
            diagnosis.add(Finding::Misspelled(property).into());
        }
        if let Some(blank) = self
            .unfilled(document.root())
            .filter(|blank| blank.is_done())
        {
            diagnosis.add(Finding::Placeholder.about(blank));
        }
        let parts = self.compiled().sources(self.shape);
        for schema in parts.filter_map(|part| Subschema::new(self.compiled(), part.clone())) {
            diagnosis.check(document.root(), &schema);
        }
        if self.is_unrelated(document.root()) {
            let properties = self
                .root_shape()
                .branches_for(Kind::Object)
                .flat_map(|branch| &branch.properties);
            let keys: Vec<&str> = properties.map(|property| property.name.as_str()).collect();
            diagnosis.add(Finding::NoDeclaredKey(&keys).into());
        }
        (document, diagnosis.finish())
    }

    fn is_unrelated(&self, node: Node<'_>) -> bool {
        self.parent == Parent::None
            && !self.rules.options.strict
            && self.root_shape().is_unrelated(node)
    }

    /// Whether `node` is plainly meant for the place `id`, valid or not.
    fn is_meant_for(&self, node: Node<'_>, id: ShapeId) -> bool {
        let shape = self.shape_at(id);
        let mut items = shape.branches_for(Kind::Array).map(|list| list.item(0));
        let first = node.children().next();
        match node.kind() {
            Kind::Array if shape.types.has(Kind::Array) => {
                first.is_none_or(|first| items.any(|item| self.is_meant_for(first, item)))
            }
            Kind::Array => first
                .is_some_and(|first| first.kind() == Kind::Object && self.is_meant_for(first, id)),
            Kind::Object if shape.types.has(Kind::Object) && !shape.is_unrelated(node) => true,
            Kind::Object => {
                let is_row = |item: ShapeId| {
                    self.shape_at(item).types.has(Kind::Object)
                        && !self.shape_at(item).is_unrelated(node)
                };
                let inner = self
                    .compiled()
                    .written_call(node, id)
                    .or(first.filter(|_| node.len() == 1));
                items.any(is_row)
                    || inner.is_some_and(|inner| {
                        inner.kind().is_container()
                            && !inner.is_empty()
                            && self.is_meant_for(inner, id)
                    })
            }
            // A number, a boolean or a name may come as a string.
            Kind::String => [Kind::String, Kind::Number, Kind::Bool]
                .iter()
                .any(|&kind| shape.types.has(kind)),
            kind => shape.types.has(kind),
        }
    }

    /// The first declared member that is still the blank of a template.
    #[inline]
    fn unfilled<'a>(&self, root: Node<'a>) -> Option<Node<'a>> {
        let is_blank =
            |text: &[u8]| text.starts_with(b"___") && text.iter().all(|&byte| byte == b'_');
        let is_free = |key: &str| {
            self.root_shape().branches_for(Kind::Object).any(|branch| {
                branch.declares(key)
                    && self
                        .shape_at(branch.member(key))
                        .free_types
                        .has(Kind::String)
            })
        };
        let is_form = self.parent == Parent::None
            && root.kind() == Kind::Object
            && !self.rules.options.strict;
        is_form.then(|| root.children())?.find(|member| {
            member.kind() == Kind::String
                && is_blank(member.text_bytes())
                && is_free(member.key_text())
        })
    }
}

/// Whether `root` is plainly no echo, call, template or wrapper of one. One pass rules all of those out.
#[inline]
fn is_ordinary(root: Node<'_>) -> bool {
    let mut count = 0;
    root.members().all(|(key, value)| {
        count += 1;
        key != "properties"
            && !may_hold_arguments(key)
            && !value.as_str().is_some_and(|text| text.starts_with("___"))
    }) && count > 1
}

impl Judge for SchemaJudge {
    fn accept(&self, value: &Snapshot) -> Option<Document> {
        if self.takes_as_it_is(value.root()?) {
            Some(Document::new(value.clone()))
        } else {
            self.coerce_and_validate(value)
        }
    }

    #[inline]
    fn takes_as_it_is(&self, value: Node<'_>) -> bool {
        let is_taken = value.is_done()
            && value.conflicts().next().is_none()
            && self.compiled().is_exact(self.shape, value)
            && self.unfilled(value).is_none();
        debug_assert!(
            !is_taken
                || self
                    .coerce_and_validate(&value.to_snapshot())
                    .is_some_and(|same| same.root().id() == value.id()),
            "the short way and the long way disagree"
        );
        is_taken
    }

    fn reject(&self, value: &Snapshot) -> Error {
        let error = self.diagnose(value, None);
        if error.problems().is_empty() {
            error.with_finding(Finding::Unfit)
        } else {
            error
        }
    }

    fn resembles(&self, value: Node<'_>) -> Option<bool> {
        let shape = self.root_shape();
        let says_nothing = shape.types == Types::ALL && !shape.is_record;
        (!says_nothing).then(|| self.is_meant_for(value, self.shape) && !self.is_echo(value))
    }

    fn declares(&self, key: &str) -> Option<bool> {
        let shape = self.root_shape();
        let has_rows = || {
            shape
                .branches_for(Kind::Array)
                .any(|list| self.shape_at(list.item(0)).is_record)
        };
        (shape.is_record || has_rows()).then(|| self.compiled().declares_at_top(self.shape, key))
    }

    fn member(&self, text: &str) -> Option<Document> {
        self.root_shape().names_like(text).next()?;
        self.accept(
            &Edited::Scalar(Kind::String, text.into())
                .to_document()
                .value,
        )
    }

    fn join(&self, lines: &mut dyn Iterator<Item = &Snapshot>) -> Option<Snapshot> {
        if !self.wants_list() {
            return None;
        }
        // A copy would hide a repeated key, so a line with one is left to be refused by itself.
        let is_item = |line: &Node<'_>| {
            self.resembles(*line) == Some(true) && line.conflicts().next().is_none()
        };
        let items: Option<Vec<Edited<'_>>> = lines
            .map(|line| line.root().filter(is_item).map(Edited::Same))
            .collect();
        Some(Edited::List(items?).to_document().value)
    }
}
