//! What one transaction has seen, gathered in memory. It counts only if the transaction commits.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use baton_core::{
    Change, ChangeSet, CounterDeltas, CounterKind, Figure, InstanceSummary, MessageState, Party, Sample, Subject,
    Usage, WaitLocation, WaitTimes,
    counters::{DISCARDED, IN, TEMPORARY},
    queue::DEAD_LETTERS,
};
use baton_interpreter::{
    CallStart, Sent, State, Status,
    history::{Entry, Happening},
};
use baton_model::{Channel, Response, ReturnAddress, Timestamp, process::NodeId};

use crate::version::Version;

/// Names can come from outside input, so only the first this many subjects of an interval are measured.
const MOST_SUBJECTS: usize = 10_000;

#[derive(Default)]
pub struct Observations {
    pub samples: HashMap<Subject, Sample>,
    pub changes: ChangeSet,
}

impl Observations {
    pub fn changed(&mut self, change: Change) {
        self.changes.insert(change);
    }

    /// An end that is `None` is not on the map.
    pub fn route(&mut self, from: Option<Party>, to: Option<Party>, messages: usize) {
        if let Some(route) = from.zip(to) {
            self.of(Subject::Routes).route(route, messages as u64);
        }
    }

    /// An instance has taken a message. Those from anywhere but a queue were counted as they were sent.
    pub(crate) fn taken(&mut self, channel: &Channel, by: &Version) {
        if let Channel::Queue(queue) = channel {
            self.route(Some(Party::Queue(queue.clone())), Some(Party::Process(by.process.name.clone())), 1);
        }
    }

    pub(crate) fn emitted(
        &mut self,
        by: &Arc<str>,
        sends: &[Sent],
        calls: &[CallStart],
        replies: &[(ReturnAddress, Response)],
    ) {
        let replies = replies.iter().filter_map(|(to, _)| match to {
            ReturnAddress::Destination { to, .. } => Some(to),
            ReturnAddress::Caller(_) | ReturnAddress::Addressed(_) | ReturnAddress::Call { .. } => None,
        });
        let sends = sends.iter().map(|sent| &sent.to).chain(replies).map(Party::of);
        for to in sends.chain(calls.iter().map(|start| Party::called(&start.call.target))) {
            self.route(Some(Party::Process(by.clone())), to, 1);
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.changes.0 |= other.changes.0;
        if self.samples.is_empty() {
            self.samples = other.samples;
        } else {
            other.samples.iter().for_each(|(subject, sample)| self.add(subject, sample));
        }
    }

    pub fn add(&mut self, subject: &Subject, sample: &Sample) {
        if self.samples.len() < MOST_SUBJECTS || self.samples.contains_key(subject) {
            self.of(subject.clone()).add(sample);
        }
    }

    /// Takes the broker's figures from the exact counters' changes.
    pub fn count_messages(&mut self, deltas: &CounterDeltas) {
        let figures = [
            (IN, Figure::In),
            (DISCARDED, Figure::Unrouted),
            (MessageState::Consumed.into(), Figure::Consumed),
            (MessageState::DeadLettered.into(), Figure::DeadLettered),
            (MessageState::Removed.into(), Figure::Removed),
        ];
        for (counter, amount) in deltas.changed().filter(|(counter, _)| &*counter.name != TEMPORARY) {
            let subject = match counter.kind {
                CounterKind::Queue => Subject::Queue(counter.name.clone()),
                CounterKind::Topic => Subject::Topic(counter.name.clone()),
                CounterKind::Process | CounterKind::Branch => continue,
            };
            self.changed(Change::Queues);
            if counter.name.starts_with(DEAD_LETTERS) {
                self.changed(Change::Unmatched);
            }
            if let Some((_, figure)) = figures.iter().find(|(name, _)| *name == counter.counter) {
                self.of(subject).count(*figure, amount.max(0) as u64);
            }
        }
    }

    fn of(&mut self, subject: Subject) -> &mut Sample {
        self.samples.entry(subject).or_default()
    }
}

/// What one instance did in a turn.
pub(crate) struct Step<'a> {
    pub version: &'a Version,
    /// `None` if it has just started.
    pub was: Option<&'a InstanceSummary>,
    pub state: &'a State,
    pub history: &'a [Entry],
    /// If it has been migrated: the counterparts of the activities that were running.
    pub moved: &'a BTreeMap<NodeId, NodeId>,
}

impl Step<'_> {
    /// Counts and measures the step, and says where it leaves the instance.
    pub fn account(
        &self,
        deltas: &mut CounterDeltas,
        observed: &mut Observations,
        now: Timestamp,
    ) -> (WaitLocation, WaitTimes) {
        let (process, status) = (&self.version.process, self.state.status());
        let mut at = if status.is_ended() { BTreeSet::new() } else { self.state.waiting_at(process) };
        let location = match (status == Status::Incident).then(|| self.state.problem()).flatten() {
            Some(problem) => {
                WaitLocation::Stuck { activity: problem.node, fault: problem.fault.name.local.to_string() }
            }
            None => WaitLocation::Waiting(at.iter().copied().collect()),
        };
        at.extend(location.activities());
        if let Some(was) = self.was {
            deltas.instance(&process.name, was.version, was.status, &was.location, -1);
        }
        deltas.instance(&process.name, self.version.number, status, &location, 1);
        self.measure_life(observed, now);
        (location, self.measure_waits(at, observed, now))
    }

    fn measure_life(&self, observed: &mut Observations, now: Timestamp) {
        let (before, status) = (self.was.map(|was| was.status), self.state.status());
        observed.changed(Change::Instances);
        if status == Status::Incident || before == Some(Status::Incident) {
            observed.changed(Change::Incidents);
        }
        let outcome = match status {
            _ if before == Some(status) => return,
            Status::Running | Status::Suspended => None,
            Status::Incident => Some(Figure::Incidents),
            Status::Completed => Some(Figure::Completed),
            Status::Faulted => Some(Figure::Faulted),
            Status::Terminated => Some(Figure::Terminated),
        };
        let sample = observed.of(Subject::Instances(Some(self.version.process.name.clone())));
        outcome.into_iter().chain(before.is_none().then_some(Figure::Started)).for_each(|one| sample.count(one, 1));
        if status.is_ended() {
            sample.durations.record(now.since(self.was.map_or(now, |was| was.started_at)));
        }
    }

    /// A wait ends when the instance has left the activity, or has entered it anew.
    fn measure_waits(&self, at: BTreeSet<NodeId>, observed: &mut Observations, now: Timestamp) -> WaitTimes {
        let subject = Subject::Activities(self.version.process.name.clone(), self.version.number);
        let usage = &mut observed.of(subject).activities;
        let mut waits = WaitTimes(at.into_iter().map(|node| (node, now)).collect());
        let entered = self.history.iter().filter(|entry| matches!(entry.what, Happening::Entered));
        let entered = entered.filter_map(|entry| entry.node);
        entered.clone().for_each(|node| usage.entry(node).or_default().runs += 1);
        let is_migrated = self.was.is_some_and(|was| was.version != self.version.number);
        for (node, since) in self.was.iter().flat_map(|was| &was.waits.0) {
            let Some(node) = (if is_migrated { self.moved.get(node) } else { Some(node) }) else { continue };
            match waits.0.get_mut(node) {
                Some(began) if !entered.clone().any(|again| again == *node) => *began = *since,
                _ => usage.entry(*node).or_default().add(Usage::of_stay(now.since(*since))),
            }
        }
        waits
    }
}
