//! Writing values to a tape, in document order.

use super::buffer::Buffer;
use super::pointer;
use super::slot::{self, Kind, NONE, RESPELLED, Slot};
use super::snapshot::{Snapshot, View};

/// Builds documents one after another. Readers see nothing until it is published.
///
/// Text that is pushed between values is the next value's key.
pub(crate) struct Tape {
    /// Its mark is where the text of the next value starts.
    buffer: Buffer,
    /// The innermost open container, and how many live children it has.
    parent: u32,
    children: u32,
    root: u32,
    revision: u32,
    /// The slot whose arrival starts `revision`.
    revised_by: u32,
}

impl Tape {
    pub const fn new() -> Self {
        Self {
            buffer: Buffer::new(),
            parent: NONE,
            children: 0,
            root: 0,
            revision: 0,
            revised_by: 0,
        }
    }

    pub fn reserve(&mut self, values: usize, text: usize) {
        self.buffer.reserve(values, text);
    }

    #[inline]
    pub fn len(&self) -> u32 {
        self.buffer.slots().len() as u32
    }

    /// The index of the innermost open container.
    pub fn container(&self) -> u32 {
        self.parent
    }

    #[inline]
    pub fn children(&self) -> u32 {
        self.children
    }

    #[inline]
    pub fn push_str(&mut self, text: &str) {
        self.buffer.push_str(text);
    }

    #[inline(always)]
    pub fn push_ascii(&mut self, byte: u8) {
        self.buffer.push_ascii(byte);
    }

    pub fn push_char(&mut self, c: char) {
        self.push_str(c.encode_utf8(&mut [0; 4]));
    }

    #[inline(always)]
    pub fn push_range(&mut self, source: &str, start: usize, end: usize) {
        self.buffer.push_range(source, start, end);
    }

    /// See [`Buffer::push_until`].
    #[inline(always)]
    pub fn push_until(
        &mut self,
        source: &str,
        start: usize,
        stops: impl Fn(&[u8; super::BLOCK]) -> u32,
    ) -> (usize, u8) {
        self.buffer.push_until(source, start, stops)
    }

    #[inline]
    fn text_len(&self) -> u32 {
        self.buffer.text().len() as u32
    }

    #[inline(always)]
    fn push_slot(&mut self, kind: Kind, split_or_end: u32) {
        self.children += 1;
        self.buffer.push_slot(Slot::new(
            kind,
            self.buffer.mark() as u32,
            split_or_end,
            self.parent,
            self.children,
        ));
    }

    /// Starts a scalar. Its text follows, then [`Tape::end_scalar`].
    #[inline(always)]
    pub fn start_scalar(&mut self, kind: Kind) {
        self.push_slot(kind, self.text_len());
    }

    #[inline]
    pub fn end_scalar(&mut self) {
        self.buffer.set_mark();
    }

    /// Writes a whole scalar. The text of anything but a string is its JSON.
    pub fn scalar(&mut self, kind: Kind, text: &str) {
        self.start_scalar(kind);
        self.push_str(text);
        self.end_scalar();
    }

    #[inline(always)]
    pub fn open(&mut self, kind: Kind) {
        let index = self.len();
        self.push_slot(kind, NONE);
        (self.parent, self.children) = (index, 0);
        self.buffer.set_mark();
    }

    #[inline(always)]
    pub fn close(&mut self) {
        let slot = &self.buffer.slots()[self.parent as usize];
        slot.close(self.len());
        (self.parent, self.children) = (slot.parent, slot.rank());
    }

    /// Writes a copy of a value, without the members that were replaced. Gives the index of the
    /// innermost part whose original is still being written.
    #[cfg(feature = "schema")]
    pub fn copy(&mut self, node: super::Node<'_>) -> Option<u32> {
        let mut open = (!node.is_done()).then(|| self.len());
        if !node.kind().is_container() {
            self.scalar(node.kind(), node.text());
            if node.is_respelled() {
                self.mark_respelled();
            }
            return open;
        }
        self.open(node.kind());
        for child in node.children() {
            self.push_str(child.key_text());
            open = self.copy(child).or(open);
        }
        self.close();
        open
    }

    /// Writes a copy of a value, and leaves open what is open in it.
    #[cfg(feature = "ask")]
    pub fn copy_so_far(&mut self, node: super::Node<'_>) {
        if node.is_done() {
            self.copy(node);
        } else if node.kind().is_container() {
            self.open(node.kind());
            for child in node.children() {
                self.push_str(child.key_text());
                self.copy_so_far(child);
            }
        } else {
            self.start_scalar(node.kind());
            self.push_str(node.text());
        }
    }

    /// The key that waits for its value, or as much of it as has come.
    #[inline]
    pub fn pending_key(&self) -> &str {
        &self.buffer.text()[self.buffer.mark()..]
    }

    /// The key of an earlier member.
    pub fn key(&self, member: u32) -> &str {
        let text = &self.buffer.text()[..self.buffer.mark()];
        &text[slot::key_range(self.buffer.slots(), text, member as usize)]
    }

    /// The live members of the innermost open container.
    pub fn members(&self) -> impl Iterator<Item = u32> {
        let slots = self.buffer.slots();
        let within = |index: u32| Some(index).filter(|&index| (index as usize) < slots.len());
        std::iter::successors(within(self.parent + 1), move |&index| {
            within(slots[index as usize].end(index))
        })
        .filter(|&index| slots[index as usize].replaced_by() >= RESPELLED)
    }

    /// Lets the next value stand in for `member`, which has the same key.
    pub fn replace(&mut self, member: u32) {
        self.buffer.slots()[member as usize].replace(self.len());
        self.children -= 1;
        self.revision += 1;
        self.revised_by = self.len();
    }

    /// Notes that the number just written has other characters than the model wrote, as `+1` has.
    pub fn mark_respelled(&mut self) {
        if let Some(number) = self.buffer.slots().last() {
            number.replace(RESPELLED);
        }
    }

    /// The kind of the last value written.
    pub fn last_kind(&self) -> Option<Kind> {
        self.buffer.slots().last().map(Slot::kind)
    }

    /// A JSON Pointer to the innermost open container.
    pub fn open_path(&self) -> String {
        pointer::of_slot(
            self.buffer.slots(),
            &self.buffer.text()[..self.buffer.mark()],
            self.root,
            self.parent,
        )
    }

    /// Drops whatever is unpublished, and makes the next value a root.
    pub fn start_document(&mut self) {
        self.buffer.roll_back();
        (self.parent, self.children, self.root) = (NONE, 0, self.len());
        self.revision = self.snapshot().view.revision + u32::from(self.snapshot().root().is_some());
        self.revised_by = self.root;
    }

    /// Shows readers what has been written. `in_string` says that the last scalar is still growing.
    #[inline(always)]
    pub fn publish(&mut self, in_string: bool) {
        let open_end =
            std::hint::select_unpredictable(in_string, self.len(), self.parent.wrapping_add(1));
        let revision = self
            .revision
            .saturating_sub(u32::from(self.revised_by >= self.len()));
        self.buffer.publish(
            in_string,
            View {
                root: self.root,
                open_end,
                revision,
            },
        );
    }

    /// Whether the published document is the one being written.
    pub fn shows_current(&self) -> bool {
        self.snapshot().view.root == self.root
    }

    /// Takes the published document off show.
    pub fn withdraw(&mut self) {
        if self.snapshot().root().is_some() {
            let view = self.snapshot().view;
            self.buffer.set_view(View {
                root: NONE,
                revision: view.revision + 1,
                ..view
            });
        }
    }

    #[inline]
    pub fn snapshot(&self) -> &Snapshot {
        self.buffer.published()
    }

    /// The one document on this tape. The value at `open`, with all around it, shows as unfinished.
    #[cfg(feature = "schema")]
    pub fn finish(mut self, open: Option<u32>) -> Snapshot {
        self.parent = open.unwrap_or(NONE);
        self.publish(false);
        self.buffer.into_published()
    }
}
