//! The functions that an expression can call: jaq's, less those that never end or that reach outside the instance.

use std::sync::LazyLock;

use jaq_core::{
    Ctx, Cv, DataT, Error, Lut, RunPtr, ValR, ValT, Vars,
    data::{HasLut, JustLut},
    load::{self, Arena, File, Loader, parse::Def},
    native::{self, Fun, bome, unary, v},
};
use jaq_json::Val;
use jaq_std::ValT as _;

use super::{
    datum::{Datum, lift},
    meter,
};
use crate::{Timestamp, Value};

pub struct Metered;

/// What a running expression can see besides its variables.
pub struct Run<'a> {
    pub lut: &'a Lut<Metered>,
    pub now: Timestamp,
    pub xml: &'a super::xml::Context,
    /// Values whose parsed XML can be reused.
    pub documents: &'a [Value],
}

impl DataT for Metered {
    type V<'a> = Datum;
    type Data<'a> = &'a Run<'a>;
}

impl<'a> HasLut<'a, Metered> for &'a Run<'a> {
    /// jaq asks for this as it starts each term, which makes it the place to count steps.
    fn lut(&self) -> &'a Lut<Metered> {
        meter::step();
        self.lut
    }
}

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
        ("jn" | "yn", _) => Some("its running time has no bound"),
        _ => None,
    }
}

/// The functions written in jq, each after those it calls. Ours replace jaq's of the same name.
pub static DEFINITIONS: LazyLock<Vec<Def<&'static str>>> = LazyLock::new(|| {
    let own = |code| load::parse(code, |parser| parser.defs()).unwrap_or_default();
    let jaq = jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs());
    own(include_str!("metered.jq")).into_iter().chain(jaq).chain(own(include_str!("library.jq"))).collect()
});

/// The functions written in Rust.
pub fn natives() -> impl Iterator<Item = Fun<Metered>> {
    let own: [native::Filter<RunPtr<Metered>>; _] = [
        ("now", v(0), |cv| bome(Ok(Datum::from(cv.0.data().now.millis() as f64 / 1000.0)))),
        ("length", v(0), |cv| bome(length(&cv.1))),
        ("tojson", v(0), |cv| bome(Ok(to_json(&cv.1)))),
        ("fromjson", v(0), |cv| bome(from_json(&cv.1))),
        ("has", v(1), |cv| unary(cv, has)),
        ("contains", v(1), |cv| search(cv, &CONTAINS)),
        ("indices", v(1), |cv| search(cv, &INDICES)),
        ("bsearch", v(1), |cv| search(cv, &BSEARCH)),
        ("tobytes", v(0), |cv| bome(cv.1.try_as_bytes().map(|b| Datum::measured(Val::byte_str(b.to_vec()))))),
        ("_charge_regex", v(2), |cv| bome(charge_regex(cv))),
    ];
    // The first of a name wins.
    let jaq =
        jaq_core::funs().chain(jaq_std::funs()).filter(|(name, arguments, _)| refusal(name, arguments.len()).is_none());
    let jaq = jaq.map(|(name, arguments, run)| match name {
        "matches" => ("_matches", arguments, run),
        "split_matches" => ("_split_matches", arguments, run),
        "split_" => ("_split", arguments, run),
        _ => (name, arguments, run),
    });
    own.into_iter().chain(super::xml::natives()).map(native::run::<Metered>).chain(jaq)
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
    match (&input.json, &key.json, key.as_isize()) {
        (Val::Null, ..) => Ok(false.into()),
        (Val::Obj(entries), Val::TStr(_), _) => Ok(entries.contains_key(&key.json).into()),
        (Val::Arr(items), _, Some(index)) => Ok(usize::try_from(index).is_ok_and(|index| index < items.len()).into()),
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

/// Matching takes up to the length of the text times the size of the pattern, and a global match may keep a result
/// for every character.
fn charge_regex(mut cv: Cv<'_, Metered>) -> ValR<Datum> {
    let (flags, pattern) = (cv.0.pop_var(), cv.0.pop_var());
    let text = cv.1.try_as_utf8_bytes()?.len();
    let per_byte = if flags.try_as_utf8_bytes()?.contains(&b'g') { 128 } else { 2 };
    let size = pattern_size(&String::from_utf8_lossy(pattern.try_as_utf8_bytes()?));
    meter::charge(size.saturating_mul(text / 2 + 20).saturating_add(text * per_byte + 200));
    Ok(cv.1)
}

/// About the size of a pattern with its counted repetitions written out.
fn pattern_size(pattern: &str) -> usize {
    let (mut size, mut factor) = (pattern.len(), 1usize);
    for (brace, _) in pattern.match_indices('{') {
        let bounds = pattern[brace + 1..].split(|c: char| !c.is_ascii_digit() && !", ".contains(c)).next();
        let count = bounds.unwrap_or_default().split(',').filter_map(|bound| bound.trim().parse().ok()).max();
        let count = count.unwrap_or(1).max(1);
        match pattern[..brace].ends_with([')', '}']) {
            true => factor = factor.saturating_mul(count),
            false => size = size.saturating_add(count),
        }
    }
    size.saturating_mul(factor)
}

type Plain = LazyLock<Option<jaq_core::Filter<JustLut<Val>>>>;

static CONTAINS: Plain = LazyLock::new(|| plain("contains($x)"));
static INDICES: Plain = LazyLock::new(|| plain("indices($x)"));
static BSEARCH: Plain = LazyLock::new(|| plain("bsearch($x)"));

/// jaq offers these functions for its own value type only, so they are reached through a filter of their own.
fn plain(code: &'static str) -> Option<jaq_core::Filter<JustLut<Val>>> {
    let arena = Arena::default();
    let modules = Loader::new([]).load(&arena, File { code, path: () }).ok()?;
    jaq_core::Compiler::default().with_funs(jaq_json::funs()).with_global_vars(["$x"]).compile(modules).ok()
}

/// Looks for the argument in the input, which at worst compares every part of one with every part of the other.
fn search<'a>(cv: Cv<'a, Metered>, filter: &'static Plain) -> jaq_core::ValXs<'a, Datum> {
    unary(cv, move |input, sought| {
        let [haystack, needle] = [&input, &sought].map(|datum| meter::cost(|| _ = meter::walk(&datum.json)));
        meter::charge(haystack.saturating_mul(needle / 4));
        let found = filter.as_ref().and_then(|filter| {
            let context = Ctx::<JustLut<Val>>::new(&filter.lut, Vars::new([sought.json]));
            filter.id.run((context, input.json)).next().map(jaq_core::unwrap_valr)
        });
        found.unwrap_or(Ok(Val::Null)).map(Datum::measured).map_err(lift)
    })
}
