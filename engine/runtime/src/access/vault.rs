//! Making, listing and revoking tokens, with or without a running node.

use std::{sync::Arc, time::Duration};

use super::{
    Hash, Names, Role, Token,
    token::{check_name, new_secret},
};
use crate::{
    Error, ErrorKind, Result,
    node::Node,
    store::{self, Transaction, pool::Pool, server::Server},
};

const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Vault {
    pub(super) pool: Pool,
    /// It knows of a change by the time that is reported.
    pub(super) node: Option<Arc<Node>>,
}

impl Vault {
    /// Without a node. It leaves the schema as it is, since nodes of an earlier release may be running on it. `None`
    /// if the database has no schema yet.
    pub async fn open(database_url: &str) -> Result<Option<Self>> {
        let (server, is_set_up) = Self::reach(database_url).await?;
        Ok(is_set_up.then(|| Self::on(&server)))
    }

    /// As [`Self::open`], but it sets a new database up, so that a token can be made before the first start.
    pub async fn open_or_set_up(database_url: &str) -> Result<Self> {
        let (server, is_set_up) = Self::reach(database_url).await?;
        if !is_set_up {
            store::schema::migrate(&server).await?;
        }
        Ok(Self::on(&server))
    }

    async fn reach(database_url: &str) -> Result<(Arc<Server>, bool)> {
        let server = Server::new(database_url, TRANSACTION_TIMEOUT)?;
        let mut db = server.find().await?;
        tokio::spawn(store::schema::keep_watch(Arc::downgrade(&server)));
        let is_set_up = store::schema::exists(&mut db).await;
        db.close().await;
        Ok((server, is_set_up?))
    }

    fn on(server: &Arc<Server>) -> Self {
        Self { pool: Pool::new(server, 1), node: None }
    }

    pub async fn close(self) {
        if self.node.is_none() {
            self.pool.close().await;
        }
    }

    /// Also gives the secret, which nothing can show again.
    pub async fn create(&self, name: &str, role: Role, names: Names) -> Result<(Token, String)> {
        check_name(name)?;
        let (secret, mut db) = (new_secret()?, self.begin().await?);
        let token = store::tokens::add(&mut db, Hash::of(&secret), name, role, &names).await?.ok_or_else(|| {
            ErrorKind::Conflict.because(format!("there is a token named {name:?}; revoke it, or choose another name"))
        })?;
        self.commit(db).await.map(|()| (token, secret))
    }

    /// By name and then by age, revoked ones included.
    pub async fn list(&self) -> Result<Vec<Token>> {
        self.check_database()?;
        let tokens = store::tokens::list(&mut *self.pool.acquire().await?).await?;
        Ok(tokens.into_iter().map(|(_, token)| token).collect())
    }

    pub async fn revoke(&self, name: &str) -> Result<()> {
        check_name(name)?;
        let mut db = self.begin().await?;
        if !store::tokens::revoke(&mut db, name).await? {
            return Err(ErrorKind::NotFound.because(format!("there is no token named {name:?}, or it is revoked")));
        }
        self.commit(db).await
    }

    fn check_database(&self) -> Result<()> {
        self.node.as_ref().map_or(Ok(()), |node| node.check_database())
    }

    pub(super) async fn begin(&self) -> Result<Transaction> {
        self.check_database()?;
        let mut db = self.pool.begin_with("begin").await?;
        store::tokens::announce_change(&mut db).await?;
        Ok(db)
    }

    pub(super) async fn commit(&self, mut db: Transaction) -> Result<()> {
        crate::idempotency::attempt::record(&mut db).await?;
        db.commit().await.map_err(|error| match error.kind {
            ErrorKind::Interrupted => Error::in_doubt("the connection to PostgreSQL was lost while committing"),
            _ => error,
        })?;
        if let Some(node) = &self.node {
            // The change is made, so a failure to look must not read as a refusal.
            node.keyring.refresh(node).await.ok();
        }
        Ok(())
    }
}
