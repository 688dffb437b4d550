//! What can be told about an expression without evaluating it, for compilers and static analysis.

use super::XPath;
use super::ast::{Axis, AxisStep, Expr, Step};
use crate::atomic::Atomic;
use crate::{NodeKind, QName};

/// A call of one of the host's functions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Call<'a> {
    pub name: &'a QName,
    /// The text of each argument that is a string literal.
    pub arguments: Vec<Option<&'a str>>,
}

/// A path of named steps down the tree, such as `$order/item[2]/@id`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SimplePath {
    pub origin: Origin,
    pub steps: Vec<SimpleStep>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    Context,
    Root,
    Variable(QName),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SimpleStep {
    /// A child element, with its position if the step has one written as a number.
    Element(QName, Option<usize>),
    Attribute(QName),
    Text,
}

impl XPath {
    /// The host's variables that the expression refers to, each once, in the order written.
    pub fn variables(&self) -> Vec<&QName> {
        let (mut seen, mut names) = (std::collections::HashSet::new(), Vec::new());
        self.expr.walk(true, &mut |expr, _| match expr {
            Expr::Variable(name) if seen.insert(name) => names.push(name),
            _ => {}
        });
        names
    }

    /// The calls of the host's functions, in the order written.
    pub fn calls(&self) -> Vec<Call<'_>> {
        let mut calls = Vec::new();
        self.expr.walk(true, &mut |expr, _| calls.extend(call(expr)));
        calls
    }

    /// Whether the expression refers to the context node or its position. Predicates have a context of their own.
    pub fn uses_context(&self) -> bool {
        self.expr.uses_focus()
    }

    /// Whether it reaches only what is inside the nodes that it is given, so that what is around them plays no part.
    pub fn looks_only_down(&self) -> bool {
        let leaves = |step: &Step| {
            use Axis::{Attribute, Child, Descendant, DescendantOrSelf, Itself};
            matches!(step, Step::Axis(it) if !matches!(it.axis, Attribute | Child | Descendant | DescendantOrSelf | Itself))
        };
        let mut stays = true;
        self.expr.walk(true, &mut |expr, _| match expr {
            Expr::Root => stays = false,
            Expr::Path(_, steps) => stays &= !steps.iter().any(leaves),
            Expr::Call(call) => {
                stays &= !matches!(call.function.name, "root" | "id" | "idref" | "element-with-id" | "base-uri")
            }
            _ => {}
        });
        stays
    }

    /// The variable, if the expression is a variable reference followed by nothing but predicates and steps.
    pub fn leading_variable(&self) -> Option<&QName> {
        let mut expr = &self.expr;
        while let Expr::Path(start, _) | Expr::Filter(start, _) = expr {
            expr = start;
        }
        if let Expr::Variable(name) = expr { Some(name) } else { None }
    }

    pub fn simple_path(&self) -> Option<SimplePath> {
        let (start, steps) = match &self.expr {
            Expr::Path(start, steps) => (&**start, &steps[..]),
            other => (other, &[][..]),
        };
        let origin = match start {
            Expr::Context => Origin::Context,
            Expr::Root => Origin::Root,
            Expr::Variable(name) => Origin::Variable(name.clone()),
            _ => return None,
        };
        Some(SimplePath { origin, steps: steps.iter().map(simple_step).collect::<Option<_>>()? })
    }
}

pub(crate) fn call(expr: &Expr) -> Option<Call<'_>> {
    let Expr::Extension(name, arguments) = expr else { return None };
    Some(Call { name, arguments: arguments.iter().map(Expr::as_string).collect() })
}

impl Expr {
    pub(super) fn as_number(&self) -> Option<f64> {
        if let Self::Literal(value) = self { value.as_f64() } else { None }
    }

    pub(crate) fn as_string(&self) -> Option<&str> {
        if let Self::Literal(Atomic::String(text, _)) = self { Some(text) } else { None }
    }
}

fn simple_step(step: &Step) -> Option<SimpleStep> {
    let Step::Axis(AxisStep { axis, test, predicates }) = step else { return None };
    let name = || Some(QName::new(test.namespace.clone()?, test.local.clone()?));
    match (axis, test.kind.filter(|_| test.further.is_none())?, &predicates[..]) {
        (Axis::Child, NodeKind::Element, []) => Some(SimpleStep::Element(name()?, None)),
        (Axis::Child, NodeKind::Element, [nth]) => {
            let nth = nth.expr.as_number().filter(|nth| *nth >= 1.0 && nth.fract() == 0.0)?;
            Some(SimpleStep::Element(name()?, Some(nth as usize)))
        }
        (Axis::Child, NodeKind::Text, []) => Some(SimpleStep::Text),
        (Axis::Attribute, NodeKind::Attribute, []) => name().map(SimpleStep::Attribute),
        _ => None,
    }
}
