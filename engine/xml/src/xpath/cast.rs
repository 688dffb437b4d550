//! The atomic types of the 2.0 dialect: casts, constructors and `instance of`. A whole decimal belongs to
//! each integer type that could hold it.

use rust_decimal::Decimal;

use super::{
    Dialect, EvalError, Value,
    ast::{ItemType, SequenceType, TypeOperator},
    decimal,
    eval::Outcome,
};
use crate::{
    excerpt,
    name::is_space,
    time::{Duration, Moment, MomentKind, TimeError},
    trim,
};

/// Up to here, a double holds every integer.
pub(super) const MAX_EXACT: f64 = 9_007_199_254_740_991.0;

pub(crate) struct AtomicType(&'static str, Kind);

#[derive(Clone, Copy)]
enum Kind {
    Any,
    String,
    Token,
    Boolean,
    Double,
    Decimal,
    Integer(i128, i128),
    Duration { months: bool, millis: bool },
    Moment(MomentKind),
}

static TYPES: &[AtomicType] = &[
    AtomicType("anyAtomicType", Kind::Any),
    AtomicType("string", Kind::String),
    AtomicType("untypedAtomic", Kind::String),
    AtomicType("anyURI", Kind::Token),
    AtomicType("token", Kind::Token),
    AtomicType("boolean", Kind::Boolean),
    AtomicType("double", Kind::Double),
    AtomicType("float", Kind::Double),
    AtomicType("decimal", Kind::Decimal),
    AtomicType("integer", Kind::Integer(i128::MIN, i128::MAX)),
    AtomicType("long", Kind::Integer(i64::MIN as i128, i64::MAX as i128)),
    AtomicType("int", Kind::Integer(i32::MIN as i128, i32::MAX as i128)),
    AtomicType("short", Kind::Integer(i16::MIN as i128, i16::MAX as i128)),
    AtomicType("byte", Kind::Integer(i8::MIN as i128, i8::MAX as i128)),
    AtomicType("unsignedLong", Kind::Integer(0, u64::MAX as i128)),
    AtomicType("unsignedInt", Kind::Integer(0, u32::MAX as i128)),
    AtomicType("unsignedShort", Kind::Integer(0, u16::MAX as i128)),
    AtomicType("unsignedByte", Kind::Integer(0, u8::MAX as i128)),
    AtomicType("nonNegativeInteger", Kind::Integer(0, i128::MAX)),
    AtomicType("positiveInteger", Kind::Integer(1, i128::MAX)),
    AtomicType("nonPositiveInteger", Kind::Integer(i128::MIN, 0)),
    AtomicType("negativeInteger", Kind::Integer(i128::MIN, -1)),
    AtomicType("duration", Kind::Duration { months: true, millis: true }),
    AtomicType("dayTimeDuration", Kind::Duration { months: false, millis: true }),
    AtomicType("yearMonthDuration", Kind::Duration { months: true, millis: false }),
    AtomicType("dateTime", Kind::Moment(MomentKind::DateTime)),
    AtomicType("date", Kind::Moment(MomentKind::Date)),
    AtomicType("time", Kind::Moment(MomentKind::Time)),
];

impl AtomicType {
    pub(super) fn named(name: &str) -> Option<&'static Self> {
        TYPES.iter().find(|candidate| candidate.0 == name)
    }

    fn holds(&self, item: &Value) -> bool {
        match (self.1, item) {
            (_, Value::Nodes(_)) => false,
            (Kind::Any, _) | (Kind::String | Kind::Token, Value::String(_)) => true,
            (Kind::Boolean, Value::Boolean(_)) | (Kind::Double, Value::Number(_)) => true,
            (Kind::Decimal, Value::Decimal(_)) => true,
            (Kind::Integer(min, max), Value::Decimal(number)) => {
                number.is_integer() && (min..=max).contains(&number.trunc().mantissa())
            }
            (Kind::Duration { months, millis }, Value::Duration(duration)) => {
                (months || duration.months == 0) && (millis || duration.millis == 0)
            }
            (Kind::Moment(kind), Value::Moment(moment)) => moment.kind == kind,
            _ => false,
        }
    }

    fn cast(&self, item: &Value) -> Outcome {
        let invalid = || item.is_not(&format!("an xs:{}", self.0));
        let value = match (self.1, item) {
            (Kind::Any, _) => item.clone().atomize(),
            (Kind::String, _) => item.string().into(),
            (Kind::Token, _) => collapse(&item.string()).into(),
            (Kind::Boolean, _) => boolean(item)?.into(),
            (Kind::Integer(..), _) => Value::Decimal(whole(item)?),
            (Kind::Decimal, _) => Value::Decimal(exact(item, "an xs:decimal")?),
            (Kind::Double, _) => match item.number_in(Dialect::XPath2) {
                number if number.is_nan() && trim(&item.string()) != "NaN" => return Err(invalid()),
                number => number.into(),
            },
            (Kind::Duration { months, millis }, Value::Duration(whole)) => Value::Duration(Duration {
                months: whole.months * i64::from(months),
                millis: whole.millis * i64::from(millis),
            }),
            (Kind::Duration { .. }, _) => Value::Duration(duration(item)?),
            (Kind::Moment(kind), Value::Moment(moment)) if kind == MomentKind::Date || kind == MomentKind::DateTime => {
                Value::Moment(
                    Some(moment).filter(|from| from.kind != MomentKind::Time).ok_or_else(invalid)?.to_kind(kind),
                )
            }
            (Kind::Moment(kind), _) => Value::Moment(moment(item, kind)?.to_kind(kind)),
        };
        if self.holds(&value) { Ok(value) } else { Err(invalid()) }
    }
}

pub(super) fn apply(value: Value, operator: TypeOperator, target: &SequenceType) -> Outcome {
    let count_fits = target.count.contains(&value.count());
    let is_instance = || {
        count_fits
            && value.items().iter().all(|item| match (&target.item, item) {
                (ItemType::Any, _) => true,
                (ItemType::Node(test), Value::Nodes(nodes)) => nodes.iter().all(|node| test.matches(node)),
                (ItemType::Node(_), _) => false,
                (ItemType::Atomic(atomic), _) => atomic.holds(item),
            })
    };
    let cast = || match &target.item {
        ItemType::Atomic(atomic) if value.count() == 1 => atomic.cast(&value),
        _ if count_fits => Ok(Value::EMPTY),
        _ => Err(EvalError::Invalid(format!("a cast takes one item, but was given {}", value.count()))),
    };
    match operator {
        TypeOperator::InstanceOf => Ok(is_instance().into()),
        TypeOperator::TreatAs if is_instance() => Ok(value),
        TypeOperator::TreatAs => Err(value.is_not("the type that `treat as` names")),
        TypeOperator::CastableAs => Ok(cast().is_ok().into()),
        TypeOperator::CastAs => cast(),
    }
}

impl From<TimeError> for EvalError {
    fn from(error: TimeError) -> Self {
        Self::Invalid(error.to_string())
    }
}

pub(super) fn boolean(item: &Value) -> Outcome<bool> {
    match (item, trim(&item.string())) {
        _ if item.is_number() => Ok(item.boolean()),
        (_, "true" | "1") => Ok(true),
        (_, "false" | "0") => Ok(false),
        _ => Err(item.is_not("an xs:boolean")),
    }
}

fn exact(item: &Value, expected: &str) -> Outcome<Decimal> {
    let number = match item {
        Value::Number(_) | Value::Boolean(_) => decimal::from_double(item.number()),
        _ => item.exact(Dialect::XPath2),
    };
    number.ok_or_else(|| match item.string() {
        text if decimal::is_decimal(trim(&text)) => decimal::too_large(&excerpt(&text)),
        _ => item.is_not(expected),
    })
}

/// A number loses its fraction, and text must have none.
fn whole(item: &Value) -> Outcome<Decimal> {
    if !item.is_number() && item.string().contains('.') {
        return Err(item.is_not("an integer"));
    }
    Ok(exact(item, "an integer")?.trunc())
}

pub(super) fn integer(item: &Value) -> Outcome<i64> {
    whole(item)?.mantissa().try_into().map_err(|_| item.is_not("an xs:long"))
}

pub(super) fn duration(item: &Value) -> Outcome<Duration> {
    match item {
        Value::Duration(duration) => Ok(*duration),
        _ => Ok(Duration::parse(&item.string())?),
    }
}

/// A date or time as it is, or text read as `kind`.
pub(super) fn moment(item: &Value, kind: MomentKind) -> Outcome<Moment> {
    match item {
        Value::Moment(moment) => Ok(*moment),
        _ => Ok(Moment::parse(&item.string(), kind)?),
    }
}

/// Reads text as the date, time or duration that it looks like, or else as a double, as which it reads a decimal too.
pub(super) fn infer(item: &Value) -> Value {
    if item.is_number() {
        return item.number().into();
    }
    if !matches!(item, Value::Nodes(_) | Value::String(_)) {
        return item.clone();
    }
    let kinds = [MomentKind::DateTime, MomentKind::Date, MomentKind::Time];
    (kinds.into_iter().find_map(|kind| moment(item, kind).ok()).map(Value::Moment))
        .or_else(|| duration(item).ok().map(Value::Duration))
        .or_else(|| Some(item.number_in(Dialect::XPath2)).filter(|number| !number.is_nan()).map(Value::Number))
        .unwrap_or_else(|| item.clone())
}

/// `text` with single spaces between its words.
pub(super) fn collapse(text: &str) -> String {
    text.split(is_space).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}
