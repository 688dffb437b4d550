//! The built-in atomic types of XML Schema, and how they derive from each other.

use std::fmt;
use std::ops::RangeInclusive;

use crate::time::MomentKind;

macro_rules! types {
    ($($variant:ident $name:literal: $base:ident,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Type {
            $($variant,)*
        }

        impl Type {
            /// By its local name.
            pub fn named(name: &str) -> Option<Self> {
                let found = match name {
                    $($name => Self::$variant,)*
                    _ => return None,
                };
                (found != Self::Numeric).then_some(found)
            }

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            fn base(self) -> Self {
                match self {
                    $(Self::$variant => Self::$base,)*
                }
            }
        }
    };
}

// `Numeric` is only for the signatures of functions.
types! {
    AnyAtomic "anyAtomicType": AnyAtomic,
    Untyped "untypedAtomic": AnyAtomic,
    String "string": AnyAtomic,
    NormalizedString "normalizedString": String,
    Token "token": NormalizedString,
    Language "language": Token,
    NmToken "NMTOKEN": Token,
    Name "Name": Token,
    NcName "NCName": Name,
    Id "ID": NcName,
    IdRef "IDREF": NcName,
    Entity "ENTITY": NcName,
    AnyUri "anyURI": AnyAtomic,
    Boolean "boolean": AnyAtomic,
    Numeric "numeric": AnyAtomic,
    Float "float": Numeric,
    Double "double": Numeric,
    Decimal "decimal": Numeric,
    Integer "integer": Decimal,
    NonPositiveInteger "nonPositiveInteger": Integer,
    NegativeInteger "negativeInteger": NonPositiveInteger,
    Long "long": Integer,
    Int "int": Long,
    Short "short": Int,
    Byte "byte": Short,
    NonNegativeInteger "nonNegativeInteger": Integer,
    PositiveInteger "positiveInteger": NonNegativeInteger,
    UnsignedLong "unsignedLong": NonNegativeInteger,
    UnsignedInt "unsignedInt": UnsignedLong,
    UnsignedShort "unsignedShort": UnsignedInt,
    UnsignedByte "unsignedByte": UnsignedShort,
    Duration "duration": AnyAtomic,
    YearMonthDuration "yearMonthDuration": Duration,
    DayTimeDuration "dayTimeDuration": Duration,
    DateTime "dateTime": AnyAtomic,
    Date "date": AnyAtomic,
    Time "time": AnyAtomic,
    GYearMonth "gYearMonth": AnyAtomic,
    GYear "gYear": AnyAtomic,
    GMonthDay "gMonthDay": AnyAtomic,
    GDay "gDay": AnyAtomic,
    GMonth "gMonth": AnyAtomic,
    HexBinary "hexBinary": AnyAtomic,
    Base64Binary "base64Binary": AnyAtomic,
    QName "QName": AnyAtomic,
    Notation "NOTATION": AnyAtomic,
}

const MOMENTS: [(Type, MomentKind); 8] = [
    (Type::DateTime, MomentKind::DateTime),
    (Type::Date, MomentKind::Date),
    (Type::Time, MomentKind::Time),
    (Type::GYearMonth, MomentKind::GYearMonth),
    (Type::GYear, MomentKind::GYear),
    (Type::GMonthDay, MomentKind::GMonthDay),
    (Type::GDay, MomentKind::GDay),
    (Type::GMonth, MomentKind::GMonth),
];

impl Type {
    /// Each type also derives from itself.
    pub fn derives_from(mut self, ancestor: Self) -> bool {
        while self != ancestor && self != Self::AnyAtomic {
            self = self.base();
        }
        self == ancestor
    }

    /// Whether nothing can be cast to it.
    pub fn is_abstract(self) -> bool {
        matches!(self, Self::AnyAtomic | Self::Numeric | Self::Notation)
    }

    /// The values of an integer type.
    pub(super) fn range(self) -> Option<RangeInclusive<i128>> {
        Some(match self {
            Self::Integer => i128::MIN..=i128::MAX,
            Self::NonPositiveInteger => i128::MIN..=0,
            Self::NegativeInteger => i128::MIN..=-1,
            Self::Long => i64::MIN.into()..=i64::MAX.into(),
            Self::Int => i32::MIN.into()..=i32::MAX.into(),
            Self::Short => i16::MIN.into()..=i16::MAX.into(),
            Self::Byte => i8::MIN.into()..=i8::MAX.into(),
            Self::NonNegativeInteger => 0..=i128::MAX,
            Self::PositiveInteger => 1..=i128::MAX,
            Self::UnsignedLong => 0..=u64::MAX.into(),
            Self::UnsignedInt => 0..=u32::MAX.into(),
            Self::UnsignedShort => 0..=u16::MAX.into(),
            Self::UnsignedByte => 0..=u8::MAX.into(),
            _ => return None,
        })
    }

    pub(super) fn moment_kind(self) -> Option<MomentKind> {
        MOMENTS.iter().find(|pair| pair.0 == self).map(|pair| pair.1)
    }
}

impl From<MomentKind> for Type {
    fn from(kind: MomentKind) -> Self {
        MOMENTS.iter().find(|pair| pair.1 == kind).map_or(Self::DateTime, |pair| pair.0)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "xs:{}", self.name())
    }
}
