//! One node: its connections, its background tasks, and how it starts and stops.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    sync::{Notify, watch},
    task::JoinSet,
    time::{Instant, sleep, sleep_until, timeout},
};
use uuid::Uuid;

use crate::{
    Error, ErrorKind, Result, Settings,
    access::{self, Keyring},
    broker::{Lines, skips::SkipCache},
    calls,
    heart::{self, Heart},
    housekeeping,
    insight::{self, Insight},
    lanes::{self, Agenda, RequestLane, Source},
    locked,
    signals::{self, Signal, Signals, Watch},
    store::{
        self,
        pool::{Pool, Pooled},
        server::Server,
    },
    survey::Surveys,
    telemetry::{self, Telemetry},
    view::{Cache, View},
};

/// How many stored sources are worked on at once. Busy instances are one source, so they never take every worker.
const SOURCE_WORKERS: usize = 3;
/// Waiters look for themselves this often, in case a notification was lost.
const SAFETY_POLL: Duration = Duration::from_secs(2);
/// How long stopping waits for work in hand. What is left is in the database, for any node to go on with.
const GRACE: Duration = Duration::from_secs(5);

/// A running node. It needs Tokio's multi-threaded executor. Clones are handles on the same node.
#[derive(Clone)]
pub struct Runtime {
    pub(crate) node: Arc<Node>,
    tasks: Arc<Mutex<Tasks>>,
}

#[derive(Default)]
struct Tasks {
    /// These end by themselves once the node drains, and are waited for.
    finishing: JoinSet<()>,
    /// These serve the others to the last.
    supporting: JoinSet<()>,
}

pub(crate) struct Node {
    pub id: Uuid,
    pub settings: Settings,
    /// For the lanes and the background tasks, so that clients' queries cannot starve them.
    pub turns: Pool,
    pub queries: Pool,
    pub cache: Cache,
    pub keyring: Keyring,
    pub process_lane: RequestLane,
    /// Apart from the processes' lane, so that a slow process does not hold up messaging.
    pub broker_lane: RequestLane,
    pub agenda: Agenda,
    pub signals: Signals,
    pub insight: Insight,
    pub telemetry: Telemetry,
    pub lines: Lines,
    pub skips: SkipCache,
    pub surveys: Surveys,
    pub calls_waiting: Notify,
    pub poll_now: Notify,
    /// When this node last committed anything.
    pub busy_at: Mutex<Instant>,
    /// Whether the last heartbeat got through.
    pub connected: watch::Sender<bool>,
    draining: watch::Sender<bool>,
}

impl Runtime {
    /// Connects, brings the schema up to date, and takes up whatever work is due.
    pub async fn start(database_url: &str, settings: Settings) -> Result<Self> {
        let server = Server::new(database_url, settings.turn_timeout)?;
        store::schema::migrate(&server).await?;
        let workers = settings.workers.max(1);
        let background = 2 * workers + SOURCE_WORKERS + 7;
        let node = Arc::new(Node {
            id: Uuid::now_v7(),
            turns: Pool::new(&server, background),
            queries: Pool::new(&server, settings.connections.max(1) as usize),
            cache: Cache::default(),
            keyring: Keyring::default(),
            process_lane: RequestLane::new(settings.max_waiting_requests),
            broker_lane: RequestLane::new(settings.max_waiting_requests),
            agenda: Agenda::default(),
            signals: Signals::default(),
            insight: Insight::default(),
            telemetry: Telemetry::new(&settings)?,
            lines: Lines::default(),
            skips: SkipCache::default(),
            surveys: Surveys::default(),
            calls_waiting: Notify::new(),
            poll_now: Notify::new(),
            busy_at: Mutex::new(Instant::now()),
            connected: watch::Sender::new(true),
            draining: watch::Sender::new(false),
            settings,
        });
        let mut heart = Heart::new(&node, server.clone());
        heart.beat(&node).await?;
        Box::pin(crate::waiting::review_versions(&node)).await?;
        node.keyring.refresh(&node).await?;

        let mut tasks = Tasks::default();
        for _ in 0..workers {
            tasks.supporting.spawn(lanes::serve_requests(node.clone(), |node| &node.process_lane));
            tasks.supporting.spawn(lanes::serve_requests(node.clone(), |node| &node.broker_lane));
        }
        for _ in 0..SOURCE_WORKERS {
            tasks.finishing.spawn(lanes::serve_sources(node.clone()));
        }
        tasks.finishing.spawn(calls::dispatch(node.clone()));
        tasks.finishing.spawn(crate::schedules::keep_time(node.clone()));
        tasks.finishing.spawn(crate::operations::work_on_jobs(node.clone()));
        tasks.finishing.spawn(crate::files::watch_directories(node.clone()));
        tasks.finishing.spawn(crate::files::serve_writes(node.clone()));
        tasks.supporting.spawn(access::keep_current(node.clone()));
        tasks.supporting.spawn(heart::keep_alive(node.clone(), heart));
        tasks.supporting.spawn(housekeeping::keep_house(node.clone()));
        tasks.supporting.spawn(crate::retention::enforce(node.clone()));
        tasks.supporting.spawn(crate::waiting::watch_processes(node.clone()));
        tasks.supporting.spawn(insight::report(node.clone()));
        tasks.supporting.spawn(telemetry::export_spans(node.clone()));
        tasks.supporting.spawn(telemetry::review_failures(node.clone()));
        tasks.supporting.spawn(signals::tell_others(node.clone()));
        tasks.supporting.spawn(signals::hear_others(node.clone(), server));
        Ok(Self { node, tasks: Arc::new(Mutex::new(tasks)) })
    }

    /// The database answered a moment ago, and the node is not stopping.
    pub fn is_ready(&self) -> bool {
        self.node.check_database().is_ok() && !self.node.is_draining()
    }

    /// The first step of stopping: long waits return, and no more stored work is taken up. Requests are still served.
    pub fn drain(&self) {
        self.node.draining.send_replace(true);
    }

    /// Resolves once [`Self::drain`] has been called.
    pub async fn draining(&self) {
        self.node.draining().await;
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
            insight::save_samples(&self.node).await.ok();
            if let Err(error) = housekeeping::retire(&self.node, self.node.id).await {
                tracing::debug!("Leaving it to other nodes to notice that this one has stopped: {error}");
            }
            self.node.turns.close().await;
            self.node.queries.close().await;
        };
        timeout(GRACE, async { tokio::join!(leave, telemetry::export_last_spans(&self.node)) }).await.ok();
    }
}

impl Node {
    /// Fails at once during an outage, so that callers do not queue up behind timeouts.
    pub fn check_database(&self) -> Result<()> {
        if *self.connected.borrow() { Ok(()) } else { Err(outage()) }
    }

    /// Gives up on `start` if an outage begins first, so it must not be anything that could commit.
    pub async fn unless_down<T>(&self, start: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            () = self.until_connected(false) => Err(outage()),
            started = start => started,
        }
    }

    /// Resolves once the database has been out of reach for `length` on end.
    pub async fn outage_of(&self, length: Duration) {
        loop {
            self.until_connected(false).await;
            if timeout(length, self.until_connected(true)).await.is_err() {
                return;
            }
        }
    }

    async fn until_connected(&self, wanted: bool) {
        self.connected.subscribe().wait_for(|connected| *connected == wanted).await.ok();
    }

    pub async fn connection(&self) -> Result<Pooled> {
        self.unless_down(self.queries.acquire()).await
    }

    pub async fn background_connection(&self) -> Result<Pooled> {
        self.unless_down(self.turns.acquire()).await
    }

    /// A connection for reading, and the current view.
    pub async fn look(&self) -> Result<(Pooled, View)> {
        let mut db = self.connection().await?;
        let view = self.cache.view(&mut db).await?;
        Ok((db, view))
    }

    /// Wakes whoever waits for it, here and on other nodes.
    pub fn signal(&self, signal: Signal) {
        self.react(&signal);
        self.signals.pass_on(signal);
    }

    /// Wakes whoever waits for it here.
    pub fn react(&self, signal: &Signal) {
        match signal {
            Signal::Queue(queue) if self.cache.catalog().listens_to(queue.as_str()) => {
                self.agenda.schedule(Source::Queue(queue.clone()), Duration::ZERO);
            }
            Signal::Calls => self.calls_waiting.notify_one(),
            Signal::Changed => self.poll_now.notify_one(),
            Signal::News(changes) => self.insight.news.tell_here(*changes),
            Signal::Queue(_) | Signal::Reply(_) | Signal::Tokens | Signal::Writes => {}
        }
        self.signals.wake(signal);
    }

    /// Returns when it is time to look again. False means that the node is stopping, so the wait is over.
    pub async fn wait(&self, watch: &mut Watch<'_>, until: Instant) -> bool {
        self.rest(watch, until.min(Instant::now() + SAFETY_POLL)).await
    }

    /// As [`Self::wait`], for a task that housekeeping wakes if a notification was lost.
    pub async fn rest(&self, watch: &mut Watch<'_>, until: Instant) -> bool {
        tokio::select! {
            biased;
            () = self.draining() => false,
            () = watch.signalled() => true,
            () = sleep_until(until) => true,
        }
    }

    /// False if the node began to stop first.
    pub async fn pause(&self, length: Duration) -> bool {
        tokio::select! {
            () = self.draining() => false,
            () = sleep(length) => true,
        }
    }

    pub fn is_draining(&self) -> bool {
        *self.draining.borrow()
    }

    pub async fn draining(&self) {
        self.draining.subscribe().wait_for(|draining| *draining).await.ok();
    }
}

fn outage() -> Error {
    ErrorKind::Unavailable.because("PostgreSQL cannot be reached; try again shortly")
}
