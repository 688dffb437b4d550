//! How deep XML, JSON, activities, expressions and selectors may nest.
//!
//! What is built from them is walked by recursion, so the limit protects the stack. Like the stack's size it belongs to
//! the program as a whole, which sets it once, before it reads anything.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::effort;

pub const DEFAULT: usize = 128;
/// The deepest that a thread with [`STACK_BYTES`] is tested to bear.
pub const CEILING: usize = 256;
/// Enough for the documents that Baton itself makes.
pub const FLOOR: usize = 16;
/// The stack of any thread that compiles or evaluates.
pub const STACK_BYTES: usize = 16 << 20;

/// Of a thread for deep recursion. It is address space, of which only what the recursion touches is ever memory.
pub(crate) const DEEP_STACK_BYTES: usize = 256 << 20;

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

/// Runs work on a thread with [`DEEP_STACK_BYTES`]. Its effort counts as this thread's, and has the same allowance.
pub(crate) fn on_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> std::io::Result<T> {
    let allowed = effort::allowed() as u64;
    let deep = || {
        let (began, mut result) = (effort::Reading::take(), None);
        let has_run_out = effort::within(allowed, || result = Some(work())).is_none();
        (result, began.units_since(), has_run_out)
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(DEEP_STACK_BYTES).spawn_scoped(scope, deep)?;
        let (result, units, has_run_out) = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        effort::record(units as usize);
        if has_run_out {
            effort::note_run_out();
        }
        result.ok_or_else(|| std::io::Error::other("the work has not run"))
    })
}

/// For recursion that no count of levels bounds: the distance between two of these is the stack used in between.
pub fn stack_position() -> usize {
    let marker = 0u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}
