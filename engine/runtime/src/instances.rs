//! Instances as operators meet them: finding them, and reading their state and history.

use std::{collections::HashMap, fmt, str::FromStr, sync::Arc};

use baton_interpreter::{Description, Problem, SetKey, State, history};
use baton_model::{Fault, FaultName, InstanceId, Timestamp};

use crate::{
    Error, ErrorKind, InstanceSummary, Page, Result, Runtime, Version,
    store::{self, BATCH_BYTES, instances::Access},
};

pub struct Instance {
    pub summary: InstanceSummary,
    pub version: Arc<Version>,
    pub description: Description,
}

#[derive(Clone, Debug)]
pub struct HistoryEvent {
    pub id: HistoryCursor,
    /// The turn in which it happened, from 1.
    pub step: u32,
    pub at: Timestamp,
    /// What the entry's ids refer to.
    pub version: Arc<Version>,
    pub entry: history::Entry,
}

/// The step, and the place within it, of the first event still to come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct HistoryCursor(u32, usize);

impl fmt::Display for HistoryCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

impl FromStr for HistoryCursor {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (step, index) = text.split_once('.').unwrap_or((text, ""));
        Ok(Self(step.parse()?, index.parse()?))
    }
}

pub(crate) fn no_such_instance(id: InstanceId) -> Error {
    ErrorKind::NotFound.because(format!("there is no instance {id}; one that has ended is deleted after its retention"))
}

impl Runtime {
    pub async fn instance(&self, id: InstanceId) -> Result<Instance> {
        let mut db = self.node.unless_down(store::search::snapshot(&self.node.queries)).await?;
        let stored = store::instances::read(&mut db, &[id], Access::Look).await?.pop();
        let stored = stored.ok_or_else(|| no_such_instance(id))?;
        let (process, number) = (&stored.summary.process, stored.summary.version);
        let version = self.node.cache.version_or_stand_in(&mut db, process, number).await?;
        if let Some(cause) = &version.unusable {
            let fault = Some(Problem { fault: Fault::new(FaultName::plain("unusableVersion"), cause), node: None });
            let description =
                Description { status: stored.summary.status, fault, ..State::new().describe(&version.process) };
            return Ok(Instance { description, summary: stored.summary, version });
        }
        let state = State::decode(&stored.state, &stored.large).map_err(|error| Error::corrupt("instance", error))?;
        Ok(Instance { description: state.describe(&version.process), summary: stored.summary, version })
    }

    /// The correlation values of each of the instances, which it finds without reading their large values.
    pub async fn correlations(&self, ids: &[InstanceId]) -> Result<HashMap<InstanceId, Vec<SetKey>>> {
        let (mut db, mut found) = (self.node.connection().await?, HashMap::new());
        for (summary, state) in store::instances::outlines(&mut db, ids).await? {
            let version = self.node.cache.usable_version(&mut db, &summary.process, summary.version).await?;
            found.extend(version.map(|version| (summary.id, Vec::from_iter(state.known_keys(&version.process)))));
        }
        Ok(found)
    }

    /// Oldest first. A page with large values has fewer than `limit` events.
    pub async fn history(
        &self,
        id: InstanceId,
        from: Option<HistoryCursor>,
        limit: usize,
    ) -> Result<Page<HistoryEvent, HistoryCursor>> {
        let mut db = self.node.connection().await?;
        let summary = store::search::summary(&mut db, id).await?.ok_or_else(|| no_such_instance(id))?;
        let from = from.unwrap_or_default();
        let (mut items, mut bytes, mut next) = (Vec::new(), 0, None);
        // Every step has an event, so this many reach past the limit.
        for row in store::search::history(&mut db, id, from.0, limit + 2).await? {
            next = row.is_followed.then_some(HistoryCursor(row.step + 1, 0));
            let wanted: Vec<_> = row.large.iter().map(|digest| (id, *digest)).collect();
            let large = store::instances::large_values(&mut db, &wanted).await?;
            let large: HashMap<_, _> = large.into_iter().map(|(index, value)| (row.large[index], value)).collect();
            let entries = history::decode(&row.entries, &large).map_err(|error| Error::corrupt("history", error))?;
            let versions = history::versions(&entries, row.version);
            for (index, (entry, number)) in entries.into_iter().zip(versions).enumerate() {
                let cursor = HistoryCursor(row.step, index);
                if items.len() == limit || bytes >= BATCH_BYTES as usize {
                    return Ok(Page { items, next: Some(cursor) });
                }
                if cursor >= from {
                    let version = self.node.cache.version(&mut db, &summary.process, number).await?;
                    items.push(HistoryEvent { id: cursor, step: row.step, at: row.at, version, entry });
                }
            }
            bytes += large.values().map(|value| value.stored().1.len()).sum::<usize>();
        }
        Ok(Page { items, next })
    }
}
