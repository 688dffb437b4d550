//! One instance within a turn: reading it, and giving it events.

use std::{
    collections::{BTreeMap, BTreeSet},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use baton_core::{
    Error, ErrorKind, Inbox, InstanceSummary, KeyId, ReplyAddress, Result, StoredInstance,
    key::{search_id, search_text},
};
use baton_interpreter::{
    BufferId, Context, DecodeError, Delivery, Effects, Event, KeyChanges, Limits, Listener, Listeners, OwnedKeys,
    Rejection, SetKey, State, history,
};
use baton_model::{Fault, FaultName, InstanceId, Message, MessageId, Timestamp, effort, process::NodeId};

use super::{Decision, inbox_keys::InboxKeys};
use crate::{facts::Facts, recent::RecentInstance, version::Version};

/// A step that costs less than this has not made its instance much larger.
const MAY_GROW: u64 = 20_000;

pub struct Run {
    pub version: Arc<Version>,
    pub state: State,
    pub inbox: Inbox,
    pub inbox_keys: InboxKeys,
    pub exclusive_key: Option<KeyId>,
    /// The instance whose call has started it in this turn.
    pub parent: Option<InstanceId>,
    pub keys: BTreeMap<SetKey, KeyId>,
    pub owned: OwnedKeys,
    pub listeners: Listeners,
    /// Those that are not stored yet, and the stored ones that are gone. One that has ended and begun again is in both.
    pub new_listeners: BTreeSet<Listener>,
    pub ended_listeners: BTreeSet<Listener>,
    /// History gathers here for the whole turn. The other effects are passed on after each event.
    pub effects: Effects,
    /// The buffers that have stored chunks, which the state may or may not still need.
    pub buffers: BTreeSet<BufferId>,
    /// If it has been migrated in this turn: the counterparts of the activities that were running.
    pub moved: BTreeMap<NodeId, NodeId>,
    /// The first that it has taken in this turn.
    pub first_message: Option<MessageId>,
    /// Its state may differ from the stored one.
    pub stepped: bool,
    /// When the timers that fired last in this turn were due.
    pub fired_at: Option<Timestamp>,
    /// Its next timer or message waits for older input, and is tried again then.
    pub put_off_until: Option<Timestamp>,
    pub ticks: usize,
    pub taken_from_inbox: usize,
    /// Its latest step in this turn had the whole limit.
    pub has_had_whole_step: bool,
    /// The fate of a message depends on how far it gets, so the turn's cost does not cut it short.
    pub must_finish: bool,
    /// Its size has been counted after a step.
    pub is_weighed: bool,
}

impl Run {
    pub fn new(version: Arc<Version>, state: State, exclusive_key: Option<KeyId>) -> Self {
        Self {
            version,
            state,
            inbox: Inbox::Empty,
            inbox_keys: InboxKeys::Only(BTreeSet::new()),
            exclusive_key,
            parent: None,
            keys: BTreeMap::new(),
            owned: OwnedKeys::default(),
            listeners: Listeners::default(),
            new_listeners: BTreeSet::new(),
            ended_listeners: BTreeSet::new(),
            effects: Effects::default(),
            buffers: BTreeSet::new(),
            moved: BTreeMap::new(),
            first_message: None,
            stepped: false,
            fired_at: None,
            put_off_until: None,
            ticks: 0,
            taken_from_inbox: 0,
            has_had_whole_step: false,
            must_finish: false,
            is_weighed: false,
        }
    }

    fn read(
        version: &Arc<Version>,
        stored: &StoredInstance,
        recent: Option<RecentInstance>,
    ) -> Result<Self, DecodeError> {
        let (process, StoredInstance { state, large, layered, .. }) = (&version.process, stored);
        let ((mut state, mut effects), (mut listeners, mut owned, mut keys)) = match recent {
            Some(RecentInstance { tree, listeners, owned, keys, .. }) => {
                (State::decode_over(tree, state, large, layered, process)?, (listeners, owned, keys))
            }
            None => ((State::decode_reusing(state, large, layered)?, Effects::default()), Default::default()),
        };
        let KeyChanges { gained, lost } = owned.follow(&state, process, &mut effects);
        for key in lost {
            keys.remove(&key);
        }
        for key in gained {
            keys.entry(key).or_insert_with_key(|key| KeyId::correlation(&process.name, key));
        }
        listeners.follow(&mut state, process);
        Ok(Self {
            inbox: stored.inbox,
            inbox_keys: InboxKeys::read(stored.inbox, &state),
            keys,
            owned,
            listeners,
            ..Self::new(version.clone(), state, stored.exclusive_key)
        })
    }

    /// Leaves a wide instance to the node's next decision.
    pub fn put_away(self, id: InstanceId, facts: &Facts) {
        let Self { version, state, listeners, owned, keys, .. } = self;
        if let Some((recent, tree)) = facts.recent.as_ref().zip(state.into_open_tree()) {
            recent.keep(id, RecentInstance { version, tree, listeners, owned, keys });
        }
    }

    pub fn accepts(&self, delivery: &Delivery) -> bool {
        self.state.accepts(&self.version.process, delivery)
    }

    pub fn keys_with_inbox(&self) -> Vec<KeyId> {
        if self.inbox == Inbox::Empty { Vec::new() } else { self.inbox_keys.among(&self.keys) }
    }

    pub fn listening_keys(&self) -> impl Iterator<Item = KeyId> {
        self.listeners.channels().map(|channel| KeyId::listening(&self.version.process.name, channel))
    }
}

pub fn stall(cause: &Error) -> Event {
    Event::Stall(Fault::new(FaultName::plain("internalError"), &cause.detail).raised_by_engine())
}

/// What finds the instance that takes the message.
fn search_ids(message: &Message) -> (MessageId, Option<String>) {
    (message.id, message.fields.correlation_id.as_deref().map(search_id))
}

impl<'a> Decision<'a> {
    /// `None` if it does not exist, or has not been read, which is then noted.
    pub(super) fn stored(&mut self, id: InstanceId) -> Option<&'a StoredInstance> {
        let known = self.facts.instances.get(&id);
        if known.is_none() {
            self.keys.needs.instances.insert(id);
            self.facts.unread.get(&id).inspect(|size| self.cost.count_instance(id, **size));
        }
        known?.as_ref()
    }

    /// Makes sure that `runs` has the instance. False if it has not been read, or had ended before this turn.
    pub(super) fn open(&mut self, id: InstanceId) -> Result<bool> {
        if self.runs.contains_key(&id) {
            return Ok(true);
        }
        let Some(stored) = self.stored(id).filter(|stored| !stored.summary.status.is_ended()) else { return Ok(false) };
        let version = self.version_of(&stored.summary)?;
        let recent = self.facts.recent.as_ref().and_then(|recent| recent.take(id, version));
        let mut run = Run::read(version, stored, recent).map_err(|error| Error::corrupt("instance", error))?;
        self.cost.count_instance(id, stored.size());
        run.buffers = run.state.spilled();
        self.facts.patterns.restore(id, &mut run.state)?;
        self.runs.insert(id, run);
        if let Some(cause) = self.facts.stalled.get(&id) {
            self.apply(id, stall(cause))?.ok();
        }
        Ok(true)
    }

    pub(super) fn version_of(&self, instance: &InstanceSummary) -> Result<&'a Arc<Version>> {
        let InstanceSummary { id, process, version, .. } = instance;
        self.view.catalog.version(process, *version).ok_or_else(|| {
            ErrorKind::Internal
                .because(format!("the instance {id} runs version {version} of {process}, which is not loaded"))
        })
    }

    /// When its next timer can first fire. A deadline may have passed long before the instance began, and that is not
    /// Baton's lateness.
    pub(super) fn first_chance(&self, id: InstanceId, state: &State) -> Option<Timestamp> {
        let stored = self.facts.instances.get(&id).and_then(Option::as_ref);
        Some(state.wake_at()?.max(stored.map_or(self.view.now, |stored| stored.summary.started_at)))
    }

    /// Of an instance that is open.
    pub(super) fn run(&mut self, id: InstanceId) -> &mut Run {
        self.runs.get_mut(&id).expect("the instance has been opened")
    }

    pub(super) fn start(
        &mut self,
        version: &Arc<Version>,
        delivery: Delivery,
        exclusive_key: Option<KeyId>,
        was_parked: bool,
    ) -> Result<InstanceId> {
        let id = self.facts.given_ids.get(&delivery.message.id).copied().unwrap_or_else(|| InstanceId(self.new_id()));
        self.changes.outbox.observed.taken(&delivery.channel, version);
        let traced = self.trace_message(&version.process.name, None, &delivery);
        let mut effects = Effects::default();
        let ids = search_ids(&delivery.message);
        self.cause_at = delivery.message.timestamp;
        let reply_to = delivery.message.call.and(delivery.message.fields.reply_to.as_ref());
        let parent = reply_to.and_then(ReplyAddress::of).map(|address| address.instance);
        let limits = match was_parked && self.cost.is_spent() {
            true => self.cost.with_activities(0),
            false => self.cost.limits(&version.process.name, true),
        };
        let began = effort::Reading::take();
        let state =
            self.interpret(id, version, limits, |context| baton_interpreter::start(delivery, context, &mut effects))?;
        if let Some(exclusive_key) = exclusive_key {
            self.keys.set_owner(exclusive_key, Some(id));
        }
        self.runs.insert(id, Run { effects, parent, ..Run::new(version.clone(), state, exclusive_key) });
        self.count_step(id, limits, began);
        self.note_taken(id, ids);
        self.finish_trace(id, traced);
        self.after_step(id);
        Ok(id)
    }

    pub(super) fn apply(&mut self, id: InstanceId, event: Event) -> Result<Result<(), Rejection>> {
        let mut run = self.runs.remove(&id).expect("the instance has been opened");
        let limits = match run.must_finish {
            true => self.view.config.limits,
            false => self.cost.limits(&run.version.process.name, !run.state.is_busy()),
        };
        let Run { version, state, effects, .. } = &mut run;
        let traced = self.trace_event(&version.process.name, state, &event);
        self.cause_at = if let Event::Message(delivery) = &event { delivery.message.timestamp } else { self.view.now };
        if matches!(event, Event::Tick { due_by } if state.wake_at().is_some_and(|due| due <= due_by)) {
            let lag = self.first_chance(id, state).map(|chance| self.view.now.since(chance));
            self.changes.outbox.notes.timer_lags.extend(lag);
        }
        let ids = match &event {
            Event::Message(delivery) | Event::Redirected(delivery, _) => Some(search_ids(&delivery.message)),
            _ => None,
        };
        let began = effort::Reading::take();
        let outcome =
            self.interpret(id, version, limits, |context| baton_interpreter::apply(state, event, context, effects))?;
        self.runs.insert(id, run);
        if outcome.is_ok() {
            self.count_step(id, limits, began);
            ids.into_iter().for_each(|ids| self.note_taken(id, ids));
            self.finish_trace(id, traced);
            self.after_step(id);
        }
        Ok(outcome)
    }

    fn count_step(&mut self, id: InstanceId, limits: Limits, began: effort::Reading) {
        let (Some(run), effort) = (self.runs.get_mut(&id), began.units_since()) else { return };
        self.cost.count_step(&run.version.process.name, limits, effort, run.state.is_busy());
        run.has_had_whole_step = limits == self.view.config.limits;
        if effort >= MAY_GROW && !std::mem::replace(&mut run.is_weighed, true) {
            self.grown.push(id);
        }
    }

    /// Counts what their state and history would take to store. That costs about as much as storing them.
    pub(super) fn weigh_grown(&mut self) {
        for id in std::mem::take(&mut self.grown) {
            let Run { state, effects, .. } = self.run(id);
            let (state, history) = (state.encode(), history::encode(&effects.history));
            let large = BTreeMap::from_iter(state.large.iter().chain(&history.large).map(|one| (one.digest(), one)));
            let large: usize = large.values().map(|value| value.stored().1.len()).sum();
            self.cost.count_instance(id, state.blob.len() + history.blob.len() + large);
        }
    }

    /// The row of history names the turn's first message, which costs far less than a row of the search index.
    fn note_taken(&mut self, id: InstanceId, (message, correlation): (MessageId, Option<String>)) {
        let is_first = *self.run(id).first_message.get_or_insert(message) == message;
        let others = (!is_first).then(|| search_id(&message.to_string())).into_iter().chain(correlation);
        self.changes.steps.searchable.extend(others.map(|text| (text, id)));
    }

    pub(super) fn interpret<T>(
        &mut self,
        id: InstanceId,
        version: &Version,
        limits: Limits,
        step: impl FnOnce(&mut Context) -> T,
    ) -> Result<T> {
        let process = &version.process;
        let mut unread = BTreeSet::new();
        let mut position = |key: &SetKey| {
            let key = KeyId::correlation(&process.name, key);
            let newer = self.changes.patterns.positions.get(&key).map(|(position, _)| position.clone());
            newer.or_else(|| self.facts.patterns.position(key, &mut unread))
        };
        let mut key_owner = |key: &SetKey| {
            let owner = self.keys.holder(KeyId::correlation(&process.name, key), self.view.now);
            if owner.is_none() {
                // Here, because a key may come and go within one step.
                self.changes.steps.searchable.extend(key.key.0.iter().map(|part| (search_text(part), id)));
            }
            owner
        };
        let now = self.view.now;
        let mut context = Context {
            process,
            instance: id,
            version: version.number,
            now,
            limits,
            settings: &self.view.settings.values,
            conceal: &|id| self.view.signer.conceal(id),
            key_owner: &mut key_owner,
            position: &mut position,
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| step(&mut context)));
        self.keys.needs.patterns.positions.extend(unread);
        outcome.map_err(|panic| {
            let error = Error::from_panic(&*panic);
            // The turn is decided again with this instance as an incident, so its messages wait and none is lost.
            if self.facts.instances.contains_key(&id) && !self.facts.stalled.contains_key(&id) {
                self.keys.needs.stall = Some((id, error.clone()));
            }
            error
        })
    }
}
