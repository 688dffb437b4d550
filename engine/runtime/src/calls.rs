//! Makes the HTTP calls that committed turns have decided on, and hands their results to a turn.
//!
//! A call's row goes only in the turn that takes its result, so a call is made at least once.

use std::{collections::HashMap, error::Error as _, sync::Arc, time::Duration};

use baton_interpreter::Outcome;
use baton_model::{HttpRequest, Reach, Response, Value, value};
use reqwest::{
    Client, ClientBuilder, Method, Url,
    header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
    redirect,
};
use tokio::{
    task::{Id, JoinSet},
    time::{sleep, timeout},
};

use crate::{
    ErrorKind, Result,
    credentials::install_tls_provider,
    endpoints::Endpoint,
    node::Node,
    store::{
        self,
        calls::{Claimed, PendingCall, Wanted},
    },
    turn::Input,
};

const CLAIM_BATCH: usize = 32;
const AFTER_FAILURE: Duration = Duration::from_secs(1);

struct Making {
    seq: i64,
    host: String,
    endpoint: Option<Arc<str>>,
}

#[derive(Default)]
struct InFlight {
    tasks: JoinSet<()>,
    /// Each task's call.
    calls: HashMap<Id, Making>,
    /// The database may have calls under this node's name that it is not making.
    out_of_step: bool,
}

impl InFlight {
    /// Hosts that have their share, so that a slow one cannot hold up calls to the others.
    fn busy_hosts(&self, share: usize) -> Vec<&str> {
        let mut counts = HashMap::<&str, usize>::new();
        self.calls.values().for_each(|call| *counts.entry(&call.host).or_default() += 1);
        counts.into_iter().filter(|(_, count)| *count >= share).map(|(host, _)| host).collect()
    }

    /// How many more calls the endpoint may be given, if it has a limit.
    fn room_at(&self, endpoint: &Endpoint) -> Option<usize> {
        let making = || self.calls.values().filter(|call| call.endpoint.as_ref() == Some(&endpoint.name)).count();
        endpoint.max_calls.map(|most| most.saturating_sub(making()))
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
        let before = in_flight.calls.len();
        let has_news = tokio::select! {
            () = node.draining() => break,
            () = node.calls_waiting.notified() => true,
            () = sleep(AFTER_FAILURE), if in_flight.out_of_step => true,
            Some(outcome) = in_flight.tasks.join_next_with_id() => {
                in_flight.ended(outcome);
                if !rationed {
                    continue;
                }
                false
            }
        };
        while let Some(outcome) = in_flight.tasks.try_join_next_with_id() {
            in_flight.ended(outcome);
        }
        // Without new calls it is enough to fill the places that came free. Looking further reads a whole backlog.
        let enough = if has_news { usize::MAX } else { before };
        rationed = claim(&node, &client, &mut in_flight, enough).await.unwrap_or_else(|error| {
            tracing::debug!("Cannot look for calls to make: {error}");
            in_flight.out_of_step = true;
            false
        });
    }
    while in_flight.tasks.join_next().await.is_some() {}
}

/// Starts as many calls as there is room for, or until `enough` are in flight. Says whether any may have been left.
async fn claim(
    node: &Arc<Node>,
    client: &Result<Client, String>,
    in_flight: &mut InFlight,
    enough: usize,
) -> Result<bool> {
    let mut db = node.background_connection().await?;
    if in_flight.out_of_step {
        let making: Vec<i64> = in_flight.calls.values().map(|call| call.seq).collect();
        store::calls::release(&mut db, node.id, &making).await?;
        in_flight.out_of_step = false;
    }
    let most = node.settings.max_calls.max(1);
    loop {
        let room = most.saturating_sub(in_flight.calls.len()).min(CLAIM_BATCH);
        if room == 0 || in_flight.calls.len() >= enough {
            return Ok(true);
        }
        let endpoints = &node.settings.endpoints;
        let mut rooms: HashMap<_, _> =
            endpoints.iter().filter_map(|one| Some((&one.name, in_flight.room_at(one)?))).collect();
        let full = endpoints.iter().filter(|one| rooms.get(&one.name) == Some(&0));
        let wanted = Wanted {
            busy_hosts: in_flight.busy_hosts(most.div_ceil(4)),
            routes: endpoints.routes(),
            full_routes: full.flat_map(|one| &one.routes).map(String::as_str).collect(),
            limit: room,
        };
        let (calls, offered) = if rooms.is_empty() {
            let calls = store::calls::claim(&mut db, node.id, &wanted).await?;
            let offered = calls.len();
            (calls, offered)
        } else {
            // A call that is claimed is made at once, so none may be claimed beyond an endpoint's limit.
            let offered = store::calls::offered(&mut db, &wanted).await?;
            let fitting = offered.iter().filter(|(_, route)| {
                let endpoint = route.as_deref().and_then(|route| endpoints.on_route(route));
                let left = endpoint.and_then(|endpoint| rooms.get_mut(&endpoint.name));
                left.is_none_or(|left| std::mem::replace(left, left.saturating_sub(1)) > 0)
            });
            let seqs: Vec<_> = fitting.map(|(seq, _)| *seq).collect();
            (store::calls::take(&mut db, node.id, &seqs).await?, offered.len())
        };
        let rationed = !wanted.busy_hosts.is_empty() || rooms.values().any(|left| *left == 0);
        let exhausted = offered < room || calls.is_empty();
        for claimed in calls {
            let call = claimed.call.as_ref().ok();
            let endpoint = call.and_then(|call| endpoints.for_request(&call.request)).map(|found| found.name.clone());
            let making = Making { seq: claimed.seq, host: call.map(PendingCall::host).unwrap_or_default(), endpoint };
            let task = in_flight.tasks.spawn(make(node.clone(), client.clone(), claimed));
            in_flight.calls.insert(task.id(), making);
        }
        if exhausted {
            return Ok(rationed);
        }
    }
}

/// A machine without usable root certificates can still run processes that make no calls.
fn client() -> Result<Client, String> {
    client_builder().build().map_err(explain)
}

pub fn client_builder() -> ClientBuilder {
    install_tls_provider();
    // A redirect would turn a POST into a GET, or take its credentials elsewhere, so the process gets a fault.
    let builder = Client::builder().redirect(redirect::Policy::none());
    builder.user_agent(concat!("baton/", env!("CARGO_PKG_VERSION")))
}

async fn make(node: Arc<Node>, client: Result<Client, String>, mut call: Claimed) {
    let (mut outcome, watched) = match &mut call.call {
        Ok(call) => {
            let mut watched = node.telemetry.begin_call(call);
            let outcome = attempt(&node, client, call).await;
            watched.ended(&outcome);
            (outcome, Some(watched))
        }
        Err(damage) => (Outcome::Unreachable(damage.to_string()), None),
    };
    loop {
        let input = Input::CallResult { instance: call.instance, call: call.id, outcome: outcome.clone() };
        let Err(error) = node.process_lane.submit(&node, input).await else {
            return watched.into_iter().for_each(|watched| watched.committed());
        };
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

async fn attempt(node: &Node, client: Result<Client, String>, call: &PendingCall) -> Outcome {
    let HttpRequest { url, reach, .. } = &call.request;
    let endpoint = node.settings.endpoints.for_request(&call.request);
    let parsed = || Url::parse(url).map_err(|error| format!("its URL is malformed: {error}"));
    let url = match (reach, endpoint) {
        (Reach::Endpoint(_), Some(endpoint)) => endpoint.url_of(url),
        // Worth another attempt, as the node that has it may be restarting.
        (Reach::Endpoint(name), None) => {
            let way_out = format!("add [endpoints.{name}] to the file of --config");
            return Outcome::Unreachable(format!("no running node has the endpoint `{name}`; {way_out}"));
        }
        (Reach::Computed, _) => parsed().and_then(|url| node.settings.allowed_hosts.check(&url).map(|()| url)),
        (Reach::Written | Reach::Partner, _) => parsed(),
    };
    let url = match url {
        Ok(url) => url,
        Err(cause) => return Outcome::Refused(cause),
    };
    let client = endpoint.map_or(client, |endpoint| Ok(endpoint.client.clone()));
    let exchange = async { exchange(&client?, endpoint, url, call, node.settings.max_body_bytes).await };
    match timeout(call.timeout.to_std(), exchange).await {
        Ok(Ok(response)) => Outcome::Answered(response),
        Ok(Err(cause)) => Outcome::Unreachable(cause),
        Err(_) => Outcome::TimedOut,
    }
}

async fn exchange(
    client: &Client,
    endpoint: Option<&Endpoint>,
    url: Url,
    call: &PendingCall,
    max_bytes: usize,
) -> Result<Response, String> {
    let HttpRequest { method, body, .. } = &call.request;
    let method = Method::from_bytes(method.as_bytes()).map_err(|_| format!("{method:?} is not an HTTP method"))?;
    let mut request = client.request(method, url).headers(headers(call)?);
    let body = body.as_ref().map(|body| body.body().1);
    if let Some(endpoint) = endpoint {
        request = endpoint.prove(request, &call.idempotency_key.to_string(), body.as_deref().unwrap_or_default());
    }
    if let Some(body) = body {
        request = request.body(body);
    }
    let mut answer = request.send().await.map_err(explain)?;
    let mut bytes = Vec::new();
    while let Some(chunk) = answer.chunk().await.map_err(explain)? {
        if bytes.len() + chunk.len() > max_bytes {
            return Err(format!("the answer is larger than the limit of {max_bytes} bytes"));
        }
        bytes.extend_from_slice(&chunk);
    }
    // A good answer is the partner's data, and is never altered.
    let refuser = endpoint.filter(|_| !answer.status().is_success());
    let hidden = |bytes: Vec<u8>| refuser.iter().fold(bytes, |bytes, endpoint| endpoint.hide_secrets(&bytes));
    let bytes = hidden(bytes);
    let text = |value: &HeaderValue| String::from_utf8_lossy(&hidden(value.as_bytes().into())).into_owned();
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
pub fn explain(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}
