//! XPath as WS-BPEL binds it (section 8.2): variables by their schema type, links, and the standard's two functions.

use baton_model::{Fault, Span, StandardFault, Timestamp, excerpt, process::LinkId, soap::shape::Content};
use baton_xml::{
    Node, QName,
    atomic::{Atomic, Type},
    trim,
    xpath::{Dialect, EvalError, Host, Value as Outcome, XPath},
};
use chrono::{DateTime, Utc};

use super::{
    Draft, fail,
    function::{Execution, Function, Functions, Invocation},
    lvalue::{Lvalue, alone},
    transform::Transform,
    xquery::Inline,
};

/// The most digits that survive a trip through a decimal of XPath 2.0.
const EXACT_DIGITS: usize = 28;

pub struct Expression {
    pub text: String,
    /// Absent if the text is empty, or is a query.
    pub xpath: Option<XPath>,
    pub xquery: Option<Box<Inline>>,
    pub dialect: Dialect,
    pub variables: Vec<(QName, Binding)>,
    /// By the two arguments of `getVariableProperty`, as written.
    pub properties: Vec<([String; 2], Property)>,
    pub transforms: Vec<Transform>,
    pub functions: Functions,
}

pub enum Binding {
    Link(LinkId),
    /// A string, number or boolean if its type is simple, and otherwise its element.
    Typed(Lvalue),
    /// Its element whatever its type, because a path starts from it.
    Element(Lvalue),
    /// A vendor's variable.
    Computed(Function),
}

/// A place, or what a query finds in it.
pub struct Selector {
    pub place: Lvalue,
    pub query: Option<Expression>,
}

pub struct Property {
    pub selector: Selector,
    /// The built-in type behind it, if it is declared by a simple type.
    pub base: Option<&'static str>,
}

impl Selector {
    pub fn select(&self, draft: &Draft) -> Result<Outcome, Fault> {
        match (&self.query, &self.place.item().content) {
            (Some(query), _) => {
                let element = self.place.element(draft)?;
                query.query(&if query.can_start_at(&element) { element } else { alone(&element)? }, draft)
            }
            (None, Content::Simple(_)) => self.place.text(draft).map(Outcome::from),
            (None, _) => self.place.element(draft).map(Outcome::from),
        }
    }

    pub fn label(&self) -> &str {
        self.query.as_ref().map_or(&self.place.label, |query| &query.text)
    }
}

/// Faults unless there is exactly one item.
pub fn single(outcome: Outcome, source: &str) -> Result<Outcome, Fault> {
    match outcome.count() {
        1 => Ok(outcome),
        count => {
            fail(StandardFault::SelectionFailure, format!("expected `{source}` to select one node, found {count}"))
        }
    }
}

impl Expression {
    pub fn evaluate(&self, draft: &Draft) -> Result<Outcome, Fault> {
        self.run_xquery(None, draft).unwrap_or_else(|| self.run(None, draft, |xpath, host| xpath.evaluate(None, host)))
    }

    pub fn query(&self, context: &Node, draft: &Draft) -> Result<Outcome, Fault> {
        self.run_xquery(Some(context), draft)
            .unwrap_or_else(|| self.run(None, draft, |xpath, host| xpath.evaluate(Some(context), host)))
    }

    /// `None` unless it is a query.
    fn run_xquery(&self, context: Option<&Node>, draft: &Draft) -> Option<Result<Outcome, Fault>> {
        let xquery = self.xquery.as_ref()?;
        let mut host = Surroundings { expression: self, draft, target: None, fault: None };
        let values = self.variables.iter().filter_map(|(name, _)| Some((name, host.read(name).transpose()?))).collect();
        let outcome = xquery.evaluate(context, values, draft.execution(), &mut host);
        Some(outcome.map_err(|fault| host.fault.unwrap_or(fault)))
    }

    /// Whether it gives the same for this part of a message as for a copy that is [`alone`].
    pub fn can_start_at(&self, element: &Node) -> bool {
        element.lineage().nth(1).is_none() || self.xpath.as_ref().is_some_and(XPath::looks_only_down)
    }

    /// Evaluates the expression of a `to`, in which the variable that it starts with is `root`.
    pub fn locate(&self, root: &Node, draft: &Draft) -> Result<Outcome, Fault> {
        let target = self.xpath.as_ref().and_then(XPath::leading_variable).map(|name| (name, root));
        self.run(target, draft, |xpath, host| xpath.evaluate(None, host))
    }

    fn run<T>(
        &self,
        target: Option<(&QName, &Node)>,
        draft: &Draft,
        evaluate: impl FnOnce(&XPath, &mut dyn Host) -> Result<T, EvalError>,
    ) -> Result<T, Fault> {
        let Some(xpath) = &self.xpath else {
            return fail(StandardFault::SubLanguageExecutionFault, "the expression is empty");
        };
        let mut host = Surroundings { expression: self, draft, target, fault: None };
        // XPath may have gone on from an earlier fault, in an operand that it turned out not to need.
        evaluate(xpath, &mut host).or_else(|error| match (host.fault, &error) {
            (Some(fault), EvalError::UnknownVariable(_) | EvalError::UnknownFunction(_)) => Err(fault),
            _ => fail(StandardFault::SubLanguageExecutionFault, format!("in `{}`: {error}", self.text)),
        })
    }

    pub fn boolean(&self, draft: &Draft) -> Result<bool, Fault> {
        match self.run_xquery(None, draft).transpose()? {
            Some(Outcome::Sequence(items)) if !matches!(items.first(), Some(Outcome::Nodes(_))) => {
                let message = format!("in `{}`: FORG0006: several values are neither true nor false", self.text);
                fail(StandardFault::SubLanguageExecutionFault, message)
            }
            Some(outcome) => Ok(outcome.boolean()),
            None => self.run(None, draft, |xpath, host| xpath.holds(None, host)),
        }
    }

    pub fn unsigned(&self, draft: &Draft) -> Result<u32, Fault> {
        self.converted(draft, "a whole number from 0 to 4294967295", |outcome| {
            let number = outcome.number();
            (number.fract() == 0.0 && (0.0..=f64::from(u32::MAX)).contains(&number)).then_some(number as u32)
        })
    }

    pub fn duration(&self, draft: &Draft) -> Result<Span, Fault> {
        self.converted(draft, "a duration such as 'PT5S'", |outcome| Span::parse_iso(trim(&outcome.string())))
    }

    pub fn deadline(&self, draft: &Draft) -> Result<Timestamp, Fault> {
        self.converted(draft, "a date or a time such as '2030-01-31T12:00:00Z'", |outcome| {
            Timestamp::parse(&outcome.string()).ok()
        })
    }

    fn converted<T>(&self, draft: &Draft, expected: &str, convert: fn(&Outcome) -> Option<T>) -> Result<T, Fault> {
        let outcome = self.evaluate(draft)?;
        convert(&outcome).ok_or_else(|| {
            let message =
                format!("expected `{}` to give {expected}, found `{}`", self.text, excerpt(&outcome.string()));
            Fault::standard(StandardFault::InvalidExpressionValue, message)
        })
    }
}

struct Surroundings<'a> {
    expression: &'a Expression,
    draft: &'a Draft<'a>,
    target: Option<(&'a QName, &'a Node)>,
    /// Why a variable or function failed, kept aside while the evaluator unwinds.
    fault: Option<Fault>,
}

impl Host for Surroundings<'_> {
    fn variable(&mut self, name: &QName) -> Result<Outcome, EvalError> {
        let value = self.read(name).map_err(|fault| self.fault = Some(fault));
        value.ok().flatten().ok_or_else(|| EvalError::UnknownVariable(name.clone()))
    }

    fn call(&mut self, name: &QName, arguments: Vec<Outcome>, _: Option<&Node>) -> Result<Outcome, EvalError> {
        let value = self.function(name, &arguments).map_err(|fault| self.fault = Some(fault));
        value.ok().flatten().ok_or_else(|| EvalError::UnknownFunction(name.clone()))
    }

    fn now(&self) -> Option<DateTime<Utc>> {
        self.draft.env.map(|env| env.now().into())
    }

    fn random(&self) -> Option<u128> {
        self.draft.execution().map(Execution::unique)
    }
}

impl Surroundings<'_> {
    fn read(&self, name: &QName) -> Result<Option<Outcome>, Fault> {
        if let Some((_, root)) = self.target.filter(|(target, _)| *target == name) {
            return Ok(Some(root.clone().into()));
        }
        let Some((_, binding)) = self.expression.variables.iter().find(|(known, _)| known == name) else {
            return Ok(None);
        };
        Ok(Some(match binding {
            Binding::Link(link) => self.draft.env.is_some_and(|env| env.link(*link)).into(),
            Binding::Computed(function) => self.invoke(function, &[])?,
            Binding::Typed(place) if let Content::Simple(base) = place.item().content => {
                typed(place.text(self.draft)?, base, self.expression.dialect)
            }
            Binding::Typed(place) | Binding::Element(place) => place.element(self.draft)?.into(),
        }))
    }

    fn invoke(&self, function: &Function, arguments: &[Outcome]) -> Result<Outcome, Fault> {
        function(&Invocation { arguments, draft: Some(self.draft), execution: self.draft.execution() })
    }

    fn function(&self, name: &QName, arguments: &[Outcome]) -> Result<Option<Outcome>, Fault> {
        let Expression { properties, transforms, dialect, functions, .. } = self.expression;
        if let Some(function) = functions.find(name, arguments) {
            return self.invoke(function, arguments).map(Some);
        }
        match (&*name.local, arguments) {
            ("getVariableProperty", [variable, property]) => {
                let written = [variable.string(), property.string()];
                let found = properties.iter().find(|(known, _)| *known == written);
                let Some((_, Property { selector, base })) = found else { return Ok(None) };
                let outcome = single(selector.select(self.draft)?, selector.label())?;
                Ok(Some(base.map(|base| typed(outcome.string().into_owned(), base, *dialect)).unwrap_or(outcome)))
            }
            ("doXslTransform", [location, source, parameters @ ..]) => {
                let transform = transforms.iter().find(|transform| transform.location == location.string());
                transform.map(|transform| transform.apply(source, parameters, self.draft.execution())).transpose()
            }
            _ => Ok(None),
        }
    }
}

/// A simple value as XPath sees it. Version 1.0 has numbers only for the types that always fit one.
fn typed(text: String, base: &str, dialect: Dialect) -> Outcome {
    let token = trim(&text);
    let number = || Outcome::Number(token.replace("INF", "inf").parse().unwrap_or(f64::NAN));
    let parsed = |base| Atomic::parse(token, Type::named(base)?).ok().map(Outcome::Atomic);
    let converted = match base {
        "boolean" => Some(matches!(token, "true" | "1").into()),
        _ if !dialect.is_1() && is_decimal(base) => (parsed(base).or_else(|| parsed("decimal")))
            .filter(|_| token.bytes().filter(u8::is_ascii_digit).count() <= EXACT_DIGITS),
        "float" | "int" | "short" | "byte" | "unsignedInt" | "unsignedShort" | "unsignedByte" => Some(number()),
        _ if dialect.is_1() => None,
        "double" => Some(number()),
        "dateTime" | "date" | "time" => parsed(base),
        // XML Schema 1.0 lacks the two kinds of duration that arithmetic takes, so a value is of whichever it fits.
        "duration" | "dayTimeDuration" | "yearMonthDuration" => {
            ["dayTimeDuration", "yearMonthDuration", "duration"].into_iter().find_map(parsed)
        }
        _ => None,
    };
    converted.unwrap_or(Outcome::String(text))
}

/// Whether a built-in type is `decimal` or derives from it.
pub fn is_decimal(base: &str) -> bool {
    matches!(base, "decimal" | "integer" | "long" | "int" | "short" | "byte")
        || base.starts_with("unsigned")
        || base.ends_with("Integer")
}
