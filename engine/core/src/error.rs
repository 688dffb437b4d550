//! Why the runtime did not do what it was asked.

/// The text is for the caller: it names the thing, the cause and the way out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{detail}")]
pub struct Error {
    pub kind: ErrorKind,
    pub detail: String,
}

/// Except after [`ErrorKind::InDoubt`], nothing was stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    NotFound,
    /// The operation cannot be called with `GET`.
    WrongMethod,
    /// The request does not fit the present state of an instance or a key.
    Conflict,
    /// What the request would change is not as its sender last saw it.
    Stale,
    /// The request could never succeed.
    Invalid,
    /// A queue, or the server, has as many messages as it may hold.
    Full,
    /// The database cannot be reached, too many requests are waiting, or the node is stopping.
    Unavailable,
    /// The database was lost in the middle of the work, and its outcome could not be learned.
    InDoubt,
    /// The transaction was cut short, and is worth repeating at once.
    Interrupted,
    Internal,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl ErrorKind {
    pub fn because(self, detail: impl Into<String>) -> Error {
        Error { kind: self, detail: detail.into() }
    }

    pub fn http_status(self) -> u16 {
        match self {
            Self::NotFound => 404,
            Self::WrongMethod => 405,
            Self::Conflict => 409,
            Self::Stale => 412,
            Self::Invalid => 422,
            Self::Full => 429,
            Self::Internal => 500,
            Self::Unavailable | Self::InDoubt | Self::Interrupted => 503,
        }
    }
}

impl Error {
    pub fn corrupt(what: &str, cause: impl std::fmt::Display) -> Self {
        ErrorKind::Internal.because(format!("a stored {what} cannot be read: {cause}"))
    }

    pub fn in_doubt(cause: &str) -> Self {
        ErrorKind::InDoubt.because(format!(
            "{cause}, so the request may or may not have taken effect; it is safe to repeat if it has an Idempotency-Key"
        ))
    }

    /// For a background task, which tries again. The heartbeat has already reported an outage.
    pub fn log(&self, failure: &str) {
        match self.kind {
            ErrorKind::Internal => tracing::error!("{failure}: {self}"),
            _ => tracing::debug!("{failure}: {self}"),
        }
    }

    pub fn from_panic(panic: &(dyn std::any::Any + Send)) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
        ErrorKind::Internal.because(format!("Baton met a bug of its own: {}", text.unwrap_or("unknown panic")))
    }

    /// It says nothing about the work, which may succeed when it is tried again.
    pub fn is_transient(&self) -> bool {
        matches!(self.kind, ErrorKind::Unavailable | ErrorKind::InDoubt | ErrorKind::Interrupted)
    }
}

#[cfg(feature = "sqlx")]
impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        use sqlx::Error::{Database, Io, PoolTimedOut, Protocol, Tls};
        let kind = match &error {
            Io(_) | Tls(_) | Protocol(_) | PoolTimedOut => ErrorKind::Interrupted,
            Database(refusal) => kind_of_sqlstate(&refusal.code().unwrap_or_default()),
            _ => ErrorKind::Internal,
        };
        kind.because(format!("PostgreSQL failed: {error}"))
    }
}

/// Only what a particular input could have caused is `Internal`, because that gets the input set aside.
#[cfg(feature = "sqlx")]
fn kind_of_sqlstate(code: &str) -> ErrorKind {
    match code.get(..2) {
        // Connection lost, session replaced by a pooler, deadlock, shutdown or cancellation.
        Some("08" | "26" | "40" | "57") => ErrorKind::Interrupted,
        // Idle for too long in a transaction; a server that has become read-only. The next connection may do better.
        _ if matches!(code, "25P03" | "25006") => ErrorKind::Interrupted,
        // A right that has been revoked; a table or a column that is missing, as during a restore or an upgrade.
        _ if matches!(code, "42501" | "42P01" | "42703") => ErrorKind::Unavailable,
        // A refused login, a missing database, a full disk, a lock timeout, an I/O error.
        Some("25" | "28" | "3D" | "53" | "55" | "58") => ErrorKind::Unavailable,
        _ => ErrorKind::Internal,
    }
}
