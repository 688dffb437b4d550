//! Makes the HTTP calls that committed turns have decided on, and hands their results to a turn.
//!
//! A call's row goes only in the turn that takes its result, so a call is made at least once. One that may not be repeated
//! is not made again after a crash: it fails, and says that its outcome is unknown.

mod exchange;

use std::{collections::HashMap, sync::Arc, time::Duration};

use baton_core::{ErrorKind, Result, call::PendingCall};
use baton_decide::input::Input;
use baton_interpreter::Outcome;
use baton_store::{
    self as store,
    calls::{Claimed, Wanted},
};
use tokio::{
    task::{Id, JoinSet},
    time::sleep,
};
use uuid::Uuid;

use crate::{
    endpoints::{AllowedHosts, Endpoint, Endpoints},
    http_client::Clients,
    node::{Database, Shutdown, Wakeups},
    telemetry::Telemetry,
    turn::Turns,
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

pub struct Calls {
    pub(crate) node_id: Uuid,
    pub(crate) database: Arc<Database>,
    pub(crate) wakeups: Arc<Wakeups>,
    pub(crate) telemetry: Arc<Telemetry>,
    pub(crate) shutdown: Shutdown,
    pub(crate) turns: Arc<Turns>,
    pub(crate) endpoints: Endpoints,
    pub(crate) allowed_hosts: AllowedHosts,
    pub(crate) max_calls: usize,
    pub(crate) max_body_bytes: usize,
}

pub async fn dispatch(dispatcher: Arc<Calls>) {
    let clients = Arc::new(Clients::default());
    let (mut in_flight, health) = (InFlight::default(), dispatcher.telemetry.health("calls", ""));
    // Calls were left unclaimed for want of room, so every call that ends is a reason to look again.
    let mut rationed = false;
    loop {
        let before = in_flight.calls.len();
        let has_more = tokio::select! {
            () = dispatcher.shutdown.draining() => break,
            () = dispatcher.wakeups.calls_waiting.notified() => true,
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
        let enough = if has_more { usize::MAX } else { before };
        rationed = health.note(claim(&dispatcher, &clients, &mut in_flight, enough).await).unwrap_or_else(|| {
            in_flight.out_of_step = true;
            false
        });
    }
    while in_flight.tasks.join_next().await.is_some() {}
}

/// Starts as many calls as there is room for, or until `enough` are in flight. Says whether any may have been left.
async fn claim(
    dispatcher: &Arc<Calls>,
    clients: &Arc<Clients>,
    in_flight: &mut InFlight,
    enough: usize,
) -> Result<bool> {
    let mut db = dispatcher.database.background_connection().await?;
    if in_flight.out_of_step {
        let making: Vec<i64> = in_flight.calls.values().map(|call| call.seq).collect();
        store::calls::release(&mut db, dispatcher.node_id, &making).await?;
        in_flight.out_of_step = false;
    }
    let most = dispatcher.max_calls.max(1);
    loop {
        let room = most.saturating_sub(in_flight.calls.len()).min(CLAIM_BATCH);
        if room == 0 || in_flight.calls.len() >= enough {
            return Ok(true);
        }
        let endpoints = &dispatcher.endpoints;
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
            let calls = store::calls::claim(&mut db, dispatcher.node_id, &wanted).await?;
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
            (store::calls::take(&mut db, dispatcher.node_id, &seqs).await?, offered.len())
        };
        let rationed = !wanted.busy_hosts.is_empty() || rooms.values().any(|left| *left == 0);
        let exhausted = offered < room || calls.is_empty();
        for claimed in calls {
            let call = claimed.call.as_ref().ok();
            let endpoint = call.and_then(|call| endpoints.for_request(&call.request)).map(|found| found.name.clone());
            let making = Making { seq: claimed.seq, host: call.map(PendingCall::host).unwrap_or_default(), endpoint };
            let task = in_flight.tasks.spawn(make(dispatcher.clone(), clients.clone(), claimed));
            in_flight.calls.insert(task.id(), making);
        }
        if exhausted {
            return Ok(rationed);
        }
    }
}

async fn make(dispatcher: Arc<Calls>, clients: Arc<Clients>, mut call: Claimed) {
    let (mut outcome, watched) = match &mut call.call {
        Ok(pending) if call.was_claimed && pending.request.once => {
            (Outcome::Interrupted("the node that was making the call stopped".to_owned()), None)
        }
        Ok(call) => {
            let mut watched = dispatcher.telemetry.begin_call(call);
            let outcome = exchange::attempt(&dispatcher, &clients, call).await;
            watched.ended(&outcome);
            (outcome, Some(watched))
        }
        Err(damage) => (Outcome::Unreachable(damage.to_string()), None),
    };
    let ended = Some(std::time::Instant::now());
    loop {
        let input = Input::CallResult { instance: call.instance, call: call.id, outcome: outcome.clone(), ended };
        let Err(error) = dispatcher.turns.submit(input).await else {
            return watched.into_iter().for_each(|watched| watched.committed());
        };
        if error.kind == ErrorKind::Internal {
            tracing::error!(instance = %call.instance, "Cannot take the result of a call: {error}");
            if matches!(outcome, Outcome::Unreadable(_)) {
                return;
            }
            outcome = Outcome::Unreadable(format!("its answer could not be taken: {error}"));
        }
        sleep(Duration::from_millis(200)).await;
    }
}
