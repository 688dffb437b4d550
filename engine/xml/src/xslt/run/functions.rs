//! The functions that XSLT adds to XPath. The compiler has checked the number of their arguments.

use super::{Context, Ran, Run};
use crate::atomic::{Atomic, Type};
use crate::xpath::eval::{Focus, Outcome};
use crate::xpath::{Dialect, EvalError, Item, Sequence};
use crate::xslt::XSLT_NAMESPACE;
use crate::xslt::element::Element;
use crate::xslt::program::{Expression, Function};
use crate::{Builder, Node, QName, XSD_NAMESPACE, excerpt};

impl Run<'_> {
    /// `focus` is that of the call, and `context` that of the whole expression.
    pub(super) fn built_in(
        &mut self,
        function: Function,
        arguments: &[Sequence],
        expression: &Expression,
        focus: Focus<'_>,
        context: &Context<'_>,
    ) -> Ran<Sequence> {
        let (at, dialect) = (&expression.at, expression.xpath.dialect);
        if !matches!(function, Function::GenerateId | Function::NodeSet | Function::Key) {
            self.burn(arguments.iter().map(Sequence::first_text_weight).sum(), at)?;
        }
        let document = || self.program.documents.get(&(at.file.clone(), arguments[0].string_in(dialect).into_owned()));
        at.place(match function {
            Function::Key => return self.key(arguments, at, dialect, focus),
            Function::Current => context.focus.item().map(Sequence::from),
            Function::CurrentGroup => Ok(context.group.map(|group| group.items.clone()).unwrap_or_default()),
            Function::CurrentGroupingKey => Ok(context.group.and_then(|group| group.key.clone()).into()),
            Function::RegexGroup => required(&arguments[0], Type::Integer, dialect).map(|number| {
                let captured = number.as_i64().and_then(|number| context.captured.get(usize::try_from(number).ok()?));
                captured.copied().unwrap_or_default().into()
            }),
            Function::Document => document().map(|found| found.clone().into()).ok_or_else(|| {
                EvalError::new("FODC0002", format!("`{}` is not deployed", excerpt(&arguments[0].string_in(dialect))))
            }),
            Function::DocumentAvailable => Ok(document().is_some().into()),
            Function::GenerateId => self.generate_id(arguments.first(), dialect, focus),
            Function::NodeSet => node_set(&arguments[0], dialect),
            Function::FormatNumber => self.format_number(arguments, at, dialect),
            Function::ElementAvailable
            | Function::FunctionAvailable
            | Function::SystemProperty
            | Function::TypeAvailable => {
                at.inquire(function, arguments, &self.program.signatures).unwrap_or(Ok(Sequence::Empty))
            }
        })
    }

    fn generate_id(&mut self, given: Option<&Sequence>, dialect: Dialect, focus: Focus<'_>) -> Outcome {
        let node = match given.map(|given| given.optional_in(dialect)).transpose()? {
            None => focus.node()?.clone(),
            Some(None) => return Ok("".into()),
            Some(Some(item)) => item.as_node().ok_or_else(|| item.is_not("a node-set"))?.clone(),
        };
        let next = self.ids.len() + 1;
        Ok(format!("id{}", self.ids.entry(node).or_insert(next)).into())
    }

    fn format_number(&self, arguments: &[Sequence], at: &Element, dialect: Dialect) -> Outcome {
        let name = arguments.get(2).map_or_else(|| Ok(QName::default()), |name| at.named_by(name, "XTDE1280"))?;
        let undefined = || EvalError::new("XTDE1280", format!("the decimal format {name} is not defined"));
        let format = self.program.decimal_formats.get(&name).ok_or_else(undefined)?;
        let number = arguments[0].optional_in(dialect)?.map(|item| item.convert(Type::Numeric, dialect)).transpose()?;
        let (number, picture) = (number.unwrap_or(f64::NAN.into()), arguments[1].string_in(dialect));
        let text = match at.is_2() {
            true => format.format_2(number.number(), number.as_decimal(), &picture),
            false => format.format(number.number(), number.as_decimal(), &picture),
        };
        text.map(Sequence::from).map_err(|message| EvalError::new("XTDE1310", message))
    }
}

/// An argument that must be one value of this type.
pub(super) fn required(argument: &Sequence, target: Type, dialect: Dialect) -> Outcome<Atomic> {
    argument.optional_in(dialect)?.ok_or_else(|| argument.is_not(&target.to_string()))?.convert(target, dialect)
}

fn node_set(argument: &Sequence, dialect: Dialect) -> Outcome {
    if argument.is_nodes() {
        return Ok(argument.clone());
    }
    let mut builder = Builder::new();
    builder.text(&argument.string_in(dialect));
    let tree = builder.finish_fragment().map_err(|error| EvalError::Invalid(error.to_string()))?;
    Ok(tree.node().children().collect::<Vec<Node>>().into())
}

impl Element {
    /// The name that an argument gives as text.
    pub(super) fn named_by(&self, argument: &Sequence, code: &str) -> Outcome<QName> {
        self.resolve(&argument.string_in(self.dialect())).map_err(|error| EvalError::new(code, error))
    }

    /// Calls a function, if it is one that asks what the processor has. `declared` has the stylesheet's functions.
    pub(in crate::xslt) fn inquire(
        &self,
        function: Function,
        arguments: &[Sequence],
        declared: &[(QName, usize)],
    ) -> Option<Outcome> {
        let named = |code| self.named_by(&arguments[0], code);
        Some(match function {
            Function::ElementAvailable => named("XTDE1440").map(|name| self.has_instruction(&name).into()),
            Function::FunctionAvailable => named("XTDE1400").map(|name| {
                let arity = arguments.get(1).map(|arity| arity.number_in(self.dialect()) as usize);
                let is_it = |known: &(QName, usize)| known.0 == name && arity.is_none_or(|arity| arity == known.1);
                (self.has_function(&name, arity) || declared.iter().any(is_it)).into()
            }),
            Function::TypeAvailable => named("XTDE1428").map(|name| {
                let is_known = Type::named(&name.local).is_some()
                    || matches!(&*name.local, "anyType" | "anySimpleType" | "untyped");
                (&*name.namespace == XSD_NAMESPACE && is_known).into()
            }),
            Function::SystemProperty => named("XTDE1390").map(|name| self.system_property(&name).into()),
            _ => return None,
        })
    }

    fn system_property(&self, name: &QName) -> Item {
        match &*name.local {
            _ if &*name.namespace != XSLT_NAMESPACE => "".into(),
            "vendor" => "Baton".into(),
            "version" if !self.allows_2() => 1.0.into(),
            _ if !self.allows_2() => "".into(),
            "version" => "2.0".into(),
            "product-name" => "Baton".into(),
            "product-version" => env!("CARGO_PKG_VERSION").into(),
            "is-schema-aware" => "no".into(),
            "supports-serialization" | "supports-backwards-compatibility" | "supports-namespace-axis" => "yes".into(),
            _ => "".into(),
        }
    }
}
