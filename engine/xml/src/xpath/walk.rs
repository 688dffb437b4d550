//! Walks an axis node by node.

use std::collections::HashSet;
use std::iter::once;
use std::rc::Rc;

use super::ast::{Axis, AxisStep, NodeTest, Step};
use super::eval::{Evaluator, Outcome};
use super::path::{LARGE, normalise};
use super::sequence::LONG;
use super::{Item, Sequence};
use crate::tree::{Places, Stored};
use crate::{Node, NodeKind};

/// Leaves out the nodes from which the axis leads only to what it reaches from one of the others.
pub(super) fn covering(axis: Axis, mut nodes: Vec<Node>) -> Vec<Node> {
    let overlaps = !matches!(axis, Axis::Child | Axis::Attribute | Axis::Itself | Axis::Parent);
    if !overlaps || nodes.len() < 2 || !nodes.iter().all(|node| node.is_child() && node.is_stored_with(&nodes[0])) {
        return nodes;
    }
    normalise(&mut nodes);
    match axis {
        Axis::Descendant | Axis::DescendantOrSelf => {
            nodes.dedup_by(|later, kept| kept.places().contains(&later.places().start));
        }
        Axis::Following => return Vec::from_iter(nodes.into_iter().min_by_key(|node| node.places().end)),
        Axis::Preceding => return Vec::from_iter(nodes.pop()),
        Axis::FollowingSibling | Axis::PrecedingSibling => {
            if axis == Axis::PrecedingSibling {
                nodes.reverse();
            }
            let mut parents = HashSet::new();
            nodes.retain(|node| parents.insert(node.parent().map(|parent| parent.places().start)));
        }
        _ => {}
    }
    nodes
}

/// Where some nodes of one tree are stored.
pub(super) struct Few {
    places: [u32; LONG],
    count: usize,
}

impl Few {
    fn places(&self) -> &[u32] {
        &self.places[..self.count]
    }

    pub fn sequence(&self, any: &Node) -> Sequence {
        match self.places() {
            [] => Sequence::Empty,
            [only] => any.at(*only).into(),
            several => Vec::from_iter(several.iter().map(|place| Item::Node(any.at(*place)))).into(),
        }
    }
}

impl Evaluator<'_> {
    /// Takes plain steps to children and attributes for as long as each gives one node, which is the usual path of a
    /// mapping. Gives what the last of them has selected, and the steps that are left.
    pub(super) fn descend<'s>(&self, node: &Node, mut steps: &'s [Step]) -> Outcome<(Sequence, &'s [Step])> {
        let Some(mut place) = node.own_place() else { return Ok((node.clone().into(), steps)) };
        while let [Step::Axis(step), rest @ ..] = steps
            && step.predicates.is_empty()
            && let Some(found) = self.near(step, node, place)?
        {
            steps = rest;
            match found.places() {
                [only] => place = *only,
                _ => return Ok((found.sequence(node), rest)),
            }
        }
        Ok((node.at(place).into(), steps))
    }

    /// What a step to children or attributes passes before its predicates, unless there are so many that a shared list
    /// pays. It starts from the node that is stored at the place.
    #[inline]
    pub(super) fn near(&self, step: &AxisStep, any: &Node, place: u32) -> Outcome<Option<Few>> {
        if !matches!(step.axis, Axis::Child | Axis::Attribute) {
            return Ok(None);
        }
        let (mut found, mut visited) = (Few { places: [0; LONG], count: 0 }, 1);
        for it in any.stored_below(place, step.axis == Axis::Attribute) {
            let is_selected = step.test.admits(it.kind, it.name) && it.kind != NodeKind::Namespace;
            // What it gives up on is little, and the list that takes its place has a price of its own.
            if visited > LARGE || (is_selected && found.count == LONG) {
                return Ok(None);
            }
            if is_selected {
                found.places[found.count] = it.place;
                found.count += 1;
            }
            visited += 1;
        }
        self.fuel.burn(visited).map(|()| Some(found))
    }

    pub(super) fn walk_all(
        &self,
        axis: Axis,
        test: &NodeTest,
        from: impl Iterator<Item = Node>,
    ) -> Outcome<Rc<Places>> {
        let (from, mut found) = (Vec::from_iter(from), Vec::new());
        self.fuel.burn(from.len())?;
        covering(axis, from).iter().try_for_each(|node| self.walk(axis, test, node, usize::MAX, &mut found))?;
        normalise(&mut found);
        Ok(Places::of(&found))
    }

    /// Appends the nodes on the axis that pass the test, in the order of the axis, stopping once it has `enough`.
    pub(super) fn walk(
        &self,
        axis: Axis,
        test: &NodeTest,
        node: &Node,
        enough: usize,
        out: &mut Vec<Node>,
    ) -> Outcome<()> {
        let mut visited = 1;
        let mut pick = |stored: &mut dyn Iterator<Item = Stored<'_>>| {
            let stored = stored.inspect(|_| visited += 1).filter(|it| test.admits(it.kind, it.name));
            out.extend(stored.take(enough).map(|it| node.at(it.place)));
        };
        match axis {
            Axis::Attribute => pick(&mut node.stored_attributes()),
            Axis::Child => pick(&mut node.stored_children()),
            Axis::Descendant => pick(&mut node.stored_descendants()),
            _ => {
                let only_children = matches!(axis, Axis::Following | Axis::Preceding);
                let nodes = along(axis, node).inspect(|_| visited += 1);
                out.extend(nodes.filter(|node| test.matches(node) && (!only_children || node.is_child())).take(enough));
            }
        }
        self.fuel.burn(visited)
    }
}

fn along(axis: Axis, node: &Node) -> Box<dyn Iterator<Item = Node>> {
    match axis {
        Axis::Ancestor => Box::new(node.ancestors()),
        Axis::AncestorOrSelf => Box::new(once(node.clone()).chain(node.ancestors())),
        Axis::Attribute => Box::new(node.attributes()),
        Axis::Child => Box::new(node.children()),
        Axis::Descendant => Box::new(node.descendants()),
        Axis::DescendantOrSelf => Box::new(once(node.clone()).chain(node.descendants())),
        Axis::Following => Box::new(node.following()),
        Axis::FollowingSibling => Box::new(node.following_siblings()),
        Axis::Namespace => Box::new(node.namespace_nodes().into_iter()),
        Axis::Parent => Box::new(node.parent().into_iter()),
        Axis::Preceding => Box::new(node.preceding()),
        Axis::PrecedingSibling => Box::new(node.preceding_siblings()),
        Axis::Itself => Box::new(once(node.clone())),
    }
}
