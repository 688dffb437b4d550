//! Patterns, which are matched from their last step up the tree.

use super::program::Expression;
use super::run::{Context, Ran, Run};
use crate::xpath::Dialect;
use crate::xpath::ast::{Axis, AxisStep, Expr, NodeTest, Operator, Step};
use crate::xpath::eval::{Evaluator, Focus};
use crate::{Node, NodeKind, QName, SourceNode};

/// One alternative of a pattern.
pub(super) struct Pattern {
    /// The root, `id()` or `key()` that the first step starts from.
    anchor: Option<Expr>,
    /// Each step, and whether its predicates count among siblings.
    steps: Vec<(AxisStep, bool)>,
    variables: Vec<QName>,
    uses_current: bool,
    dialect: Dialect,
    at: SourceNode,
}

pub(super) fn test_priority(test: &NodeTest) -> f64 {
    match (&test.local, &test.namespace) {
        (Some(_), _) => 0.0,
        (None, Some(_)) => -0.25,
        (None, None) => -0.5,
    }
}

impl Pattern {
    /// The alternatives of an expression, if it is a pattern.
    pub fn alternatives(of: &Expression) -> Option<Vec<Self>> {
        match &of.xpath.expr {
            Expr::Operators(first, rest) if rest.iter().all(|(operator, _)| *operator == Operator::Union) => [&**first]
                .into_iter()
                .chain(rest.iter().map(|(_, path)| path))
                .map(|path| Self::new(path, of))
                .collect(),
            path => Some(vec![Self::new(path, of)?]),
        }
    }

    fn new(path: &Expr, of: &Expression) -> Option<Self> {
        let (start, steps) = if let Expr::Path(start, steps) = path { (&**start, &steps[..]) } else { (path, &[][..]) };
        let anchor = match start {
            Expr::Context if !steps.is_empty() => None,
            Expr::Root => Some(start.clone()),
            Expr::Call(function, ..) if function.name == "id" => Some(start.clone()),
            Expr::Extension(name, _) if name.is("", "key") => Some(start.clone()),
            _ => return None,
        };
        let steps = steps.iter().map(|step| match step {
            Step::Axis(
                step @ AxisStep {
                    axis: Axis::Child | Axis::Attribute | Axis::Descendant | Axis::DescendantOrSelf, ..
                },
            ) => {
                let is_positional = step.predicates.iter().any(|predicate| predicate.is_positional);
                (!is_positional || matches!(step.axis, Axis::Child | Axis::Attribute))
                    .then(|| (step.clone(), is_positional))
            }
            _ => None,
        });
        Some(Self {
            anchor,
            steps: steps.collect::<Option<_>>()?,
            variables: of.xpath.variables().into_iter().cloned().collect(),
            uses_current: of.xpath.calls().iter().any(|call| call.name.is("", "current")),
            dialect: of.xpath.dialect,
            at: of.at.clone(),
        })
    }

    pub fn priority(&self) -> f64 {
        match (&self.anchor, &self.steps[..]) {
            (None, [(step, _)]) if step.predicates.is_empty() => test_priority(&step.test),
            _ => 0.5,
        }
    }
}

impl<'a> Run<'a> {
    /// Whether a node that matches now will always match, as it will unless the pattern reads a local variable.
    pub(super) fn is_constant(&self, pattern: &Pattern) -> bool {
        pattern.variables.iter().all(|name| self.locals.iter().all(|(local, _)| *local != name))
    }

    pub(super) fn matches_any(&mut self, patterns: &'a [Pattern], node: &Node) -> Ran<bool> {
        any(patterns, |pattern| self.matches(pattern, node))
    }

    pub(super) fn matches(&mut self, pattern: &'a Pattern, node: &Node) -> Ran<bool> {
        if pattern.steps.last().is_some_and(|(step, _)| !step.test.matches(node)) {
            return Ok(false);
        }
        self.matches_steps(pattern, &pattern.steps, node, Context::of(node))
    }

    fn matches_steps(
        &mut self,
        pattern: &'a Pattern,
        steps: &'a [(AxisStep, bool)],
        node: &Node,
        context: Context<'_>,
    ) -> Ran<bool> {
        self.burn(1, &pattern.at)?;
        let Some(((step, is_positional), earlier)) = steps.split_last() else {
            return match &pattern.anchor {
                None => Ok(true),
                Some(Expr::Root) => Ok(node.kind() == NodeKind::Document),
                Some(anchor) => self.with_evaluator(&pattern.at, pattern.dialect, context, |evaluator| {
                    Ok(evaluator.lazy(anchor, Focus::on(node, 1, 1))?.contains(node))
                }),
            };
        };
        let is_on_axis = match step.axis {
            Axis::Attribute => node.kind() == NodeKind::Attribute,
            Axis::DescendantOrSelf => true,
            _ => node.is_child(),
        };
        if !is_on_axis || !step.test.matches(node) || !self.passes(pattern, step, *is_positional, node, context)? {
            return Ok(false);
        }
        let itself = (step.axis == Axis::DescendantOrSelf).then(|| node.clone());
        let reach = if matches!(step.axis, Axis::Child | Axis::Attribute) { 1 } else { usize::MAX };
        self.nested(1, &pattern.at, |run| {
            any(itself.into_iter().chain(node.ancestors().take(reach)), |from| {
                run.matches_steps(pattern, earlier, &from, context)
            })
        })
    }

    /// Whether the step's predicates hold. What a positional step selects is kept, since the siblings ask next.
    fn passes(
        &mut self,
        pattern: &'a Pattern,
        step: &'a AxisStep,
        is_positional: bool,
        node: &Node,
        context: Context<'_>,
    ) -> Ran<bool> {
        let Some(parent) = node.parent().filter(|_| is_positional) else {
            let fails = any(&step.predicates, |predicate| {
                let focus = Focus::on(node, 1, 1);
                Ok(!self
                    .with_evaluator(&pattern.at, pattern.dialect, context, |evaluator| {
                        evaluator.lazy(&predicate.expr, focus)
                    })?
                    .boolean())
            });
            return fails.map(|fails| !fails);
        };
        let key = (std::ptr::from_ref(step), parent);
        if pattern.uses_current || !self.is_constant(pattern) || !self.selected.contains_key(&key) {
            let select = |evaluator: &mut Evaluator<'_>| evaluator.step(step, &key.1);
            let nodes = self.with_evaluator(&pattern.at, pattern.dialect, context, select)?;
            self.selected.insert(key.clone(), nodes.shared());
        }
        Ok(self.selected[&key].contains(node))
    }
}

fn any<T>(items: impl IntoIterator<Item = T>, holds: impl FnMut(T) -> Ran<bool>) -> Ran<bool> {
    items.into_iter().map(holds).find(|answer| !matches!(answer, Ok(false))).unwrap_or(Ok(false))
}
