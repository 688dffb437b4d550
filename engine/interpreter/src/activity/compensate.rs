//! `compensate` and `compensateScope`, and the snapshots that they run.
//!
//! A scope that completes leaves a snapshot with the scope around it. Compensation takes the snapshot away, so it
//! happens once, and runs it as a frame again: the handler sees the scope's variables as they were, and those of the
//! scopes around it as they are. The default order is the reverse of completion, corrected for links.

use std::mem;

use baton_model::{
    Process,
    process::{Activity, NodeId},
};

use crate::{
    agenda::Op,
    frame::{FrameId, Kind, Locals, Snapshot},
    isolation, links,
    machine::{Done, Machine},
    outline::{self, cannot_precede, is_within},
};

pub(super) fn start(m: &mut Machine, id: FrameId, target: Option<NodeId>) -> Done {
    let tree = &mut m.state.tree;
    let owner = tree.chain(id).find(|(_, frame)| matches!(&frame.kind, Kind::Scope(phase) if phase.is_in_handler()));
    if let Some((owner, _)) = owner {
        let completed = &mut tree[owner].locals.completed;
        tree[id].locals.completed = match target {
            Some(target) => extract(m.process, completed, target),
            None => mem::take(completed),
        };
        if !tree[id].locals.completed.is_empty() {
            // The scope's activities cannot go on from where they were once some are undone.
            tree[owner].before_fault = None;
        }
    }
    advance(m, id)
}

pub(super) fn advance(m: &mut Machine, id: FrameId) -> Done {
    if run_next(m, id) { Ok(()) } else { m.finish(id) }
}

/// Starts on the last of the frame's snapshots, if it has one.
pub(super) fn run_next(m: &mut Machine, id: FrameId) -> bool {
    let Some(snapshot) = m.state.tree[id].locals.completed.pop() else { return false };
    let scope = m.state.tree.add(id, snapshot.node);
    m.state.tree[scope].locals = snapshot.locals;
    isolation::enter(m, scope, Op::Compensate);
    true
}

/// Takes out the snapshots of `target`, each inside a copy of the implicit scopes around it.
fn extract(process: &Process, completed: &mut Vec<Snapshot>, target: NodeId) -> Vec<Snapshot> {
    let mut taken = Vec::new();
    for mut snapshot in mem::take(completed) {
        if snapshot.node == target {
            taken.push(snapshot);
            continue;
        }
        if is_within(process, target, snapshot.node) {
            let Locals { variables, keys, completed: inside } = &mut snapshot.locals;
            let found = extract(process, inside, target);
            let nothing_left = inside.is_empty();
            if !found.is_empty() {
                let locals = Locals { variables: variables.clone(), keys: keys.clone(), completed: found };
                taken.push(Snapshot { locals, ..snapshot });
                if nothing_left {
                    continue;
                }
            }
        }
        completed.push(snapshot);
    }
    taken
}

/// Leaves the snapshot of a scope that completes, if a handler could ever run with it.
pub(super) fn install(m: &mut Machine, id: FrameId) {
    let (process, tree) = (m.process, &mut m.state.tree);
    let node = tree[id].node;
    let handler = outline::scope(process, node).and_then(|scope| scope.compensation);
    if handler.is_none() && tree[id].locals.completed.is_empty() {
        return;
    }
    let around = tree.chain(id).skip(1).find_map(|(owner, frame)| match &frame.kind {
        Kind::Scope(phase) => Some((owner, phase.is_in_handler())),
        _ => None,
    });
    let Some((owner, false)) = around else { return };
    // The variables stay in the frame too: its transition conditions are still to be evaluated.
    let inside = mem::take(&mut tree[id].locals.completed);
    let mut locals = tree[id].locals.clone();
    if inside.is_empty() || handler.is_none_or(|handler| has_compensate(process, handler)) {
        locals.completed = inside;
    }
    let snapshot = Snapshot { node, after: tree.youngest(), locals };
    insert(process, &mut tree[owner].locals.completed, snapshot, id);
}

fn has_compensate(process: &Process, handler: NodeId) -> bool {
    let mut nodes = (0..).map(NodeId).zip(&process.nodes);
    nodes.any(|(id, node)| matches!(node.activity, Activity::Compensate { .. }) && is_within(process, id, handler))
}

/// A peer that a link from inside this scope led to may have completed first. It must still be compensated first.
fn insert(process: &Process, completed: &mut Vec<Snapshot>, snapshot: Snapshot, started: FrameId) {
    let reached = reached_by_links(process, snapshot.node);
    let mut dependents = Vec::new();
    if !reached.is_empty() {
        let meanwhile = completed.iter().rposition(|peer| peer.after < started).map_or(0, |last| last + 1);
        let depends = |peer: &mut Snapshot| reached.iter().any(|target| cannot_precede(process, peer.node, *target));
        dependents.extend(completed.extract_if(meanwhile.., depends));
    }
    completed.push(snapshot);
    completed.append(&mut dependents);
}

/// The activities outside `scope` that wait, through one link or several, for something inside it.
fn reached_by_links(process: &Process, scope: NodeId) -> Vec<NodeId> {
    let outside = links::all(process).map(|(_, link)| link).filter(|link| !is_within(process, link.target, scope));
    let (leaving, mut others): (Vec<_>, Vec<_>) =
        outside.partition(|link| link.source != scope && is_within(process, link.source, scope));
    let mut reached: Vec<_> = leaving.iter().map(|link| link.target).collect();
    let mut next = 0;
    while let Some(&target) = reached.get(next) {
        let onward = others.extract_if(.., |link| cannot_precede(process, link.source, target));
        reached.extend(onward.map(|link| link.target));
        next += 1;
    }
    reached
}
