//! A seeded mutation fuzzer for every parser, and for the evaluation of what it accepts.
//!
//! A target's seed picks one input. No input may panic, overflow the stack or hang, with nesting allowed up to its
//! ceiling. `SEED` is the first seed, and `DURATION` gives each target that many seconds instead of the short run.
#![allow(clippy::unwrap_used)]

mod amqp;
mod deepest;
mod documents;
mod findings;
mod hl7;
mod longest;
mod mutate;
mod openwire;
mod processes;
mod queries;
mod texts;

use std::{
    env,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use baton_model::nesting;

/// Far more than the limits on work let a debug build take on a busy machine.
const PATIENCE: Duration = Duration::from_secs(180);
const MOST_FAILURES: usize = 10;

pub struct Target {
    name: &'static str,
    /// Inputs that it accepts.
    samples: Vec<Vec<u8>>,
    /// Separated by spaces.
    words: &'static str,
    short_run: u64,
    /// Whether it accepted the input.
    read: fn(&[u8]) -> bool,
}

impl Target {
    fn fuzz(&self) {
        let setting = |name| env::var(name).ok().map(|text| text.parse::<u64>().expect("a whole number"));
        let (name, read, first, seconds) = (self.name, self.read, setting("SEED").unwrap_or(0), setting("DURATION"));
        for sample in self.samples.clone() {
            let shown = sample.escape_ascii().to_string();
            assert_eq!(guarded(name, move || read(&sample)), Ok(true), "the sample {shown}");
        }
        let (mutator, began) = (mutate::Mutator::new(&self.samples, self.words), Instant::now());
        let (mut inputs, mut accepted, mut failed, mut slowest) = (0, 0, Vec::new(), (Duration::ZERO, 0));
        while seconds.map_or(inputs < self.short_run, |seconds| inputs == 0 || began.elapsed().as_secs() < seconds) {
            let (seed, start) = (first + inputs, Instant::now());
            let input = mutator.input(seed);
            if seconds == Some(0) {
                println!("{}", input.escape_ascii());
            }
            let case = format!("make fuzz TARGET={name} SEED={seed} DURATION=0");
            match guarded(&case, move || read(&input)) {
                Ok(is_accepted) => accepted += u64::from(is_accepted),
                Err(failure) => {
                    println!("{}\nThis input {failure}: {case}", mutator.input(seed).escape_ascii());
                    failed.push(seed);
                }
            }
            (inputs, slowest) = (inputs + 1, slowest.max((start.elapsed(), seed)));
            if failed.len() == MOST_FAILURES {
                break;
            }
        }
        println!(
            "{name}: {inputs} inputs, {accepted} accepted; the slowest, seed {}, took {:.1?}",
            slowest.1, slowest.0
        );
        assert!(failed.is_empty(), "these seeds of {name} fail: {failed:?}");
        assert!(inputs < self.short_run || (1..inputs).contains(&accepted), "{name} accepts all or nothing");
    }
}

/// Runs on a stack as large as a server's. An overflow ends the program, which then prints only `name`.
fn guarded<T: Send + 'static>(name: &str, work: impl FnOnce() -> T + Send + 'static) -> Result<T, &'static str> {
    nesting::set_limit(nesting::CEILING);
    let (sender, outcome) = mpsc::channel();
    let thread = thread::Builder::new().name(name.into()).stack_size(nesting::STACK_BYTES);
    thread.spawn(move || sender.send(work()).ok()).unwrap();
    outcome.recv_timeout(PATIENCE).map_err(|error| if error == RecvTimeoutError::Timeout { "hangs" } else { "panics" })
}

fn samples<T: AsRef<[u8]>>(texts: impl IntoIterator<Item = T>) -> Vec<Vec<u8>> {
    texts.into_iter().map(|text| text.as_ref().to_vec()).collect()
}

#[test]
fn a_panic_is_noticed() {
    assert_eq!(guarded("planted", || std::panic::resume_unwind(Box::new(()))), Err::<(), _>("panics"));
}
