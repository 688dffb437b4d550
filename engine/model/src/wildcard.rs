//! Patterns with wildcards: `LIKE` in selectors, and globs for the names of files, queues and processes.
//!
//! Matching takes at most the text's length times the pattern's, and no memory.

/// The characters that are special in a pattern.
#[derive(Clone, Copy)]
pub struct Wildcards {
    /// Stands for any number of characters.
    pub many: char,
    /// Stands for exactly one.
    pub one: Option<char>,
    /// Makes the next character stand for itself.
    pub escape: Option<char>,
}

impl Wildcards {
    pub const STAR: Self = Self { many: '*', one: None, escape: None };
    pub const GLOB: Self = Self { one: Some('?'), ..Self::STAR };
    pub const LIKE: Self = Self { many: '%', one: Some('_'), escape: None };

    /// Whether the pattern fits the whole text.
    pub fn matches(self, pattern: &str, text: &str) -> bool {
        let (mut pattern, mut text) = (pattern.chars(), text.chars());
        // Only the latest `many` is ever retried: whatever an earlier one could take, it can too.
        let mut retry = None;
        loop {
            let agrees = match pattern.next() {
                None if text.as_str().is_empty() => return true,
                None => false,
                next if next == self.escape => pattern.next().is_some_and(|wanted| text.next() == Some(wanted)),
                next if next == self.one => text.next().is_some(),
                Some(wanted) if wanted != self.many => text.next() == Some(wanted),
                Some(_) if pattern.as_str().is_empty() => return true,
                Some(_) => {
                    retry = Some((pattern.clone(), text.clone()));
                    true
                }
            };
            if !agrees {
                let Some((after_many, untaken)) = &mut retry else { return false };
                if untaken.next().is_none() {
                    return false;
                }
                (pattern, text) = (after_many.clone(), untaken.clone());
            }
        }
    }
}
