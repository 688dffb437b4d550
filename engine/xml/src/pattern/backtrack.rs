//! Matches a pattern that has back-references, which no automaton can. It tries the paths through the compiled pattern
//! one after another. That can take exponential time, so every step is paid for.

use std::ops::Range;

use regex_automata::nfa::thompson::{NFA, State};
use regex_automata::util::primitives::StateID;

use super::search::Pay;

/// Steps are paid for this many at a time.
const BATCH: usize = 256;

pub(super) struct Program {
    nfa: NFA,
    /// By the slot at which a back-reference starts, the group that it refers to.
    references: Vec<Option<usize>>,
    ignores_case: bool,
}

enum Frame {
    Try(StateID, usize),
    RestoreSlot(usize, Option<usize>),
    RestoreVisit(StateID, Option<usize>),
}

pub(super) struct Matcher<'p> {
    program: &'p Program,
    /// Where each group starts and ends.
    slots: Vec<Option<usize>>,
    /// Where in the text the present path last passed each choice. A loop that has matched nothing since is left.
    visits: Vec<Option<usize>>,
    stack: Vec<Frame>,
    unpaid: usize,
}

impl Program {
    pub fn new(nfa: NFA, groups: &[(usize, usize)], ignores_case: bool) -> Self {
        let mut references = vec![None; nfa.group_info().slot_len()];
        for &(placeholder, referred) in groups {
            if let Some(reference) = references.get_mut(2 * placeholder) {
                *reference = Some(referred);
            }
        }
        Self { nfa, references, ignores_case }
    }

    pub fn memory_usage(&self) -> usize {
        self.nfa.memory_usage()
    }

    pub fn matcher(&self) -> Matcher<'_> {
        let (slots, visits) = (vec![None; self.references.len()], vec![None; self.nfa.states().len()]);
        Matcher { program: self, unpaid: visits.len() / 8, slots, visits, stack: Vec::new() }
    }
}

impl Matcher<'_> {
    pub fn group(&self, number: usize) -> Option<Range<usize>> {
        Some((*self.slots.get(2 * number)?)?..(*self.slots.get(2 * number + 1)?)?)
    }

    /// The first match that starts at `from` or later.
    pub fn find<E>(&mut self, text: &str, from: usize, pay: &Pay<'_, E>) -> Result<Option<Range<usize>>, E> {
        while self.backtrack().is_some() {}
        for start in (from..=text.len()).filter(|&start| text.is_char_boundary(start)) {
            let mut path = Some((self.program.nfa.start_anchored(), start));
            while let Some((state, at)) = path {
                self.unpaid += 1;
                let is_match = matches!(self.program.nfa.state(state), State::Match { .. });
                if is_match || self.unpaid >= BATCH {
                    pay(std::mem::take(&mut self.unpaid))?;
                }
                if is_match {
                    return Ok(Some(start..at));
                }
                path = self.step(text, state, at).or_else(|| self.backtrack());
            }
        }
        pay(std::mem::take(&mut self.unpaid)).map(|()| None)
    }

    /// Undoes the path as far back as its last choice, and gives the next way on from there.
    fn backtrack(&mut self) -> Option<(StateID, usize)> {
        loop {
            match self.stack.pop()? {
                Frame::Try(state, at) => return Some((state, at)),
                Frame::RestoreSlot(slot, before) => self.slots[slot] = before,
                Frame::RestoreVisit(state, before) => self.visits[state] = before,
            }
        }
    }

    fn step(&mut self, text: &str, state: StateID, at: usize) -> Option<(StateID, usize)> {
        let (program, bytes) = (self.program, text.as_bytes());
        match program.nfa.state(state) {
            State::ByteRange { trans } => trans.matches(bytes, at).then_some((trans.next, at + 1)),
            State::Sparse(transitions) => Some((transitions.matches(bytes, at)?, at + 1)),
            State::Dense(transitions) => Some((transitions.matches(bytes, at)?, at + 1)),
            State::Look { look, next } => program.nfa.look_matcher().matches(*look, bytes, at).then_some((*next, at)),
            State::Union { alternates } => self.choose(state, alternates, at),
            State::BinaryUnion { alt1, alt2 } => self.choose(state, &[*alt1, *alt2], at),
            State::Capture { next, slot, .. } => match program.references[*slot] {
                Some(group) => Some((*next, self.repeat(text, group, at)?)),
                None => {
                    self.stack.push(Frame::RestoreSlot(slot.as_usize(), self.slots[*slot].replace(at)));
                    Some((*next, at))
                }
            },
            State::Fail | State::Match { .. } => None,
        }
    }

    fn choose(&mut self, state: StateID, ways: &[StateID], at: usize) -> Option<(StateID, usize)> {
        let (first, others) = ways.split_first().filter(|_| self.visits[state] != Some(at))?;
        self.unpaid += ways.len();
        self.stack.push(Frame::RestoreVisit(state, self.visits[state].replace(at)));
        self.stack.extend(others.iter().rev().map(|&way| Frame::Try(way, at)));
        Some((*first, at))
    }

    /// Where the text of a group ends, if it comes again at `at`. A group that has not matched is empty.
    fn repeat(&mut self, text: &str, group: usize, at: usize) -> Option<usize> {
        let mut rest = text.get(at..)?.chars();
        for wanted in self.group(group).and_then(|range| text.get(range)).unwrap_or_default().chars() {
            self.unpaid += 1;
            let is_variant =
                |c: char| c.to_lowercase().eq(wanted.to_lowercase()) || c.to_uppercase().eq(wanted.to_uppercase());
            rest.next().filter(|&c| c == wanted || (self.program.ignores_case && is_variant(c)))?;
        }
        Some(text.len() - rest.as_str().len())
    }
}
