//! Lets jsonschema validate the tape in place.

use std::borrow::Cow;

use jsonschema::JsonType;
use jsonschema::json::{self, Json, JsonNumber, NodeIdentity};
use serde_json::Value;

use crate::value::{Children, Kind, Node, Number};

pub(super) struct OnTape;

#[derive(Clone, Copy)]
pub(super) enum Instance<'a> {
    Node(Node<'a>),
    /// A key, for `propertyNames`.
    Name(&'a str),
}

impl Json for OnTape {
    type Node<'a> = Instance<'a>;
    type PreparedKey = Box<str>;
    type StringBuffer = ();

    // A look-up is itself a pass over the members, so one pass always wins.
    const KEYS_PER_LOOKUP: usize = 1 << 16;
    const MEMBERS_PER_PROPERTY: usize = 1 << 16;
    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> Box<str> {
        key.into()
    }

    fn with_string_node<T>(_: &mut (), string: &str, f: impl FnOnce(Instance<'_>) -> T) -> T {
        f(Instance::Name(string))
    }
}

impl<'a> Instance<'a> {
    #[inline]
    fn node(&self) -> Option<Node<'a>> {
        match *self {
            Instance::Node(node) => Some(node),
            Instance::Name(_) => None,
        }
    }

    #[inline]
    fn of_kind(&self, kind: Kind) -> Option<Container<'a>> {
        self.node()
            .filter(|node| node.kind() == kind)
            .map(Container)
    }
}

impl<'a> json::Node<'a, OnTape> for Instance<'a> {
    type Object = Container<'a>;
    type Array = Container<'a>;
    type Number = Digits<'a>;

    #[inline]
    fn as_object(&self) -> Option<Container<'a>> {
        self.of_kind(Kind::Object)
    }

    #[inline]
    fn as_array(&self) -> Option<Container<'a>> {
        self.of_kind(Kind::Array)
    }

    #[inline]
    fn as_string(&self) -> Option<Cow<'a, str>> {
        match *self {
            Instance::Node(node) => node.as_str().map(Cow::Borrowed),
            Instance::Name(name) => Some(Cow::Borrowed(name)),
        }
    }

    #[inline]
    fn as_number(&self) -> Option<Digits<'a>> {
        self.node()?.as_number().map(Digits)
    }

    #[inline]
    fn as_boolean(&self) -> Option<bool> {
        self.node()?.as_bool()
    }

    #[inline]
    fn is_null(&self) -> bool {
        self.json_type() == JsonType::Null
    }

    #[inline]
    fn is_number(&self) -> bool {
        self.json_type() == JsonType::Number
    }

    #[inline]
    fn json_type(&self) -> JsonType {
        match self.node().map_or(Kind::String, Node::kind) {
            Kind::Null => JsonType::Null,
            Kind::Bool => JsonType::Boolean,
            Kind::Number => JsonType::Number,
            Kind::String => JsonType::String,
            Kind::Array => JsonType::Array,
            Kind::Object => JsonType::Object,
        }
    }

    fn equals_value(&self, expected: &Value) -> bool {
        match *self {
            Instance::Node(node) => equals(node, expected),
            Instance::Name(name) => expected == name,
        }
    }

    fn to_value(&self) -> Cow<'a, Value> {
        Cow::Owned(match *self {
            Instance::Node(node) => to_value(node),
            Instance::Name(name) => name.into(),
        })
    }

    #[inline]
    fn identity(&self) -> Option<NodeIdentity> {
        // One validation sees one tape, and at most one name at a time.
        Some(match *self {
            Instance::Node(node) => NodeIdentity::tagged(0, node.index()),
            Instance::Name(name) => NodeIdentity::tagged(name.as_ptr() as usize, name.len() as u32),
        })
    }
}

pub(super) fn equals(node: Node<'_>, expected: &Value) -> bool {
    match expected {
        Value::Null => node.is_null(),
        Value::Bool(flag) => node.as_bool() == Some(*flag),
        Value::String(text) => node.as_str() == Some(text),
        Value::Number(number) => node
            .as_number()
            .is_some_and(|own| json::cmp::equal_numbers(&Digits(own), number)),
        Value::Array(items) => {
            node.kind() == Kind::Array
                && node.len() == items.len()
                && node.children().zip(items).all(|(a, b)| equals(a, b))
        }
        Value::Object(members) => {
            node.kind() == Kind::Object
                && node.len() == members.len()
                && node.members().all(|(key, value)| {
                    members
                        .get(key)
                        .is_some_and(|expected| equals(value, expected))
                })
        }
    }
}

/// Unlike serde, this cannot fail: a number too large for an `f64` becomes the largest there is.
pub(crate) fn to_value(node: Node<'_>) -> Value {
    match node.kind() {
        Kind::Null => Value::Null,
        Kind::Bool => node.as_bool().into(),
        Kind::Number => Digits(Number::new(node.text()))
            .to_number()
            .into_owned()
            .into(),
        Kind::String => node.text().into(),
        Kind::Array => node.children().map(to_value).collect(),
        Kind::Object => node
            .members()
            .map(|(key, value)| (key, to_value(value)))
            .collect(),
    }
}

pub(super) struct Digits<'a>(Number<'a>);

impl JsonNumber for Digits<'_> {
    #[inline]
    fn as_u64(&self) -> Option<u64> {
        self.0.as_u64()
    }

    #[inline]
    fn as_i64(&self) -> Option<i64> {
        self.0.as_i64()
    }

    #[inline]
    fn as_f64(&self) -> Option<f64> {
        Some(self.0.as_f64().unwrap_or_else(|| {
            if self.0.as_str().starts_with('-') {
                f64::MIN
            } else {
                f64::MAX
            }
        }))
    }

    fn as_str(&self) -> Cow<'_, str> {
        self.0.as_str().into()
    }

    fn to_number(&self) -> Cow<'_, serde_json::Number> {
        let exact = self
            .as_u64()
            .map(Into::into)
            .or_else(|| self.as_i64().map(Into::into));
        Cow::Owned(
            exact
                .or_else(|| serde_json::Number::from_f64(self.as_f64()?))
                .expect("the float is finite"),
        )
    }

    #[inline]
    fn is_integer(&self) -> bool {
        self.0.is_whole()
    }
}

pub(super) struct Container<'a>(Node<'a>);

pub(super) struct Members<'a>(Children<'a>);

impl<'a> Iterator for Members<'a> {
    type Item = (&'a str, Instance<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.0
            .next()
            .map(|member| (member.key_text(), Instance::Node(member)))
    }
}

pub(super) struct Items<'a>(Children<'a>);

impl<'a> Iterator for Items<'a> {
    type Item = Instance<'a>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().map(Instance::Node)
    }
}

impl<'a> json::Object<'a, OnTape> for Container<'a> {
    type Node = Instance<'a>;
    type MemberName = &'a str;
    type MembersIter = Members<'a>;

    #[inline]
    fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    fn get(&self, key: &Box<str>) -> Option<Instance<'a>> {
        self.0.get(key).map(Instance::Node)
    }

    #[inline]
    fn members(&self) -> Members<'a> {
        Members(self.0.children())
    }
}

impl<'a> json::Array<'a, OnTape> for Container<'a> {
    type Node = Instance<'a>;
    type ElementsIter = Items<'a>;

    #[inline]
    fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    fn elements(&self) -> Items<'a> {
        Items(self.0.children())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tape_keeps_jsonschemas_contract() {
        let snapshot = crate::parse_partial(json::conformance::document().to_string());
        json::conformance::assert_conformance::<OnTape>(&Instance::Node(snapshot.root().unwrap()));
    }
}
