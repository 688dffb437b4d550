//! `xsl:number`: counts nodes, and writes the counts in digits, letters or Roman numerals.

use std::collections::HashMap;
use std::iter::once;

use super::decimal::group;
use super::pattern::Pattern;
use super::program::{Level, Numbering};
use super::run::{Context, Ran, Run};
use crate::xpath::number_to_string;
use crate::xpath::value::round;
use crate::{Node, NodeKind, QName, SourceNode, trim};

/// Of the nodes that do not count, one in this many has its count kept, so that no later walk is long.
const KEPT_EVERY: usize = 16;
/// What keeping a count costs.
const KEEPING_FUEL: usize = 4;

/// The counts up to and including some nodes, by instruction. One without `count` counts nodes of one kind and name.
pub(super) type Counts = HashMap<(*const Numbering, Option<(NodeKind, QName)>), HashMap<Node, u64>>;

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
        if numbering.level == Level::Any {
            let nodes = once(node.clone()).chain(node.stored_before().filter(Node::is_child));
            return Ok(vec![self.count(numbering, node, nodes, &numbering.from, at)?]);
        }
        let mut numbers = Vec::new();
        for around in once(node.clone()).chain(node.ancestors()) {
            if self.is_counted(numbering, node, &around, at)? {
                let nodes = once(around.clone()).chain(around.preceding_siblings());
                numbers.insert(0, self.count(numbering, node, nodes, &[], at)?);
            }
            if (numbering.level == Level::Single && !numbers.is_empty())
                || self.matches_any(&numbering.from, &around)?
            {
                break;
            }
        }
        Ok(numbers)
    }

    fn is_counted(&mut self, numbering: &'a Numbering, current: &Node, other: &Node, at: &SourceNode) -> Ran<bool> {
        self.burn(1, at)?;
        match &numbering.count {
            Some(patterns) => self.matches_any(patterns, other),
            None => Ok(other.kind() == current.kind() && other.name() == current.name()),
        }
    }

    /// Counts back through `nodes` as far as one that matches `from`, or one whose count is known.
    fn count(
        &mut self,
        numbering: &'a Numbering,
        current: &Node,
        nodes: impl Iterator<Item = Node>,
        from: &'a [Pattern],
        at: &SourceNode,
    ) -> Ran<u64> {
        let is_constant = numbering.count.iter().flatten().chain(from).all(|pattern| self.is_constant(pattern));
        let like = numbering.count.is_none().then(|| (current.kind(), current.name().clone()));
        let key = (std::ptr::from_ref(numbering), like);
        let mut known = self.counts.remove(&key).unwrap_or_default();
        // Each node to keep, with how many were counted after it.
        let (mut total, mut passed) = (0, Vec::new());
        for (distance, node) in nodes.enumerate() {
            if let Some(count) = known.get(&node) {
                total += count;
                break;
            }
            let is_counted = self.is_counted(numbering, current, &node, at)?;
            let is_first = self.matches_any(from, &node)?;
            if is_constant && (is_counted || distance % KEPT_EVERY == 0) {
                self.burn(KEEPING_FUEL, at)?;
                passed.push((node, total));
            }
            total += u64::from(is_counted);
            if is_first {
                break;
            }
        }
        known.extend(passed.into_iter().map(|(node, after)| (node, total - after)));
        self.counts.insert(key, known);
        Ok(total)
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
