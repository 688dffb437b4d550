//! Links between the activities of a `flow`.
//!
//! Each link has one source and one target, stays within anything that repeats, and closes no cycle. A process that
//! passes these checks cannot wait for a link for ever.

use std::collections::{BTreeMap, HashMap, HashSet};

use baton_model::{
    Process,
    diagnostic::hint,
    process::{Activity, Expr, Join, LinkId, NodeId},
};
use baton_xml::Node as Element;

use super::{
    Compiler,
    expression::{Binding, ExpressionText},
    syntax::all,
};

#[derive(Default)]
pub struct Links {
    /// The links of each enclosing flow, outermost first.
    flows: Vec<BTreeMap<String, LinkId>>,
    declarations: BTreeMap<LinkId, Element>,
    boundaries: HashMap<NodeId, Boundary>,
}

#[derive(Clone, Copy, PartialEq)]
enum Boundary {
    Sealed,
    OutboundOnly,
}

impl Links {
    /// No link may enter or leave this node.
    pub fn seal(&mut self, node: NodeId) {
        self.boundaries.insert(node, Boundary::Sealed);
    }

    /// Links may only leave this handler, and only for a target outside its scope.
    pub fn allow_only_out_of(&mut self, handler: NodeId) {
        self.boundaries.insert(handler, Boundary::OutboundOnly);
    }
}

impl Compiler<'_> {
    pub(super) fn open_links(&mut self, flow: &Element, id: NodeId) {
        let mut declared = BTreeMap::new();
        for element in self.listed(flow, "links", "link") {
            self.shape(&element, &["name"], &[]);
            let Some(name) = self.required(&element, "name") else { continue };
            if declared.contains_key(name.value()) {
                self.error(&name, "repeatedName", format!("this flow already declares the link `{}`", name.value()));
                continue;
            }
            let link = self.builder.link(name.value(), id);
            declared.insert(name.value().to_owned(), link);
            self.links.declarations.insert(link, element);
        }
        self.links.flows.push(declared);
    }

    pub(super) fn close_links(&mut self) {
        self.links.flows.pop();
    }

    /// Reads an activity's `<sources>` and `<targets>`. True if it waits for a link.
    pub(super) fn link_ends(&mut self, activity: &Element, id: NodeId, suppress_failure: bool) -> bool {
        if let Some(sources) = self.child(activity, "sources") {
            self.shape(&sources, &[], &["source"]);
            for source in all(&sources, "source") {
                self.children(&source, &["transitionCondition"]);
                let condition = self.child(&source, "transitionCondition");
                let transition = condition.map(|condition| self.content(&condition, &[]).into_condition());
                let Some(link) = self.attach(&source, id) else { continue };
                self.builder.link_mut(link).transition = transition;
                self.builder.node_mut(id).sources.push(link);
            }
        }
        let Some(targets) = self.child(activity, "targets") else { return false };
        self.shape(&targets, &[], &["joinCondition", "target"]);
        if all(&targets, "target").next().is_none() {
            self.error(&targets, "missingElement", "<targets> needs a <target>");
        }
        let attached = all(&targets, "target").filter_map(|target| {
            self.children(&target, &[]);
            self.attach(&target, id)
        });
        let links: Vec<_> = attached.collect();
        let condition = self.child(&targets, "joinCondition").map(|element| self.join_condition(&element, &links));
        self.builder.node_mut(id).join = Some(Join { links, condition, suppress_failure });
        true
    }

    /// Makes `activity` the end of the link that a `<source>` or `<target>` names.
    fn attach(&mut self, element: &Element, activity: NodeId) -> Option<LinkId> {
        self.attributes(element, &["linkName"]);
        let attribute = self.required(element, "linkName")?;
        let (name, side) = (attribute.value(), element.local_name());
        let Some(id) = self.links.flows.iter().rev().find_map(|flow| flow.get(name).copied()) else {
            let known: Vec<_> =
                self.links.flows.iter().flat_map(BTreeMap::keys).map(String::as_str).take(1000).collect();
            let message = format!("no <flow> around this declares the link `{name}`; {}", hint(name, &known));
            self.error(&attribute, "unknownLink", message);
            return None;
        };
        let link = self.builder.link_mut(id);
        let end = if side == "source" { &mut link.source } else { &mut link.target };
        if std::mem::replace(end, activity) != link.owner {
            self.error(
                &attribute,
                "invalidLink",
                format!("the link `{name}` already has a {side}; declare another link"),
            );
        }
        Some(id)
    }

    fn join_condition(&mut self, element: &Element, links: &[LinkId]) -> Expr<bool> {
        self.attributes(element, &[]);
        self.child_elements(element, &[]);
        let condition = self.expression_with(&ExpressionText::inside(element), |compiler, name, at| {
            let names: Vec<_> = links.iter().map(|id| &*compiler.builder.process()[*id].name).collect();
            if let Some((_, id)) = names.iter().zip(links).find(|(known, _)| **known == name) {
                return Binding::Link(*id);
            }
            let message = format!("a join condition reads only its activity's incoming links; {}", hint(name, &names));
            compiler.diagnostics.error(compiler.file, at, "unknownLink", message);
            Binding::Instance
        });
        condition.into_condition()
    }

    pub(super) fn check_links(&mut self) {
        let cyclic = cyclic_links(self.builder.process());
        for (id, element) in std::mem::take(&mut self.links.declarations) {
            let link = &self.builder.process()[id];
            let (code, problem) = if link.source == link.owner {
                ("invalidLink", "has no source; name it in an activity's <sources>, or remove it")
            } else if link.target == link.owner {
                ("invalidLink", "has no target; name it in an activity's <targets>, or remove it")
            } else if let Some(problem) = self.crossing(id) {
                ("linkCrossesBoundary", problem)
            } else if cyclic.contains(&id) {
                ("linkCycle", "closes a cycle, so its target would wait for itself; remove or reverse a link")
            } else {
                continue;
            };
            self.error(&element, code, format!("the link `{}` {problem}", link.name));
        }
    }

    fn crossing(&self, id: LinkId) -> Option<&'static str> {
        let process = self.builder.process();
        let link = &process[id];
        let boundaries = |end| {
            let below_flow = process.lineage(end).take_while(|node| *node != link.owner);
            below_flow.filter_map(|node| Some((node, *self.links.boundaries.get(&node)?)))
        };
        let holds = |outer, inner| process.lineage(inner).any(|node| node == outer);
        if boundaries(link.source).chain(boundaries(link.target)).any(|(_, kind)| kind == Boundary::Sealed) {
            Some("reaches into a loop, an event handler or a compensation handler; declare it in a <flow> inside that")
        } else if boundaries(link.target).any(|(handler, _)| !holds(handler, link.source)) {
            Some("enters a fault or termination handler, which links may only leave")
        } else {
            let mut left = boundaries(link.source).filter(|(handler, _)| !holds(*handler, link.target));
            left.any(|(handler, _)| process[handler].parent.is_some_and(|scope| holds(scope, link.target)))
                .then_some("leads from a handler back into its own scope; its target must be outside that scope")
        }
    }
}

/// The links on or between cycles, in the graph of what must start or end before what.
fn cyclic_links(process: &Process) -> HashSet<LinkId> {
    let (start, end) = (|id: NodeId| id.0 as usize * 2, |id: NodeId| id.0 as usize * 2 + 1);
    let complete = || (0..).map(LinkId).zip(&process.links).filter(|(_, l)| l.source != l.owner && l.target != l.owner);
    let mut edges: Vec<_> = complete().map(|(_, link)| (end(link.source), start(link.target))).collect();
    for (id, node) in (0..).map(NodeId).zip(&process.nodes) {
        edges.push((start(id), end(id)));
        edges.extend(node.parent.into_iter().flat_map(|parent| [(start(parent), start(id)), (end(id), end(parent))]));
        match &node.activity {
            Activity::Sequence(steps) => edges.extend(steps.windows(2).map(|pair| (end(pair[0]), start(pair[1])))),
            Activity::Scope(scope) => {
                edges.extend(scope.catches.iter().chain(&scope.termination).map(|h| (end(scope.body), start(*h))));
            }
            _ => {}
        }
    }
    let vertices = process.nodes.len() * 2;
    let after_cycle = unordered(vertices, edges.iter().copied());
    let before_cycle = unordered(vertices, edges.iter().map(|(from, to)| (*to, *from)));
    let cyclic = complete().filter(|(_, link)| after_cycle[end(link.source)] && before_cycle[start(link.target)]);
    cyclic.map(|(id, _)| id).collect()
}

/// For each vertex, whether a topological sort leaves it over, which it does if a cycle leads to it.
fn unordered(vertices: usize, edges: impl Iterator<Item = (usize, usize)>) -> Vec<bool> {
    let (mut successors, mut waiting) = (vec![Vec::new(); vertices], vec![0usize; vertices]);
    for (from, to) in edges {
        successors[from].push(to);
        waiting[to] += 1;
    }
    let mut ready: Vec<_> = (0..vertices).filter(|vertex| waiting[*vertex] == 0).collect();
    while let Some(vertex) = ready.pop() {
        for &next in &successors[vertex] {
            waiting[next] -= 1;
            ready.extend((waiting[next] == 0).then_some(next));
        }
    }
    waiting.into_iter().map(|count| count > 0).collect()
}
