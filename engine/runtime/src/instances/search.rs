//! Finding instances, newest first.
//!
//! One index gives the candidates: the key's, the parent's, or those of the cohorts that the counters know to exist.
//! Whatever that index cannot test is tested on a bounded number of them, so such a page may be short, or even empty,
//! and still have a cursor.

use std::ops::Range;

use baton_core::{
    CounterKind, ErrorKind, InstanceFilter, InstanceSummary, Kind, Page, Result, ValueQuery, WaitLocation,
    key::{search_id, search_range, search_text},
    location::MANY,
};
use baton_decide::Catalog;
use baton_interpreter::{State, Status};
use baton_model::InstanceId;
use baton_store::{
    self as store, BATCH_BYTES, Connection,
    counters::{self, Cohort},
    instances::RowLock,
    search::{Index, Prefilter, Search},
};
use uuid::Uuid;

use super::Instances;

/// How many instances a request looks at for each that it may give, and at least.
const REACH_PER_ITEM: usize = 20;
const LEAST_REACH: usize = 1000;
/// States are read this many at a time, as any of them may be huge.
const STATES_AT_ONCE: usize = 16;

impl Instances {
    /// Newest first. Only a page without a cursor is the last, however short it is.
    pub async fn search(
        &self,
        filter: &InstanceFilter,
        after: Option<InstanceId>,
        limit: usize,
    ) -> Result<Page<InstanceSummary, InstanceId>> {
        let catalog = self.database.catalog().await?;
        filter.process.as_ref().map(|name| catalog.versions(name)).transpose()?;
        if filter.process.is_none() && (filter.version.is_some() || filter.activity.is_some()) {
            return Err(ErrorKind::Invalid.because("a version or an activity belongs to a process; name that too"));
        }
        if filter.key.is_some() && filter.like.is_some() {
            return Err(ErrorKind::Invalid.because("expected `key` or `like`, found both"));
        }
        // In one snapshot, the counters name exactly the cohorts that the index has.
        let mut db = store::search::snapshot(&self.database.queries).await?;
        let cohorts = if filter.narrows_cohorts() { Some(cohorts_of(filter, &mut db, &catalog).await?) } else { None };
        let search = plan(filter, &catalog, cohorts.as_deref(), filter.ids(after), limit);
        let mut found = store::search::instances(&mut db, &search).await?;
        found.passed.retain(|one| {
            filter.parent.is_none_or(|parent| one.parent == Some(parent))
                && (search.prefilter.activities.is_none()
                    || filter.is_at_activity(catalog.process(&one.process, one.version), &one.location))
        });
        let mut page = Page { items: found.passed, next: found.stopped_at };
        if let Some(fault) = fault_in_state(filter, cohorts.as_deref()) {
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
            let mut stored = store::instances::read(db, &ids, RowLock::Look).await?;
            stored.sort_by_key(|one| std::cmp::Reverse(one.summary.id));
            for one in stored {
                bytes += one.state.len() + one.large.values().map(|value| value.stored().1.len()).sum::<usize>();
                let version = self.definitions.usable_version(db, &one.summary.process, one.summary.version).await?;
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

/// The cohorts that may have a match.
async fn cohorts_of(filter: &InstanceFilter, db: &mut Connection, catalog: &Catalog) -> Result<Vec<Cohort>> {
    let statuses = filter.status.as_ref().map_or(&Status::ALL[..], std::slice::from_ref);
    let mut cohorts = counters::cohorts(db, CounterKind::Process, filter.process.as_deref(), statuses).await?;
    cohorts.retain(|cohort| {
        let location = WaitLocation::of_cohort(&cohort.location);
        filter.version.is_none_or(|version| version == cohort.version)
            && filter.names.has(Kind::Process, &cohort.process)
            && (cohort.status == Status::Faulted
                || filter.fault.as_deref().is_none_or(|fault| location.fault() == Some(fault)))
            && (cohort.location == MANY
                || filter.is_at_activity(catalog.process(&cohort.process, cohort.version), &location))
    });
    Ok(cohorts)
}

/// `fault`, if there are faulted instances among the candidates. Only its state has the fault of such a one.
fn fault_in_state<'a>(filter: &'a InstanceFilter, cohorts: Option<&[Cohort]>) -> Option<&'a str> {
    filter.fault.as_deref().filter(|_| cohorts.unwrap_or_default().iter().any(|one| one.status == Status::Faulted))
}

fn plan<'a>(
    filter: &InstanceFilter,
    catalog: &Catalog,
    cohorts: Option<&'a [Cohort]>,
    ids: Range<Uuid>,
    limit: usize,
) -> Search<'a> {
    let index = match (&filter.key, filter.parent, cohorts) {
        (Some(key), ..) => Index::Key(search_text(key)),
        (None, ..) if let Some(text) = filter.like.as_deref().map(str::trim) => Index::Like {
            keys: search_range(text),
            ids: [search_id(text), search_id(&text.to_lowercase())],
            id_end: u32::from_str_radix(text, 16).ok().filter(|_| text.len() == 8).map(u32::to_be_bytes),
            message: text.parse().ok(),
        },
        (None, Some(parent), _) => Index::Parent(parent),
        (None, None, Some(cohorts)) => Index::Cohorts(cohorts),
        (None, None, None) => Index::All,
    };
    let (walked, prefiltered) = if let Index::Cohorts(_) = index { (cohorts, None) } else { (None, cohorts) };
    let all = cohorts.unwrap_or_default().iter();
    let has_unnamed = filter.activity.is_some() && all.clone().any(|cohort| cohort.location == MANY);
    let activities = all.flat_map(|cohort| filter.activities(catalog.process(&cohort.process, cohort.version)));
    let fault = fault_in_state(filter, cohorts);
    let fault_needles = || fault.map(|name| vec![name.as_bytes().to_vec(); 2]);
    let prefilter = Prefilter {
        cohorts: prefiltered,
        activities: has_unnamed.then(|| std::collections::BTreeSet::from_iter(activities).into_iter().collect()),
        needles: filter.values().and_then(|values| values.needles()).or_else(fault_needles),
    };
    let tests_more = has_unnamed
        || fault.is_some()
        || filter.values().is_some()
        || (filter.key.as_ref().or(filter.like.as_ref()).is_some() && filter.parent.is_some());
    let mut reach = limit + 1;
    if tests_more || prefiltered.is_some() {
        // Each cohort is read as far as the whole search may reach.
        let budget = LEAST_REACH.max(limit * REACH_PER_ITEM);
        let big = walked.unwrap_or_default().iter().filter(|cohort| cohort.size >= budget as u64).count();
        reach = reach.max(budget / big.max(1));
    }
    Search { index, ids, reach, limit: if tests_more { 2 * limit + 1 } else { limit + 1 }, prefilter }
}
