//! Joining the rest of a list to the items that are kept, with no gap and no double.
//!
//! The model is asked to repeat the last finished item, or as many as it takes for them to stand only
//! once in the list. Its reply must hold that run, agree with the kept items before it, and go on as the
//! half-written item did. Anything else is not joined.

use std::collections::HashSet;
use std::ops::Range;

use super::continuation::open_child;
use super::places::Spot;
use crate::Change;
use crate::extract::ask::draft::Draft;
use crate::problem::wording;
use crate::schema::{Edited, SchemaJudge};
use crate::value::{Kind, Node};

/// A list that repeats itself over more items than this has no seam.
const LONGEST_RUN: usize = 32;
/// How many items after the seam are compared with those that are kept.
const LOOKED_AT: usize = 8;

pub(super) struct Seam {
    /// The tape index of the list.
    list: u32,
    /// The items to repeat. Any after them are wrong or unfinished, and are written anew.
    run: Range<usize>,
    /// The item after the run is half written, and right so far.
    has_next_item: bool,
}

impl Seam {
    /// The seam in the outermost list at or inside `cut` that costs little to repeat, or else in the cheapest.
    pub fn within(cut: &Spot<'_>, draft: &Draft, reply_bytes: usize) -> Option<Self> {
        let (root, mut seams, mut spot) = (draft.document.root(), Vec::new(), Some(cut.clone()));
        while let Some((node, inside)) = spot.as_ref().and_then(|spot| spot.node.zip(spot.inside()))
        {
            let (here, is_list) = (spot.take()?, node.kind() == Kind::Array);
            if is_list && inside.is_tuple() {
                break;
            } else if is_list {
                seams.extend(Self::in_list(node, &draft.bad_items(&here.path).collect()));
            }
            let key = open_child(node).map(|child| {
                if is_list {
                    (child.rank() - 1).to_string()
                } else {
                    child.key_text().into()
                }
            });
            spot = key.and_then(|key| here.child(&inside, &key));
        }
        seams
            .into_iter()
            .min_by_key(|seam| seam.repeated_bytes(root).max(reply_bytes / 4))
    }

    fn in_list(list: Node<'_>, bad: &HashSet<usize>) -> Option<Self> {
        let items: Vec<Node<'_>> = list.children().filter(|item| item.is_done()).collect();
        // A model that is asked to repeat a wrong item is apt to put it right.
        let end = (0..items.len()).rfind(|index| !bad.contains(index))? + 1;
        let stands_once = |&start: &usize| {
            !items[..end - 1]
                .windows(end - start)
                .any(|other| *other == items[start..end])
        };
        let start = (end.saturating_sub(LONGEST_RUN)..end).rfind(stands_once)?;
        let has_next_item = end == items.len() && end < list.len() && !bad.contains(&end);
        Some(Self {
            list: list.index(),
            run: start..end,
            has_next_item,
        })
    }

    /// The list's path, and how many items are kept.
    pub fn end(&self, root: Node<'_>) -> (String, usize) {
        (root.at_index(self.list).path(), self.run.end)
    }

    pub fn repeated_bytes(&self, root: Node<'_>) -> usize {
        root.at_index(self.list)
            .children()
            .skip(self.run.start)
            .map(Node::bytes)
            .sum()
    }

    /// `name` is that of the place, whose value is at the tape index `place`.
    pub fn in_words(&self, root: Node<'_>, name: &str, place: Option<u32>) -> String {
        let list = root.at_index(self.list);
        let run: Vec<Node<'_>> = list
            .children()
            .take(self.run.end)
            .skip(self.run.start)
            .collect();
        wording::repeat_seam(name, Some(list).filter(|_| place != Some(self.list)), &run)
    }

    /// The open value `kept`, which is the list or holds it, with what `new` adds. `None` unless the seam is proved.
    pub fn join<'a>(
        &self,
        kept: Node<'a>,
        new: Node<'a>,
        judge: &SchemaJudge,
        changes: &mut Vec<Change>,
    ) -> Option<Edited<'a>> {
        let joined = match (kept.kind(), new.kind()) {
            (Kind::Object, Kind::Object) => self.join_members(kept, new, judge, changes)?,
            (Kind::Array, Kind::Array) => {
                let (old, new_items): (Vec<_>, Vec<_>) =
                    (kept.children().collect(), new.children().collect());
                let lists = Lists {
                    old: &old,
                    new: &new_items,
                    is_whole: new.is_done(),
                    judge: judge.for_place_of(old[0]),
                };
                let (count, between, first_new) = if kept.index() == self.list {
                    (self.run.end, None, lists.after_run(self)?)
                } else {
                    let at = lists.place_of_open_item();
                    let item = self.join(*old.last()?, *new_items.get(at)?, judge, changes)?;
                    (old.len() - 1, Some(item), at + 1)
                };
                let rest = &new_items[first_new..];
                let start = count + usize::from(between.is_some());
                changes.push(Change::Items {
                    path: kept.path(),
                    added: start..start + rest.iter().filter(|item| item.is_done()).count(),
                });
                let same = |items: &[Node<'a>]| {
                    items.iter().copied().map(Edited::Same).collect::<Vec<_>>()
                };
                Edited::List(
                    same(&old[..count])
                        .into_iter()
                        .chain(between)
                        .chain(same(rest))
                        .collect(),
                )
            }
            _ => return None,
        };
        Some(joined.open_if(!new.is_done()))
    }

    fn join_members<'a>(
        &self,
        kept: Node<'a>,
        new: Node<'a>,
        judge: &SchemaJudge,
        changes: &mut Vec<Change>,
    ) -> Option<Edited<'a>> {
        let open = open_child(kept)?;
        let mut inner = Some(self.join(open, new.get(open.key_text())?, judge, changes)?);
        let finished = kept.members().filter(|(_, member)| member.is_done());
        let old: std::collections::HashMap<_, _> = finished.clone().collect();
        let mut members: Vec<_> = finished
            .map(|(key, member)| (key, Edited::Same(member)))
            .collect();
        for (key, value) in new.members() {
            match old.get(key) {
                Some(&old) if value.is_done() && !is_same(old, value, &judge.for_place_of(old)) => {
                    return None;
                }
                Some(_) => {}
                None if key == open.key_text() => members.push((key, inner.take()?)),
                None => members.push((key, Edited::Same(value))),
            }
        }
        Some(Edited::Object(members))
    }
}

/// The items that are kept, and those of the reply.
struct Lists<'l, 'a> {
    old: &'l [Node<'a>],
    new: &'l [Node<'a>],
    /// The reply's list has its end.
    is_whole: bool,
    judge: SchemaJudge,
}

impl Lists<'_, '_> {
    fn agree(&self, old: &[Node<'_>], new: &[Node<'_>]) -> bool {
        old.len() == new.len()
            && old
                .iter()
                .zip(new)
                .all(|(&old, &new)| new.is_done() && is_same(old, new, &self.judge))
    }

    /// Where the reply has the item that was cut off: first, unless it starts with finished ones.
    fn place_of_open_item(&self) -> usize {
        let finished = &self.old[..self.old.len() - 1];
        let repeats = |&count: &usize| {
            self.new
                .get(..count)
                .is_some_and(|new| self.agree(&finished[finished.len() - count..], new))
        };
        (1..=finished.len()).rfind(repeats).unwrap_or(0)
    }

    /// Where the reply's new items start.
    fn after_run(&self, seam: &Seam) -> Option<usize> {
        let Range { start, end } = seam.run;
        let run = &self.old[start..end];
        let at = self
            .new
            .windows(run.len())
            .take(start + 1)
            .position(|new| self.agree(run, new))?;
        let rest = &self.new[at + run.len()..];
        let half = self.old.last().filter(|_| seam.has_next_item);
        let could_be_half = |item: &Node<'_>| {
            half.is_none_or(|&half| {
                is_start_of(half, *item) || is_start_of(half, self.judge.coerce(*item).root())
            })
        };
        let goes_on = rest
            .first()
            .map_or(self.is_whole, |next| next.is_done() && could_be_half(next));
        let has_enough = !self.is_whole || end + rest.len() >= self.old.len();
        // A model that says the run twice, or then starts again, looks like a list with real repeats.
        // Only the half-written item can tell them apart.
        let finished = rest
            .iter()
            .take(run.len())
            .take_while(|item| item.is_done())
            .count();
        let may_be = |earlier: &[Node<'_>]| self.agree(&earlier[..finished], &rest[..finished]);
        let is_known = |new: &Node<'_>| {
            new.is_done() && self.old[..end].contains(&self.judge.coerce(*new).root())
        };
        // It may put a wrong item right as it starts again, so a few are looked at. Numbers recur by chance.
        let tells_apart =
            run.len() == 1 && matches!(run[0].kind(), Kind::Object | Kind::Array | Kind::String);
        let is_repeat = ((finished == run.len() || !self.is_whole)
            && (may_be(run) || may_be(self.old)))
            || (tells_apart
                && (rest.first().is_some_and(is_known)
                    || rest
                        .iter()
                        .take(LOOKED_AT)
                        .filter(|new| is_known(new))
                        .count()
                        > 1));
        let is_real = || {
            half.is_some()
                && rest.get(run.len()).map_or(self.is_whole, |after| {
                    after.is_done() && !could_be_half(after)
                })
        };
        (self.agree(&self.old[start - at..start], &self.new[..at])
            && goes_on
            && has_enough
            && (!is_repeat || is_real()))
        .then_some(at + run.len())
    }
}

/// `old` has been coerced, and `new` has not.
fn is_same(old: Node<'_>, new: Node<'_>, judge: &SchemaJudge) -> bool {
    old == new || old == judge.coerce(new).root()
}

/// Whether `half`, had it been written to its end, could be `whole`.
fn is_start_of(half: Node<'_>, whole: Node<'_>) -> bool {
    match half.kind() {
        _ if half.is_done() => half == whole,
        kind if kind != whole.kind() => false,
        Kind::Object => half
            .members()
            .all(|(key, half)| whole.get(key).is_some_and(|whole| is_start_of(half, whole))),
        Kind::Array => {
            half.len() <= whole.len()
                && half
                    .children()
                    .zip(whole.children())
                    .all(|(half, whole)| is_start_of(half, whole))
        }
        _ => whole.text().starts_with(half.text()),
    }
}
