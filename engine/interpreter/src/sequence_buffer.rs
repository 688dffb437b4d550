//! The messages that a `resequence` holds back, in the order of their positions.
//!
//! All but the lowest are in pages, each for a range of positions. So a turn decodes and stores only the pages that it
//! changes.

use std::{collections::BTreeMap, mem};

use baton_model::{Message, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{
    codec::{HoldsValues, Visitor},
    packed::Packed,
};

/// What a page starts with. It is split when it has twice as many.
const PAGE: usize = 64;

/// By position, with the time at which each was taken.
pub(crate) type Messages = BTreeMap<u64, (Timestamp, Message)>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Page {
    /// It is for the positions from this one up to the next page's.
    #[serde(rename = "f")]
    from: u64,
    #[serde(rename = "s")]
    summary: Summary,
    #[serde(rename = "m")]
    messages: Packed<Messages>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Summary {
    #[serde(rename = "n")]
    pub count: usize,
    /// Of the bodies.
    #[serde(rename = "b")]
    pub bytes: usize,
    /// When the first was taken.
    #[serde(rename = "t")]
    pub oldest: Timestamp,
}

impl Summary {
    const EMPTY: Self = Self { count: 0, bytes: 0, oldest: Timestamp::MAX };

    fn of_one((taken, message): &(Timestamp, Message)) -> Self {
        Self { count: 1, bytes: message.body.stored().1.len(), oldest: *taken }
    }

    fn of(messages: &Messages) -> Self {
        messages.values().map(Self::of_one).fold(Self::EMPTY, Self::plus)
    }

    fn plus(self, other: Self) -> Self {
        Self { count: self.count + other.count, bytes: self.bytes + other.bytes, oldest: self.oldest.min(other.oldest) }
    }
}

pub(crate) fn summary(lowest: &Messages, pages: &[Page]) -> Summary {
    pages.iter().map(|page| page.summary).fold(Summary::of(lowest), Summary::plus)
}

/// `lowest` is empty only if there are no pages.
pub(crate) struct SequenceBuffer<'a> {
    pub lowest: &'a mut Messages,
    pub pages: &'a mut Vec<Page>,
}

impl SequenceBuffer<'_> {
    /// False if it has a message at that position already.
    pub fn insert(&mut self, position: u64, held: (Timestamp, Message)) -> bool {
        let next = self.pages.partition_point(|page| page.from <= position);
        let (messages, mut summary) = match self.pages[..next].last_mut() {
            Some(page) => (page.messages.open(), Some(&mut page.summary)),
            None => (&mut *self.lowest, None),
        };
        if messages.contains_key(&position) {
            return false;
        }
        summary.iter_mut().for_each(|summary| **summary = summary.plus(Summary::of_one(&held)));
        messages.insert(position, held);
        let mut split = Vec::new();
        while messages.len() >= 2 * PAGE
            && let Some(from) = messages.keys().nth_back(PAGE - 1).copied()
        {
            let highest = messages.split_off(&from);
            split.push(Page { from, summary: Summary::of(&highest), messages: Packed::Open(highest) });
            summary.iter_mut().for_each(|summary| **summary = Summary::of(messages));
        }
        self.pages.splice(next..next, split.into_iter().rev());
        true
    }

    pub fn pop_first(&mut self) -> Option<(u64, (Timestamp, Message))> {
        let first = self.lowest.pop_first();
        if self.lowest.is_empty() && !self.pages.is_empty() {
            *self.lowest = self.pages.remove(0).messages.into_inner();
        }
        first
    }

    pub fn take_all(&mut self) -> Messages {
        let mut all = mem::take(self.lowest);
        all.extend(self.pages.drain(..).flat_map(|page| page.messages.into_inner()));
        all
    }
}

impl HoldsValues for Messages {
    fn visit(&mut self, visitor: &mut Visitor) {
        self.values_mut().for_each(|(_, message)| visitor(&mut message.body));
    }
}

impl HoldsValues for Page {
    fn visit(&mut self, visitor: &mut Visitor) {
        self.messages.visit(visitor);
    }
}
