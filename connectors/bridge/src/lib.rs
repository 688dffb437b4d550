//! Bridges: routes that move messages to and from another broker, as its OpenWire or STOMP client.
//!
//! Each route is a source on every node that is configured with it, and the one that has the route's `lease` works it,
//! over a `connection` of its own. A message is given up on one side only once the other has stored it. After any
//! failure the lease and the connection both end, which puts back all that was in flight, in its order.

mod address;
mod arrival;
mod config;
mod connection;
mod dialect;
mod error;
mod hops;
mod inbound;
mod lease;
mod leaving;
mod openwire;
mod outbound;
mod protocol;
mod rabbitmq;
mod refusal;
mod stomp;
mod worker;

use std::{sync::Arc, time::Duration};

use baton_connector::{Configuration, Connectors, Context, Source, async_trait};
use baton_core::{RouteReport, RouteState, Subscription};
use baton_model::Destination;

use self::{
    config::{Definitions, Direction, Route},
    lease::RouteLease,
    worker::{Attempts, POLL, Worker},
};

pub fn install(connectors: &mut Connectors, config: &mut Configuration) -> Result<(), String> {
    for route in config.take::<Definitions>("bridges")?.check(config.folder())? {
        connectors.sources.push(Arc::new(route));
    }
    Ok(())
}

#[async_trait]
impl Source for Route {
    /// From now on, whatever is published here is kept for the route, whether or not its peer is up.
    async fn prepare(&self, context: &Context) -> baton_core::Result<()> {
        match &self.direction {
            Direction::Out(out) if matches!(out.from, Destination::Topic(_)) => {
                let (queue, topic, selector) = (out.queue.clone(), out.from.clone(), out.selector.clone());
                context.inbound.subscribe(&Subscription { queue, topic, selector }).await
            }
            _ => Ok(()),
        }
    }

    async fn run(self: Arc<Self>, context: Context) {
        let health = context.inbound.health("bridge", &format!("{}.{}", self.name.bridge, self.name.route));
        let (worker, mut attempts) = (Worker { context, route: self.clone(), health }, Attempts::default());
        loop {
            let pause = match RouteLease::acquire(&worker.context, &self.name, report(&self, &attempts)).await {
                Ok(Some(lease)) => Box::pin(attempt(&worker, lease, &mut attempts)).await,
                Ok(None) => {
                    // It is for the node that has it to say how it fares.
                    worker.health.recovered();
                    POLL
                }
                Err(error) => worker.failed(&error.detail, &mut attempts),
            };
            if !worker.context.pause(pause).await {
                return;
            }
        }
    }
}

/// Works the route for as long as it can, and says how long to wait afterwards.
async fn attempt(worker: &Worker, mut lease: RouteLease, attempts: &mut Attempts) -> Duration {
    let outcome = match &worker.route.direction {
        Direction::In(config) => inbound::run(worker, config, &mut lease, attempts).await,
        Direction::Out(config) => match outbound::run(worker, config, &mut lease, attempts).await {
            Ok(Some(refused)) => refusal::follow_up(worker, config, &lease, attempts, refused).await,
            other => other.map(drop),
        },
    };
    let error = outcome.err().map(|error| error.to_string());
    // A lease that cannot be given up now goes on trying by itself.
    lease.leave(error.as_deref()).await.ok();
    error.map_or(Duration::ZERO, |error| worker.failed(&error, attempts))
}

fn report(Route { from, to, direction, .. }: &Route, attempts: &Attempts) -> RouteReport {
    let state = if attempts.backoff.is_none() { RouteState::Connecting } else { RouteState::Retrying };
    let inbound = matches!(direction, Direction::In(_));
    RouteReport { inbound, from: from.clone(), to: to.clone(), state, peer: None, subscription: None }
}
