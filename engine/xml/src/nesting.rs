//! How deep XML, JSON, activities, expressions and selectors may nest.
//!
//! What is built from them is walked by recursion, so the limit protects the stack. Like the stack's size it belongs to
//! the program as a whole, which sets it once, before it reads anything.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub const DEFAULT: usize = 128;
/// The deepest that a thread with [`STACK_BYTES`] is tested to bear.
pub const CEILING: usize = 256;
/// Enough for the documents that Baton itself makes.
pub const FLOOR: usize = 16;
/// The stack of any thread that compiles or evaluates.
pub const STACK_BYTES: usize = 16 << 20;

static LIMIT: AtomicUsize = AtomicUsize::new(DEFAULT);

thread_local! {
    static IS_LIFTED: Cell<bool> = const { Cell::new(false) };
}

pub fn limit() -> usize {
    if IS_LIFTED.get() { CEILING } else { LIMIT.load(Relaxed) }
}

/// Takes the nearest from [`FLOOR`] to [`CEILING`].
pub fn set_limit(levels: usize) {
    LIMIT.store(levels.clamp(FLOOR, CEILING), Relaxed);
}

/// Reads again what was accepted earlier, perhaps under a higher limit than today's.
pub fn lifted<T>(read: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_LIFTED.set(self.0);
        }
    }
    let _restore = Restore(IS_LIFTED.replace(true));
    read()
}

/// Whether what is being read was accepted earlier, so that no rule made since may refuse it.
pub fn is_lifted() -> bool {
    IS_LIFTED.get()
}

/// For recursion that no count of levels bounds: the distance between two of these is the stack used in between.
pub fn stack_position() -> usize {
    let marker = 0u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}
