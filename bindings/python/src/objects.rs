//! Making Python objects of whole values.

use jsondrip::{ErrorKind, Kind, Node, Number};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PySet, PyString, PyType};
use pyo3::{IntoPyObjectExt, intern};

use crate::decimals::exact_json;
use crate::errors::of_kind;
use crate::layout::{ANY, HIDDEN, Id, Layouts, Maker, Resolved, Shape, is_integer, member};
use crate::strings::Keys;

pub type Object<'py> = Bound<'py, PyAny>;

pub struct Objects<'a, 'py> {
    pub py: Python<'py>,
    pub layouts: &'a Layouts,
    keys: &'a mut Keys,
}

impl Layouts {
    #[inline]
    pub fn with_objects<'py, R>(
        &self,
        py: Python<'py>,
        work: impl FnOnce(&mut Objects<'_, 'py>) -> R,
    ) -> R {
        // The user's code may run in the middle of this, and with it other threads.
        let (mut shared, mut own) = (self.keys.try_lock(), None::<Box<Keys>>);
        let keys = match &mut shared {
            Ok(keys) => keys,
            Err(_) => &mut **own.get_or_insert_default(),
        };
        work(&mut Objects {
            py,
            layouts: self,
            keys,
        })
    }
}

impl<'py> Objects<'_, 'py> {
    #[inline]
    pub fn none(&self) -> Object<'py> {
        self.py.None().into_bound(self.py)
    }

    /// The value of the whole `node` in a place of the layout `id`; `None` if it does not fit there.
    #[inline]
    pub fn whole(&mut self, id: Id, node: Node<'_>) -> PyResult<Object<'py>> {
        if id == ANY {
            self.plain(node)
        } else {
            self.typed(id, node)
        }
    }

    fn plain(&mut self, node: Node<'_>) -> PyResult<Object<'py>> {
        let py = self.py;
        Ok(match node.kind() {
            Kind::Null => self.none(),
            Kind::Bool => PyBool::new(py, node.as_bool() == Some(true))
                .to_owned()
                .into_any(),
            Kind::String => PyString::new(py, node.as_str().unwrap_or_default()).into_any(),
            Kind::Number => node
                .as_number()
                .map_or(Ok(self.none()), |number| self.number(number))?,
            Kind::Array => {
                let list = PyList::empty(py);
                node.children()
                    .try_for_each(|item| list.append(self.plain(item)?))?;
                list.into_any()
            }
            Kind::Object => {
                let dict = PyDict::new(py);
                for (key, value) in node.members() {
                    let value = self.plain(value)?;
                    self.keys.with(py, key, |key| dict.set_item(key, value))?;
                }
                dict.into_any()
            }
        })
    }

    fn number(&self, number: Number<'_>) -> PyResult<Object<'py>> {
        static DECIMAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let (py, digits) = (self.py, (number.as_str(),));
        if let Some(small) = number.as_i64() {
            return small.into_bound_py_any(py);
        } else if is_integer(number) {
            let big = py.get_type::<PyInt>().call1(digits);
            return big.map_err(|error| of_kind(ErrorKind::Limit, error.value(py).to_string()));
        }
        match (&self.layouts.parse_float, number.as_f64()) {
            (Some(parse), _) => parse.bind(py).call1(digits),
            (None, Some(float)) => Ok(PyFloat::new(py, float).into_any()),
            // As a float, it would be infinity.
            (None, None) => DECIMAL
                .import(py, "decimal", "Decimal")?
                .call1(digits)
                .map_err(|_| {
                    of_kind(
                        ErrorKind::Limit,
                        "a number's exponent is too large for Python",
                    )
                }),
        }
    }

    fn typed(&mut self, id: Id, node: Node<'_>) -> PyResult<Object<'py>> {
        let (py, layouts) = (self.py, self.layouts);
        let Some(Resolved { id, makers, .. }) = layouts.resolve(id, node) else {
            return Ok(self.none());
        };
        let inner = match layouts.shape(id) {
            Shape::Float => node
                .as_number()
                .and_then(Number::as_f64)
                .into_bound_py_any(py)?,
            Shape::Members(members) => member(members, node).into_bound_py_any(py)?,
            Shape::Converted { convert, .. } => match exact_json(layouts, id, node) {
                Ok(json) => convert.bind(py).call1((json,))?,
                Err(_) => self.none(),
            },
            Shape::List { .. } => {
                let list = PyList::empty(py);
                for (index, item) in node.children().enumerate() {
                    list.append(self.whole(layouts.of_child(id, index, item), item)?)?;
                }
                list.into_any()
            }
            Shape::Record(record) => {
                let dict = record.blank.bind(py).copy()?;
                for (key, value) in node.members() {
                    if let Some((key, id)) = self.entry(id, key)? {
                        dict.set_item(key, self.whole(id, value)?)?;
                    }
                }
                dict.into_any()
            }
            _ => self.plain(node)?,
        };
        self.made(&makers, inner)
    }

    /// The Python key and the layout for a member of an object of the layout `parent`, unless it is left out.
    #[inline]
    pub fn entry(&mut self, parent: Id, key: &str) -> PyResult<Option<(Object<'py>, Id)>> {
        let py = self.py;
        let Shape::Record(record) = self.layouts.shape(parent) else {
            return Ok(Some((
                self.keys.with(py, key, Bound::clone).into_any(),
                ANY,
            )));
        };
        Ok(match (record.fields.get(key), &record.key) {
            (Some((attribute, id)), _) => Some((attribute.bind(py).clone().into_any(), *id)),
            _ if record.rest == HIDDEN => None,
            (None, Some(convert)) => {
                let key = convert.bind(py).call1((key,))?;
                (!key.is_none()).then_some((key, record.rest))
            }
            (None, None) => Some((
                self.keys.with(py, key, Bound::clone).into_any(),
                record.rest,
            )),
        })
    }

    /// `value`, inside each of `makers`.
    #[inline]
    pub fn made(&self, makers: &[Id], value: Object<'py>) -> PyResult<Object<'py>> {
        makers
            .iter()
            .rev()
            .try_fold(value, |value, &id| match self.layouts.shape(id) {
                Shape::Made {
                    maker: Maker::Model(class),
                    ..
                } => model(class.bind(self.py), value),
                Shape::Made {
                    maker: Maker::Function(make),
                    ..
                } => make.bind(self.py).call1((value,)),
                _ => Ok(value),
            })
    }
}

/// An instance of a pydantic model with these fields. It runs none of the model's code.
fn model<'py>(class: &Object<'py>, fields: Object<'py>) -> PyResult<Object<'py>> {
    static METHODS: PyOnceLock<[Py<PyAny>; 2]> = PyOnceLock::new();
    let py = class.py();
    let [new, set] = METHODS.get_or_try_init(py, || {
        let method = |name| py.get_type::<PyAny>().getattr(name).map(Bound::unbind);
        PyResult::Ok([method("__new__")?, method("__setattr__")?])
    })?;
    let given = fields
        .cast::<PyDict>()?
        .iter()
        .filter(|(_, value)| !value.is_none());
    let given = PySet::new(py, given.map(|(name, _)| name))?.into_any();
    let (instance, none) = (new.bind(py).call1((class,))?, py.None().into_bound(py));
    for (name, value) in [
        (intern!(py, "__dict__"), &fields),
        (intern!(py, "__pydantic_fields_set__"), &given),
        (intern!(py, "__pydantic_extra__"), &none),
        (intern!(py, "__pydantic_private__"), &none),
    ] {
        set.bind(py).call1((&instance, name, value))?;
    }
    Ok(instance)
}
