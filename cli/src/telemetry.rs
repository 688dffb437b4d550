//! Where logs and spans go. In JSON, every line of standard error is one object: errors and panics too.

use std::io::{self, IsTerminal, Write};
use std::sync::OnceLock;

use anyhow::{Context, anyhow};
use baton_runtime::telemetry::Collector;
use percent_encoding::percent_decode_str;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

static FORMAT: OnceLock<LogFormat> = OnceLock::new();

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(clap::Args)]
#[group(id = "telemetry-options")]
#[command(next_help_heading = "Monitoring")]
pub struct Options {
    /// Form of the log's lines
    #[arg(long, env = "BATON_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,

    /// OTLP/HTTP collector for spans, such as http://localhost:4318 [also: OTEL_EXPORTER_OTLP_ENDPOINT]
    #[arg(long, env = "BATON_OTLP_ENDPOINT", value_name = "URL", hide_env_values = true)]
    otlp_endpoint: Option<String>,
}

impl Options {
    pub fn collector(&self) -> anyhow::Result<Option<Collector>> {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let below = |base: String| format!("{}/v1/traces", base.trim_end_matches('/').trim_end_matches("/v1/traces"));
        let is_off = variable("OTEL_TRACES_EXPORTER").is_some_and(|name| name == "none")
            || variable("OTEL_SDK_DISABLED").is_some_and(|flag| flag.eq_ignore_ascii_case("true"));
        let standard = variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT");
        let standard = standard.or_else(|| variable("OTEL_EXPORTER_OTLP_ENDPOINT").map(below)).filter(|_| !is_off);
        let Some(url) = self.otlp_endpoint.clone().map(below).or(standard) else { return Ok(None) };

        let listed = variable("OTEL_EXPORTER_OTLP_HEADERS").unwrap_or_default();
        let headers = listed.split(',').filter(|pair| !pair.trim().is_empty()).map(|pair| {
            let (name, value) = pair.split_once('=')?;
            Some((name.trim().to_owned(), percent_decode_str(value.trim()).decode_utf8().ok()?.into_owned()))
        });
        let headers: Option<Vec<_>> = headers.collect();
        let headers = headers.context("expected NAME=VALUE, between commas, in OTEL_EXPORTER_OTLP_HEADERS")?;
        let service = variable("OTEL_SERVICE_NAME").unwrap_or_else(|| "baton".to_owned());
        Collector::new(&url, &headers, service).map(Some).map_err(|cause| anyhow!("cannot export spans: {cause}"))
    }
}

pub fn start_logging(format: LogFormat) {
    let filter = EnvFilter::builder()
        .with_default_directive(LevelFilter::INFO.into())
        .with_env_var("BATON_LOG")
        .from_env_lossy();
    // Internal errors are off, or a closed standard error would turn the next log line into a panic.
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr).log_internal_errors(false);
    match FORMAT.get_or_init(|| format) {
        LogFormat::Text => log.with_ansi(io::stderr().is_terminal()).init(),
        LogFormat::Json => {
            log.json().flatten_event(true).init();
            std::panic::set_hook(Box::new(|panic| tracing::error!("A thread {panic}")));
        }
    }
}

/// Text for a person to read, which may have several lines.
pub fn report(text: &str, is_error: bool) {
    match (FORMAT.get(), text.trim_end()) {
        (_, "") => {}
        (Some(LogFormat::Json), text) if is_error => tracing::error!("{text}"),
        (Some(LogFormat::Json), text) => tracing::warn!("{text}"),
        _ => drop(io::stderr().write_all(text.as_bytes())),
    }
}
