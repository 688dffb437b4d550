//! Retrying an engine fault that a handler has rethrown.
//!
//! By the time of the `rethrow`, the activity that failed has been terminated. So as a handler with a `rethrow` takes
//! such a fault, its scope keeps the frames that lead down to that activity. A retry drops the handler, puts those
//! frames back and runs the failed step again.
//!
//! That is sound only if terminating them did nothing that cannot be taken back. Otherwise nothing is kept, and a retry
//! is refused.

use baton_model::process::{Activity, NodeId};
use serde::{Deserialize, Serialize};

use crate::{
    activity::{catch, scope::Phase},
    agenda::{Op, Step},
    codec::{HoldsValues, Visitor},
    exchange, faults,
    frame::{Deadline, Frame, FrameId, Kind},
    history::Happening,
    inbound::Wait,
    machine::Machine,
    outline::{is_isolated, is_within},
};

/// A scope as it stood when a step inside it failed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BeforeFault {
    step: Step,
    phase: Phase,
    /// Those of its event handlers.
    waits: Vec<Wait>,
    timers: Vec<Deadline>,
    /// From its child down to the one that failed.
    pub frames: Vec<(FrameId, Frame)>,
}

/// Before `scope` takes the fault of `step` to its `handler`.
pub(crate) fn prepare(m: &mut Machine, scope: FrameId, handler: NodeId, step: &Step) {
    let nodes = || (0..).map(NodeId).zip(&m.process.nodes);
    let rethrows =
        nodes().any(|(id, node)| matches!(node.activity, Activity::Rethrow) && is_within(m.process, id, handler));
    // A fault that was rethrown before can be retried only if that earlier `rethrow` can.
    if !rethrows || (is_rethrow(m, step) && way_back(m, step.0).is_none()) {
        return;
    }
    let (tree, agenda) = (&m.state.tree, &m.state.agenda);
    let Some(sole_path) = sole_path(m, scope, step.0) else { return };
    let has_steps =
        agenda.urgent.iter().chain(&agenda.deferred).any(|Step(id, _)| *id == scope || sole_path.contains(id));
    // A link that leaves the scope is about to be false for good.
    let may_have_links =
        tree.chain(scope).any(|(_, frame)| matches!(m.process[frame.node].activity, Activity::Flow(_)))
            && nodes().any(|(id, node)| {
                !node.sources.is_empty() && id != tree[scope].node && is_within(m.process, id, tree[scope].node)
            });
    let Frame { kind: Kind::Scope(phase), waits, timers, .. } = &tree[scope] else { return };
    if has_steps || may_have_links || !sole_path.iter().all(|id| can_come_back(m, &tree[*id])) {
        return;
    }
    let frames = sole_path.iter().rev().map(|id| (*id, as_terminated(&tree[*id]))).collect();
    let before =
        BeforeFault { step: step.clone(), phase: phase.clone(), waits: waits.clone(), timers: timers.clone(), frames };
    m.state.tree[scope].before_fault = Some(Box::new(before));
}

/// The frames from `leaf` up to a child of `scope`, if nothing else runs in that scope.
fn sole_path(m: &Machine, scope: FrameId, leaf: FrameId) -> Option<Vec<FrameId>> {
    let tree = &m.state.tree;
    let sole_path = Vec::from_iter(tree.chain(leaf).map(|(id, _)| id).take_while(|id| *id != scope));
    let is_alone = sole_path.iter().chain([&scope]).all(|id| tree.children(*id).nth(1).is_none());
    (leaf != scope && is_alone && !tree.has_children(leaf)).then_some(sole_path)
}

/// Not if it gives up a key, its turn or waiting messages as it ends, nor if it compensates.
fn can_come_back(m: &Machine, frame: &Frame) -> bool {
    let compensates =
        matches!(&frame.kind, Kind::Scope(phase) if !phase.is_in_handler()) && !frame.locals.completed.is_empty();
    !compensates
        && frame.locals.keys.is_empty()
        && !is_isolated(m.process, frame.node)
        && !matches!(frame.kind, Kind::Resequence(_))
}

/// Its callers are about to be answered, and its call withdrawn.
fn as_terminated(frame: &Frame) -> Frame {
    let mut frame = frame.clone();
    frame.requests.values_mut().for_each(|caller| *caller = None);
    if let Kind::Invoke(calling) = &mut frame.kind {
        calling.note_abandoned();
    }
    frame
}

fn is_rethrow(m: &Machine, Step(id, op): &Step) -> bool {
    matches!((op, &m.node(*id).activity), (Op::Start, Activity::Rethrow))
}

/// The scope that a retry of this `rethrow` takes back to before its fault, and the frames of its handler.
pub(crate) fn way_back(m: &Machine, rethrow: FrameId) -> Option<(FrameId, Vec<FrameId>)> {
    let tree = &m.state.tree;
    let (scope, frame) =
        tree.chain(rethrow).find(|(_, frame)| matches!(frame.kind, Kind::Scope(Phase::Catching(_))))?;
    frame.before_fault.as_ref()?;
    // A termination that waits for the handler would never reach the activities.
    let is_awaited = m.state.compensating || tree.chain(scope).any(|(_, frame)| frame.is_stopping());
    Some((scope, sole_path(m, scope, rethrow).filter(|_| !is_awaited)?))
}

/// Whether the incident is at a `rethrow` that has no way back. After a migration an outer `catch` may take its fault.
pub(crate) fn would_only_rethrow(m: &Machine) -> bool {
    let Some((failure, step)) = m.state.failure.as_ref().zip(m.state.agenda.urgent.last()) else { return false };
    let fault = &failure.raised.fault;
    failure.frame == Some(step.0)
        && is_rethrow(m, step)
        && fault.name == catch::caught(m, step.0).name
        && way_back(m, step.0).is_none()
        && faults::catcher(m, step.0, fault).is_none()
}

/// If the step of the incident is a `rethrow`, puts in its place the step whose fault it rethrew.
pub(crate) fn to_first_failure(m: &mut Machine) {
    let mut failed = m.state.failure.as_ref().and_then(|failure| failure.frame);
    while let Some(step) = m.state.agenda.urgent.last().filter(|step| Some(step.0) == failed && is_rethrow(m, step))
        && let Some((scope, handler)) = way_back(m, step.0)
        && let Some(before) = m.state.tree[scope].before_fault.take()
    {
        m.state.agenda.urgent.pop();
        for id in handler {
            exchange::refuse_orphans(m, id);
            m.mark(id, Happening::Terminated);
            m.discard(id);
        }
        let BeforeFault { step, phase, waits, timers, frames } = *before;
        m.state.tree[scope].kind = Kind::Scope(phase);
        waits.into_iter().for_each(|wait| m.state.tree.open_wait(scope, wait));
        timers.into_iter().for_each(|timer| m.state.tree.set_timer(scope, timer));
        for (id, frame) in frames {
            let has_begun = !matches!(frame.kind, Kind::Ready);
            m.state.tree.insert(id, Box::new(frame));
            if has_begun {
                m.mark(id, Happening::Entered);
            }
        }
        failed = Some(step.0);
        m.state.agenda.urgent.push(step);
    }
}

impl HoldsValues for BeforeFault {
    fn visit(&mut self, visitor: &mut Visitor) {
        self.step.visit(visitor);
        self.frames.iter_mut().for_each(|(_, frame)| frame.visit(visitor));
    }
}
