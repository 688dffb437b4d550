//! Where a fault goes: to a handler, or into an incident.
//!
//! Whether an engine fault will be caught is settled before anything is terminated, so an incident leaves the instance
//! exactly as it was before the step.

use baton_model::{
    Fault, StandardFault,
    process::{Activity, NodeId},
};

use crate::{
    Status,
    activity::{
        catch,
        scope::{self, Phase},
    },
    agenda::Step,
    frame::{FrameId, Kind},
    history::Happening,
    lifecycle,
    machine::Machine,
    rewind,
    state::Raised,
};

/// An expression gave a value that its activity cannot use.
pub(crate) fn invalid_value(m: &Machine, message: String) -> Fault {
    match m.process.behaviours.invalid_value_is_engine_fault {
        false => Fault::standard(StandardFault::InvalidExpressionValue, message),
        true => Fault::expression_failed(message),
    }
}

pub(crate) fn step_failed(m: &mut Machine, step: Step, mut fault: Fault) {
    if !fault.from_engine {
        return raise(m, step.0, fault);
    }
    if let Some((scope, handler)) = catcher(m, step.0, &fault) {
        rewind::prepare(m, scope, handler, &step);
        return raise(m, step.0, fault);
    }
    if matches!(m.node(step.0).activity, Activity::Rethrow) {
        fault.message += match rewind::way_back(m, step.0) {
            Some(_) => "; it was rethrown and no outer catch names it: a retry runs the step that failed again",
            None => {
                "; it was rethrown and no outer catch names it. Other work of its scope has been ended or undone, \
                 so it cannot be retried: skip the rethrow to go on, or terminate the instance"
            }
        };
    }
    pause_at(m, step, fault);
}

/// Makes an incident, with `step` as the one to retry.
pub(crate) fn pause_at(m: &mut Machine, step: Step, fault: Fault) {
    let id = step.0;
    m.state.agenda.urgent.push(step);
    let raised = locate(m, id, fault);
    lifecycle::pause(m, raised, Some(id));
}

pub(crate) fn raise(m: &mut Machine, id: FrameId, fault: Fault) {
    let raised = locate(m, id, fault);
    m.record(id, Happening::Faulted(Box::new(raised.fault.clone())));
    propagate(m, id, raised);
}

/// Hands the fault to the nearest scope at or around `id`.
pub(crate) fn propagate(m: &mut Machine, id: FrameId, raised: Raised) {
    let nearest = m.state.tree.chain(id).find(|(_, frame)| matches!(frame.kind, Kind::Scope(_))).map(|(id, _)| id);
    match nearest {
        Some(scope) => scope::take_fault(m, scope, raised),
        None => lifecycle::end(m, Status::Faulted, Some(raised)),
    }
}

/// Names the activity, or the nearest one around it that the author wrote.
pub(crate) fn locate(m: &Machine, id: FrameId, mut fault: Fault) -> Raised {
    let node = m.state.tree.chain(id).map(|(_, frame)| frame.node).find(|node| !m.process[*node].element.is_empty());
    if fault.activity.is_none() {
        fault.activity = node.map(|node| m.process[node].label());
    }
    Raised { fault, node }
}

/// The scope that will take the fault, and its handler.
pub(crate) fn catcher(m: &Machine, id: FrameId, fault: &Fault) -> Option<(FrameId, NodeId)> {
    // A fault gets no further than a termination handler, or a scope whose termination is awaited.
    m.state.tree.chain(id).take_while(|(_, frame)| !frame.is_stopping()).find_map(|(id, frame)| {
        match (&frame.kind, &m.process[frame.node].activity) {
            (Kind::Scope(Phase::Active | Phase::Draining), Activity::Scope(scope)) => {
                Some((id, catch::select(m, id, scope, fault)?))
            }
            _ => None,
        }
    })
}
