//! One reply that Python pushes in.

use jsondrip::{Error, ErrorKind, Event, ReplyReader, Snapshot};
use pyo3::prelude::*;

use crate::builder::Builder;
use crate::errors::{of_kind, raised, without_panic};
use crate::objects::Object;
use crate::schema::{Acceptor, Piece, Schema};
use crate::{Exclusive, Unread};

#[pyclass(subclass, module = "jsondrip._native")]
pub struct Parser {
    /// `None` once the reply has been judged.
    reply: Exclusive<Option<ReplyReader<Unread>>>,
    /// No exception is kept: its traceback leads back here, and that cycle would never be collected.
    outcome: Option<Result<Py<PyAny>, Error>>,
    /// The newest snapshot, if its value has not been read.
    unread: Option<Snapshot>,
    builder: Builder,
    acceptor: Acceptor,
}

#[pymethods]
impl Parser {
    #[new]
    fn new(schema: &Schema) -> PyResult<Self> {
        Ok(Self {
            reply: Exclusive::new(Some(schema.reader.start().map_err(raised)?)),
            outcome: None,
            unread: None,
            builder: Builder::new(schema),
            acceptor: schema.acceptor.clone(),
        })
    }

    /// Reads the next piece: text, or bytes that may end inside a character. `None` adds nothing.
    ///
    /// It raises only at a limit or at what is not text, since a later document may still be the answer.
    #[pyo3(signature = (delta, /))]
    fn push(&mut self, delta: &Object<'_>) -> PyResult<()> {
        without_panic(|| {
            let Some(reply) = self.reply.get() else {
                self.finish(delta.py())?;
                return Err(of_kind(ErrorKind::Usage, "this parser has finished"));
            };
            if delta.is_none() {
                return Ok(());
            }
            match Piece::of(delta) {
                Ok(Piece::Text(text)) => reply.push_text(text),
                Ok(Piece::Bytes(bytes)) => reply.push_text(bytes),
                // The reply now lacks a piece, so no value may come of it.
                Err(error) => {
                    *self.reply.get() = None;
                    return Err(error);
                }
            }
            if let Some(Event::Partial(partial)) = reply.next_event() {
                self.unread = Some(partial.into_snapshot());
            }
            if reply.has_ended() {
                self.finish(delta.py())?;
            }
            Ok(())
        })
    }

    /// The value so far, or `None` before it has started. It is not validated, and never changes.
    #[getter]
    fn value<'py>(&mut self, py: Python<'py>) -> PyResult<Object<'py>> {
        without_panic(|| self.builder.value(py, self.unread.take()))
    }

    /// Ends the reply, and gives its validated value.
    fn finish(&mut self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        if let Some(reply) = self.reply.get().take() {
            self.outcome = Some(without_panic(|| {
                let answer = match reply.finish() {
                    Ok(answer) => answer,
                    Err(error) => return Ok(Err(error)),
                };
                self.unread = Some(answer.document.snapshot().clone());
                let verdict = self.acceptor.accept(py, &answer.document)?;
                Ok(verdict.map_err(|problems| answer.refused(problems)))
            })?);
        }
        match &self.outcome {
            Some(Ok(value)) => Ok(value.clone_ref(py)),
            Some(Err(error)) => Err(raised(error.clone())),
            None => Err(of_kind(
                ErrorKind::Invalid,
                "an earlier exception ended this reply",
            )),
        }
    }
}
