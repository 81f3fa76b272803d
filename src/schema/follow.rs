//! Following one document through a schema's shapes as it grows.
//!
//! This knows only what a prefix can show. A finished value that needs judging goes to jsonschema.

use super::Examiner;
use super::coerce::Seat;
use super::prospects::{may_become_declared, may_grow_to_fit};
use super::shape::{ANY, Branch, Extra, ShapeId};
use crate::Parser;
use crate::value::{Kind, Node, Snapshot};

/// With more ways than this to read one container, it is judged only when it closes.
const MAX_THREADS: usize = 256;
/// An echo is looked for where `properties` comes within this many values of the start, and for this many after it.
const ECHO_START: u32 = 256;
const ECHO_VALUES: u32 = 32;
const MAX_REPEATS: u32 = 16;
const NO_PARENT: u32 = u32::MAX;

/// What was found wrong.
#[derive(Clone, Copy)]
pub(super) enum Sign {
    /// The value at this index cannot fit its place.
    Value(u32),
    /// The key being written in the object at this index cannot become a declared one.
    Key(u32),
    Echo,
    /// The object at this index repeats its keys without end.
    Repeats(u32),
}

/// One way of reading an open container.
#[derive(Clone, Copy)]
struct Thread {
    shape: ShapeId,
    /// The branch being followed. `None` where a coercion may apply, so that only the end can tell.
    branch: Option<u32>,
    /// The thread of the enclosing container that leads here.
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
    first_thread: usize,
    children: usize,
    repeats: u32,
    /// The member that the last child replaces.
    replaced: Option<u32>,
    /// Some thread forbids undeclared keys.
    is_closed: bool,
}

#[derive(Default)]
pub(super) struct Follower {
    frames: Vec<Frame>,
    threads: Vec<Thread>,
    /// The first node that has not been looked at.
    next: u32,
    /// An open string, with how many of its bytes and characters have been counted.
    string: Option<(u32, usize, usize)>,
    /// The open string has limits that a prefix can break.
    string_is_limited: bool,
    /// The document has shown that it is meant as the answer. Until then a sign is only held.
    engaged: bool,
    /// The tape index up to which the document may still show itself to be the schema, echoed.
    echo_until: u32,
    sign: Option<Sign>,
}

impl Follower {
    /// `anchored` says that the document opens the reply or a fence.
    pub fn start(&mut self, examiner: &Examiner, root: Node<'_>, anchored: bool) {
        let shape = examiner.root_shape();
        let declares_keys = root.kind() == Kind::Object
            && shape
                .branches_for(Kind::Object)
                .any(|branch| !branch.properties.is_empty());
        self.frames.clear();
        self.threads.clear();
        (self.next, self.string, self.string_is_limited, self.sign) =
            (root.index() + 1, None, false, None);
        (self.engaged, self.echo_until) = (false, 0);
        if root.kind().is_container() && shape.types.has(root.kind()) {
            self.engaged = anchored && !declares_keys;
            let branches = (0..)
                .zip(&shape.branches)
                .filter(|(_, branch)| branch.types.has(root.kind()));
            self.threads.extend(
                branches.map(|(index, _)| Thread::new(examiner.shape, Some(index), NO_PARENT)),
            );
            self.push_frame(examiner, root, 0);
        }
    }

    pub fn is_engaged(&self) -> bool {
        self.engaged
    }

    /// Whether more text can show a fault though no value starts or ends.
    #[inline]
    pub fn reads_text(&self) -> bool {
        self.string_is_limited
            || (self.string.is_none() && self.frames.last().is_some_and(|frame| frame.is_closed))
    }

    /// Looks at what is new, and gives the first sign once it is sure.
    #[inline]
    pub fn advance(&mut self, examiner: &Examiner, parser: &Parser) -> Option<Sign> {
        let snapshot = parser.current();
        while let Some(frame) = self.frames.last() {
            if self.sign.is_some() && self.engaged {
                return self.sign;
            }
            if let Some((index, ..)) = self.string {
                let string = snapshot.node(index)?;
                if !string.is_done() {
                    self.check_prefix(examiner, string);
                    break;
                }
                (self.string, self.string_is_limited) = (None, false);
                self.check_finished(examiner, snapshot, string);
                continue;
            }
            let container = snapshot.node(frame.node)?;
            match snapshot.node(self.next) {
                Some(child) if self.next < container.end() => {
                    self.enter(examiner, snapshot, container, child)
                }
                _ if container.is_done() => self.close(examiner, snapshot, container),
                _ => {
                    if let Some(key) = (frame.is_closed && frame.children > 0)
                        .then(|| parser.pending_key())
                        .flatten()
                    {
                        self.check_key(examiner, key);
                    }
                    break;
                }
            }
        }
        self.check_echo(examiner, snapshot);
        self.sign.filter(|_| self.engaged)
    }

    #[inline]
    fn check_echo(&mut self, examiner: &Examiner, snapshot: &Snapshot) {
        let root = || snapshot.node(self.frames.first()?.node);
        if self.next < self.echo_until && root().is_some_and(|root| examiner.is_echo(root)) {
            (self.sign, self.engaged) = (Some(Sign::Echo), true);
        }
    }

    #[inline]
    fn current_threads(&self) -> std::ops::Range<usize> {
        self.frames.last().map_or(0, |frame| frame.first_thread)..self.threads.len()
    }

    /// Ends a thread, and each enclosing one that it was the last hope of.
    #[cold]
    fn kill(&mut self, mut index: usize, sign: Sign) {
        loop {
            self.threads[index].alive = false;
            let parent = self.threads[index].parent;
            if self
                .threads
                .iter()
                .any(|other| other.alive && other.parent == parent)
            {
                return;
            }
            if parent == NO_PARENT {
                self.sign.get_or_insert(sign);
                return;
            }
            index = parent as usize;
        }
    }

    #[inline]
    fn enter(
        &mut self,
        examiner: &Examiner,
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
        if is_repeat {
            self.note_repeat(examiner, snapshot, container, child);
        }
        for index in self.current_threads() {
            let thread = &mut self.threads[index];
            thread.child = ANY;
            let Some(branch) = thread.branch(examiner).filter(|_| thread.alive) else {
                continue;
            };
            let shape = if !is_object {
                (child.rank() <= branch.max_items)
                    .then(|| branch.item(child.rank() - 1))
                    .ok_or(container)
            } else if child.rank() > branch.max_properties && !examiner.rules.null_means_absent {
                Err(container)
            } else {
                let before = thread.seen;
                let shape = thread
                    .member_shape(examiner, branch, child, at_root)
                    .ok_or(child);
                // Under a root object, a declared key further in may belong to a wrapped answer.
                self.engaged |= thread.seen != before && (at_root || !self.frames[0].is_object);
                shape
            };
            match shape {
                Ok(shape) => self.threads[index].child = shape,
                Err(at_fault) => self.kill(index, Sign::Value(at_fault.index())),
            }
        }
        if at_root && is_object {
            self.engaged = self.engaged || examiner.root_shape().declares(child.key_text());
            let may_echo =
                !examiner.rules.options.strict && child.index() - container.index() < ECHO_START;
            if self.echo_until == 0 && may_echo && child.key_bytes() == b"properties" {
                self.echo_until = child.index() + ECHO_VALUES;
            }
        }
        self.check_echo(examiner, snapshot);
        match child.kind() {
            Kind::Array | Kind::Object => self.open(examiner, child),
            Kind::String if !child.is_done() => {
                let is_limited =
                    |thread: &Thread| !examiner.shape_at(thread.child).free_types.has(Kind::String);
                self.string_is_limited =
                    self.threads[self.current_threads()].iter().any(is_limited);
                self.string = Some((child.index(), 0, 0));
            }
            _ => self.check_finished(examiner, snapshot, child),
        }
    }

    #[cold]
    fn note_repeat(
        &mut self,
        examiner: &Examiner,
        snapshot: &Snapshot,
        object: Node<'_>,
        member: Node<'_>,
    ) {
        if examiner.rules.options.strict {
            // The last value of a key wins, so nothing that was found so far need stand.
            self.frames.truncate(0);
            self.threads.clear();
            return;
        }
        let Some(frame) = self.frames.last_mut() else {
            return;
        };
        frame.repeats += 1;
        if frame.repeats >= MAX_REPEATS {
            self.sign.get_or_insert(Sign::Repeats(object.index()));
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

    fn open(&mut self, examiner: &Examiner, container: Node<'_>) {
        let (kind, first_thread) = (container.kind(), self.threads.len());
        for parent in self.current_threads() {
            let Thread {
                child: id,
                alive: true,
                ..
            } = self.threads[parent]
            else {
                continue;
            };
            if id == ANY {
                continue;
            }
            let shape = examiner.shape_at(id);
            let other_kind = if kind == Kind::Array {
                Kind::Object
            } else {
                Kind::Array
            };
            let may_convert =
                shape.types.has(other_kind) && (kind == Kind::Object || !shape.types.has(kind));
            if may_convert || self.threads.len() - first_thread + shape.branches.len() > MAX_THREADS
            {
                self.threads.push(Thread::new(id, None, parent as u32));
            } else if shape.types.has(kind) {
                let branches = (0..)
                    .zip(&shape.branches)
                    .filter(|(_, branch)| branch.types.has(kind));
                self.threads
                    .extend(branches.map(|(index, _)| Thread::new(id, Some(index), parent as u32)));
            } else {
                self.kill(parent, Sign::Value(container.index()));
            }
        }
        self.push_frame(examiner, container, first_thread);
    }

    fn push_frame(&mut self, examiner: &Examiner, container: Node<'_>, first_thread: usize) {
        let is_object = container.kind() == Kind::Object;
        let forbids = |thread: &Thread| {
            thread
                .branch(examiner)
                .is_some_and(|branch| branch.extra == Extra::Forbidden)
        };
        let is_closed = is_object && self.threads[first_thread..].iter().any(forbids);
        self.frames.push(Frame {
            node: container.index(),
            is_object,
            first_thread,
            children: 0,
            repeats: 0,
            replaced: None,
            is_closed,
        });
    }

    fn close(&mut self, examiner: &Examiner, snapshot: &Snapshot, container: Node<'_>) {
        let threads = self.current_threads();
        let seat = self.seat(1);
        for index in threads.clone() {
            let thread @ Thread { alive: true, .. } = self.threads[index] else {
                continue;
            };
            let (lacks_key, needs_judging) =
                thread.branch(examiner).map_or((false, true), |branch| {
                    (
                        container.kind() == Kind::Object && branch.required & !thread.seen != 0,
                        branch.restricted.has(container.kind()),
                    )
                });
            if lacks_key || (needs_judging && !examiner.may_accept(container, thread.shape, seat)) {
                self.kill(index, Sign::Value(container.index()));
            }
        }
        self.threads.truncate(threads.start);
        self.frames.pop();
        self.check_repeat(snapshot, container);
    }

    /// Where a value stands whose container is `up` frames from the innermost.
    fn seat(&self, up: usize) -> Seat {
        match self.frames.iter().rev().nth(up) {
            Some(frame) if frame.is_object => Seat::Member,
            Some(_) => Seat::Item,
            None => Seat::Root,
        }
    }

    #[inline]
    fn check_finished(&mut self, examiner: &Examiner, snapshot: &Snapshot, scalar: Node<'_>) {
        for index in self.current_threads() {
            let Thread { child, alive, .. } = self.threads[index];
            let shape = examiner.shape_at(child);
            if alive
                && !shape.free_types.hold(scalar)
                && !examiner.may_accept(scalar, child, self.seat(0))
            {
                self.kill(index, Sign::Value(scalar.index()));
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
            self.sign.get_or_insert(Sign::Value(member.index()));
        }
    }

    #[inline]
    fn check_prefix(&mut self, examiner: &Examiner, string: Node<'_>) {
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
        for index in self.current_threads() {
            let Thread { child, alive, .. } = self.threads[index];
            if alive && !may_grow_to_fit(examiner.shape_at(child), text, chars) {
                self.kill(index, Sign::Value(string.index()));
            }
        }
    }

    #[inline]
    fn check_key(&mut self, examiner: &Examiner, key: &str) {
        for index in self.current_threads() {
            let thread = &self.threads[index];
            let Some(branch) = thread
                .branch(examiner)
                .filter(|branch| thread.alive && branch.extra == Extra::Forbidden)
            else {
                continue;
            };
            if !may_become_declared(branch, key, thread.hint) {
                let object = self.frames.last().map_or(0, |frame| frame.node);
                self.kill(index, Sign::Key(object));
            }
        }
    }
}

impl Thread {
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
    fn branch<'e>(&self, examiner: &'e Examiner) -> Option<&'e Branch> {
        Some(&examiner.shape_at(self.shape).branches[self.branch? as usize])
    }

    /// The shape for `member`, or `None` if its key is not allowed.
    #[inline]
    fn member_shape(
        &mut self,
        examiner: &Examiner,
        branch: &Branch,
        member: Node<'_>,
        at_root: bool,
    ) -> Option<ShapeId> {
        let exact = branch.find(member.key_bytes(), self.hint);
        let Some(index) = exact.or_else(|| branch.find_respelled(member.key_text())) else {
            let may_be_wrapper = !at_root && member.rank() == 1 && member.kind().is_container();
            if may_be_wrapper && !examiner.shape_at(self.shape).declares(member.key_text()) {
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
        let is_free = may_stay_extra
            || examiner
                .rules
                .means_absent(examiner.compiled(), property, member);
        Some(if is_free { ANY } else { property.shape })
    }
}
