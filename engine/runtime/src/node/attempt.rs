//! One try at a request that has a key. It belongs to the task that handles the request, so whatever that task commits
//! records the key too, and no handler has to know of it. Of two tries that run at once, only one can commit.

use std::sync::{Arc, Mutex};

use baton_core::{ErrorKind, Fingerprint, KeyId, Result, idempotency::reused, locked};
use baton_model::Timestamp;
use baton_store::{
    self as store, Connection,
    requests::{Progress, RequestRow},
};
use uuid::Uuid;

tokio::task_local! {
    static CURRENT: Option<Arc<Attempt>>;
}

pub struct Attempt {
    id: Uuid,
    node: Uuid,
    key: KeyId,
    fingerprint: Fingerprint,
    expires_at: Timestamp,
    /// What its next commit records.
    progress: Mutex<Option<Progress>>,
}

impl Attempt {
    pub(crate) fn new(node: Uuid, key: KeyId, fingerprint: Fingerprint, expires_at: Timestamp) -> Arc<Self> {
        Arc::new(Self { id: Uuid::new_v4(), node, key, fingerprint, expires_at, progress: Mutex::default() })
    }

    pub(crate) async fn run<T>(self: Arc<Self>, work: impl Future<Output = T>) -> T {
        CURRENT.scope(Some(self), work).await
    }

    /// Waits for the key's lock, and so for any commit under the key that is still under way.
    pub(crate) async fn lock(&self, db: &mut Connection) -> Result<Option<RequestRow>> {
        store::locks::lock(db, &[self.key]).await?;
        store::requests::read(db, self.key).await
    }

    /// Whether it may write over the row: that is its own, or of the same work, which any try may go on with.
    pub(crate) fn shares(&self, row: &RequestRow) -> bool {
        row.attempt == self.id || (row.progress.is_some() && row.fingerprint == self.fingerprint.0)
    }

    pub(crate) fn row(&self) -> RequestRow {
        let progress = *locked(&self.progress);
        RequestRow { fingerprint: self.fingerprint.0, attempt: self.id, node: self.node, progress, result: None }
    }

    pub(crate) async fn save(&self, db: &mut Connection, row: &RequestRow) -> Result<()> {
        store::requests::save(db, self.key, row, self.expires_at).await
    }

    pub(crate) async fn forget(&self, db: &mut Connection) -> Result<()> {
        store::requests::remove(db, self.key).await
    }

    /// Like [`Self::lock`], and fails if another try has got there first.
    async fn claim(&self, db: &mut Connection) -> Result<Option<RequestRow>> {
        match self.lock(db).await? {
            Some(row) if row.fingerprint != self.fingerprint.0 => Err(reused()),
            Some(row) if !self.shares(&row) => {
                Err(ErrorKind::Conflict.because("another request with this Idempotency-Key has just taken effect"))
            }
            row => Ok(row),
        }
    }

    async fn record(&self, db: &mut Connection) -> Result<()> {
        let result = self.claim(db).await?.and_then(|row| row.result);
        self.save(db, &RequestRow { result, ..self.row() }).await
    }
}

fn current() -> Option<Arc<Attempt>> {
    CURRENT.try_with(Clone::clone).ok().flatten()
}

/// Whether this task is handling a request that has a key.
pub fn is_under_way() -> bool {
    current().is_some()
}

/// Runs a step that commits and yet does not carry the request out, such as a dry run.
pub async fn aside<T>(step: impl Future<Output = T>) -> T {
    CURRENT.scope(None, step).await
}

/// The last thing that a transaction does before it commits. Outside an attempt it does nothing.
pub async fn record(db: &mut Connection) -> Result<()> {
    match current() {
        Some(attempt) => Box::pin(attempt.record(db)).await,
        None => Ok(()),
    }
}

/// How far earlier tries have got. No other can get further until this transaction ends.
pub async fn progress(db: &mut Connection) -> Result<Option<Progress>> {
    let Some(attempt) = current() else { return Ok(None) };
    Ok(attempt.claim(db).await?.and_then(|row| row.progress))
}

/// Has the next commit record it.
pub fn advance(progress: Progress) {
    if let Some(attempt) = current() {
        *locked(&attempt.progress) = Some(progress);
    }
}
