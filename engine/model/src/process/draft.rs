//! The body of a sample message, before its values are chosen.

const JSON: &str = "application/json";
pub(crate) const XML: &str = "application/xml";
/// Schemas may be recursive, and huge.
pub(crate) const DEEPEST: usize = 10;
pub(crate) const MOST_STEPS: usize = 1000;
/// Stands for the correlation id. Those of values follow it, and have as many digits.
pub(crate) const FIRST_MARK: usize = 1_917_300_000;

/// A body with a mark in the place of each value.
#[derive(Clone, Debug, Default)]
pub struct Draft {
    pub(crate) is_xml: bool,
    pub(crate) text: String,
    pub(crate) values: Vec<Slot>,
}

#[derive(Clone, Debug)]
pub(crate) struct Slot {
    /// As it stands in the text.
    pub mark: String,
    /// What is written in its place, unless a key is.
    pub example: String,
}

impl Draft {
    pub(crate) fn next_mark(&self) -> String {
        (FIRST_MARK + 1 + self.values.len()).to_string()
    }

    pub(crate) fn content_type(&self) -> &'static str {
        if self.is_xml { XML } else { JSON }
    }

    /// `filled` has the parts of keys, each with the mark whose place it takes.
    pub(crate) fn finish(&self, filled: &[(String, &String)]) -> String {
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
