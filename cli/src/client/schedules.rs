//! `baton schedules`.

use anyhow::{Result, ensure};
use reqwest::Method;
use serde_json::json;

use super::{
    api::{Api, Json},
    show, show_list,
};
use crate::table::table;

const TITLES: [&str; 6] = ["NAME", "CRON", "TIMEZONE", "NEXT", "LAST", "FIRED"];

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the schedules; this is the default
    List,
    /// Change when a schedule fires
    #[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
    Set {
        name: String,
        /// A cron expression or an interval
        #[arg(long, group = "change")]
        cron: Option<String>,
        /// An IANA time zone, such as Europe/Berlin
        #[arg(long, group = "change", value_name = "ZONE")]
        timezone: Option<String>,
    },
    /// Stop a schedule from firing
    Pause { name: String },
    /// Let a paused schedule fire again
    Resume { name: String },
    /// Fire a schedule once, now
    Run { name: String },
}

fn row(schedule: &Json) -> [String; 6] {
    ["name", "cron", "timezone", "nextAt", "lastAt", "fired"].map(|field| match field {
        "nextAt" if schedule.text("paused") == "true" => "paused".to_owned(),
        _ => schedule.text(field),
    })
}

pub async fn run(api: &Api, options: Options) -> Result<()> {
    let post = async |name: &str, action| {
        api.json(api.request(Method::POST, api.url(&["schedules", name, action], &[]))).await
    };
    let changed = match options.action.unwrap_or(Action::List) {
        Action::List => return show_list(api, &api.list(api.url(&["schedules"], &[]), None).await?, TITLES, row),
        Action::Run { name } => {
            let tick = post(&name, "run").await?;
            let (id, outcome) = (tick.text("messageId"), tick.text("outcome"));
            show(api, &tick, |_| match &*outcome {
                "dead" => String::new(),
                "unrouted" => format!("The tick {id} went nowhere, since its topic has no subscriber\n"),
                "pending" => format!("The tick {id} is stored, and has not reached its process yet\n"),
                _ => format!("Sent the tick {id}\n"),
            })?;
            ensure!(outcome != "dead", "the tick {id} became a dead letter: {}", tick.text("reason"));
            return Ok(());
        }
        Action::Set { name, cron, timezone } => {
            api.send(Method::PATCH, api.url(&["schedules", &name], &[]), json!({"cron": cron, "timezone": timezone}))
                .await?
        }
        Action::Pause { name } => post(&name, "pause").await?,
        Action::Resume { name } => post(&name, "resume").await?,
    };
    show(api, &changed, |schedule| table(TITLES, [row(schedule)]))
}
