//! Correlation keys, read from a message by the aliases of a set's properties.
//!
//! Keys compare as text, so each value is written in one form for its type: `007` and `7` are the same `xsd:int`.

use std::sync::Arc;

use baton_model::{Fault, Message, StandardFault, soap::shape::MessageShape};
use baton_xml::{time::parse_date_time, trim, xpath::number_to_string};

use super::{
    Draft,
    expression::{Expression, is_decimal, single},
    fail,
    header::HeaderName,
    lvalue::alone,
    unusable,
};

/// Where one message type keeps one property.
pub struct Alias {
    pub holder: Holder,
    pub query: Option<Expression>,
    /// The built-in type behind the property.
    pub base: &'static str,
}

pub enum Holder {
    Part(Arc<MessageShape>, usize),
    Header(HeaderName),
}

impl Alias {
    pub fn read(&self, message: &Message) -> Result<String, Fault> {
        let (found, name, kind) = match &self.holder {
            Holder::Part(shape, index) => {
                (shape.part(&message.body, *index).map_err(unusable)?, shape.parts[*index].name.as_str(), "part")
            }
            Holder::Header(header) => {
                let found = message.fields.soap.as_ref().and_then(|context| header.find(&context.others));
                (found.map(|document| document.root_element()), &*header.element.local, "header")
            }
        };
        let Some(part) = found else {
            return fail(
                StandardFault::SelectionFailure,
                format!("the message lacks `{name}`, the {kind} with its key"),
            );
        };
        let outcome = match &self.query {
            Some(query) => single(query.query(&alone(&part)?, &Draft::default())?, &query.text)?,
            None => part.into(),
        };
        Ok(canonical(&outcome.string(), self.base))
    }
}

/// A value that is not valid for its type is only trimmed.
pub fn canonical(text: &str, base: &str) -> String {
    let text = trim(text);
    let rewritten = match (base, text) {
        ("boolean", "1") => Some("true".to_owned()),
        ("boolean", "0") => Some("false".to_owned()),
        ("float" | "double", _) => text.parse().ok().map(number_to_string),
        ("dateTime", _) => parse_date_time(text).ok().map(|time| time.to_rfc3339()),
        ("hexBinary", _) => Some(text.to_ascii_uppercase()),
        ("token", _) => Some(text.split_ascii_whitespace().collect::<Vec<_>>().join(" ")),
        _ if is_decimal(base) => decimal(text),
        _ => None,
    };
    rewritten.unwrap_or_else(|| text.to_owned())
}

/// Works on the digits, since an order number may be longer than any machine number.
fn decimal(text: &str) -> Option<String> {
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if whole.len() + fraction.len() == 0 || !whole.bytes().chain(fraction.bytes()).all(|b| b.is_ascii_digit()) {
        return None;
    }
    let magnitude = match (whole.trim_start_matches('0'), fraction.trim_end_matches('0')) {
        ("", "") => return Some("0".to_owned()),
        (whole, "") => whole.to_owned(),
        (whole, fraction) => format!("{whole:0>1}.{fraction}"),
    };
    Some(if text.starts_with('-') { format!("-{magnitude}") } else { magnitude })
}

#[cfg(test)]
mod tests {
    use super::canonical;

    #[test]
    fn equal_values_of_a_type_give_one_key() {
        for (base, written, key) in [
            ("int", " +007\n", "7"),
            ("decimal", "-.50", "-0.5"),
            ("decimal", "-0.0", "0"),
            ("integer", "0123456789012345678901234567890", "123456789012345678901234567890"),
            ("double", "1e3", "1000"),
            ("boolean", "1", "true"),
            ("dateTime", "2030-01-01T01:00:00+01:00", "2030-01-01T00:00:00+00:00"),
            ("string", " 007 ", "007"),
            ("int", "seven", "seven"),
        ] {
            assert_eq!(canonical(written, base), key, "{base}");
        }
    }
}
