//! The result of a run, for people and as JSON. A latency spans one whole instance, however many requests that takes,
//! or one message from its send to its confirmed acknowledgement.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::Workload;

/// In microseconds.
pub type Latencies = hdrhistogram::Histogram<u64>;
/// With this precision a percentile is at most 0.1% too high. It is never too low.
pub const DIGITS: u8 = 3;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    workload: Workload,
    clients: u16,
    seconds: f64,
    completed: u64,
    per_second: f64,
    latency_ms: Percentiles,
    read_back: usize,
}

#[derive(Serialize)]
struct Percentiles {
    p50: f64,
    p90: f64,
    p99: f64,
    max: f64,
}

impl Report {
    pub fn new(workload: Workload, clients: u16, duration: Duration, latencies: &Latencies, read_back: usize) -> Self {
        let (seconds, completed) = (duration.as_secs_f64(), latencies.len());
        let [p50, p90, p99, max] =
            [0.5, 0.9, 0.99, 1.0].map(|share| latencies.value_at_quantile(share) as f64 / 1000.0);
        let per_second = (completed as f64 / seconds * 10.0).floor() / 10.0;
        Self {
            workload,
            clients,
            seconds,
            completed,
            per_second,
            latency_ms: Percentiles { p50, p90, p99, max },
            read_back,
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { workload, clients, seconds, completed, per_second, latency_ms, read_back } = self;
        let Percentiles { p50, p90, p99, max } = latency_ms;
        let (unit, kind, verified) = match workload.process() {
            Some(process) => (
                "instances",
                process.name(),
                format!("every answer, the server's count, and {read_back} instances read back"),
            ),
            None => (
                "messages",
                "1 KB",
                format!("the server's count, and all {read_back} messages: once, whole and in order"),
            ),
        };
        writeln!(f, "Completed   {completed} {unit} of {kind} in {seconds} s, {clients} at a time")?;
        writeln!(f, "Throughput  {per_second} {unit}/s")?;
        writeln!(f, "Latency     p50 {p50:.2} ms, p90 {p90:.2} ms, p99 {p99:.2} ms, max {max:.2} ms")?;
        write!(f, "Verified    {verified}")
    }
}
