//! Predicates as they are compiled: each with a plan for applying it to a long list without trying it on every node.

use std::sync::atomic::{AtomicU64, Ordering};

use super::ast::{Axis, AxisStep, Comparison, Expr, NodeTest, Operator, Step};
use crate::tree::{Names, Reads};

#[derive(Clone)]
pub(crate) struct Predicate {
    pub expr: Expr,
    /// No other has it.
    pub(super) id: u64,
    pub(super) plan: Plan,
    /// What its plan depends on.
    pub(super) reads: Reads,
    /// Whether it might depend on a node's position among its fellows.
    pub is_positional: bool,
}

/// An expression is *fixed* if it is the same for every node of a list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Plan {
    /// It is fixed, like `[$i]` or `[last()]`.
    Fixed,
    /// It compares `position()`, on the left, with something fixed, or is several of those with `and` between them.
    Positions,
    /// It depends on the document alone, like `[price > 0]`.
    Closed,
    /// It asks whether a key of the node, on the left, equals something fixed, like `[sku = $wanted]`.
    Lookup,
    EachNode,
}

/// What an expression depends on.
#[derive(Default)]
struct Uses {
    node: bool,
    position: bool,
    /// Variables, the host's functions or the clock.
    host: bool,
    reads: Reads,
}

impl Uses {
    fn of(expr: &Expr) -> Self {
        let (mut uses, mut nodes_read, mut accounted_for) = (Self::default(), 0, 0);
        expr.walk(true, &mut |expr, same_focus| match expr {
            Expr::Context => (uses.node, nodes_read) = (uses.node || same_focus, nodes_read + 1),
            Expr::Root => nodes_read += 1,
            Expr::Path(start, steps) => {
                accounted_for += usize::from(matches!(**start, Expr::Context | Expr::Root));
                uses.reads.texts = with_selected(uses.reads.texts, steps.last());
                // What is around a node is there for as long as the node is.
                let is_upward =
                    |step: &&Step| matches!(step, Step::Axis(AxisStep { axis: Axis::Parent | Axis::Itself, .. }));
                uses.reads.nodes =
                    steps.iter().filter(|step| !is_upward(step)).map(Some).fold(uses.reads.nodes, with_selected);
            }
            Expr::Position => uses.position |= same_focus,
            Expr::Variable(_) | Expr::Local(_) | Expr::Loop(..) => uses.host = true,
            Expr::Extension(name, arguments) => {
                uses.host = true;
                uses.node |= same_focus && arguments.is_empty() && !name.is("", "current");
            }
            Expr::Call(function, arguments, _) => match (function.name, &arguments[..]) {
                ("name" | "local-name" | "namespace-uri", [Expr::Context]) => accounted_for += 1,
                (name, _) => uses.host |= name.starts_with("current-"),
            },
            _ => {}
        });
        Self { reads: if nodes_read > accounted_for { Reads::ALL } else { uses.reads }, ..uses }
    }

    fn is_fixed(&self) -> bool {
        !self.node && !self.position
    }
}

/// Adds the names of the nodes that the step might select.
fn with_selected(names: Names, step: Option<&Step>) -> Names {
    match step {
        Some(Step::Axis(AxisStep { test: NodeTest { local: Some(local), .. }, .. })) => names.with(local),
        _ => Names::ALL,
    }
}

impl Predicate {
    /// One predicate as it is written. `[a and b]` becomes `[a][b]` if neither counts positions.
    pub(super) fn compile(expr: Expr) -> Vec<Self> {
        let mut terms = conjuncts(expr).into_iter().map(with_fixed_side_last).collect::<Vec<_>>();
        if terms.len() > 1 && terms.iter().any(Expr::is_positional) {
            let rest = terms.drain(1..).map(|term| (Operator::And, term)).collect();
            terms = vec![Expr::Operators(Box::new(terms.remove(0)), rest)];
        }
        terms.into_iter().map(Self::new).collect()
    }

    fn new(expr: Expr) -> Self {
        static ID: AtomicU64 = AtomicU64::new(0);
        let (uses, is_positional) = (Uses::of(&expr), expr.is_positional());
        let bounds_position = |term: &Expr| {
            matches!(term.as_comparison(), Some((Expr::Position, comparison, right))
                if comparison != Comparison::NotEqual && Uses::of(right).is_fixed())
        };
        let plan = match expr.as_comparison() {
            _ if uses.is_fixed() => Plan::Fixed,
            _ if expr.terms().all(bounds_position) => Plan::Positions,
            _ if !uses.host => Plan::Closed,
            Some((key, Comparison::Equal, wanted))
                if !is_positional && !Uses::of(key).host && Uses::of(wanted).is_fixed() =>
            {
                Plan::Lookup
            }
            _ => Plan::EachNode,
        };
        let key = expr.as_comparison().filter(|_| plan == Plan::Lookup).map(|(key, ..)| Uses::of(key));
        let reads = key.unwrap_or(uses).reads;
        Self { expr, id: ID.fetch_add(1, Ordering::Relaxed), plan, reads, is_positional }
    }

    /// How many of the first nodes are enough, given the predicates that are still to be applied.
    pub(super) fn enough(predicates: &[Self]) -> usize {
        predicates.first().and_then(|first| first.expr.as_number()).map_or(usize::MAX, |nth| nth as usize)
    }
}

impl Expr {
    /// Its two sides, if it is one comparison of values.
    pub(super) fn as_comparison(&self) -> Option<(&Self, Comparison, &Self)> {
        let Self::Operators(left, rest) = self else { return None };
        let [(Operator::General(comparison) | Operator::Value(comparison), right)] = &rest[..] else { return None };
        Some((left, *comparison, right))
    }

    /// The operands if it is nothing but a run of `and`, and otherwise itself.
    pub(super) fn terms(&self) -> impl Iterator<Item = &Self> {
        let (first, rest) = match self {
            Self::Operators(first, rest) if rest.iter().all(|(operator, _)| *operator == Operator::And) => {
                (&**first, &rest[..])
            }
            other => (other, &[][..]),
        };
        std::iter::once(first).chain(rest.iter().map(|(_, term)| term))
    }
}

fn joined(first: Expr, rest: Vec<(Operator, Expr)>) -> Expr {
    if rest.is_empty() { first } else { Expr::Operators(Box::new(first), rest) }
}

/// In a run of operators, the loosest come last.
fn conjuncts(expr: Expr) -> Vec<Expr> {
    let Expr::Operators(first, mut rest) = expr else { return vec![expr] };
    let tighter = rest.iter().rposition(|(operator, _)| *operator != Operator::And).map_or(0, |last| last + 1);
    let others = rest.split_off(tighter);
    std::iter::once(joined(*first, rest)).chain(others.into_iter().map(|(_, term)| term)).collect()
}

/// Gives a comparison just two operands, and turns it round if only the first is fixed.
fn with_fixed_side_last(expr: Expr) -> Expr {
    let Expr::Operators(first, mut rest) = expr else { return expr };
    let is_comparison =
        |(operator, _): &mut (Operator, Expr)| matches!(operator, Operator::General(_) | Operator::Value(_));
    let Some((mut operator, mut right)) = rest.pop_if(is_comparison) else { return Expr::Operators(first, rest) };
    let mut left = joined(*first, rest);
    if let Operator::General(comparison) | Operator::Value(comparison) = &mut operator
        && Uses::of(&left).is_fixed()
        && let uses = Uses::of(&right)
        && !uses.is_fixed()
        && !uses.host
    {
        std::mem::swap(&mut left, &mut right);
        *comparison = match *comparison {
            Comparison::Less => Comparison::Greater,
            Comparison::LessOrEqual => Comparison::GreaterOrEqual,
            Comparison::Greater => Comparison::Less,
            Comparison::GreaterOrEqual => Comparison::LessOrEqual,
            symmetric => symmetric,
        };
    }
    Expr::Operators(Box::new(left), vec![(operator, right)])
}
