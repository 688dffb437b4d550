//! Goes through selected items, in the order of `xsl:sort`.
//!
//! Sorting is stable, and text goes by code point unless `lang` or `case-order` asks to fold case.

use super::groups::Group;
use super::sink::Sink;
use super::{Context, Ran, Run};
use crate::atomic::Atomic;
use crate::xpath::eval::Focus;
use crate::xpath::keys::{self, Direction};
use crate::xpath::{Item, Sequence};
use crate::xslt::element::Element;
use crate::xslt::program::{Body, Expression, Sort};
use crate::{Node, trim};

/// How the values of one `xsl:sort` become keys.
#[derive(Clone, Copy)]
enum DataType {
    Own,
    Text,
    Number,
}

impl<'a> Run<'a> {
    /// Visits the items of `xsl:for-each` or `xsl:apply-templates`.
    pub(super) fn each(
        &mut self,
        select: &Expression,
        sorts: &'a [Sort],
        context: &Context<'_>,
        mut visit: impl FnMut(&mut Self, Focus<'_>) -> Ran,
    ) -> Ran {
        let (at, start) = (&select.at, self.places.len());
        if let (Some(below), Some(parent), []) = (&select.below, context.focus.as_node(), sorts)
            && let Some(work) = below.select(parent, &mut self.places)
        {
            self.burn(work, at)?;
            return self.each_place(parent, start, visit);
        }
        let items = self.evaluate(select, context)?;
        if !at.allows_2() && !items.is_nodes() {
            return Err(at.failure(items.at(0).is_not("a node-set")));
        }
        self.burn(items.len(), at)?;
        let order = if sorts.is_empty() { Vec::new() } else { self.order(sorts, &items, &[], context)? };
        (0..items.len()).try_for_each(|index| {
            visit(self, Focus::on_item(&items.at(order.get(index).copied().unwrap_or(index)), index + 1, items.len()))
        })
    }

    /// Visits the nodes below `parent` that `places` has from `start` on, and forgets them.
    pub(super) fn each_place(
        &mut self,
        parent: &Node,
        start: usize,
        mut visit: impl FnMut(&mut Self, Focus<'_>) -> Ran,
    ) -> Ran {
        let count = self.places.len() - start;
        if count > 0 {
            let mut node = parent.clone();
            for index in 0..count {
                node.move_to(self.places[start + index]);
                visit(self, Focus::on(&node, index + 1, count))?;
            }
            self.places.truncate(start);
        }
        Ok(())
    }

    pub(super) fn perform_sort(
        &mut self,
        sorts: &'a [Sort],
        body: &'a Body,
        at: &Element,
        context: &Context<'_>,
        out: &mut Sink<'_>,
    ) -> Ran {
        let items = self.items(body, false, context)?;
        let order = self.order(sorts, &items, &[], context)?;
        at.place(out.extend(order.into_iter().filter_map(|index| items.get(index)).collect(), self.fuel))
    }

    /// The indexes of the items in their new order. Each may be the first of one of `groups`.
    pub(super) fn order(
        &mut self,
        sorts: &'a [Sort],
        items: &Sequence,
        groups: &[Group],
        context: &Context<'_>,
    ) -> Ran<Vec<usize>> {
        let Some(Sort { at, .. }) = sorts.first() else { return Ok((0..items.len()).collect()) };
        self.burn(items.len().saturating_mul(2 * sorts.len()), at)?;
        let (mut directions, mut rules) = (Vec::new(), Vec::new());
        for sort in sorts {
            let (direction, data_type, upper_first) = self.settings(sort, context)?;
            directions.extend(std::iter::repeat_n(direction, 1 + usize::from(upper_first.is_some())));
            rules.push((sort, data_type, upper_first));
        }
        let mut keys = Vec::with_capacity(items.len() * directions.len());
        for (index, item) in items.each().enumerate() {
            let focus = Focus::on_item(&item, index + 1, items.len());
            let context = Context { group: groups.get(index).or(context.group), ..context.on(focus) };
            for &(sort, data_type, upper_first) in &rules {
                let key = self.sort_key(sort, data_type, &context)?;
                // Texts that differ only in case are told apart by a second key.
                match (upper_first, key.as_ref().and_then(Atomic::as_str)) {
                    (None, _) => keys.push(key),
                    (Some(_), None) => keys.extend([key, None]),
                    (Some(upper), Some(text)) => {
                        let cases = text.chars().map(|c| if c.is_uppercase() == upper { '0' } else { '1' });
                        keys.extend([text.to_lowercase(), cases.collect()].map(|key| Some(key.into())));
                    }
                }
            }
        }
        at.place(keys::order(&keys, &directions, self.fuel).map_err(|error| error.with_code("XTDE1030")))
    }

    /// The last says whether upper case comes first, if case is folded.
    fn settings(&mut self, sort: &'a Sort, context: &Context<'_>) -> Ran<(Direction, DataType, Option<bool>)> {
        let at = &sort.at;
        let invalid = |attribute, value: &str, advice| Err(at.invalid("XTDE0030", attribute, value, advice).into());
        let is_descending = match trim(&self.avt(&sort.order, at, context)?) {
            "" | "ascending" => false,
            "descending" => true,
            other => return invalid("order", other, "ascending or descending"),
        };
        let data_type = match trim(&self.avt(&sort.data_type, at, context)?) {
            "" if at.is_2() => DataType::Own,
            "" | "text" => DataType::Text,
            "number" => DataType::Number,
            other => return invalid("data-type", other, "text or number"),
        };
        let (lang, collation) = (self.avt(&sort.lang, at, context)?, self.avt(&sort.collation, at, context)?);
        at.check_collation("XTDE1035", "collation", &collation)?;
        let upper_first = match trim(&self.avt(&sort.case_order, at, context)?) {
            _ if !collation.is_empty() => None,
            _ if !matches!(lang.split('-').next(), Some("" | "en")) => return invalid("lang", &lang, "en, or no lang"),
            "" => (!lang.is_empty()).then_some(false),
            "upper-first" => Some(true),
            "lower-first" => Some(false),
            other => return invalid("case-order", other, "upper-first or lower-first"),
        };
        Ok((Direction { is_descending, is_empty_greatest: false }, data_type, upper_first))
    }

    fn sort_key(&mut self, sort: &'a Sort, data_type: DataType, context: &Context<'_>) -> Ran<Option<Atomic>> {
        let (value, at) = (self.items(&sort.key, true, context)?, &sort.at);
        self.burn(2 * value.first_text_weight(), at)?;
        let item = at.place(value.optional_in(at.dialect()).map_err(|error| error.with_code("XTTE1020")))?;
        Ok(match data_type {
            DataType::Own => item.as_deref().map(Item::atomize),
            DataType::Text => Some(value.string_in(at.dialect()).into()),
            DataType::Number => Some(value.number_in(at.dialect()).into()),
        })
    }
}
