//! Patterns over dotted topic names, and an index that finds every pattern that a name matches.
//!
//! `*` stands for exactly one level. `>` comes last and stands for any number of levels, none included: as in
//! ActiveMQ, `prices.>` also matches `prices`.

use std::sync::Arc;

use rpds::{RedBlackTreeMapSync, VectorSync};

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
///
/// A clone shares the levels, so changing it costs only those of the pattern that changes.
#[derive(Clone, Debug)]
pub struct TopicIndex<T> {
    /// The values whose pattern ends here.
    exact: VectorSync<T>,
    /// The values whose pattern goes on with `>`.
    rest: VectorSync<T>,
    named: RedBlackTreeMapSync<Arc<str>, Self>,
    any: Option<Arc<Self>>,
}

impl<T> Default for TopicIndex<T> {
    fn default() -> Self {
        Self {
            exact: VectorSync::new_sync(),
            rest: VectorSync::new_sync(),
            named: RedBlackTreeMapSync::new_sync(),
            any: None,
        }
    }
}

impl<T: Clone> TopicIndex<T> {
    pub fn insert(&mut self, pattern: &TopicPattern, value: T) {
        self.change(pattern.0.split('.'), |values| values.push_back_mut(value));
    }

    /// Drops the values under this very pattern.
    pub fn remove(&mut self, pattern: &TopicPattern) {
        self.change(pattern.0.split('.'), |values| *values = VectorSync::new_sync());
    }

    /// Drops the values that are not wanted.
    pub fn retain(&mut self, wanted: &impl Fn(&T) -> bool) {
        for values in [&mut self.exact, &mut self.rest] {
            *values = values.iter().filter(|value| wanted(value)).cloned().collect();
        }
        for level in Vec::from_iter(self.named.keys().cloned().chain(self.any.as_ref().map(|_| ONE.into()))) {
            self.change_level(&level, |child| child.retain(wanted));
        }
    }

    fn change(&mut self, mut levels: std::str::Split<char>, change: impl FnOnce(&mut VectorSync<T>)) {
        match levels.next() {
            None => change(&mut self.exact),
            Some(REST) => change(&mut self.rest),
            Some(level) => self.change_level(level, |child| child.change(levels, change)),
        }
    }

    /// A level exists only while it leads to a value.
    fn change_level(&mut self, level: &str, change: impl FnOnce(&mut Self)) {
        let child = if level == ONE { self.any.as_deref() } else { self.named.get(level) };
        let mut child = child.cloned().unwrap_or_default();
        change(&mut child);
        let is_empty = child.exact.is_empty() && child.rest.is_empty() && child.named.is_empty() && child.any.is_none();
        match (level, is_empty) {
            (ONE, _) => self.any = (!is_empty).then(|| Arc::new(child)),
            (_, true) => _ = self.named.remove_mut(level),
            (_, false) => self.named.insert_mut(level.into(), child),
        }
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
        let before = index.clone();
        patterns.iter().for_each(|pattern| index.remove(pattern));
        assert!(index.named.is_empty() && index.any.is_none());
        assert!(!before.matching("a").is_empty());
    }
}
