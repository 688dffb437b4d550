//! One node: its parts, its background tasks, and how it starts and stops.

use std::{
    collections::BTreeSet,
    ops::Deref,
    sync::{Arc, Mutex},
    time::Duration,
};

use baton_connector::{Caller, Connectors, Context, Endpoint, Environment, Offer, Source, memory::Budget};
use baton_core::{Result, locked};
use baton_decide::Config;
use baton_languages::connector::Syntax;
use baton_store::{self as store, outbox::Holder, pool::Pool, server::Server};
use futures_util::future::BoxFuture;
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{Instant, timeout},
};
use uuid::Uuid;

use crate::{
    access::Access,
    broker::Broker,
    definitions::Deployments,
    heartbeat::{Heartbeat, keep_alive},
    housekeeping::Housekeeping,
    idempotency::Idempotency,
    inbound::Sources,
    instances::Instances,
    jobs::Jobs,
    listeners::Listeners,
    node::{Database, Definitions, Shutdown, Wakeups, hear_others, own_thread, tell_others},
    observe::Insight,
    outbound::Dispatcher,
    schedules::Schedules,
    settings::Settings,
    telemetry::{Health, Telemetry, export_last_spans, export_spans, review_failures},
    turn::{RequestLane, Turns},
};

/// How many lanes of stored work are served at once. Busy instances are one lane, so they never take every worker.
const LANE_WORKERS: usize = 3;

/// For the background tasks. Each worker of turns has one of its own besides.
const BACKGROUND_CONNECTIONS: usize = 7;

/// How long stopping waits for work in hand. What is left is in the database, for any node to go on with.
const GRACE: Duration = Duration::from_secs(5);

/// A running node. It needs Tokio's multi-threaded executor. Clones are handles on the same node.
#[derive(Clone)]
pub struct Runtime(Arc<Parts>);

/// Each has only the handles that it needs.
pub struct Parts {
    pub deployments: Arc<Deployments>,
    pub instances: Arc<Instances>,
    pub jobs: Arc<Jobs>,
    pub broker: Arc<Broker>,
    pub access: Arc<Access>,
    pub idempotency: Arc<Idempotency>,
    pub insight: Arc<Insight>,
    pub schedules: Arc<Schedules>,
    sources: Vec<Arc<dyn Source>>,
    context: Context,
    housekeeping: Arc<Housekeeping>,
    shared: Shared,
    tasks: Mutex<Tasks>,
}

struct Shared {
    node_id: Uuid,
    database: Arc<Database>,
    definitions: Arc<Definitions>,
    wakeups: Arc<Wakeups>,
    telemetry: Arc<Telemetry>,
    shutdown: Shutdown,
    turns: Arc<Turns>,
}

#[derive(Default)]
struct Tasks {
    /// These end by themselves once the node drains, and are waited for.
    finishing: JoinSet<()>,
    /// These serve the others to the last.
    supporting: JoinSet<()>,
}

/// Makes a part from clones of the named fields of `$from`, and then from fields of its own.
macro_rules! part {
    ($part:ident { $($handle:ident),* } of $from:expr $(, $field:ident: $value:expr)* $(,)?) => {
        Arc::new($part { $($handle: $from.$handle.clone(),)* $($field: $value,)* })
    };
}

impl Shared {
    fn new(server: &Arc<Server>, settings: &Settings, syntaxes: Vec<&'static dyn Syntax>) -> Result<Self> {
        let (node_id, shutdown) = (Uuid::now_v7(), Shutdown::default());
        let config = Config { exports_spans: settings.collector.is_some(), ..settings.config.clone() };
        let definitions = Arc::new(Definitions::new(config, syntaxes));
        let telemetry = Arc::new(Telemetry::new(node_id, settings.collector.clone())?);
        let wakeups = Arc::new(Wakeups::new(definitions.clone(), telemetry.clone()));
        let database = Arc::new(Database {
            recent_instances: Arc::default(),
            queries: Pool::new(server, settings.connections.max(1) as usize),
            background: Pool::new(server, BACKGROUND_CONNECTIONS),
            connected: watch::Sender::new(true),
            busy_at: Mutex::new(Instant::now()),
            definitions: definitions.clone(),
            wakeups: wakeups.clone(),
            telemetry: telemetry.clone(),
        });
        let turns = Arc::new(Turns {
            node_id,
            database: database.clone(),
            wakeups: wakeups.clone(),
            telemetry: telemetry.clone(),
            shutdown: shutdown.clone(),
            budget: Budget::new(settings.memory_budget),
            timeout: settings.turn_timeout,
            process_lane: RequestLane::new(settings.max_waiting_requests, settings.workers.max(1)),
            broker_lane: RequestLane::new(settings.max_waiting_requests, settings.workers.max(1)),
            surveys: Default::default(),
        });
        Ok(Self { node_id, database, definitions, wakeups, telemetry, shutdown, turns })
    }
}

impl Parts {
    fn new(
        shared: Shared,
        sources: Vec<Arc<dyn Source>>,
        endpoints: &Arc<[Arc<Endpoint>]>,
        environment: Environment,
    ) -> Self {
        let deployments = part!(Deployments { database, definitions, telemetry, turns } of shared, sources: sources.clone(),
                endpoints: endpoints.clone(), deploying: Default::default(), importing: Default::default(),
                rerouting: Default::default());
        let instances = part!(Instances { database, definitions, wakeups, telemetry, shutdown, turns } of shared);
        let access = part!(Access { database, definitions, wakeups, shutdown } of shared, cache: Default::default());
        let broker = part!(Broker { node_id, database, definitions, wakeups, shutdown, turns } of shared,
            dispatchers: Default::default(), pollers: Default::default(), belongings: Default::default(),
            skips: Default::default(), temporary_names: Default::default(), setting_up: Default::default());
        let intake =
            part!(Listeners { database, turns } of shared, broker: broker.clone(), instances: instances.clone());
        let inbound = part!(Sources { database } of shared, broker: broker.clone(), intake: intake,
            spare_session: Default::default());
        Self {
            jobs: part!(Jobs { database, wakeups, telemetry, shutdown, turns } of shared, instances: instances.clone()),
            idempotency: part!(Idempotency { node_id, database, definitions, shutdown } of shared),
            insight: part!(Insight { node_id, database, definitions, wakeups, telemetry, shutdown, turns } of shared,
                endpoints: endpoints.clone(), recorder: Default::default(), presence: Default::default()),
            schedules: part!(Schedules { database } of shared),
            sources,
            context: Context { environment, inbound, stopping: shared.shutdown.token() },
            housekeeping: part!(Housekeeping { node_id, database, definitions, wakeups, telemetry } of shared,
                access: access.clone(), broker: broker.clone(), deployments: deployments.clone()),
            deployments,
            instances,
            broker,
            access,
            shared,
            tasks: Mutex::default(),
        }
    }

    fn spawn_tasks(
        &self,
        server: Arc<Server>,
        heartbeat: Heartbeat,
        callers: Vec<(Offer, Arc<dyn Caller>)>,
        settings: Settings,
    ) -> Result<()> {
        let (Tasks { finishing, supporting }, shared) = (&mut *locked(&self.tasks), &self.shared);
        let lanes: [fn(&Turns) -> &RequestLane; 2] = [|turns| &turns.process_lane, |turns| &turns.broker_lane];
        for lane in lanes.repeat(settings.workers.max(1)) {
            supporting.spawn(own_thread::spawn(&server, shared.turns.clone().serve_requests(lane))?);
        }
        for _ in 0..LANE_WORKERS {
            finishing.spawn(own_thread::spawn(&server, shared.turns.clone().serve_stored())?);
        }
        for (offer, caller) in callers {
            let (health, holder) = (
                shared.telemetry.health(offer.task.0, &offer.task.1),
                Holder { session: Uuid::now_v7(), node: shared.node_id },
            );
            let dispatcher = part!(Dispatcher { database, wakeups, telemetry, shutdown, turns } of shared,
                health: health, holder: holder, caller: caller, offer: offer, environment: self.context.environment,
                max_calls: settings.max_calls);
            finishing.spawn(dispatcher.run());
        }
        finishing.spawn(self.jobs.clone().work_on_jobs());
        supporting.spawn(self.access.clone().keep_current());
        supporting.spawn(keep_alive(heartbeat));
        supporting.spawn(self.broker.clone().serve());
        supporting.spawn(self.broker.clone().screen());
        supporting.spawn(self.housekeeping.clone().run());
        supporting.spawn(self.instances.clone().enforce_retention());
        supporting.spawn(self.deployments.clone().watch_processes());
        supporting.spawn(self.deployments.clone().compile_for_others());
        supporting.spawn(self.insight.clone().report());
        supporting.spawn(export_spans(shared.telemetry.clone()));
        supporting.spawn(review_failures(shared.telemetry.failures.clone()));
        supporting.spawn(tell_others(shared.database.clone(), shared.node_id));
        supporting.spawn(hear_others(shared.database.clone(), shared.node_id, server));
        Ok(())
    }
}

impl Deref for Runtime {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Runtime {
    /// Connects, brings the schema up to date, and takes up whatever work is due.
    pub fn start(database_url: &str, settings: Settings, connectors: Connectors) -> BoxFuture<'_, Result<Self>> {
        Box::pin(async move {
            let server = Server::new(database_url, settings.turn_timeout)?;
            store::schema::migrate(&server).await?;
            let shared = Shared::new(&server, &settings, connectors.syntaxes)?;
            let site = store::nodes::site(&mut *shared.database.connection().await?).await?;
            let endpoints = Arc::from_iter(connectors.endpoints.into_iter().map(|(endpoint, _)| endpoint));
            let parts = Parts::new(
                shared,
                connectors.sources,
                &endpoints,
                Environment { site, max_body_bytes: settings.max_body_bytes },
            );
            let callers = Vec::from_iter(connectors.callers.into_iter().map(|caller| (caller.offer(), caller)));
            let routes = callers.iter().flat_map(|(offer, _)| offer.routes()).map(String::from);
            let routes = Vec::from_iter(BTreeSet::from_iter(routes.chain(endpoints.iter().map(|one| one.route()))));
            let mut heartbeat = Heartbeat::new(parts.shared.node_id, server.clone(), parts.broker.clone(), routes);
            heartbeat.beat().await?;
            Box::pin(parts.deployments.review_versions()).await?;
            parts.access.cache.refresh(&parts.shared.database).await?;
            parts.spawn_tasks(server, heartbeat, callers, settings)?;
            Ok(Self(Arc::new(parts)))
        })
    }

    /// Call it once the processes that are to take their messages are deployed.
    pub async fn start_sources(&self) -> Result<()> {
        for source in &self.sources {
            source.prepare(&self.context).await?;
            locked(&self.tasks).finishing.spawn(source.clone().run(self.context.clone()));
        }
        Ok(())
    }

    pub fn node_id(&self) -> Uuid {
        self.shared.node_id
    }

    pub fn budget(&self) -> &Arc<Budget> {
        &self.shared.turns.budget
    }

    /// For a background task outside the runtime. `task` is a fixed word, and `subject` tells such tasks apart.
    pub fn health(&self, task: &'static str, subject: &str) -> Health {
        self.shared.telemetry.health(task, subject)
    }

    /// The database answered a moment ago, and the node is not stopping.
    pub fn is_ready(&self) -> bool {
        self.shared.database.check().is_ok() && !self.shared.shutdown.is_draining()
    }

    /// The first step of stopping: long waits return, and no more stored work is taken up. Requests are still served.
    pub fn drain(&self) {
        self.shared.shutdown.drain();
    }

    /// Resolves once [`Self::drain`] has been called.
    pub async fn draining(&self) {
        self.shared.shutdown.draining().await;
    }

    /// Lets turns and calls in hand finish, and hands what this node held to the others. Call it when no more
    /// requests can come.
    pub async fn stop(&self) {
        self.drain();
        let Tasks { mut finishing, mut supporting } = std::mem::take(&mut *locked(&self.tasks));
        let finished = timeout(GRACE, async { while finishing.join_next().await.is_some() {} }).await;
        if finished.is_err() {
            tracing::warn!("Stopping with work in hand, which will be done again");
        }
        finishing.shutdown().await;
        supporting.shutdown().await;
        let leave = async {
            self.insight.save_samples().await.ok();
            if let Err(error) = self.housekeeping.retire(self.node_id()).await {
                tracing::debug!("Leaving it to other nodes to notice that this one has stopped: {error}");
            }
            self.shared.database.background.close().await;
            self.shared.database.queries.close().await;
        };
        timeout(GRACE, async { tokio::join!(leave, export_last_spans(&self.shared.telemetry)) }).await.ok();
    }
}
