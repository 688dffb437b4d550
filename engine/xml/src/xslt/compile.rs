//! Compiles top-level elements and expressions. Names are collected first, so that every reference can be checked.

use std::collections::HashMap;

use super::decimal::DecimalFormat;
use super::expressions::{FUNCTIONS, is_node_set};
use super::modules::{self, Declaration};
use super::pattern::{Pattern, test_priority};
use super::program::{Avt, Expression, Global, Piece, Program, Rule, Template};
use super::syntax::{Compiled, words};
use crate::excerpt;
use crate::xpath::XPath;
use crate::xpath::ast::NodeTest;
use crate::{NodeKind, QName, Resolver, SourceNode, trim};

pub(super) fn compile(main: &SourceNode, resolve: &mut Resolver<'_>) -> Compiled<Program> {
    let declarations = modules::declarations(main, resolve)?;
    let mut compiler = Compiler {
        program: Program::default(),
        resolve,
        declared: HashMap::new(),
        aliases: HashMap::new(),
        spaces: Vec::new(),
        locals: Vec::new(),
    };
    declarations.iter().try_for_each(|declaration| compiler.announce(declaration))?;
    compiler.spaces.sort_by(|a, b| a.0.cmp(&b.0).then(test_priority(&a.1).total_cmp(&test_priority(&b.1))));
    compiler.program.spaces = compiler.spaces.drain(..).rev().map(|(_, test, strips)| (test, strips)).collect();
    declarations.iter().try_for_each(|declaration| compiler.declaration(declaration))?;
    for rules in compiler.program.modes.values_mut() {
        rules.sort_by(|a, b| a.imports.end.cmp(&b.imports.end).then(a.priority.total_cmp(&b.priority)));
        rules.reverse();
    }
    compiler.program.decimal_formats.entry(QName::default()).or_insert(DecimalFormat::read(None)?);
    Ok(compiler.program)
}

pub(super) struct Compiler<'a, 'r> {
    pub program: Program,
    resolve: &'a mut Resolver<'r>,
    /// The highest import precedence at which each kind of thing has each name.
    declared: HashMap<(&'static str, QName), usize>,
    /// The prefix and namespace that stand in for a namespace in the result.
    pub aliases: HashMap<String, (String, String)>,
    spaces: Vec<(usize, NodeTest, bool)>,
    pub locals: Vec<QName>,
}

impl Compiler<'_, '_> {
    /// Takes note of what the compiling of templates depends on.
    fn announce(&mut self, Declaration { at, imports }: &Declaration) -> Compiled<()> {
        let kind = match at.xslt_name()? {
            "template" if at.node.attribute("name").is_some() => "template",
            "variable" | "param" => "variable",
            "attribute-set" => "attribute set",
            "namespace-alias" => return self.alias(at),
            "output" => return self.program.form.add(at),
            name @ ("strip-space" | "preserve-space") => return self.space(at, imports.end, name == "strip-space"),
            _ => return Ok(()),
        };
        let name = at.name()?;
        if self.declared.insert((kind, name.clone()), imports.end) == Some(imports.end) && kind != "attribute set" {
            return Err(at.error(format!("the {kind} {name} is defined twice")));
        }
        Ok(())
    }

    pub fn check_declared(&self, at: &SourceNode, kind: &'static str, name: QName) -> Compiled<QName> {
        let key = (kind, name);
        if self.declared.contains_key(&key) {
            Ok(key.1)
        } else {
            Err(at.error(format!("the {kind} {} is not defined", key.1)))
        }
    }

    fn alias(&mut self, at: &SourceNode) -> Compiled<()> {
        let (from, to) = (trim(at.required("stylesheet-prefix")?), trim(at.required("result-prefix")?));
        let alias = (to.replace("#default", ""), at.listed_namespace(to)?.to_owned());
        self.aliases.insert(at.listed_namespace(from)?.to_owned(), alias);
        Ok(())
    }

    fn space(&mut self, at: &SourceNode, precedence: usize, strips: bool) -> Compiled<()> {
        for word in words(at.required("elements")?) {
            let (namespace, local) = match word.strip_suffix(":*") {
                Some(prefix) => (Some(at.listed_namespace(prefix)?.into()), None),
                None if word == "*" => (None, None),
                None => at.qname(word).map(|name| (Some(name.namespace), Some(name.local)))?,
            };
            self.spaces.push((precedence, NodeTest { kind: Some(NodeKind::Element), namespace, local }, strips));
        }
        Ok(())
    }

    fn declaration(&mut self, declaration: &Declaration) -> Compiled<()> {
        let at = &declaration.at;
        match at.xslt_name()? {
            "" => {
                let body = vec![(self.literal(at)?, at.clone())];
                self.add_rules(declaration, "/", QName::default(), None)?;
                self.program.templates.push(Template { parameters: Vec::new(), body });
            }
            "template" => self.template(declaration)?,
            name @ ("variable" | "param") => {
                let global = Global { binding: self.binding(at)?, is_parameter: name == "param" };
                self.program.globals.insert(at.name()?, global);
            }
            "key" => {
                let key = (self.patterns(at, at.required("match")?)?, self.expression(at, at.required("use")?)?);
                self.program.keys.entry(at.name()?).or_default().push(key);
            }
            "attribute-set" => {
                if let Some(other) = at.parts()?.iter().find(|part| part.xslt_name() != Ok("attribute")) {
                    return Err(other.xslt_name().err().unwrap_or_else(|| other.misplaced()));
                }
                let set = (self.attribute_sets(at, "")?, self.body(at, 0)?);
                self.program.attribute_sets.entry(at.name()?).or_default().push(set);
            }
            "decimal-format" => {
                _ = self.program.decimal_formats.insert(at.optional_name("name")?, DecimalFormat::read(Some(at))?)
            }
            "namespace-alias" | "output" | "strip-space" | "preserve-space" => {}
            _ => return Err(at.misplaced()),
        }
        Ok(())
    }

    fn template(&mut self, declaration: &Declaration) -> Compiled<()> {
        let at = &declaration.at;
        if at.node.attribute("name").is_some() {
            self.program.named.insert(at.name()?, self.program.templates.len());
        }
        if at.node.attribute("name").is_none() || at.node.attribute("match").is_some() {
            let parse = |text: &str| trim(text).parse().map_err(|_| at.invalid("priority", text, "a number"));
            let priority = at.node.attribute("priority").map(parse).transpose()?;
            self.add_rules(declaration, at.required("match")?, at.optional_name("mode")?, priority)?;
        }
        let mut parameters = Vec::new();
        for parameter in Self::leading(at, "param")? {
            parameters.push(self.binding(&parameter)?);
            self.locals.push(parameter.name()?);
        }
        let body = self.body(at, parameters.len())?;
        self.locals.clear();
        self.program.templates.push(Template { parameters, body });
        Ok(())
    }

    /// Adds rules for the template that is compiled next.
    fn add_rules(&mut self, of: &Declaration, pattern: &str, mode: QName, priority: Option<f64>) -> Compiled<()> {
        let template = self.program.templates.len();
        let rules = self.patterns(&of.at, pattern)?.into_iter().map(|pattern| Rule {
            priority: priority.unwrap_or_else(|| pattern.priority()),
            pattern,
            template,
            imports: of.imports.clone(),
        });
        self.program.modes.entry(mode).or_default().extend(rules);
        Ok(())
    }

    pub fn patterns(&mut self, at: &SourceNode, text: &str) -> Compiled<Vec<Pattern>> {
        let expression = self.expression(at, text)?;
        Pattern::alternatives(&expression).ok_or_else(|| {
            at.error(format!("`{}` is not a pattern; use only child and attribute steps, `//` and `|`", excerpt(text)))
        })
    }

    pub fn expression(&mut self, at: &SourceNode, text: &str) -> Compiled<Expression> {
        let functions = FUNCTIONS.map(|function| function.0);
        let xpath =
            XPath::compile_with_functions(text, at.dialect(), &|prefix| at.node.lookup_namespace(prefix), &functions)
                .map_err(|error| at.error(format!("in `{}`: {error}", excerpt(text))))?;
        for name in xpath.variables().into_iter().filter(|name| !self.locals.contains(name)) {
            self.check_declared(at, "variable", name.clone())?;
        }
        xpath.calls().iter().try_for_each(|call| self.call(at, call.name, &call.arguments))?;
        Ok(Expression { xpath, at: at.clone() })
    }

    fn call(&mut self, at: &SourceNode, name: &QName, arguments: &[Option<&str>]) -> Compiled<()> {
        let counts = match FUNCTIONS.iter().find(|function| name.is("", function.0)) {
            Some(&(_, min, max)) => min..=max,
            None if is_node_set(name) => 1..=1,
            None if is_guarded(at) => return Ok(()),
            None => return Err(at.error(format!("the function {name}() is not supported"))),
        };
        if !counts.contains(&arguments.len()) {
            return Err(at.error(format!("{name}() with {} arguments is not supported", arguments.len())));
        }
        if name.is("", "document") {
            let href = arguments[0].ok_or_else(|| at.error("document() is supported only with a string literal"))?;
            let key = (at.file.clone(), href.to_owned());
            if !self.program.documents.contains_key(&key) {
                let found = if href.is_empty() { at.clone() } else { modules::find(at, href, self.resolve)? };
                let document = self.program.strip_space(found.node.document()).map_err(|error| at.error(error))?;
                self.program.documents.insert(key, document.node());
            }
        }
        Ok(())
    }

    /// The attribute as a value template, which is empty if the attribute is absent.
    pub fn optional_avt(&mut self, at: &SourceNode, attribute: &str) -> Compiled<Avt> {
        self.avt(at, at.node.attribute(attribute).unwrap_or_default())
    }

    pub fn avt(&mut self, at: &SourceNode, text: &str) -> Compiled<Avt> {
        let unbalanced =
            || at.error(format!("the braces in `{}` do not pair up; write a plain brace twice", excerpt(text)));
        let (mut pieces, mut rest) = (Vec::new(), text);
        while let Some(start) = rest.find(['{', '}']) {
            if rest[start..].starts_with("{{") || rest[start..].starts_with("}}") {
                pieces.push(Piece::Text(rest[..=start].to_owned()));
                rest = &rest[start + 2..];
                continue;
            }
            let inner = rest[start..].strip_prefix('{').ok_or_else(unbalanced)?;
            let end = closing_brace(inner).ok_or_else(unbalanced)?;
            pieces.extend([Piece::Text(rest[..start].to_owned()), Piece::Value(self.expression(at, &inner[..end])?)]);
            rest = &inner[end + 1..];
        }
        pieces.push(Piece::Text(rest.to_owned()));
        Ok(pieces)
    }
}

/// Whether a test around this element asks `function-available()`, as portable stylesheets do before an extension.
fn is_guarded(at: &SourceNode) -> bool {
    at.node.lineage().any(|element| element.attribute("test").is_some_and(|test| test.contains("function-available")))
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
