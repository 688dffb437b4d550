//! The functions that an expression can call: jaq's, less those that never end or that reach outside the instance.

use std::{collections::BTreeMap, sync::LazyLock};

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use jaq_core::{
    Error, RunPtr, ValR, ValT,
    load::{self, parse::Def},
    native::{self, Fun, bome, unary, v},
};
use jaq_json::Val;
use jaq_std::ValT as _;

use super::{
    Metered, comparison,
    datum::{Datum, type_name},
    math, meter, regex,
    rewrite::{Author, rewrite},
    syntax::{Term, each_child},
    update,
};
use crate::Value;

/// Why a function that jq has cannot be called here.
pub fn refusal(name: &str, arity: usize) -> Option<&'static str> {
    match (name, arity) {
        ("repeat" | "while" | "until", _) | ("recurse", 1..) => {
            Some("it may never end; use reduce, range or `..`, or a <while> activity")
        }
        ("env" | "input" | "inputs" | "input_filename" | "input_line_number", _) => {
            Some("an expression reads only its process's variables")
        }
        ("halt" | "halt_error", _) => Some("use error(...), <throw> or <exit>"),
        ("debug" | "debug_empty" | "stderr" | "stderr_empty", _) => Some("use the <log> activity"),
        ("localtime" | "strflocaltime", _) => Some("nodes may be in different time zones; use gmtime or strftime"),
        ("builtins" | "modulemeta" | "get_search_list" | "get_jq_origin" | "get_prog_origin", _) => {
            Some("it describes an installation of jq")
        }
        ("jn" | "yn", _) => Some("its running time has no bound"),
        _ => None,
    }
}

static OWN: LazyLock<Vec<Def<&'static str>>> =
    LazyLock::new(|| load::parse(include_str!("library.jq"), |parser| parser.defs()).unwrap_or_default());

fn is_own(name: &str, arity: usize) -> bool {
    OWN.iter().any(|def| def.name == name && def.args.len() == arity)
}

/// The functions written in jq, each after those it calls. Ours, in jq or in Rust, replace jaq's of the same name.
pub static DEFINITIONS: LazyLock<Vec<Def<&'static str>>> = LazyLock::new(|| {
    let signature = |def: &Def<&'static str>| (def.name, def.args.len());
    let all = jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs()).chain(OWN.iter().cloned());
    let mut unplaced: Unplaced = all.map(|def| (signature(&def), def)).collect();
    natives().for_each(|(name, arguments, _)| _ = unplaced.remove(&(name, arguments.len())));
    let mut placed = Vec::new();
    while let Some((_, def)) = unplaced.pop_first() {
        place(def, &mut unplaced, &mut placed);
    }
    placed
});

type Unplaced = BTreeMap<(&'static str, usize), Def<&'static str>>;

fn place(mut def: Def<&'static str>, unplaced: &mut Unplaced, placed: &mut Vec<Def<&'static str>>) {
    fn place_callees(term: &mut Term<'static>, unplaced: &mut Unplaced, placed: &mut Vec<Def<&'static str>>) {
        if let Term::Call(name, arguments) = term
            && let Some(callee) = unplaced.remove(&(*name, arguments.len()))
        {
            place(callee, unplaced, placed);
        }
        each_child(term, &mut |child| place_callees(child, unplaced, placed));
    }
    rewrite(&mut def.body, Author::Library);
    place_callees(&mut def.body, unplaced, placed);
    placed.push(def);
}

/// The names under which `library.jq` reaches those of jaq's functions that it redefines.
const WRAPPED: [&str; 5] = ["_ldexp", "_limit", "_range", "_reverse", "_skip"];

/// The functions written in Rust.
pub fn natives() -> impl Iterator<Item = Fun<Metered>> {
    let own: [native::Filter<RunPtr<Metered>>; _] = [
        ("now", v(0), |cv| bome(Ok(Datum::from(cv.0.data().now.millis() as f64 / 1000.0)))),
        ("length", v(0), |cv| bome(length(&cv.1))),
        ("tojson", v(0), |cv| bome(Ok(to_json(&cv.1)))),
        ("fromjson", v(0), |cv| bome(from_json(&cv.1))),
        ("has", v(1), |cv| unary(cv, has)),
        ("null", v(0), |_| bome(Ok(Datum::null()))),
        ("true", v(0), |_| bome(Ok(true.into()))),
        ("false", v(0), |_| bome(Ok(false.into()))),
        ("type", v(0), |cv| bome(Ok(Datum::measured(Val::utf8_str(type_name(&cv.1.json)))))),
        ("implode", v(0), |cv| bome(implode(&cv.1))),
        ("decode_base64", v(0), |cv| bome(decode_base64(&cv.1))),
        ("tobytes", v(0), |cv| bome(cv.1.try_as_bytes().map(|b| Datum::measured(Val::byte_str(b.to_vec()))))),
    ];
    // The first of a name wins.
    let jaq =
        jaq_core::funs().chain(jaq_std::funs()).filter(|(name, arguments, _)| refusal(name, arguments.len()).is_none());
    let wrapped = jaq_core::funs().chain(jaq_std::funs()).filter_map(|(name, arguments, run)| {
        WRAPPED.into_iter().find(|inner| inner[1..] == *name).map(|inner| (inner, arguments, run))
    });
    let jaq = jaq.filter(|(name, arguments, _)| !is_own(name, arguments.len())).chain(wrapped);
    let own = own.into_iter().chain(comparison::natives()).chain(math::natives()).chain(regex::natives());
    let own = own.chain(update::natives()).chain(super::sharing::natives()).chain(super::dates::natives());
    let formats = super::xml::natives().into_iter().chain(super::xquery::natives()).chain(super::hl7::natives());
    own.chain(formats).map(native::run::<Metered>).chain(jaq)
}

fn length(input: &Datum) -> ValR<Datum> {
    meter::touch(&input.json);
    match &input.json {
        Val::Null => Ok(0usize.into()),
        Val::Bool(_) => Err(Error::str(format_args!("{input} has no length"))),
        Val::Num(_) if *input < Datum::from(0usize) => -input.clone(),
        Val::Num(_) => Ok(input.clone()),
        Val::TStr(text) => Ok(String::from_utf8_lossy(text).chars().count().into()),
        Val::BStr(bytes) => Ok(bytes.len().into()),
        Val::Arr(items) => Ok(items.len().into()),
        Val::Obj(entries) => Ok(entries.len().into()),
    }
}

fn has(input: Datum, key: Datum) -> ValR<Datum> {
    meter::touch(&key.json);
    match (&input.json, &key.json, key.as_f64()) {
        (Val::Null, ..) => Ok(false.into()),
        (Val::Obj(entries), Val::TStr(_), _) => Ok(entries.contains_key(&key.json).into()),
        (Val::Arr(items), _, Some(index)) => Ok((index > -1.0 && index < items.len() as f64).into()),
        _ => Err(Error::index(input, key)),
    }
}

fn to_json(input: &Datum) -> Datum {
    match input.json {
        Val::TStr(_) | Val::BStr(_) => input.clone().into_string().json.to_string().into(),
        _ => input.clone().into_string(),
    }
}

fn from_json(input: &Datum) -> ValR<Datum> {
    let text = input.try_as_bytes()?;
    // Parsed JSON takes many times the room of its text.
    meter::charge(text.len().saturating_mul(4));
    let value = Value::from_body(crate::value::JSON, text.to_vec());
    value
        .json()
        .cloned()
        .map(Datum::measured)
        .map_err(|error| Error::str(format_args!("cannot parse {input}: {error}")))
}

/// A number that is no character gives U+FFFD.
fn implode(input: &Datum) -> ValR<Datum> {
    let codes: Vec<Datum> = input.clone().into_seq().map_err(|other| Error::typ(other, "array"))?;
    let characters = codes.into_iter().map(|code| match code.as_f64().filter(|code| !code.is_nan()) {
        Some(code) => {
            Ok(u32::try_from(code as i64).ok().and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER))
        }
        None => Err(Error::typ(code, "character")),
    });
    characters.collect::<Result<String, _>>().map(Datum::from)
}

/// The padding may be missing, and line breaks are skipped, as `base64` and mail put them in. What is not UTF-8 keeps its bytes.
fn decode_base64(input: &Datum) -> ValR<Datum> {
    const LENIENT: GeneralPurposeConfig = GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true);
    const DECODER: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, LENIENT);
    let decoded =
        DECODER.decode(Vec::from_iter(input.try_as_bytes()?.iter().copied().filter(|byte| !b"\r\n".contains(byte))));
    decoded.map(Datum::from_utf8_bytes).map_err(|error| Error::str(format_args!("{input} is not base64: {error}")))
}
