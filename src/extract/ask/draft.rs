//! An answer that is wrong or unfinished, and what can be kept of it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::de::DeserializeOwned;

use crate::schema::{Judge, SchemaJudge, typed};
use crate::value::{Kind, Snapshot, pointer};
use crate::{Document, Error, Problem, ProblemKind};

/// What the model has said so far, where nothing but its values or its length keeps that from being the answer.
pub(super) struct Draft {
    /// After coercion. It is still open if it was cut off.
    pub document: Document,
    /// More of them than an error lists.
    pub problems: Vec<Problem>,
    pub judge: SchemaJudge,
}

pub(super) type WrongValues = HashMap<u32, ProblemKind>;

impl Draft {
    pub fn examine(written: Document, judge: &SchemaJudge) -> Arc<Self> {
        let (mut document, problems) = judge.examine(&written.value);
        document.repairs.splice(..0, written.repairs);
        Arc::new(Self {
            document,
            problems,
            judge: judge.clone(),
        })
    }

    pub fn of(error: &Error) -> Option<&Arc<Self>> {
        error.attached()
    }

    /// The tape index of each value that a problem names, with the problem's kind.
    pub fn wrong_values(&self) -> WrongValues {
        let root = self.document.root();
        let named = |problem: &Problem| Some((root.pointer(&problem.path)?.index(), problem.kind));
        self.problems.iter().filter_map(named).collect()
    }

    /// The indexes of the items of the list at `path` that have a problem, with repeats.
    pub fn bad_items(&self, path: &str) -> impl Iterator<Item = usize> {
        self.problems.iter().filter_map(move |problem| {
            pointer::index(
                problem
                    .path
                    .strip_prefix(path)?
                    .strip_prefix('/')?
                    .split('/')
                    .next()?,
            )
        })
    }
}

/// One list of an answer that was not accepted. See [`Error::items`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct KeptItems<U> {
    /// The finished items in which nothing was found wrong, each with its index.
    pub valid: Vec<(usize, U)>,
    /// The other finished items, each with its index.
    pub invalid: Vec<(usize, Snapshot)>,
    /// The item that was being written.
    pub unfinished: Option<Snapshot>,
    /// Whether the list has its end, so that no item is missing.
    pub is_whole: bool,
}

impl Error {
    /// The last answer of an [`Extractor`](crate::Extractor) that failed only for its values or for
    /// being cut off, with every mend and continuation put in.
    pub fn draft(&self) -> Option<&Snapshot> {
        Draft::of(self).map(|draft| &draft.document.value)
    }

    /// The items of the list at a JSON Pointer in [`Error::draft`], the good ones apart from the rest.
    /// Your own checks have seen them only if the schema passed the whole answer.
    pub fn items<U: DeserializeOwned>(&self, path: &str) -> Option<KeptItems<U>> {
        let draft = Draft::of(self)?;
        let list = draft
            .document
            .root()
            .pointer(path)
            .filter(|list| list.kind() == Kind::Array)?;
        let bad: HashSet<usize> = draft.bad_items(path).collect();
        let mut kept = KeptItems {
            valid: Vec::new(),
            invalid: Vec::new(),
            unfinished: None,
            is_whole: list.is_done(),
        };
        for (index, item) in list.children().enumerate() {
            let (judge, value) = (draft.judge.for_place_of(item), item.to_snapshot());
            let accepted = judge.accept(&value).filter(|_| !bad.contains(&index));
            match accepted.and_then(|document| typed(&document, Some(&judge)).ok()) {
                _ if !item.is_done() => kept.unfinished = Some(value),
                Some(item) => kept.valid.push((index, item)),
                None => kept.invalid.push((index, value)),
            }
        }
        Some(kept)
    }
}
