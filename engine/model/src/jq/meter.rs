//! The budget of one evaluation: work, memory and stack.
//!
//! jaq has no fuel, and most of the places where it can be charged cannot return an error. So an exhausted budget
//! unwinds to [`metered`], which also keeps `try` from catching it. Work and memory are counted, never timed, so one
//! expression on one input gives the same result on every node.

use std::{
    cell::Cell,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
};

use jaq_json::{Num, Val};

/// In units of about one item copied or visited.
const WORK: usize = 200_000_000;
/// What it costs to start one term of the expression.
const STEP: usize = 10;
/// Bytes that are copied or compared for one unit.
const BYTES_PER_UNIT: usize = 8;
/// Half of the 2 MiB that a thread has by default.
const STACK_BYTES: usize = 1 << 20;

pub const MAX_BYTES: usize = 64 << 20;
pub const MAX_ITEMS: usize = 4_000_000;

thread_local! {
    static WORK_LEFT: Cell<usize> = const { Cell::new(usize::MAX) };
    static STACK_START: Cell<usize> = const { Cell::new(0) };
}

struct Exhausted(&'static str);

pub fn metered<T>(evaluate: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    WORK_LEFT.set(WORK);
    STACK_START.set(stack_position());
    catch_unwind(AssertUnwindSafe(evaluate)).unwrap_or_else(|payload| {
        Err(payload.downcast_ref().map_or("jq cannot compute this", |Exhausted(reason)| reason).to_owned())
    })
}

pub fn abort(reason: &'static str) -> ! {
    resume_unwind(Box::new(Exhausted(reason)))
}

fn stack_position() -> usize {
    let marker = 0u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

pub fn step() {
    charge(STEP);
    if STACK_START.get().abs_diff(stack_position()) > STACK_BYTES {
        abort("it nests or chains too many terms; split it over several activities");
    }
}

pub fn charge(units: usize) {
    match WORK_LEFT.get().checked_sub(units) {
        Some(left) => WORK_LEFT.set(left),
        None => abort("it does more work than one expression may (about 20 million steps); split it with forEach"),
    }
}

/// Charges for a string that is about to be made.
pub fn allocate_bytes(length: usize) {
    if length > MAX_BYTES {
        abort("it makes a string of more than 64 MiB");
    }
    scan_bytes(length);
}

pub fn scan_bytes(length: usize) {
    charge(length / BYTES_PER_UNIT + 1);
}

pub fn check_items(count: usize) {
    if count > MAX_ITEMS {
        abort("it makes an array or object of more than 4,000,000 items");
    }
}

/// Charges for looking at a value but not inside its items.
pub fn touch(value: &Val) {
    match value {
        Val::TStr(bytes) | Val::BStr(bytes) => scan_bytes(bytes.len()),
        Val::Num(Num::Dec(digits)) => scan_bytes(digits.len()),
        // Multiplying and printing are quadratic.
        Val::Num(Num::BigInt(number)) => charge((number.bits() as usize / 32 + 1).saturating_pow(2)),
        _ => charge(1),
    }
}

/// Charges for all of a value, and gives its depth. Shared parts count each time, as they do when written out.
pub fn walk(value: &Val) -> usize {
    touch(value);
    charge(3);
    match value {
        Val::Arr(items) => 1 + items.iter().map(walk).max().unwrap_or(0),
        Val::Obj(entries) => 1 + entries.iter().map(|(key, item)| walk(key).max(walk(item))).max().unwrap_or(0),
        _ => 0,
    }
}

/// The work that `action` is charged.
pub fn cost(action: impl FnOnce()) -> usize {
    let before = WORK_LEFT.get();
    action();
    before - WORK_LEFT.get()
}
