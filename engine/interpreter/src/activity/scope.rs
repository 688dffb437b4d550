//! `scope`, and the process itself.
//!
//! ```text
//! active -> draining -> (completes)       the body ends, and then the event handlers that still run
//! active | draining -> unwinding          a fault: all inside is terminated
//! unwinding -> catching -> (ends)         a handler fits
//! unwinding -> defaulting -> (fails)      none does: compensate, then rethrow
//! active | draining -> terminating        terminated from outside: the termination handler runs
//! (snapshot) -> compensating              the compensation handler runs
//! any handler -> failing -> (fails)       a fault in the handler
//! ```
//!
//! Only a scope that completes can be compensated.

use baton_model::{
    Fault, StandardFault,
    process::{NodeId, Scope},
};
use serde::{Deserialize, Serialize};

use super::{catch, compensate, events, for_each};
use crate::{
    Status,
    agenda::{Ending, Op},
    codec::{HoldsValues, Visitor},
    exchange, faults,
    frame::{FrameId, Kind},
    history::Happening,
    lifecycle, links,
    machine::{Done, Machine},
    outline,
    state::Raised,
    termination,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Phase {
    #[serde(rename = "A")]
    Active,
    Draining,
    Unwinding(Box<Raised>),
    Catching(Box<Raised>),
    Defaulting(Box<Raised>),
    Terminating,
    Compensating,
    Failing(Box<Raised>),
}

impl Phase {
    /// Whether one of its fault, termination or compensation handlers has begun.
    pub fn is_in_handler(&self) -> bool {
        !matches!(self, Self::Active | Self::Draining | Self::Unwinding(_))
    }
}

fn phase<'m>(m: &'m Machine, id: FrameId) -> &'m Phase {
    match &m.state.tree[id].kind {
        Kind::Scope(phase) => phase,
        _ => unreachable!("only a scope that has opened has a phase"),
    }
}

fn enter(m: &mut Machine, id: FrameId, phase: Phase) {
    m.state.tree[id].kind = Kind::Scope(phase);
}

/// Until this succeeds the scope has no handlers, so its faults go to the scope around it.
pub(super) fn open(m: &mut Machine, id: FrameId, scope: &Scope) -> Done {
    for initialiser in &scope.initialisers {
        let changes = initialiser.eval(&m.env(id)).map_err(initialisation_failure)?;
        m.assign(id, changes);
    }
    begin(m, id, scope);
    Ok(())
}

pub(crate) fn begin(m: &mut Machine, id: FrameId, scope: &Scope) {
    enter(m, id, Phase::Active);
    m.spawn(id, scope.body);
    if m.state.first_message.is_none() && has_events(scope) {
        m.push(id, Op::EnableEvents);
    }
}

pub(super) fn has_events(scope: &Scope) -> bool {
    !scope.events.is_empty() || !scope.alarms.is_empty()
}

fn initialisation_failure(cause: Fault) -> Fault {
    if cause.from_engine {
        return cause;
    }
    Fault::standard(StandardFault::ScopeInitializationFailure, format!("{}: {}", cause.name.local, cause.message))
}

pub(super) fn child_ended(m: &mut Machine, id: FrameId, scope: &Scope, child: NodeId) -> Done {
    match phase(m, id) {
        Phase::Active if child != scope.body => Ok(()),
        Phase::Active | Phase::Draining => {
            events::body_ended(m, id, scope)?;
            enter(m, id, Phase::Draining);
            m.state.tree.disarm(id);
            if m.state.tree.has_children(id) { Ok(()) } else { close(m, id) }
        }
        Phase::Catching(_) if id == FrameId::ROOT && m.state.compensating => {
            run_termination_handler(m, id, scope);
            Ok(())
        }
        Phase::Catching(_) => close(m, id),
        Phase::Defaulting(_) => {
            continue_default_handler(m, id);
            Ok(())
        }
        Phase::Terminating => {
            continue_termination(m, id, scope);
            Ok(())
        }
        Phase::Compensating => continue_compensation(m, id, scope),
        Phase::Unwinding(_) | Phase::Failing(_) => Ok(()),
    }
}

fn close(m: &mut Machine, id: FrameId) -> Done {
    exchange::check_replied(m, id)?;
    for_each::collect(m, id)?;
    conclude(m, id);
    Ok(())
}

/// Ends a scope whose body or fault handler has ended.
pub(crate) fn conclude(m: &mut Machine, id: FrameId) {
    let ending = if phase(m, id).is_in_handler() { Ending::Unsuccessful } else { Ending::Successful };
    if ending == Ending::Successful {
        compensate::install(m, id);
    }
    links::eliminate_others(m, id, None);
    m.end(id, ending);
}

/// A fault has reached the scope, from its body or from one of its handlers.
pub(crate) fn take_fault(m: &mut Machine, id: FrameId, raised: Raised) {
    let name = &raised.fault.name;
    let exits = outline::scope(m.process, m.state.tree[id].node).is_some_and(|scope| scope.exit_on_standard_fault);
    if exits && !raised.fault.from_engine && name.is_standard() && *name != StandardFault::JoinFailure.name() {
        return lifecycle::end(m, Status::Terminated, Some(raised));
    }
    let next = if phase(m, id).is_in_handler() { Phase::Failing } else { Phase::Unwinding };
    enter(m, id, next(Box::new(raised)));
    termination::halt_inside(m, id);
}

/// Goes on with a fault, now that nothing runs inside the scope.
pub(super) fn settle(m: &mut Machine, id: FrameId, scope: &Scope) {
    match phase(m, id).clone() {
        Phase::Unwinding(raised) => {
            let handler = catch::select(m, id, scope, &raised.fault);
            links::eliminate_others(m, id, handler);
            if let Some(handler) = handler {
                enter(m, id, Phase::Catching(raised));
                m.spawn(id, handler);
            } else {
                enter(m, id, Phase::Defaulting(raised));
                continue_default_handler(m, id);
            }
        }
        Phase::Failing(raised) => fail(m, id, *raised),
        _ => {}
    }
}

fn continue_default_handler(m: &mut Machine, id: FrameId) {
    if !compensate::run_next(m, id)
        && let Phase::Defaulting(raised) = phase(m, id).clone()
    {
        fail(m, id, *raised);
    }
}

/// Ends the scope and passes the fault on, unless what is around it is already being terminated.
fn fail(m: &mut Machine, id: FrameId, raised: Raised) {
    m.mark(id, Happening::Failed);
    let Some(parent) = m.state.tree[id].parent else { return lifecycle::end(m, Status::Faulted, Some(raised)) };
    exchange::refuse_own(m, id, &raised.fault);
    links::eliminate(m, id, m.state.tree[id].node);
    if m.state.tree[parent].is_stopping() {
        m.remove(id, Ending::Unsuccessful);
    } else {
        m.discard(id);
        faults::propagate(m, parent, raised);
    }
}

pub(crate) fn run_termination_handler(m: &mut Machine, id: FrameId, scope: &Scope) {
    m.state.tree[id].halted = false;
    enter(m, id, Phase::Terminating);
    links::eliminate_others(m, id, scope.termination);
    match scope.termination {
        Some(handler) => _ = m.spawn(id, handler),
        None => continue_termination(m, id, scope),
    }
}

fn continue_termination(m: &mut Machine, id: FrameId, scope: &Scope) {
    if scope.termination.is_some() || !compensate::run_next(m, id) {
        termination::remove(m, id);
    }
}

pub(super) fn run_compensation_handler(m: &mut Machine, id: FrameId, scope: &Scope) -> Done {
    enter(m, id, Phase::Compensating);
    m.mark(id, Happening::Compensating);
    for (variable, value) in m.state.tree[id].locals.variables.clone() {
        if !m.process[variable].hidden {
            m.record(id, Happening::Restored(variable, value));
        }
    }
    let Some(handler) = scope.compensation else { return continue_compensation(m, id, scope) };
    m.descend(id, handler)
}

fn continue_compensation(m: &mut Machine, id: FrameId, scope: &Scope) -> Done {
    if scope.compensation.is_some() || !compensate::run_next(m, id) {
        exchange::check_replied(m, id)?;
        m.mark(id, Happening::Compensated);
        m.remove(id, Ending::Successful);
    }
    Ok(())
}

impl HoldsValues for Phase {
    fn visit(&mut self, visitor: &mut Visitor) {
        if let Self::Unwinding(raised) | Self::Catching(raised) | Self::Defaulting(raised) | Self::Failing(raised) =
            self
        {
            raised.fault.visit(visitor);
        }
    }
}
