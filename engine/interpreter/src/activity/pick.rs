//! `pick`, and `receive`, which is a pick with one message.
//!
//! The first message or alarm closes all the other waits in the same step, so the race has one winner. Only the
//! earliest alarm is armed. One that is already due waits for a tick, which lets a message that came earlier win.

use baton_model::process::{Activity, InboundId, Initiate, Pick};

use super::{conditional, events, scope, wait};
use crate::{
    agenda::Op,
    correlation,
    frame::{Deadline, FrameId},
    history::Happening,
    inbound::{self, Wait},
    machine::{Done, Machine},
};

pub(super) fn start(m: &mut Machine, id: FrameId, pick: &Pick) -> Done {
    if take_first_message(m, id) {
        return Ok(());
    }
    let mut waits = Vec::with_capacity(pick.messages.len());
    for (inbound, _) in &pick.messages {
        check_initiated(m, id, *inbound)?;
        waits.push(Wait::new(m, id, *inbound)?);
    }
    let mut alarms = Vec::with_capacity(pick.alarms.len());
    for (index, (timer, body)) in (0..).zip(&pick.alarms) {
        alarms.push((wait::due(m, id, timer)?, index, *body));
    }
    if let Some((due, index, body)) = alarms.into_iter().min() {
        // It keeps its time even if that has passed, so that it beats the messages that came after it.
        let deadline = Deadline { index, due, ..m.deadline(body, due) };
        m.state.tree.set_timer(id, deadline);
    }
    waits.into_iter().for_each(|wait| m.state.tree.open_wait(id, wait));
    Ok(())
}

/// Takes the message that started the instance, if it is for this activity.
pub(super) fn take_first_message(m: &mut Machine, id: FrameId) -> bool {
    let (process, node) = (m.process, m.state.tree[id].node);
    let Some(first) = m.state.first_message.take_if(|first| process[first.0].node == node) else { return false };
    let (inbound, message) = *first;
    win(m, id, inbound);
    events::enable_postponed(m);
    inbound::take(m, id, inbound, message, Op::Correlate);
    true
}

/// Faults on a set that is not initiated, unless a concurrent branch might yet initiate it.
fn check_initiated(m: &Machine, id: FrameId, inbound: InboundId) -> Done {
    let (process, tree) = (m.process, &m.state.tree);
    let mut required = process[inbound].correlations.iter().filter(|used| used.initiate == Initiate::No);
    let Some(missing) = required.find(|used| correlation::key(tree, process, id, used.set).is_none()) else {
        return Ok(());
    };
    let has_company = tree.chain(id).any(|(_, frame)| match &process[frame.node].activity {
        Activity::Flow(_) => true,
        Activity::ForEach(for_each) => for_each.parallel,
        Activity::Scope(scope) => scope::has_events(scope),
        _ => false,
    });
    if has_company { Ok(()) } else { Err(correlation::uninitiated(m, missing.set)) }
}

/// Settles the race for `inbound`, and gives the frame that takes its message.
pub(crate) fn win(m: &mut Machine, id: FrameId, inbound: InboundId) -> FrameId {
    m.state.tree.disarm(id);
    m.push(id, Op::Choose(inbound));
    id
}

pub(super) fn choose(m: &mut Machine, id: FrameId, pick: &Pick, inbound: InboundId) -> Done {
    conditional::take(m, id, pick.messages.iter().find(|(own, _)| *own == inbound).and_then(|(_, body)| *body))
}

pub(super) fn fire_alarm(m: &mut Machine, id: FrameId, pick: &Pick, index: u32) -> Done {
    m.state.tree.disarm(id);
    m.record(id, Happening::TimerFired);
    conditional::take(m, id, pick.alarms.get(index as usize).map(|(_, body)| *body))
}
