//! One scrape: this node's own metrics, and how things stand in the database, which is the same on every node.
//!
//! Without the database it still has the first kind, since an outage is when they are wanted most.

use std::{collections::BTreeMap, sync::atomic::AtomicU64, time::Duration};

use baton_connector::memory::{Budget, Pool};
use baton_core::{CounterKind, MessageState, Names, Result, clock::now, counters::IN, queue::DEAD_LETTERS};
use baton_interpreter::Status;
use baton_store::{self as store, counters};
use prometheus_client::{
    encoding::prometheus_text,
    metrics::{
        counter::{ConstCounter, Counter},
        family::Family,
        gauge::{ConstGauge, Gauge},
    },
    registry::Registry,
};
use tokio::time::timeout;

use super::Insight;

pub const CONTENT_TYPE: &str = prometheus_text::CONTENT_TYPE;
/// Anybody who can send can make a queue, so only this many have series of their own.
const MOST_QUEUES: usize = 1000;
/// Within Prometheus's usual ten seconds.
const PATIENCE: Duration = Duration::from_secs(8);

type Labels = Vec<(&'static str, String)>;

/// Clients' connections to this node.
pub struct Connections {
    /// By port.
    pub open: Vec<(&'static str, u64)>,
    pub limit: u64,
    pub refused: u64,
}

struct Scrape(Registry);

impl Scrape {
    fn gauge(&mut self, name: &str, help: &str, value: f64) {
        self.0.register(name, help, ConstGauge::new(value));
    }

    fn gauges(&mut self, name: &str, help: &str, series: impl IntoIterator<Item = (Labels, f64)>) {
        let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
        for (labels, value) in series {
            family.get_or_create(&labels).inc_by(value);
        }
        self.0.register(name, help, family);
    }

    fn budget(&mut self, budget: &Budget) {
        let by_pool =
            |figure: fn(&Pool) -> usize| budget.pools().map(|(name, it)| (label("pool", name), figure(it) as f64));
        self.gauges("memory_budget_bytes", "The memory budget, by its parts", by_pool(Pool::size));
        self.gauges("memory_used_bytes", "How much of the memory budget is in use", by_pool(Pool::used));
        self.gauges("memory_waiting", "Work that waits for room in the memory budget", by_pool(Pool::waiting));
        self.gauge("temporary_file_bytes", "Bodies that wait in temporary files", budget.in_files() as f64);
    }
}

fn label(name: &'static str, value: &str) -> Labels {
    vec![(name, value.to_owned())]
}

impl Insight {
    /// In Prometheus's text format.
    pub async fn metrics(&self, connections: &Connections) -> String {
        let mut scrape = Scrape(Registry::with_prefix("baton"));
        let read = timeout(PATIENCE, self.read_stored(&mut scrape)).await;
        if let Ok(Err(error)) = &read {
            tracing::debug!("Cannot read the database's metrics: {error}");
        }
        scrape.gauge("database_up", "Whether this scrape could read the database", matches!(read, Ok(Ok(()))).into());
        self.telemetry.metrics.register(&mut scrape.0);
        let failures = self.telemetry.failures.lasting();
        scrape.gauge("failing_tasks", "Background tasks whose failure lasts", failures.len() as f64);
        let failing = failures.iter().map(|failure| {
            let labels = [label("task", &failure.task), label("subject", &failure.subject)].concat();
            (labels, now().since(failure.since).as_secs_f64())
        });
        scrape.gauges("task_failing_seconds", "For how long each of them has been failing", failing);
        let endpoints = self.endpoint_reports().into_iter().map(|report| {
            let labels = [label("endpoint", &report.name), label("kind", &report.kind)].concat();
            (labels, report.health.failing_since.map_or(0.0, |since| now().since(since).as_secs_f64().max(0.001)))
        });
        scrape.gauges("endpoint_failing_seconds", "For how long every attempt at an endpoint has failed", endpoints);
        let waiting = self.turns.waiting().map(|(name, count)| (label("lane", name), count as f64));
        scrape.gauges("requests_waiting", "Requests that wait for a turn", waiting);
        scrape.budget(&self.turns.budget);
        let open = connections.open.iter().map(|(port, open)| (label("port", port), *open as f64));
        scrape.gauges("connections", "Clients' open connections", open);
        scrape.gauge("connections_limit", "The cap on connections", connections.limit as f64);
        scrape.0.register("connections_refused", "Connections over the cap", ConstCounter::new(connections.refused));
        scrape.gauges("build_info", "The release", [(label("version", env!("CARGO_PKG_VERSION")), 1.0)]);

        let mut text = String::new();
        prometheus_text::encode(&mut text, &scrape.0).expect("writing to memory cannot fail");
        text
    }

    async fn read_stored(&self, scrape: &mut Scrape) -> Result<()> {
        let (mut db, view) = self.database.look().await?;
        let cohorts = counters::cohorts(&mut db, CounterKind::Process, None, &Status::ALL).await?;
        let mut instances = BTreeMap::<(&str, Status), u64>::new();
        for version in view.catalog.processes() {
            instances.extend(Status::ALL.map(|status| ((&*version.process.name, status), 0)));
        }
        cohorts
            .iter()
            .for_each(|cohort| *instances.entry((&cohort.process, cohort.status)).or_default() += cohort.size);
        let series = instances.iter().map(|((process, status), count)| {
            ([label("process", process), label("status", status.as_str())].concat(), *count as f64)
        });
        scrape.gauges("instances", "Stored instances", series);
        let incidents = instances.iter().filter(|((_, status), _)| *status == Status::Incident);
        let incidents = incidents.map(|((process, _), count)| (label("process", process), *count as f64));
        scrape.gauges("incidents", "Instances that are stuck until an operator acts", incidents);

        let held = store::unmatched::count_held(&mut db, &Names::ALL).await?;
        scrape.gauge("held_messages", "Messages that wait for an instance, among the newest 1000", held as f64);
        let (overdue, calls) = store::gauges::backlog(&mut db).await?;
        scrape.gauge("timer_overdue_seconds", "How late the earliest timer is that has yet to fire", overdue);
        scrape.gauge("calls_waiting", "HTTP calls that no node has begun, up to 10000", calls as f64);

        let mut depths = store::gauges::queue_depths(&mut db).await?;
        let sum = |prefix| depths.iter().filter(|(name, _)| name.starts_with(prefix)).map(|one| one.1).sum::<i64>();
        scrape.gauge("queues", "Queues that have had a message", depths.len() as f64);
        scrape.gauge("queued_messages", "Messages in all queues", sum("") as f64);
        scrape.gauge("dead_letters", "Messages in all dead-letter queues", sum(DEAD_LETTERS) as f64);
        depths.sort_by_key(|(_, depth)| -depth);
        depths.truncate(MOST_QUEUES);
        let names = Vec::from_iter(depths.iter().map(|(name, _)| name.as_str()));
        let counts = counters::read(&mut db, CounterKind::Queue, &names).await?;
        let filled =
            Vec::from_iter(counts.iter().filter(|(_, it)| it.get(MessageState::Waiting) > 0).map(|one| one.0.as_str()));
        let oldest = store::gauges::oldest_ready(&mut db, &filled).await?;

        let depths = counts.iter().map(|(name, counts)| (label("queue", name), counts.depth() as f64));
        scrape.gauges("queue_depth", "Messages that are ready, delayed or leased", depths);
        let leased =
            counts.iter().map(|(name, counts)| (label("queue", name), counts.get(MessageState::Leased) as f64));
        scrape.gauges("queue_leased", "Messages that are delivered and not yet settled", leased);
        let age = |name| oldest.get(name).map_or(0.0, |accepted| view.now.since(*accepted).as_secs_f64());
        let ages = names.iter().map(|name| (label("queue", name), age(*name)));
        scrape.gauges("queue_oldest_age_seconds", "Time since the oldest ready message was accepted", ages);
        let flows = Family::<Labels, Counter>::default();
        for (name, counts) in &counts {
            for event in
                [IN, MessageState::Consumed.into(), MessageState::DeadLettered.into(), MessageState::Removed.into()]
            {
                flows.get_or_create(&[label("queue", name), label("event", event)].concat()).inc_by(counts.get(event));
            }
        }
        scrape.0.register("queue_messages", "Messages that have entered and left", flows);
        Ok(())
    }
}
