//! A compiled schema, and the way from an accepted document to its Python value.

use std::sync::Arc;

use jsondrip::{Document, ErrorKind, Options, Problem, Reader};
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::Unread;
use crate::decimals::exact_json;
use crate::errors::{Rejected, of_kind, raised, without_panic};
use crate::layout::{ANY, Id, Layout, Layouts};
use crate::objects::Object;

/// A reply of this many bytes is read with the GIL released.
const LONG_REPLY: usize = 64 << 10;

#[pyclass(frozen, module = "jsondrip._native")]
pub struct Schema {
    pub schema: jsondrip::Schema,
    pub options: Options,
    pub reader: Reader<Unread>,
    pub layouts: Arc<Layouts>,
    pub root: Id,
    pub acceptor: Acceptor,
}

/// Makes the Python value of the valid JSON in one place.
#[derive(Clone)]
pub struct Acceptor {
    layouts: Arc<Layouts>,
    /// With a type, `validate` is given JSON text for pydantic, and else the plain value.
    typed: Option<Id>,
    validate: Option<Arc<Py<PyAny>>>,
}

pub type Verdict = Result<Py<PyAny>, Vec<Problem>>;

impl Acceptor {
    /// This one, with another function and for another place.
    pub fn with(&self, place: Option<Id>, validate: Option<Py<PyAny>>) -> Self {
        Self {
            layouts: self.layouts.clone(),
            typed: place,
            validate: validate.map(Arc::new),
        }
    }

    pub fn validating(&self, validate: Option<Py<PyAny>>) -> Self {
        self.with(self.typed, validate)
    }

    /// The outer error is an exception that is no verdict, such as a fault in a validator.
    pub fn accept(&self, py: Python<'_>, document: &Document) -> PyResult<Verdict> {
        let (layouts, root) = (&*self.layouts, document.root());
        let value = match self.typed {
            Some(id) => match exact_json(layouts, id, root) {
                Ok(json) => PyString::new(py, &json).into_any(),
                Err(problems) => return Ok(Err(problems)),
            },
            None => layouts.with_objects(py, |objects| objects.whole(ANY, root))?,
        };
        let Some(validate) = &self.validate else {
            return Ok(Ok(value.unbind()));
        };
        match validate.call1(py, (value,)) {
            Ok(value) => Ok(Ok(value)),
            Err(error) if error.is_instance_of::<Rejected>(py) => {
                let (found,): (Vec<(String, String)>,) =
                    error.value(py).getattr("args")?.extract()?;
                Ok(Err(found
                    .into_iter()
                    .map(|(path, message)| Problem::new(path, message))
                    .collect()))
            }
            Err(error) => Err(error),
        }
    }
}

#[pymethods]
impl Schema {
    #[new]
    #[pyo3(signature = (json, layouts, root, validate, *, strict, no_extra_keys, parse_float))]
    fn new(
        json: &str,
        layouts: Vec<PyRefMut<'_, Layout>>,
        root: Option<Id>,
        validate: Option<Py<PyAny>>,
        strict: bool,
        no_extra_keys: bool,
        parse_float: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let schema = without_panic(|| {
            let schema: jsondrip::Schema = json.parse().map_err(raised)?;
            if no_extra_keys {
                schema.no_extra_keys().map_err(raised)
            } else {
                Ok(schema)
            }
        })?;
        let (options, layouts) = (
            Options::new().strict(strict),
            Arc::new(Layouts::new(layouts, parse_float)),
        );
        Ok(Self {
            reader: Reader::with_schema(schema.clone()).options(options),
            schema,
            options,
            root: root.unwrap_or(ANY),
            acceptor: Acceptor {
                layouts: layouts.clone(),
                typed: root,
                validate: validate.map(Arc::new),
            },
            layouts,
        })
    }

    /// The value in a whole reply.
    fn read(&self, reply: &Object<'_>) -> PyResult<Py<PyAny>> {
        without_panic(|| {
            let py = reply.py();
            let text = match Piece::of(reply)? {
                Piece::Text(text) => text,
                Piece::Bytes(bytes) => str::from_utf8(bytes).map_err(|error| {
                    of_kind(
                        ErrorKind::Invalid,
                        format!("the text is not UTF-8 at byte {}", error.valid_up_to()),
                    )
                })?,
            };
            let read = || self.reader.read_document(text);
            let (_, document) = if text.len() < LONG_REPLY {
                read()
            } else {
                py.detach(read)
            }
            .map_err(raised)?;
            self.acceptor
                .accept(py, &document)?
                .map_err(|problems| raised(document.refused(problems)))
        })
    }
}

/// A piece of a reply.
pub enum Piece<'a> {
    Text(&'a str),
    Bytes(&'a [u8]),
}

impl<'a> Piece<'a> {
    #[inline]
    pub fn of(piece: &'a Object<'_>) -> PyResult<Self> {
        match piece.cast::<PyString>() {
            Ok(text) => text.to_str().map(Self::Text).map_err(|_| {
                of_kind(
                    ErrorKind::Invalid,
                    "the text holds half of a surrogate pair",
                )
            }),
            Err(_) => piece.extract().map(Self::Bytes).map_err(|_| {
                let given = piece
                    .get_type()
                    .name()
                    .map(|name| name.to_string())
                    .unwrap_or_default();
                pyo3::exceptions::PyTypeError::new_err(format!(
                    "a reply is str or bytes, not {given}"
                ))
            }),
        }
    }
}
