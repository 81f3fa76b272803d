//! What the code from `#[derive(Streamable)]` calls. None of it is for use by hand.

#![allow(missing_docs)]

use std::fmt;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;
pub use serde::de::DeserializeOwned as Whole;

use super::{Field, OrDefault, Streamable};
use crate::value::{Kind, Node};

/// Tells whether a key belongs to some field.
pub type Claims = fn(&str) -> bool;

/// Stands for a field's type, which is viewed through [`Streamable`] if it has it and whole if not.
pub struct Leaf<T: ?Sized, const IS_STREAMABLE: bool>(PhantomData<T>);

/// `Probe::<T>::IS_STREAMABLE` finds the inherent constant if its bound holds, and else the trait's.
pub struct Probe<T: ?Sized>(PhantomData<T>);

impl<T: Streamable + ?Sized> Probe<T> {
    pub const IS_STREAMABLE: bool = true;
}

pub trait NotStreamable {
    const IS_STREAMABLE: bool = false;
}

impl<T: ?Sized> NotStreamable for Probe<T> {}

impl<T: Streamable + ?Sized> Streamable for Leaf<T, true> {
    crate::__forward_streamable!(T);
}

impl<T: DeserializeOwned> Streamable for Leaf<T, false> {
    type View<'a> = T;
    crate::__root_is_field!();

    fn view(node: Node<'_>) -> Option<T> {
        whole(node)
    }

    fn missing<'a>() -> Option<Self::View<'a>> {
        // An `Option` under another name reads a unit as `None`, and nothing else is ever missing.
        T::deserialize(serde::de::value::UnitDeserializer::<serde::de::value::Error>::new()).ok()
    }
}

#[inline]
pub fn whole<T: DeserializeOwned>(node: Node<'_>) -> Option<T> {
    node.is_done().then(|| T::deserialize(node).ok())?
}

#[inline]
pub fn of_kind(node: Option<Node<'_>>, kind: Kind) -> Option<Node<'_>> {
    node.filter(|node| node.kind() == kind)
}

#[inline]
pub fn field<T: Streamable + ?Sized>(node: Option<Node<'_>>) -> Field<T::View<'_>> {
    Field::read(node, T::view)
}

/// A field that only its own `deserialize_with` function can read.
pub fn field_with<'a, T, E>(
    node: Option<Node<'a>>,
    read: impl FnOnce(Node<'a>) -> Result<T, E>,
) -> Field<T> {
    Field::read(node.filter(|node| node.is_done()), |node| read(node).ok())
}

/// The member of `object` with one of these names. Its field is declared at `position`.
#[inline(always)]
pub fn member<'a>(object: Option<Node<'a>>, names: &[&str], position: u32) -> Option<Node<'a>> {
    #[inline(always)]
    fn is_named(member: Node<'_>, names: &[&str]) -> bool {
        // `any` is not inlined, and then the names are no constants.
        for name in names {
            if member.has_key(name) {
                return true;
            }
        }
        false
    }
    // Models keep the declared order, and a live interface mostly reads the field that is growing, which is the last.
    let object = object?;
    if let Some(likely) = object.likely_member(position)
        && is_named(likely, names)
    {
        return Some(likely);
    }
    let last = object.last()?;
    if is_named(last, names) {
        return Some(last);
    }
    object.children().find(|&member| is_named(member, names))
}

#[inline]
fn is_left_out(container: Option<Node<'_>>, child: Option<Node<'_>>) -> bool {
    child.is_none() && container.is_some_and(Node::is_done)
}

/// The field at `child`, or what stands for it once `container` has closed without it.
#[inline]
pub fn child<'a, T: Streamable + ?Sized>(
    container: Option<Node<'a>>,
    child: Option<Node<'a>>,
) -> Field<T::View<'a>> {
    if is_left_out(container, child) {
        T::missing().map_or(Field::Pending, Field::Done)
    } else {
        field::<T>(child)
    }
}

pub fn or_default<V, T>(
    container: Option<Node<'_>>,
    child: Option<Node<'_>>,
    given: Field<V>,
    default: impl FnOnce() -> T,
) -> Field<OrDefault<V, T>> {
    if is_left_out(container, child) {
        Field::Done(OrDefault::Default(default()))
    } else {
        given.map(OrDefault::Given)
    }
}

pub fn flattened<T: Streamable + ?Sized>(
    object: Option<Node<'_>>,
    others: Claims,
) -> Field<T::View<'_>> {
    Field::read(object, |object| T::flattened(object, others))
}

/// A flattened `Option`, which is `Some` only if all of `Inner` turns out to be there.
pub fn flattened_option<T: Streamable, Inner: DeserializeOwned>(
    object: Option<Node<'_>>,
    others: Claims,
) -> Field<Option<T::View<'_>>> {
    Field::read(object.filter(|object| object.is_done()), |object| {
        Some(whole::<Inner>(object).and_then(|_| T::flattened(object, others)))
    })
}

/// The variant's name and content in `"name"` or `{"name": content}`.
pub fn external_tag(node: Node<'_>, is_variant: Claims) -> Option<(&str, Option<Node<'_>>)> {
    match node.as_str() {
        Some(name) => node.is_done().then_some((name, None)),
        None => node
            .members()
            .find(|(key, _)| is_variant(key))
            .map(|(key, content)| (key, Some(content))),
    }
}

/// The variant's name in the member `tag`, once it is whole.
pub fn inner_tag<'a>(node: Node<'a>, tag: &str) -> Option<&'a str> {
    node.get(tag).filter(|name| name.is_done())?.as_str()
}

pub fn debug(node: Option<Node<'_>>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    match node {
        Some(node) => fmt::Display::fmt(&node, f),
        None => f.write_str("Pending"),
    }
}
