//! A call's arguments, which Vertex sends piece by piece.

use std::fmt;

use super::json::{field, text};
use crate::value::{Kind, Node, Quoted};

/// Unlike a `serde_json::Value`, it keeps every digit of a number.
#[derive(Default)]
pub(super) enum Argument {
    #[default]
    Null,
    /// The JSON of a number or a boolean.
    Literal(String),
    String(String),
    List(Vec<Argument>),
    Object(Vec<(String, Argument)>),
}

impl Argument {
    /// Puts a piece where its path, such as `$.stops[0].name`, says.
    pub fn set(&mut self, piece: Node<'_>) -> Option<()> {
        const MAX_DEPTH: usize = 128;
        let (mut place, mut path) = (self, text(piece, "jsonPath")?.strip_prefix('$')?);
        for _ in 0..MAX_DEPTH {
            let key;
            if let Some(rest) = path.strip_prefix('.') {
                (key, path) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
            } else if let Some(quote) = ["['", "[\""]
                .into_iter()
                .find(|quote| path.starts_with(quote))
            {
                (key, path) = path[2..].split_once(&format!("{}]", &quote[1..]))?;
            } else if let Some((index, rest)) =
                path.strip_prefix('[').and_then(|rest| rest.split_once(']'))
            {
                (place, path) = (place.item(index.parse().ok()?)?, rest);
                continue;
            } else {
                break;
            }
            place = place.member(key)?;
        }
        match (
            place,
            ["stringValue", "numberValue", "boolValue"]
                .iter()
                .find_map(|key| field(piece, key)),
        ) {
            (Self::String(earlier), Some(more)) => earlier.push_str(more.as_str()?),
            (place, Some(value)) if value.kind() == Kind::String => {
                *place = Self::String(value.text().into())
            }
            (place, Some(value)) => *place = Self::Literal(value.to_string()),
            (_, None) => {}
        }
        path.is_empty().then_some(())
    }

    fn item(&mut self, index: usize) -> Option<&mut Self> {
        if let Self::Null = self {
            *self = Self::List(Vec::new());
        }
        let Self::List(items) = self else { return None };
        items.extend((index == items.len()).then(Self::default));
        items.get_mut(index)
    }

    fn member(&mut self, key: &str) -> Option<&mut Self> {
        const RECENT: usize = 64;
        if let Self::Null = self {
            *self = Self::Object(Vec::new());
        }
        let Self::Object(members) = self else {
            return None;
        };
        // Pieces come in order, so only a recent key can go on. An older one is a repeated key.
        let recent = members
            .iter()
            .rev()
            .take(RECENT)
            .position(|(known, _)| known == key);
        members.extend(recent.is_none().then(|| (key.into(), Self::Null)));
        members
            .iter_mut()
            .nth_back(recent.unwrap_or(0))
            .map(|(_, value)| value)
    }
}

impl fmt::Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comma = |index: usize| if index == 0 { "" } else { "," };
        match self {
            Self::Null => f.write_str("null"),
            Self::Literal(json) => f.write_str(json),
            Self::String(text) => Quoted(text).fmt(f),
            Self::List(items) => {
                f.write_str("[")?;
                items
                    .iter()
                    .enumerate()
                    .try_for_each(|(index, item)| write!(f, "{}{item}", comma(index)))?;
                f.write_str("]")
            }
            Self::Object(members) => {
                f.write_str("{")?;
                for (index, (key, value)) in members.iter().enumerate() {
                    write!(f, "{}{}:{value}", comma(index), Quoted(key))?;
                }
                f.write_str("}")
            }
        }
    }
}
