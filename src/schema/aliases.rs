//! Learning a type's `#[serde(alias)]` names, which its schema does not have.
//!
//! serde hands a deserializer every name of a struct or an enum, aliases included. So a [`Probe`]
//! leads the type to one place, offers it one name, and notes which field that is. It cannot see
//! into what serde buffers first: flattened fields, and enums with a tag inside or none.

use std::cell::Cell;
use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::de::value::Error;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Error as _, Visitor};

use super::ROOT;
use super::shape::{ANY, Extra, ValueShape};
use super::spelling::Spelling;
use crate::value::{Key, Kind};

/// Adds each alias of `T` as a spelling of its key or member.
pub(super) fn add<T: DeserializeOwned>(shapes: &mut [ValueShape]) {
    let (mut pending, mut seen) = (vec![(ROOT, Vec::new())], HashSet::from([ANY]));
    while let Some((id, path)) = pending.pop() {
        let shape = &mut shapes[id as usize];
        let may_have_names = !shape.names.is_empty()
            || shape.open_types.has(Kind::Object)
            || shape.open_types.has(Kind::Array);
        if !may_have_names || !seen.insert(id) {
            continue;
        }
        for (alias, name) in aliases::<T>(&path, shape) {
            let properties = shape
                .branches
                .iter_mut()
                .flat_map(|branch| &mut branch.properties);
            properties
                .filter(|property| property.name == name)
                .for_each(|property| property.spellings.push(Spelling::of(alias)));
            if let Some(index) = shape.names.iter().position(|(member, _)| member == name) {
                shape
                    .names
                    .insert(index, (name.into(), Spelling::of(alias)));
            }
        }
        let below = |step| [&path[..], &[step]].concat();
        for branch in &shape.branches {
            pending.extend(
                branch
                    .properties
                    .iter()
                    .map(|property| (property.shape, below(Step::Key(property.name.clone())))),
            );
            pending.push((branch.item(0), below(Step::FirstItem)));
            if let Extra::Data(values) = branch.extra {
                pending.push((values, below(Step::Key("1".into()))));
            }
        }
    }
}

/// Each alias at `path`, with the name that `shape` knows it by.
fn aliases<T: DeserializeOwned>(
    path: &[Step],
    shape: &ValueShape,
) -> Vec<(&'static str, &'static str)> {
    let probe = |name| {
        let found = Cell::new(Found::default());
        // The probe always fails, and a `Deserialize` that was written by hand may unwrap that.
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            T::deserialize(Probe {
                path,
                name,
                found: &found,
            })
            .is_ok()
        }));
        found.get()
    };
    let is_declared = |name: &&str| {
        shape.has_name(name)
            || shape
                .branches
                .iter()
                .any(|branch| branch.find(name.as_bytes(), 0).is_some())
    };
    let (declared, others): (Vec<_>, Vec<_>) =
        probe("").names.iter().copied().partition(is_declared);
    if others.is_empty() {
        return Vec::new();
    }
    let declared: Vec<_> = declared
        .into_iter()
        .filter_map(|name| Some((probe(name).field?, name)))
        .collect();
    let own_name = |alias| {
        probe(alias)
            .field
            .and_then(|field| declared.iter().find(|(other, _)| *other == field))
    };
    others
        .into_iter()
        .filter_map(|alias| Some((alias, own_name(alias)?.1)))
        .collect()
}

#[derive(Clone)]
enum Step {
    Key(String),
    FirstItem,
}

#[derive(Clone, Copy, Default)]
struct Found {
    names: &'static [&'static str],
    /// The same for two names exactly when they are of one field or variant.
    field: Option<u64>,
}

#[derive(Clone, Copy)]
struct Probe<'a> {
    path: &'a [Step],
    /// The name to offer at the end of the path.
    name: &'a str,
    found: &'a Cell<Found>,
}

fn stop<T>() -> Result<T, Error> {
    Err(Error::custom("this is only a probe"))
}

impl<'a> Probe<'a> {
    fn note_names(self, names: &'static [&'static str]) -> Self {
        if self.path.is_empty() {
            self.found.set(Found { names, field: None });
        }
        self
    }

    fn key<'de, K: DeserializeSeed<'de>>(self, seed: K) -> Result<K::Value, Error>
    where
        'a: 'de,
    {
        let name = match self.path {
            [Step::Key(key), ..] => key,
            [] => self.name,
            _ => return stop(),
        };
        let field = seed.deserialize(Key(name)).map_err(Error::custom)?;
        if !self.path.is_empty() {
            return Ok(field);
        }
        // serde's derive reads a name into an enum with a variant for each field.
        let hash =
            BuildHasherDefault::<DefaultHasher>::default().hash_one(std::mem::discriminant(&field));
        self.found.set(Found {
            field: Some(hash),
            ..self.found.get()
        });
        stop()
    }

    fn inner(self) -> Self {
        Self {
            path: self.path.get(1..).unwrap_or_default(),
            ..self
        }
    }
}

impl<'de> Deserializer<'de> for Probe<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        stop()
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if matches!(self.path, [Step::FirstItem, ..]) {
            visitor.visit_seq(self)
        } else {
            stop()
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.path.is_empty() {
            stop()
        } else {
            visitor.visit_map(self)
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_map(self.note_names(fields))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(self.note_names(variants))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        unit unit_struct tuple_struct identifier ignored_any
    }
}

impl<'de> de::SeqAccess<'de> for Probe<'de> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Error> {
        seed.deserialize(self.inner()).and(stop())
    }
}

impl<'de> de::MapAccess<'de> for Probe<'de> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        self.key(seed).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        seed.deserialize(self.inner()).and(stop())
    }
}

impl<'de> de::EnumAccess<'de> for Probe<'de> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<K: DeserializeSeed<'de>>(self, seed: K) -> Result<(K::Value, Self), Error> {
        Ok((self.key(seed)?, self.inner()))
    }
}

impl<'de> de::VariantAccess<'de> for Probe<'de> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        stop()
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value, Error> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_seq(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_struct("", fields, visitor)
    }
}
