//! One consumer: how many messages its client has room for, and the frames that bring them.
//!
//! A composite or wildcard destination has a subscription for each of its parts. They share the consumer's prefetch and
//! one order of deliveries, which is why a chunk is numbered and queued under the consumer's lock.

use std::{
    collections::HashSet,
    hash::BuildHasher,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use baton_model::{
    Destination,
    jms::{Entry, QUICK_BYTES},
};
use baton_openwire_codec::{
    Command, ConsumerId, Frame, Name,
    command::{ConsumerInfo, MessageDispatch},
    message::{self, DELIVERY_COUNT},
};
use baton_runtime::{Envelope, clock, memory::Budget};
use tokio::{
    sync::oneshot,
    task::{AbortHandle, block_in_place},
    time::sleep,
};

use super::{
    advisory::Advisories,
    dispatched::{Delivery, Dispatched, Number, identity},
    output::Output,
};
use crate::{
    broker::{Flow, MAX_CREDIT, Sink, Tag},
    wire::{Chunk, Room},
};

/// Beyond this many, a consumer forgets which groups it has had.
const MAX_GROUPS: usize = 10_000;

/// What all the consumers of a connection share.
pub struct Shared {
    pub output: Output,
    pub advisories: Advisories,
    last_number: AtomicI64,
}

impl Shared {
    pub fn new(output: Output, advisories: Advisories) -> Self {
        let micros = clock::since_1970().as_micros();
        Self { output, advisories, last_number: AtomicI64::new(micros as Number) }
    }
}

pub struct Consumer {
    id: ConsumerId,
    pub is_browser: bool,
    shared: Arc<Shared>,
    budget: Arc<Budget>,
    state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    pub dispatched: Dispatched,
    prefetch: usize,
    parts: Vec<Part>,
    /// Nothing is written until all its first parts are there.
    is_started: bool,
    /// A consumer without prefetch waits for one message.
    is_pulling: bool,
    pull_timer: Option<AbortHandle>,
    /// Hashes of the groups that it has had messages of.
    groups: HashSet<u64>,
}

#[derive(Default)]
struct Part {
    flow: Flow,
    allowed: u64,
    is_draining: bool,
    is_browsed: bool,
}

impl State {
    /// Lets through as many messages as the client has room for.
    pub fn open_window(&mut self) {
        let room = match self.prefetch {
            _ if !self.is_started => 0,
            0 => self.is_pulling.into(),
            prefetch => prefetch.saturating_sub(self.dispatched.prefetched()),
        };
        // A large window opens in steps, so that messages are fetched in batches.
        let step = self.prefetch as u64 / 8;
        for part in self.parts.iter_mut().filter(|part| !part.is_draining) {
            let allowed = part.flow.used() + room as u64;
            if !(part.allowed..=part.allowed + step).contains(&allowed) {
                part.allowed = allowed;
                part.flow.allow(allowed);
            }
        }
    }

    fn set_pulling(&mut self, is_pulling: bool) {
        self.is_pulling = is_pulling;
        self.pull_timer.take().inspect(|timer| timer.abort());
        for part in self.parts.iter_mut().filter(|part| part.is_draining) {
            part.is_draining = false;
            part.flow.allow(part.allowed);
        }
    }

    fn is_first_of(&mut self, group: &str) -> bool {
        if self.groups.len() >= MAX_GROUPS {
            self.groups.clear();
        }
        self.groups.insert(self.groups.hasher().hash_one(group))
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.set_pulling(false);
    }
}

impl Consumer {
    pub fn new(info: &ConsumerInfo, shared: Arc<Shared>, budget: Arc<Budget>) -> Arc<Self> {
        let state = Mutex::default();
        let consumer = Self { id: info.id.clone(), is_browser: info.is_browser, shared, budget, state };
        consumer.set_prefetch(info.prefetch);
        Arc::new(consumer)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What one more subscription needs.
    pub fn add_part(self: &Arc<Self>, source: Destination) -> (Flow, Messages) {
        let (mut state, flow) = (self.state(), Flow::default());
        state.parts.push(Part { flow: flow.clone(), ..Part::default() });
        state.open_window();
        (flow, Messages { consumer: self.clone(), part: state.parts.len() - 1, source })
    }

    pub async fn start(&self) {
        let is_browsed = {
            let mut state = self.state();
            state.is_started = true;
            state.open_window();
            state.parts.iter().all(|part| part.is_browsed)
        };
        self.shared.output.send((self.is_browser && is_browsed).then(|| self.nothing())).await;
    }

    pub fn set_prefetch(&self, prefetch: i32) {
        let mut state = self.state();
        // A browser takes the answer to an empty pull for its end, so it is never left to pull.
        state.prefetch = usize::try_from(prefetch).unwrap_or(0).clamp(self.is_browser.into(), MAX_CREDIT);
        state.set_pulling(false);
        state.open_window();
    }

    /// Asks for one message within so many milliseconds, where 0 is for ever and less is at once.
    pub fn pull(self: &Arc<Self>, timeout: i64) {
        let mut state = self.state();
        if state.prefetch > 0 {
            return;
        }
        state.set_pulling(true);
        state.open_window();
        if timeout != 0 {
            let consumer = Arc::downgrade(self);
            let timer = tokio::spawn(async move {
                if let Ok(millis) = u64::try_from(timeout) {
                    sleep(Duration::from_millis(millis)).await;
                }
                let Some(consumer) = consumer.upgrade() else { return };
                consumer.end_pull().await;
            });
            state.pull_timer = Some(timer.abort_handle());
        }
    }

    /// The pull gets what is there now, or else nothing.
    async fn end_pull(&self) {
        let Some(room) = self.shared.output.writer.room().await else { return };
        let mut state = self.state();
        // A timer that has been replaced may have got this far.
        if state.pull_timer.as_ref().is_some_and(|timer| timer.id() == tokio::task::id()) {
            for part in &mut state.parts {
                part.is_draining = true;
                part.flow.drain();
            }
            self.answer_if_drained(&mut state, room);
        }
    }

    fn answer_if_drained(&self, state: &mut State, room: Room) {
        if state.parts.iter().all(|part| !part.is_draining) {
            state.set_pulling(false);
            let mut chunk = Chunk::default();
            self.shared.output.add(&mut chunk, self.nothing());
            room.send(chunk.into());
        }
    }

    /// Ends a pull or a browser.
    fn nothing(&self) -> Command {
        MessageDispatch { consumer: self.id.clone(), ..MessageDispatch::default() }.into()
    }
}

/// Writes the messages of one part.
pub struct Messages {
    consumer: Arc<Consumer>,
    part: usize,
    source: Destination,
}

impl Messages {
    fn dispatch(&self, state: &mut State, envelope: Envelope, tag: Tag, chunk: &mut Chunk) {
        let (Envelope { message, topic, origin, ready_at, .. }, shared) = (envelope, &self.consumer.shared);
        let destination = match (&self.source, topic) {
            (Destination::Topic(_), Some(topic)) => Name::from(&Destination::Topic(topic)),
            (source, _) => Name::from(source),
        };
        let mut id = message::identity(&message, ready_at);
        id.broker_sequence = shared.last_number.fetch_add(1, Ordering::Relaxed) + 1;
        let reply_to = message.fields.reply_to.as_ref().and_then(|to| shared.advisories.announce(to, chunk));
        state.dispatched.add(Delivery {
            number: id.broker_sequence,
            tag,
            identity: identity(&id),
            _reply_to: reply_to,
        });

        let redeliveries = i32::try_from(message.delivery_count.saturating_sub(1)).unwrap_or(i32::MAX);
        // The client works out the value, but lists the name only for a message that has come before.
        let count = (redeliveries == 0).then_some((DELIVERY_COUNT, Entry::Int(1)));
        let (kind, mut sent) = message::encode(message, destination.clone(), id, count);
        sent.redeliveries = redeliveries;
        sent.is_first_of_group = sent.group.as_ref().is_some_and(|group| state.is_first_of(group));
        let origin = origin.map(|origin| origin.to_string()).filter(|origin| origin.starts_with('/'));
        sent.original_destination = origin.and_then(|origin| origin.parse().ok()).as_ref().map(Name::from);
        let (consumer, message) = (self.consumer.id.clone(), Some(Frame::new(Command::Message(kind, Box::new(sent)))));
        shared.output.add(chunk, MessageDispatch { consumer, destination: Some(destination), message, redeliveries });
    }
}

impl Sink for Messages {
    type Room = Room;

    async fn room(&self) -> Option<Room> {
        self.consumer.shared.output.writer.room().await
    }

    fn write(
        &self,
        room: Room,
        messages: &mut (dyn Iterator<Item = (Envelope, Tag)> + Send),
        _: Option<oneshot::Sender<()>>,
    ) {
        let (mut state, mut chunk) = (self.consumer.state(), Chunk::default());
        while !chunk.is_full()
            && let Some((envelope, tag)) = messages.next()
        {
            match envelope.size() <= QUICK_BYTES {
                true => self.dispatch(&mut state, envelope, tag, &mut chunk),
                false => block_in_place(|| self.dispatch(&mut state, envelope, tag, &mut chunk)),
            }
            if state.is_pulling {
                state.set_pulling(false);
            }
        }
        state.open_window();
        room.send(chunk.within(&self.consumer.budget).into());
    }

    fn drained(&self, room: Room, _: u64) {
        let mut state = self.consumer.state();
        let Some(part) = state.parts.get_mut(self.part) else { return };
        if std::mem::take(&mut part.is_draining) {
            self.consumer.answer_if_drained(&mut state, room);
        } else {
            // It has used up what a later pull allowed.
            state.open_window();
        }
    }

    async fn end_browsing(&self) {
        let is_last = {
            let mut state = self.consumer.state();
            state.parts.get_mut(self.part).into_iter().for_each(|part| part.is_browsed = true);
            state.is_started && state.parts.iter().all(|part| part.is_browsed)
        };
        self.consumer.shared.output.send(is_last.then(|| self.consumer.nothing())).await;
    }
}
