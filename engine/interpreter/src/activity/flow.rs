//! `flow`. It completes when each of its activities has completed or been skipped. Its links are in `links`.

use baton_model::process::NodeId;

use crate::{
    frame::FrameId,
    machine::{Done, Machine},
};

pub(super) fn start(m: &mut Machine, id: FrameId, children: &[NodeId]) -> Done {
    m.spawn_all(id, children);
    join(m, id)
}

pub(super) fn join(m: &mut Machine, id: FrameId) -> Done {
    if m.state.tree.has_children(id) { Ok(()) } else { m.finish(id) }
}
