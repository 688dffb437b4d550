//! Gathers what a transaction sends, counts and wants to announce, and decides where each message goes.

use std::{collections::HashSet, sync::Arc};

use baton_core::{
    Address, CounterDeltas, Envelope, InternalMessage, JournalEntry, Lane, MessageState, NewEntry, NewMessage, Party,
    QueueName, ReplyAddress, Signal, envelope::DEAD_LETTER_PROPERTIES,
};
use baton_interpreter::Outcome;
use baton_model::{Destination, InstanceId, Message, MessageId, Property, Timestamp, process::LogLevel};

use crate::{notes::Notes, observations::Observations, view::View};

pub struct LogLine {
    pub level: LogLevel,
    pub process: Arc<str>,
    pub instance: InstanceId,
    pub text: String,
    pub trace_id: Option<String>,
}

pub struct Outbox {
    view: View,
    pub messages: Vec<NewMessage>,
    pub internal: Vec<(InternalMessage, Option<Timestamp>)>,
    pub journal: Vec<NewEntry>,
    pub deltas: CounterDeltas,
    pub observed: Observations,
    pub notes: Notes,
    pub signals: HashSet<Signal>,
    pub logs: Vec<LogLine>,
    /// Work that this transaction leaves, and when it falls due.
    pub due: Vec<(Lane, Timestamp)>,
}

impl Outbox {
    pub fn new(view: View) -> Self {
        Self {
            view,
            messages: Vec::new(),
            internal: Vec::new(),
            journal: Vec::new(),
            deltas: CounterDeltas::default(),
            observed: Observations::default(),
            notes: Notes::default(),
            signals: HashSet::new(),
            logs: Vec::new(),
            due: Vec::new(),
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.messages.extend(other.messages);
        self.internal.extend(other.internal);
        self.journal.extend(other.journal);
        self.deltas.absorb(other.deltas);
        self.observed.absorb(other.observed);
        self.notes.absorb(other.notes);
        self.signals.extend(other.signals);
        self.logs.extend(other.logs);
        other.due.into_iter().for_each(|(lane, at)| self.schedule(lane, at));
    }

    pub fn schedule(&mut self, lane: Lane, at: Timestamp) {
        match self.due.iter_mut().find(|(known, _)| *known == lane) {
            Some((_, earliest)) => *earliest = at.min(*earliest),
            None => self.due.push((lane, at)),
        }
    }

    /// Says whether it was published to a topic and nobody wanted it.
    pub fn send(&mut self, to: &Destination, message: Message, not_before: Option<Timestamp>) -> bool {
        if let Some(ReplyAddress { instance, call }) = ReplyAddress::of(to) {
            let outcome = Outcome::Answered(ReplyAddress::response(message));
            self.send_internal(InternalMessage::Answer { instance, call, outcome }, not_before);
            return false;
        }
        let queues = self.view.topology.queues_for(to, &message);
        let (mut envelope, mut is_unrouted) = (Envelope::new(message), false);
        match to {
            Destination::Topic(topic) => {
                envelope.topic = Some(topic.clone());
                let processes = self.view.catalog.subscribers(topic, &envelope.message);
                self.deltas.published(topic, queues.len() + processes.len());
                is_unrouted = queues.is_empty() && processes.is_empty();
                let takers =
                    processes.iter().cloned().map(Party::Process).chain(queues.iter().filter_map(Party::queue));
                takers.for_each(|taker| self.observed.route(Party::of(to), Some(taker), 1));
                for process in processes {
                    self.hand_to(Address::Topic { process, topic: topic.clone() }, envelope.clone(), not_before);
                }
            }
            Destination::TemporaryTopic(_) if queues.is_empty() => self.deltas.discarded(1),
            _ => {}
        }
        for queue in queues {
            self.enqueue(queue, envelope.clone(), not_before);
        }
        is_unrouted
    }

    /// Sends a message to where processes will find it: their queue, or else the internal messages.
    pub fn hand_to(&mut self, address: Address, envelope: Envelope, not_before: Option<Timestamp>) {
        match address {
            Address::Queue(name) => self.enqueue(QueueName::from_stored(&name), envelope, not_before),
            address => {
                self.send_internal(InternalMessage::Message { address, envelope: Box::new(envelope) }, not_before)
            }
        }
    }

    pub fn send_internal(&mut self, mut internal: InternalMessage, not_before: Option<Timestamp>) {
        let ready_at = not_before.unwrap_or(self.view.now);
        if let InternalMessage::Message { envelope, .. } = &mut internal {
            envelope.arrive(ready_at);
        }
        self.schedule(Lane::Internal, ready_at);
        self.internal.push((internal, not_before));
    }

    pub fn enqueue(&mut self, queue: QueueName, mut envelope: Envelope, hidden_until: Option<Timestamp>) {
        let default_expiry = self.view.topology.policy(&queue).ttl.map(|ttl| self.view.now.plus(ttl));
        envelope.message.expires_at = envelope.message.expires_at.or(default_expiry);
        envelope.arrive(hidden_until.unwrap_or(self.view.now));
        if let Some(at) = hidden_until.into_iter().chain(envelope.message.expires_at).min() {
            self.schedule(Lane::Sweep, at);
        }
        self.messages.push(NewMessage { queue, envelope, hidden_until });
    }

    /// The message goes whole, and no longer expires.
    pub fn dead_letter(&mut self, origin: Address, mut envelope: Envelope, reason: &str) {
        let damage = envelope.damage.take();
        let (message, reason) = (&mut envelope.message, damage.as_deref().unwrap_or(reason));
        let values = [
            Property::String(reason.to_owned()),
            Property::String(origin.to_string()),
            Property::Integer(message.delivery_count.into()),
        ];
        message.fields.properties.extend(DEAD_LETTER_PROPERTIES.map(String::from).into_iter().zip(values));
        (message.expires_at, message.call) = (None, None);
        let queue = QueueName::dead_letters_of(&origin);
        tracing::debug!(%queue, id = %message.id, reason, "Dead letter");
        self.observed.route(Some(Party::at(&origin)), Party::queue(&queue), 1);
        envelope.origin = Some(origin);
        self.enqueue(queue, envelope, None);
    }

    /// Keeps a copy of a message that is leaving its queue, if the queue's policy asks for that.
    pub fn journal(&mut self, queue: &QueueName, envelope: &Envelope, expired: bool) {
        if let Some(retention) = self.view.topology.policy(queue).journal {
            let entry = JournalEntry { envelope: envelope.clone(), at: self.view.now, expired };
            self.journal.push(NewEntry { queue: queue.clone(), entry, keep_until: self.view.now.plus(retention) });
        }
    }

    /// Takes out requests of calls. `is_unwanted` gets the call's key, and the queue or else the process that one is for.
    pub fn drop_requests(&mut self, is_unwanted: impl Fn(MessageId, Option<&str>, Option<&str>) -> bool) {
        self.messages.retain(|NewMessage { queue, envelope, .. }| {
            envelope.message.call_key().is_none_or(|call| !is_unwanted(call, Some(queue.as_str()), None))
        });
        self.internal.retain(|(internal, _)| match (internal, internal.call_key()) {
            (InternalMessage::Message { address, .. }, Some(call)) => {
                !is_unwanted(call, None, address.process().map(|it| &**it))
            }
            _ => true,
        });
    }

    /// Accounts for a waiting message that has expired. The caller removes its row.
    pub fn expire(&mut self, queue: &QueueName, envelope: Envelope) {
        if queue.is_temporary() {
            self.deltas.discarded(1);
            return self.deltas.moved(queue, MessageState::Waiting, MessageState::Removed, 1);
        }
        self.journal(queue, &envelope, true);
        self.deltas.moved(queue, MessageState::Waiting, MessageState::DeadLettered, 1);
        self.dead_letter(queue.address(), envelope, EXPIRED);
    }
}

pub(crate) const EXPIRED: &str = "it expired: its time to live ran out before anything took it";
