//! Finds the items of a long sequence whose key equals a value, by an index that is built when it is wanted a second time.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::rc::Rc;

use super::ast::{Expr, TypeOperator};
use super::eval::{Evaluator, Focus, Outcome};
use super::filter::unless_invalid;
use super::memo::{self, Answer, Question};
use super::predicate::Predicate;
use super::sequence::LONG;
use super::types::ItemType;
use super::{Dialect, Item, Sequence};
use crate::atomic::{Atomic, Key, Type};
use crate::tree::{NodeList, Places, Reads};

/// What an index takes for each key, apart from its text and its items.
const KEY_BYTES: usize = 96;
/// What filing an item under a key costs.
const FILING_FUEL: usize = 8;

/// The items that have one key, by their indexes in the whole sequence.
enum Filed {
    One(u32),
    Several(Vec<u32>),
    /// Many nodes of a list, which are a list too.
    List(Vec<u32>, Rc<Places>),
}

impl Filed {
    fn indexes(&self) -> &[u32] {
        match self {
            Self::One(index) => std::slice::from_ref(index),
            Self::Several(indexes) | Self::List(indexes, _) => indexes,
        }
    }

    fn add(&mut self, index: u32) {
        match self {
            _ if self.indexes().last() == Some(&index) => {}
            Self::One(first) => *self = Self::Several(vec![*first, index]),
            Self::Several(indexes) | Self::List(indexes, _) => indexes.push(index),
        }
    }

    fn within(&self, run: &Range<usize>) -> &[u32] {
        let before = |bound: usize| self.indexes().partition_point(|index| (*index as usize) < bound);
        &self.indexes()[before(run.start)..before(run.end)]
    }
}

pub(crate) struct Index {
    filed: HashMap<Key, Filed>,
    /// If it is of a list, all its nodes as they were then. Edits may since have moved them.
    all: Option<Rc<Places>>,
    /// No item has more than one key.
    has_single_keys: bool,
    /// Some keys are text that was cast, as `=` does and `eq` does not.
    has_cast_keys: bool,
}

impl Index {
    pub(super) fn bytes(&self) -> usize {
        let bytes = |(key, filed): (&Key, &Filed)| KEY_BYTES + 16 * key.value().weight() + 8 * filed.indexes().len();
        self.filed.iter().map(bytes).sum()
    }
}

/// The type as which an item is compared with one that is untyped.
fn compared_as(item: &Item) -> Type {
    match item {
        Item::Atomic(atomic) if atomic.is_numeric() => Type::Double,
        Item::Atomic(atomic) if !item.is_text() => atomic.type_of(),
        _ => Type::String,
    }
}

/// The type that an expression plainly has, unless that is text.
fn evident_type(key: &Expr) -> Option<Type> {
    match key {
        Expr::Typed(_, TypeOperator::CastAs, target) if let ItemType::Atomic(target) = target.item => {
            let is_text = target.derives_from(Type::String) || matches!(target, Type::Untyped | Type::AnyUri);
            (!is_text).then_some(if target.derives_from(Type::Decimal) { Type::Double } else { target })
        }
        Expr::Call(call) if call.function.name == "number" => Some(Type::Double),
        _ => None,
    }
}

/// `None` if the item would be compared in some other way, or not at all.
fn comparable(item: &Item, by: Type, dialect: Dialect) -> Option<Atomic> {
    match (by, item) {
        (Type::String, Item::Atomic(Atomic::String(text, _) | Atomic::Untyped(text))) => Some(text.clone().into()),
        (Type::String, _) => item.is_text().then(|| Atomic::from(&*item.string())),
        // A decimal is compared with a float as a float.
        (_, Item::Atomic(Atomic::Float(_))) => None,
        (Type::Double, _) if item.is_number() || (item.is_text() && dialect.is_lenient()) => {
            Some(item.number_in(dialect).into())
        }
        _ if dialect.is_1() => None,
        (_, Item::Atomic(atomic)) if atomic.type_of() == by => Some(atomic.clone()),
        _ => Atomic::parse(&item.untyped()?, by).ok(),
    }
}

impl Evaluator<'_> {
    /// Applies a predicate that compares a key with something fixed. `None` if it has to be tried on each item.
    pub(crate) fn look_up(
        &mut self,
        items: &Sequence,
        predicate: &Predicate,
        enough: usize,
        is_reverse: bool,
    ) -> Outcome<Option<Sequence>> {
        let Some((key, _, wanted)) = predicate.expr.as_comparison() else { return Ok(None) };
        let wanted = self.eval(wanted, Focus::on_item(&items.at(0), 1, items.len()))?;
        let first = wanted.first();
        let by = evident_type(key).or(first.as_ref().map(compared_as)).unwrap_or(Type::String);
        let Some(index) = self.index(items, Some(predicate), key, by)? else { return Ok(None) };
        let casts = index.has_cast_keys || (by != Type::String && first.is_some_and(|first| first.is_text()));
        let differs = wanted.len() > 1 || !index.has_single_keys || (casts && !self.dialect.is_lenient());
        if !predicate.expr.is_general() && differs {
            return Ok(None);
        }
        match self.find(items, &index, &wanted, by)? {
            Some(found) if !self.is_exact(by) => self.keep(&found, &predicate.expr, enough, is_reverse).map(Some),
            found => Ok(found),
        }
    }

    /// What `=` gives, if one side is a long sequence that has an index.
    pub(super) fn have_equal_items(&mut self, left: &Sequence, right: &Sequence) -> Outcome<Option<bool>> {
        let (items, wanted) = if left.len() > right.len() { (left, right) } else { (right, left) };
        let Some(by) = wanted.each().next().filter(|_| items.len() >= LONG).map(|first| compared_as(&first)) else {
            return Ok(None);
        };
        let Some(index) = self.index(items, None, &Expr::Context, by)? else { return Ok(None) };
        let run = run_of(items);
        for item in wanted.each() {
            let Some(filed) = self.filed_under(&index, &item, by)? else { return Ok(None) };
            if let Some(first) = filed.and_then(|filed| filed.within(&run).first()) {
                let is_equal = self.is_exact(by) || {
                    let found = items.at(*first as usize - run.start);
                    found.atomize().compare_general(crate::atomic::Comparison::Equal, &item.atomize()) == Ok(true)
                        && !(self.dialect.is_lenient() && (found.is_text() || item.is_text()))
                };
                return Ok(is_equal.then_some(true));
            }
        }
        Ok(Some(false))
    }

    /// Whether all that an index finds is equal to the value. Decimals can differ although their doubles do not.
    fn is_exact(&self, by: Type) -> bool {
        self.dialect.is_1() || by != Type::Double
    }

    /// `None` if the index cannot tell.
    fn filed_under<'i>(&self, index: &'i Index, item: &Item, by: Type) -> Outcome<Option<Option<&'i Filed>>> {
        self.fuel.burn(item.text_weight())?;
        // Two texts are compared as texts, whatever else is wanted.
        let key = comparable(item, by, self.dialect).filter(|_| !(index.has_cast_keys && item.is_text()));
        Ok(key.map(|key| index.filed.get(&key.into_key())))
    }

    /// The items that have one of the wanted keys.
    fn find(&self, items: &Sequence, index: &Index, wanted: &Sequence, by: Type) -> Outcome<Option<Sequence>> {
        let (run, mut found) = (run_of(items), Vec::new());
        let pick = |indexes: &[u32]| {
            self.fuel.burn(indexes.len())?;
            Ok(Some(indexes.iter().map(|index| items.at(*index as usize - run.start).into_owned()).collect()))
        };
        for item in wanted.each() {
            let Some(filed) = self.filed_under(index, &item, by)? else { return Ok(None) };
            match (filed, items, wanted.len()) {
                (Some(Filed::List(_, places)), Sequence::List(list), 1) => {
                    let filed = match index.all.as_ref().filter(|then| !Rc::ptr_eq(then, list.all())) {
                        Some(then) => self.fuel.burn(places.len()).map(|()| list.moved_since(then, places))?,
                        None => NodeList::new(list.any(), places.clone()),
                    };
                    return Ok(Some(Sequence::List(filed.within(list.bounds()))));
                }
                (Some(filed), _, 1) => return pick(filed.within(&run)),
                (Some(filed), ..) => {
                    self.fuel.burn(filed.within(&run).len())?;
                    found.extend(filed.within(&run));
                }
                (None, ..) => {}
            }
        }
        found.sort_unstable();
        found.dedup();
        Ok(pick(&found)?.map(Sequence::shared))
    }

    /// Of the whole sequence of which this is a run.
    fn index(
        &mut self,
        items: &Sequence,
        predicate: Option<&Predicate>,
        key: &Expr,
        by: Type,
    ) -> Outcome<Option<Rc<Index>>> {
        let build = |own: &mut Self, whole: &Sequence| Ok(own.file(whole, key, by)?.map(Rc::new).map(Answer::Index));
        let answer = self.when_asked_again(items, predicate, by, build)?;
        Ok(if let Answer::Index(index) = answer { Some(index) } else { None })
    }

    /// What is known about the keys of the whole sequence. It is built when it is wanted a second time.
    pub(super) fn when_asked_again(
        &mut self,
        items: &Sequence,
        predicate: Option<&Predicate>,
        by: Type,
        build: impl FnOnce(&mut Self, &Sequence) -> Outcome<Option<Answer>>,
    ) -> Outcome<Answer> {
        let (dialect, id) = (self.dialect, predicate.map(|predicate| predicate.id));
        let advance = |own: &mut Self, known: Option<Answer>, whole: Sequence| match known {
            Some(_) => {
                Ok::<_, super::EvalError>(unless_invalid(build(own, &whole))?.flatten().unwrap_or(Answer::Impossible))
            }
            None => Ok(Answer::AskedOnce),
        };
        match items {
            Sequence::List(list) => {
                let edition = list.any().edition(predicate.map_or(Reads::ALL, |predicate| predicate.reads));
                let transformation = predicate.filter(|it| it.generates_ids).map_or(0, |_| self.host.transformation());
                let question = Question::Index { list: list.id(), predicate: id, by, dialect, edition, transformation };
                match memo::recall(&question) {
                    known @ (None | Some(Answer::AskedOnce)) => advance(self, known, Sequence::List(list.whole()))
                        .inspect(|answer| memo::keep(question, answer.clone())),
                    Some(known) => Ok(known),
                }
            }
            Sequence::Items(all, _) => {
                let known = all.indexes.borrow().get(&(id, by, dialect)).cloned();
                match known {
                    None | Some(Answer::AskedOnce) => {
                        advance(self, known, Sequence::Items(all.clone(), 0..all.items.len()))
                            .inspect(|answer| _ = all.indexes.borrow_mut().insert((id, by, dialect), answer.clone()))
                    }
                    Some(known) => Ok(known),
                }
            }
            _ => Ok(Answer::Impossible),
        }
    }

    fn file(&mut self, items: &Sequence, key: &Expr, by: Type) -> Outcome<Option<Index>> {
        let mut index = Index { filed: HashMap::new(), all: None, has_single_keys: true, has_cast_keys: false };
        for (item, at) in items.each().zip(0..) {
            let keys = self.eval(key, Focus::on_item(&item, 1, 1))?;
            index.has_single_keys &= keys.len() <= 1;
            for key in keys.each() {
                self.fuel.burn(key.text_weight() + FILING_FUEL)?;
                index.has_cast_keys |= by != Type::String && key.is_text();
                let Some(key) = comparable(&key, by, self.dialect) else { return Ok(None) };
                match (!key.is_nan()).then(|| index.filed.entry(key.into_key())) {
                    Some(Entry::Occupied(mut filed)) => filed.get_mut().add(at),
                    Some(Entry::Vacant(free)) => _ = free.insert(Filed::One(at)),
                    None => {}
                }
            }
        }
        if let Sequence::List(list) = items {
            index.all = Some(list.all().clone());
            for filed in index.filed.values_mut().filter(|filed| filed.indexes().len() >= LONG) {
                *filed = Filed::List(filed.indexes().to_vec(), list.pick(filed.indexes()));
            }
        }
        Ok(Some(index))
    }
}

/// Where the items are in the whole sequence of which they are a run.
fn run_of(items: &Sequence) -> Range<usize> {
    match items {
        Sequence::List(list) => list.run(),
        Sequence::Items(_, run) => run.clone(),
        other => 0..other.len(),
    }
}
