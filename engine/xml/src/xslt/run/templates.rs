//! Applies and calls templates, calls functions, and binds their parameters and variables.

use super::sink::Sink;
use super::{Computed, Context, Failure, Ran, Run};
use crate::atomic::{Atomic, Type, number};
use crate::xpath::types::{ItemType, SequenceType};
use crate::xpath::{Dialect, EvalError, Item, Sequence, Value};
use crate::xslt::element::Element;
use crate::xslt::program::{Binding, Expression, Rule, Sort, Template};
use crate::{Node, NodeKind, QName};

/// The call of a function counts as this many instructions inside each other.
const CALL_LEVELS: usize = 2;

pub(super) type Arguments<'a> = Vec<(&'a QName, Sequence)>;

impl<'a> Run<'a> {
    pub(super) fn apply_templates(
        &mut self,
        select: &'a Expression,
        sorts: &'a [Sort],
        mode: usize,
        arguments: &'a [Binding],
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) -> Ran {
        self.passing(arguments, context, |run, arguments, passed| {
            run.each(select, sorts, context, |run, focus| {
                run.apply(&Context { mode, ..passed.on(focus) }, &|_, _| true, arguments, &select.at, out)
            })
        })
    }

    /// Applies the best rule that `is_eligible` by its place and itself, or else the built-in one.
    pub(super) fn apply(
        &mut self,
        context: &Context<'_>,
        is_eligible: &impl Fn(usize, &Rule) -> bool,
        arguments: &Arguments<'a>,
        at: &Element,
        out: &mut Sink<'_>,
    ) -> Ran {
        let node = at.place(context.focus.node().map_err(|error| error.with_code("XTTE0520")))?;
        let (program, rules) = (self.program, &self.program.modes[context.mode]);
        let (kind, name) = (node.kind(), node.name());
        self.burn(1 + rules.len() / 16, at)?;
        for (place, rule) in rules.iter().enumerate() {
            if rule.pattern.might_match(kind, name)
                && is_eligible(place, rule)
                && (rule.pattern.is_plain || self.isolated(|run| run.matches(&rule.pattern, node))?)
            {
                return self.invoke(
                    &program.templates[rule.template],
                    arguments,
                    &Context { rule: Some(place), ..*context },
                    out,
                );
            }
        }
        if matches!(kind, NodeKind::Text | NodeKind::Attribute) {
            return self.text(node.value(), false, at, out);
        }
        self.apply_to_children(node, context, arguments, at, out)
    }

    fn apply_to_children(
        &mut self,
        parent: &Node,
        context: &Context<'_>,
        arguments: &Arguments<'a>,
        at: &Element,
        out: &mut Sink<'_>,
    ) -> Ran {
        let start = self.places.len();
        self.places.extend(parent.stored_children().map(|child| child.place));
        self.nested(1, at, |run| {
            run.each_place(parent, start, |run, focus| run.apply(&context.on(focus), &|_, _| true, arguments, at, out))
        })
    }

    /// `xsl:apply-imports` or `xsl:next-match`.
    pub(super) fn apply_next(
        &mut self,
        is_imported: bool,
        arguments: &'a [Binding],
        at: &Element,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) -> Ran {
        let none = || format!("xsl:{} needs a current template rule, and there is none here", at.node.local_name());
        let current_place = context.rule.ok_or_else(|| at.coded("XTDE0560", none()))?;
        let current = &self.program.modes[context.mode][current_place];
        let is_eligible = |place: usize, rule: &Rule| match is_imported {
            true => current.imports.contains(&rule.imports.end),
            false => place > current_place && (rule.template, rule.priority) != (current.template, current.priority),
        };
        self.passing(arguments, context, |run, arguments, context| run.apply(context, &is_eligible, arguments, at, out))
    }

    pub(super) fn call_template(
        &mut self,
        number: usize,
        arguments: &'a [Binding],
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) -> Ran {
        let template = &self.program.templates[number];
        self.passing(arguments, context, |run, arguments, context| run.invoke(template, arguments, context, out))
    }

    /// Evaluates `xsl:with-param` elements for `call`, which gets the tunnel parameters in its context.
    fn passing(
        &mut self,
        bindings: &'a [Binding],
        context: &Context<'_>,
        call: impl FnOnce(&mut Self, &Arguments<'a>, &Context<'_>) -> Ran,
    ) -> Ran {
        let (mut arguments, mut tunnel) = (Arguments::new(), Vec::new());
        for binding in bindings {
            let value = self.bind(binding, context)?;
            if binding.is_tunnel { tunnel.push((&binding.name, value)) } else { arguments.push((&binding.name, value)) }
        }
        if tunnel.is_empty() {
            return call(self, &arguments, context);
        }
        let is_replaced = |name: &QName| bindings.iter().any(|binding| binding.is_tunnel && binding.name == *name);
        tunnel.extend(context.tunnel.iter().filter(|(name, _)| !is_replaced(name)).cloned());
        self.burn(tunnel.len(), &bindings[0].at)?;
        call(self, &arguments, &Context { tunnel: &tunnel, ..*context })
    }

    fn invoke(
        &mut self,
        template: &'a Template,
        arguments: &Arguments<'a>,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) -> Ran {
        self.isolated(|run| {
            for parameter in &template.parameters {
                let given = if parameter.is_tunnel { context.tunnel } else { &arguments[..] };
                let value = match given.iter().find(|(name, _)| **name == parameter.name) {
                    Some((_, value)) => run.convert(value.clone(), parameter, "XTTE0590")?,
                    None if parameter.is_required => return Err(missing(parameter, "XTDE0700")),
                    None => run.bind(parameter, context)?,
                };
                run.burn(1 + given.len() / 16, &parameter.at)?;
                run.locals.push(value);
            }
            match template.result {
                None => run.body(&template.body, context, out),
                Some(_) => {
                    let value = run.result(template, "XTTE0505", context)?;
                    template.at.place(out.extend(value, run.fuel))
                }
            }
        })
    }

    pub(super) fn call_function(&mut self, number: usize, arguments: Vec<Sequence>, at: &Element) -> Ran<Sequence> {
        let function = &self.program.functions[number];
        self.burn(4 + arguments.len(), at)?;
        self.nested(CALL_LEVELS, at, |run| {
            run.isolated(|run| {
                for (parameter, value) in function.parameters.iter().zip(arguments) {
                    let value = match &parameter.declared {
                        Some(declared) => {
                            at.place(declared.convert(value, at.conversions(), run.fuel).map_err(|error| {
                                error.prefixed(format_args!(
                                    "${} of {}()",
                                    parameter.name,
                                    function.at.get("name").unwrap_or_default()
                                ))
                            }))?
                        }
                        None => value,
                    };
                    run.locals.push(value.shared());
                }
                run.result(function, "XTTE0780", &Context::NONE)
            })
        })
    }

    fn result(&mut self, template: &'a Template, code: &str, context: &Context<'_>) -> Ran<Sequence> {
        let value = self.items(&template.body, is_atomic(template.result.as_ref()), context)?;
        let Some(declared) = &template.result else { return Ok(value) };
        let converted = declared.convert(value, Dialect::XPath2, self.fuel);
        template.at.place(converted.map_err(|error| recode(error, code).prefixed("its result")))
    }

    /// A variable's value. A result tree fragment is an ordinary node-set.
    pub(super) fn bind(&mut self, binding: &'a Binding, context: &Context<'_>) -> Ran<Sequence> {
        let value = match (&binding.select, &binding.declared) {
            (Some(select), _) => self.evaluate(select, context)?,
            (None, Some(declared)) => self.items(&binding.body, is_atomic(Some(declared)), context)?,
            (None, None) if binding.body.is_empty() => "".into(),
            (None, None) => self.tree(&binding.body, &binding.at, context)?.into(),
        };
        let code = match binding.at.node.local_name() {
            _ if binding.declared.is_none() => "",
            "param" if binding.has_value() => "XTTE0600",
            "param" => "XTDE0610",
            _ => "XTTE0570",
        };
        self.convert(value, binding, code).map(Sequence::shared)
    }

    fn convert(&self, value: Sequence, binding: &Binding, code: &str) -> Ran<Sequence> {
        let Some(declared) = &binding.declared else { return Ok(value) };
        let converted = declared.convert(value, binding.at.conversions(), self.fuel);
        binding.at.place(converted.map_err(|error| recode(error, code).prefixed(format_args!("${}", binding.name))))
    }

    pub(super) fn global(&mut self, number: usize) -> Ran<Sequence> {
        let binding = &self.program.globals[number];
        match &self.globals[number] {
            Computed::Done(value) => return Ok(value.clone()),
            Computed::Begun => {
                return Err(binding
                    .at
                    .coded("XTDE0640", format!("the variable {} depends on itself", binding.name))
                    .into());
            }
            Computed::NotYet => self.globals[number] = Computed::Begun,
        }
        let context = Context::of(&self.input.top);
        let value = match self.given(binding) {
            Some(given) => self.convert(supplied(given, binding), binding, "XTTE0590").map(Sequence::shared),
            None => {
                self.nested(self.stack.dependency, &binding.at, |run| run.isolated(|run| run.bind(binding, &context)))
            }
        }?;
        self.globals[number] = Computed::Done(value.clone());
        Ok(value)
    }

    fn given(&self, global: &Binding) -> Option<&'a Value> {
        let found = self.input.parameters.iter().find(|(name, _)| *name == global.name && global.at.is("param"));
        found.map(|(_, value)| value)
    }

    pub(super) fn check_parameters(&self) -> Ran {
        let globals = &self.program.globals;
        let stands = |number: usize| globals[number + 1..].iter().all(|later| later.name != globals[number].name);
        let lacks = |&(number, global): &(usize, &Binding)| {
            global.is_required && self.given(global).is_none() && stands(number)
        };
        globals.iter().enumerate().find(lacks).map_or(Ok(()), |(_, global)| Err(missing(global, "XTDE0050")))
    }
}

impl Element {
    /// The rules by which values are converted to a declared type here.
    fn conversions(&self) -> Dialect {
        if self.is_2() { Dialect::XPath2 } else { Dialect::XPath2Compatible }
    }
}

fn is_atomic(declared: Option<&SequenceType>) -> bool {
    declared.is_some_and(|declared| matches!(declared.item, ItemType::Atomic(_)))
}

/// A cast that fails keeps its own code.
fn recode(error: EvalError, code: &str) -> EvalError {
    if error.code().is_some_and(|own| &*own.local == "XPTY0004") { error.with_code(code) } else { error }
}

fn missing(parameter: &Binding, code: &str) -> Failure {
    parameter.at.coded(code, format!("the parameter {} is required; give it a value", parameter.name)).into()
}

/// A process has no types of XML Schema. So for 2.0 its text is untyped, and its numbers are the decimals they stand for.
fn supplied(value: &Value, parameter: &Binding) -> Sequence {
    let is_declared = is_atomic(parameter.declared.as_ref());
    let exact = |number| number::from_double(number).map(Atomic::from).filter(|exact| exact.number() == number);
    match value {
        Value::String(text) if parameter.at.is_2() || is_declared => Atomic::untyped(&**text).into(),
        Value::Number(number)
            if (parameter.at.is_2() || is_declared)
                && let Some(exact) = exact(*number) =>
        {
            let whole = exact.cast(Type::Integer).ok().filter(|_| number.fract() == 0.0);
            Item::from(if is_declared { Atomic::untyped(exact.text()) } else { whole.unwrap_or(exact) }).into()
        }
        other => other.clone().into(),
    }
}
