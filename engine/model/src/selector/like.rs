//! `LIKE` patterns. Matching takes at most the text's length times the pattern's, and no memory.

const MAX_CHARS: usize = 1024;

pub struct Pattern(Box<[Piece]>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Piece {
    Char(char),
    One,
    Many,
}

impl Pattern {
    /// The error is what was expected instead.
    pub fn new(text: &str, escape: Option<char>) -> Result<Self, String> {
        if text.chars().count() > MAX_CHARS {
            return Err(format!("a pattern of at most {MAX_CHARS} characters"));
        }
        let mut pieces = Vec::new();
        let mut chars = text.chars();
        while let Some(c) = chars.next() {
            pieces.push(match c {
                _ if Some(c) == escape => {
                    Piece::Char(chars.next().ok_or("a pattern that does not end with its escape character")?)
                }
                '_' => Piece::One,
                '%' => Piece::Many,
                _ => Piece::Char(c),
            });
        }
        Ok(Self(pieces.into()))
    }

    pub fn matches(&self, text: &str) -> bool {
        let (mut pieces, mut chars) = (self.0.iter(), text.chars());
        // Only the latest `%` is ever retried: whatever an earlier one could swallow, it can too.
        let mut retry = None;
        loop {
            let agrees = match pieces.next() {
                Some(Piece::Many) if pieces.as_slice().is_empty() => return true,
                Some(Piece::Many) => {
                    retry = Some((pieces.clone(), chars.clone()));
                    true
                }
                Some(Piece::One) => chars.next().is_some(),
                Some(&Piece::Char(wanted)) => chars.next() == Some(wanted),
                None if chars.as_str().is_empty() => return true,
                None => false,
            };
            if !agrees {
                let Some((after_many, unswallowed)) = &mut retry else { return false };
                if unswallowed.next().is_none() {
                    return false;
                }
                (pieces, chars) = (after_many.clone(), unswallowed.clone());
            }
        }
    }
}
