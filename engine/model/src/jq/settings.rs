//! Finds out which settings an evaluation reads, so that history records those and no others.
//!
//! Where every `$settings` in the source is followed by a key, the keys are noted as they are looked up. Any other use,
//! such as `$settings | keys`, reads them all.

use std::{cell::RefCell, collections::BTreeSet};

use jaq_core::load::lex::{Tok, Token};
use jaq_json::Val;

use super::{Code, EvalError, Program, library::Run, meter, regex::Patterns, run_filter};
use crate::{Timestamp, Value, json::text, setting};

thread_local! {
    /// jaq gives a lookup no context to note it in.
    static LOOKED_UP: RefCell<BTreeSet<String>> = const { RefCell::new(BTreeSet::new()) };
}

pub enum SettingsRead {
    Named(BTreeSet<String>),
    All,
}

pub(super) fn note(key: &Val) {
    if let Some(name) = name(key) {
        LOOKED_UP.with_borrow_mut(|names| names.insert(name));
    }
}

/// A key from a message may be of any size, and one that no setting could have reads none.
fn name(key: &Val) -> Option<String> {
    matches!(key, Val::TStr(_)).then(|| text(key)).filter(|name| setting::check_name(name).is_ok())
}

/// Whether the tokens after a variable are `.key`, `."key"`, `[key]` or `.[key]`.
pub(super) fn is_lookup(after: &[Token<&str>]) -> bool {
    match after {
        [Token(".", Tok::Sym), Token(_, Tok::Str(_)), ..] => true,
        [Token(".", Tok::Sym), Token(block, Tok::Block(inside)), ..] | [Token(block, Tok::Block(inside)), ..] => {
            block.starts_with('[') && inside.len() > 1
        }
        [Token(key, Tok::Sym), ..] => key.starts_with('.') && !matches!(*key, "." | ".."),
        _ => false,
    }
}

impl Program {
    /// As [`Self::run`] on null, for a program that has `$settings` among its variables.
    pub fn run_with_settings(&self, variables: &[Value], now: Timestamp) -> (Result<Value, EvalError>, SettingsRead) {
        match &self.code {
            Code::Filter(filter, xml) if !self.uses_whole_settings => {
                let run = Run { lut: &filter.lut, now, xml, documents: variables, patterns: Patterns::default() };
                let watched = self.variables.iter().position(|name| name == setting::VARIABLE);
                // The evaluation may move to another thread, so the names are taken inside it.
                let outcome = meter::metered(|| {
                    LOOKED_UP.take();
                    Ok((run_filter(filter, &run, &Val::Null, variables, watched), LOOKED_UP.take()))
                });
                let (result, names) = outcome.unwrap_or_else(|cause| (Err(cause), LOOKED_UP.take()));
                (result.map_err(|cause| self.failure(cause)), SettingsRead::Named(names))
            }
            Code::Path(keys) if !keys.is_empty() => {
                (self.run(&Val::Null, variables, now), SettingsRead::Named(name(&keys[0]).into_iter().collect()))
            }
            _ => (self.run(&Val::Null, variables, now), SettingsRead::All),
        }
    }
}
