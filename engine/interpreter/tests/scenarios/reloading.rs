//! Properties that hold for any process and any events. Each seed picks both, and a failure prints it.

use std::{collections::BTreeSet, mem, rc::Rc};

use baton_interpreter::{Awaited, Event, Limits, Outcome, Status, TimerChoice};
use baton_model::{CallId, Channel, Process, Response, ReturnAddress, Span};
use fastrand::Rng;

use crate::{
    generator::{Generator, OPERATIONS},
    harness::*,
};

const PROCESSES: u64 = 40;
const RUNS: u64 = 5;
const EVENTS: u128 = 80;

fn body(rng: &mut Rng) -> String {
    format!(r#"{{"id":1,"padding":"{}"}}"#, "x".repeat(if rng.u32(..4) == 0 { 3000 } else { 1 }))
}

/// Several seeds share a process, since compiling it takes longer than running it.
fn cases(first: u64) -> impl Iterator<Item = (u64, Rc<Process>)> {
    (first..first + PROCESSES).flat_map(|number| {
        let process = Rc::new(compile(&Generator::process(number)));
        (0..RUNS).map(move |run| (number * RUNS + run, process.clone()))
    })
}

fn begin(process: &Rc<Process>, seed: u64, activities: u32, reloads: bool) -> Run {
    let world = World::new(process.clone());
    let limits = Limits { activities, ..Limits::default() };
    World { limits, reloads, ..world }.start(request(0, "start", &body(&mut Rng::with_seed(seed))))
}

/// Moves the clock, and picks an event that may or may not apply.
fn next_event(rng: &mut Rng, run: &mut Run, serial: u128, calls: &[CallId]) -> Event {
    match (rng.u32(..20), run.state.status()) {
        (0..10, Status::Incident) if rng.u32(..3) > 0 => Event::Retry,
        (0..10, Status::Incident) => Event::Skip,
        (19, _) if rng.u32(..8) == 0 => Event::Compensate,
        (18, _) => Event::FireTimer(TimerChoice::default()),
        (0..10, Status::Suspended) => Event::Resume,
        (0, _) => Event::Suspend,
        (1 | 10, _) => Event::SetVariables(vec![("text".into(), json(if rng.bool() { "\"1\"" } else { "\"x\"" }))]),
        (2..8, _) => Event::Message(request(serial, rng.choice(OPERATIONS).unwrap(), &body(rng))),
        (11..16, _) if !calls.is_empty() => {
            let outcome = match rng.u32(..6) {
                0 => Outcome::TimedOut,
                1 => Outcome::Answered(Response::new(503, None)),
                _ => Outcome::Answered(Response::new(200, Some(json(&body(rng))))),
            };
            Event::CallResult { call: calls[rng.usize(calls.len().saturating_sub(3)..calls.len())], outcome }
        }
        _ => {
            run.world.now = run.world.now.plus(Span::from_millis(rng.i64(0..4) * 500));
            Event::Tick { due_by: run.world.now }
        }
    }
}

#[test]
fn storing_the_state_between_any_two_steps_changes_nothing() {
    for (seed, process) in cases(0) {
        let mut rng = Rng::with_seed(seed);
        let activities = rng.choice([1, 1, 3, 10_000]).unwrap();
        let (mut kept, mut stored) =
            (begin(&process, seed, activities, false), begin(&process, seed, activities, true));
        let mut calls = Vec::new();
        for serial in 1..EVENTS {
            assert_eq!(kept.effects, mem::take(&mut stored.effects), "seed {seed}");
            assert_eq!(kept.state.encode(), stored.state.encode(), "seed {seed}");
            let outside = |run: &Run| {
                let (state, process) = (&run.state, &run.world.process);
                (state.describe(process), state.channels(process), state.wake_at(), state.is_busy())
            };
            assert_eq!(outside(&kept), outside(&stored), "seed {seed}");
            calls.extend(mem::take(&mut kept.effects).calls.iter().map(|call| call.id));
            let event = next_event(&mut rng, &mut kept, serial, &calls);
            stored.world.now = kept.world.now;
            assert_eq!(kept.try_apply(event.clone()), stored.try_apply(event), "seed {seed}");
        }
    }
}

#[test]
fn an_instance_never_gets_stuck_and_answers_each_caller_once() {
    let mut statuses = BTreeSet::new();
    for (seed, process) in cases(PROCESSES) {
        let (mut rng, mut run) = (Rng::with_seed(seed), begin(&process, seed, 10_000, false));
        let mut callers = Vec::new();
        for serial in 1..EVENTS {
            let calls: Vec<_> = run.effects.calls.iter().map(|call| call.id).collect();
            let event = next_event(&mut rng, &mut run, serial, &calls);
            if let Event::Message(delivery) = &event {
                let accepted = run.accepts(delivery);
                if accepted && delivery.channel == Channel::Operation("ask".into()) {
                    callers.push(message_id(serial));
                }
                assert_eq!(run.try_apply(event).is_ok(), accepted, "seed {seed}");
            } else {
                _ = run.try_apply(event);
            }
            statuses.insert(run.state.status());
            assert!(can_move(&run), "seed {seed}");
        }
        _ = run.try_apply(Event::Terminate);
        let answered = run.effects.replies.iter().map(|(to, _)| match to {
            ReturnAddress::Caller(caller) => *caller,
            other => panic!("a reply to {other:?}, seed {seed}"),
        });
        let mut answered: Vec<_> = answered.collect();
        answered.sort();
        assert_eq!(answered, callers, "seed {seed}");
    }
    assert_eq!(statuses.len(), Status::ALL.len(), "the processes are too tame: {statuses:?}");
}

/// Whether something from outside could still move a running instance.
fn can_move(run: &Run) -> bool {
    let waiting = run.state.describe(&run.world.process).waiting_for;
    run.state.status() != Status::Running
        || run.state.is_busy()
        || waiting.iter().any(|waiting| !matches!(waiting.what, Awaited::Link { .. } | Awaited::Isolation))
}
