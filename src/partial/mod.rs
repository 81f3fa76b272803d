//! Partial values for live interfaces: typed views, patches and finished items.

mod collections;
mod field;
#[cfg(feature = "schema")]
pub(crate) mod items;
mod patch;
mod streamable;
pub mod support;
mod update;

use std::fmt;
use std::marker::PhantomData;

pub use collections::{ListView, MapView};
pub use field::{Field, Lazy, OrDefault};
pub use patch::Patch;
pub use streamable::Streamable;
pub use update::Update;

use crate::value::Snapshot;

/// A `T` as far as the model has written it.
///
/// It is a [`Snapshot`], with all of that type's methods, that knows what it will become. It has not
/// been validated: only the final answer has.
pub struct Partial<T> {
    snapshot: Snapshot,
    becomes: PhantomData<fn() -> T>,
}

impl<T> Partial<T> {
    /// Reads any snapshot, such as one from a [`Parser`](crate::Parser), as a partial `T`.
    #[inline]
    pub fn new(snapshot: Snapshot) -> Self {
        Self {
            snapshot,
            becomes: PhantomData,
        }
    }

    /// The untyped snapshot.
    pub fn into_snapshot(self) -> Snapshot {
        self.snapshot
    }

    /// A typed view that borrows from the snapshot. See [`Streamable`].
    #[inline]
    pub fn view(&self) -> T::Root<'_>
    where
        T: Streamable,
    {
        T::root(self.snapshot.root())
    }
}

impl<T> std::ops::Deref for Partial<T> {
    type Target = Snapshot;

    #[inline]
    fn deref(&self) -> &Snapshot {
        &self.snapshot
    }
}

impl<T> Clone for Partial<T> {
    fn clone(&self) -> Self {
        Self::new(self.snapshot.clone())
    }
}

impl<T> Default for Partial<T> {
    fn default() -> Self {
        Self::new(Snapshot::default())
    }
}

impl<T> PartialEq for Partial<T> {
    fn eq(&self, other: &Self) -> bool {
        self.snapshot == other.snapshot
    }
}

impl<T> fmt::Display for Partial<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.snapshot, f)
    }
}

impl<T> fmt::Debug for Partial<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<T> serde::Serialize for Partial<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.snapshot.serialize(serializer)
    }
}
