//! What a bridge to another broker keeps in the database. The protocol is not here.
//!
//! One session at a time has the [`Claim`] on a route, and each transaction that moves the route's messages checks
//! that it still does. So a route keeps its order on any number of nodes, and its counts are exact.

mod arrivals;
mod departures;

use std::sync::Arc;

use baton_core::{ErrorKind, Result, party::Party, queue::QueueName};
use baton_model::selector::Selector;
use baton_store as store;
use uuid::Uuid;

use crate::{
    broker::{Broker, Consumer, Session},
    node::{Database, UnitOfWork},
};

pub use arrivals::{Arrival, Disposition};
pub use baton_core::bridge::{RouteCounts, RouteInfo, RouteName, RouteReport, RouteState};
pub use departures::Departure;

/// Ending it, in any way, frees the route and returns its leased messages as if they had not been delivered.
pub struct Claim {
    bridges: Arc<Bridges>,
    name: RouteName,
    party: Party,
    session: Session,
    report: RouteReport,
    abandoned: bool,
    /// No other installation has it.
    own_subscription: String,
}

pub struct Bridges {
    pub(crate) database: Arc<Database>,
    pub(crate) broker: Arc<Broker>,
}

impl Bridges {
    /// The same on every node of one database, and on no other.
    pub async fn site(&self) -> Result<Uuid> {
        store::bridges::site(&mut *self.database.connection().await?).await
    }

    /// By bridge and route.
    pub async fn bridge_routes(&self) -> Result<Vec<RouteInfo>> {
        store::bridges::list(&mut *self.database.connection().await?).await
    }

    /// `None` while another has it.
    pub async fn claim_route(self: &Arc<Self>, name: &RouteName, report: RouteReport) -> Result<Option<Claim>> {
        let found = store::bridges::look(&mut *self.database.connection().await?, name).await?;
        if found.as_ref().is_some_and(|(held, _)| *held) {
            return Ok(None);
        }
        let abandoned = found.is_some_and(|(_, was_connected)| was_connected);
        let session = self.broker.open_session().await?;
        let claimed =
            store::bridges::claim(&mut *self.database.connection().await?, name, session.id(), &report).await?;
        let (bridges, name, party) = (self.clone(), name.clone(), Party::Bridge(name.bridge.as_str().into()));
        Ok(claimed.map(|own_subscription| Claim { bridges, name, party, session, report, abandoned, own_subscription }))
    }
}

impl Claim {
    /// The holder before this one never said that it had left its peer, so its connection may still be open.
    pub fn was_abandoned(&self) -> bool {
        self.abandoned
    }

    /// The name for its durable subscription on the peer, which is reported from now on.
    pub fn name_subscription(&mut self, configured: Option<&str>) -> String {
        self.report.subscription.insert(configured.unwrap_or(&self.own_subscription).to_owned()).clone()
    }

    pub fn consume(&self, queue: &QueueName, selector: Option<&Selector>) -> Consumer {
        self.session.consume(queue, selector).shown_as(self.party.clone())
    }

    /// Fails if the route has gone to another.
    pub async fn check(&self) -> Result<()> {
        self.work().await?.db.rollback().await
    }

    pub async fn connected(&mut self, address: &str, server: Option<&str>) -> Result<()> {
        self.report.peer = Some((address.to_owned(), server.map(String::from)));
        self.save(None).await
    }

    /// Costs nothing if that is its state already.
    pub async fn set_state(&mut self, state: RouteState, error: Option<&str>) -> Result<()> {
        if std::mem::replace(&mut self.report.state, state) == state { Ok(()) } else { self.save(error).await }
    }

    /// With an error, the route is shown as one that will be tried again.
    pub async fn leave(mut self, error: Option<&str>) -> Result<()> {
        self.report.state = if error.is_some() { RouteState::Retrying } else { RouteState::Stopped };
        self.report.peer = None;
        self.save(error).await?;
        self.session.close().await
    }

    async fn save(&self, error: Option<&str>) -> Result<()> {
        let mut work = self.work().await?;
        store::bridges::report(&mut work.db, &self.name, &self.report).await?;
        self.commit(work, RouteCounts::default(), error).await
    }

    async fn work(&self) -> Result<UnitOfWork<'_>> {
        let mut work = self.bridges.database.begin_unlocked().await?;
        match store::bridges::lock(&mut work.db, &self.name, self.session.id()).await? {
            true => Ok(work),
            false => Err(ErrorKind::Conflict.because("the route went to another node while this one was out of touch")),
        }
    }

    async fn commit(&self, mut work: UnitOfWork<'_>, counts: RouteCounts, error: Option<&str>) -> Result<()> {
        store::bridges::add(&mut work.db, &self.name, counts, error).await?;
        work.commit().await
    }
}
