//! A caller makes the calls that turns have committed, outside any transaction.
//!
//! ```text
//! lease the calls -> prepare -> store the marks -> call -> a turn takes the outcomes, and deletes the calls -> tidy
//! ```
//!
//! After a crash another node goes on from the last thing that was stored, so a call is made at least once. A caller
//! makes that exactly once by a mark, or by passing on the call's idempotency key.

use std::{
    io,
    sync::{Arc, Mutex},
    time::Instant,
};

use async_trait::async_trait;
use baton_core::{PendingCall, Result, locked};

use crate::{
    Endpoint, Environment,
    memory::{Arrival, Budget, Share},
};

pub use baton_interpreter::Outcome;

#[async_trait]
pub trait Caller: Send + Sync {
    /// It is asked once.
    fn offer(&self) -> Offer;

    /// Gives an outcome for each call, or `None` for one that had no effect and has to be prepared again. It is given
    /// one call at a time unless it takes them in order, and is cancelled when their timeout is up.
    async fn call(&self, environment: Environment, calls: &[Call]) -> Result<Vec<Option<Outcome>>>;

    /// Only for a caller that `has_marks`. Gives the marks of as many as can be made together, from the first and at least one.
    /// A call that has an outcome in place of a mark is not made.
    async fn prepare(&self, _: Environment, calls: &[Call]) -> Result<Vec<Result<u64, Outcome>>> {
        Ok(vec![Ok(0); calls.len()])
    }

    /// Whether an answer says that its endpoint is unwell.
    fn is_failure(&self, response: &baton_model::Response) -> bool {
        response.status >= 500 || response.status == 401
    }

    /// Refuses a URL from a message that it would not call.
    fn check_computed_url(&self, _url: &str, _process: &str) -> Result<(), String> {
        Ok(())
    }

    /// Removes what `prepare` and `call` have left behind.
    async fn tidy(&self, _: Environment, _: Tidy) -> Result<()> {
        Ok(())
    }
}

/// Which calls a caller makes, and how it wants them.
#[derive(Default)]
pub struct Offer {
    /// Of the requests that it understands.
    pub kind: &'static str,
    /// Its name among the failures that last: a fixed word, and what tells it from other callers with that word.
    pub task: (&'static str, String),
    /// A call goes to the first that has its route.
    pub peers: Vec<Peer>,
    /// It also takes the calls that no running node has a route for. Otherwise those wait, as all with a mark do.
    pub takes_unrouted: bool,
    /// Its calls come oldest first, and only while no other node has one on any of its routes. For a separate order to
    /// each peer, install a caller for each.
    pub in_order: bool,
    /// None of its calls has any effect before [`Call::mark_as_acting`]. After a crash, one without that mark is made
    /// again even if it is `once`.
    pub marks_before_acting: bool,
    /// Each call is prepared, and made once its mark is stored.
    pub has_marks: bool,
    /// The queue among whose dead letters the remains of a damaged call are kept. `None` if they may hold credentials.
    pub dead_letters: Option<&'static str>,
}

pub struct Peer {
    /// It has the calls whose route starts with one of these.
    pub routes: Vec<String>,
    /// How many it is given at once by this node.
    pub max_calls: Option<usize>,
    /// The dispatcher holds its calls to the endpoint's `rate` and `processes`, takes the endpoint's secrets out of their
    /// failures, and keeps its health and metrics.
    pub endpoint: Option<Arc<Endpoint>>,
}

impl Peer {
    pub fn of(endpoint: &Arc<Endpoint>) -> Self {
        Self { routes: vec![endpoint.route()], max_calls: endpoint.max_calls, endpoint: Some(endpoint.clone()) }
    }
}

impl Offer {
    pub fn routes(&self) -> Vec<&str> {
        self.peers.iter().flat_map(|peer| &peer.routes).map(String::as_str).collect()
    }
}

pub struct Call {
    /// Its place in the order of calls.
    pub seq: i64,
    pub request: PendingCall,
    pub mark: Option<u64>,
    /// A node may have made it already, wholly or in part. If it is yet to get its mark, one may have prepared it.
    pub is_resumed: bool,
    pub answer: AnswerRoom,
    pub pace: Arc<dyn Pace>,
    pub marks: Arc<dyn Marks>,
}

impl Call {
    /// Records that the peer is about to act. After an error it must not: the call may be withdrawn, or another node's.
    pub async fn mark_as_acting(&self) -> Result<()> {
        self.marks.store(&[(self.seq, Some(0))]).await
    }
}

#[async_trait]
pub trait Marks: Send + Sync {
    /// Sets or clears the marks of the calls with these `seq`s: all of them, or none.
    async fn store(&self, marks: &[(i64, Option<u64>)]) -> Result<()>;
}

/// For a call that takes several requests.
#[async_trait]
pub trait Pace: Send + Sync {
    /// Waits until the endpoint's `rate` allows one more. Gives the call's outcome if it is not to go on, as when it
    /// has been withdrawn.
    async fn next_request(&self, endpoint: Option<&Endpoint>) -> Result<(), Outcome>;
}

/// The part of the memory budget for a call's answer. The dispatcher keeps it until a turn has taken the outcome.
pub struct AnswerRoom {
    budget: Arc<Budget>,
    arrived_at: Mutex<Option<Instant>>,
    share: Mutex<Option<Share>>,
}

impl AnswerRoom {
    pub fn new(budget: Arc<Budget>) -> Self {
        Self { budget, arrived_at: Mutex::default(), share: Mutex::default() }
    }

    /// To gather the answer in. `expected` is its length, as far as the peer has said.
    pub fn arrival(&self, expected: usize) -> Arrival {
        self.budget.arrival(expected)
    }

    /// Waits until memory has room for the whole answer, in place of any earlier form of it. The peer has done its part,
    /// so the call's timeout no longer applies.
    pub async fn admit(&self, answer: Arrival) -> io::Result<Vec<u8>> {
        locked(&self.arrived_at).get_or_insert_with(Instant::now);
        self.release();
        let pool = self.budget.for_message(&answer);
        let (bytes, share) = answer.admit(pool).await?;
        *locked(&self.share) = Some(share);
        Ok(bytes)
    }

    /// What has been admitted was only a part of the answer, and is no longer held.
    pub fn await_more(&self) {
        locked(&self.arrived_at).take();
        self.release();
    }

    /// When the answer was whole.
    pub fn arrived_at(&self) -> Option<Instant> {
        *locked(&self.arrived_at)
    }

    /// Gives back what [`Self::admit`] has taken.
    pub fn release(&self) {
        locked(&self.share).take();
    }
}

#[derive(Clone, Debug)]
pub enum Tidy {
    /// No stored mark refers to the latest calls any more. These are their `seq`.
    Finished(Vec<i64>),
    /// No call is stored for any of the caller's routes. It is told so at least twice a minute.
    Idle,
}
