//! Moving an instance on by hand: past the step of an incident, or to the end of a timer.

use std::collections::BTreeSet;

use baton_model::{
    Fault, Message, Process, ReturnAddress, StandardFault,
    process::{Activity, InboundId, NodeId},
};

use crate::{
    Awaited, Rejection, State, TimerChoice,
    activity::{aggregate, invoke, resequence, scope},
    agenda::{Ending, Op, Step},
    exchange,
    frame::{Deadline, Frame, FrameId, Kind},
    history::Happening,
    lifecycle, links,
    machine::Machine,
    outline::{self, is_within},
    tree::Tree,
};

/// How many of its timers a rejection lists.
const TIMERS_SHOWN: usize = 5;

/// Leaves out as little as it can: the expression that failed where its activity can do without, or else the activity.
pub(crate) fn skip(m: &mut Machine) -> Result<(), Rejection> {
    let Step(id, op) = failed_step(m)?;
    m.state.agenda.urgent.pop();
    lifecycle::revive(m);
    match (op, &m.node(id).activity) {
        (Op::Correlate(inbound, message) | Op::Initiate(inbound, message), _) => m.push(id, Op::Bind(inbound, message)),
        (Op::Bind(..) | Op::BindRound | Op::EnableEvents, _) => {}
        (Op::Leave(ending), _) => {
            let statuses = links::transitions(m, id).into_iter().map(|status| status.unwrap_or(false)).collect();
            links::leave_with(m, id, ending, statuses);
        }
        (Op::Open, Activity::Scope(scope)) => {
            for initialiser in &scope.initialisers {
                let changes = initialiser.eval(&m.env(id)).unwrap_or_default();
                m.assign(id, changes);
            }
            scope::begin(m, id, scope);
        }
        // Only the result of a round can fail as a scope ends.
        (Op::ChildEnded(..), Activity::Scope(_)) => scope::conclude(m, id),
        (Op::ChildEnded(..), Activity::Aggregate(aggregate)) => aggregate::leave_out(m, id, aggregate),
        _ => skip_activity(m, id),
    }
    m.run(None);
    Ok(())
}

fn failed_step(m: &Machine) -> Result<Step, Rejection> {
    let frame = m.state.failure.as_ref().and_then(|failure| failure.frame);
    let step = m.state.agenda.urgent.last().filter(|step| Some(step.0) == frame);
    let Some(step @ Step(id, op)) = step else { return Err(Rejection::CannotSkip("no activity caused")) };
    let holds_start =
        |first: &(InboundId, Message)| is_within(m.process, m.process[first.0].node, m.state.tree[*id].node);
    match op {
        Op::Start if m.state.first_message.as_deref().is_some_and(holds_start) => {
            Err(Rejection::CannotSkip("stands in the way of the message that started the instance"))
        }
        Op::Correlate(..) | Op::Initiate(..) | Op::Bind(..)
            if matches!(m.node(*id).activity, Activity::Resequence(_)) =>
        {
            Err(Rejection::CannotSkip("would lose a message of a sequence"))
        }
        Op::EnableEvents => Ok(step.clone()),
        _ if m.state.tree.has_children(*id) => Err(Rejection::CannotSkip("has activities running inside it")),
        _ => Ok(step.clone()),
    }
}

fn skip_activity(m: &mut Machine, id: FrameId) {
    let (process, node) = (m.process, m.state.tree[id].node);
    invoke::abandon(m, id, true);
    // A reply that is left out must not be missed later. The incident has answered its caller, unless that is an
    // instance, which is told now.
    for (inside, found) in (0..).map(NodeId).zip(&process.nodes) {
        if let Activity::Reply(reply) = &found.activity
            && is_within(process, inside, node)
            && !is_within(process, process[reply.exchange].owner, node)
        {
            let owner = exchange::owner(m, id, reply.exchange);
            let requests = &mut m.state.tree[owner].requests;
            if requests
                .get(&reply.exchange)
                .is_some_and(|caller| caller.as_ref().is_none_or(ReturnAddress::is_instance))
            {
                let caller = requests.remove(&reply.exchange).flatten();
                exchange::refuse(
                    m,
                    caller,
                    &Fault::standard(StandardFault::MissingReply, "an operator skipped the reply"),
                );
            }
        }
    }
    exchange::refuse_orphans(m, id);
    resequence::abandon(m, id);
    m.mark(id, Happening::Skipped);
    links::eliminate_others(m, id, None);
    m.depart(id, Ending::Successful);
}

/// Makes the timer due now, so that it fires as it would have, after any that are overdue.
pub(crate) fn fire_timer(m: &mut Machine, choice: &TimerChoice) -> Result<(), Rejection> {
    let (process, tree, now) = (m.process, &mut m.state.tree, m.context.now);
    let mut timers = Vec::from_iter(timers_to_fire(tree));
    timers.sort_by_key(|(id, timer)| (timer.due, timer.order, *id));
    let fits = |(id, timer): &&(FrameId, Deadline)| {
        let mut labels = timer_labels(process, tree[*id].node, timer);
        choice.due.is_none_or(|due| due == timer.due)
            && choice.activity.as_ref().is_none_or(|wanted| labels.any(|label| label == *wanted))
    };
    let Some(&(id, timer)) = timers.iter().find(fits) else {
        let show = |(id, timer): &(FrameId, Deadline)| format!("{} at {}", process[tree[*id].node].label(), timer.due);
        let shown: Vec<_> = timers.iter().take(TIMERS_SHOWN).map(show).collect();
        return Err(Rejection::NoTimer(if shown.is_empty() { "no timer".into() } else { shown.join(", ") }));
    };
    tree.take_timer(id, timer.index);
    tree.set_timer(id, Deadline { due: timer.due.min(now), ..timer });
    m.run(Some(now));
    Ok(())
}

impl State {
    /// Every label by which an operator can choose one of its timers to fire.
    pub fn timer_labels(&self, process: &Process) -> BTreeSet<String> {
        timers_to_fire(&self.tree).flat_map(|(id, timer)| timer_labels(process, self.tree[id].node, &timer)).collect()
    }
}

fn timers_to_fire(tree: &Tree) -> impl Iterator<Item = (FrameId, Deadline)> {
    let waiting = tree.iter().filter(|(id, frame)| !is_calling(*id, frame));
    waiting.flat_map(|(id, frame)| frame.timers.iter().map(move |timer| (id, *timer)))
}

/// The timer of a call in flight is its timeout, and firing that would only make it fail.
fn is_calling(id: FrameId, frame: &Frame) -> bool {
    let Kind::Invoke(calling) = &frame.kind else { return false };
    !matches!(calling.describe(id, frame), Some(Awaited::Call { retry_at: Some(_), .. }))
}

/// That of the scope's `onAlarm`, if the timer belongs to one, and that of the activity.
fn timer_labels<'p>(process: &'p Process, node: NodeId, timer: &Deadline) -> impl Iterator<Item = String> + use<'p> {
    let alarm = outline::scope(process, node).and_then(|scope| scope.alarms.get(timer.index as usize));
    alarm.map(|alarm| alarm.body).into_iter().chain([node]).map(|node| process[node].label())
}
