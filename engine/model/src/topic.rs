//! Patterns over dotted topic names, and an index that finds every pattern that a name matches.
//!
//! `*` stands for exactly one level. `>` comes last and stands for any number of levels, none included: as in
//! ActiveMQ, `prices.>` also matches `prices`.

use std::{collections::HashMap, sync::Arc};

use crate::destination::{NameError, check_name};

const ONE: &str = "*";
const REST: &str = ">";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TopicPattern(Arc<str>);

#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    #[error(transparent)]
    Name(#[from] NameError),
    #[error("expected a wildcard to be a whole level, as in `prices.*.eu`, found {0:?}")]
    PartOfLevel(String),
    #[error("expected `>` only as the last level, as in `prices.>`, found {0:?}")]
    RestNotLast(String),
}

impl TopicPattern {
    pub fn parse(text: &str) -> Result<Self, PatternError> {
        // Wildcards apart, a pattern is a name. The limit on its length also bounds the depth of the index.
        check_name(&text.replace(['*', '>'], "_"))?;
        if text.split('.').any(|level| level.len() > 1 && level.contains(['*', '>'])) {
            return Err(PatternError::PartOfLevel(text.into()));
        }
        if text.rsplit('.').skip(1).any(|level| level == REST) {
            return Err(PatternError::RestNotLast(text.into()));
        }
        Ok(Self(text.into()))
    }

    pub fn matches(&self, topic: &str) -> bool {
        let mut levels = topic.split('.');
        for wanted in self.0.split('.') {
            if wanted == REST {
                return true;
            }
            if !levels.next().is_some_and(|level| wanted == ONE || wanted == level) {
                return false;
            }
        }
        levels.next().is_none()
    }

    /// Whether some topic matches both.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (mut ours, mut theirs) = (self.0.split('.'), other.0.split('.'));
        loop {
            match (ours.next(), theirs.next()) {
                (Some(REST), _) | (_, Some(REST)) | (None, None) => return true,
                (Some(one), Some(other)) if one == other || one == ONE || other == ONE => {}
                _ => return false,
            }
        }
    }
}

/// Values filed under patterns. A look-up visits only the patterns that agree with the topic so far.
#[derive(Clone, Debug)]
pub struct TopicIndex<T> {
    /// The values whose pattern ends here.
    exact: Vec<T>,
    /// The values whose pattern goes on with `>`.
    rest: Vec<T>,
    named: HashMap<Box<str>, Self>,
    any: Option<Box<Self>>,
}

impl<T> Default for TopicIndex<T> {
    fn default() -> Self {
        Self { exact: Vec::new(), rest: Vec::new(), named: HashMap::new(), any: None }
    }
}

impl<T> TopicIndex<T> {
    pub fn insert(&mut self, pattern: &TopicPattern, value: T) {
        let mut node = self;
        for level in pattern.0.split('.') {
            node = match level {
                REST => return node.rest.push(value),
                ONE => node.any.get_or_insert_default(),
                name => node.named.entry(name.into()).or_default(),
            };
        }
        node.exact.push(value);
    }

    /// Drops the values that are not wanted, and the levels that only they had.
    pub fn retain(&mut self, wanted: &impl Fn(&T) -> bool) {
        let has_values = |child: &mut Self| {
            child.retain(wanted);
            !(child.exact.is_empty() && child.rest.is_empty() && child.named.is_empty() && child.any.is_none())
        };
        self.exact.retain(wanted);
        self.rest.retain(wanted);
        self.named.retain(|_, child| has_values(child));
        self.any.take_if(|child| !has_values(child));
    }

    /// Each value whose pattern matches, once. Values under one pattern keep the order of their insertion.
    pub fn matching(&self, topic: &str) -> Vec<&T> {
        let mut found = Vec::new();
        let mut pending = vec![(self, topic.split('.'))];
        while let Some((node, mut levels)) = pending.pop() {
            found.extend(&node.rest);
            let Some(level) = levels.next() else {
                found.extend(&node.exact);
                continue;
            };
            let children = node.named.get(level).into_iter().chain(node.any.as_deref());
            pending.extend(children.map(|child| (child, levels.clone())));
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn star_is_one_level_and_angle_is_the_rest() {
        for (pattern, topic, expected) in [
            ("a.b", "a.b", true),
            ("a.b", "a.B", false),
            ("a.b", "a.bc", false),
            ("a", "a.b", false),
            ("a.*", "a.b", true),
            ("a.*", "a", false),
            ("a.*", "a.b.c", false),
            ("*.b.*", "a.b.c", true),
            ("a.>", "a.b.c", true),
            ("a.>", "a", true),
            ("a.>", "ab", false),
            (">", "a.b", true),
        ] {
            assert_eq!(TopicPattern::parse(pattern).expect(pattern).matches(topic), expected, "{pattern} on {topic}");
        }
    }

    #[test]
    fn a_pattern_that_could_not_mean_what_it_says_is_refused() {
        let long = "a.".repeat(200);
        for (pattern, cause) in [("", "1 to 255"), (&long, "1 to 255"), ("a*", "whole level"), ("a.>.b", "last level")]
        {
            let error = TopicPattern::parse(pattern).expect_err(pattern).to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    /// Every name of one to four of these levels.
    fn names(levels: &[&str]) -> Vec<String> {
        let mut all: Vec<String> = Vec::new();
        for _ in 0..4 {
            let longer = all.iter().flat_map(|name| levels.iter().map(move |level| format!("{name}.{level}")));
            all = levels.iter().map(|level| level.to_string()).chain(longer).collect();
        }
        all
    }

    #[test]
    fn the_index_finds_exactly_the_patterns_that_match() {
        let patterns = names(&["a", "b", ONE, REST]);
        let patterns: Vec<_> = patterns.iter().filter_map(|text| TopicPattern::parse(text).ok()).collect();
        let mut index = TopicIndex::default();
        patterns.iter().enumerate().for_each(|(number, pattern)| index.insert(pattern, number));
        for step in [1, 7] {
            index.retain(&|number| number % step == 0);
            for topic in names(&["a", "b", "c"]) {
                let mut found: Vec<_> = index.matching(&topic).into_iter().copied().collect();
                found.sort_unstable();
                let expected = (0..patterns.len()).step_by(step).filter(|&number| patterns[number].matches(&topic));
                assert_eq!(found, Vec::from_iter(expected), "{topic}");
            }
        }
        index.retain(&|_| false);
        assert!(index.named.is_empty() && index.any.is_none());
    }
}
