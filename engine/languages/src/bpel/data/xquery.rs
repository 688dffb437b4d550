//! An expression or query in XQuery, as it runs.

use std::sync::Arc;

use baton_model::{Fault, StandardFault};
use baton_xml::{
    Node, Position, QName,
    xpath::{Host, Item, Value as Outcome},
    xquery::{Input, QueryError, XQuery},
};

use super::function::Execution;

pub struct Inline {
    pub query: XQuery,
    pub start: Start,
}

/// Where the text of a query begins.
pub struct Start {
    pub file: Arc<str>,
    pub position: Position,
}

impl Start {
    /// The error with its place in the file, and not in the query.
    pub fn placed(&self, error: QueryError) -> QueryError {
        let (start, Position { line, column }) = (self.position, error.position);
        let position = match line {
            _ if error.file != self.file => error.position,
            1 => Position { line: start.line, column: start.column + column - 1 },
            _ => Position { line: start.line + line - 1, column },
        };
        QueryError { position, ..error }
    }
}

impl Inline {
    /// A variable that has a fault for its value raises that only if the query reads it.
    pub fn evaluate(
        &self,
        context: Option<&Node>,
        values: Vec<(&QName, Result<Outcome, Fault>)>,
        execution: Option<&Execution>,
        host: &mut dyn Host,
    ) -> Result<Outcome, Fault> {
        let (mut variables, mut faults) = (Vec::new(), Vec::new());
        for (name, value) in values {
            match value {
                Ok(value) => variables.push((name.clone(), value.into())),
                Err(fault) => faults.push((format!("${name}: "), fault)),
            }
        }
        let input = Input {
            context: context.cloned().map(Item::Node),
            variables,
            now: execution.map(|it| it.now),
            seed: execution.map(Execution::unique),
            ..Input::default()
        };
        let items = self.query.evaluate_with(&input, host).map_err(|error| {
            let unread = faults.into_iter().find(|(prefix, _)| error.message.starts_with(prefix));
            unread.map_or_else(|| failure(self.start.placed(error)), |(_, fault)| fault)
        })?;
        items.into_iter().map(rooted).collect::<Result<Vec<_>, _>>().map(Outcome::from)
    }
}

/// An element that the query has made gets a document, as every other has.
pub fn rooted(item: Item) -> Result<Item, Fault> {
    match item {
        Item::Node(node) if node.is_element() && node.parent().is_none() => {
            node.into_document().map(|document| document.root_element().into()).map_err(failure)
        }
        other => Ok(other),
    }
}

fn failure(error: impl ToString) -> Fault {
    Fault::standard(StandardFault::SubLanguageExecutionFault, error.to_string())
}
