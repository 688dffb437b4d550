//! Checks that nothing ahead of a migrated instance depends on something that the target has behind it.
//!
//! Only what the migration brings about counts: an instance that would get stuck in its own version may still move.

use baton_model::{
    Process,
    process::{Activity, Correlation, ExchangeId, Initiate, NodeId, SetId},
};

use super::{
    Plan,
    names::Names,
    shape::{self, label},
};
use crate::{
    State,
    frame::{FrameId, Kind, LinkState},
    links,
    tree::Tree,
};

/// What a frame may still run, in one version.
#[derive(Clone, Copy)]
struct Reachability<'a> {
    tree: &'a Tree,
    process: &'a Process,
    id: FrameId,
}

pub fn check(before: &State, after: &State, names: &Names, plan: &mut Plan) {
    for (id, frame) in after.tree.iter().filter(|(_, frame)| !frame.is_stopping()) {
        let new = Reachability { tree: &after.tree, process: names.to, id };
        let old = before.tree.get(id).map(|_| Reachability { tree: &before.tree, process: names.from, id });
        match (&frame.kind, &names.to[frame.node].activity) {
            (Kind::Running, Activity::Flow(_)) => check_links(old, new, names, plan),
            (Kind::Scope(_), _) => {
                check_sets(old, new, names, plan);
                check_exchanges(old, new, names, plan);
            }
            _ => {}
        }
    }
}

fn check_links(old: Option<Reachability>, new: Reachability, names: &Names, plan: &mut Plan) {
    let flow = &new.tree[new.id];
    for (id, link) in links::all(names.to).filter(|(_, link)| link.owner == flow.node) {
        let was_passed = old.zip(names.links.backward(id)).is_some_and(|(old, id)| !old.reaches(names.from[id].source));
        let is_known = matches!(flow.links.get(&id), Some(LinkState::Known(_)));
        if !is_known && !was_passed && !new.reaches(link.source) && new.reaches(link.target) {
            let (name, source) = (&link.name, label(names.to, link.source));
            plan.obstruct(format!("the link {name} would never get a status, as the instance is past {source}"));
        }
    }
}

fn check_sets(old: Option<Reachability>, new: Reachability, names: &Names, plan: &mut Plan) {
    let scope = &new.tree[new.id];
    for (id, set) in (0..).map(SetId).zip(&names.to.sets).filter(|(_, set)| set.owner == scope.node) {
        if new.lacks_key(id) && !old.zip(names.sets.backward(id)).is_some_and(|(old, id)| old.lacks_key(id)) {
            let name = &set.name;
            plan.obstruct(format!(
                "the target needs the correlation set {name}, and the instance is past initiating it"
            ));
        }
    }
}

fn check_exchanges(old: Option<Reachability>, new: Reachability, names: &Names, plan: &mut Plan) {
    let scope = &new.tree[new.id];
    for (id, exchange) in (0..).map(ExchangeId).zip(&names.to.exchanges).filter(|(_, it)| it.owner == scope.node) {
        let before = old.zip(names.exchanges.backward(id)).and_then(|(old, id)| old.mismatch(id));
        if let (None, Some(problem)) = (before, new.mismatch(id)) {
            plan.obstruct(format!("in the target, {problem} {}", exchange.operation));
        }
    }
}

impl Reachability<'_> {
    /// Whether `node`, which is inside the frame's activity, is running or may yet run.
    fn reaches(self, node: NodeId) -> bool {
        let (frame, process) = (&self.tree[self.id], self.process);
        let Some(child) = process.lineage(node).find(|around| process[*around].parent == Some(frame.node)) else {
            return node == frame.node;
        };
        let running = self.tree.children(self.id).find(|id| self.tree[*id].node == child);
        let running = running.map(|id| Self { id, ..self });
        match (&process[frame.node].activity, &frame.kind, running) {
            (Activity::While { .. } | Activity::RepeatUntil { .. } | Activity::ForEach(_), ..) => true,
            (Activity::Aggregate(_) | Activity::Resequence(_), ..) => true,
            (Activity::Scope(scope), ..) if child != scope.body => true,
            (_, _, Some(inside)) => inside.reaches(node),
            (Activity::Sequence(children), Kind::Sequence(index), _) => {
                children.iter().skip(*index).any(|it| *it == child)
            }
            (_, Kind::Scope(_), _) => false,
            _ => !self.tree.has_children(self.id),
        }
    }

    /// Whether something ahead needs the set, and nothing ahead initiates it.
    fn lacks_key(self, set: SetId) -> bool {
        if self.tree[self.id].locals.keys.contains_key(&set) {
            return false;
        }
        let uses = shape::nodes(self.process).flat_map(|node| {
            correlations(self.process, node).into_iter().filter(move |used| used.set == set && self.reaches(node))
        });
        let uses: Vec<_> = uses.map(|used| used.initiate).collect();
        !uses.is_empty() && uses.iter().all(|initiate| *initiate == Initiate::No)
    }

    fn mismatch(self, exchange: ExchangeId) -> Option<&'static str> {
        let process = self.process;
        let is_reply =
            |node: &NodeId| matches!(&process[*node].activity, Activity::Reply(it) if it.exchange == exchange);
        let replies = shape::nodes(process).filter(is_reply).any(|node| self.reaches(node));
        let receives = || process.inbounds.iter().any(|it| it.exchange == Some(exchange) && self.reaches(it.node));
        match self.tree[self.id].requests.contains_key(&exchange) {
            true if !replies => Some("the instance is past the reply to its open request on"),
            false if replies && !receives() => Some("the instance would reply without an open request on"),
            _ => None,
        }
    }
}

fn correlations(process: &Process, node: NodeId) -> Vec<&Correlation> {
    match &process[node].activity {
        Activity::Reply(reply) => reply.correlations.iter().collect(),
        Activity::Send(send) => send.correlations.iter().collect(),
        Activity::Invoke(invoke) => invoke.request_correlations.iter().chain(&invoke.response_correlations).collect(),
        _ => shape::inbounds(process, node).flat_map(|(_, inbound)| &inbound.correlations).collect(),
    }
}
