//! What an `invoke` asks for, and the answer that it or any other caller gets.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Destination, Fault, Outgoing, Value};

/// A request, evaluated once and then repeated unchanged on every attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub target: Target,
    /// The request as the process sees it, which is what correlations read. Other targets than HTTP are sent this.
    pub message: Outgoing,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Target {
    Http(HttpRequest),
    /// An operation of another process. A one-way operation answers 202 once it has the message.
    Process {
        process: Arc<str>,
        operation: Arc<str>,
    },
    /// Request-reply on a queue or topic, with a private reply address. The first reply answers 200.
    Destination(Destination),
    /// Sends the message and wants no answer, so the call completes in the same step.
    OneWay(Destination),
    /// Puts the message's body in a file, and answers 200 once it is on disk.
    File {
        path: crate::file::FilePath,
        mode: crate::file::WriteMode,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HttpRequest {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    /// Sent with its own content type, unless a header sets one.
    pub body: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Option<Value>,
    /// Set by a process that replies with a fault, or that fails (status 500) while the request is open.
    pub fault: Option<Box<Fault>>,
}

impl Response {
    pub fn new(status: u16, body: Option<Value>) -> Self {
        Self { status, headers: Vec::new(), body, fault: None }
    }

    /// An answer that the engine gives in the place of the process.
    pub fn failure(status: u16, fault: Fault) -> Self {
        Self { fault: Some(Box::new(fault)), ..Self::new(status, None) }
    }
}
