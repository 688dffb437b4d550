//! The plainest expressions, which are most of a mapping. They are read straight from the tree, and make no handles.

use super::ast::{Axis, AxisStep, Expr, NodeTest, Operator, Step};
use super::path::LARGE;
use crate::{Node, NodeKind};

/// The steps of a path that only goes down from the context, to children and attributes.
fn steps(expr: &Expr) -> Option<&[Step]> {
    let is_plain = |step: &Step| matches!(step, Step::Axis(AxisStep { axis: Axis::Child | Axis::Attribute, predicates, .. }) if predicates.is_empty());
    match expr {
        Expr::Context => Some(&[]),
        Expr::Path(start, steps) if matches!(**start, Expr::Context) && steps.iter().all(is_plain) => Some(steps),
        _ => None,
    }
}

/// The text that such a path selects and the work of finding it, if that is quick: no step gives several nodes or has
/// many to pass, and the text is in one piece.
#[inline]
pub(crate) fn text<'n>(expr: &Expr, node: &'n Node) -> Option<(&'n str, usize)> {
    let (mut place, mut visited) = (node.own_place()?, 2);
    for step in steps(expr)? {
        let Step::Axis(step) = step else { return None };
        let (mut found, enough) = (None, visited + LARGE);
        for it in node.stored_below(place, step.axis == Axis::Attribute) {
            visited += 1;
            let is_selected = step.test.admits(it.kind, it.name) && it.kind != NodeKind::Namespace;
            if visited > enough || (is_selected && found.replace(it.place).is_some()) {
                return None;
            }
        }
        let Some(next) = found else { return Some(("", visited)) };
        place = next;
    }
    node.only_text_at(place).map(|text| (text, visited + text.len() / 16))
}

/// One step down from the context, or a union of one to attributes and one to children, like `@* | node()`.
pub(crate) struct Below {
    attributes: Option<NodeTest>,
    children: Option<NodeTest>,
}

impl Below {
    pub fn of(expr: &Expr) -> Option<Self> {
        let operands = match expr {
            Expr::Operators(first, rest) if let [(Operator::Union, second)] = &rest[..] => vec![&**first, second],
            only => vec![only],
        };
        let mut below = Self { attributes: None, children: None };
        for operand in operands {
            let [Step::Axis(step)] = steps(operand)? else { return None };
            let test = if step.axis == Axis::Attribute { &mut below.attributes } else { &mut below.children };
            if test.replace(step.test.clone()).is_some() {
                return None;
            }
        }
        Some(below)
    }

    /// Appends where the nodes are stored that it selects, and gives the work of finding them. Many nodes are better
    /// found once and shared, so then it appends none.
    #[inline]
    pub fn select(&self, node: &Node, places: &mut Vec<u32>) -> Option<usize> {
        let (place, before, mut visited) = (node.own_place()?, places.len(), 2);
        for (test, are_attributes) in [(&self.attributes, true), (&self.children, false)] {
            let Some(test) = test else { continue };
            for it in node.stored_below(place, are_attributes) {
                visited += 1;
                if visited > LARGE {
                    places.truncate(before);
                    return None;
                }
                if test.admits(it.kind, it.name) && it.kind != NodeKind::Namespace {
                    places.push(it.place);
                }
            }
        }
        Some(visited)
    }
}
