//! Asking for the values that are wrong, and putting the new ones in.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::Wanted;
use super::cut::Cut;
use super::edits::Edits;
use super::places::{Form, Place, Spot, ask_for};
use crate::extract::ask::draft::Draft;
use crate::problem::wording;
use crate::schema::{Edited, SchemaJudge};
use crate::value::{Kind, Node, Snapshot, pointer};
use crate::{Change, Problem, ProblemKind};

/// A place is not widened to a row of more bytes than this.
const LARGEST_ROW: usize = 1024;

/// Where a new value would put `problem` right. `None` if that is the answer as a whole.
/// If it `is_sparing`, an extra key is removed by itself where it can be, and not with its row.
fn locate<'a>(root: &Spot<'a>, problem: &Problem, is_sparing: bool) -> Option<(Spot<'a>, Form)> {
    use ProblemKind::{
        Check, Format, Missing, OutOfRange, Placeholder, Unexpected, Unfit, WrongValue,
    };
    if !matches!(
        problem.kind,
        Check | Format | Missing | OutOfRange | Placeholder | Unexpected | Unfit | WrongValue
    ) {
        return None;
    }
    let (mut trail, mut is_tied) = (vec![root.clone()], false);
    let mut keys = pointer::segments(&problem.path)?.peekable();
    // Under a union whose branch is not clear, the way ends at the value that has to choose.
    while let Some((key, inside)) = keys
        .peek()
        .and_then(|key| Some((key, trail.last()?.inside()?)))
    {
        is_tied = inside.ties_members();
        trail.push(trail.last()?.child(&inside, key)?);
        keys.next();
    }
    let (spot, above) = trail.split_last().filter(|(_, above)| !above.is_empty())?;
    let is_exact = keys.peek().is_none();
    let is_small = |spot: &&Spot<'_>| spot.parent.is_some() && spot.bytes() <= LARGEST_ROW;
    let parent = above.last().filter(is_small);
    let wider = match problem.kind {
        _ if !is_exact && !spot.node?.kind().is_container() => return None,
        // What an extra key holds may belong under a key that was left out.
        _ if spot.declared.is_forbidden() => {
            let (object, inside) = (spot.parent?, above.last()?.inside()?);
            let has_room = inside
                .keys()
                .any(|key| !inside.requires(key) && object.get(key).is_none());
            let alone =
                (!has_room && !spot.is_item()).then(|| (spot.clone(), Form::ValueOrRemoval));
            let with_row = parent.map(|parent| (parent.clone(), Form::Value));
            return if is_sparing {
                alone.or(with_row)
            } else {
                with_row.or(alone)
            };
        }
        // A check may compare a row's values, and blame the wrong one.
        Check if !spot.is_item() => above.iter().rfind(|spot| spot.is_item()).filter(is_small),
        _ => parent.filter(|_| is_tied),
    };
    let may_go = wider.is_none()
        && spot.node.is_some()
        && (spot.is_optional || (spot.is_item() && problem.kind == Check));
    let form = if may_go && !spot.declared.allows_null() {
        Form::ValueOrRemoval
    } else {
        Form::Value
    };
    Some((wider.unwrap_or(spot).clone(), form))
}

/// The place of each problem, none inside another, if all have one and they are the smaller part of `value`.
pub(super) fn wrong_spots<'a>(
    value: Node<'a>,
    problems: &[Problem],
    judge: &'a SchemaJudge,
) -> Option<Vec<(Spot<'a>, Form)>> {
    let root = Spot::root(value, judge.schema())?;
    [false, true].into_iter().find_map(|is_sparing| {
        let mut spots: Vec<_> = problems
            .iter()
            .map(|problem| locate(&root, problem, is_sparing))
            .collect::<Option<_>>()?;
        let paths: HashSet<String> = spots.iter().map(|(spot, _)| spot.path.clone()).collect();
        let mut seen = HashSet::new();
        spots.retain(|(Spot { path, .. }, _)| {
            !path
                .match_indices('/')
                .any(|(at, _)| paths.contains(&path[..at]))
                && seen.insert(path.clone())
        });
        let asked: usize = spots.iter().map(|(spot, _)| spot.bytes()).sum();
        (2 * asked <= value.bytes()).then_some(spots)
    })
}

/// Whether to let a reply with these problems go on, and mend it afterwards. If it `may_start_again`
/// and still be mended after that, a fault in nearly every row is cheaper to name now.
pub(in crate::extract::ask) fn is_worth_reading_on(
    judge: &SchemaJudge,
    mut problems: Vec<Problem>,
    value: &Snapshot,
    may_start_again: bool,
) -> bool {
    /// Fewer bad rows than this may be chance.
    const FEW: usize = 8;
    if problems
        .pop_if(|problem| problem.kind == ProblemKind::More)
        .is_some()
    {
        problems.extend(judge.examine(value).1);
    }
    let Some(spots) = value
        .root()
        .and_then(|root| wrong_spots(root, &problems, judge))
    else {
        return false;
    };
    let mut bad_rows = HashMap::<u32, (usize, BTreeSet<u32>)>::new();
    for (spot, _) in &spots {
        let ancestors = std::iter::successors(spot.node.or(spot.parent), |node| node.parent());
        let rows = ancestors
            .filter_map(|row| Some((row, row.parent().filter(|list| list.kind() == Kind::Array)?)));
        if let Some((row, list)) = rows.last().filter(|(_, list)| !list.is_done()) {
            bad_rows
                .entry(list.index())
                .or_insert((list.len(), BTreeSet::new()))
                .1
                .insert(row.index());
        }
    }
    !(may_start_again
        && bad_rows
            .values()
            .any(|(all, bad)| bad.len() >= FEW && 4 * bad.len() > 3 * all))
}

impl Wanted {
    pub(super) fn mend(kept: &Arc<Draft>) -> Option<Self> {
        let spots = wrong_spots(kept.document.root(), &kept.problems, &kept.judge)?;
        let (places, schema) = ask_for(wording::MEND_TITLE, &spots, false)?;
        Some(Self {
            kept: kept.clone(),
            schema,
            places,
            seam: None,
            cut: Cut::default(),
            kept_part: None,
        })
    }

    /// How many bytes the whole answer may take, however it is indented.
    pub fn room_for_whole_answer(&self) -> usize {
        4 * self.root().bytes()
    }

    /// The draft with each new value that `reply` has finished.
    pub(super) fn mended<'a>(&'a self, reply: Node<'a>) -> Option<(Edited<'a>, Vec<Change>)> {
        let (root, mut edits, mut changes) = (self.root(), Edits::default(), Vec::new());
        let wrong = self.kept.wrong_values();
        for (place, value) in self.places.iter().zip(Place::values(&self.places, reply)) {
            let Some(value) = value.filter(|value| value.is_done()) else {
                continue;
            };
            let old = place.node.map(|index| root.at_index(index));
            let after = match old {
                None => {
                    edits.add(root.at_index(place.parent?), &place.key, value);
                    Some(value.to_snapshot())
                }
                Some(old) if value.is_null() && place.form == Form::ValueOrRemoval => {
                    edits.replace(old, None);
                    None
                }
                Some(old) if self.put_in(&mut edits, old, value, &wrong) => {
                    edits.apply(old).map(|new| new.to_document().value)
                }
                Some(_) => continue,
            };
            changes.push(Change::Value {
                path: place.path.clone(),
                before: old.map(Node::to_snapshot),
                after,
            });
        }
        (!edits.is_empty()).then_some((edits.apply(root)?, changes))
    }
}
