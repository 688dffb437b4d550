//! Forced termination.
//!
//! Everything inside a frame is halted in one step, so none of it takes another message or runs another activity. The
//! halted frames then go from the inside out, each scope running its termination handler. A scope that is handling a
//! fault or is not interruptible is left to finish, and is waited for.

use baton_model::process::Activity;

use crate::{
    activity::{
        invoke,
        scope::{self, Phase},
    },
    agenda::{Ending, Op, Step},
    exchange,
    frame::{FrameId, Kind},
    history::Happening,
    links,
    machine::Machine,
};

/// Terminates all that runs inside `id`, which gets [`Op::Settle`] when nothing is left.
pub(crate) fn halt_inside(m: &mut Machine, id: FrameId) {
    m.state.tree.disarm(id);
    let mut pending = vec![id];
    while let Some(next) = pending.pop() {
        if next != id {
            if m.state.tree[next].halted || is_protected(m, next) {
                continue;
            }
            invoke::abandon(m, next, true);
            m.state.tree.disarm(next);
            m.state.tree[next].halted = true;
        }
        let before = pending.len();
        pending.extend(m.state.tree.children(next));
        if pending.len() == before {
            m.push(next, Op::Settle);
        }
    }
}

/// Terminates the process's own scope, whose default termination handler compensates. If it is handling a fault, that
/// finishes first, as in any scope.
pub(crate) fn halt_process(m: &mut Machine) {
    m.state.compensating = true;
    if is_protected(m, FrameId::ROOT) {
        return;
    }
    m.state.tree[FrameId::ROOT].halted = true;
    halt_inside(m, FrameId::ROOT);
    // The step of an incident would otherwise run in the middle of its scope's termination handler.
    let tree = &m.state.tree;
    m.state.agenda.urgent.retain(|Step(id, op)| matches!(op, Op::Settle) || tree.get(*id).is_some_and(|f| !f.halted));
}

fn is_protected(m: &Machine, id: FrameId) -> bool {
    match (&m.state.tree[id].kind, &m.node(id).activity) {
        (Kind::Scope(Phase::Active | Phase::Draining | Phase::Compensating), Activity::Scope(scope)) => {
            !scope.interruptible
        }
        (Kind::Scope(_), _) => true,
        _ => false,
    }
}

/// Ends a halted frame that has nothing left inside.
pub(crate) fn settle(m: &mut Machine, id: FrameId) {
    if let (Kind::Scope(Phase::Active | Phase::Draining), Activity::Scope(scope)) =
        (&m.state.tree[id].kind, &m.node(id).activity)
    {
        scope::run_termination_handler(m, id, scope);
    } else {
        remove(m, id);
    }
}

pub(crate) fn remove(m: &mut Machine, id: FrameId) {
    exchange::refuse_orphans(m, id);
    if !matches!(m.state.tree[id].kind, Kind::Ready) {
        m.mark(id, Happening::Terminated);
    }
    links::eliminate(m, id, m.state.tree[id].node);
    m.remove(id, Ending::Unsuccessful);
}
