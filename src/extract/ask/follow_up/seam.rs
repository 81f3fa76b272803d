//! Joining the rest of a list to the items that are kept, with no gap and no double.
//!
//! The model is asked to repeat the last finished item, or as many as it takes for them to stand only
//! once in the list. Its reply must hold that run, agree with the kept items before it, and go on as the
//! wrong or half-written items after it did. Anything else is not joined.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::Wanted;
use super::cut::{Cut, open_child};
use super::places::{Spot, is_within};
use crate::extract::ask::draft::Draft;
use crate::problem::wording;
use crate::schema::{Edited, SchemaJudge};
use crate::value::{Kind, Node};
use crate::{Change, Document};

/// A list that repeats itself over more items than this has no seam.
const LONGEST_RUN: usize = 32;
/// How many items after the seam are compared with those that are kept.
const LOOKED_AT: usize = 8;

pub(super) struct Seam {
    /// The tape index of the list, or of a map.
    list: u32,
    /// The items to repeat. Any after them are wrong or unfinished, and are written anew.
    run: Range<usize>,
    /// Few of the kept items are there twice, so that one which comes again is a sign.
    is_distinct: bool,
}

impl Seam {
    /// The seam in the outermost list at or inside `start` that costs little to repeat, or else in the
    /// cheapest. With no such list, it is in a map. The reply that was cut had `size` bytes.
    pub fn within(start: &Spot<'_>, draft: &Draft, cut: &Cut, size: usize) -> Option<Self> {
        let (root, mut seams, mut spot) = (draft.document.root(), Vec::new(), Some(start.clone()));
        let mut in_map = None;
        while let Some((node, inside)) = spot.as_ref().and_then(|spot| spot.node.zip(spot.inside()))
        {
            let (here, is_list) = (spot.take()?, node.kind() == Kind::Array);
            if is_list && inside.is_tuple() {
                break;
            } else if is_list {
                seams.extend(Self::in_list(
                    node,
                    &draft.bad_items(&here.path).collect(),
                    cut,
                ));
            } else if !inside.is_record()
                && node.children().any(|member| {
                    member.is_done() && (inside.is_map() || member.kind() == Kind::Array)
                })
            {
                // A key stands only once, so a member that was begun is seam enough.
                let end = node.len() - usize::from(open_child(node).is_some());
                in_map = Some(Self {
                    list: node.index(),
                    run: node.len() - 1..end,
                    is_distinct: true,
                });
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
            .min_by_key(|seam| seam.repeated_bytes(root).max(size / 4))
            .or(in_map)
    }

    fn in_list(list: Node<'_>, bad: &HashSet<usize>, cut: &Cut) -> Option<Self> {
        let items: Vec<Node<'_>> = list.children().filter(|item| item.is_done()).collect();
        // A model that is asked to repeat a wrong item is apt to put it right. So that is written anew,
        // if it can be known again.
        let is_repeated = |at: &usize| !bad.contains(at) || !cut.has_right_part(items[*at]);
        let end = (0..items.len()).rfind(is_repeated)? + 1;
        let stands_once = |&start: &usize| {
            !items[..end - 1]
                .windows(end - start)
                .any(|other| *other == items[start..end])
        };
        let start = (end.saturating_sub(LONGEST_RUN)..end).rfind(stands_once)?;
        let recent = &items[end.saturating_sub(LONGEST_RUN)..end];
        let repeats = (0..recent.len())
            .filter(|&at| recent[..at].contains(&recent[at]))
            .count();
        Some(Self {
            list: list.index(),
            run: start..end,
            is_distinct: 4 * repeats <= recent.len(),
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

    /// Whether it lies further in than the value at the tape index `place`.
    pub fn is_inside(&self, place: Option<u32>) -> bool {
        place != Some(self.list)
    }

    /// `name` is that of the place, whose value is at the tape index `place`.
    pub fn in_words(&self, root: Node<'_>, name: &str, place: Option<u32>) -> String {
        let list = root.at_index(self.list);
        let (inner, items) = (
            self.is_inside(place).then_some(list),
            list.children().skip(self.run.start),
        );
        match list.last().and_then(Node::key) {
            Some(key) => wording::repeat_member(name, inner, key),
            None => {
                wording::repeat_seam(name, inner, &items.take(self.run.len()).collect::<Vec<_>>())
            }
        }
    }

    /// The open value `kept`, which is the list or holds it, with what `new` adds. `None` unless the seam is proved.
    pub fn join<'a>(
        &self,
        kept: Node<'a>,
        new: Node<'a>,
        wanted: &Wanted,
        changes: &mut Vec<Change>,
    ) -> Option<Edited<'a>> {
        let joined = match (kept.kind(), new.kind()) {
            (Kind::Object, Kind::Object) => self.join_members(kept, new, wanted, changes)?,
            (Kind::Array, Kind::Array) => {
                let (old, new_items): (Vec<_>, Vec<_>) =
                    (kept.children().collect(), new.children().collect());
                let lists = Lists {
                    old: &old,
                    new: &new_items,
                    is_whole: new.is_done(),
                    judge: wanted.kept.judge.for_place_of(old[0]),
                    cut: &wanted.cut,
                    has_begun_item: wanted.cut.has_begun_in(kept),
                };
                let (count, between, first_new) = if kept.index() == self.list {
                    (self.run.end, None, lists.after_run(self)?)
                } else {
                    let at = lists.place_of_open_item()?;
                    let item = self.join(*old.last()?, new_items[at], wanted, changes)?;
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
        wanted: &Wanted,
        changes: &mut Vec<Change>,
    ) -> Option<Edited<'a>> {
        let (draft, cut, last) = (&wanted.kept, &wanted.cut, kept.last()?);
        let again = new.get(last.key_text())?;
        let mut inner = match kept.index() == self.list {
            false => Some(self.join(last, again, wanted, changes)?),
            true if last.is_done() => {
                (again.is_done() && cut.has_begun_child(kept, new)).then_some(None)?
            }
            true => Some(
                cut.is_written_again(last, again, &draft.judge.for_place_of(last))
                    .then_some(Edited::Same(again))?,
            ),
        };
        let finished = kept.members().filter(|(_, member)| member.is_done());
        let old: HashMap<_, _> = finished.clone().collect();
        let mut members: Vec<_> = finished
            .map(|(key, member)| (key, Edited::Same(member)))
            .collect();
        // A wrong value is kept, to be mended later, whatever the model makes of it now.
        let is_wrong = |old: Node<'_>| {
            draft
                .problems
                .iter()
                .any(|problem| is_within(&problem.path, &old.path()))
        };
        for (key, value) in new.members() {
            match old.get(key) {
                Some(&old)
                    if value.is_done()
                        // A strict mode writes `null` for a member that is left out.
                        && !value.is_null()
                        && !is_same(old, value, &draft.judge.for_place_of(old))
                        && !is_wrong(old) =>
                {
                    return None;
                }
                Some(_) => {}
                None if key == last.key_text() => members.push((key, inner.take()?)),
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
    cut: &'l Cut,
    /// One more item was begun, and does not show.
    has_begun_item: bool,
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
    /// `None` if that item, or one before it, then comes again.
    fn place_of_open_item(&self) -> Option<usize> {
        let (&open, finished) = self.old.split_last()?;
        let repeats = |&count: &usize| {
            self.new
                .get(..count)
                .is_some_and(|new| self.agree(&finished[finished.len() - count..], new))
        };
        let at = (1..=finished.len()).rfind(repeats).unwrap_or(0);
        let (&joined, rest) = self.new.get(at..)?.split_first()?;
        let is_again = |&new: &Node<'_>| {
            let coerced = self.judge.coerce(new);
            new == joined
                || self.cut.could_become(open, coerced.root())
                || finished.contains(&coerced.root())
        };
        (!rest.iter().take(LOOKED_AT).any(is_again)).then_some(at)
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
        // Each item that is not kept has to come again.
        let dropped = &self.old[end..];
        let could_be = |at: usize, item: Node<'_>| match dropped.get(at) {
            Some(&old) => {
                self.cut.is_wrong(old) || self.cut.is_written_again(old, item, &self.judge)
            }
            None => !self.has_begun_item || self.cut.could_be_begun(item),
        };
        let needed =
            (dropped.len() + usize::from(self.has_begun_item)).max(usize::from(!self.is_whole));
        let mut again = rest.get(..needed)?.iter().enumerate();
        let goes_on = again.all(|(at, &item)| item.is_done() && could_be(at, item));
        let agrees = self.agree(&self.old[start - at..start], &self.new[..at]);
        (agrees && goes_on && !self.may_be_repeating(seam, rest, |&item| could_be(0, item)))
            .then_some(at + run.len())
    }

    /// Whether `rest`, which follows the run, may be the model saying again what is kept. That looks
    /// like a list with real repeats, and only what is known of the next item can tell them apart.
    fn may_be_repeating(
        &self,
        seam: &Seam,
        rest: &[Node<'_>],
        could_be_next: impl Fn(&Node<'_>) -> bool,
    ) -> bool {
        let (kept, run) = (&self.old[..seam.run.end], &self.old[seam.run.clone()]);
        let finished = rest
            .iter()
            .take(LOOKED_AT + run.len())
            .take_while(|item| item.is_done());
        let coerced: Vec<Document> = finished.map(|&item| self.judge.coerce(item)).collect();
        let new: Vec<Node<'_>> = coerced.iter().map(Document::root).collect();
        let Some((first, later)) = new.split_first() else {
            return false;
        };
        // Numbers and words recur by chance more often than rows do.
        let are_rows = seam.is_distinct && first.kind().is_container();
        // A model that starts again may put a wrong item right, so not only the first pair is looked at.
        let has_known_pair = || {
            new.windows(2)
                .any(|pair| kept.windows(2).any(|known| known == pair))
        };
        if (seam.is_distinct && has_known_pair())
            || (are_rows && run.last().is_some_and(|last| later.contains(last)))
        {
            return true;
        }
        let starts_like = |earlier: &[Node<'_>]| {
            new.starts_with(earlier) || (!self.is_whole && earlier.starts_with(&new))
        };
        let is_repeat = starts_like(run)
            || starts_like(&kept[..run.len().max(2).min(kept.len())])
            || (are_rows && kept.contains(first));
        // The next item's start must fit the repeat, and rule out what would otherwise be next.
        let is_real = || {
            new.get(run.len())
                .is_some_and(|after| !could_be_next(after))
        };
        is_repeat && !is_real()
    }
}

/// `old` has been coerced, and `new` has not.
fn is_same(old: Node<'_>, new: Node<'_>, judge: &SchemaJudge) -> bool {
    old == new || old == judge.coerce(new).root()
}
