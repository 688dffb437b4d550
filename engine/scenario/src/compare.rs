//! The differences between an expected value and the one found, each with its path.

use std::collections::BTreeMap;

use baton_model::{
    Value,
    jms::{self, BodyKind, Entry},
    soap,
    value::{Format, order},
};
use baton_xml::Node;
use jaq_json::Val;

use crate::content::own_text;

const MOST_DIFFERENCES: usize = 10;
const LONGEST_VALUE: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Match {
    Whole,
    /// What was found may have further fields, attributes and elements.
    Part,
}

/// `name` begins each path. Key order, XML prefixes and the space around XML text make no difference.
pub fn differences(name: &str, expected: &Value, found: &Value, how: Match) -> Vec<String> {
    let mut comparison = Comparison { how, differences: Vec::new() };
    match (expected.format(), expected.json(), found.json()) {
        (Format::Xml, ..) if let (Ok(expected), Ok(found)) = (expected.xml(), found.xml()) => {
            let payload = soap::payload(found).filter(|_| soap::payload(expected).is_none());
            comparison.xml(name, &expected.root_element(), &payload.unwrap_or_else(|| found.root_element()));
        }
        (Format::Json | Format::Text, Ok(expected), Ok(found)) => comparison.json(name, expected, found),
        _ if expected.body().1 == found.body().1 => {}
        _ => comparison.differ(name, shown(expected), shown(found)),
    }
    comparison.jms(name, expected, found);
    let mut differences = comparison.differences;
    if let Some(more) = differences.len().checked_sub(MOST_DIFFERENCES).filter(|more| *more > 0) {
        differences.truncate(MOST_DIFFERENCES);
        differences.push(format!("and {more} more"));
    }
    differences
}

/// On one line, and cut short.
pub fn shown(value: &Value) -> String {
    match value.json() {
        Ok(json) if value.format() != Format::Bytes => cut(json),
        _ => format!("{} bytes of {}", value.body().1.len(), value.body().0),
    }
}

fn cut(whole: impl ToString) -> String {
    let whole = whole.to_string();
    if whole.chars().nth(LONGEST_VALUE).is_some() { format!("{whole:.LONGEST_VALUE$}...") } else { whole }
}

fn or_nothing(found: Option<impl ToString>) -> String {
    found.map_or_else(|| "nothing".to_owned(), cut)
}

struct Comparison {
    how: Match,
    differences: Vec<String>,
}

impl Comparison {
    fn differ(&mut self, path: &str, expected: impl ToString, found: impl ToString) {
        self.differences.push(format!("{path}: expected {}, found {}", cut(expected), cut(found)));
    }

    fn json(&mut self, path: &str, expected: &Val, found: &Val) {
        match (expected, found) {
            (Val::Obj(expected), Val::Obj(found)) => {
                let further = found.keys().filter(|key| !expected.contains_key(*key));
                for key in Vec::from_iter(expected.keys().chain(further.filter(|_| self.how == Match::Whole))) {
                    let path = format!("{path}.{}", key.to_string().trim_matches('"'));
                    match (expected.get(key), found.get(key)) {
                        (Some(expected), Some(found)) => self.json(&path, expected, found),
                        (expected, found) => self.differ(&path, or_nothing(expected), or_nothing(found)),
                    }
                }
            }
            (Val::Arr(expected), Val::Arr(found)) if expected.len() == found.len() => {
                for (index, (expected, found)) in expected.iter().zip(found.iter()).enumerate() {
                    self.json(&format!("{path}[{index}]"), expected, found);
                }
            }
            _ if order::equal(expected, found) => {}
            _ => self.differ(path, expected, found),
        }
    }

    fn xml(&mut self, parent: &str, expected: &Node, found: &Node) {
        if found.name() != expected.name() {
            return self.differ(parent, tag(expected), tag(found));
        }
        let path = format!("{parent}/{}", expected.local_name());
        self.attributes(&path, expected, found);
        let (expected_text, found_text) = (own_text(expected), own_text(found));
        if expected_text != found_text && !(self.how == Match::Part && expected_text.is_empty()) {
            self.differ(&path, format!("{expected_text:?}"), format!("{found_text:?}"));
        }
        let mut rest = found.elements();
        for child in expected.elements() {
            match rest.find(|found| self.how == Match::Whole || found.name() == child.name()) {
                Some(found) => self.xml(&path, &child, &found),
                None => return self.differ(&path, tag(&child), "no more elements"),
            }
        }
        if let Some(further) = rest.next().filter(|_| self.how == Match::Whole) {
            self.differ(&path, "no more elements", tag(&further));
        }
    }

    fn attributes(&mut self, path: &str, expected: &Node, found: &Node) {
        let value = |element: &Node, like: &Node| {
            element.attribute_ns(like.namespace(), like.local_name()).map(|text| format!("{text:?}"))
        };
        let further = found.attributes().filter(|one| self.how == Match::Whole && value(expected, one).is_none());
        for attribute in Vec::from_iter(expected.attributes().chain(further)) {
            let (expected, found) = (value(expected, &attribute), value(found, &attribute));
            if expected != found {
                self.differ(&format!("{path}/@{}", attribute.local_name()), or_nothing(expected), or_nothing(found));
            }
        }
    }
}

fn tag(element: &Node) -> String {
    match element.namespace() {
        "" => format!("<{}>", element.local_name()),
        namespace => format!("<{} xmlns={namespace:?}>", element.local_name()),
    }
}

impl Comparison {
    /// If the expected body is a certain kind of JMS message, the other is too, and their entries have the same types.
    fn jms(&mut self, name: &str, expected: &Value, found: &Value) {
        match (BodyKind::marked(expected), BodyKind::of(found, None), jms::entries(expected), jms::entries(found)) {
            (Some(wanted), kind, ..) if wanted != kind => {
                self.differ(&format!("the kind of {name}"), wanted.to_string(), kind.to_string());
            }
            (.., Ok(Some(expected)), Ok(Some(found))) => self.types(name, &expected, &found),
            _ => {}
        }
    }

    fn types(&mut self, path: &str, expected: &Entry, found: &Entry) {
        match (expected, found) {
            (Entry::Map(expected), Entry::Map(found)) => {
                let found: BTreeMap<_, _> = found.iter().map(|(name, entry)| (name, entry)).collect();
                for (name, expected) in expected {
                    if let Some(found) = found.get(name) {
                        self.types(&format!("{path}.{name}"), expected, found);
                    }
                }
            }
            (Entry::List(expected), Entry::List(found)) => {
                for (index, (expected, found)) in expected.iter().zip(found).enumerate() {
                    self.types(&format!("{path}[{index}]"), expected, found);
                }
            }
            _ => {
                if let Some((wanted, own)) = expected.java_type().zip(found.java_type()).filter(|(a, b)| a != b) {
                    self.differ(&format!("the type of {path}"), wanted.to_string(), own.to_string());
                }
            }
        }
    }
}
