//! Paths and axes. The nodes that a step gives are distinct and in document order.
//!
//! A step that has many nodes to pass is taken once, and gives a shared list. The siblings after a node, for example,
//! are a run of the list of its parent's children.

use std::rc::Rc;

use super::ast::{Axis, AxisStep, Expr, NodeTest, Step};
use super::eval::{Evaluator, Focus, Outcome};
use super::memo::{self, Answer, Question, Selection};
use super::predicate::Predicate;
use super::sequence::{Collector, LONG};
use super::walk::covering;
use super::{EvalError, Item, Sequence};
use crate::tree::{NodeList, Places};
use crate::{Node, NodeKind};

/// With fewer nodes than this inside them, walking down from some nodes again is quick enough.
pub(super) const LARGE: usize = 8 * LONG;

/// Sorts nodes into document order and drops repeats.
pub(crate) fn normalise(nodes: &mut Vec<Node>) {
    if !nodes.is_sorted_by(|a, b| a < b) {
        nodes.sort();
        nodes.dedup();
    }
}

impl Evaluator<'_> {
    pub(super) fn path(&mut self, start: &Expr, steps: &[Step], focus: Focus<'_>) -> Outcome {
        let node = match start {
            Expr::Local(slot) if let Sequence::One(Item::Node(node)) = self.local(*slot) => Some(node),
            Expr::Context if self.dialect.is_1() => focus.node().ok(),
            Expr::Context => Some(focus.node()?),
            _ => None,
        };
        let (mut value, steps) = match node {
            Some(node) => self.fuel.burn(2).and_then(|()| self.descend(node, steps))?,
            None => match self.eval(start, focus)? {
                Sequence::One(Item::Node(node)) => self.descend(&node, steps)?,
                other => (other, steps),
            },
        };
        for (index, step) in steps.iter().enumerate() {
            value = match (step, &value) {
                (_, Sequence::Empty) => break,
                (Step::Axis(step), _)
                    if let Some(parents) = self.parents_for(step, steps.get(index + 1), &value)? =>
                {
                    Sequence::List(parents)
                }
                (Step::Axis(step), Sequence::One(Item::Node(node))) => self.step(step, node)?,
                (Step::Axis(step), _) => self.step_from_all(step, value)?,
                (Step::Map(expr), _) => self.map(expr, &value, index + 1 == steps.len())?,
            };
        }
        Ok(value)
    }

    /// In `//item[2]` positions count among siblings. Of all that `//` selects, this gives the few with such children.
    fn parents_for(&self, step: &AxisStep, next: Option<&Step>, from: &Sequence) -> Outcome<Option<NodeList>> {
        if step.axis == Axis::DescendantOrSelf
            && let Some(Step::Axis(AxisStep { axis: Axis::Child, test, .. })) = next
            && step.test == NodeTest::default()
            && step.predicates.is_empty()
            && let Some(children) = self.list_from_all(Axis::Descendant, test, from)?
        {
            return self.list_from_all(Axis::Parent, &NodeTest::default(), &Sequence::List(children));
        }
        Ok(None)
    }

    fn map(&mut self, expr: &Expr, nodes: &Sequence, is_last: bool) -> Outcome {
        let mut results = Collector::default();
        for (item, position) in nodes.each().zip(1..) {
            let node = item.as_node().ok_or_else(|| item.is_not("a node before `/`").with_code("XPTY0019"))?;
            results.add(self.eval(expr, Focus::on(node, position, nodes.len()))?, self.fuel)?;
        }
        let results = results.finish();
        if !matches!(results, Sequence::Items(..)) {
            return Ok(results);
        }
        self.fuel.burn(results.len())?;
        match results.each().filter(|item| item.as_node().is_some()).count() {
            0 => Ok(results),
            // The next step refuses them.
            nodes if nodes < results.len() && !is_last => Ok(results),
            nodes if nodes < results.len() => {
                Err(EvalError::new("XPTY0018", "the last step of a path gives both nodes and atomic values"))
            }
            _ => {
                let mut nodes = results.into_nodes(self.fuel)?;
                normalise(&mut nodes);
                Ok(nodes.into())
            }
        }
    }

    fn step_from_all(&mut self, step: &AxisStep, from: Sequence) -> Outcome {
        let is_positional = step.predicates.iter().any(|predicate| predicate.is_positional);
        if from.len() > 1
            && !is_positional
            && let Some(list) = self.list_from_all(step.axis, &step.test, &from)?
        {
            return self.filter(Sequence::List(list), &step.predicates, false);
        }
        let nodes = from.into_nodes(self.fuel).map_err(|error| error.with_code("XPTY0019"))?;
        let nodes = if is_positional { nodes } else { covering(step.axis, nodes) };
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
        Ok(found.into())
    }

    /// The nodes that `step` selects from `node`.
    pub(crate) fn step(&mut self, step: &AxisStep, node: &Node) -> Outcome {
        let is_reverse =
            matches!(step.axis, Axis::Ancestor | Axis::AncestorOrSelf | Axis::Preceding | Axis::PrecedingSibling);
        let found = if let Some(place) = node.own_place()
            && let Some(few) = self.near(step, node, place)?
        {
            few.sequence(node)
        } else if let Some(list) = self.list_from(step.axis, &step.test, node)? {
            Sequence::List(list)
        } else {
            let mut found = Vec::new();
            self.walk(step.axis, &step.test, node, Predicate::enough(&step.predicates), &mut found)?;
            if is_reverse {
                found.reverse();
            }
            found.into()
        };
        if step.predicates.is_empty() { Ok(found) } else { self.filter(found, &step.predicates, is_reverse) }
    }

    /// The nodes on the axis that pass the test, if there may be many to pass.
    fn list_from(&self, axis: Axis, test: &NodeTest, node: &Node) -> Outcome<Option<NodeList>> {
        let is_wide = |node: &Node| node.has_more_children_than(LONG);
        let (from, along) = match axis {
            _ if node.kind() == NodeKind::Namespace => return Ok(None),
            Axis::Child => (node.clone(), axis),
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
    fn list_from_all(&self, axis: Axis, test: &NodeTest, from: &Sequence) -> Outcome<Option<NodeList>> {
        let is_downward = matches!(axis, Axis::Child | Axis::Descendant | Axis::DescendantOrSelf);
        let from_few = |nodes: &[Node]| {
            let is_large = is_downward && nodes.iter().map(Node::size).sum::<usize>() >= LARGE;
            if is_large { self.list_from_few(axis, test, nodes) } else { Ok(None) }
        };
        let from_whole = |list: &NodeList| {
            let selection = Selection::StepFromList { list: list.id(), axis, test: test.clone() };
            self.remembered(selection, list.any(), || self.walk_all(axis, test, list.whole().iter()))
        };
        match from {
            _ if axis == Axis::Namespace => Ok(None),
            Sequence::List(list) if list.is_whole() => from_whole(list).map(Some),
            Sequence::List(list) if list.len() < LONG => from_few(&Vec::from_iter(list.iter())),
            Sequence::List(list) => match list.extent().filter(|_| is_downward || axis == Axis::Attribute) {
                Some(extent) => Ok(Some(from_whole(list)?.within(extent))),
                None => Ok(None),
            },
            _ if from.len() <= LONG && is_downward => {
                let nodes = from.each().map(|item| item.as_node().cloned()).collect::<Option<Vec<_>>>();
                nodes.map_or(Ok(None), |nodes| from_few(&nodes))
            }
            _ => Ok(None),
        }
    }

    fn list_from_few(&self, axis: Axis, test: &NodeTest, nodes: &[Node]) -> Outcome<Option<NodeList>> {
        let Some(first) = nodes.first().filter(|first| nodes.iter().all(|node| node.is_stored_with(first))) else {
            return Ok(None);
        };
        let places = nodes.iter().map(|node| node.places().start).collect();
        let selection = Selection::StepFromNodes { places, axis, test: test.clone() };
        self.remembered(selection, first, || self.walk_all(axis, test, nodes.iter().cloned())).map(Some)
    }

    /// What is known for the document of `any`, or was known before some edits that have only moved those nodes,
    /// or given them siblings.
    pub(super) fn recall(&self, selection: &Selection, any: &Node) -> Outcome<Option<Answer>> {
        let question = |layout| Question::Nodes { layout, selection: selection.clone() };
        if let Some(answer) = memo::recall(&question(any.layout())) {
            return Ok(Some(answer));
        }
        let mut moves = Vec::new();
        for moved in any.moves().take_while(|moved| selection.outlasts(moved) || selection.candidate(moved).is_some()) {
            moves.push(moved);
            if let Some(Answer::Places(mut places)) = memo::take(&question(moved.layout)) {
                let (mut rewritten, mut added) = (0, Vec::new());
                for moved in moves.iter().rev() {
                    rewritten += Rc::make_mut(&mut places).follow(moved);
                    let earlier = added.into_iter().filter_map(|(place, test)| Some((moved.follow(place)?, test)));
                    added = earlier.chain(selection.candidate(moved)).collect();
                }
                for (node, test) in added.into_iter().map(|(place, test)| (any.at(place), test)) {
                    rewritten += Rc::make_mut(&mut places).set_sibling(&node, test.matches(&node));
                }
                self.fuel.burn(moves.len() + rewritten / 16)?;
                memo::keep(question(any.layout()), Answer::Places(places.clone()));
                return Ok(Some(Answer::Places(places)));
            }
        }
        Ok(None)
    }

    /// What `find` gives, or gave before, for the document of `any`.
    pub(super) fn remembered(
        &self,
        selection: Selection,
        any: &Node,
        find: impl FnOnce() -> Outcome<Rc<Places>>,
    ) -> Outcome<NodeList> {
        self.fuel.burn(memo::RECALL_FUEL)?;
        if let Some(Answer::Places(places)) = self.recall(&selection, any)? {
            return Ok(NodeList::new(any, places));
        }
        let places = find()?;
        memo::keep(Question::Nodes { layout: any.layout(), selection }, Answer::Places(places.clone()));
        Ok(NodeList::new(any, places))
    }
}
