//! The lossless coercions. Each applies only where exactly one reading fits the schema.

mod calls;
mod containers;
mod scalars;

pub(super) use calls::may_hold_arguments;

use std::collections::BTreeSet;

pub(super) use containers::looks_like_json;

use crate::schema::edited::Edited;
use crate::schema::shape::{ANY, Branch, Extra, Property, ShapeId, Types, ValueShape};
use crate::schema::spelling::{changes_short_name, only};
use crate::schema::{Compiled, Rules};

use crate::value::{Kind, Node};
use crate::{Document, RepairKind};

/// Trying the branches of nested unions could take exponential time. This many steps a value are allowed.
const STEPS_PER_VALUE: usize = 64;

pub(super) struct Coercer<'s> {
    compiled: &'s Compiled,
    rules: &'s Rules,
    steps: usize,
    depth: usize,
    /// The value in hand is the answer or one of its rows, at most inside wrappers, so it may be a call.
    is_at_top: bool,
    /// The values that a union left as they were. Each branch of an enclosing union leads to them again.
    unchanged: BTreeSet<((u64, u32), ShapeId)>,
    /// A property that two keys of one object are both spellings of, or that one key only may be.
    pub clash: Option<&'s str>,
}

/// What a value stands in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Parent {
    /// It is the whole answer.
    None,
    Object,
    /// No item is made a list: `[1, 2]` could be `[[1], [2]]` or `[[1, 2]]`.
    List,
    /// The list is the whole answer. Otherwise as `List`.
    RootList,
    /// What has just been unwrapped is neither wrapped nor unwrapped again.
    Wrapper,
}

impl<'s> Coercer<'s> {
    /// The coerced form of `node`, or `None` if it stays as it is.
    pub fn run(
        compiled: &'s Compiled,
        rules: &'s Rules,
        node: Node<'_>,
        shape: ShapeId,
        parent: Parent,
        may_be_call: bool,
    ) -> (Option<Document>, Self) {
        let mut coercer = Self {
            compiled,
            rules,
            steps: 1024 + STEPS_PER_VALUE * node.size(),
            depth: 0,
            is_at_top: may_be_call && matches!(parent, Parent::None | Parent::RootList),
            unchanged: BTreeSet::new(),
            clash: None,
        };
        let edited = coercer
            .fit(node, shape, parent)
            .filter(|_| !coercer.gave_up());
        (edited.map(|edited| edited.to_document()), coercer)
    }

    pub fn gave_up(&self) -> bool {
        self.steps == 0
    }

    #[inline]
    fn shape(&self, id: ShapeId) -> &'s ValueShape {
        &self.compiled.shapes[id as usize]
    }

    #[inline(always)]
    fn fit<'a>(&mut self, node: Node<'a>, id: ShapeId, parent: Parent) -> Option<Edited<'a>>
    where
        's: 'a,
    {
        let shape = self.shape(id);
        let kind = node.kind();
        if id == ANY || (!kind.is_container() && shape.open_types.hold(node)) {
            return if kind == Kind::String && shape.rereads_strings {
                self.as_other_scalar(node, id)
            } else {
                None
            };
        }
        self.fit_closely(node, id, parent)
    }

    #[inline(never)]
    fn fit_closely<'a>(&mut self, node: Node<'a>, id: ShapeId, parent: Parent) -> Option<Edited<'a>>
    where
        's: 'a,
    {
        let (shape, kind) = (self.shape(id), node.kind());
        self.steps = self.steps.checked_sub(1)?;
        match kind {
            Kind::Array | Kind::Object => self.fit_container(node, id, parent),
            Kind::String if shape.has_name(node.text()) => None,
            Kind::Number if shape.types.has(kind) => {
                let number = node.as_number().filter(|number| {
                    !number.is_plain_integer() && !shape.types.overlaps(Types::FRACTION)
                })?;
                Some(
                    Edited::Scalar(kind, number.to_plain_integer()?.into())
                        .coerced(RepairKind::WholeNumber),
                )
            }
            Kind::Null => None,
            Kind::Bool if shape.types.has(kind) => None,
            _ => self.convert(node, id, parent),
        }
    }

    fn fit_container<'a>(
        &mut self,
        node: Node<'a>,
        id: ShapeId,
        parent: Parent,
    ) -> Option<Edited<'a>>
    where
        's: 'a,
    {
        if let Some(arguments) = self.is_at_top.then(|| self.arguments(node, id)).flatten() {
            return Some(arguments);
        }
        let shape = self.shape(id);
        if !shape.types.has(node.kind()) || shape.is_unrelated(node) {
            return self.convert(node, id, parent);
        }
        if let Some(branch) = only(shape.branches_for(node.kind())) {
            return self.fit_children(node, branch);
        }
        let mut fitting = shape.branches_near(node);
        if let [branch] = fitting[..] {
            return self.fit_children(node, branch);
        }
        let place = (node.id(), id);
        if self.unchanged.contains(&place) {
            return None;
        }
        fitting.retain(|branch| self.may_hold(branch, node));
        let edited = self.fit_union(node, id, &fitting);
        self.unchanged.extend(edited.is_none().then_some(place));
        edited
    }

    fn fit_union<'a>(
        &mut self,
        node: Node<'a>,
        id: ShapeId,
        fitting: &[&'s Branch],
    ) -> Option<Edited<'a>>
    where
        's: 'a,
    {
        let edits: Vec<Option<Edited<'a>>> = fitting
            .iter()
            .map(|branch| self.fit_children(node, branch))
            .collect();
        if edits.len() == 1 || edits.iter().all(Option::is_none) {
            return edits.into_iter().next()?;
        }
        self.steps = self.steps.saturating_sub(node.size());
        if edits.iter().any(Option::is_none) && self.compiled.is_valid(id, node) {
            return None;
        }
        self.only_valid(edits.into_iter().flatten().collect(), id)
    }

    /// Whether the keys and tags of `node` leave this branch of a union possible.
    fn may_hold(&self, branch: &Branch, node: Node<'_>) -> bool {
        let mut required = 0;
        let members_fit = node.members().enumerate().all(|(position, (key, value))| {
            let Some(index) = branch
                .find(key.as_bytes(), position)
                .or_else(|| branch.find_respelled(key))
            else {
                return branch.extra != Extra::Forbidden;
            };
            required |= 1u64.checked_shl(index as u32).unwrap_or(0);
            let tag = self.shape(branch.properties[index].shape);
            let is_name = |text| tag.has_name(text) || tag.names_like(text).next().is_some();
            !tag.is_only_names() || value.as_str().is_none_or(is_name)
        });
        members_fit && (node.kind() == Kind::Array || branch.required & !required == 0)
    }

    fn fit_children<'a>(&mut self, node: Node<'a>, branch: &'s Branch) -> Option<Edited<'a>>
    where
        's: 'a,
    {
        let was_at_top = self.is_at_top;
        self.is_at_top &= node.kind() == Kind::Array && self.depth == 0;
        self.depth += 1;
        let edited = if node.kind() == Kind::Array {
            self.fit_items(node, branch)
        } else {
            self.fit_members(node, branch)
        };
        self.depth -= 1;
        self.is_at_top = was_at_top;
        edited.map(|edited| edited.open_if(!node.is_done()))
    }

    fn fit_items<'a>(&mut self, list: Node<'a>, branch: &'s Branch) -> Option<Edited<'a>>
    where
        's: 'a,
    {
        let mut items = Vec::new();
        for (index, item) in list.children().enumerate() {
            match self.fit(item, branch.item(index), Parent::List) {
                Some(edited) if items.is_empty() => items.extend(
                    list.children()
                        .take(index)
                        .map(Edited::Same)
                        .chain([edited]),
                ),
                edited if !items.is_empty() => items.push(edited.unwrap_or(Edited::Same(item))),
                _ => {}
            }
        }
        (!items.is_empty()).then_some(Edited::List(items))
    }

    fn fit_members<'a>(&mut self, object: Node<'a>, branch: &'s Branch) -> Option<Edited<'a>>
    where
        's: 'a,
    {
        let mut members: Option<Vec<(&'a str, Edited<'a>)>> = None;
        let mut renamed = Vec::new();
        let mut hint = 0;
        for (position, member) in object.children().enumerate() {
            let exact = branch.find(member.key_bytes(), hint);
            let property = exact.or_else(|| self.respelled(object, member, branch, &mut renamed));
            hint = property.map_or(hint, |index| index + 1);
            let property = property.map(|index| &branch.properties[index]);
            let absent =
                property.is_some_and(|property| self.compiled.means_absent(property, member));
            let edited = self.fit(
                member,
                property.map_or(branch.extra_shape(), |property| property.shape),
                Parent::Object,
            );
            let new_key = property
                .filter(|_| exact.is_none())
                .map(|property| property.name.as_str());
            if members.is_none() && edited.is_none() && new_key.is_none() && !absent {
                continue;
            }
            let earlier = || {
                object
                    .members()
                    .take(position)
                    .map(|(key, value)| (key, Edited::Same(value)))
                    .collect()
            };
            let members = members.get_or_insert_with(earlier);
            let edited = edited.unwrap_or(Edited::Same(member));
            match new_key {
                // The provider's strict mode made the model write it, so it is no repair.
                _ if absent && self.rules.null_means_absent => {}
                _ if absent => members.push((member.key_text(), Edited::Absent)),
                Some(key) => members.push((key, edited.coerced(RepairKind::KeySpelling))),
                None => members.push((member.key_text(), edited)),
            }
        }
        members.map(Edited::Object)
    }

    /// The property that `member` should be renamed to. `renamed` holds those of the object's earlier members.
    #[cold]
    fn respelled(
        &mut self,
        object: Node<'_>,
        member: Node<'_>,
        branch: &'s Branch,
        renamed: &mut Vec<usize>,
    ) -> Option<usize> {
        let key = member.key_text();
        let index = branch
            .find_respelled(key)
            .filter(|_| self.clash.is_none())?;
        let name = &branch.properties[index].name;
        let is_other_name = changes_short_name(key, name);
        if renamed.contains(&index) {
            self.clash = Some(name);
        } else if let Some(exact) = object.get(name) {
            // Left as an extra key, its value would be lost.
            let is_data = matches!(branch.extra, Extra::Data(_));
            self.clash = (exact != member && !is_data && !is_other_name).then_some(name);
            renamed.extend((!is_data).then_some(index));
        } else if is_other_name {
            self.clash = Some(name);
        } else {
            renamed.push(index);
            return Some(index);
        }
        None
    }

    /// Reads a value that does not fit as it is as one of another kind or spelling.
    #[cold]
    fn convert<'a>(&mut self, node: Node<'a>, id: ShapeId, parent: Parent) -> Option<Edited<'a>>
    where
        's: 'a,
    {
        let mut readings = match node.as_str() {
            Some(_) if !node.is_done() => return None,
            Some(text) => self.string_readings(text, id, parent),
            None if node.kind() == Kind::Number => self.digits(node, id).into_iter().collect(),
            None => self.unwrapped(node, id, parent).into_iter().collect(),
        };
        let wrappings = self.wrappings(node, id, parent);
        // With one reading, the validator's word on it is the most useful thing to tell the model.
        if readings.len() == 1 && wrappings.is_empty() {
            return readings.pop();
        }
        readings.extend(wrappings);
        self.only_valid(readings, id)
    }

    /// The reading that is valid, unless there is none or they differ.
    fn only_valid<'a>(&mut self, readings: Vec<Edited<'a>>, id: ShapeId) -> Option<Edited<'a>> {
        let mut valid: Option<Document> = None;
        for reading in readings {
            let document = reading.to_document();
            self.steps = self.steps.saturating_sub(document.root().size());
            match &valid {
                _ if !self.compiled.is_valid(id, document.root()) => {}
                Some(other) if other.value != document.value => return None,
                Some(_) => {}
                None => valid = Some(document),
            }
        }
        valid.map(Edited::Whole)
    }
}

impl Compiled {
    /// Whether `value` is a `null` that can only mean that `property` is left out.
    #[inline]
    pub(super) fn means_absent(&self, property: &Property, value: Node<'_>) -> bool {
        value.is_null()
            && !property.required
            && !self.shapes[property.shape as usize].types.has(Kind::Null)
    }
}
