//! The value of an expression while it is evaluated. Copying one, counting it or cutting a piece from it takes constant
//! time, and one item takes no allocation.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::eval::{Fuel, Outcome};
use super::memo::Answer;
use super::{Dialect, EvalError, Item};
use crate::Node;
use crate::atomic::{Atomic, Type};
use crate::tree::NodeList;

/// With fewer items than this, looking at each is as quick as any other way.
pub(crate) const LONG: usize = 16;

#[derive(Clone, Default)]
pub(crate) enum Sequence {
    #[default]
    Empty,
    One(Item),
    /// Two or more of the items.
    Items(Rc<Items>, Range<usize>),
    /// Any number of nodes of one document, in its order.
    List(NodeList),
    /// Two or more consecutive integers: the first, and how many.
    Integers(i64, usize),
}

/// The predicate that asks for an index, and how it compares.
type IndexName = (Option<u64>, Type, Dialect);

pub(crate) struct Items {
    pub(super) items: Vec<Item>,
    /// It has been found that they make no [`NodeList`].
    is_no_list: Cell<bool>,
    pub(super) indexes: RefCell<HashMap<IndexName, Answer>>,
}

impl Sequence {
    pub fn integers(first: i64, count: usize) -> Self {
        match count {
            0 => Self::Empty,
            1 => first.into(),
            _ => Self::Integers(first, count),
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Empty => 0,
            Self::One(_) => 1,
            Self::Items(_, range) => range.len(),
            Self::List(list) => list.len(),
            Self::Integers(_, count) => *count,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The index must be below the length.
    #[inline]
    pub fn at(&self, index: usize) -> Cow<'_, Item> {
        match self {
            Self::Empty => unreachable!("the empty sequence has no index"),
            Self::One(item) => Cow::Borrowed(item),
            Self::Items(all, range) => Cow::Borrowed(&all.items[range.start + index]),
            Self::List(list) => Cow::Owned(list.get(index).into()),
            Self::Integers(first, _) => Cow::Owned(first.wrapping_add(index as i64).into()),
        }
    }

    pub fn get(&self, index: usize) -> Option<Item> {
        (index < self.len()).then(|| self.at(index).into_owned())
    }

    pub fn first(&self) -> Option<Item> {
        self.get(0)
    }

    /// The items, without a copy of those that are stored.
    pub fn each(&self) -> impl DoubleEndedIterator<Item = Cow<'_, Item>> + ExactSizeIterator {
        (0..self.len()).map(|index| self.at(index))
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Item> + ExactSizeIterator {
        self.each().map(Cow::into_owned)
    }

    /// The items at these indexes, as far as there are any.
    pub fn slice(&self, indexes: Range<usize>) -> Self {
        let end = indexes.end.min(self.len());
        let start = indexes.start.min(end);
        match (self, end - start) {
            (_, 0) => Self::Empty,
            (Self::Items(all, range), 2..) => Self::Items(all.clone(), range.start + start..range.start + end),
            (Self::List(list), 2..) => Self::List(list.slice(start..end)),
            (Self::Integers(first, _), count) => Self::integers(first.wrapping_add(start as i64), count),
            _ => Self::One(self.at(start).into_owned()),
        }
    }

    /// For a value that will be read many times.
    #[inline]
    pub fn shared(self) -> Self {
        if let Self::Items(all, range) = &self
            && range.len() >= LONG
            && !all.is_no_list.get()
        {
            let nodes = all.items[range.clone()].iter().map(|item| item.as_node().cloned());
            match nodes.collect::<Option<Vec<_>>>().and_then(|nodes| NodeList::of(&nodes)) {
                Some(list) => return Self::List(list),
                None => all.is_no_list.set(true),
            }
        }
        self
    }

    /// Whether the two are known to be the same without a look at each item.
    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Empty, Self::Empty) => true,
            // Equal numbers can differ in their sign, and equal times in their zone.
            (Self::One(a), Self::One(b)) => a == b && (a.is_text() || a.string() == b.string()),
            (Self::Items(a, these), Self::Items(b, those)) => Rc::ptr_eq(a, b) && these == those,
            (Self::List(a), Self::List(b)) => a.id() == b.id() && a.bounds() == b.bounds(),
            _ => false,
        }
    }

    /// The effective boolean value.
    #[inline]
    pub fn boolean(&self) -> Outcome<bool> {
        match self {
            Self::Empty => Ok(false),
            Self::One(item) => item.boolean(),
            Self::List(list) => Ok(list.len() > 0),
            _ if self.is_nodes() => Ok(true),
            _ => Err(EvalError::new("FORG0006", format!("{} is neither true nor false", self.described()))),
        }
    }

    /// Whether it is empty or starts with a node. In XPath 1.0 it is then a node-set.
    pub fn is_nodes(&self) -> bool {
        matches!(self, Self::List(_)) || self.each().next().is_none_or(|first| first.as_node().is_some())
    }

    pub fn contains(&self, node: &Node) -> bool {
        match self {
            Self::List(list) => list.contains(node),
            Self::Integers(..) => false,
            _ => self.each().any(|item| item.as_node() == Some(node)),
        }
    }

    /// The text of the first item.
    pub fn string_in(&self, dialect: Dialect) -> Cow<'_, str> {
        match self {
            Self::List(list) => list.first_text(),
            _ => match self.each().next() {
                Some(Cow::Borrowed(item)) => item.string_in(dialect),
                Some(Cow::Owned(item)) => item.string_in(dialect).into_owned().into(),
                None => "".into(),
            },
        }
    }

    /// The number of the first item.
    pub fn number_in(&self, dialect: Dialect) -> f64 {
        self.each().next().map_or(f64::NAN, |item| item.number_in(dialect))
    }

    /// The item, unless there are several.
    #[inline]
    pub fn optional(&self) -> Outcome<Option<Cow<'_, Item>>> {
        match self.len() {
            0 => Ok(None),
            1 => Ok(Some(self.at(0))),
            _ => Err(self.is_not("at most one item")),
        }
    }

    /// As [`Sequence::optional`], except that XPath 1.0 takes the first of several.
    #[inline]
    pub fn optional_in(&self, dialect: Dialect) -> Outcome<Option<Cow<'_, Item>>> {
        if dialect.is_lenient() { Ok(self.each().next()) } else { self.optional() }
    }

    /// The atomized item, unless there are several.
    pub fn atomize(self, fuel: &Fuel) -> Outcome<Option<Atomic>> {
        fuel.burn(self.first_text_weight())?;
        match self {
            Self::One(Item::Atomic(atomic)) => Ok(Some(atomic)),
            other => Ok(other.optional()?.map(|item| item.atomize())),
        }
    }

    pub fn into_items(self, fuel: &Fuel) -> Outcome<Vec<Item>> {
        match self {
            // They were paid for when they were put together.
            Self::Items(mut all, range) if range.len() == all.items.len() && Rc::strong_count(&all) == 1 => {
                Ok(Rc::get_mut(&mut all).map(|all| std::mem::take(&mut all.items)).unwrap_or_default())
            }
            Self::One(item) => Ok(vec![item]),
            other => fuel.burn(other.len()).map(|()| other.iter().collect()),
        }
    }

    pub fn into_nodes(self, fuel: &Fuel) -> Outcome<Vec<Node>> {
        if let Self::List(list) = &self {
            return fuel.burn(list.len()).map(|()| list.iter().collect());
        }
        let node = |item| if let Item::Node(node) = item { Ok(node) } else { Err(item.is_not("a node-set")) };
        self.into_items(fuel)?.into_iter().map(node).collect()
    }

    /// The work that reading the text of the first item costs.
    pub fn first_text_weight(&self) -> usize {
        self.each().next().map_or(0, |item| item.text_weight())
    }

    /// The work that making it has cost, if its items were there before.
    pub fn weight(&self) -> usize {
        match self {
            Self::One(Item::Atomic(atomic)) => atomic.weight(),
            Self::Items(all, range) if Rc::strong_count(all) == 1 => range.len(),
            _ => 1,
        }
    }

    pub fn described(&self) -> String {
        match self.len() {
            0 => "the empty sequence".to_owned(),
            1 => self.at(0).described(),
            count => format!("a sequence of {count} items that starts with {}", self.at(0).described()),
        }
    }

    pub fn is_not(&self, expected: &str) -> EvalError {
        EvalError::new("XPTY0004", format!("expected {expected} but found {}", self.described()))
    }
}

/// Joins items into a sequence.
#[derive(Default)]
pub(crate) struct Collector {
    /// All that was added, if that was one sequence.
    only: Sequence,
    items: Vec<Item>,
}

impl Collector {
    /// It does not pay for the item.
    #[inline]
    pub fn push(&mut self, item: Item) {
        if self.items.is_empty() {
            match std::mem::take(&mut self.only) {
                Sequence::Empty => return self.only = Sequence::One(item),
                Sequence::One(first) => self.items.push(first),
                earlier => self.items.extend(earlier.iter()),
            }
        }
        self.items.push(item);
    }

    pub fn add(&mut self, more: Sequence, fuel: &Fuel) -> Outcome<()> {
        if self.items.is_empty() && self.only.is_empty() {
            self.only = more;
        } else if !more.is_empty() {
            fuel.burn(self.only.len().saturating_add(more.len()).saturating_mul(2))?;
            match more {
                Sequence::One(item) => self.push(item),
                more => more.iter().for_each(|item| self.push(item)),
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Sequence {
        if self.items.is_empty() { self.only } else { self.items.into() }
    }
}

impl From<Vec<Item>> for Sequence {
    fn from(mut items: Vec<Item>) -> Self {
        match items.len() {
            0 | 1 => items.pop().into(),
            count => Self::Items(
                Rc::new(Items { items, is_no_list: Cell::new(false), indexes: RefCell::default() }),
                0..count,
            ),
        }
    }
}

impl From<Vec<Node>> for Sequence {
    fn from(mut nodes: Vec<Node>) -> Self {
        if nodes.len() < 2 { nodes.pop().into() } else { Vec::from_iter(nodes.into_iter().map(Item::Node)).into() }
    }
}

impl<T: Into<Item>> From<T> for Sequence {
    fn from(item: T) -> Self {
        Self::One(item.into())
    }
}

impl<T: Into<Item>> From<Option<T>> for Sequence {
    fn from(item: Option<T>) -> Self {
        item.map_or(Self::Empty, |item| Self::One(item.into()))
    }
}

impl<T: Into<Item>> FromIterator<T> for Sequence {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut all = Collector::default();
        items.into_iter().for_each(|item| all.push(item.into()));
        all.finish()
    }
}
