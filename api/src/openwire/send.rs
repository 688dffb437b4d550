//! Producers, and each of their messages as a send to its destinations.

use std::collections::{BTreeSet, HashMap};

use baton_model::Destination;
use baton_openwire_codec::{
    Command, Frame, MessageHead, Name, ObjectId, ProducerId, TransactionId, Version,
    command::{Message, MessageType, ProducerAck, ProducerInfo},
    message::{self, OVERHEAD_BYTES},
};
use baton_runtime::memory::SMALL_BYTES;
use tokio::task::block_in_place;

use super::{
    reader::{Content, Incoming},
    refusal::{Class, Refusal, Result},
    transaction::Transactions,
};
use crate::broker::{Connection, Sequence, Step};

const MAX_WINDOWS: usize = 100_000;
/// A large body is in memory this many times while it is stored.
const COPIES: usize = 3;

pub struct Producers {
    max_body_bytes: usize,
    /// The client sends again what has had no answer when it loses its socket.
    may_repeat: bool,
    /// The session and number of those that wait when too much is unconfirmed.
    windowed: BTreeSet<(i64, i64)>,
    /// What each of their unconfirmed frames takes of the window.
    owed: HashMap<i32, ProducerAck>,
}

/// What is known even of a message that cannot be decoded.
struct Head<'a> {
    id: i32,
    wants_response: bool,
    producer: Option<&'a ProducerId>,
    transaction: Option<&'a TransactionId>,
}

impl Producers {
    pub fn new(max_body_bytes: usize, may_repeat: bool) -> Self {
        Self { max_body_bytes, may_repeat, windowed: BTreeSet::new(), owed: HashMap::new() }
    }

    /// Its rights are checked here too, since its sends may be asynchronous.
    pub fn add(&mut self, connection: &Connection, info: &ProducerInfo) -> Result<()> {
        for to in info.destination.as_ref().map(Name::targets).transpose()?.unwrap_or_default() {
            connection.may_send(&to)?;
        }
        if info.window > 0 {
            if self.windowed.len() >= MAX_WINDOWS {
                return Err(Class::Resources.because(format!("expected at most {MAX_WINDOWS} producers; close some")));
            }
            self.windowed.insert((info.id.session, info.id.value));
        }
        Ok(())
    }

    /// After a failover. What the producer had under way on its last socket would otherwise fill its window for ever.
    pub fn reopen_window(&mut self, frame: i32, info: &ProducerInfo) {
        if info.window > 0 {
            self.owed.insert(frame, ProducerAck { producer: info.id.clone(), size: info.window });
        }
    }

    pub fn remove(&mut self, id: &ObjectId) {
        let closed = match id {
            ObjectId::Producer(id) => (id.session, id.value)..=(id.session, id.value),
            ObjectId::Session(id) => (id.value, i64::MIN)..=(id.value, i64::MAX),
            ObjectId::Connection(_) | ObjectId::Consumer(_) => return,
        };
        self.windowed.extract_if(closed, |_| true).for_each(drop);
    }

    /// For a frame that has been stored or refused.
    pub fn give_back(&mut self, frame: i32) -> Option<ProducerAck> {
        self.owed.remove(&frame)
    }

    pub async fn send(
        &mut self,
        connection: &mut Connection,
        transactions: &mut Transactions,
        incoming: &Incoming,
        version: Version,
    ) -> Result<Step> {
        let long;
        let (head, decoded) = match &incoming.content {
            Content::Decoded(frame) => (Head::of_frame(frame), Ok(frame)),
            Content::Refused(head, cause) => (Head::of(head), Err(cause)),
            Content::Long(head, payload) => {
                long = Frame::decode(payload, version);
                (Head::of(head), long.as_ref())
            }
        };
        let sent = decoded.map_err(|cause| Refusal::from(cause.clone())).and_then(message_of);
        if let Some(producer) = head.producer.filter(|id| self.windowed.contains(&(id.session, id.value)))
            && !head.wants_response
        {
            let size = sent.as_ref().map_or(incoming.length + OVERHEAD_BYTES, |(_, message)| message.size());
            self.owed.insert(head.id, ProducerAck { producer: producer.clone(), size: size as i32 });
        }
        let transaction = transactions.join(head.transaction, head.producer.map(|producer| producer.session))?;
        let outcome = match sent {
            Ok(sent) => {
                self.post(connection, sent, (head.wants_response, incoming.length), transaction.as_deref()).await
            }
            Err(refusal) => Err(refusal),
        };
        match (outcome, transaction) {
            (Err(refusal), Some(name)) if refusal.class != Class::Protocol => {
                connection.doom(&name, &*refusal.cause);
                // The commit will say why it fails.
                let class = if refusal.ends_connection() { Class::Resources } else { refusal.class };
                if head.wants_response { Err(Refusal { class, ..refusal }) } else { Ok(Step::default()) }
            }
            (outcome, _) => outcome,
        }
    }

    async fn post(
        &self,
        connection: &mut Connection,
        (kind, sent): (MessageType, &Message),
        (is_awaited, frame_bytes): (bool, usize),
        transaction: Option<&str>,
    ) -> Result<Step> {
        let targets = sent.destination.targets()?;
        for to in &targets {
            let is_temporary = matches!(to, Destination::TemporaryQueue(_) | Destination::TemporaryTopic(_));
            if is_awaited && is_temporary && !connection.exists(to).await? {
                return Err(Class::Destination.because(format!("{to} has been deleted, or its connection has closed")));
            }
        }
        let convert = || message::outgoing(kind, sent, self.max_body_bytes);
        let outgoing = if sent.is_quick() { convert() } else { block_in_place(convert) }?;
        let body_bytes = outgoing.body.stored().1.len();
        let bytes = OVERHEAD_BYTES + frame_bytes.max(body_bytes);
        let copies = std::iter::repeat_n(outgoing, targets.len());
        let sends = targets.into_iter().zip(copies).collect();
        if transaction.is_some() {
            return Ok(connection.send(sends, bytes, transaction)?);
        }
        let step = match u64::try_from(sent.id.sequence).ok().filter(|_| self.may_repeat) {
            Some(number) => {
                connection.send_once(sends, bytes, Sequence { producer: &sent.id.producer.to_string(), number })?
            }
            None => connection.send(sends, bytes, None)?,
        };
        if body_bytes <= SMALL_BYTES.max(2 * frame_bytes) {
            return Ok(step);
        }
        // It has grown far beyond what its frame was counted as. A long frame may have a share already, and cannot
        // wait.
        let (large, weight) = (&connection.budget().large, COPIES * body_bytes);
        let is_short = frame_bytes <= SMALL_BYTES;
        Ok(step.with_heavy_body(if is_short { large.take(weight).await } else { large.take_anyway(weight) }))
    }
}

fn message_of(frame: &Frame) -> Result<(MessageType, &Message)> {
    match &frame.command {
        Command::Message(kind, message) => Ok((*kind, message)),
        other => Err(Class::Protocol.because(format!("expected a message, found {}", other.name()))),
    }
}

impl<'a> Head<'a> {
    fn of(head: &'a MessageHead) -> Self {
        let (producer, transaction) = (head.producer.as_ref(), head.transaction.as_ref());
        Self { id: head.id, wants_response: head.wants_response, producer, transaction }
    }

    fn of_frame(frame: &'a Frame) -> Self {
        let message = message_of(frame).ok().map(|(_, message)| message);
        let producer = message.and_then(|message| message.producer.as_ref());
        let transaction = message.and_then(|message| message.transaction.as_ref());
        Self { id: frame.id, wants_response: frame.wants_response, producer, transaction }
    }
}
