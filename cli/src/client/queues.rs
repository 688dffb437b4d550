//! `baton queues`.

use anyhow::{Result, ensure};
use reqwest::Method;
use serde_json::json;

use super::{api::Api, brief, show, show_list};
use crate::{exit::Exit, table::columns};

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the queues with their counts; this is the default
    List,
    /// Show a queue's counts and policy
    Show { queue: String },
    /// List a queue's messages without taking them
    Browse {
        #[command(flatten)]
        messages: Messages,
        /// Most messages to list
        #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
        limit: u32,
    },
    /// Delete a queue's waiting messages
    Purge {
        #[command(flatten)]
        messages: Messages,
        /// Needed, since they cannot be brought back
        #[arg(long)]
        yes: bool,
    },
    /// Send dead letters back to where they died
    Resubmit(Messages),
}

#[derive(clap::Args)]
struct Messages {
    queue: String,
    /// Only messages that match this JMS selector
    #[arg(long, value_name = "CONDITION")]
    selector: Option<String>,
}

pub async fn run(api: &Api, options: Options) -> Result<()> {
    match options.action.unwrap_or(Action::List) {
        Action::List => {
            let queues = api.list(api.url(&["queues"], &[]), None).await?;
            let fields =
                ["name", "counts/waiting", "counts/leased", "counts/in", "counts/consumed", "counts/deadLettered"];
            let titles = ["NAME", "WAITING", "LEASED", "IN", "CONSUMED", "DEAD"];
            show_list(api, &queues, titles, |queue| fields.map(|field| queue.text(field)))
        }
        Action::Show { queue } => show(api, &api.get(api.url(&["queues", &queue], &[])).await?, |queue| {
            let fields = ["counts", "policy", "subscription"].into_iter().filter_map(|part| queue.at(part));
            columns(fields.flat_map(|part| part.fields()).map(|(name, value)| [name, value.text("")]))
        }),
        Action::Browse { messages: Messages { queue, selector }, limit } => {
            let found =
                api.list(api.url(&["queues", &queue, "messages"], &[("selector", selector)]), Some(limit)).await?;
            show_list(api, &found, ["ID", "STATE", "SENT", "BODY", "DEAD BECAUSE"], |message| {
                ["id", "state", "timestamp", "body", "properties/deadLetterReason"]
                    .map(|field| brief(&message.text(field)))
            })
        }
        Action::Purge { messages: Messages { queue, selector }, yes } => {
            ensure!(
                yes,
                Exit::Usage.because(format!("this would delete messages from {queue:?} for good; add --yes to do so"))
            );
            let url = api.url(&["queues", &queue, "messages"], &[("selector", selector)]);
            show(api, &api.json(api.request(Method::DELETE, url)).await?, |it| {
                format!("Deleted {}\n", it.text("count"))
            })
        }
        Action::Resubmit(Messages { queue, selector }) => {
            let url = api.url(&["queues", &queue, "resubmit"], &[]);
            let moved = api.send(Method::POST, url, json!({"selector": selector})).await?;
            show(api, &moved, |moved| format!("Resubmitted {}\n", moved.text("count")))
        }
    }
}
