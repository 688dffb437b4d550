//! `baton serve`: chooses the database, runs until a signal arrives, and stops in the reverse order of starting.
//!
//! The embedded PostgreSQL outlives everything that uses it, and is stopped on every way out.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Context;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::postgres::Embedded;

const DEFAULT_DATA_DIR: &str = "./baton-data";

// Only `listen` leaves its variable to clap, which would take a variable for a conflict with the opposite flag, and
// would split a flag's path wherever it splits a variable's list.
#[derive(clap::Args)]
pub struct Options {
    /// Address of the HTTP API and the console; port 0 picks a free port
    #[arg(long, env = "BATON_LISTEN", value_name = "HOST:PORT", default_value = "127.0.0.1:8080")]
    listen: String,

    /// PostgreSQL to use instead of the embedded one [env: BATON_DATABASE_URL or DATABASE_URL]
    #[arg(long, value_name = "URL", conflicts_with = "data_dir")]
    database_url: Option<String>,

    /// Folder of the embedded PostgreSQL [env: BATON_DATA_DIR] [default: ./baton-data]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,

    /// File or folder of processes to deploy at start; repeatable [env: BATON_DEPLOY, separated by colons]
    #[arg(long, value_name = "PATH")]
    deploy: Vec<PathBuf>,
}

#[derive(Debug, PartialEq)]
enum Database {
    External(String),
    Embedded(PathBuf),
}

impl Options {
    /// A flag beats a variable, and Baton's own variables beat `DATABASE_URL`, which may be set for another program.
    fn database(&self, variable: impl Fn(&str) -> Option<OsString>) -> Database {
        let url = |name| variable(name).map(|url| Database::External(url.to_string_lossy().into_owned()));
        (self.database_url.clone().map(Database::External))
            .or_else(|| self.data_dir.clone().map(Database::Embedded))
            .or_else(|| url("BATON_DATABASE_URL"))
            .or_else(|| variable("BATON_DATA_DIR").map(|folder| Database::Embedded(folder.into())))
            .or_else(|| url("DATABASE_URL"))
            .unwrap_or_else(|| Database::Embedded(DEFAULT_DATA_DIR.into()))
    }

    fn deployments(&self, variable: impl Fn(&str) -> Option<OsString>) -> Vec<PathBuf> {
        match variable("BATON_DEPLOY") {
            Some(list) if self.deploy.is_empty() => {
                env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect()
            }
            _ => self.deploy.clone(),
        }
    }
}

/// An empty variable counts as unset, since that is what container tools pass for one without a value.
fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let mut signals = Signals::catch().context("cannot catch signals")?;
    match options.database(variable) {
        Database::External(url) => serve(&options, &url, &mut signals).await,
        Database::Embedded(folder) => {
            let postgres = tokio::select! {
                started = Embedded::start(&folder) => started?,
                () = signals.next() => return Ok(()),
            };
            let served = serve(&options, postgres.url(), &mut signals).await;
            postgres.stop().await;
            served
        }
    }
}

async fn serve(options: &Options, _database_url: &str, signals: &mut Signals) -> anyhow::Result<()> {
    tracing::debug!(listen = options.listen, deploy = ?options.deployments(variable), "Starting");
    signals.next().await;
    tracing::info!("Stopping");
    Ok(())
}

/// SIGTERM and Ctrl-C. They are caught from the start, so that none ends the process with PostgreSQL still running.
struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    fn catch() -> std::io::Result<Self> {
        Ok(Self { terminate: signal(SignalKind::terminate())?, interrupt: signal(SignalKind::interrupt())? })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::{Cli, Command};

    fn options(flags: &[&str]) -> Options {
        match Cli::parse_from(["baton", "serve"].iter().chain(flags)).command {
            Command::Serve(options) => options,
            _ => unreachable!(),
        }
    }

    fn set(variables: &[(&str, &str)]) -> impl Fn(&str) -> Option<OsString> {
        |wanted| variables.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.into())
    }

    #[test]
    fn flags_beat_batons_variables_which_beat_database_url() {
        let all = [("BATON_DATABASE_URL", "ours"), ("BATON_DATA_DIR", "folder"), ("DATABASE_URL", "shared")];
        assert_eq!(options(&["--database-url", "flag"]).database(set(&all)), Database::External("flag".into()));
        assert_eq!(options(&["--data-dir", "flag"]).database(set(&all)), Database::Embedded("flag".into()));
        assert_eq!(options(&[]).database(set(&all)), Database::External("ours".into()));
        assert_eq!(options(&[]).database(set(&all[1..])), Database::Embedded("folder".into()));
        assert_eq!(options(&[]).database(set(&all[2..])), Database::External("shared".into()));
        assert_eq!(options(&[]).database(set(&[])), Database::Embedded("./baton-data".into()));
    }

    #[test]
    fn only_the_deploy_variable_is_split_at_colons() {
        let list = [("BATON_DEPLOY", "a:b:")];
        assert_eq!(options(&[]).deployments(set(&list)), [PathBuf::from("a"), PathBuf::from("b")]);
        assert_eq!(options(&["--deploy", "c:d"]).deployments(set(&list)), [PathBuf::from("c:d")]);
    }
}
