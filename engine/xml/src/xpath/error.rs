//! Why an expression cannot be compiled or evaluated, with the codes that the standards give.

use std::fmt;

use super::{Dialect, Item};
use crate::xquery::ast::Location;
use crate::{QName, atomic};

pub const ERRORS_NAMESPACE: &str = "http://www.w3.org/2005/xqt-errors";

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message} (at character {} of the expression)", .offset + 1)]
pub struct SyntaxError {
    /// How many characters of the expression come before the error.
    pub offset: usize,
    /// From 2.0 on, it starts with the standard's code.
    pub message: String,
}

impl SyntaxError {
    /// XPath 1.0 has no codes, and all its errors count as errors of syntax.
    pub fn code(&self) -> &str {
        let is_code =
            |code: &&str| code.len() == 8 && code.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit());
        self.message.split(": ").next().filter(is_code).unwrap_or("XPST0003")
    }
}

/// What the parser finds wrong.
pub(crate) struct StaticError {
    /// In bytes.
    pub offset: usize,
    /// Such as `XPST0003`.
    pub code: String,
    pub message: String,
}

impl StaticError {
    pub(super) fn in_text(self, text: &str, dialect: Dialect) -> SyntaxError {
        let message = if dialect.is_1() { self.message } else { format!("{}: {}", self.code, self.message) };
        SyntaxError { offset: text[..self.offset].chars().count(), message }
    }
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum EvalError {
    #[error("there is no context node here; start the path with a variable")]
    NoContext,
    #[error("the variable ${0} is not defined")]
    UnknownVariable(QName),
    #[error("the function {0}() is not supported")]
    UnknownFunction(QName),
    #[error("the limit of {0} {1} is exceeded")]
    Limit(usize, &'static str),
    /// A failure that has no code: one of XPath 1.0, or of the host.
    #[error("{0}")]
    Invalid(String),
    /// A value has the wrong type or form, or the expression called `error()`.
    #[error("{0}")]
    Dynamic(Box<DynamicError>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct DynamicError {
    pub code: QName,
    pub message: String,
    /// The third argument of `error()`.
    pub value: Vec<Item>,
    pub(crate) at: Option<Location>,
}

/// A code as users know it: the standard's own go without their namespace.
pub(crate) fn code_name(code: &QName) -> String {
    if &*code.namespace == ERRORS_NAMESPACE { code.local.to_string() } else { code.to_string() }
}

impl fmt::Display for DynamicError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", code_name(&self.code), self.message)
    }
}

impl EvalError {
    /// An error with one of the standard's codes.
    #[cold]
    pub fn new(code: &str, message: impl ToString) -> Self {
        Self::raised(QName::new(ERRORS_NAMESPACE, code), message, Vec::new())
    }

    pub fn raised(code: QName, message: impl ToString, value: Vec<Item>) -> Self {
        Self::Dynamic(Box::new(DynamicError { code, message: message.to_string(), value, at: None }))
    }

    pub fn code(&self) -> Option<QName> {
        match self {
            Self::NoContext => Some(QName::new(ERRORS_NAMESPACE, "XPDY0002")),
            Self::UnknownVariable(_) => Some(QName::new(ERRORS_NAMESPACE, "XPST0008")),
            Self::UnknownFunction(_) => Some(QName::new(ERRORS_NAMESPACE, "XPST0017")),
            Self::Limit(..) | Self::Invalid(_) => None,
            Self::Dynamic(error) => Some(error.code.clone()),
        }
    }

    pub(crate) fn with_code(mut self, code: &str) -> Self {
        if let Self::Dynamic(error) = &mut self {
            error.code = QName::new(ERRORS_NAMESPACE, code);
        }
        self
    }

    /// Says what failed, ahead of the message.
    pub(crate) fn prefixed(mut self, what: impl fmt::Display) -> Self {
        match &mut self {
            Self::Dynamic(error) => error.message = format!("{what}: {}", error.message),
            Self::Invalid(message) => *message = format!("{what}: {message}"),
            _ => {}
        }
        self
    }

    pub(crate) fn about(self, function: &str) -> Self {
        self.prefixed(format_args!("{function}()"))
    }

    /// With a code in its text if the dialect has codes, and otherwise without.
    pub(crate) fn in_dialect(self, dialect: Dialect) -> Self {
        match self {
            Self::Dynamic(error) if dialect.is_1() => Self::Invalid(error.message),
            Self::NoContext if !dialect.is_1() => Self::new("XPDY0002", Self::NoContext),
            other => other,
        }
    }
}

impl From<Box<atomic::Error>> for EvalError {
    fn from(error: Box<atomic::Error>) -> Self {
        Self::new(error.code, error.message)
    }
}
