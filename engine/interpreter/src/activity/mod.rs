//! The activities, and which of them each step belongs to.

pub(crate) mod aggregate;
mod basic;
pub(crate) mod catch;
pub(crate) mod compensate;
mod conditional;
pub(crate) mod events;
mod flow;
pub(crate) mod for_each;
pub(crate) mod invoke;
pub(crate) mod loops;
pub(crate) mod pick;
mod reply;
pub(crate) mod resequence;
pub(crate) mod scope;
mod send;
mod sequence;
mod throw;
pub(crate) mod wait;

use baton_model::process::{Activity, NodeId};

use crate::{
    agenda::{Ending, Op},
    frame::{FrameId, Kind},
    history::Happening,
    inbound, isolation, links,
    machine::{Done, Machine},
    termination,
};

pub(crate) fn perform(m: &mut Machine, id: FrameId, op: &Op) -> Done {
    match (op, &m.node(id).activity) {
        (Op::Start, _) => start(m, id),
        (Op::ChildEnded(child, ending), _) => child_ended(m, id, *child, *ending),
        (Op::Leave(ending), _) => links::leave(m, id, *ending),
        (Op::Initiate(inbound, message), _) => crate::redirect::initiate(m, id, *inbound, message),
        (Op::Correlate(inbound, message), _) => inbound::correlate(m, id, *inbound, message),
        (Op::Bind(_, message), Activity::Resequence(order)) => resequence::admit(m, id, order, message),
        (Op::Bind(inbound, message), _) => inbound::bind(m, id, *inbound, message),
        (Op::BindRound, _) => for_each::bind_round(m, id),
        (Op::Settle, _) => settle(m, id),

        (Op::Alarm(_), Activity::Wait(_)) => wait::fire_alarm(m, id),
        (Op::Alarm(index), Activity::Pick(pick)) => pick::fire_alarm(m, id, pick, *index),
        (Op::Choose(inbound), Activity::Pick(pick)) => pick::choose(m, id, pick, *inbound),
        (Op::Choose(inbound), Activity::Aggregate(aggregate)) => aggregate::taken(m, id, aggregate, *inbound),
        (Op::Continue, Activity::Aggregate(aggregate)) => aggregate::advance(m, id, aggregate),
        (Op::Alarm(index), Activity::Aggregate(_)) => aggregate::fire_alarm(m, id, *index),
        (Op::Choose(_) | Op::Continue, Activity::Resequence(order)) => resequence::advance(m, id, order),
        (Op::Alarm(index), Activity::Resequence(order)) => resequence::fire_alarm(m, id, order, *index),
        (Op::Alarm(_) | Op::Continue, Activity::Invoke(invoke)) => invoke::advance(m, id, invoke),
        (Op::Continue, Activity::While { condition, body }) => loops::repeat_if(m, id, condition, true, *body),
        (Op::Continue, Activity::RepeatUntil { body, condition }) => loops::repeat_if(m, id, condition, false, *body),
        (Op::Continue, Activity::ForEach(for_each)) => for_each::start_round(m, id, for_each),
        (Op::Alarm(_), Activity::ForEach(_)) => for_each::time_out(m, id),
        (Op::Open, Activity::Scope(scope)) => scope::open(m, id, scope),
        (Op::EnableEvents, Activity::Scope(scope)) => events::enable(m, id, scope),
        (Op::Continue, Activity::Scope(scope)) => events::after_first_steps(m, id, scope),
        (Op::Alarm(index), Activity::Scope(scope)) => events::fire_alarm(m, id, scope, *index),
        (Op::Compensate, Activity::Scope(scope)) => scope::run_compensation_handler(m, id, scope),
        (op, _) => unreachable!("{} has no step {op:?}", m.node(id).label()),
    }
}

fn start(m: &mut Machine, id: FrameId) -> Done {
    // A retried activity has been admitted before.
    if matches!(m.state.tree[id].kind, Kind::Ready) {
        if !links::admit(m, id)? {
            return Ok(());
        }
        m.state.tree[id].kind = Kind::Running;
        m.mark(id, Happening::Entered);
    }
    match &m.node(id).activity {
        Activity::Empty => m.finish(id),
        Activity::Assign(changes) => basic::assign(m, id, changes),
        Activity::Log { level, text } => basic::log(m, id, *level, text),
        Activity::Wait(timer) => wait::start(m, id, timer),
        Activity::Throw(fault) => throw::throw(m, id, fault),
        Activity::Rethrow => throw::rethrow(m, id),
        Activity::Exit => throw::exit(m, id),
        Activity::Compensate { target } => compensate::start(m, id, *target),
        Activity::Pick(pick) => pick::start(m, id, pick),
        Activity::Aggregate(aggregate) => aggregate::start(m, id, aggregate),
        Activity::Resequence(_) => resequence::start(m, id),
        Activity::Reply(reply) => reply::start(m, id, reply),
        Activity::Send(send) => send::start(m, id, send),
        Activity::Invoke(invoke) => invoke::start(m, id, invoke),
        Activity::Sequence(children) => sequence::advance(m, id, children),
        Activity::Flow(children) => flow::start(m, id, children),
        Activity::If { branches, otherwise } => conditional::start(m, id, branches, *otherwise),
        Activity::While { condition, body } => loops::repeat_if(m, id, condition, true, *body),
        Activity::RepeatUntil { body, .. } => m.descend(id, *body),
        Activity::ForEach(for_each) => for_each::start(m, id, for_each),
        Activity::Catch(catch) => catch::start(m, id, catch),
        Activity::Scope(_) => {
            isolation::enter(m, id, Op::Open);
            Ok(())
        }
    }
}

fn child_ended(m: &mut Machine, id: FrameId, child: NodeId, ending: Ending) -> Done {
    match &m.node(id).activity {
        Activity::Sequence(children) => sequence::advance(m, id, children),
        Activity::Flow(_) => flow::join(m, id),
        Activity::While { .. } | Activity::RepeatUntil { .. } => loops::pass_ended(m, id),
        Activity::ForEach(for_each) => for_each::round_ended(m, id, for_each, ending),
        Activity::Aggregate(aggregate) => aggregate::collect(m, id, aggregate),
        Activity::Resequence(_) => loops::pass_ended(m, id),
        Activity::Scope(scope) => scope::child_ended(m, id, scope, child),
        Activity::Compensate { .. } => compensate::advance(m, id),
        _ => m.finish(id),
    }
}

fn settle(m: &mut Machine, id: FrameId) -> Done {
    match &m.node(id).activity {
        _ if m.state.tree.has_children(id) => {}
        _ if m.state.tree[id].halted => termination::settle(m, id),
        Activity::Scope(scope) => scope::settle(m, id, scope),
        Activity::ForEach(for_each) => return for_each::conclude(m, id, for_each),
        _ => {}
    }
    Ok(())
}
