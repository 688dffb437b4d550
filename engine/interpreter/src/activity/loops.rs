//! `while` and `repeatUntil`. After each pass they let the other branches run.

use baton_model::process::{Expr, NodeId};

use crate::{
    agenda::Op,
    frame::FrameId,
    machine::{Done, Machine},
};

/// Makes another pass if the condition has the `wanted` value.
pub(super) fn repeat_if(m: &mut Machine, id: FrameId, condition: &Expr<bool>, wanted: bool, body: NodeId) -> Done {
    if condition.eval(&m.env(id))? == wanted { m.descend(id, body) } else { m.finish(id) }
}

pub(super) fn pass_ended(m: &mut Machine, id: FrameId) -> Done {
    m.defer(id, Op::Continue);
    Ok(())
}
