//! Makes the HTTP calls that committed turns have decided on, and hands their results to a turn.
//!
//! A call's row goes only in the turn that takes its result, so a call is made at least once.

use std::{collections::HashMap, error::Error as _, sync::Arc, time::Duration};

use baton_interpreter::Outcome;
use baton_model::{HttpRequest, Response, Value, value};
use reqwest::{
    Client, Method,
    header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
    redirect,
};
use tokio::{
    task::{Id, JoinSet},
    time::{sleep, timeout},
};

use crate::{
    ErrorKind, Result,
    node::Node,
    store::{self, calls::PendingCall},
    turn::Input,
};

const CLAIM_BATCH: usize = 32;

#[derive(Default)]
struct InFlight {
    tasks: JoinSet<()>,
    /// Each task's call, by its number and host.
    calls: HashMap<Id, (i64, String)>,
    /// The database may have calls under this node's name that it is not making.
    out_of_step: bool,
}

impl InFlight {
    /// Hosts that have their share, so that a slow one cannot hold up calls to the others.
    fn busy_hosts(&self, share: usize) -> Vec<&str> {
        let mut counts = HashMap::<&str, usize>::new();
        self.calls.values().for_each(|(_, host)| *counts.entry(host).or_default() += 1);
        counts.into_iter().filter(|(_, count)| *count >= share).map(|(host, _)| host).collect()
    }

    fn ended(&mut self, outcome: Result<(Id, ()), tokio::task::JoinError>) {
        self.out_of_step |= outcome.is_err();
        self.calls.remove(&outcome.map_or_else(|error| error.id(), |(id, ())| id));
    }
}

pub async fn dispatch(node: Arc<Node>) {
    let client = client();
    let mut in_flight = InFlight::default();
    // Calls were left unclaimed for want of room, so every call that ends is a reason to look again.
    let mut rationed = false;
    loop {
        tokio::select! {
            () = node.draining() => break,
            () = node.calls_waiting.notified() => {}
            Some(outcome) = in_flight.tasks.join_next_with_id() => {
                in_flight.ended(outcome);
                if !rationed {
                    continue;
                }
            }
        }
        while let Some(outcome) = in_flight.tasks.try_join_next_with_id() {
            in_flight.ended(outcome);
        }
        rationed = claim(&node, &client, &mut in_flight).await.unwrap_or_else(|error| {
            tracing::debug!("Cannot look for calls to make: {error}");
            in_flight.out_of_step = true;
            false
        });
    }
    while in_flight.tasks.join_next().await.is_some() {}
}

/// Starts as many calls as there is room for, and says whether room was what ran out.
async fn claim(node: &Arc<Node>, client: &Result<Client, String>, in_flight: &mut InFlight) -> Result<bool> {
    let mut db = node.background_connection().await?;
    if in_flight.out_of_step {
        let making: Vec<i64> = in_flight.calls.values().map(|(seq, _)| *seq).collect();
        store::calls::release(&mut db, node.id, &making).await?;
        in_flight.out_of_step = false;
    }
    let most = node.settings.max_calls.max(1);
    loop {
        let room = most.saturating_sub(in_flight.calls.len()).min(CLAIM_BATCH);
        if room == 0 {
            return Ok(true);
        }
        let busy = in_flight.busy_hosts(most.div_ceil(4));
        let rationed = !busy.is_empty();
        let calls = store::calls::claim(&mut db, node.id, &busy, room).await?;
        let exhausted = calls.len() < room;
        for (seq, call) in calls {
            let host = call.host();
            let task = in_flight.tasks.spawn(make(node.clone(), client.clone(), call));
            in_flight.calls.insert(task.id(), (seq, host));
        }
        if exhausted {
            return Ok(rationed);
        }
    }
}

/// A machine without usable root certificates can still run processes that make no calls.
fn client() -> Result<Client, String> {
    #[expect(deprecated, reason = "it lacks post-quantum key exchange, but the other provider is a long C build")]
    rustls::crypto::ring::default_provider().install_default().ok();
    // A redirect would turn a POST into a GET, or take its credentials elsewhere, so the process gets a fault.
    let builder = Client::builder().redirect(redirect::Policy::none());
    builder.user_agent(concat!("baton/", env!("CARGO_PKG_VERSION"))).build().map_err(explain)
}

async fn make(node: Arc<Node>, client: Result<Client, String>, call: PendingCall) {
    let exchange = async { exchange(&client?, &call, node.settings.max_body_bytes).await };
    let mut outcome = match timeout(call.timeout.to_std(), exchange).await {
        Ok(Ok(response)) => Outcome::Answered(response),
        Ok(Err(cause)) => Outcome::Unreachable(cause),
        Err(_) => Outcome::TimedOut,
    };
    loop {
        let input = Input::CallResult { instance: call.instance, call: call.id, outcome: outcome.clone() };
        let Err(error) = node.process_lane.submit(&node, input).await else { return };
        if error.kind == ErrorKind::Internal {
            tracing::error!(instance = %call.instance, "Cannot take the result of a call: {error}");
            if matches!(outcome, Outcome::Unreachable(_)) {
                return;
            }
            outcome = Outcome::Unreachable(format!("its answer could not be taken: {error}"));
        }
        sleep(Duration::from_millis(200)).await;
    }
}

async fn exchange(client: &Client, call: &PendingCall, max_bytes: usize) -> Result<Response, String> {
    let HttpRequest { method, url, body, .. } = &call.request;
    let method = Method::from_bytes(method.as_bytes()).map_err(|_| format!("{method:?} is not an HTTP method"))?;
    let mut request = client.request(method, url).headers(headers(call)?);
    if let Some(body) = body {
        request = request.body(body.body().1);
    }
    let mut answer = request.send().await.map_err(explain)?;
    let mut bytes = Vec::new();
    while let Some(chunk) = answer.chunk().await.map_err(explain)? {
        if bytes.len() + chunk.len() > max_bytes {
            return Err(format!("the answer is larger than the limit of {max_bytes} bytes"));
        }
        bytes.extend_from_slice(&chunk);
    }
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    let content_type = answer.headers().get(CONTENT_TYPE).map(text);
    // A body that belies its content type is kept as it is, and fails only the activity that reads it.
    let body = (!bytes.is_empty()).then(|| bytes::Bytes::from(bytes)).map(|bytes| {
        let checked = Value::received(content_type.as_deref(), bytes.clone());
        checked.unwrap_or_else(|_| Value::from_body(content_type.as_deref().unwrap_or(value::BYTES), bytes))
    });
    let headers = answer.headers().iter().map(|(name, value)| (name.to_string(), text(value))).collect();
    Ok(Response { headers, ..Response::new(answer.status().as_u16(), body) })
}

fn headers(call: &PendingCall) -> Result<HeaderMap, String> {
    let parse = |name: &str, value: &str| {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::from_bytes(value.as_bytes()).ok());
        header.ok_or_else(|| format!("the header {name:?} has characters that HTTP does not allow"))
    };
    let mut headers = HeaderMap::new();
    for (name, value) in &call.request.headers {
        let (name, value) = parse(name, value)?;
        headers.try_append(name, value).map_err(|error| error.to_string())?;
    }
    let key = call.idempotency_key.to_string();
    let content_type = call.request.body.as_ref().map(|body| ("content-type", body.body().0));
    for (name, value) in content_type.into_iter().chain([("idempotency-key", key.as_str())]) {
        let (name, value) = parse(name, value)?;
        headers.try_entry(name).map_err(|error| error.to_string())?.or_insert(value);
    }
    Ok(headers)
}

/// The whole chain of causes, as the outermost says only that a request failed. A URL may hold a secret.
fn explain(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}
