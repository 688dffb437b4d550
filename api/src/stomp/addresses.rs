//! Destinations as one connection names them, and the session that owns its temporary ones.
//!
//! `/temp-queue/x` is private: each connection that says it means a queue of its own. Everyone else knows that queue
//! as `/remote-temp-queue/ID`, which is what they find in `reply-to`. Temporary topics are named likewise.

use std::{
    borrow::Cow,
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use baton_model::Destination;
use baton_runtime::{Runtime, broker::Session};
use baton_stomp_codec::Frame;
use baton_stomp_codec::message::{REMOTE, public_name};
use tokio::sync::OnceCell;
use uuid::Uuid;

use super::refusal::{Refusal, Result};

const MAX_TEMPORARY: usize = 10_000;

pub struct Addresses {
    runtime: Runtime,
    /// A connection that only sends needs none.
    session: OnceCell<Session>,
    names: Mutex<Names>,
}

#[derive(Default)]
struct Names {
    public: HashMap<Destination, Destination>,
    private: HashMap<Destination, Destination>,
}

impl Addresses {
    pub fn new(runtime: Runtime) -> Self {
        Self { runtime, session: OnceCell::new(), names: Mutex::default() }
    }

    pub async fn session(&self) -> Result<&Session> {
        Ok(self.session.get_or_try_init(|| Box::pin(self.runtime.broker.open_session())).await?)
    }

    /// Releases what the connection had leased, and discards its temporary destinations.
    pub async fn close(mut self) {
        // A session that cannot be closed now goes on trying by itself.
        if let Some(session) = self.session.take() {
            session.close().await.ok();
        }
    }

    /// The destination that the client means, which is made if it is a new temporary one.
    pub async fn resolve(&self, text: &str) -> Result<Destination> {
        let text = text.trim();
        if let Some(rest) = text.strip_prefix(REMOTE) {
            return Ok(format!("/temp-{rest}").parse()?);
        }
        let private: Destination = text.parse()?;
        if !is_temporary(&private) {
            return Ok(private);
        }
        if let Some(public) = self.names().public.get(&private) {
            return Ok(public.clone());
        }
        if self.names().public.len() >= MAX_TEMPORARY {
            let expected = format!("at most {MAX_TEMPORARY} temporary destinations on one connection");
            return Err(Refusal::new(format!("expected {expected}; use one for all replies, with `correlation-id`")));
        }
        let public = match private {
            Destination::TemporaryQueue(_) => Box::pin(self.session().await?.create_queue()).await?.destination(),
            _ => Destination::TemporaryTopic(Uuid::new_v4().to_string().into()),
        };
        let mut names = self.names();
        names.public.insert(private.clone(), public.clone());
        names.private.insert(public.clone(), private);
        Ok(public)
    }

    /// Like [`Self::resolve`], for a subscription: a topic may have wildcards, and nothing may be another's.
    pub async fn resolve_source(&self, text: &str) -> Result<Destination> {
        match text.trim().strip_prefix("/topic/") {
            _ if text.contains(',') => Err(Refusal::expected("one destination for each SUBSCRIBE", text)),
            _ if text.trim().starts_with(REMOTE) => {
                Err(Refusal::expected("a temporary destination of this connection's own", text))
            }
            Some(pattern) if pattern.split('.').any(|level| level == "#") => {
                Err(Refusal::expected("`>` as the wildcard for any number of levels", text))
            }
            Some(pattern) => Ok(Destination::Topic(pattern.into())),
            None => self.resolve(text).await,
        }
    }

    /// What the client calls the destination.
    pub fn name(&self, destination: &Destination) -> String {
        match is_temporary(destination).then(|| self.names().private.get(destination).cloned()) {
            None => destination.to_string(),
            Some(Some(private)) => private.to_string(),
            Some(None) => public_name(destination),
        }
    }

    fn names(&self) -> MutexGuard<'_, Names> {
        self.names.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Artemis's clients give a bare name, and say in `header` whether it is a queue's or a topic's.
pub fn routed<'a>(frame: &Frame, header: &str, name: &'a str) -> Result<Cow<'a, str>> {
    let Some(routing) = frame.header(header).filter(|_| !name.trim().starts_with('/')) else { return Ok(name.into()) };
    match routing.trim() {
        _ if name.contains("::") => Err(Refusal::expected("the name of a queue or topic, without `::`", name)),
        "MULTICAST" => Ok(format!("/topic/{}", name.trim()).into()),
        "ANYCAST" => Ok(name.into()),
        other => Err(Refusal::expected(format!("ANYCAST or MULTICAST as `{header}`"), other)),
    }
}

fn is_temporary(destination: &Destination) -> bool {
    matches!(destination, Destination::TemporaryQueue(_) | Destination::TemporaryTopic(_))
}
