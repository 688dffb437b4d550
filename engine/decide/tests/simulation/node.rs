//! Stands in for the runtime and PostgreSQL: queues, internal messages and the lanes that read them, one turn at a time.
//!
//! Instances, queued messages and internal messages are kept in their stored form, so nothing else outlives a turn.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use baton_core::{Backlog, Envelope, InternalMessage, KeyId, QueueName, QueuedMessage, Seq, Subset};
use baton_decide::{
    Answer, Changes, Facts, Input, KeyFacts, Memory, Needs, Survey, SurveyBuilder, Task, View, decision::decide,
};
use baton_model::{MessageId, Span, Timestamp};
use uuid::Uuid;

/// The rank of a message that has been moved to the front of its queue.
const EXPEDITED: i16 = i16::MIN;

#[derive(Clone, Debug)]
pub enum Lane {
    Queue(QueueName),
    Internal,
    Timers,
    Parked,
    /// Notices the delays that have ended.
    Sweep,
    Survey,
}

pub struct Node {
    pub view: View,
    pub memory: Memory,
    /// Their rate allows nothing.
    pub paused: BTreeSet<QueueName>,
    queued: BTreeMap<i64, Queued>,
    internal: BTreeMap<i64, (Timestamp, Vec<u8>)>,
    results: HashMap<KeyId, Answer>,
    last_seq: i64,
    /// These two are lost in a crash.
    surveys: HashMap<Arc<str>, Arc<Survey>>,
    wanted_surveys: BTreeSet<Arc<str>>,
}

struct Queued {
    queue: QueueName,
    rank: i16,
    hidden_until: Option<Timestamp>,
    sent_at: Timestamp,
    envelope: Vec<u8>,
}

impl Queued {
    fn read(&self, seq: i64) -> QueuedMessage {
        let envelope: Envelope = rmp_serde::from_slice(&self.envelope).unwrap();
        QueuedMessage { queue: self.queue.clone(), seq, envelope, leased: false, hidden_until: self.hidden_until }
    }
}

impl Node {
    pub fn new(view: View) -> Self {
        let (memory, paused, queued, internal, results, surveys, wanted_surveys) = Default::default();
        Self { view, memory, paused, queued, internal, results, last_seq: 0, surveys, wanted_surveys }
    }

    pub fn pass(&mut self, millis: i64) {
        self.view.now = self.view.now.plus(Span::from_millis(millis));
        self.view.micros = self.view.now.millis() * 1000;
    }

    pub fn crash(&mut self) {
        (self.surveys, self.wanted_surveys) = Default::default();
    }

    pub fn has_messages(&self) -> bool {
        !(self.queued.is_empty() && self.internal.is_empty() && self.memory.parked.is_empty())
    }

    /// The inputs of the lane's next turn. A lane that has no turns does its work here.
    pub fn read(&mut self, lane: &Lane, limit: usize) -> Vec<Input> {
        let now = self.view.now;
        // Each with its place in the lane.
        let mut due: Vec<(i64, Input)> = Vec::new();
        match lane {
            Lane::Queue(queue) => {
                let is_paused = self.paused.contains(queue);
                let ready = self.queued.iter().filter(|(_, row)| row.queue == *queue && row.hidden_until.is_none());
                let allowed = ready.filter(|(_, row)| !is_paused || row.rank == EXPEDITED);
                due.extend(allowed.map(|(seq, row)| (row.rank.into(), Input::Queued(Box::new(row.read(*seq))))));
                due.truncate(if is_paused { 1 } else { usize::MAX });
            }
            Lane::Internal => {
                due.extend(self.internal.iter().filter(|(_, (at, _))| *at <= now).map(|(seq, (at, bytes))| {
                    (
                        *seq,
                        Input::Internal { seq: *seq, arrived_at: *at, internal: rmp_serde::from_slice(bytes).unwrap() },
                    )
                }))
            }
            Lane::Timers => due.extend(self.memory.instances.iter().filter_map(|kept| {
                let at = kept.row.wake_at.filter(|at| *at <= now)?;
                Some((at.millis(), Input::Wake { instance: kept.row.id, busy: kept.row.busy }))
            })),
            Lane::Parked => due.extend(self.memory.parked.iter().filter_map(|(seq, row)| {
                let at = row.review_at().filter(|at| *at <= now)?;
                Some((at.millis(), Input::Parked { seq: *seq, keys: row.keys.clone() }))
            })),
            Lane::Sweep => self.queued.values_mut().for_each(|row| _ = row.hidden_until.take_if(|at| *at <= now)),
            Lane::Survey => std::mem::take(&mut self.wanted_surveys).into_iter().for_each(|queue| self.survey(queue)),
        }
        due.sort_by_key(|(place, _)| *place);
        due.into_iter().take(limit).map(|(_, input)| input).collect()
    }

    fn survey(&mut self, queue: Arc<str>) {
        let mut survey = SurveyBuilder::new(&self.view, self.memory.listeners.clone());
        let rows = self.queued.iter().filter(|(_, row)| *row.queue.stored() == queue);
        rows.for_each(|(seq, row)| survey.add(row.read(*seq)));
        self.surveys.insert(queue, Arc::new(survey.finish()));
    }

    /// Changes nothing. The messages that the inputs bring are numbered from `first_id`.
    pub fn decide(&self, inputs: &[Input], first_id: u128) -> Changes {
        let mut ids = (first_id..).map(|id| MessageId(Uuid::from_u128(id)));
        let clock =
            inputs.iter().find_map(|input| if let Input::CallResult { ended, .. } = input { *ended } else { None });
        let tasks =
            Vec::from_iter(inputs.iter().map(|input| Task::new(input, &self.view, clock, &mut || ids.next().unwrap())));
        let (mut facts, mut needs) = (Facts::default(), Needs::default());
        (facts.given_ids, facts.results) = (self.memory.given_ids.clone(), self.results.clone());
        tasks.iter().for_each(|task| task.name_needs(&self.view, &mut needs));
        self.supply(&mut facts, &needs, inputs);
        loop {
            let (changes, needs) = decide(&tasks, &facts, &self.view).unwrap();
            self.supply(&mut facts, &needs, inputs);
            if let Some(changes) = changes.filter(|_| is_as_assumed(&facts, &needs)) {
                return changes;
            }
        }
    }

    /// Parked messages count as read only when they have been asked for, in pages of two.
    fn supply(&self, facts: &mut Facts, needs: &Needs, inputs: &[Input]) {
        assert!(needs.stall.is_none(), "the interpreter has panicked: {:?}", needs.stall);
        self.memory.supply(facts, needs.clone(), self.view.now).unwrap();
        for key in needs.keys.iter().filter(|key| facts.parked_lists.contains_key(&(**key, Subset::All))) {
            facts.keys.get_mut(key).unwrap().read_through.clear();
        }
        for page in &needs.pages {
            let through = facts.parked_lists[&(page.key, Subset::All)].range(page.after + 1..).nth(1).copied();
            facts.keys.get_mut(&page.key).unwrap().read_through.insert(page.subset, through.unwrap_or(Seq::MAX));
        }
        facts
            .backlogs
            .oldest
            .extend(needs.backlogs.keys().map(|backlog| (backlog.clone(), self.oldest(backlog, inputs))));
        facts.backlogs.surveys = self.surveys.clone();
    }

    /// The turn's own inputs do not count.
    fn oldest(&self, backlog: &Backlog, inputs: &[Input]) -> Option<Timestamp> {
        let is_waiting = |seq: &i64| !inputs.iter().any(|input| number(input) == Some(*seq));
        let queued =
            self.queued.iter().filter(|(seq, row)| is_waiting(seq) && Backlog::at(&row.queue.address()) == *backlog);
        let internal = self.internal.iter().filter(|(seq, (_, bytes))| {
            is_waiting(seq)
                && rmp_serde::from_slice::<InternalMessage>(bytes).unwrap().backlog().as_ref() == Some(backlog)
        });
        queued.map(|(_, row)| row.hidden_until.unwrap_or(row.sent_at)).chain(internal.map(|(_, (at, _))| *at)).min()
    }

    /// Leaves in `changes` the messages that no process listens for.
    pub fn commit(&mut self, inputs: &[Input], changes: &mut Changes) {
        self.memory.apply(changes, self.view.now).unwrap();
        self.results.extend(changes.results.drain());
        inputs.iter().filter_map(number).for_each(|seq| drop(self.internal.remove(&seq)));
        changes.taken.values().flatten().for_each(|seq| drop(self.queued.remove(seq)));
        for (queue, seqs) in &changes.slow_queues {
            self.wanted_surveys.insert(queue.clone());
            self.queued.iter_mut().filter(|(seq, _)| seqs.contains(seq)).for_each(|(_, row)| row.rank = EXPEDITED);
        }
        for new in changes.outbox.messages.extract_if(.., |new| self.view.catalog.listens_to(new.queue.as_str())) {
            self.last_seq += 1;
            let (message, envelope) = (&new.envelope.message, rmp_serde::to_vec_named(&new.envelope).unwrap());
            let (rank, sent_at) = (-i16::from(message.fields.priority()), message.timestamp);
            self.queued.insert(
                self.last_seq,
                Queued { queue: new.queue, rank, hidden_until: new.hidden_until, sent_at, envelope },
            );
        }
        for (internal, not_before) in &changes.outbox.internal {
            self.last_seq += 1;
            self.internal.insert(
                self.last_seq,
                (not_before.unwrap_or(self.view.now), rmp_serde::to_vec_named(internal).unwrap()),
            );
        }
    }
}

/// Whether nothing has turned up where a decision took it that there was nothing.
fn is_as_assumed(facts: &Facts, needs: &Needs) -> bool {
    let is_bare = |key: &KeyId| {
        let KeyFacts { owner, ended, has_listeners, .. } = &facts.keys[key];
        owner.is_none() && ended.is_none() && !has_listeners && !facts.parked_lists.contains_key(&(*key, Subset::All))
    };
    needs.keys.iter().all(is_bare)
        && needs.backlogs.iter().all(|(backlog, before)| facts.backlogs.oldest[backlog].is_none_or(|at| at >= *before))
}

/// Queued and internal messages are numbered together.
fn number(input: &Input) -> Option<i64> {
    if let Input::Internal { seq, .. } = input { Some(*seq) } else { input.queued_as() }
}
