//! JMS message selectors: SQL-like conditions on a message's headers, properties and body.
//!
//! Whatever can be wrong with a selector is found when it is parsed. Matching cannot fail: what cannot be computed
//! is unknown, as SQL's `NULL` is, and a message is selected only if the whole condition is true.

mod body;
mod eval;
mod field;
mod number;
mod parse;
mod terms;
#[cfg(test)]
mod tests;
mod token;
mod tree;

use std::{fmt, sync::Arc};

use self::field::CONNECTION;
use crate::{Message, excerpt, nesting};

pub use terms::terms_of;

#[derive(Clone)]
pub struct Selector(Arc<Compiled>);

struct Compiled {
    text: Box<str>,
    condition: tree::Expr,
    reads_body: bool,
}

impl Selector {
    /// An empty or blank selector matches every message.
    pub fn parse(text: &str) -> Result<Self, SelectorError> {
        parse::parse(text).map(|compiled| Self(Arc::new(compiled)))
    }

    /// For one that was accepted earlier, whatever the limit on nesting has become.
    pub fn reparse(text: &str) -> Result<Self, SelectorError> {
        nesting::lifted(|| Self::parse(text))
    }

    /// For JMS's `noLocal`: what `selector` matches, less the messages that name this connection as their publisher.
    pub fn except_from(selector: Option<&Self>, connection: &str) -> Self {
        let mut text = format!("{CONNECTION} <> '{}'", connection.replace('\'', "''"));
        if let Some(selector) = selector.filter(|selector| !selector.text().trim().is_empty()) {
            text = format!("{text} AND ({})", selector.text());
        }
        Self::reparse(&text).expect("two conditions joined by AND are a condition")
    }

    /// The text that [`Self::except_from`] was given, and whether this came from there.
    pub fn as_written(&self) -> (&str, bool) {
        let text = self.text();
        let split = || {
            let rest = text.strip_prefix(CONNECTION)?.strip_prefix(" <> ")?;
            match &rest[token::Token::at(rest, 0).end..] {
                "" => Some(""),
                rest => rest.strip_prefix(" AND (")?.strip_suffix(')'),
            }
        };
        split().map_or((text, false), |written| (written, true))
    }

    pub fn matches(&self, message: &Message) -> bool {
        eval::truth(&self.0.condition, message) == Some(true)
    }

    /// A message that it matches has this among [its terms](terms_of).
    pub fn term(&self) -> Option<String> {
        terms::demanded(&self.0.condition)
    }

    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// If not, [`Self::matches`] may be given a message whose body has not been loaded.
    pub fn reads_body(&self) -> bool {
        self.0.reads_body
    }
}

impl fmt::Debug for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Selector").field(&self.text()).finish()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at position {position} of the selector: expected {expected}, found {found}")]
pub struct SelectorError {
    /// In characters, from 1.
    pub position: usize,
    pub expected: String,
    pub found: String,
}

impl SelectorError {
    /// Blames the bytes of `text` in `span`, and quotes the start of them.
    fn new(text: &str, span: std::ops::Range<usize>, expected: impl Into<String>) -> Self {
        let position = text[..span.start].chars().count() + 1;
        let culprit = &text[span];
        let found = if culprit.is_empty() { "the end".into() } else { format!("`{}`", excerpt(culprit)) };
        Self { position, expected: expected.into(), found }
    }
}
