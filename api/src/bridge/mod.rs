//! Bridges: routes that move messages to and from another broker, as its STOMP client.
//!
//! Each route has a task on every node that is configured with it, and the one that has the route's claim works it,
//! over a connection (`link`) of its own. A message is given up on one side only once the other has stored it. After
//! any failure the claim and the connection both end, which puts back all that was in flight, in its order.

mod config;
mod dialect;
mod inbound;
mod link;
mod mend;
mod outbound;
mod rabbitmq;
mod trail;
mod translate;
mod trial;

use std::time::Duration;

use baton_model::Destination;
use baton_runtime::{
    Runtime,
    bridges::{Claim, RouteReport, RouteState},
    broker::Subscription,
    telemetry::Health,
};
use config::Direction;
pub use config::{Definitions, Route};
use tokio::{task::JoinSet, time::sleep};
use uuid::Uuid;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// How often a node asks for a route that another has, and how often the holder checks that it still does.
const POLL: Duration = Duration::from_secs(1);

/// The routes of one node. Dropping it ends them abruptly.
pub struct Bridges(JoinSet<()>);

impl Bridges {
    /// When this returns, whatever is published here is kept for the routes, whether or not their peers are up.
    pub async fn start(runtime: &Runtime, routes: Vec<Route>, max_body_bytes: usize) -> baton_runtime::Result<Self> {
        let mut tasks = JoinSet::new();
        for route in routes {
            if let Direction::Out(out) = &route.direction
                && matches!(out.from, Destination::Topic(_))
            {
                let (queue, topic, selector) = (out.queue.clone(), out.from.clone(), out.selector.clone());
                runtime.broker.feed_queue(&Subscription { queue, topic, selector }).await?;
            }
            let health = runtime.health("bridge", &format!("{}.{}", route.name.bridge, route.name.route));
            let site = runtime.bridges.site().await?;
            tasks.spawn(Worker { runtime: runtime.clone(), site, max_body_bytes, route, health }.run());
        }
        Ok(Self(tasks))
    }

    /// Resolves once the node is draining and every route has left its peer in good order.
    pub async fn stopped(mut self) {
        while self.0.join_next().await.is_some() {}
    }
}

/// Why an attempt at a route ended.
#[derive(Debug, thiserror::Error)]
enum Failure {
    /// The peer sent an ERROR or hung up, which a message may have caused.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Outage(String),
}

impl From<baton_runtime::Error> for Failure {
    fn from(error: baton_runtime::Error) -> Self {
        Self::Outage(error.detail)
    }
}

type Result<T> = std::result::Result<T, Failure>;

struct Worker {
    runtime: Runtime,
    site: Uuid,
    max_body_bytes: usize,
    route: Route,
    health: Health,
}

/// What one attempt leaves for the next.
#[derive(Default)]
struct Memory {
    /// In a row, with nothing achieved between them.
    failures: u32,
    suspicion: trial::Suspicion,
}

impl Worker {
    async fn run(self) {
        let mut memory = Memory::default();
        loop {
            let pause = match self.runtime.bridges.claim_route(&self.route.name, self.report(&memory)).await {
                Ok(Some(claim)) => Box::pin(self.attempt(claim, &mut memory)).await,
                Ok(None) => {
                    // It is for the node that has it to say how it fares.
                    self.health.recovered();
                    POLL
                }
                Err(error) => self.failed(&error.detail, &mut memory),
            };
            if !self.pause(pause).await {
                return;
            }
        }
    }

    /// Works the route for as long as it can, and says how long to wait afterwards.
    async fn attempt(&self, mut claim: Claim, memory: &mut Memory) -> Duration {
        let outcome = match &self.route.direction {
            Direction::In(way) => inbound::run(self, way, &mut claim, memory).await,
            Direction::Out(way) => outbound::run(self, way, &mut claim, memory).await,
        };
        let error = outcome.err().map(|failure| failure.to_string());
        // A claim that cannot be given up now goes on trying by itself.
        claim.leave(error.as_deref()).await.ok();
        error.map_or(Duration::ZERO, |error| self.failed(&error, memory))
    }

    fn failed(&self, error: &str, memory: &mut Memory) -> Duration {
        self.health.failed(error);
        memory.failures = memory.failures.saturating_add(1);
        let longest = FIRST_PAUSE.saturating_mul(1 << (memory.failures - 1).min(16)).min(LONGEST_PAUSE);
        // So that a broker that comes back is not met by all its clients at once.
        longest.mul_f64(0.5 + f64::from(Uuid::new_v4().as_bytes()[0]) / 510.0)
    }

    /// The route has shown that it works.
    fn succeeded(&self, memory: &mut Memory) {
        memory.failures = 0;
        self.health.recovered();
    }

    fn report(&self, memory: &Memory) -> RouteReport {
        let Route { from, to, direction, .. } = &self.route;
        let state = if memory.failures == 0 { RouteState::Connecting } else { RouteState::Retrying };
        let inbound = matches!(direction, Direction::In(_));
        RouteReport { inbound, from: from.clone(), to: to.clone(), state, peer: None, subscription: None }
    }

    /// `None` if the node began to stop first.
    async fn unless_stopping<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.runtime.draining() => None,
            done = work => Some(done),
        }
    }

    async fn pause(&self, length: Duration) -> bool {
        self.unless_stopping(sleep(length)).await.is_some()
    }
}
