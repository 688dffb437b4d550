//! The `baton` binary: parses the command line and hands over to one module per command.
//!
//! Standard output carries only a command's result, so that scripts can read it. Logs and errors go to standard error.

mod access;
mod bearer;
mod bench;
mod check;
mod client;
mod connectors;
mod database;
mod demo;
mod deploy;
mod examples;
mod exit;
mod init;
mod libraries;
mod limits;
mod listener;
mod messaging;
mod plain_http;
mod plan;
mod postgres;
mod report;
mod schema;
mod serve;
mod snippets;
mod sources;
mod table;
mod telemetry;
mod test;
mod token;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use baton_model::nesting::STACK_BYTES;
use clap::{Arg, CommandFactory, FromArgMatches, Parser, Subcommand};
use tokio::runtime::Builder;

use crate::exit::Exit;

/// The system's allocator takes a fifth of a busy server's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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
    /// Write a small process and its scenarios, to start from
    Init(init::Options),
    /// Report the errors and warnings in processes and libraries, without a server
    Check(check::Options),
    /// Run scenario tests in virtual time, without a server
    Test(test::Options),
    #[command(flatten)]
    Client(Box<client::Command>),
    /// Make, list and revoke the tokens that give access to the server
    Token(token::Options),
    /// Print the OpenAPI description of the HTTP API, without a server
    Openapi,
    /// Print the XML Schema of the compact language, for editors
    Schema,
    /// Print a script with which a shell completes these commands
    Completions { shell: clap_complete::Shell },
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
            if !exit::is_broken_pipe(&error) {
                telemetry::report(&format!("error: {error:#}\n"), true);
            }
            Exit::code_of(&error)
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
        Command::Client(command) => on_one_thread(client::run(*command)),
        Command::Demo(options) => on_one_thread(demo::run(options)),
        Command::Token(options) => on_one_thread(token::run(options)),
        Command::Init(options) => init::run(&options),
        Command::Check(options) => check::run(&options),
        Command::Test(options) => test::run(&options),
        Command::Schema => Ok(io::stdout().write_all(schema::text().as_bytes())?),
        Command::Completions { shell } => {
            // The generator panics if it cannot write.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "baton", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
        Command::Openapi => {
            Ok(serde_json::to_writer_pretty(io::stdout().lock(), &baton_api::http::openapi_document(serve::BINDINGS))?)
        }
        // One thread, because the load generator often shares its cores with the server that it measures.
        Command::Bench(options) => on_one_thread(bench::run(options)),
    }
}

fn on_one_thread(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    Builder::new_current_thread().enable_all().build()?.block_on(command)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_flags_are_consistent() {
        super::Cli::command().debug_assert();
    }
}
