//! Compiles top-level elements. Names are collected first, so that every reference can be checked and numbered.

mod children;
mod constructors;
mod expressions;
mod instructions;
mod modules;
mod output;
mod untyped;
mod vocabulary;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::element::{Compiled, Element, words};
use super::pattern::test_priority;
use super::program::{Binding, DEFAULT_MODE, KeyDefinition, Program, Rule, Template, Variable};
use super::{Binder, XSLT_NAMESPACE};
use crate::xpath::FUNCTIONS_NAMESPACE;
use crate::xpath::ast::NodeTest;
use crate::{NodeKind, QName, Resolver, XML_NAMESPACE, XSD_NAMESPACE, XSI_NAMESPACE, trim};
use modules::Declaration;

/// A rule counts once for each of its modes.
const MAX_RULES: usize = 1_000_000;

pub(super) fn compile(main: &Element, resolve: &mut Resolver<'_>, bind: &mut Binder<'_>) -> Compiled<Program> {
    let declarations = modules::declarations(main, resolve)?;
    let mut compiler = Compiler {
        program: Program { modes: vec![Vec::new()], ..Program::default() },
        resolve,
        bind: &mut |at, call| bind(at, call),
        declared: HashMap::new(),
        counts: HashMap::new(),
        modes: HashMap::new(),
        universal: Vec::new(),
        rule_count: 0,
        aliases: HashMap::new(),
        spaces: Vec::new(),
        locals: Vec::new(),
        untyped: HashSet::new(),
    };
    declarations.iter().try_for_each(|declaration| compiler.announce(declaration))?;
    compiler.spaces.sort_by(|a, b| a.0.cmp(&b.0).then(test_priority(&a.1).total_cmp(&test_priority(&b.1))));
    compiler.program.spaces = compiler.spaces.drain(..).rev().map(|(_, test, strips)| (test, strips)).collect();
    compiler.program.serializer = output::serializer(&declarations)?;
    compiler.program.decimal_formats = output::decimal_formats(&declarations)?;
    declarations.iter().try_for_each(|declaration| compiler.declaration(declaration))?;
    compiler.count_rules(compiler.universal.len() * compiler.program.modes.len(), main)?;
    for rules in &mut compiler.program.modes {
        rules.extend_from_slice(&compiler.universal);
        rules.sort_by(|a, b| {
            b.imports.end.cmp(&a.imports.end).then(b.priority.total_cmp(&a.priority)).then(b.template.cmp(&a.template))
        });
    }
    Ok(compiler.program)
}

/// What has a name. Functions of one name differ by the number of their parameters.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Template,
    Variable,
    AttributeSet,
    Function(usize),
}

impl Kind {
    /// What it is called, and the codes for two of one name and for none.
    fn words(self) -> [&'static str; 3] {
        match self {
            Self::Template => ["template", "XTSE0660", "XTSE0650"],
            Self::Variable => ["variable", "XTSE0630", "XPST0008"],
            Self::AttributeSet => ["attribute set", "", "XTSE0710"],
            Self::Function(_) => ["function", "XTSE1770", "XPST0017"],
        }
    }
}

/// The declaration of a name that has the highest import precedence.
struct Declared {
    precedence: usize,
    /// Its place among the program's templates, globals or functions.
    number: usize,
    at: Element,
}

struct Compiler<'a, 'r> {
    program: Program,
    resolve: &'a mut Resolver<'r>,
    bind: &'a mut Binder<'a>,
    declared: HashMap<(Kind, QName), Declared>,
    /// How many of each kind have been announced.
    counts: HashMap<&'static str, usize>,
    modes: HashMap<QName, usize>,
    /// The rules of the mode `#all`.
    universal: Vec<Rule>,
    rule_count: usize,
    /// The prefix and namespace that stand in for a namespace in the result.
    aliases: HashMap<String, (String, String)>,
    spaces: Vec<(usize, NodeTest, bool)>,
    locals: Vec<QName>,
    /// The variables that hold nodes or untyped text.
    untyped: HashSet<Variable>,
}

impl Compiler<'_, '_> {
    /// Takes note of what the compiling of templates depends on.
    fn announce(&mut self, Declaration { at, imports }: &Declaration) -> Compiled<()> {
        let kind = match at.xslt_name()? {
            "" | "template" => Kind::Template,
            "variable" | "param" => Kind::Variable,
            "attribute-set" => Kind::AttributeSet,
            "function" => Kind::Function(at.leading("param")?.len()),
            "namespace-alias" => return self.alias(at),
            name @ ("strip-space" | "preserve-space") => return self.space(at, imports.end, name == "strip-space"),
            _ => return Ok(()),
        };
        let [called, twice, _] = kind.words();
        let number = *self.counts.entry(called).and_modify(|count| *count += 1).or_default();
        if kind == Kind::Template && (!at.is("template") || at.get("name").is_none()) {
            return Ok(());
        }
        let name = at.name()?;
        let reserved = [XSLT_NAMESPACE, FUNCTIONS_NAMESPACE, XML_NAMESPACE, XSD_NAMESPACE, XSI_NAMESPACE];
        at.require(!reserved.contains(&&*name.namespace), "XTSE0080", || {
            format!("the namespace of {name} is reserved")
        })?;
        if let Kind::Function(arity) = kind {
            if name.namespace.is_empty() {
                return Err(at.coded("XTSE0740", format!("the name of the function {name} needs a prefix")));
            }
            self.program.signatures.push((name.clone(), arity));
        }
        if kind == Kind::Variable {
            self.note_variable(Variable::Global(number), at);
        }
        let declared = Declared { precedence: imports.end, number, at: at.clone() };
        let earlier = self.declared.insert((kind, name.clone()), declared);
        if earlier.is_some_and(|earlier| earlier.precedence == imports.end) && kind != Kind::AttributeSet {
            return Err(at.coded(twice, format!("the {called} {name} is defined twice")));
        }
        Ok(())
    }

    fn find(&self, at: &Element, kind: Kind, name: &QName) -> Compiled<&Declared> {
        let [called, _, code] = kind.words();
        let undefined = || at.coded(code, format!("the {called} {name} is not defined"));
        self.declared.get(&(kind, name.clone())).ok_or_else(undefined)
    }

    fn alias(&mut self, at: &Element) -> Compiled<()> {
        let (from, to) = (trim(at.required("stylesheet-prefix")?), trim(at.required("result-prefix")?));
        let alias = (to.replace("#default", ""), at.listed_namespace(to, "XTSE0812")?.to_owned());
        self.aliases.insert(at.listed_namespace(from, "XTSE0812")?.to_owned(), alias);
        Ok(())
    }

    fn space(&mut self, at: &Element, precedence: usize, strips: bool) -> Compiled<()> {
        for word in words(at.required("elements")?) {
            let (namespace, local) = match word.split_once(':') {
                Some((prefix, "*")) => (Some(at.listed_namespace(prefix, "XTSE0280")?.into()), None),
                Some(("*", local)) => (None, Some(at.qname(local)?.local)),
                Some(_) => at.qname(word).map(|name| (Some(name.namespace), Some(name.local)))?,
                None if word == "*" => (None, None),
                None => {
                    let namespace = at.inherited("xpath-default-namespace").unwrap_or_default();
                    (Some(namespace.into()), Some(at.qname(word)?.local))
                }
            };
            let test = NodeTest { kind: Some(NodeKind::Element), namespace, local, ..NodeTest::default() };
            self.spaces.push((precedence, test, strips));
        }
        Ok(())
    }

    fn declaration(&mut self, declaration: &Declaration) -> Compiled<()> {
        let at = &declaration.at;
        match at.xslt_name()? {
            "" => {
                let body = vec![(self.literal(at)?, at.clone())];
                let rules = self.rules(declaration, "/", None)?;
                self.program.modes[DEFAULT_MODE].extend(rules);
                self.program.templates.push(Template { parameters: Vec::new(), body, result: None, at: at.clone() });
            }
            "template" => {
                self.add_rules(declaration)?;
                self.template(at).map(|template| self.program.templates.push(template))?;
            }
            "function" => {
                let function = self.template(at)?;
                if let Some(Binding { at, .. }) = function.parameters.iter().find(|it| it.has_value()) {
                    return Err(at.coded("XTSE0760", "a function's parameter cannot have a default; remove it"));
                }
                self.program.functions.push(function);
            }
            "variable" | "param" => self.binding(at).map(|binding| self.program.globals.push(binding))?,
            "key" => self.key(at)?,
            "attribute-set" => {
                if let Some(other) = at.parts()?.iter().find(|part| part.xslt_name() != Ok("attribute")) {
                    return Err(other.xslt_name().err().unwrap_or_else(|| other.misplaced()));
                }
                let set = (self.attribute_sets(at, "")?, self.body(at, 0)?);
                self.program.attribute_sets.entry(at.name()?).or_default().push(set);
            }
            "character-map" | "decimal-format" | "namespace-alias" | "output" | "strip-space" | "preserve-space" => {}
            _ => return Err(at.misplaced()),
        }
        Ok(())
    }

    fn key(&mut self, at: &Element) -> Compiled<()> {
        at.check_collation("XTSE1210", "collation", at.get("collation").unwrap_or_default())?;
        let (name, value) = (at.name()?, self.selected_or_content(at, "use", 0, "XTSE1205")?);
        if value.is_empty() {
            at.required("use")?;
        }
        let definition = KeyDefinition { patterns: self.patterns(at, at.required("match")?)?, value, at: at.clone() };
        match self.program.keys.iter_mut().find(|(known, _)| *known == name) {
            Some((_, definitions)) => definitions.push(definition),
            None => self.program.keys.push((name, vec![definition])),
        }
        Ok(())
    }

    fn template(&mut self, at: &Element) -> Compiled<Template> {
        let mut parameters = Vec::new();
        for parameter in at.leading("param")? {
            let name = parameter.name()?;
            parameter
                .require(!self.locals.contains(&name), "XTSE0580", || format!("two parameters are named {name}"))?;
            parameters.push(self.binding(&parameter)?);
            self.note_variable(Variable::Local(self.locals.len()), &parameter);
            self.locals.push(name);
        }
        let body = self.body(at, parameters.len())?;
        self.locals.clear();
        Ok(Template { parameters, body, result: at.declared_type()?, at: at.clone() })
    }

    /// Adds the rules of the template that is compiled next.
    fn add_rules(&mut self, of: &Declaration) -> Compiled<()> {
        let at = &of.at;
        if at.get("match").is_none() {
            let is_named_only = at.get("name").is_some() && at.get("mode").or(at.get("priority")).is_none();
            let message = || "a template needs a `match`, or a `name` with no `mode` or `priority`".to_owned();
            at.require(is_named_only, "XTSE0500", message)?;
            if at.get("name").is_some() {
                return Ok(());
            }
        }
        let parse = |text: &str| trim(text).parse().map_err(|_| at.invalid("XTSE0530", "priority", text, "a number"));
        let rules = self.rules(of, at.required("match")?, at.get("priority").map(parse).transpose()?)?;
        let modes = match at.get("mode") {
            None => vec![DEFAULT_MODE],
            Some(all) if at.allows_2() && trim(all) == "#all" => {
                self.universal.extend(rules);
                return Ok(());
            }
            Some(list) if at.allows_2() && !trim(list).is_empty() => {
                words(list).map(|mode| self.mode(at, mode)).collect::<Compiled<_>>()?
            }
            Some(one) => vec![self.mode(at, one)?],
        };
        self.count_rules(modes.len() * rules.len(), at)?;
        modes.into_iter().for_each(|mode| self.program.modes[mode].extend_from_slice(&rules));
        Ok(())
    }

    fn count_rules(&mut self, more: usize, at: &Element) -> Compiled<()> {
        self.rule_count += more;
        if self.rule_count > MAX_RULES {
            return Err(
                at.error(format!("the modes have more than {MAX_RULES} template rules in all, which is the limit"))
            );
        }
        Ok(())
    }

    fn rules(&mut self, of: &Declaration, pattern: &str, priority: Option<f64>) -> Compiled<Vec<Rule>> {
        let template = self.program.templates.len();
        let rules = self.patterns(&of.at, pattern)?.into_iter().map(|pattern| Rule {
            priority: priority.unwrap_or_else(|| pattern.priority()),
            pattern: Arc::new(pattern),
            template,
            imports: of.imports.clone(),
        });
        Ok(rules.collect())
    }

    /// The number of a mode, which exists from its first mention.
    fn mode(&mut self, at: &Element, name: &str) -> Compiled<usize> {
        if at.allows_2() && trim(name) == "#default" {
            return Ok(DEFAULT_MODE);
        }
        Ok(*self.modes.entry(at.qname(name)?).or_insert_with(|| {
            self.program.modes.push(Vec::new());
            self.program.modes.len() - 1
        }))
    }
}
