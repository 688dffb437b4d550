//! `catch` and `catchAll`: which handler takes a fault, and running it.

use baton_model::{
    Fault,
    process::{Activity, Catch, NodeId, Scope},
};

use super::scope::Phase;
use crate::{
    frame::{FrameId, Kind},
    machine::{Done, Machine},
};

pub(crate) fn select(m: &Machine, id: FrameId, scope: &Scope, fault: &Fault) -> Option<NodeId> {
    let ranked = scope.catches.iter().filter_map(|node| match &m.process[*node].activity {
        Activity::Catch(catch) => Some((rank(m, id, catch, fault)?, *node)),
        _ => None,
    });
    ranked.min_by_key(|(rank, _)| *rank).map(|(_, node)| node)
}

/// Lower is better, and `None` doesn't fit.
fn rank(m: &Machine, id: FrameId, catch: &Catch, fault: &Fault) -> Option<(bool, u32)> {
    if catch.name.as_ref().map_or(fault.from_engine, |name| *name != fault.name) {
        return None;
    }
    let fit = match &catch.fit {
        Some(fit) => fit.apply(&m.env(id), fault).ok()??,
        None => u32::MAX,
    };
    Some((catch.name.is_none(), fit))
}

/// The fault that the nearest handler around the frame is handling.
pub(crate) fn caught<'m>(m: &'m Machine, id: FrameId) -> &'m Fault {
    let handled = m.state.tree.chain(id).find_map(|(_, frame)| match &frame.kind {
        Kind::Scope(Phase::Catching(raised)) => Some(&raised.fault),
        _ => None,
    });
    handled.expect("compilers allow rethrow only inside a fault handler")
}

pub(super) fn start(m: &mut Machine, id: FrameId, catch: &Catch) -> Done {
    if let Some(bind) = &catch.bind {
        let changes = bind.apply(&m.env(id), caught(m, id))?;
        m.assign(id, changes);
    }
    m.descend(id, catch.body)
}
