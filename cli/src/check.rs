//! `baton check`: what a deployment would say of each path, without a server.

use std::{
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use baton_model::{deployment::Definition, diagnostic::Diagnostic};

use crate::{
    libraries::{self, Finder, Folders, Library},
    limits::{DeploymentLimits, NestingLimit},
    plan::Plan,
    report, snippets,
    sources::Sources,
};

#[derive(clap::Args)]
pub struct Options {
    /// A file, folder or zip; each is checked as one deployment, and each library in it by itself
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Find the projects in each folder, and give one table of what they need
    #[arg(long)]
    report: bool,

    #[command(flatten)]
    plan: Plan,

    #[command(flatten)]
    folders: Folders,

    #[command(flatten)]
    limits: DeploymentLimits,

    #[command(flatten)]
    nesting: NestingLimit,
}

/// Whether it passed, and what to print.
type Verdict = (bool, String);

pub fn run(options: &Options) -> Result<()> {
    options.nesting.apply();
    let limits = options.limits.get();
    let read = |path: &Path| options.plan.add_to(libraries::read(path, limits)?);
    if options.report {
        report::run(&options.paths, |path| {
            let project = read(path)?;
            let finder = Finder { folders: &options.folders, given: project.libraries.iter().collect(), limits };
            let sources = finder.for_processes(project.processes.as_ref().context("it has only libraries")?)?;
            Ok(sources.and_then(|it| baton_languages::compile(&it.bundle, &crate::connectors::syntaxes())))
        });
        return Ok(());
    }
    let projects = Vec::from_iter(options.paths.iter().map(|path| read(path)));
    let mut failed = Vec::new();
    for (path, project) in options.paths.iter().zip(&projects) {
        let verdicts = match project {
            Ok(project) => {
                let given = [project].into_iter().chain(projects.iter().flatten()).flat_map(|it| &it.libraries);
                let finder = Finder { folders: &options.folders, given: given.collect(), limits };
                let of_libraries = libraries::in_order([project]).map_or_else(
                    |error| vec![Err(error)],
                    |ordered| ordered.into_iter().map(|library| check_library(library, &finder)).collect(),
                );
                let of_processes = project.processes.iter().map(|own| check_processes(path, own, &finder));
                let all = of_libraries.into_iter().chain(of_processes);
                all.map(|verdict| verdict.unwrap_or_else(|error| unreadable(&error))).collect()
            }
            Err(error) => vec![unreadable(error)],
        };
        for (_, report) in &verdicts {
            // The exit code counts even if the reader has gone, as `head` does.
            io::stdout().write_all(report.as_bytes()).ok();
        }
        failed.extend(verdicts.iter().any(|(passed, _)| !passed).then(|| path.display().to_string()));
    }
    ensure!(failed.is_empty(), "{} would not deploy", failed.join(", "));
    Ok(())
}

fn unreadable(error: &anyhow::Error) -> Verdict {
    (false, format!("error: {error:#}\n\n"))
}

fn render(sources: &Sources, diagnostics: &[Diagnostic]) -> String {
    snippets::render(sources, diagnostics, io::stdout().is_terminal())
}

fn check_library(library: &Library, finder: &Finder) -> Result<Verdict> {
    let ((bundle, sources), name) = (finder.for_library(library)?, &library.name);
    Ok(match baton_languages::library::check(&bundle, name) {
        Ok(checked) => {
            let folder = sources.root.components().as_path().display();
            (true, format!("{}{folder}: ok (the library {name})\n", render(&sources, &checked.warnings)))
        }
        Err(diagnostics) => (false, render(&sources, &diagnostics)),
    })
}

fn check_processes(path: &Path, own: &Sources, finder: &Finder) -> Result<Verdict> {
    let sources = match finder.for_processes(own)? {
        Ok(sources) => sources,
        Err(diagnostics) => return Ok((false, render(own, &diagnostics))),
    };
    Ok(match baton_languages::compile(&sources.bundle, &crate::connectors::syntaxes()) {
        Ok(deployment) => {
            let names =
                Vec::from_iter(deployment.processes.iter().map(|Definition { process, .. }| match process.dialect {
                    Some(dialect) => format!("{} in the dialect {dialect}", process.name),
                    None => process.name.to_string(),
                }));
            (true, format!("{}{}: ok ({})\n", render(&sources, &deployment.warnings), path.display(), names.join(", ")))
        }
        Err(diagnostics) => (false, render(&sources, &diagnostics)),
    })
}
