//! `if`, with its `elseif` and `else`.

use baton_model::process::{Expr, NodeId};

use crate::{
    frame::FrameId,
    links,
    machine::{Done, Machine},
};

pub(super) fn start(
    m: &mut Machine,
    id: FrameId,
    branches: &[(Expr<bool>, NodeId)],
    otherwise: Option<NodeId>,
) -> Done {
    for (condition, branch) in branches {
        if condition.eval(&m.env(id))? {
            return take(m, id, Some(*branch));
        }
    }
    take(m, id, otherwise)
}

/// Runs one branch of the activity, or none, and eliminates the paths that leave the others.
pub(super) fn take(m: &mut Machine, id: FrameId, branch: Option<NodeId>) -> Done {
    links::eliminate_others(m, id, branch);
    let Some(branch) = branch else { return m.finish(id) };
    m.descend(id, branch)
}
