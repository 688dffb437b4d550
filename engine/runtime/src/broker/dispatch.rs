//! The task that takes a queue's ready messages for one line of consumers, so that many cost no more than one.
//!
//! The plain case shares its transaction with other lines. A selector, groups, a rate, a serial queue or an exclusive
//! consumer need a search (`receive`), and that has a transaction of its own.

use std::{
    collections::{HashMap, HashSet, hash_map::Entry},
    sync::Arc,
    time::Duration,
};

use baton_core::{ErrorKind, QueueName, Result, Signal};
use baton_model::selector::Selector;
use baton_store::{
    self as store,
    messages::{START, Scan},
};
use futures_util::future::BoxFuture;
use tokio::time::Instant;

use super::{
    PAUSE_AFTER_FAILURE,
    batcher::Batcher,
    owners::record_owners,
    receive::{Found, Search, find},
    skips::SkipCache,
};
use crate::{
    node::{Database, Line, Shutdown, compute, deadline},
    queues::{Left, Offer, deliver, deliver_first, is_plain_queue},
};

/// A queue in which a group has been met is expected to have more for this long.
const GROUPS_EXPECTED: Duration = Duration::from_secs(10);
const LINES_AT_ONCE: usize = 256;
/// If more lines than this wait on one queue, one read of it tells all their selectors whether a search is worth it.
const FEW_SELECTORS: usize = 8;
const SELECTORS_AT_ONCE: usize = 1024;
const SCREENED_MESSAGES: usize = 1024;

/// What a node's dispatchers share.
pub struct Dispatchers {
    plain: Batcher<Database, Arc<Line>, Left>,
    screening: Batcher<Database, (QueueName, Selector), bool>,
}

impl Default for Dispatchers {
    fn default() -> Self {
        Self { plain: Batcher::new(LINES_AT_ONCE, serve_plain), screening: Batcher::new(SELECTORS_AT_ONCE, screen) }
    }
}

impl Dispatchers {
    pub(super) async fn serve(&self, database: &Database) {
        tokio::join!(self.plain.serve(database), self.plain.serve(database));
    }

    /// It runs users' selectors, so it needs a task of its own.
    pub(super) async fn screen(&self, database: &Database) {
        self.screening.serve(database).await;
    }
}

fn serve_plain<'a>(database: &'a Database, lines: &'a [Arc<Line>]) -> BoxFuture<'a, Result<Vec<Left>>> {
    Box::pin(async move {
        let mut work = database.begin_unlocked().await?;
        // A queue's other lines ask again.
        let mut queues = HashSet::new();
        let is_first = Vec::from_iter(lines.iter().map(|line| queues.insert(line.queue())));
        let served = lines.iter().zip(&is_first).filter(|(_, is_first)| **is_first);
        let offers = served.map(|(line, _)| Offer::empty(line.clone())).collect();
        let mut left = deliver_first(&mut work, offers).await?.into_iter();
        if work.promises.iter().any(|promise| !promise.takers.is_empty()) || !work.outbox.signals.is_empty() {
            work.commit().await?;
        }
        Ok(is_first.iter().map(|is_first| is_first.then(|| left.next()).flatten().unwrap_or(Left::More)).collect())
    })
}

/// Says for each selector whether its queue may have a message for it. None of them reads bodies.
fn screen<'a>(database: &'a Database, asking: &'a [(QueueName, Selector)]) -> BoxFuture<'a, Result<Vec<bool>>> {
    Box::pin(async move {
        let ((mut db, view), mut pages) = (database.look().await?, HashMap::new());
        for (queue, _) in asking {
            if let Entry::Vacant(page) = pages.entry(queue) {
                let limit = SCREENED_MESSAGES;
                let scan =
                    Scan { queue, after: START, except_groups: &[], with_heads: true, with_bodies: false, limit };
                page.insert(store::messages::scan(&mut db, &scan, view.now).await?);
            }
        }
        drop(db);
        let may_have = |(queue, selector): &(QueueName, Selector)| {
            let mut heads = pages[queue].iter().flat_map(|candidate| &candidate.envelope);
            pages[queue].len() == SCREENED_MESSAGES
                || store::messages::may_be_cut(&pages[queue])
                || heads.any(|one| one.damage.is_some() || selector.matches(&one.message))
        };
        compute(|| Ok(asking.iter().map(may_have).collect()))
    })
}

pub(super) struct Dispatcher<'a> {
    pub database: &'a Database,
    pub shared: &'a Dispatchers,
    pub skips: &'a SkipCache,
    pub shutdown: &'a Shutdown,
    pub line: Arc<Line>,
    pub selector: Option<Selector>,
}

impl Dispatcher<'_> {
    /// Until the last consumer has left, or the node stops.
    pub async fn run(self) {
        let (line, mut met_groups_at) = (&self.line, None);
        let mut watch = self.database.wakeups.watch(Signal::Queue(line.queue().clone()));
        while line.ended.run_until_cancelled(line.until_wanted()).await.is_some() && !self.shutdown.is_draining() {
            let wanted = line.begin_search();
            let more_after = match Box::pin(self.dispatch(&mut met_groups_at)).await {
                Ok(Some(Duration::ZERO)) => Some(Duration::ZERO),
                Ok(more_after) => {
                    line.searched(wanted);
                    more_after
                }
                Err(error) if matches!(error.kind, ErrorKind::Unavailable | ErrorKind::Interrupted) => {
                    Some(PAUSE_AFTER_FAILURE)
                }
                // The consumers that it concerns have been told.
                Err(error) if error.kind == ErrorKind::InDoubt => Some(PAUSE_AFTER_FAILURE),
                Err(error) => {
                    line.fail(None, &error);
                    Some(Duration::ZERO)
                }
            };
            if more_after != Some(Duration::ZERO) {
                let until = deadline(more_after.unwrap_or(Duration::MAX));
                tokio::select! {
                    () = line.ended.cancelled() => {}
                    () = line.until_search_wanted() => {}
                    _ = self.shutdown.rest(&mut watch, until) => {}
                }
            }
        }
    }

    /// Says how soon there may be more messages without a signal.
    async fn dispatch(&self, met_groups_at: &mut Option<Instant>) -> Result<Option<Duration>> {
        let (line, queue) = (&self.line, self.line.queue());
        if let Some(selector) = self.selector.as_ref().filter(|selector| !selector.reads_body())
            && self.database.wakeups.watchers(&Signal::Queue(queue.clone())) > FEW_SELECTORS
            && !self.shared.screening.submit((queue.clone(), selector.clone())).await?
        {
            return Ok(None);
        }
        let _leasing = line.leasing.lock().await;
        let expects_groups = met_groups_at.is_some_and(|at| at.elapsed() < GROUPS_EXPECTED);
        let definitions = &self.database.definitions;
        if self.selector.is_none()
            && !expects_groups
            && is_plain_queue(&definitions.topology(), &definitions.catalog(), queue)
        {
            match self.shared.plain.submit(line.clone()).await? {
                Left::Nothing => return Ok(None),
                Left::More => return Ok(Some(Duration::ZERO)),
                Left::Special => {}
            }
        }

        let mut work = self.database.begin_unlocked().await?;
        // As late as possible, so that those who were served last time are back.
        let max = line.room();
        if max == 0 {
            return Ok(Some(Duration::ZERO));
        }
        let selector = self.selector.as_ref();
        let search = Search { queue, selector, max, leases: true, expects_groups, cache: self.skips, line: Some(line) };
        // From now on, since a consumer may come to have room during the search.
        line.set_met_groups(true);
        let Found { messages, meant_for, more_after, needs_commit, met_groups } = find(&mut work, search).await?;
        line.set_met_groups(met_groups);
        *met_groups_at = met_groups.then(Instant::now).or(*met_groups_at);
        line.set_behind(met_groups || more_after.is_some());
        if needs_commit {
            let have_takers = !meant_for.is_empty();
            deliver(&mut work, vec![Offer { stored: messages, meant_for, ..Offer::empty(line.clone()) }]).await?;
            if have_takers {
                record_owners(&mut work, line).await?;
            }
            work.commit().await?;
        }
        Ok(more_after)
    }
}
