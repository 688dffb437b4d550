//! Baton's sending side of a session. It numbers the deliveries of all the session's links, keeps to the client's
//! window, and remembers which deliveries are unsettled.
//!
//! One link at a time has the session's turn to write. It keeps the turn until its last frame is on its way, so frames
//! leave in the order of their numbers, and at most one message of a session waits for the window.

use std::{
    collections::BTreeMap,
    ops::RangeInclusive,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use baton_amqp_codec::{
    Outcome, TransactionId,
    frame::{Begin, Flow},
    reply::{self, Credit, TRANSFER_BYTES, Transfers},
};
use bytes::BytesMut;
use tokio::sync::{Notify, OwnedMutexGuard};

use super::output::Output;
use crate::{
    broker::{SubscriptionId, Tag},
    wire::Chunk,
};

/// A delivery that Baton has sent unsettled.
#[derive(Clone, Copy)]
pub struct Sent {
    pub tag: Tag,
    /// How often the message has been delivered, this time included.
    pub deliveries: u32,
    pub default_outcome: Option<Outcome>,
    /// The one in which the client has given it an outcome.
    pub transaction: Option<TransactionId>,
}

/// A delivery whose frames are being written.
pub struct Departing {
    pub handle: u32,
    /// `None` if it is sent settled.
    pub sent: Option<Sent>,
    /// It gets one with its first frame.
    pub id: Option<u32>,
    /// The bytes of its payload that are in no frame yet.
    pub left: usize,
}

pub struct Session {
    pub channel: u16,
    pub output: Output,
    turn: Arc<tokio::sync::Mutex<()>>,
    widened: Notify,
    state: Mutex<State>,
}

pub type Turn = OwnedMutexGuard<()>;

pub struct State {
    pub transfers: Transfers,
    /// How many more transfer frames the client takes.
    window: u32,
    next_delivery_id: u32,
    pub unsettled: BTreeMap<u32, Sent>,
}

impl Session {
    pub fn new(channel: u16, begin: Begin, output: Output) -> Self {
        let transfers = Transfers { next_incoming_id: begin.next_outgoing_id, next_outgoing_id: 0 };
        let state = State { transfers, window: begin.incoming_window, next_delivery_id: 0, unsettled: BTreeMap::new() };
        Self { channel, output, turn: Arc::default(), widened: Notify::new(), state: Mutex::new(state) }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set_window(&self, flow: &Flow) {
        let mut state = self.state();
        let on_their_way = state.transfers.next_outgoing_id.wrapping_sub(flow.next_incoming_id.unwrap_or(0));
        state.window = flow.incoming_window.saturating_sub(on_their_way);
        self.widened.notify_one();
    }

    pub async fn turn(&self) -> Turn {
        self.turn.clone().lock_owned().await
    }

    /// Waits until the client takes another frame.
    pub async fn window(&self, _turn: &Turn) {
        while self.state().window == 0 {
            self.widened.notified().await;
        }
    }

    /// Whether the window has room for all the frames of a payload.
    pub fn has_room(&self, state: &State, payload: usize) -> bool {
        payload.div_ceil(self.payload_bytes()) <= state.window as usize
    }

    fn payload_bytes(&self) -> usize {
        self.output.frame_bytes - TRANSFER_BYTES
    }

    /// Takes as much of `part` into frames as the window allows.
    pub fn add_frames(&self, state: &mut State, delivery: &mut Departing, part: &mut &[u8], chunk: &mut Chunk) {
        while state.window > 0 && !part.is_empty() {
            let payload;
            (payload, *part) = part.split_at(part.len().min(self.payload_bytes()));
            delivery.left -= payload.len();
            let delivery_id = *delivery.id.get_or_insert_with(|| state.number(delivery.sent));
            let (handle, settled, more) = (delivery.handle, delivery.sent.is_none(), delivery.left > 0);
            let transfer = reply::Transfer { handle, delivery_id, settled, more };
            chunk.add(|out| reply::transfer(out, self.channel, transfer, payload));
            state.window -= 1;
            state.transfers.next_outgoing_id = state.transfers.next_outgoing_id.wrapping_add(1);
        }
    }

    pub fn write_flow(&self, out: &mut BytesMut, link: Option<Credit>) {
        reply::flow(out, self.channel, self.state().transfers, link);
    }
}

impl State {
    fn number(&mut self, sent: Option<Sent>) -> u32 {
        let id = self.next_delivery_id;
        self.next_delivery_id = id.wrapping_add(1);
        self.unsettled.extend(sent.map(|sent| (id, sent)));
        id
    }

    /// The unsettled deliveries from one id to another. Ids start again at 0 after the largest.
    pub fn between(&self, first: u32, last: u32) -> Vec<(u32, Sent)> {
        let within = |ids: RangeInclusive<u32>| self.unsettled.range(ids).map(|(id, sent)| (*id, *sent));
        match last.wrapping_sub(first) {
            span if span > i32::MAX as u32 && first > last => Vec::new(),
            _ if first > last => within(first..=u32::MAX).chain(within(0..=last)).collect(),
            _ => within(first..=last).collect(),
        }
    }

    pub fn forget(&mut self, subscription: SubscriptionId) {
        self.unsettled.retain(|_, sent| sent.tag.subscription != subscription);
    }
}
