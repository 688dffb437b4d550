//! Handling a request that has an idempotency key: giving an earlier answer, or making an attempt and keeping its answer.
//!
//! A key is recorded by the transaction that carries its request out. For a message, that is the turn, which batches the
//! keys of all its inputs. Any other request runs as an [`Attempt`], which each transaction records as it commits,
//! whatever the request does. Work that takes many transactions also records how far it has got.

use std::{sync::Arc, time::Duration};

use baton_core::{
    ErrorKind, Fingerprint, Hasher, KeyId, Result,
    idempotency::{reused, unquoted},
};
use baton_store::{
    self as store,
    requests::{Kept, RequestRow},
};
use ring::{
    aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    hkdf::{HKDF_SHA256, Salt},
    rand::{self, SystemRandom},
};
use tokio::time::Instant;
use uuid::Uuid;

use crate::node::{Attempt, Database, Definitions, SILENCE, Shutdown};

pub use crate::node::{aside, is_under_way};

const POLL: Duration = Duration::from_millis(100);

pub struct KeyedRequest {
    key: KeyId,
    fingerprint: Fingerprint,
    /// Made from the caller's secret, which the database does not have.
    cipher: Option<LessSafeKey>,
}

/// How an attempt ended. An answer is in whatever form the protocol likes.
pub enum Ending {
    Answered(Vec<u8>),
    /// The answer holds a secret.
    Confided(Vec<u8>),
    /// It has changed nothing, so the key is still unused.
    Refused,
    /// It may have changed something.
    Failed,
}

pub enum Outcome<T> {
    Handled(T),
    Repeated(Vec<u8>),
    /// An earlier try has taken effect, and has yet to answer.
    UnderWay,
}

impl KeyedRequest {
    /// The same `key` in another `place` is another key. `secret` is what the caller showed to say who it is.
    pub fn new<'a>(key: &str, place: &[&str], content: impl Iterator<Item = &'a [u8]>, secret: Option<&str>) -> Self {
        let key = KeyId::idempotency(place.iter().copied(), unquoted(key).as_deref().unwrap_or(key));
        let mut hasher = Hasher::default();
        content.for_each(|part| hasher.add(part));
        let cipher = secret.and_then(|secret| {
            let material = Salt::new(HKDF_SHA256, key.0.as_bytes()).extract(secret.as_bytes());
            material.expand(&[], &CHACHA20_POLY1305).ok().map(UnboundKey::from).map(LessSafeKey::new)
        });
        Self { key, fingerprint: hasher.finish(), cipher }
    }

    fn encrypt(&self, mut answer: Vec<u8>) -> Option<Kept> {
        let nonce = rand::generate::<[u8; NONCE_LEN]>(&SystemRandom::new()).ok()?.expose();
        let cipher = self.cipher.as_ref()?;
        cipher.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut answer).ok()?;
        Some(Kept::Encrypted { nonce, answer: answer.into() })
    }

    fn open(&self, kept: Kept) -> Option<Vec<u8>> {
        match kept {
            Kept::Plain(answer) => Some(answer.into()),
            Kept::Encrypted { nonce, answer } => {
                let (nonce, mut answer) = (Nonce::assume_unique_for_key(nonce), Vec::from(answer));
                Some(self.cipher.as_ref()?.open_in_place(nonce, Aad::empty(), &mut answer).ok()?.to_vec())
            }
            Kept::Nothing => None,
        }
    }
}

pub struct Idempotency {
    pub(crate) node_id: Uuid,
    pub(crate) database: Arc<Database>,
    pub(crate) definitions: Arc<Definitions>,
    pub(crate) shutdown: Shutdown,
}

impl Idempotency {
    /// Runs `handle` unless a request with this key has taken effect. Do not drop it halfway, or repeats will wait for
    /// an answer that never comes.
    pub async fn once<T>(
        self: &Arc<Self>,
        request: KeyedRequest,
        handle: impl Future<Output = (T, Ending)>,
    ) -> Result<Outcome<T>> {
        if let Some(outcome) = self.earlier(&request).await? {
            return Ok(outcome);
        }
        let expires_at = self.database.look().await?.1.now.plus(self.definitions.config().keep_results);
        let attempt = Attempt::new(self.node_id, request.key, request.fingerprint, expires_at);
        let (response, ending) = attempt.clone().run(handle).await;
        let conclusion = match ending {
            Ending::Answered(answer) => Conclusion::Keep(Kept::Plain(answer.into())),
            Ending::Confided(answer) => Conclusion::Keep(request.encrypt(answer).unwrap_or(Kept::Nothing)),
            Ending::Refused => Conclusion::Forget,
            Ending::Failed => Conclusion::GiveUp,
        };
        match self.conclude(&attempt, &conclusion).await {
            Ok(true) => {}
            Ok(false) => return Ok(self.earlier(&request).await?.unwrap_or(Outcome::Handled(response))),
            Err(_) => drop(tokio::spawn(self.clone().conclude_later(attempt, conclusion))),
        }
        Ok(Outcome::Handled(response))
    }

    /// `None` if there is something left to do. It waits long enough to see a node that has died taken over.
    async fn earlier<T>(&self, request: &KeyedRequest) -> Result<Option<Outcome<T>>> {
        let deadline = Instant::now() + 2 * SILENCE;
        loop {
            let mut db = self.database.connection().await?;
            let kept = match store::requests::read(&mut db, request.key).await? {
                Some(row) if row.fingerprint != request.fingerprint.0 => return Err(reused()),
                Some(RequestRow { result: Some(kept), .. }) => Some(kept),
                None | Some(RequestRow { progress: Some(_), .. }) => return Ok(None),
                Some(_) => store::requests::is_orphaned(&mut db, request.key).await?.then_some(Kept::Nothing),
            };
            drop(db);
            if let Some(kept) = kept {
                // The row may be of a commit that a synchronous standby lacks. It has that once it confirms a later one.
                self.database.begin_unlocked().await?.commit().await?;
                let cause = "the first request with this Idempotency-Key took effect, but its answer was lost or cannot be \
                         shown again; nothing was done twice, so look up the result";
                let answer = request.open(kept).ok_or_else(|| ErrorKind::Conflict.because(cause))?;
                return Ok(Some(Outcome::Repeated(answer)));
            }
            if Instant::now() >= deadline || !self.shutdown.pause(POLL).await {
                return Ok(Some(Outcome::UnderWay));
            }
        }
    }

    /// False if the key belongs to another try.
    async fn conclude(&self, attempt: &Attempt, conclusion: &Conclusion) -> Result<bool> {
        let mut work = self.database.begin_unlocked().await?;
        match (attempt.lock(&mut work.db).await?, conclusion) {
            (Some(row), _) if !attempt.shares(&row) => return Ok(false),
            (row, Conclusion::Keep(kept)) => {
                let row = row.unwrap_or_else(|| attempt.row());
                attempt.save(&mut work.db, &RequestRow { result: Some(kept.clone()), ..row }).await?;
            }
            (None | Some(RequestRow { progress: Some(_), .. }), _) => return Ok(true),
            (Some(_), Conclusion::Forget) => attempt.forget(&mut work.db).await?,
            (Some(row), Conclusion::GiveUp) => {
                attempt.save(&mut work.db, &RequestRow { result: Some(Kept::Nothing), ..row }).await?;
            }
        }
        work.commit().await.map(|()| true)
    }

    /// Through an outage of the database.
    async fn conclude_later(self: Arc<Self>, attempt: Arc<Attempt>, conclusion: Conclusion) {
        while self.shutdown.pause(5 * POLL).await {
            match self.conclude(&attempt, &conclusion).await {
                Ok(_) => return,
                Err(error) if error.kind == ErrorKind::Internal => return error.log("Cannot keep a request's answer"),
                Err(_) => {}
            }
        }
    }
}

enum Conclusion {
    Keep(Kept),
    Forget,
    /// If the attempt took effect, no answer will come.
    GiveUp,
}
