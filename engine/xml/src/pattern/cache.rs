//! Keeps the patterns that expressions compute, so that each is compiled once.
//!
//! A thread keeps some from one evaluation to the next. Each evaluation still pays once for each that it uses, so what
//! it costs does not depend on what ran before it.

use std::{cell::RefCell, collections::HashMap, sync::Arc};

use super::search::{Pay, Regex};
use super::{Parser, Tables};
use crate::atomic::Error;

const MAX_KEPT: usize = 64;
const MAX_KEPT_BYTES: usize = 100_000;
/// What compiling costs, besides what depends on the size.
const COMPILING: usize = 2_000;
/// What it costs to find that a pattern is too large. A query can catch that, and try again.
const TOO_LARGE: usize = 2_000_000;

/// By the number of flags, the flags and the pattern.
type Patterns = RefCell<HashMap<String, Arc<Regex>>>;

thread_local! {
    static KEPT: Patterns = RefCell::default();
}

/// The patterns that one evaluation has paid for.
#[derive(Default)]
pub(crate) struct Paid(std::cell::OnceCell<Box<Patterns>>);

impl Paid {
    pub fn get<E: From<Box<Error>>>(&self, pattern: &str, flags: &str, pay: &Pay<'_, E>) -> Result<Arc<Regex>, E> {
        let (paid, key) = (self.0.get_or_init(Box::default), format!("{} {flags}{pattern}", flags.len()));
        if let Some(regex) = paid.borrow().get(&key) {
            return Ok(regex.clone());
        }
        pay(COMPILING + key.len().saturating_mul(64))?;
        let mut parser = Parser::new(pattern, Some(flags), Tables::Current);
        let is_valid = parser.translate().is_ok();
        pay(parser.work)?;
        let regex = match KEPT.with_borrow(|kept| kept.get(&key).cloned()) {
            Some(regex) => regex,
            None => match Regex::new(pattern, flags) {
                Ok(regex) => Arc::new(regex),
                Err(error) => return pay(if is_valid { TOO_LARGE } else { 0 }).and(Err(error.into())),
            },
        };
        pay(regex.memory_usage() / 8)?;
        if regex.memory_usage() <= MAX_KEPT_BYTES {
            KEPT.with_borrow_mut(|kept| {
                if kept.len() == MAX_KEPT {
                    kept.clear();
                }
                kept.insert(key.clone(), regex.clone());
            });
        }
        paid.borrow_mut().insert(key, regex.clone());
        Ok(regex)
    }
}
