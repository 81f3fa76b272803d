//! What a schema lets stand in each place, in a form that is quick to follow.
//!
//! A shape may allow more than its schema does, never less. It steers coercion and watching, and
//! jsonschema gives every refusal.

use serde_json::Value;

use super::exact::{Exact, Remainder};
use super::spelling::{Index, Spelling, only};
use crate::problem::JsonType;
use crate::value::{Kind, Node};

/// An index into a schema's shapes.
pub(super) type ShapeId = u32;
/// The shape that allows anything.
pub(super) const ANY: ShapeId = 0;

/// A set of JSON types.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub(super) struct Types(u8);

impl Types {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(0x7F);
    /// Numbers that are not whole. [`Kind::Number`] alone stands for the integers.
    pub const FRACTION: Self = Self(0x40);

    #[inline]
    pub const fn of(kind: Kind) -> Self {
        Self(1 << kind as u8)
    }

    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "null" => Self::of(Kind::Null),
            "boolean" => Self::of(Kind::Bool),
            "integer" => Self::of(Kind::Number),
            "number" => Self::of(Kind::Number).or(Self::FRACTION),
            "string" => Self::of(Kind::String),
            "array" => Self::of(Kind::Array),
            "object" => Self::of(Kind::Object),
            _ => return None,
        })
    }

    /// The types that the value of a `type` keyword allows.
    pub fn listed(names: &Value) -> Self {
        let names = names
            .as_array()
            .map_or(std::slice::from_ref(names), Vec::as_slice);
        names
            .iter()
            .map(|name| name.as_str().and_then(Self::named).unwrap_or(Self::ALL))
            .fold(Self::NONE, Self::or)
    }

    pub fn names(self) -> Vec<JsonType> {
        let number = if self.overlaps(Self::FRACTION) {
            JsonType::Number
        } else {
            JsonType::Integer
        };
        let all = [
            (Kind::Bool, JsonType::Boolean),
            (Kind::Number, number),
            (Kind::String, JsonType::String),
            (Kind::Array, JsonType::Array),
            (Kind::Object, JsonType::Object),
            (Kind::Null, JsonType::Null),
        ];
        all.into_iter()
            .filter_map(|(kind, name)| self.has(kind).then_some(name))
            .collect()
    }

    /// The narrowest type of a value in the sense of `type`, as far as telling it is cheap.
    #[inline]
    pub fn of_node(node: Node<'_>) -> Self {
        match node.as_number() {
            Some(number) if !number.is_plain_integer() => Self::FRACTION,
            _ => Self::of(node.kind()),
        }
    }

    pub const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    #[inline]
    pub fn has(self, kind: Kind) -> bool {
        self.overlaps(Self::of(kind))
    }

    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether the node is of one of these types as it is written.
    #[inline]
    pub fn hold(self, node: Node<'_>) -> bool {
        self.has(node.kind())
            && (self.overlaps(Self::FRACTION) || self.overlaps(Self::of_node(node)))
    }
}

/// Everything that may stand in one place.
#[derive(Default)]
pub(super) struct ValueShape {
    /// The subschemas that all apply here, as indexes into the schema's locations.
    pub sources: Vec<usize>,
    pub branches: Vec<Branch>,
    /// The types that some branch allows.
    pub types: Types,
    /// The types that some branch allows beyond a list of members.
    pub open_types: Types,
    /// The scalar types of which any value is valid.
    pub free_types: Types,
    /// The strings among the branches' members, sorted.
    pub names: Vec<(String, Spelling)>,
    /// Only some strings are valid, and the schema names numbers or booleans as the alternative.
    pub rereads_strings: bool,
    /// The most characters that a string beyond the members may have.
    pub max_length: usize,
    /// Objects here are records: all their meaning lies in declared properties.
    pub is_record: bool,
    /// Only where several branches take objects.
    pub union: Option<ObjectUnion>,
    pub exact: Exact,
}

/// What leads from an object to the branches that it may be meant for, however many there are.
pub(super) struct ObjectUnion {
    /// The branches that declare each key.
    pub by_key: Index<usize>,
    /// The branches that require no key, so that any object may fit them.
    pub lenient: Vec<usize>,
    /// A key that every branch limits to some strings, and the branches that take each string.
    pub tag: Option<(String, Index<usize>)>,
}

/// One way through a place's unions, with its `$ref`s and `allOf`s merged.
pub(super) struct Branch {
    pub types: Types,
    /// From `enum` and `const`.
    pub members: Option<Vec<Value>>,
    pub properties: Vec<Property>,
    /// Indexes into `properties`, by name.
    pub by_name: Vec<usize>,
    /// One bit for each required property among the first 64.
    pub required: u64,
    pub extra: Extra,
    pub prefix: Vec<ShapeId>,
    pub items: ShapeId,
    pub max_length: usize,
    pub max_items: usize,
    pub max_properties: usize,
    /// The types that some keyword beyond the fields above restricts.
    pub restricted: Types,
    pub format: Option<String>,
    /// It takes a number, or a string of a pattern, as the decimal types do.
    pub is_decimal: bool,
    pub remainder: Remainder,
}

pub(super) struct Property {
    pub name: String,
    /// That of its name, then those of its aliases.
    pub spellings: Vec<Spelling>,
    pub shape: ShapeId,
    pub required: bool,
}

impl Property {
    /// False only if no key that starts with `prefix` is this property.
    #[inline]
    pub fn may_start_with(&self, prefix: &str) -> bool {
        self.spellings
            .iter()
            .any(|spelling| spelling.may_start_with(prefix))
    }
}

/// What an undeclared key may hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extra {
    /// The schema does not say.
    Ignored,
    Forbidden,
    /// It is data, as in a map.
    Data(ShapeId),
}

impl ValueShape {
    #[inline]
    pub fn branches_for(&self, kind: Kind) -> impl Iterator<Item = &Branch> + Clone {
        self.branches
            .iter()
            .filter(move |branch| branch.types.has(kind))
    }

    #[inline]
    pub fn has_name(&self, text: &str) -> bool {
        is_among(text, &self.names, |(name, _)| name)
    }

    /// Whether only some listed strings stand here.
    pub fn is_only_names(&self) -> bool {
        self.types == Types::of(Kind::String) && self.open_types == Types::NONE
    }

    /// The members that `text` is a spelling of.
    pub fn names_like<'s>(&'s self, text: &str) -> impl Iterator<Item = &'s str> {
        let spelling = (!self.names.is_empty()).then(|| Spelling::of(text));
        let alike = move |(_, own): &&(String, Spelling)| {
            spelling
                .as_ref()
                .is_some_and(|spelling| own.matches(spelling))
        };
        self.names
            .iter()
            .filter(alike)
            .map(|(name, _)| name.as_str())
    }

    /// Whether an object here has a property `key`, in any spelling.
    pub fn declares(&self, key: &str) -> bool {
        let mut branches = self.branches_for(Kind::Object);
        match (branches.next(), &self.union) {
            (Some(first), _) if first.declares(key) => true,
            (_, Some(union)) => union
                .by_key
                .find(key)
                .any(|&index| self.branches[index].declares(key)),
            _ => false,
        }
    }

    /// The branches that the tag or the keys of `node` may point to.
    pub fn branches_near(&self, node: Node<'_>) -> Vec<&Branch> {
        let Some(union) = self.union.as_ref().filter(|_| node.kind() == Kind::Object) else {
            return self.branches_for(node.kind()).collect();
        };
        let tag = union
            .tag
            .as_ref()
            .and_then(|(key, by_name)| Some((node.get(key)?.as_str()?, by_name)));
        let mut near: Vec<usize> = match tag {
            Some((name, by_name)) => by_name.find(name).copied().collect(),
            None if self.is_record && !node.is_empty() => node
                .members()
                .flat_map(|(key, _)| union.by_key.find(key))
                .chain(&union.lenient)
                .copied()
                .collect(),
            None => return self.branches_for(Kind::Object).collect(),
        };
        near.sort_unstable();
        near.dedup();
        near.into_iter()
            .map(|index| &self.branches[index])
            .collect()
    }

    /// Whether `node` is an object with members, none of which a record here has.
    #[inline]
    pub fn is_unrelated(&self, node: Node<'_>) -> bool {
        node.kind() == Kind::Object
            && !node.is_empty()
            && self.is_record
            && !node.members().any(|(key, _)| self.declares(key))
    }
}

/// Whether `text` is the `name` of one of `sorted`.
#[inline(always)]
pub(super) fn is_among<T>(text: &str, sorted: &[T], name: impl Fn(&T) -> &str) -> bool {
    const FEW: usize = 8;
    if sorted.len() <= FEW {
        let is_it = |item| is_same_key(name(item).as_bytes(), text.as_bytes());
        return sorted.iter().any(is_it);
    }
    sorted.binary_search_by(|item| name(item).cmp(text)).is_ok()
}

/// `a == b`. Most keys are so short that a call of `memcmp` takes longer than comparing both ends.
#[inline(always)]
fn is_same_key(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len()
        && match a.len() {
            2..4 => a.first_chunk::<2>() == b.first_chunk() && a.last() == b.last(),
            4..=8 => {
                a.first_chunk::<4>() == b.first_chunk() && a.last_chunk::<4>() == b.last_chunk()
            }
            9..=16 => {
                a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk()
            }
            _ => a == b,
        }
}

impl Branch {
    /// The index of the property named exactly `key`. Models keep the schema's order, so `hint` is tried first.
    #[inline(always)]
    pub fn find(&self, key: &[u8], hint: usize) -> Option<usize> {
        match self.properties.get(hint) {
            Some(property) if is_same_key(property.name.as_bytes(), key) => Some(hint),
            _ => self.search(key),
        }
    }

    #[inline(never)]
    fn search(&self, key: &[u8]) -> Option<usize> {
        let found = self
            .by_name
            .binary_search_by(|&index| self.properties[index].name.as_bytes().cmp(key));
        found.ok().map(|at| self.by_name[at])
    }

    /// The index of the one property that `key` is another spelling of. In a map, a key is taken
    /// for a property only if that property must be there.
    pub fn find_respelled(&self, key: &str) -> Option<usize> {
        // Most undeclared keys are ruled out without working out their spelling.
        if !self
            .properties
            .iter()
            .any(|property| property.may_start_with(key))
        {
            return None;
        }
        let spelling = Spelling::of(key);
        let index = only((0..self.properties.len()).filter(|&index| {
            self.properties[index]
                .spellings
                .iter()
                .any(|own| own.matches(&spelling))
        }))?;
        Some(index).filter(|&index| {
            self.properties[index].required || !matches!(self.extra, Extra::Data(_))
        })
    }

    pub fn declares(&self, key: &str) -> bool {
        self.find(key.as_bytes(), 0)
            .or_else(|| self.find_respelled(key))
            .is_some()
    }

    #[inline]
    pub fn item(&self, index: usize) -> ShapeId {
        self.prefix.get(index).copied().unwrap_or(self.items)
    }

    /// The shape of the member whose key is exactly `key`.
    pub fn member(&self, key: &str) -> ShapeId {
        self.find(key.as_bytes(), 0)
            .map_or(self.extra_shape(), |index| self.properties[index].shape)
    }

    pub fn shape_of(&self, child: Node<'_>) -> ShapeId {
        child
            .key()
            .map_or_else(|| self.item(child.rank() - 1), |key| self.member(key))
    }

    /// Whether this is an object whose one key is the name of a variant, as serde tags an enum.
    pub fn is_keyed_variant(&self) -> bool {
        matches!(&self.properties[..], [only] if only.required) && self.extra == Extra::Forbidden
    }

    pub fn extra_shape(&self) -> ShapeId {
        match self.extra {
            Extra::Data(shape) => shape,
            _ => ANY,
        }
    }
}
