//! Processes as callers meet them: their operations, the replies to those, and their counts.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use baton_interpreter::{SetKey, Status};
use baton_model::{InstanceId, MessageId, Outgoing, Response, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use crate::{
    Address, Catalog, Envelope, ErrorKind, Page, Reply, Result, Runtime, Version,
    instances::no_such_instance,
    key::KeyId,
    route::Letter,
    signals::Signal,
    store::{
        self,
        counters::Kind,
        parked::{PageRequest, ParkedListing},
    },
    turn::{Answer, Input},
};

#[derive(Clone, Debug)]
pub struct OperationRequest {
    pub process: String,
    /// Its name or its alias.
    pub operation: String,
    pub message: Outgoing,
    /// It came as a `GET`, which the operation must allow.
    pub by_get: bool,
    pub idempotency_key: Option<String>,
}

/// A message that is durably in a process's hands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Accepted {
    pub message: MessageId,
    pub placement: Placement,
    pub instance: Option<InstanceId>,
    /// A response is due: here if it came in time, and otherwise from [`Runtime::reply`].
    pub request_reply: bool,
    #[serde(skip)]
    pub response: Option<Response>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Placement {
    Started,
    /// An instance has taken it, or has it in its inbox.
    Delivered,
    /// It is early, or delayed.
    Held,
}

pub struct ProcessInfo {
    pub newest: Arc<Version>,
    /// The newest version is retired.
    pub retired: bool,
    /// Of all versions' instances. Every status is present.
    pub counts: BTreeMap<Status, u64>,
}

/// A request that meets an undecided race is tried again, after pauses that double from the first to the last.
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LAST_PAUSE: Duration = Duration::from_millis(1280);

/// A message that a process has been given and no instance has taken.
#[derive(Clone, Debug)]
pub struct ParkedMessage {
    pub address: Address,
    pub envelope: Envelope,
    pub parked_at: Timestamp,
    /// The keys that were computed for it.
    pub keys: Vec<SetKey>,
    /// The instance in whose inbox it is, or whose end it awaits. Without one it is held.
    pub instance: Option<InstanceId>,
    /// When it becomes a dead letter, as things stand.
    pub expires_at: Option<Timestamp>,
}

impl Runtime {
    /// Hands a message to an operation. If a reply is due, it waits for that, for `wait` at most.
    pub async fn call(&self, request: OperationRequest, wait: Duration) -> Result<Accepted> {
        let deadline = crate::deadline(wait);
        let (request, mut pause) = (Arc::new(request), FIRST_PAUSE);
        let mut accepted = loop {
            match self.node.process_lane.submit(&self.node, Input::Operation(request.clone())).await {
                Ok(Answer::Accepted(accepted)) => break accepted,
                Ok(other) => return Err(other.unexpected()),
                Err(error) if error.kind == ErrorKind::Interrupted && pause <= LAST_PAUSE => sleep(pause).await,
                Err(error) => return Err(error),
            }
            pause *= 2;
        };
        if accepted.request_reply && accepted.response.is_none() {
            // The message is stored, so a failure to look must not read as a refusal: the caller can look again.
            let wait = deadline.duration_since(Instant::now());
            if let Ok(reply) = Box::pin(self.reply(accepted.message, None, wait)).await {
                accepted.instance = reply.instance.or(accepted.instance);
                accepted.response = reply.response;
            }
        }
        Ok(accepted)
    }

    /// Where a request stands, once it has its response or `wait` has passed. With `sender`, only that token's
    /// requests are found.
    pub async fn reply(&self, request: MessageId, sender: Option<&str>, wait: Duration) -> Result<Reply> {
        let deadline = crate::deadline(wait);
        let mut watch = self.node.signals.watch(Signal::Reply(request));
        loop {
            let reply = store::results::reply(&mut *self.node.connection().await?, request).await?;
            let reply =
                reply.filter(|reply| sender.is_none() || reply.sender.as_deref() == sender).ok_or_else(|| {
                    let kept = self.node.settings.keep_results;
                    ErrorKind::NotFound
                        .because(format!("no reply is kept for the message {request}; replies last {kept}"))
                })?;
            if reply.response.is_some() || Instant::now() >= deadline || !self.node.wait(&mut watch, deadline).await {
                return Ok(reply);
            }
        }
    }

    /// The processes as they are now.
    pub async fn catalog(&self) -> Result<Arc<Catalog>> {
        Ok(self.node.look().await?.1.catalog)
    }

    /// The processes without asking the database. A deployment on another node may be a moment late here.
    pub fn recent_catalog(&self) -> Arc<Catalog> {
        self.node.cache.catalog()
    }

    /// By name.
    pub async fn processes(&self, after: Option<&str>, limit: usize) -> Result<Page<ProcessInfo, Arc<str>>> {
        let catalog = self.catalog().await?;
        let newest = catalog.processes().filter(|version| Some(&*version.process.name) > after).take(limit + 1);
        Ok(Page::cut(self.count(&catalog, newest.collect()).await?, limit, |info| info.newest.process.name.clone()))
    }

    pub async fn process(&self, name: &str) -> Result<ProcessInfo> {
        let catalog = self.catalog().await?;
        Ok(self.count(&catalog, vec![&catalog.versions(name)?[0]]).await?.swap_remove(0))
    }

    async fn count(&self, catalog: &Catalog, versions: Vec<&Arc<Version>>) -> Result<Vec<ProcessInfo>> {
        let names: Vec<&str> = versions.iter().map(|version| &*version.process.name).collect();
        let mut counts = store::counters::read(&mut *self.node.connection().await?, Kind::Process, &names).await?;
        let infos = versions.iter().map(|version| {
            let counts = counts.remove(&*version.process.name).unwrap_or_default();
            let counts = Status::ALL.into_iter().map(|status| (status, counts.get(status.as_str()))).collect();
            ProcessInfo { newest: Arc::clone(version), retired: catalog.is_retired(&version.process.name), counts }
        });
        Ok(infos.collect())
    }

    /// The messages that wait for an instance of the process, or of any on its queues, oldest first.
    pub async fn parked(&self, process: &str, after: Option<i64>, limit: usize) -> Result<Page<ParkedMessage, i64>> {
        let (mut db, view) = self.node.look().await?;
        view.catalog.versions(process)?;
        let (processes, queues) = ([process], Vec::from_iter(view.catalog.queues_of(process)));
        let mut seqs = store::parked::addressed_to(&mut db, &processes, &queues, after.unwrap_or(0)).await?;
        seqs.truncate(limit);
        let listings = store::parked::list(&mut db, &seqs).await?;
        let mut next = seqs.last().copied();
        if let Some(last) = next
            && store::parked::addressed_to(&mut db, &processes, &queues, last).await?.is_empty()
        {
            next = None;
        }
        Ok(Page { items: describe(&view.catalog, listings)?, next })
    }

    /// The messages that wait under a live instance's keys, oldest first.
    pub async fn inbox(&self, id: InstanceId, after: Option<i64>, limit: usize) -> Result<Page<ParkedMessage, i64>> {
        let keys = self.correlations(&[id]).await?.into_values().flatten();
        let keys = Vec::from_iter(
            keys.flat_map(|SetKey { set, key }| key.into_forms().map(move |key| SetKey { set: set.clone(), key })),
        );
        let (mut db, view) = self.node.look().await?;
        let summary = store::search::summary(&mut db, id).await?.ok_or_else(|| no_such_instance(id))?;
        let keys = keys
            .into_iter()
            .filter(|_| !summary.status.is_ended())
            .map(|key| KeyId::correlation(&summary.process, &key));
        let requests = Vec::from_iter(keys.map(|key| PageRequest { key, channel: None, after: after.unwrap_or(0) }));
        let pages = store::parked::pages(&mut db, &requests, limit + 1).await?;
        let sizes = BTreeMap::from_iter(pages.into_iter().flatten());
        let (mut seqs, mut bytes) = (Vec::new(), 0);
        for (seq, size) in sizes.iter().take(limit) {
            seqs.push(*seq);
            bytes += size;
            if bytes >= store::BATCH_BYTES {
                break;
            }
        }
        let next = seqs.last().copied().filter(|_| seqs.len() < sizes.len());
        Ok(Page { items: describe(&view.catalog, store::parked::list(&mut db, &seqs).await?)?, next })
    }
}

fn describe(catalog: &Catalog, listings: Vec<ParkedListing>) -> Result<Vec<ParkedMessage>> {
    let one = |listing: ParkedListing| {
        let row = listing.row;
        let expires_at = if listing.owner.is_some() { row.envelope.message.expires_at } else { row.review_at() };
        let letter = Letter::new(row.address.clone(), row.envelope.clone());
        let claims = letter.route(catalog).ways.iter().flat_map(|way| &way.claims);
        let keys = std::collections::BTreeSet::from_iter(claims.map(|claim| claim.key.clone()));
        let (address, envelope, keys) = (row.address, row.envelope, Vec::from_iter(keys));
        ParkedMessage { address, envelope, parked_at: listing.parked_at, keys, instance: listing.owner, expires_at }
    };
    crate::compute(|| Ok(listings.into_iter().map(one).collect()))
}
