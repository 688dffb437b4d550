//! Temporary destinations under names that their clients chose, and news of them for clients that keep a list.
//!
//! A node knows those of its own clients at once. It reads the others' only while one of its clients is watching.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use baton_core::{ErrorKind, QueueName, Result, Signal, locked};
use baton_model::Destination;
use baton_store as store;
use tokio::{
    sync::{
        Mutex as AsyncMutex,
        broadcast::{self, error::TryRecvError},
    },
    time::{Instant, sleep},
};
use uuid::Uuid;

use super::{
    Broker, Session,
    belongings::{Ending, Temporary},
};
use crate::node::{Wakeups, deadline};

/// Every such name has it, and no name that Baton makes up does.
const MARK: char = ':';
/// A watcher that falls further behind is told of all that exist instead.
const BACKLOG: usize = 1024;
/// The other nodes' names are read this often, in case a signal was lost or a node has died.
const PERIOD: Duration = Duration::from_secs(5);

/// The name of a token. A client hears only of what was made with its own.
type Creator = Option<Arc<str>>;
/// A destination, its creator, and whether it now exists.
type News = (Destination, Creator, bool);

pub struct TemporaryNames {
    known: Mutex<Known>,
    news: broadcast::Sender<News>,
    /// Held from reading the other nodes' names until they are known.
    reading: AsyncMutex<()>,
}

#[derive(Default)]
struct Known {
    /// Each with its session, if that is on this node.
    all: HashMap<Destination, (Creator, Option<Uuid>)>,
    by_session: HashMap<Uuid, HashSet<Destination>>,
}

impl Default for TemporaryNames {
    fn default() -> Self {
        Self { known: Mutex::default(), news: broadcast::Sender::new(BACKLOG), reading: AsyncMutex::default() }
    }
}

impl TemporaryNames {
    fn add(&self, destination: &Destination, creator: Creator, session: Uuid) {
        let mut known = locked(&self.known);
        known.all.insert(destination.clone(), (creator.clone(), Some(session)));
        known.by_session.entry(session).or_default().insert(destination.clone());
        self.news.send((destination.clone(), creator, true)).ok();
    }

    fn remove(&self, known: &mut Known, destination: &Destination, session: Uuid) {
        // A client that has come back may have made it again.
        if known.all.get(destination).is_some_and(|(_, owner)| *owner == Some(session))
            && let Some((creator, _)) = known.all.remove(destination)
        {
            self.news.send((destination.clone(), creator, false)).ok();
        }
    }

    pub(super) fn forget_session(&self, session: Uuid, wakeups: &Wakeups) {
        let mut known = locked(&self.known);
        if let Some(destinations) = known.by_session.remove(&session) {
            destinations.iter().for_each(|destination| self.remove(&mut known, destination, session));
            wakeups.pass_on(Signal::Temporaries);
        }
    }

    fn replace_others(&self, rows: Vec<(String, Option<String>)>) {
        let rows = rows.into_iter().filter_map(|(name, creator)| Some((name.parse().ok()?, creator.map(Arc::from))));
        let (others, mut known): (HashMap<Destination, Creator>, _) = (rows.collect(), locked(&self.known));
        let gone = known.all.extract_if(|name, (_, session)| session.is_none() && !others.contains_key(name));
        gone.for_each(|(name, (creator, _))| drop(self.news.send((name, creator, false))));
        for (name, creator) in others {
            known.all.entry(name).or_insert_with_key(|name| {
                self.news.send((name.clone(), creator.clone(), true)).ok();
                (creator, None)
            });
        }
    }
}

impl Broker {
    /// Whether a temporary destination may still have a reader. That is known only of those whose name a client chose.
    pub async fn temporary_exists(&self, destination: &Destination) -> Result<bool> {
        let is_here = || locked(&self.temporary_names.known).all.get(destination).is_some_and(|(_, at)| at.is_some());
        if !is_chosen(destination) || is_here() {
            return Ok(true);
        }
        store::temporary_names::exists(&mut *self.database.connection().await?, &destination.to_string()).await
    }

    /// Of those that are made with the token named `creator`.
    pub async fn watch_temporaries(self: &Arc<Self>, creator: Option<&str>) -> Result<TemporaryWatch> {
        let is_first = self.temporary_names.news.receiver_count() == 0;
        let news = self.temporary_names.news.subscribe();
        if is_first {
            self.read_temporary_names().await?;
        }
        Ok(TemporaryWatch { broker: self.clone(), creator: creator.map(Arc::from), news, is_behind: true })
    }

    async fn read_temporary_names(&self) -> Result<()> {
        let _alone = self.temporary_names.reading.lock().await;
        let rows = store::temporary_names::elsewhere(&mut *self.database.connection().await?, self.node_id).await?;
        self.temporary_names.replace_others(rows);
        Ok(())
    }

    pub(super) async fn follow_temporary_names(&self) {
        let mut watch = self.wakeups.watch(Signal::Temporaries);
        while self.shutdown.rest(&mut watch, deadline(PERIOD)).await {
            if self.temporary_names.news.receiver_count() > 0 {
                let began = Instant::now();
                self.read_temporary_names().await.ok();
                // However many there are, and however fast they change, this takes a fifth of the time at most.
                sleep((began.elapsed() * 4).min(PERIOD)).await;
            }
        }
    }
}

fn is_chosen(destination: &Destination) -> bool {
    matches!(destination, Destination::TemporaryQueue(name) | Destination::TemporaryTopic(name) if name.contains(MARK))
}

impl Session {
    /// `creator` is the name of the client's token.
    pub async fn create_named(&self, destination: &Destination, creator: Option<&str>) -> Result<()> {
        if !is_chosen(destination) || destination.to_string().parse::<Destination>().is_err() {
            let found = baton_model::excerpt(&destination.to_string());
            let expected = "a temporary destination whose name has a `:`, and up to 255 bytes without `*` or `>`";
            return Err(ErrorKind::Invalid.because(format!("expected {expected}, found {found}")));
        }
        let name = Some((destination.clone(), creator.map(String::from)));
        let new = Temporary { session: self.id, queue: QueueName::of(destination), subscription: None, name };
        self.broker.belongings.temporaries.submit(new).await??;
        self.broker.temporary_names.add(destination, creator.map(Arc::from), self.id);
        self.broker.wakeups.pass_on(Signal::Temporaries);
        Ok(())
    }

    /// Discards one of its own, with any messages.
    pub async fn delete_named(&self, destination: &Destination) -> Result<()> {
        self.broker
            .belongings
            .endings
            .submit(Ending::Named { session: self.id, destination: destination.clone() })
            .await?;
        let (names, mut known) = (&self.broker.temporary_names, locked(&self.broker.temporary_names.known));
        known.by_session.entry(self.id).or_default().remove(destination);
        names.remove(&mut known, destination, self.id);
        self.broker.wakeups.pass_on(Signal::Temporaries);
        Ok(())
    }
}

pub struct TemporaryWatch {
    broker: Arc<Broker>,
    creator: Creator,
    news: broadcast::Receiver<News>,
    is_behind: bool,
}

impl TemporaryWatch {
    /// Destinations, in order, each with whether it now exists. The first call gives all that do, at once. It is safe
    /// to cancel.
    pub async fn next(&mut self) -> Vec<(Destination, bool)> {
        let mut changes = Vec::new();
        while !self.is_behind {
            let news = match changes.is_empty() {
                true => self.news.recv().await.map_err(|_| TryRecvError::Lagged(0)),
                false => self.news.try_recv(),
            };
            match news {
                Ok((name, creator, exists)) => changes.extend((creator == self.creator).then_some((name, exists))),
                Err(TryRecvError::Empty) => return changes,
                Err(_) => self.is_behind = true,
            }
        }
        let known = locked(&self.broker.temporary_names.known);
        (self.news, self.is_behind) = (self.news.resubscribe(), false);
        let own = known.all.iter().filter(|(_, (creator, _))| *creator == self.creator);
        changes.extend(own.map(|(name, _)| (name.clone(), true)));
        changes
    }
}
