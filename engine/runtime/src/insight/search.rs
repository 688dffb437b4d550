//! Finding instances, newest first.
//!
//! One index gives the candidates: the key's, the parent's, or those of the cohorts that the counters know to exist.
//! Whatever that index cannot test is tested on a bounded number of them, so such a page may be short, or even empty,
//! and still have a cursor.

use std::{ops::Range, sync::Arc};

use baton_interpreter::{State, Status};
use baton_model::{InstanceId, Timestamp, Value, process::NodeId};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Spot, spot::MANY, values::ValueQuery};
use crate::{
    Catalog, ErrorKind, InstanceSummary, Page, Result, Runtime,
    access::{self, Names},
    key::{search_id, search_range, search_text},
    store::{
        self, BATCH_BYTES, Connection,
        counters::{self, Cohort, Kind},
        instances::Access,
        search::{Search, Sieve, Source},
    },
};

/// How many instances a request looks at for each that it may give, and at least.
const REACH_PER_ITEM: usize = 20;
const LEAST_REACH: usize = 1000;
/// States are read this many at a time, as any of them may be huge.
const STATES_AT_ONCE: usize = 16;

/// Instances that meet every condition given.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct InstanceFilter {
    pub id: Option<InstanceId>,
    pub process: Option<String>,
    pub version: Option<u32>,
    pub status: Option<Status>,
    /// The value, or one part of the value, of any correlation set that the instance has had.
    pub key: Option<String>,
    /// The end of its id, the id or correlation id of a message that it has taken, or a key in any spelling.
    pub like: Option<String>,
    /// The id or the label of an activity at which it waits, or has its incident.
    pub activity: Option<String>,
    /// The name of its incident's fault, or of the fault that ended it.
    pub fault: Option<String>,
    /// The instance whose call started it.
    pub parent: Option<InstanceId>,
    /// A variable that is set, and then perhaps fields within it, all joined by dots.
    pub variable: Option<String>,
    /// A whole string, number or boolean in `variable` or, without that, in any. In text and XML, any part.
    pub value: Option<String>,
    /// At or after.
    pub started_after: Option<Timestamp>,
    pub started_before: Option<Timestamp>,
    /// Its process is among these.
    #[serde(skip)]
    pub names: Names,
}

impl InstanceFilter {
    fn ids(&self, before: Option<InstanceId>) -> Range<Uuid> {
        let first_at = |time: Timestamp| Uuid::from_u128((time.millis().max(0) as u128) << 80);
        let only = self.id.map(|id| id.0);
        let after_only = only.map(|id| Uuid::from_u128(id.as_u128().saturating_add(1)));
        let ends = [self.started_before.map(first_at), before.map(|id| id.0), after_only];
        let start = self.started_after.map(first_at).max(only).unwrap_or_default();
        start..ends.into_iter().flatten().min().unwrap_or(Uuid::max())
    }

    fn narrows_cohorts(&self) -> bool {
        let texts = [&self.process, &self.activity, &self.fault];
        texts.iter().any(|text| text.is_some())
            || self.version.is_some()
            || self.status.is_some()
            || self.names.is_limited()
    }

    /// What `activity` means in one version.
    pub(crate) fn activities(&self, catalog: &Catalog, process: &str, version: u32) -> Vec<NodeId> {
        let Some(wanted) = &self.activity else { return Vec::new() };
        if let Ok(id) = wanted.parse() {
            return vec![NodeId(id)];
        }
        let nodes = catalog.version(process, version).into_iter().flat_map(|version| &version.process.nodes);
        (0..).map(NodeId).zip(nodes).filter(|(_, node)| node.label() == *wanted).map(|(id, _)| id).collect()
    }

    fn is_at_activity(&self, catalog: &Catalog, process: &str, version: u32, spot: &Spot) -> bool {
        self.activity.is_none()
            || (!spot.activities().is_empty()
                && self.activities(catalog, process, version).iter().any(|node| spot.activities().contains(node)))
    }

    /// For an instance that did match: whether it meets those conditions which can cease to hold, but for its status.
    pub(crate) fn still_matches(
        &self,
        catalog: &Catalog,
        instance: &InstanceSummary,
        variables: impl FnOnce() -> Vec<(Arc<str>, Value)>,
    ) -> bool {
        self.version.is_none_or(|version| version == instance.version)
            && self.fault.as_deref().is_none_or(|fault| instance.spot.fault() == Some(fault))
            && self.is_at_activity(catalog, &instance.process, instance.version, &instance.spot)
            && self.values().is_none_or(|values| values.matches(&variables()))
    }

    /// The cohorts that may have a match.
    async fn cohorts(&self, db: &mut Connection, catalog: &Catalog) -> Result<Vec<Cohort>> {
        let statuses = self.status.as_ref().map_or(&Status::ALL[..], std::slice::from_ref);
        let mut cohorts = counters::cohorts(db, Kind::Process, self.process.as_deref(), statuses).await?;
        cohorts.retain(|cohort| {
            let spot = Spot::of_cohort(&cohort.spot);
            self.version.is_none_or(|version| version == cohort.version)
                && self.names.has(access::Kind::Process, &cohort.process)
                && (cohort.status == Status::Faulted
                    || self.fault.as_deref().is_none_or(|fault| spot.fault() == Some(fault)))
                && (cohort.spot == MANY || self.is_at_activity(catalog, &cohort.process, cohort.version, &spot))
        });
        Ok(cohorts)
    }

    fn values(&self) -> Option<ValueQuery<'_>> {
        let query = ValueQuery { variable: self.variable.as_deref(), value: self.value.as_deref() };
        query.variable.or(query.value).map(|_| query)
    }

    /// `fault`, if there are faulted instances among the candidates. Only its state has the fault of such a one.
    fn fault_in_state(&self, cohorts: Option<&[Cohort]>) -> Option<&str> {
        self.fault.as_deref().filter(|_| cohorts.unwrap_or_default().iter().any(|one| one.status == Status::Faulted))
    }

    fn plan<'a>(&self, catalog: &Catalog, cohorts: Option<&'a [Cohort]>, ids: Range<Uuid>, limit: usize) -> Search<'a> {
        let source = match (&self.key, self.parent, cohorts) {
            (Some(key), ..) => Source::Key(search_text(key)),
            (None, ..) if let Some(text) = self.like.as_deref().map(str::trim) => Source::Like {
                keys: search_range(text),
                ids: [search_id(text), search_id(&text.to_lowercase())],
                id_end: u32::from_str_radix(text, 16).ok().filter(|_| text.len() == 8).map(u32::to_be_bytes),
            },
            (None, Some(parent), _) => Source::Parent(parent),
            (None, None, Some(cohorts)) => Source::Cohorts(cohorts),
            (None, None, None) => Source::All,
        };
        let (walked, sifted) = if let Source::Cohorts(_) = source { (cohorts, None) } else { (None, cohorts) };
        let all = cohorts.unwrap_or_default().iter();
        let has_unnamed = self.activity.is_some() && all.clone().any(|cohort| cohort.spot == MANY);
        let activities = all.flat_map(|cohort| self.activities(catalog, &cohort.process, cohort.version));
        let fault = self.fault_in_state(cohorts);
        let fault_needles = || fault.map(|name| vec![name.as_bytes().to_vec(); 2]);
        let sieve = Sieve {
            cohorts: sifted,
            activities: has_unnamed.then(|| std::collections::BTreeSet::from_iter(activities).into_iter().collect()),
            needles: self.values().and_then(|values| values.needles()).or_else(fault_needles),
        };
        let tests_more = has_unnamed
            || fault.is_some()
            || self.values().is_some()
            || (self.key.as_ref().or(self.like.as_ref()).is_some() && self.parent.is_some());
        let mut reach = limit + 1;
        if tests_more || sifted.is_some() {
            // Each cohort is read as far as the whole search may reach.
            let budget = LEAST_REACH.max(limit * REACH_PER_ITEM);
            let big = walked.unwrap_or_default().iter().filter(|cohort| cohort.size >= budget as u64).count();
            reach = reach.max(budget / big.max(1));
        }
        Search { source, ids, reach, limit: if tests_more { 2 * limit + 1 } else { limit + 1 }, sieve }
    }
}

impl Runtime {
    /// Newest first. Only a page without a cursor is the last, however short it is.
    pub async fn instances(
        &self,
        filter: &InstanceFilter,
        after: Option<InstanceId>,
        limit: usize,
    ) -> Result<Page<InstanceSummary, InstanceId>> {
        let catalog = self.catalog().await?;
        filter.process.as_ref().map(|name| catalog.versions(name)).transpose()?;
        if filter.process.is_none() && (filter.version.is_some() || filter.activity.is_some()) {
            return Err(ErrorKind::Invalid.because("a version or an activity belongs to a process; name that too"));
        }
        if filter.key.is_some() && filter.like.is_some() {
            return Err(ErrorKind::Invalid.because("expected `key` or `like`, found both"));
        }
        // In one snapshot, the counters name exactly the cohorts that the index has.
        let mut db = store::search::snapshot(&self.node.queries).await?;
        let cohorts = if filter.narrows_cohorts() { Some(filter.cohorts(&mut db, &catalog).await?) } else { None };
        let search = filter.plan(&catalog, cohorts.as_deref(), filter.ids(after), limit);
        let mut found = store::search::instances(&mut db, &search).await?;
        found.passed.retain(|one| {
            filter.parent.is_none_or(|parent| one.parent == Some(parent))
                && (search.sieve.activities.is_none()
                    || filter.is_at_activity(&catalog, &one.process, one.version, &one.spot))
        });
        let mut page = Page { items: found.passed, next: found.stopped_at };
        if let Some(fault) = filter.fault_in_state(cohorts.as_deref()) {
            keep_faulted_with(&mut db, &mut page.items, fault).await?;
        }
        if let Some(values) = filter.values() {
            page = self.with_values(&mut db, page, &values, limit).await?;
        }
        let cut = Page::cut(page.items, limit, |instance| instance.id);
        Ok(Page { items: cut.items, next: cut.next.or(page.next) })
    }

    /// Keeps the candidates whose variables match. It stops early when it has enough, or has read enough.
    async fn with_values(
        &self,
        db: &mut Connection,
        candidates: Page<InstanceSummary, InstanceId>,
        values: &ValueQuery<'_>,
        limit: usize,
    ) -> Result<Page<InstanceSummary, InstanceId>> {
        let (mut items, mut bytes, mut last) = (Vec::new(), 0, None);
        for chunk in candidates.items.chunks(STATES_AT_ONCE) {
            if items.len() > limit || bytes >= BATCH_BYTES as usize {
                return Ok(Page { items, next: last });
            }
            let ids: Vec<InstanceId> = chunk.iter().map(|one| one.id).collect();
            let mut stored = store::instances::read(db, &ids, Access::Look).await?;
            stored.sort_by_key(|one| std::cmp::Reverse(one.summary.id));
            for one in stored {
                bytes += one.state.len() + one.large.values().map(|value| value.stored().1.len()).sum::<usize>();
                let version = self.node.cache.usable_version(db, &one.summary.process, one.summary.version).await?;
                // One that cannot be read says so on its own page, and must not spoil a search.
                let (Some(version), Ok(state)) = (version, State::decode(&one.state, &one.large)) else { continue };
                if values.matches(&state.describe(&version.process).variables) {
                    items.push(one.summary);
                }
            }
            last = ids.last().copied();
        }
        Ok(Page { items, next: candidates.next })
    }
}

/// Drops the faulted instances that another fault has ended.
async fn keep_faulted_with(db: &mut Connection, candidates: &mut Vec<InstanceSummary>, fault: &str) -> Result<()> {
    let faulted = Vec::from_iter(candidates.iter().filter(|one| one.status == Status::Faulted).map(|one| one.id));
    let mut matches = std::collections::BTreeSet::new();
    for ids in faulted.chunks(STATES_AT_ONCE) {
        for (instance, state) in store::instances::outlines(db, ids).await? {
            matches.extend(state.problem().filter(|it| &*it.fault.name.local == fault).map(|_| instance.id));
        }
    }
    candidates.retain(|one| one.status != Status::Faulted || matches.contains(&one.id));
    Ok(())
}
