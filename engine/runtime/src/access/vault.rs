//! Making, listing and revoking tokens, with or without a running node.

use std::{sync::Arc, time::Duration};

use sqlx::PgPool;

use super::{
    Hash, Names, Role, Token,
    token::{check_name, new_secret},
};
use crate::{
    ErrorKind, Result,
    node::Node,
    store::{self, Transaction},
};

const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Vault {
    pub(super) pool: PgPool,
    /// It knows of a change by the time that is reported.
    pub(super) node: Option<Arc<Node>>,
}

impl Vault {
    /// Without a node. It brings the schema up to date, so that a token can be made before the first start.
    pub async fn open(database_url: &str) -> Result<Self> {
        let options = store::database::options(database_url)?;
        store::database::migrate(&options).await?;
        Ok(Self { pool: store::database::pool(&options, 1, TRANSACTION_TIMEOUT), node: None })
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
        let mut db = Box::pin(self.pool.begin()).await?;
        store::tokens::announce_change(&mut db).await?;
        Ok(db)
    }

    pub(super) async fn commit(&self, mut db: Transaction) -> Result<()> {
        crate::idempotency::attempt::record(&mut db).await?;
        db.commit().await?;
        if let Some(node) = &self.node {
            // The change is made, so a failure to look must not read as a refusal.
            node.keyring.refresh(node).await.ok();
        }
        Ok(())
    }
}
