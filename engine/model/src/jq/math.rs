//! The functions on numbers that must keep decimal digits. The others, such as `sqrt` and `log`, are jaq's and binary.

use bigdecimal::RoundingMode;
use jaq_core::{
    Cv, Error, RunPtr, ValR, ValXs,
    native::{Filter, bome, v},
};
use jaq_json::{Num, Val};

use super::{Metered, datum::Datum, meter};
use crate::value::number::{self, MAX_DIGITS, Undefined};

pub fn natives() -> [Filter<RunPtr<Metered>>; 15] {
    [
        ("floor", v(0), |cv| round(&cv.1, RoundingMode::Floor)),
        ("ceil", v(0), |cv| round(&cv.1, RoundingMode::Ceiling)),
        ("trunc", v(0), |cv| round(&cv.1, RoundingMode::Down)),
        ("round", v(0), |cv| round(&cv.1, RoundingMode::HalfUp)),
        ("rint", v(0), |cv| round(&cv.1, RoundingMode::HalfEven)),
        ("nearbyint", v(0), |cv| round(&cv.1, RoundingMode::HalfEven)),
        ("pow", v(2), |cv| bome(binary(cv, power))),
        ("fmod", v(2), |cv| bome(binary(cv, number::remainder))),
        ("tonumber", v(0), |cv| bome(to_number(cv.1))),
        ("nan", v(0), |_| bome(Ok(f64::NAN.into()))),
        ("infinite", v(0), |_| bome(Ok(f64::INFINITY.into()))),
        ("isnan", v(0), |cv| holds(&cv.1, number::is_nan)),
        ("isinfinite", v(0), |cv| holds(&cv.1, |x| !number::is_finite(x) && !number::is_nan(x))),
        ("isnormal", v(0), |cv| holds(&cv.1, |x| number::float(x).is_normal())),
        ("lgamma_r", v(0), |cv| {
            let parts = operand(&cv.1).map(|x| libm::lgamma_r(number::float(x)));
            bome(parts.map(|(size, sign)| [size, f64::from(sign)].into_iter().map(Datum::from).collect()))
        }),
    ]
}

fn operand(datum: &Datum) -> ValR<&Num, Datum> {
    let Val::Num(number) = &datum.json else { return Err(Error::typ(datum.clone(), "number")) };
    meter::calculation(number, number);
    Ok(number)
}

fn result(outcome: Result<Num, Undefined>) -> ValR<Datum> {
    outcome.map(|number| Datum::measured(Val::Num(number))).map_err(Error::str)
}

fn holds<'a>(input: &Datum, test: fn(&Num) -> bool) -> ValXs<'a, Datum> {
    meter::touch(&input.json);
    bome(Ok(matches!(&input.json, Val::Num(number) if test(number)).into()))
}

fn round<'a>(input: &Datum, mode: RoundingMode) -> ValXs<'a, Datum> {
    bome(operand(input).and_then(|number| result(number::round(number, mode))))
}

fn binary(mut cv: Cv<'_, Metered>, function: fn(&Num, &Num) -> Result<Num, Undefined>) -> ValR<Datum> {
    let (right, left) = (cv.0.pop_var(), cv.0.pop_var());
    result(function(operand(&left)?, operand(&right)?))
}

/// Decimal if the exponent is whole.
fn power(base: &Num, exponent: &Num) -> Result<Num, Undefined> {
    let whole = number::whole(exponent);
    meter::charge(1000 * (1 + whole.and_then(|whole| whole.unsigned_abs().checked_ilog2()).unwrap_or(0) as usize));
    if number::compare(base, &Num::Int(0)).is_eq() && number::float(exponent) < 0.0 {
        return Err(Undefined::DivisionByZero);
    }
    let decimal = whole.and_then(|exponent| number::power(base, exponent));
    Ok(decimal.unwrap_or_else(|| number::from_float(libm::pow(number::float(base), number::float(exponent)))))
}

/// Spaces around the number are skipped. Unlike in jq, `"nan"` and `"infinity"` are not numbers.
fn to_number(input: Datum) -> ValR<Datum> {
    let parsed = match &input.json {
        Val::Num(_) => return Ok(input),
        Val::TStr(text) | Val::BStr(text) => {
            meter::scan_bytes(text.len());
            std::str::from_utf8(text.trim_ascii())
                .ok()
                .filter(|text| text.len() <= 2 * MAX_DIGITS)
                .and_then(number::parse)
        }
        _ => None,
    };
    parsed
        .map(|number| Datum::measured(Val::Num(number)))
        .ok_or_else(|| Error::str(format_args!("cannot parse {input} as a number")))
}
