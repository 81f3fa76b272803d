//! Which Python type stands for the JSON in each place. The package works it out from a pydantic type.

use std::sync::Mutex;

use hashbrown::HashMap;
use jsondrip::{Kind, Node};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::strings::Keys;

/// An index into [`Layouts`].
pub type Id = usize;
pub const ANY: Id = 0;
/// A place whose value is not shown.
pub const HIDDEN: Id = 1;

/// How far [`Layouts::score`] looks through lists and unions.
const LOOK_AHEAD: u8 = 6;

pub enum Shape {
    Any,
    Hidden,
    Text,
    Integer,
    Float,
    Boolean,
    /// The members of an enum or a literal, by their JSON.
    Members(HashMap<String, Py<PyAny>>),
    /// A function makes it from its JSON, once that is whole.
    Converted {
        convert: Py<PyAny>,
        decimals: Decimals,
    },
    List {
        prefix: Vec<Id>,
        rest: Id,
    },
    Record(Record),
    Union(Vec<Id>),
    /// An instance that is made from the value of `inner`.
    Made {
        inner: Id,
        maker: Maker,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Decimals {
    None,
    /// The type is `Decimal`.
    Itself,
    /// There is one somewhere in it.
    Inside,
}

pub struct Record {
    /// The attribute and the layout for each key.
    pub fields: HashMap<String, (Py<PyString>, Id)>,
    pub required: Vec<String>,
    /// Every attribute, with `None`.
    pub blank: Py<PyDict>,
    pub rest: Id,
    /// Makes the keys that are no field.
    pub key: Option<Py<PyAny>>,
}

pub enum Maker {
    Function(Py<PyAny>),
    /// A pydantic model with nothing but fields.
    Model(Py<PyAny>),
    /// It makes nothing, but a function of the user's sees the JSON here before pydantic does.
    Intercepted,
}

/// One [`Shape`], on its way into a schema.
#[pyclass(module = "jsondrip._native")]
pub struct Layout(Shape);

#[pymethods]
impl Layout {
    #[staticmethod]
    fn plain(name: &str) -> Self {
        Self(match name {
            "str" => Shape::Text,
            "int" => Shape::Integer,
            "float" => Shape::Float,
            "bool" => Shape::Boolean,
            "none" => Shape::Hidden,
            _ => Shape::Any,
        })
    }

    #[staticmethod]
    fn members(members: Vec<(String, Py<PyAny>)>) -> Self {
        Self(Shape::Members(members.into_iter().collect()))
    }

    #[staticmethod]
    fn converted(convert: Py<PyAny>, is_decimal: bool, has_decimal: bool) -> Self {
        let decimals = match (is_decimal, has_decimal) {
            (true, _) => Decimals::Itself,
            (_, true) => Decimals::Inside,
            _ => Decimals::None,
        };
        Self(Shape::Converted { convert, decimals })
    }

    #[staticmethod]
    fn intercepted(inner: Id) -> Self {
        Self(Shape::Made {
            inner,
            maker: Maker::Intercepted,
        })
    }

    #[staticmethod]
    fn items(prefix: Vec<Id>, rest: Id) -> Self {
        Self(Shape::List { prefix, rest })
    }

    #[staticmethod]
    fn record(
        py: Python<'_>,
        fields: Vec<(String, String, Id)>,
        required: Vec<String>,
        rest: Id,
        key: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let (blank, mut by_key) = (PyDict::new(py), HashMap::new());
        for (key, attribute, id) in fields {
            let attribute = PyString::intern(py, &attribute);
            blank.set_item(&attribute, py.None())?;
            by_key.insert(key, (attribute.unbind(), id));
        }
        Ok(Self(Shape::Record(Record {
            fields: by_key,
            required,
            blank: blank.unbind(),
            rest,
            key,
        })))
    }

    #[staticmethod]
    fn union(choices: Vec<Id>) -> Self {
        Self(Shape::Union(choices))
    }

    #[staticmethod]
    fn made(inner: Id, make: Py<PyAny>) -> Self {
        Self(Shape::Made {
            inner,
            maker: Maker::Function(make),
        })
    }

    #[staticmethod]
    fn model(inner: Id, model: Py<PyAny>) -> Self {
        Self(Shape::Made {
            inner,
            maker: Maker::Model(model),
        })
    }
}

pub struct Layouts {
    shapes: Vec<Shape>,
    pub has_decimals: bool,
    pub keys: Mutex<Keys>,
    /// Makes a number that has a fraction or an exponent, where any value may stand.
    pub parse_float: Option<Py<PyAny>>,
}

/// A place's layout for one value, with its unions decided.
pub struct Resolved {
    pub id: Id,
    /// The [`Shape::Made`]s around it, from the outside in.
    pub makers: Vec<Id>,
    /// A union was decided, which more of the value may overturn.
    pub is_chosen: bool,
}

impl Layouts {
    pub fn new(layouts: Vec<PyRefMut<'_, Layout>>, parse_float: Option<Py<PyAny>>) -> Self {
        let take = |mut layout: PyRefMut<'_, Layout>| std::mem::replace(&mut layout.0, Shape::Any);
        let shapes: Vec<Shape> = layouts.into_iter().map(take).collect();
        let is_decimal = |shape| matches!(shape, &Shape::Converted { decimals, .. } if decimals != Decimals::None);
        Self {
            has_decimals: shapes.iter().any(is_decimal),
            shapes,
            keys: Mutex::default(),
            parse_float,
        }
    }

    #[inline]
    pub fn shape(&self, id: Id) -> &Shape {
        self.shapes.get(id).unwrap_or(&Shape::Any)
    }

    /// The layout of `child`, which is at `index` in a container of the layout `parent`.
    #[inline]
    pub fn of_child(&self, parent: Id, index: usize, child: Node<'_>) -> Id {
        match self.shape(parent) {
            Shape::Any => ANY,
            Shape::List { prefix, rest } => *prefix.get(index).unwrap_or(rest),
            Shape::Record(record) => {
                let field = child.key().and_then(|key| record.fields.get(key));
                field.map_or(record.rest, |&(_, id)| id)
            }
            _ => HIDDEN,
        }
    }

    /// `None` if `node` is not, or not yet, of any type that may stand at `id`.
    #[inline]
    pub fn resolve(&self, mut id: Id, node: Node<'_>) -> Option<Resolved> {
        let (mut makers, mut is_chosen) = (Vec::new(), false);
        // A type may be defined as a union with itself.
        for _ in 0..=self.shapes.len() {
            id = match self.shape(id) {
                Shape::Made { inner, .. } => {
                    makers.push(id);
                    *inner
                }
                Shape::Union(choices) => {
                    is_chosen |= choices.len() > 1;
                    self.choose(choices, node)?
                }
                shape => {
                    return takes(shape, node).then_some(Resolved {
                        id,
                        makers,
                        is_chosen,
                    });
                }
            };
        }
        None
    }

    /// The choice that fits best. While several do, only the end of the value decides.
    pub fn choose(&self, choices: &[Id], node: Node<'_>) -> Option<Id> {
        if let [only] = choices {
            return Some(*only);
        }
        let (mut best, mut is_tied) = (None, false);
        for &id in choices {
            match (self.score(id, node, LOOK_AHEAD), best) {
                (Some(score), Some((most, _))) if score <= most => is_tied |= score == most,
                (Some(score), _) => (best, is_tied) = (Some((score, id)), false),
                (None, _) => {}
            }
        }
        best.filter(|_| !is_tied || node.is_done())
            .map(|(_, id)| id)
    }

    /// How much of `node` speaks for the layout; `None` if anything speaks against it.
    fn score(&self, id: Id, node: Node<'_>, steps: u8) -> Option<usize> {
        let Some(steps) = steps.checked_sub(1) else {
            return Some(0);
        };
        match self.shape(id) {
            Shape::Made { inner, .. } => self.score(*inner, node, steps),
            Shape::Union(choices) => choices
                .iter()
                .filter_map(|&id| self.score(id, node, steps))
                .max(),
            Shape::Members(members) if node.is_done() => member(members, node).map(|_| 3),
            Shape::Members(_) => (node.kind() == Kind::String).then_some(0),
            shape if !takes(shape, node) => None,
            Shape::List { .. } => match node.children().next().filter(|first| !first.is_null()) {
                Some(first) => self.score(self.of_child(id, 0, first), first, steps),
                None => Some(0),
            },
            Shape::Record(record) => self.score_record(record, node, steps),
            Shape::Text | Shape::Integer | Shape::Boolean => Some(2),
            Shape::Float => Some(1),
            _ => Some(0),
        }
    }

    /// Counts the declared keys, and again those whose scalar is of the right type.
    fn score_record(&self, record: &Record, node: Node<'_>, steps: u8) -> Option<usize> {
        let fits =
            |id, value: Node<'_>| is_container(value) || self.score(id, value, steps).is_some();
        self.admits(record, node).then(|| {
            let fields = record.fields_in(node);
            fields
                .map(|(id, value)| 1 + usize::from(fits(id, value)))
                .sum()
        })
    }

    /// False for an object with a wrong tag, or one that has closed without a required key.
    pub fn admits(&self, record: &Record, node: Node<'_>) -> bool {
        let is_wrong_tag = |(id, value): (Id, Node<'_>)| match self.shape(id) {
            Shape::Members(members) => {
                value.is_done() && !value.is_null() && member(members, value).is_none()
            }
            _ => false,
        };
        let lacks_key = || record.required.iter().any(|key| node.get(key).is_none());
        !(record.fields_in(node).any(is_wrong_tag) || (node.is_done() && lacks_key()))
    }
}

impl Record {
    /// The members of `node` that are fields, each with its layout.
    fn fields_in<'a>(&self, node: Node<'a>) -> impl Iterator<Item = (Id, Node<'a>)> {
        /// A value is scored again as it grows, and a map may be long.
        const MOST_KEYS: usize = 64;
        let members = node.members().take(MOST_KEYS);
        members.filter_map(|(key, value)| Some((self.fields.get(key)?.1, value)))
    }
}

pub fn is_container(node: Node<'_>) -> bool {
    matches!(node.kind(), Kind::Array | Kind::Object)
}

pub fn member<'a>(
    members: &'a HashMap<String, Py<PyAny>>,
    node: Node<'_>,
) -> Option<&'a Py<PyAny>> {
    (!is_container(node)).then(|| members.get(&node.to_string()))?
}

/// Whether `node`, as far as it has come, can be shown in this shape.
#[inline]
fn takes(shape: &Shape, node: Node<'_>) -> bool {
    match shape {
        Shape::Any => true,
        Shape::Text => node.kind() == Kind::String,
        Shape::Integer => node.as_number().is_some_and(is_integer),
        Shape::Float => node.kind() == Kind::Number,
        Shape::Boolean => node.kind() == Kind::Bool,
        Shape::Members(_) | Shape::Converted { .. } => node.is_done() && !node.is_null(),
        Shape::List { .. } => node.kind() == Kind::Array,
        Shape::Record(_) => node.kind() == Kind::Object,
        Shape::Hidden | Shape::Union(_) | Shape::Made { .. } => false,
    }
}

#[inline]
pub fn is_integer(number: jsondrip::Number<'_>) -> bool {
    !number
        .as_str()
        .bytes()
        .any(|byte| matches!(byte, b'.' | b'e' | b'E'))
}
