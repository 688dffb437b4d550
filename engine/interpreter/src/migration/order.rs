//! Checks that the target has the same activities behind and ahead of the instance, so that none is repeated or missed.

use std::collections::{BTreeMap, BTreeSet};

use baton_model::{
    Process,
    process::{Activity, NodeId},
};

use super::{
    Plan,
    names::Names,
    shape::{self, Role, label},
};
use crate::State;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Behind,
    Ahead,
}

pub fn check(state: &State, names: &Names, plan: &mut Plan) {
    let innermost = state.tree.iter().filter(|(id, frame)| !state.tree.has_children(*id) && !frame.is_stopping());
    let places: BTreeSet<NodeId> = innermost.map(|(_, frame)| frame.node).collect();
    for old in places {
        if let Some(new) = names.node(old) {
            check_place(old, new, names, plan);
        }
    }
}

fn check_place(old_place: NodeId, new_place: NodeId, names: &Names, plan: &mut Plan) {
    let (from, to) = (names.from, names.to);
    let (before, after) = (sides(from, old_place), sides(to, new_place));
    let place = label(from, old_place);
    for new in shape::nodes(to).filter(|node| matters(to, *node)) {
        let Some(old) = names.nodes.backward(new) else {
            if after.get(&new) == Some(&Side::Behind) {
                plan.note(format!("{} does not run, as the target adds it before {place}", label(to, new)));
            }
            continue;
        };
        let (outcome, moved) = match (side(from, &before, old), side(to, &after, new)) {
            (Some(Side::Behind), Some(Side::Ahead)) => ("run again", "after"),
            (Some(Side::Ahead), Some(Side::Behind)) => ("be missed", "before"),
            _ => continue,
        };
        plan.obstruct(format!(
            "{} would {outcome}, as the target has it {moved} {place}; migrate once the instance is past both",
            label(from, old)
        ));
    }
}

/// Whether the author wrote it, and it does something of consequence.
fn matters(process: &Process, node: NodeId) -> bool {
    !process[node].element.is_empty()
        && !matches!(process[node].activity, Activity::Sequence(_) | Activity::Empty | Activity::Log { .. })
}

/// The other members of the sequences around `place`. A compensation handler does not go on in those around it.
fn sides(process: &Process, place: NodeId) -> BTreeMap<NodeId, Side> {
    let mut found = BTreeMap::new();
    for node in process.lineage(place).take_while(|node| shape::role(process, *node) != Role::Compensation) {
        let Some(parent) = process[node].parent else { break };
        let Activity::Sequence(children) = &process[parent].activity else { continue };
        let mut current = Side::Behind;
        for child in children {
            if *child == node {
                current = Side::Ahead;
            } else {
                found.insert(*child, current);
            }
        }
    }
    found
}

fn side(process: &Process, sides: &BTreeMap<NodeId, Side>, node: NodeId) -> Option<Side> {
    process.lineage(node).find_map(|around| sides.get(&around).copied())
}
