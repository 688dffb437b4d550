//! A seeded simulation of turns: instances of a random process meet random messages, late lanes and crashes, and what
//! came of them is held to the guarantees.
//!
//! A seed picks the process and all that happens. `SEED` is the first seed, and `DURATION` asks for a run of that many
//! seconds instead of the short one.
#![allow(clippy::unwrap_used)]

mod node;
mod oracle;
mod process;
mod record;
mod workload;

use std::{
    collections::BTreeSet,
    env,
    panic::{AssertUnwindSafe, catch_unwind},
    time::Instant,
};

use fastrand::Rng;
use process::Process;
use record::{DUPLICATE, EXPIRED, HOLD_ENDED, LATE, NO_HOLD, Record};

const SHORT_RUN: u64 = 30;
/// Each starts from empty tables. Compiling a process takes longer than running it.
const RUNS: usize = 4;

/// Gives what happened in each run, or a report on the first that went wrong.
fn simulate(seed: u64) -> Result<Vec<Record>, String> {
    let mut random = Rng::with_seed(seed);
    let (process, mut records) = (Process::generate(&mut random), Vec::new());
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let catalog = process.compile();
        (0..RUNS).try_for_each(|_| {
            let record = records.push_mut(Record::default());
            workload::run(&process, catalog.clone(), random.fork(), record)?;
            oracle::check(&process, record)
        })
    }));
    let cause = match outcome {
        Ok(Ok(())) => return Ok(records),
        Ok(Err(violation)) => violation,
        Err(panic) => panic.downcast_ref::<String>().map_or("a panic", String::as_str).into(),
    };
    let story = records.last().map(Record::to_string).unwrap_or_default();
    Err(format!("{process:?}\n{story}Seed {seed} fails: {cause}\nRepeat it with: make simulate SEED={seed} DURATION=0"))
}

#[test]
fn random_turns_keep_the_guarantees() {
    let setting = |name| env::var(name).ok().map(|text| text.parse::<u64>().expect("a whole number"));
    let (first, seconds, began) = (setting("SEED").unwrap_or(0), setting("DURATION"), Instant::now());
    let (mut reached, mut messages, mut seeds) = (BTreeSet::new(), 0, 0);
    while seconds.map_or(seeds < SHORT_RUN, |seconds| seeds == 0 || began.elapsed().as_secs() < seconds) {
        for record in simulate(first + seeds).unwrap_or_else(|report| panic!("{report}")) {
            messages += record.messages.len();
            reached.extend(record.events.iter().filter_map(|(_, event)| event.situation()));
        }
        seeds += 1;
    }
    println!("{seeds} processes from seed {first}, {messages} messages");
    let wanted = [DUPLICATE, LATE, EXPIRED, HOLD_ENDED, NO_HOLD, "past a pause", "deadline"];
    let missing = Vec::from_iter(wanted.into_iter().filter(|situation| !reached.contains(situation)));
    assert!(seeds < SHORT_RUN || missing.is_empty(), "the simulation is too tame to reach {missing:?}");
}
