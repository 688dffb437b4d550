//! Stored work: queues that processes take from, internal messages, timers, busy instances, and holds that have ended.
//!
//! Each lane is read oldest first. Nodes share the timers, the busy instances and the internal messages, by claiming
//! them. Any other lane is read by whichever node gets its lock, and the others try again shortly.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use baton_core::{Error, ErrorKind, Lane, QueueName, Result};
use baton_decide::{Answer, Input};
use baton_model::Timestamp;
use baton_store::{self as store, claims::Claimed, locks::DeploymentLock};

use super::{MAX_INPUTS, Turns, run::Feed, survey::survey};
use crate::{
    node::{Purpose, UnitOfWork},
    queues::{Allowance, sweep},
};

/// The pause before another try at a lane that some other node has.
const CONTENDED: Duration = Duration::from_millis(20);
/// Each may use up a turn, and all keep their rows locked meanwhile. So their batches start small.
const FIRST_BUSY_BATCH: usize = 2;
/// Each turn reads and writes an instance whole, so one with thousands of calls in flight takes many answers at once.
const ANSWERS_PER_TURN: usize = 4096;
/// A rate limit that allows nothing for this long does not hold back the messages that overdue alarms wait for.
const AS_GOOD_AS_PAUSED: Duration = Duration::from_secs(10);
const BETWEEN_EXPEDITED: Duration = Duration::from_secs(1);

impl Turns {
    pub(crate) async fn serve_stored(self: Arc<Self>) {
        loop {
            let lane = tokio::select! {
                biased;
                () = self.shutdown.draining() => return,
                lane = self.wakeups.lanes.next() => lane,
            };
            // After a failure, housekeeping finds the work again within a second.
            let (task, subject) = lane.task();
            self.telemetry.failures.note(task, subject, &self.serve(&lane).await);
            self.wakeups.lanes.finish(&lane);
        }
    }

    async fn serve(&self, lane: &Lane) -> Result<()> {
        let again = match lane {
            Lane::Sweep => {
                let mut work = self.database.begin(Purpose::Background, DeploymentLock::Unneeded).await?;
                match store::locks::try_lock(&mut work.db, &[lane.lock()]).await? {
                    true => sweep(work).await?.then_some(Duration::ZERO),
                    false => Some(CONTENDED),
                }
            }
            Lane::Survey => self.survey_next().await?,
            Lane::Parked if self.database.definitions.catalog().releasable().next().is_some() => Some(CONTENDED),
            _ => self.take_turn(lane).await?,
        };
        match (again, lane) {
            (Some(after), _) => self.wakeups.lanes.schedule(lane.clone(), after),
            (None, Lane::Queue(_) | Lane::Survey | Lane::Timers | Lane::Busy | Lane::Internal) => {}
            (None, _) => {
                self.wakeups
                    .lanes
                    .schedule_upcoming(&mut *self.database.background_connection().await?, Some(lane))
                    .await?
            }
        }
        Ok(())
    }

    async fn survey_next(&self) -> Result<Option<Duration>> {
        let queue = match self.surveys.next() {
            Ok(queue) => queue,
            Err(again) => return Ok(again),
        };
        let (began, mut db) = (Instant::now(), self.database.background_connection().await?);
        let view = self.database.definitions.view(&mut db).await?;
        let survey = survey(&mut db, &view, &QueueName::from_stored(&queue), || self.shutdown.is_draining()).await;
        let (survey, outcome) =
            survey.map_or_else(|error| (None, Err(error)), |survey| (survey, Ok(Some(Duration::ZERO))));
        self.surveys.record(queue, survey, began.elapsed());
        outcome
    }

    /// Commits one turn, and says when to come back. An input that fails by itself is set aside.
    async fn take_turn(&self, lane: &Lane) -> Result<Option<Duration>> {
        let usual = if *lane == Lane::Busy { FIRST_BUSY_BATCH } else { MAX_INPUTS };
        let batch = self.wakeups.lanes.batch(lane).unwrap_or(usual);
        let (culprit, inputs, again, allowance) = Default::default();
        let mut reader = Reader { lane, batch, limit: 0, has_failed: false, culprit, inputs, again, allowance };
        loop {
            match (self.run(&mut reader).await, &reader.inputs[..]) {
                (Ok(answers), inputs) => {
                    let is_cut_short = answers.len() < inputs.len();
                    if is_cut_short || inputs.len() >= batch {
                        // So that turns which are soon spent do not lock and read much that they leave.
                        self.wakeups.lanes.set_batch(lane, (2 * answers.len()).min(MAX_INPUTS));
                    }
                    let again = reader.again.map(|at| at.saturating_duration_since(Instant::now()));
                    return Ok(if is_cut_short { Some(Duration::ZERO) } else { again });
                }
                (Err(error), [culprit])
                    if error.kind == ErrorKind::Internal && !matches!(culprit, Input::SetAside { .. }) =>
                {
                    let instance = culprit.instance().map(tracing::field::display);
                    tracing::error!(?lane, instance, "Setting aside an input that cannot be handled: {error}");
                    reader.culprit = Some((culprit.clone(), error));
                }
                (Err(error), _) => return Err(error),
            }
        }
    }
}

struct Reader<'a> {
    lane: &'a Lane,
    batch: usize,
    limit: usize,
    has_failed: bool,
    culprit: Option<(Input, Error)>,
    /// What the last read gave.
    inputs: Vec<Input>,
    again: Option<Instant>,
    /// Of a queue.
    allowance: Option<Allowance>,
}

impl Feed for Reader<'_> {
    async fn read(&mut self, work: &mut UnitOfWork<'_>, limit: usize) -> Result<&[Input]> {
        self.has_failed = self.culprit.is_some() || limit < usize::MAX;
        self.limit = if self.culprit.is_some() { 1 } else { self.batch.min(limit) };
        self.inputs.clear();
        self.again = None;
        self.inputs = self.read_lane(work).await?;
        let bytes: usize = self.inputs.iter().map(Input::size).sum();
        if self.inputs.len() >= self.limit || bytes >= store::BATCH_BYTES as usize / 2 {
            self.again.get_or_insert_with(Instant::now);
        }
        if let Some((culprit, error)) = &self.culprit
            && let [input] = &mut self.inputs[..]
            && input.is_same_work(culprit)
        {
            *input = Input::SetAside { input: Box::new(input.clone()), cause: error.clone() };
        }
        Ok(&self.inputs)
    }

    /// Messages that the turn has left do not count against their queue's rate.
    async fn record(&self, work: &mut UnitOfWork<'_>, answers: &[Result<Answer>]) -> Result<()> {
        if let (Lane::Queue(queue), Some(allowance)) = (self.lane, &self.allowance)
            && answers.len() < self.inputs.len()
        {
            allowance.spend(work, queue, answers.len()).await?;
        }
        Ok(())
    }
}

impl Reader<'_> {
    async fn read_lane(&mut self, work: &mut UnitOfWork<'_>) -> Result<Vec<Input>> {
        let (db, now, limit) = (&mut *work.db, work.view.now, self.limit);
        Ok(match self.lane {
            Lane::Internal => return self.read_internal(work).await,
            Lane::Timers | Lane::Busy => {
                let (claimed, busy) =
                    (store::claims::instances(db, self.lane, now, limit).await?, *self.lane == Lane::Busy);
                self.come_back_for(claimed.next, now);
                claimed.work.into_iter().map(|instance| Input::Wake { instance, busy }).collect()
            }
            lane if !store::locks::try_lock(db, &[lane.lock()]).await? => {
                self.again = Some(Instant::now() + CONTENDED);
                Vec::new()
            }
            Lane::Queue(queue) => return self.read_queue(work, queue).await,
            // A deployment is routing parked messages in batches, and would not come back to one that this changed.
            Lane::Parked if work.view.catalog.releasable().next().is_some() => Vec::new(),
            Lane::Parked => {
                let due = store::parked::due(db, now, limit).await?;
                due.into_iter().map(|(seq, keys)| Input::Parked { seq, keys }).collect()
            }
            Lane::Sweep | Lane::Survey => Vec::new(),
        })
    }

    /// Work that is due and was not claimed is another node's.
    fn come_back_for(&mut self, next: Option<Timestamp>, now: Timestamp) {
        self.again =
            next.and_then(|next| Instant::now().checked_add(if next > now { next.since(now) } else { CONTENDED }));
    }

    async fn read_internal(&mut self, work: &mut UnitOfWork<'_>) -> Result<Vec<Input>> {
        let (db, now, limit) = (&mut *work.db, work.view.now, self.limit);
        let Claimed { work: partitions, next } = store::claims::partitions(db, now, limit).await?;
        let as_input = |(seq, arrived_at, internal)| Input::Internal { seq, arrived_at, internal };
        let mut inputs =
            Vec::from_iter(store::internal::take(db, &partitions, now, limit).await?.into_iter().map(as_input));
        if inputs.len() == limit || inputs.len() < partitions.messages_found() {
            self.again = Some(Instant::now());
        } else {
            self.come_back_for(next, now);
        }
        let first = inputs.first().and_then(Input::instance).filter(|_| !self.has_failed);
        if inputs.len() == MAX_INPUTS && first.is_some() && inputs.iter().all(|one| one.instance() == first) {
            let more = store::internal::take(db, &partitions.unbounded(), now, ANSWERS_PER_TURN - limit).await?;
            inputs.extend(more.into_iter().map(as_input));
        }
        Ok(inputs)
    }

    async fn read_queue(&mut self, work: &mut UnitOfWork<'_>, queue: &QueueName) -> Result<Vec<Input>> {
        if !work.view.catalog.listens_to(queue.as_str()) {
            return Ok(Vec::new());
        }
        let allowance = Allowance::of(work, queue, self.limit).await?;
        let order = work.view.topology.policy(queue).order;
        let (mut messages, is_blocked) =
            store::messages::lock_for_processes(&mut work.db, queue, order, allowance.messages).await?;
        let throttled = allowance.spend(work, queue, messages.len()).await?;
        if messages.len() == allowance.messages {
            self.again = Some(Instant::now() + throttled.min(AS_GOOD_AS_PAUSED));
        } else if is_blocked {
            self.again = Some(Instant::now() + CONTENDED);
        }
        self.allowance = Some(allowance);
        if messages.is_empty()
            && throttled > AS_GOOD_AS_PAUSED
            && store::backlogs::has_expedited(&mut work.db, queue.as_str()).await?
        {
            // A message that is leased may hold it back, like any other.
            (messages, _) = store::messages::lock_for_processes(&mut work.db, queue, order, 1).await?;
            if let Some(first) = messages.first()
                && !store::backlogs::is_expedited(&mut work.db, queue.as_str(), first.seq).await?
            {
                messages.clear();
            }
            self.again = Some(Instant::now() + BETWEEN_EXPEDITED);
        }
        Ok(messages.into_iter().map(|message| Input::Queued(Box::new(message))).collect())
    }
}
