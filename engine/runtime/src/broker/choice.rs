//! Which messages an operator's action takes, and counting them beforehand.
//!
//! A count gives a [`Counted`]. An action that is given it takes no message that came later or was leased at the time,
//! and never more than were counted.

use std::{
    collections::{BTreeSet, HashSet},
    fmt,
    ops::RangeInclusive,
    str::FromStr,
    time::Duration,
};

use baton_core::{Error, ErrorKind, JournalEntry, Names, QueueName, QueuedMessage, Result};
use baton_model::{Message, MessageId, Timestamp, excerpt, selector::Selector};
use baton_store as store;
use tokio::time::{Instant, sleep};

use super::Broker;

pub(super) const BATCH: usize = 500;
/// How long a count waits for transactions that are writing messages.
const PATIENCE: Duration = Duration::from_secs(10);
/// So that a [`Counted`] fits in a URL. A count that would need more runs is refused.
const MOST_RUNS: usize = 100;
const TOO_SCATTERED: &str = "the messages cannot be counted exactly, as leased ones lie between them in too many places; \
    choose fewer with a selector, or try again when consumers hold fewer";

/// Messages that meet every condition given; without any, all.
#[derive(Clone, Debug, Default)]
pub struct MessageFilter {
    /// A number names one row of a queue or a journal, whereas copies share an id.
    pub numbers: Option<BTreeSet<i64>>,
    pub ids: Option<HashSet<MessageId>>,
    pub selector: Option<Selector>,
    pub counted: Option<Counted>,
}

impl MessageFilter {
    pub fn selecting(selector: Option<Selector>) -> Self {
        Self { selector, ..Self::default() }
    }

    pub(super) fn matches(&self, number: i64, message: &Message) -> bool {
        self.numbers.as_ref().is_none_or(|numbers| numbers.contains(&number))
            && self.counted.as_ref().is_none_or(|counted| counted.includes(number))
            && self.ids.as_ref().is_none_or(|ids| ids.contains(&message.id))
            && self.selector.as_ref().is_none_or(|selector| selector.matches(message))
    }

    /// For matching a page of messages. A condition on bodies may take long, so other tasks move to another thread.
    pub(super) fn matching<T>(&self, run: impl FnOnce() -> T) -> T {
        if self.selector.as_ref().is_some_and(Selector::reads_body) { crate::node::blocking(run) } else { run() }
    }

    /// The number after which to start reading, and the last to read, if the newest row is `newest`.
    pub(super) fn bounds(&self, newest: i64) -> (i64, i64) {
        let last = self.counted.as_ref().map_or(newest, |counted| counted.last.min(newest));
        match self.numbers.as_ref().map(|numbers| numbers.first().zip(numbers.last())) {
            None => (0, last),
            Some(None) => (0, 0),
            Some(Some((lowest, highest))) => ((*lowest).max(1) - 1, last.min(*highest)),
        }
    }

    /// Keeps as many as may still be taken after `taken`, and says whether that is the end.
    pub(super) fn limit<T>(&self, chosen: &mut Vec<T>, taken: u64) -> bool {
        self.counted.as_ref().is_some_and(|counted| {
            let room = usize::try_from(counted.count.saturating_sub(taken)).unwrap_or(usize::MAX);
            chosen.truncate(room);
            chosen.len() == room
        })
    }
}

/// How many rows to read next, of those numbered above `after` and up to `last`.
pub(super) fn batch_size(after: i64, last: i64) -> usize {
    (last - after).clamp(1, BATCH as i64) as usize
}

/// The messages that a count found. It is written `COUNT.LAST`, and then `.FROM-TO` for each run of leased ones.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counted {
    pub count: u64,
    last: i64,
    leased: Vec<RangeInclusive<i64>>,
}

impl Counted {
    /// The oldest that the other conditions choose.
    pub fn only_one() -> Self {
        Self { count: 1, last: i64::MAX, leased: Vec::new() }
    }

    pub(super) fn includes(&self, number: i64) -> bool {
        number <= self.last && !self.leased.iter().any(|run| run.contains(&number))
    }

    /// Numbers come in rising order, here and in [`Self::pass_over`].
    fn add(&mut self, number: i64) {
        (self.count, self.last) = (self.count + 1, number);
    }

    /// Says whether there was room to note it.
    fn pass_over(&mut self, number: i64) -> bool {
        let has_room = self.leased.len() < MOST_RUNS;
        match self.leased.last_mut() {
            Some(run) if *run.end() > self.last => *run = *run.start()..=number,
            _ if has_room => self.leased.push(number..=number),
            _ => return false,
        }
        true
    }
}

impl fmt::Display for Counted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.count, self.last)?;
        self.leased.iter().try_for_each(|run| write!(f, ".{}-{}", run.start(), run.end()))
    }
}

impl FromStr for Counted {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let run = |text: &str| {
            let (from, to) = text.split_once('-')?;
            Some(from.parse::<i64>().ok()?..=to.parse::<i64>().ok()?)
        };
        let parse = || {
            let mut parts = text.split('.');
            let (count, last) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
            let leased = parts.map(run).collect::<Option<Vec<_>>>().filter(|runs| runs.len() <= MOST_RUNS)?;
            Some(Self { count, last, leased })
        };
        parse().ok_or_else(|| {
            let found = excerpt(text);
            ErrorKind::Invalid.because(format!("expected the `counted` of an earlier count, found {found:?}"))
        })
    }
}

#[derive(Clone, Debug)]
pub enum Disposal {
    Delete,
    Move(QueueName),
    /// Back to where each dead letter died, as it was before. Other messages stay, and so do those that died beyond
    /// these names.
    Resubmit(Names),
}

/// Why a message stays although the filter matches it.
pub(super) enum Obstacle {
    Leased,
    NotDeadLetter,
    NotAllowed,
}

impl Disposal {
    pub(super) fn obstacle(&self, message: &QueuedMessage) -> Option<Obstacle> {
        match (self, &message.envelope.origin) {
            (Self::Resubmit(_), None) => Some(Obstacle::NotDeadLetter),
            (Self::Resubmit(names), Some(origin)) if !names.has_address(origin) => Some(Obstacle::NotAllowed),
            _ => message.leased.then_some(Obstacle::Leased),
        }
    }
}

/// Which entries of a journal to send again.
#[derive(Clone, Debug, Default)]
pub struct Replay {
    pub filter: MessageFilter,
    /// Of the time at which the message left the queue, both included.
    pub from: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Instead of the queue itself.
    pub to: Option<QueueName>,
}

impl Replay {
    pub(super) fn keep_chosen(&self, page: &mut Vec<(i64, JournalEntry)>, last: i64) {
        let period = self.from.unwrap_or(Timestamp::MIN)..=self.until.unwrap_or(Timestamp::MAX);
        page.retain(|(number, entry)| *number <= last && period.contains(&entry.at));
        self.filter.matching(|| page.retain(|(number, entry)| self.filter.matches(*number, &entry.envelope.message)));
    }
}

/// What an action would take, and how many other matches it would leave, by cause.
#[derive(Clone, Debug, Default)]
pub struct Count {
    pub counted: Counted,
    pub leased: u64,
    pub not_dead_letters: u64,
    pub not_allowed: u64,
}

/// A row gets its number before it commits. After this, none can still appear below a number that had been seen before.
async fn wait_for_writers(db: &mut store::Connection, table: &str) -> Result<()> {
    let (deadline, mut writers) = (Instant::now() + PATIENCE, store::locks::writers(db, table, None).await?);
    while !writers.is_empty() {
        if Instant::now() >= deadline {
            let cause = "the messages cannot be counted exactly while a long transaction is writing some; try again";
            return Err(ErrorKind::Unavailable.because(cause));
        }
        sleep(Duration::from_millis(20)).await;
        writers = store::locks::writers(db, table, Some(&writers)).await?;
    }
    Ok(())
}

impl Broker {
    pub async fn count_messages(
        &self,
        queue: &QueueName,
        filter: &MessageFilter,
        disposal: &Disposal,
    ) -> Result<Count> {
        let (mut db, mut count, mut is_full) = (self.database.connection().await?, Count::default(), false);
        let (mut after, last) = filter.bounds(store::messages::last(&mut db, queue).await?);
        wait_for_writers(&mut db, "messages").await?;
        while after < last {
            let mut page = store::messages::page(&mut db, queue, after, batch_size(after, last)).await?;
            after = page.last().map_or(last, |message| message.seq);
            filter.matching(|| page.retain(|one| one.seq <= last && filter.matches(one.seq, &one.envelope.message)));
            for message in page {
                match disposal.obstacle(&message) {
                    None if is_full => return Err(ErrorKind::Conflict.because(TOO_SCATTERED)),
                    None => count.counted.add(message.seq),
                    Some(Obstacle::NotDeadLetter) => count.not_dead_letters += 1,
                    Some(Obstacle::NotAllowed) => count.not_allowed += 1,
                    Some(Obstacle::Leased) => {
                        count.leased += 1;
                        is_full |= !count.counted.pass_over(message.seq);
                    }
                }
            }
        }
        Ok(count)
    }

    pub async fn count_journal(&self, queue: &QueueName, replay: &Replay) -> Result<Count> {
        let (mut db, mut count) = (self.database.connection().await?, Count::default());
        let (mut after, last) = replay.filter.bounds(store::journal::last(&mut db, queue).await?);
        wait_for_writers(&mut db, "journal").await?;
        while after < last {
            let mut page = store::journal::page(&mut db, queue, after, batch_size(after, last)).await?;
            after = page.last().map_or(last, |(number, _)| *number);
            replay.keep_chosen(&mut page, last);
            page.iter().for_each(|(number, _)| count.counted.add(*number));
        }
        Ok(count)
    }
}
