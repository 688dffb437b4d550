//! Why a delivery is rejected, a link detached or a connection closed.

use baton_amqp_codec::{Condition, Error};
use baton_runtime::ErrorKind;

use super::command::Receipt;
use crate::{auth::Unidentified, broker};

pub type Result<T, E = Refusal> = std::result::Result<T, E>;

pub struct Refusal {
    pub error: Error,
    /// Of the command that is to blame.
    pub receipt: Option<Box<Receipt>>,
}

impl Refusal {
    /// Whether the client had better connect again, perhaps to another node.
    pub fn ends_connection(&self) -> bool {
        self.error.condition == Condition::Forced
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { error, receipt: None }
    }
}

impl From<std::io::Error> for Refusal {
    fn from(error: std::io::Error) -> Self {
        broker::Error::from(error).into()
    }
}

impl From<broker::Error> for Refusal {
    fn from(error: broker::Error) -> Self {
        use broker::Error::*;
        let condition = match &error {
            Stopping | Unidentified(self::Unidentified::Unchecked(_)) => Condition::Forced,
            Unidentified(_) | Denied(_) | Revoked(_) => Condition::Unauthorized,
            Invalid(_) => Condition::NotAllowed,
            Missing(_) => Condition::NotFound,
            InUse(_) => Condition::Locked,
            // The client has been silent for too long, or has gone.
            Io(_) => Condition::LimitExceeded,
            Runtime(error) => match error.kind {
                ErrorKind::NotFound => Condition::NotFound,
                ErrorKind::Invalid | ErrorKind::WrongMethod => Condition::InvalidField,
                ErrorKind::Stale => Condition::Locked,
                // The connection has lost its leases.
                ErrorKind::Conflict => Condition::Forced,
                ErrorKind::Full => Condition::LimitExceeded,
                ErrorKind::Unavailable | ErrorKind::InDoubt | ErrorKind::Interrupted => Condition::Forced,
                ErrorKind::Internal => Condition::Internal,
            },
        };
        condition.because(error.to_string()).into()
    }
}
