//! `resequence`.
//!
//! ```text
//! listening -> listening    a message is early, and waits in the buffer; or it is rejected
//! listening -> releasing    the next message is there; or the gap timeout or a full buffer gives up on it
//! releasing -> releasing    the body has ended, and the next message is in the buffer
//! listening -> ended        the buffer is empty, and nothing has come for a while
//! ```
//!
//! A timer is always armed while it listens, so no instance stays for ever. The position outlives the instance instead.
//! Every message that is taken is either released or rejected, even if the activity is cut short.

use std::collections::BTreeMap;

use baton_model::{
    Fields, Message, MessageId, Outgoing, Property, Span,
    process::{Activity, LogLevel, Resequence},
};
use serde::{Deserialize, Serialize};

use super::{basic, pick, send};
use crate::{
    Sent, SetKey,
    agenda::Op,
    codec::{HoldsValues, Visitor},
    correlation,
    frame::{Deadline, FrameId, Kind},
    history::Happening,
    inbound::{self, Wait},
    machine::{Done, Machine},
    sequence_buffer::{self, Messages, Page, SequenceBuffer, Summary},
};

const GAP: u32 = 0;
const IDLE: u32 = 1;
/// The buffer is loaded with its instance.
const MAX_BUFFER_BYTES: usize = 16 << 20;
const REMEMBERED_GAPS: usize = 32;

/// How far one key's sequence has got.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    next: u64,
    /// Ranges that were never released, oldest first, each up to but not including its end. The oldest are merged, so
    /// a very old duplicate may be called late, but a latecomer is never called a duplicate.
    missed: Vec<(u64, u64)>,
}

/// A position that is to be kept for later instances.
#[derive(Clone, Debug, PartialEq)]
pub struct Advance {
    pub key: SetKey,
    pub position: Position,
    pub keep_for: Span,
}

impl Position {
    fn at(start: u64) -> Self {
        Self { next: start, missed: vec![(0, start)] }
    }

    fn pass(&mut self, released: u64) {
        if released > self.next {
            self.missed.push((self.next, released));
        }
        if self.missed.len() > REMEMBERED_GAPS {
            let (from, _) = self.missed.remove(0);
            self.missed[0].0 = from;
        }
        self.next = released + 1;
    }

    fn has_missed(&self, number: u64) -> bool {
        self.missed.iter().any(|(from, to)| (*from..*to).contains(&number))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ordering {
    /// Known from the first message on.
    position: Option<Position>,
    /// The lowest messages of a [`SequenceBuffer`], and its pages.
    buffer: Messages,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pages: Vec<Page>,
    /// Taken, and neither buffered nor rejected yet. Only an incident makes that last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arriving: Option<Message>,
}

impl Ordering {
    pub fn describe(&self) -> Option<String> {
        Some(format!("expects position {}, and holds back {}", self.position.as_ref()?.next, self.summary().count))
    }

    fn summary(&self) -> Summary {
        sequence_buffer::summary(&self.buffer, &self.pages)
    }

    fn held(&mut self) -> SequenceBuffer<'_> {
        SequenceBuffer { lowest: &mut self.buffer, pages: &mut self.pages }
    }
}

fn ordering<'m>(m: &'m mut Machine, id: FrameId) -> &'m mut Ordering {
    match &mut m.state.tree[id].kind {
        Kind::Resequence(ordering) => ordering,
        _ => unreachable!("only a resequence that has started has a buffer"),
    }
}

fn key(m: &Machine, id: FrameId, resequence: &Resequence) -> SetKey {
    let key = correlation::key(&m.state.tree, m.process, id, resequence.set);
    correlation::named(m.process, resequence.set, key.expect("a message has been correlated"))
}

pub(super) fn start(m: &mut Machine, id: FrameId) -> Done {
    m.state.tree[id].kind = Kind::Resequence(Box::default());
    if !pick::take_first_message(m, id) {
        m.push(id, Op::Continue);
    }
    Ok(())
}

/// Puts a message into the buffer, or rejects it. It reaches the variables only when it is released.
pub(super) fn admit(m: &mut Machine, id: FrameId, resequence: &Resequence, message: &Message) -> Done {
    let number = match resequence.position.apply(&m.env(id), message) {
        Ok(number) => number,
        Err(fault) => {
            ordering(m, id).arriving = None;
            reject(m, id, resequence, message, "invalid", fault.message);
            return Ok(());
        }
    };
    let key = key(m, id, resequence);
    let position = match ordering(m, id).position.clone().or_else(|| (m.context.position)(&key)) {
        Some(position) => position,
        None => Position::at(resequence.start.eval(&m.env(id))?.unwrap_or(number)),
    };
    let detail = format!("expected position {} of {}, found {number}", position.next, key.key);
    let now = m.context.now;
    if position.has_missed(number) {
        reject(m, id, resequence, message, "late", detail);
    } else if number < position.next || !ordering(m, id).held().insert(number, (now, message.clone())) {
        reject(m, id, resequence, message, "duplicate", detail);
    }
    let ordering = ordering(m, id);
    (ordering.position, ordering.arriving) = (Some(position), None);
    Ok(())
}

/// Releases the next message if there is one, and otherwise waits.
pub(super) fn advance(m: &mut Machine, id: FrameId, resequence: &Resequence) -> Done {
    let capacity = resequence.buffer.eval(&m.env(id))?;
    let ordering = ordering(m, id);
    let next = ordering.position.as_ref().map(|position| position.next);
    let has_next = ordering.buffer.keys().next().is_some_and(|lowest| Some(*lowest) == next);
    let has_room = |held: &Summary| held.count <= capacity as usize && held.bytes <= MAX_BUFFER_BYTES;
    let Some(held) = (!has_next).then(|| ordering.summary()).filter(has_room) else {
        return release(m, id, resequence, "the buffer is full");
    };
    let (due, index) = match held.count {
        0 => (m.context.now.plus(resequence.idle.eval(&m.env(id))?), IDLE),
        _ => (held.oldest.plus(resequence.gap.eval(&m.env(id))?), GAP),
    };
    let wait = Wait::new(m, id, resequence.inbound)?;
    m.state.tree.open_wait(id, wait);
    let timer = Deadline { index, ..m.deadline(m.state.tree[id].node, due) };
    m.state.tree.set_timer(id, timer);
    Ok(())
}

pub(super) fn fire_alarm(m: &mut Machine, id: FrameId, resequence: &Resequence, index: u32) -> Done {
    m.state.tree.disarm(id);
    m.record(id, Happening::TimerFired);
    if index == GAP { release(m, id, resequence, "the gap timeout has passed") } else { m.finish(id) }
}

/// Runs the body for the lowest message in the buffer. `cause` explains any that it passes over.
fn release(m: &mut Machine, id: FrameId, resequence: &Resequence, cause: &str) -> Done {
    let Some((number, message)) = ordering(m, id).buffer.first_key_value().map(|(n, held)| (*n, held.1.clone())) else {
        return m.finish(id);
    };
    inbound::bind(m, id, resequence.inbound, &message)?;
    let (key, ordering) = (key(m, id, resequence), ordering(m, id));
    ordering.held().pop_first();
    let position = ordering.position.get_or_insert_with(|| Position::at(number));
    let expected = position.next;
    position.pass(number);
    let position = position.clone();
    if number > expected {
        let text = format!("the sequence {} goes on at {number} instead of {expected}: {cause}", key.key);
        basic::write_line(m, id, LogLevel::Warn, text);
    }
    m.effects.advances.push(Advance { key, position, keep_for: resequence.remember });
    m.descend(id, resequence.body)
}

/// Rejects what is still in the buffer of a frame that is about to go, if it is a `resequence`.
pub(crate) fn abandon(m: &mut Machine, id: FrameId) {
    if let Kind::Resequence(ordering) = &mut m.state.tree[id].kind
        && let (buffer, arriving) = (ordering.held().take_all(), ordering.arriving.take())
        && let Activity::Resequence(resequence) = &m.node(id).activity
    {
        for (number, (_, message)) in buffer {
            let detail = format!("the activity ended while position {number} was held back");
            reject(m, id, resequence, &message, "abandoned", detail);
        }
        if let Some(message) = arriving {
            reject(m, id, resequence, &message, "abandoned", "the activity ended as it took the message".into());
        }
    }
}

fn reject(m: &mut Machine, id: FrameId, resequence: &Resequence, message: &Message, reason: &str, detail: String) {
    // It is a new message, and the process is its sender.
    let (properties, http) = (message.fields.all_properties().into_owned(), BTreeMap::new());
    let mut fields =
        Fields { properties, sender: None, http, producer: None, connection: None, ..message.fields.clone() };
    let explanation = [("rejectReason", reason.to_owned()), ("rejectDetail", detail)];
    fields.properties.extend(explanation.map(|(name, text)| (name.to_owned(), Property::String(text))));
    let sent = Sent {
        id: MessageId::derived(m.context.instance, m.state.tree.new_serial()),
        to: resequence.rejects.clone(),
        message: Outgoing { fields, ..Outgoing::new(message.body.clone()) },
    };
    send::post(m, id, sent);
}

impl HoldsValues for Ordering {
    fn visit(&mut self, visitor: &mut Visitor) {
        self.buffer.visit(visitor);
        self.pages.iter_mut().for_each(|page| page.visit(visitor));
        self.arriving.iter_mut().for_each(|message| visitor(&mut message.body));
    }
}
