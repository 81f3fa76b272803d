//! Python strings that would be slow to make afresh: keys, and a long string that is growing.

use pyo3::prelude::*;
use pyo3::types::PyString;

/// The keys that were met last under one schema. A string that is used again keeps its hash.
pub struct Keys([Option<(String, Py<PyString>)>; 128]);

impl Default for Keys {
    fn default() -> Self {
        Self([const { None }; _])
    }
}

impl Keys {
    #[inline]
    pub fn with<'py, R>(
        &mut self,
        py: Python<'py>,
        key: &str,
        work: impl FnOnce(&Bound<'py, PyString>) -> R,
    ) -> R {
        /// A longer one is data, and not worth keeping.
        const LONGEST: usize = 64;
        let byte = |at: usize| usize::from(*key.as_bytes().get(at).unwrap_or(&0));
        let hash = key.len() * 11
            + byte(0) * 7
            + byte(key.len() / 2) * 3
            + byte(key.len().wrapping_sub(1));
        match &mut self.0[hash % self.0.len()] {
            Some((known, string)) if known == key => work(string.bind(py)),
            _ if key.len() > LONGEST => work(&PyString::new(py, key)),
            slot => work(
                slot.insert((key.into(), PyString::new(py, key).unbind()))
                    .1
                    .bind(py),
            ),
        }
    }
}

/// Below this many bytes, a new string costs less than extending one.
const LONG: usize = 1024;
/// A reader holds the last one or two versions of a string while it takes the next.
const VERSIONS: usize = 4;

/// The last versions of the string that is being written, each with its length in UTF-8.
///
/// A copy at each token would be quadratic. So a version that nobody else holds any more is extended in place.
#[derive(Default)]
pub struct Growing(Vec<(Py<PyString>, usize)>);

impl Growing {
    /// `text`, which starts with that of every earlier call.
    #[inline]
    pub fn get<'py>(&mut self, py: Python<'py>, text: &str) -> PyResult<Bound<'py, PyString>> {
        if text.len() < LONG {
            return Ok(PyString::new(py, text));
        }
        let free = self
            .0
            .iter()
            .rposition(|(version, _)| is_unshared(version.bind(py)));
        let start = match free {
            Some(index) => Some(self.0.remove(index)),
            None => self
                .0
                .last()
                .map(|(newest, len)| (newest.clone_ref(py), *len)),
        };
        let string = match start {
            Some((start, len)) => append(start.into_bound(py), &text[len..])?,
            None => PyString::new(py, text),
        };
        if self.0.len() == VERSIONS {
            self.0.remove(0);
        }
        self.0.push((string.clone().unbind(), text.len()));
        Ok(string)
    }
}

#[expect(unsafe_code)]
fn is_unshared(string: &Bound<'_, PyString>) -> bool {
    // SAFETY: the pointer is to a live object, and the thread is attached.
    unsafe { pyo3::ffi::Py_REFCNT(string.as_ptr()) == 1 }
}

/// CPython extends `string` in place if this is its only reference, and else copies it.
#[expect(unsafe_code)]
fn append<'py>(string: Bound<'py, PyString>, more: &str) -> PyResult<Bound<'py, PyString>> {
    let py = string.py();
    let (more, mut pointer) = (PyString::new(py, more), string.into_ptr());
    // SAFETY: the call takes over the reference in `pointer`, and leaves there a new one to a `str`, or null with an error set.
    unsafe {
        pyo3::ffi::PyUnicode_Append(&raw mut pointer, more.as_ptr());
        Ok(Bound::from_owned_ptr_or_err(py, pointer)?.cast_into_unchecked())
    }
}
