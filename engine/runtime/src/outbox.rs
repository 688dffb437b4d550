//! Gathers what a transaction sends, counts and wants to announce, and decides where each message goes.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use baton_interpreter::Outcome;
use baton_model::{Destination, InstanceId, Message, MessageId, Property, Timestamp, process::LogLevel};

use crate::{
    Address, Envelope, Result,
    broker::{QueueName, ReplyAddress},
    envelope::{DEAD_LETTER_PROPERTIES, Mail},
    insight::{Observations, Party},
    lanes::Source,
    node::Node,
    signals::Signal,
    store::{
        self, Connection,
        counters::Tally,
        journal::{JournalEntry, NewEntry},
        messages::NewMessage,
    },
    telemetry::Notes,
    view::View,
};

pub struct LogLine {
    pub level: LogLevel,
    pub process: Arc<str>,
    pub instance: InstanceId,
    pub text: String,
    pub trace_id: Option<String>,
}

pub struct Outbox {
    view: View,
    messages: Vec<NewMessage>,
    mail: Vec<(Mail, Option<Timestamp>)>,
    journal: Vec<NewEntry>,
    pub tally: Tally,
    pub observed: Observations,
    pub notes: Notes,
    pub signals: HashSet<Signal>,
    pub logs: Vec<LogLine>,
    /// Work that this transaction leaves, and when it falls due.
    due: Vec<(Source, Timestamp)>,
}

impl Outbox {
    pub fn new(view: View) -> Self {
        Self {
            view,
            messages: Vec::new(),
            mail: Vec::new(),
            journal: Vec::new(),
            tally: Tally::default(),
            observed: Observations::default(),
            notes: Notes::default(),
            signals: HashSet::new(),
            logs: Vec::new(),
            due: Vec::new(),
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.messages.extend(other.messages);
        self.mail.extend(other.mail);
        self.journal.extend(other.journal);
        self.tally.absorb(other.tally);
        self.observed.absorb(other.observed);
        self.notes.absorb(other.notes);
        self.signals.extend(other.signals);
        self.logs.extend(other.logs);
        other.due.into_iter().for_each(|(source, at)| self.schedule(source, at));
    }

    pub fn schedule(&mut self, source: Source, at: Timestamp) {
        match self.due.iter_mut().find(|(known, _)| *known == source) {
            Some((_, earliest)) => *earliest = at.min(*earliest),
            None => self.due.push((source, at)),
        }
    }

    /// Says whether it was published to a topic and nobody wanted it.
    pub fn send(&mut self, to: &Destination, message: Message, not_before: Option<Timestamp>) -> bool {
        if let Some(ReplyAddress { instance, call }) = ReplyAddress::of(to) {
            let outcome = Outcome::Answered(ReplyAddress::response(message));
            self.mail(Mail::Answer { instance, call, outcome }, not_before);
            return false;
        }
        let queues = self.view.topology.queues_for(to, &message);
        let (mut envelope, mut is_unrouted) = (Envelope::new(message), false);
        match to {
            Destination::Topic(topic) => {
                envelope.topic = Some(topic.clone());
                let processes = self.view.catalog.subscribers(topic, &envelope.message);
                self.tally.published(topic, queues.len() + processes.len());
                is_unrouted = queues.is_empty() && processes.is_empty();
                let takers =
                    processes.iter().cloned().map(Party::Process).chain(queues.iter().filter_map(Party::queue));
                takers.for_each(|taker| self.observed.route(Party::of(to), Some(taker), 1));
                for process in processes {
                    self.hand_to(Address::Topic { process, topic: topic.clone() }, envelope.clone(), not_before);
                }
            }
            Destination::TemporaryTopic(_) if queues.is_empty() => self.tally.discarded(1),
            _ => {}
        }
        for queue in queues {
            self.enqueue(queue, envelope.clone(), not_before);
        }
        is_unrouted
    }

    /// Sends a message to where processes will find it.
    pub fn hand_to(&mut self, address: Address, envelope: Envelope, not_before: Option<Timestamp>) {
        match address {
            Address::Queue(name) => self.enqueue(QueueName::from_stored(&name), envelope, not_before),
            address => self.mail(Mail::Message { address, envelope: Box::new(envelope) }, not_before),
        }
    }

    pub fn mail(&mut self, mut mail: Mail, not_before: Option<Timestamp>) {
        let ready_at = not_before.unwrap_or(self.view.now);
        if let Mail::Message { envelope, .. } = &mut mail {
            envelope.arrive(ready_at);
        }
        self.schedule(Source::Mail, ready_at);
        self.mail.push((mail, not_before));
    }

    pub fn enqueue(&mut self, queue: QueueName, mut envelope: Envelope, hidden_until: Option<Timestamp>) {
        let default_expiry = self.view.topology.policy(&queue).ttl.map(|ttl| self.view.now.plus(ttl));
        envelope.message.expires_at = envelope.message.expires_at.or(default_expiry);
        envelope.arrive(hidden_until.unwrap_or(self.view.now));
        if let Some(at) = hidden_until.into_iter().chain(envelope.message.expires_at).min() {
            self.schedule(Source::Sweep, at);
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
        self.mail.retain(|(mail, _)| match (mail, mail.call_key()) {
            (Mail::Message { address, .. }, Some(call)) => !is_unwanted(call, None, address.process().map(|it| &**it)),
            _ => true,
        });
    }

    /// For the sandbox, which delivers them itself.
    pub fn into_sent(self) -> (Vec<NewMessage>, Vec<(Mail, Option<Timestamp>)>) {
        (self.messages, self.mail)
    }

    /// Writes the messages gathered so far.
    pub async fn flush(&mut self, db: &mut Connection) -> Result<()> {
        let mut messages = std::mem::take(&mut self.messages);
        self.discard_undeliverable(db, &mut messages).await?;
        for message in &messages {
            self.tally.entered(&message.queue);
            if message.hidden_until.is_none() {
                self.signals.insert(Signal::Queue(message.queue.clone()));
            }
        }
        store::messages::add(db, &messages).await?;
        store::mail::add(db, &std::mem::take(&mut self.mail), self.view.now).await?;
        store::journal::add(db, &std::mem::take(&mut self.journal)).await
    }

    async fn discard_undeliverable(&mut self, db: &mut Connection, messages: &mut Vec<NewMessage>) -> Result<()> {
        let queues = messages.iter().map(|message| &message.queue);
        let temporary: BTreeSet<&str> = queues.filter(|queue| queue.is_temporary()).map(QueueName::as_str).collect();
        if !temporary.is_empty() {
            let existing = store::nodes::pin_temporary_queues(db, &Vec::from_iter(temporary)).await?;
            let existing: HashSet<String> = existing.into_iter().collect();
            let before = messages.len();
            messages.retain(|message| !message.queue.is_temporary() || existing.contains(message.queue.as_str()));
            self.tally.discarded(before - messages.len());
        }
        Ok(())
    }

    /// Only after the commit.
    pub fn announce(self, node: &Node, now: Timestamp) {
        *crate::locked(&node.busy_at) = tokio::time::Instant::now();
        node.insight.record(self.observed, &self.tally, now);
        for (source, at) in self.due {
            node.agenda.schedule(source, at.since(now));
        }
        for signal in self.signals {
            node.signal(signal);
        }
        for LogLine { level, process, instance, text, trace_id } in self.logs {
            // As a quoted field, so that a process's text cannot pass for a line of the server's own.
            match level {
                LogLevel::Debug => tracing::debug!(target: "process", %process, %instance, text, trace_id),
                LogLevel::Info => tracing::info!(target: "process", %process, %instance, text, trace_id),
                LogLevel::Warn => tracing::warn!(target: "process", %process, %instance, text, trace_id),
                LogLevel::Error => tracing::error!(target: "process", %process, %instance, text, trace_id),
            }
        }
        node.telemetry.record(self.notes);
    }
}
