//! Predicates as they are compiled: each with a plan for applying it to a long list without trying it on every node.

use std::sync::atomic::{AtomicU64, Ordering};

use super::ast::{Axis, AxisStep, Expr, NodeTest, Operator, Step};
use crate::atomic::Comparison;
use crate::tree::{Names, Reads};

#[derive(Clone)]
pub(crate) struct Predicate {
    pub expr: Expr,
    /// No other has it.
    pub(super) id: u64,
    pub plan: Plan,
    /// What its plan depends on.
    pub(super) reads: Reads,
    /// Whether it might depend on a node's position among its fellows.
    pub is_positional: bool,
    /// Whether what it says of a node depends on nothing in the document but that node and what is inside it.
    pub(super) is_inward: bool,
    /// Whether it depends on which document a node is in, so that its plan is good only for nodes of one.
    pub(super) needs_one_document: bool,
    /// Whether its key calls `generate-id()`.
    pub(super) generates_ids: bool,
    /// For [`Plan::Alternatives`], the operands of `or`, each as it would be compiled alone.
    pub(super) alternatives: Vec<Vec<Predicate>>,
}

/// An expression is *fixed* if it is the same for every node of a list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Plan {
    /// It is fixed, like `[$i]` or `[last()]`.
    Fixed,
    /// It compares `position()`, on the left, with something fixed, or is several of those with `and` between them.
    Positions,
    /// It depends on the document alone, like `[price > 0]`.
    Closed,
    /// It asks whether a key of the node, on the left, equals something fixed, like `[sku = $wanted]`.
    Lookup,
    /// The same for less or greater, like `[price > $limit]`. Only counting is quicker for that.
    Rank,
    /// It has `or` between operands that each have a plan, like `[sku = $wanted or price = 0]`.
    Alternatives,
    EachNode,
}

/// What an expression depends on.
#[derive(Default)]
struct Uses {
    node: bool,
    position: bool,
    /// Variables, the host's functions or the clock.
    host: bool,
    /// `generate-id()`, which is the same for a node throughout one transformation.
    ids: bool,
    document: bool,
    /// Nodes outside the one that it is given.
    surroundings: bool,
    reads: Reads,
}

impl Uses {
    fn of(expr: &Expr) -> Self {
        let (mut uses, mut nodes_read, mut accounted_for) = (Self::default(), 0, 0);
        expr.walk(true, &mut |expr, same_focus| match expr {
            Expr::Context => (uses.node, nodes_read) = (uses.node || same_focus, nodes_read + 1),
            Expr::Root => (uses.surroundings, uses.document, nodes_read) = (true, true, nodes_read + 1),
            Expr::Path(start, steps) => {
                accounted_for += usize::from(matches!(**start, Expr::Context | Expr::Root));
                uses.surroundings |= steps.iter().any(leads_outside);
                uses.reads.texts = with_selected(uses.reads.texts, steps.last());
                // What is around a node is there for as long as the node is.
                let is_upward =
                    |step: &&Step| matches!(step, Step::Axis(AxisStep { axis: Axis::Parent | Axis::Itself, .. }));
                uses.reads.nodes =
                    steps.iter().filter(|step| !is_upward(step)).map(Some).fold(uses.reads.nodes, with_selected);
            }
            Expr::Position => uses.position |= same_focus,
            Expr::Variable(_) | Expr::Local(_) | Expr::Global(_) | Expr::Declared(..) => uses.host = true,
            Expr::Flwor(_) | Expr::Quantified(_) | Expr::Construct(_) => uses.host = true,
            Expr::Extension(name, arguments) => {
                *(if name.is("", "generate-id") { &mut uses.ids } else { &mut uses.host }) = true;
                let is_current = matches!(&*name.local, "current" | "current-group" | "current-grouping-key");
                let is_current = is_current && name.namespace.is_empty();
                uses.node |= same_focus && arguments.is_empty() && !is_current;
                uses.document |= !is_current;
            }
            Expr::Call(call) => match (call.function.name, &call.arguments[..]) {
                ("name" | "local-name" | "namespace-uri", [Expr::Context]) => accounted_for += 1,
                ("id" | "idref" | "element-with-id" | "lang" | "root" | "base-uri", _) => uses.surroundings = true,
                _ => uses.host |= !call.function.is_pure(),
            },
            _ => {}
        });
        Self { reads: if nodes_read > accounted_for { Reads::ALL } else { uses.reads }, ..uses }
    }

    fn is_fixed(&self) -> bool {
        !self.node && !self.position
    }
}

fn leads_outside(step: &Step) -> bool {
    let inward = [Axis::Attribute, Axis::Child, Axis::Descendant, Axis::DescendantOrSelf, Axis::Itself];
    matches!(step, Step::Axis(step) if !inward.contains(&step.axis))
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
    pub fn compile(expr: Expr) -> Vec<Self> {
        let mut terms = operands(expr, Operator::And).into_iter().map(with_fixed_side_last).collect::<Vec<_>>();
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
        let (mut alternatives, needs_one_document) = (Vec::new(), uses.document);
        let plan = match expr.as_comparison() {
            _ if uses.is_fixed() => Plan::Fixed,
            _ if expr.terms().all(bounds_position) => Plan::Positions,
            _ if !uses.host && !uses.ids => Plan::Closed,
            _ if is_positional => Plan::EachNode,
            Some((key, comparison, wanted)) if !Uses::of(key).host && Uses::of(wanted).is_fixed() => match comparison {
                Comparison::Equal => Plan::Lookup,
                Comparison::NotEqual => Plan::EachNode,
                _ => Plan::Rank,
            },
            _ => {
                alternatives = Self::alternatives(&expr).unwrap_or_default();
                if alternatives.is_empty() { Plan::EachNode } else { Plan::Alternatives }
            }
        };
        let key = expr.as_comparison().filter(|_| matches!(plan, Plan::Lookup | Plan::Rank));
        let Uses { reads, ids, surroundings, .. } = key.map_or(uses, |(key, ..)| Uses::of(key));
        let (id, is_inward) = (ID.fetch_add(1, Ordering::Relaxed), !surroundings && !is_positional);
        Self { expr, id, plan, reads, is_positional, is_inward, needs_one_document, generates_ids: ids, alternatives }
    }

    /// `None` unless it is a run of `or`, none of whose operands has to be tried on each node.
    fn alternatives(expr: &Expr) -> Option<Vec<Vec<Self>>> {
        // Each operand is copied, so the copies would multiply with every level of predicates that have such a run.
        let mut runs = 0;
        expr.walk(true, &mut |inner, _| {
            runs += usize::from(
                matches!(inner, Expr::Operators(_, rest) if matches!(rest.last(), Some((Operator::Or, _)))),
            );
        });
        let operands = if runs == 1 { operands(expr.clone(), Operator::Or) } else { return None };
        if operands.len() == 1 {
            return None;
        }
        let has_plan = |terms: &Vec<Self>| {
            matches!(terms[0].plan, Plan::Lookup | Plan::Closed) && !terms.iter().any(|term| term.is_positional)
        };
        operands.into_iter().map(|operand| Some(Self::compile(operand)).filter(has_plan)).collect()
    }

    /// How many of the first nodes are enough, given the predicates that are still to be applied.
    pub(super) fn enough(predicates: &[Self]) -> usize {
        predicates.first().and_then(|first| first.expr.as_number()).map_or(usize::MAX, |nth| nth as usize)
    }
}

impl Expr {
    /// For an expression whose nodes are only counted: `a/b[rank]` becomes `(a/b)[rank]`.
    pub fn with_rank_outside(mut self) -> Self {
        if let Self::Path(_, steps) = &mut self
            && let Some(Step::Axis(last)) = steps.last_mut()
            && let Some(rank) = last.predicates.pop_if(|predicate| predicate.plan == Plan::Rank)
        {
            return Self::Filter(Box::new(self), vec![rank]);
        }
        self
    }

    /// Its two sides, if it is one comparison of values.
    pub fn as_comparison(&self) -> Option<(&Self, Comparison, &Self)> {
        let Self::Operators(left, rest) = self else { return None };
        let [(Operator::General(comparison) | Operator::Value(comparison), right)] = &rest[..] else { return None };
        Some((left, *comparison, right))
    }

    /// Whether it is a comparison such as `=`, which casts untyped text, rather than one such as `eq`.
    pub(super) fn is_general(&self) -> bool {
        matches!(self, Self::Operators(_, rest) if matches!(rest[..], [(Operator::General(_), _)]))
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

/// What stands between the `loosest` operators of a run, which come last in it.
pub(crate) fn operands(expr: Expr, loosest: Operator) -> Vec<Expr> {
    let Expr::Operators(first, mut rest) = expr else { return vec![expr] };
    let tighter = rest.iter().rposition(|(operator, _)| *operator != loosest).map_or(0, |last| last + 1);
    let others = rest.split_off(tighter);
    std::iter::once(joined(*first, rest)).chain(others.into_iter().map(|(_, term)| term)).collect()
}

/// Gives a comparison just two operands, and turns it round if only the first is fixed.
pub(crate) fn with_fixed_side_last(expr: Expr) -> Expr {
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
        *comparison = comparison.flip();
    }
    Expr::Operators(Box::new(left), vec![(operator, right)])
}
