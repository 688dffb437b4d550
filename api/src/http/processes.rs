//! The deployed processes, and the messages that wait for their instances.

use std::{collections::BTreeMap, sync::Arc};

use axum::Json;
use baton_model::process::Language;
use baton_runtime::{ParkedMessage, ProcessInfo, access::Kind};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    Api, Routes,
    caller::visible,
    input::{self, DateTime, Paging, Path, Query, Text, ValueLimit},
    output::{Correlation, Message, Page, by_status},
    problem::Result,
};

pub fn routes() -> Routes {
    [routes!["processes": list_processes, get_process, list_unclaimed], routes!["instances": list_inbox]].concat()
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Process {
    name: String,
    /// The newest.
    version: u32,
    /// The newest version is retired, so no instances start.
    retired: bool,
    /// Instances of all versions, by status. Every status is present.
    counts: BTreeMap<String, u64>,
    /// `compact` or `bpel`.
    language: &'static str,
    /// Of WS-BPEL that is not plain standard: `openesb`, `ode` or `oracle`.
    dialect: Option<&'static str>,
    deployed_at: DateTime,
    operations: Vec<Operation>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Operation {
    name: String,
    request_reply: bool,
    allows_get: bool,
}

impl From<ProcessInfo> for Process {
    fn from(ProcessInfo { newest, retired, counts }: ProcessInfo) -> Self {
        let operations = newest.process.operations.iter().map(|operation| Operation {
            name: operation.name.to_string(),
            request_reply: operation.request_reply,
            allows_get: operation.allows_get,
        });
        Self {
            name: newest.process.name.to_string(),
            version: newest.number,
            retired,
            counts: by_status(counts),
            language: match newest.process.language {
                Language::Compact => "compact",
                Language::Bpel => "bpel",
            },
            dialect: newest.process.dialect,
            deployed_at: Text(newest.deployed_at),
            operations: operations.collect(),
        }
    }
}

/// A message that a process has been given and no instance has taken.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct UnclaimedMessage {
    #[serde(flatten)]
    message: Message,
    /// `held` if no instance matches it, and `inbox` if it waits for `instanceId`.
    state: &'static str,
    instance_id: Option<String>,
    /// The operation, queue or topic on which it came.
    address: String,
    /// The keys that were computed for it.
    correlations: Vec<Correlation>,
    since: DateTime,
    /// When it becomes a dead letter, as things stand.
    held_until: Option<DateTime>,
    /// The body's whole size, if `maxValueBytes` cut it short.
    #[serde(skip_serializing_if = "Option::is_none")]
    truncated: Option<usize>,
}

impl UnclaimedMessage {
    fn new(parked: ParkedMessage, limit: &ValueLimit) -> Self {
        let (message, truncated) = Message::within(parked.envelope, limit);
        Self {
            message,
            truncated,
            state: if parked.instance.is_some() { "inbox" } else { "held" },
            instance_id: parked.instance.map(|id| id.to_string()),
            address: parked.address.to_string(),
            correlations: Correlation::all(parked.keys),
            since: Text(parked.parked_at),
            held_until: parked.expires_at.map(Text),
        }
    }
}

/// List processes, by name
#[utoipa::path(get, path = "/processes", params(Paging), responses((status = 200, body = Page<Process>)))]
async fn list_processes(api: Api, query: Query) -> Result<Page<Process>> {
    let paging: Paging = query.last()?;
    let runtime = &api.runtime;
    let read =
        |after: Option<Arc<str>>, limit| async move { runtime.deployments.processes(after.as_deref(), limit).await };
    let is_shown = |name: &Arc<str>| api.caller.names.has(Kind::Process, name);
    let shown = |one: &ProcessInfo| Some(one.newest.process.name.clone()).filter(is_shown);
    let page = visible(&api.caller, (paging.name().map(Arc::from), paging.limit()), read, shown).await?;
    Ok(Page::of(page, Process::from))
}

/// Get a process
#[utoipa::path(get, path = "/processes/{name}",
    responses((status = 200, description = "The process.", body = Process)))]
async fn get_process(api: Api, Path(name): Path) -> Result<Json<Process>> {
    Ok(Json(api.runtime.deployments.process(&name).await?.into()))
}

/// List the messages that are held or in an instance's inbox, oldest first
#[utoipa::path(get, path = "/processes/{name}/messages", params(ValueLimit, Paging),
    responses((status = 200, body = Page<UnclaimedMessage>)))]
async fn list_unclaimed(api: Api, Path(name): Path, mut query: Query) -> Result<Page<UnclaimedMessage>> {
    let (limit, paging): (ValueLimit, Paging) = (query.take()?, query.last()?);
    let mut page = api.runtime.instances.parked(&name, paging.position()?, paging.limit()).await?;
    page.items.retain(|parked| api.caller.names.has_address(&parked.address));
    Ok(Page::of(page, |one| UnclaimedMessage::new(one, &limit)))
}

/// List the messages that an instance has been given and has yet to take, oldest first
#[utoipa::path(get, path = "/instances/{id}/inbox", params(ValueLimit, Paging),
    responses((status = 200, body = Page<UnclaimedMessage>)))]
async fn list_inbox(api: Api, Path(id): Path, mut query: Query) -> Result<Page<UnclaimedMessage>> {
    let (limit, paging): (ValueLimit, Paging) = (query.take()?, query.last()?);
    let mut page = api.runtime.instances.inbox(input::instance_id(&id)?, paging.position()?, paging.limit()).await?;
    page.items.retain(|parked| api.caller.names.has_address(&parked.address));
    Ok(Page::of(page, |one| UnclaimedMessage::new(one, &limit)))
}
