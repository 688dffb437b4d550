//! `xsl:number`: counts nodes, and writes the counts in digits, letters, words or Roman numerals.

use std::collections::HashMap;
use std::iter::once;

use super::sink::Sink;
use super::{Context, Ran, Run};
use crate::picture::group;
use crate::xpath::value::round;
use crate::xpath::{Item, number_to_string};
use crate::xslt::element::Element;
use crate::xslt::pattern::Pattern;
use crate::xslt::program::{Level, Numbering};
use crate::{Node, NodeKind, QName, numerals, trim};

/// Of the nodes that do not count, one in this many has its count kept, so that no later walk is long.
const KEPT_EVERY: usize = 16;
/// What keeping a count costs.
const KEEPING_FUEL: usize = 4;

/// The counts up to and including some nodes, by instruction. One without `count` counts nodes of one kind and name.
pub(super) type Counts = HashMap<(*const Numbering, Option<(NodeKind, QName)>), HashMap<Node, u64>>;

impl<'a> Run<'a> {
    pub(super) fn number(
        &mut self,
        numbering: &'a Numbering,
        at: &Element,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) -> Ran {
        let mut numbers = Vec::new();
        if let Some(value) = &numbering.value {
            let value = self.evaluate(value, context)?;
            let value = if at.is_2() { value } else { value.number_in(at.dialect()).into() };
            at.place(self.fuel.burn_reading(&value))?;
            for item in value.each() {
                match round(item.number_in(at.dialect())) {
                    number if (0.0..1e18).contains(&number) => numbers.push(number as u64),
                    other if !at.is_2() || (1e18..f64::INFINITY).contains(&other) => {
                        return self.text(&number_to_string(other), false, at, out);
                    }
                    _ => return Err(at.failure(item.is_not("a number that is not negative").with_code("XTDE0980"))),
                }
            }
        } else {
            let node = self.numbered(numbering, at, context)?;
            numbers = self.place(numbering, &node, at)?;
        }
        let format = self.avt(&numbering.format, at, context)?;
        let separator = self.avt(&numbering.grouping_separator, at, context)?.chars().next();
        let size = trim(&self.avt(&numbering.grouping_size, at, context)?).parse().ok();
        let is_ordinal = !self.avt(&numbering.ordinal, at, context)?.is_empty();
        self.burn(format.len().saturating_mul(1 + numbers.len()), at)?;
        let text = write(&numbers, &format, separator.zip(size), is_ordinal)
            .ok_or_else(|| at.invalid("XTDE0030", "format", &format, "the tokens 1, 01, a, A, i, I, w, W or Ww"))?;
        self.text(&text, false, at, out)
    }

    fn numbered(&mut self, numbering: &Numbering, at: &Element, context: &Context<'_>) -> Ran<Node> {
        let Some(select) = &numbering.select else {
            return at.place(context.focus.node().cloned().map_err(|error| error.with_code("XTTE0990")));
        };
        let value = self.evaluate(select, context)?;
        match value.first() {
            Some(Item::Node(node)) if value.len() == 1 => Ok(node),
            _ => Err(at.failure(value.is_not("one node").with_code("XTTE1000"))),
        }
    }

    fn place(&mut self, numbering: &'a Numbering, node: &Node, at: &Element) -> Ran<Vec<u64>> {
        if numbering.level == Level::Any {
            let nodes = once(node.clone()).chain(node.stored_before().filter(Node::is_child));
            let count = self.count(numbering, node, nodes, &numbering.from, at)?;
            return Ok(if count == 0 && at.is_2() { Vec::new() } else { vec![count] });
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

    fn is_counted(&mut self, numbering: &'a Numbering, current: &Node, other: &Node, at: &Element) -> Ran<bool> {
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
        at: &Element,
    ) -> Ran<u64> {
        let is_constant = numbering.count.iter().flatten().chain(from).all(|pattern| pattern.is_constant);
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

fn write(numbers: &[u64], format: &str, grouping: Option<(char, usize)>, is_ordinal: bool) -> Option<String> {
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
        out.push_str(&match numerals::by_token(number, token, is_ordinal) {
            Some(numeral) => numeral,
            None if matches!(token.trim_start_matches('0'), "" | "1" | "a" | "A" | "i" | "I" | "w" | "W" | "Ww") => {
                let digits = number.to_string();
                let digits = group(&("0".repeat(token.len().saturating_sub(digits.len())) + &digits), grouping);
                digits + if is_ordinal { numerals::ordinal_suffix(number) } else { "" }
            }
            None => return None,
        });
    }
    Some(out + suffix)
}
