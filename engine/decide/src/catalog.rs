//! The deployed processes, compiled, with an index from each address to the activities that take messages there.
//!
//! A catalog is immutable. Nodes build a new one when the database's generation has moved.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use baton_core::{Address, Error, ErrorKind, Result};
use baton_model::{
    Channel, Destination, Message, Process, Timestamp,
    deployment::Definition,
    diagnostic::{Diagnostic, Diagnostics, nearest},
    excerpt,
    process::{InboundId, Operation},
    soap_paths, starters,
    topic::{TopicIndex, TopicPattern},
};
use uuid::Uuid;

use crate::version::Version;

/// The inbounds of one version that share a channel. They stand in for those of older versions that route alike.
#[derive(Clone)]
pub(crate) struct Receiver {
    pub version: Arc<Version>,
    /// Only the newest version starts instances.
    pub is_newest: bool,
    /// The newest version is retired, so none does.
    pub is_retired: bool,
    pub channel: Channel,
    pub inbounds: Vec<InboundId>,
}

impl Receiver {
    pub fn selects(&self, message: &Message) -> bool {
        self.inbounds.iter().any(|inbound| self.version.selects(*inbound, message))
    }
}

#[derive(Clone, Default)]
pub struct Catalog {
    pub generation: Option<i64>,
    /// Tells it from another that has had the same number.
    pub token: Uuid,
    /// Each process's active versions, newest first.
    processes: BTreeMap<Arc<str>, Vec<Arc<Version>>>,
    /// Of each process's versions that route alike, the newest.
    distinct: HashMap<Arc<str>, Vec<Arc<Version>>>,
    /// The processes whose newest version is retired.
    retired: BTreeSet<String>,
    /// The processes that have an unusable version, each with what to tell people.
    unusable: BTreeMap<Arc<str>, String>,
    /// The processes for which work has been put aside.
    marked: BTreeSet<String>,
    operations: HashMap<(Arc<str>, Arc<str>), Vec<Receiver>>,
    queues: HashMap<Arc<str>, Vec<Receiver>>,
    topics: TopicIndex<Receiver>,
}

impl Catalog {
    /// For a sandbox. Each process is at its first version.
    pub fn of(definitions: impl IntoIterator<Item = Definition>) -> Result<Self> {
        let mut catalog = Self::default();
        for definition in definitions {
            let name = &definition.process.name;
            if catalog.has(name) {
                return Err(ErrorKind::Invalid.because(format!("the process {name:?} is deployed twice")));
            }
            catalog.add(Arc::new(Version::new(definition, 1, Timestamp::MIN, Vec::new())?), true);
        }
        Ok(catalog)
    }

    /// Adds the `versions` of the processes that it lacks, each process's newest first.
    pub fn with(
        mut self,
        (generation, token): (i64, Uuid),
        retired: Vec<String>,
        marked: Vec<String>,
        versions: Vec<Arc<Version>>,
    ) -> Self {
        (self.generation, self.token) = (Some(generation), token);
        (self.retired, self.marked) = (BTreeSet::from_iter(retired), BTreeSet::from_iter(marked));
        for version in versions {
            let is_newest = !self.has(&version.process.name);
            self.add(version, is_newest);
        }
        self
    }

    pub fn without(&self, processes: &[&str]) -> Self {
        let gone = HashSet::<&str>::from_iter(processes.iter().copied());
        let stays = |receiver: &Receiver| !gone.contains(&*receiver.version.process.name);
        let mut rest = self.clone();
        rest.processes.retain(|name, _| !gone.contains(&**name));
        rest.distinct.retain(|name, _| !gone.contains(&**name));
        rest.unusable.retain(|name, _| !gone.contains(&**name));
        rest.operations.retain(|(name, _), _| !gone.contains(&**name));
        rest.queues.retain(|_, receivers| {
            receivers.retain(stays);
            !receivers.is_empty()
        });
        rest.topics.retain(&stays);
        rest
    }

    fn add(&mut self, version: Arc<Version>, is_newest: bool) {
        let name = &version.process.name;
        self.processes.entry(name.clone()).or_default().push(version.clone());
        let distinct = self.distinct.entry(name.clone()).or_default();
        if distinct.iter().any(|newer| newer.routes_like(&version)) {
            return;
        }
        distinct.push(version.clone());
        let is_retired = self.is_retired(name);
        let mut by_channel = BTreeMap::<&Channel, Vec<InboundId>>::new();
        if let Some(cause) = &version.unusable {
            let way_out =
                "start a release of Baton that can, or deploy a new version and terminate this one's instances";
            self.unusable.insert(name.clone(), format!("{cause}. The process waits, and loses nothing; {way_out}"));
        }
        for (id, input) in (0..).map(InboundId).zip(&version.inputs) {
            input.channels.iter().for_each(|channel| by_channel.entry(channel).or_default().push(id));
        }
        for (channel, inbounds) in by_channel {
            let receiver =
                Receiver { version: version.clone(), is_newest, is_retired, channel: channel.clone(), inbounds };
            match channel {
                Channel::Operation(operation) => {
                    self.operations.entry((name.clone(), operation.clone())).or_default().push(receiver);
                }
                Channel::Queue(queue) => {
                    let receivers = self.queues.entry(queue.clone()).or_default();
                    receivers.insert(receivers.partition_point(|other| other.version.process.name <= *name), receiver);
                }
                Channel::Topic(pattern) => match TopicPattern::parse(pattern) {
                    Ok(pattern) => self.topics.insert(&pattern, receiver),
                    Err(error) => tracing::error!("{}", Error::corrupt("topic", error)),
                },
            }
        }
    }

    /// The newest version of each process, by name.
    pub fn processes(&self) -> impl Iterator<Item = &Arc<Version>> {
        self.processes.values().filter_map(|versions| versions.first())
    }

    /// The process's active versions, newest first: at least one.
    pub fn versions(&self, process: &str) -> Result<&[Arc<Version>]> {
        self.processes.get(process).map(Vec::as_slice).ok_or_else(|| {
            let hint = match nearest(process, self.processes.keys().map(|name| &**name)) {
                Some(name) => format!("did you mean {name:?}?"),
                None => "deploy it first".to_owned(),
            };
            no_such_process(process, &hint)
        })
    }

    pub fn has(&self, process: &str) -> bool {
        self.processes.contains_key(process)
    }

    pub fn newest(&self, process: &str) -> Option<&Arc<Version>> {
        self.processes.get(process)?.first()
    }

    pub fn version(&self, process: &str, number: u32) -> Option<&Arc<Version>> {
        let versions = self.processes.get(process)?;
        versions.get(versions.binary_search_by(|version| number.cmp(&version.number)).ok()?)
    }

    /// Whether active or not. Versions are numbered from 1 without gaps.
    pub fn check_version(&self, process: &str, number: u32, otherwise: ErrorKind) -> Result<()> {
        match self.versions(process)?[0].number {
            newest if (1..=newest).contains(&number) => Ok(()),
            newest => {
                Err(otherwise.because(format!("expected a version of {process:?} from 1 to {newest}, found {number}")))
            }
        }
    }

    /// Whether the process starts no instances, because its newest version is retired.
    pub fn is_retired(&self, process: &str) -> bool {
        self.retired.contains(process)
    }

    /// An error for each of the processes that would start from the same queue as another that is deployed.
    pub fn rivals_of(&self, processes: &[&Process]) -> Vec<Diagnostic> {
        let replaced = HashSet::<&str>::from_iter(processes.iter().map(|process| &*process.name));
        let others = self.processes().map(|newest| &newest.process);
        let others = others.filter(|other| !replaced.contains(&*other.name) && !self.is_retired(&other.name));
        let mut found = Diagnostics::default();
        starters::check(processes.iter().copied(), others, &mut found);
        found.into_sorted()
    }

    /// An error for each SOAP path that the processes of a deployment would take from another that is not retired.
    pub fn taken_paths(&self, processes: &[&Process]) -> Vec<Diagnostic> {
        let deployed = self.processes().map(|newest| &newest.process).filter(|it| !self.is_retired(&it.name));
        let mut found = Diagnostics::default();
        soap_paths::check(processes, deployed, &mut found);
        found.into_sorted()
    }

    pub(crate) fn has_waiting(&self) -> bool {
        !self.unusable.is_empty() || !self.marked.is_empty()
    }

    /// Whether none of the process's work may be done.
    pub fn waits(&self, process: &str) -> bool {
        self.unusable.contains_key(process) || self.marked.contains(process)
    }

    /// Says why the process waits, if it does.
    pub fn check_running(&self, process: &str) -> Result<()> {
        if !self.waits(process) {
            return Ok(());
        }
        Err(self.unusable.get(process).map_or_else(|| resuming(process), |cause| ErrorKind::Unavailable.because(cause)))
    }

    /// Whether it waits only for its work to be released.
    pub fn is_resuming(&self, process: &str) -> bool {
        self.marked.contains(process) && !self.unusable.contains_key(process)
    }

    /// The processes that have an unusable version, each with the cause.
    pub fn unusable(&self) -> impl Iterator<Item = (&str, &str)> {
        self.unusable.iter().map(|(name, cause)| (&**name, cause.as_str()))
    }

    /// The processes that wait only for their work to be released.
    pub fn releasable(&self) -> impl Iterator<Item = &str> {
        self.marked.iter().map(String::as_str).filter(|name| !self.unusable.contains_key(*name))
    }

    /// Only for the transaction that has released them.
    pub fn unmark(&mut self, processes: &[&str]) {
        self.marked.retain(|name| !processes.contains(&name.as_str()));
    }

    /// A process that waits, and might take the message.
    pub fn waiting_for<'a>(&'a self, address: &'a Address, message: &Message) -> Option<&'a Arc<str>> {
        let Some(queue) = address.queue().filter(|_| self.has_waiting()) else {
            return address.process().filter(|name| self.waits(name));
        };
        let mut receivers =
            self.queues.get(queue)?.iter().filter(|receiver| self.waits(&receiver.version.process.name));
        receivers.find(|receiver| receiver.selects(message)).map(|receiver| &receiver.version.process.name)
    }

    /// Whether the process runs in both catalogs, and every message has the same keys and takers in both.
    pub fn routes_like(&self, other: &Self, process: &str) -> bool {
        let (Some(own), Some(others)) = (self.distinct.get(process), other.distinct.get(process)) else { return false };
        !self.waits(process)
            && !other.waits(process)
            && self.is_retired(process) == other.is_retired(process)
            && own.len() == others.len()
            && own.iter().zip(others).all(|(own, other)| own.routes_like(other))
    }

    /// The processes that have more than one active version.
    pub fn with_old_versions(&self) -> Vec<&str> {
        self.processes.iter().filter(|(_, versions)| versions.len() > 1).map(|(name, _)| &**name).collect()
    }

    /// By name or alias, in the newest version that has it.
    pub fn operation(&self, process: &str, name: &str) -> Result<(&Version, &Operation)> {
        self.check_running(process)?;
        self.declared_operation(process, name)
    }

    /// As [`Self::operation`], for whoever will call it later. The process may be resuming.
    pub fn declared_operation(&self, process: &str, name: &str) -> Result<(&Version, &Operation)> {
        if !self.is_resuming(process) {
            self.check_running(process)?;
        }
        let versions = self.versions(process)?;
        let mut all =
            versions.iter().flat_map(|version| version.process.operations.iter().map(|one| (&**version, one)));
        all.find(|(_, one)| &*one.name == name || one.alias.as_deref() == Some(name)).ok_or_else(|| {
            let known = versions[0].process.operations.iter().map(|one| &**one.alias.as_ref().unwrap_or(&one.name));
            let known = match known.collect::<Vec<_>>() {
                names if names.is_empty() => "it has none".to_owned(),
                names => format!("it has {}", names.join(", ")),
            };
            let name = excerpt(name);
            ErrorKind::NotFound.because(format!("the process {process:?} has no operation {name:?}; {known}"))
        })
    }

    /// Versions may differ in this, and which of them will take a message is not known when it is accepted.
    pub(crate) fn may_reply(&self, process: &str, operation: &str) -> bool {
        let versions = self.distinct.get(process).into_iter().flatten();
        versions.flat_map(|version| &version.process.operations).any(|one| &*one.name == operation && one.request_reply)
    }

    /// Of the processes that do not wait: by process name, then newest version first.
    pub(crate) fn receivers(&self, address: &Address) -> Vec<&Receiver> {
        let mut receivers = self.all_receivers(address);
        receivers.retain(|receiver| !self.waits(&receiver.version.process.name));
        receivers
    }

    fn all_receivers(&self, address: &Address) -> Vec<&Receiver> {
        match address {
            Address::Operation { process, operation } => {
                self.operations.get(&(process.clone(), operation.clone())).into_iter().flatten().collect()
            }
            Address::Queue(queue) => self.queues.get(queue).into_iter().flatten().collect(),
            Address::Topic { process, topic } => self
                .topics
                .matching(topic)
                .into_iter()
                .filter(|receiver| receiver.version.process.name == *process)
                .collect(),
        }
    }

    /// The processes that may want the message.
    pub fn subscribers(&self, topic: &str, message: &Message) -> BTreeSet<Arc<str>> {
        let receivers = self.topics.matching(topic).into_iter();
        let wanting = receivers.filter(|receiver| receiver.selects(message));
        wanting.map(|receiver| receiver.version.process.name.clone()).collect()
    }

    /// The processes that take messages from a queue or a topic.
    pub fn takers(&self, destination: &Destination) -> BTreeSet<Arc<str>> {
        let receivers = match destination {
            Destination::Queue(name) => self.all_receivers(&Address::Queue(name.clone())),
            Destination::Topic(name) => self.topics.matching(name),
            Destination::TemporaryQueue(_) | Destination::TemporaryTopic(_) => Vec::new(),
        };
        receivers.into_iter().map(|receiver| receiver.version.process.name.clone()).collect()
    }

    pub fn listens_to(&self, queue: &str) -> bool {
        self.queues.contains_key(queue)
    }

    /// The queues that processes take from.
    pub fn queues(&self) -> impl Iterator<Item = &str> {
        self.queues.keys().map(|name| &**name)
    }

    /// The queues that any of the processes takes from.
    pub fn queues_of_any<'a>(&'a self, processes: &[&'a str]) -> impl Iterator<Item = &'a str> + use<'a> {
        let wanted = HashSet::<&str>::from_iter(processes.iter().copied());
        let is_wanted = move |receiver: &Receiver| wanted.contains(&*receiver.version.process.name);
        self.queues.iter().filter(move |(_, receivers)| receivers.iter().any(&is_wanted)).map(|(name, _)| &**name)
    }

    /// The queues that one process takes from.
    pub fn queues_of<'a>(&'a self, process: &'a str) -> impl Iterator<Item = &'a str> {
        let listened = self.queues.iter();
        listened
            .filter(move |(_, receivers)| receivers.iter().any(|receiver| &*receiver.version.process.name == process))
            .map(|(name, _)| &**name)
    }

    pub fn process(&self, name: &str, number: u32) -> Option<&Process> {
        self.version(name, number).map(|version| &version.process)
    }
}

/// What a request to a process that [is resuming](Catalog::is_resuming) is told.
pub fn resuming(process: &str) -> Error {
    let cause = format!("the process {process:?} has been waiting, and is about to go on; try again shortly");
    ErrorKind::Unavailable.because(cause)
}

pub fn no_such_process(name: &str, hint: &str) -> Error {
    ErrorKind::NotFound.because(format!("there is no process named {:?}; {hint}", excerpt(name)))
}
