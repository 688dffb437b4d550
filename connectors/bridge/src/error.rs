//! Why an attempt at a route ended.

#[derive(Debug, thiserror::Error)]
pub enum RouteError {
    /// The peer refused something or hung up, which a message may have caused.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Outage(String),
}

impl From<baton_core::Error> for RouteError {
    fn from(error: baton_core::Error) -> Self {
        Self::Outage(error.detail)
    }
}

pub type Result<T, E = RouteError> = std::result::Result<T, E>;

pub fn outage(cause: impl ToString) -> RouteError {
    RouteError::Outage(cause.to_string())
}

pub fn hung_up() -> RouteError {
    RouteError::Refused("the peer closed the connection".into())
}
