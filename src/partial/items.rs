//! Picking the finished items of one list out of a run of snapshots.

use crate::schema::{Judge, SchemaJudge};
use crate::value::{Kind, Node, Snapshot};
use crate::{Document, Error};

/// What a new snapshot means for the items.
pub(crate) enum Picked<'a> {
    Item(Node<'a>, &'a SchemaJudge, Result<Document, Error>),
    /// The items so far are not part of the answer.
    Void,
}

pub(crate) struct ItemPicker {
    path: String,
    judge: SchemaJudge,
    /// The whole value, and the tape index of the list in it.
    whole: Snapshot,
    list: Option<u32>,
    /// The revision in which the list was last looked up.
    revision: Option<u32>,
    /// How many items have been given, and the tape index of the last.
    given: usize,
    last: Option<u32>,
    is_void: bool,
}

impl ItemPicker {
    pub fn new(path: String, judge: SchemaJudge) -> Self {
        Self {
            path,
            judge,
            whole: Snapshot::EMPTY,
            list: None,
            revision: None,
            given: 0,
            last: None,
            is_void: false,
        }
    }

    /// Takes the items so far back.
    pub fn void(&mut self) {
        self.is_void |= self.given > 0;
        (self.list, self.revision, self.given, self.last) = (None, None, 0, None);
    }

    fn list(&self) -> Option<Node<'_>> {
        self.whole.node(self.list?)
    }

    /// `of_whole` judges the reply that `snapshot` is of.
    #[inline(always)]
    pub fn show(&mut self, snapshot: Snapshot, of_whole: Option<&SchemaJudge>) {
        if self.list.is_some() && self.revision == Some(snapshot.revision()) {
            // A string that grows closes no item.
            if snapshot.structure() != self.whole.structure() {
                self.whole = snapshot;
            }
        } else {
            self.find_list(&snapshot, of_whole);
        }
    }

    #[inline(never)]
    fn find_list(&mut self, snapshot: &Snapshot, of_whole: Option<&SchemaJudge>) {
        // A step down changes what the provider was told of the schema.
        of_whole
            .iter()
            .for_each(|judge| self.judge.rules = judge.rules);
        let found = snapshot
            .pointer(&self.path)
            .filter(|list| list.kind() == Kind::Array);
        let list = found.map(Node::index);
        if list != self.list || !snapshot.continues(&self.whole) {
            // The final coercion writes a new tape, but as a rule with the items that were given.
            match found.filter(|&new| new.is_done() && self.starts_with_given(new)) {
                Some(new) => {
                    self.last = self
                        .given
                        .checked_sub(1)
                        .and_then(|last| new.at(last))
                        .map(Node::index)
                }
                None => self.void(),
            }
        }
        (self.whole, self.list, self.revision) =
            (snapshot.clone(), list, Some(snapshot.revision()));
    }

    fn starts_with_given(&self, new: Node<'_>) -> bool {
        let given = self
            .list()
            .into_iter()
            .flat_map(Node::children)
            .take(self.given);
        let became = |(old, new): (Node<'_>, Node<'_>)| {
            self.judge
                .accept(&old.to_snapshot())
                .is_some_and(|item| item.root() == new)
        };
        new.len() >= self.given && given.zip(new.children()).all(became)
    }

    /// The next thing to tell, if the snapshots so far have one.
    pub fn next(&mut self) -> Option<Picked<'_>> {
        if std::mem::take(&mut self.is_void) {
            return Some(Picked::Void);
        }
        let list = self.whole.node(self.list?)?;
        let next = self
            .last
            .map_or(list.index() + 1, |last| list.at_index(last).end());
        let item = list
            .children_from(next)
            .next()
            .filter(|item| item.is_done())?;
        (self.given, self.last) = (self.given + 1, Some(item.index()));
        let value = item.to_snapshot();
        let judged = self
            .judge
            .accept(&value)
            .ok_or_else(|| self.judge.reject(&value));
        Some(Picked::Item(item, &self.judge, judged))
    }

    pub fn path(&self) -> &str {
        &self.path
    }
}
