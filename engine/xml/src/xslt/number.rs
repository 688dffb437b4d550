//! `xsl:number`: counts nodes, and writes the counts in digits, letters or Roman numerals.

use std::iter::once;

use super::decimal::group;
use super::program::{Level, Numbering};
use super::run::{Context, Ran, Run};
use crate::xpath::number_to_string;
use crate::xpath::value::round;
use crate::{Node, SourceNode, trim};

impl<'a> Run<'a> {
    pub(super) fn number(&mut self, numbering: &'a Numbering, at: &SourceNode, context: Context<'_>) -> Ran<String> {
        let numbers = match &numbering.value {
            Some(value) => match round(self.evaluate(value, context)?.number_in(value.xpath.dialect)) {
                number if (0.0..1e18).contains(&number) => vec![number as u64],
                other => return Ok(number_to_string(other)),
            },
            None => self.place(numbering, context.node, at)?,
        };
        let format = self.avt(&numbering.format, at, context)?;
        let separator = self.avt(&numbering.grouping_separator, at, context)?.chars().next();
        let size = trim(&self.avt(&numbering.grouping_size, at, context)?).parse().ok();
        self.burn(format.len().saturating_mul(1 + numbers.len()), at)?;
        write(&numbers, &format, separator.zip(size))
            .ok_or_else(|| at.invalid("format", &format, "the tokens 1, 01, a, A, i or I").into())
    }

    fn place(&mut self, numbering: &'a Numbering, node: &Node, at: &SourceNode) -> Ran<Vec<u64>> {
        let counts = |run: &mut Self, other: &Node| {
            run.burn(1, at)?;
            match &numbering.count {
                Some(patterns) => run.matches_any(patterns, other),
                None => Ok(other.kind() == node.kind() && other.name() == node.name()),
            }
        };
        let mut numbers = Vec::new();
        if numbering.level == Level::Any {
            let mut total = 0;
            for other in once(node.clone()).chain(node.stored_before().filter(Node::is_child)) {
                total += u64::from(counts(self, &other)?);
                if self.matches_any(&numbering.from, &other)? {
                    break;
                }
            }
            return Ok(vec![total]);
        }
        for around in once(node.clone()).chain(node.ancestors()) {
            if counts(self, &around)? {
                let count = |sum, sibling| counts(self, &sibling).map(|counted| sum + u64::from(counted));
                numbers.insert(0, around.preceding_siblings().try_fold(1, count)?);
            }
            if (numbering.level == Level::Single && !numbers.is_empty())
                || self.matches_any(&numbering.from, &around)?
            {
                break;
            }
        }
        Ok(numbers)
    }
}

fn write(numbers: &[u64], format: &str, grouping: Option<(char, usize)>) -> Option<String> {
    // Each token comes with the punctuation before it, and `suffix` is what follows the last.
    let (mut tokens, mut suffix) = (Vec::new(), format);
    while let Some(start) = suffix.find(char::is_alphanumeric) {
        let (before, rest) = suffix.split_at(start);
        let (token, after) = rest.split_at(rest.find(|c: char| !c.is_alphanumeric()).unwrap_or(rest.len()));
        tokens.push((before, token));
        suffix = after;
    }
    if tokens.is_empty() {
        tokens.push((std::mem::take(&mut suffix), "1"));
    }
    let mut out = tokens[0].0.to_owned();
    for (place, &number) in numbers.iter().enumerate() {
        let (before, token) = tokens[place.min(tokens.len() - 1)];
        if place > 0 {
            out.push_str(if tokens.len() > 1 { before } else { "." });
        }
        out.push_str(&match token {
            "a" if number > 0 => letters(number),
            "A" if number > 0 => letters(number).to_uppercase(),
            "i" if (1..4000).contains(&number) => roman(number),
            "I" if (1..4000).contains(&number) => roman(number).to_uppercase(),
            _ if matches!(token.trim_start_matches('0'), "" | "1" | "a" | "A" | "i" | "I") => {
                let digits = number.to_string();
                group(&("0".repeat(token.len().saturating_sub(digits.len())) + &digits), grouping)
            }
            _ => return None,
        });
    }
    Some(out + suffix)
}

fn letters(mut number: u64) -> String {
    let mut out = String::new();
    while number > 0 {
        out.insert(0, char::from(b'a' + ((number - 1) % 26) as u8));
        number = (number - 1) / 26;
    }
    out
}

fn roman(mut number: u64) -> String {
    let values = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
    let mut out = String::new();
    for (value, numeral) in values.into_iter().zip("m cm d cd c xc l xl x ix v iv i".split(' ')) {
        out.push_str(&numeral.repeat((number / value) as usize));
        number %= value;
    }
    out
}
