//! The `baton` binary: parses the command line and hands over to one module per command.
//!
//! Standard output carries only a command's result, so that scripts can read it. Logs and errors go to standard error.

mod bench;
mod postgres;
mod serve;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tokio::runtime::Builder;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

/// A business process engine and message broker in one binary, on PostgreSQL.
#[derive(Parser)]
#[command(name = "baton", version, after_help = "BATON_LOG sets what is logged, for example BATON_LOG=debug.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server
    Serve(serve::Options),
    /// Measure the throughput and latency of a running server
    Bench(bench::Options),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    start_logging();
    match run(cli.command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Serve(options) => Builder::new_multi_thread().enable_all().build()?.block_on(serve::run(options)),
        // One thread, because the load generator often shares its cores with the server that it measures.
        Command::Bench(options) => Builder::new_current_thread().enable_all().build()?.block_on(bench::run(options)),
    }
}

fn start_logging() {
    let filter = EnvFilter::builder()
        .with_default_directive(LevelFilter::INFO.into())
        .with_env_var("BATON_LOG")
        .from_env_lossy();
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        // Otherwise a closed standard error turns the next log line into a panic.
        .log_internal_errors(false)
        .init();
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_flags_are_consistent() {
        super::Cli::command().debug_assert();
    }
}
