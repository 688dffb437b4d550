//! Telling apart, for history, the runs of what can run several times at once: the body of a `forEach`, and an event
//! handler.

use baton_model::{
    Process,
    process::{Activity, NodeId},
};

use crate::{frame::FrameId, history::Round, tree::Tree};

/// The rounds that the frame is part of, innermost first.
pub(crate) fn around(tree: &Tree, process: &Process, id: FrameId) -> Vec<Round> {
    if tree.get(id).is_none() {
        return Vec::new();
    }
    let rounds = tree.chain(id).filter(|(_, frame)| is_round(process, frame.node));
    rounds.map(|(id, frame)| Round { serial: id.0, body: frame.node, index: frame.round }).collect()
}

fn is_round(process: &Process, node: NodeId) -> bool {
    match process[node].parent.map(|parent| &process[parent].activity) {
        Some(Activity::ForEach(_)) => true,
        Some(Activity::Scope(scope)) => {
            scope.events.iter().any(|(_, body)| *body == node) || scope.alarms.iter().any(|alarm| alarm.body == node)
        }
        _ => false,
    }
}
