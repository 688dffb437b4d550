//! Wake-ups. They only make things prompt: every waiter also looks now and then, or housekeeping does for it.
//!
//! On one node they pass through memory. Other nodes get them by `NOTIFY`, gathered and sent after the commit.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use baton_model::MessageId;
use tokio::{
    sync::{Notify, watch},
    time::sleep,
};

use crate::{
    broker::QueueName,
    insight::ChangeSet,
    locked,
    node::Node,
    store::{self, listener::Listener, server::Server},
};

/// The least time between two `NOTIFY`s from one node.
const COALESCE: Duration = Duration::from_millis(5);
const AFTER_FAILURE: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Signal {
    /// It may have a message for a consumer.
    Queue(QueueName),
    Reply(MessageId),
    /// Calls are waiting to be made. The node that stored them makes them, so this stays local.
    Calls,
    /// Files are waiting to be written, by whichever node has their folder.
    Writes,
    /// The processes, the schedules, the jobs or the nodes have changed.
    Changed,
    /// The tokens have changed. The transaction that changes them tells every node itself.
    Tokens,
    /// For clients that follow what happens.
    News(ChangeSet),
}

impl Signal {
    fn to_text(&self) -> Option<String> {
        match self {
            Self::Queue(queue) => Some(format!("queue {queue}")),
            Self::Reply(message) => Some(format!("reply {message}")),
            Self::Changed => Some("changed ".to_owned()),
            Self::News(changes) => Some(format!("news {}", changes.0)),
            Self::Writes => Some("writes ".to_owned()),
            Self::Calls | Self::Tokens => None,
        }
    }

    fn from_text(text: &str) -> Option<Self> {
        match text.split_once(' ')? {
            ("queue", name) => Some(Self::Queue(QueueName::from_stored(name))),
            ("reply", message) => message.parse().ok().map(Self::Reply),
            ("writes", _) => Some(Self::Writes),
            ("tokens", _) => Some(Self::Tokens),
            ("changed", _) => Some(Self::Changed),
            ("news", bits) => bits.parse().ok().map(|bits| Self::News(ChangeSet(bits))),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Signals {
    watched: Mutex<HashMap<Signal, watch::Sender<()>>>,
    /// A lone node spares the database its notifications.
    pub has_peers: AtomicBool,
    outgoing: Mutex<HashSet<Signal>>,
    has_outgoing: Notify,
}

/// Made before looking, so that a signal between the look and the wait is not missed.
pub struct Watch<'a> {
    signals: &'a Signals,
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
        let mut watched = locked(&self.signals.watched);
        self.receiver = None;
        if watched.get(&self.signal).is_some_and(watch::Sender::is_closed) {
            watched.remove(&self.signal);
        }
    }
}

impl Signals {
    pub fn watch(&self, signal: Signal) -> Watch<'_> {
        let receiver = locked(&self.watched).entry(signal.clone()).or_default().subscribe();
        Watch { signals: self, signal, receiver: Some(receiver) }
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

    fn send(&self, signal: Signal) {
        locked(&self.outgoing).insert(signal);
        self.has_outgoing.notify_one();
    }
}

pub async fn tell_others(node: Arc<Node>) {
    let health = node.health("notifying", "");
    node.signals.pass_on(Signal::Changed);
    loop {
        node.signals.has_outgoing.notified().await;
        let signals = std::mem::take(&mut *locked(&node.signals.outgoing));
        let texts = signals.iter().filter_map(Signal::to_text);
        let payloads: Vec<String> = texts.map(|text| format!("{} {text}", node.id)).collect();
        if !payloads.is_empty() {
            let sent = async { store::nodes::notify(&mut *node.background_connection().await?, &payloads).await };
            let sent = sent.await;
            let pause = if sent.is_ok() { COALESCE } else { AFTER_FAILURE };
            if health.note(sent).is_none() {
                // So that this task tries again, and the others then look for what they have missed.
                node.signals.send(Signal::Changed);
            }
            sleep(pause).await;
        }
    }
}

pub async fn hear_others(node: Arc<Node>, server: Arc<Server>) {
    let (health, own) = (node.health("listening", ""), node.id.to_string());
    for attempt in 0_u64.. {
        if let Some(mut listener) = health.note(Listener::open(&server).await) {
            if attempt > 0 {
                // Notifications may have been lost meanwhile.
                node.poll_now.notify_one();
                node.react(&Signal::News(ChangeSet::ALL));
            }
            while let Some(payload) = health.note(listener.next().await) {
                if let Some((_, text)) = payload.split_once(' ').filter(|(sender, _)| *sender != own) {
                    node.signals.has_peers.store(true, Ordering::Relaxed);
                    Signal::from_text(text).inspect(|signal| node.react(signal));
                }
            }
        }
        sleep(AFTER_FAILURE).await;
    }
}
