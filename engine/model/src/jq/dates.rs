//! jq's functions of time. A time is a number of seconds since 1970, or an array as `gmtime` gives it, always in UTC.
//!
//! Where jq drops a zone or a fraction of a second, or reads a year of two digits as it stands, these do not.

use bigdecimal::RoundingMode;
use jaq_core::{
    Error, RunPtr, ValR, ValT as _,
    native::{Filter, bome, unary, v},
    ops::Math,
};
use jaq_json::{Num, Val};
use jaq_std::ValT as _;
use jiff::{
    SignedDuration,
    civil::{Date, DateTime},
    fmt::strtime::{BrokenDownTime, Config, PosixCustom},
    tz::{Offset, TimeZone},
};

use super::{Metered, datum::Datum, meter};
use crate::{
    excerpt,
    time::instant::{self, EPOCH},
    value::number,
};

/// What one call costs, besides the length of its texts.
const CALL: usize = 20;

pub fn natives() -> [Filter<RunPtr<Metered>>; 6] {
    [
        ("gmtime", v(0), |cv| bome(of_number(&cv.1).and_then(broken_down))),
        ("mktime", v(0), |cv| bome(of_array(&cv.1).and_then(|time| seconds(time.duration_since(EPOCH))))),
        ("todateiso8601", v(0), |cv| bome(of_either(&cv.1).map(|time| Datum::from(format!("{time}Z"))))),
        ("fromdateiso8601", v(0), |cv| bome(from_date(&cv.1))),
        ("strftime", v(1), |cv| unary(cv, strftime)),
        ("strptime", v(1), |cv| unary(cv, strptime)),
    ]
}

fn text(datum: &Datum) -> ValR<String, Datum> {
    let bytes = datum.try_as_utf8_bytes()?;
    meter::charge(bytes.len().saturating_mul(4).saturating_add(CALL));
    Ok(String::from_utf8_lossy(bytes).into_owned())
}

fn from_date(input: &Datum) -> ValR<Datum> {
    seconds(instant::read(&text(input)?).map_err(Error::str)?)
}

/// Written out first, so that a fraction keeps its decimal digits.
fn seconds(span: SignedDuration) -> ValR<Datum> {
    let (sign, span) = (if span.is_negative() { "-" } else { "" }, span.unsigned_abs());
    let digits = format!("{sign}{}.{:09}", span.as_secs(), span.subsec_nanos());
    Datum::from_num(digits.trim_end_matches('0').trim_end_matches('.'))
}

/// To the nanosecond. A binary number would round the last moment of a day up to the next day.
fn span_of(seconds: &Val) -> Option<SignedDuration> {
    let Val::Num(seconds) = seconds else { return None };
    meter::calculation(seconds, seconds);
    let whole = |number: &Num| number::whole(&number::round(number, RoundingMode::Down).ok()?);
    let fraction = number::remainder(seconds, &Num::Int(1)).ok()?;
    let nanos = whole(&number::calculate(&fraction, Math::Mul, &Num::Int(1_000_000_000)).ok()?)?;
    Some(SignedDuration::new(whole(seconds)? as i64, nanos as i32))
}

fn of_number(input: &Datum) -> ValR<DateTime, Datum> {
    meter::charge(CALL);
    input.as_f64().ok_or_else(|| Error::typ(input.clone(), "seconds since 1970"))?;
    span_of(&input.json).and_then(|span| EPOCH.checked_add(span).ok()).ok_or_else(|| {
        let input = excerpt(input);
        Error::str(format_args!("{input} is too far from 1970 to be seconds; divide milliseconds by 1000"))
    })
}

/// As in C, a field that is out of its range carries over, so the 32nd of January is the 1st of February.
fn of_array(input: &Datum) -> ValR<DateTime, Datum> {
    meter::charge(CALL);
    let time = || {
        let Val::Arr(items) = &input.json else { return None };
        let field =
            |index: usize| items.get(index).map_or(Some(0.0), |item| item.as_f64()).filter(|field| field.is_finite());
        let whole = |index| field(index).map(f64::trunc);
        let months = items.first().and(whole(0))? * 12.0 + whole(1)?;
        let first = Date::new(months.div_euclid(12.0) as i16, months.rem_euclid(12.0) as i8 + 1, 1).ok()?;
        let clock = ((whole(2)? - 1.0) * 24.0 + whole(3)?) * 3600.0 + whole(4)? * 60.0;
        let seconds = items.get(5).map_or(Some(SignedDuration::ZERO), span_of)?;
        DateTime::from(first).checked_add(SignedDuration::from_secs(clock as i64).checked_add(seconds)?).ok()
    };
    time().ok_or_else(|| Error::str(format_args!("expected a time as gmtime gives it, found {}", excerpt(input))))
}

fn of_either(input: &Datum) -> ValR<DateTime, Datum> {
    if matches!(input.json, Val::Arr(_)) { of_array(input) } else { of_number(input) }
}

fn fields(time: DateTime) -> ValR<[Datum; 8], Datum> {
    let whole = |number: i16| Datum::from(isize::from(number));
    Ok([
        whole(time.year()),
        whole(i16::from(time.month()) - 1),
        whole(time.day().into()),
        whole(time.hour().into()),
        whole(time.minute().into()),
        seconds(SignedDuration::new(time.second().into(), time.subsec_nanosecond()))?,
        whole(time.weekday().to_sunday_zero_offset().into()),
        whole(time.day_of_year() - 1),
    ])
}

fn broken_down(time: DateTime) -> ValR<Datum> {
    Ok(fields(time)?.into_iter().collect())
}

fn strptime(input: Datum, format: Datum) -> ValR<Datum> {
    let read = instant::read_as(&text(&input)?, &text(&format)?).map_err(Error::str)?;
    let mut fields = fields(EPOCH.checked_add(read.since_epoch).map_err(Error::str)?)?;
    if !read.has_date {
        // These are jq's marks for a date that is not known.
        for (index, mark) in [(0, 1900_isize), (1, 0), (2, 0), (6, 8), (7, 367)] {
            fields[index] = Datum::from(mark);
        }
    }
    Ok(fields.into_iter().collect())
}

fn strftime(input: Datum, format: Datum) -> ValR<Datum> {
    let (time, format) = (of_either(&input)?, text(&format)?);
    // A field may be padded to 255 characters.
    meter::charge(format.len().saturating_mul(16));
    // The last day of 9999, which often stands for "never", is too late for `jiff` to give it a zone.
    let mut parts = time.to_zoned(TimeZone::UTC).map_or_else(|_| time.into(), |zoned| BrokenDownTime::from(&zoned));
    parts.set_offset(Some(Offset::UTC));
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    parts.to_string_with_config(&config, format).map(Datum::from).map_err(Error::str)
}

#[cfg(test)]
mod tests {
    use jaq_json::Val;

    use crate::{Timestamp, jq::Program};

    fn run(source: &str) -> String {
        let result = Program::compile(source).unwrap().run(&Val::Null, &[], Timestamp::from_millis(0));
        result.map_or_else(|error| error.to_string(), |value| value.json().unwrap().to_string())
    }

    #[test]
    fn results_are_those_of_jq() {
        for (source, expected) in [
            ("1700000000 | gmtime", "[2023,10,14,22,13,20,2,317]"),
            ("[2024] | mktime", "1703980800"),
            ("[2024, -1, 1.7, 0, -1, 0] | mktime", "1701388740"),
            ("[2024, 1] | todate", r#""2024-01-31T00:00:00Z""#),
            (r#"[2024, 14, 40, 25, 61, 61] | strftime("%F %T %j %a")"#, r#""2025-04-10 02:02:01 100 Thu""#),
            (r#"0 | strftime("%c|%x|%r|%z|%e|%s")"#, r#""Thu Jan  1 00:00:00 1970|01/01/70|12:00:00 AM|+0000| 1|0""#),
            (r#""10:30" | strptime("%H:%M")"#, "[1900,0,0,10,30,0,8,367]"),
            (r#""1700000000" | strptime("%s")"#, "[2023,10,14,22,13,20,2,317]"),
            (r#""3 march 27  1:05 pm" | strptime("%d %b %y %I:%M %p")"#, "[2027,2,3,13,5,0,3,61]"),
            (r#""20270103" | strptime("%Y%m%d")"#, "[2027,0,3,0,0,0,0,2]"),
            (r#""2027 060" | strptime("%Y %j")"#, "[2027,2,1,0,0,0,1,59]"),
            (r#""9999-12-31" | strptime("%F") | mktime | strftime("%d.%m.%Y")"#, r#""31.12.9999""#),
        ] {
            assert_eq!(run(source), expected, "{source}");
        }
    }

    #[test]
    fn no_zone_or_fraction_is_dropped() {
        for (source, expected) in [
            (r#""2027-01-01 00:30+01:00" | strptime("%F %R%z")"#, "[2026,11,31,23,30,0,4,364]"),
            (r#""2027-07-01 12 Europe/Vienna" | strptime("%F %H %Z") | .[3]"#, "10"),
            (r#""2027-07-01 12 CST (+0800)" | strptime("%F %H %Z (%z)") | .[3]"#, "4"),
            (r#"["17:06 PM", "05:06 PM", "00:06 AM"] | map(strptime("%H:%M %p") | .[3])"#, "[17,17,0]"),
            (r#""2027-03" | strptime("%Y-%m") | todate"#, r#""2027-03-01T00:00:00Z""#),
            (r#""2023-11-14 23:13:20.123+01" | fromdate"#, "1700000000.123"),
            ("1700000000.123 | gmtime | mktime | todate", r#""2023-11-14T22:13:20.123Z""#),
            (r#""9999-12-31 23:59:59.9999999" | fromdate | todate"#, r#""9999-12-31T23:59:59.9999999Z""#),
            (r#""2031-06-10T23:59:59.999999999Z" | fromdate | gmtime | todate"#, r#""2031-06-10T23:59:59.999999999Z""#),
            ("-1.5 | todate", r#""1969-12-31T23:59:58.5Z""#),
        ] {
            assert_eq!(run(source), expected, "{source}");
        }
    }

    #[test]
    fn what_would_be_misread_is_refused() {
        for (source, cause) in [
            (r#""03.01.27" | strptime("%d.%m.%Y")"#, "for two, use %y"),
            (r#""27-01-03" | strptime("%F")"#, "for two, use %y"),
            (r#""2027-01-03 +0100" | strptime("%F")"#, "is left over"),
            (r#""2027-02-31" | strptime("%F")"#, "day"),
            (r#""17:06 AM" | strptime("%H:%M %p")"#, "the hour 17 contradicts"),
            (r#""PM 00:30:00" | strptime("%p %T")"#, "the hour 0 contradicts"),
            (r#""2027-01-03 IST" | strptime("%F %Z")"#, "IANA time zone"),
            ("1700000000000 | todate", "divide milliseconds by 1000"),
            ("[1e300, 0, 1] | mktime", "as gmtime gives it"),
            ("[2027, 0, 1e300, 0, 0, 9e18] | mktime", "as gmtime gives it"),
            ("-9223372036854775808.9 | todate", "divide milliseconds by 1000"),
            (r#""2027-01-03 09:30 +01:00 P.M." | fromdate"#, "expected a time"),
        ] {
            assert!(run(source).contains(cause), "{}", run(source));
        }
    }
}
