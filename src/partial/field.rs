//! How far one value of a view has got.

use std::fmt;
use std::marker::PhantomData;

use super::Streamable;
use crate::value::Node;

/// One value of a typed view. Within a revision it only moves forward through these states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field<V> {
    /// Nothing usable has come. This is not `null`, which is `Done(None)`.
    Pending,
    /// A string or container that is still growing.
    Streaming(V),
    /// The whole value.
    Done(V),
}

impl<V> Field<V> {
    /// The value so far, whole or not.
    #[inline]
    pub fn get(self) -> Option<V> {
        match self {
            Field::Pending => None,
            Field::Streaming(value) | Field::Done(value) => Some(value),
        }
    }

    /// The value, once it is whole.
    #[inline]
    pub fn done(self) -> Option<V> {
        if let Field::Done(value) = self {
            Some(value)
        } else {
            None
        }
    }

    /// Whether nothing usable has come.
    pub fn is_pending(&self) -> bool {
        matches!(self, Field::Pending)
    }

    /// Whether the value has started and is still growing.
    pub fn is_streaming(&self) -> bool {
        matches!(self, Field::Streaming(_))
    }

    /// Whether the value is whole.
    pub fn is_done(&self) -> bool {
        matches!(self, Field::Done(_))
    }

    /// Changes the value and keeps the state.
    #[inline]
    pub fn map<W>(self, change: impl FnOnce(V) -> W) -> Field<W> {
        match self {
            Field::Pending => Field::Pending,
            Field::Streaming(value) => Field::Streaming(change(value)),
            Field::Done(value) => Field::Done(change(value)),
        }
    }

    /// Steps into a nested view: `movie.director().and_then(|person| person.name())`.
    #[inline]
    pub fn and_then<W>(self, step: impl FnOnce(V) -> Field<W>) -> Field<W> {
        self.get().map_or(Field::Pending, step)
    }

    /// The state of `node`, with the view that `read` makes of it.
    #[inline]
    pub(super) fn read<'a>(
        node: Option<Node<'a>>,
        read: impl FnOnce(Node<'a>) -> Option<V>,
    ) -> Self {
        match node.and_then(|node| Some((node.is_done(), read(node)?))) {
            None => Field::Pending,
            Some((false, view)) => Field::Streaming(view),
            Some((true, view)) => Field::Done(view),
        }
    }
}

/// The view of a field that has `#[serde(default)]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OrDefault<V, T> {
    /// What the model wrote.
    Given(V),
    /// The object closed without the field, so the final value will have this.
    Default(T),
}

impl<V, T> OrDefault<V, T> {
    /// What the model wrote, if it wrote the field.
    pub fn given(self) -> Option<V> {
        if let OrDefault::Given(view) = self {
            Some(view)
        } else {
            None
        }
    }
}

/// The boxed content of an enum's variant, which is read on demand so that the enum can hold itself.
pub struct Lazy<'a, T> {
    node: Option<Node<'a>>,
    of: PhantomData<fn() -> T>,
}

impl<'a, T: Streamable> Lazy<'a, T> {
    #[doc(hidden)]
    pub fn new(node: Option<Node<'a>>) -> Self {
        Self {
            node,
            of: PhantomData,
        }
    }

    /// The content's view.
    pub fn get(self) -> Field<T::View<'a>> {
        Field::read(self.node, T::view)
    }
}

impl<T> Clone for Lazy<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Lazy<'_, T> {}

impl<T> fmt::Debug for Lazy<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        super::support::debug(self.node, f)
    }
}
