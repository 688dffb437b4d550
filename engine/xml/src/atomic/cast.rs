//! Casts between the atomic types, and the conversions that a function's argument goes through.

use rust_decimal::Decimal;

use super::lexical::invalid;
use super::{Atomic, Error, Result, Type, error, number};
use crate::time::MomentKind;

impl Atomic {
    pub fn cast(&self, target: Type) -> Result<Self> {
        match (self, target) {
            _ if self.type_of() == target => Ok(self.clone()),
            (Self::Untyped(text) | Self::String(text, _) | Self::AnyUri(text), Type::String) => Ok(text.clone().into()),
            (Self::String(text, _) | Self::AnyUri(text), Type::Untyped) => Ok(Self::Untyped(text.clone())),
            (Self::Untyped(text) | Self::String(text, _), _) => Self::parse(text, target),
            _ if target == Type::Untyped || target.derives_from(Type::String) => Self::parse(&self.text(), target),
            (Self::Boolean(boolean), _) if target.derives_from(Type::Numeric) => {
                Self::from(i64::from(*boolean)).cast(target)
            }
            (_, Type::Boolean) if self.is_numeric() => self.effective_boolean().map(Self::Boolean),
            (_, Type::Double) if let Some(number) = self.as_f64() => Ok(number.into()),
            (_, Type::Float) if let Some(number) = self.as_f32() => Ok(number.into()),
            (_, Type::Decimal) if self.is_numeric() => self.to_decimal("FOCA0001").map(Self::Decimal),
            (Self::Integer(..), _) if target.range().is_some() => self.restricted(target),
            _ if self.is_numeric() && target.range().is_some() => self.to_integer("FOCA0003")?.restricted(target),
            (Self::Duration(length, _), Type::Duration) => Ok(Self::Duration(*length, target)),
            (Self::Duration(length, _), Type::YearMonthDuration) => Ok(Self::Duration(length.only_months(), target)),
            (Self::Duration(length, _), Type::DayTimeDuration) => Ok(Self::Duration(length.without_months(), target)),
            (Self::Moment(moment), _)
                if let Some(kind) = target.moment_kind()
                    && (moment.kind == MomentKind::DateTime
                        || (moment.kind == MomentKind::Date && kind != MomentKind::Time)) =>
            {
                Ok(moment.to_kind(kind).into())
            }
            (Self::Binary(bytes, _), Type::HexBinary | Type::Base64Binary) => Ok(Self::Binary(bytes.clone(), target)),
            _ => Err(error("XPTY0004", format!("{} cannot be cast to {target}", self.described()))),
        }
    }

    /// Makes it fit a parameter's type: an untyped value is cast, and a number or a URI is promoted.
    pub fn convert(self, target: Type) -> Result<Self> {
        match (&self, target) {
            _ if self.is(target) => Ok(self),
            (Self::Untyped(_), _) | (Self::AnyUri(_), Type::String) => self.cast(target),
            (Self::Float(_), Type::Double) => self.cast(target),
            (_, Type::Float | Type::Double) if self.is(Type::Decimal) => self.cast(target),
            _ => Err(self.is_not(target)),
        }
    }

    pub(crate) fn is_not(&self, expected: Type) -> Box<Error> {
        let expected = if expected == Type::Numeric { "a number".to_owned() } else { format!("an {expected}") };
        error("XPTY0004", format!("expected {expected} but found {}", self.described()))
    }

    /// A float or a double gives its shortest digits.
    fn to_decimal(&self, overflow: &'static str) -> Result<Decimal> {
        let number = match self {
            _ if let Some(number) = self.as_decimal() => Some(number),
            _ if !self.number().is_finite() => {
                return Err(error("FOCA0002", format!("{self} cannot be a decimal or an integer")));
            }
            Self::Float(number) => number::parse_decimal(&number.to_string()),
            _ => number::from_double(self.number()),
        };
        number.ok_or_else(|| number::too_large(overflow, &self.text()))
    }

    pub(super) fn to_integer(&self, overflow: &'static str) -> Result<Self> {
        match self {
            Self::Float(_) | Self::Double(_) if self.number().is_finite() => {
                let whole = Decimal::try_from_i128_with_scale(self.number() as i128, 0);
                whole.map(Self::integer).map_err(|_| number::too_large(overflow, &self.text()))
            }
            _ => self.to_decimal(overflow).map(Self::integer),
        }
    }

    /// An integer as one of the integer types, if that has room for it.
    pub(super) fn restricted(&self, target: Type) -> Result<Self> {
        let fits = |number| target.range().is_some_and(|range| range.contains(&number));
        match *self {
            Self::Integer(number, _) if fits(number.into()) => Ok(Self::Integer(number, target)),
            Self::BigInteger(number, _) if fits(number.mantissa()) => Ok(Self::BigInteger(number, target)),
            _ => Err(invalid(&self.text(), target)),
        }
    }
}
