//! The stream of a list's finished items.

use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures::Stream;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::live::{Live, Next};

use crate::partial::items::{ItemPicker, Picked};
use crate::schema::{Rules, SchemaJudge, typed};
use crate::value::{Node, pointer};
use crate::{Answer, Document, Error, ErrorKind, Problem, ProblemKind, Schema};

/// One step of [`Live::items`].
#[derive(Clone, Debug, PartialEq)]
pub enum Item<U> {
    /// The next item, coerced and validated.
    Ready(U),
    /// Forget the items so far: a retry or another document has replaced their list.
    Reset,
}

/// The stream of [`Live::items`].
#[must_use = "a stream does nothing until it is polled"]
pub struct Items<'a, T, U> {
    live: Live<'a, T>,
    /// `None` if the stream failed before it began.
    picker: Option<ItemPicker>,
    is_over: bool,
    of: PhantomData<fn() -> U>,
}

impl<'a, T> Live<'a, T> {
    /// Each item of the list at a JSON Pointer, `""` for the root, as soon as it closes.
    ///
    /// An item is validated against the schema of its place or, if that has none, the schema of `U`.
    /// A bad item is an `Err` in its turn, and the stream goes on. One that may still be mended waits
    /// for that, with those after it. If the reply as a whole fails, that error comes last.
    pub fn items<U: DeserializeOwned + JsonSchema + 'static>(self, path: &str) -> Items<'a, T, U> {
        let of_place = self
            .plan
            .judge
            .as_ref()
            .and_then(|judge| judge.for_items(path));
        let rules = Rules {
            options: self.plan.options,
            null_means_absent: false,
        };
        let judge = match of_place {
            _ if pointer::segments(path).is_none() => Err(Error::new(
                ErrorKind::Usage,
                "the path of a list is empty, or starts with /",
            )),
            None if self
                .plan
                .judge
                .as_ref()
                .is_some_and(|judge| !judge.may_have_list_at(path)) =>
            {
                Err(Error::new(
                    ErrorKind::Usage,
                    format!("the schema has no list at {path:?}"),
                ))
            }
            Some(judge) => Ok(judge),
            None => {
                Schema::to_read::<U>().map(|schema| SchemaJudge::new(schema, rules).into_item())
            }
        };
        match judge {
            Ok(judge) => Items {
                live: self,
                picker: Some(ItemPicker::new(path.into(), judge)),
                is_over: false,
                of: PhantomData,
            },
            Err(error) => Items {
                live: Live::failed(error),
                picker: None,
                is_over: false,
                of: PhantomData,
            },
        }
    }
}

impl<'a, T, U> Items<'a, T, U> {
    /// Each item with its index, so that a bad one holds no later one back. It comes when it has
    /// been mended, and an item that a mend changes comes again.
    pub fn indexed(mut self) -> IndexedItems<'a, T, U> {
        self.picker
            .iter_mut()
            .for_each(|picker| picker.is_indexed = true);
        IndexedItems(self)
    }

    /// Reads on to the end, and gives the whole value. See [`Live::finish`].
    ///
    /// # Errors
    ///
    /// If there is no acceptable answer.
    pub async fn finish(self) -> Result<Answer<T>, Error> {
        self.live.finish().await
    }
}

impl<T, U: DeserializeOwned> Stream for Items<'_, T, U> {
    type Item = Result<Item<U>, Error>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.poll_item(cx, |_, item, _| Ok(item))
    }
}

/// The stream of [`Items::indexed`].
#[derive(Debug)]
#[must_use = "a stream does nothing until it is polled"]
pub struct IndexedItems<'a, T, U>(Items<'a, T, U>);

impl<T, U> IndexedItems<'_, T, U> {
    /// See [`Items::finish`].
    ///
    /// # Errors
    ///
    /// If there is no acceptable answer.
    pub async fn finish(self) -> Result<Answer<T>, Error> {
        self.0.finish().await
    }
}

impl<T, U: DeserializeOwned> Stream for IndexedItems<'_, T, U> {
    type Item = Result<Item<(usize, U)>, Error>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_item(cx, |index, item, _| Ok((index, item)))
    }
}

impl<T, U: DeserializeOwned> Items<'_, T, U> {
    /// Each item as JSON, with its repairs and every number's own digits.
    pub fn documents(mut self) -> impl Stream<Item = Result<Item<Document>, Error>> + Unpin {
        futures::stream::poll_fn(move |cx| self.poll_item(cx, |_, _, document| Ok(document)))
    }

    /// Each valid item as `read` makes it of its JSON. One for which that gives problems is a bad item.
    pub fn read_with<V>(
        &mut self,
        mut read: impl FnMut(&Document) -> Result<V, Vec<Problem>>,
    ) -> impl Stream<Item = Result<Item<V>, Error>> + Unpin {
        futures::stream::poll_fn(move |cx| {
            self.poll_item(cx, |_, _, item| {
                read(&item).map_err(|problems| item.refused(problems))
            })
        })
    }

    #[inline]
    fn poll_item<V>(
        &mut self,
        cx: &mut Context<'_>,
        mut ready: impl FnMut(usize, U, Document) -> Result<V, Error>,
    ) -> Poll<Option<Result<Item<V>, Error>>> {
        let Self {
            live,
            picker,
            is_over,
            ..
        } = self;
        let mut has_ended = false;
        while let Some(picker) = picker {
            match picker.next(live.may_be_mended) {
                Some(Picked::Void) => return Poll::Ready(Some(Ok(Item::Reset))),
                Some(Picked::Item(node, judge, judged)) => {
                    let item = match judged.and_then(|document| {
                        ready(node.rank() - 1, typed(&document, Some(judge))?, document)
                    }) {
                        Ok(item) => Ok(Item::Ready(item)),
                        Err(_) if live.may_be_mended => {
                            let index = node.index();
                            picker.hold(index);
                            continue;
                        }
                        Err(error) => Err(placed(error, node)),
                    };
                    return Poll::Ready(Some(item));
                }
                None if has_ended => break,
                None => {}
            }
            match ready!(live.poll_next_step(cx)) {
                Next::Partial(snapshot) => picker.show(snapshot, live.plan.judge.as_ref()),
                Next::Retry(_) => picker.void(),
                Next::Told(_) | Next::Fault(_) | Next::FollowUp(_) => {}
                Next::Done => has_ended = true,
            }
        }
        let error = match (
            live.outcome().filter(|_| !std::mem::replace(is_over, true)),
            picker,
        ) {
            (Some(Err(error)), _) => Some(error.clone()),
            (Some(Ok(answer)), Some(picker)) => {
                not_a_list(answer, picker.path(), live.plan.judge.is_some())
            }
            _ => None,
        };
        Poll::Ready(error.map(Err))
    }
}

/// A list that is null, or absent where a schema allows that, has no items. Anything else is a mistake that must not pass for an empty list.
fn not_a_list<T>(answer: &Answer<T>, path: &str, has_schema: bool) -> Option<Error> {
    let message = match answer.document.root().pointer(path) {
        None if !has_schema => format!("the answer has nothing at {path:?}"),
        Some(found) if !found.is_null() && found.kind() != crate::Kind::Array => {
            format!("the value at {path:?} is not a list")
        }
        _ => return None,
    };
    Some(Error::new(ErrorKind::Invalid, message))
}

/// Makes the error of `item` speak of its place in the whole value.
fn placed(mut error: Error, item: Node<'_>) -> Error {
    error.0.message = format!("item {}: {}", item.rank() - 1, error.message());
    for problem in &mut error.0.problems {
        // The item is shown as it was written, so a path that only coercion made ends early.
        let mut path = problem.path.as_str();
        while let Some((parent, _)) = path.rsplit_once('/') {
            let is_missing = problem.kind == ProblemKind::Missing && path == problem.path;
            if item
                .pointer(if is_missing { parent } else { path })
                .is_some()
            {
                break;
            }
            path = parent;
        }
        problem.path = item.path() + path;
    }
    error.with_partial(item.root().to_snapshot())
}

impl<T, U> std::fmt::Debug for Items<'_, T, U> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Items").finish_non_exhaustive()
    }
}
