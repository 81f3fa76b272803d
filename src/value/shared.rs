//! A reference count that a stream of snapshots seldom has to change.
//!
//! A reader takes a snapshot and drops the one before at each token. Those two atomic steps would be
//! half the cost of the token. So each thread keeps the reference that it dropped last as a spare,
//! and hands it to the next clone of the same memory.
//!
//! A spare goes with the last other reference, if that is dropped on its thread. If not, it goes
//! when the thread drops a reference to other memory, or ends.

use std::cell::{Cell, UnsafeCell};
use std::mem::MaybeUninit;
use std::sync::Arc;

pub(super) type Memory = Arc<[MaybeUninit<UnsafeCell<u64>>]>;

/// The most memory that an idle thread can keep alive.
const LARGEST_SPARE: usize = 1 << 20;

thread_local! {
    static SPARE: Cell<Option<Memory>> = const { Cell::new(None) };
}

/// A reference to a buffer's memory, or to none.
pub(super) struct Shared(pub Option<Memory>);

#[inline(always)]
fn is_large(memory: &Memory) -> bool {
    size_of_val(&**memory) > LARGEST_SPARE
}

#[inline(always)]
fn is_same(memory: &Memory, other: &Memory) -> bool {
    std::ptr::addr_eq(Arc::as_ptr(memory), Arc::as_ptr(other))
}

impl Clone for Shared {
    #[inline]
    fn clone(&self) -> Self {
        let from_spare = |memory: &Memory| {
            if is_large(memory) {
                return memory.clone();
            }
            let taken = SPARE.try_with(|spare| match spare.take() {
                Some(kept) if is_same(&kept, memory) => Some(kept),
                other => {
                    // The cell is empty, so there is nothing to drop.
                    std::mem::forget(spare.replace(other));
                    None
                }
            });
            taken.ok().flatten().unwrap_or_else(|| memory.clone())
        };
        Self(self.0.as_ref().map(from_spare))
    }
}

impl Drop for Shared {
    #[inline]
    fn drop(&mut self) {
        let Some(memory) = self.0.take().filter(|memory| !is_large(memory)) else {
            return;
        };
        // If the thread is ending, the reference is dropped with the closure.
        let _ = SPARE.try_with(|spare| {
            drop(spare.take());
            if Arc::strong_count(&memory) > 1 {
                std::mem::forget(spare.replace(Some(memory)));
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn memory(bytes: usize) -> (Shared, impl Fn() -> usize) {
        let memory: Memory = Arc::new_uninit_slice(bytes / size_of::<u64>());
        let weak = Arc::downgrade(&memory);
        (Shared(Some(memory)), move || weak.strong_count())
    }

    #[test]
    fn memory_goes_with_its_last_reference_in_any_order() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let ((first, first_count), (second, second_count)) = (memory(8), memory(8));
            let mut held = vec![(0, first), (1, second)];
            while !held.is_empty() {
                let index = rng.usize(..held.len());
                if rng.u8(..5) < 2 {
                    held.push(held[index].clone());
                } else {
                    held.swap_remove(index);
                }
                for (which, count) in [first_count(), second_count()].into_iter().enumerate() {
                    let real = held.iter().filter(|(of, _)| *of == which).count();
                    assert!(count == real || (real > 0 && count == real + 1));
                }
            }
        }
    }

    #[test]
    fn a_clone_takes_the_spare_unless_the_memory_is_large() {
        for (bytes, after_drop) in [(LARGEST_SPARE, 2), (LARGEST_SPARE + 8, 1)] {
            let (owner, count) = memory(bytes);
            drop(owner.clone());
            assert_eq!(count(), after_drop);
            let _held = owner.clone();
            assert_eq!(count(), 2);
        }
    }

    #[test]
    fn a_spare_goes_with_its_thread() {
        let mut parser = crate::Parser::new();
        parser.push("[1, 2").unwrap();
        let snapshot = parser.snapshot();
        std::thread::spawn(move || drop(snapshot)).join().unwrap();
        let memory = parser.current().frozen.memory.0.as_ref().unwrap();
        assert_eq!(Arc::strong_count(memory), 1);
    }
}
