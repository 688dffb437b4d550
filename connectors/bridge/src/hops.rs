//! The places from which bridges have taken a message, carried in a header so that no loop goes on for ever.
//!
//! The list begins with a digest of the body. Programs copy headers from one message to the next, and a list that
//! was made for another body counts for nothing.

use baton_core::Disposition;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::config::Route;

pub const HEADER: &str = "batonTrail";

/// A queue or topic, as this installation knows it.
#[derive(Clone, Copy)]
pub struct End<'a> {
    pub is_remote: bool,
    pub destination: &'a str,
}

pub struct Hops {
    pub body_digest: String,
    sources: Vec<String>,
}

impl Hops {
    pub fn read(header: Option<&str>, body: &[u8]) -> Self {
        let body_digest = digest(&[body]);
        let mut parts = header.unwrap_or_default().split('.');
        let is_own = parts.next() == Some(&body_digest);
        Self { sources: parts.filter(|_| is_own).map(String::from).collect(), body_digest }
    }

    /// For a body that a protocol writes in another way.
    pub fn rebind(&mut self, body: &[u8]) {
        self.body_digest = digest(&[body]);
    }

    pub fn is_empty(&self) -> bool {
        self.sources.is_empty()
    }

    /// Adds a hop, and says whether it may be made. Only a topic's message is ever an echo: those who listen there
    /// have had it, while a queue's message would be gone.
    pub fn extend(&mut self, route: &Route, site: Uuid, from: End<'_>, to: End<'_>) -> Disposition {
        let mark = |end: End<'_>| {
            let broker = if end.is_remote { route.name.bridge.as_str() } else { "" };
            digest(&[site.as_bytes(), broker.as_bytes(), end.destination.as_bytes()])
        };
        if to.destination.starts_with("/topic/") && self.sources.contains(&mark(to)) {
            return Disposition::Echo;
        }
        let most = route.peer.max_hops;
        if self.sources.len() >= most {
            let reason = format!("it has crossed bridges {most} times, which is `max-hops`; look for routes that loop");
            return Disposition::DeadLetter(reason);
        }
        self.sources.push(mark(from));
        Disposition::Forward
    }

    pub fn header(&self) -> String {
        format!("{}.{}", self.body_digest, self.sources.join("."))
    }
}

fn digest(parts: &[&[u8]]) -> String {
    let hash = parts
        .iter()
        .fold(Sha256::new(), |hash, part| hash.chain_update((part.len() as u64).to_be_bytes()).chain_update(part));
    hash.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}
