//! How a search gets past the backlog of the groups that it may take nothing from, without reading it each time.

use std::{collections::BTreeSet, sync::Arc};

use baton_core::{QueueName, Result};
use baton_store::{
    self as store,
    messages::{Candidate, Position},
};
use uuid::Uuid;

use super::{
    owners::Owners,
    skips::{Interest, MANY_UNWANTED, SkipCache, Skips},
};
use crate::node::UnitOfWork;

/// A backlog of groups that are held back is worth remembering if it has no more groups than this.
const FEW_GROUPS: usize = 64;
/// The database passes over about this many messages in the time that it takes to find the first of one group.
const ROWS_PER_HEAD: usize = 16;

/// The groups that one search may take nothing from, and the way past their backlog.
#[derive(Default)]
pub(super) struct HeldBack {
    pub groups: BTreeSet<Uuid>,
    /// Those whose messages the search has passed over, and how many messages since it last jumped.
    met: BTreeSet<Uuid>,
    passed: usize,
    has_jumped: bool,
    /// It would take the first message of any group, and has not yet tried to read those.
    may_read_heads: bool,
    /// The first message of every group.
    heads: Option<Vec<Candidate>>,
    /// For [`Self::past_many`], once it has looked.
    outlook: Option<Option<Outlook>>,
}

/// Where the messages without a group are, and the first of every group.
type Outlook = (Arc<Skips>, Vec<Candidate>);

impl HeldBack {
    pub fn new(groups: BTreeSet<Uuid>, may_read_heads: bool) -> Self {
        Self { groups, may_read_heads, ..Self::default() }
    }

    pub fn has_met_any(&self) -> bool {
        !self.met.is_empty()
    }

    pub fn passes_over(&mut self, group: Option<Uuid>) -> bool {
        let Some(group) = group.filter(|group| self.groups.contains(group)) else { return false };
        self.met.insert(group);
        self.passed += 1;
        true
    }

    /// That costs a look at each group, so it waits until the scan has passed over as many messages. If there are far
    /// more groups than the search can use, the scan goes on. Says whether it has read them now.
    pub async fn read_heads(&mut self, work: &mut UnitOfWork<'_>, queue: &QueueName, max: usize) -> Result<bool> {
        if !self.may_read_heads || self.passed < self.groups.len().max(1) {
            return Ok(false);
        }
        let most = self.groups.len() + max + FEW_GROUPS;
        let heads = store::messages::group_heads(&mut work.db, queue, most + 1, work.view.now).await?;
        (self.may_read_heads, self.heads) = (false, Some(heads).filter(|heads| heads.len() <= most));
        Ok(self.heads.is_some())
    }

    /// Once the heads are read, replaces a page's messages that have a group by the free heads up to its end. Says how
    /// many it has taken out.
    pub fn put_heads_in(&self, page: &mut Vec<Candidate>, is_last: bool) -> usize {
        let Some(heads) = &self.heads else { return 0 };
        let end = page.last().filter(|_| !is_last).map(|candidate| candidate.position);
        let taken_out = page.extract_if(.., |candidate| candidate.group.is_some()).count();
        let free = heads.iter().filter(|head| head.group.is_some_and(|group| !self.groups.contains(&group)));
        page.extend(free.filter(|head| end.is_none_or(|end| head.position <= end)).cloned());
        page.sort_by_key(|candidate| candidate.position);
        taken_out
    }

    /// Whether the backlog has to be passed over without the help of the heads.
    fn is_scanning(&self) -> bool {
        !self.may_read_heads && self.heads.is_none()
    }

    /// A backlog of many groups changes too often to remember, so the database passes over it.
    pub fn left_out(&self) -> Vec<Uuid> {
        if self.is_scanning() && self.met.len() > FEW_GROUPS {
            self.groups.iter().copied().collect()
        } else {
            Vec::new()
        }
    }

    /// Where to go on from `seq`. Without this, each message of a long group would cost a scan of all behind it.
    pub async fn past(
        &mut self,
        work: &mut UnitOfWork<'_>,
        cache: &SkipCache,
        queue: &QueueName,
        seq: i64,
    ) -> Result<i64> {
        if !self.is_scanning() || self.passed < MANY_UNWANTED / 2 || self.met.len() > FEW_GROUPS {
            return Ok(seq);
        }
        let others = Interest::Outside(&self.met);
        let skips = match cache.get(queue, others).filter(|_| !self.has_jumped) {
            None => cache.learn(&mut work.db, queue, others, seq).await?,
            known => known,
        };
        (self.passed, self.has_jumped) = (0, true);
        Ok(skips.map_or(seq, |skips| skips.past(seq)))
    }

    /// As [`Self::past`], where there are many groups and the consumers take more of each than its head. It goes on just
    /// before the next message that has no group, or is the first of one that somebody can take.
    pub async fn past_many(
        &mut self,
        work: &mut UnitOfWork<'_>,
        (cache, queue): (&SkipCache, &QueueName),
        owners: &mut Owners,
        (after, max): (Position, usize),
    ) -> Result<i64> {
        let (rank, seq) = after;
        if self.outlook.is_none() && self.met.len() > FEW_GROUPS {
            self.outlook = Some(None);
            // First, so that the heads are of every message that it covers.
            let skips = cache.learn(&mut work.db, queue, Interest::Ungrouped, seq).await?;
            let most = self.groups.len() + max + FEW_GROUPS;
            if let Some(skips) = skips.filter(|skips| skips.past(seq) - seq > (ROWS_PER_HEAD * most) as i64) {
                let most = (skips.past(seq) - seq) as usize / ROWS_PER_HEAD;
                let heads = store::messages::group_heads(&mut work.db, queue, most + 1, work.view.now).await?;
                if heads.len() <= most {
                    owners.learn(&mut work.db, queue, &heads, &self.groups).await?;
                    self.outlook = Some(Some((skips, heads)));
                }
            }
        }
        let Some(Some((skips, heads))) = &self.outlook else { return Ok(seq) };
        let is_free = |group| !self.groups.contains(&group) && owners.has_taker(group);
        let first_free = heads.iter().filter(|head| head.group.is_some_and(is_free)).map(|head| head.position).min();
        Ok(match first_free {
            Some(head) if head <= after => seq,
            Some((its_rank, its_seq)) if its_rank == rank => skips.past(seq).min(its_seq - 1),
            _ => skips.past(seq),
        })
    }
}
