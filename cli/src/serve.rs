//! `baton serve`: starts the database and the server, runs until a signal arrives, and stops them in reverse order.
//!
//! The embedded PostgreSQL outlives everything that uses it, and is stopped on every way out.

use std::{
    env,
    ffi::OsString,
    io::{self, Write},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, ensure};
use baton_api::{
    http,
    listener::{Listener, Port},
};
use baton_connector::Connectors;
use baton_runtime::{Runtime, Settings};
use tokio::{
    net::TcpListener,
    signal::unix::{Signal, SignalKind, signal},
    task::JoinSet,
};

use crate::{
    access,
    connectors::Inbound,
    database::{Database, variable},
    deploy,
    limits::{DeploymentLimits, NestingLimit, RuntimeLimits},
    listener,
    messaging::{self, Messaging},
    postgres::Embedded,
    telemetry,
};

/// The protocols that are carried in HTTP.
pub const BINDINGS: &[http::Binding] = &[baton_api::soap::BINDING];
/// How long stopping waits for requests in hand.
const GRACE: Duration = Duration::from_secs(10);
/// How long it waits for messaging clients to be told.
const GOODBYE: Duration = Duration::from_secs(5);

// The variables of the database and of `deploy` are not left to clap, which would take a variable for a conflict with
// the opposite flag, and would split a flag's path wherever it splits a variable's list.
#[derive(clap::Args)]
pub struct Options {
    /// Address of the HTTP API; port 0 picks a free port
    #[arg(long, env = "BATON_LISTEN", value_name = "HOST:PORT", default_value = "127.0.0.1:8080")]
    listen: String,

    #[command(flatten)]
    messaging: messaging::Options,

    #[command(flatten)]
    access: access::Options,

    /// PostgreSQL to use instead of the embedded one [env: BATON_DATABASE_URL or DATABASE_URL]
    #[arg(long, value_name = "URL", conflicts_with = "data_dir")]
    database_url: Option<String>,

    /// Folder of the embedded PostgreSQL [env: BATON_DATA_DIR] [default: ./baton-data]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,

    /// File, folder or zip of processes and libraries to deploy at start; repeatable
    /// [env: BATON_DEPLOY, separated by colons]
    #[arg(long, value_name = "PATH")]
    deploy: Vec<PathBuf>,

    /// Deploy each --deploy path again whenever its files change
    #[arg(long, env = "BATON_WATCH", value_parser = clap::builder::FalseyValueParser::new())]
    watch: bool,

    #[command(flatten)]
    connectors: crate::connectors::Options,

    /// TOML file of endpoints, bridges and webhooks
    #[arg(long, env = "BATON_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,

    #[command(flatten)]
    pub telemetry: telemetry::Options,

    #[command(flatten)]
    listener: listener::Options,

    #[command(flatten)]
    runtime_limits: RuntimeLimits,

    #[command(flatten)]
    deployment_limits: DeploymentLimits,

    #[command(flatten)]
    nesting: NestingLimit,
}

impl Options {
    fn database(&self, variable: impl Fn(&str) -> Option<OsString>) -> Database {
        Database::choose(self.database_url.clone(), self.data_dir.clone(), variable)
    }

    fn deployments(&self, variable: impl Fn(&str) -> Option<OsString>) -> Vec<PathBuf> {
        match variable("BATON_DEPLOY") {
            Some(list) if self.deploy.is_empty() => {
                env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect()
            }
            _ => self.deploy.clone(),
        }
    }
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    options.nesting.apply();
    ensure!(!options.watch || !options.deployments(variable).is_empty(), "--watch needs a path to --deploy");
    let (connectors, inbound) = options.connectors.configure(options.config.as_deref())?;
    let mut signals = Signals::catch().context("cannot catch signals")?;
    let listener = options.listener.open(&options.runtime_limits.get())?;
    let http_socket = listener::bind(&options.listen)
        .await
        .with_context(|| format!("cannot listen on {}; choose a free HOST:PORT with --listen", options.listen))?;
    let with_port = |(protocol, socket): (Messaging, _)| (listener.port(protocol.name), protocol, socket);
    let ports = Ports {
        http: (listener.port("http"), http_socket),
        messaging: options.messaging.bind().await?.into_iter().map(with_port).collect(),
    };

    let mut started = Started::default();
    let early = TcpListener::from_std(ports.http.1.try_clone()?)?;
    let starting =
        ports.http.0.clone().serve(early, http::protocol(http::starting_router()), Box::pin(std::future::pending()));
    let outcome = tokio::select! {
        runtime = started.start(&options, connectors) => runtime.map(Some),
        () = starting => Ok(None),
        () = signals.next() => Ok(None),
    };
    let served = match outcome {
        Ok(Some(runtime)) => serve(&options, inbound, listener, ports, runtime, &mut signals).await,
        other => other.map(drop),
    };
    started.stop().await;
    served
}

/// Each protocol's port, with its socket unless it is turned off.
struct Ports {
    http: (Port, std::net::TcpListener),
    messaging: Vec<(Port, Messaging, Option<std::net::TcpListener>)>,
}

/// What has been started so far, and so has to be stopped.
#[derive(Default)]
struct Started {
    postgres: Option<Embedded>,
    runtime: Option<Runtime>,
}

impl Started {
    async fn start(&mut self, options: &Options, connectors: Connectors) -> anyhow::Result<Runtime> {
        let settings = Settings { collector: options.telemetry.collector()?, ..options.runtime_limits.get() };
        let url = match options.database(variable) {
            Database::External(url) => url,
            Database::Embedded(folder) => self.postgres.insert(Embedded::start(&folder).await?).url().to_owned(),
        };
        let runtime = self.runtime.insert(Runtime::start(&url, settings, connectors).await?);
        deploy::at_start(runtime, options.deployments(variable), options.watch, options.deployment_limits.get())
            .await?;
        runtime.start_sources().await?;
        Ok(runtime.clone())
    }

    async fn stop(self) {
        if let Some(runtime) = self.runtime {
            runtime.stop().await;
        }
        if let Some(postgres) = self.postgres {
            postgres.stop().await;
        }
    }
}

/// Serves until a signal, and then until the requests in hand are answered, the grace is over or another signal comes.
async fn serve(
    options: &Options,
    inbound: Inbound,
    listener: Listener,
    Ports { http: (http_port, http_socket), messaging }: Ports,
    runtime: Runtime,
    signals: &mut Signals,
) -> anyhow::Result<()> {
    for (name, webhook) in &inbound.webhooks {
        if let Some(Err(error)) =
            webhook.process().map(|process| runtime.deployments.recent_catalog().versions(process).map(drop))
        {
            tracing::warn!("The webhook {name} answers 404 for now, since {error}");
        }
    }
    let address = http_socket.local_addr()?;
    runtime.insight.advertise(address.to_string());
    listener.report_to(&runtime);
    let max_body_bytes = options.runtime_limits.get().max_body_bytes;
    let limits = http::Options { max_body_bytes, deployment: options.deployment_limits.get() };
    let sockets = messaging.iter().flat_map(|(.., socket)| socket).chain([&http_socket]);
    let addresses = sockets.map(std::net::TcpListener::local_addr).collect::<io::Result<Vec<_>>>()?;
    let auth =
        options.access.auth(&runtime, inbound, &options.database(variable), &addresses, listener.scheme() == "https");
    let draining = || {
        let runtime = runtime.clone();
        Box::pin(async move { runtime.draining().await })
    };
    let stomp = Arc::new(baton_api::stomp::Server::new(runtime.clone(), auth.clone(), max_body_bytes));
    let mut served = JoinSet::new();
    for (port, protocol, socket) in messaging {
        let Some(socket) = socket else { continue };
        let server = protocol.new_server.map(|new| new(runtime.clone(), auth.clone(), max_body_bytes));
        writeln!(io::stdout(), "{} is at {}", protocol.title, socket.local_addr()?).ok();
        served.spawn(port.serve(TcpListener::from_std(socket)?, server.unwrap_or_else(|| stomp.clone()), draining()));
    }

    let routes = http::router(runtime.clone(), listener.clone(), auth, limits, BINDINGS).merge(stomp.routes());
    #[cfg(feature = "console")]
    let routes = baton_console::around(routes);
    let http = tokio::spawn(http_port.serve(TcpListener::from_std(http_socket)?, http::protocol(routes), draining()));
    writeln!(io::stdout(), "Baton is ready at {}://{address}", listener.scheme()).ok();

    signals.next().await;
    tracing::info!("Stopping");
    runtime.drain();
    tokio::select! {
        _ = async { tokio::join!(http, stomp.closed(), tokio::time::timeout(GOODBYE, served.join_all())) } => {}
        _ = tokio::time::timeout(GRACE, signals.next()) => tracing::warn!("Stopping with requests unanswered"),
    }
    Ok(())
}

/// SIGTERM and Ctrl-C. They are caught from the start, so that none ends the process with PostgreSQL still running.
struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    fn catch() -> std::io::Result<Self> {
        Ok(Self { terminate: signal(SignalKind::terminate())?, interrupt: signal(SignalKind::interrupt())? })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::{Cli, Command};

    fn options(flags: &[&str]) -> Options {
        match Cli::parse_from(["baton", "serve"].iter().chain(flags)).command {
            Command::Serve(options) => *options,
            _ => unreachable!(),
        }
    }

    fn set(variables: &[(&str, &str)]) -> impl Fn(&str) -> Option<OsString> {
        |wanted| variables.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.into())
    }

    #[test]
    fn flags_beat_batons_variables_which_beat_database_url() {
        let all = [("BATON_DATABASE_URL", "ours"), ("BATON_DATA_DIR", "folder"), ("DATABASE_URL", "shared")];
        assert_eq!(options(&["--database-url", "flag"]).database(set(&all)), Database::External("flag".into()));
        assert_eq!(options(&["--data-dir", "flag"]).database(set(&all)), Database::Embedded("flag".into()));
        assert_eq!(options(&[]).database(set(&all)), Database::External("ours".into()));
        assert_eq!(options(&[]).database(set(&all[1..])), Database::Embedded("folder".into()));
        assert_eq!(options(&[]).database(set(&all[2..])), Database::External("shared".into()));
        assert_eq!(options(&[]).database(set(&[])), Database::Embedded("./baton-data".into()));
    }

    #[test]
    fn only_the_deploy_variable_is_split_at_colons() {
        let list = [("BATON_DEPLOY", "a:b:")];
        assert_eq!(options(&[]).deployments(set(&list)), [PathBuf::from("a"), PathBuf::from("b")]);
        assert_eq!(options(&["--deploy", "c:d"]).deployments(set(&list)), [PathBuf::from("c:d")]);
    }
}
