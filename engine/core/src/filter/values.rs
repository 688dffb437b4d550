//! Whether an instance's variables have a value that somebody is looking for.

use std::sync::Arc;

use baton_model::{
    Value,
    value::{Format, View, number},
};
use serde_json::value::RawValue;

pub struct ValueQuery<'a> {
    /// A variable's name, and then perhaps fields within it, all joined by dots.
    pub variable: Option<&'a str>,
    pub value: Option<&'a str>,
}

impl ValueQuery<'_> {
    /// Bytes of which a matching variable has one: the value's longest word, which no format escapes, in UTF-8 and in
    /// UTF-16.
    pub fn needles(&self) -> Option<Vec<Vec<u8>>> {
        // A number may be written with more or fewer zeros at the end of its fraction.
        let value = self.value.map(|value| if value.contains('.') { value.trim_end_matches('0') } else { value });
        let word = value?.split(|c: char| !c.is_ascii_alphanumeric()).max_by_key(|word| word.len())?;
        Some(vec![word.into(), word.bytes().flat_map(|byte| [0, byte]).skip(1).collect()])
    }

    pub fn matches(&self, variables: &[(Arc<str>, Value)]) -> bool {
        variables.iter().any(|(name, value)| {
            let mut path = self.variable.into_iter().flat_map(|path| path.split('.'));
            path.next().is_none_or(|wanted| wanted == &**name) && self.is_in(value, &Vec::from_iter(path))
        })
    }

    fn is_in(&self, value: &Value, path: &[&str]) -> bool {
        let View::Json(json) = value.view() else { return path.is_empty() && self.value.is_none() };
        if value.format() == Format::Json {
            return self.is_in_json(&json, path);
        }
        let text: String = serde_json::from_str(json.get()).unwrap_or_default();
        path.is_empty() && self.value.is_none_or(|wanted| text.contains(wanted))
    }

    /// An array stands for each of its items. The depth of a value is limited, and with it this recursion.
    fn is_in_json(&self, json: &RawValue, path: &[&str]) -> bool {
        let text = json.get();
        let Some(wanted) = self.value.or((!path.is_empty()).then_some("")) else { return true };
        match (text.bytes().next(), path) {
            (Some(b'['), _) => {
                let items: Vec<&RawValue> = serde_json::from_str(text).unwrap_or_default();
                items.into_iter().any(|item| self.is_in_json(item, path))
            }
            (Some(b'{'), _) => {
                let fields: std::collections::HashMap<String, &RawValue> =
                    serde_json::from_str(text).unwrap_or_default();
                match path.split_first() {
                    Some((field, rest)) => fields.get(*field).is_some_and(|inner| self.is_in_json(inner, rest)),
                    None => fields.into_values().any(|inner| self.is_in_json(inner, path)),
                }
            }
            (Some(b'"'), []) => serde_json::from_str::<String>(text).is_ok_and(|found| found == wanted),
            (_, []) => text == wanted || is_same_number(text, wanted),
            _ => false,
        }
    }
}

fn is_same_number(found: &str, wanted: &str) -> bool {
    // Zeros in front belong to a code, such as 007.
    let is_plain =
        wanted.len() <= number::MAX_DIGITS && (!wanted.starts_with('0') || wanted.starts_with("0.") || wanted == "0");
    is_plain && number::parse(wanted).zip(number::parse(found)).is_some_and(|(a, b)| number::compare(&a, &b).is_eq())
}

#[cfg(test)]
mod tests {
    use baton_model::value::{JSON, XML};

    use super::*;

    fn finds(variable: Option<&str>, value: Option<&str>) -> bool {
        let order = r#" {"id": 4711, "note": "caf\u00e9", "items": [{"sku": "A-1"}, {"sku": "B-2"}], "paid": true}"#;
        let variables =
            [("order".into(), Value::from_body(JSON, order)), ("doc".into(), Value::from_body(XML, "<a>Q-9</a>"))];
        ValueQuery { variable, value }.matches(&variables)
    }

    #[test]
    fn a_value_is_found_whole_at_any_depth_of_json_and_anywhere_in_xml() {
        for value in ["4711", "4711.00", "café", "B-2", "true", "Q-9"] {
            assert!(finds(None, Some(value)), "{value}");
        }
        for value in ["471", "04711", "sku", "b-2"] {
            assert!(!finds(None, Some(value)), "{value}");
        }
    }

    #[test]
    fn a_path_narrows_the_search_and_alone_asks_whether_it_is_set() {
        assert!(finds(Some("order.items.sku"), Some("A-1")) && finds(Some("order"), Some("A-1")));
        assert!(!finds(Some("order.id"), Some("A-1")) && !finds(Some("doc"), Some("A-1")));
        assert!(finds(Some("order.items.sku"), None) && finds(Some("doc"), None));
        assert!(!finds(Some("order.id.more"), None) && !finds(Some("payment"), None));
    }
}
