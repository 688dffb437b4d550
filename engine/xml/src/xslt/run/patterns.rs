//! Matches a pattern, from its last step up the tree.

use super::{Cause, Context, Ran, Run};
use crate::xpath::ast::{Axis, AxisStep, Expr};
use crate::xpath::eval::Focus;
use crate::xslt::pattern::{Pattern, is_on_axis};
use crate::{Node, NodeKind};

impl<'a> Run<'a> {
    pub(super) fn matches_any(&mut self, patterns: &'a [Pattern], node: &Node) -> Ran<bool> {
        any(patterns, |pattern| {
            Ok(pattern.might_match(node.kind(), node.name()) && (pattern.is_plain || self.matches(pattern, node)?))
        })
    }

    /// From 2.0 on, a node whose value a predicate cannot use does not match.
    pub(super) fn matches(&mut self, pattern: &'a Pattern, node: &Node) -> Ran<bool> {
        match self.matches_steps(pattern, &pattern.steps, node, node) {
            Err(failure) if failure.cause == Cause::Value && pattern.whole.at.is_2() => Ok(false),
            answer => answer,
        }
    }

    fn matches_steps(
        &mut self,
        pattern: &'a Pattern,
        steps: &'a [(AxisStep, bool)],
        node: &Node,
        current: &Node,
    ) -> Ran<bool> {
        let at = &pattern.whole.at;
        self.burn(1, at)?;
        let Some(((step, is_positional), earlier)) = steps.split_last() else {
            return match &pattern.anchor {
                None => Ok(true),
                Some(Expr::Root) => Ok(node.kind() == NodeKind::Document),
                Some(anchor) => self.with_evaluator(&pattern.whole, &Context::of(current), |evaluator| {
                    Ok(evaluator.eval(anchor, Focus::on(node, 1, 1))?.contains(node))
                }),
            };
        };
        if !is_on_axis(step, node.kind())
            || !step.test.matches(node)
            || !self.passes(pattern, step, *is_positional, node, current)?
        {
            return Ok(false);
        }
        if earlier.is_empty() && pattern.anchor.is_none() {
            return Ok(true);
        }
        let itself = (step.axis == Axis::DescendantOrSelf).then(|| node.clone());
        let reach = if matches!(step.axis, Axis::Child | Axis::Attribute) { 1 } else { usize::MAX };
        self.nested(1, at, |run| {
            any(itself.into_iter().chain(node.ancestors().take(reach)), |from| {
                run.matches_steps(pattern, earlier, &from, current)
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
        current: &Node,
    ) -> Ran<bool> {
        let (whole, context) = (&*pattern.whole, &Context::of(current));
        let Some(parent) = is_positional.then(|| node.parent()).flatten() else {
            let fails = any(&step.predicates, |predicate| {
                let value =
                    self.with_evaluator(whole, context, |it| it.eval(&predicate.expr, Focus::on(node, 1, 1)))?;
                let is_number = value.len() == 1 && value.at(0).is_number();
                Ok(!if is_number {
                    value.number_in(whole.xpath.dialect) == 1.0
                } else {
                    whole.at.place(value.boolean())?
                })
            });
            return fails.map(|fails| !fails);
        };
        let key = (std::ptr::from_ref(step), parent);
        if pattern.uses_current || !pattern.is_constant || !self.selected.contains_key(&key) {
            let nodes = self.with_evaluator(whole, context, |evaluator| evaluator.step(step, &key.1))?;
            self.selected.insert(key.clone(), nodes.shared());
        }
        Ok(self.selected[&key].contains(node))
    }
}

fn any<T>(items: impl IntoIterator<Item = T>, holds: impl FnMut(T) -> Ran<bool>) -> Ran<bool> {
    items.into_iter().map(holds).find(|answer| !matches!(answer, Ok(false))).unwrap_or(Ok(false))
}
