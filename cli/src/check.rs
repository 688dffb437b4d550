//! `baton check`: what a deployment would say of each path, without a server.

use std::{
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
};

use anyhow::ensure;
use baton_model::archive::Limits;

use crate::{
    limits::{DeploymentLimits, NestingLimit},
    snippets, sources,
};

#[derive(clap::Args)]
pub struct Options {
    /// A file, folder or zip; each is checked as one deployment
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    limits: DeploymentLimits,

    #[command(flatten)]
    nesting: NestingLimit,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    options.nesting.apply();
    let mut failed = Vec::new();
    for path in &options.paths {
        let (passed, report) = check(path, options.limits.get());
        // The exit code counts even if the reader has gone, as `head` does.
        io::stdout().write_all(report.as_bytes()).ok();
        failed.extend((!passed).then(|| path.display().to_string()));
    }
    ensure!(failed.is_empty(), "{} would not deploy", failed.join(", "));
    Ok(())
}

fn check(path: &Path, limits: Limits) -> (bool, String) {
    let sources = match sources::read(path, limits) {
        Ok(sources) => sources,
        Err(error) => return (false, format!("error: {error:#}\n\n")),
    };
    match baton_languages::compile(&sources.bundle, &crate::connectors::syntaxes()) {
        Ok(deployment) => {
            let names = Vec::from_iter(deployment.processes.iter().map(|definition| &*definition.process.name));
            let warnings = snippets::render(&sources, &deployment.warnings, io::stdout().is_terminal());
            (true, format!("{warnings}{}: ok ({})\n", path.display(), names.join(", ")))
        }
        Err(diagnostics) => (false, snippets::render(&sources, &diagnostics, io::stdout().is_terminal())),
    }
}
