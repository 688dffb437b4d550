//! `forEach`, serial and parallel.
//!
//! Rounds start one at a time, each once the one before has ended or has to wait, and only while `maxParallel` and the
//! instance's limit on branches leave room. The completion condition and the timeout terminate those still running.
//!
//! Nor does a round start while the others have as many calls under way as a server makes at once. Its own call could
//! only wait, and until then would make the state larger that each result has to read and write.

use std::collections::BTreeSet;

use baton_model::{
    Fault, StandardFault, Value,
    process::{Activity, ForEach, Round, Rounds},
};
use jaq_json::Val;
use serde::{Deserialize, Serialize};

use super::invoke;
use crate::{
    agenda::{Ending, Op},
    codec::{HoldsValues, Visitor},
    faults,
    frame::{Deadline, FrameId, Kind},
    history::Happening,
    machine::{Done, Machine},
    result_buffer::{self, ResultBuffer},
    termination,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    first: u32,
    items: Option<Value>,
    rounds: u64,
    started: u64,
    ended: u64,
    /// How many rounds may run at once.
    width: u32,
    /// How many more rounds the completion condition wants.
    wanted: Option<u32>,
    pub results: ResultBuffer,
    /// The step that starts the next round is on the agenda.
    scheduled: bool,
    ending: bool,
    /// The activities inside it whose call is with a connector, for as long as it has rounds to start.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    calling: BTreeSet<FrameId>,
}

impl Progress {
    pub fn is_ending(&self) -> bool {
        self.ending
    }
}

fn progress<'m>(m: &'m mut Machine, id: FrameId) -> &'m mut Progress {
    match &mut m.state.tree[id].kind {
        Kind::ForEach(progress) => progress,
        _ => unreachable!("only a forEach that has started has rounds"),
    }
}

fn elements(items: &Value) -> Option<&[Val]> {
    if let Ok(Val::Arr(elements)) = items.json() { Some(elements) } else { None }
}

pub(super) fn start(m: &mut Machine, id: FrameId, for_each: &ForEach) -> Done {
    let plan = plan(m, id, for_each)?;
    let timer = timer(m, id, for_each)?;
    let is_done = plan.rounds == 0 || plan.wanted == Some(0);
    m.state.tree[id].kind = Kind::ForEach(Box::new(plan));
    if is_done {
        return conclude(m, id, for_each);
    }
    timer.into_iter().for_each(|timer| m.state.tree.set_timer(id, timer));
    start_round(m, id, for_each)
}

/// For its timeout, counted from now.
pub(crate) fn timer(m: &Machine, id: FrameId, for_each: &ForEach) -> Result<Option<Deadline>, Fault> {
    let timeout = for_each.timeout.as_ref().map(|timeout| timeout.eval(&m.env(id))).transpose()?;
    Ok(timeout.map(|timeout| m.deadline(m.state.tree[id].node, m.context.now.plus(timeout))))
}

fn plan(m: &Machine, id: FrameId, for_each: &ForEach) -> Result<Progress, Fault> {
    let (env, mut plan) = (m.env(id), Progress::default());
    match &for_each.rounds {
        Rounds::Counter { first, last } => {
            plan.first = first.eval(&env)?;
            plan.rounds = (u64::from(last.eval(&env)?) + 1).saturating_sub(plan.first.into());
        }
        Rounds::Items(expression) => {
            let items = expression.eval(&env)?;
            let not_an_array = || faults::invalid_value(m, format!("expected {} to be an array", expression.text()));
            plan.rounds = elements(&items).ok_or_else(not_an_array)?.len() as u64;
            plan.items = Some(items);
        }
    }
    plan.width = match &for_each.max_parallel {
        _ if !for_each.parallel => 1,
        Some(most) => most.eval(&env)?,
        None => u32::MAX,
    };
    if plan.width == 0 {
        return Err(faults::invalid_value(m, "expected maxParallel to be at least 1, found 0".into()));
    }
    plan.wanted = for_each.completion.as_ref().map(|completion| completion.branches.eval(&env)).transpose()?;
    if let Some(wanted) = plan.wanted.filter(|wanted| u64::from(*wanted) > plan.rounds) {
        let message = format!("the completion condition wants {wanted} branches, of {}", plan.rounds);
        return Err(Fault::standard(StandardFault::InvalidBranchCondition, message));
    }
    Ok(plan)
}

pub(super) fn start_round(m: &mut Machine, id: FrameId, for_each: &ForEach) -> Done {
    let has_room = m.state.tree.branches() < m.context.limits.branches as usize && !has_enough_calls(m, id);
    let progress = progress(m, id);
    progress.scheduled = false;
    let running = progress.started - progress.ended;
    if progress.started == progress.rounds || running >= progress.width.into() || (running > 0 && !has_room) {
        return Ok(());
    }
    let round = progress.started as u32;
    progress.started += 1;
    if progress.started == progress.rounds {
        progress.calling.clear();
    }
    if progress.started < progress.rounds && progress.width > 1 {
        progress.scheduled = true;
        m.push(id, Op::Continue);
    }
    let body = m.spawn(id, for_each.body);
    m.state.tree[body].round = Some(round);
    m.push(body, Op::BindRound);
    Ok(())
}

/// If so, one of them is sure to end and let it go on, even if a migration or a repair has taken others away.
fn has_enough_calls(m: &mut Machine, id: FrameId) -> bool {
    let most = m.context.limits.calls.max(1) as usize;
    while progress(m, id).calling.len() >= most
        && let Some(call) = progress(m, id).calling.first().copied()
    {
        let tree = &m.state.tree;
        if tree.get(call).is_some_and(invoke::is_under_way) && tree.chain(call).any(|(around, _)| around == id) {
            return true;
        }
        progress(m, id).calling.remove(&call);
    }
    false
}

/// An attempt of this activity has gone to a connector, or has ended.
pub(super) fn note_call(m: &mut Machine, call: FrameId, is_under_way: bool) {
    let mut next = m.state.tree[call].parent;
    while let Some(id) = next {
        let frame = &mut m.state.tree[id];
        next = frame.parent;
        let Kind::ForEach(progress) = &mut frame.kind else { continue };
        if progress.width == 1 || progress.started == progress.rounds {
            continue;
        }
        if is_under_way {
            progress.calling.insert(call);
        } else if progress.calling.remove(&call)
            && !progress.scheduled
            && progress.started - progress.ended < progress.width.into()
        {
            progress.scheduled = true;
            m.defer(id, Op::Continue);
        }
    }
}

/// The `forEach` of which `body` is a round, with the round's index.
fn owner<'c>(m: &Machine<'_, 'c>, body: FrameId) -> Option<(FrameId, &'c ForEach, u32)> {
    let frame = &m.state.tree[body];
    let (round, id) = (frame.round?, frame.parent?);
    if let Activity::ForEach(for_each) = &m.node(id).activity { Some((id, for_each, round)) } else { None }
}

pub(super) fn bind_round(m: &mut Machine, body: FrameId) -> Done {
    let Some((id, for_each, round)) = owner(m, body) else { return Ok(()) };
    let progress = progress(m, id);
    let item = progress.items.as_ref().and_then(elements).and_then(|items| items.get(round as usize));
    let round = Round { number: progress.first + round, item: item.cloned().map(Value::from_json) };
    let changes = for_each.bind.apply(&m.env(body), &round)?;
    m.assign(body, changes);
    Ok(())
}

/// Gathers the result of a scope that is about to end, if it is a round.
pub(super) fn collect(m: &mut Machine, body: FrameId) -> Done {
    if let Some((id, ForEach { collect: Some(collect), .. }, round)) = owner(m, body) {
        let result = collect.result.eval(&m.env(body))?;
        result_buffer::add(m, id, round, result, collect.result.text())?;
    }
    Ok(())
}

pub(super) fn round_ended(m: &mut Machine, id: FrameId, for_each: &ForEach, ending: Ending) -> Done {
    let successful_only = for_each.completion.as_ref().is_some_and(|completion| completion.successful_only);
    let progress = progress(m, id);
    progress.ended += 1;
    if let Some(wanted) = &mut progress.wanted {
        *wanted -= u32::from(ending == Ending::Successful || !successful_only);
    }
    let left = progress.rounds - progress.ended;
    match progress.wanted {
        Some(0) => end_rounds(m, id),
        Some(wanted) if u64::from(wanted) > left => {
            let message = format!("the completion condition wants {wanted} more branches, with {left} left");
            return Err(Fault::standard(StandardFault::CompletionConditionFailure, message));
        }
        _ if left == 0 => end_rounds(m, id),
        _ if progress.scheduled || progress.started == progress.rounds => {}
        _ => {
            progress.scheduled = true;
            m.defer(id, Op::Continue);
        }
    }
    Ok(())
}

pub(super) fn time_out(m: &mut Machine, id: FrameId) -> Done {
    m.record(id, Happening::TimerFired);
    end_rounds(m, id);
    Ok(())
}

/// It concludes in a step of its own, once nothing runs inside it.
fn end_rounds(m: &mut Machine, id: FrameId) {
    progress(m, id).ending = true;
    termination::halt_inside(m, id);
}

pub(super) fn conclude(m: &mut Machine, id: FrameId, for_each: &ForEach) -> Done {
    if let Some(collect) = &for_each.collect {
        let results = result_buffer::take(m, id)?;
        m.assign(id, vec![(collect.into, results)]);
    }
    m.finish(id)
}

impl HoldsValues for Progress {
    fn visit(&mut self, visitor: &mut Visitor) {
        self.results.visit(visitor);
        self.items.iter_mut().for_each(visitor);
    }
}
