//! Turns a connection's frames into commands. It checks their channels and handles, and joins the frames of a delivery.

use std::{collections::HashMap, mem, sync::Arc};

use baton_amqp_codec::{
    Condition, Control, Error, TransactionId,
    frame::{self, Attach, Frame, HEADER_BYTES, Performative, Transfer},
    reply::MAX_CHANNEL,
};
use baton_runtime::memory::{Arrival, Budget, SMALL_BYTES, parsed_size};
use bytes::Bytes;

use super::{
    command::{Command, Content, Delivery, LinkId, SessionId},
    producer::{max_message_bytes, too_large},
    refusal::{Refusal, Result},
};
use crate::{broker::Frames, wire::Input};

const MAX_LINKS: usize = 10_000;
/// Of the deliveries whose last frame has yet to come.
const MAX_UNFINISHED: usize = 100;
/// About what a command takes in memory besides a payload.
const COMMAND_BYTES: usize = 256;

/// `None` once the client has closed its side.
pub async fn read_frame(input: &mut Input) -> Result<Option<Frame>> {
    let Some(header) = input.peek(HEADER_BYTES).await? else { return Ok(None) };
    let length = frame::length(header)?;
    Ok(Some(Frame::decode(&input.take(length).await?)?))
}

pub struct Reader {
    input: Input,
    budget: Arc<Budget>,
    max_body_bytes: usize,
    channels: HashMap<u16, Channel>,
    links: HashMap<(u16, u32), Attached>,
    unfinished: HashMap<LinkId, Unfinished>,
    /// Of the latest session, link or transaction.
    last_number: u64,
}

struct Channel {
    session: SessionId,
    next_incoming_id: u32,
}

#[derive(Clone, Copy)]
struct Attached {
    link: LinkId,
    is_receiver: bool,
    is_to_coordinator: bool,
}

struct Unfinished {
    delivery: Delivery,
    /// After an error, the rest of it is passed over.
    payload: Result<Arrival, Error>,
}

impl Frames for Reader {
    type Frame = Command;
    type Refusal = Refusal;

    async fn next_frame(&mut self, long: &mut Arrival) -> Result<Option<Command>> {
        while let Some(Frame { channel, body }) = read_frame(&mut self.input).await? {
            let command = match body {
                Performative::Transfer(transfer) => self.transfer(channel, transfer, long).await?,
                other => self.command(channel, other)?,
            };
            if command.is_some() {
                return Ok(command);
            }
        }
        Ok(None)
    }

    fn weight(command: &Command) -> usize {
        match command {
            Command::Transfer(_, Content::Message(payload)) => COMMAND_BYTES + payload.len(),
            Command::Attach { .. } => SMALL_BYTES,
            _ => COMMAND_BYTES,
        }
    }

    fn parsing_weight(command: &Command) -> usize {
        if let Command::Transfer(_, Content::Message(payload)) = command { parsed_size(payload) } else { 0 }
    }

    fn set_body(command: &mut Command, payload: Bytes) {
        if let Command::Transfer(_, Content::Message(empty)) = command {
            *empty = payload;
        }
    }

    fn input(&mut self) -> &mut Input {
        &mut self.input
    }
}

impl Reader {
    pub fn new(input: Input, budget: Arc<Budget>, max_body_bytes: usize) -> Self {
        let (channels, links, unfinished) = Default::default();
        Self { input, budget, max_body_bytes, channels, links, unfinished, last_number: 0 }
    }

    fn number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    fn channel(&mut self, channel: u16) -> Result<&mut Channel, Error> {
        let unknown = || Condition::Framing.expected("the channel of a session that has begun", &channel.to_string());
        self.channels.get_mut(&channel).ok_or_else(unknown)
    }

    fn link(&self, channel: u16, handle: u32) -> Result<Attached, Error> {
        let unknown =
            || Condition::UnattachedHandle.expected("the handle of a link that is attached", &handle.to_string());
        self.links.get(&(channel, handle)).copied().ok_or_else(unknown)
    }

    fn command(&mut self, channel: u16, frame: Performative) -> Result<Option<Command>, Error> {
        Ok(Some(match frame {
            Performative::Empty => return Ok(None),
            Performative::Begin(begin) => {
                Command::Begin { session: self.begin(channel, begin.next_outgoing_id)?, channel, begin }
            }
            Performative::Attach(attach) => Command::Attach {
                session: self.channel(channel)?.session,
                link: self.attach(channel, &attach)?,
                attach,
            },
            Performative::Flow(flow) => {
                let link = flow.handle.map(|handle| self.link(channel, handle)).transpose()?;
                Command::Flow { session: self.channel(channel)?.session, link: link.map(|one| one.link), flow }
            }
            Performative::Disposition(said) => Command::Disposition(self.channel(channel)?.session, said),
            Performative::Detach { handle, closed } => {
                let link = self.link(channel, handle)?.link;
                self.links.remove(&(channel, handle));
                self.unfinished.remove(&link);
                Command::Detach { link, closed }
            }
            Performative::End => {
                let session = self.channel(channel)?.session;
                self.channels.remove(&channel);
                self.links.retain(|(of, _), _| *of != channel);
                self.unfinished.retain(|_, one| one.delivery.session != session);
                Command::End(session)
            }
            Performative::Close => Command::Close,
            _ => return Err(Condition::NotAllowed.because("expected no open or SASL frame on an open connection")),
        }))
    }

    fn begin(&mut self, channel: u16, next_incoming_id: u32) -> Result<SessionId, Error> {
        if channel > MAX_CHANNEL {
            return Err(Condition::Framing.expected(format!("a channel up to {MAX_CHANNEL}"), &channel.to_string()));
        }
        let session = SessionId(self.number());
        match self.channels.insert(channel, Channel { session, next_incoming_id }) {
            Some(_) => Err(Condition::Framing.expected("a channel that is not in use", &channel.to_string())),
            None => Ok(session),
        }
    }

    fn attach(&mut self, channel: u16, attach: &Attach) -> Result<LinkId, Error> {
        if self.links.len() >= MAX_LINKS {
            let cause = format!("expected at most {MAX_LINKS} links on one connection; detach some, or open another");
            return Err(Condition::LimitExceeded.because(cause));
        }
        let (link, is_receiver) = (LinkId(self.number()), attach.is_receiver);
        let is_to_coordinator = attach.target.as_ref().is_some_and(|target| target.is_coordinator);
        match self.links.insert((channel, attach.handle), Attached { link, is_receiver, is_to_coordinator }) {
            Some(_) => Err(Condition::HandleInUse.expected("a handle that is not in use", &attach.handle.to_string())),
            None => Ok(link),
        }
    }

    /// Gives nothing until the delivery's last frame.
    async fn transfer(&mut self, channel: u16, frame: Transfer, long: &mut Arrival) -> Result<Option<Command>> {
        let Attached { link, is_receiver, is_to_coordinator } = self.link(channel, frame.handle)?;
        if is_receiver {
            return Err(Condition::NotAllowed
                .because("expected no transfer on a link on which the client receives")
                .into());
        }
        let Channel { session, next_incoming_id } = self.channel(channel)?;
        *next_incoming_id = next_incoming_id.wrapping_add(1);
        let (session, next_incoming_id) = (*session, *next_incoming_id);
        let earlier = self.unfinished.remove(&link);
        let first = earlier.as_ref().map(|earlier| earlier.delivery);
        let missing = || Condition::Decode.because("expected the field `delivery-id` in a delivery's first frame");
        let delivery = Delivery {
            session,
            link,
            id: first.map(|first| first.id).or(frame.delivery_id).ok_or_else(missing)?,
            is_settled: frame.settled || frame.aborted || first.is_some_and(|first| first.is_settled),
            transaction: frame.state.transaction.or(first.and_then(|first| first.transaction)),
            next_incoming_id,
        };
        let limit = if is_to_coordinator { SMALL_BYTES } else { max_message_bytes(self.max_body_bytes) };
        let payload = match earlier {
            _ if frame.aborted => return Ok(Some(Command::Transfer(delivery, Content::Aborted))),
            None if !frame.more => self.check(&frame, 0, limit).map(|()| frame.payload),
            earlier => {
                let so_far = earlier.map_or_else(|| Ok(self.budget.arrival(0)), |earlier| earlier.payload);
                let mut payload = so_far.and_then(|so_far| self.check(&frame, so_far.length(), limit).map(|()| so_far));
                if let Ok(payload) = &mut payload {
                    Box::pin(payload.push(&frame.payload)).await?;
                }
                match payload {
                    payload if frame.more => return self.keep(Unfinished { delivery, payload }).map(|()| None),
                    Ok(whole) if is_to_coordinator => Ok(whole.into_bytes()?.into()),
                    Ok(mut whole) => {
                        mem::swap(long, &mut whole);
                        Ok(Bytes::new())
                    }
                    Err(error) => Err(error),
                }
            }
        };
        let content = match payload {
            Ok(payload) if is_to_coordinator => Content::control(Control::read(&payload), TransactionId(self.number())),
            Ok(payload) => Content::Message(payload),
            Err(error) => Content::Unreadable(error),
        };
        Ok(Some(Command::Transfer(delivery, content)))
    }

    /// `before` bytes of its delivery have come.
    fn check(&self, frame: &Transfer, before: usize, limit: usize) -> Result<(), Error> {
        match frame.message_format {
            0 if before + frame.payload.len() <= limit => Ok(()),
            0 => Err(too_large(self.max_body_bytes)),
            other => Err(Condition::NotImplemented.expected("the message format 0", &other.to_string())),
        }
    }

    fn keep(&mut self, unfinished: Unfinished) -> Result<()> {
        if self.unfinished.len() >= MAX_UNFINISHED {
            let cause =
                format!("expected at most {MAX_UNFINISHED} deliveries at a time whose last frame has yet to come");
            return Err(Condition::LimitExceeded.because(cause).into());
        }
        self.unfinished.insert(unfinished.delivery.link, unfinished);
        Ok(())
    }
}
