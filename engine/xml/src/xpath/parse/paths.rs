//! Parses paths, with their steps and predicates.

use strum::VariantArray;

use super::Parser;
use crate::NodeKind;
use crate::name::is_name_start;
use crate::xpath::ANY_NAMESPACE;
use crate::xpath::ast::{Axis, AxisStep, Expr, NodeTest, Step};
use crate::xpath::predicate::Predicate;
use crate::xpath::scan::{Parsed, Scanner};

impl Parser<'_> {
    pub(super) fn path(&mut self) -> Parsed<Expr> {
        let mut steps = Vec::new();
        let start = if self.at.peek() == Some('/') {
            let mut ahead = self.at;
            ahead.eat("/");
            let is_deep = self.at.sees(&["//"]);
            if !is_deep && !ahead.peek().is_some_and(|c| self.starts_step(c)) {
                self.at = ahead;
                return Ok(Expr::Root);
            }
            Expr::Root
        } else {
            match self.step()? {
                Step::Map(expr) => expr,
                step => {
                    steps.push(step);
                    Expr::Context
                }
            }
        };
        self.further_steps(&mut steps)?;
        Ok(if steps.is_empty() { start } else { Expr::Path(Box::new(start), steps) })
    }

    fn starts_step(&self, c: char) -> bool {
        is_name_start(c)
            || "/.@*($".contains(c)
            || (!self.at.dialect.is_1() && matches!(c, '"' | '\'' | '0'..='9'))
            || (self.is_xquery() && c == '<' && !self.at.sees(&["/", "<<"]) && !self.at.sees(&["/", "<="]))
    }

    fn further_steps(&mut self, steps: &mut Vec<Step>) -> Parsed<()> {
        let any = |axis| Step::Axis(AxisStep { axis, test: NodeTest::default(), predicates: Vec::new() });
        while self.at.peek() == Some('/') {
            let is_deep = self.at.eat("//") || !self.at.eat("/");
            let start = self.at;
            let mut step = self.step()?;
            match &mut step {
                Step::Map(Expr::Context) => step = any(Axis::Itself),
                Step::Map(_) => start.require_2("an expression as a step of a path")?,
                // `//a` is one walk of the descendants, unless a predicate counts among siblings.
                Step::Axis(AxisStep { axis: axis @ Axis::Child, predicates, .. })
                    if is_deep && !predicates.iter().any(|predicate| predicate.is_positional) =>
                {
                    *axis = Axis::Descendant;
                    steps.push(step);
                    continue;
                }
                Step::Axis(_) => {}
            }
            steps.extend(is_deep.then(|| any(Axis::DescendantOrSelf)));
            steps.push(step);
        }
        Ok(())
    }

    fn step(&mut self) -> Parsed<Step> {
        let primary = if self.is_xquery() && self.sees_braced() {
            self.braced_expression()?
        } else if let Some((axis, test)) = self.axis_and_test()? {
            return Ok(Step::Axis(AxisStep { axis, test, predicates: self.predicates()? }));
        } else {
            self.primary()?
        };
        let predicates = self.predicates()?;
        Ok(Step::Map(if predicates.is_empty() { primary } else { Expr::Filter(Box::new(primary), predicates) }))
    }

    fn predicates(&mut self) -> Parsed<Vec<Predicate>> {
        let mut predicates = Vec::new();
        while self.at.eat("[") {
            let outer = self.innermost_loop.replace(self.slots);
            predicates.extend(Predicate::compile(self.sequence()?));
            self.innermost_loop = outer;
            self.at.expect("]")?;
        }
        Ok(predicates)
    }

    /// Reads the start of an axis step, if that is what comes next.
    fn axis_and_test(&mut self) -> Parsed<Option<(Axis, NodeTest)>> {
        if self.at.eat("..") {
            return Ok(Some((Axis::Parent, NodeTest::default())));
        }
        let start = self.at;
        let named = |at: &mut Scanner<'_>| Axis::VARIANTS.iter().copied().find(|axis| at.eat_all(&[axis.into(), "::"]));
        let axis = if self.at.eat("@") { Some(Axis::Attribute) } else { named(&mut self.at) };
        if axis == Some(Axis::Namespace) && self.is_xquery() {
            return Err(start.error("XQuery has no namespace axis; use in-scope-prefixes()"));
        }
        if let Some(test) = self.kind_test()? {
            let implied = if test.kind == Some(NodeKind::Attribute) { Axis::Attribute } else { Axis::Child };
            return Ok(Some((axis.unwrap_or(implied), test)));
        }
        let mut ahead = self.at;
        if axis.is_none() && (ahead.name().is_none() || ahead.eat("(")) {
            return Ok(None);
        }
        if ahead.eat("::") {
            return Err(self.at.expected("the name of an axis"));
        }
        let kind = match axis {
            Some(Axis::Attribute) => NodeKind::Attribute,
            Some(Axis::Namespace) => NodeKind::Namespace,
            _ => NodeKind::Element,
        };
        Ok(Some((axis.unwrap_or(Axis::Child), self.name_test(kind)?)))
    }

    pub fn name_test(&mut self, kind: NodeKind) -> Parsed<NodeTest> {
        let start = self.at;
        let (prefix, local) = self.at.name().ok_or_else(|| start.expected("a name"))?;
        let namespace = match (prefix, local) {
            ("", "*") => None,
            ("*", "*") if start.is_strict() => return Err(start.expected("a name")),
            ("*", _) => start.require_2("`*:name`").map(|()| None)?,
            _ if kind == NodeKind::Element => {
                Some(self.element_namespace(prefix, start)?).filter(|it| &**it != ANY_NAMESPACE)
            }
            _ => Some(self.namespace(prefix, start)?),
        };
        Ok(NodeTest { kind: Some(kind), namespace, local: (local != "*").then(|| local.into()), further: None })
    }
}
