//! The body of a sample message, before its values are chosen.

use crate::value::{JSON, XML};

/// Schemas may be recursive, and huge.
pub const DEEPEST: usize = 10;
pub const MOST_STEPS: usize = 1000;
/// Stands for the correlation id. Those of values follow it, and have as many digits.
pub const FIRST_MARK: usize = 1_917_300_000;

/// A body with a mark in the place of each value.
#[derive(Default)]
pub struct Draft {
    pub is_xml: bool,
    pub text: String,
    pub values: Vec<Slot>,
}

pub struct Slot {
    /// As it stands in the text.
    pub mark: String,
    /// What is written in its place, unless a key is.
    pub example: String,
}

impl Draft {
    pub fn next_mark(&self) -> String {
        (FIRST_MARK + 1 + self.values.len()).to_string()
    }

    pub fn content_type(&self) -> &'static str {
        if self.is_xml { XML } else { JSON }
    }

    /// `filled` has the parts of keys, each with the mark whose place it takes.
    pub fn finish(&self, filled: &[(String, &String)]) -> String {
        let (mut body, mut rest) = (String::new(), self.text.as_str());
        for Slot { mark, example } in &self.values {
            let Some((before, after)) = rest.split_once(mark.as_str()) else { continue };
            body += before;
            body += &match filled.iter().find(|(read, _)| read == mark.trim_matches('"')) {
                None => example.clone(),
                Some((_, part)) if self.is_xml => baton_xml::escape_attribute(part).into_owned(),
                Some((_, part)) if !mark.starts_with('"') && part.parse::<serde_json::Number>().is_ok() => {
                    (*part).clone()
                }
                Some((_, part)) => serde_json::Value::from(part.as_str()).to_string(),
            };
            rest = after;
        }
        body + rest
    }
}
