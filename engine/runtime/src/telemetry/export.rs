//! Sends spans to an OpenTelemetry collector, as OTLP over HTTP in JSON.
//!
//! Spans wait in memory, in a bounded queue. What does not fit is dropped and counted, so that no turn ever waits.
//!
//! The OpenTelemetry crates are not used, since they would add eleven to the build, with Protocol Buffers, for one request.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Duration,
};

use baton_connector::http_client::{client_builder, explain, may_use_proxy};
use baton_core::{ErrorKind, Result, locked};
use reqwest::{
    Client, Url,
    header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};
use serde_json::json;
use tokio::time::sleep;
use uuid::Uuid;

use super::{
    Telemetry,
    metrics::Metrics,
    span::{TimedSpan, attributes},
};

const MOST_WAITING: usize = 8192;
const BATCH: usize = 512;
const PERIOD: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub struct Collector {
    url: Url,
    headers: HeaderMap,
    service_name: String,
}

impl Collector {
    /// `url` is where spans are posted. An error repeats neither it nor a header's value, as they may be secret.
    pub fn new(url: &str, headers: &[(String, String)], service_name: String) -> Result<Self, String> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("expected the URL of an OTLP/HTTP collector, such as http://localhost:4318")?;
        let headers = headers.iter().map(|(name, value)| {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, mut value) = header.ok_or("a header has characters that HTTP does not allow")?;
            value.set_sensitive(true);
            Ok((name, value))
        });
        Ok(Self { url, headers: headers.collect::<Result<_, String>>()?, service_name })
    }
}

pub struct Exporter {
    node: Uuid,
    collector: Collector,
    client: Client,
    waiting: Mutex<VecDeque<TimedSpan>>,
    /// Stays until the collector has answered, so that a retry or a stop finds it.
    batch: tokio::sync::Mutex<Vec<TimedSpan>>,
}

enum ExportError {
    Transient(String),
    Permanent(String),
}

impl Exporter {
    pub fn new(node: Uuid, collector: Collector) -> Result<Self> {
        let client = client_builder().timeout(TIMEOUT);
        let is_proxied = may_use_proxy(&collector.url, !collector.headers.is_empty());
        let client = if is_proxied { client } else { client.no_proxy() }.build();
        let client =
            client.map_err(|error| ErrorKind::Invalid.because(format!("cannot export spans: {}", explain(error))))?;
        Ok(Self { node, collector, client, waiting: Mutex::default(), batch: Default::default() })
    }

    pub fn add(&self, spans: impl Iterator<Item = TimedSpan>, metrics: &Metrics) {
        for span in spans {
            let mut waiting = locked(&self.waiting);
            if waiting.len() < MOST_WAITING {
                waiting.push_back(span);
            } else {
                metrics.spans_dropped.inc();
            }
        }
    }

    /// Sends what waits, up to the first failure. The error is its cause.
    async fn flush(&self, metrics: &Metrics, to_the_end: bool) -> Result<(), String> {
        let mut batch = self.batch.lock().await;
        loop {
            {
                let mut waiting = locked(&self.waiting);
                let room = waiting.len().min(BATCH - batch.len());
                batch.extend(waiting.drain(..room));
            }
            let count = batch.len();
            if count == 0 {
                return Ok(());
            }
            match self.post(&batch).await {
                Ok(()) => metrics.spans_exported.inc_by(count as u64),
                Err(ExportError::Transient(cause)) => return Err(cause),
                Err(ExportError::Permanent(cause)) => {
                    metrics.spans_dropped.inc_by(count as u64);
                    batch.clear();
                    return Err(cause);
                }
            };
            batch.clear();
            if count < BATCH && !to_the_end {
                return Ok(());
            }
        }
    }

    async fn post(&self, spans: &[TimedSpan]) -> Result<(), ExportError> {
        let resource = [
            ("service.name", json!(self.collector.service_name)),
            ("service.version", json!(env!("CARGO_PKG_VERSION"))),
            ("service.instance.id", json!(self.node)),
        ];
        let body = tokio::task::block_in_place(|| {
            let scope =
                json!({"scope": {"name": "baton"}, "spans": Vec::from_iter(spans.iter().map(TimedSpan::to_json))});
            json!({"resourceSpans": [{"resource": {"attributes": attributes(&resource)}, "scopeSpans": [scope]}]})
                .to_string()
        });
        let request = self.client.post(self.collector.url.clone()).headers(self.collector.headers.clone());
        let answer = request.header(CONTENT_TYPE, "application/json").body(body).send().await;
        let status = answer.map_err(|error| ExportError::Transient(explain(error)))?.status();
        match status.as_u16() {
            200..300 => Ok(()),
            429 | 502..=504 => Err(ExportError::Transient(format!("the collector answered {status}"))),
            _ => Err(ExportError::Permanent(format!("the collector answered {status}"))),
        }
    }
}

/// As the node stops.
pub async fn export_last_spans(telemetry: &Telemetry) {
    if let Some(exporter) = &telemetry.exporter {
        exporter
            .flush(&telemetry.metrics, true)
            .await
            .unwrap_or_else(|cause| tracing::warn!("Cannot export the last spans: {cause}"));
    }
}

pub async fn export_spans(telemetry: Arc<Telemetry>) {
    let Some(exporter) = &telemetry.exporter else { return };
    let (mut pause, health) = (PERIOD, telemetry.health("spans", ""));
    loop {
        sleep(pause).await;
        let Err(cause) = exporter.flush(&telemetry.metrics, false).await else {
            pause = PERIOD;
            health.recovered();
            continue;
        };
        pause = (pause * 2).min(LONGEST_PAUSE);
        health.failed(format_args!("cannot export spans: {cause}"));
    }
}
