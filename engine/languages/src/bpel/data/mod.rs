//! WS-BPEL's data at run time: how variables are held, read by XPath and changed by `copy`.
//!
//! A variable of a simple type is a JSON string. Any other is an XML document; see `soap::shape` for its root.

pub mod copy;
pub mod datum;
pub mod endpoint;
pub mod expression;
pub mod function;
pub mod growth;
pub mod header;
pub mod key;
pub mod lvalue;
pub mod transform;
pub mod xquery;

use std::{cell::OnceCell, mem};

use baton_model::{
    Fault, StandardFault, Value,
    process::{Changes, Env, VariableId},
};
use baton_xml::Edit;
use function::Execution;

/// The standard's anonymous message variable, which lives only in a [`Draft`].
pub const ANONYMOUS: VariableId = VariableId(u32::MAX);

/// The variables as an activity sees them while it changes them. Nothing is kept unless all of it succeeds.
#[derive(Default)]
pub struct Draft<'a> {
    /// Absent for the query of an alias, which reads a message alone.
    env: Option<&'a dyn Env>,
    changes: Changes,
    execution: OnceCell<Execution>,
}

impl<'a> Draft<'a> {
    pub fn new(env: &'a dyn Env) -> Self {
        Self { env: Some(env), ..Self::default() }
    }

    pub fn execution(&self) -> Option<&Execution> {
        self.env.map(|env| self.execution.get_or_init(|| Execution::new(env)))
    }

    pub fn get(&self, id: VariableId) -> Option<Value> {
        let changed = self.changes.iter().find(|(changed, _)| *changed == id);
        changed.map(|(_, value)| value.clone()).or_else(|| self.env.filter(|_| id != ANONYMOUS)?.variable(id))
    }

    pub fn set(&mut self, id: VariableId, value: Value) {
        match self.changes.iter_mut().find(|(changed, _)| *changed == id) {
            Some((_, earlier)) => *earlier = value,
            None => self.changes.push((id, value)),
        }
    }

    /// Changes one node of a variable that is set. No node of it should be held meanwhile, or all of it is copied.
    pub fn edit(&mut self, id: VariableId, edit: Edit) -> Result<(), Fault> {
        let own = self.changes.iter_mut().find(|(changed, _)| *changed == id);
        let value = own.map(|(_, value)| mem::replace(value, Value::null())).or_else(|| self.get(id));
        self.set(id, value.unwrap_or_else(Value::null).edited(edit).map_err(unusable)?);
        Ok(())
    }

    pub fn has_changed(&self, id: VariableId) -> bool {
        self.changes.iter().any(|(changed, _)| *changed == id)
    }

    pub fn into_changes(self) -> Changes {
        self.changes
    }
}

/// A limit was passed, or an operator stored something that is not XML. The standard has no fault for either.
pub fn unusable(error: impl ToString) -> Fault {
    Fault::expression_failed(error.to_string())
}

pub fn fail<T>(fault: StandardFault, message: impl Into<String>) -> Result<T, Fault> {
    Err(Fault::standard(fault, message))
}
