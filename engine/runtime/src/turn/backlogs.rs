//! What a turn knows of the input that has not been routed yet. Only a race needs that, so it is read once a decision
//! has found itself lacking it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use baton_model::Timestamp;

use crate::{
    Result, broker::QueueName, envelope::Backlog, key::KeyId, lanes::Source, signals::Signal, store, survey::Survey,
    work::Work,
};

/// A decision assumes that nothing in each of these arrived before that time.
pub type Wanted = BTreeMap<Backlog, Timestamp>;

#[derive(Default)]
pub struct Known {
    /// The numbers of the queued messages that are this turn's own inputs.
    pub in_hand: Vec<i64>,
    /// Nothing in the backlog arrived before then. `None` if it is empty.
    pub oldest: HashMap<Backlog, Option<Timestamp>>,
    pub surveys: HashMap<Arc<str>, Arc<Survey>>,
}

impl Known {
    /// Says whether an assumption was wrong.
    pub async fn read(&mut self, work: &mut Work<'_>, wanted: &Wanted) -> Result<bool> {
        if wanted.is_empty() {
            return Ok(false);
        }
        let backlogs = Vec::from_iter(wanted.keys());
        let found = store::backlogs::oldest(&mut work.db, &backlogs, &self.in_hand, work.view.now).await?;
        let mut is_news = false;
        for ((backlog, before), oldest) in wanted.iter().zip(found) {
            is_news |= oldest.is_some_and(|oldest| oldest < *before);
            self.oldest.insert(backlog.clone(), oldest);
            if let Backlog::Queue(queue) = backlog {
                self.surveys.extend(work.node.surveys.latest(queue).map(|survey| (queue.clone(), survey)));
            }
        }
        Ok(is_news)
    }
}

/// The queues that have kept an alarm waiting for a while, each with the keys for whose messages one is known to wait,
/// and the time before which those arrived. Instances that listen without a key all share one.
#[derive(Default)]
pub struct SlowQueues(pub BTreeMap<Arc<str>, BTreeMap<KeyId, Timestamp>>);

impl SlowQueues {
    /// Has the queues surveyed, and moves the messages to the front.
    pub async fn hasten(self, work: &mut Work<'_>) -> Result<()> {
        for (queue, awaited) in self.0 {
            if let Some(survey) = work.node.surveys.latest(&queue).filter(|_| !awaited.is_empty()) {
                let seqs = BTreeSet::from_iter(awaited.iter().flat_map(|(key, before)| survey.messages(*key, *before)));
                store::backlogs::expedite(&mut work.db, &queue, &Vec::from_iter(seqs)).await?;
                work.outbox.signals.insert(Signal::Queue(QueueName::from_stored(&queue)));
            }
            work.node.surveys.request(queue);
            work.outbox.schedule(Source::Survey, work.view.now);
        }
        Ok(())
    }
}
