//! What every `[endpoints.NAME]` table has, whichever connector its URL chooses, and how that endpoint is doing.
//!
//! No error repeats a value, as any may be a secret.

use std::{
    fmt,
    net::IpAddr,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use baton_core::{
    EndpointHealth, EndpointReport,
    clock::now,
    credentials::{ClientTls, Secret},
    locked,
};
use baton_model::{connector::EndpointName, wildcard::Wildcards};
use rustls::ClientConfig;
use serde::{Deserialize, Deserializer, de};
use url::{Host, Url};

use crate::Secrets;

pub(crate) const KEYS: [&str; 7] = ["url", "basic", "tls", "allow-plaintext", "max-calls", "rate", "processes"];
const LONGEST_CAUSE: usize = 1000;

/// What `baton endpoints test` runs.
#[async_trait]
pub trait Probe: Send + Sync {
    /// Connects and signs in, and changes nothing. Says in a few words what answered, or what is wrong.
    async fn test(&self) -> Result<String, String>;
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct CommonKeys {
    url: String,
    basic: Option<Basic>,
    tls: Option<ClientTls>,
    #[serde(default)]
    allow_plaintext: bool,
    max_calls: Option<NonZeroUsize>,
    rate: Option<String>,
    processes: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `user` and `password`")]
pub struct Basic {
    pub user: PlainOrSecret,
    pub password: Secret,
}

pub struct Endpoint {
    pub name: Arc<str>,
    pub kind: &'static str,
    /// It has a host, and no user, password, query or fragment.
    pub url: Url,
    pub basic: Option<Basic>,
    /// As written. A connector that cannot use it refuses it.
    pub tls: Option<ClientTls>,
    /// How many calls a node makes at once. A connector may give it a default.
    pub max_calls: Option<usize>,
    /// Calls in a second, from all nodes together.
    pub rate: Option<f64>,
    /// The password. A connector adds its others.
    pub secrets: Secrets,
    /// What relative paths start from.
    pub folder: PathBuf,
    allows_plaintext: bool,
    processes: Option<Vec<String>>,
    health: Mutex<EndpointHealth>,
}

impl Endpoint {
    pub(crate) fn new(name: &str, kind: &'static str, keys: CommonKeys, folder: &Path) -> Result<Self, String> {
        let url = Url::parse(&keys.url).map_err(|error| format!("expected a URL as `url`: {error}"))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("expected a `url` without a user or password; give those as `basic`".into());
        } else if url.query().is_some() || url.fragment().is_some() {
            return Err("expected a `url` without `?` or `#`".into());
        } else if url.host_str().is_none_or(str::is_empty) {
            return Err("expected a `url` with a host".into());
        }
        Ok(Self {
            name: baton_model::endpoint::name(name)?,
            kind,
            url,
            secrets: Secrets::new(keys.basic.iter().map(|basic| basic.password.expose())),
            basic: keys.basic,
            tls: keys.tls,
            max_calls: keys.max_calls.map(NonZeroUsize::get),
            rate: keys.rate.as_deref().map(rate).transpose()?,
            folder: folder.to_owned(),
            allows_plaintext: keys.allow_plaintext,
            processes: keys.processes,
            health: Mutex::default(),
        })
    }

    /// Stands for a listener among the endpoints, so that its health shows with theirs.
    pub fn of_listener(name: &str, url: String, folder: &Path) -> Result<Self, String> {
        Self::new(name, "listener", CommonKeys { url, ..CommonKeys::default() }, folder)
    }

    pub fn route(&self) -> String {
        EndpointName { kind: self.kind, name: self.name.clone() }.route()
    }

    /// As a socket takes it, so an IPv6 address has no brackets.
    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default().trim_matches(['[', ']'])
    }

    /// Whom it trusts and what it shows: what `tls` says, or else the machine's roots.
    pub fn tls_config(&self) -> Result<ClientConfig, String> {
        self.tls.clone().unwrap_or_default().load(&self.folder)
    }

    /// Whether credentials may travel to it without TLS.
    pub fn allows_plaintext(&self) -> bool {
        self.allows_plaintext_to(&self.url)
    }

    /// Likewise for another server that it needs.
    pub fn allows_plaintext_to(&self, url: &Url) -> bool {
        self.allows_plaintext || is_loopback(url)
    }

    /// A cause of failure, with the endpoint's name before it as errors of the configuration have it.
    pub fn fault(&self, cause: impl fmt::Display) -> String {
        format!("in [endpoints.{}]: {cause}", self.name)
    }

    /// Fails unless its `processes` include this one.
    pub fn check_process(&self, process: &str) -> Result<(), String> {
        match &self.processes {
            Some(patterns) if !patterns.iter().any(|pattern| Wildcards::STAR.matches(pattern, process)) => {
                Err(format!("the process `{process}` is not among the `processes` of [endpoints.{}]", self.name))
            }
            _ => Ok(()),
        }
    }

    /// The peer has answered, even if only to decline.
    pub fn note_success(&self) {
        let mut health = locked(&self.health);
        (health.succeeded_at, health.failing_since) = (Some(now()), None);
    }

    pub fn note_failure(&self, cause: &str) {
        let (mut cause, mut health) = (self.secrets.hide_text(cause), locked(&self.health));
        cause.truncate(cause.floor_char_boundary(LONGEST_CAUSE));
        health.failing_since.get_or_insert_with(now);
        health.last_error = Some((now(), cause));
    }

    pub fn report(&self) -> EndpointReport {
        let (name, kind, url) = (self.name.to_string(), self.kind.to_owned(), self.url.to_string());
        EndpointReport { name, kind, url, health: locked(&self.health).clone() }
    }
}

/// Whether the URL names this machine, whatever its scheme.
pub fn is_loopback(url: &Url) -> bool {
    let is_local = |address: IpAddr| address.to_canonical().is_loopback() || address.is_unspecified();
    // Only the schemes of the web have their hosts parsed as addresses.
    match url.host_str().map(Host::parse) {
        Some(Ok(Host::Domain(name))) => name.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        Some(Ok(Host::Ipv4(address))) => is_local(address.into()),
        Some(Ok(Host::Ipv6(address))) => is_local(address.into()),
        _ => false,
    }
}

fn rate(text: &str) -> Result<f64, String> {
    let per_second = text.split_once('/').and_then(|(count, unit)| {
        let seconds = match unit.trim() {
            "s" => 1.0,
            "m" | "min" => 60.0,
            "h" => 3600.0,
            "d" => 86400.0,
            _ => return None,
        };
        Some(count.trim().parse::<f64>().ok()? / seconds)
    });
    let valid = per_second.filter(|rate| (1e-6..=1e6).contains(rate));
    valid.ok_or_else(|| r#"expected a `rate` such as "10/s", "100/m", "1000/h" or "5000/d""#.to_owned())
}

/// Text that is written in place, or else a secret.
pub enum PlainOrSecret {
    Plain(String),
    Secret(Secret),
}

impl PlainOrSecret {
    pub fn secret(&self) -> Option<&str> {
        matches!(self, Self::Secret(_)).then(|| self.expose())
    }

    pub fn expose(&self) -> &str {
        match self {
            Self::Plain(text) => text,
            Self::Secret(secret) => secret.expose(),
        }
    }
}

impl<'de> Deserialize<'de> for PlainOrSecret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;
        impl<'de> de::Visitor<'de> for Either {
            type Value = PlainOrSecret;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(r#"text in quotes, { env = "NAME" } or { file = "/path" }"#)
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<PlainOrSecret, E> {
                Ok(PlainOrSecret::Plain(text.to_owned()))
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<PlainOrSecret, A::Error> {
                Secret::deserialize(de::value::MapAccessDeserializer::new(map)).map(PlainOrSecret::Secret)
            }
        }
        deserializer.deserialize_any(Either)
    }
}
