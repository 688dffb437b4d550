//! Questions about the shape of a definition.

use baton_model::{
    Process,
    process::{Activity, NodeId, Scope},
};

/// Whether `node` is `outer` or inside it.
pub(crate) fn is_within(process: &Process, node: NodeId, outer: NodeId) -> bool {
    process.lineage(node).any(|found| found == outer)
}

pub(crate) fn scope(process: &Process, node: NodeId) -> Option<&Scope> {
    match &process[node].activity {
        Activity::Scope(scope) => Some(scope),
        _ => None,
    }
}

pub(crate) fn is_isolated(process: &Process, node: NodeId) -> bool {
    scope(process, node).is_some_and(|scope| scope.isolated)
}

/// Whether nesting and sequences alone keep `later` from completing until `earlier` has started.
pub(crate) fn cannot_precede(process: &Process, later: NodeId, earlier: NodeId) -> bool {
    if is_within(process, later, earlier) || is_within(process, earlier, later) {
        return true;
    }
    let Some(common) = process.lineage(later).find(|node| is_within(process, earlier, *node)) else { return false };
    let Activity::Sequence(children) = &process[common].activity else { return false };
    let place = |node| children.iter().position(|child| is_within(process, node, *child));
    place(earlier) < place(later)
}
