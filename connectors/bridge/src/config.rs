//! `[bridges.NAME]` as it is written, and as it is used once all of it has been checked.

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use baton_core::{
    QueueName, RouteName,
    credentials::{ClientTls, Secret},
};
use baton_model::{Destination, Span, addressable, selector::Selector, topic::TopicPattern};
use serde::Deserialize;

use crate::address::{self, Address, Scheme};

type Result<T> = std::result::Result<T, String>;

/// A route's own `headers` would undo its guarantees with these.
const OWN_HEADERS: [&str; 8] =
    ["destination", "id", "ack", "receipt", "transaction", "persistent", "content-length", "selector"];

#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct Definitions(BTreeMap<String, BridgeText>);

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
struct BridgeText {
    address: AddressText,
    tls: Option<ClientTls>,
    login: Option<String>,
    passcode: Option<Secret>,
    virtual_host: Option<String>,
    heart_beat: Option<String>,
    window: Option<u32>,
    max_hops: Option<u32>,
    remember: Option<String>,
    #[serde(default, rename = "in")]
    inbound: BTreeMap<String, RouteText>,
    #[serde(default, rename = "out")]
    outbound: BTreeMap<String, RouteText>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = r#"expected an address as "HOST:PORT", or a list of them"#)]
enum AddressText {
    One(String),
    Several(Vec<String>),
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
struct RouteText {
    from: String,
    to: Option<String>,
    selector: Option<String>,
    id_header: Option<String>,
    subscription: Option<String>,
    allow_empty: Option<bool>,
    check_queue: Option<bool>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
}

/// How to reach another broker, and what its routes share.
pub struct Peer {
    pub scheme: Scheme,
    pub addresses: Vec<Address>,
    pub tls: Option<Arc<rustls::ClientConfig>>,
    pub login: Option<String>,
    pub passcode: Option<Secret>,
    pub virtual_host: String,
    pub heart_beat: Duration,
    pub window: usize,
    pub max_hops: usize,
    pub remember: Span,
}

impl Peer {
    /// Its words as they can be shown: on one line, cut short, and without the passcode.
    pub fn quote(&self, text: &str) -> String {
        let text =
            self.passcode.as_ref().map_or_else(|| text.to_owned(), |secret| text.replace(secret.expose(), "[secret]"));
        text.chars().take(500).map(|c| if c.is_control() { ' ' } else { c }).collect()
    }

    pub fn said(&self, refusal: &str) -> String {
        format!("the peer said: {}", self.quote(refusal.trim_end_matches([':', ' '])))
    }
}

pub struct Route {
    pub name: RouteName,
    pub peer: Arc<Peer>,
    pub from: String,
    pub to: Option<String>,
    pub id_header: Option<String>,
    /// For its SUBSCRIBE, or for each SEND.
    pub headers: Vec<(String, String)>,
    pub direction: Direction,
}

pub enum Direction {
    In(Inbound),
    Out(Outbound),
}

pub struct Inbound {
    /// Without it, a message goes to the destination that it names.
    pub to: Option<Destination>,
    /// What its dead letters are named after, unless they were going to a queue.
    pub own_queue: QueueName,
    /// In the peer's own syntax.
    pub selector: Option<String>,
    /// The source is a topic, which is read through a durable subscription.
    pub is_durable: bool,
    /// Its name, if the configuration gives one.
    pub subscription: Option<String>,
    /// A message from ActiveMQ that shows no body is trusted to have none.
    pub allows_empty: bool,
}

pub struct Outbound {
    pub from: Destination,
    /// What it reads: the source, or its subscription to that.
    pub queue: QueueName,
    pub selector: Option<Selector>,
    /// Nothing is sent to a queue of RabbitMQ's that cannot be found.
    pub checks_queue: bool,
}

impl Definitions {
    /// Relative paths start from `folder`. The error names the table that is wrong.
    pub fn check(&self, folder: &Path) -> Result<Vec<Route>> {
        let mut routes = Vec::new();
        for (bridge, text) in &self.0 {
            let peer = check_name(bridge).and_then(|()| text.peer(folder));
            let peer = Arc::new(peer.map_err(|cause| format!("[bridges.{bridge}]: {cause}"))?);
            for (side, texts) in [("in", &text.inbound), ("out", &text.outbound)] {
                for (route, text) in texts {
                    let name = RouteName { bridge: bridge.clone(), route: route.clone() };
                    let checked = text.check(name, peer.clone(), side == "in");
                    routes.push(checked.map_err(|cause| format!("[bridges.{bridge}.{side}.{route}]: {cause}"))?);
                }
            }
        }
        Ok(routes)
    }
}

impl BridgeText {
    fn peer(&self, folder: &Path) -> Result<Peer> {
        let (scheme, addresses) = address::parse(match &self.address {
            AddressText::One(address) => std::slice::from_ref(address),
            AddressText::Several(addresses) => addresses,
        })?;
        let tls = match (scheme, self.tls.clone()) {
            (Scheme::Tcp, Some(_)) => return Err("expected an `address` with ssl:// for `tls`, found tcp://".into()),
            (Scheme::Ssl, tls) => Some(tls.unwrap_or_default()),
            (_, tls) => tls,
        };
        if scheme != Scheme::Stomp && self.virtual_host.is_some() {
            return Err("OpenWire has no `virtual-host`; remove it".into());
        }
        if self.inbound.is_empty() && self.outbound.is_empty() {
            return Err("expected a route, as [bridges.NAME.in.ROUTE] or [bridges.NAME.out.ROUTE], found none".into());
        }
        if let Some(name) = self.inbound.keys().find(|name| self.outbound.contains_key(*name)) {
            return Err(format!("expected a name of its own for each route, found {name:?} both `in` and `out`"));
        }
        if self.passcode.is_some() && self.login.is_none() {
            return Err("expected a `login` with the `passcode`, found none".into());
        }
        let number = |key: &str, found: Option<u32>, default, most| match found.unwrap_or(default) {
            found if (1..=most).contains(&found) => Ok(found as usize),
            found => Err(format!("expected a `{key}` from 1 to {most}, found {found}")),
        };
        Ok(Peer {
            scheme,
            addresses,
            tls: tls.map(|tls| tls.load(folder)).transpose()?.map(Arc::new),
            login: self.login.clone(),
            passcode: self.passcode.clone(),
            virtual_host: self.virtual_host.clone().unwrap_or_else(|| "/".to_owned()),
            heart_beat: span("heart-beat", self.heart_beat.as_deref().unwrap_or("3s"))?.to_std(),
            window: number("window", self.window, 128, 1000)?,
            max_hops: number("max-hops", self.max_hops, 8, 100)?,
            remember: span("remember", self.remember.as_deref().unwrap_or("24h"))?,
        })
    }
}

impl RouteText {
    fn check(&self, name: RouteName, peer: Arc<Peer>, inbound: bool) -> Result<Route> {
        check_name(&name.route)?;
        let (from, to) = (self.from.trim(), self.to.as_deref().map(str::trim));
        if from.is_empty() || to == Some("") {
            return Err("expected a destination such as /queue/orders in `from` and `to`, found an empty one".into());
        }
        if let Some(header) = OWN_HEADERS.iter().find(|header| self.headers.contains_key(**header)) {
            return Err(format!("`headers` cannot have {header:?}, which the bridge sets itself"));
        }
        if peer.scheme != Scheme::Stomp {
            self.check_for_openwire(if inbound { Some(from) } else { to }, inbound)?;
        }
        let direction = match inbound {
            true => Direction::In(self.inbound(&name, from, to)?),
            false => Direction::Out(self.outbound(&name, from)?),
        };
        let (id_header, headers) = (self.id_header.clone(), Vec::from_iter(self.headers.clone()));
        Ok(Route { name, peer, from: from.into(), to: to.map(String::from), id_header, headers, direction })
    }

    fn check_for_openwire(&self, remote: Option<&str>, inbound: bool) -> Result<()> {
        if let Some(other) = remote.filter(|name| !name.starts_with("/queue/") && !name.starts_with("/topic/")) {
            return Err(format!("expected /queue/NAME or /topic/NAME as the peer's destination, found {other:?}"));
        }
        if inbound && !self.headers.is_empty() {
            return Err("`headers` on a route `in` are for STOMP's SUBSCRIBE, and OpenWire has none".into());
        }
        Ok(())
    }

    fn inbound(&self, name: &RouteName, from: &str, to: Option<&str>) -> Result<Inbound> {
        let to = match to {
            Some(to) => Some(local(to).map_err(|cause| format!("in `to`, {cause}"))?),
            None if from.starts_with("/queue/") || from.starts_with("/topic/") => None,
            None => return Err(format!("expected a `to`, since Baton has no destination like {from:?}")),
        };
        if self.subscription.is_some() && !is_topic(from) {
            return Err(format!("expected a topic in `from` for the `subscription`, found {from:?}"));
        }
        if self.check_queue.is_some() {
            return Err("`check-queue` is about the queue that is sent to, so it belongs to a route `out`".into());
        }
        let (selector, subscription) = (self.selector.clone(), self.subscription.clone());
        let allows_empty = self.allow_empty.unwrap_or(false);
        let own_queue = name.queue().map_err(|error| error.to_string())?;
        Ok(Inbound { to, own_queue, selector, is_durable: is_topic(from), subscription, allows_empty })
    }

    fn outbound(&self, name: &RouteName, from: &str) -> Result<Outbound> {
        if self.subscription.is_some() {
            return Err("`subscription` names one on the other broker, so it belongs to a route `in`".into());
        }
        if self.allow_empty.is_some() {
            return Err("`allow-empty` is about messages that arrive, so it belongs to a route `in`".into());
        }
        let from = match from.strip_prefix("/topic/") {
            Some(pattern) => {
                TopicPattern::parse(pattern).map(|_| Destination::Topic(pattern.into())).map_err(|e| e.to_string())
            }
            None => local(from),
        };
        let from = from.map_err(|cause| format!("in `from`, {cause}"))?;
        let queue = QueueName::of(&from).map_or_else(|| name.queue(), Ok).map_err(|error| error.to_string())?;
        let selector = self.selector.as_deref().map(Selector::parse).transpose();
        let selector = selector.map_err(|error| format!("in `selector`, {error}"))?;
        Ok(Outbound { from, queue, selector, checks_queue: self.check_queue.unwrap_or(true) })
    }
}

/// Whether the peer keeps messages there only for those who have subscribed.
fn is_topic(remote: &str) -> bool {
    remote.starts_with("/topic/") || remote.starts_with("/exchange/")
}

/// A queue or a topic of Baton's.
pub fn local(text: &str) -> Result<Destination> {
    match text.parse::<Destination>().map_err(|error| error.to_string())? {
        lasting @ (Destination::Queue(_) | Destination::Topic(_)) => {
            addressable::check_destination(&lasting).map(|()| lasting)
        }
        temporary => Err(format!("expected a queue or a topic, found {temporary}")),
    }
}

fn check_name(name: &str) -> Result<()> {
    let fits = (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    fits.then_some(()).ok_or_else(|| "expected a name of up to 64 letters, digits, `-` and `_`".into())
}

fn span(key: &str, text: &str) -> Result<Span> {
    match text.parse::<Span>() {
        Ok(span) if span.is_positive() => Ok(span),
        Ok(_) => Err(format!("expected a `{key}` above zero, found {text:?}")),
        Err(error) => Err(format!("in `{key}`, {error}")),
    }
}
