//! `XPATH '...'` and `JQ '...'`: conditions on a message's body.
//!
//! They are never unknown. As in ActiveMQ, a body that the expression cannot read makes it false.

use baton_xml::xpath::{Dialect, SyntaxError, Variables, XPath};
use jaq_json::Val;

use crate::{
    Message, Value,
    jq::Program,
    value::{Format, JSON},
};

pub enum BodyTest {
    XPath(XPath),
    Jq(Program),
}

/// Something that only a process could supply.
fn undefined(what: String) -> SyntaxError {
    SyntaxError { offset: 0, message: format!("{what} is not defined in a selector") }
}

impl BodyTest {
    pub fn xpath(source: &str) -> Result<Self, SyntaxError> {
        let xpath = XPath::compile(source, Dialect::XPath1, &|_| None)?;
        if let Some(name) = xpath.variables().first() {
            return Err(undefined(format!("${name}")));
        }
        if let Some(call) = xpath.calls().first() {
            return Err(undefined(format!("{}()", call.name)));
        }
        Ok(Self::XPath(xpath))
    }

    pub fn jq(source: &str) -> Result<Self, SyntaxError> {
        let program = Program::compile(source).map_err(|error| SyntaxError {
            offset: source.char_indices().take_while(|&(at, _)| at < error.offset).count(),
            message: error.message,
        })?;
        match program.variables().first() {
            Some(name) => Err(undefined(format!("${name}"))),
            None => Ok(Self::Jq(program)),
        }
    }

    pub fn holds(&self, message: &Message) -> bool {
        match self {
            Self::XPath(xpath) => message.body.xml().is_ok_and(|document| {
                xpath.evaluate(Some(&document.node()), &mut Variables::new()).is_ok_and(|result| result.boolean())
            }),
            Self::Jq(program) => json(&message.body)
                .and_then(|input| program.run(&input, &[], message.timestamp).ok())
                .is_some_and(|result| !matches!(result.json(), Ok(Val::Null | Val::Bool(false)) | Err(_))),
        }
    }
}

/// JMS and STOMP clients commonly send JSON as plain text, or with no content type.
fn json(body: &Value) -> Option<Val> {
    if matches!(body.format(), Format::Text | Format::Bytes)
        && let (_, bytes) = body.stored()
        && matches!(bytes.trim_ascii_start(), [b'{' | b'[', ..])
        && let Ok(json) = Value::from_body(JSON, bytes.clone()).json()
    {
        return Some(json.clone());
    }
    body.json().ok().cloned()
}
