//! Finds out which settings an evaluation reads, so that history records those and no others.
//!
//! Where every `$settings` in the source is followed by a key, the keys are noted as they are looked up. Any other use,
//! such as `$settings | keys`, reads them all.

use std::{cell::RefCell, collections::BTreeSet};

use jaq_core::load::lex::{Tok, Token};
use jaq_json::Val;

use crate::{json::text, setting};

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
pub(super) fn name(key: &Val) -> Option<String> {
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

/// The names that this thread has looked up since the last call.
pub(super) fn take_noted() -> BTreeSet<String> {
    LOOKED_UP.take()
}
