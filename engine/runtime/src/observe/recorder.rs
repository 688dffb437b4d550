//! Saves a node's statistics at three resolutions, and forgets the old ones.
//!
//! The node keeps the current interval of each resolution in memory and overwrites its rows. An interval never
//! reopens: what is reported late counts towards the current one.

use std::{collections::HashSet, mem::take};

use baton_core::{Change, ChangeSet, Result, Subject, locked};
use baton_decide::Observations;
use baton_model::Timestamp;
use baton_store::{self as store, samples::SampleRow};

use super::Insight;

/// The lengths of intervals, in seconds: ten seconds, five minutes and two hours.
pub const STEPS: [i32; 3] = [10, 300, 7200];
/// How many intervals of each length are kept: an hour, 30 hours and 30 days.
pub const KEPT: i64 = 360;

/// The start of the interval that has `time`.
pub fn interval_of(time: Timestamp, step: i64) -> Timestamp {
    Timestamp::from_millis(time.millis() - time.millis().rem_euclid(step * 1000))
}

#[derive(Default)]
pub struct Recorder {
    intervals: tokio::sync::Mutex<[Interval; STEPS.len()]>,
}

#[derive(Default)]
struct Interval {
    start: Option<Timestamp>,
    seen: Observations,
    unsaved: HashSet<Subject>,
}

impl Interval {
    fn add(&mut self, start: Timestamp, observed: &Observations) {
        if Some(start) > self.start {
            *self = Self { start: Some(start), ..Self::default() };
        }
        for (subject, sample) in &observed.samples {
            let overall = matches!(subject, Subject::Instances(_)).then_some(&Subject::Instances(None));
            for subject in overall.into_iter().chain([subject]) {
                self.seen.add(subject, sample);
                self.unsaved.insert(subject.clone());
            }
        }
    }

    fn rows(&self, step: i32) -> impl Iterator<Item = SampleRow> {
        self.unsaved.iter().filter_map(move |subject| {
            Some(SampleRow::new(subject.to_string(), step, self.start?, self.seen.samples.get(subject)?))
        })
    }
}

impl Insight {
    pub(crate) async fn save_samples(&self) -> Result<()> {
        let recorder = &self.recorder;
        let mut intervals = recorder.intervals.lock().await;
        let (observed, latest) = take(&mut *locked(&self.telemetry.unsaved));
        let mut rows = Vec::new();
        for (interval, step) in intervals.iter_mut().zip(STEPS) {
            if let Some(latest) = latest {
                interval.add(interval_of(latest, step.into()), &observed);
            }
            rows.extend(interval.rows(step));
        }
        if !rows.is_empty() {
            store::samples::write(&mut *self.database.background_connection().await?, self.node_id, &rows).await?;
            intervals.iter_mut().for_each(|interval| interval.unsaved.clear());
            self.telemetry.changes.tell(ChangeSet::of(Change::Statistics));
        }
        Ok(())
    }

    pub(crate) async fn forget_old(&self) -> Result<()> {
        let mut db = self.database.background_connection().await?;
        let now = Timestamp::from(store::database::moment(&mut db).await?.now);
        for step in STEPS {
            let before = Timestamp::from_millis(now.millis() - i64::from(step) * 1000 * KEPT);
            while store::samples::forget(&mut db, step, before).await? {}
        }
        Ok(())
    }
}
