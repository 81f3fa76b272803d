//! Any serde type, straight from the tape.

use std::fmt;

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer, Error as _, Unexpected, Visitor};

use super::write::Primitive;
use super::{Children, Kind, Node};

/// A value does not fit the Rust type that was asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeserializeError(Box<(String, Option<String>)>);

impl DeserializeError {
    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.0.0
    }

    /// A JSON Pointer to the value.
    pub fn path(&self) -> &str {
        self.0.1.as_deref().unwrap_or_default()
    }

    /// Errors travel outwards, so the first place given is the exact one.
    #[cold]
    pub(super) fn at(mut self, node: Node<'_>) -> Self {
        self.0.1.get_or_insert_with(|| node.path());
        self
    }
}

impl fmt::Display for DeserializeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path() {
            "" => f.write_str(self.message()),
            path => write!(f, "{} at {path}", self.message()),
        }
    }
}

impl std::error::Error for DeserializeError {}

impl de::Error for DeserializeError {
    #[cold]
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self(Box::new((message.to_string(), None)))
    }
}

type Result<T> = std::result::Result<T, DeserializeError>;

/// Reads a number as exactly the type asked for, or says why it does not fit.
macro_rules! numbers {
    ($($method:ident $visit:ident $type:ty,)*) => {$(
        #[inline]
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
            let Some(digits) = self.digits() else { return self.deserialize_any(visitor) };
            match digits.parse::<$type>() {
                Ok(number) if (<$type>::MIN..=<$type>::MAX).contains(&number) => visitor.$visit(number),
                _ => Err(DeserializeError::custom(format_args!(
                    "{digits:.40} does not fit {}, which goes from {:?} to {:?}",
                    stringify!($type), <$type>::MIN, <$type>::MAX
                ))),
            }
        }
    )*};
}

macro_rules! every_number {
    () => {
        numbers! {
            deserialize_i8 visit_i8 i8, deserialize_i16 visit_i16 i16, deserialize_i32 visit_i32 i32,
            deserialize_i64 visit_i64 i64, deserialize_i128 visit_i128 i128,
            deserialize_u8 visit_u8 u8, deserialize_u16 visit_u16 u16, deserialize_u32 visit_u32 u32,
            deserialize_u64 visit_u64 u64, deserialize_u128 visit_u128 u128,
            deserialize_f32 visit_f32 f32, deserialize_f64 visit_f64 f64,
        }
    };
}

impl<'a> Node<'a> {
    #[inline]
    fn digits(self) -> Option<&'a str> {
        self.as_number().map(|number| number.as_str())
    }
}

impl<'a> Deserializer<'a> for Node<'a> {
    type Error = DeserializeError;

    #[inline]
    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.kind() {
            Kind::Null => visitor.visit_unit(),
            Kind::Bool => visitor.visit_bool(self.as_bool() == Some(true)),
            Kind::Number => match super::Number::new(self.text())
                .to_primitive()
                .map_err(DeserializeError::custom)?
            {
                Primitive::Unsigned(number) => visitor.visit_u64(number),
                Primitive::Negative(number) => visitor.visit_i64(number),
                Primitive::Float(number) => visitor.visit_f64(number),
            },
            Kind::String => visitor.visit_borrowed_str(self.text()),
            Kind::Array => {
                let mut items = Access::new(self);
                let value = visitor.visit_seq(&mut items)?;
                match items.children.next() {
                    None => Ok(value),
                    Some(_) => Err(DeserializeError::invalid_length(self.len(), &"fewer items")),
                }
            }
            Kind::Object => visitor.visit_map(Access::new(self)),
        }
    }

    every_number!();

    #[inline]
    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        if self.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match (self.as_str(), self.members().next()) {
            (Some(name), _) => visitor.visit_enum(BorrowedStrDeserializer::new(name)),
            (_, Some(_)) if self.len() == 1 => {
                visitor.visit_enum(de::value::MapAccessDeserializer::new(Access::new(self)))
            }
            _ => Err(DeserializeError::invalid_type(
                Unexpected::Other("value"),
                &"a string, or an object with one key",
            )),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>>
        bool char str string bytes byte_buf unit unit_struct seq tuple tuple_struct map struct identifier
    }
}

/// Walks a container for a visitor.
struct Access<'a> {
    children: Children<'a>,
    /// The container at first, then the member whose key was read last.
    current: Node<'a>,
    container: Node<'a>,
}

impl<'a> Access<'a> {
    #[inline]
    fn new(container: Node<'a>) -> Self {
        Self {
            children: container.children(),
            current: container,
            container,
        }
    }
}

impl<'a> de::SeqAccess<'a> for Access<'a> {
    type Error = DeserializeError;

    #[inline]
    fn next_element_seed<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        self.children
            .next()
            .map(|item| seed.deserialize(item).map_err(|error| error.at(item)))
            .transpose()
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.container.len())
    }
}

impl<'a> de::MapAccess<'a> for Access<'a> {
    type Error = DeserializeError;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        let Some(member) = self.children.next() else {
            return Ok(None);
        };
        self.current = member;
        seed.deserialize(Key(member.key_text()))
            .map(Some)
            .map_err(|error| error.at(member))
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value> {
        seed.deserialize(self.current)
            .map_err(|error| error.at(self.current))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.container.len())
    }
}

/// A key, which may stand for a number, a boolean or an enum member.
#[derive(Clone, Copy)]
pub(crate) struct Key<'a>(pub &'a str);

impl<'a> Key<'a> {
    /// Only JSON's own spelling: `01` and `+1` would overwrite the entry for `1`.
    fn digits(self) -> Option<&'a str> {
        let unsigned = self.0.strip_prefix('-').unwrap_or(self.0).as_bytes();
        matches!(unsigned, [b'1'..=b'9', ..] | [b'0'] | [b'0', b'.', ..])
            .then_some(self.0)
            .filter(|&text| text != "-0")
    }
}

impl<'a> Deserializer<'a> for Key<'a> {
    type Error = DeserializeError;

    #[inline]
    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_borrowed_str(self.0)
    }

    every_number!();

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.0.parse() {
            Ok(flag) => visitor.visit_bool(flag),
            Err(_) => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_enum(BorrowedStrDeserializer::new(self.0))
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>>
        char str string bytes byte_buf unit unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}
