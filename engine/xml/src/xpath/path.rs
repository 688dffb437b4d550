//! Paths, axes and predicates. The nodes that a step gives are distinct and in document order.

use std::iter::once;

use super::Value;
use super::ast::{Axis, AxisStep, Expr, Step};
use super::eval::{Evaluator, Focus, Outcome};
use crate::Node;

/// Sorts nodes into document order and drops repeats.
pub(crate) fn normalise(nodes: &mut Vec<Node>) {
    if !nodes.is_sorted_by(|a, b| a < b) {
        nodes.sort();
        nodes.dedup();
    }
}

impl Evaluator<'_> {
    pub(super) fn path(&mut self, start: &Expr, steps: &[Step], focus: Focus<'_>) -> Outcome {
        let mut value = self.eval(start, focus)?;
        for step in steps {
            let nodes = value.into_nodes()?;
            value = match step {
                Step::Axis(step) => {
                    let mut found = Vec::new();
                    nodes.iter().try_for_each(|node| self.step(step, node, &mut found))?;
                    Value::Nodes(found)
                }
                Step::Map(expr) => self.map(expr, &nodes)?,
            };
            if let Value::Nodes(nodes) = &mut value {
                normalise(nodes);
            }
        }
        Ok(value)
    }

    fn map(&mut self, expr: &Expr, nodes: &[Node]) -> Outcome {
        nodes.iter().zip(1..).map(|(node, position)| self.eval(expr, Focus::on(node, position, nodes.len()))).collect()
    }

    /// Appends the nodes that `step` selects from `node`, in the order of its axis.
    pub(crate) fn step(&mut self, step: &AxisStep, node: &Node, out: &mut Vec<Node>) -> Outcome<()> {
        if step.predicates.is_empty() {
            return self.axis(step, node, usize::MAX, out);
        }
        let wanted = step.predicates[0].as_number().map_or(usize::MAX, |nth| nth as usize);
        let mut found = Vec::new();
        self.axis(step, node, wanted, &mut found)?;
        out.append(&mut self.keep(found, &step.predicates, |node, position, size| Focus::on(node, position, size))?);
        Ok(())
    }

    /// Appends the nodes on the axis that pass the node test, stopping once it has as many as are `wanted`.
    fn axis(&self, step: &AxisStep, node: &Node, wanted: usize, out: &mut Vec<Node>) -> Outcome<()> {
        let mut visited = 1;
        let only_children = matches!(step.axis, Axis::Following | Axis::Preceding);
        let mut collect = |nodes: &mut dyn Iterator<Item = Node>| {
            let nodes = nodes.inspect(|_| visited += 1);
            out.extend(
                nodes.filter(|node| step.test.matches(node) && (!only_children || node.is_child())).take(wanted),
            );
        };
        match step.axis {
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

    pub(super) fn filter(&mut self, base: &Expr, predicates: &[Expr], focus: Focus<'_>) -> Outcome {
        match self.eval(base, focus)? {
            Value::Nodes(nodes) => {
                self.keep(nodes, predicates, |node, position, size| Focus::on(node, position, size)).map(Value::Nodes)
            }
            other => self
                .keep(other.into_items(), predicates, |item, position, size| Focus::on_item(item, position, size))
                .map(Value::from_iter),
        }
    }

    fn keep<T>(
        &mut self,
        mut items: Vec<T>,
        predicates: &[Expr],
        focus: fn(&T, usize, usize) -> Focus<'_>,
    ) -> Outcome<Vec<T>> {
        for predicate in predicates {
            let (size, mut kept) = (items.len(), 0);
            for index in 0..size {
                let holds = match self.eval(predicate, focus(&items[index], index + 1, size))? {
                    Value::Number(number) => number == (index + 1) as f64,
                    Value::Decimal(number) => number == (index + 1).into(),
                    other => other.boolean(),
                };
                if holds {
                    items.swap(kept, index);
                    kept += 1;
                }
            }
            items.truncate(kept);
        }
        Ok(items)
    }
}
