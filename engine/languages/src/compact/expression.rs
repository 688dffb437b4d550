//! jq expressions in a process, tied to the variables that they read.

use std::sync::Arc;

use baton_model::{
    Fault, Value, excerpt,
    jq::{Occasion, Program, SettingsRead, SyntaxError},
    json, nesting,
    process::{Env, Expr, LinkId, VariableId},
    setting,
};
use baton_xml::{Node as Element, NodeKind, Position, SourceError};
use jaq_core::ValT;
use jaq_json::Val;

use super::Compiler;

/// The text of an expression, and where it starts.
pub struct ExpressionText {
    pub text: String,
    pub start: Position,
    /// The element whose prefixes it may use.
    pub element: Element,
}

impl ExpressionText {
    /// The text in an element, less that of its child elements.
    pub fn inside(element: &Element) -> Self {
        let texts: Vec<_> = element.children().filter(|child| child.kind() == NodeKind::Text).collect();
        let first = texts.iter().position(|text| !text.value().trim().is_empty()).unwrap_or(texts.len());
        let text = texts.iter().skip(first).map(Element::value).collect();
        Self { text, start: texts.get(first).unwrap_or(element).position(), element: element.clone() }
    }

    pub fn of_attribute(attribute: &Element) -> Self {
        let Position { line, column } = attribute.position();
        let column = column + attribute.local_name().len() as u32 + "=\"".len() as u32;
        let element = attribute.parent().unwrap_or_else(|| attribute.clone());
        Self { text: attribute.value().to_owned(), start: Position { line, column }, element }
    }

    pub fn position(&self, offset: usize) -> Position {
        self.start.after(self.text.get(..offset).unwrap_or_default().as_bytes())
    }
}

#[derive(Clone, Copy)]
pub enum Binding {
    Variable(VariableId),
    Link(LinkId),
    Instance,
    Settings,
}

pub struct Expression {
    program: Arc<Program>,
    /// One for each variable of the program.
    bindings: Vec<Binding>,
    process: Arc<str>,
    /// Sets its seed apart from those of the activity's other expressions.
    salt: u128,
}

impl Expression {
    pub fn text(&self) -> &str {
        self.program.source()
    }

    pub fn reads(&self, variable: &str) -> bool {
        self.program.variables().iter().any(|name| name == variable)
    }

    /// Whether it calls `xslt`.
    pub fn transforms(&self) -> bool {
        self.program.transforms()
    }

    pub fn value(&self, env: &dyn Env) -> Result<Value, Fault> {
        self.value_on(env, &Val::Null)
    }

    /// With `input` as `.`.
    pub fn value_on(&self, env: &dyn Env, input: &Val) -> Result<Value, Fault> {
        let variables = self.bindings.iter().map(|binding| match binding {
            Binding::Variable(id) => env.variable(*id).unwrap_or_else(Value::null),
            Binding::Link(id) => Value::from_json(Val::Bool(env.link(*id))),
            Binding::Instance => Value::from_json(json::object([
                ("id", json::string(env.instance())),
                ("process", json::string(&self.process)),
                ("version", Val::from(env.version() as usize)),
            ])),
            Binding::Settings => env.settings().object(),
        });
        let variables: Vec<_> = variables.collect();
        let seed = self.program.needs_seed().then(|| env.execution().0.as_u128() ^ self.salt);
        let at = Occasion { now: env.now(), seed };
        if !self.bindings.iter().any(|binding| matches!(binding, Binding::Settings)) {
            return Ok(self.program.run(input, &variables, at)?);
        }
        let (result, read) = self.program.run_with_settings(input, &variables, at);
        let names = match read {
            SettingsRead::Named(names) => Vec::from_iter(names),
            SettingsRead::All => env.settings().names(),
        };
        names.into_iter().for_each(|name| env.note_setting(name));
        Ok(result?)
    }

    pub fn json(&self, env: &dyn Env) -> Result<Val, Fault> {
        self.value(env)?.json().cloned().map_err(|error| self.failure(error.0))
    }

    /// A value that the engine is to put inside another. Without this check a loop could nest one without end.
    pub fn nestable(&self, value: Value) -> Result<Value, Fault> {
        fn fits(json: &Val, levels: usize) -> bool {
            match json {
                Val::Arr(items) => levels > 0 && items.iter().all(|item| fits(item, levels - 1)),
                Val::Obj(entries) => levels > 0 && entries.values().all(|item| fits(item, levels - 1)),
                _ => true,
            }
        }
        let deepest = nesting::limit();
        match fits(value.json().map_err(|error| self.failure(error.0))?, deepest) {
            true => Ok(value),
            false => Err(self.failure(format!("its result nests deeper than {deepest} levels"))),
        }
    }

    pub fn failure(&self, cause: impl Into<String>) -> Fault {
        self.program.failure(cause).into()
    }

    /// The fault for a result of the wrong kind.
    pub fn expected(&self, wanted: &str, found: &Val) -> Fault {
        self.failure(format!("expected {wanted}, found {}", excerpt(found)))
    }

    pub fn into_expr<O>(
        self,
        evaluate: impl Fn(&Self, &dyn Env) -> Result<O, Fault> + Send + Sync + 'static,
    ) -> Expr<O> {
        let program = self.program.clone();
        Expr::new(program.source(), move |env| evaluate(&self, env))
    }

    /// For one whose results are collected into an array.
    pub fn into_result(self) -> Expr<Value> {
        self.into_expr(|result, env| result.nestable(result.value(env)?))
    }

    /// As in jq, everything but `false` and `null` is true.
    pub fn into_condition(self) -> Expr<bool> {
        self.into_expr(|expression, env| Ok(expression.json(env)?.as_bool()))
    }
}

impl Compiler<'_> {
    pub(super) fn syntax_error(&mut self, source: &ExpressionText, error: SyntaxError) {
        self.diagnostics.error(self.file, source.position(error.offset), "invalidExpression", error.message);
    }

    pub(super) fn program(&mut self, source: &ExpressionText) -> Option<Program> {
        let compiled = match source.text.trim() {
            "" => Err(SyntaxError { offset: 0, message: "expected a jq expression, found nothing".to_owned() }),
            _ => Program::compile_at(&source.text, &source.element.namespaces(), &mut self.files),
        };
        if let Some(SourceError { file, position, message }) = self.files.broken_query.take() {
            self.diagnostics.error(&file, position, "query", message);
            return None;
        }
        compiled.map_err(|error| self.syntax_error(source, error)).ok()
    }

    /// Compiles an expression, with `bind` to say what each of its variables is.
    pub(super) fn expression_with(
        &mut self,
        source: &ExpressionText,
        mut bind: impl FnMut(&mut Self, &str, Position) -> Binding,
    ) -> Expression {
        let key = (source.start, source.text.clone());
        let program = self.programs.get(&key).cloned().or_else(|| self.program(source).map(Arc::new));
        self.programs.extend(program.clone().map(|program| (key, program)));
        let program = program.unwrap_or_else(|| Arc::new(Program::identity()));
        let bindings = program.variables().iter().map(|name| {
            let written = format!("${name}");
            let mut offsets = source.text.match_indices(&written).map(|(offset, _)| offset);
            let whole = |offset: &usize| {
                !source.text[offset + written.len()..].starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
            };
            bind(self, name, source.position(offsets.find(whole).unwrap_or(0)))
        });
        let bindings = bindings.collect();
        let salt = u128::from(source.start.line) << 32 | u128::from(source.start.column);
        Expression { program, bindings, process: self.builder.process().name.clone(), salt }
    }

    pub(super) fn expression(&mut self, source: &ExpressionText) -> Expression {
        self.expression_with(source, |compiler, name, at| match name {
            "instance" => Binding::Instance,
            setting::VARIABLE => Binding::Settings,
            _ => Binding::Variable(compiler.read_variable(name, at)),
        })
    }

    /// The expression that is all an element holds.
    pub fn content(&mut self, element: &Element, attributes: &[&str]) -> Expression {
        self.attributes(element, attributes);
        self.child_elements(element, &[]);
        self.expression(&ExpressionText::inside(element))
    }

    /// The `<condition>` that an element must have.
    pub(super) fn condition(&mut self, element: &Element) -> Expr<bool> {
        let Some(condition) = self.child(element, "condition") else {
            self.error(element, "missingElement", format!("<{}> needs a <condition>", element.local_name()));
            return Expr::new("", |_| Ok(false));
        };
        self.content(&condition, &[]).into_condition()
    }
}
