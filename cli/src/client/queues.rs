//! `baton queues`.

use anyhow::Result;
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    api::{Api, Json},
    brief, show, show_list,
};
use crate::{exit::Exit, table::columns};

// Columns of the lists of messages, as a title and a field.
const ID: (&str, &str) = ("ID", "id");
const NUMBER: (&str, &str) = ("NUMBER", "number");
const BODY: (&str, &str) = ("BODY", "body");
const WHY: (&str, &str) = ("DEAD BECAUSE", "properties/deadLetterReason");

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
    Browse(Listing),
    /// Delete a queue's waiting messages
    Purge {
        #[command(flatten)]
        messages: Messages,
        /// Needed, since they cannot be brought back
        #[arg(long)]
        yes: bool,
    },
    /// Delete one waiting message
    Delete {
        queue: String,
        /// Its number, as `browse` lists it
        number: u64,
    },
    /// Move waiting messages to another queue
    Move {
        #[command(flatten)]
        choice: Choice,
        /// The queue that gets them
        #[arg(long, value_name = "QUEUE")]
        to: String,
    },
    /// Send dead letters back to where they died
    Resubmit(Choice),
    /// List the messages that were consumed or expired
    Journal(Listing),
    /// Send copies of journalled messages
    Replay {
        #[command(flatten)]
        choice: Choice,
        /// The queue that gets the copies, if not this one
        #[arg(long, value_name = "QUEUE")]
        to: Option<String>,
        /// Only messages that left the queue at this time or later, such as 2030-01-31T09:00:00Z
        #[arg(long, value_name = "TIME")]
        from: Option<String>,
        /// Only messages that left the queue at this time or earlier
        #[arg(long, value_name = "TIME")]
        until: Option<String>,
    },
}

#[derive(clap::Args)]
struct Listing {
    #[command(flatten)]
    messages: Messages,
    /// Most messages to list
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
}

#[derive(clap::Args)]
struct Choice {
    #[command(flatten)]
    messages: Messages,
    /// Only the message with this number; repeat it for several
    #[arg(long = "number", value_name = "N")]
    numbers: Vec<u64>,
    /// Say how many messages it would take, and change nothing
    #[arg(long, conflicts_with = "numbers")]
    dry_run: bool,
}

impl Choice {
    /// `route` is the action's path below the queue, and `body` what it takes besides the choice.
    async fn run(self, api: &Api, route: &[&str], mut body: Value, did: &str) -> Result<()> {
        let Messages { queue, selector } = self.messages;
        let queue = ["queues", queue.as_str()];
        if self.dry_run {
            let field = |name: &'static str| (name, body[name].as_str().map(String::from));
            let (path, action) = match route {
                [action] => (&["count"][..], Some((*action).to_owned())),
                _ => (&["journal", "count"][..], None),
            };
            let query = [("selector", selector), ("action", action), field("from"), field("until")];
            return report(api, &api.get(api.url(&[&queue[..], path].concat(), &query)).await?, "It would take");
        }
        body["selector"] = json!(selector);
        body["numbers"] = json!(Some(self.numbers).filter(|numbers| !numbers.is_empty()));
        report(api, &api.send(Method::POST, api.url(&[&queue[..], route].concat(), &[]), body).await?, did)
    }
}

fn report(api: &Api, answer: &Json, did: &str) -> Result<()> {
    show(api, answer, |answer| match (answer.text("count"), answer.at("reason")) {
        (count, Some(reason)) => format!("{did} {count}: {}\n", reason.text("")),
        (count, None) if count == "0" => format!("{did} 0: no message matches\n"),
        (count, None) => format!("{did} {count}\n"),
    })
}

impl Listing {
    async fn run(self, api: &Api, place: &str, columns: [(&'static str, &'static str); 6]) -> Result<()> {
        let url = api.url(&["queues", &self.messages.queue, place], &[("selector", self.messages.selector)]);
        let found = api.list(url, Some(self.limit)).await?;
        show_list(api, &found, columns.map(|(title, _)| title), |one| columns.map(|(_, field)| brief(&one.text(field))))
    }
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
        Action::Browse(listing) => {
            listing.run(api, "messages", [ID, NUMBER, ("STATE", "state"), ("SENT", "timestamp"), BODY, WHY]).await
        }
        Action::Journal(listing) => {
            listing.run(api, "journal", [ID, NUMBER, ("OUTCOME", "outcome"), ("LEFT", "leftAt"), BODY, WHY]).await
        }
        Action::Purge { messages: Messages { queue, selector }, yes } => {
            let query = [("selector", selector)];
            if !yes {
                let count = api.get(api.url(&["queues", &queue, "count"], &query)).await?.text("count");
                let cause =
                    format!("this would delete {count} of the messages in {queue:?} for good; add --yes to do so");
                return Err(Exit::Usage.because(cause));
            }
            let url = api.url(&["queues", &queue, "messages"], &query);
            report(api, &api.json(api.request(Method::DELETE, url)).await?, "Deleted")
        }
        Action::Delete { queue, number } => {
            let url = api.url(&["queues", &queue, "messages", &number.to_string()], &[]);
            report(api, &api.json(api.request(Method::DELETE, url)).await?, "Deleted")
        }
        Action::Move { choice, to } => choice.run(api, &["move"], json!({"to": to}), "Moved").await,
        Action::Resubmit(choice) => choice.run(api, &["resubmit"], json!({}), "Resubmitted").await,
        Action::Replay { choice, to, from, until } => {
            choice.run(api, &["journal", "replay"], json!({"to": to, "from": from, "until": until}), "Replayed").await
        }
    }
}
