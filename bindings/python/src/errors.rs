//! Errors and panics as the package's exceptions.

use std::panic::{AssertUnwindSafe, catch_unwind};

use jsondrip::{Error, ErrorKind};
use pyo3::prelude::*;

use crate::report;

pyo3::create_exception!(
    jsondrip._native,
    Rejected,
    pyo3::exceptions::PyException,
    "Raised by a validator, with a list of JSON Pointers and messages."
);

fn exception(kind: &str, message: &str, details: Option<String>) -> PyErr {
    Python::attach(|py| {
        let errors = py.import("jsondrip._errors");
        errors
            .and_then(|errors| errors.call_method1("of_kind", (kind, message, details)))
            .map_or_else(|failure| failure, PyErr::from_value)
    })
}

/// `error`, with its problems, partial value and report.
pub fn raised(error: Error) -> PyErr {
    exception(
        error.kind().as_str(),
        &error.to_string(),
        Some(report::of_error(&error)),
    )
}

pub fn of_kind(kind: ErrorKind, message: impl AsRef<str>) -> PyErr {
    exception(kind.as_str(), message.as_ref(), None)
}

/// PyO3 would raise a panic as a `BaseException`, which no handler expects.
#[inline]
pub fn without_panic<T>(work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(exception(
            "internal",
            "a fault in jsondrip itself; please report it",
            None,
        ))
    })
}
