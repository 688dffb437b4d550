//! Consuming: taking messages on a lease, and settling them.

use std::net::SocketAddr;

use axum::{
    Json,
    extract::ConnectInfo,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use baton_model::Span;
use baton_runtime::{
    broker::{Acknowledgement, Post, QueueName, Receipt, Receive, Received, Settlement, Verdict},
    observe::Protocol,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Selection, check_count, named};
use crate::http::{
    Api, Context, Routes,
    input::{JsonBody, Path, Query, Text, Wait, Within},
    offload_if_large,
    output::Message,
    problem::{Particulars, Problem, Result, unknown},
};

const DEFAULT_LEASE: Span = Span::from_secs(30);

pub fn routes() -> Routes {
    routes!["queues": receive, ack, nack]
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Terms {
    /// The most messages to take. Fewer come if they are large.
    #[param(value_type = Option<u32>, minimum = 1, maximum = 1000, default = 1)]
    max: Option<Text<Within<1, 1000>>>,
    /// How long they are yours. Unless settled by then, they count as refused.
    #[param(value_type = Option<String>, default = "30s")]
    lease: Option<Text<Span>>,
    /// `client`, or `auto` to consume them as they are taken.
    #[param(default = "client")]
    ack: Option<String>,
}

impl Terms {
    fn acknowledgement(&self) -> Result<Acknowledgement> {
        match (self.ack.as_deref(), self.lease.map_or(DEFAULT_LEASE, |lease| lease.0)) {
            (Some("auto"), _) => Ok(Acknowledgement::Auto),
            (None | Some("client"), Span::ZERO) => Err("`lease`, expected a duration above zero, found 0s".to_owned()),
            (None | Some("client"), lease) => Ok(Acknowledgement::Within(lease)),
            (Some(other), _) => Err(format!("`ack`, {}", unknown("value", other, &["client", "auto"]))),
        }
        .map_err(|cause| Problem::bad_request(format!("for the query parameter {cause}")))
    }
}

#[derive(Serialize, ToSchema)]
struct Deliveries {
    items: Vec<Delivery>,
}

#[derive(Serialize, ToSchema)]
struct Delivery {
    #[serde(flatten)]
    message: Message,
    /// Settles this delivery, and no later one.
    receipt: String,
}

/// Take messages, highest priority first and then oldest
#[utoipa::path(post, path = "/queues/{name}/receive", params(Terms, Wait, Selection),
    responses((status = 200, description = "Empty if none came within `wait` (by default none).", body = Deliveries)))]
async fn receive(
    api: Api,
    ConnectInfo(client): ConnectInfo<SocketAddr>,
    Path(name): Path,
    mut query: Query,
) -> Result<Response> {
    let (terms, wait, selection): (Terms, Wait, Selection) = (query.take()?, query.take()?, query.last()?);
    let request = Receive {
        queue: &named(&name)?,
        max: terms.max.map_or(1, |max| max.0.0),
        wait: wait.or_seconds(0).to_std(),
        selector: selection.selector.as_ref().map(|selector| &selector.0),
        acknowledgement: terms.acknowledgement()?,
    };
    // Without the port, which may differ from one request to the next.
    let listed = api.runtime.insight.consuming(
        Protocol::Http,
        (client.ip(), None),
        &request.queue.destination(),
        request.queue,
        request.selector,
    );
    let (received, _share) = tokio::select! {
        biased;
        received = api.runtime.broker.receive(request) => received?,
        cause = api.auth.revoked(&api.caller) => return Err(cause.into()),
    };
    listed.delivered(received.len());
    let bytes = received.iter().map(Received::size).sum();
    let items =
        received.into_iter().map(|one| Delivery { message: one.envelope.into(), receipt: one.receipt.to_string() });
    Ok(offload_if_large(bytes, || Json(Deliveries { items: items.collect() }).into_response()))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Receipts {
    #[schema(value_type = Vec<String>)]
    receipts: Vec<Text<Receipt>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Refusal {
    #[schema(value_type = Vec<String>)]
    receipts: Vec<Text<Receipt>>,
    /// False makes them dead letters at once.
    requeue: Option<bool>,
}

#[derive(Serialize, ToSchema)]
struct Settled {
    settled: usize,
    /// The receipts that settled nothing, because their lease had ended.
    stale: Vec<String>,
}

/// Consume leased messages
#[utoipa::path(post, path = "/queues/{name}/ack", request_body = Receipts, responses(
    (status = 200, description = "What was settled.", body = Settled),
    (status = 409, description = "Every receipt is stale."),
))]
async fn ack(api: Api, Path(name): Path, body: JsonBody<Receipts>) -> Result<Json<Settled>> {
    settle(&api, named(&name)?, body.0.receipts, Verdict::Ack).await
}

/// Refuse leased messages, which come again or become dead letters
#[utoipa::path(post, path = "/queues/{name}/nack", request_body = Refusal, responses(
    (status = 200, description = "What was settled.", body = Settled),
    (status = 409, description = "Every receipt is stale."),
))]
async fn nack(api: Api, Path(name): Path, JsonBody(body): JsonBody<Refusal>) -> Result<Json<Settled>> {
    let verdict = if body.requeue == Some(false) { Verdict::Reject } else { Verdict::Nack };
    settle(&api, named(&name)?, body.receipts, verdict).await
}

async fn settle(
    api: &Context,
    queue: QueueName,
    receipts: Vec<Text<Receipt>>,
    verdict: Verdict,
) -> Result<Json<Settled>> {
    let count = receipts.len();
    check_count("receipts", count)?;
    let settlements =
        receipts.into_iter().map(|Text(receipt)| Settlement { queue: queue.clone(), receipt, verdict, cause: None });
    let posted = api.runtime.broker.post(Post { settlements: settlements.collect(), ..Post::default() }).await?;
    let stale: Vec<String> = posted.stale.iter().map(Receipt::to_string).collect();
    if stale.len() == count && count > 0 {
        let detail = format!(
            "expected a receipt whose lease on the queue {:?} is open, found only stale ones: each was settled \
             already, or ran out so that its message comes again",
            queue.as_str()
        );
        let particulars = Particulars { stale: Some(stale), ..Particulars::default() };
        return Err(Problem::new(StatusCode::CONFLICT, detail).with(particulars));
    }
    Ok(Json(Settled { settled: count - stale.len(), stale }))
}
