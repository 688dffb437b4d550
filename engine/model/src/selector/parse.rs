//! Parses a selector by recursive descent, and checks the types that are known without a message.
//!
//! From loosest to tightest: `OR`, `AND`, `NOT`, comparisons, `+ -`, `* / %`, signs. Only parentheses, `NOT` and
//! signs recurse, and each counts against [`nesting::limit`].

use baton_xml::xpath::SyntaxError;
use jaq_core::ops::Math;

use super::{
    Compiled, SelectorError,
    body::BodyTest,
    field::Field,
    number::Number,
    token::{Kind, Token},
    tree::{Expr, Type, needs_order},
};
use crate::{nesting, wildcard::Wildcards};

const MAX_BYTES: usize = 1 << 20;
/// Each has a budget of work of its own, and takes far longer to compile than its length suggests.
const MAX_BODY_TESTS: usize = 64;
const MAX_PATTERN_CHARS: usize = 1024;

type Parsed<T = Expr> = Result<T, SelectorError>;
type Rule<'a> = fn(&mut Parser<'a>) -> Parsed;

pub fn parse(text: &str) -> Parsed<Compiled> {
    if text.len() > MAX_BYTES && !nesting::is_lifted() {
        let (expected, found) = (format!("at most {MAX_BYTES} bytes"), text.len().to_string());
        return Err(SelectorError { position: 1, expected, found });
    }
    let mut parser = Parser { text, next: Token::at(text, 0), taken_to: 0, depth: 0, body_tests: 0 };
    let condition = match parser.next.kind {
        Kind::End => Expr::Boolean(true),
        _ => parser.typed(Type::Boolean, Parser::or)?,
    };
    parser.expect(Kind::End, "an operator or the end")?;
    Ok(Compiled { text: text.into(), condition, reads_body: parser.body_tests > 0 })
}

struct Parser<'a> {
    text: &'a str,
    next: Token,
    /// Where the token before `next` ends.
    taken_to: usize,
    depth: usize,
    body_tests: usize,
}

impl<'a> Parser<'a> {
    fn or(&mut self) -> Parsed {
        self.logical(Kind::Or, Self::and, Expr::Or)
    }

    fn and(&mut self) -> Parsed {
        self.logical(Kind::And, Self::not, Expr::And)
    }

    fn logical(&mut self, operator: Kind, term: Rule<'a>, join: fn(Vec<Expr>) -> Expr) -> Parsed {
        let start = self.next.start;
        let first = term(self)?;
        if self.next.kind != operator {
            return Ok(first);
        }
        self.check(&first, Type::Boolean, start)?;
        let mut terms = vec![first];
        while self.eat(operator) {
            terms.push(self.typed(Type::Boolean, term)?);
        }
        Ok(join(terms))
    }

    fn not(&mut self) -> Parsed {
        match self.next.kind {
            Kind::Not => self.nested(|parser| parser.typed(Type::Boolean, Self::not)).map(|term| negate(true, term)),
            _ => self.predicate(),
        }
    }

    fn predicate(&mut self) -> Parsed {
        let start = self.next.start;
        let left = self.sum()?;
        match self.next.kind {
            Kind::Comparison(comparison) if needs_order(comparison) => {
                self.check(&left, Type::Number, start)?;
                self.take();
                Ok(Expr::Compare(left.into(), comparison, self.typed(Type::Number, Self::sum)?.into()))
            }
            Kind::Comparison(comparison) => {
                self.take();
                Ok(Expr::Compare(left.into(), comparison, self.sum()?.into()))
            }
            Kind::Is => self.is_null(left),
            Kind::Not | Kind::Between | Kind::In | Kind::Like => self.negatable(left, start),
            _ => Ok(left),
        }
    }

    fn is_null(&mut self, value: Expr) -> Parsed {
        self.take();
        let negated = self.eat(Kind::Not);
        self.expect(Kind::Null, "`NULL`")?;
        Ok(negate(negated, Expr::IsNull(value.into())))
    }

    /// `[NOT] BETWEEN`, `IN` or `LIKE`, after the `value` that began at `start`.
    fn negatable(&mut self, value: Expr, start: usize) -> Parsed {
        let operator = if self.next.kind == Kind::Not { self.after_next() } else { self.next };
        self.check(&value, if operator.kind == Kind::Between { Type::Number } else { Type::String }, start)?;
        let (value, negated) = (Box::new(value), self.eat(Kind::Not));
        if self.eat(Kind::Between) {
            let low = self.typed(Type::Number, Self::sum)?.into();
            self.expect(Kind::And, "`AND` and the upper bound")?;
            Ok(Expr::Between { value, low, high: self.typed(Type::Number, Self::sum)?.into(), negated })
        } else if self.eat(Kind::In) {
            Ok(negate(negated, Expr::In(value, self.strings()?)))
        } else {
            self.expect(Kind::Like, "`BETWEEN`, `IN` or `LIKE`")?;
            Ok(negate(negated, self.like(value)?))
        }
    }

    fn strings(&mut self) -> Parsed<Vec<Box<str>>> {
        self.expect(Kind::Open, "`(`")?;
        let mut strings = vec![self.string()?];
        while self.eat(Kind::Comma) {
            strings.push(self.string()?);
        }
        self.expect(Kind::Close, "`,` or `)`")?;
        strings.sort_unstable();
        Ok(strings)
    }

    fn like(&mut self, value: Box<Expr>) -> Parsed<Expr> {
        let (token, pattern) = (self.next, self.string()?);
        let mut escape = None;
        if self.eat(Kind::Escape) {
            let (token, text) = (self.next, self.string()?);
            escape = Some(text.parse().map_err(|_| self.blame(token, "one escape character"))?);
        }
        if pattern.chars().count() > MAX_PATTERN_CHARS {
            return Err(self.blame(token, &format!("a pattern of at most {MAX_PATTERN_CHARS} characters")));
        }
        if pattern.chars().rev().take_while(|last| Some(*last) == escape).count() % 2 == 1 {
            return Err(self.blame(token, "a pattern that does not end with its escape character"));
        }
        Ok(Expr::Like(value, pattern, Wildcards { escape, ..Wildcards::LIKE }))
    }

    fn sum(&mut self) -> Parsed {
        self.arithmetic(&[Math::Add, Math::Sub], Self::product)
    }

    fn product(&mut self) -> Parsed {
        self.arithmetic(&[Math::Mul, Math::Div, Math::Rem], Self::factor)
    }

    fn arithmetic(&mut self, operators: &[Math], operand: Rule<'a>) -> Parsed {
        let start = self.next.start;
        let first = operand(self)?;
        let mut rest = Vec::new();
        while let Kind::Arithmetic(operator) = self.next.kind
            && operators.contains(&operator)
        {
            self.check(&first, Type::Number, start)?;
            self.take();
            rest.push((operator, self.typed(Type::Number, operand)?));
        }
        Ok(if rest.is_empty() { first } else { Expr::Arithmetic(first.into(), rest) })
    }

    fn factor(&mut self) -> Parsed {
        match self.next.kind {
            Kind::Open => {
                let inner = self.nested(Self::or)?;
                self.expect(Kind::Close, "an operator or `)`").map(|_| inner)
            }
            Kind::Arithmetic(Math::Sub) if self.after_next().kind == Kind::Number => self.number(),
            Kind::Arithmetic(sign @ (Math::Add | Math::Sub)) => {
                let operand = self.nested(|parser| parser.typed(Type::Number, Self::factor))?;
                Ok(Expr::Arithmetic(Expr::Number(Number::Integer(0)).into(), vec![(sign, operand)]))
            }
            Kind::Number => self.number(),
            Kind::String => self.string().map(Expr::String),
            Kind::True | Kind::False => Ok(Expr::Boolean(self.take().kind == Kind::True)),
            Kind::Identifier => self.identifier(),
            _ => Err(self.blame(self.next, "a property name, a string, a number or `(`")),
        }
    }

    /// JMS does not reserve `XPATH` and `JQ`, so they are keywords only in front of a string.
    fn identifier(&mut self) -> Parsed {
        let name = &self.text[self.take().span()];
        match self.next.kind {
            Kind::String | Kind::Unclosed if name.eq_ignore_ascii_case("XPATH") => self.body("XPath", BodyTest::xpath),
            Kind::String | Kind::Unclosed if name.eq_ignore_ascii_case("JQ") => self.body("jq", BodyTest::jq),
            _ => Ok(Expr::Field(Field::named(name))),
        }
    }

    fn body(&mut self, language: &str, compile: fn(&str) -> Result<BodyTest, SyntaxError>) -> Parsed {
        let (token, source) = (self.next, self.string()?);
        self.body_tests += 1;
        if self.body_tests > MAX_BODY_TESTS {
            return Err(self.blame(token, &format!("at most {MAX_BODY_TESTS} `XPATH` and `JQ` conditions")));
        }
        compile(&source).map(|test| Expr::Body(test.into())).map_err(|SyntaxError { offset, message }| {
            // In the selector, the expression follows a quote and has its own quotes doubled.
            let before: usize = source.chars().take(offset).map(|c| if c == '\'' { 2 } else { 1 }).sum();
            let error = self.blame(token, &format!("valid {language}"));
            SelectorError { position: error.position + 1 + before, found: format!("an error: {message}"), ..error }
        })
    }

    fn number(&mut self) -> Parsed {
        let negative = self.eat(Kind::Arithmetic(Math::Sub));
        let token = self.take();
        let number = Number::from_literal(&self.text[token.span()], negative);
        number.map(Expr::Number).ok_or_else(|| self.blame(token, "a 64-bit number such as 57, 0x39, 071 or 5.7e1"))
    }

    fn string(&mut self) -> Parsed<Box<str>> {
        let token = self.expect(Kind::String, "a string in single quotes")?;
        Ok(self.text[token.start + 1..token.end - 1].replace("''", "'").into())
    }

    /// Takes the token that opens a level of nesting, and parses what is inside it.
    fn nested(&mut self, rule: Rule<'a>) -> Parsed {
        let opening = self.take();
        // A stored selector may have gained the parentheses of `Selector::except_from`.
        let limit = nesting::limit() + usize::from(nesting::is_lifted());
        if self.depth >= limit {
            return Err(self.blame(opening, &format!("at most {limit} levels of nesting")));
        }
        self.depth += 1;
        let inner = rule(self);
        self.depth -= 1;
        inner
    }

    fn typed(&mut self, wanted: Type, rule: Rule<'a>) -> Parsed {
        let start = self.next.start;
        let expr = rule(self)?;
        self.check(&expr, wanted, start).map(|()| expr)
    }

    /// Checks the expression that began at `start` and has just ended.
    fn check(&self, expr: &Expr, wanted: Type, start: usize) -> Parsed<()> {
        if expr.static_type().is_none_or(|found| found == wanted) {
            return Ok(());
        }
        if self.next.kind == Kind::Unknown {
            // In `a + 1 != 2` the mistake is the operator, not that `a + 1` is no condition.
            return Err(self.blame(self.next, "an operator"));
        }
        let expected = match wanted {
            Type::Boolean => "a condition",
            Type::Number => "a number",
            Type::String => "a string",
        };
        Err(SelectorError::new(self.text, start..self.taken_to, expected))
    }

    fn after_next(&self) -> Token {
        Token::at(self.text, self.next.end)
    }

    fn take(&mut self) -> Token {
        let following = self.after_next();
        self.taken_to = self.next.end;
        std::mem::replace(&mut self.next, following)
    }

    fn eat(&mut self, kind: Kind) -> bool {
        (self.next.kind == kind).then(|| self.take()).is_some()
    }

    fn expect(&mut self, kind: Kind, expected: &str) -> Parsed<Token> {
        if self.next.kind == kind { Ok(self.take()) } else { Err(self.blame(self.next, expected)) }
    }

    /// For a habit from another language, says how a selector puts it.
    fn blame(&self, token: Token, expected: &str) -> SelectorError {
        let expected = match (token.kind, &self.text[token.span()]) {
            (Kind::Unclosed, _) => "a string with a closing quote",
            (Kind::Null, _) => "`IS NULL` or `IS NOT NULL`",
            (_, "!=") => "`<>`",
            (_, "==") => "`=`",
            (_, "&") => "`AND`",
            (_, "|") => "`OR`",
            (_, "\"") => "a string in single quotes",
            _ => expected,
        };
        SelectorError::new(self.text, token.span(), expected)
    }
}

fn negate(negated: bool, expr: Expr) -> Expr {
    if negated { Expr::Not(expr.into()) } else { expr }
}
