//! Callers' requests, batched into turns. A caller hears nothing until its turn has committed or certainly has not,
//! unless it is told that the outcome is in doubt.

use std::{sync::Arc, time::Duration};

use tokio::sync::{Mutex, mpsc, oneshot};

use super::MAX_INPUTS;
use crate::{
    Error, ErrorKind, Result,
    node::Node,
    store::BATCH_BYTES,
    turn::{self, Answer, Failure, Feed, Input},
    work::Work,
};

/// How long a caller waits during an outage. A database that falls silent breaks no connection, so its turn hangs.
const PATIENCE: Duration = Duration::from_secs(5);

type Caller = oneshot::Sender<Result<Answer>>;

pub struct RequestLane {
    sender: mpsc::Sender<(Input, Caller)>,
    receiver: Mutex<mpsc::Receiver<(Input, Caller)>>,
}

impl RequestLane {
    pub fn new(capacity: usize) -> Self {
        let (sender, receiver) = mpsc::channel(capacity.max(1));
        Self { sender, receiver: Mutex::new(receiver) }
    }

    /// The input takes its turn even if the caller stops waiting.
    pub async fn submit(&self, node: &Node, input: Input) -> Result<Answer> {
        node.check_database()?;
        if crate::idempotency::attempt::is_under_way() {
            return Box::pin(super::alone::run(node, input)).await;
        }
        let (caller, answer) = oneshot::channel();
        self.sender.try_send((input, caller)).map_err(|_| {
            let limit = self.sender.max_capacity();
            ErrorKind::Unavailable
                .because(format!("the limit of {limit} waiting requests is reached; try again shortly"))
        })?;
        tokio::select! {
            biased;
            answer = answer => answer.unwrap_or_else(|_| Err(Error::in_doubt("the node stopped before it could answer"))),
            () = node.outage_of(PATIENCE) => Err(Error::in_doubt("PostgreSQL has stopped answering")),
        }
    }

    pub fn waiting(&self) -> usize {
        self.sender.max_capacity() - self.sender.capacity()
    }

    async fn next_batch(&self) -> (Vec<Input>, Vec<Caller>) {
        let mut receiver = self.receiver.lock().await;
        let (mut inputs, mut callers, mut bytes) = (Vec::new(), Vec::new(), 0);
        let mut next = receiver.recv().await;
        while let Some((input, caller)) = next {
            bytes += input.size();
            inputs.push(input);
            callers.push(caller);
            let has_room = inputs.len() < MAX_INPUTS && bytes < BATCH_BYTES as usize;
            next = has_room.then(|| receiver.try_recv().ok()).flatten();
        }
        (inputs, callers)
    }
}

struct Given<'a>(&'a [Input]);

impl Feed for Given<'_> {
    async fn read(&mut self, _: &mut Work<'_>) -> Result<&[Input]> {
        Ok(self.0)
    }
}

pub async fn serve_requests(node: Arc<Node>, lane: fn(&Node) -> &RequestLane) {
    loop {
        let (inputs, callers) = lane(&node).next_batch().await;
        let mut callers = callers.into_iter();
        // A batch that fails is halved, in order, until the culprit stands alone.
        let mut parts = vec![&inputs[..]];
        while let Some(part) = parts.pop() {
            let outcome = turn::run(&node, &mut Given(part)).await;
            let setback = match &outcome {
                Err(Failure::Failed(error)) if error.kind.http_status() == 503 => Err(error.clone()),
                _ => Ok(()),
            };
            node.telemetry.failures.note(part.first().map_or("requests", Input::lane), "", &setback);
            let answers = match outcome {
                Ok(answers) => answers,
                Err(Failure::Failed(error))
                    if part.len() == 1 || !matches!(error.kind, ErrorKind::Internal | ErrorKind::Conflict) =>
                {
                    if error.kind == ErrorKind::Internal {
                        let instance = part.first().and_then(Input::instance).map(tracing::field::display);
                        tracing::error!(instance, "A request failed: {error}");
                    }
                    vec![Err(error); part.len()]
                }
                Err(_) => {
                    let (first, second) = part.split_at(part.len() / 2);
                    parts.extend([second, first]);
                    continue;
                }
            };
            for (answer, caller) in answers.into_iter().zip(&mut callers) {
                caller.send(answer).ok();
            }
        }
    }
}
