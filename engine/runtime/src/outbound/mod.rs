//! Hands the calls that turns have committed to the connectors' callers, and their outcomes to a turn.
//!
//! Each caller has a dispatcher, which leases its calls either many at once (`concurrent`) or a batch at a time
//! (`in_order`). A call's row goes only in the turn that takes its result (`results`), so a call is made at least once.
//! One that may not be repeated is not made again after a crash: it fails, and says that its outcome is unknown.

mod concurrent;
mod endpoints;
mod in_order;
mod marks;
mod rate;
mod rations;
mod replies;
mod results;

use std::{sync::Arc, time::Duration};

use baton_connector::{AnswerRoom, Call, Caller, Environment, Marks, Offer, Outcome, Tidy};
use baton_core::{ErrorKind, Result};
use baton_store::outbox::{Claimed, Holder};
use tokio::time::{Instant, timeout};

use self::{marks::HeldMarks, rate::Pacing, results::CallResult};
use crate::{
    node::{Database, Shutdown, Wakeups},
    telemetry::{Health, Telemetry},
    turn::Turns,
};

const AFTER_FAILURE: Duration = Duration::from_secs(1);

pub struct Dispatcher {
    pub(crate) database: Arc<Database>,
    pub(crate) wakeups: Arc<Wakeups>,
    pub(crate) telemetry: Arc<Telemetry>,
    pub(crate) shutdown: Shutdown,
    pub(crate) turns: Arc<Turns>,
    pub(crate) health: Health,
    pub(crate) holder: Holder,
    pub(crate) caller: Arc<dyn Caller>,
    pub(crate) offer: Offer,
    pub(crate) environment: Environment,
    pub(crate) max_calls: usize,
}

impl Dispatcher {
    pub async fn run(self: Arc<Self>) {
        if self.offer.in_order { self.serve_in_order().await } else { self.serve_concurrently().await }
    }

    /// Sees leased calls through. After an error some may be left, which the dispatcher has to release. It is a
    /// `Conflict` if one of them was withdrawn, or has gone to another node.
    async fn make(&self, claimed: Vec<Claimed>) -> Result<()> {
        let mut waiting = Vec::new();
        for Claimed { seq, instance, id, was_claimed, mark, request, .. } in claimed {
            let is_resumed = mark.is_some() || (was_claimed && !self.offer.marks_before_acting);
            match request {
                Ok(request) => waiting.push(Call {
                    seq,
                    request,
                    mark,
                    is_resumed,
                    answer: AnswerRoom::new(self.turns.budget.clone()),
                    pace: Arc::new(Pacing { database: self.database.clone(), instance, call: id }),
                    marks: Arc::new(self.marks()),
                }),
                Err((cause, remains)) => {
                    let may_have_acted = is_resumed && !self.offer.has_marks;
                    let outcome = if may_have_acted { Outcome::Interrupted } else { Outcome::Unreachable };
                    let result = CallResult { seq, instance, call: id, outcome: outcome(cause.detail), room: None };
                    Box::pin(self.set_aside(&result, Some(remains))).await?;
                }
            }
        }
        for call in std::mem::take(&mut waiting) {
            match self.refusal(&call) {
                Some(outcome) => Box::pin(self.submit(vec![CallResult::of(call, outcome)])).await?,
                None => waiting.push(call),
            }
        }
        while let Some(first) = waiting.first() {
            let (ready, results) = match self.offer.has_marks && first.mark.is_none() {
                true => self.prepare(&mut waiting).await?,
                false => (std::mem::take(&mut waiting), Vec::new()),
            };
            let seqs = Vec::from_iter(ready.iter().map(|call| call.seq));
            let again = self.call(ready, results).await?;
            waiting.splice(..0, again);
            self.caller.tidy(self.environment, Tidy::Finished(seqs)).await?;
            if self.shutdown.is_draining() {
                break;
            }
        }
        Ok(())
    }

    /// Takes some calls from the front. Gives those whose marks are stored, and the results of the others.
    async fn prepare(&self, waiting: &mut Vec<Call>) -> Result<(Vec<Call>, Vec<CallResult>)> {
        let began = Instant::now();
        let marks = self.caller.prepare(self.environment, waiting).await?;
        let (mut ready, mut results) = (Vec::new(), Vec::new());
        for (call, mark) in waiting.drain(..marks.len()).zip(marks) {
            match mark {
                Ok(mark) => ready.push(Call { mark: Some(mark), is_resumed: false, ..call }),
                Err(mut outcome) => {
                    self.review(&call, &mut outcome, began.elapsed());
                    results.push(CallResult::of(call, outcome));
                }
            }
        }
        let stored = self.store_marks(&ready).await;
        if stored.as_ref().is_err_and(|error| error.kind == ErrorKind::Conflict) {
            self.caller.tidy(self.environment, Tidy::Finished(ready.iter().map(|call| call.seq).collect())).await?;
        }
        stored.map(|()| (ready, results))
    }

    /// All or none, since a mark may count on the calls before it.
    async fn store_marks(&self, calls: &[Call]) -> Result<()> {
        self.marks().store(&Vec::from_iter(calls.iter().map(|call| (call.seq, call.mark)))).await
    }

    fn marks(&self) -> HeldMarks {
        HeldMarks { database: self.database.clone(), holder: self.holder }
    }

    async fn call_in_time(&self, calls: &[Call]) -> Result<Vec<Option<Outcome>>> {
        let patience = calls.iter().map(|call| call.request.patience()).max();
        let Some(patience) = patience else { return Ok(Vec::new()) };
        let mut making = self.caller.call(self.environment, calls);
        match timeout(patience, &mut making).await {
            Ok(outcomes) => outcomes,
            // The answers came in time, and wait for memory.
            Err(_) if calls.iter().all(|call| call.answer.arrived_at().is_some()) => making.await,
            Err(_) => Ok(vec![Some(Outcome::TimedOut); calls.len()]),
        }
    }

    /// Makes the calls, and has turns take their results together with the others. Gives those to prepare again.
    async fn call(&self, mut calls: Vec<Call>, mut results: Vec<CallResult>) -> Result<Vec<Call>> {
        let unknown = || Outcome::Interrupted("the node that was making the call stopped".to_owned());
        let unrepeatable = calls.extract_if(.., |call| call.is_resumed && call.request.target.is_once());
        results.extend(unrepeatable.map(|call| CallResult::of(call, unknown())));

        let mut watched = Vec::from_iter(calls.iter_mut().map(|call| self.telemetry.begin_call(&mut call.request)));
        let began = Instant::now();
        let outcomes = self.call_in_time(&calls).await?;
        let mut again = Vec::new();
        for ((call, outcome), watched) in calls.into_iter().zip(outcomes).zip(&mut watched) {
            watched.iter_mut().zip(&outcome).for_each(|(watched, outcome)| watched.ended(outcome));
            match outcome {
                Some(outcome) if let Some(head) = &call.request.reply => {
                    Box::pin(self.end_reply(&call, head, &outcome)).await?;
                }
                Some(mut outcome) => {
                    self.review(&call, &mut outcome, began.elapsed());
                    results.push(CallResult::of(call, outcome));
                }
                None => again.push(Call { mark: None, is_resumed: false, ..call }),
            }
        }
        // The peer may not show these outcomes a second time, so they are kept through an outage.
        while let Err(error) = self.store_marks(&again).await {
            if !error.is_transient() || !self.shutdown.pause(AFTER_FAILURE).await {
                return Err(error);
            }
        }
        self.submit(results).await?;
        watched.into_iter().flatten().for_each(|watched| watched.committed());
        Ok(again)
    }
}
