//! Partial values as Python objects that share what is finished, and never change.

use std::sync::Arc;

use jsondrip::{Kind, Node, Update};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use crate::errors::without_panic;
use crate::layout::{HIDDEN, Id, Layouts, Resolved, Shape};
use crate::objects::{Object, Objects};
use crate::schema::{Piece, Schema};
use crate::strings::Growing;

/// A partial value that has not been built.
#[pyclass(frozen, module = "jsondrip._native")]
pub struct Snapshot(pub jsondrip::Snapshot);

/// Follows a run of snapshots. A value costs what is new since the last, and a copy of each open container.
#[pyclass(module = "jsondrip._native")]
pub struct Builder {
    layouts: Arc<Layouts>,
    shown: jsondrip::Snapshot,
    open: Open,
    /// The value of `shown`.
    value: Option<Py<PyAny>>,
}

/// The values that are being written, from the root in.
#[derive(Default)]
struct Open {
    root: Id,
    levels: Vec<Level>,
    /// The root, once it is whole.
    whole: Option<Py<PyAny>>,
}

/// One value that is being written. Its parent holds `None` for it, at `place`.
struct Level {
    place: Place,
    /// The layout of its place, and the one that this value has there.
    declared: Id,
    layout: Id,
    /// Whether the second depends on the value's children, and whether those have changed since it was chosen.
    is_chosen: bool,
    is_stale: bool,
    makers: Vec<Id>,
    content: Content,
}

enum Place {
    Root,
    Index(usize),
    Key(Py<PyAny>),
    Nowhere,
}

/// Readers are only ever given copies of the containers here.
enum Content {
    List(Py<PyList>),
    Dict(Py<PyDict>),
    Text(Growing),
    /// More of it must come before its type is known.
    Undecided,
}

#[pymethods]
impl Builder {
    #[new]
    pub fn new(schema: &Schema) -> Self {
        Self {
            layouts: schema.layouts.clone(),
            shown: jsondrip::Snapshot::default(),
            open: Open {
                root: schema.root,
                ..Open::default()
            },
            value: None,
        }
    }

    fn build<'py>(&mut self, py: Python<'py>, snapshot: &Snapshot) -> PyResult<Object<'py>> {
        without_panic(|| self.value(py, Some(snapshot.0.clone())))
    }

    /// The value so far in a reply that may be cut off anywhere.
    fn cut_off<'py>(&mut self, reply: &Object<'py>) -> PyResult<Object<'py>> {
        without_panic(|| {
            let snapshot = match Piece::of(reply)? {
                Piece::Text(text) => jsondrip::parse_partial(text),
                Piece::Bytes(bytes) => jsondrip::parse_partial(bytes),
            };
            self.value(reply.py(), Some(snapshot))
        })
    }
}

impl Builder {
    /// The value of `newer` or, with none, of the last snapshot.
    #[inline]
    pub fn value<'py>(
        &mut self,
        py: Python<'py>,
        newer: Option<jsondrip::Snapshot>,
    ) -> PyResult<Object<'py>> {
        // After a failure there is no value, and the levels are not to be trusted.
        let earlier = match (self.value.take(), newer) {
            (Some(value), None) => return Ok(self.value.insert(value).bind(py).clone()),
            (None, None) => None,
            (value, Some(newer)) => {
                let earlier = std::mem::replace(&mut self.shown, newer);
                value.map(|value| value.drop_ref(py)).and(Some(earlier))
            }
        };
        let value = self.layouts.with_objects(py, |objects| {
            self.open.follow(objects, earlier, &self.shown)
        })?;
        self.value = Some(value.clone().unbind());
        Ok(value)
    }
}

impl Level {
    /// Whether its layout is still the one for its value.
    #[inline]
    fn stands(&self, layouts: &Layouts, node: Node<'_>) -> bool {
        let is_same = |now: Resolved| now.id == self.layout && now.makers == self.makers;
        !self.is_chosen
            || layouts
                .resolve(self.declared, node)
                .map_or(self.layout == HIDDEN, is_same)
    }
}

impl Open {
    /// Goes from `earlier`, which it holds, to `shown`, and gives the value of that.
    #[inline]
    fn follow<'py>(
        &mut self,
        objects: &mut Objects<'_, 'py>,
        earlier: Option<jsondrip::Snapshot>,
        shown: &jsondrip::Snapshot,
    ) -> PyResult<Object<'py>> {
        match earlier.filter(|earlier| earlier.root().is_some() && shown.continues(earlier)) {
            Some(earlier) => {
                let mut result = Ok(());
                shown.visit_updates(&earlier, |update| {
                    if result.is_ok() {
                        result = self.update(objects, update);
                    }
                });
                result?;
            }
            None => {
                (self.levels, self.whole) = (Vec::new(), None);
                shown
                    .root()
                    .map_or(Ok(()), |root| self.add(objects, root))?;
            }
        }
        self.decide(objects, shown.writing())?;
        self.value(objects, shown.writing())
    }

    #[inline]
    fn update(&mut self, objects: &mut Objects<'_, '_>, update: Update<'_>) -> PyResult<()> {
        match update {
            Update::Added(node) => self.add(objects, node),
            Update::Finished(node) => self.finish(objects, node),
            Update::Appended(..) | Update::Replaced(_) => Ok(()),
        }
    }

    /// Puts `node` in the innermost open container.
    fn add(&mut self, objects: &mut Objects<'_, '_>, node: Node<'_>) -> PyResult<()> {
        let py = objects.py;
        let (place, id) = match self.levels.last() {
            None => (Place::Root, self.root),
            Some(Level {
                content: Content::List(list),
                layout,
                ..
            }) => {
                let index = list.bind(py).len();
                list.bind(py).append(py.None())?;
                (
                    Place::Index(index),
                    objects.layouts.of_child(*layout, index, node),
                )
            }
            Some(Level {
                content: Content::Dict(_),
                layout,
                ..
            }) => objects
                .entry(*layout, node.key().unwrap_or_default())?
                .map_or((Place::Nowhere, HIDDEN), |(key, id)| {
                    (Place::Key(key.unbind()), id)
                }),
            Some(_) => (Place::Nowhere, HIDDEN),
        };
        if node.is_done() {
            let value = objects.whole(id, node)?;
            return self.put(&place, value);
        }
        self.put(&place, objects.none())?;
        self.start(objects, place, id, node)
    }

    /// Adds a level for the open `node`, and what it holds so far.
    fn start(
        &mut self,
        objects: &mut Objects<'_, '_>,
        place: Place,
        id: Id,
        node: Node<'_>,
    ) -> PyResult<()> {
        let py = objects.py;
        let resolved = objects.layouts.resolve(id, node);
        let content = match (
            node.kind(),
            resolved.as_ref().map(|own| objects.layouts.shape(own.id)),
        ) {
            (_, None) => Content::Undecided,
            (_, Some(Shape::Record(record))) => {
                Content::Dict(record.blank.bind(py).copy()?.unbind())
            }
            (Kind::Object, _) => Content::Dict(PyDict::new(py).unbind()),
            (Kind::Array, _) => Content::List(PyList::empty(py).unbind()),
            _ => Content::Text(Growing::default()),
        };
        let undecided = || Resolved {
            id: HIDDEN,
            makers: Vec::new(),
            is_chosen: true,
        };
        let Resolved {
            id: layout,
            makers,
            is_chosen,
        } = resolved.unwrap_or_else(undecided);
        self.levels.push(Level {
            place,
            declared: id,
            layout,
            is_chosen,
            is_stale: false,
            makers,
            content,
        });
        node.children()
            .try_for_each(|child| self.add(objects, child))
    }

    fn finish(&mut self, objects: &mut Objects<'_, '_>, node: Node<'_>) -> PyResult<()> {
        let Some(level) = self.levels.pop() else {
            return Ok(());
        };
        let py = objects.py;
        let stands = level.stands(objects.layouts, node);
        let value = match level.content {
            Content::List(list) if stands => {
                objects.made(&level.makers, list.into_bound(py).into_any())?
            }
            Content::Dict(dict) if stands => {
                objects.made(&level.makers, dict.into_bound(py).into_any())?
            }
            _ => objects.whole(level.declared, node)?,
        };
        self.put(&level.place, value)
    }

    /// Sets a child of the innermost open container.
    #[inline]
    fn put(&mut self, place: &Place, value: Object<'_>) -> PyResult<()> {
        let py = value.py();
        if let Some(parent) = self.levels.last_mut() {
            parent.is_stale = parent.is_chosen;
        }
        match (place, self.levels.last().map(|level| &level.content)) {
            (Place::Index(index), Some(Content::List(list))) => {
                list.bind(py).set_item(*index, value)
            }
            (Place::Key(key), Some(Content::Dict(dict))) => dict.bind(py).set_item(key, value),
            (Place::Root, _) => {
                self.whole = Some(value.unbind());
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Starts afresh the outermost value that has turned out to be of another type. `tip` is the innermost open value.
    #[inline]
    fn decide(&mut self, objects: &mut Objects<'_, '_>, tip: Option<Node<'_>>) -> PyResult<()> {
        for depth in 0..self.levels.len() {
            let level = &mut self.levels[depth];
            // What decides a list may lie inside its first item.
            if !std::mem::take(&mut level.is_stale) && !matches!(level.content, Content::Undecided)
            {
                continue;
            }
            let node =
                std::iter::successors(tip, |node| node.parent()).nth(self.levels.len() - 1 - depth);
            if let Some(node) =
                node.filter(|&node| !self.levels[depth].stands(objects.layouts, node))
            {
                let Level {
                    place, declared, ..
                } = self.levels.split_off(depth).swap_remove(0);
                return self.start(objects, place, declared, node);
            }
        }
        Ok(())
    }

    /// Copies the open containers, from the inside out.
    #[inline]
    fn value<'py>(
        &mut self,
        objects: &Objects<'_, 'py>,
        tip: Option<Node<'_>>,
    ) -> PyResult<Object<'py>> {
        let (py, mut child) = (objects.py, None::<(&Place, Object<'py>)>);
        for level in self.levels.iter_mut().rev() {
            let value = match &mut level.content {
                Content::Undecided => {
                    child = None;
                    continue;
                }
                Content::Text(versions) => versions
                    .get(py, tip.and_then(Node::as_str).unwrap_or_default())?
                    .into_any(),
                Content::List(list) => {
                    let copy = list.bind(py).get_slice(0, usize::MAX);
                    if let Some((Place::Index(index), child)) = child {
                        copy.set_item(*index, child)?;
                    }
                    copy.into_any()
                }
                Content::Dict(dict) => {
                    let copy = dict.bind(py).copy()?;
                    if let Some((Place::Key(key), child)) = child {
                        copy.set_item(key, child)?;
                    }
                    copy.into_any()
                }
            };
            child = Some((&level.place, objects.made(&level.makers, value)?));
        }
        Ok(match (child, &self.whole) {
            (Some((_, root)), _) => root,
            (None, Some(whole)) => whole.bind(py).clone(),
            (None, None) => objects.none(),
        })
    }
}
