//! What an `invoke` asks for, and the answer that it or any other caller gets.

use std::{sync::Arc, time::UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::{
    Destination, Fault, Outgoing, Span, Timestamp, Value, connector::ConnectorRequest, credential, json,
    paging::Paging, value::Format,
};

/// The longest that a partner can put off a retry.
const MAX_RETRY_AFTER_MILLIS: i64 = 3_600_000;

/// A request, evaluated once and then repeated unchanged on every attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub target: Target,
    /// The request as the process sees it, which is what correlations read. Other targets than HTTP are sent this.
    pub message: Outgoing,
}

impl Call {
    /// Whether whoever gets both would take them for one request. Other credentials do not make another request.
    pub fn asks_the_same(&self, other: &Self) -> bool {
        let (Target::Http(one), Target::Http(two)) = (&self.target, &other.target) else {
            let fields = |call: &Self| Outgoing { body: Value::null(), ..call.message.clone() };
            return self.target == other.target
                && fields(self) == fields(other)
                && says_the_same(&self.message.body, &other.message.body);
        };
        let is_content = |(name, value): &&(String, String)| !credential::is_header(name, value);
        (&one.method, &one.url, &one.reach) == (&two.method, &two.url, &two.reach)
            && one
                .body
                .as_ref()
                .zip(two.body.as_ref())
                .map_or(one.body == two.body, |(one, two)| says_the_same(one, two))
            && one.headers.iter().filter(is_content).eq(two.headers.iter().filter(is_content))
    }

    /// This request, with the HTTP headers of a `newer` evaluation of it, whose credentials may be the valid ones.
    pub fn renewed(&self, newer: Self) -> Self {
        let mut renewed = self.clone();
        if let (Target::Http(own), Target::Http(newer)) = (&mut renewed.target, newer.target) {
            (own.headers, own.once, own.pages, own.soap) = (newer.headers, newer.once, newer.pages, newer.soap);
            if own.body.as_ref().map(|body| body.body().1) == newer.body.as_ref().map(|body| body.body().1) {
                own.body = newer.body;
            }
        }
        renewed
    }
}

/// A variable that an operator saves unchanged may come back with other spacing, or another spelling of its type.
fn says_the_same(one: &Value, other: &Value) -> bool {
    let ((kind, bytes), (other_kind, other_bytes)) = (one.body(), other.body());
    let is_same_json = || one.format() == Format::Json && one.json().is_ok() && one.json() == other.json();
    kind.split(';').next() == other_kind.split(';').next() && (bytes == other_bytes || is_same_json())
}

/// Without its user information and query, which may hold secrets.
pub fn shown_url(url: &str) -> String {
    let address = url.split(['?', '#']).next().unwrap_or_default();
    let (scheme, rest) = address.split_at(address.find("://").map_or(0, |at| at + 3));
    let user = rest.split('/').next().and_then(|authority| authority.rfind('@')).map_or(0, |at| at + 1);
    format!("{scheme}{}", &rest[user..])
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredTarget")]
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
    /// Whatever else a connector does with the message's body. It answers 200 once that is done.
    Connector(Box<ConnectorRequest>),
}

impl Target {
    /// A connector makes the call, outside the turn. The others are messages within Baton.
    pub fn is_external(&self) -> bool {
        matches!(self, Self::Http(_) | Self::Connector(_))
    }

    /// The peer cannot tell a repeat, so only an operator sends it again once the peer may have acted on it.
    pub fn is_once(&self) -> bool {
        match self {
            Self::Http(request) => request.once,
            Self::Connector(request) => request.once,
            _ => false,
        }
    }
}

/// Format 1 has a variant for files.
#[derive(Deserialize)]
enum StoredTarget {
    Http(HttpRequest),
    Process { process: Arc<str>, operation: Arc<str> },
    Destination(Destination),
    OneWay(Destination),
    File { path: String, mode: String },
    Connector(Box<ConnectorRequest>),
}

impl From<StoredTarget> for Target {
    fn from(stored: StoredTarget) -> Self {
        match stored {
            StoredTarget::Http(request) => Self::Http(request),
            StoredTarget::Process { process, operation } => Self::Process { process, operation },
            StoredTarget::Destination(to) => Self::Destination(to),
            StoredTarget::OneWay(to) => Self::OneWay(to),
            StoredTarget::File { path, mode } => Self::Connector(Box::new(ConnectorRequest {
                kind: "file".into(),
                route: format!("file:{}{path}/", if path.starts_with('/') { "" } else { "./" }),
                label: format!("the file {path}"),
                callee: [("file".to_owned(), path)].into(),
                options: [("mode".to_owned(), mode.to_lowercase())].into(),
                once: false,
                endpoint: None,
            })),
            StoredTarget::Connector(request) => Self::Connector(request),
        }
    }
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
    /// See [`Target::is_once`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub once: bool,
    /// The answer is then one array of the items of all pages.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pages: Option<Box<Paging>>,
    /// Present if the body is an envelope that Baton has written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub soap: Option<crate::soap_context::Additions>,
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
    /// The XML of each SOAP header that a process sends beside the parts of its reply.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub soap_headers: Vec<String>,
    /// The body as it came, once an `invoke` has read its output from that.
    #[serde(skip)]
    pub unread: Option<Value>,
}

impl Response {
    pub fn new(status: u16, body: Option<Value>) -> Self {
        Self { status, headers: Vec::new(), body, fault: None, soap_headers: Vec::new(), unread: None }
    }

    pub fn header(&self, wanted: &str) -> Option<&str> {
        self.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.trim())
    }

    /// Its status and headers as a process sees them, which is without credentials.
    pub fn describe(&self) -> Value {
        let headers = json::headers(self.headers.iter().filter(|(name, value)| !credential::is_header(name, value)));
        Value::from_json(json::object([("status", usize::from(self.status).into()), ("headers", headers)]))
    }

    /// Whether it says that the request was not taken, and may be later.
    pub fn asks_to_come_back(&self) -> bool {
        matches!(self.status, 408 | 429 | 503) || (self.status == 409 && self.header("retry-after").is_some())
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
