//! The compiled form of the expressions that bind variables, choose between branches or make nodes.

use std::sync::Arc;

use crate::xpath::ast::{Expr, NodeTest};
use crate::xpath::keys::Direction;
use crate::xpath::parse::Bindings;
use crate::xpath::predicate::Predicate;
use crate::xpath::types::SequenceType;
use crate::{NodeKind, QName};

/// A byte of one of a query's files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Location {
    pub module: usize,
    pub offset: usize,
}

#[derive(Clone)]
pub(crate) struct Flwor {
    pub clauses: Vec<Clause>,
    pub body: Expr,
}

#[derive(Clone)]
pub(crate) enum Clause {
    For(Box<For>),
    Let(usize, Expr),
    Where(Expr),
    /// With the slots of the variables that are bound before it.
    Order {
        keys: Vec<Expr>,
        directions: Vec<Direction>,
        slots: Vec<usize>,
    },
    /// The first of the slots are those of the grouping variables.
    Group {
        keys: usize,
        slots: Vec<usize>,
    },
}

#[derive(Clone)]
pub(crate) struct For {
    pub slot: usize,
    pub position: Option<usize>,
    pub declared: Option<SequenceType>,
    pub items: Expr,
    /// An item for which one of these does not hold would give nothing, so an index may leave it out.
    pub joins: Vec<Predicate>,
}

#[derive(Clone)]
pub(crate) struct Quantified {
    pub is_every: bool,
    pub each: For,
    pub test: Expr,
}

/// An expression that is evaluated again only when something that it depends on has changed.
#[derive(Clone)]
pub(crate) struct Reused {
    pub id: u64,
    pub slots: Vec<usize>,
    /// What of the focus it depends on: the context item, its root, or nothing.
    pub context: Expr,
    pub expr: Expr,
}

/// `if`, `switch` or `typeswitch`.
#[derive(Clone)]
pub(crate) struct Choice {
    pub operand: Expr,
    pub branches: Branches,
    pub otherwise: Expr,
}

#[derive(Clone)]
pub(crate) enum Branches {
    If(Expr),
    Values(Vec<(Vec<Expr>, Expr)>),
    /// With the slot in which each branch finds the operand.
    Types(usize, Vec<(Vec<SequenceType>, Expr)>),
}

/// The variables that describe the error in a `catch`, which have consecutive slots.
pub(super) const ERROR_VARIABLES: [&str; 7] =
    ["code", "description", "value", "module", "line-number", "column-number", "additional"];

#[derive(Clone)]
pub(crate) struct Try {
    pub body: Expr,
    pub first_slot: usize,
    pub catches: Vec<(Vec<NodeTest>, Expr)>,
}

#[derive(Clone)]
pub(crate) struct Constructor {
    pub kind: NodeKind,
    pub name: Name,
    /// What an element declares.
    pub namespaces: Bindings,
    /// An element's attributes come first.
    pub content: Vec<Content>,
    pub base_uri: Option<Arc<str>>,
    pub copying: Copying,
}

#[derive(Clone)]
pub(crate) enum Name {
    None,
    /// With its prefix.
    Fixed(Arc<str>, QName),
    /// With the prefixes that it may use.
    Computed(Expr, Bindings),
}

#[derive(Clone)]
pub(crate) enum Content {
    Text(String),
    /// A direct constructor, or an attribute of one.
    Nested(Constructor),
    Enclosed(Expr),
}

/// What `declare copy-namespaces` says.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Copying {
    pub drops_unused: bool,
    pub inherits_none: bool,
}

type Visit<'v, 'a> = &'v mut dyn FnMut(&'a Expr);

impl Flwor {
    pub fn parts<'a>(&'a self, visit: Visit<'_, 'a>) {
        for clause in &self.clauses {
            match clause {
                Clause::For(each) => visit(&each.items),
                Clause::Let(_, expr) | Clause::Where(expr) => visit(expr),
                Clause::Order { keys, .. } => keys.iter().for_each(&mut *visit),
                Clause::Group { .. } => {}
            }
        }
        visit(&self.body);
    }
}

impl Choice {
    pub fn parts<'a>(&'a self, visit: Visit<'_, 'a>) {
        visit(&self.operand);
        if let Branches::Values(cases) = &self.branches {
            cases.iter().flat_map(|(values, _)| values).for_each(&mut *visit);
        }
        self.results().into_iter().for_each(visit);
    }

    pub fn results(&self) -> Vec<&Expr> {
        let mut results = match &self.branches {
            Branches::If(then) => vec![then],
            Branches::Values(cases) => cases.iter().map(|(_, result)| result).collect(),
            Branches::Types(_, cases) => cases.iter().map(|(_, result)| result).collect(),
        };
        results.push(&self.otherwise);
        results
    }
}

impl Try {
    pub fn parts<'a>(&'a self, visit: Visit<'_, 'a>) {
        visit(&self.body);
        self.catches.iter().for_each(|(_, handler)| visit(handler));
    }
}

impl Constructor {
    pub fn parts<'a>(&'a self, visit: Visit<'_, 'a>) {
        if let Name::Computed(name, _) = &self.name {
            visit(name);
        }
        for content in &self.content {
            match content {
                Content::Text(_) => {}
                Content::Nested(nested) => nested.parts(visit),
                Content::Enclosed(expr) => visit(expr),
            }
        }
    }
}
