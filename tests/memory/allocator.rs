//! An allocator that counts, for a test program with one test running at a time.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;
static CALLS: AtomicUsize = AtomicUsize::new(0);
static HELD: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        CALLS.fetch_add(1, Relaxed);
        PEAK.fetch_max(
            HELD.fetch_add(layout.size(), Relaxed) + layout.size(),
            Relaxed,
        );
        // SAFETY: the caller's promises about `layout` are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size(), Relaxed);
        // SAFETY: `pointer` came from the system's allocator with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Bytes that are allocated now.
pub fn held() -> usize {
    HELD.load(Relaxed)
}

#[derive(Debug)]
pub struct Cost {
    pub allocations: usize,
    /// The most bytes held at once, with both the old and the new block of a buffer that moves.
    pub peak: usize,
}

pub fn cost(run: impl FnOnce()) -> Cost {
    let (calls, before) = (CALLS.load(Relaxed), held());
    PEAK.store(before, Relaxed);
    run();
    Cost {
        allocations: CALLS.load(Relaxed) - calls,
        peak: PEAK.load(Relaxed) - before,
    }
}
