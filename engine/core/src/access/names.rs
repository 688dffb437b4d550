//! The names that a token is limited to: patterns such as `shop.*` or `queue:invoices`.
//!
//! `*` stands for any text. No name has that character, so nothing needs escaping.

use std::{str::FromStr, sync::Arc};

use baton_model::{Destination, destination::check_name, excerpt, wildcard::Wildcards};

use crate::{ErrorKind, Result, envelope::Address, queue::DEAD_LETTERS};

const MOST_PATTERNS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Process,
    /// Also a subscription, which is read as the queue of its name.
    Queue,
    Topic,
    Schedule,
    Library,
}

/// The default is all names.
#[derive(Clone, Debug, Default)]
pub struct Names(Option<Arc<[String]>>);

impl Names {
    pub const ALL: Self = Self(None);

    /// Without patterns, all.
    pub fn new(patterns: Vec<String>) -> Result<Self> {
        if patterns.len() > MOST_PATTERNS {
            let found = patterns.len();
            return Err(ErrorKind::Invalid.because(format!("expected at most {MOST_PATTERNS} patterns, found {found}")));
        }
        // It would be taken for a name with a colon, and allow things of every kind or of none.
        if let Some(bad) = patterns.iter().find(|pattern| pattern.contains(':') && split(pattern).0.is_none()) {
            return Err(ErrorKind::Invalid.because(format!(
                "expected `process`, `queue`, `topic`, `schedule` or `library` before the colon, found {:?}; \
                 a name that has a colon needs its kind too, as in `queue:client:prices`",
                excerpt(bad)
            )));
        }
        match patterns.iter().find(|pattern| check_name(&split(pattern).1.replace('*', "_")).is_err()) {
            Some(bad) => Err(ErrorKind::Invalid.because(format!(
                "expected a pattern such as `shop.*` or `queue:invoices`, whose only wildcard is `*`, found {:?}",
                excerpt(bad)
            ))),
            None => Ok(Self::from_stored(patterns)),
        }
    }

    pub fn from_stored(patterns: Vec<String>) -> Self {
        Self((!patterns.is_empty()).then(|| patterns.into()))
    }

    pub fn patterns(&self) -> &[String] {
        self.0.as_deref().unwrap_or_default()
    }

    pub fn is_limited(&self) -> bool {
        self.0.is_some()
    }

    /// A topic's name may have wildcards, and then every topic that it matches must be among these names.
    pub fn has(&self, kind: Kind, name: &str) -> bool {
        let any = |kind, name| self.globs(kind).any(|glob| Wildcards::STAR.matches(glob, name));
        match kind {
            _ if !self.is_limited() => true,
            // `DLQ.x` holds the dead letters of both the queue and the process `x`.
            Kind::Queue if name.starts_with(DEAD_LETTERS) => {
                let origin = name.trim_start_matches(DEAD_LETTERS);
                (any(Kind::Queue, origin) && any(Kind::Process, origin))
                    || self
                        .globs(kind)
                        .any(|glob| glob.starts_with(DEAD_LETTERS) && Wildcards::STAR.matches(glob, name))
            }
            // Only a pattern's own `*` can match a wildcard, and it would match whatever that stands for. As
            // `prices.>` also brings `prices`, `prices.*` has to allow it.
            Kind::Topic => {
                let covers = |name: &str| {
                    let is_stem =
                        |glob: &str| glob.strip_suffix(".*").is_some_and(|stem| Wildcards::STAR.matches(stem, name));
                    self.globs(kind).any(|glob| Wildcards::STAR.matches(glob, name) || is_stem(glob))
                };
                covers(name) && name.strip_suffix(".>").is_none_or(covers)
            }
            _ => any(kind, name),
        }
    }

    /// A temporary destination is anybody's who has been told its address.
    pub fn has_destination(&self, destination: &Destination) -> bool {
        match destination {
            Destination::Queue(name) => self.has(Kind::Queue, name),
            Destination::Topic(name) => self.has(Kind::Topic, name),
            Destination::TemporaryQueue(_) | Destination::TemporaryTopic(_) => true,
        }
    }

    pub fn has_address(&self, address: &Address) -> bool {
        match address {
            Address::Queue(name) => self.has(Kind::Queue, name),
            Address::Operation { process, .. } | Address::Topic { process, .. } => self.has(Kind::Process, process),
        }
    }

    fn globs(&self, kind: Kind) -> impl Iterator<Item = &str> {
        let patterns = self.patterns().iter().map(|pattern| split(pattern));
        patterns.filter(move |(only, _)| only.is_none_or(|only| only == kind)).map(|(_, glob)| glob)
    }
}

/// A colon after anything but a kind is part of the name. Only a stored pattern can have one.
fn split(pattern: &str) -> (Option<Kind>, &str) {
    let with_kind = pattern.split_once(':').and_then(|(kind, glob)| Some((Some(Kind::from_str(kind).ok()?), glob)));
    with_kind.unwrap_or((None, pattern))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(patterns: &[&str]) -> Names {
        Names::new(patterns.iter().map(ToString::to_string).collect()).unwrap()
    }

    #[test]
    fn a_star_stands_for_any_text_and_nothing_else_is_special() {
        for (glob, name) in [("a", "a"), ("a*", "a"), ("*", "é"), ("a*b*c", "a.b.b.c"), ("*.eu", "x.y.eu")] {
            assert!(Wildcards::STAR.matches(glob, name), "{glob} {name}");
        }
        for (glob, name) in [("a", "ab"), ("a", "A"), ("a.b", "axb"), ("ab*ba", "aba"), ("a*b*c", "ac"), ("a*", "ba")] {
            assert!(!Wildcards::STAR.matches(glob, name), "{glob} {name}");
        }
    }

    #[test]
    fn a_pattern_with_a_kind_allows_only_that_kind() {
        let names = names(&["queue:a", "b", "queue:client:c"]);
        assert!(names.has(Kind::Queue, "a") && !names.has(Kind::Topic, "a") && !names.has(Kind::Process, "a"));
        assert!(names.has(Kind::Schedule, "b") && names.has(Kind::Queue, "client:c"));
    }

    #[test]
    fn a_wildcard_is_allowed_only_if_all_that_it_brings_is() {
        let names = names(&["prices.*", "*.eu", "a.*x*"]);
        for topic in ["prices", "prices.>", "prices.*.x", "*.eu"] {
            assert!(names.has(Kind::Topic, topic), "{topic}");
        }
        for topic in [">", "*", "*.>", "*.us", "rates.>", "rates.*", "a.*", "a.>"] {
            assert!(!names.has(Kind::Topic, topic), "{topic}");
        }
        assert!(!names.has(Kind::Queue, "prices"));
    }

    #[test]
    fn dead_letters_go_with_their_origin_and_not_with_a_chance_match() {
        assert!(names(&["shop*"]).has(Kind::Queue, "DLQ.shop"));
        assert!(names(&["queue:DLQ.shop"]).has(Kind::Queue, "DLQ.shop"));
        for pattern in ["D*", "queue:*", "queue:shop", "process:shop"] {
            assert!(!names(&[pattern]).has(Kind::Queue, "DLQ.shop"), "{pattern}");
        }
    }

    #[test]
    fn a_pattern_that_could_match_nothing_is_refused() {
        for bad in ["", "queue:", "prices.>", " a", "a\0"] {
            assert!(Names::new(vec![bad.to_owned()]).is_err(), "{bad:?}");
        }
    }
}
