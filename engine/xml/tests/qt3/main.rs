//! Runs the W3C's QT3 suite, whose archive the variable `QT3` names. The arguments name sets or cases to run.
//!
//! A case passes if it passes in each language that it applies to, of XQuery 1.0 and XPath 2.0. One that cannot be set
//! up or judged has failed.

mod catalog;
mod judge;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::Mutex;

use baton_xml::nesting;
use catalog::{Case, Suite};

const REQUIRED_PERCENT: usize = 98;

fn main() -> ExitCode {
    let Some(archive) = std::env::var_os("QT3") else {
        println!("Skipped: `make conformance` runs the QT3 suite.");
        return ExitCode::SUCCESS;
    };
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("qt3-{}", std::process::id()));
    std::fs::create_dir_all(&folder).expect("a folder for the suite");
    let unpacked = Command::new("tar").arg("-xf").arg(archive).arg("-C").arg(&folder).status();
    assert!(unpacked.is_ok_and(|status| status.success()), "tar cannot unpack the suite");

    let wanted: Vec<_> = std::env::args().skip(1).collect();
    let suite = Suite::read(&folder.join("qt3"));
    let is_wanted =
        |case: &&Case| wanted.is_empty() || wanted.iter().any(|name| name == case.set() || name == case.name());
    let cases: Vec<_> = suite.cases.iter().filter(is_wanted).collect();
    let failures = run(&suite, &cases);
    report(&cases, &failures, !wanted.is_empty());
    std::fs::remove_dir_all(folder).expect("the suite's folder can be removed");

    let passed = cases.len() - failures.len();
    println!("QT3: {passed} of {} cases pass ({:.2}%)", cases.len(), 100.0 * passed as f64 / cases.len().max(1) as f64);
    if passed > 0 && passed * 100 >= cases.len() * REQUIRED_PERCENT { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Why each case that fails does so, by its index.
fn run(suite: &Suite, cases: &[&Case]) -> BTreeMap<usize, String> {
    let (waiting, failures) = (Mutex::new(cases.iter().enumerate()), Mutex::new(BTreeMap::new()));
    let next = || waiting.lock().expect("no holder panics").next();
    let work = || {
        while let Some((index, case)) = next() {
            let verdict = catch_unwind(AssertUnwindSafe(|| judge::case(suite, case)));
            if let Err(reason) = verdict.unwrap_or_else(|_| Err("it panics".to_owned())) {
                failures.lock().expect("no holder panics").insert(index, reason);
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            std::thread::Builder::new().stack_size(nesting::STACK_BYTES).spawn_scoped(scope, work).expect("a thread");
        }
    });
    failures.into_inner().expect("no holder panics")
}

fn report(cases: &[&Case], failures: &BTreeMap<usize, String>, shows_queries: bool) {
    let failures: Vec<_> = failures.iter().map(|(index, reason)| (cases[*index], reason)).collect();
    for failed in failures.chunk_by(|a, b| a.0.set() == b.0.set()) {
        let set = failed[0].0.set();
        println!("{set}: {} of {} fail", failed.len(), cases.iter().filter(|case| case.set() == set).count());
        for (case, reason) in failed {
            println!("  {}: {}", case.name(), one_line(reason));
            if shows_queries {
                println!("      {}", one_line(&case.query().unwrap_or_default()));
            }
        }
    }
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(400).collect()
}
