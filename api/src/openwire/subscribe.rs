//! Opening and closing consumers. Each part of a consumer's destination is a subscription of the broker connection.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use baton_model::{Destination, selector::Selector, topic::TopicPattern};
use baton_openwire_codec::{
    ConnectionId, ConsumerId, ObjectId,
    command::{ConsumerInfo, RemoveInfo},
};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    advisory::{self, Advisories},
    consumer::{Consumer, Shared},
    dispatched::{Delivery, Number},
    output::Output,
    refusal::{Class, Refusal, Result},
};
use crate::broker::{Connection, Durable, Subscribe, SubscriptionId, virtual_queue};

const MAX_CONSUMERS: usize = 1000;
/// How often a consumer with a wildcard looks for new queues, and suppressed duplicates are looked after.
const PERIOD: Duration = Duration::from_secs(1);
/// As `last_delivered`: the client cannot say what its program has been given.
const UNKNOWN: Number = -2;

/// A consumer's session, and its number there.
pub type ConsumerKey = (i64, i64);

pub fn key(id: &ConsumerId) -> ConsumerKey {
    (id.session, id.value)
}

pub struct Consumers {
    pub(super) open: BTreeMap<ConsumerKey, Open>,
    shared: Arc<Shared>,
    ending: CancellationToken,
    pub next_check: Option<Instant>,
}

pub struct Open {
    pub consumer: Arc<Consumer>,
    info: ConsumerInfo,
    selector: Option<Selector>,
    /// Of the queues that it reads, whenever they appear.
    wildcards: Vec<String>,
    subscriptions: HashMap<Destination, SubscriptionId>,
    /// What the client has dropped as a duplicate, and when.
    pub suppressed: Vec<(Delivery, Instant)>,
}

impl Consumers {
    pub fn new(output: Output, connection: &ConnectionId, ending: CancellationToken) -> Self {
        let advisories = Advisories::new(output.clone(), connection);
        Self { open: BTreeMap::new(), shared: Arc::new(Shared::new(output, advisories)), ending, next_check: None }
    }

    pub fn get(&self, id: &ConsumerId) -> Option<&Arc<Consumer>> {
        self.open.get(&key(id)).map(|open| &open.consumer)
    }

    /// Those of a session that are no browsers.
    pub fn taking_in(&self, session: i64) -> impl Iterator<Item = ConsumerKey> {
        let all = self.open.range((session, i64::MIN)..=(session, i64::MAX));
        all.filter(|(_, open)| !open.consumer.is_browser).map(|(key, _)| *key)
    }

    /// For a delivery whose acknowledgement has been rolled back.
    pub fn restore(&self, consumer: ConsumerKey, delivery: Delivery) {
        if let Some(open) = self.open.get(&consumer) {
            open.consumer.state().dispatched.add(delivery);
        }
    }

    /// One that is open already stays as it is, since a failover client may ask twice.
    pub async fn add(&mut self, connection: &mut Connection, info: &ConsumerInfo) -> Result<()> {
        let parts = info.destination.parts()?;
        if advisory::is_wanted(&parts)? {
            return self.shared.advisories.start(connection, &info.id, &self.ending).await;
        }
        if self.open.contains_key(&key(&info.id)) {
            return Ok(());
        }
        if self.open.len() >= MAX_CONSUMERS {
            let expected = format!("at most {MAX_CONSUMERS} consumers on one connection");
            return Err(Class::Resources.because(format!("expected {expected}; close some, or open another")));
        }
        check_options(info, &parts)?;
        let selector = info.selector.as_deref().filter(|text| !text.trim().is_empty()).map(Selector::parse).transpose();
        let mut open = Open {
            consumer: Consumer::new(info, self.shared.clone(), connection.budget().clone()),
            info: info.clone(),
            selector: selector.map_err(|error| Class::Selector.because(error.to_string()))?,
            wildcards: Vec::new(),
            subscriptions: HashMap::new(),
            suppressed: Vec::new(),
        };
        if let Err(refusal) = open.subscribe_all(connection, parts).await {
            connection.unsubscribe(&Vec::from_iter(open.subscriptions.into_values()), None).await?;
            return Err(refusal);
        }
        open.consumer.start().await;
        if info.is_browser {
            open.wildcards.clear();
        } else if !open.wildcards.is_empty() {
            self.check_soon();
        }
        self.open.insert(key(&info.id), open);
        Ok(())
    }

    /// Gives the subscriptions that are to end. What the program has not been given will come again as new.
    pub fn remove(&mut self, connection: &mut Connection, info: &RemoveInfo) -> Vec<SubscriptionId> {
        let closed = match &info.id {
            ObjectId::Consumer(id) => key(id)..=key(id),
            ObjectId::Session(id) => (id.value, i64::MIN)..=(id.value, i64::MAX),
            ObjectId::Connection(_) => (i64::MIN, i64::MIN)..=(i64::MAX, i64::MAX),
            ObjectId::Producer(_) => return Vec::new(),
        };
        self.shared.advisories.stop_if(|id| closed.contains(&key(id)));
        let mut ended = Vec::new();
        for (_, open) in self.open.extract_if(closed, |_, _| true) {
            let mut state = open.consumer.state();
            open.suppressed.into_iter().for_each(|(delivery, _)| state.dispatched.add(delivery));
            state.dispatched.see(if info.last_delivered == UNKNOWN { Number::MAX } else { info.last_delivered });
            for subscription in open.subscriptions.into_values() {
                connection.seen_up_to(state.dispatched.last_seen(subscription));
                ended.push(subscription);
            }
        }
        ended
    }

    pub fn check_soon(&mut self) {
        self.next_check.get_or_insert_with(|| Instant::now() + PERIOD);
    }

    pub async fn check(&mut self, connection: &mut Connection) -> Result<()> {
        let outcome = self.check_each(connection).await;
        let is_needed = self.open.values().any(|open| !open.wildcards.is_empty() || !open.suppressed.is_empty());
        self.next_check = is_needed.then(|| Instant::now() + PERIOD);
        outcome
    }

    async fn check_each(&mut self, connection: &mut Connection) -> Result<()> {
        for open in self.open.values_mut() {
            let given_up = open.give_up_on_suppressed(connection)?;
            connection.perform(given_up).await?;
            // The client is told once, and keeps the queues that it has.
            open.follow_wildcards(connection).await.inspect_err(|_| open.wildcards.clear())?;
        }
        Ok(())
    }
}

impl Open {
    async fn subscribe_all(&mut self, connection: &mut Connection, parts: Vec<Destination>) -> Result<()> {
        for part in parts {
            let (Destination::Queue(name) | Destination::Topic(name)) = &part else {
                self.subscribe(connection, part).await?;
                continue;
            };
            TopicPattern::parse(name).map_err(|error| Class::Destination.because(error.to_string()))?;
            match &part {
                Destination::Queue(name) if name.contains(['*', '>']) => match virtual_queue(name) {
                    Some(queue) => self.subscribe(connection, queue?).await?,
                    None => self.wildcards.push(name.to_string()),
                },
                _ => self.subscribe(connection, part).await?,
            }
        }
        self.follow_wildcards(connection).await
    }

    async fn follow_wildcards(&mut self, connection: &mut Connection) -> Result<()> {
        for wildcard in self.wildcards.clone() {
            for queue in connection.queues_matching(&wildcard).await? {
                if !self.subscriptions.contains_key(&queue) {
                    self.subscribe(connection, queue).await?;
                }
            }
        }
        Ok(())
    }

    async fn subscribe(&mut self, connection: &mut Connection, source: Destination) -> Result<()> {
        let ((flow, sink), info) = (self.consumer.add_part(source.clone()), &self.info);
        let is_queue = matches!(source, Destination::Queue(_) | Destination::TemporaryQueue(_));
        let request = Subscribe {
            selector: self.selector.clone(),
            durable: info.subscription.clone().map(Durable::Unshared),
            browses: info.is_browser,
            exclusive: info.is_exclusive && is_queue,
            no_local: info.no_local,
            flow: Some(flow),
            ..Subscribe::new(source.clone())
        };
        let subscription = Box::pin(connection.subscribe(request, sink, async {})).await?;
        self.subscriptions.insert(source, subscription);
        Ok(())
    }
}

/// Refuses what would silently change which messages the consumer gets.
fn check_options(info: &ConsumerInfo, parts: &[Destination]) -> Result<()> {
    let has_topic = parts.iter().any(|part| matches!(part, Destination::Topic(_)));
    let unsupported = [
        (info.is_retroactive && has_topic, "`consumer.retroactive`", "use a durable subscription"),
        (info.priority != 0, "`consumer.priority`", "use `consumer.exclusive` for a consumer that has a standby"),
        (info.is_network, "a network of brokers", "use a bridge"),
        (
            info.subscription.is_some() && parts.len() > 1,
            "a durable subscription to a composite destination",
            "use a wildcard, or one subscription for each topic",
        ),
    ];
    let found = unsupported.into_iter().find(|(is_asked, ..)| *is_asked);
    found.map_or(Ok(()), |(_, what, instead)| Err(Refusal::unsupported(what, instead)))
}
