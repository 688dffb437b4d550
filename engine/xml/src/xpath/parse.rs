//! Parses an expression, resolving its prefixes and built-in functions on the way.

use std::sync::Arc;

use strum::VariantArray;

use super::ast::{
    Arithmetic, Axis, AxisStep, Comparison, Expr, ItemType, Loop, NodeTest, Operator, SequenceType, Step, TypeOperator,
};
use super::cast::AtomicType;
use super::predicate::Predicate;
use super::scan::Scanner;
use super::{Dialect, SyntaxError, Value, functions};
use crate::name::is_name_start;
use crate::{NodeKind, QName, QNameError, XML_NAMESPACE, XSD_NAMESPACE, nesting};

type Parsed<T> = Result<T, SyntaxError>;

const FUNCTIONS_NAMESPACE: &str = "http://www.w3.org/2005/xpath-functions";

/// In XPath 1.0 a sign applies to a whole union, and to nothing looser.
const UNION: u8 = 8;

/// Each operator with its precedence and the dialect that brought it. No symbol follows one that it starts with.
const OPERATORS: &[(&str, Operator, u8, Dialect)] = {
    use {Arithmetic::*, Comparison::*, Dialect::*};
    &[
        ("or", Operator::Or, 1, XPath1),
        ("and", Operator::And, 2, XPath1),
        ("=", Operator::General(Equal), 3, XPath1),
        ("!=", Operator::General(NotEqual), 3, XPath1),
        ("eq", Operator::Value(Equal), 3, XPath2),
        ("ne", Operator::Value(NotEqual), 3, XPath2),
        ("is", Operator::Identity(Equal), 3, XPath2),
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
        ("to", Operator::To, 5, XPath2),
        ("+", Operator::Arithmetic(Add), 6, XPath1),
        ("-", Operator::Arithmetic(Subtract), 6, XPath1),
        ("*", Operator::Arithmetic(Multiply), 7, XPath1),
        ("div", Operator::Arithmetic(Divide), 7, XPath1),
        ("mod", Operator::Arithmetic(Modulo), 7, XPath1),
        ("idiv", Operator::Arithmetic(IntegerDivide), 7, XPath2),
        ("|", Operator::Union, UNION, XPath1),
        ("union", Operator::Union, UNION, XPath2),
        ("intersect", Operator::Intersect, 9, XPath2),
        ("except", Operator::Except, 9, XPath2),
    ]
};

const TYPE_OPERATORS: [([&str; 2], TypeOperator); 4] = [
    (["cast", "as"], TypeOperator::CastAs),
    (["castable", "as"], TypeOperator::CastableAs),
    (["treat", "as"], TypeOperator::TreatAs),
    (["instance", "of"], TypeOperator::InstanceOf),
];

const KIND_TESTS: [(&str, Option<NodeKind>, Dialect); 7] = [
    ("node", None, Dialect::XPath1),
    ("text", Some(NodeKind::Text), Dialect::XPath1),
    ("comment", Some(NodeKind::Comment), Dialect::XPath1),
    ("processing-instruction", Some(NodeKind::ProcessingInstruction), Dialect::XPath1),
    ("element", Some(NodeKind::Element), Dialect::XPath2),
    ("attribute", Some(NodeKind::Attribute), Dialect::XPath2),
    ("document-node", Some(NodeKind::Document), Dialect::XPath2),
];

pub(super) fn parse<'a>(
    text: &'a str,
    dialect: Dialect,
    namespaces: &'a dyn Fn(&str) -> Option<&'a str>,
    host_functions: &'a [&'a str],
) -> Parsed<Expr> {
    let mut parser =
        Parser { at: Scanner::new(text, dialect), namespaces, host_functions, locals: Vec::new(), depth: 0 };
    let expr = parser.sequence()?;
    if parser.at.peek().is_some() { Err(parser.at.expected("an operator")) } else { Ok(expr) }
}

struct Parser<'a> {
    at: Scanner<'a>,
    namespaces: &'a dyn Fn(&str) -> Option<&'a str>,
    host_functions: &'a [&'a str],
    locals: Vec<QName>,
    depth: usize,
}

impl Parser<'_> {
    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<Expr>) -> Parsed<Expr> {
        let limit = nesting::limit();
        if self.depth > limit {
            return Err(self.at.error(format!("the expression nests more than {limit} deep, which is the limit")));
        }
        self.depth += 1;
        let expr = parse(self);
        self.depth -= 1;
        expr
    }

    fn sequence(&mut self) -> Parsed<Expr> {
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

    fn single(&mut self) -> Parsed<Expr> {
        let start = self.at;
        for (word, kind) in [("for", Loop::For), ("some", Loop::Some), ("every", Loop::Every)] {
            if start.clone().eat_all(&[word, "$"]) {
                start.require_2(&format!("`{word}`"))?;
                self.at.eat(word);
                return self.nested(|parser| parser.repetition(kind));
            }
        }
        if self.at.eat_all(&["if", "("]) {
            start.require_2("`if`")?;
            return self.nested(Self::conditional);
        }
        self.nested(|parser| parser.operators(0))
    }

    fn conditional(&mut self) -> Parsed<Expr> {
        let condition = self.sequence()?;
        self.at.expect(")")?;
        self.at.expect("then")?;
        let then = self.single()?;
        self.at.expect("else")?;
        Ok(Expr::If(Box::new([condition, then, self.single()?])))
    }

    fn repetition(&mut self, kind: Loop) -> Parsed<Expr> {
        self.at.expect("$")?;
        let name = self.qname()?;
        self.at.expect("in")?;
        let items = self.single()?;
        self.locals.push(name);
        let body = if self.at.eat(",") {
            self.nested(|parser| parser.repetition(kind))?
        } else {
            self.at.expect(if kind == Loop::For { "return" } else { "satisfies" })?;
            self.single()?
        };
        self.locals.pop();
        Ok(Expr::Loop(kind, Box::new([items, body])))
    }

    fn operators(&mut self, loosest: u8) -> Parsed<Expr> {
        let first = self.signed()?;
        let first = self.typed(first)?;
        let mut rest = Vec::new();
        while let Some((operator, precedence)) = self.operator(loosest)? {
            rest.push((operator, self.nested(|parser| parser.operators(precedence + 1))?));
        }
        Ok(if rest.is_empty() { first } else { Expr::Operators(Box::new(first), rest) })
    }

    fn operator(&mut self, loosest: u8) -> Parsed<Option<(Operator, u8)>> {
        let mut ahead = self.at;
        match OPERATORS.iter().find(|(token, ..)| ahead.eat(token)) {
            Some(&(token, operator, precedence, since)) if precedence >= loosest => {
                if since == Dialect::XPath2 {
                    self.at.require_2(&format!("`{token}`"))?;
                }
                self.at = ahead;
                Ok(Some((operator, precedence)))
            }
            _ => Ok(None),
        }
    }

    fn signed(&mut self) -> Parsed<Expr> {
        let is_2 = self.at.dialect == Dialect::XPath2;
        let sign: i8 = match () {
            () if self.at.eat("-") => -1,
            () if is_2 && self.at.eat("+") => 1,
            () => return self.path(),
        };
        let operand = self.nested(|parser| if is_2 { parser.signed() } else { parser.operators(UNION) })?;
        let sign = if is_2 { Value::Decimal(sign.into()) } else { Value::Number(f64::from(sign)) };
        let multiply = (Operator::Arithmetic(Arithmetic::Multiply), Expr::Literal(sign));
        Ok(Expr::Operators(Box::new(operand), vec![multiply]))
    }

    fn typed(&mut self, mut operand: Expr) -> Parsed<Expr> {
        for (words, operator) in TYPE_OPERATORS {
            let start = self.at;
            if self.at.eat_all(&words) {
                start.require_2(&format!("`{}`", words.join(" ")))?;
                let is_cast = matches!(operator, TypeOperator::CastAs | TypeOperator::CastableAs);
                operand = Expr::Typed(Box::new(operand), operator, self.sequence_type(is_cast)?);
            }
        }
        Ok(operand)
    }

    fn sequence_type(&mut self, is_cast: bool) -> Parsed<SequenceType> {
        let start = self.at;
        let item = if !is_cast && self.at.eat_all(&["empty-sequence", "(", ")"]) {
            return Ok(SequenceType { item: ItemType::Any, count: 0..=0 });
        } else if !is_cast && self.at.eat_all(&["item", "(", ")"]) {
            ItemType::Any
        } else if !is_cast && let Some(test) = self.kind_test()? {
            ItemType::Node(test)
        } else {
            atomic_type(&self.qname()?, start)?
        };
        let count = match () {
            () if self.at.eat("?") => 0..=1,
            () if !is_cast && self.at.eat("*") => 0..=usize::MAX,
            () if !is_cast && self.at.eat("+") => 1..=usize::MAX,
            () => 1..=1,
        };
        Ok(SequenceType { item, count })
    }

    fn path(&mut self) -> Parsed<Expr> {
        let mut steps = Vec::new();
        let start = if self.at.peek() == Some('/') {
            let mut ahead = self.at;
            ahead.eat("/");
            if !ahead.peek().is_some_and(|c| is_name_start(c) || "/.@*($".contains(c)) {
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
        if let Some((axis, test)) = self.axis_and_test()? {
            return Ok(Step::Axis(AxisStep { axis, test, predicates: self.predicates()? }));
        }
        let primary = self.primary()?;
        let predicates = self.predicates()?;
        Ok(Step::Map(if predicates.is_empty() { primary } else { Expr::Filter(Box::new(primary), predicates) }))
    }

    fn predicates(&mut self) -> Parsed<Vec<Predicate>> {
        let mut predicates = Vec::new();
        while self.at.eat("[") {
            predicates.extend(Predicate::compile(self.sequence()?));
            self.at.expect("]")?;
        }
        Ok(predicates)
    }

    /// Reads the start of an axis step, if that is what comes next.
    fn axis_and_test(&mut self) -> Parsed<Option<(Axis, NodeTest)>> {
        if self.at.eat("..") {
            return Ok(Some((Axis::Parent, NodeTest::default())));
        }
        let named = |at: &mut Scanner<'_>| Axis::VARIANTS.iter().copied().find(|axis| at.eat_all(&[axis.into(), "::"]));
        let axis = if self.at.eat("@") { Some(Axis::Attribute) } else { named(&mut self.at) };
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

    fn name_test(&mut self, kind: NodeKind) -> Parsed<NodeTest> {
        let start = self.at;
        let (prefix, local) = self.at.name().ok_or_else(|| start.expected("a name"))?;
        let namespace = match (prefix, local) {
            ("", "*") => None,
            ("*", _) => start.require_2("`*:name`").map(|()| None)?,
            _ => Some(self.namespace(prefix, start)?),
        };
        Ok(NodeTest { kind: Some(kind), namespace, local: (local != "*").then(|| local.into()) })
    }

    fn kind_test(&mut self) -> Parsed<Option<NodeTest>> {
        let start = self.at;
        let Some(&(name, kind, since)) = KIND_TESTS.iter().find(|(name, ..)| self.at.eat_all(&[name, "("])) else {
            return Ok(None);
        };
        if since == Dialect::XPath2 {
            start.require_2(&format!("`{name}()`"))?;
        }
        let test = match kind {
            Some(kind @ (NodeKind::Element | NodeKind::Attribute)) if self.at.peek() != Some(')') => {
                self.name_test(kind)?
            }
            Some(NodeKind::ProcessingInstruction) => {
                NodeTest { kind, namespace: None, local: self.at.string()?.map(Arc::from) }
            }
            _ => NodeTest { kind, ..NodeTest::default() },
        };
        self.at.expect(")").map(|()| Some(test))
    }

    fn primary(&mut self) -> Parsed<Expr> {
        let start = self.at;
        if self.at.eat_all(&["(", ")"]) {
            return start.require_2("the empty sequence").map(|()| Expr::Literal(Value::EMPTY));
        }
        if self.at.eat("(") {
            let inner = self.sequence()?;
            return self.at.expect(")").map(|()| inner);
        }
        if self.at.peek().is_some_and(is_name_start) {
            let name = self.qname()?;
            let arguments = self.arguments()?;
            return self.call(name, arguments, start);
        }
        self.atom()
    }

    fn atom(&mut self) -> Parsed<Expr> {
        if let Some(text) = self.at.string()? {
            Ok(Expr::Literal(text.into()))
        } else if let Some(number) = self.at.number()? {
            Ok(Expr::Literal(number))
        } else if self.at.eat(".") {
            Ok(Expr::Context)
        } else if self.at.eat("$") {
            let name = self.qname()?;
            Ok(self.locals.iter().rposition(|local| *local == name).map_or(Expr::Variable(name), Expr::Local))
        } else {
            Err(self.at.expected("an expression"))
        }
    }

    fn arguments(&mut self) -> Parsed<Vec<Expr>> {
        self.at.expect("(")?;
        let mut arguments = Vec::new();
        while !self.at.eat(")") {
            if !arguments.is_empty() && !self.at.eat(",") {
                return Err(self.at.expected("`,` or `)`"));
            }
            arguments.push(self.single()?);
        }
        Ok(arguments)
    }

    fn call(&self, name: QName, mut arguments: Vec<Expr>, start: Scanner<'_>) -> Parsed<Expr> {
        match &*name.namespace {
            "" if self.host_functions.contains(&&*name.local) => Ok(Expr::Extension(name, arguments)),
            "" | FUNCTIONS_NAMESPACE => functions::bind(&name.local, arguments, start),
            XSD_NAMESPACE => {
                start.require_2(&format!("the constructor xs:{}()", name.local))?;
                let target = SequenceType { item: atomic_type(&name, start)?, count: 0..=1 };
                let operand = arguments.pop().filter(|_| arguments.is_empty());
                let operand = operand.ok_or_else(|| start.error(format!("xs:{}() takes 1 argument", name.local)))?;
                Ok(Expr::Typed(Box::new(operand), TypeOperator::CastAs, target))
            }
            _ => Ok(Expr::Extension(name, arguments)),
        }
    }

    fn qname(&mut self) -> Parsed<QName> {
        let start = self.at;
        let name = self.at.name().filter(|&(prefix, local)| prefix != "*" && local != "*");
        let (prefix, local) = name.ok_or_else(|| start.expected("a name"))?;
        Ok(QName::new(self.namespace(prefix, start)?, local))
    }

    fn namespace(&self, prefix: &str, at: Scanner<'_>) -> Parsed<Arc<str>> {
        let built_in = match (prefix, at.dialect) {
            ("", _) => return Ok(Arc::default()),
            ("xml", _) => Some(XML_NAMESPACE),
            ("xs" | "xsd", Dialect::XPath2) => Some(XSD_NAMESPACE),
            ("fn", Dialect::XPath2) => Some(FUNCTIONS_NAMESPACE),
            _ => None,
        };
        let namespace = (self.namespaces)(prefix).or(built_in);
        namespace.map(Arc::from).ok_or_else(|| at.error(QNameError::UnboundPrefix(prefix.to_owned())))
    }
}

fn atomic_type(name: &QName, at: Scanner<'_>) -> Parsed<ItemType> {
    let found = AtomicType::named(&name.local).filter(|_| &*name.namespace == XSD_NAMESPACE);
    found.map(ItemType::Atomic).ok_or_else(|| at.error(format!("the type {name} is not supported in expressions")))
}
