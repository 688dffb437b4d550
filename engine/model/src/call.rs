//! What an `invoke` asks for, and the answer that it or any other caller gets.

use std::{sync::Arc, time::UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::{Destination, Fault, Outgoing, Span, Timestamp, Value};

/// The longest that a partner can put off a retry.
const MAX_RETRY_AFTER_MILLIS: i64 = 3_600_000;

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
    /// For a [`Reach::Endpoint`], only what follows the base URL.
    pub url: String,
    #[serde(default)]
    pub reach: Reach,
    pub headers: Vec<(String, String)>,
    /// Sent with its own content type, unless a header sets one.
    pub body: Option<Value>,
}

/// Who chose the host of a request, which decides whether it may be called and with whose credentials.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reach {
    /// The definition has the host.
    #[default]
    Written,
    /// The deployment has the whole URL of a WS-BPEL partner. An endpoint whose base URL it is under makes the call.
    Partner,
    /// The instance worked it out, perhaps from a message, so the configuration has to allow it.
    Computed,
    /// The configuration has the host, under this name.
    Endpoint(Arc<str>),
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

    pub fn header(&self, wanted: &str) -> Option<&str> {
        self.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.trim())
    }

    /// The wait that `Retry-After` asks for, up to an hour. A date counts from the answer's own `Date` if it has one,
    /// so the two clocks need not agree.
    pub fn retry_after(&self, now: Timestamp) -> Option<Span> {
        let millis_of = |date: &str| {
            let since_1970 = httpdate::parse_http_date(date).ok()?.duration_since(UNIX_EPOCH).ok()?;
            i64::try_from(since_1970.as_millis()).ok()
        };
        let asked = self.header("retry-after").filter(|text| !text.is_empty())?;
        let millis = match asked.bytes().all(|byte| byte.is_ascii_digit()) {
            true => asked.parse().map_or(i64::MAX, |seconds: i64| seconds.saturating_mul(1000)),
            false => millis_of(asked)? - self.header("date").and_then(millis_of).unwrap_or(now.millis()),
        };
        Some(Span::from_millis(millis.clamp(0, MAX_RETRY_AFTER_MILLIS)))
    }

    /// An answer that the engine gives in the place of the process.
    pub fn failure(status: u16, fault: Fault) -> Self {
        Self { fault: Some(Box::new(fault)), ..Self::new(status, None) }
    }
}
