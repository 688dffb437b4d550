//! Why a command is refused, as the Java exception that the client's program gets.

use baton_openwire_codec::{
    Command,
    command::{ConnectionError, Exception, ExceptionResponse},
};
use baton_runtime::ErrorKind;

use crate::{auth::Unidentified, broker::Error};

pub type Result<T, E = Refusal> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    General,
    /// The client gives up only on this class, and otherwise a failover client would try for ever.
    Login,
    Security,
    ClientId,
    Destination,
    Selector,
    Format,
    Resources,
    RolledBack,
    Xa,
    /// The client has broken the protocol, and its connection ends.
    Protocol,
    /// The connection ends, and another may well succeed.
    Passing,
}

impl Class {
    fn java_name(self) -> &'static str {
        match self {
            Self::General | Self::Protocol | Self::Passing => "javax.jms.JMSException",
            Self::Login => "java.lang.SecurityException",
            Self::Security => "javax.jms.JMSSecurityException",
            Self::ClientId => "javax.jms.InvalidClientIDException",
            Self::Destination => "javax.jms.InvalidDestinationException",
            Self::Selector => "javax.jms.InvalidSelectorException",
            Self::Format => "javax.jms.MessageFormatException",
            Self::Resources => "javax.jms.ResourceAllocationException",
            Self::RolledBack => "javax.jms.TransactionRolledBackException",
            Self::Xa => "javax.transaction.xa.XAException",
        }
    }

    pub fn because(self, cause: impl Into<String>) -> Refusal {
        Refusal { class: self, cause: cause.into(), receipt: None }
    }
}

/// What a frame is answered by.
#[derive(Clone, Copy, Debug)]
pub struct Receipt {
    pub id: i32,
    pub wants_response: bool,
    pub is_send: bool,
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub class: Class,
    pub cause: String,
    /// Of the frame that is to blame.
    pub receipt: Option<Receipt>,
}

impl Refusal {
    pub fn unsupported(what: &str, instead: &str) -> Self {
        Class::General.because(format!("{what} is not supported; {instead}"))
    }

    pub fn ends_connection(&self) -> bool {
        matches!(self.class, Class::Login | Class::Protocol | Class::Passing)
    }

    /// For the program that waits for the frame, if one does.
    pub fn response(&self) -> Option<Command> {
        let request = self.receipt.filter(|receipt| receipt.wants_response)?.id;
        Some(ExceptionResponse { request, exception: Some(self.exception()) }.into())
    }

    /// For the connection's `ExceptionListener`.
    pub fn report(&self) -> Command {
        ConnectionError { exception: Some(self.exception()), connection: None }.into()
    }

    /// What a client is told before its connection closes. A failover client need not hear of what may pass: it
    /// connects again, and repeats what has had no answer.
    pub fn last_words(&self, is_fault_tolerant: bool) -> Vec<Command> {
        tracing::debug!(cause = self.cause, "Ending an OpenWire connection");
        match self.class {
            Class::Passing if is_fault_tolerant => Vec::new(),
            _ => self.response().into_iter().chain([self.report()]).collect(),
        }
    }

    fn exception(&self) -> Exception {
        Exception { class: Some(self.class.java_name().into()), message: Some(self.cause.clone()) }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let class = match &error {
            Error::Unidentified(Unidentified::Unchecked(_)) | Error::Io(_) | Error::Stopping => Class::Passing,
            Error::Unidentified(cause) => return Class::Login.because(format!("for the password, {cause}")),
            Error::Revoked(_) => Class::Login,
            Error::Denied(_) => Class::Security,
            Error::Missing(_) => Class::Destination,
            Error::Invalid(_) | Error::InUse(_) => Class::General,
            Error::Runtime(error) => match error.kind {
                ErrorKind::NotFound => Class::Destination,
                ErrorKind::Full => Class::Resources,
                ErrorKind::Invalid | ErrorKind::Internal | ErrorKind::WrongMethod | ErrorKind::Stale => Class::General,
                ErrorKind::Conflict | ErrorKind::Unavailable | ErrorKind::InDoubt | ErrorKind::Interrupted => {
                    Class::Passing
                }
            },
        };
        class.because(error.to_string())
    }
}

impl From<std::io::Error> for Refusal {
    fn from(error: std::io::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<baton_openwire_codec::Error> for Refusal {
    fn from(error: baton_openwire_codec::Error) -> Self {
        use baton_openwire_codec::Error::{Content, Destination, Malformed};
        match error {
            Malformed(cause) => Class::Protocol.because(cause),
            Content(cause) => Class::Format.because(cause),
            Destination(cause) => Class::Destination.because(cause),
        }
    }
}
