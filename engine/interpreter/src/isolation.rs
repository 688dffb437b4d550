//! Isolated scopes. They run one at a time, in the order in which they asked, which makes them serializable.
//!
//! A scope keeps its turn through its fault and termination handlers. Its compensation handler takes a new one.

use crate::{
    agenda::{Op, Step},
    frame::FrameId,
    machine::Machine,
    outline,
};

/// Runs `op` on the scope's frame, as soon as its isolation allows.
pub(crate) fn enter(m: &mut Machine, id: FrameId, op: Op) {
    if outline::is_isolated(m.process, m.state.tree[id].node) {
        let holder = m.state.isolated.front().map(|step| step.0);
        if !m.state.tree.chain(id).any(|(around, _)| Some(around) == holder) {
            m.state.isolated.push_back(Step(id, op.clone()));
            if holder.is_some() {
                return;
            }
        }
    }
    m.push(id, op);
}

/// Passes the turn on, if `id` has it.
pub(crate) fn release(m: &mut Machine, id: FrameId) {
    let queue = &mut m.state.isolated;
    if queue.pop_front_if(|step| step.0 == id).is_some() {
        while queue.pop_front_if(|step| m.state.tree.get(step.0).is_none()).is_some() {}
        m.state.agenda.urgent.extend(queue.front().cloned());
    }
}
