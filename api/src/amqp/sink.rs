//! Writes one link's messages, and tells its client how much of its credit has been used.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
};

use baton_amqp_codec::{
    Condition, Outcome,
    frame::Flow,
    message::{self, Delivery},
    reply::{self, Credit},
};
use baton_model::{Destination, jms::QUICK_BYTES};
use baton_runtime::{
    Envelope,
    clock::now,
    memory::{Budget, Departure, PART_BYTES},
};
use bytes::BytesMut;
use tokio::{sync::oneshot, task::block_in_place};
use tokio_util::sync::CancellationToken;

use super::session::{Departing, Sent, Session, Turn};
use crate::{
    broker::{self, Sink, Tag},
    wire::{Chunk, Room},
};

/// A link on which Baton sends.
pub struct Sender {
    pub session: Arc<Session>,
    pub handle: u32,
    pub flow: broker::Flow,
    /// Nothing is written once it is cancelled.
    pub detached: CancellationToken,
    /// The delivery count up to which the client has given credit.
    limit: AtomicU64,
    /// The client waits to be told of its credit.
    is_asked: AtomicBool,
    /// Baton has detached it. It changes only under the lock of the session's state.
    is_refused: AtomicBool,
}

impl Sender {
    pub fn new(session: Arc<Session>, handle: u32, detached: CancellationToken) -> Self {
        let (limit, is_asked, is_refused) = Default::default();
        Self { session, handle, flow: broker::Flow::default(), detached, limit, is_asked, is_refused }
    }

    pub fn is_refused(&self) -> bool {
        self.is_refused.load(SeqCst)
    }

    pub fn take_credit(self: &Arc<Self>, flow: &Flow) {
        if let Some(credit) = flow.link_credit {
            let count = self.flow.used();
            let on_their_way = (count as u32).wrapping_sub(flow.delivery_count.unwrap_or(0)) as i32;
            let limit = (count + u64::from(credit)).saturating_add_signed(-i64::from(on_their_way));
            self.limit.store(limit, SeqCst);
            self.flow.allow(limit);
        }
        if flow.drain {
            self.flow.drain();
        } else if flow.echo && !self.is_asked.swap(true, SeqCst) {
            tokio::spawn(self.clone().echo());
        }
    }

    fn state(&self, drain: bool) -> Chunk {
        let count = self.flow.used();
        let link_credit = self.limit.load(SeqCst).saturating_sub(count).try_into().unwrap_or(u32::MAX);
        let credit = Credit { handle: self.handle, delivery_count: count as u32, link_credit, drain };
        Chunk::of(|out| self.session.write_flow(out, Some(credit)))
    }

    /// It takes a turn, so that the count is of messages that the client has by then.
    async fn echo(self: Arc<Self>) {
        let room = async { (self.session.turn().await, self.session.output.writer.room().await) };
        let Some((_turn, Some(room))) = self.detached.run_until_cancelled(room).await else { return };
        self.is_asked.store(false, SeqCst);
        let (chunk, _state) = (self.state(false), self.session.state());
        if !self.detached.is_cancelled() {
            room.send(chunk.into());
        }
    }

    async fn room(&self, turn: &Turn) -> Option<Room> {
        self.session.window(turn).await;
        self.session.output.writer.room().await
    }

    /// Writes a message that is long, or that the window has no room for, as the client takes it.
    async fn write_slowly(
        self: Arc<Self>,
        turn: Turn,
        mut delivery: Departing,
        payload: Departure,
        mut written: Option<oneshot::Sender<()>>,
    ) -> std::io::Result<()> {
        for part in payload {
            let part = part?;
            let mut part = &part[..];
            while !part.is_empty() {
                let Some(Some(room)) = self.detached.run_until_cancelled(self.room(&turn)).await else { return Ok(()) };
                // Whoever detaches the link takes this lock too, before writing that.
                let (mut state, mut chunk) = (self.session.state(), Chunk::default());
                if self.detached.is_cancelled() {
                    return Ok(());
                }
                self.session.add_frames(&mut state, &mut delivery, &mut part, &mut chunk);
                chunk.written = written.take_if(|_| delivery.left == 0);
                room.send(chunk.into());
            }
        }
        Ok(())
    }
}

pub struct Messages {
    pub sender: Arc<Sender>,
    pub budget: Arc<Budget>,
    pub source: Destination,
    pub is_settled: bool,
    pub is_for_jms: bool,
    pub default_outcome: Option<Outcome>,
    pub max_message_bytes: Option<u64>,
    /// Of the connection.
    pub ending: CancellationToken,
}

impl Messages {
    fn encode(&self, Envelope { message, topic, .. }: &Envelope, out: &mut BytesMut) {
        let topic = topic.clone().filter(|_| matches!(self.source, Destination::Topic(_))).map(Destination::Topic);
        let from = topic.as_ref().unwrap_or(&self.source);
        let delivery = Delivery { message, from, is_for_jms: self.is_for_jms, now: now() };
        match message.body.stored().1.len() {
            ..=QUICK_BYTES => message::write(&delivery, out),
            _ => block_in_place(|| message::write(&delivery, out)),
        }
    }

    fn write_slowly(&self, turn: Turn, delivery: Departing, payload: BytesMut, written: Option<oneshot::Sender<()>>) {
        let (payload, ending) = (self.budget.departure(payload.freeze()), self.ending.clone());
        let writing = self.sender.clone().write_slowly(turn, delivery, payload, written);
        tokio::spawn(async move {
            if let Err(error) = writing.await {
                tracing::warn!("An AMQP connection ends, since a temporary file cannot be read back: {error}");
                ending.cancel();
            }
        });
    }
}

impl Sink for Messages {
    type Room = (Turn, Room);

    async fn room(&self) -> Option<Self::Room> {
        let turn = self.sender.session.turn().await;
        let room = self.sender.room(&turn).await?;
        Some((turn, room))
    }

    fn write(
        &self,
        (turn, room): Self::Room,
        messages: &mut (dyn Iterator<Item = (Envelope, Tag)> + Send),
        written: Option<oneshot::Sender<()>>,
    ) {
        let Sender { session, handle, .. } = &*self.sender;
        let (mut chunk, mut payload) = (Chunk::default(), BytesMut::new());
        while !chunk.is_full()
            && let Some((envelope, tag)) = messages.next()
        {
            payload.clear();
            self.encode(&envelope, &mut payload);
            let (deliveries, default_outcome) = (envelope.message.delivery_count, self.default_outcome);
            let sent = (!self.is_settled).then_some(Sent { tag, deliveries, default_outcome, transaction: None });
            let mut delivery = Departing { handle: *handle, sent, id: None, left: payload.len() };
            let mut state = session.state();
            if payload.len() > PART_BYTES || !session.has_room(&state, payload.len()) {
                drop(state);
                room.send(chunk.within(&self.budget).into());
                return self.write_slowly(turn, delivery, payload, written);
            }
            session.add_frames(&mut state, &mut delivery, &mut &payload[..], &mut chunk);
            if !session.has_room(&state, 1) {
                break;
            }
        }
        chunk.written = written;
        room.send(chunk.within(&self.budget).into());
    }

    fn takes(&self, envelope: &Envelope) -> bool {
        self.max_message_bytes.is_none_or(|most| {
            let mut payload = BytesMut::new();
            self.encode(envelope, &mut payload);
            payload.len() as u64 <= most
        })
    }

    fn stopped(&self, (_turn, room): Self::Room) {
        let Sender { session, handle, detached, is_refused, .. } = &*self.sender;
        let error = session.output.fitted(Condition::MessageTooLarge.because(format!(
            "the next message is larger than the link's max-message-size of {} bytes, and stays in its queue",
            self.max_message_bytes.unwrap_or_default()
        )));
        let _state = session.state();
        if !detached.is_cancelled() {
            detached.cancel();
            is_refused.store(true, SeqCst);
            room.send(Chunk::of(|out| reply::detach(out, session.channel, *handle, true, Some(&error))).into());
        }
    }

    fn drained(&self, (_turn, room): Self::Room, _total: u64) {
        room.send(self.sender.state(true).into());
    }

    /// A client finds the end by draining.
    async fn end_browsing(&self) {}
}
