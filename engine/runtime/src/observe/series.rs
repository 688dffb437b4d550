//! Figures over time, and the few that sum up the whole server.

use std::{collections::BTreeMap, time::Duration};

use baton_core::{
    CounterKind, Durations, ErrorKind, Figure, Kind, Names, Result, Sample, Subject, counters::TEMPORARY,
    queue::DEAD_LETTERS,
};
use baton_interpreter::Status;
use baton_model::{Destination, Span, Timestamp};
use baton_store::{self as store, Connection, counters};

use super::{
    Insight,
    recorder::{KEPT, STEPS, interval_of},
};
use crate::broker::{QueueInfo, describe};

const LONGEST_WINDOW: Span = Span::from_secs(STEPS[STEPS.len() - 1] as i64 * KEPT);
const MOST_POINTS: i64 = 120;
const DEEPEST_QUEUES: usize = 10;

pub struct Series {
    pub step: Duration,
    /// Oldest first, with none left out. The last is still filling.
    pub points: Vec<Point>,
    /// All of them together.
    pub total: Point,
}

pub struct Point {
    /// When its interval starts.
    pub at: Timestamp,
    sample: Sample,
}

impl Point {
    pub fn count(&self, figure: Figure) -> u64 {
        self.sample.counts.get(&figure).copied().unwrap_or(0)
    }

    /// Of the instances that ended in it.
    pub fn durations(&self) -> &Durations {
        &self.sample.durations
    }
}

pub struct Overview {
    /// Every status is present.
    pub counts: BTreeMap<Status, u64>,
    /// It stops at 1,000.
    pub held: u64,
    pub dead_letters: u64,
    pub deepest_queues: Vec<QueueInfo>,
}

/// The intervals that cover a window which ends now.
struct Grid {
    stored_step: i32,
    /// In seconds. A multiple of the stored one.
    step: i64,
    from: Timestamp,
    points: i64,
}

impl Grid {
    /// Uses the finest resolution of which the window has at most `most_read` intervals.
    fn new(window: Span, now: Timestamp, most_read: i64) -> Result<Self> {
        let seconds = window.to_std().as_secs();
        if seconds == 0 || seconds > LONGEST_WINDOW.to_std().as_secs() {
            return Err(
                ErrorKind::Invalid.because(format!("expected a window from 1s to {LONGEST_WINDOW}, found {window}"))
            );
        }
        let fits = |step: &i32| seconds as i64 <= i64::from(*step) * most_read;
        let stored_step = STEPS.into_iter().find(fits).unwrap_or(STEPS[STEPS.len() - 1]);
        let step = seconds.div_ceil(stored_step as u64 * MOST_POINTS as u64) as i64 * i64::from(stored_step);
        let points = seconds.div_ceil(step as u64) as i64;
        let from = interval_of(now, step).plus(Span::from_secs(step * (1 - points)));
        Ok(Self { stored_step, step, from, points })
    }

    async fn read(&self, db: &mut Connection, subject: &Subject) -> Result<Vec<(Timestamp, Sample)>> {
        store::samples::read(db, &subject.to_string(), self.stored_step, self.from).await
    }
}

/// All of a window together, and when the first interval in it starts.
pub(super) async fn total(
    db: &mut Connection,
    subject: &Subject,
    window: Span,
    now: Timestamp,
) -> Result<(Timestamp, Sample)> {
    // These samples are big, so fewer and coarser ones are read.
    let grid = Grid::new(window, now, MOST_POINTS)?;
    let mut total = Sample::default();
    grid.read(db, subject).await?.iter().for_each(|(_, sample)| total.add(sample));
    Ok((grid.from, total))
}

impl Insight {
    /// Instances that started, ended and got stuck: of one process, or of all.
    pub async fn instance_series(&self, process: Option<&str>, window: Span) -> Result<Series> {
        if let Some(process) = process {
            self.database.catalog().await?.versions(process)?;
        }
        self.series(&Subject::Instances(process.map(Into::into)), window).await
    }

    /// Messages that came and went. A destination that has had none, or is temporary, has only zeros.
    pub async fn message_series(&self, destination: &Destination, window: Span) -> Result<Series> {
        let subject = match destination {
            Destination::Queue(name) => Subject::Queue(name.clone()),
            Destination::Topic(name) => Subject::Topic(name.clone()),
            Destination::TemporaryQueue(_) | Destination::TemporaryTopic(_) => Subject::Queue(TEMPORARY.into()),
        };
        self.series(&subject, window).await
    }

    async fn series(&self, subject: &Subject, window: Span) -> Result<Series> {
        let (mut db, view) = self.database.look().await?;
        let grid = Grid::new(window, view.now, KEPT)?;
        let point = |index| Point { at: grid.from.plus(Span::from_secs(index * grid.step)), sample: Sample::default() };
        let (mut points, mut total) = (Vec::from_iter((0..grid.points).map(point)), point(0));
        for (at, sample) in grid.read(&mut db, subject).await? {
            if let Some(point) = points.get_mut((at.since(grid.from).as_secs() / grid.step as u64) as usize) {
                point.sample.add(&sample);
            }
        }
        points.iter().for_each(|point| total.sample.add(&point.sample));
        Ok(Series { step: Duration::from_secs(grid.step as u64), points, total })
    }

    pub async fn overview(&self, names: &Names) -> Result<Overview> {
        let (mut db, view) = self.database.look().await?;
        let mut counts = BTreeMap::from(Status::ALL.map(|status| (status, 0)));
        for cohort in counters::cohorts(&mut db, CounterKind::Process, None, &Status::ALL).await? {
            if names.has(Kind::Process, &cohort.process) {
                *counts.entry(cohort.status).or_default() += cohort.size;
            }
        }
        let mut queues = counters::deepest(&mut db, "", i32::MAX as usize).await?;
        queues.retain(|(name, _)| names.has(Kind::Queue, name));
        let dead = queues.iter().filter(|(name, _)| name.starts_with(DEAD_LETTERS));
        let deepest: Vec<&str> = queues.iter().take(DEEPEST_QUEUES).map(|(name, _)| name.as_str()).collect();
        Ok(Overview {
            counts,
            held: store::unmatched::count_held(&mut db, names).await?,
            dead_letters: dead.map(|(_, depth)| *depth as u64).sum(),
            deepest_queues: describe(&mut db, &view, &deepest).await?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_window_has_few_points_that_end_now_and_are_still_kept() {
        let now = Timestamp::from_millis(1_800_000_123_456);
        for window in ["1s", "15m", "1h", "61m", "6h", "30h", "7d", "30d"] {
            let window: Span = window.parse().unwrap();
            let grid = Grid::new(window, now, KEPT).unwrap();
            let covered = now.since(grid.from).as_secs() as i64;
            assert!(grid.points <= MOST_POINTS && covered / grid.step == grid.points - 1, "{window}");
            assert!(grid.points * grid.step * 1000 >= window.millis, "{window}");
            assert!(covered <= i64::from(grid.stored_step) * KEPT, "{window}");
        }
        for window in ["0s", "31d", "P1Y", "-PT1H"] {
            assert!(Grid::new(window.parse().unwrap(), now, KEPT).is_err(), "{window}");
        }
    }
}
