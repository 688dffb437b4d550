//! Control dependencies: what must wait for what, through nesting, sequences and links. There may be no cycle
//! among activities (SA00072), nor among peer scopes, whose order decides that of compensation (SA00082).

use std::collections::HashMap;

use baton_xml::Node;

use super::context::{Context, label};
use super::graph::Graph;
use super::links::Link;
use crate::bpel::document::Construct;

/// The order of a process's activities. Each has two vertices: its start, and then its end.
pub(super) struct Order<'a> {
    /// In document order, so an activity's number is found by binary search.
    activities: Vec<&'a Node>,
    graph: Graph,
}

/// The start or the end of a numbered activity.
#[derive(Clone, Copy)]
enum Moment {
    Start(usize),
    End(usize),
}

impl Moment {
    fn activity(self) -> usize {
        let (Self::Start(activity) | Self::End(activity)) = self;
        activity
    }

    fn vertex(self) -> usize {
        2 * self.activity() + usize::from(matches!(self, Self::End(_)))
    }
}

pub(super) fn check<'a>(cx: &mut Context<'a>, links: &[Link]) -> Order<'a> {
    let activities: Vec<_> = cx.process.constructs().iter().filter(|node| node.is_activity()).collect();
    let mut order = Order { graph: Graph::new(2 * activities.len()), activities };
    let mut edges = order.structural_edges();
    edges.extend(links.iter().filter_map(|link| order.link_edge(link)));
    for (from, to) in &edges {
        order.graph.add(from.vertex(), to.vertex());
    }
    let components = order.graph.components();
    for link in links {
        if order.link_edge(link).is_some_and(|(from, to)| components[from.vertex()] == components[to.vertex()]) {
            let message = format!(
                "{} is part of a cycle: its source {} waits for its target {}; remove a link of the cycle",
                label(link.declaration),
                label(link.source),
                label(link.target)
            );
            cx.error(link.declaration, "SA00072", message);
        }
    }
    peer_scopes(cx, &order, &edges);
    order
}

impl<'a> Order<'a> {
    /// The activities that can begin without any of `firsts` having begun.
    pub fn independent_of(&self, firsts: &[Node]) -> Vec<&'a Node> {
        let start = |number| Moment::Start(number).vertex();
        let dependent = self.graph.reachable(firsts.iter().filter_map(|first| self.number(first)).map(start));
        let numbered = self.activities.iter().enumerate();
        numbered.filter(|(number, _)| !dependent[start(*number)]).map(|(_, activity)| *activity).collect()
    }

    fn number(&self, activity: &Node) -> Option<usize> {
        self.activities.binary_search(&activity).ok()
    }

    fn structural_edges(&self) -> Vec<(Moment, Moment)> {
        let mut edges = Vec::new();
        for (number, activity) in self.activities.iter().enumerate() {
            edges.push((Moment::Start(number), Moment::End(number)));
            if let Some(parent) = activity.ancestors().find(Node::is_activity).and_then(|parent| self.number(&parent)) {
                edges.push((Moment::Start(parent), Moment::Start(number)));
                edges.push((Moment::End(number), Moment::End(parent)));
            }
            if activity.local_name() == "sequence" {
                let steps: Vec<_> = activity.activities().filter_map(|step| self.number(&step)).collect();
                edges.extend(steps.windows(2).map(|pair| (Moment::End(pair[0]), Moment::Start(pair[1]))));
            }
        }
        edges
    }

    fn link_edge(&self, link: &Link) -> Option<(Moment, Moment)> {
        Some((Moment::End(self.number(link.source)?), Moment::Start(self.number(link.target)?)))
    }

    /// The scopes that an activity is or is in, the outermost first.
    fn scopes_around(&self, activity: usize) -> Vec<Node> {
        let mut scopes: Vec<_> = self.activities[activity].lineage().filter(is_scope).collect();
        scopes.reverse();
        scopes
    }
}

fn is_scope(node: &Node) -> bool {
    node.local_name() == "scope"
}

/// Draws each edge at the level of the innermost scope around both its ends. Seen from there, a scope and all that
/// is in it are one vertex: its end. Edges between a scope and its own content are left out.
fn peer_scopes(cx: &mut Context, order: &Order, edges: &[(Moment, Moment)]) {
    let mut graph = Graph::new(2 * order.activities.len());
    for &(from, to) in edges {
        let [outer_from, outer_to] = [from, to].map(|moment| order.scopes_around(moment.activity()));
        let shared = outer_from.iter().zip(&outer_to).take_while(|(one, other)| one == other).count();
        let lift = |moment: Moment, scopes: &[Node]| match scopes.get(shared) {
            Some(scope) => order.number(scope).map(Moment::End),
            None => Some(moment).filter(|_| !is_scope(order.activities[moment.activity()])),
        };
        if let (Some(from), Some(to)) = (lift(from, &outer_from), lift(to, &outer_to)) {
            graph.add(from.vertex(), to.vertex());
        }
    }
    let components = graph.components();
    let mut first_scopes = HashMap::new();
    for (number, scope) in order.activities.iter().enumerate().filter(|(_, activity)| is_scope(activity)) {
        let peer = *first_scopes.entry(components[Moment::End(number).vertex()]).or_insert(scope);
        if peer != scope {
            let message = format!(
                "{} and {} each wait for something in the other, so they have no order of compensation; let links \
                 between them run one way",
                label(peer),
                label(scope)
            );
            cx.error(scope, "SA00082", message);
        }
    }
}
