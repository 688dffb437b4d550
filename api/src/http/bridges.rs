//! How the routes to and from other brokers are doing. Every node gives the same answer.

use baton_runtime::observe::{RouteInfo, RouteState, SourceCounts};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    Api, Routes,
    input::{DateTime, Paging, Query, Text},
    output::{Page, variant_names},
    problem::Result,
};

pub fn routes() -> Routes {
    routes!["bridges": list_bridges]
}

#[derive(Serialize, ToSchema)]
struct Bridge {
    name: String,
    routes: Vec<BridgeRoute>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct BridgeRoute {
    name: String,
    direction: BridgeDirection,
    from: String,
    /// Null if each message keeps the name of its destination.
    #[schema(required)]
    to: Option<String>,
    /// The name of its durable subscription on the other broker, if it reads a topic there.
    #[schema(required)]
    subscription: Option<String>,
    state: BridgeState,
    /// The node that works it.
    #[schema(required)]
    node: Option<String>,
    /// Where it is connected.
    #[schema(required)]
    address: Option<String>,
    /// What the broker there calls itself.
    #[schema(required)]
    server: Option<String>,
    /// It stays after the route has recovered.
    #[schema(required)]
    last_error: Option<BridgeError>,
    counts: BridgeCounts,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum BridgeDirection {
    In,
    Out,
}

variant_names!(pub BridgeState of RouteState);

#[derive(Serialize, ToSchema)]
struct BridgeError {
    at: DateTime,
    message: String,
}

/// Since the route first ran, on all nodes together.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct BridgeCounts {
    forwarded: u64,
    /// Delivered again by the peer, and dropped.
    duplicates: u64,
    /// On their way back to the topic that they came from, and dropped.
    echoes: u64,
    dead_letters: u64,
}

impl From<RouteInfo> for BridgeRoute {
    fn from(RouteInfo { name, node, report, last_error, counts }: RouteInfo) -> Self {
        let SourceCounts { forwarded, duplicates, echoes, dead_letters } = counts;
        let (address, server) = report.peer.unzip();
        Self {
            name: name.route,
            direction: if report.inbound { BridgeDirection::In } else { BridgeDirection::Out },
            from: report.from,
            to: report.to,
            subscription: report.subscription,
            state: report.state.into(),
            node: node.map(|id| id.to_string()),
            address,
            server: server.flatten(),
            last_error: last_error.map(|(at, message)| BridgeError { at: Text(at), message }),
            counts: BridgeCounts { forwarded, duplicates, echoes, dead_letters },
        }
    }
}

/// List the bridges to other brokers, with each route's state
#[utoipa::path(get, path = "/bridges", params(Paging), responses((status = 200, body = Page<Bridge>)))]
async fn list_bridges(api: Api, query: Query) -> Result<Page<Bridge>> {
    let paging: Paging = query.last()?;
    let mut items: Vec<Bridge> = Vec::new();
    for route in api.runtime.insight.bridge_routes().await? {
        match items.last_mut().filter(|bridge| bridge.name == route.name.bridge) {
            Some(bridge) => bridge.routes.push(route.into()),
            None => items.push(Bridge { name: route.name.bridge.clone(), routes: vec![route.into()] }),
        }
    }
    items.retain(|bridge| Some(bridge.name.as_str()) > paging.name());
    let page = baton_runtime::Page::cut(items, paging.limit(), |bridge| bridge.name.clone());
    Ok(Page::of(page, |bridge| bridge))
}
