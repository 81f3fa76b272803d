//! Following one document through a schema's shapes as it grows.
//!
//! This knows only what a prefix can show. A finished value that needs judging goes to jsonschema.

use smallvec::SmallVec;

use super::SchemaJudge;
use super::coerce::Parent;
use super::prefix::{may_become_declared, may_grow_to_fit};
use super::shape::{ANY, Branch, Extra, ShapeId};
use crate::Parser;
use crate::value::{Kind, Node, Snapshot};

/// With more ways than this to read one container, it is judged only when it closes.
const MAX_ALTERNATIVES: usize = 256;
/// An echo is looked for where `properties` comes within this many values of the start, and for this many after it.
const ECHO_START: u32 = 256;
const ECHO_VALUES: u32 = 32;
const MAX_REPEATS: u32 = 16;
const NO_PARENT: u32 = u32::MAX;

/// What was found wrong.
#[derive(Clone, Copy)]
pub(super) enum Violation {
    /// The value at this index cannot fit its place.
    Value(u32),
    /// The key being written in the object at this index cannot become a declared one.
    Key(u32),
    Echo,
    /// An object repeats its keys without end.
    Repeats,
}

/// One way of reading an open container.
#[derive(Clone, Copy)]
struct Alternative {
    shape: ShapeId,
    /// The branch being followed. `None` where a coercion may apply, so that only the end can tell.
    branch: Option<u32>,
    /// The alternative of the enclosing container that leads here.
    parent: u32,
    alive: bool,
    /// The properties seen, and the one likely to come next.
    seen: u64,
    hint: usize,
    /// The shape of the child that is being read.
    child: ShapeId,
}

struct Frame {
    node: u32,
    is_object: bool,
    first_alternative: usize,
    children: usize,
    /// The children that are `null`, and so may be left out.
    nulls: usize,
    repeats: u32,
    /// The member that the last child replaces.
    replaced: Option<u32>,
    /// Some alternative forbids undeclared keys.
    is_closed: bool,
}

#[derive(Default)]
pub(super) struct Follower {
    frames: Vec<Frame>,
    alternatives: Vec<Alternative>,
    /// The first node that has not been looked at.
    next: u32,
    /// An open string, with how many of its bytes and characters have been counted.
    string: Option<(u32, usize, usize)>,
    /// The open string has limits that a prefix can break.
    string_is_limited: bool,
    /// The document has shown that it is meant as the answer. Until then a violation is only held.
    is_answer: bool,
    /// The tape index up to which the document may still show itself to be the schema, echoed.
    echo_until: u32,
    violation: Option<Violation>,
}

impl Follower {
    /// `anchored` says that the document opens the reply or a fence.
    pub fn start(&mut self, judge: &SchemaJudge, root: Node<'_>, anchored: bool) {
        let shape = judge.root_shape();
        let declares_keys = root.kind() == Kind::Object
            && shape
                .branches_for(Kind::Object)
                .any(|branch| !branch.properties.is_empty());
        self.frames.clear();
        self.alternatives.clear();
        (
            self.next,
            self.string,
            self.string_is_limited,
            self.violation,
        ) = (root.index() + 1, None, false, None);
        (self.is_answer, self.echo_until) = (false, 0);
        if root.kind().is_container() && shape.types.has(root.kind()) {
            self.is_answer = anchored && !declares_keys;
            let branches = (0..)
                .zip(&shape.branches)
                .filter(|(_, branch)| branch.types.has(root.kind()));
            self.alternatives.extend(
                branches.map(|(index, _)| Alternative::new(judge.shape, Some(index), NO_PARENT)),
            );
            self.push_frame(judge, root, 0);
        }
    }

    pub fn is_answer(&self) -> bool {
        self.is_answer
    }

    /// Whether more text can show a fault though no value starts or ends.
    #[inline]
    pub fn reads_text(&self) -> bool {
        self.string_is_limited
            || (self.string.is_none() && self.frames.last().is_some_and(|frame| frame.is_closed))
    }

    /// Looks at what is new, and gives the first violation once it is sure.
    #[inline]
    pub fn advance(&mut self, judge: &SchemaJudge, parser: &Parser) -> Option<Violation> {
        let snapshot = parser.current();
        while let Some(frame) = self.frames.last() {
            if self.violation.is_some() && self.is_answer {
                return self.violation;
            }
            if let Some((index, ..)) = self.string {
                let string = snapshot.node(index)?;
                if !string.is_done() {
                    self.check_prefix(judge, string);
                    break;
                }
                (self.string, self.string_is_limited) = (None, false);
                self.check_finished(judge, snapshot, string);
                continue;
            }
            let container = snapshot.node(frame.node)?;
            match snapshot.node(self.next) {
                Some(child) if self.next < container.end() => {
                    self.enter(judge, snapshot, container, child)
                }
                _ if container.is_done() => self.close(judge, snapshot, container),
                _ => {
                    if let Some(key) = (frame.is_closed && frame.children > 0)
                        .then(|| parser.pending_key())
                        .flatten()
                    {
                        self.check_key(judge, key);
                    }
                    break;
                }
            }
        }
        self.check_echo(judge, snapshot);
        self.violation.filter(|_| self.is_answer)
    }

    #[inline]
    fn check_echo(&mut self, judge: &SchemaJudge, snapshot: &Snapshot) {
        let root = || snapshot.node(self.frames.first()?.node);
        if self.next < self.echo_until && root().is_some_and(|root| judge.is_echo(root)) {
            (self.violation, self.is_answer) = (Some(Violation::Echo), true);
        }
    }

    #[inline]
    fn current_alternatives(&self) -> std::ops::Range<usize> {
        self.frames
            .last()
            .map_or(0, |frame| frame.first_alternative)..self.alternatives.len()
    }

    /// Ends an alternative. If it has no live sibling, its parent ends too.
    #[cold]
    fn rule_out(&mut self, mut index: usize, violation: Violation) {
        loop {
            self.alternatives[index].alive = false;
            let parent = self.alternatives[index].parent;
            if self
                .alternatives
                .iter()
                .any(|other| other.alive && other.parent == parent)
            {
                return;
            }
            if parent == NO_PARENT {
                self.violation.get_or_insert(violation);
                return;
            }
            index = parent as usize;
        }
    }

    #[inline]
    fn enter(
        &mut self,
        judge: &SchemaJudge,
        snapshot: &Snapshot,
        container: Node<'_>,
        child: Node<'_>,
    ) {
        self.next += 1;
        let at_root = self.frames.len() == 1;
        let Some(frame) = self.frames.last_mut() else {
            return;
        };
        let (is_object, is_repeat) = (frame.is_object, frame.children == child.rank());
        frame.children = child.rank();
        frame.nulls += usize::from(child.is_null() && !is_repeat);
        let frame_nulls = frame.nulls;
        if is_repeat {
            self.note_repeat(judge, snapshot, container, child);
        }
        for index in self.current_alternatives() {
            let alternative = &mut self.alternatives[index];
            alternative.child = ANY;
            let Some(branch) = alternative.branch(judge).filter(|_| alternative.alive) else {
                continue;
            };
            let shape = if !is_object {
                (child.rank() <= branch.max_items)
                    .then(|| branch.item(child.rank() - 1))
                    .ok_or(container)
            } else if child.rank() - frame_nulls > branch.max_properties {
                Err(container)
            } else {
                let before = alternative.seen;
                let shape = alternative
                    .member_shape(judge, branch, child, at_root)
                    .ok_or(child);
                // Under a root object, a declared key further in may belong to a wrapped answer.
                self.is_answer |=
                    alternative.seen != before && (at_root || !self.frames[0].is_object);
                shape
            };
            match shape {
                Ok(shape) => self.alternatives[index].child = shape,
                Err(at_fault) => self.rule_out(index, Violation::Value(at_fault.index())),
            }
        }
        if at_root && is_object {
            self.is_answer = self.is_answer || judge.root_shape().declares(child.key_text());
            let may_echo =
                !judge.rules.options.strict && child.index() - container.index() < ECHO_START;
            if self.echo_until == 0 && may_echo && child.key_bytes() == b"properties" {
                self.echo_until = child.index() + ECHO_VALUES;
            }
        }
        self.check_echo(judge, snapshot);
        match child.kind() {
            Kind::Array | Kind::Object => self.open(judge, child),
            Kind::String if !child.is_done() => {
                let is_limited = |alternative: &Alternative| {
                    !judge
                        .shape_at(alternative.child)
                        .free_types
                        .has(Kind::String)
                };
                self.string_is_limited = self.alternatives[self.current_alternatives()]
                    .iter()
                    .any(is_limited);
                self.string = Some((child.index(), 0, 0));
            }
            _ => self.check_finished(judge, snapshot, child),
        }
    }

    #[cold]
    fn note_repeat(
        &mut self,
        judge: &SchemaJudge,
        snapshot: &Snapshot,
        object: Node<'_>,
        member: Node<'_>,
    ) {
        if judge.rules.options.strict {
            // The last value of a key wins, so nothing that was found so far need stand.
            self.frames.clear();
            self.alternatives.clear();
            return;
        }
        let Some(frame) = self.frames.last_mut() else {
            return;
        };
        frame.repeats += 1;
        if frame.repeats >= MAX_REPEATS {
            self.violation.get_or_insert(Violation::Repeats);
            return;
        }
        let is_replaced = |&index: &u32| {
            snapshot
                .node(index)
                .and_then(Node::replacement)
                .is_some_and(|by| by.index() == member.index())
        };
        frame.replaced = (object.index()..member.index()).find(is_replaced);
    }

    fn open(&mut self, judge: &SchemaJudge, container: Node<'_>) {
        let (kind, first_alternative) = (container.kind(), self.alternatives.len());
        let parents = self.alternatives[self.current_alternatives()]
            .iter()
            .filter(|parent| parent.alive);
        let is_too_many = parents
            .map(|parent| judge.shape_at(parent.child).branches.len())
            .sum::<usize>()
            > MAX_ALTERNATIVES;
        for parent in self.current_alternatives() {
            let Alternative {
                child: id,
                alive: true,
                ..
            } = self.alternatives[parent]
            else {
                continue;
            };
            if id == ANY {
                continue;
            }
            let shape = judge.shape_at(id);
            let other_kind = if kind == Kind::Array {
                Kind::Object
            } else {
                Kind::Array
            };
            let may_convert =
                shape.types.has(other_kind) && (kind == Kind::Object || !shape.types.has(kind));
            if may_convert || is_too_many {
                self.alternatives
                    .push(Alternative::new(id, None, parent as u32));
            } else if shape.types.has(kind) {
                let branches = (0..)
                    .zip(&shape.branches)
                    .filter(|(_, branch)| branch.types.has(kind));
                self.alternatives.extend(
                    branches.map(|(index, _)| Alternative::new(id, Some(index), parent as u32)),
                );
            } else {
                self.rule_out(parent, Violation::Value(container.index()));
            }
        }
        self.push_frame(judge, container, first_alternative);
    }

    fn push_frame(&mut self, judge: &SchemaJudge, container: Node<'_>, first_alternative: usize) {
        let is_object = container.kind() == Kind::Object;
        let forbids = |alternative: &Alternative| {
            alternative
                .branch(judge)
                .is_some_and(|branch| branch.extra == Extra::Forbidden)
        };
        let is_closed = is_object && self.alternatives[first_alternative..].iter().any(forbids);
        self.frames.push(Frame {
            node: container.index(),
            is_object,
            first_alternative,
            children: 0,
            nulls: 0,
            repeats: 0,
            replaced: None,
            is_closed,
        });
    }

    fn close(&mut self, judge: &SchemaJudge, snapshot: &Snapshot, container: Node<'_>) {
        let alternatives = self.current_alternatives();
        let parent = self.parent(1);
        // Many alternatives may share a shape, and judging reads the whole container.
        let mut verdicts = SmallVec::<(ShapeId, bool), 4>::new();
        let mut may_accept = |shape| {
            let known = verdicts
                .iter()
                .find(|(judged, _)| *judged == shape)
                .copied();
            let verdict =
                known.unwrap_or_else(|| (shape, judge.may_accept(container, shape, parent)));
            verdicts.extend(known.is_none().then_some(verdict));
            verdict.1
        };
        for index in alternatives.clone() {
            let alternative @ Alternative { alive: true, .. } = self.alternatives[index] else {
                continue;
            };
            let (lacks_key, needs_judging) =
                alternative.branch(judge).map_or((false, true), |branch| {
                    (
                        container.kind() == Kind::Object
                            && branch.required & !alternative.seen != 0,
                        branch.restricted.has(container.kind()),
                    )
                });
            if lacks_key || (needs_judging && !may_accept(alternative.shape)) {
                self.rule_out(index, Violation::Value(container.index()));
            }
        }
        self.alternatives.truncate(alternatives.start);
        self.frames.pop();
        self.check_repeat(snapshot, container);
    }

    /// Where a value stands whose container is `up` frames from the innermost.
    fn parent(&self, up: usize) -> Parent {
        match self.frames.iter().rev().nth(up) {
            Some(frame) if frame.is_object => Parent::Object,
            Some(_) => Parent::List,
            None => Parent::None,
        }
    }

    #[inline]
    fn check_finished(&mut self, judge: &SchemaJudge, snapshot: &Snapshot, scalar: Node<'_>) {
        for index in self.current_alternatives() {
            let Alternative { child, alive, .. } = self.alternatives[index];
            let shape = judge.shape_at(child);
            if alive
                && !shape.free_types.hold(scalar)
                && !judge.may_accept(scalar, child, self.parent(0))
            {
                self.rule_out(index, Violation::Value(scalar.index()));
            }
        }
        self.check_repeat(snapshot, scalar);
    }

    /// A member that replaces another must have the same value.
    #[inline]
    fn check_repeat(&mut self, snapshot: &Snapshot, member: Node<'_>) {
        let earlier = self
            .frames
            .last_mut()
            .and_then(|frame| frame.replaced.take());
        if earlier.is_some_and(|earlier| snapshot.node(earlier) != Some(member)) {
            self.violation
                .get_or_insert(Violation::Value(member.index()));
        }
    }

    #[inline]
    fn check_prefix(&mut self, judge: &SchemaJudge, string: Node<'_>) {
        let Some((_, bytes, chars)) = self.string.as_mut().filter(|_| self.string_is_limited)
        else {
            return;
        };
        let text = string.text();
        *chars += text.as_bytes()[*bytes..]
            .iter()
            .filter(|&&byte| byte as i8 >= -0x40)
            .count();
        *bytes = text.len();
        let chars = *chars;
        for index in self.current_alternatives() {
            let Alternative { child, alive, .. } = self.alternatives[index];
            if alive && !may_grow_to_fit(judge.shape_at(child), text, chars) {
                self.rule_out(index, Violation::Value(string.index()));
            }
        }
    }

    #[inline]
    fn check_key(&mut self, judge: &SchemaJudge, key: &str) {
        for index in self.current_alternatives() {
            let alternative = &self.alternatives[index];
            let Some(branch) = alternative
                .branch(judge)
                .filter(|branch| alternative.alive && branch.extra == Extra::Forbidden)
            else {
                continue;
            };
            if !may_become_declared(branch, key, alternative.hint) {
                let object = self.frames.last().map_or(0, |frame| frame.node);
                self.rule_out(index, Violation::Key(object));
            }
        }
    }
}

impl Alternative {
    fn new(shape: ShapeId, branch: Option<u32>, parent: u32) -> Self {
        Self {
            shape,
            branch,
            parent,
            alive: true,
            seen: 0,
            hint: 0,
            child: ANY,
        }
    }

    #[inline]
    fn branch<'e>(&self, judge: &'e SchemaJudge) -> Option<&'e Branch> {
        Some(&judge.shape_at(self.shape).branches[self.branch? as usize])
    }

    /// The shape for `member`, or `None` if its key is not allowed.
    #[inline]
    fn member_shape(
        &mut self,
        judge: &SchemaJudge,
        branch: &Branch,
        member: Node<'_>,
        at_root: bool,
    ) -> Option<ShapeId> {
        let exact = branch.find(member.key_bytes(), self.hint);
        let Some(index) = exact.or_else(|| branch.find_respelled(member.key_text())) else {
            let may_be_wrapper = !at_root
                && member.rank() == 1
                && matches!(member.kind(), Kind::Array | Kind::Object | Kind::String);
            if may_be_wrapper && !judge.shape_at(self.shape).declares(member.key_text()) {
                self.branch = None;
                return Some(ANY);
            }
            return (branch.extra != Extra::Forbidden).then(|| branch.extra_shape());
        };
        self.seen |= 1u64.checked_shl(index as u32).unwrap_or(0);
        self.hint = index + 1;
        let property = &branch.properties[index];
        // Where extra keys are allowed, another spelling stays one if the right spelling follows.
        let may_stay_extra = exact.is_none() && branch.extra != Extra::Forbidden;
        let is_free = may_stay_extra || judge.compiled().means_absent(property, member);
        Some(if is_free { ANY } else { property.shape })
    }
}
