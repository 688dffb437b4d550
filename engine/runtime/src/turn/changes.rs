//! Everything that a turn has decided, and the writing of it.

use std::collections::{BTreeMap, HashMap};

use baton_model::{CallId, InstanceId, MessageId};

use super::{Answer, backlogs::SlowQueues, requests::Requests, task::Task};
use crate::{
    ErrorKind, Reply, Result,
    broker::{QueueName, settle::settle},
    insight::Change,
    key::KeyId,
    outbox::Outbox,
    signals::Signal,
    store::{
        self,
        calls::PendingCall,
        keys::ListenerRow,
        parked::{ParkedRow, Seq},
        steps::Steps,
    },
    work::Work,
};

pub struct Changes {
    /// One for each input.
    pub answers: Vec<Result<Answer>>,
    pub outbox: Outbox,
    pub steps: Steps,
    pub patterns: store::patterns::Writes,
    /// The instances whose listeners changed, and the listeners that those have now.
    pub listening: (Vec<InstanceId>, Vec<ListenerRow>),
    pub parked: Vec<ParkedRow>,
    pub reparked: Vec<(Seq, ParkedRow)>,
    pub unparked: Vec<Seq>,
    pub taken: BTreeMap<QueueName, Vec<i64>>,
    pub declined: BTreeMap<QueueName, Vec<i64>>,
    pub slow_queues: SlowQueues,
    pub deferred: super::deferred::Deferred,
    pub calls: Vec<PendingCall>,
    pub writes: Vec<crate::files::PendingWrite>,
    pub ended_calls: Vec<(InstanceId, CallId)>,
    pub requests: Requests,
    pub replies: HashMap<MessageId, Reply>,
    pub results: HashMap<KeyId, Answer>,
    /// The inputs whose settlements are to be carried out.
    pub settling: Vec<usize>,
}

impl Changes {
    pub fn new(outbox: Outbox) -> Self {
        Self {
            answers: Vec::new(),
            outbox,
            steps: Steps::default(),
            patterns: Default::default(),
            listening: Default::default(),
            parked: Vec::new(),
            reparked: Vec::new(),
            unparked: Vec::new(),
            taken: BTreeMap::new(),
            declined: BTreeMap::new(),
            slow_queues: SlowQueues::default(),
            deferred: Default::default(),
            calls: Vec::new(),
            writes: Vec::new(),
            ended_calls: Vec::new(),
            requests: Requests::default(),
            replies: HashMap::new(),
            results: HashMap::new(),
            settling: Vec::new(),
        }
    }

    pub async fn write(mut self, work: &mut Work<'_>, tasks: &[Task<'_>]) -> Result<Vec<Result<Answer>>> {
        let (db, now) = (&mut *work.db, work.view.now);
        store::patterns::write(db, &self.patterns).await?;
        store::keys::replace_listeners(db, &self.listening.0, &self.listening.1).await?;
        store::parked::remove(db, &self.unparked).await?;
        store::parked::update(db, &self.reparked).await?;
        store::parked::add(db, &self.parked, now).await?;
        for (queue, seqs) in &self.taken {
            store::messages::remove(db, queue, seqs).await?;
        }
        for (queue, seqs) in &self.declined {
            store::messages::decline(db, queue, seqs).await?;
            // Consumers passed over them while this turn had them locked.
            work.outbox.signals.insert(Signal::Queue(queue.clone()));
        }
        store::calls::remove(db, &self.ended_calls).await?;
        store::calls::add(db, &self.calls).await?;
        store::files::add_writes(db, &self.writes).await?;
        let keep_until = now.plus(work.node.settings.keep_results);
        store::results::save_replies(db, &Vec::from_iter(&self.replies), keep_until).await?;
        store::results::remember(db, &Vec::from_iter(self.results), keep_until).await?;

        let answered = self.replies.iter().filter(|(_, reply)| reply.response.is_some());
        work.outbox.signals.extend(answered.map(|(message, _)| Signal::Reply(*message)));
        work.outbox.signals.extend((!self.calls.is_empty()).then_some(Signal::Calls));
        if !(self.parked.is_empty() && self.reparked.is_empty() && self.unparked.is_empty()) {
            work.outbox.observed.changed(Change::Unmatched);
        }
        work.outbox.signals.extend((!self.writes.is_empty()).then_some(Signal::Writes));
        self.requests.write(work, &mut self.outbox).await?;
        work.outbox.absorb(self.outbox);
        self.slow_queues.hasten(work).await?;
        settle_posts(work, tasks, &self.settling, &mut self.answers).await?;
        work.write_steps(&self.steps).await.map(|()| self.answers)
    }
}

/// Carries out the posts' settlements together, and tells each post which of its receipts were stale.
async fn settle_posts(
    work: &mut Work<'_>,
    tasks: &[Task<'_>],
    inputs: &[usize],
    answers: &mut [Result<Answer>],
) -> Result<()> {
    let (mut owners, mut settlements) = (Vec::new(), Vec::new());
    for input in inputs {
        if let Task::Post { post, .. } = &tasks[*input] {
            owners.extend(post.settlements.iter().map(|_| *input));
            settlements.extend(post.settlements);
        }
    }
    let settled = settle(work, &settlements).await?;
    for ((input, settlement), settled) in owners.into_iter().zip(settlements).zip(settled) {
        if !settled && let Ok(Answer::Posted(posted)) = &mut answers[input] {
            if !posted.ids.is_empty() {
                let receipt = settlement.receipt;
                let cause = format!("the lease of the delivery {receipt} has ended, so nothing was sent or settled");
                return Err(ErrorKind::Conflict.because(cause));
            }
            posted.stale.push(settlement.receipt);
        }
    }
    Ok(())
}
