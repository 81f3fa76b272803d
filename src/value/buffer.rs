//! Append-only memory with one writer and any number of readers.
//!
//! One allocation holds an id, then the slots, then the text. The invariants:
//!
//! 1. A [`Frozen`] covers only slots and text that were written before it was made.
//! 2. The [`Buffer`] writes only past what it has published, and never takes published data back.
//!    The atomic fields of a [`Slot`] are the one exception.
//! 3. The text is a sequence of whole `str`s, so it is UTF-8 at every length it ever has.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::slot::Slot;
use super::snapshot::{Snapshot, View};

/// Short text is copied as one block of this size, which beats a `memcpy` call and its branches.
pub(crate) const BLOCK: usize = 32;

type Memory = Arc<[MaybeUninit<UnsafeCell<u64>>]>;

/// A prefix of a [`Buffer`] that never changes.
#[derive(Clone)]
pub(super) struct Frozen {
    memory: Option<Memory>,
    slots: NonNull<Slot>,
    text: NonNull<u8>,
    extent: Extent,
}

/// How many slots and bytes of text there are. A snapshot is copied just after this is written, and
/// one load of two separate stores would have to wait for the cache, so it is one word.
#[derive(Clone, Copy)]
struct Extent(u64);

impl Extent {
    #[inline(always)]
    const fn new(slots: usize, text: usize) -> Self {
        Self((text as u64) << 32 | slots as u64)
    }

    #[inline(always)]
    fn slots(self) -> usize {
        self.0 as u32 as usize
    }

    #[inline(always)]
    fn text(self) -> usize {
        (self.0 >> 32) as usize
    }
}

// SAFETY: a `Frozen` only reads, the `Arc` keeps its memory alive, and by invariant 2 nothing that
// it reads is written again except through atomics.
unsafe impl Send for Frozen {}
// SAFETY: as for `Send`.
unsafe impl Sync for Frozen {}
impl std::panic::UnwindSafe for Frozen {}
impl std::panic::RefUnwindSafe for Frozen {}

impl Frozen {
    pub const EMPTY: Self = Self {
        memory: None,
        slots: NonNull::dangling(),
        text: NonNull::dangling(),
        extent: Extent::new(0, 0),
    };

    /// The same for every prefix of one buffer, and for no other. Zero before the first write.
    #[inline]
    pub fn id(&self) -> u64 {
        // SAFETY: `grow` writes the first word before it shares the memory, and never again.
        self.memory.as_ref().map_or(0, |memory| unsafe {
            Arc::as_ptr(memory).cast::<u64>().read()
        })
    }

    #[inline]
    pub fn slots(&self) -> &[Slot] {
        // SAFETY: invariants 1 and 2.
        unsafe { std::slice::from_raw_parts(self.slots.as_ptr(), self.extent.slots()) }
    }

    #[inline]
    pub fn text(&self) -> &str {
        // SAFETY: invariants 1 and 2 make the bytes readable, and invariant 3 makes them UTF-8.
        unsafe {
            str::from_utf8_unchecked(std::slice::from_raw_parts(
                self.text.as_ptr(),
                self.extent.text(),
            ))
        }
    }
}

/// The writing end. It keeps its published prefix as a ready snapshot, which owns the memory.
pub(super) struct Buffer {
    published: Snapshot,
    slot_count: usize,
    slot_capacity: usize,
    text_len: usize,
    text_capacity: usize,
    /// An earlier `text_len`, and never more than the present one.
    mark: usize,
}

impl Buffer {
    pub const fn new() -> Self {
        Self {
            published: Snapshot::EMPTY,
            slot_count: 0,
            slot_capacity: 0,
            text_len: 0,
            text_capacity: 0,
            mark: 0,
        }
    }

    #[inline]
    pub fn published(&self) -> &Snapshot {
        &self.published
    }

    #[cfg(feature = "schema")]
    pub fn into_published(self) -> Snapshot {
        self.published
    }

    #[inline(always)]
    pub fn mark(&self) -> usize {
        self.mark
    }

    /// Marks the present end of the text.
    #[inline(always)]
    pub fn set_mark(&mut self) {
        self.mark = self.text_len;
    }

    /// Shows readers every slot, and the text up to its end or else up to the mark.
    #[inline(always)]
    pub fn publish(&mut self, to_the_end: bool, view: View) {
        let frozen = &mut self.published.frozen;
        let text_len = std::hint::select_unpredictable(to_the_end, self.text_len, self.mark);
        frozen.extent = Extent::new(self.slot_count, frozen.extent.text().max(text_len));
        let shown = &mut self.published.view;
        shown.open_end = view.open_end;
        // These two seldom change, and storing them would hold up the next copy. See `Extent`.
        if *shown != view {
            *shown = view;
        }
    }

    /// Changes how the published prefix is read, and nothing of its contents.
    pub fn set_view(&mut self, view: View) {
        self.published.view = view;
    }

    /// Forgets what has not been published, and marks the end of what is left.
    pub fn roll_back(&mut self) {
        self.slot_count = self.published.frozen.extent.slots();
        self.text_len = self.published.frozen.extent.text();
        self.set_mark();
    }

    #[inline]
    pub fn slots(&self) -> &[Slot] {
        // SAFETY: `push_slot` wrote them all, and `&self` keeps further writes out.
        unsafe { std::slice::from_raw_parts(self.published.frozen.slots.as_ptr(), self.slot_count) }
    }

    #[inline]
    pub fn text(&self) -> &str {
        let text = self.published.frozen.text.as_ptr();
        // SAFETY: the bytes were written as whole `str`s, and `&self` keeps further writes out.
        unsafe { str::from_utf8_unchecked(std::slice::from_raw_parts(text, self.text_len)) }
    }

    #[inline]
    pub fn push_slot(&mut self, slot: Slot) {
        if self.slot_count == self.slot_capacity {
            self.grow(1, 0);
        }
        // SAFETY: the place is within the capacity, and past everything published.
        unsafe { self.published.frozen.slots.add(self.slot_count).write(slot) };
        self.slot_count += 1;
    }

    #[inline]
    pub fn push_str(&mut self, text: &str) {
        let end = self.room_for(text.len());
        // SAFETY: `end` has room for `text`, past everything published, so the two cannot overlap.
        unsafe { ptr::copy_nonoverlapping(text.as_ptr(), end, text.len()) };
        self.text_len += text.len();
    }

    #[inline(always)]
    pub fn push_ascii(&mut self, byte: u8) {
        let end = self.room_for(1);
        // SAFETY: there is room, past everything published, and the mask leaves a whole character.
        unsafe { end.write(byte & 0x7F) };
        self.text_len += 1;
    }

    /// Appends `source[start..end]`. Quickest when a [`BLOCK`] of `source` can be read at `start`.
    #[inline(always)]
    pub fn push_range(&mut self, source: &str, start: usize, end: usize) {
        let text = &source[start..end];
        if text.len() > BLOCK || source.len() - start < BLOCK {
            return self.push_long(text);
        }
        let end = self.room_for(BLOCK);
        // SAFETY: the block lies within `source` and within the room, which is past everything
        // published. Only the part that is `text` is counted.
        unsafe { ptr::copy_nonoverlapping(source.as_ptr().add(start), end, BLOCK) };
        self.text_len += text.len();
    }

    /// Inlined, its copy would be merged with that of a block, and both would call `memcpy`.
    #[cold]
    #[inline(never)]
    fn push_long(&mut self, text: &str) {
        self.push_str(text);
    }

    /// Appends `source` from `start` up to the first byte whose bit is set by `stops`, and gives that
    /// place and that byte.
    ///
    /// Each block is copied as it is scanned, so the text's length is only once a branch to predict.
    #[inline(always)]
    pub fn push_until(
        &mut self,
        source: &str,
        start: usize,
        stops: impl Fn(&[u8; BLOCK]) -> u32,
    ) -> (usize, u8) {
        let mut copied = 0;
        loop {
            if self.text_capacity - self.text_len < copied + BLOCK {
                // A move takes only what has been counted.
                self.grow(0, 2 * copied + BLOCK);
                copied = 0;
            }
            let block = source.as_bytes()[start + copied..]
                .first_chunk()
                .expect("a byte of the padding stops it");
            // SAFETY: there is room, past everything published.
            unsafe {
                let end = self.published.frozen.text.add(self.text_len + copied);
                end.cast::<[u8; BLOCK]>().write(*block);
            }
            match stops(block) {
                0 => copied += BLOCK,
                mask => {
                    let stop = start + copied + mask.trailing_zeros() as usize;
                    let byte = source.as_bytes()[stop];
                    assert!(byte.is_ascii() && source.is_char_boundary(start));
                    self.text_len += stop - start;
                    return (stop, byte);
                }
            }
        }
    }

    /// The end of the text, with `bytes` free after it.
    #[inline(always)]
    fn room_for(&mut self, bytes: usize) -> *mut u8 {
        if self.text_capacity - self.text_len < bytes {
            self.grow(0, bytes);
        }
        // SAFETY: the length never passes the capacity.
        unsafe { self.published.frozen.text.as_ptr().add(self.text_len) }
    }

    pub fn reserve(&mut self, slots: usize, text: usize) {
        if self.slot_capacity - self.slot_count < slots || self.text_capacity - self.text_len < text
        {
            self.grow(slots, text);
        }
    }

    /// Moves to larger memory. Snapshots keep the old.
    #[cold]
    #[inline(never)]
    fn grow(&mut self, more_slots: usize, more_text: usize) {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);

        // Both parts are copied at every move, so neither may be tiny beside the other: it would
        // fill many times before the whole had doubled.
        let used = self.slot_count * size_of::<Slot>() + self.text_len;
        let slots = (self.slot_count + more_slots)
            .max(self.slot_count * 2)
            .max(used / 8 / size_of::<Slot>())
            .max(24);
        let text = (self.text_len + more_text)
            .max(self.text_len * 2)
            .max(used / 8)
            .max(480);
        let fits = |count: usize| u32::try_from(count).is_ok();
        assert!(
            fits(slots) && fits(text),
            "the reply limit keeps a tape under 4 GiB"
        );
        let bytes = slots
            .checked_mul(size_of::<Slot>())
            .and_then(|bytes| bytes.checked_add(text));
        let memory: Memory =
            Arc::new_uninit_slice(1 + bytes.expect("capacity overflow").div_ceil(size_of::<u64>()));

        let old = &mut self.published.frozen;
        let id = match old.id() {
            0 => NEXT_ID.fetch_add(1, Ordering::Relaxed),
            id => id,
        };
        // SAFETY: the memory is new, sits in `UnsafeCell`s, and has room for the id, the slots and
        // the text in that order. A `Slot` needs no more alignment than a `u64`. Only this buffer
        // writes the old slots, so copying them races with nothing but reads.
        unsafe {
            let start = NonNull::new_unchecked(Arc::as_ptr(&memory).cast::<u64>().cast_mut());
            start.write(id);
            let new_slots = start.add(1).cast::<Slot>();
            let new_text = new_slots.add(slots).cast::<u8>();
            new_slots.copy_from_nonoverlapping(old.slots, self.slot_count);
            new_text.copy_from_nonoverlapping(old.text, self.text_len);
            (old.slots, old.text) = (new_slots, new_text);
        }
        old.memory = Some(memory);
        (self.slot_capacity, self.text_capacity) = (slots, text);
    }
}
