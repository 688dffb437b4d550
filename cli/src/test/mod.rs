//! `baton test`: runs scenario files, and reports what failed and what was never reached.

mod files;
mod junit;

use std::{
    collections::BTreeMap,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use baton_runtime::Version;
use baton_scenario::{Exploration, Reached, Scenario, Stage};

use self::files::Loaded;
use crate::{
    libraries::Folders,
    limits::{DeploymentLimits, NestingLimit},
    table::escape_controls,
};

#[derive(clap::Args)]
pub struct Options {
    /// A scenario file, a process that has one beside it, or a folder to search for *.test.xml
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,

    /// Run only the scenarios whose name has this text
    #[arg(long, env = "BATON_ONLY", value_name = "TEXT")]
    only: Option<String>,

    /// Run them on this file, folder or zip, instead of on the processes that they name; repeatable
    #[arg(long, value_name = "PATH")]
    against: Vec<PathBuf>,

    /// Also try each scenario's messages and timers in other orders
    #[arg(long, env = "BATON_EXPLORE", value_parser = clap::builder::FalseyValueParser::new())]
    explore: bool,

    /// Most orders to try for one scenario
    #[arg(long, env = "BATON_MAX_ORDERS", value_name = "N", default_value_t = 1000)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    max_orders: u32,

    /// Also write the results to this file, as JUnit XML
    #[arg(long, env = "BATON_JUNIT", value_name = "FILE")]
    junit: Option<PathBuf>,

    #[command(flatten)]
    folders: Folders,

    #[command(flatten)]
    limits: DeploymentLimits,

    #[command(flatten)]
    nesting: NestingLimit,
}

/// The result of one scenario, or of a file that cannot be run.
struct Case {
    file: String,
    name: String,
    took: Duration,
    note: String,
    failure: Option<String>,
}

/// By the path of the process's file.
type Coverage = BTreeMap<PathBuf, (Arc<Version>, Reached)>;

pub fn run(options: &Options) -> anyhow::Result<()> {
    options.nesting.apply();
    let (mut cases, mut coverage) = (Vec::new(), Coverage::new());
    for file in files::find(&options.paths)? {
        match files::load(&file, &options.against, &options.folders, options.limits.get()) {
            Ok(loaded) => {
                let is_wanted = |one: &&Scenario| options.only.iter().all(|text| one.name.contains(text));
                for (index, scenario) in loaded.suite.scenarios.iter().filter(is_wanted).enumerate() {
                    let case = run_scenario(scenario, &file, &loaded, options, &mut coverage)?;
                    show(&case, index == 0);
                    cases.push(case);
                }
            }
            Err(error) => {
                let (file, failure) = (file.display().to_string(), Some(format!("{error:#}")));
                let case = Case { file, name: "loading".into(), took: Duration::ZERO, note: String::new(), failure };
                show(&case, true);
                cases.push(case);
            }
        }
    }
    ensure!(!cases.is_empty(), "no scenario has {:?} in its name", options.only.as_deref().unwrap_or_default());
    if let Some(path) = &options.junit {
        std::fs::write(path, junit::report(&cases)).with_context(|| format!("cannot write {}", path.display()))?;
    }
    let failed = cases.iter().filter(|case| case.failure.is_some()).count();
    print(&format!("\n{} passed, {failed} failed.{}", cases.len() - failed, unreached(&coverage)));
    ensure!(failed == 0, "{failed} of {} scenarios failed", cases.len());
    Ok(())
}

fn run_scenario(
    scenario: &Scenario,
    file: &Path,
    loaded: &Loaded,
    options: &Options,
    coverage: &mut Coverage,
) -> anyhow::Result<Case> {
    let began = Instant::now();
    let verdict = baton_scenario::run(scenario, &loaded.stage)?;
    for (path, version) in &loaded.processes {
        let (_, reached) = coverage.entry(path.clone()).or_insert_with(|| (version.clone(), Reached::default()));
        reached.absorb(&verdict.reached, &version.process);
    }
    let (file, name) = (file.display().to_string(), scenario.name.clone());
    let (note, failure) = match verdict.failure {
        Some(failure) => {
            let text = format!("{file}:{}: {}\n\n{}", failure.position.line, failure.message, failure.paths);
            (String::new(), Some(text))
        }
        None if options.explore => explore(scenario, &loaded.stage, options.max_orders as usize)?,
        None => (String::new(), None),
    };
    Ok(Case { file, name, took: began.elapsed(), note, failure })
}

/// Gives a note, and the races if there are any.
fn explore(scenario: &Scenario, stage: &Stage, most: usize) -> anyhow::Result<(String, Option<String>)> {
    Ok(match baton_scenario::explore(scenario, stage, most)? {
        Exploration::Unsettled(loose_end) => (format!("not explored, since even as written {loose_end}"), None),
        Exploration::Done { orders, is_complete, races } => {
            let note = match (orders, is_complete) {
                (1, true) => "it has no other order".to_owned(),
                (_, true) => format!("all {orders} orders"),
                (_, false) => format!("the nearest {orders} orders; --max-orders allows more"),
            };
            let races = races.iter().map(|race| {
                format!("In another order, {}. This replays it:\n\n{}\n", race.loose_ends.join(", and "), race.replay)
            });
            (note, Some(races.collect::<String>()).filter(|text| !text.is_empty()))
        }
    })
}

fn show(case: &Case, is_first_of_file: bool) {
    let heading = if is_first_of_file { format!("{}\n", case.file) } else { String::new() };
    let verdict = if case.failure.is_some() { "FAILED" } else { "ok    " };
    let note = if case.note.is_empty() { String::new() } else { format!(" ({})", case.note) };
    print(&format!("{heading}  {verdict}  {}{note}", case.name));
    if let Some(failure) = &case.failure {
        print(&format!("\n{}\n", failure.trim_end()));
    }
}

fn unreached(coverage: &Coverage) -> String {
    let (mut total, mut missed) = (0, Vec::new());
    for (path, (version, reached)) in coverage {
        for (node, is_reached) in reached.activities(&version.process) {
            total += 1;
            let name = node.name.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
            missed.extend(
                (!is_reached).then(|| format!("\n  {}:{}: {}{name}", path.display(), node.position.line, node.element)),
            );
        }
    }
    match missed.len() {
        _ if total == 0 => String::new(),
        0 => format!(" All {total} activities were reached."),
        count => format!(" No scenario reached {count} of {total} activities:{}", missed.concat()),
    }
}

/// The exit code counts even if the reader has gone, as `head` does.
fn print(text: &str) {
    let lines = text.split('\n').map(|line| format!("{}\n", escape_controls(&line.replace('\t', "    "))));
    io::stdout().write_all(lines.collect::<String>().as_bytes()).ok();
}
