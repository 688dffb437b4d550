//! The compiled form of an expression. Runs of operators and steps are lists, so its depth is that of the nesting
//! as written, which the parser bounds.

use std::sync::Arc;

use regex::Regex;

use super::Value;
use super::cast::AtomicType;
use super::functions::Function;
use super::predicate::Predicate;
use crate::{Node, NodeKind, QName};

#[derive(Clone)]
pub(crate) enum Expr {
    Literal(Value),
    /// One of the host's variables.
    Variable(QName),
    /// The variable of the enclosing `for`, `some` or `every` at this depth.
    Local(usize),
    Context,
    Root,
    Position,
    Last,
    Sequence(Vec<Expr>),
    /// The operators apply from left to right.
    Operators(Box<Expr>, Vec<(Operator, Expr)>),
    Filter(Box<Expr>, Vec<Predicate>),
    Path(Box<Expr>, Vec<Step>),
    /// A built-in function, with its regular expression if that is written as a literal.
    Call(&'static Function, Vec<Expr>, Option<Box<Regex>>),
    /// One of the host's functions.
    Extension(QName, Vec<Expr>),
    /// The condition and both branches.
    If(Box<[Expr; 3]>),
    /// The sequence, and the body that is evaluated for each of its items.
    Loop(Loop, Box<[Expr; 2]>),
    Typed(Box<Expr>, TypeOperator, SequenceType),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Loop {
    For,
    Some,
    Every,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operator {
    Or,
    And,
    General(Comparison),
    Value(Comparison),
    Identity(Comparison),
    To,
    Arithmetic(Arithmetic),
    Union,
    Intersect,
    Except,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    IntegerDivide,
    Modulo,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TypeOperator {
    InstanceOf,
    TreatAs,
    CastableAs,
    CastAs,
}

#[derive(Clone)]
pub(crate) struct SequenceType {
    pub item: ItemType,
    pub count: std::ops::RangeInclusive<usize>,
}

#[derive(Clone)]
pub(crate) enum ItemType {
    Any,
    Node(NodeTest),
    Atomic(&'static AtomicType),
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
}

impl NodeTest {
    pub fn matches(&self, node: &Node) -> bool {
        self.kind.is_none_or(|kind| kind == node.kind())
            && self.local.as_deref().is_none_or(|local| local == node.local_name())
            && self.namespace.as_deref().is_none_or(|namespace| namespace == node.namespace())
    }
}

impl Expr {
    /// Visits this expression and all those in it. `same_focus` says whether one has this expression's context.
    pub fn walk<'a>(&'a self, same_focus: bool, visit: &mut dyn FnMut(&'a Expr, bool)) {
        visit(self, same_focus);
        let mut walk = |exprs: &'a [Expr], keeps_focus: bool| {
            exprs.iter().for_each(|expr| expr.walk(same_focus && keeps_focus, visit));
        };
        let one = std::slice::from_ref::<Expr>;
        match self {
            Self::Literal(_) | Self::Variable(_) | Self::Local(_) => {}
            Self::Context | Self::Root | Self::Position | Self::Last => {}
            Self::Sequence(parts) | Self::Call(_, parts, _) | Self::Extension(_, parts) => walk(parts, true),
            Self::If(parts) => walk(&**parts, true),
            Self::Loop(_, parts) => walk(&**parts, true),
            Self::Typed(operand, ..) => walk(one(operand), true),
            Self::Operators(first, rest) => {
                walk(one(first), true);
                rest.iter().for_each(|(_, operand)| walk(one(operand), true));
            }
            Self::Filter(base, predicates) => {
                walk(one(base), true);
                predicates.iter().for_each(|predicate| walk(one(&predicate.expr), false));
            }
            Self::Path(start, steps) => {
                walk(one(start), true);
                for step in steps {
                    match step {
                        Step::Axis(step) => step.predicates.iter().for_each(|each| walk(one(&each.expr), false)),
                        Step::Map(expr) => walk(one(expr), false),
                    }
                }
            }
        }
    }

    /// Whether, as a predicate, this might depend on a node's position among its fellows.
    pub(super) fn is_positional(&self) -> bool {
        let mut positional = match self {
            Self::Path(_, steps) => matches!(steps.last(), Some(Step::Map(_))),
            Self::Operators(_, rest) => matches!(rest.last(), Some((Operator::Arithmetic(_) | Operator::To, _))),
            Self::Call(function, ..) => !matches!(function.name, "not" | "boolean" | "contains" | "starts-with"),
            _ => true,
        };
        self.walk(true, &mut |expr, same_focus| {
            positional |= same_focus && matches!(expr, Self::Position | Self::Last)
        });
        positional
    }
}
