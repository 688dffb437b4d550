//! What one client has on the broker: its identity, temporary destinations, transactions and subscriptions.
//!
//! A method that sends or settles changes nothing in the database. It gives a [`Step`], which is committed in order.

use std::{
    collections::{HashMap, HashSet},
    net::SocketAddr,
    sync::Arc,
};

use baton_model::{Destination, Outgoing};
use baton_runtime::{
    Runtime,
    access::{Caller, Credential, Right},
    broker::{Enrolment, KeyId, Post, QueueName, Session, TemporaryWatch, Verdict},
    memory::Budget,
    observe::Protocol,
};
use tokio::{sync::mpsc, task::JoinHandle};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{
    error::{Error, Result},
    pipeline::settle,
    step::{Bodies, Step},
    temporary::{Temporaries, is_temporary},
    transaction::Transactions,
    unsettled::{Delivery, Reference, SubscriptionId, Tag, Unsettled},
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

/// A message's number among those of its producer, which may send it again after a failover.
#[derive(Clone, Copy)]
pub struct Sequence<'a> {
    pub producer: &'a str,
    pub number: u64,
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

    pub fn may_send(&self, to: &Destination) -> Result<()> {
        self.caller.may(Right::Send)?;
        Ok(self.caller.may_reach(to)?)
    }

    /// All are sent, or none. Their destinations have public names, and each takes about `bytes` of memory.
    pub fn send(
        &mut self,
        mut sends: Vec<(Destination, Outgoing)>,
        bytes: usize,
        transaction: Option<&str>,
    ) -> Result<Step> {
        let authorized = self.authorize(&mut sends);
        match transaction {
            Some(name) => {
                authorized.inspect_err(|error| self.doom(name, error.to_string()))?;
                self.transactions.send(name, sends, bytes).map(|()| Step::default())
            }
            None => authorized.map(|()| Post { sends, ..Post::default() }.into()),
        }
    }

    /// As [`Self::send`], outside a transaction. If the producer has come this far before, the step stores nothing.
    pub fn send_once(&mut self, sends: Vec<(Destination, Outgoing)>, bytes: usize, sequence: Sequence) -> Result<Step> {
        let mut step = self.send(sends, bytes, None)?;
        let producer = KeyId::producer(sequence.producer, self.caller.name());
        step.post.sequences.extend(i64::try_from(sequence.number).ok().map(|number| (producer, number)));
        Ok(step)
    }

    fn authorize(&self, sends: &mut [(Destination, Outgoing)]) -> Result<()> {
        self.caller.may(Right::Send)?;
        for (to, message) in sends {
            self.runtime.access.authorize_send(&self.caller, Some(to), message)?;
            let is_published = matches!(to, Destination::Topic(_) | Destination::TemporaryTopic(_));
            message.fields.connection = is_published.then(|| self.identity.clone());
        }
        Ok(())
    }

    /// Several subscriptions may have had one message, so `within` may say which is meant.
    ///
    /// Outside a transaction, a delivery that has ended is no error: a client may settle it just after unsubscribing.
    pub fn settle(
        &mut self,
        named: Reference,
        within: Option<SubscriptionId>,
        verdict: Verdict,
        transaction: Option<&str>,
    ) -> Result<Step> {
        self.settle_with(named, verdict, transaction, |unsettled| unsettled.take(named, within))
    }

    /// As [`Self::settle`], for the deliveries of one subscription from `first` to `last`.
    pub fn settle_range(&mut self, first: Tag, last: Tag, verdict: Verdict, transaction: Option<&str>) -> Result<Step> {
        self.settle_with(Reference::Tag(last), verdict, transaction, |unsettled| unsettled.take_range(first, last))
    }

    fn settle_with(
        &mut self,
        named: Reference,
        verdict: Verdict,
        transaction: Option<&str>,
        take: impl FnOnce(&Unsettled) -> Vec<Delivery>,
    ) -> Result<Step> {
        let mut step = Step::default();
        if let Some(name) = transaction {
            self.transactions.open(name)?;
            let settled = self.transactions.settle(name, named, take(&self.unsettled), verdict);
            return settled.map(|()| step).inspect_err(|error| self.doom(name, error.to_string()));
        }
        for delivery in take(&self.unsettled) {
            step.post.settlements.push(delivery.settlement(verdict));
            step.credit.extend(delivery.credit);
        }
        Ok(step)
    }

    pub fn begin(&mut self, transaction: &str) -> Result<Step> {
        self.transactions.begin(transaction).map(|()| Step::default())
    }

    /// Makes the transaction's commit fail, for that cause.
    pub fn doom(&mut self, transaction: &str, cause: impl Into<String>) {
        self.transactions.doom(transaction, cause.into());
    }

    /// A transaction that is doomed stays open, to be aborted.
    pub fn commit(&mut self, transaction: &str) -> Result<Step> {
        if let Some(cause) = &self.transactions.open(transaction)?.failure {
            return Err(Error::Invalid(format!("the transaction cannot commit, since a part of it failed: {cause}")));
        }
        let before = self.transactions.counted();
        let ended = self.transactions.end(transaction)?;
        let settlements = ended.settlements.iter().map(|(delivery, verdict)| delivery.settlement(*verdict)).collect();
        let post = Post { sends: ended.sends, settlements, ..Post::default() };
        // It may yet have to wait for room in a queue.
        let share = self.budget().transactions.take_anyway(before - self.transactions.counted());
        let received = ended.settlements.into_iter().map(|(delivery, _)| delivery).collect();
        Ok(Step { bodies: Bodies::Committing { _share: share }, received, ..post.into() })
    }

    /// The sends are forgotten, and what was received gets the verdict `then`. Without one it is unsettled again, or
    /// goes back to its queue if its subscription has ended.
    pub fn abort(&mut self, transaction: &str, then: Option<Verdict>) -> Result<Step> {
        let mut step = Step::default();
        for (delivery, _) in self.transactions.end(transaction)?.settlements {
            match then {
                None if self.subscriptions.contains_key(&delivery.tag.subscription) => self.unsettled.add(delivery),
                _ => step.post.settlements.push(delivery.settlement(then.unwrap_or(Verdict::Return))),
            }
        }
        Ok(step)
    }

    /// Commits a step that only settles, without waiting for its turn.
    pub async fn perform(&self, step: Step) -> Result<()> {
        Ok(Box::pin(settle(&self.runtime, &step.post.settlements)).await?)
    }

    /// For a step that has been refused: what it was to settle comes again. If the client `keeps` what a transaction has
    /// received, that is unsettled again instead.
    pub(super) async fn release(&self, step: Step, keeps: bool) -> Result<()> {
        let (mut settlements, mut kept) = (step.post.settlements, HashSet::new());
        for delivery in step.received.into_iter().filter(|one| keeps && self.is_subscribed(one.tag.subscription)) {
            kept.insert((delivery.queue.clone(), delivery.receipt));
            self.unsettled.add(delivery);
        }
        settlements.retain(|settlement| !kept.contains(&(settlement.queue.clone(), settlement.receipt)));
        settlements.iter_mut().for_each(|settlement| settlement.verdict = Verdict::Nack);
        Ok(settle(&self.runtime, &settlements).await?)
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
