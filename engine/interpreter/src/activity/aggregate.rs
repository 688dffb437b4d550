//! `aggregate`.
//!
//! ```text
//! listening -> taking a part -> listening    the body runs, the part is collected, and no ending is met
//! taking a part -> ended                     goodEnough, condition or count, in that order
//! listening -> ended                         the closing message, the deadline, or too long without a part
//! ```
//!
//! Nothing is armed while a part is being taken, so each part is taken whole and in order. What arrives meanwhile waits
//! in the inbox, and counts if it was accepted before the deadline.

use baton_model::{
    Fault, Timestamp, Value,
    process::{Aggregate, Expr, InboundId},
};
use jaq_json::Val;
use serde::{Deserialize, Serialize};

use super::{pick, wait};
use crate::{
    agenda::Op,
    frame::{Deadline, FrameId, Kind},
    history::Happening,
    inbound::Wait,
    machine::{Done, Machine},
    result_buffer::{self, ResultBuffer},
};

const DEADLINE: u32 = 0;
const IDLE: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Aggregation {
    received: u32,
    /// Set as it first listens.
    deadline: Option<Timestamp>,
    pub parts: ResultBuffer,
    ending: Option<Ending>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[strum(serialize_all = "camelCase")]
enum Ending {
    GoodEnough,
    Condition,
    Count,
    ClosedBy,
    Timeout,
    Idle,
}

impl Aggregation {
    pub fn describe(&self) -> String {
        format!("{} {} so far", self.received, if self.received == 1 { "part" } else { "parts" })
    }
}

fn aggregation<'m>(m: &'m mut Machine, id: FrameId) -> &'m mut Aggregation {
    match &mut m.state.tree[id].kind {
        Kind::Aggregate(aggregation) => aggregation,
        _ => unreachable!("only an aggregate that has started has parts"),
    }
}

pub(super) fn start(m: &mut Machine, id: FrameId, aggregate: &Aggregate) -> Done {
    m.state.tree[id].kind = Kind::Aggregate(Box::default());
    show_count(m, id, aggregate);
    if !pick::take_first_message(m, id) {
        let known_early = aggregate.count.as_ref().filter(|count| !count.needs_part);
        if known_early.map(|count| count.wanted.eval(&m.env(id))).transpose()? == Some(Some(0)) {
            aggregation(m, id).ending = Some(Ending::Count);
        }
        m.push(id, Op::Continue);
    }
    Ok(())
}

/// A message has been taken, and is in its variables.
pub(super) fn taken(m: &mut Machine, id: FrameId, aggregate: &Aggregate, inbound: InboundId) -> Done {
    if aggregate.closer == Some(inbound) {
        return end(m, id, Some(Ending::ClosedBy));
    }
    let aggregation = aggregation(m, id);
    aggregation.received = aggregation.received.saturating_add(1);
    show_count(m, id, aggregate);
    m.descend(id, aggregate.body)
}

fn show_count(m: &mut Machine, id: FrameId, aggregate: &Aggregate) {
    let received = aggregation(m, id).received as usize;
    m.assign(id, Vec::from_iter(aggregate.counter.map(|counter| (counter, Value::from_json(Val::from(received))))));
}

/// The body has run for the newest part.
pub(super) fn collect(m: &mut Machine, id: FrameId, aggregate: &Aggregate) -> Done {
    let received = aggregation(m, id).received;
    let ending = ending(m, id, aggregate, received)?;
    if let Some(collect) = &aggregate.collect {
        let result = collect.result.eval(&m.env(id))?;
        if ending == Some(Ending::GoodEnough) {
            aggregation(m, id).parts = ResultBuffer::default();
        }
        result_buffer::add(m, id, received, result, collect.result.text())?;
    }
    end(m, id, ending)
}

/// As [`collect`], but without the part, for an operator who skips that.
pub(crate) fn leave_out(m: &mut Machine, id: FrameId, aggregate: &Aggregate) {
    let received = aggregation(m, id).received;
    aggregation(m, id).ending = ending(m, id, aggregate, received).unwrap_or(None);
    m.push(id, Op::Continue);
}

fn ending(m: &Machine, id: FrameId, aggregate: &Aggregate, received: u32) -> Result<Option<Ending>, Fault> {
    let env = m.env(id);
    let holds = |test: &Option<Expr<bool>>| test.as_ref().map_or(Ok(false), |test| test.eval(&env));
    if holds(&aggregate.good_enough)? {
        return Ok(Some(Ending::GoodEnough));
    }
    if holds(&aggregate.condition)? {
        return Ok(Some(Ending::Condition));
    }
    let wanted = aggregate.count.as_ref().map_or(Ok(None), |count| count.wanted.eval(&env))?;
    Ok(wanted.filter(|wanted| received >= *wanted).map(|_| Ending::Count))
}

pub(super) fn fire_alarm(m: &mut Machine, id: FrameId, index: u32) -> Done {
    m.state.tree.disarm(id);
    m.record(id, Happening::TimerFired);
    end(m, id, Some(if index == IDLE { Ending::Idle } else { Ending::Timeout }))
}

/// What follows is a step of its own, so that retrying it collects no part twice.
fn end(m: &mut Machine, id: FrameId, ending: Option<Ending>) -> Done {
    aggregation(m, id).ending = ending;
    m.push(id, Op::Continue);
    Ok(())
}

pub(super) fn advance(m: &mut Machine, id: FrameId, aggregate: &Aggregate) -> Done {
    let Some(ending) = aggregation(m, id).ending else { return listen(m, id, aggregate) };
    let mut changes = Vec::from_iter(aggregate.ended_by.map(|into| (into, Value::string(<&str>::from(ending)))));
    if let Some(collect) = &aggregate.collect {
        changes.push((collect.into, result_buffer::take(m, id)?));
    }
    m.assign(id, changes);
    m.finish(id)
}

fn listen(m: &mut Machine, id: FrameId, aggregate: &Aggregate) -> Done {
    let (deadline, timer) = alarms(m, id, aggregate)?;
    // Of two waits that would take a message, the older does.
    let waits = aggregate.closer.into_iter().chain([aggregate.part]).map(|inbound| Wait::new(m, id, inbound));
    for wait in waits.collect::<Result<Vec<_>, _>>()? {
        m.state.tree.open_wait(id, wait);
    }
    aggregation(m, id).deadline = deadline;
    timer.into_iter().for_each(|timer| m.state.tree.set_timer(id, timer));
    Ok(())
}

/// The timer that it would set now, after a migration has changed which alarms it has.
pub(crate) fn next_timer(m: &mut Machine, id: FrameId, aggregate: &Aggregate) -> Result<Option<Deadline>, Fault> {
    let (deadline, timer) = alarms(m, id, aggregate)?;
    aggregation(m, id).deadline = deadline;
    Ok(timer)
}

pub(crate) fn has_alarm(aggregate: &Aggregate, index: u32) -> bool {
    if index == DEADLINE { aggregate.deadline.is_some() } else { aggregate.idle.is_some() }
}

/// Its deadline, and a timer for the earlier of that and the end of its idle time.
fn alarms(m: &mut Machine, id: FrameId, aggregate: &Aggregate) -> Result<(Option<Timestamp>, Option<Deadline>), Fault> {
    let deadline = match (aggregation(m, id).deadline, &aggregate.deadline) {
        (_, None) => None,
        (None, Some(timer)) => Some(wait::due(m, id, timer)?),
        (known, Some(_)) => known,
    };
    let idle = aggregate.idle.as_ref().map(|idle| idle.eval(&m.env(id))).transpose()?;
    let alarms = [deadline.map(|due| (due, DEADLINE)), idle.map(|idle| (m.context.now.plus(idle), IDLE))];
    // It keeps its time even if that has passed, so that a backlog cannot extend it.
    let timer = |(due, index)| Deadline { due, index, ..m.deadline(m.state.tree[id].node, due) };
    Ok((deadline, alarms.into_iter().flatten().min().map(timer)))
}
