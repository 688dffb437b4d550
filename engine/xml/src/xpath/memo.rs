//! What evaluations have worked out about long lists of nodes, so that a loop over such a list is not quadratic.
//!
//! It is kept for as long as a [`MemoScope`] is open on the thread. So it begins empty at a point that the caller
//! chooses, and the work that is counted from there on depends only on what is evaluated. An entry changes no result.

use std::cell::RefCell;
use std::collections::HashMap;
use std::marker::PhantomData;
use std::rc::Rc;

use super::Dialect;
use super::ast::{Axis, NodeTest};
use super::lookup::Index;
use crate::atomic::{Atomic, Type};
use crate::tree::{Move, Places};

/// When the entries come to more than this, they are all dropped.
const MAX_BYTES: usize = 32 << 20;
/// The same while a query runs, which may join several long lists. Its work bounds what it can keep.
const MAX_BYTES_IN_QUERY: usize = 8 * MAX_BYTES;
const ENTRY_BYTES: usize = 256;
/// What looking for an answer costs.
pub(super) const RECALL_FUEL: usize = 4;

/// Lists and predicates go by their ids. What depends on text has the `edition` of its document.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Question {
    Nodes { layout: u64, selection: Selection },
    Index { list: u64, predicate: Option<u64>, by: Type, dialect: Dialect, edition: u64, transformation: u64 },
    Total { list: u64, function: &'static str, dialect: Dialect, edition: u64 },
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Selection {
    StepFromNodes { places: Vec<u32>, axis: Axis, test: NodeTest },
    StepFromList { list: u64, axis: Axis, test: NodeTest },
    Union { lists: [u64; 2] },
    Filter { list: u64, predicate: u64, edition: u64 },
}

impl Selection {
    /// If it is of one node's children, and all that the move did was to add one: where that is, and the test for it.
    pub fn candidate(&self, moved: &Move) -> Option<(u32, &NodeTest)> {
        let Self::StepFromNodes { places, axis: Axis::Child, test } = self else { return None };
        let [parent] = places[..] else { return None };
        Some((moved.new_child_of(parent)?, test))
    }

    /// Whether it is sure to have the same nodes after the move as before. A list that it names has them, or else would
    /// have another id by now.
    pub fn outlasts(&self, moved: &Move) -> bool {
        let keeps = |test: &NodeTest| moved.keeps(test.kind, test.local.as_deref());
        match self {
            Self::StepFromNodes { places, axis, test } => {
                let has_same_children =
                    *axis == Axis::Child && matches!(places[..], [one] if moved.keeps_children_of(one));
                places.iter().all(|place| moved.is_after(*place)) && (has_same_children || keeps(test))
            }
            Self::StepFromList { axis, test, .. } => *axis == Axis::Parent || keeps(test),
            Self::Union { .. } | Self::Filter { .. } => true,
        }
    }
}

#[derive(Clone)]
pub(crate) enum Answer {
    Places(Rc<Places>),
    Index(Rc<Index>),
    Total(Option<Atomic>),
    /// The sum of the first node, of the first two, and so on.
    Sums(Rc<[f64]>),
    /// A number for each node that has one, in rising order.
    Ranks(Rc<[f64]>),
    /// It was not worth working out the first time.
    AskedOnce,
    /// It cannot be worked out for the whole list.
    Impossible,
}

#[derive(Default)]
struct Memo {
    scopes: usize,
    queries: usize,
    answers: HashMap<Question, (Answer, usize)>,
    bytes: usize,
}

impl Memo {
    fn max_bytes(&self) -> usize {
        if self.queries > 0 { MAX_BYTES_IN_QUERY } else { MAX_BYTES }
    }
}

thread_local! {
    static MEMO: RefCell<Memo> = RefCell::default();
}

/// Lets the evaluations on this thread share their work on long lists, until the outermost scope is dropped.
pub struct MemoScope {
    is_query: bool,
    on_one_thread: PhantomData<Rc<()>>,
}

impl MemoScope {
    pub fn open() -> Self {
        MEMO.with_borrow_mut(|memo| memo.scopes += 1);
        Self { is_query: false, on_one_thread: PhantomData }
    }

    pub(crate) fn for_query() -> Self {
        MEMO.with_borrow_mut(|memo| (memo.scopes, memo.queries) = (memo.scopes + 1, memo.queries + 1));
        Self { is_query: true, on_one_thread: PhantomData }
    }
}

impl Drop for MemoScope {
    fn drop(&mut self) {
        MEMO.with_borrow_mut(|memo| {
            memo.scopes -= 1;
            memo.queries -= usize::from(self.is_query);
            if (memo.scopes == 0 && memo.bytes > 0) || memo.bytes > memo.max_bytes() {
                (memo.answers, memo.bytes) = Default::default();
            }
        });
    }
}

pub(super) fn recall(question: &Question) -> Option<Answer> {
    MEMO.with_borrow(|memo| memo.answers.get(question).map(|(answer, _)| answer.clone()))
}

pub(super) fn take(question: &Question) -> Option<Answer> {
    MEMO.with_borrow_mut(|memo| {
        let (answer, bytes) = memo.answers.remove(question)?;
        memo.bytes -= bytes;
        Some(answer)
    })
}

pub(super) fn keep(question: Question, answer: Answer) {
    let bytes = match &answer {
        Answer::Places(places) => places.len() * size_of::<u32>(),
        Answer::Index(index) => index.bytes(),
        Answer::Sums(numbers) | Answer::Ranks(numbers) => size_of_val(&**numbers),
        Answer::Total(_) | Answer::AskedOnce | Answer::Impossible => 0,
    };
    // One answer that is too large must not push out the lists that it is about.
    let bytes = (ENTRY_BYTES + bytes).min(MAX_BYTES / 4);
    MEMO.with_borrow_mut(|memo| {
        if memo.bytes + bytes > memo.max_bytes() {
            (memo.answers, memo.bytes) = Default::default();
        }
        memo.bytes += bytes;
        memo.answers.insert(question, (answer, bytes));
    });
}
