//! Runs a transformation: its state, its limits, and the choice of what each instruction does.

mod constructors;
mod expressions;
mod failure;
mod functions;
mod groups;
mod keys;
mod number;
mod patterns;
mod sink;
mod sort;
mod templates;

use std::collections::HashMap;
use std::ops::Range;

use super::Stylesheet;
use super::element::Element;
use super::program::{Avt, Body, DEFAULT_MODE, Expression, Instruction, Program};
use crate::xpath::ast::AxisStep;
use crate::xpath::eval::{Focus, Fuel};
use crate::xpath::{Draws, MemoScope, Sequence, Value};
use crate::{Document, Node, QName, nesting, trim};
use constructors::KnownName;
pub(super) use failure::Cause;
use failure::{Failure, Ran};
use groups::Group;
use keys::KeyIndex;
use number::Counts;
use sink::Sink;
use templates::Arguments;

/// The work that one transformation may do, in XPath's units.
const FUEL: usize = 50_000_000;
/// What it may do besides for each node of its input.
const FUEL_PER_NODE: usize = 40;

/// How deeply instructions may nest, and how much stack that may take.
#[derive(Clone, Copy)]
pub(super) struct Stack {
    levels: usize,
    bytes: usize,
    /// The levels that a global variable or a key counts as, since it is computed in the middle of an expression.
    dependency: usize,
}

impl Stack {
    pub const CALLERS: Self = Self { levels: 100, bytes: 512 << 10, dependency: 2 };
    pub const DEEP: Self =
        Self { levels: 10_000, bytes: nesting::DEEP_STACK_BYTES - nesting::STACK_BYTES, dependency: 40 };
}

pub(super) struct Input<'a> {
    pub top: Node,
    pub parameters: &'a [(QName, Value)],
    pub at: super::Occasion,
    pub extensions: &'a super::Extensions<'a>,
}

pub(super) struct Produced {
    pub tree: Document,
    /// The parts of its text that are not to be escaped.
    pub unescaped: Vec<Range<usize>>,
}

/// What an instruction inherits from those around it, through the calls of templates too.
#[derive(Clone, Copy)]
struct Context<'c> {
    focus: Focus<'c>,
    mode: usize,
    /// The place of the current template rule among those of the mode.
    rule: Option<usize>,
    tunnel: &'c [(&'c QName, Sequence)],
    group: Option<&'c Group>,
    /// What `regex-group()` gives.
    captured: &'c [&'c str],
}

impl<'c> Context<'c> {
    const NONE: Self =
        Self { focus: Focus::NONE, mode: DEFAULT_MODE, rule: None, tunnel: &[], group: None, captured: &[] };

    fn of(node: &'c Node) -> Self {
        Self { focus: Focus::on(node, 1, 1), ..Self::NONE }
    }

    /// With another focus, there is no current template rule.
    fn on(&self, focus: Focus<'c>) -> Self {
        Self { focus, rule: None, ..*self }
    }
}

/// The state of one transformation.
pub(super) struct Run<'a> {
    program: &'a Program,
    input: &'a Input<'a>,
    fuel: &'a Fuel,
    /// The variables of all the templates that are running. Those of the innermost begin at `frame`.
    locals: Vec<Sequence>,
    frame: usize,
    globals: Vec<Computed<Sequence>>,
    /// By the key's number and the root of the tree.
    keys: HashMap<(usize, Node), Computed<KeyIndex>>,
    /// What a step of a pattern selects from a parent.
    selected: HashMap<(*const AxisStep, Node), Sequence>,
    counts: Counts,
    names: Vec<KnownName>,
    draws: Draws,
    /// Where the nodes are stored that the running loops go through, those of the innermost last.
    places: Vec<u32>,
    /// Numbers for `generate-id()`, in the order asked for, so that every run gives the same.
    ids: HashMap<Node, usize>,
    /// No other run has it.
    serial: u64,
    depth: usize,
    stack: Stack,
    /// Where the run began on the stack.
    stack_start: usize,
}

/// Something that is worked out when it is first needed.
#[derive(Clone, Default)]
enum Computed<T> {
    #[default]
    NotYet,
    Begun,
    Done(T),
}

impl<'a> Run<'a> {
    pub fn transform(stylesheet: &Stylesheet, input: &Input<'_>, stack: Stack) -> Result<Produced, Failure> {
        let _memo = MemoScope::open();
        let mut run = Run {
            program: &stylesheet.program,
            input,
            fuel: &Fuel::new(FUEL + FUEL_PER_NODE * input.top.size()),
            locals: Vec::new(),
            frame: 0,
            globals: vec![Computed::NotYet; stylesheet.program.globals.len()],
            keys: HashMap::new(),
            selected: HashMap::new(),
            counts: Counts::new(),
            draws: Draws::default(),
            names: Vec::new(),
            places: Vec::new(),
            ids: HashMap::new(),
            serial: crate::tree::next_serial(),
            depth: 0,
            stack,
            stack_start: nesting::stack_position(),
        };
        let (at, mut out) = (&stylesheet.root, Sink::for_tree());
        out.unescaped = Some(Vec::new());
        run.check_parameters()?;
        run.apply(&Context::of(&input.top), &|_, _| true, &Arguments::new(), at, &mut out)?;
        let unescaped = out.unescaped.take().unwrap_or_default();
        Ok(Produced { tree: out.into_tree().map_err(|error| at.unbuilt(&error))?, unescaped })
    }

    #[inline]
    fn burn(&self, units: usize, at: &Element) -> Ran {
        at.place(self.fuel.burn(units))
    }

    /// Runs something that takes as much stack as `levels` instructions inside each other.
    fn nested<T>(&mut self, levels: usize, at: &Element, run: impl FnOnce(&mut Self) -> Ran<T>) -> Ran<T> {
        // Levels are an estimate, which a chain of deeply nested expressions exceeds.
        if self.depth + levels > self.stack.levels
            || self.stack_start.abs_diff(nesting::stack_position()) > self.stack.bytes
        {
            return Err(self.too_deep(levels, at));
        }
        self.depth += levels;
        let result = run(self);
        self.depth -= levels;
        result
    }

    #[cold]
    fn too_deep(&self, levels: usize, at: &Element) -> Failure {
        let error = match self.stack.levels {
            most if self.depth + levels > most => {
                at.error(format!("instructions nest more than {most} deep; look for endless recursion"))
            }
            _ => at.error("variables, keys or functions depend on each other through too many nested expressions"),
        };
        Failure { error: Box::new(error), cause: Cause::Depth }
    }

    /// Runs something that cannot see the caller's variables.
    fn isolated<T>(&mut self, run: impl FnOnce(&mut Self) -> Ran<T>) -> Ran<T> {
        let callers = std::mem::replace(&mut self.frame, self.locals.len());
        let result = run(self);
        self.locals.truncate(self.frame);
        self.frame = callers;
        result
    }

    fn body(&mut self, body: &'a Body, context: &Context<'_>, out: &mut Sink<'_>) -> Ran {
        let Some((_, first)) = body.first() else { return Ok(()) };
        let scope = self.locals.len();
        self.burn(2 * body.len(), first)?;
        self.nested(1, first, |run| {
            body.iter().try_for_each(|(instruction, at)| {
                run.instruction(instruction, at, context, out)?;
                out.error().map_or(Ok(()), |error| Err(at.unbuilt(error)))
            })
        })?;
        self.locals.truncate(scope);
        Ok(())
    }

    /// What a body gives, as items.
    fn items(&mut self, body: &'a Body, is_atomized: bool, context: &Context<'_>) -> Ran<Sequence> {
        if let [(Instruction::Sequence(select), _)] = &body[..] {
            return self.evaluate(select, context);
        }
        let mut out = Sink::for_items(is_atomized);
        self.body(body, context, &mut out).map(|()| out.into_items())
    }

    fn instruction(
        &mut self,
        instruction: &'a Instruction,
        at: &'a Element,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) -> Ran {
        match instruction {
            Instruction::Text { text, is_unescaped } => self.text(text, *is_unescaped, at, out),
            Instruction::ValueOf { select, is_unescaped } => self.value_of(select, *is_unescaped, context, out),
            Instruction::Literal(literal) => self.literal(literal, at, context, out),
            Instruction::Element(name, sets, body) => self.element(name, sets, body, at, context, out),
            Instruction::Copy { attribute_sets, has_namespaces, body } => {
                self.copy(attribute_sets, *has_namespaces, body, at, context, out)
            }
            Instruction::CopyOf { select, has_namespaces } => self.copy_of(select, *has_namespaces, context, out),
            Instruction::Document(body) => self.document(body, at, context, out),
            Instruction::Sequence(select) => {
                self.evaluate(select, context).and_then(|value| at.place(out.extend(value, self.fuel)))
            }
            Instruction::ApplyTemplates { select, sorts, mode, arguments } => {
                self.apply_templates(select, sorts, mode.unwrap_or(context.mode), arguments, context, out)
            }
            Instruction::ApplyImports(arguments) => self.apply_next(true, arguments, at, context, out),
            Instruction::NextMatch(arguments) => self.apply_next(false, arguments, at, context, out),
            Instruction::CallTemplate(number, arguments) => self.call_template(*number, arguments, context, out),
            Instruction::ForEach(select, sorts, body) => {
                self.each(select, sorts, context, |run, focus| run.body(body, &context.on(focus), out))
            }
            Instruction::ForEachGroup(grouping) => self.for_each_group(grouping, at, context, out),
            Instruction::PerformSort(sorts, body) => self.perform_sort(sorts, body, at, context, out),
            Instruction::AnalyzeString(analysis) => self.analyze_string(analysis, at, context, out),
            Instruction::Choose(branches) => self.choose(branches, context, out),
            Instruction::Variable(binding) => self.bind(binding, context).map(|value| self.locals.push(value)),
            Instruction::JoinedText { content, is_unescaped } => {
                self.joined_text(content, *is_unescaped, at, context, out)
            }
            Instruction::Attribute(name, content) => self.attribute(name, content, at, context, out),
            Instruction::Comment(content) => self.comment(content, at, context, out),
            Instruction::Pi(target, content) => self.processing_instruction(target, content, at, context, out),
            Instruction::Namespace(prefix, content) => self.namespace(prefix, content, at, context, out),
            Instruction::Number(numbering) => self.number(numbering, at, context, out),
            Instruction::Message { terminate, body } => self.message(terminate, body, at, context),
        }
    }

    fn choose(&mut self, branches: &'a [(Option<Expression>, Body)], context: &Context<'_>, out: &mut Sink<'_>) -> Ran {
        for (test, body) in branches {
            if test.as_ref().map_or(Ok(true), |test| self.holds(test, context))? {
                return self.body(body, context, out);
            }
        }
        Ok(())
    }

    fn message(&mut self, terminate: &'a Avt, body: &'a Body, at: &Element, context: &Context<'_>) -> Ran {
        let text = self.text_of(body, if at.is_2() { " " } else { "" }, at, context)?;
        match trim(&self.avt(terminate, at, context)?) {
            "" | "no" => Ok(()),
            "yes" => {
                Err(at.coded("XTMM9000", format!("the stylesheet stopped with the message: {}", trim(&text))).into())
            }
            other => Err(at.invalid("XTDE0030", "terminate", other, "yes or no").into()),
        }
    }
}
