//! The lease on a route, and what its holder reports under it.

use baton_connector::{Context, Lease};
use baton_core::{Party, Result, RouteName, RouteReport, RouteState, codec};

/// Ending it, in any way, frees the route and returns its leased messages as if they had not been delivered.
pub struct RouteLease {
    pub held: Box<dyn Lease>,
    report: RouteReport,
}

impl RouteLease {
    /// `None` while another has it.
    pub async fn acquire(context: &Context, name: &RouteName, report: RouteReport) -> Result<Option<Self>> {
        let party = Party::Bridge(name.bridge.as_str().into());
        let Some(held) = context.inbound.lease(&name.lease(), Some(party)).await? else { return Ok(None) };
        let lease = Self { held, report };
        lease.save(None).await.map(|()| Some(lease))
    }

    /// The holder before this one never said that it had left its peer, so its connection may still be open.
    pub fn was_abandoned(&self) -> bool {
        let has_left = |report| codec::decode::<RouteReport>("route", report).is_ok_and(|last| last.peer.is_none());
        self.held.last_report().is_some_and(|report| !has_left(report))
    }

    /// The name for its durable subscription on the peer, which is reported from now on. A new route's is `fresh`, and one
    /// from an earlier release keeps its name in its checkpoint.
    pub fn name_subscription(&mut self, configured: Option<&str>, fresh: String) -> Result<String> {
        let name = match (configured, &self.held.checkpoint().detail[..]) {
            (Some(name), _) => name.to_owned(),
            (None, []) => fresh,
            (None, stored) => codec::decode("subscription's name, for which `subscription` can stand in,", stored)?,
        };
        Ok(self.report.subscription.insert(name).clone())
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
        self.held.release().await
    }

    async fn save(&self, error: Option<&str>) -> Result<()> {
        self.held.report(&codec::encode(&self.report), error).await
    }
}
