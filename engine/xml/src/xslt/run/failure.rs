//! Why a transformation has failed, and at which element.

use crate::xpath::EvalError;
use crate::xpath::eval::Outcome;
use crate::xslt::element::Element;
use crate::{BuildError, SourceError};

pub(in crate::xslt) struct Failure {
    pub error: Box<SourceError>,
    pub cause: Cause,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::xslt) enum Cause {
    /// More stack might help.
    Depth,
    /// An operator or a function was given a value that it cannot take.
    Value,
    Other,
}

impl From<SourceError> for Failure {
    fn from(error: SourceError) -> Self {
        Self { error: Box::new(error), cause: Cause::Other }
    }
}

impl Element {
    #[cold]
    pub(super) fn failure(&self, error: EvalError) -> Failure {
        let cause = if matches!(error, EvalError::Dynamic(_)) { Cause::Value } else { Cause::Other };
        Failure { error: Box::new(self.error(error.in_dialect(self.dialect()))), cause }
    }

    #[cold]
    pub(super) fn unbuilt(&self, error: &BuildError) -> Failure {
        match error {
            BuildError::Misplaced(_) => self.coded("XTDE0410", error).into(),
            BuildError::InvalidBinding { .. } => self.coded("XTDE0925", error).into(),
            BuildError::InvalidName(_) if self.is("processing-instruction") => self.coded("XTDE0890", error).into(),
            _ => self.error(error).into(),
        }
    }

    /// Gives an evaluator's error the place of this element.
    #[inline]
    pub(super) fn place<T>(&self, outcome: Outcome<T>) -> Ran<T> {
        outcome.map_err(|error| self.failure(error))
    }
}

pub(super) type Ran<T = ()> = Result<T, Failure>;
