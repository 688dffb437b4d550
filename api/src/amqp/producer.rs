//! A link on which the client sends: to one destination, to whichever each message names, or to the coordinator.

use std::sync::Arc;

use baton_amqp_codec::{
    Condition, Terminus,
    address::{self, Kind},
    frame::Attach,
    message::{self, Incoming, MAX_HEAD_BYTES},
    reply::{self, Credit},
};
use baton_model::{Destination, Outgoing, jms::QUICK_BYTES};
use baton_runtime::clock::now;
use bytes::{Bytes, BytesMut};
use tokio::task::block_in_place;

use super::{command::Delivery, refusal::Result, session::Session};
use crate::broker::{Connection, Sequence, Step};

/// How many of a link's deliveries may wait for their commit.
const CREDIT: u32 = 1000;
/// What a section has besides its content.
const SECTION_BYTES: usize = 8;
/// About what a message takes in memory besides its payload.
const MESSAGE_BYTES: usize = 512;

pub fn max_message_bytes(max_body_bytes: usize) -> usize {
    max_body_bytes + SECTION_BYTES + MAX_HEAD_BYTES
}

pub struct Producer {
    pub session: Arc<Session>,
    pub handle: u32,
    /// `None` for the anonymous relay and the coordinator.
    to: Option<Destination>,
    /// Qpid JMS's id of the producer, with which its message ids begin.
    numbered_by: Option<String>,
    max_body_bytes: usize,
    /// The link's delivery count, of the deliveries that have been answered.
    count: u32,
    /// The count at which the client was last given credit.
    granted: u32,
    /// Baton has detached it, and the client has yet to do so.
    pub is_detached: bool,
}

impl Producer {
    pub async fn attach(
        connection: &mut Connection,
        session: &Arc<Session>,
        asked: &Attach,
        target: &Terminus,
        max_body_bytes: usize,
    ) -> Result<Self> {
        let to = target.address.as_deref().map(|to| address::destination(to, target.kind())).transpose()?;
        if let Some(to) = to.as_ref().filter(|_| !target.is_dynamic) {
            connection.may_send(to)?;
            check_exists(connection, to).await?;
        }
        let own_address = asked.source.as_ref().and_then(|source| source.address.clone());
        let is_in_name = |id: &String| asked.name.strip_prefix("qpid-jms:sender:").is_some_and(|it| it.starts_with(id));
        let (session, handle, count) = (session.clone(), asked.handle, asked.initial_delivery_count);
        let numbered_by = own_address.filter(is_in_name);
        let mut producer =
            Self { session, handle, to, numbered_by, max_body_bytes, count, granted: count, is_detached: false };
        let session = producer.session.clone();
        let answer = |out: &mut _| {
            reply::attach_receiver(out, session.channel, asked, Some(target), max_message_bytes(max_body_bytes));
            producer.grant(out);
        };
        session.output.send(answer).await;
        Ok(producer)
    }

    pub fn grant(&mut self, out: &mut BytesMut) {
        self.granted = self.count;
        let credit = Credit { handle: self.handle, delivery_count: self.count, link_credit: CREDIT, drain: false };
        self.session.write_flow(out, Some(credit));
    }

    /// Counts a delivery as answered, and says whether it is time to grant more credit.
    pub fn count(&mut self) -> bool {
        self.count = self.count.wrapping_add(1);
        self.count.wrapping_sub(self.granted) >= CREDIT / 2
    }

    pub async fn send(&self, connection: &mut Connection, delivery: &Delivery, payload: &Bytes) -> Result<Step> {
        let Incoming { message, to, body_bytes } = match payload.len() {
            ..=QUICK_BYTES => message::read(payload, now()),
            _ => block_in_place(|| message::read(payload, now())),
        }?;
        if body_bytes > self.max_body_bytes + SECTION_BYTES {
            return Err(too_large(self.max_body_bytes).into());
        }
        let (to, bytes) = (self.to.clone().map_or(to, Ok)?, payload.len() + MESSAGE_BYTES);
        let within = delivery.transaction;
        // A reply that nobody waits for must not end a link or fail a transaction, so there it is discarded.
        if within.is_none()
            && !delivery.is_settled
            && matches!(Kind::of(&to), Kind::TemporaryQueue | Kind::TemporaryTopic)
        {
            connection.may_send(&to)?;
            check_exists(connection, &to).await?;
        }
        Ok(match (within, self.sequence(&message)) {
            (None, Some(sequence)) => connection.send_once(vec![(to, message)], bytes, sequence),
            _ => connection.send(vec![(to, message)], bytes, within.map(|id| id.to_string()).as_deref()),
        }?)
    }

    /// After a failover, Qpid JMS sends again what it has had no answer to.
    fn sequence(&self, message: &Outgoing) -> Option<Sequence<'_>> {
        let (producer, id) = (self.numbered_by.as_deref()?, message.fields.producer.as_ref()?.message_id.as_deref()?);
        Some(Sequence { producer, number: id.strip_prefix(producer)?.strip_prefix('-')?.parse().ok()? })
    }
}

async fn check_exists(connection: &Connection, to: &Destination) -> Result<()> {
    let gone = || format!("the temporary destination {to} has been deleted, or its connection has ended");
    if connection.exists(to).await? { Ok(()) } else { Err(Condition::NotFound.because(gone()).into()) }
}

pub fn too_large(max_body_bytes: usize) -> baton_amqp_codec::Error {
    Condition::MessageTooLarge
        .because(format!("expected a body of at most {max_body_bytes} bytes (--max-body), found a larger one"))
}
