//! What one client has on the broker: its identity, temporary destinations, transactions and subscriptions.

use std::{
    collections::{HashMap, HashSet},
    net::SocketAddr,
    sync::Arc,
};

use baton_model::Destination;
use baton_runtime::{
    Runtime,
    access::{Caller, Credential, Right},
    broker::{Enrolment, KeyId, QueueName, Session, TemporaryWatch, Verdict},
    memory::Budget,
    observe::Protocol,
};
use tokio::{sync::mpsc, task::JoinHandle};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{
    error::{Error, Result},
    temporary::{Temporaries, is_temporary},
    transaction::Transactions,
    unsettled::{SubscriptionId, Unsettled},
};
use crate::auth::{Auth, Peer};

const MAX_TEMPORARY: usize = 10_000;

/// Who is connecting.
pub struct Login<'a> {
    pub protocol: Protocol,
    pub address: SocketAddr,
    pub peer: Peer,
    pub token: Option<&'a str>,
    /// No other connection may have it at the same time, on any node.
    pub client_id: Option<&'a str>,
}

pub struct Connection {
    pub(super) runtime: Runtime,
    pub(super) auth: Auth,
    pub(super) caller: Caller,
    pub(super) protocol: Protocol,
    pub(super) address: SocketAddr,
    pub(super) client_id: Option<String>,
    /// What it marks its publications with, so that its own subscriptions can leave them out.
    pub(super) identity: String,
    /// It owns the leases and the temporary queues. A connection that only sends needs none.
    session: Option<Session>,
    pub(super) temporaries: Temporaries,
    pub(super) transactions: Transactions,
    pub(super) subscriptions: HashMap<SubscriptionId, Subscription>,
    pub(super) last_subscription: SubscriptionId,
    /// Those that have ended, and keep their place until their messages are settled.
    pub(super) lingering: Vec<(SubscriptionId, QueueName, Enrolment)>,
    /// The queues whose messages the steps behind a full queue are to settle.
    pub(super) held_up: HashSet<QueueName>,
    pub(super) unsettled: Arc<Unsettled>,
    /// The client has gone, or the connection is about to close.
    pub(super) ending: CancellationToken,
    /// Where another task says why the connection must end.
    pub(super) failed: mpsc::Sender<Error>,
    failures: mpsc::Receiver<Error>,
}

pub(super) struct Subscription {
    pub source: Destination,
    pub enrolment: Option<Enrolment>,
    pub queue: QueueName,
    /// The queue was made for this subscription, and ends with it.
    pub owns_queue: bool,
    pub abandoned: Verdict,
    /// The number of the last delivery that the client's program may have been given.
    pub seen: u64,
    pub stop: CancellationToken,
    pub delivery: JoinHandle<()>,
}

impl Connection {
    /// The protocol cancels `ending` when the client has gone, and the connection cancels it when it is to close.
    pub async fn open(runtime: Runtime, auth: Auth, login: Login<'_>, ending: CancellationToken) -> Result<Self> {
        let caller = auth.identify(login.token.map(Credential::Token), login.peer).await?;
        let (failed, failures) = mpsc::channel(1);
        let transactions = Transactions::new(runtime.budget().transactions.empty_share());
        let token = caller.name().filter(|_| caller.names.is_limited());
        let identity = login.client_id.map_or_else(Uuid::now_v7, |id| KeyId::client(id, token).0).simple().to_string();
        let mut connection = Self {
            identity,
            runtime,
            auth,
            caller: caller.clone(),
            protocol: login.protocol,
            address: login.address,
            client_id: login.client_id.map(String::from),
            session: None,
            temporaries: Temporaries::default(),
            transactions,
            subscriptions: HashMap::new(),
            last_subscription: SubscriptionId::NONE,
            lingering: Vec::new(),
            held_up: HashSet::new(),
            unsettled: Arc::default(),
            ending,
            failed,
            failures,
        };
        if let Some(id) = login.client_id {
            Box::pin(connection.session().await?.identify(id, &caller)).await.map_err(Error::about_name)?;
        }
        Ok(connection)
    }

    pub fn budget(&self) -> &Arc<Budget> {
        self.runtime.budget()
    }

    pub fn ending(&self) -> &CancellationToken {
        &self.ending
    }

    pub fn temporaries(&self) -> &Temporaries {
        &self.temporaries
    }

    /// The public name of a destination that the client has named. A temporary one that is new is made.
    pub async fn resolve(&mut self, named: Destination) -> Result<Destination> {
        if !is_temporary(&named) {
            return Ok(named);
        }
        if let Some(public) = self.temporaries.public(&named) {
            return Ok(public);
        }
        self.may_add_temporary()?;
        let public = match named {
            Destination::TemporaryQueue(_) => Box::pin(self.session().await?.create_queue()).await?.destination(),
            _ => Destination::TemporaryTopic(Uuid::new_v4().to_string().into()),
        };
        self.temporaries.add(named, public.clone());
        Ok(public)
    }

    /// Makes a temporary destination that everybody knows by the name which the client chose. That must have a `:`.
    pub async fn create_temporary(&mut self, destination: Destination) -> Result<()> {
        if !self.temporaries.has(&destination) {
            self.may_add_temporary()?;
            let creator = self.caller.name().map(String::from);
            let created = Box::pin(self.session().await?.create_named(&destination, creator.as_deref()));
            created.await.map_err(Error::about_name)?;
            self.temporaries.add(destination.clone(), destination);
        }
        Ok(())
    }

    fn may_add_temporary(&self) -> Result<()> {
        self.caller.may(Right::Send)?;
        if self.temporaries.count() >= MAX_TEMPORARY {
            let expected = format!("at most {MAX_TEMPORARY} temporary destinations on one connection");
            return Err(Error::Invalid(format!("expected {expected}; use one for all replies, with a correlation id")));
        }
        Ok(())
    }

    /// For one that [`Self::create_temporary`] has made.
    pub async fn delete_temporary(&mut self, destination: &Destination) -> Result<()> {
        if !self.temporaries.has(destination) {
            return Err(Error::Missing(format!("this connection has no temporary destination {destination}")));
        }
        if self.subscriptions.values().any(|subscription| subscription.source == *destination) {
            return Err(Error::InUse(format!("{destination} has a consumer; close that first")));
        }
        Box::pin(self.session().await?.delete_named(destination)).await?;
        self.temporaries.remove(destination);
        QueueName::of(destination).inspect(|queue| self.forget_queue(queue));
        Ok(())
    }

    /// False for a temporary destination that is known to be gone.
    pub async fn exists(&self, destination: &Destination) -> Result<bool> {
        Ok(Box::pin(self.runtime.broker.temporary_exists(destination)).await?)
    }

    /// Of those that any connection with the same token makes by [`Self::create_temporary`].
    pub async fn watch_temporaries(&self) -> Result<TemporaryWatch> {
        Ok(Box::pin(self.runtime.broker.watch_temporaries(self.caller.name())).await?)
    }

    pub(super) async fn session(&mut self) -> Result<&Session> {
        let session = match self.session.take() {
            Some(session) => session,
            None => Box::pin(self.runtime.broker.open_session()).await?,
        };
        Ok(self.session.insert(session))
    }

    /// Resolves when the connection must end, through no fault of a frame's.
    pub(super) async fn interrupted(&mut self) -> Error {
        tokio::select! {
            biased;
            () = self.runtime.draining() => Error::Stopping,
            Some(error) = self.failures.recv() => error,
        }
    }

    /// Releases what the client has not settled, and discards its temporary destinations.
    pub(super) async fn close(self) {
        self.ending.cancel();
        for subscription in self.subscriptions.into_values() {
            subscription.delivery.await.ok();
        }
        // A session that cannot be closed now goes on trying by itself.
        if let Some(session) = self.session {
            session.close().await.ok();
        }
    }
}
