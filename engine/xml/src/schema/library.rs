//! The only user of `xsd-schema`. Its loader is given our texts and nothing else. What it compiles cannot be shared
//! between threads, so each thread compiles its own copy and keeps those it used last.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use xsd_schema::validation::{
    self, SchemaValidator, ValidationFlags, ValidationRoot, ValidationSink, ValidationWarning, drive_quick_xml,
};
use xsd_schema::{EmbeddedLoader, RegexCompat, SchemaError, SchemaLoader, SchemaResult, SchemaSet, SchemaSetBuilder};

use super::gather::{SCHEME, Text};
use super::{Target, ValidationError};
use crate::{Position, SourceError};

const KEPT_PER_THREAD: usize = 64;
/// A compiled set remembers every name that it meets in a message, so it is dropped once those take this many bytes.
const MAX_NAME_GROWTH: usize = 1 << 20;
const MAX_MESSAGE: usize = 1000;

self_cell::self_cell!(
    struct Validator {
        owner: SchemaSet,
        #[not_covariant]
        dependent: SchemaValidator,
    }
);

struct Compiled {
    texts: Weak<Vec<Text>>,
    validator: Validator,
    name_bytes: usize,
}

thread_local! {
    /// The most recently used is last.
    static COMPILED: RefCell<Vec<Compiled>> = const { RefCell::new(Vec::new()) };
}

#[derive(Debug)]
struct Loader(Arc<Vec<Text>>);

fn text_at<'a>(texts: &'a [Text], location: &str) -> Option<&'a Text> {
    texts.get(location.strip_prefix(SCHEME)?.parse::<usize>().ok()?)
}

impl SchemaLoader for Loader {
    fn load(&self, location: &str) -> SchemaResult<String> {
        text_at(&self.0, location).map_or_else(|| EmbeddedLoader.load(location), |text| Ok(text.xml.clone()))
    }

    fn can_load(&self, _: &str) -> bool {
        true
    }
}

fn load(texts: &Arc<Vec<Text>>) -> SchemaResult<Compiled> {
    let mut builder = SchemaSetBuilder::with_loader(Box::new(Loader(texts.clone())));
    // Its own reading of patterns is not the standard's, so it is given them translated, and must not check them.
    builder.set_regex_compatibility(RegexCompat::LenientMs);
    for (number, text) in texts.iter().enumerate().filter(|(_, text)| text.is_listed) {
        builder = builder.add_source(&text.xml, &format!("{SCHEME}{number}"))?;
    }
    let set = builder.compile()?.into_schema_set();
    let name_bytes = set.name_table.heap_bytes();
    let validator = Validator::new(set, |set| SchemaValidator::new(set, ValidationFlags::default()));
    Ok(Compiled { texts: Arc::downgrade(texts), validator, name_bytes })
}

pub(super) fn check(texts: &Arc<Vec<Text>>) -> Result<(), SourceError> {
    load(texts).map(drop).map_err(|error| locate(texts, &error))
}

/// Restates an error in terms of the user's files.
fn locate(texts: &[Text], error: &SchemaError) -> SourceError {
    let location = error.location();
    let text = location.and_then(|at| text_at(texts, &at.base_uri)).or(texts.first());
    let line = location.map_or(0, |at| at.line.saturating_sub(1));
    let mut message = match error {
        SchemaError::StructuralError { message, .. }
        | SchemaError::NamespaceError { message, .. }
        | SchemaError::FeatureError { message, .. } => message.clone(),
        other => other.to_string(),
    };
    for (number, text) in texts.iter().enumerate().rev() {
        message = message.replace(&format!("{SCHEME}{number}"), &text.file);
    }
    SourceError {
        file: text.map(|text| text.file.clone()).unwrap_or_default(),
        position: text.and_then(|text| text.positions.get(line).copied()).unwrap_or(Position::START),
        message: with_written_patterns(texts, message),
    }
}

/// The library quotes a pattern as it was given it.
fn with_written_patterns(texts: &[Text], mut message: String) -> String {
    for (translated, written) in texts.iter().flat_map(|text| &text.patterns) {
        let has_anchor = written.starts_with('^') || (written.ends_with('$') && !written.ends_with("\\$"));
        let hint = if has_anchor { " (in XML Schema, ^ and $ stand for themselves; remove them)" } else { "" };
        message = message.replace(&format!("'{translated}'"), &format!("'{written}'{hint}"));
    }
    message
}

pub(super) fn validate(texts: &Arc<Vec<Text>>, xml: &str, target: Target<'_>) -> Result<(), ValidationError> {
    COMPILED.with_borrow_mut(|kept| {
        kept.retain(|compiled| compiled.texts.strong_count() > 0);
        let compiled = match kept.iter().position(|compiled| compiled.texts.as_ptr() == Arc::as_ptr(texts)) {
            Some(index) => kept.remove(index),
            None => load(texts).map_err(|error| ValidationError::Invalid(locate(texts, &error).to_string()))?,
        };
        let result = compiled.validator.with_dependent(|set, validator| run(set, validator, texts, xml, target));
        if compiled.validator.borrow_owner().name_table.heap_bytes() <= 2 * compiled.name_bytes + MAX_NAME_GROWTH {
            kept.drain(..kept.len().saturating_sub(KEPT_PER_THREAD - 1));
            kept.push(compiled);
        }
        result
    })
}

struct FirstError<'a>(&'a mut Option<String>);

impl ValidationSink for FirstError<'_> {
    fn on_error(&mut self, error: validation::ValidationError) {
        self.0.get_or_insert_with(|| match error.element_path() {
            Some(path) => format!("at {path}: {}", error.message),
            None => error.message.clone(),
        });
    }

    fn on_warning(&mut self, _: ValidationWarning) {}
}

fn run(
    set: &SchemaSet,
    validator: &SchemaValidator<'_>,
    texts: &[Text],
    xml: &str,
    target: Target<'_>,
) -> Result<(), ValidationError> {
    let (Target::Element(name) | Target::Type(name)) = target;
    let namespace = (!name.namespace.is_empty()).then(|| set.name_table.add(&name.namespace));
    let local = set.name_table.add(&name.local);
    let root = match target {
        Target::Element(_) => set.lookup_element(namespace, local).map(ValidationRoot::Element),
        Target::Type(_) => set
            .get_built_in_type_by_qname(namespace, local)
            .or_else(|| set.lookup_type(namespace, local))
            .map(ValidationRoot::Type),
    };
    let mut first = None;
    let mut runtime = validator.start_run(FirstError(&mut first));
    runtime.set_validation_root(root.ok_or_else(|| ValidationError::Undefined(name.clone()))?);
    let failure = drive_quick_xml(xml.as_bytes(), &mut runtime, set).err();
    drop(runtime);
    match first.or_else(|| failure.map(|error| error.to_string())) {
        Some(message) => {
            Err(ValidationError::Invalid(with_written_patterns(texts, message).chars().take(MAX_MESSAGE).collect()))
        }
        None => Ok(()),
    }
}
