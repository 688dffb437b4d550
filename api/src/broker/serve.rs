//! Acts on a client's frames in order, until the last or until one ends the connection.
//!
//! Frames that send or settle become steps of the pipeline. Any other frame, and any refusal, is a barrier: it waits
//! until the steps before it have taken effect. A frame is confirmed only after its commit.
//!
//! A step that meets a full queue holds up the whole connection, unless it has a lane. Then it and the later steps of
//! that lane wait in a pipeline of their own, and the rest go on.

use std::{collections::BTreeMap, ops::ControlFlow, time::Duration};

use tokio::time::{Instant, sleep, sleep_until};

use super::{
    connection::Connection,
    error::Error,
    mapping::Mapping,
    pending::{LONGEST_PAUSE, Pending, SHORTEST_PAUSE},
    read_ahead::{Read, Request, Requests},
    step::{Bodies, Step},
};

/// How long the sends of a producer that has gone still wait for room.
const ORPHANED: Duration = Duration::from_secs(60);

/// Gives what the client is to be told last: the receipt of its last frame, or a refusal. The connection is closed by
/// then, so its messages are ready for others.
pub async fn serve<M: Mapping<Receipt: Send + Sync>>(
    connection: Connection,
    mapping: M,
    requests: Requests<M::Frame, M::Refusal>,
) -> Result<Option<M::Receipt>, M::Refusal> {
    let Connection { runtime, auth, caller, ending, failed, .. } = &connection;
    let (runtime, auth, caller, ending, failed) =
        (runtime.clone(), auth.clone(), caller.clone(), ending.clone(), failed.clone());
    let (pending, blocked) = (Pending::new(&runtime), BTreeMap::new());
    let served = Server { connection, mapping, requests, pending, blocked, barrier: None }.run();
    tokio::pin!(served);
    tokio::select! {
        outcome = &mut served => return outcome,
        () = runtime.draining() => {}
        cause = auth.revoked(&caller) => drop(failed.try_send(Error::Revoked(cause))),
    }
    // It may be waiting for a client that does not read.
    ending.cancel();
    served.await
}

enum Barrier<M: Mapping> {
    Frame(M::Frame),
    Refused(M::Refusal),
    /// No more frames will come, perhaps because one could not be read.
    Closed(Option<M::Refusal>),
}

struct Server<M: Mapping> {
    connection: Connection,
    mapping: M,
    requests: Requests<M::Frame, M::Refusal>,
    pending: Pending<M>,
    /// The lanes whose first step waits for room.
    blocked: BTreeMap<u64, Pending<M>>,
    barrier: Option<Barrier<M>>,
}

impl<M: Mapping<Receipt: Send + Sync>> Server<M> {
    async fn run(mut self) -> Result<Option<M::Receipt>, M::Refusal> {
        let outcome = self.take_frames().await;
        drop(self.requests);
        self.connection.close().await;
        outcome
    }

    async fn take_frames(&mut self) -> Result<Option<M::Receipt>, M::Refusal> {
        let last = loop {
            let retry_at = self.blocked.values().map(|lane| lane.retry_at).min();
            let check_at = self.mapping.next_check();
            let due = retry_at.into_iter().chain(check_at).min();
            tokio::select! {
                biased;
                error = self.connection.interrupted() => return Err(error.into()),
                () = async { sleep_until(due.unwrap_or_else(Instant::now)).await }, if due.is_some() => {
                    Box::pin(self.retry_lanes()).await?;
                    if check_at == due {
                        let checked = Box::pin(self.mapping.check(&mut self.connection)).await;
                        self.barrier = checked.err().map(Barrier::Refused);
                    }
                }
                request = self.requests.recv() => self.admit(request).await,
            }
            self.flush().await?;
            if !self.connection.lingering.is_empty() {
                self.note_held_up();
                Box::pin(self.connection.dismiss_lingering()).await?;
            }
            match self.barrier.take() {
                None => {}
                Some(Barrier::Closed(refusal)) => {
                    self.blocked.retain(|_, lane| lane.is_counted_on());
                    break refusal.map_or(Ok(None), Err);
                }
                Some(Barrier::Refused(refusal)) => Box::pin(self.mapping.refuse(refusal)).await?,
                Some(Barrier::Frame(frame)) => match Box::pin(self.act(&frame)).await {
                    Ok(ControlFlow::Continue(())) => {}
                    Ok(ControlFlow::Break(())) => break Ok(M::receipt(&frame)),
                    Err(refusal) => Box::pin(self.mapping.refuse(M::blame(refusal, M::receipt(&frame)))).await?,
                },
            }
        };
        Box::pin(self.finish_lanes()).await.and(last)
    }

    /// The steps behind a full queue then forget the messages of any queue that the frame has discarded.
    async fn act(&mut self, frame: &M::Frame) -> Result<ControlFlow<()>, M::Refusal> {
        self.note_held_up();
        let outcome = self.mapping.act(&mut self.connection, frame).await;
        for step in self.blocked.values_mut().flat_map(|lane| &mut lane.pipeline.steps) {
            step.post.settlements.retain(|settlement| self.connection.held_up.contains(&settlement.queue));
        }
        outcome
    }

    fn note_held_up(&mut self) {
        let steps = self.blocked.values().flat_map(|lane| &lane.pipeline.steps);
        self.connection.held_up =
            steps.flat_map(|step| &step.post.settlements).map(|settlement| settlement.queue.clone()).collect();
    }

    async fn admit(&mut self, request: Option<Read<M::Frame, M::Refusal>>) {
        self.barrier = match request.map(|request| *request) {
            None => Some(Barrier::Closed(None)),
            Some(Err(refusal)) => Some(Barrier::Closed(Some(refusal))),
            Some(Ok(Request { frame, .. })) if M::is_barrier(&frame) => Some(Barrier::Frame(frame)),
            Some(Ok(mut request)) => match self.step(&mut request).await {
                Ok(step) => {
                    let unconfirmed = (M::receipt(&request.frame), request.budget);
                    let Some(lane) = step.lane.and_then(|lane| self.blocked.get_mut(&lane)) else {
                        return self.pending.push(step, unconfirmed);
                    };
                    lane.push(step, unconfirmed);
                    return lane.pipeline.set_aside();
                }
                Err(refusal) => Some(Barrier::Refused(M::blame(refusal, M::receipt(&request.frame)))),
            },
        };
    }

    async fn step(&mut self, request: &mut Request<M::Frame>) -> Result<Step, M::Refusal> {
        let mut bodies = Bodies::Light;
        if let Some(heavy) = request.heavy.take() {
            let (body, share) = Box::pin(heavy.admit(&self.connection.runtime)).await.map_err(Error::from)?;
            (request.set_body)(&mut request.frame, body);
            bodies = Bodies::Heavy(share);
        }
        let lane = self.mapping.lane(&request.frame);
        let step = Step { lane, ..self.mapping.step(&mut self.connection, &request.frame).await? };
        // An open transaction counts its sends itself.
        let keeps_body = matches!(step.bodies, Bodies::Light) && !step.post.sends.is_empty();
        Ok(if keeps_body { Step { bodies, ..step } } else { step })
    }

    /// Takes in what else has arrived, up to a barrier, and commits it all. A full queue makes this wait.
    async fn flush(&mut self) -> Result<(), M::Refusal> {
        let mut present = Instant::now();
        self.pending.pause = SHORTEST_PAUSE;
        loop {
            while self.barrier.is_none()
                && !self.pending.pipeline.is_heavy()
                && let Ok(request) = self.requests.try_recv()
            {
                self.admit(Some(request)).await;
            }
            let Some(full) = self.pending.commit(&self.connection, &mut self.mapping).await? else { return Ok(()) };
            if let Some(lane) = self.pending.pipeline.steps.front().and_then(|step| step.lane) {
                self.blocked.insert(lane, self.pending.split_off(lane, &self.connection.runtime));
                continue;
            }
            if !self.connection.ending.is_cancelled() {
                present = Instant::now();
            } else if self.is_consumer() || present.elapsed() > ORPHANED {
                self.warn_of_loss();
                return Err(self.pending.blame_first(full));
            }
            self.probe(self.pending.pause);
            tokio::select! {
                error = self.connection.interrupted() => return Err(error.into()),
                () = sleep(self.pending.pause) => {}
            }
        }
    }

    /// Those whose time has come. Gives why one of them still waits.
    async fn retry_lanes(&mut self) -> Result<Option<baton_runtime::Error>, M::Refusal> {
        let (now, mut full, mut pause) = (Instant::now(), None, Duration::ZERO);
        for lane in self.blocked.values_mut().filter(|lane| lane.retry_at <= now) {
            full = lane.commit(&self.connection, &mut self.mapping).await?.or(full);
            pause = pause.max(lane.pause);
        }
        self.blocked.retain(|_, lane| !lane.unconfirmed.is_empty());
        self.probe(pause);
        Ok(full)
    }

    /// After the client's last frame.
    async fn finish_lanes(&mut self) -> Result<(), M::Refusal> {
        let deadline = Instant::now() + if self.is_consumer() { Duration::ZERO } else { ORPHANED };
        while let Some(retry_at) = self.blocked.values().map(|lane| lane.retry_at).min() {
            tokio::select! {
                error = self.connection.interrupted() => return Err(error.into()),
                () = sleep_until(retry_at) => {}
            }
            if let Some(full) = self.retry_lanes().await?.filter(|_| Instant::now() >= deadline) {
                self.warn_of_loss();
                return Err(Error::from(full).into());
            }
        }
        Ok(())
    }

    fn is_consumer(&self) -> bool {
        !self.connection.subscriptions.is_empty()
    }

    /// The reader may have stopped too, and then only a write shows that the client has gone.
    fn probe(&self, pause: Duration) {
        if self.is_consumer() && pause == LONGEST_PAUSE {
            self.mapping.probe();
        }
    }

    fn warn_of_loss(&self) {
        let waiting: usize = self.blocked.values().chain([&self.pending]).map(|one| one.unconfirmed.len()).sum();
        let client = self.connection.address;
        tracing::warn!(%client, "A connection has ended with {waiting} unconfirmed frames behind a full queue");
    }
}
