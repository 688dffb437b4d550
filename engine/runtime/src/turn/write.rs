//! Writes what a turn has decided.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use baton_core::{Change, ErrorKind, Lane, PendingCall, QueueName, Result, Signal};
use baton_decide::{Answer, CallRequests, Changes, Input, Outbox, SlowQueues, Task};
use baton_interpreter::Outcome;
use baton_model::{CallId, InstanceId, Timestamp};
use baton_store::{self as store, Connection};
use uuid::Uuid;

use super::survey::Surveys;
use crate::{
    node::UnitOfWork,
    queues::{deliver_new, settle, withdraw},
};

pub async fn write(
    work: &mut UnitOfWork<'_>,
    mut changes: Changes,
    surveys: &Surveys,
    tasks: &[Task<'_>],
    node: Uuid,
) -> Result<Vec<Result<Answer>>> {
    let (db, now) = (&mut *work.db, work.view.now);
    store::patterns::write(db, &changes.patterns).await?;
    store::keys::write_listeners(db, &changes.listeners).await?;
    store::parked::remove(db, &changes.unparked).await?;
    store::parked::update(db, &changes.reparked).await?;
    store::parked::add(db, &changes.parked, now).await?;
    for (queue, seqs) in &changes.taken {
        store::messages::remove(db, queue, seqs).await?;
    }
    for (queue, seqs) in &changes.declined {
        store::messages::decline(db, queue, seqs).await?;
        // Consumers passed over them while this turn had them locked.
        work.outbox.signals.insert(Signal::Queue(queue.clone()));
    }
    end_calls(db, &changes.ended_calls, tasks, node).await?;
    store::outbox::add(db, &changes.calls).await?;
    let keep_until = now.plus(work.view.config.keep_results);
    store::results::save_replies(db, &Vec::from_iter(&changes.replies), keep_until).await?;
    store::results::remember(db, &Vec::from_iter(changes.results), keep_until).await?;

    let answered = changes.replies.iter().filter(|(_, reply)| reply.response.is_some());
    work.outbox.signals.extend(answered.map(|(message, _)| Signal::Reply(*message)));
    work.outbox.signals.extend(
        BTreeSet::from_iter(changes.calls.iter().map(PendingCall::kind))
            .into_iter()
            .map(|kind| Signal::Calls(kind.into())),
    );
    if !(changes.parked.is_empty() && changes.reparked.is_empty() && changes.unparked.is_empty()) {
        work.outbox.observed.changed(Change::Unmatched);
    }

    write_requests(work, changes.requests, &mut changes.outbox).await?;
    work.outbox.absorb(changes.outbox);
    expedite(work, changes.slow_queues, surveys).await?;
    advance_producers(work, tasks, &changes.settling, keep_until).await?;
    settle_posts(work, tasks, &changes.settling, &mut changes.answers).await?;
    if !changes.settling.is_empty() {
        deliver_new(work).await?;
    }
    work.write_steps(&changes.steps).await.map(|()| changes.answers)
}

/// Keeps the inputs that the turn has deferred, and those that it has not taken.
pub async fn put_aside(work: &mut UnitOfWork<'_>, changes: &Changes, inputs: &[Input]) -> Result<()> {
    let (deferred, mut returned, mut wakes) = (&changes.deferred, Vec::new(), Vec::new());
    for input in &inputs[changes.answers.len()..] {
        if let Input::Internal { seq, arrived_at, internal } = input {
            returned.push((*seq, *arrived_at, internal, None));
        }
    }
    for (index, process) in &deferred.inputs {
        match &inputs[*index] {
            Input::Internal { seq, arrived_at, internal } => {
                returned.push((*seq, *arrived_at, internal, Some(&**process)))
            }
            other => wakes.extend(other.instance()),
        }
    }
    store::internal::put_back(&mut work.db, &returned).await?;
    store::waiting::defer_wakes(&mut work.db, &wakes).await?;
    store::waiting::mark(&mut work.db, &Vec::from_iter(deferred.processes.iter().map(|name| &**name))).await
}

/// Removes the calls whose results the turn has taken, and withdraws the others that have ended.
///
/// An answer counts whoever brings it. A failure does not once another node has the call, which may yet make it.
async fn end_calls(db: &mut Connection, ended: &[(InstanceId, CallId)], tasks: &[Task<'_>], node: Uuid) -> Result<()> {
    let mut results = HashMap::new();
    for task in tasks {
        if let Task::CallResult { instance, call, outcome, .. } = task {
            results.insert((*instance, *call), *outcome);
        }
    }
    let (taken, abandoned): (Vec<_>, Vec<_>) = ended.iter().partition(|call| results.contains_key(call));
    store::outbox::remove(db, &abandoned, false, node).await?;
    let others = store::outbox::remove(db, &taken, true, node).await?;
    match others.iter().all(|call| matches!(results.get(call), Some(Outcome::Answered(_)))) {
        true => Ok(()),
        false => Err(ErrorKind::Conflict.because("the call went to another node while this one was out of touch")),
    }
}

/// After the turn's parked messages are stored, and before what it has `sent` is.
async fn write_requests(work: &mut UnitOfWork<'_>, requests: CallRequests, sent: &mut Outbox) -> Result<()> {
    let now = work.view.now;
    store::withdrawals::change_callees(&mut work.db, &Vec::from_iter(requests.new_callees), &requests.former_callees)
        .await?;
    withdraw(work, &requests.withdrawn).await?;
    if !requests.repeated.is_empty() {
        let rows = store::withdrawals::outstanding(&mut work.db, &requests.repeated, now).await?;
        let places: HashSet<_> =
            rows.iter().map(|(call, queue, process)| (*call, queue.as_deref(), process.as_deref())).collect();
        sent.drop_requests(|call, queue, process| {
            places.contains(&(call.0, queue, process)) || places.contains(&(call.0, None, None))
        });
    }
    Ok(())
}

/// Has the queues surveyed, and moves the messages to the front.
async fn expedite(work: &mut UnitOfWork<'_>, slow: SlowQueues, surveys: &Surveys) -> Result<()> {
    for (queue, seqs) in slow {
        if !seqs.is_empty() {
            store::backlogs::expedite(&mut work.db, &queue, &Vec::from_iter(seqs)).await?;
            work.outbox.signals.insert(Signal::Queue(QueueName::from_stored(&queue)));
        }
        surveys.request(queue);
        work.outbox.schedule(Lane::Survey, work.view.now);
    }
    Ok(())
}

/// Fails if one of the posts repeats a message that its producer has sent before.
async fn advance_producers(
    work: &mut UnitOfWork<'_>,
    tasks: &[Task<'_>],
    inputs: &[usize],
    keep_until: Timestamp,
) -> Result<()> {
    let (mut ranges, mut are_new) = (BTreeMap::new(), true);
    for input in inputs {
        let Task::Post { post, .. } = &tasks[*input] else { continue };
        for &(producer, number) in post.sequences {
            let range = ranges.entry(producer).and_modify(|range: &mut std::ops::RangeInclusive<i64>| {
                are_new &= number > *range.end();
                *range = *range.start()..=number;
            });
            range.or_insert(number..=number);
        }
    }
    match are_new && store::producers::advance(&mut work.db, &ranges, keep_until).await? {
        true => Ok(()),
        false => Err(ErrorKind::Conflict.because("a producer has sent one of these messages before")),
    }
}

/// Carries out the posts' settlements together, and tells each post which of its receipts were stale.
async fn settle_posts(
    work: &mut UnitOfWork<'_>,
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
