//! Finding the primary among a URL's hosts, and opening connections to it.
//!
//! Only [`Server::find`] chooses a host, so all of a node's connections lead to one. A connection is handed out only
//! if its server takes writes, and nothing is set on it before it is known to have a session of its own.

use std::{
    io,
    net::{IpAddr, SocketAddr},
    sync::{Arc, Mutex},
    time::Duration,
};

use baton_core::{Error, ErrorKind, Result, locked};
use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection as _, Executor, FromRow, PgConnection, Row,
    postgres::{PgConnectOptions, PgSslMode},
};
use tokio::{net::lookup_host, time::timeout};

use crate::{
    Connection,
    connection::Backend,
    tunnel,
    url::{DatabaseUrl, Host, Tls},
    watchdog::Watchdog,
};

/// How long a host or an address has to itself before the next is tried as well.
const HEAD_START: Duration = Duration::from_millis(500);
/// The probes also keep a firewall from forgetting an idle connection.
pub const KEEPALIVE: &str =
    "set tcp_keepalives_idle = 10; set tcp_keepalives_interval = 5; set tcp_keepalives_count = 3";
const LEAST_LOCK_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Server {
    url: DatabaseUrl,
    turn_timeout: Duration,
    /// By which the primary was last found.
    route: Mutex<Option<HostRoute>>,
    pub watchdog: Watchdog,
}

#[derive(Clone, PartialEq)]
pub struct HostRoute {
    host: Host,
    /// A Unix socket has none.
    address: Option<IpAddr>,
    tls: Tls,
}

type Attempt<'a> = BoxFuture<'a, Result<(PgConnection, HostRoute), String>>;

impl Server {
    pub fn new(url: &str, turn_timeout: Duration) -> Result<Arc<Self>> {
        let (url, watchdog) = (DatabaseUrl::parse(url)?, Watchdog::new(turn_timeout));
        Ok(Arc::new(Self { url, turn_timeout, route: Mutex::default(), watchdog }))
    }

    /// Connects to whichever host is the primary, and gives up all connections to other servers.
    pub async fn find(&self) -> Result<Connection> {
        let last = locked(&self.route).clone().map(|route| route.host);
        let mut hosts = Vec::from_iter(&self.url.hosts);
        hosts.sort_by_key(|host| Some(*host) != last.as_ref());
        let attempts = Vec::from_iter(hosts.into_iter().map(|host| self.reach_host(host)));
        let (mut driver, route) = first_success(attempts).await.map_err(unreachable)?;
        let finish = async {
            if self.is_shared(&mut driver, &route).await? {
                return Err(unreachable(format!(
                    "at {}: a connection pooler in transaction or statement mode stands before it, and Baton needs \
                     sessions of its own; connect to PostgreSQL directly, or set pool_mode = session",
                    route.host
                )));
            }
            self.set_up(driver).await
        };
        let db = self.in_time(&route.host, Box::pin(finish)).await.map_err(unreachable)??;
        *locked(&self.route) = Some(route);
        let current = db.state.backend.server_started;
        self.watchdog.give_up("another server has taken its place", |backend| backend.server_started != current);
        Ok(db)
    }

    /// To the host that was last found. Its name is looked up again.
    pub async fn connect(&self) -> Result<Connection> {
        let host = self.route()?.host;
        let (driver, _) = self.reach_host(&host).await.map_err(unreachable)?;
        self.in_time(&host, self.set_up(driver)).await.map_err(unreachable)?
    }

    pub fn route(&self) -> Result<HostRoute> {
        locked(&self.route).clone().ok_or_else(|| ErrorKind::Unavailable.because("PostgreSQL has not been found yet"))
    }

    /// They are good for one connection.
    pub async fn options(&self, route: &HostRoute) -> Result<PgConnectOptions, sqlx::Error> {
        let options = self.url.login(&route.host)?;
        let Some(address) = route.address else { return Ok(options.ssl_mode(PgSslMode::Disable)) };
        let identity = self.url.identity.as_ref();
        let mode = match &route.tls {
            Tls::Off => PgSslMode::Disable,
            Tls::IfOffered => PgSslMode::Prefer,
            Tls::Unverified => PgSslMode::Require,
            Tls::MachineRoots => PgSslMode::VerifyFull,
            Tls::OwnRoots { file, checks_name } => {
                let config = tunnel::config(file, *checks_name, identity)?;
                let folder = tunnel::open(&route.host.name, SocketAddr::new(address, route.host.port), config).await?;
                return Ok(options.socket(folder).ssl_mode(PgSslMode::Disable));
            }
        };
        // With no roots of its own, or the driver would take `PGSSLROOTCERT=system` for a file.
        let options = options.hostaddr(address).ssl_mode(mode).ssl_root_cert_from_pem(Vec::new());
        Ok(match identity {
            Some((certificate, key)) => options.ssl_client_cert(certificate).ssl_client_key(key),
            None => options,
        })
    }

    fn open<'a>(&'a self, route: &'a HostRoute) -> BoxFuture<'a, Result<PgConnection, sqlx::Error>> {
        Box::pin(async move { self.options(route).await?.connect().await })
    }

    async fn in_time<T>(&self, host: &Host, step: impl Future<Output = T>) -> Result<T, String> {
        let limit = self.url.connect_timeout;
        timeout(limit, step).await.map_err(|_| format!("at {host}: no answer came in {limit:?}"))
    }

    fn reach_host<'a>(&'a self, host: &'a Host) -> Attempt<'a> {
        let reach = async move {
            let addresses: Vec<Option<IpAddr>> = if host.is_socket() || host.address.is_some() {
                vec![host.address]
            } else {
                let found = lookup_host((host.name.clone(), host.port)).await;
                found.map_err(|error| format!("at {host}: {error}"))?.map(|found| Some(found.ip())).collect()
            };
            let mut attempts = Vec::new();
            for address in addresses {
                attempts.push(self.reach(host, address).boxed());
            }
            first_success(attempts).await
        };
        Box::pin(async move { self.in_time(host, reach).await? })
    }

    async fn reach(&self, host: &Host, address: Option<IpAddr>) -> Result<(PgConnection, HostRoute), String> {
        let mut causes = Vec::new();
        for tls in self.url.protections(address) {
            let route = HostRoute { host: host.clone(), address, tls };
            let error = match self.open(&route).await {
                Ok(mut driver) => match unfitness(&mut driver).await {
                    Ok(None) => return Ok((driver, route)),
                    Ok(Some(cause)) => {
                        driver.close().await.ok();
                        return Err(format!("at {host}: {cause}"));
                    }
                    Err(error) => error,
                },
                Err(error) => error,
            };
            causes.push(error.to_string());
            if is_about_tls(&error) && self.url.verifies_unasked(address) {
                causes.push(
                    "a database beyond loopback is verified unless its URL has an sslmode; name its authority with \
                     sslrootcert, or add sslmode=disable if the network is trusted"
                        .to_owned(),
                );
            }
            // Otherwise `allow` and `prefer` would fare no better the other way.
            if !is_about_tls(&error) && error.as_database_error().and_then(|it| it.code()).as_deref() != Some("28000") {
                break;
            }
        }
        causes.dedup();
        Err(format!("at {host}: {}", causes.join("; ")))
    }

    /// Whether a pooler hands the server's processes from client to client. One that reuses the latest gives two
    /// clients the same process, and one that takes turns gives one client two.
    async fn is_shared(&self, first: &mut PgConnection, route: &HostRoute) -> Result<bool> {
        // A server that has no room for a second connection must not keep the heartbeat out.
        let mut second = self.open(route).await.ok();
        let own = backend_pid(first).await?;
        let mut is_shared = false;
        for _ in 0..3 {
            is_shared |= backend_pid(first).await? != own;
            if let Some(second) = &mut second {
                is_shared |= backend_pid(second).await? == own;
            }
        }
        if let Some(second) = second {
            second.close().await.ok();
        }
        Ok(is_shared)
    }

    async fn set_up(&self, mut driver: PgConnection) -> Result<Connection> {
        let row = driver.fetch_one(AssertSqlSafe(session_settings(self.turn_timeout))).await?;
        let db = Connection::new(driver, Backend::from_row(&row)?);
        self.watchdog.add(&db);
        Ok(db)
    }
}

fn unreachable(causes: String) -> Error {
    ErrorKind::Unavailable.because(format!("cannot connect to PostgreSQL {causes}"))
}

/// Begins each attempt when the one before has failed or has had its head start, so that a dead host costs little.
async fn first_success(attempts: Vec<Attempt<'_>>) -> Result<(PgConnection, HostRoute), String> {
    let (mut waiting, mut running, mut causes) = (attempts.into_iter(), FuturesUnordered::new(), Vec::new());
    loop {
        running.extend(waiting.next());
        match timeout(HEAD_START, running.next()).await {
            Ok(Some(Ok(reached))) => return Ok(reached),
            Ok(Some(Err(cause))) if !causes.contains(&cause) => causes.push(cause),
            Ok(None) => return Err(causes.join("; ")),
            Ok(Some(Err(_))) | Err(_) => {}
        }
    }
}

fn is_about_tls(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Io(error) => error.kind() == io::ErrorKind::InvalidData,
        other => matches!(other, sqlx::Error::Tls(_)),
    }
}

/// Like [`backend_pid`] it prepares no statement, which would stay behind in a pooler's session.
async fn unfitness(driver: &mut PgConnection) -> Result<Option<String>, sqlx::Error> {
    let query = "select current_setting('transaction_read_only') = 'on', current_setting('server_encoding')";
    let (is_read_only, encoding) = <(bool, String)>::from_row(&driver.fetch_one(query).await?)?;
    Ok(match &*encoding {
        _ if is_read_only => Some("it is a standby, or read-only, and Baton needs the primary".to_owned()),
        "UTF8" => None,
        _ => Some(format!(
            "the database has the encoding {encoding}, and Baton needs UTF8; make one with \
             `create database NAME encoding 'UTF8' template template0`"
        )),
    })
}

async fn backend_pid(driver: &mut PgConnection) -> Result<i32, sqlx::Error> {
    driver.fetch_one("select pg_backend_pid()").await?.try_get(0)
}

fn session_settings(turn_timeout: Duration) -> String {
    // Plans are made once, perhaps while the tables are empty, so they are pinned to index look-ups.
    // A node that freezes while it is sent a large result is not idle, so only the TCP timeout frees its locks.
    // `synchronous_commit` is set even to what it is, or a reload of the server's configuration could weaken it.
    format!(
        "set search_path = baton;
         set default_transaction_isolation = 'read committed';
         set client_min_messages = warning;
         set idle_in_transaction_session_timeout = {0};
         set tcp_user_timeout = {0};
         {KEEPALIVE};
         set lock_timeout = {1};
         set plan_cache_mode = force_generic_plan;
         set enable_seqscan = off;
         set enable_bitmapscan = off;
         set enable_hashjoin = off;
         set enable_mergejoin = off;
         set enable_sort = off;
         set jit = off;
         select pg_backend_pid() as pid, pg_postmaster_start_time() as server_started,
                (select backend_start from pg_stat_get_activity(pg_backend_pid())) as started,
                set_config('synchronous_commit',
                           case current_setting('synchronous_commit') when 'remote_apply' then 'remote_apply' else 'on' end,
                           false)",
        turn_timeout.as_millis(),
        (3 * turn_timeout).max(LEAST_LOCK_TIMEOUT).as_millis().min(i32::MAX as u128)
    )
}
