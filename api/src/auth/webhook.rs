//! A `[webhooks.NAME]` of the configuration: where a signature stands in for a token, and how it is checked.

use std::time::Duration;

use axum::http::{HeaderMap, HeaderName};
use baton_model::{Destination, Span, destination::check_name};
use baton_runtime::{
    credentials::Secret,
    signature::{ID_HEADER, SIGNATURE_HEADER, SigningKey, TIMESTAMP_HEADER},
};
use serde::Deserialize;

const DEFAULT_TOLERANCE: Duration = Duration::from_secs(300);

#[derive(Clone, Deserialize)]
#[serde(try_from = "WebhookConfig")]
pub struct Webhook {
    pub(crate) target: WebhookTarget,
    /// Any of them will do, so that a secret can be changed without a gap.
    keys: Vec<SigningKey>,
    /// Only of Standard Webhooks. The other scheme signs the body alone.
    tolerance: Option<Duration>,
    pub(crate) signature_header: HeaderName,
    id_header: HeaderName,
    type_header: Option<HeaderName>,
}

#[derive(Clone)]
pub(crate) enum WebhookTarget {
    Operation { process: String, operation: String },
    Destination(Destination),
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
struct WebhookConfig {
    #[serde(default)]
    scheme: Scheme,
    secrets: Vec<Secret>,
    process: Option<String>,
    operation: Option<String>,
    queue: Option<String>,
    topic: Option<String>,
    tolerance: Option<String>,
    signature_header: Option<String>,
    id_header: Option<String>,
    type_header: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Scheme {
    #[default]
    Standard,
    HmacSha256,
}

impl WebhookConfig {
    fn target(&self) -> Result<WebhookTarget, String> {
        let target = match (&self.process, &self.operation, &self.queue, &self.topic) {
            (Some(process), Some(operation), None, None) => (check_name(process).and(check_name(operation)))
                .map(|()| WebhookTarget::Operation { process: process.clone(), operation: operation.clone() }),
            (None, None, Some(queue), None) => Destination::queue(queue).map(WebhookTarget::Destination),
            (None, None, None, Some(topic)) => Destination::topic(topic).map(WebhookTarget::Destination),
            _ => return Err("expected one target for a webhook: `process` and `operation`, `queue` or `topic`".into()),
        };
        target.map_err(|error| format!("as a webhook's target, {error}"))
    }

    fn tolerance(&self) -> Result<Duration, String> {
        match self.tolerance.as_deref().map(str::parse::<Span>) {
            None => Ok(DEFAULT_TOLERANCE),
            Some(Ok(span)) if span.is_positive() => Ok(span.to_std()),
            Some(_) => Err("expected a duration above zero as `tolerance`, such as \"5m\"".into()),
        }
    }
}

impl TryFrom<WebhookConfig> for Webhook {
    type Error = String;

    fn try_from(config: WebhookConfig) -> Result<Self, String> {
        let header = |name: &str| name.parse().map_err(|_| format!("expected the name of a header, found {name:?}"));
        let header_or = |name: &Option<String>, default| header(name.as_deref().unwrap_or(default));
        let (target, secrets) = (config.target()?, config.secrets.iter());
        if config.secrets.is_empty() {
            return Err("expected at least one secret in `secrets`, found none".into());
        }
        match config.scheme {
            Scheme::Standard if config.signature_header.is_some() || config.id_header.is_some() => {
                Err("`signature-header` and `id-header` need scheme = \"hmac-sha256\"".into())
            }
            Scheme::Standard => Ok(Self {
                target,
                keys: secrets.map(SigningKey::new).collect::<Result<_, _>>()?,
                tolerance: Some(config.tolerance()?),
                signature_header: HeaderName::from_static(SIGNATURE_HEADER),
                id_header: HeaderName::from_static(ID_HEADER),
                type_header: config.type_header.as_deref().map(header).transpose()?,
            }),
            Scheme::HmacSha256 if config.tolerance.is_some() => {
                Err("the scheme \"hmac-sha256\" signs no time, so it has no `tolerance`".into())
            }
            Scheme::HmacSha256 => Ok(Self {
                target,
                keys: secrets.map(SigningKey::of_text).collect(),
                tolerance: None,
                signature_header: header_or(&config.signature_header, "x-hub-signature-256")?,
                id_header: header_or(&config.id_header, "x-github-delivery")?,
                type_header: Some(header_or(&config.type_header, "x-github-event")?),
            }),
        }
    }
}

impl Webhook {
    /// Unless it is for a queue or a topic.
    pub fn process(&self) -> Option<&str> {
        if let WebhookTarget::Operation { process, .. } = &self.target { Some(process) } else { None }
    }

    pub(crate) fn id<'a>(&self, headers: &'a HeaderMap) -> Option<&'a str> {
        text(headers, self.id_header.as_str())
    }

    pub(crate) fn kind<'a>(&self, headers: &'a HeaderMap) -> Option<&'a str> {
        text(headers, self.type_header.as_ref()?.as_str())
    }

    /// What can be checked before the body is read. `now` is in seconds since 1970.
    pub(crate) fn check_headers(&self, headers: &HeaderMap, now: u64) -> Result<(), String> {
        let required = |name| text(headers, name).ok_or_else(|| format!("expected the header {name}, found none"));
        required(self.signature_header.as_str())?;
        let Some(tolerance) = self.tolerance else { return Ok(()) };
        required(ID_HEADER)?;
        match required(TIMESTAMP_HEADER)?.parse::<u64>().map(|sent| sent.abs_diff(now)) {
            Ok(off) if off <= tolerance.as_secs() => Ok(()),
            Ok(off) => Err(format!("expected {TIMESTAMP_HEADER} within {tolerance:?} of now, found it {off}s off")),
            Err(_) => Err(format!("expected seconds since 1970 as {TIMESTAMP_HEADER}, found something else")),
        }
    }

    pub(crate) fn check_signature(&self, headers: &HeaderMap, body: &[u8]) -> Result<(), String> {
        let name = self.signature_header.as_str();
        let [shown, id, time] = [name, ID_HEADER, TIMESTAMP_HEADER].map(|name| text(headers, name).unwrap_or_default());
        let fits = |key: &SigningKey| match self.tolerance {
            Some(_) => key.verifies(id, time, body, shown),
            None => key.verifies_body(body, shown),
        };
        match self.keys.iter().any(fits) {
            true => Ok(()),
            false => Err(format!("expected {name} to be made with this webhook's secret over the body's exact bytes")),
        }
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    str::from_utf8(headers.get(name)?.as_bytes()).ok().filter(|text| !text.is_empty())
}
