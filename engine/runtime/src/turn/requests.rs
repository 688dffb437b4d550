//! Callers' requests, batched into turns. A caller hears nothing until its turn has committed or certainly has not,
//! unless it is told that the outcome is in doubt.

use std::{sync::Arc, time::Duration};

use baton_core::{Error, ErrorKind, Result};
use baton_decide::{Answer, Input};
use baton_store::locks::DeploymentLock;
use tokio::sync::oneshot;

use super::{
    RequestLane, Turns,
    run::{Feed, lock_for},
};
use crate::node::{Purpose, UnitOfWork, attempt};

/// How long a caller waits during an outage. A database that falls silent breaks no connection, so its turn hangs.
const PATIENCE: Duration = Duration::from_secs(5);

/// The inputs that have had no turn yet, and how many of them the latest attempt was given.
struct Given<'a>(&'a [Input], usize);

impl Feed for Given<'_> {
    async fn read(&mut self, _: &mut UnitOfWork<'_>, limit: usize) -> Result<&[Input]> {
        self.1 = self.0.len().min(limit);
        Ok(&self.0[..self.1])
    }

    fn setting(&self) -> (Purpose, DeploymentLock) {
        (Purpose::Background, lock_for(self.0))
    }
}

impl Turns {
    /// The input takes its turn even if the caller stops waiting.
    pub async fn submit(&self, input: Input) -> Result<Answer> {
        self.database.check()?;
        if attempt::is_under_way() {
            return self.run_given(input).await;
        }
        let lane = if matches!(input, Input::Post(_)) { &self.broker_lane } else { &self.process_lane };
        let (caller, answer) = oneshot::channel();
        lane.push(input, caller)?;
        tokio::select! {
            biased;
            answer = answer => answer.unwrap_or_else(|_| Err(Error::in_doubt("the node stopped before it could answer"))),
            () = self.database.outage_of(PATIENCE) => Err(Error::in_doubt("PostgreSQL has stopped answering")),
        }
    }

    /// Commits one turn, in the caller's own task, over as many inputs as it can from the first. Says how many.
    pub async fn run_first(&self, inputs: &[Input]) -> Result<usize> {
        Ok(Box::pin(self.run(&mut Given(inputs, 0))).await?.len())
    }

    /// How many requests wait in each lane.
    pub fn waiting(&self) -> [(&'static str, usize); 2] {
        [("requests", self.process_lane.waiting()), ("broker", self.broker_lane.waiting())]
    }

    pub async fn serve_requests(self: Arc<Self>, lane: fn(&Self) -> &RequestLane) {
        loop {
            let (taken, callers) = lane(&self).next_batch().await;
            let (mut rest, mut callers, mut size) = (&taken.inputs[..], callers.into_iter(), taken.inputs.len());
            while let Some(first) = rest.first() {
                // After a batch has been halved or cut short, the next ones grow again.
                let batch = &rest[..rest.len().min(2 * size)];
                let mut given = Given(batch, batch.len());
                let outcome = self.run(&mut given).await;
                size = outcome.as_ref().map_or(given.1, Vec::len);
                rest = &rest[size..];
                let transient = outcome.as_ref().err().filter(|error| error.is_transient());
                self.telemetry.failures.note(first.lane(), "", &transient.cloned().map_or(Ok(()), Err));
                let answers = outcome.unwrap_or_else(|error| {
                    if error.kind == ErrorKind::Internal {
                        tracing::error!(
                            instance = first.instance().map(tracing::field::display),
                            "A request failed: {error}"
                        );
                    }
                    vec![Err(error); size]
                });
                for (answer, caller) in answers.into_iter().zip(&mut callers) {
                    caller.send(answer).ok();
                }
            }
        }
    }
}
