//! Validation against JSON Schema, by `boon`. Its loader sees the deployment's files and nothing else.

mod numbers;
mod patterns;
mod walk;

use std::{cell::RefCell, collections::BTreeSet, error::Error, rc::Rc, thread};

use baton_model::{
    Value,
    bundle::Bundle,
    excerpt, json,
    location::LIBRARY,
    value::{Format, JSON},
};
use boon::{CompileError, Compiler, ErrorKind, SchemaIndex, Schemas, UrlLoader, ValidationError};
use bytes::Bytes;
use jaq_json::Val;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value as Json;

use self::{
    numbers::{FORMATS, MULTIPLE_OF, Numbers},
    patterns::Patterns,
};

/// Paths in the deployment pose as URLs under this.
const BASE: &str = "baton:///";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_');
/// The library gathers an error for every value that is wrong, so their number bounds its memory.
const MAX_VALUES: usize = 1_000_000;
/// What reading and checking one value costs, in units of [`baton_xml::effort`].
const EFFORT_PER_VALUE: usize = 100;
const SHOWN_ERRORS: usize = 3;
/// The library recurses through the schema at each level of a value. This is ample for one step of that.
const STACK_PER_STEP: usize = 32 << 10;
/// What any caller's stack has room for.
const STEPS_IN_PLACE: usize = 32;
const MAX_STEPS: usize = 16_384;

pub struct JsonSchema {
    schemas: Schemas,
    root: SchemaIndex,
    patterns: Patterns,
    numbers: Numbers,
}

struct Loader {
    bundle: Bundle,
    read: Rc<RefCell<BTreeSet<String>>>,
    /// Absent if they are to stay as written.
    patterns: Option<Rc<RefCell<Patterns>>>,
    numbers: Rc<RefCell<Numbers>>,
}

impl UrlLoader for Loader {
    /// A schema with an `$id` refers to its neighbours by theirs.
    fn load(&self, url: &str) -> Result<Json, Box<dyn Error>> {
        let numbers = &mut *self.numbers.borrow_mut();
        let (path, mut schema) = match url.strip_prefix(BASE) {
            Some(path) => {
                let path = percent_decode_str(path).decode_utf8_lossy().into_owned();
                let content = self.bundle.get(&path).ok_or("the deployment has no such file")?;
                (path, parse_file(content, numbers)?)
            }
            None => {
                let files = self.bundle.files().filter(|(path, _)| path.to_ascii_lowercase().ends_with(".json"));
                let mut schemas =
                    files.filter_map(|(path, content)| Some((path.to_owned(), parse_file(content, numbers).ok()?)));
                let has_id = |schema: &Json| schema["$id"].as_str().is_some_and(|id| id.trim_end_matches('#') == url);
                let found = schemas.find(|(_, schema)| has_id(schema));
                found.ok_or("no .json file of the deployment has this $id, and schemas are never fetched")?
            }
        };
        point_into_libraries(&mut schema);
        self.read.borrow_mut().insert(path);
        if let Some(patterns) = &self.patterns {
            patterns.borrow_mut().translate_in(&mut schema);
        }
        numbers.take_over_multiples(&mut schema);
        Ok(schema)
    }
}

/// Makes each `$ref` to a library's file a URL that other references can be relative to.
fn point_into_libraries(json: &mut Json) {
    match json {
        Json::Object(fields) => {
            if let Some(Json::String(target)) = fields.get_mut("$ref")
                && let Some(rest) = target.strip_prefix(LIBRARY)
            {
                *target = format!("{BASE}{}{}", utf8_percent_encode(LIBRARY, ESCAPED), rest.trim_start_matches('/'));
            }
            fields.values_mut().for_each(point_into_libraries);
        }
        Json::Array(items) => items.iter_mut().for_each(point_into_libraries),
        _ => {}
    }
}

fn parse_file(content: &Bytes, numbers: &mut Numbers) -> Result<Json, String> {
    parse(&Value::from_body(JSON, content.clone()), numbers)
}

/// As jq sees it, a form is an object, and other text and XML are strings.
fn parse(value: &Value, numbers: &mut Numbers) -> Result<Json, String> {
    match value.format() {
        Format::Bytes => Err("expected JSON, found bytes; send it as application/json".to_owned()),
        Format::Json => convert(value.json().map_err(|error| error.0)?, numbers),
        Format::Text if value.is_form() => convert(value.json().map_err(|error| error.0)?, numbers),
        Format::Text | Format::Xml => Ok(String::from_utf8_lossy(value.text().map_err(|error| error.0)?).into()),
    }
}

/// `serde_json` would not read the text, if that nests as deep as it may.
fn convert(json: &Val, numbers: &mut Numbers) -> Result<Json, String> {
    Ok(match json {
        Val::Null => Json::Null,
        Val::Bool(flag) => Json::Bool(*flag),
        Val::Num(number) => Json::Number(numbers.convert(number)?),
        Val::TStr(_) | Val::BStr(_) => Json::String(json::text(json)),
        Val::Arr(items) => Json::Array(items.iter().map(|item| convert(item, numbers)).collect::<Result<_, _>>()?),
        Val::Obj(entries) => {
            let entries = entries.iter().map(|(key, item)| Ok((json::text(key), convert(item, numbers)?)));
            Json::Object(entries.collect::<Result<_, String>>()?)
        }
    })
}

impl JsonSchema {
    /// With the paths of the files that it is made of.
    pub fn compile(bundle: &Bundle, path: &str) -> Result<(Self, BTreeSet<String>), String> {
        let compile = |translates| with_stack_for(MAX_STEPS, || Self::compile_here(bundle, path, translates));
        // A schema that is already deployed has to load, even with a pattern that is not ECMAScript's.
        compile(true).or_else(|error| if baton_model::nesting::is_lifted() { compile(false) } else { Err(error) })
    }

    fn compile_here(bundle: &Bundle, path: &str, translates: bool) -> Result<(Self, BTreeSet<String>), String> {
        let (mut compiler, mut schemas, read) = (Compiler::new(), Schemas::new(), Rc::default());
        let (patterns, numbers) = (Rc::default(), Rc::default());
        let loader = Loader {
            bundle: bundle.clone(),
            read: Rc::clone(&read),
            patterns: translates.then(|| Rc::clone(&patterns)),
            numbers: Rc::clone(&numbers),
        };
        compiler.use_loader(Box::new(loader));
        compiler.enable_format_assertions();
        FORMATS.into_iter().for_each(|format| compiler.register_format(format));
        match compiler.compile(&format!("{BASE}{}", utf8_percent_encode(path, ESCAPED)), &mut schemas) {
            Ok(root) => Ok((Self { schemas, root, patterns: patterns.take(), numbers: numbers.take() }, read.take())),
            Err(CompileError::ValidationError { url, src }) => {
                Err(format!("{} is not a JSON Schema: {}", url.replace(BASE, ""), explain(&src, &patterns.take())))
            }
            Err(error) => Err(format!("{error:#}").replace(BASE, "")),
        }
    }

    /// The error has the path of each value that is wrong, up to a few.
    pub fn validate(&self, value: &Value) -> Result<(), String> {
        let mut numbers = self.numbers.clone();
        let json = parse(value, &mut numbers)?;
        let (values, levels) = measure(&json);
        if values > MAX_VALUES {
            return Err("it has more than 1,000,000 values, which is too many to validate".to_owned());
        }
        baton_xml::effort::record(values * EFFORT_PER_VALUE);
        let validate = || self.schemas.validate(&json, self.root).map_err(|error| explain(&error, &self.patterns));
        with_stack_for(levels * self.schemas.size(), || numbers.during(validate))
    }
}

/// How many values there are, and how many levels.
fn measure(json: &Json) -> (usize, usize) {
    let items = json.as_array().into_iter().flatten();
    let inside = items.chain(json.as_object().into_iter().flat_map(|fields| fields.values()));
    inside.map(measure).fold((1, 1), |(values, levels), (more, below)| (values + more, levels.max(below + 1)))
}

/// An overflow of the stack would end the server, so what might recurse deeply gets a thread with a stack to match.
fn with_stack_for<T: Send>(steps: usize, work: impl FnOnce() -> Result<T, String> + Send) -> Result<T, String> {
    if steps <= STEPS_IN_PLACE {
        return work();
    }
    thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(steps.clamp(256, MAX_STEPS) * STACK_PER_STEP);
        let worker = builder.spawn_scoped(scope, work).map_err(|error| format!("no thread could check it: {error}"))?;
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// The errors that only group others are left out.
fn explain(error: &ValidationError, patterns: &Patterns) -> String {
    let (mut pending, mut found) = (vec![error], Vec::new());
    while let Some(next) = pending.pop() {
        let is_choice = matches!(next.kind, ErrorKind::AnyOf | ErrorKind::OneOf(_));
        if !next.causes.is_empty() && !is_choice {
            pending.extend(next.causes.iter().rev());
        } else if found.len() == SHOWN_ERRORS {
            found.push("and more".to_owned());
            break;
        } else {
            let path = excerpt(&next.instance_location);
            let cause = match &next.kind {
                ErrorKind::Pattern { got, want } => {
                    excerpt(&ErrorKind::Pattern { got: got.clone(), want: patterns.written(want) })
                }
                ErrorKind::Format { want, err, .. } if *want == MULTIPLE_OF.name => excerpt(err),
                other => excerpt(other),
            };
            found.push(format!("at {}: {cause}", if path.is_empty() { "/" } else { &path }));
        }
    }
    found.join("; ")
}
