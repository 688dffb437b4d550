//! Patterns, which are compiled as expressions and then taken apart into steps.

use std::sync::Arc;

use super::program::{Callee, Expression, Function, Variable};
use crate::xpath::ast::{Axis, AxisStep, Expr, NodeTest, Operator, Step};
use crate::{NodeKind, QName};

/// One alternative of a pattern.
pub(super) struct Pattern {
    /// The root, `id()` or `key()` that the first step starts from.
    pub anchor: Option<Expr>,
    /// Each step, and whether its predicates count among siblings.
    pub steps: Vec<(AxisStep, bool)>,
    /// Whether a node that matches once always does.
    pub is_constant: bool,
    pub uses_current: bool,
    /// Whether [`Pattern::might_match`] says all there is to say.
    pub is_plain: bool,
    pub whole: Arc<Expression>,
}

pub(super) fn test_priority(test: &NodeTest) -> f64 {
    match (&test.local, &test.namespace) {
        (Some(_), None) if test.kind != Some(NodeKind::ProcessingInstruction) => -0.25,
        (Some(_), _) => 0.0,
        (None, Some(_)) => -0.25,
        (None, None) => -0.5,
    }
}

/// Whether a node of this kind can be on the step's axis.
#[inline]
pub(super) fn is_on_axis(step: &AxisStep, kind: NodeKind) -> bool {
    match (step.axis, kind) {
        (Axis::Attribute, _) => kind == NodeKind::Attribute,
        (Axis::DescendantOrSelf, _) => true,
        (_, NodeKind::Document) => step.test.kind == Some(kind),
        _ => !matches!(kind, NodeKind::Attribute | NodeKind::Namespace),
    }
}

impl Pattern {
    /// The alternatives of an expression, if it is a pattern.
    pub fn alternatives(whole: Expression) -> Option<Vec<Self>> {
        let whole = Arc::new(whole);
        match &whole.xpath.expr {
            Expr::Operators(first, rest) if rest.iter().all(|(operator, _)| *operator == Operator::Union) => [&**first]
                .into_iter()
                .chain(rest.iter().map(|(_, path)| path))
                .map(|path| Self::new(path, &whole))
                .collect(),
            path => Some(vec![Self::new(path, &whole)?]),
        }
    }

    fn new(path: &Expr, whole: &Arc<Expression>) -> Option<Self> {
        let (start, steps) = if let Expr::Path(start, steps) = path { (&**start, &steps[..]) } else { (path, &[][..]) };
        let anchor = match start {
            Expr::Context if !steps.is_empty() => None,
            Expr::Root => Some(start.clone()),
            Expr::Call(call) if call.function.name == "id" => Some(start.clone()),
            Expr::Extension(name, _) if &*name.local == "key" => Some(start.clone()),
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
        let calls = |function| whole.calls.iter().any(|call| matches!(call.2, Callee::BuiltIn(it) if it == function));
        let steps: Vec<_> = steps.collect::<Option<_>>()?;
        let is_plain = |step: &AxisStep| step.predicates.is_empty() && step.test.kind != Some(NodeKind::Document);
        Some(Self {
            is_plain: anchor.is_none() && matches!(&steps[..], [(only, _)] if is_plain(only)),
            anchor,
            steps,
            is_constant: whole.variables.iter().all(|(_, variable)| matches!(variable, Variable::Global(_))),
            uses_current: calls(Function::Current),
            whole: whole.clone(),
        })
    }

    /// A quick test, which most nodes that do not match fail.
    #[inline]
    pub fn might_match(&self, kind: NodeKind, name: &QName) -> bool {
        self.steps.last().is_none_or(|(step, _)| is_on_axis(step, kind) && step.test.admits(kind, name))
    }

    pub fn priority(&self) -> f64 {
        match (&self.anchor, &self.steps[..]) {
            (None, [(step, _)]) if step.predicates.is_empty() => test_priority(&step.test),
            (Some(Expr::Root), []) if self.whole.at.is_2() => -0.5,
            _ => 0.5,
        }
    }
}
