//! `sequence`.

use baton_model::process::NodeId;

use crate::{
    frame::{FrameId, Kind},
    machine::{Done, Machine},
};

/// Runs the first child, or the one after that which ended.
pub(super) fn advance(m: &mut Machine, id: FrameId, children: &[NodeId]) -> Done {
    let kind = &mut m.state.tree[id].kind;
    let index = if let Kind::Sequence(index) = kind { *index + 1 } else { 0 };
    *kind = Kind::Sequence(index);
    let Some(child) = children.get(index) else { return m.finish(id) };
    m.descend(id, *child)
}
