//! The invariants bite: each test of theirs refuses a real trace that has been falsified in one place.

use crate::{
    invariants, simulate,
    trace::{Fact, Mark},
};

/// Falsifies the trace at this index, if the fact there lends itself to that.
type Falsifier = fn(&mut Vec<Fact>, usize) -> Option<()>;

fn mark<'t>(trace: &'t [Fact], at: usize, kind: &str) -> Option<&'t Mark> {
    if let Fact::Mark(mark) = &trace[at] { Some(mark).filter(|mark| mark.kind == kind) } else { None }
}

fn remove(trace: &mut Vec<Fact>, at: usize, fits: bool) -> Option<()> {
    fits.then(|| drop(trace.remove(at)))
}

fn repeat(trace: &mut Vec<Fact>, at: usize, fits: bool) -> Option<()> {
    fits.then(|| trace.insert(at, trace[at].clone()))
}

fn remove_mark(trace: &mut Vec<Fact>, at: usize, kind: &str) -> Option<()> {
    mark(trace, at, kind).map(drop).map(|()| drop(trace.remove(at)))
}

/// With the next of its kind.
fn swap_marks(trace: &mut [Fact], at: usize, kinds: [&str; 2]) -> Option<()> {
    mark(trace, at, kinds[0])?;
    let next = (at + 1..trace.len()).find(|next| mark(trace, *next, kinds[1]).is_some())?;
    trace.swap(at, next);
    Some(())
}

const FALSIFIERS: &[(&str, Falsifier)] = &[
    ("a second winner", |trace, at| {
        let rival = Mark { variant: "rival".into(), ..mark(trace, at, "won")?.clone() };
        trace.insert(at, Fact::Mark(rival));
        Some(())
    }),
    ("no winner", |trace, at| remove_mark(trace, at, "won")),
    ("ran twice", |trace, at| mark(trace, at, "undo").map(drop).and_then(|()| repeat(trace, at, true))),
    ("did not complete", |trace, at| remove_mark(trace, at, "end")),
    ("out of order", |trace, at| swap_marks(trace, at, ["undo"; 2])),
    ("left out", |trace, at| remove_mark(trace, at, "undo")),
    ("began during another", |trace, at| swap_marks(trace, at, ["end", "begin"])),
    ("unanswered", |trace, at| remove(trace, at, matches!(trace[at], Fact::Answered { .. }))),
    ("was not open", |trace, at| repeat(trace, at, matches!(trace[at], Fact::Answered { .. }))),
    ("got the answer to", |trace, at| match &mut trace[at] {
        Fact::Answered { echo, .. } => echo.replace(0).map(drop),
        _ => None,
    }),
    ("two messages have the id", |trace, at| repeat(trace, at, matches!(trace[at], Fact::Sent(_)))),
    ("made twice", |trace, at| repeat(trace, at, matches!(trace[at], Fact::Called(..)))),
    ("outlives", |trace, at| remove(trace, at, matches!(trace[at], Fact::CallOver(_)))),
    ("an aggregate took", |trace, at| remove_mark(trace, at, "part")),
    ("released or rejected", |trace, at| remove(trace, at, matches!(trace[at], Fact::Rejected(_)))),
    ("too late", |trace, at| swap_marks(trace, at, ["released"; 2])),
];

#[test]
fn each_invariant_refuses_a_falsified_trace() {
    let mut unnoticed = FALSIFIERS.to_vec();
    for seed in 0..200 {
        let (script, records) = simulate(seed).unwrap_or_else(|_| panic!("seed {seed} fails by itself"));
        unnoticed.retain(|(words, falsify)| {
            !records.iter().any(|record| {
                let mut trace = record.trace.clone();
                (0..trace.len()).any(|at| {
                    let verdict = falsify(&mut trace, at).map(|()| invariants::check(&script, &trace));
                    verdict
                        .inspect(|_| trace.clone_from(&record.trace))
                        .is_some_and(|verdict| verdict.is_err_and(|violation| violation.contains(words)))
                })
            })
        });
        if unnoticed.is_empty() {
            return;
        }
    }
    panic!("nothing was refused for {:?}", Vec::from_iter(unnoticed.iter().map(|(words, _)| words)));
}
