//! Compiles expressions, patterns, types and attribute value templates, and ties their names to what they stand for.

use super::vocabulary::{READERS, is_standard};
use super::{Compiler, Kind, modules};
use crate::xpath::direct::Below;
use crate::xpath::types::SequenceType;
use crate::xpath::{Call, Dialect, StaticContext, SyntaxError, XPath};
use crate::xslt::element::{Compiled, Element};
use crate::xslt::pattern::Pattern;
use crate::xslt::program::{Avt, Callee, Expression, Function, Piece, Variable};
use crate::{QName, excerpt};

impl Element {
    fn read<T>(&self, text: &str, parse: impl Fn(&mut StaticContext<'_, '_>) -> Result<T, SyntaxError>) -> Compiled<T> {
        let namespaces = |prefix: &str| self.node.lookup_namespace(prefix);
        let (default, functions) = (self.inherited("xpath-default-namespace"), self.function_names());
        let mut context = StaticContext::new(self.dialect(), &namespaces);
        context.default_element_namespace = default.as_deref().unwrap_or_default();
        context.host_functions = &functions;
        parse(&mut context).map_err(|error| {
            let cause = error.to_string();
            let cause = cause.strip_prefix(&format!("{}: ", error.code())).unwrap_or(&cause);
            self.coded(error.code(), format!("in `{}`: {cause}", excerpt(text)))
        })
    }

    /// Where version 1.0 holds within a stylesheet of 2.0, what XPath 1.0 has keeps its meaning, and the rest of XPath
    /// 2.0 is there too.
    pub(super) fn parse(&self, text: &str) -> Compiled<XPath> {
        self.read(text, |context| {
            if self.is_2() || !self.allows_2() {
                return XPath::compile_in(text, context);
            }
            let in_1 = XPath::compile_in(text, context).ok();
            let is_known = |call: &Call<'_>| self.function(call.name).is_some() || !self.has_function(call.name, None);
            context.dialect = Dialect::XPath2Compatible;
            in_1.filter(|xpath| xpath.calls().iter().all(is_known)).map_or_else(|| XPath::compile_in(text, context), Ok)
        })
    }

    /// The type in `as`.
    pub(super) fn declared_type(&self) -> Compiled<Option<SequenceType>> {
        let parse = |text| {
            self.read(text, |context| {
                context.dialect = Dialect::XPath2;
                SequenceType::parse(text, context)
            })
        };
        self.get("as").map(parse).transpose()
    }
}

impl Compiler<'_, '_> {
    pub(super) fn patterns(&mut self, at: &Element, text: &str) -> Compiled<Vec<Pattern>> {
        let advice = "use only child and attribute steps, `//` and `|`";
        Pattern::alternatives(self.expression(at, text)?)
            .ok_or_else(|| at.coded("XTSE0340", format!("`{}` is not a pattern; {advice}", excerpt(text))))
    }

    pub(super) fn expression(&mut self, at: &Element, text: &str) -> Compiled<Expression> {
        let xpath = at.parse(text)?;
        let mut variables = Vec::new();
        for name in xpath.variables() {
            variables.push((name.clone(), self.variable(at, name)?));
        }
        self.warn_of_untyped(at, text, &xpath.expr);
        let mut calls = Vec::new();
        for call in xpath.calls() {
            let arity = call.arguments.len();
            let is_new = calls.iter().all(|(name, count, _)| (name, *count) != (call.name, arity));
            calls.extend(self.callee(at, &call)?.filter(|_| is_new).map(|callee| (call.name.clone(), arity, callee)));
        }
        Ok(Expression { below: Below::of(&xpath.expr).map(Box::new), xpath, variables, calls, at: at.clone() })
    }

    pub(super) fn variable(&self, at: &Element, name: &QName) -> Compiled<Variable> {
        Ok(match self.locals.iter().rposition(|local| local == name) {
            Some(place) => Variable::Local(place),
            None => Variable::Global(self.find(at, Kind::Variable, name)?.number),
        })
    }

    pub(super) fn required_expression(&mut self, at: &Element, attribute: &str) -> Compiled<Expression> {
        self.expression(at, at.required(attribute)?)
    }

    pub(super) fn optional_expression(&mut self, at: &Element, attribute: &str) -> Compiled<Option<Expression>> {
        at.get(attribute).map(|text| self.expression(at, text)).transpose()
    }

    /// A function that is guarded need not exist.
    fn callee(&mut self, at: &Element, call @ Call { name, arguments }: &Call<'_>) -> Compiled<Option<Callee>> {
        let (name, arity) = (*name, arguments.len());
        if let Ok(declared) = self.find(at, Kind::Function(arity), name) {
            return Ok(Some(Callee::Declared(declared.number)));
        }
        let found = at.function(name);
        let is_known = found.is_some() || self.program.signatures.iter().any(|(known, _)| known == name);
        let why = match found {
            Some((function, counts)) if counts.contains(&arity) => {
                if matches!(function, Function::Document | Function::DocumentAvailable) {
                    let computed = || at.error(format!("{}() is supported only with a string literal", name.local));
                    self.load(at, arguments[0].ok_or_else(computed)?, function == Function::Document)?;
                }
                return Ok(Some(Callee::BuiltIn(function)));
            }
            _ if is_known => format!("{name}() with {arity} arguments is not supported"),
            _ if (self.bind)(at, call).map_err(|why| at.coded("XPST0017", why))? => return Ok(Some(Callee::Extension)),
            _ if is_guarded(at) => return Ok(None),
            _ if is_standard(name) && READERS.contains(&&*name.local) => {
                format!("the function {}() is not supported, since a stylesheet reads only deployed XML", name.local)
            }
            _ => format!("the function {name}() is not supported"),
        };
        Err(at.coded("XPST0017", why))
    }

    fn load(&mut self, at: &Element, href: &str, is_needed: bool) -> Compiled<()> {
        let key = (at.file.clone(), href.to_owned());
        if self.program.documents.contains_key(&key) {
            return Ok(());
        }
        let found =
            if href.is_empty() { Ok((**at).clone()) } else { modules::find(at, href, "FODC0002", self.resolve) };
        if found.is_ok() || (is_needed && !is_asked_for(at, "doc-available")) {
            let document = self.program.strip_space(found?.node.document()).map_err(|error| at.error(error))?;
            self.program.documents.insert(key, document.node());
        }
        Ok(())
    }

    /// The attribute as a value template, which is empty if the attribute is absent.
    pub(super) fn optional_avt(&mut self, at: &Element, attribute: &str) -> Compiled<Avt> {
        self.avt(at, at.get(attribute).unwrap_or_default())
    }

    pub(super) fn avt(&mut self, at: &Element, text: &str) -> Compiled<Avt> {
        let unbalanced = |code| {
            at.coded(code, format!("the braces in `{}` do not pair up; write a plain brace twice", excerpt(text)))
        };
        let (mut pieces, mut fixed, mut rest) = (Vec::new(), String::new(), text);
        while let Some(start) = rest.find(['{', '}']) {
            if rest[start..].starts_with("{{") || rest[start..].starts_with("}}") {
                fixed.push_str(&rest[..=start]);
                rest = &rest[start + 2..];
                continue;
            }
            let inner = rest[start..].strip_prefix('{').ok_or_else(|| unbalanced("XTSE0370"))?;
            let end = closing_brace(inner).ok_or_else(|| unbalanced("XTSE0350"))?;
            pieces.push(Piece::Text(std::mem::take(&mut fixed) + &rest[..start]));
            pieces.push(Piece::Value(self.expression(at, &inner[..end])?));
            rest = &inner[end + 1..];
        }
        pieces.push(Piece::Text(fixed + rest));
        pieces.retain(|piece| !matches!(piece, Piece::Text(text) if text.is_empty()));
        Ok(pieces)
    }
}

/// Whether a test around this element asks `function-available()`, as portable stylesheets do before an extension.
fn is_guarded(at: &Element) -> bool {
    is_asked_for(at, "function-available")
}

fn is_asked_for(at: &Element, function: &str) -> bool {
    let asks = |element: crate::Node| {
        ["test", "select"].into_iter().filter_map(|name| element.attribute(name)).any(|text| text.contains(function))
    };
    at.node.lineage().any(asks)
}

/// The first `}` outside a string literal.
fn closing_brace(text: &str) -> Option<usize> {
    let mut quote = None;
    text.bytes().position(|byte| {
        match (quote, byte) {
            (None, b'\'' | b'"') => quote = Some(byte),
            (Some(open), _) if open == byte => quote = None,
            _ => {}
        }
        quote.is_none() && byte == b'}'
    })
}
