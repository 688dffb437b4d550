//! A scope's event handlers. Each message or alarm runs a new instance of its handler, beside the body and the others.
//!
//! They are enabled as the scope opens, or around a start activity once that has its message, and disabled when the
//! body ends.

use baton_model::{
    Fault, Span, Timestamp,
    process::{EventAlarm, InboundId, Scope},
};

use super::{
    scope::{Phase, has_events},
    wait,
};
use crate::{
    agenda::{Op, Step},
    faults,
    frame::{Deadline, FrameId, Kind},
    history::Happening,
    inbound::Wait,
    machine::{Done, Machine},
    outline,
};

/// For the scopes that opened before the instance had taken its first message.
pub(super) fn enable_postponed(m: &mut Machine) {
    let postponed = m.state.tree.iter().filter(|(_, frame)| {
        matches!(frame.kind, Kind::Scope(Phase::Active))
            && outline::scope(m.process, frame.node).is_some_and(has_events)
    });
    m.state.agenda.urgent.extend(postponed.map(|(id, _)| Step(id, Op::EnableEvents)));
}

pub(super) fn enable(m: &mut Machine, id: FrameId, scope: &Scope) -> Done {
    if !matches!(m.state.tree[id].kind, Kind::Scope(Phase::Active)) {
        return Ok(());
    }
    let waits = scope.events.iter().map(|(inbound, _)| Wait::new(m, id, *inbound)).collect::<Result<Vec<_>, _>>()?;
    let timers = (0..).zip(&scope.alarms).map(|(index, alarm)| first_deadline(m, id, alarm, index));
    let timers = timers.collect::<Result<Vec<_>, _>>()?;
    waits.into_iter().for_each(|wait| m.state.tree.open_wait(id, wait));
    timers.iter().for_each(|timer| m.state.tree.set_timer(id, *timer));
    if timers.iter().any(|timer| timer.due <= m.context.now) {
        m.defer(id, Op::Continue);
    }
    Ok(())
}

/// The body has taken its first steps, and alarms were due before it began. If the scope now waits for a message they
/// are left to a tick, which lets one that came earlier win.
pub(super) fn after_first_steps(m: &mut Machine, id: FrameId, scope: &Scope) -> Done {
    let mut inside = vec![id];
    while let Some(frame) = inside.pop() {
        if !m.state.tree[frame].waits.is_empty() {
            return Ok(());
        }
        inside.extend(m.state.tree.children(frame));
    }
    ring_overdue(m, id, scope)
}

/// Alarms that were due before the body began fire even if it ends within its first steps.
pub(super) fn body_ended(m: &mut Machine, id: FrameId, scope: &Scope) -> Done {
    let is_own = |Step(frame, op): &Step| *frame == id && matches!(op, Op::Continue);
    let is_in_first_steps = !m.state.tree[id].timers.is_empty() && m.state.agenda.deferred.iter().rev().any(is_own);
    if is_in_first_steps { ring_overdue(m, id, scope) } else { Ok(()) }
}

fn ring_overdue(m: &mut Machine, id: FrameId, scope: &Scope) -> Done {
    let first = m.state.agenda.urgent.len();
    for timer in m.state.tree[id].timers.clone() {
        if timer.due <= m.context.now {
            fire_alarm(m, id, scope, timer.index)?;
        }
    }
    m.state.agenda.urgent[first..].reverse();
    Ok(())
}

pub(crate) fn interval(m: &Machine, id: FrameId, alarm: &EventAlarm) -> Result<Option<Span>, Fault> {
    let now = m.context.now;
    let every = alarm.repeat_every.as_ref().map(|every| every.eval(&m.env(id))).transpose()?;
    if let Some(every) = every.filter(|every| now.plus(*every) <= now) {
        return Err(faults::invalid_value(m, format!("expected repeatEvery to be longer than zero, found {every}")));
    }
    Ok(every)
}

pub(crate) fn first_deadline(m: &Machine, id: FrameId, alarm: &EventAlarm, index: u32) -> Result<Deadline, Fault> {
    let every = interval(m, id, alarm)?;
    let due = match &alarm.first {
        Some(timer) => wait::due(m, id, timer)?,
        None => m.context.now.plus(every.unwrap_or_default()),
    };
    // A time that has passed is kept, so that the alarm beats later messages. Repeats count from now.
    let due = if every.is_some() { due.max(m.context.now) } else { due };
    Ok(Deadline { index, every, due, ..m.deadline(alarm.body, due) })
}

pub(super) fn fire_alarm(m: &mut Machine, id: FrameId, scope: &Scope, index: u32) -> Done {
    let (Some(timer), Some(alarm)) = (m.state.tree.take_timer(id, index), scope.alarms.get(index as usize)) else {
        return Ok(());
    };
    if let Some(due) = timer.every.and_then(|every| next_repeat(timer.due, every, m.context.now)) {
        m.state.tree.set_timer(id, Deadline { due, ..timer });
    }
    m.record(id, Happening::TimerFired);
    m.descend(id, alarm.body)
}

/// The first beat after `now`, so that repeats don't drift and missed ones fire once.
fn next_repeat(due: Timestamp, every: Span, now: Timestamp) -> Option<Timestamp> {
    let now = now.max(due);
    if every.months == 0 {
        let beats = (now.millis() - due.millis()).checked_div(every.millis)? + 1;
        return Some(due.plus(Span::from_millis(every.millis.saturating_mul(beats)))).filter(|next| *next > now);
    }
    std::iter::successors(Some(due), |beat| Some(beat.plus(every)).filter(|next| next > beat)).find(|beat| *beat > now)
}

/// Gives the frame that takes the message.
pub(crate) fn spawn_for_message(m: &mut Machine, id: FrameId, scope: &Scope, inbound: InboundId) -> FrameId {
    let (_, body) = scope.events.iter().find(|(own, _)| *own == inbound).expect("a scope waits for its own events");
    m.spawn(id, *body)
}
