//! The trait behind typed views, and its implementations for the standard types.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

use super::Field;
use super::support::{Claims, whole};
use crate::value::{Kind, Node};

/// A type with a view of its partial values. Derive it, beside `Deserialize`.
///
/// | Type | Its view |
/// | --- | --- |
/// | A struct `Movie` | `MovieView`, with a method for each field that gives a [`Field`] |
/// | An enum `Genre` | `GenreView`, with the same variants, once the variant is known |
/// | `String` | `&str`, the text so far |
/// | Numbers, `bool`, `char` | The value, once it is whole |
/// | `Option<T>` | `Option` of the view of `T` |
/// | Lists and sets | [`ListView`](crate::ListView) |
/// | Maps | [`MapView`](crate::MapView) |
/// | Tuples | A tuple of [`Field`]s |
/// | `Box<T>`, newtypes | The view of what they hold |
/// | Any other `Deserialize` type, or a field marked `#[streamable(atomic)]` | The value, once it is whole |
///
/// A value that does not fit its type as written, such as `"5"` for a number, stays pending until
/// the last revision has coerced it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no typed view",
    note = "add `#[derive(Streamable)]` to it, or mark the field `#[streamable(atomic)]`"
)]
pub trait Streamable {
    /// The view of a value that has started.
    type View<'a>;

    /// What [`Partial::view`](crate::Partial::view) gives: the view itself for a struct, a list or a
    /// map, and a [`Field`] of it for anything else.
    type Root<'a>;

    /// The view of `node`, unless it does not fit or must first be whole.
    fn view(node: Node<'_>) -> Option<Self::View<'_>>;

    /// The view of a document's root, which may not have started.
    fn root(node: Option<Node<'_>>) -> Self::Root<'_>;

    /// The view of a field that its finished object does not have.
    #[doc(hidden)]
    #[inline]
    fn missing<'a>() -> Option<Self::View<'a>> {
        None
    }

    /// Whether, flattened into an object, this type takes the member `key`.
    #[doc(hidden)]
    fn claims(_key: &str) -> bool {
        false
    }

    /// The view of this type flattened into `object`, whose other fields claim some keys.
    #[doc(hidden)]
    fn flattened(object: Node<'_>, _others: Claims) -> Option<Self::View<'_>> {
        Self::view(object)
    }
}

/// Implements the two items that make a type's root a [`Field`] of its view.
#[doc(hidden)]
#[macro_export]
macro_rules! __root_is_field {
    () => {
        type Root<'root> = $crate::Field<Self::View<'root>>;

        #[inline]
        fn root(node: ::core::option::Option<$crate::Node<'_>>) -> Self::Root<'_> {
            $crate::__private::field::<Self>(node)
        }
    };
}

/// Implements [`Streamable`] with the view of another type.
#[doc(hidden)]
#[macro_export]
macro_rules! __forward_streamable {
    ($inner:ty) => {
        type View<'view> = <$inner as $crate::Streamable>::View<'view>;
        type Root<'view> = <$inner as $crate::Streamable>::Root<'view>;

        #[inline]
        fn view(node: $crate::Node<'_>) -> ::core::option::Option<Self::View<'_>> {
            <$inner as $crate::Streamable>::view(node)
        }

        #[inline]
        fn root(node: ::core::option::Option<$crate::Node<'_>>) -> Self::Root<'_> {
            <$inner as $crate::Streamable>::root(node)
        }

        fn missing<'view>() -> ::core::option::Option<Self::View<'view>> {
            <$inner as $crate::Streamable>::missing()
        }

        fn claims(key: &str) -> bool {
            <$inner as $crate::Streamable>::claims(key)
        }

        fn flattened(
            object: $crate::Node<'_>,
            others: $crate::__private::Claims,
        ) -> ::core::option::Option<Self::View<'_>> {
            <$inner as $crate::Streamable>::flattened(object, others)
        }
    };
}

macro_rules! texts {
    ($($type:ty),*) => {$(
        impl Streamable for $type {
            type View<'a> = &'a str;
            __root_is_field!();

            #[inline]
            fn view(node: Node<'_>) -> Option<&str> {
                node.as_str()
            }
        }
    )*};
}

texts!(String, str, Cow<'_, str>);

macro_rules! wholes {
    ($($type:ty),*) => {$(
        impl Streamable for $type {
            type View<'a> = Self;
            __root_is_field!();

            #[inline]
            fn view(node: Node<'_>) -> Option<Self> {
                whole(node)
            }
        }
    )*};
}

wholes!(
    (),
    bool,
    char,
    f32,
    f64,
    i8,
    i16,
    i32,
    i64,
    i128,
    isize,
    u8,
    u16,
    u32,
    u64,
    u128,
    usize
);

#[cfg(feature = "schema")]
impl Streamable for serde_json::Value {
    type View<'a> = Node<'a>;
    __root_is_field!();

    fn view(node: Node<'_>) -> Option<Node<'_>> {
        Some(node)
    }
}

impl<T: Streamable> Streamable for Option<T> {
    type View<'a> = Option<T::View<'a>>;
    __root_is_field!();

    #[inline]
    fn view(node: Node<'_>) -> Option<Self::View<'_>> {
        if node.is_null() {
            Some(None)
        } else {
            T::view(node).map(Some)
        }
    }

    fn missing<'a>() -> Option<Self::View<'a>> {
        Some(None)
    }

    fn claims(key: &str) -> bool {
        T::claims(key)
    }
}

macro_rules! pointers {
    ($($pointer:ident),*) => {$(
        impl<T: Streamable + ?Sized> Streamable for $pointer<T> {
            __forward_streamable!(T);
        }
    )*};
}

pointers!(Box, Rc, Arc);

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Streamable, $($rest: Streamable),*> Streamable for ($first, $($rest,)*) {
            type View<'a> = (Field<$first::View<'a>>, $(Field<$rest::View<'a>>,)*);
            __root_is_field!();

            fn view(node: Node<'_>) -> Option<Self::View<'_>> {
                let mut items = node.children();
                (node.kind() == Kind::Array)
                    .then(|| (Field::read(items.next(), $first::view), $(Field::read(items.next(), $rest::view),)*))
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L);
