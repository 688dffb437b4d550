//! `xsl:sort`. Sorting is stable, and text goes by code point unless `lang` or `case-order` asks to fold case.

use std::cmp::Ordering;

use super::program::{Selection, Sort};
use super::run::{Context, Ran, Run};
use crate::Node;
use crate::xpath::Dialect;

/// The key of one node. NaN is `None`, which comes first.
#[derive(PartialEq, PartialOrd)]
enum Key {
    Number(Option<f64>),
    /// The text, and what breaks a tie between texts that differ in case.
    Text(String, Vec<bool>),
}

impl Run<'_> {
    pub(super) fn select(&mut self, selection: &Selection, context: Context<'_>) -> Ran<Vec<Node>> {
        let at = &selection.nodes.at;
        let nodes = self.evaluate(&selection.nodes, context)?.into_nodes().map_err(|error| at.error(error))?;
        if selection.sorts.is_empty() {
            return Ok(nodes);
        }
        let mut order: Vec<_> = (0..nodes.len()).collect();
        for sort in selection.sorts.iter().rev() {
            self.burn(4 * nodes.len(), at)?;
            let is_descending = match &*self.avt(&sort.order, at, context)? {
                "" | "ascending" => false,
                "descending" => true,
                other => return Err(sort.key.at.invalid("order", other, "ascending or descending").into()),
            };
            let keys = self.sort_keys(sort, &nodes, context)?;
            order.sort_by(|&a, &b| {
                let ordering = keys[a].partial_cmp(&keys[b]).unwrap_or(Ordering::Equal);
                if is_descending { ordering.reverse() } else { ordering }
            });
        }
        Ok(order.into_iter().map(|index| nodes[index].clone()).collect())
    }

    fn sort_keys(&mut self, sort: &Sort, nodes: &[Node], context: Context<'_>) -> Ran<Vec<Key>> {
        let (at, dialect) = (&sort.key.at, sort.key.xpath.dialect);
        let (data_type, lang) = (self.avt(&sort.data_type, at, context)?, self.avt(&sort.lang, at, context)?);
        if !matches!(&*data_type, "" | "text" | "number") {
            return Err(at.invalid("data-type", &data_type, "text or number").into());
        }
        if !matches!(lang.split('-').next(), Some("" | "en")) {
            return Err(at.invalid("lang", &lang, "en, or no lang").into());
        }
        let upper_first = match &*self.avt(&sort.case_order, at, context)? {
            "" => (!lang.is_empty()).then_some(false),
            "upper-first" => Some(true),
            "lower-first" => Some(false),
            other => return Err(at.invalid("case-order", other, "upper-first or lower-first").into()),
        };
        let keys = Context::each(nodes).map(|context| {
            let value = self.evaluate(&sort.key, context)?;
            self.burn(2 * value.first_text_weight(), at)?;
            let is_typed = data_type.is_empty() && dialect == Dialect::XPath2 && value.is_number();
            if data_type == "number" || is_typed {
                return Ok(Key::Number(Some(value.number_in(dialect)).filter(|number| !number.is_nan())));
            }
            let text = value.string();
            Ok(match upper_first {
                Some(upper) => {
                    Key::Text(text.to_lowercase(), text.chars().map(|c| c.is_uppercase() != upper).collect())
                }
                None => Key::Text(text.into_owned(), Vec::new()),
            })
        });
        keys.collect()
    }
}
