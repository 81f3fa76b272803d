//! Views of lists and maps.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, LinkedList, VecDeque};
use std::fmt;
use std::marker::PhantomData;

use super::support::{Claims, debug, of_kind};
use super::{Field, Streamable};
use crate::value::{Key, Kind, Node};

/// The items of a list, so far.
pub struct ListView<'a, T> {
    list: Option<Node<'a>>,
    of: PhantomData<fn() -> T>,
}

/// A list that has not started.
impl<T> Default for ListView<'_, T> {
    fn default() -> Self {
        Self {
            list: None,
            of: PhantomData,
        }
    }
}

impl<'a, T: Streamable> ListView<'a, T> {
    /// How many items have started. Costs O(depth).
    #[inline]
    pub fn len(self) -> usize {
        self.list.map_or(0, Node::len)
    }

    /// Whether no item has started.
    pub fn is_empty(self) -> bool {
        self.list.is_none_or(Node::is_empty)
    }

    /// Whether the list has closed.
    pub fn is_done(self) -> bool {
        self.list.is_some_and(Node::is_done)
    }

    /// The item at `index`. Costs O(log items).
    #[inline]
    pub fn get(self, index: usize) -> Field<T::View<'a>> {
        Field::read(self.list.and_then(|list| list.at(index)), T::view)
    }

    /// The newest item. Costs O(depth).
    #[inline]
    pub fn last(self) -> Field<T::View<'a>> {
        Field::read(self.list.and_then(Node::last), T::view)
    }

    /// Every item that has started, in order.
    pub fn iter(self) -> impl Iterator<Item = Field<T::View<'a>>> {
        self.list
            .into_iter()
            .flat_map(Node::children)
            .map(|item| Field::read(Some(item), T::view))
    }

    /// The items that are new or other than in `earlier`, each with its index. Drawing these, and
    /// cutting the table to [`len`](ListView::len), brings it up to date.
    ///
    /// While the list only grows, this costs what it gives. After a mend or a retry it compares every item, once.
    #[inline]
    pub fn changed_since(
        self,
        earlier: ListView<'_, T>,
    ) -> impl Iterator<Item = (usize, Field<T::View<'a>>)> {
        let items = self
            .list
            .into_iter()
            .flat_map(move |list| changed_items(list, earlier.list));
        items.map(|item| (item.rank() - 1, Field::read(Some(item), T::view)))
    }
}

#[inline]
fn changed_items<'a>(list: Node<'a>, earlier: Option<Node<'_>>) -> impl Iterator<Item = Node<'a>> {
    let (items, mut old) = match earlier {
        Some(earlier) if list.continues(earlier) => {
            let first = match earlier.last() {
                Some(last) if list.at_index(last.index()).has_grown_since(last) => last.index(),
                _ => earlier.end(),
            };
            (list.children_from(first), None)
        }
        _ => (list.children(), earlier.map(Node::children)),
    };
    let is_same =
        |old: Node<'_>, new: Node<'_>| old.is_done() && new.is_done() && old.is_written_as(new);
    items.filter(move |&new| {
        !old.as_mut()
            .and_then(Iterator::next)
            .is_some_and(|old| is_same(old, new))
    })
}

/// The entries of a map, so far. Keys appear whole.
pub struct MapView<'a, K, V> {
    object: Option<Node<'a>>,
    /// The keys that belong to other fields, where the map is flattened.
    others: Option<Claims>,
    of: PhantomData<fn() -> (K, V)>,
}

impl<'a, K, V: Streamable> MapView<'a, K, V> {
    fn is_own(self, key: &str) -> bool {
        self.others.is_none_or(|claims| !claims(key))
    }

    /// How many entries have started.
    pub fn len(self) -> usize {
        if self.others.is_none() {
            self.object.map_or(0, Node::len)
        } else {
            self.iter().count()
        }
    }

    /// Whether no entry has started.
    pub fn is_empty(self) -> bool {
        self.iter().next().is_none()
    }

    /// Whether the map has closed.
    pub fn is_done(self) -> bool {
        self.object.is_some_and(Node::is_done)
    }

    /// The value under `key`. Costs O(entries).
    pub fn get(self, key: &str) -> Field<V::View<'a>> {
        Field::read(
            self.object
                .filter(|_| self.is_own(key))
                .and_then(|object| object.get(key)),
            V::view,
        )
    }

    /// The newest entry. Costs O(depth).
    pub fn last(self) -> Option<(&'a str, Field<V::View<'a>>)> {
        let newest = self
            .object?
            .last()
            .filter(|member| self.is_own(member.key_text()));
        newest
            .map(|member| (member.key_text(), Field::read(Some(member), V::view)))
            .or_else(|| self.iter().last())
    }

    /// Every entry that has started, in order, with its key as written.
    pub fn iter(self) -> impl Iterator<Item = (&'a str, Field<V::View<'a>>)> {
        let members = self
            .object
            .into_iter()
            .flat_map(Node::members)
            .filter(move |(key, _)| self.is_own(key));
        members.map(|(key, value)| (key, Field::read(Some(value), V::view)))
    }

    /// Like [`MapView::iter`], with each key read as a `K`. An entry whose key is no `K` is left out.
    pub fn entries(self) -> impl Iterator<Item = (K, Field<V::View<'a>>)>
    where
        K: serde::Deserialize<'a>,
    {
        self.iter()
            .filter_map(|(key, value)| Some((K::deserialize(Key(key)).ok()?, value)))
    }
}

macro_rules! handles {
    ($($view:ident<$($parameter:ident),*> . $node:ident;)*) => {$(
        impl<$($parameter),*> Clone for $view<'_, $($parameter),*> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<$($parameter),*> Copy for $view<'_, $($parameter),*> {}

        impl<$($parameter),*> fmt::Debug for $view<'_, $($parameter),*> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                debug(self.$node, f)
            }
        }
    )*};
}

handles! { ListView<T>.list; MapView<K, V>.object; }

macro_rules! lists {
    ($([$($parameters:tt)*] $list:ty;)*) => {$(
        impl<T: Streamable, $($parameters)*> Streamable for $list {
            type View<'a> = ListView<'a, T>;
            type Root<'a> = ListView<'a, T>;

            #[inline]
            fn view(node: Node<'_>) -> Option<ListView<'_, T>> {
                (node.kind() == Kind::Array).then(|| Self::root(Some(node)))
            }

            #[inline]
            fn root(node: Option<Node<'_>>) -> ListView<'_, T> {
                ListView { list: of_kind(node, Kind::Array), of: PhantomData }
            }
        }
    )*};
}

lists! { [] Vec<T>; [] VecDeque<T>; [] LinkedList<T>; [] BTreeSet<T>; [S] HashSet<T, S>; [] [T]; [const N: usize] [T; N]; }

macro_rules! maps {
    ($([$($parameters:tt)*] $map:ty;)*) => {$(
        impl<K, V: Streamable, $($parameters)*> Streamable for $map {
            type View<'a> = MapView<'a, K, V>;
            type Root<'a> = MapView<'a, K, V>;

            #[inline]
            fn view(node: Node<'_>) -> Option<MapView<'_, K, V>> {
                (node.kind() == Kind::Object).then(|| Self::root(Some(node)))
            }

            #[inline]
            fn root(node: Option<Node<'_>>) -> MapView<'_, K, V> {
                MapView { object: of_kind(node, Kind::Object), others: None, of: PhantomData }
            }

            fn flattened(object: Node<'_>, others: Claims) -> Option<MapView<'_, K, V>> {
                Self::view(object).map(|map| MapView { others: Some(others), ..map })
            }
        }
    )*};
}

maps! { [] BTreeMap<K, V>; [S] HashMap<K, V, S>; }
