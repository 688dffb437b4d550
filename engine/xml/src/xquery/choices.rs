//! Evaluates `if`, `switch`, `typeswitch` and `try`.

use super::ast::{Branches, Choice, Try};
use crate::atomic::Atomic;
use crate::xpath::ast::{Expr, NodeTest};
use crate::xpath::eval::{Evaluator, Focus, Outcome};
use crate::xpath::{DynamicError, ERRORS_NAMESPACE, EvalError, Sequence};
use crate::{NodeKind, Position};

fn each_case<T>(cases: &[(Vec<T>, Expr)]) -> impl Iterator<Item = (&T, &Expr)> {
    cases.iter().flat_map(|(tests, result)| tests.iter().map(move |test| (test, result)))
}

impl Evaluator<'_> {
    /// The branch to take.
    pub(crate) fn choose<'c>(&mut self, choice: &'c Choice, focus: Focus<'_>) -> Outcome<&'c Expr> {
        match &choice.branches {
            Branches::If(then) if self.holds(&choice.operand, focus)? => return Ok(then),
            Branches::If(_) => {}
            Branches::Values(cases) => {
                let operand = self.eval(&choice.operand, focus)?.atomize(self.fuel)?;
                for (value, result) in each_case(cases) {
                    match (&operand, self.eval(value, focus)?.atomize(self.fuel)?) {
                        (None, None) => return Ok(result),
                        (Some(operand), Some(value)) if operand.same(&value) => return Ok(result),
                        _ => {}
                    }
                }
            }
            Branches::Types(slot, cases) => {
                if !matches!(choice.operand, Expr::Local(own) if own == *slot) {
                    self.eval(&choice.operand, focus).map(|operand| self.bind(*slot, operand))?;
                }
                for (case, result) in each_case(cases) {
                    if case.holds(self.local(*slot), self.fuel)? {
                        return Ok(result);
                    }
                }
            }
        }
        Ok(&choice.otherwise)
    }

    /// A limit has no code, and is never caught.
    pub(crate) fn attempt(&mut self, attempt: &Try, focus: Focus<'_>) -> Outcome {
        let error = match self.eval(&attempt.body, focus) {
            Err(EvalError::Dynamic(error)) => error,
            other => return other,
        };
        let catches = |tests: &[NodeTest]| tests.iter().any(|test| test.admits(NodeKind::Attribute, &error.code));
        let Some((_, handler)) = attempt.catches.iter().find(|(tests, _)| catches(tests)) else {
            return Err(EvalError::Dynamic(error));
        };
        self.describe(*error, attempt.first_slot)?;
        self.eval(handler, focus)
    }

    /// Binds the variables of a `catch`.
    fn describe(&mut self, DynamicError { code, message, value, at }: DynamicError, first_slot: usize) -> Outcome<()> {
        self.fuel.burn_text(256 + message.len() + at.map_or(0, |at| at.offset))?;
        let source = at.zip(self.query.as_ref()).map(|(at, query)| (&query.program.sources[at.module], at.offset));
        let position = source.map(|(source, offset)| Position::of(&source.text, offset));
        let prefix = if &*code.namespace == ERRORS_NAMESPACE { "err" } else { "" };
        let values = [
            Atomic::qname(prefix, code).into(),
            message.into(),
            value.into(),
            source.map(|(source, _)| source.file.clone()).into(),
            position.map(|position| i64::from(position.line)).into(),
            position.map(|position| i64::from(position.column)).into(),
            Sequence::Empty,
        ];
        (first_slot..).zip(values).for_each(|(slot, value)| self.bind(slot, value));
        Ok(())
    }
}
