//! The `baton` binary: parses the command line and hands over to one module per command.
//!
//! Standard output carries only a command's result, so that scripts can read it. Logs and errors go to standard error.

mod access;
mod bench;
mod check;
mod config;
mod demo;
mod door;
mod limits;
mod outbound;
mod postgres;
mod serve;
mod snippets;
mod sources;
mod stomp;
mod telemetry;
mod token;

use std::process::ExitCode;

use baton_model::nesting::STACK_BYTES;
use clap::{Arg, CommandFactory, FromArgMatches, Parser, Subcommand};
use tokio::runtime::Builder;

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
    Serve(Box<serve::Options>),
    /// Report the errors and warnings in process files, without a server
    Check(check::Options),
    /// Make, list and revoke the tokens that give access to the server
    Token(token::Options),
    /// Print the OpenAPI description of the HTTP API, without a server
    Openapi,
    /// Measure the throughput and latency of a running server
    Bench(bench::Options),
    /// Send the example processes a trickle of work, a few failures included
    Demo(demo::Options),
}

fn main() -> ExitCode {
    let matches = Cli::command().mut_subcommands(|command| command.mut_args(ignore_empty_variable)).get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    telemetry::start_logging(match &cli.command {
        Command::Serve(options) => options.telemetry.log_format,
        _ => telemetry::LogFormat::Text,
    });
    match run_on_large_stack(cli.command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            telemetry::report(&format!("error: {error:#}\n"), true);
            ExitCode::FAILURE
        }
    }
}

/// Container tools pass an empty variable for one that has no value.
fn ignore_empty_variable(arg: Arg) -> Arg {
    let is_empty = arg.get_env().and_then(std::env::var_os).is_some_and(|value| value.is_empty());
    if is_empty { arg.env(None) } else { arg }
}

fn run_on_large_stack(command: Command) -> anyhow::Result<()> {
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| run(command))?;
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Serve(options) => {
            let executor = Builder::new_multi_thread().thread_stack_size(STACK_BYTES).enable_all().build()?;
            let served = executor.block_on(serve::run(*options));
            // Whatever still computes has lost its transaction, so it is not waited for.
            executor.shutdown_background();
            served
        }
        Command::Demo(options) => Builder::new_current_thread().enable_all().build()?.block_on(demo::run(options)),
        Command::Token(options) => Builder::new_current_thread().enable_all().build()?.block_on(token::run(options)),
        Command::Check(options) => check::run(&options),
        Command::Openapi => Ok(serde_json::to_writer_pretty(std::io::stdout().lock(), &baton_api::openapi_document())?),
        // One thread, because the load generator often shares its cores with the server that it measures.
        Command::Bench(options) => Builder::new_current_thread().enable_all().build()?.block_on(bench::run(options)),
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_flags_are_consistent() {
        super::Cli::command().debug_assert();
    }
}
