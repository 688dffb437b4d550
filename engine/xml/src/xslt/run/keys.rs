//! `key()`. A key's index of a tree is built when it is first asked for.

use std::collections::HashMap;

use super::{Computed, Context, Ran, Run};
use crate::atomic::{Atomic, Key};
use crate::tree::Stored;
use crate::xpath::eval::Focus;
use crate::xpath::path::normalise;
use crate::xpath::{Dialect, Item, Sequence};
use crate::xslt::element::Element;
use crate::{Node, NodeKind, QName, excerpt};

pub(super) type KeyIndex = HashMap<Key, Sequence>;

/// A key that is declared in version 1.0 compares text, and any other compares as `eq` does.
fn key_of(item: &Item, is_text: bool) -> Option<Key> {
    let value = if is_text { Atomic::from(item.string_in(Dialect::XPath1)) } else { item.atomize() };
    (!value.is_nan()).then(|| value.into_key())
}

impl Run<'_> {
    pub(super) fn key(
        &mut self,
        arguments: &[Sequence],
        at: &Element,
        dialect: Dialect,
        focus: Focus<'_>,
    ) -> Ran<Sequence> {
        let (keys, wanted) = (&self.program.keys, &arguments[1]);
        let text = arguments[0].string_in(dialect);
        let name = text.contains([':', ' ']).then(|| at.place(at.named_by(&arguments[0], "XTDE1260"))).transpose()?;
        let is_it = |known: &QName| name.as_ref().map_or_else(|| known.is("", &text), |name| name == known);
        let undefined = || at.coded("XTDE1260", format!("the key {} is not defined", excerpt(&text)));
        let number = keys.iter().position(|(known, _)| is_it(known)).ok_or_else(undefined)?;
        let within = match arguments.get(2) {
            None => None,
            Some(top) => match top.first() {
                Some(Item::Node(node)) if top.len() == 1 => Some(node),
                _ => return Err(at.failure(top.is_not("one node"))),
            },
        };
        let root = at
            .place(within.as_ref().map_or_else(|| focus.node(), Ok).map_err(|error| error.with_code("XTDE1270")))?
            .root();
        if root.kind() != NodeKind::Document {
            return Err(at.coded("XTDE1270", "key() needs a node that is in a document").into());
        }
        let slot = (number, root);
        if !self.keys.contains_key(&slot) {
            self.keys.insert(slot.clone(), Computed::Begun);
            let index =
                self.nested(self.stack.dependency, at, |run| run.isolated(|run| run.index(number, &slot.1, at)))?;
            self.keys.insert(slot.clone(), Computed::Done(index));
        }
        let Computed::Done(index) = &self.keys[&slot] else {
            return Err(at.coded("XTDE0640", format!("the key {} depends on itself", keys[number].0)).into());
        };
        at.place(self.fuel.burn_reading(wanted))?;
        let is_text = keys[number].1.iter().any(|definition| !definition.at.is_2());
        let mut lists = wanted.each().filter_map(|item| index.get(&key_of(&item, is_text)?));
        let within = within.filter(|top| *top != slot.1);
        if wanted.len() == 1 && within.is_none() {
            return Ok(lists.next().cloned().unwrap_or_default());
        }
        let mut found = Vec::new();
        for nodes in lists {
            found.extend(at.place(nodes.clone().into_nodes(self.fuel))?);
        }
        if let Some(top) = within {
            self.burn(4 * found.len(), at)?;
            found.retain(|node| *node == top || node.ancestors().any(|around| around == top));
        }
        normalise(&mut found);
        Ok(found.into())
    }

    fn index(&mut self, number: usize, top: &Node, at: &Element) -> Ran<KeyIndex> {
        let (mut index, definitions) = (HashMap::<Key, Vec<Node>>::new(), &self.program.keys[number].1);
        let is_text = definitions.iter().any(|definition| !definition.at.is_2());
        for definition in definitions {
            self.burn(top.size(), at)?;
            let might_match = |it: &Stored<'_>| definition.patterns.iter().any(|one| one.might_match(it.kind, it.name));
            for node in top.stored_subtree().filter(might_match).map(|it| top.at(it.place)) {
                if self.matches_any(&definition.patterns, &node)? {
                    let values = self.items(&definition.value, true, &Context::of(&node))?;
                    self.burn(values.len().saturating_mul(4), at)?;
                    at.place(self.fuel.burn_reading(&values))?;
                    for key in values.each().filter_map(|value| key_of(&value, is_text)) {
                        index.entry(key).or_default().push(node.clone());
                    }
                }
            }
        }
        let in_order = |(key, mut nodes)| {
            normalise(&mut nodes);
            (key, Sequence::from(nodes).shared())
        };
        Ok(index.into_iter().map(in_order).collect())
    }
}
