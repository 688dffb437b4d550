//! `baton instances`. A command for one instance is given directly, and one for many is a job on the server.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use anyhow::{Result, ensure};
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    api::{Api, Json},
    brief, jobs,
    messages::pair,
    show, show_list,
};
use crate::{
    exit::Exit,
    table::{columns, escape_controls},
};

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List instances, newest first
    List {
        #[command(flatten)]
        filter: Filter,
        /// Most instances to list
        #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
        limit: u32,
    },
    /// Show an instance: what it waits for, its fault and its variables
    Show { id: String },
    /// Print an instance's history as a scenario for `baton test`
    Export { id: String },
    /// Run the step that caused an incident again
    Retry(Choice),
    /// End instances
    Terminate {
        #[command(flatten)]
        choice: Choice,
        /// First undo what they have completed
        #[arg(long)]
        compensate: bool,
        /// Needed to end instances by a filter
        #[arg(long)]
        yes: bool,
    },
    /// Move instances to another version of their process
    Migrate {
        #[command(flatten)]
        choice: Choice,
        /// The version to move them to
        #[arg(long, value_name = "VERSION")]
        to: u32,
        /// Pair an activity with one that has another name; repeatable
        #[arg(long, value_name = "OLD=NEW", value_parser = pair)]
        map: Vec<(String, String)>,
        /// Show what would happen, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(clap::Args)]
struct Filter {
    /// Of this process
    #[arg(long, value_name = "NAME")]
    process: Option<String>,
    /// That run this version of it
    #[arg(long, value_name = "N")]
    version: Option<String>,
    /// In this status
    #[arg(long, value_parser = baton_interpreter::Status::ALL.map(|status| status.as_str()))]
    status: Option<String>,
    /// That have had this correlation value
    #[arg(long, value_name = "VALUE")]
    key: Option<String>,
    /// That wait or have their incident at this activity
    #[arg(long, value_name = "NAME")]
    activity: Option<String>,
    /// That have an incident with this fault, or that it has ended
    #[arg(long, value_name = "NAME")]
    fault: Option<String>,
}

impl Filter {
    fn query(&self) -> Vec<(&'static str, Option<String>)> {
        let Self { process, version, status, key, activity, fault } = self;
        let names = ["process", "version", "status", "key", "activity", "fault"];
        names.into_iter().zip([process, version, status, key, activity, fault].map(Clone::clone)).collect()
    }
}

#[derive(clap::Args)]
struct Choice {
    /// The instances, unless a filter chooses them
    #[arg(value_name = "ID", conflicts_with = "Filter", required_unless_present = "Filter")]
    ids: Vec<String>,
    #[command(flatten)]
    filter: Filter,
    /// Why, for the instances' history
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub async fn run(api: &Api, options: Options) -> Result<()> {
    match options.action {
        Action::List { filter, limit } => {
            let query = [filter.query(), vec![("include", Some("correlations".to_owned()))]].concat();
            let found = api.list(api.url(&["instances"], &query), Some(limit)).await?;
            show_list(api, &found, ["ID", "PROCESS", "VERSION", "STATUS", "STARTED", "KEYS"], |one| {
                let [id, process, version, status, started] =
                    ["id", "process", "version", "status", "startedAt"].map(|field| one.text(field));
                [id, process, version, status, started, brief(&keys(one))]
            })
        }
        Action::Show { id } => show(api, &api.get(api.url(&["instances", &id], &[])).await?, describe),
        Action::Export { id } => {
            let scenario = api.successful(api.request(Method::GET, api.url(&["instances", &id, "scenario"], &[])));
            Ok(io::stdout().write_all(&scenario.await?.bytes().await?)?)
        }
        Action::Retry(choice) => command(api, "retry", choice, json!({})).await,
        Action::Terminate { choice, compensate, yes } => {
            ensure!(
                yes || !choice.ids.is_empty(),
                Exit::Usage.because("this would end every live instance that fits; add --yes to do so")
            );
            command(api, "terminate", choice, json!({"compensate": compensate})).await
        }
        Action::Migrate { choice, to, map, dry_run } => {
            let body = json!({"version": to, "mapping": BTreeMap::from_iter(map), "dryRun": dry_run});
            command(api, "migrate", choice, body).await
        }
    }
}

async fn command(api: &Api, action: &str, choice: Choice, mut body: Value) -> Result<()> {
    body["reason"] = json!(choice.reason);
    let [id] = &choice.ids[..] else {
        (body["action"], body["ids"]) = (json!(action), json!(Some(&choice.ids).filter(|ids| !ids.is_empty())));
        return jobs::follow(api, api.send(Method::POST, api.url(&["jobs"], &choice.filter.query()), body).await?)
            .await;
    };
    let mut instance = api.send(Method::POST, api.url(&["instances", id, action], &[]), body).await?;
    if action == "retry" {
        instance = after_calls(api, instance).await?;
    }
    show(api, &instance, |instance| describe(instance) + &describe_plan(instance))?;
    ensure!(instance.items("plan/obstacles").is_empty(), "the instance cannot be migrated");
    if action == "retry" {
        let status = instance.text("status");
        ensure!(status != "incident", "the instance has an incident again");
        ensure!(status != "faulted" && status != "terminated", "the instance was retried, and is {status}");
    }
    Ok(())
}

/// The instance once it is in no call, since a call's outcome is that of the retry which set it off.
async fn after_calls(api: &Api, mut instance: Json) -> Result<Json> {
    let mut told = String::new();
    while instance.text("status") == "running"
        && let Some(call) = instance.items("waitingFor").iter().find(|it| it.text("type") == "call").map(describe_wait)
    {
        if call != told {
            eprintln!("Waiting for {}", escape_controls(&call));
            told = call;
        }
        tokio::time::sleep(jobs::POLL).await;
        instance = api.get(api.url(&["instances", &instance.text("id")], &[])).await?;
    }
    Ok(instance)
}

fn keys(owner: &Json) -> String {
    let parts = |key: &Json| Vec::from_iter(key.items("key").iter().map(|part| part.text(""))).join(",");
    Vec::from_iter(owner.items("correlations").iter().map(|key| format!("{}={}", key.text("set"), parts(key))))
        .join(" ")
}

fn describe(instance: &Json) -> String {
    let row = |title: &str, text: String| [title.to_owned(), text];
    let mut rows = vec![
        row("Instance", instance.text("id")),
        row("Process", format!("{}, version {}", instance.text("process"), instance.text("version"))),
        row("Status", instance.text("status")),
        row("Started", instance.text("startedAt")),
        row("Keys", keys(instance)),
    ];
    rows.extend(instance.at("fault").map(|fault| {
        row("Fault", format!("{} at {}: {}", fault.text("name"), fault.text("activity"), fault.text("message")))
    }));
    rows.extend(instance.items("waitingFor").iter().map(|wait| row("Waits for", describe_wait(wait))));
    let variables = instance.at("variables").map(|all| all.fields()).unwrap_or_default();
    rows.extend(variables.iter().map(|(name, value)| row(&format!("${name}"), brief(value.raw()))));
    columns(rows)
}

fn describe_wait(wait: &Json) -> String {
    let what = match wait.text("type").as_str() {
        "message" => {
            let source = wait.at("source").map(|source| source.fields()).unwrap_or_default();
            let source = String::from_iter(source.iter().map(|(kind, name)| format!("{kind} {}", name.text(""))));
            format!("a message on {source} {}", keys(wait))
        }
        "timer" => format!("a timer at {}", wait.text("due")),
        "call" if wait.at("retryAt").is_some() => {
            format!("another try of {} at {}", wait.text("target"), wait.text("retryAt"))
        }
        "call" => format!("an answer from {}", wait.text("target")),
        other => format!("{other} {}", wait.text("link")),
    };
    format!("{} ({})", what.trim_end(), wait.text("activity"))
}

fn describe_plan(instance: &Json) -> String {
    let Some(plan) = instance.at("plan") else { return String::new() };
    let moves = plan.items("activities").into_iter().map(|one| format!("{} -> {}", one.text("from"), one.text("to")));
    let remarks = |field: &str, title: &'static str| {
        plan.items(field).into_iter().map(move |it| format!("{title}: {}", it.text("")))
    };
    let lines = moves.chain(remarks("notes", "Note")).chain(remarks("obstacles", "Obstacle"));
    let lines = String::from_iter(lines.map(|line| format!("  {}\n", escape_controls(&line))));
    format!("\nFrom version {} to {}:\n{lines}", plan.text("from"), plan.text("to"))
}
