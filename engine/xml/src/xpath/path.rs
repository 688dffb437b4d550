//! Paths and axes. The nodes that a step gives are distinct and in document order.
//!
//! A step that has many nodes to pass is taken once, and gives a shared list. The siblings after a node, for example,
//! are a run of the list of its parent's children.

use std::iter::once;
use std::rc::Rc;

use super::Value;
use super::ast::{Axis, AxisStep, Expr, NodeTest, Step};
use super::eval::{Evaluator, Focus, Outcome};
use super::lazy::{LONG, Lazy};
use super::memo::{self, Answer, Question};
use super::predicate::Predicate;
use crate::tree::{NodeList, Places};
use crate::{Node, NodeKind};

/// With fewer nodes than this inside them, walking down from some nodes again is quick enough.
const LARGE: usize = 8 * LONG;

/// Sorts nodes into document order and drops repeats.
pub(crate) fn normalise(nodes: &mut Vec<Node>) {
    if !nodes.is_sorted_by(|a, b| a < b) {
        nodes.sort();
        nodes.dedup();
    }
}

impl Evaluator<'_> {
    pub(super) fn path(&mut self, start: &Expr, steps: &[Step], focus: Focus<'_>) -> Outcome<Lazy> {
        let (mut value, mut is_deep) = (self.lazy(start, focus)?, false);
        for step in steps {
            value = match step {
                Step::Axis(step) => self.step_from_all(step, value, is_deep)?,
                Step::Map(expr) => self.map(expr, &value.into_nodes(self.fuel)?)?.into(),
            };
            is_deep = matches!(step, Step::Axis(AxisStep { axis: Axis::DescendantOrSelf, .. }));
        }
        Ok(value)
    }

    fn map(&mut self, expr: &Expr, nodes: &[Node]) -> Outcome {
        let each = nodes.iter().zip(1..).map(|(node, at)| self.eval(expr, Focus::on(node, at, nodes.len())));
        let mut value = each.collect::<Outcome>()?;
        if let Value::Nodes(nodes) = &mut value {
            normalise(nodes);
        }
        Ok(value)
    }

    /// `is_deep` says that the step follows a `//`.
    fn step_from_all(&mut self, step: &AxisStep, mut from: Lazy, is_deep: bool) -> Outcome<Lazy> {
        let is_positional = step.predicates.iter().any(|predicate| predicate.is_positional);
        if from.count() > 1
            && (!is_positional || (is_deep && step.axis == Axis::Child))
            && let Some(list) = self.list_from_all(step.axis, &step.test, &from)?
        {
            if !is_positional {
                return self.filter(Lazy::List(list), &step.predicates, false);
            }
            // Positions count among siblings, and few of the nodes have such children.
            from = self.list_from_all(Axis::Parent, &NodeTest::default(), &Lazy::List(list))?.map_or(from, Lazy::List);
        }
        let nodes = from.into_nodes(self.fuel)?;
        if let [node] = &nodes[..] {
            return self.step(step, node);
        }
        let mut found = Vec::new();
        for node in &nodes {
            if step.predicates.is_empty() {
                self.walk(step.axis, &step.test, node, usize::MAX, &mut found)?;
            } else {
                found.append(&mut self.step(step, node)?.into_nodes(self.fuel)?);
            }
        }
        normalise(&mut found);
        Ok(Value::Nodes(found).into())
    }

    /// The nodes that `step` selects from `node`.
    pub(crate) fn step(&mut self, step: &AxisStep, node: &Node) -> Outcome<Lazy> {
        let is_reverse =
            matches!(step.axis, Axis::Ancestor | Axis::AncestorOrSelf | Axis::Preceding | Axis::PrecedingSibling);
        let found = match self.list_from(step.axis, &step.test, node)? {
            Some(list) => Lazy::List(list),
            None => {
                let mut found = Vec::new();
                self.walk(step.axis, &step.test, node, Predicate::enough(&step.predicates), &mut found)?;
                if is_reverse {
                    found.reverse();
                }
                Value::Nodes(found).into()
            }
        };
        self.filter(found, &step.predicates, is_reverse)
    }

    /// The nodes on the axis that pass the test, if there may be many to pass.
    fn list_from(&self, axis: Axis, test: &NodeTest, node: &Node) -> Outcome<Option<NodeList>> {
        let is_wide = |node: &Node| node.has_more_children_than(LONG);
        let (from, along) = match axis {
            _ if node.kind() == NodeKind::Namespace => return Ok(None),
            Axis::Child if is_wide(node) => (node.clone(), axis),
            Axis::Descendant | Axis::DescendantOrSelf if node.size() >= LARGE => (node.clone(), axis),
            Axis::FollowingSibling | Axis::PrecedingSibling
                if let Some(parent) = node.parent().filter(|parent| node.is_child() && is_wide(parent)) =>
            {
                (parent, Axis::Child)
            }
            // Ancestors are stored before a node, and yet are not on its axis.
            Axis::Preceding if node.ancestors().any(|ancestor| test.matches(&ancestor)) => return Ok(None),
            Axis::Following | Axis::Preceding if node.document().node().size() >= LARGE => {
                (node.document().node(), Axis::Descendant)
            }
            _ => return Ok(None),
        };
        Ok(self.list_from_few(along, test, &[from])?.map(|all| match axis {
            Axis::Following | Axis::FollowingSibling => all.within(node.places().end..u32::MAX),
            Axis::Preceding | Axis::PrecedingSibling => all.within(0..node.places().start),
            _ => all,
        }))
    }

    /// The same from each of several nodes.
    fn list_from_all(&self, axis: Axis, test: &NodeTest, from: &Lazy) -> Outcome<Option<NodeList>> {
        let is_downward = matches!(axis, Axis::Child | Axis::Descendant | Axis::DescendantOrSelf);
        let from_few = |nodes: &[Node]| {
            let is_large = is_downward && nodes.iter().map(Node::size).sum::<usize>() >= LARGE;
            if is_large { self.list_from_few(axis, test, nodes) } else { Ok(None) }
        };
        let from_whole = |list: &NodeList| {
            let question = Question::StepFromList { list: list.id(), axis, test: test.clone() };
            self.remembered(question, list.any(), || self.walk_all(axis, test, list.whole().iter()))
        };
        match from {
            _ if axis == Axis::Namespace => Ok(None),
            Lazy::List(list) if list.is_whole() => from_whole(list).map(Some),
            Lazy::List(list) if list.len() < LONG => from_few(&Vec::from_iter(list.iter())),
            Lazy::List(list) => match list.extent().filter(|_| is_downward || axis == Axis::Attribute) {
                Some(extent) => Ok(Some(from_whole(list)?.within(extent))),
                None => Ok(None),
            },
            Lazy::Value(Value::Nodes(nodes)) if nodes.len() < LONG => from_few(nodes),
            Lazy::Value(_) => Ok(None),
        }
    }

    fn list_from_few(&self, axis: Axis, test: &NodeTest, nodes: &[Node]) -> Outcome<Option<NodeList>> {
        let Some(first) = nodes.first().filter(|first| nodes.iter().all(|node| node.is_stored_with(first))) else {
            return Ok(None);
        };
        let question = |layout| {
            let places = nodes.iter().map(|node| node.places().start).collect();
            Question::StepFromNodes { layout, places, axis, test: test.clone() }
        };
        let find = || {
            let followed =
                if axis == Axis::Child && nodes.len() == 1 { self.follow_edits(first, question)? } else { None };
            followed.map_or_else(|| self.walk_all(axis, test, nodes.iter().cloned()), Ok)
        };
        self.remembered(question(first.layout()), first, find).map(Some)
    }

    /// Brings a list of the node's children up to date, if it was made before some edits inside them.
    fn follow_edits(&self, parent: &Node, question: impl Fn(u64) -> Question) -> Outcome<Option<Rc<Places>>> {
        let mut moves = Vec::new();
        for moved in parent.moves_of_children() {
            moves.push(moved);
            if let Some(Answer::Places(mut places)) = memo::take(&question(moved.layout)) {
                let rewritten: usize = moves.iter().rev().map(|moved| Rc::make_mut(&mut places).follow(moved)).sum();
                return self.fuel.burn(moves.len() + rewritten / 16).map(|()| Some(places));
            }
        }
        Ok(None)
    }

    /// What `find` gives, or gave before, for the document of `any`.
    pub(super) fn remembered(
        &self,
        question: Question,
        any: &Node,
        find: impl FnOnce() -> Outcome<Rc<Places>>,
    ) -> Outcome<NodeList> {
        self.fuel.burn(memo::RECALL_FUEL)?;
        if let Some(Answer::Places(places)) = memo::recall(&question) {
            return Ok(NodeList::new(any, places));
        }
        let places = find()?;
        memo::keep(question, Answer::Places(places.clone()));
        Ok(NodeList::new(any, places))
    }

    fn walk_all(&self, axis: Axis, test: &NodeTest, mut from: impl Iterator<Item = Node>) -> Outcome<Rc<Places>> {
        let mut found = Vec::new();
        from.try_for_each(|node| self.walk(axis, test, &node, usize::MAX, &mut found))?;
        normalise(&mut found);
        Ok(Places::of(&found))
    }

    /// Appends the nodes on the axis that pass the test, in the order of the axis, stopping once it has `enough`.
    fn walk(&self, axis: Axis, test: &NodeTest, node: &Node, enough: usize, out: &mut Vec<Node>) -> Outcome<()> {
        let mut visited = 1;
        let only_children = matches!(axis, Axis::Following | Axis::Preceding);
        let mut collect = |nodes: &mut dyn Iterator<Item = Node>| {
            let nodes = nodes.inspect(|_| visited += 1);
            out.extend(nodes.filter(|node| test.matches(node) && (!only_children || node.is_child())).take(enough));
        };
        match axis {
            Axis::Ancestor => collect(&mut node.ancestors()),
            Axis::AncestorOrSelf => collect(&mut once(node.clone()).chain(node.ancestors())),
            Axis::Attribute => collect(&mut node.attributes()),
            Axis::Child => collect(&mut node.children()),
            Axis::Descendant => collect(&mut node.descendants()),
            Axis::DescendantOrSelf => collect(&mut once(node.clone()).chain(node.descendants())),
            Axis::Following => collect(&mut node.following()),
            Axis::FollowingSibling => collect(&mut node.following_siblings()),
            Axis::Namespace => collect(&mut node.namespace_nodes().into_iter()),
            Axis::Parent => collect(&mut node.parent().into_iter()),
            Axis::Preceding => collect(&mut node.preceding()),
            Axis::PrecedingSibling => collect(&mut node.preceding_siblings()),
            Axis::Itself => collect(&mut once(node.clone())),
        }
        self.fuel.burn(visited)
    }
}
