//! Wake-ups. They only make things prompt: every waiter also looks now and then, or housekeeping does for it.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use baton_core::{Lane, QueueName, Signal, locked};
use tokio::sync::{Notify, watch};

use super::{definitions::Definitions, lanes::LaneScheduler, lines::Lines};
use crate::telemetry::Telemetry;

pub struct Wakeups {
    definitions: Arc<Definitions>,
    telemetry: Arc<Telemetry>,
    pub lanes: LaneScheduler,
    pub lines: Lines,

    /// Has housekeeping look at once.
    pub poll_now: Notify,
    watched: Mutex<HashMap<Signal, watch::Sender<()>>>,
    /// A lone node spares the database its notifications.
    pub has_peers: AtomicBool,
    pub(super) outgoing: Mutex<HashSet<Signal>>,
    pub(super) has_outgoing: Notify,
}

/// Made before looking, so that a signal between the look and the wait is not missed.
pub struct Watch<'a> {
    wakeups: &'a Wakeups,
    signal: Signal,
    receiver: Option<watch::Receiver<()>>,
}

impl Watch<'_> {
    pub async fn signalled(&mut self) {
        if let Some(receiver) = &mut self.receiver {
            receiver.changed().await.ok();
        }
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        let mut watched = locked(&self.wakeups.watched);
        self.receiver = None;
        if watched.get(&self.signal).is_some_and(watch::Sender::is_closed) {
            watched.remove(&self.signal);
        }
    }
}

impl Wakeups {
    pub fn new(definitions: Arc<Definitions>, telemetry: Arc<Telemetry>) -> Self {
        let (lanes, lines, poll_now, watched, has_peers, outgoing, has_outgoing) = Default::default();
        Self { definitions, telemetry, lanes, lines, poll_now, watched, has_peers, outgoing, has_outgoing }
    }

    pub fn watch(&self, signal: Signal) -> Watch<'_> {
        let receiver = locked(&self.watched).entry(signal.clone()).or_default().subscribe();
        Watch { wakeups: self, signal, receiver: Some(receiver) }
    }

    pub fn watchers(&self, signal: &Signal) -> usize {
        locked(&self.watched).get(signal).map_or(0, watch::Sender::receiver_count)
    }

    /// Each with the number of its watchers.
    pub fn watched_queues(&self) -> HashMap<QueueName, usize> {
        let watched = locked(&self.watched);
        let queues = watched.iter().filter_map(|(signal, sender)| match signal {
            Signal::Queue(queue) => Some((queue.clone(), sender.receiver_count())),
            _ => None,
        });
        queues.collect()
    }

    pub fn wake(&self, signal: &Signal) {
        if let Some(sender) = locked(&self.watched).get(signal) {
            sender.send_replace(());
        }
    }

    pub fn pass_on(&self, signal: Signal) {
        if self.has_peers.load(Ordering::Relaxed) {
            self.send(signal);
        }
    }

    pub(super) fn send(&self, signal: Signal) {
        locked(&self.outgoing).insert(signal);
        self.has_outgoing.notify_one();
    }

    /// Wakes whoever waits for it, here and on other nodes.
    pub fn signal(&self, signal: Signal) {
        self.react(&signal);
        self.pass_on(signal);
    }

    /// Wakes whoever waits for it here.
    pub fn react(&self, signal: &Signal) {
        match signal {
            Signal::Queue(queue) if self.definitions.catalog().listens_to(queue.as_str()) => {
                self.lanes.schedule(Lane::Queue(queue.clone()), Duration::ZERO);
            }

            Signal::Changed => self.poll_now.notify_one(),
            Signal::Changes(changes) => self.telemetry.changes.tell_here(*changes),
            Signal::Queue(_) | Signal::Reply(_) | Signal::Tokens | Signal::Calls(_) | Signal::Temporaries => {}
        }
        self.wake(signal);
    }
}
