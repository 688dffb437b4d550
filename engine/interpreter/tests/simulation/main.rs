//! A seeded simulation of the interpreter: random processes meet random events, and every trace is checked.
//!
//! A seed picks a process and all that happens to its instances. `SEED` is the first seed, and `DURATION` asks for a run of
//! that many seconds instead of the short one.
#![allow(clippy::unwrap_used)]

mod falsified;
mod generator;
mod invariants;
mod replicas;
mod script;
mod syntax;
mod trace;
mod world;

use std::{
    collections::BTreeSet,
    env,
    fmt::Write,
    panic::{AssertUnwindSafe, catch_unwind},
    time::Instant,
};

use script::Script;
use world::Record;

const SHORT_RUN: u64 = 72;
/// Compiling a process takes longer than running it.
const INSTANCES: u64 = 16;

/// Gives what the instances of a seed did, or a report on the first that went wrong.
fn simulate(seed: u64) -> Result<(Script, Vec<Record>), String> {
    let script = generator::generate(seed, false);
    let edited = script.is_named.then(|| generator::generate(seed, true));
    let mut records = Vec::new();
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let (process, edited) = (script.compile(), edited.as_ref().map(Script::compile));
        (0..INSTANCES).try_for_each(|instance| {
            let record = records.push_mut(Record::default());
            world::run(seed.wrapping_mul(INSTANCES).wrapping_add(instance), &script, &process, edited.as_ref(), record);
            invariants::check(&script, &record.trace)
        })
    }));
    let cause = match outcome {
        Ok(Ok(())) => return Ok((script, records)),
        Ok(Err(violation)) => violation,
        Err(panic) => panic.downcast_ref::<String>().map_or("a panic", String::as_str).into(),
    };
    let (edited, story) = (edited.map(|edited| edited.source).unwrap_or_default(), records.last().map(story));
    Err(format!(
        "{}\n\nEdited: {edited}\n\n{}\nSeed {seed} fails: {cause}\nRepeat it with: make simulate SEED={seed} DURATION=0",
        script.source,
        story.unwrap_or_default()
    ))
}

/// Each event, with what came of it.
fn story(Record { trace, events, .. }: &Record) -> String {
    let (mut story, mut told) = (String::new(), 0);
    for (reached, event) in events.iter().chain([&(trace.len(), String::new())]) {
        trace[told..*reached].iter().for_each(|fact| writeln!(story, "    {fact:?}").unwrap());
        writeln!(story, "{event}").unwrap();
        told = *reached;
    }
    story
}

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|text| text.parse().expect("a whole number"))
}

#[test]
fn random_processes_keep_the_invariants_under_random_events() {
    let (first, seconds, began) = (setting("SEED").unwrap_or(0), setting("DURATION"), Instant::now());
    let (mut coverage, mut failed, mut events, mut seeds) = (BTreeSet::new(), Vec::new(), 0, 0);
    while seconds.map_or(seeds < SHORT_RUN, |seconds| seeds == 0 || began.elapsed().as_secs() < seconds) {
        let outcome = simulate(first + seeds).inspect_err(|report| println!("{report}"));
        failed.extend(outcome.is_err().then_some(first + seeds));
        let records = outcome.map(|(_, records)| records).unwrap_or_default();
        events += records.iter().map(|record| record.events.len()).sum::<usize>();
        coverage.extend(records.into_iter().flat_map(|record| record.coverage));
        seeds += 1;
    }
    println!("{seeds} processes from seed {first}, {} instances, {events} events", seeds * INSTANCES);
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
    let wanted = [
        "completed",
        "faulted",
        "terminated",
        "Skip in Compact aggregate",
        "Skip in Compact resequence",
        "Migrate in Compact aggregate",
        "Migrate in Compact resequence",
        "Migrate in Bpel scope",
        "Skip in Bpel invoke",
        "Compensate in Bpel scope",
    ];
    let missing: Vec<_> = wanted.into_iter().filter(|situation| !coverage.contains(*situation)).collect();
    assert!(seeds < SHORT_RUN || missing.is_empty(), "the simulation is too tame to reach {missing:?}");
}
