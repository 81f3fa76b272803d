//! Picking the finished items of one list out of a run of snapshots.

use std::collections::VecDeque;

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
    /// How many items have been passed, and the tape index of the last.
    given: usize,
    last: Option<u32>,
    /// Items go out of their turn, so a bad one holds no later one back, and a changed one goes again.
    pub is_indexed: bool,
    /// The tape indexes of the passed items that are due, and of the bad ones that wait to be mended.
    due: VecDeque<u32>,
    held: Vec<u32>,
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
            is_indexed: false,
            due: VecDeque::new(),
            held: Vec::new(),
            is_void: false,
        }
    }

    /// Takes the items so far back.
    pub fn void(&mut self) {
        self.is_void |= self.given > self.held.len();
        self.due.clear();
        self.held.clear();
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
            // A mend, a continuation and the final coercion each write a new tape, as a rule with the items that were given.
            if found.and_then(|new| self.move_to(new)).is_none() {
                self.void();
            }
        }
        (self.whole, self.list, self.revision) =
            (snapshot.clone(), list, Some(snapshot.revision()));
    }

    /// Goes on in the list `new`. `None` if the items that were given do not stand in it.
    fn move_to(&mut self, new: Node<'_>) -> Option<()> {
        let (mut held, mut due) = (self.held.iter().peekable(), VecDeque::new());
        let (mut items, mut last, mut given) = (new.children(), None, self.given);
        for old in self
            .list()
            .into_iter()
            .flat_map(Node::children)
            .take(self.given)
        {
            let is_held = held.next_if_eq(&&old.index()).is_some();
            let Some(item) = items.next().filter(|item| item.is_done()) else {
                // In turn, the held item is the last one passed, and a mend may have removed it.
                (is_held && !self.is_indexed).then_some(())?;
                given -= 1;
                break;
            };
            let is_same = || {
                old == item
                    || self
                        .judge
                        .accept(&old.to_snapshot())
                        .is_some_and(|old| old.root() == item)
            };
            if is_held || !is_same() {
                (is_held || self.is_indexed).then(|| due.push_back(item.index()))?;
            }
            last = Some(item.index());
        }
        (self.given, self.last, self.due, self.held) = (given, last, due, Vec::new());
        Some(())
    }

    /// The next thing to tell, if the snapshots so far have one. A held item waits while it `may_be_mended`.
    pub fn next(&mut self, may_be_mended: bool) -> Option<Picked<'_>> {
        if std::mem::take(&mut self.is_void) {
            return Some(Picked::Void);
        } else if !may_be_mended && !self.held.is_empty() {
            self.due.extend(self.held.drain(..));
        }
        let list = self.whole.node(self.list?)?;
        let item = match self.due.pop_front() {
            Some(index) => list.at_index(index),
            None if !self.is_indexed && !self.held.is_empty() => return None,
            None => {
                let next = self
                    .last
                    .map_or(list.index() + 1, |last| list.at_index(last).end());
                let item = list
                    .children_from(next)
                    .next()
                    .filter(|item| item.is_done())?;
                (self.given, self.last) = (self.given + 1, Some(item.index()));
                item
            }
        };
        let value = item.to_snapshot();
        let judged = self
            .judge
            .accept(&value)
            .ok_or_else(|| self.judge.reject(&value));
        Some(Picked::Item(item, &self.judge, judged))
    }

    /// Holds back the bad item at this tape index, which was the last one picked.
    pub fn hold(&mut self, item: u32) {
        self.held.push(item);
    }

    pub fn path(&self) -> &str {
        &self.path
    }
}
