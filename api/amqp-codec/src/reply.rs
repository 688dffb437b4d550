//! The frames that Baton sends. Each function appends one.
//!
//! Baton gives each session and link the channel and handle that the client has chosen for its own end.

use bytes::{BufMut, BytesMut};

use crate::{
    address::Kind,
    encode::Encoder,
    error::Error,
    frame::{Attach, MAX_FRAME_BYTES},
    state::{Outcome, TransactionId},
    terminus::Terminus,
};

pub const EMPTY_FRAME: &[u8] = &[0, 0, 0, 8, 2, 0, 0, 0];
/// The most that a transfer's frame has besides its payload.
pub const TRANSFER_BYTES: usize = 48;
pub const MAX_CHANNEL: u16 = 4095;
pub const SOLE_CONNECTION: &str = "sole-connection-for-container";
const OFFERED: [&str; 4] = [SOLE_CONNECTION, "ANONYMOUS-RELAY", "DELAYED_DELIVERY", "SHARED-SUBS"];
/// Baton's session windows never close. Link credit and the socket hold a producer back.
const WINDOW: u32 = i32::MAX as u32;

fn frame(out: &mut BytesMut, channel: u16, code: u8, payload: &[u8], fill: impl FnOnce(&mut Encoder)) {
    let (start, is_sasl) = (out.len(), code >= 0x40);
    out.put_slice(&[0, 0, 0, 0, 2, is_sasl.into()]);
    out.put_u16(channel);
    Encoder::new(out).described(code).list(fill);
    out.put_slice(payload);
    let length = (out.len() - start) as u32;
    out[start..start + 4].copy_from_slice(&length.to_be_bytes());
}

pub fn sasl_mechanisms(out: &mut BytesMut, mechanisms: &[&str]) {
    frame(out, 0, 0x40, &[], |list| _ = list.symbols(mechanisms));
}

/// Asks for the response that the client has left out.
pub fn sasl_challenge(out: &mut BytesMut) {
    frame(out, 0, 0x42, &[], |list| _ = list.binary(&[]));
}

pub fn sasl_outcome(out: &mut BytesMut, is_accepted: bool) {
    frame(out, 0, 0x44, &[], |list| _ = list.ubyte((!is_accepted).into()));
}

/// `fails` says that a close with the cause follows at once.
pub fn open(out: &mut BytesMut, idle_millis: u32, fails: bool) {
    frame(out, 0, 0x10, &[], |list| {
        list.string("baton").null().uint(MAX_FRAME_BYTES as u32).ushort(MAX_CHANNEL).uint(idle_millis);
        list.null().null().symbols(&OFFERED).null().map(|map| {
            map.symbol("product").string("Baton").symbol("version").string(env!("CARGO_PKG_VERSION"));
            // With it, the addresses in a JMS program's messages mean the same to a client that reads no annotations.
            map.symbol("topic-prefix").string(Kind::Topic.prefix());
            if fails {
                map.symbol("amqp:connection-establishment-failed").boolean(true);
            }
        });
    });
}

pub fn begin(out: &mut BytesMut, channel: u16) {
    frame(out, channel, 0x11, &[], |list| _ = list.ushort(channel).uint(0).uint(WINDOW).uint(WINDOW));
}

/// Answers an attach with the source from which Baton sends, or with none if a detach follows.
pub fn attach_sender(out: &mut BytesMut, channel: u16, asked: &Attach, source: Option<&Terminus>, settles: bool) {
    frame(out, channel, 0x12, &[], |list| {
        list.string(&asked.name).uint(asked.handle).boolean(false).ubyte(settles.into()).ubyte(asked.receiver_settles);
        list.optional(source, Encoder::source).copy(asked.target.as_ref().map_or(&[], |target| &target.encoded));
        list.null().null().uint(0);
    });
}

/// Answers an attach with the target at which Baton receives, or with none if a detach follows.
pub fn attach_receiver(out: &mut BytesMut, channel: u16, asked: &Attach, target: Option<&Terminus>, max_bytes: usize) {
    frame(out, channel, 0x12, &[], |list| {
        list.string(&asked.name).uint(asked.handle).boolean(true).ubyte(asked.sender_settles).ubyte(0);
        list.copy(asked.source.as_ref().map_or(&[], |source| &source.encoded)).optional(target, Encoder::target);
        list.null().null().null().ulong(max_bytes as u64);
    });
}

/// A session's counts of the transfer frames in each direction.
#[derive(Clone, Copy)]
pub struct Transfers {
    pub next_incoming_id: u32,
    pub next_outgoing_id: u32,
}

#[derive(Clone, Copy)]
pub struct Credit {
    pub handle: u32,
    pub delivery_count: u32,
    pub link_credit: u32,
    pub drain: bool,
}

pub fn flow(out: &mut BytesMut, channel: u16, session: Transfers, link: Option<Credit>) {
    frame(out, channel, 0x13, &[], |list| {
        list.uint(session.next_incoming_id).uint(WINDOW).uint(session.next_outgoing_id).uint(WINDOW);
        if let Some(link) = link {
            list.uint(link.handle).uint(link.delivery_count).uint(link.link_credit).null().boolean(link.drain);
        }
    });
}

#[derive(Clone, Copy)]
pub struct Transfer {
    pub handle: u32,
    /// It also serves as the delivery's tag.
    pub delivery_id: u32,
    pub settled: bool,
    pub more: bool,
}

pub fn transfer(out: &mut BytesMut, channel: u16, transfer: Transfer, payload: &[u8]) {
    let Transfer { handle, delivery_id, settled, more } = transfer;
    frame(out, channel, 0x14, payload, |list| {
        list.uint(handle).uint(delivery_id).binary(&delivery_id.to_be_bytes()).uint(0).boolean(settled).boolean(more);
    });
}

/// How Baton settles deliveries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Settled {
    Accepted(Option<TransactionId>),
    Rejected(Option<TransactionId>, Error),
    Declared(TransactionId),
    /// Of Baton's own deliveries, once the outcome that the client gave them has taken effect.
    Sent(Option<Outcome>),
}

pub fn disposition(out: &mut BytesMut, channel: u16, first: u32, last: u32, settled: &Settled) {
    let outcome = |list: &mut Encoder| {
        match settled {
            Settled::Accepted(_) => list.outcome(Outcome::Accepted),
            Settled::Rejected(_, error) => list.described(0x25).list(|list| _ = list.error(error)),
            Settled::Declared(id) => list.described(0x33).list(|list| _ = list.transaction(*id)),
            Settled::Sent(outcome) => list.optional(*outcome, Encoder::outcome),
        };
    };
    frame(out, channel, 0x15, &[], |list| {
        list.boolean(!matches!(settled, Settled::Sent(_))).uint(first).uint(last).boolean(true);
        match settled {
            Settled::Accepted(Some(id)) | Settled::Rejected(Some(id), _) => {
                list.described(0x34).list(|state| outcome(state.transaction(*id)));
            }
            _ => outcome(list),
        }
    });
}

pub fn detach(out: &mut BytesMut, channel: u16, handle: u32, closed: bool, error: Option<&Error>) {
    frame(out, channel, 0x16, &[], |list| _ = list.uint(handle).boolean(closed).optional(error, Encoder::error));
}

pub fn end(out: &mut BytesMut, channel: u16) {
    frame(out, channel, 0x17, &[], |_| {});
}

pub fn close(out: &mut BytesMut, error: Option<&Error>) {
    frame(out, 0, 0x18, &[], |list| _ = list.optional(error, Encoder::error));
}
