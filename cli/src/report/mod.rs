//! `baton check --report`: one table of what many projects need before they run on Baton.

mod needs;
mod projects;

use std::{
    collections::BTreeSet,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::Result;
use baton_model::{
    deployment::Deployment,
    diagnostic::{Diagnostic, Severity},
};
use needs::Need;

use crate::table::table;

/// The warnings that something of the project would not run.
const CHANGES: [&str; 1] = ["unsupportedBinding"];
/// Those that ask for a decision, which a descriptor or a flag can take.
const DECISIONS: [&str; 6] =
    ["unboundPartnerLink", "ambiguousPartner", "unusedPlan", "changedSetting", "ignoredSetting", "descriptor"];

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Ready,
    Configuration,
    Change,
}

impl Verdict {
    fn text(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Configuration => "needs configuration",
            Self::Change => "needs a change",
        }
    }
}

/// What compiling a project gives, unless it cannot be read.
pub type Compiled = Result<Result<Deployment, Vec<Diagnostic>>>;

/// A line for each message, which begins with all its places.
fn lines<'d>(found: impl Iterator<Item = &'d Diagnostic>) -> Vec<String> {
    let (mut order, mut places) = (Vec::new(), std::collections::HashMap::<_, Vec<_>>::new());
    for Diagnostic { file, line, message, .. } in found {
        let known = places.entry((file, message)).or_default();
        order.extend(known.is_empty().then_some((file, message)));
        known.push(line.to_string());
    }
    let line = |key: (&String, &String)| {
        let mut lines = places[&key].clone();
        lines.dedup();
        format!("{}:{}: {}", key.0, lines.join(","), key.1)
    };
    order.into_iter().map(line).collect()
}

fn judge(compiled: Compiled, all: &mut BTreeSet<Need>) -> (Verdict, Vec<String>) {
    let is_change = |it: &&Diagnostic| it.severity == Severity::Error || CHANGES.contains(&it.code);
    let Deployment { processes, warnings } = match compiled {
        Err(error) => return (Verdict::Change, vec![format!("{error:#}")]),
        Ok(Err(found)) => return (Verdict::Change, lines(found.iter().filter(is_change))),
        Ok(Ok(deployment)) => deployment,
    };
    let needs = BTreeSet::from_iter(processes.iter().flat_map(|it| needs::of(&it.process)));
    let changes = lines(warnings.iter().filter(is_change));
    let decisions = lines(warnings.iter().filter(|it| DECISIONS.contains(&it.code)));
    let verdict = if changes.is_empty() { Verdict::Configuration } else { Verdict::Change };
    let items = Vec::from_iter(changes.into_iter().chain(needs.iter().map(Need::text)).chain(decisions));
    all.extend(needs);
    if !items.is_empty() {
        return (verdict, items);
    }
    let dialects = BTreeSet::from_iter(processes.iter().map(|it| it.process.dialect.unwrap_or("standard")));
    let noun = if processes.len() == 1 { "process" } else { "processes" };
    (Verdict::Ready, vec![format!("{} {noun} ({})", processes.len(), Vec::from_iter(dialects).join(", "))])
}

pub fn run(paths: &[PathBuf], compile: impl Fn(&Path) -> Compiled) {
    let (mut needs, mut rows, mut verdicts) = (BTreeSet::new(), Vec::new(), Vec::new());
    for path in paths {
        for project in projects::find(path) {
            let (verdict, items) = judge(compile(&project), &mut needs);
            let inside = project.strip_prefix(path).ok().filter(|it| paths.len() == 1 && !it.as_os_str().is_empty());
            let mut head = Some([inside.unwrap_or(&project).display().to_string(), verdict.text().to_owned()]);
            rows.extend(items.into_iter().map(|item| {
                let [project, verdict] = head.take().unwrap_or_else(|| [" ".to_owned(), " ".to_owned()]);
                [project, verdict, item]
            }));
            verdicts.push(verdict);
        }
    }
    let count = |wanted| verdicts.iter().filter(|verdict| **verdict == wanted).count();
    let mut text = format!(
        "{}\nProjects: {}. Ready: {}. Need configuration: {}. Need a change: {}.\n",
        table(["PROJECT", "VERDICT", "DETAILS"], rows),
        verdicts.len(),
        count(Verdict::Ready),
        count(Verdict::Configuration),
        count(Verdict::Change),
    );
    if !needs.is_empty() {
        text.push_str(&format!("\nA configuration to start from:\n\n{}", needs::configuration(&needs)));
    }
    // The reader may have gone, as `head` does.
    io::stdout().write_all(text.as_bytes()).ok();
}
