//! A live stream that Python polls, one step at a time.

use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use futures::{FutureExt, StreamExt};
use jsondrip::{Answer, Document, Error, Event, Events, Item, Items, Problem, Question, SseWriter};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};
use pyo3::{IntoPyObjectExt, intern};
use serde_json::json;

use crate::builder::Snapshot;
use crate::errors::{raised, without_panic};
use crate::feed::{Feed, Form};
use crate::layout::Id;
use crate::objects::Object;
use crate::schema::{Acceptor, Piece, Schema};
use crate::waiting::Process;
use crate::{Exclusive, Unread, report};

/// The name of what has happened, and what goes with it.
type Step<'py> = (Bound<'py, PyString>, Object<'py>);

#[pyclass(module = "jsondrip._native")]
pub struct Live {
    stage: Exclusive<Stage>,
    view: View,
    origin: Exclusive<Origin>,
    acceptor: Acceptor,
    /// What the last check of a whole answer made of it, or raised.
    checked: Checked,
}

type Checked = Arc<Mutex<Option<PyResult<Py<PyAny>>>>>;

fn lock(checked: &Checked) -> MutexGuard<'_, Option<PyResult<Py<PyAny>>>> {
    checked.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The type of every item. It allows any JSON, and reads none of it.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(transparent)]
struct AnyItem(#[schemars(with = "serde_json::Value")] Unread);

enum Origin {
    Asked(&'static Process),
    Fed(Box<Feed>),
}

enum View {
    Events,
    Sse(SseWriter),
    Items(String, Acceptor),
}

enum Stage {
    /// It has been closed, or its input has not shown its form.
    Absent,
    Unpolled(Box<jsondrip::Live<'static, Unread>>),
    Events(Box<Events<'static, Unread>>),
    Items(Box<Items<'static, Unread, AnyItem>>),
    Ended(Box<Result<Answer<Unread>, Error>>),
}

impl Live {
    fn new(stage: Stage, origin: Origin, acceptor: Acceptor, checked: Checked) -> Self {
        let (stage, origin) = (Exclusive::new(stage), Exclusive::new(origin));
        Self {
            stage,
            view: View::Events,
            origin,
            acceptor,
            checked,
        }
    }

    pub fn asking(question: Question<'static, Unread>, acceptor: Acceptor) -> PyResult<Self> {
        let checked = Checked::default();
        let (slot, judge) = (checked.clone(), acceptor.clone());
        let live = question.check_document(move |document| {
            let verdict = Python::attach(|py| check(py, &judge, document, &slot));
            // After an exception nothing more may be sent, and `poll` raises it.
            std::future::poll_fn(move |_| verdict.clone().map_or(Poll::Pending, Poll::Ready))
        });
        let stage = Stage::Unpolled(Box::new(live.stream()));
        Ok(Self::new(
            stage,
            Origin::Asked(Process::current()?),
            acceptor,
            checked,
        ))
    }

    fn feed(&mut self, step: impl FnOnce(&mut Feed) -> Option<jsondrip::Live<'static, Unread>>) {
        if let Origin::Fed(feed) = self.origin.get()
            && let Some(live) = step(feed)
        {
            *self.stage.get() = Stage::Unpolled(Box::new(live));
        }
    }
}

/// Leaves the value or the exception in `checked`. `None` for an exception.
fn check(
    py: Python<'_>,
    acceptor: &Acceptor,
    document: &Document,
    checked: &Checked,
) -> Option<Result<(), Vec<Problem>>> {
    let result = match acceptor.accept(py, document) {
        Ok(Err(problems)) => return Some(Err(problems)),
        Ok(Ok(value)) => Ok(value),
        Err(error) => Err(error),
    };
    let verdict = result.is_ok().then_some(Ok(()));
    *lock(checked) = Some(result);
    verdict
}

#[pymethods]
impl Live {
    /// A stream of what is given to `push`, `push_event` and `end`.
    #[new]
    fn fed(schema: &Schema, validate: Option<Py<PyAny>>) -> Self {
        let origin = Origin::Fed(Box::new(Feed::new(schema.reader.clone())));
        Self::new(
            Stage::Absent,
            origin,
            schema.acceptor.validating(validate),
            Checked::default(),
        )
    }

    fn push(&mut self, piece: &Object<'_>) -> PyResult<()> {
        let (bytes, form) = match Piece::of(piece)? {
            Piece::Text(text) => (text.as_bytes(), Form::Text),
            Piece::Bytes(bytes) => (bytes, Form::Bytes),
        };
        self.feed(|feed| feed.push(bytes.into(), form));
        Ok(())
    }

    /// Takes one line of JSON, which is an event of any provider.
    fn push_event(&mut self, json: &str) {
        self.feed(|feed| feed.push(format!("data: {json}\n\n").into(), Form::Body));
    }

    fn end(&mut self, failure: Option<String>) {
        self.feed(|feed| feed.end(failure));
    }

    fn show_sse(&mut self) {
        self.view = View::Sse(SseWriter::default());
    }

    fn show_items(&mut self, path: String, layout: Option<Id>, validate: Option<Py<PyAny>>) {
        self.view = View::Items(path, self.acceptor.with(layout, validate));
    }

    /// Drops the stream, and with it the connection.
    fn close(&mut self) {
        *self.stage.get() = Stage::Absent;
    }

    /// The next step, or `None` if it must be waited for: with `park`, with `token`, or by pushing more.
    fn poll<'py>(&mut self, py: Python<'py>, token: Option<u64>) -> PyResult<Option<Step<'py>>> {
        let step = without_panic(|| match *self.origin.get() {
            Origin::Fed(_) => self.step(py, &mut Context::from_waker(Waker::noop())),
            Origin::Asked(process) => {
                let _runtime = process.runtime.enter();
                self.step(py, &mut Context::from_waker(&process.waker(token)))
            }
        })?;
        if step.is_none()
            && let Some(Err(error)) = lock(&self.checked).take_if(|result| result.is_err())
        {
            return Err(error);
        }
        Ok(step)
    }

    /// The value and the report's JSON, after the step `end`.
    fn outcome(&mut self) -> PyResult<(Py<PyAny>, String)> {
        without_panic(|| {
            let Stage::Ended(outcome) = std::mem::replace(self.stage.get(), Stage::Absent) else {
                unreachable!("the package asks once, at the end");
            };
            let answer = outcome.map_err(raised)?;
            let value = lock(&self.checked)
                .take()
                .expect("every answer has been checked")?;
            Ok((value, report::of_answer(&answer.report, &answer.document)))
        })
    }
}

impl Live {
    fn step<'py>(&mut self, py: Python<'py>, cx: &mut Context<'_>) -> PyResult<Option<Step<'py>>> {
        loop {
            let stage = self.stage.get();
            let event = match (&mut *stage, &self.view) {
                (Stage::Absent, _) => return Ok(None),
                (Stage::Ended(_), _) => return step(intern!(py, "end"), py.None()),
                (Stage::Events(events), _) => match events.poll_next_unpin(cx) {
                    Poll::Ready(Some(event)) => event,
                    _ => return Ok(None),
                },
                (Stage::Items(items), View::Items(_, acceptor)) => {
                    match next_item(py, cx, items, acceptor)? {
                        Poll::Pending => return Ok(None),
                        Poll::Ready(Some(item)) => return Ok(Some(item)),
                        Poll::Ready(None) => {
                            let Stage::Items(items) = std::mem::replace(stage, Stage::Absent)
                            else {
                                continue;
                            };
                            let outcome =
                                items.finish().now_or_never().expect("its items have ended");
                            Event::Done(Box::new(outcome))
                        }
                    }
                }
                (_, view) => {
                    *stage = match (std::mem::replace(stage, Stage::Absent), view) {
                        (Stage::Unpolled(live), View::Items(path, _)) => {
                            Stage::Items(Box::new(live.items(path)))
                        }
                        (Stage::Unpolled(live), _) => Stage::Events(Box::new(live.events())),
                        _ => Stage::Absent,
                    };
                    continue;
                }
            };
            if let Some(step) = self.tell(py, event)? {
                return Ok(Some(step));
            }
        }
    }

    fn tell<'py>(
        &mut self,
        py: Python<'py>,
        mut event: Event<Unread>,
    ) -> PyResult<Option<Step<'py>>> {
        // An extractor has run the check already.
        if let (Event::Done(outcome), Origin::Fed(_)) = (&mut event, self.origin.get())
            && let Ok(answer) = &**outcome
        {
            match self.acceptor.accept(py, &answer.document)? {
                Ok(value) => *lock(&self.checked) = Some(Ok(value)),
                Err(problems) => **outcome = Err(answer.clone().refused(problems)),
            }
        }
        let sse = match &mut self.view {
            View::Sse(writer) => Some(writer.write(&event)),
            _ => None,
        };
        let details = match event {
            Event::Done(outcome) => {
                *self.stage.get() = Stage::Ended(outcome);
                None
            }
            _ if sse.is_some() => None,
            Event::Partial(partial) => {
                return step(intern!(py, "partial"), Snapshot(partial.into_snapshot()));
            }
            Event::Reasoning(more) => return step(intern!(py, "reasoning"), more),
            Event::Retry(retry) => Some((retry.attempt, json!("retry"), Vec::new(), retry.error)),
            Event::FollowUp(next) => {
                Some((next.attempt, json!(next.kind), next.places, next.error))
            }
            _ => None,
        };
        match (sse.flatten(), details) {
            (Some(bytes), _) => step(intern!(py, "sse"), PyBytes::new(py, &bytes)),
            (_, Some((attempt, kind, places, error))) => step(
                intern!(py, "again"),
                (kind.as_str(), attempt, places, raised(error).into_value(py)),
            ),
            _ => Ok(None),
        }
    }
}

fn step<'py>(
    name: &Bound<'py, PyString>,
    with: impl IntoPyObject<'py>,
) -> PyResult<Option<Step<'py>>> {
    Ok(Some((name.clone(), with.into_bound_py_any(name.py())?)))
}

fn next_item<'py>(
    py: Python<'py>,
    cx: &mut Context<'_>,
    items: &mut Items<'static, Unread, AnyItem>,
    acceptor: &Acceptor,
) -> PyResult<Poll<Option<Step<'py>>>> {
    // An exception travels as the item's value, so that it ends the stream at once.
    let read = |document: &Document| match acceptor.accept(py, document) {
        Ok(verdict) => verdict.map(Ok),
        Err(error) => Ok(Err(error)),
    };
    Ok(Poll::Ready(
        match pin!(items.read_with(read)).poll_next_unpin(cx) {
            Poll::Pending => return Ok(Poll::Pending),
            Poll::Ready(None) => None,
            Poll::Ready(Some(Ok(Item::Ready(item)))) => step(intern!(py, "item"), item?)?,
            Poll::Ready(Some(Ok(Item::Reset))) => step(intern!(py, "reset"), py.None())?,
            Poll::Ready(Some(Err(error))) => {
                step(intern!(py, "bad_item"), raised(error).into_value(py))?
            }
        },
    ))
}
