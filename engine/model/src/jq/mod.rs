//! jq expressions, run by jaq.
//!
//! An expression is compiled once, yields exactly one value, reads nothing but what it is given, and ends within a
//! fixed budget of work, memory and stack whatever its input.

mod comparison;
mod compile;
mod dates;
mod datum;
mod hl7;
mod library;
mod math;
pub mod message;
mod meter;
mod origin;
mod paths;
mod rebuilding;
mod regex;
mod rewrite;
mod settings;
mod sharing;
mod sorted;
mod syntax;
#[cfg(test)]
mod tests;
mod update;
mod xml;
mod xquery;

use std::{
    fmt,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

use datum::Datum;
use jaq_core::{Ctx, DataT, Filter, Lut, ValT, Vars, data::HasLut};
use jaq_json::{Num, Val};
use origin::{Logging, Origin, wrapping};
use sha2::{Digest, Sha256};

use crate::{Timestamp, Value, excerpt, json, nesting, value::Format};

pub use message::MessageExpression;
pub(crate) use origin::replay;
pub use settings::SettingsRead;
pub use xml::Mappings;

/// What an evaluation knows of the step that it is a part of.
#[derive(Clone, Copy)]
pub struct Occasion {
    pub now: Timestamp,
    /// For `fn-bea:uuid()`. It is the same when the step is decided again.
    pub seed: Option<u128>,
}

impl From<Timestamp> for Occasion {
    fn from(now: Timestamp) -> Self {
        Self { now, seed: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SyntaxError {
    /// In bytes from the start of the expression.
    pub offset: usize,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the expression `{expression}` failed: {cause}")]
pub struct EvalError {
    expression: String,
    cause: String,
}

impl From<EvalError> for crate::Fault {
    fn from(error: EvalError) -> Self {
        Self::expression_failed(error.to_string())
    }
}

pub struct Program {
    source: String,
    variables: Vec<String>,
    /// It has a `$settings` that no key follows.
    uses_whole_settings: bool,
    code: Code,
}

enum Code {
    /// Only these keys, looked up in the one variable or else in the input. Most expressions are of this form.
    Path(Vec<Val>),
    Filter(Filter<Metered>, xml::Context),
}

impl Program {
    pub fn compile(source: &str) -> Result<Self, SyntaxError> {
        Self::compile_at(source, &[], &mut "only a process can refer to a stylesheet or a query")
    }

    /// As [`Self::compile`], with the prefixes that `xpath` may use and the files that `xslt` and `xquery` may.
    pub fn compile_at(source: &str, namespaces: &[(&str, &str)], load: &mut dyn Mappings) -> Result<Self, SyntaxError> {
        let mut uses_whole_settings = false;
        let (code, variables) = match plain_path(source.trim()) {
            Some((variable, keys)) => (Code::Path(keys), variable.into_iter().map(str::to_owned).collect()),
            None => {
                let compiled = compile::compile(source)?;
                uses_whole_settings = compiled.uses_whole_settings;
                (
                    Code::Filter(compiled.filter, xml::Context::new(&compiled.calls, namespaces, load)?),
                    compiled.variables,
                )
            }
        };
        Ok(Self { source: source.trim().to_owned(), variables, uses_whole_settings, code })
    }

    /// The expression `.`, which always compiles.
    pub fn identity() -> Self {
        Self { source: ".".to_owned(), variables: Vec::new(), uses_whole_settings: false, code: Code::Path(Vec::new()) }
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    /// The names, without `$`, of the variables that it reads.
    pub fn variables(&self) -> &[String] {
        &self.variables
    }

    /// Whether it calls `xslt`.
    pub fn transforms(&self) -> bool {
        matches!(&self.code, Code::Filter(_, xml) if xml.has_stylesheets())
    }

    /// Whether it calls `xquery` or `xslt`.
    pub fn needs_seed(&self) -> bool {
        matches!(&self.code, Code::Filter(_, xml) if xml.has_queries() || xml.has_stylesheets())
    }

    /// Evaluates it on `input`, with a value for each of [`Self::variables`]. A variable that it yields unchanged
    /// keeps its bytes and content type.
    pub fn run(&self, input: &Val, variables: &[Value], at: impl Into<Occasion>) -> Result<Value, EvalError> {
        self.run_on(input, variables, variables, at.into())
    }

    /// As [`Self::run`]. XML that is parsed already in `documents` is not parsed again.
    fn run_on(&self, input: &Val, variables: &[Value], documents: &[Value], at: Occasion) -> Result<Value, EvalError> {
        let result = match (&self.code, variables) {
            (Code::Path(keys), [variable]) if keys.is_empty() => Ok(variable.clone()),
            (Code::Path(keys), [variable]) => {
                let found = variable.json().map_err(|error| error.0).and_then(|json| follow(json, keys));
                found.map(|found| part_of(variable, found))
            }
            (Code::Path(keys), _) => follow(input, keys).map(Value::from_json),
            (Code::Filter(filter, xml), _) => {
                let run = Run::new(&filter.lut, at, xml, documents);
                meter::metered(|| run_filter(filter, &run, input, variables, None))
            }
        };
        result.map_err(|cause| self.failure(cause))
    }

    /// An error that names this expression.
    pub fn failure(&self, cause: impl Into<String>) -> EvalError {
        EvalError { expression: excerpt(&self.source), cause: cause.into() }
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}

/// Reads `$name`, `$name.a.b` or `.a.b`.
fn plain_path(source: &str) -> Option<(Option<&str>, Vec<Val>)> {
    let mut parts = source.split('.');
    let variable = match parts.next()? {
        "" if !source.is_empty() => None,
        first => Some(first.strip_prefix('$').filter(|name| is_identifier(name))?),
    };
    let keys = parts.map(|key| is_identifier(key).then(|| Val::from(key.to_owned())));
    Some((variable, keys.collect::<Option<_>>()?))
}

/// Whether jq can write `$name`.
pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn follow(start: &Val, keys: &[Val]) -> Result<Val, String> {
    keys.iter().try_fold(start.clone(), |value, key| value.index(key)).map_err(|error| excerpt(&error))
}

/// What is inside JSON has been checked with it.
fn part_of(variable: &Value, part: Val) -> Value {
    if variable.format() == Format::Json { Value::from_proper(part, None) } else { Value::from_json(part) }
}

/// `settings` is the place of the variable whose lookups are to be noted.
fn run_filter(
    filter: &Filter<Metered>,
    run: &Run<'_>,
    input: &Val,
    variables: &[Value],
    settings: Option<usize>,
) -> Result<Value, String> {
    let logging = Logging::begin(variables);
    let given = variables.iter().zip(0..).map(|(variable, index)| {
        let origin = if settings == Some(usize::from(index)) { Origin::Settings } else { Origin::Variable(index) };
        variable.json().map(|json| Datum::given(json.clone(), origin)).map_err(|error| error.0)
    });
    let given = Vars::new(given.collect::<Result<Vec<_>, _>>()?);
    let input = Datum::given(input.clone(), Origin::Computed);
    let mut outputs = filter.id.run((Ctx::<Metered>::new(run, given), input)).map(|output| {
        output.map_err(|exception| match exception.get_err().map(|error| error.into_val().json) {
            Ok(Val::TStr(text)) => excerpt(&String::from_utf8_lossy(&text)),
            Ok(other) => excerpt(&other),
            Err(_) => "it stopped without a value".to_owned(),
        })
    });
    let result = outputs.next().ok_or("it yields no value, but must yield exactly one; add `// null`")??;
    if outputs.next().transpose()?.is_some() {
        return Err("it yields several values, but must yield exactly one; collect them with `[...]`".to_owned());
    }
    if let Origin::Variable(index) | Origin::Inside(index) = result.origin
        && let Some(variable) = variables.get(usize::from(index))
    {
        let is_whole = result.origin == Origin::Variable(index);
        return Ok(if is_whole { variable.clone() } else { part_of(variable, result.json) });
    }
    if let Some(edited) = logging.edited(&result.json, result.origin).or_else(|| wrapping(&result.json, variables)) {
        return Ok(edited);
    }
    check_result(&result.json)?;
    Ok(match (result.origin, result.json) {
        (Origin::Xml, Val::TStr(text)) => Value::encoded(*text, crate::value::XML).map_err(|error| error.0)?,
        (Origin::Stylesheet(index), Val::TStr(text)) => run.xml.encoded(index, false, *text).map_err(|it| it.0)?,
        (Origin::Page(index), Val::TStr(text)) => run.xml.encoded(index, true, *text).map_err(|it| it.0)?,
        (Origin::Hl7, Val::TStr(text)) => crate::hl7::encoded(*text, None)?,
        (_, json) => Value::from_json(json),
    })
}

/// Refuses what JSON cannot hold, and what is too large to store.
fn check_result(json: &Val) -> Result<(), String> {
    let deepest = nesting::limit();
    if meter::walk(json) > deepest {
        Err(format!("its result nests deeper than {deepest} levels"))
    } else if json::size(json) > meter::MAX_BYTES {
        Err("its result is larger than 64 MiB".into())
    } else if !is_finite(json) {
        Err("its result holds an infinity or NaN, which JSON cannot".into())
    } else {
        Ok(())
    }
}

fn is_finite(json: &Val) -> bool {
    match json {
        Val::Num(Num::Float(number)) => number.is_finite(),
        Val::Arr(items) => items.iter().all(is_finite),
        Val::Obj(entries) => entries.values().all(is_finite),
        _ => true,
    }
}

struct Metered;

/// What a running expression can see besides its variables.
struct Run<'a> {
    lut: &'a Lut<Metered>,
    now: Timestamp,
    seed: Option<u128>,
    /// How many seeds have been drawn from it.
    draws: AtomicU32,
    xml: &'a xml::Context,
    /// Values whose parsed XML can be reused.
    documents: &'a [Value],
    patterns: regex::Patterns,
    transformed: xml::Transformed,
}

impl<'a> Run<'a> {
    fn new(lut: &'a Lut<Metered>, at: Occasion, xml: &'a xml::Context, documents: &'a [Value]) -> Self {
        Self {
            lut,
            now: at.now,
            seed: at.seed,
            draws: AtomicU32::new(0),
            xml,
            documents,
            patterns: regex::Patterns::default(),
            transformed: xml::Transformed::default(),
        }
    }

    /// Another for each query or stylesheet that is run.
    fn draw_seed(&self) -> Option<u128> {
        let serial = self.draws.fetch_add(1, Relaxed);
        let digest = Sha256::new().chain_update(self.seed?.to_be_bytes()).chain_update(serial.to_be_bytes()).finalize();
        Some(digest.iter().take(16).fold(0, |bits, byte| bits << 8 | u128::from(*byte)))
    }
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

impl Program {
    /// As [`Self::run`], for a program that has `$settings` among its variables.
    pub fn run_with_settings(
        &self,
        input: &Val,
        variables: &[Value],
        at: Occasion,
    ) -> (Result<Value, EvalError>, SettingsRead) {
        match &self.code {
            Code::Filter(filter, xml) if !self.uses_whole_settings => {
                let run = Run::new(&filter.lut, at, xml, variables);
                let watched = self.variables.iter().position(|name| name == crate::setting::VARIABLE);
                // The evaluation may move to another thread, so the names are taken inside it.
                let outcome = meter::metered(|| {
                    settings::take_noted();
                    Ok((run_filter(filter, &run, input, variables, watched), settings::take_noted()))
                });
                let (result, names) = outcome.unwrap_or_else(|cause| (Err(cause), settings::take_noted()));
                (result.map_err(|cause| self.failure(cause)), SettingsRead::Named(names))
            }
            Code::Path(keys) if !keys.is_empty() => {
                (self.run(input, variables, at), SettingsRead::Named(settings::name(&keys[0]).into_iter().collect()))
            }
            _ => (self.run(input, variables, at), SettingsRead::All),
        }
    }
}
