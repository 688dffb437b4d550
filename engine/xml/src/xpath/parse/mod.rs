//! Parses an expression of any dialect, resolving its prefixes, variables and functions on the way.
//!
//! The parts of the grammar that only XQuery has are in [`crate::xquery`].

mod calls;
mod names;
mod paths;
mod types;

use std::sync::Arc;

use super::ast::{Expr, Operator, TypeOperator};
use super::scan::{Parsed, Scanner};
use super::{Dialect, StaticContext, SyntaxError};
use crate::atomic::{Arithmetic, Comparison};
use crate::name::is_name_start;
use crate::xquery::ast::{Branches, Choice};
use crate::xquery::module::Module;
use crate::{QName, nesting};
pub(crate) use names::Bindings;

const COMPARISON: u8 = 3;
const RANGE: u8 = 6;
/// In XPath 1.0 a sign applies to a whole union, and to nothing looser.
const UNION: u8 = 9;

/// Each operator with its precedence and the dialect that brought it. No symbol follows one that it starts with.
const OPERATORS: &[(&str, Operator, u8, Dialect)] = {
    use Dialect::{XPath1, XPath2Compatible as XPath2, XQuery};
    use {Arithmetic::*, Comparison::*};
    &[
        ("or", Operator::Or, 1, XPath1),
        ("and", Operator::And, 2, XPath1),
        ("=", Operator::General(Equal), COMPARISON, XPath1),
        ("!=", Operator::General(NotEqual), COMPARISON, XPath1),
        ("eq", Operator::Value(Equal), COMPARISON, XPath2),
        ("ne", Operator::Value(NotEqual), COMPARISON, XPath2),
        ("is", Operator::Identity(Equal), COMPARISON, XPath2),
        ("<<", Operator::Identity(Less), 4, XPath2),
        (">>", Operator::Identity(Greater), 4, XPath2),
        ("<=", Operator::General(LessOrEqual), 4, XPath1),
        ("<", Operator::General(Less), 4, XPath1),
        (">=", Operator::General(GreaterOrEqual), 4, XPath1),
        (">", Operator::General(Greater), 4, XPath1),
        ("le", Operator::Value(LessOrEqual), 4, XPath2),
        ("lt", Operator::Value(Less), 4, XPath2),
        ("ge", Operator::Value(GreaterOrEqual), 4, XPath2),
        ("gt", Operator::Value(Greater), 4, XPath2),
        ("||", Operator::Concat, 5, XQuery),
        ("to", Operator::To, RANGE, XPath2),
        ("+", Operator::Arithmetic(Add), 7, XPath1),
        ("-", Operator::Arithmetic(Subtract), 7, XPath1),
        ("*", Operator::Arithmetic(Multiply), 8, XPath1),
        ("div", Operator::Arithmetic(Divide), 8, XPath1),
        ("mod", Operator::Arithmetic(Modulo), 8, XPath1),
        ("idiv", Operator::Arithmetic(IntegerDivide), 8, XPath2),
        ("|", Operator::Union, UNION, XPath1),
        ("union", Operator::Union, UNION, XPath2),
        ("intersect", Operator::Intersect, 10, XPath2),
        ("except", Operator::Except, 10, XPath2),
    ]
};

const TYPE_OPERATORS: [([&str; 2], TypeOperator); 4] = [
    (["cast", "as"], TypeOperator::CastAs),
    (["castable", "as"], TypeOperator::CastableAs),
    (["treat", "as"], TypeOperator::TreatAs),
    (["instance", "of"], TypeOperator::InstanceOf),
];

pub(crate) struct Parser<'a> {
    pub at: Scanner<'a>,
    /// The prefixes that the host gives.
    outer_namespaces: &'a dyn Fn(&str) -> Option<Arc<str>>,
    /// Those that come before them. The empty prefix is for elements and types.
    pub namespaces: Bindings,
    pub base_uri: Option<Arc<str>>,
    host_functions: &'a [&'a str],
    /// The variables in scope with their slots, the innermost last.
    pub locals: Vec<(QName, usize)>,
    /// How many slots have been given out.
    pub slots: usize,
    /// The first slot whose value changes in the innermost `for` or predicate around the present place.
    pub innermost_loop: Option<usize>,
    depth: usize,
    /// What the prolog has declared, if this is a query.
    pub module: Option<Box<Module>>,
    /// It reads ahead only to find where something ends, so names need not be known.
    pub is_skimming: bool,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, dialect: Dialect) -> Self {
        Self {
            at: Scanner::new(text, dialect),
            outer_namespaces: &|_| None,
            namespaces: Vec::new(),
            base_uri: None,
            host_functions: &[],
            locals: Vec::new(),
            slots: 0,
            innermost_loop: None,
            depth: 0,
            module: None,
            is_skimming: false,
        }
    }

    /// Reads all of a text that is not a query.
    pub fn whole<T>(
        text: &str,
        context: &StaticContext<'_, '_>,
        parse: impl FnOnce(&mut Parser<'_>) -> Parsed<T>,
    ) -> Result<T, SyntaxError> {
        let default = Some(context.default_element_namespace).filter(|namespace| !namespace.is_empty());
        let mut parser = Parser {
            outer_namespaces: &|prefix| (context.namespaces)(prefix).map(Arc::from),
            namespaces: Vec::from_iter(default.map(|namespace| (Arc::default(), namespace.into()))),
            base_uri: context.base_uri.map(Arc::from),
            host_functions: context.host_functions,
            ..Parser::new(text, context.dialect)
        };
        let parsed = parse(&mut parser).and_then(|parsed| parser.end().map(|()| parsed));
        parsed.map_err(|error| error.in_text(text, context.dialect))
    }

    pub fn end(&self) -> Parsed<()> {
        if self.at.peek().is_some() { Err(self.at.expected("an operator")) } else { Ok(()) }
    }

    pub fn is_xquery(&self) -> bool {
        self.at.dialect == Dialect::XQuery
    }

    /// Counts one more level of nesting, until the [`Parser::nested`] around it ends.
    pub fn descend(&mut self) -> Parsed<()> {
        let limit = nesting::limit();
        if self.depth > limit {
            let message = format!("the expression nests more than {limit} deep, which is the limit");
            return Err(self.at.coded("XPDY0130", message));
        }
        self.depth += 1;
        Ok(())
    }

    /// Reads something one level down. The variables that it binds end with it.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let (depth, locals, innermost_loop) = (self.depth, self.locals.len(), self.innermost_loop);
        self.descend()?;
        let parsed = parse(self);
        (self.depth, self.innermost_loop) = (depth, innermost_loop);
        self.locals.truncate(locals);
        parsed
    }

    pub fn sequence(&mut self) -> Parsed<Expr> {
        let first = self.single()?;
        if self.at.peek() != Some(',') {
            return Ok(first);
        }
        self.at.require_2("a sequence written with commas")?;
        let mut parts = vec![first];
        while self.at.eat(",") {
            parts.push(self.single()?);
        }
        Ok(Expr::Sequence(parts))
    }

    pub fn single(&mut self) -> Parsed<Expr> {
        let (at, is_xquery) = (self.at, self.is_xquery());
        for word in ["for", "some", "every"].into_iter().filter(|word| at.sees(&[word, "$"])) {
            at.require_2(&format!("`{word}`"))?;
        }
        self.nested(match () {
            () if at.sees(&["for", "$"]) || (is_xquery && at.sees(&["let", "$"])) => Self::flwor,
            () if at.sees(&["some", "$"]) || at.sees(&["every", "$"]) => Self::quantified,
            () if at.sees(&["if", "("]) => Self::conditional,
            () if is_xquery && at.sees(&["typeswitch", "("]) => Self::typeswitch,
            () if is_xquery && at.sees(&["switch", "("]) => Self::switch,
            () if is_xquery && at.sees(&["try", "{"]) => Self::attempt,
            () => |parser: &mut Self| parser.operators(0),
        })
    }

    pub fn parenthesized(&mut self) -> Parsed<Expr> {
        self.at.expect("(")?;
        let inner = self.sequence()?;
        self.at.expect(")").map(|()| inner)
    }

    /// A run of `else if` is one `switch (true())`, so that a long table of codes does not count as nesting.
    fn conditional(&mut self) -> Parsed<Expr> {
        self.at.require_2("`if`")?;
        let ((operand, then), mut cases) = (self.condition_and_branch()?, Vec::new());
        while self.at.sees(&["if", "("]) {
            let (test, result) = self.condition_and_branch()?;
            cases.push((vec![self.standard("boolean", vec![test], self.at)?], result));
        }
        let mut otherwise = self.single()?;
        if !cases.is_empty() {
            let (operand, branches) = (Expr::Literal(true.into()), Branches::Values(cases));
            otherwise = Expr::Choice(Box::new(Choice { operand, branches, otherwise }));
        }
        Ok(Expr::Choice(Box::new(Choice { operand, branches: Branches::If(then), otherwise })))
    }

    fn condition_and_branch(&mut self) -> Parsed<(Expr, Expr)> {
        self.at.expect("if")?;
        let test = self.parenthesized()?;
        self.at.expect("then")?;
        let then = self.single()?;
        self.at.expect("else").map(|()| (test, then))
    }

    fn operators(&mut self, loosest: u8) -> Parsed<Expr> {
        let first = self.signed()?;
        let mut first = self.typed(first)?;
        let (mut rest, mut last) = (Vec::new(), 0);
        while let Some((operator, precedence)) = self.operator(loosest, last)? {
            let mut operand = self.nested(|parser| parser.operators(precedence + 1))?;
            if matches!(operator, Operator::General(_)) {
                (first, operand) = (if rest.is_empty() { self.reusable(first) } else { first }, self.reusable(operand));
            }
            rest.push((operator, operand));
            last = precedence;
        }
        Ok(if rest.is_empty() { first } else { Expr::Operators(Box::new(first), rest) })
    }

    /// The next operator and its precedence. `last` is that of the one before.
    fn operator(&mut self, loosest: u8, last: u8) -> Parsed<Option<(Operator, u8)>> {
        let (mut ahead, dialect) = (self.at, self.at.dialect);
        let mut known = OPERATORS.iter().filter(|(.., since)| *since != Dialect::XQuery || dialect == Dialect::XQuery);
        let Some(&(token, operator, precedence, since)) = known.find(|(token, ..)| ahead.eat(token)) else {
            return Ok(None);
        };
        // Only XPath 1.0 has two levels of comparisons.
        let precedence = if precedence == COMPARISON + 1 && self.at.is_strict() { COMPARISON } else { precedence };
        if precedence < loosest {
            return Ok(None);
        }
        if !since.is_1() {
            self.at.require_2(&format!("`{token}`"))?;
        }
        if precedence == last && matches!(last, COMPARISON | RANGE) && self.at.is_strict() {
            return Err(self.at.error(format!("`{token}` cannot follow an operator of its own kind; add parentheses")));
        }
        self.at = ahead;
        Ok(Some((operator, precedence)))
    }

    fn signed(&mut self) -> Parsed<Expr> {
        let is_2 = !self.at.dialect.is_1();
        let is_minus = self.at.eat("-");
        if !(is_minus || (is_2 && self.at.eat("+"))) {
            return if self.is_xquery() && self.at.sees(&["(#"]) { self.extension_expression() } else { self.path() };
        }
        let operand = self.nested(|parser| if is_2 { parser.signed() } else { parser.operators(UNION) })?;
        Ok(Expr::Signed { operand: Box::new(operand), is_minus })
    }

    fn typed(&mut self, mut operand: Expr) -> Parsed<Expr> {
        for (words, operator) in TYPE_OPERATORS {
            let start = self.at;
            if self.at.eat_all(&words) {
                start.require_2(&format!("`{}`", words.join(" ")))?;
                operand = match operator {
                    TypeOperator::CastAs | TypeOperator::CastableAs => {
                        let target = self.single_type()?;
                        self.cast(operand, operator, target, start)?
                    }
                    _ => Expr::Typed(Box::new(operand), operator, Box::new(self.sequence_type()?)),
                };
            }
        }
        Ok(operand)
    }

    fn primary(&mut self) -> Parsed<Expr> {
        let start = self.at;
        if self.at.eat_all(&["(", ")"]) {
            return start.require_2("the empty sequence").map(|()| Expr::EMPTY);
        }
        match self.at.peek() {
            Some('(') => self.parenthesized(),
            Some('<') if self.is_xquery() => self.direct_constructor(),
            Some(c) if is_name_start(c) => self.function_call(),
            _ => self.atom(),
        }
    }

    fn atom(&mut self) -> Parsed<Expr> {
        if let Some(text) = self.at.string()? {
            Ok(Expr::Literal(text.into()))
        } else if let Some(number) = self.at.number()? {
            Ok(Expr::Literal(number))
        } else if self.at.eat(".") {
            Ok(Expr::Context)
        } else if self.at.peek() == Some('$') {
            self.variable()
        } else {
            Err(self.at.expected("an expression"))
        }
    }
}
