//! `jsondrip._native`: the core's types for the Python package, which is the public face.

#![deny(unsafe_code)]

mod builder;
mod decimals;
mod errors;
mod extractor;
mod feed;
mod layout;
mod live;
mod objects;
mod parser;
mod report;
mod schema;
mod strings;
mod waiting;

#[pyo3::pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use crate::{
        builder::{Builder, Snapshot},
        errors::Rejected,
        extractor::{Extractor, Part},
        layout::Layout,
        live::Live,
        parser::Parser,
        schema::Schema,
        waiting::{next_woken, park},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

/// The type of every answer. Python values are built from its document instead.
type Unread = serde::de::IgnoredAny;

/// A Python class must be `Sync`, and our streams are only `Send`. Its methods take `&mut self`, so this never locks.
struct Exclusive<T>(std::sync::Mutex<T>);

impl<T> Exclusive<T> {
    fn new(value: T) -> Self {
        Self(value.into())
    }

    #[inline]
    fn get(&mut self) -> &mut T {
        self.0
            .get_mut()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}
