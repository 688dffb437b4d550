//! The commands that talk to a running server. They use only its public API.
//!
//! With `--json` they print the API's own JSON, untouched. Otherwise standard output has the result for a person, and
//! remarks and progress go to standard error.

mod api;
mod deploy;
mod endpoints;
mod instances;
mod jobs;
mod libraries;
mod messages;
mod queues;
mod schedules;

use std::io::{self, Write};

use self::api::{Api, Json};
use crate::table::table;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Deploy processes and libraries to a server
    Deploy(Remote<deploy::Options>),
    /// List the deployed processes
    Processes(api::Options),
    /// List, show, deploy and delete the libraries that processes share
    Libraries(Remote<libraries::Options>),
    /// Send a message to an operation, a queue or a topic
    Send(Remote<messages::Sending>),
    /// Take messages from a queue, and print them
    Receive(Remote<messages::Receiving>),
    /// Find, repair and export instances
    Instances(Remote<instances::Options>),
    /// List queues, and browse, move, delete, resubmit or replay their messages
    Queues(Remote<queues::Options>),
    /// List, change, pause and run schedules
    Schedules(Remote<schedules::Options>),
    /// List the endpoints with their health, or test those of a configuration file
    Endpoints(Remote<endpoints::Options>),
}

#[derive(clap::Args)]
pub struct Remote<T: clap::Args> {
    #[command(flatten)]
    own: T,
    #[command(flatten)]
    server: api::Options,
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Deploy(Remote { own, server }) => deploy::run(&Api::new(server)?, own).await,
        Command::Processes(server) => processes(&Api::new(server)?).await,
        Command::Libraries(Remote { own, server }) => libraries::run(&Api::new(server)?, own).await,
        Command::Send(Remote { own, server }) => messages::send(&Api::new(server)?, own).await,
        Command::Receive(Remote { own, server }) => messages::receive(&Api::new(server)?, own).await,
        Command::Instances(Remote { own, server }) => instances::run(&Api::new(server)?, own).await,
        Command::Queues(Remote { own, server }) => queues::run(&Api::new(server)?, own).await,
        Command::Schedules(Remote { own, server }) => schedules::run(&Api::new(server)?, own).await,
        Command::Endpoints(Remote { own, server }) => endpoints::run(server, own).await,
    }
}

async fn processes(api: &Api) -> anyhow::Result<()> {
    let fields = ["/name", "/version", "/counts/running", "/counts/incident", "/counts/completed", "/counts/faulted"];
    let titles = ["NAME", "VERSION", "RUNNING", "INCIDENT", "COMPLETED", "FAULTED"];
    let processes = api.list(api.url(&["processes"], &[]), None).await?;
    show_list(api, &processes, titles, |process| fields.map(|field| process.text(field)))
}

/// `for_people` is not asked for under `--json`.
fn show(api: &Api, json: &Json, for_people: impl FnOnce(&Json) -> String) -> anyhow::Result<()> {
    let text = if api.wants_json { format!("{}\n", json.raw()) } else { for_people(json) };
    Ok(io::stdout().write_all(text.as_bytes())?)
}

fn show_list<const N: usize>(
    api: &Api,
    list: &api::List,
    titles: [&str; N],
    row: impl Fn(&Json) -> [String; N],
) -> anyhow::Result<()> {
    show(api, &list.to_json()?, |_| table(titles, list.items.iter().map(row)))?;
    if list.next.is_some() && !api.wants_json {
        eprintln!("There may be more: raise --limit.");
    }
    Ok(())
}

/// The start of a long value, for a cell of a table.
fn brief(text: &str) -> String {
    const LONGEST: usize = 100;
    if text.chars().nth(LONGEST).is_some() { format!("{text:.LONGEST$}...") } else { text.to_owned() }
}
