//! The atomic values of XPath 2.0 and XQuery: their types, text, casts, comparisons and arithmetic.
//!
//! Nothing here knows nodes or sequences. Integers and decimals are exact to 28 digits, strings compare by code point,
//! and the implicit time zone is UTC.

mod arithmetic;
mod cast;
mod compare;
mod key;
mod lexical;
pub(crate) mod number;
mod types;

use std::{borrow::Cow, fmt, sync::Arc};

use rust_decimal::Decimal;

use crate::time::{Duration, Moment};
use crate::{QName, excerpt};
pub use arithmetic::Arithmetic;
pub use compare::Comparison;
pub use key::Key;
pub use lexical::collapse;
pub use number::{parse_decimal, parse_double};
pub use types::Type;

#[derive(Debug, Clone, PartialEq)]
pub enum Atomic {
    Untyped(Arc<str>),
    /// An `xs:string`, or a type derived from it.
    String(Arc<str>, Type),
    AnyUri(Arc<str>),
    Boolean(bool),
    /// An `xs:integer`, or a type derived from it.
    Integer(i64, Type),
    /// Only an integer that an `i64` cannot hold. Its scale is zero.
    BigInteger(Decimal, Type),
    Decimal(Decimal),
    Float(f32),
    Double(f64),
    Duration(Duration, Type),
    Moment(Moment),
    QName(Arc<PrefixedName>),
    Binary(Arc<[u8]>, Type),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PrefixedName {
    /// Empty if there is none.
    pub prefix: Arc<str>,
    pub name: QName,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{code}: {message}")]
pub struct Error {
    /// The standard's, such as `FORG0001`.
    pub code: &'static str,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Box<Error>>;

#[cold]
pub(crate) fn error(code: &'static str, message: impl Into<String>) -> Box<Error> {
    Box::new(Error { code, message: message.into() })
}

impl Atomic {
    pub fn untyped(text: impl Into<Arc<str>>) -> Self {
        Self::Untyped(text.into())
    }

    pub fn any_uri(text: impl Into<Arc<str>>) -> Self {
        Self::AnyUri(text.into())
    }

    pub fn qname(prefix: impl Into<Arc<str>>, name: QName) -> Self {
        PrefixedName { prefix: prefix.into(), name }.into()
    }

    pub fn type_of(&self) -> Type {
        match self {
            Self::String(_, of)
            | Self::Integer(_, of)
            | Self::BigInteger(_, of)
            | Self::Duration(_, of)
            | Self::Binary(_, of) => *of,
            Self::Untyped(_) => Type::Untyped,
            Self::AnyUri(_) => Type::AnyUri,
            Self::Boolean(_) => Type::Boolean,
            Self::Decimal(_) => Type::Decimal,
            Self::Float(_) => Type::Float,
            Self::Double(_) => Type::Double,
            Self::Moment(moment) => moment.kind.into(),
            Self::QName(_) => Type::QName,
        }
    }

    /// As `instance of`.
    pub fn is(&self, of: Type) -> bool {
        self.type_of().derives_from(of)
    }

    pub fn is_numeric(&self) -> bool {
        matches!(self, Self::Integer(..) | Self::BigInteger(..) | Self::Decimal(_) | Self::Float(_) | Self::Double(_))
    }

    pub fn is_nan(&self) -> bool {
        matches!(self, Self::Double(number) if number.is_nan())
            || matches!(self, Self::Float(number) if number.is_nan())
    }

    /// The text of an untyped value, a string or a URI.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Untyped(text) | Self::String(text, _) | Self::AnyUri(text) => Some(text),
            _ => None,
        }
    }

    /// Its canonical form.
    pub fn text(&self) -> Cow<'_, str> {
        self.as_str().map_or_else(|| self.to_string().into(), Cow::Borrowed)
    }

    /// The double that is nearest to a number of any type.
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Integer(number, _) => Some(*number as f64),
            Self::BigInteger(number, _) | Self::Decimal(number) => Some(number::to_double(*number)),
            Self::Float(number) => Some((*number).into()),
            Self::Double(number) => Some(*number),
            _ => None,
        }
    }

    /// The float that is nearest to a number of any type.
    fn as_f32(&self) -> Option<f32> {
        self.as_f64().map(|number| number as f32)
    }

    pub fn as_i64(&self) -> Option<i64> {
        if let Self::Integer(number, _) = self { Some(*number) } else { None }
    }

    /// The value of an integer or a decimal.
    pub fn as_decimal(&self) -> Option<Decimal> {
        match self {
            Self::Integer(number, _) => Some((*number).into()),
            Self::BigInteger(number, _) | Self::Decimal(number) => Some(*number),
            _ => None,
        }
    }

    /// What `number()` gives.
    pub fn number(&self) -> f64 {
        match self {
            Self::Untyped(text) | Self::String(text, _) => parse_double(text),
            Self::Boolean(boolean) => Some(f64::from(*boolean)),
            _ => self.as_f64(),
        }
        .unwrap_or(f64::NAN)
    }

    pub fn effective_boolean(&self) -> Result<bool> {
        match self {
            Self::Boolean(boolean) => Ok(*boolean),
            _ if let Some(text) = self.as_str() => Ok(!text.is_empty()),
            _ if let Some(number) = self.as_f64() => Ok(number != 0.0 && !number.is_nan()),
            _ => Err(error("FORG0006", format!("{} is neither true nor false", self.described()))),
        }
    }

    /// The work that reading it costs.
    pub fn weight(&self) -> usize {
        1 + match self {
            Self::Binary(bytes, _) => bytes.len() / 8,
            Self::QName(name) => (name.prefix.len() + name.name.local.len() + name.name.namespace.len()) / 16,
            _ => self.as_str().map_or(0, |text| text.len() / 16),
        }
    }

    /// For a message, such as ``the xs:int `5` ``.
    pub fn described(&self) -> String {
        format!("the {} `{}`", self.type_of(), excerpt(self))
    }
}

impl fmt::Display for PrefixedName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.prefix, if self.prefix.is_empty() { "" } else { ":" }, self.name.local)
    }
}

macro_rules! conversions {
    ($($from:ty: |$value:ident| $into:expr;)*) => {$(
        impl From<$from> for Atomic {
            fn from($value: $from) -> Self {
                $into
            }
        }
    )*};
}

conversions! {
    bool: |boolean| Self::Boolean(boolean);
    i64: |number| Self::Integer(number, Type::Integer);
    usize: |count| Self::Integer(count as i64, Type::Integer);
    f32: |number| Self::Float(number);
    f64: |number| Self::Double(number);
    Decimal: |number| Self::Decimal(number);
    &str: |text| Self::String(text.into(), Type::String);
    String: |text| Self::String(text.into(), Type::String);
    Cow<'_, str>: |text| Self::String(text.into(), Type::String);
    Arc<str>: |text| Self::String(text, Type::String);
    Moment: |moment| Self::Moment(moment);
    PrefixedName: |name| Self::QName(Arc::new(name));
}

const _: () = assert!(size_of::<Atomic>() <= 24);
