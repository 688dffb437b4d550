//! The instructions that divide their input: `xsl:for-each-group` and `xsl:analyze-string`.

use std::collections::HashMap;

use super::functions::required;
use super::sink::Sink;
use super::{Context, Ran, Run};
use crate::atomic::{Atomic, Key, Type};
use crate::xpath::eval::Focus;
use crate::xpath::{Item, Sequence, functions};
use crate::xslt::element::Element;
use crate::xslt::pattern::Pattern;
use crate::xslt::program::{Analysis, Criterion, Expression, Grouping};

pub(super) struct Group {
    /// There is at least one.
    pub items: Sequence,
    pub key: Option<Atomic>,
}

/// A group that is still growing.
type Members = (Option<Atomic>, Vec<Item>);

impl<'a> Run<'a> {
    pub(super) fn for_each_group(
        &mut self,
        grouping: &'a Grouping,
        at: &Element,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) -> Ran {
        at.check_collation("XTDE1110", "collation", &self.avt(&grouping.collation, at, context)?)?;
        let items = self.evaluate(&grouping.select, context)?;
        self.burn(items.len().saturating_mul(4), at)?;
        let members = match &grouping.by {
            Criterion::Key(key) => self.group_by(&items, key, context),
            Criterion::Adjacent(key) => self.group_adjacent(&items, key, context),
            Criterion::StartingWith(patterns) => self.group_at(&items, patterns, true, at),
            Criterion::EndingWith(patterns) => self.group_at(&items, patterns, false, at),
        }?;
        let groups = Vec::from_iter(
            members.into_iter().map(|(key, items)| Group { items: Sequence::from(items).shared(), key }),
        );
        let firsts = groups.iter().filter_map(|group| group.items.first()).collect();
        for (index, position) in self.order(&grouping.sorts, &firsts, &groups, context)?.into_iter().zip(1..) {
            let first = firsts.at(index);
            let focus = Focus::on_item(&first, position, groups.len());
            self.body(&grouping.body, &Context { group: Some(&groups[index]), ..context.on(focus) }, out)?;
        }
        Ok(())
    }

    fn keys_of(
        &mut self,
        item: &Item,
        place: (usize, usize),
        key: &Expression,
        context: &Context<'_>,
    ) -> Ran<Sequence> {
        let keys = self.evaluate(key, &context.on(Focus::on_item(item, place.0, place.1)))?;
        key.at.place(self.fuel.burn_reading(&keys)).map(|()| keys)
    }

    fn group_by(&mut self, items: &Sequence, key: &Expression, context: &Context<'_>) -> Ran<Vec<Members>> {
        // Each key has the number of its group, and the position of that group's last member.
        let (mut groups, mut known) = (Vec::<Members>::new(), HashMap::<Key, (usize, usize)>::new());
        for (item, position) in items.each().zip(1..) {
            for value in self.keys_of(&item, (position, items.len()), key, context)?.each() {
                let (number, last) = known.entry(value.atomize().into_key()).or_insert_with(|| {
                    groups.push((Some(typed(&value)), Vec::new()));
                    (groups.len() - 1, 0)
                });
                if std::mem::replace(last, position) != position {
                    groups[*number].1.push(item.clone().into_owned());
                }
            }
        }
        Ok(groups)
    }

    fn group_adjacent(&mut self, items: &Sequence, key: &Expression, context: &Context<'_>) -> Ran<Vec<Members>> {
        let mut groups = Vec::<Members>::new();
        for (item, position) in items.iter().zip(1..) {
            let keys = self.keys_of(&item, (position, items.len()), key, context)?;
            if keys.len() != 1 {
                return Err(key.at.failure(keys.is_not("one value for group-adjacent").with_code("XTTE1100")));
            }
            let value = typed(&keys.at(0));
            match groups.last_mut() {
                Some((Some(key), members)) if key.same(&value) => members.push(item),
                _ => groups.push((Some(value), vec![item])),
            }
        }
        Ok(groups)
    }

    /// A node that matches is the first of its group, or else the last.
    fn group_at(
        &mut self,
        items: &Sequence,
        patterns: &'a [Pattern],
        is_first: bool,
        at: &Element,
    ) -> Ran<Vec<Members>> {
        let (mut groups, mut has_ended) = (Vec::<Members>::new(), false);
        for item in items.iter() {
            let node = at.place(item.as_node().ok_or_else(|| item.is_not("a node").with_code("XTTE1120")))?;
            let is_match = self.matches_any(patterns, node)?;
            match groups.last_mut() {
                Some((_, members)) if !(if is_first { is_match } else { has_ended }) => members.push(item),
                _ => groups.push((None, vec![item])),
            }
            has_ended = is_match;
        }
        Ok(groups)
    }

    pub(super) fn analyze_string(
        &mut self,
        analysis: &'a Analysis,
        at: &Element,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) -> Ran {
        let input = self.evaluate(&analysis.select, context)?;
        let input = if input.is_empty() {
            "".into()
        } else {
            at.place(required(&input, Type::String, analysis.select.xpath.dialect))?
        };
        let (text, fuel) = (input.text(), self.fuel);
        let (pattern, flags) = (self.avt(&analysis.regex, at, context)?, self.avt(&analysis.flags, at, context)?);
        let regex = at.place(functions::regex(&pattern, &flags, fuel).map_err(|error| {
            let is_flags = error.code().is_some_and(|code| &*code.local == "FORX0001");
            error.with_code(if is_flags { "XTDE1145" } else { "XTDE1140" })
        }))?;
        if regex.matches_empty() {
            return Err(at.coded("XTDE1150", "the regex matches an empty string; make it need a character").into());
        }
        // Each substring, with the groups that it captures if it is a match.
        let (mut parts, mut end, mut search) = (Vec::new(), 0, regex.search(&text, true));
        while let Some(found) = at.place(search.next(&|units| fuel.burn(units)))? {
            self.burn(4 + regex.groups(), at)?;
            parts.push((&text[end..found.start], Vec::new()));
            end = found.end;
            parts.push((&text[found], (0..=regex.groups()).map(|number| search.group(number)).collect()));
        }
        parts.push((&text[end..], Vec::new()));
        parts.retain(|(part, _)| !part.is_empty());
        self.burn(text.len() / 8, at)?;
        for ((part, captured), position) in parts.iter().zip(1..) {
            let (item, body) =
                (Item::from(*part), if captured.is_empty() { &analysis.other } else { &analysis.matching });
            self.body(body, &Context { captured, ..context.on(Focus::on_item(&item, position, parts.len())) }, out)?;
        }
        Ok(())
    }
}

/// A grouping key that is untyped counts as a string.
fn typed(key: &Item) -> Atomic {
    key.untyped().map_or_else(|| key.atomize(), Atomic::from)
}
