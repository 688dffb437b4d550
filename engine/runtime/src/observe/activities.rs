//! Where a process's instances are, where their time goes, and what stops them.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use baton_core::{CounterKind, ErrorKind, Kind, Names, Page, Result, Subject, WaitLocation};
use baton_interpreter::Status;
use baton_model::{InstanceId, Span, Timestamp, process::NodeId};
use baton_store::{
    self as store,
    counters::{self, Cohort},
};

use super::{Insight, series};

const LIVE: [Status; 3] = [Status::Running, Status::Incident, Status::Suspended];

pub struct Activities {
    pub version: u32,
    /// The start of the time that the figures of the past cover.
    pub from: Timestamp,
    /// Only those that have something to tell.
    pub figures: BTreeMap<NodeId, ActivityFigures>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ActivityFigures {
    /// Instances that are there now.
    pub waiting: u64,
    pub suspended: u64,
    pub incidents: u64,
    /// How often it was entered.
    pub runs: u64,
    /// How often an instance moved on from it after a wait or an incident, and how long those took.
    pub stays: u64,
    pub total: Duration,
    pub longest: Duration,
}

/// The instances of one version that have the same fault at the same activity.
pub struct IncidentCause {
    pub process: String,
    pub version: u32,
    /// With its label.
    pub activity: Option<(NodeId, String)>,
    pub fault: String,
    pub count: u64,
    /// The youngest of them, when it last changed, and the message of its fault.
    pub instance: InstanceId,
    pub at: Timestamp,
    pub message: String,
}

impl Insight {
    /// Of one version, or of the newest.
    pub async fn activities(&self, process: &str, version: Option<u32>, window: Span) -> Result<Activities> {
        let (mut db, view) = self.database.look().await?;
        let newest = view.catalog.versions(process)?[0].number;
        let version = version.unwrap_or(newest);
        if !(1..=newest).contains(&version) {
            let cause = format!("the process {process:?} has no version {version}; its newest is {newest}");
            return Err(ErrorKind::NotFound.because(cause));
        }
        let mut figures = BTreeMap::<NodeId, ActivityFigures>::new();
        for kind in [CounterKind::Process, CounterKind::Branch] {
            let cohorts = counters::cohorts(&mut db, kind, Some(process), &LIVE).await?;
            for cohort in cohorts.iter().filter(|cohort| cohort.version == version) {
                for node in WaitLocation::of_cohort(&cohort.location).activities() {
                    let figures = figures.entry(*node).or_default();
                    match cohort.status {
                        Status::Incident => figures.incidents += cohort.size,
                        Status::Suspended => figures.suspended += cohort.size,
                        _ => figures.waiting += cohort.size,
                    }
                }
            }
        }
        let subject = Subject::Activities(process.into(), version);
        let (from, past) = series::total(&mut db, &subject, window, view.now).await?;
        for (node, usage) in past.activities {
            let figures = figures.entry(node).or_default();
            (figures.runs, figures.stays) = (usage.runs, usage.stays);
            (figures.total, figures.longest) =
                (Duration::from_millis(usage.total), Duration::from_millis(usage.longest));
        }
        Ok(Activities { version, from, figures })
    }

    /// The commonest first.
    pub async fn incident_causes(
        &self,
        names: &Names,
        process: Option<&str>,
        skip: Option<usize>,
        limit: usize,
    ) -> Result<Page<IncidentCause, usize>> {
        let catalog = self.database.catalog().await?;
        process.map(|name| catalog.versions(name)).transpose()?;
        let mut db = store::search::snapshot(&self.database.queries).await?;
        let mut cohorts = counters::cohorts(&mut db, CounterKind::Process, process, &[Status::Incident]).await?;
        cohorts.retain(|cohort| names.has(Kind::Process, &cohort.process));
        let order = |one: &Cohort| (Reverse(one.size), one.process.clone(), Reverse(one.version), one.location.clone());
        cohorts.sort_by_cached_key(order);
        let skip = skip.unwrap_or(0);
        let next = Some(skip.saturating_add(limit)).filter(|next| *next < cohorts.len());
        let cohorts: Vec<Cohort> = cohorts.into_iter().skip(skip).take(limit).collect();
        let samples = store::search::youngest(&mut db, &cohorts).await?;
        let ids: Vec<InstanceId> = samples.iter().flatten().copied().collect();
        let states = store::instances::outlines(&mut db, &ids).await?.into_iter();
        let states: HashMap<_, _> = states.map(|(summary, state)| (summary.id, (summary.updated_at, state))).collect();
        let causes = cohorts.into_iter().zip(samples).filter_map(|(cohort, instance)| {
            let (location, (at, state)) = (WaitLocation::of_cohort(&cohort.location), states.get(&instance?)?);
            let fault = state.problem()?.fault;
            Some(IncidentCause {
                activity: location.activities().first().map(|node| (*node, fault.activity.unwrap_or_default())),
                fault: location.fault()?.to_owned(),
                process: cohort.process,
                version: cohort.version,
                count: cohort.size,
                instance: instance?,
                at: *at,
                message: fault.message,
            })
        });
        Ok(Page { items: causes.collect(), next })
    }
}
