//! `baton bench`: a closed-loop load generator. Each client starts its next instance when the last has completed.
//!
//! Only verified work counts. Any wrong answer, and any instance that the server does not confirm as completed
//! afterwards, makes the run an error instead of a figure.

mod audit;
mod order;
mod process;
mod queue;
mod report;
mod soap;
mod stomp;

use std::io::Write;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, ensure};
use baton_model::Span;
use tokio::task::JoinSet;

use self::process::Process;
use self::report::{DIGITS, Latencies, Report};
use crate::bearer::Bearer;
use crate::plain_http::{Connection, Server};

/// How long past the end of the run the last answers may take.
const GRACE: Duration = Duration::from_secs(60);
const LONGEST_RUN: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Clone, Copy, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
enum Workload {
    /// One request, three assignments and a reply (the process `baton-bench-quote`)
    Straight,
    /// An order that waits, and the payment that finds it by its key (the process `baton-bench-order`)
    Correlate,
    /// As straight, in standard WS-BPEL over SOAP (the process `baton-bench-SoapQuote`)
    SoapStraight,
    /// As correlate, in standard WS-BPEL over SOAP (the process `baton-bench-SoapOrder`)
    SoapCorrelate,
    /// Messages of 1 KB through a new queue over STOMP: stored, confirmed, delivered and acknowledged
    Queue,
}

impl Workload {
    fn process(self) -> Option<Process> {
        match self {
            Self::Straight => Some(Process::Straight),
            Self::Correlate => Some(Process::Correlate),
            Self::SoapStraight => Some(Process::SoapStraight),
            Self::SoapCorrelate => Some(Process::SoapCorrelate),
            Self::Queue => None,
        }
    }
}

#[derive(clap::Args)]
pub struct Options {
    /// What to measure; its process, if it has one, is deployed first
    workload: Workload,

    /// The server to measure
    #[arg(long, env = "BATON_URL", default_value = "http://127.0.0.1:8080", value_parser = Server::parse)]
    url: Server,

    #[command(flatten)]
    bearer: Bearer,

    /// The same server's STOMP address, for the queue workload
    #[arg(long, env = "BATON_STOMP", value_name = "HOST:PORT", default_value = "127.0.0.1:61613")]
    stomp: String,

    /// Clients at work at once, each on its own connection
    #[arg(long, env = "BATON_CLIENTS", default_value_t = 64, value_parser = clap::value_parser!(u16).range(1..))]
    clients: u16,

    /// How long to measure
    #[arg(long, env = "BATON_DURATION", default_value = "15s", value_parser = parse_duration)]
    duration: Duration,

    /// How long to run before measuring
    #[arg(long, env = "BATON_WARMUP", default_value = "3s", value_parser = parse_duration)]
    warmup: Duration,

    /// Print the result as one line of JSON
    #[arg(long, env = "BATON_JSON", value_parser = clap::builder::FalseyValueParser::new())]
    json: bool,
}

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let duration = text.parse::<Span>().map_err(|error| error.to_string())?.to_std();
    if duration > LONGEST_RUN { Err("expected a duration of up to a week".to_owned()) } else { Ok(duration) }
}

/// The time in which work must complete to be measured.
#[derive(Clone, Copy)]
struct Window {
    opens: Instant,
    closes: Instant,
}

impl Window {
    fn after_warmup(options: &Options) -> Self {
        let opens = Instant::now() + options.warmup;
        Self { opens, closes: opens + options.duration }
    }

    /// Takes note of work that has just completed, if the window is open.
    fn record(self, latencies: &mut Latencies, began: Instant, ended: Instant) -> anyhow::Result<()> {
        if (self.opens..self.closes).contains(&ended) {
            latencies.record((ended - began).as_micros().try_into()?)?;
        }
        Ok(())
    }
}

/// Differs from that of every other run against this server, earlier or simultaneous.
fn run_name() -> anyhow::Result<String> {
    Ok(format!("{:x}-{:x}", SystemTime::UNIX_EPOCH.elapsed()?.as_micros(), std::process::id()))
}

/// What the clients saw.
struct Results {
    /// Includes the instances that completed outside the window.
    completed: u64,
    latencies: Latencies,
    /// Instances to read back: each client's 1st, 2nd, 4th, 8th and so on, and its last.
    sample: Vec<String>,
}

impl Results {
    fn new() -> anyhow::Result<Self> {
        Ok(Self { completed: 0, latencies: Latencies::new(DIGITS)?, sample: Vec::new() })
    }
}

pub async fn run(mut options: Options) -> anyhow::Result<()> {
    options.url = options.url.with_token(&options.bearer)?;
    let Options { workload, clients, duration, .. } = options;
    let (latencies, read_back) = match workload.process() {
        Some(process) => measure(process, &options).await?,
        None => queue::measure(&options).await?,
    };
    ensure!(!latencies.is_empty(), "nothing completed within {duration:?}; raise --duration");

    let report = Report::new(workload, clients, duration, &latencies, read_back);
    let text = if options.json { serde_json::to_string(&report)? } else { report.to_string() };
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

/// Also says how many instances were read back.
async fn measure(process: Process, options: &Options) -> anyhow::Result<(Latencies, usize)> {
    let server = &options.url;
    audit::deploy(server, process).await?;
    let completed_before = audit::completed(server, process).await?;
    let results = generate_load(process, options).await?;
    audit::confirm_count(server, process, completed_before, results.completed).await?;
    Ok((results.latencies, audit::read_back(server, process, &results.sample).await?))
}

async fn generate_load(process: Process, options: &Options) -> anyhow::Result<Results> {
    let mut connections = Vec::new();
    for _ in 0..options.clients {
        connections.push(options.url.connect().await?);
    }
    let (run, window) = (run_name()?, Window::after_warmup(options));
    let mut clients = JoinSet::new();
    for (number, connection) in connections.into_iter().enumerate() {
        clients.spawn(client(process, connection, format!("{run}-{number}"), window));
    }

    let mut total = Results::new()?;
    let deadline = (window.closes + GRACE).into();
    while let Some(finished) = (tokio::time::timeout_at(deadline, clients.join_next()).await)
        .with_context(|| format!("the server had not answered {GRACE:?} after the end of the run"))?
    {
        let results = finished??;
        total.completed += results.completed;
        total.latencies.add(&results.latencies)?;
        total.sample.extend(results.sample);
    }
    Ok(total)
}

async fn client(process: Process, mut connection: Connection, name: String, window: Window) -> anyhow::Result<Results> {
    let mut results = Results::new()?;
    let mut started = Instant::now();
    loop {
        let instance = process.complete_one(&mut connection, &name, results.completed).await?;
        let ended = Instant::now();
        results.completed += 1;
        window.record(&mut results.latencies, started, ended)?;
        let last = ended >= window.closes;
        if last || results.completed.is_power_of_two() {
            results.sample.push(instance);
        }
        if last {
            return Ok(results);
        }
        started = ended;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_lasts_at_most_a_week() {
        assert_eq!(parse_duration("7d"), Ok(LONGEST_RUN));
        assert_eq!(parse_duration("PT2M"), Ok(Duration::from_secs(120)));
        for bad in ["169h", "P1M", "99999999999999999999d", "soon"] {
            assert!(parse_duration(bad).is_err(), "{bad}");
        }
    }
}
