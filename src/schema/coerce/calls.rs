//! Calls that a model writes as text: `{"name": .., "arguments": ..}`.

use super::{Coercer, Parent};
use crate::RepairKind;
use crate::schema::Compiled;
use crate::schema::edited::Edited;
use crate::schema::shape::{ANY, ShapeId};
use crate::schema::spelling::only;
use crate::value::{Kind, Node};

/// A call's own keys, which a schema may well declare too.
const CALL_KEYS: &[&str] = &["name", "type", "id", "call_id", "index"];
/// No call has more keys than this.
const MAX_KEYS: usize = 8;

#[inline(always)]
pub(in crate::schema) fn may_hold_arguments(key: &str) -> bool {
    matches!(
        key,
        "arguments" | "parameters" | "args" | "params" | "input" | "action_input" | "function"
    )
}

impl Compiled {
    /// Whether a value of this shape, or an item of it, declares `key`.
    pub(in crate::schema) fn declares_at_top(&self, id: ShapeId, key: &str) -> bool {
        let shape = &self.shapes[id as usize];
        shape.declares(key)
            || shape
                .branches_for(Kind::Array)
                .any(|list| self.shapes[list.item(0) as usize].declares(key))
    }

    /// Whether `object` has nothing of the answer beside the keys of a call.
    fn has_only_call_keys(&self, object: Node<'_>, id: ShapeId) -> bool {
        object.kind() == Kind::Object
            && object.members().enumerate().all(|(position, (key, _))| {
                position < MAX_KEYS && (CALL_KEYS.contains(&key) || !self.declares_at_top(id, key))
            })
    }

    /// The arguments of the call that `node` is, unless the schema has a use for its keys.
    #[inline]
    pub(in crate::schema) fn written_call<'a>(
        &self,
        node: Node<'a>,
        id: ShapeId,
    ) -> Option<Node<'a>> {
        // Nearly every answer is ruled out here.
        node.members()
            .take(MAX_KEYS)
            .any(|(key, _)| may_hold_arguments(key))
            .then(|| self.arguments_of(node, id))?
    }

    fn arguments_of<'a>(&self, node: Node<'a>, id: ShapeId) -> Option<Node<'a>> {
        let shape = &self.shapes[id as usize];
        let takes_any_object = shape
            .branches_for(Kind::Object)
            .any(|branch| branch.properties.is_empty() && branch.extra_shape() == ANY);
        if takes_any_object || !self.has_only_call_keys(node, id) {
            return None;
        }
        // OpenAI's form has the name and the arguments one level down.
        let call = node
            .get("function")
            .filter(|inner| self.has_only_call_keys(*inner, id))
            .unwrap_or(node);
        let is_object = |value: &Node<'_>| value.kind() == Kind::Object;
        let arguments = ["arguments", "parameters"]
            .iter()
            .find_map(|key| call.get(key))
            .filter(|value| is_object(value) || value.kind() == Kind::String);
        // These keys have other uses, so the content must be the answer.
        let others = || {
            ["args", "params", "input", "action_input"]
                .iter()
                .find_map(|key| call.get(key))
                .filter(|value| {
                    value
                        .members()
                        .any(|(key, _)| self.declares_at_top(id, key))
                })
        };
        // Command names its function `tool_name`, and ReAct prompts `action`.
        let name = call
            .get("name")
            .or_else(|| call.get("tool_name"))
            .or_else(|| call.get("action_input").and(call.get("action")));
        name?.as_str().and(arguments.or_else(others))
    }

    /// Whether `node` is a call, or may still become one.
    pub(in crate::schema) fn may_be_call(&self, node: Node<'_>, id: ShapeId) -> bool {
        if node.is_done() {
            self.written_call(node, id).is_some()
        } else {
            self.has_only_call_keys(node, id)
        }
    }
}

impl<'s> Coercer<'s> {
    /// The arguments of the call that `node` is, or is a list of.
    pub(super) fn arguments<'a>(&mut self, node: Node<'a>, id: ShapeId) -> Option<Edited<'a>>
    where
        's: 'a,
    {
        let is_list_of_one = node.kind() == Kind::Array && !self.shape(id).types.has(Kind::Array);
        let call = if is_list_of_one {
            only(node.children())?
        } else {
            node
        };
        let arguments = self.compiled.written_call(call, id)?;
        let edited = self
            .fit(arguments, id, Parent::Object)
            .unwrap_or(Edited::Same(arguments));
        Some(edited.coerced(RepairKind::CallEnvelope))
    }
}
