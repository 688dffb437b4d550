//! The connection on which a node hears the others' notifications. Silence is usual on it, so it is tested now and then.

use std::time::Duration;

use baton_core::{Error, ErrorKind, Result};
use sqlx::{
    Executor,
    postgres::{PgListener, PgPoolOptions},
};
use tokio::time::timeout;

use crate::server::{HostRoute, KEEPALIVE, Server};

const TEST_EVERY: Duration = Duration::from_secs(5);
/// A standby refuses it, and repeating it changes nothing, so it also serves as the test.
const LISTEN: &str = "listen baton";

pub struct Listener<'s> {
    server: &'s Server,
    route: HostRoute,
    driver: PgListener,
}

impl<'s> Listener<'s> {
    pub async fn open(server: &'s Server) -> Result<Self> {
        let route = server.route()?;
        let connecting = async {
            let pool = PgPoolOptions::new().max_connections(1).connect_lazy_with(server.options(&route).await?);
            PgListener::connect_with(&pool).await
        };
        let mut driver = timeout(server.watchdog.patience, Box::pin(connecting)).await.map_err(|_| lost())??;
        driver.eager_reconnect(false);
        let mut listener = Self { server, route, driver };
        listener.run(KEEPALIVE).await?;
        listener.run(LISTEN).await?;
        Ok(listener)
    }

    /// The payload of the next notification. After an error the listener is of no more use.
    pub async fn next(&mut self) -> Result<String> {
        loop {
            match timeout(TEST_EVERY, self.driver.try_recv()).await {
                Ok(heard) => return Ok(heard?.ok_or_else(lost)?.payload().to_owned()),
                Err(_) if self.server.route()? == self.route => self.run(LISTEN).await?,
                Err(_) => return Err(lost()),
            }
        }
    }

    async fn run(&mut self, statement: &'static str) -> Result<()> {
        timeout(self.server.watchdog.patience, self.driver.execute(statement)).await.map_err(|_| lost())??;
        Ok(())
    }
}

fn lost() -> Error {
    ErrorKind::Interrupted.because("the connection that listens for notifications is lost")
}
