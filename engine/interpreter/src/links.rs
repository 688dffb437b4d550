//! Links, join conditions and dead-path elimination.
//!
//! A link gets its status once in each run of its flow. Whenever it becomes certain that an activity will not
//! complete, the links that leave it or anything inside it become false, so no target waits for ever.

use std::mem;

use baton_model::{
    Fault, Process, StandardFault,
    process::{Activity, Env, Link, LinkId, NodeId},
};

use crate::{
    agenda::{Ending, Op},
    frame::{FrameId, LinkState},
    history::Happening,
    machine::{Done, Machine},
    outline::{is_isolated, is_within},
    tree::Tree,
};

pub(crate) fn all(process: &Process) -> impl Iterator<Item = (LinkId, &Link)> {
    (0..).map(LinkId).zip(&process.links)
}

pub(crate) fn status(tree: &Tree, process: &Process, id: FrameId, link: LinkId) -> Option<bool> {
    match tree.enclosing(id, process[link].owner)?.1.links.get(&link)? {
        LinkState::Known(status) => Some(*status),
        LinkState::Awaited(_) => None,
    }
}

/// Whether the activity begins now. If not, it has been skipped, or is started again when a link gets its status.
pub(crate) fn admit(m: &mut Machine, id: FrameId) -> Result<bool, Fault> {
    if let Some(join) = &m.node(id).join {
        if await_any(m, id, join.links.iter().copied()) {
            return Ok(false);
        }
        let env = m.env(id);
        let joined = match &join.condition {
            Some(condition) => condition.eval(&env)?,
            None => join.links.iter().any(|link| env.link(*link)),
        };
        if !joined && !join.suppress_failure {
            let message = format!("the join condition of {} is false", m.node(id).label());
            return Err(Fault::standard(StandardFault::JoinFailure, message));
        }
        if !joined {
            m.mark(id, Happening::Skipped);
            eliminate(m, id, m.state.tree[id].node);
            m.remove(id, Ending::Unsuccessful);
            return Ok(false);
        }
    }
    let (process, node) = (m.process, m.state.tree[id].node);
    Ok(!(is_isolated(process, node) && await_any(m, id, behind_other_isolated_scopes(process, node))))
}

/// The links into the scope that another isolated scope may hold up. The scope must let those come first: with its
/// turn taken, it would wait for them for ever.
fn behind_other_isolated_scopes(process: &Process, scope: NodeId) -> impl Iterator<Item = LinkId> {
    all(process)
        .filter(move |(_, link)| is_within(process, link.target, scope) && !is_within(process, link.source, scope))
        .filter(move |(_, link)| {
            let branches = branches_before(process, link);
            let mut others = (0..process.nodes.len() as u32).map(NodeId).filter(|node| *node != scope);
            others.any(|node| is_isolated(process, node) && process.lineage(node).any(|up| branches.contains(&up)))
        })
        .map(|(id, _)| id)
}

/// The branches of flows on which the link's status may depend: that of its source, and those with links into them.
fn branches_before(process: &Process, link: &Link) -> Vec<NodeId> {
    let branch = |link: &Link| process.lineage(link.source).find(|node| process[*node].parent == Some(link.owner));
    let (mut branches, mut next) = (Vec::from_iter(branch(link)), 0);
    while let Some(&known) = branches.get(next) {
        for earlier in process.links.iter().filter(|link| is_within(process, link.target, known)).filter_map(branch) {
            if !branches.contains(&earlier) {
                branches.push(earlier);
            }
        }
        next += 1;
    }
    branches
}

/// Waits for the first of the links that has no status, if there is one.
fn await_any(m: &mut Machine, id: FrameId, mut links: impl Iterator<Item = LinkId>) -> bool {
    let tree = &mut m.state.tree;
    let Some(link) = links.find(|link| status(tree, m.process, id, *link).is_none()) else { return false };
    let Some((flow, _)) = tree.enclosing(id, m.process[link].owner) else { return false };
    tree[flow].links.insert(link, LinkState::Awaited(id));
    true
}

/// Evaluates the transition conditions of a completed activity, and removes it.
pub(crate) fn leave(m: &mut Machine, id: FrameId, ending: Ending) -> Done {
    let statuses = transitions(m, id).into_iter().collect::<Result<_, _>>()?;
    leave_with(m, id, ending, statuses);
    Ok(())
}

/// The status of each link that starts at the activity.
pub(crate) fn transitions(m: &Machine, id: FrameId) -> Vec<Result<bool, Fault>> {
    let status = |link: &LinkId| m.process[*link].transition.as_ref().map_or(Ok(true), |it| it.eval(&m.env(id)));
    m.node(id).sources.iter().map(status).collect()
}

pub(crate) fn leave_with(m: &mut Machine, id: FrameId, ending: Ending, statuses: Vec<bool>) {
    for (link, status) in m.node(id).sources.iter().zip(statuses).rev() {
        set(m, id, *link, status);
    }
    m.remove(id, ending);
}

/// Makes false each link without a status that leaves `node`, which is the activity of `id` or inside it.
pub(crate) fn eliminate(m: &mut Machine, id: FrameId, node: NodeId) {
    eliminate_where(m, id, node, |_| true);
}

/// The same for all inside the frame's activity, but for the part that is to run.
pub(crate) fn eliminate_others(m: &mut Machine, id: FrameId, chosen: Option<NodeId>) {
    let (process, node) = (m.process, m.state.tree[id].node);
    eliminate_where(m, id, node, |source| {
        source != node && !chosen.is_some_and(|part| is_within(process, source, part))
    });
}

fn eliminate_where(m: &mut Machine, id: FrameId, node: NodeId, is_dead: impl Fn(NodeId) -> bool) {
    let process = m.process;
    for link in process.links_leaving(node).iter().filter(|link| is_dead(process[**link].source)) {
        set(m, id, *link, false);
    }
}

/// Gives the link its status, unless it has one. An isolated scope on the way to its flow holds it back.
fn set(m: &mut Machine, from: FrameId, link: LinkId, status: bool) {
    let (process, tree) = (m.process, &mut m.state.tree);
    let owner = process[link].owner;
    let keeper = tree.chain(from).find(|(_, frame)| frame.node == owner || is_isolated(process, frame.node));
    let Some((keeper, frame)) = keeper else { return };
    if matches!(frame.links.get(&link), Some(LinkState::Known(_))) {
        return;
    }
    if let Some(LinkState::Awaited(target)) = tree[keeper].links.insert(link, LinkState::Known(status)) {
        m.push(target, Op::Start);
    }
}

/// Publishes what an isolated scope has held back.
pub(crate) fn release_held(m: &mut Machine, id: FrameId) {
    let frame = &mut m.state.tree[id];
    let (Some(parent), Activity::Scope(_)) = (frame.parent, &m.process[frame.node].activity) else { return };
    for (link, state) in mem::take(&mut frame.links) {
        if let LinkState::Known(status) = state {
            set(m, parent, link, status);
        }
    }
}
