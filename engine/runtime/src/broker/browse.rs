//! Listing the messages of a queue or of its journal without taking them, within the memory budget.
//!
//! The sizes of the next messages are read first, and no connection is held while their share is awaited. Others wait
//! for that share, so whoever gets it with a page gives it up before waiting for a client.

use baton_connector::memory::{Pool, Share};
use baton_core::{Envelope, JournalEntry, Page, QueueName, QueuedMessage, Result};
use baton_store::{self as store, BATCH_BYTES};

use super::{Broker, DELIVERY_COPIES, choice::MessageFilter};
use crate::node::WAITING_BYTES;

/// A listing reads up to this many messages at a time.
const SCAN: usize = 200;

/// Which page is wanted. It has fewer messages if their bodies are large, and one at least unless it is the last.
#[derive(Clone, Copy)]
pub struct Portion {
    after: i64,
    messages: usize,
    bytes: usize,
}

impl Portion {
    pub fn new(after: Option<i64>, messages: usize) -> Self {
        Self { after: after.unwrap_or(0), messages, bytes: BATCH_BYTES as usize }
    }

    /// The page is then one message, or else small enough to wait in memory for a client.
    pub fn small(self) -> Self {
        Self { bytes: WAITING_BYTES, ..self }
    }
}

impl Broker {
    /// In the order of arrival, delayed and leased messages included.
    pub async fn browse(
        &self,
        queue: &QueueName,
        filter: &MessageFilter,
        portion: Portion,
    ) -> Result<(Page<QueuedMessage, i64>, Share)> {
        let mut listing = Listing::new(portion, &self.turns.budget.deliveries);
        while listing.page.next.is_none() {
            let after = listing.portion.after;
            let sizes = store::messages::sizes(&mut *self.database.connection().await?, queue, after, SCAN).await?;
            let Some(count) = listing.make_room(&sizes).await else { break };
            let page = store::messages::page(&mut *self.database.connection().await?, queue, after, count).await?;
            let page = page.into_iter().map(|one| (one.seq, one)).collect();
            filter.matching(|| listing.add(page, filter, |one| &one.envelope));
        }
        Ok((listing.page, listing.share))
    }

    /// Oldest first, each with its number.
    pub async fn journal(
        &self,
        queue: &QueueName,
        filter: &MessageFilter,
        portion: Portion,
    ) -> Result<(Page<(i64, JournalEntry), i64>, Share)> {
        let mut listing = Listing::new(portion, &self.turns.budget.deliveries);
        while listing.page.next.is_none() {
            let after = listing.portion.after;
            let sizes = store::journal::sizes(&mut *self.database.connection().await?, queue, after, SCAN).await?;
            let Some(count) = listing.make_room(&sizes).await else { break };
            let page = store::journal::page(&mut *self.database.connection().await?, queue, after, count).await?;
            let page = page.into_iter().map(|one| (one.0, one)).collect();
            filter.matching(|| listing.add(page, filter, |one| &one.1.envelope));
        }
        Ok((listing.page, listing.share))
    }
}

/// Fills a page with the messages that pass a filter.
struct Listing<'a, T> {
    page: Page<T, i64>,
    /// Its `after` moves on as messages are read.
    portion: Portion,
    bytes: usize,
    pool: &'a Pool,
    share: Share,
}

impl<'a, T> Listing<'a, T> {
    fn new(portion: Portion, pool: &'a Pool) -> Self {
        Self { page: Page { items: Vec::new(), next: None }, portion, bytes: 0, pool, share: pool.empty_share() }
    }

    /// How many of the next messages to read, given their sizes. `None` if the page ends here.
    async fn make_room(&mut self, sizes: &[i32]) -> Option<usize> {
        let totals = sizes.iter().scan(self.bytes, |total, size| {
            *total += *size as usize;
            Some(*total)
        });
        let fitting = totals.zip(1..).take_while(|(total, count)| *total <= self.portion.bytes || *count == 1);
        let (total, count) = fitting.last()?;
        let weight = if total > WAITING_BYTES { DELIVERY_COPIES * total } else { 0 };
        if self.page.items.is_empty() {
            self.share.resize(0);
            self.share = self.pool.take(weight).await;
        } else if count < sizes.len()
            || total > self.portion.bytes
            || !self.share.try_grow(weight.saturating_sub(self.share.bytes()))
        {
            self.page.next = Some(self.portion.after);
            return None;
        }
        Some(count)
    }

    fn add(&mut self, rows: Vec<(i64, T)>, filter: &MessageFilter, envelope: impl Fn(&T) -> &Envelope) {
        for (seq, row) in rows {
            if filter.matches(seq, &envelope(&row).message) {
                if self.page.items.len() == self.portion.messages {
                    self.page.next = Some(self.portion.after);
                    return;
                }
                self.bytes += envelope(&row).size() + envelope(&row).head_size();
                self.page.items.push(row);
            }
            self.portion.after = seq;
        }
    }
}
