//! Runs a query: its body, its global variables and the functions that it declares.

use chrono::{DateTime, Utc};

use super::ast::Location;
use super::module::{Body, Function, Global, Program, error_at};
use super::{Input, QueryError};
use crate::xpath::ast::Expr;
use crate::xpath::eval::{Environment, Evaluator, Focus, Fuel, Outcome};
use crate::xpath::types::{ItemType, SequenceType};
use crate::xpath::{Draws, EvalError, Host, Hosted, Item, MemoScope, Sequence};
use crate::{Node, NodeKind, QName, nesting};

/// The work that one evaluation may do, in XPath's units.
const FUEL: usize = 50_000_000;
/// What it may do besides for each node of its input.
const FUEL_PER_NODE: usize = 40;

/// How many calls may be inside each other, and how much stack they may take.
#[derive(Clone, Copy)]
struct Depth {
    calls: usize,
    bytes: usize,
}

/// On the caller's stack. A run that needs more starts again on a stack of its own.
const SHALLOW: Depth = Depth { calls: 200, bytes: 1 << 20 };
const DEEP: Depth = Depth { calls: 10_000, bytes: nesting::DEEP_STACK_BYTES - nesting::STACK_BYTES };
const CALLS: &str = "function calls inside each other";

/// The state of one evaluation.
pub(crate) struct Query<'a> {
    pub(super) program: &'a Program,
    input: &'a Input,
    /// Each is evaluated when it is first read.
    globals: Vec<Option<Sequence>>,
    calls: usize,
    max_depth: Depth,
    stack_start: usize,
    /// Where it has reached a limit.
    stopped_at: Option<Location>,
}

pub(super) fn evaluate(program: &Program, input: &Input, host: &mut dyn Host) -> Result<Vec<Item>, QueryError> {
    let result = match run(program, input, host, SHALLOW) {
        // The host cannot go to another thread.
        Err((EvalError::Limit(_, CALLS), at)) if program.calls().is_empty() => {
            nesting::on_deep_stack(|| run(program, input, &mut Vec::new(), DEEP))
                .unwrap_or_else(|error| Err((EvalError::Invalid(format!("no stack for deep recursion: {error}")), at)))
        }
        result => result,
    };
    result.map_err(|(error, stopped_at)| match error {
        EvalError::Dynamic(error) => {
            error_at(&program.sources, error.at.unwrap_or(stopped_at), Some(error.code), error.message)
        }
        other => error_at(&program.sources, stopped_at, other.code(), other.to_string()),
    })
}

fn run(
    program: &Program,
    input: &Input,
    host: &mut dyn Host,
    max_depth: Depth,
) -> Result<Vec<Item>, (EvalError, Location)> {
    let (fuel, _memo) = (&Fuel::new(FUEL + FUEL_PER_NODE * input.nodes()), MemoScope::for_query());
    let mut host = Supplied { input, host: Hosted { host, fuel }, draws: Draws::default() };
    let mut evaluator = Evaluator::new(&mut host, fuel, program.dialect);
    let (globals, stack_start) = (vec![None; program.globals.len()], nesting::stack_position());
    let query = Query { program, input, globals, calls: 0, max_depth, stack_start, stopped_at: None };
    evaluator.query = Some(Box::new(query));
    let items = evaluator.outermost(&program.body).and_then(|result| {
        // Whoever gets the result is going to read it.
        fuel.burn(result.len())?;
        fuel.burn_reading(&result)?;
        result.into_items(fuel)
    });
    items.map_err(|error| (error, evaluator.query.and_then(|query| query.stopped_at).unwrap_or(program.body.at)))
}

impl Input {
    /// Roughly how many nodes it has.
    fn nodes(&self) -> usize {
        /// However often a node is given, no input counts for more than this.
        const MOST: usize = 8 << 20;
        let items = self.context.iter().chain(self.variables.iter().flat_map(|(_, items)| items));
        let nodes = items.filter_map(Item::as_node).chain(self.documents.iter().map(|(_, node)| node));
        nodes.map(Node::size).sum::<usize>().min(MOST)
    }
}

impl<'a> Evaluator<'a> {
    fn query(&mut self) -> Outcome<&mut Query<'a>> {
        self.query.as_deref_mut().ok_or_else(|| EvalError::Invalid("only a query has a prolog".to_owned()))
    }

    /// Notes where an error has arisen, unless something further inside has.
    #[cold]
    pub(crate) fn locate(&mut self, error: EvalError, at: Location) -> EvalError {
        let mut error = match error {
            EvalError::NoContext => {
                EvalError::new("XPDY0002", "there is no context item here; start the path with a variable")
            }
            other => other,
        };
        match (&mut error, &mut self.query) {
            (EvalError::Dynamic(error), _) => _ = error.at.get_or_insert(at),
            (_, Some(query)) => _ = query.stopped_at.get_or_insert(at),
            _ => {}
        }
        error
    }

    /// Runs something in a new frame, after `fill` has put the arguments in the slots from the given one on.
    fn in_frame<T>(
        &mut self,
        slots: usize,
        fill: impl FnOnce(&mut Self, usize) -> Outcome<()>,
        run: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<T> {
        self.fuel.burn(2 + slots / 4)?;
        let query = self.query()?;
        if query.calls >= query.max_depth.calls
            || query.stack_start.abs_diff(nesting::stack_position()) > query.max_depth.bytes
        {
            return Err(EvalError::Limit(query.calls, CALLS));
        }
        query.calls += 1;
        let (callers, own) = (self.frame, self.locals.len());
        self.locals.resize_with(own + slots, || Sequence::Empty);
        let result = fill(self, own).and_then(|()| {
            self.frame = own;
            run(self)
        });
        self.frame = callers;
        self.locals.truncate(own);
        self.query()?.calls -= 1;
        result
    }

    /// Evaluates what has the query's context item as its focus.
    fn outermost(&mut self, body: &Body) -> Outcome {
        let focus = self.query()?.input.context.as_ref().map_or(Focus::NONE, |item| Focus::on_item(item, 1, 1));
        self.in_frame(body.slots, |_, _| Ok(()), |own| own.eval(&body.expr, focus))
    }

    pub(crate) fn global(&mut self, index: usize) -> Outcome {
        let query = self.query()?;
        if let Some(value) = &query.globals[index] {
            return Ok(value.clone());
        }
        let (global, input) = (&query.program.globals[index], query.input);
        let value = self.initial_value(global, input).map_err(|error| self.locate(error, global.at))?.shared();
        self.query()?.globals[index] = Some(value.clone());
        Ok(value)
    }

    fn initial_value(&mut self, global: &Global, input: &Input) -> Outcome {
        let given = input.variables.iter().find(|(name, _)| global.is_external && *name == global.name);
        let checked = match (given, &global.value, &global.declared) {
            (Some((_, items)), _, None) => Ok(items.clone().into()),
            (Some((_, items)), _, Some(declared)) => {
                declared.convert(items.iter().map(|item| unwrapped(item, declared)).collect(), self.dialect, self.fuel)
            }
            (None, Some(body), None) => return self.outermost(body),
            (None, Some(body), Some(declared)) => declared.check(self.outermost(body)?, self.fuel),
            (None, None, _) => Err(EvalError::new("XPDY0002", "this external variable is given no value")),
        };
        checked.map_err(|error| error.prefixed(format_args!("${}", global.name)))
    }

    pub(super) fn function(&mut self, index: usize) -> Outcome<&'a Function> {
        Ok(&self.query()?.program.functions[index])
    }

    pub(crate) fn call_declared(&mut self, index: usize, arguments: &[Expr], focus: Focus<'_>) -> Outcome {
        let function = self.function(index)?;
        let value = self.inside(function, arguments, focus, |own| own.eval(&function.body.expr, Focus::NONE))?;
        let Some(declared) = &function.result else { return Ok(value) };
        let converted = declared.convert(value, self.dialect, self.fuel);
        converted.map_err(|error| self.locate(function.wrong_result(error), function.body.at))
    }

    pub(super) fn inside<T>(
        &mut self,
        function: &Function,
        arguments: &[Expr],
        focus: Focus<'_>,
        run: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<T> {
        let fill = |own: &mut Self, first: usize| {
            for (slot, (argument, (name, declared))) in (first..).zip(arguments.iter().zip(&function.parameters)) {
                let mut value = own.eval(argument, focus)?;
                if let Some(declared) = declared {
                    value = (declared.convert(value, own.dialect, own.fuel))
                        .map_err(|error| error.prefixed(format_args!("${name} of {}()", function.name)))?;
                }
                own.locals[slot] = value.shared();
            }
            Ok(())
        };
        self.in_frame(function.body.slots, fill, run)
    }
}

/// A document's root element where an element is declared, and otherwise the item.
fn unwrapped(item: &Item, declared: &SequenceType) -> Item {
    match (item, &declared.item) {
        (Item::Node(node), ItemType::Node(test))
            if node.kind() == NodeKind::Document && test.kind == Some(NodeKind::Element) =>
        {
            node.document().root_element().into()
        }
        _ => item.clone(),
    }
}

struct Supplied<'a> {
    input: &'a Input,
    host: Hosted<'a>,
    draws: Draws,
}

impl Environment for Supplied<'_> {
    fn variable(&mut self, name: &QName) -> Outcome {
        Err(EvalError::UnknownVariable(name.clone()))
    }

    fn call(&mut self, name: &QName, arguments: Vec<Sequence>, focus: Focus<'_>) -> Outcome {
        self.host.call(name, arguments, focus)
    }

    fn now(&self) -> Option<DateTime<Utc>> {
        self.input.now
    }

    fn random(&self) -> Option<u128> {
        self.draws.next(self.input.seed)
    }

    fn document(&self, uri: &str) -> Option<Node> {
        self.input.documents.iter().find(|(known, _)| known == uri).map(|(_, node)| node.clone())
    }

    fn document_uri(&self, document: &Node) -> Option<String> {
        self.input.documents.iter().find(|(_, node)| node == document).map(|(uri, _)| uri.clone())
    }

    fn collection(&self, uri: Option<&str>) -> Option<Vec<Node>> {
        self.input
            .collections
            .iter()
            .find(|(known, _)| known == uri.unwrap_or_default())
            .map(|(_, nodes)| nodes.clone())
    }
}
