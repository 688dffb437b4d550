//! The compiled form of an expression. Runs of operators and steps are lists, so its depth is that of the nesting
//! as written, which the parser bounds.

use std::sync::Arc;

use super::functions::{Function, Prepared};
use super::predicate::Predicate;
use super::types::SequenceType;
use crate::atomic::{Arithmetic, Atomic, Comparison};
use crate::xquery::ast::{Choice, Constructor, Flwor, Location, Quantified, Reused, Try};
use crate::{Node, NodeKind, QName};

#[derive(Clone)]
pub(crate) enum Expr {
    Literal(Atomic),
    /// One of the host's variables.
    Variable(QName),
    /// A variable that the expression itself binds, or a parameter, by its slot. Slots rise in the order written.
    Local(usize),
    /// A variable of a query's prolog.
    Global(usize),
    Context,
    Root,
    Position,
    Last,
    Sequence(Vec<Expr>),
    /// The operators apply from left to right.
    Operators(Box<Expr>, Vec<(Operator, Expr)>),
    Signed {
        operand: Box<Expr>,
        is_minus: bool,
    },
    Filter(Box<Expr>, Vec<Predicate>),
    Path(Box<Expr>, Vec<Step>),
    Call(Box<Call>),
    /// One of the host's functions.
    Extension(QName, Vec<Expr>),
    /// A function of a query's prolog.
    Declared(usize, Vec<Expr>),
    Typed(Box<Expr>, TypeOperator, Box<SequenceType>),
    Flwor(Box<Flwor>),
    Quantified(Box<Quantified>),
    Choice(Box<Choice>),
    Try(Box<Try>),
    Construct(Box<Constructor>),
    Reused(Box<Reused>),
    /// Says where in a query an error arose.
    At(Location, Box<Expr>),
}

/// A call of a built-in function.
#[derive(Clone)]
pub(crate) struct Call {
    pub function: &'static Function,
    pub arguments: Vec<Expr>,
    /// What the function has made of its literal arguments.
    pub prepared: Option<Arc<Prepared>>,
    pub base_uri: Option<Arc<str>>,
}

impl Call {
    /// Whether its result depends only on how many nodes it is given.
    pub fn only_counts(&self) -> bool {
        matches!(self.function.name, "count" | "boolean" | "not" | "exists" | "empty")
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operator {
    Or,
    And,
    General(Comparison),
    Value(Comparison),
    Identity(Comparison),
    Concat,
    To,
    Arithmetic(Arithmetic),
    Union,
    Intersect,
    Except,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TypeOperator {
    InstanceOf,
    TreatAs,
    CastableAs,
    CastAs,
    /// The `as` of a variable.
    Declared,
}

#[derive(Clone)]
pub(crate) enum Step {
    Axis(AxisStep),
    /// Any other expression after a slash, which 2.0 allows.
    Map(Expr),
}

#[derive(Clone)]
pub(crate) struct AxisStep {
    pub axis: Axis,
    pub test: NodeTest,
    pub predicates: Vec<Predicate>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Axis {
    Ancestor,
    AncestorOrSelf,
    Attribute,
    Child,
    Descendant,
    DescendantOrSelf,
    Following,
    FollowingSibling,
    Namespace,
    Parent,
    Preceding,
    PrecedingSibling,
    #[strum(serialize = "self")]
    Itself,
}

/// What a node must be. A part that is `None` matches anything.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct NodeTest {
    pub kind: Option<NodeKind>,
    pub namespace: Option<Arc<str>>,
    pub local: Option<Arc<str>>,
    pub further: Option<Arc<FurtherTest>>,
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) enum FurtherTest {
    /// It has one of these names. With none, the test names a type that no node has.
    Names(Vec<QName>),
    /// It is a document with one element, which passes this test, and no text.
    Root(NodeTest),
}

impl NodeTest {
    #[inline]
    pub fn matches(&self, node: &Node) -> bool {
        if self.names_any() { self.kind.is_none_or(|kind| kind == node.kind()) } else { self.matches_name(node) }
    }

    /// Whether it asks for nothing but a kind.
    #[inline]
    pub fn names_any(&self) -> bool {
        self.local.is_none() && self.namespace.is_none() && self.further.is_none()
    }

    fn matches_name(&self, node: &Node) -> bool {
        self.admits(node.kind(), node.name())
            && match self.further.as_deref() {
                Some(FurtherTest::Root(test)) => {
                    let mut content = node.children().filter(|it| it.is_element() || it.kind() == NodeKind::Text);
                    content.next().is_some_and(|root| test.matches(&root)) && content.next().is_none()
                }
                _ => true,
            }
    }

    /// Whether a node of this kind and name matches, if it is not a document.
    #[inline]
    pub fn admits(&self, kind: NodeKind, name: &QName) -> bool {
        self.kind.is_none_or(|wanted| wanted == kind)
            && self.local.as_deref().is_none_or(|local| local == &*name.local)
            && self.namespace.as_deref().is_none_or(|namespace| namespace == &*name.namespace)
            && !matches!(self.further.as_deref(), Some(FurtherTest::Names(names)) if !names.contains(name))
    }
}

impl Expr {
    pub const EMPTY: Self = Self::Sequence(Vec::new());

    /// Without the note of where it is written.
    pub fn bare(&self) -> &Self {
        if let Self::At(_, inner) = self { inner.bare() } else { self }
    }

    /// Visits this expression and all those in it. `same_focus` says whether one has this expression's context.
    pub fn walk<'a>(&'a self, same_focus: bool, visit: &mut dyn FnMut(&'a Expr, bool)) {
        visit(self, same_focus);
        self.parts(&mut |part| part.walk(same_focus, visit));
        let mut inside = |predicates: &'a [Predicate]| predicates.iter().for_each(|it| it.expr.walk(false, visit));
        match self {
            Self::Filter(_, predicates) => inside(predicates),
            Self::Path(_, steps) => steps.iter().for_each(|step| match step {
                Step::Axis(step) => step.predicates.iter().for_each(|it| it.expr.walk(false, visit)),
                Step::Map(expr) => expr.walk(false, visit),
            }),
            _ => {}
        }
    }

    /// Visits the expressions directly in it that have its context.
    fn parts<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        match self {
            Self::Literal(_) | Self::Variable(_) | Self::Local(_) | Self::Global(_) => {}
            Self::Context | Self::Root | Self::Position | Self::Last => {}
            Self::Sequence(parts) | Self::Extension(_, parts) | Self::Declared(_, parts) => {
                parts.iter().for_each(visit)
            }
            Self::Call(call) => call.arguments.iter().for_each(visit),
            Self::Signed { operand, .. } | Self::Typed(operand, ..) | Self::At(_, operand) => visit(operand),
            Self::Filter(start, _) | Self::Path(start, _) => visit(start),
            Self::Operators(first, rest) => {
                visit(first);
                rest.iter().for_each(|(_, operand)| visit(operand));
            }
            Self::Flwor(flwor) => flwor.parts(visit),
            Self::Quantified(quantified) => [&quantified.each.items, &quantified.test].into_iter().for_each(visit),
            Self::Choice(choice) => choice.parts(visit),
            Self::Try(attempt) => attempt.parts(visit),
            Self::Construct(constructor) => constructor.parts(visit),
            Self::Reused(reused) => visit(&reused.expr),
        }
    }

    /// Whether it, or anything in it, passes the test.
    pub fn has(&self, test: impl Fn(&Expr, bool) -> bool) -> bool {
        let mut found = false;
        self.walk(true, &mut |expr, same_focus| found |= test(expr, same_focus));
        found
    }

    pub fn uses_focus(&self) -> bool {
        self.has(|expr, same_focus| {
            same_focus && matches!(expr, Self::Context | Self::Root | Self::Position | Self::Last)
        })
    }

    /// Whether, as a predicate, this might depend on a node's position among its fellows.
    pub(super) fn is_positional(&self) -> bool {
        let may_be_number = match self {
            Self::Path(_, steps) => matches!(steps.last(), Some(Step::Map(_))),
            Self::Operators(_, rest) => matches!(rest.last(), Some((Operator::Arithmetic(_) | Operator::To, _))),
            Self::Call(call) => !matches!(
                call.function.name,
                "not" | "boolean" | "contains" | "starts-with" | "ends-with" | "matches" | "exists" | "empty"
            ),
            Self::Typed(_, TypeOperator::InstanceOf | TypeOperator::CastableAs, _) | Self::Quantified(_) => false,
            _ => true,
        };
        may_be_number || self.has(|expr, same_focus| same_focus && matches!(expr, Self::Position | Self::Last))
    }
}
