//! SUBSCRIBE and UNSUBSCRIBE. Every subscription reads a queue: a topic's is temporary, unless it is durable.

use std::{collections::HashMap, sync::Arc};

use baton_model::{Destination, selector::Selector};
use baton_runtime::{
    access::Right,
    broker::{self, MessageFilter, QueueName, Verdict},
    etag::Expected,
};
use baton_stomp_codec::{Frame, Version};
use tokio::{sync::mpsc, task::JoinHandle};

use super::{
    Flag,
    addresses::routed,
    durable::Durable,
    pipeline::{receipt, settle},
    pump::{AckMode, Pump, Shared},
    refusal::{Refusal, Result},
};

const MAX_SUBSCRIPTIONS: usize = 1000;
const DEFAULT_PREFETCH: usize = 1000;
const MAX_PREFETCH: usize = 32_767;
/// Other brokers' options that would silently change which messages a consumer gets, and what to do instead.
const UNSUPPORTED: [(&str, &str); 5] = [
    ("activemq.exclusive", EXCLUSIVE),
    ("x-single-active-consumer", EXCLUSIVE),
    ("activemq.noLocal", NO_LOCAL),
    ("no-local", NO_LOCAL),
    ("activemq.retroactive", "use a durable subscription"),
];
const EXCLUSIVE: &str = "give the queue the order `serial`";
const NO_LOCAL: &str = "mark your messages with a header, and leave them out with a selector";

struct Subscription {
    serial: u64,
    /// As the client wrote it.
    destination: String,
    queue: QueueName,
    /// The queue was made for this subscription, and ends with it.
    owns_queue: bool,
    is_durable: bool,
    stop: Flag,
    pump: JoinHandle<()>,
}

pub struct Subscriptions {
    shared: Arc<Shared>,
    client_id: Option<String>,
    by_id: HashMap<String, Subscription>,
    last_serial: u64,
    /// Where a pump says why it cannot go on.
    failures: mpsc::Sender<Refusal>,
}

impl Subscriptions {
    pub fn new(shared: Arc<Shared>, client_id: Option<String>, failures: mpsc::Sender<Refusal>) -> Self {
        Self { shared, client_id, by_id: HashMap::new(), last_serial: 0, failures }
    }

    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub fn serial(&self, id: &str) -> Option<u64> {
        self.by_id.get(id).map(|subscription| subscription.serial)
    }

    /// Writes the receipt, before any message.
    pub async fn subscribe(&mut self, frame: &Frame) -> Result<()> {
        let destination = frame.required("destination")?;
        let id = self.new_id(frame, destination)?;
        let Terms { mode, prefetch, mut selector, browses } = Terms::of(frame)?;
        let (shared, asked) = (self.shared.clone(), selector.clone());
        shared.caller.may(if browses { Right::View } else { Right::Send })?;
        let source = shared.addresses.resolve_source(&routed(frame, "subscription-type", destination)?).await?;
        shared.caller.may_reach(&source)?;
        let (queue, owns_queue) = match QueueName::of(&source) {
            Some(_) if matches!(Durable::of(frame)?, Some(Durable::Named(_))) => {
                return Err(Refusal::expected("a /topic/ for a durable subscription; a queue needs none", destination));
            }
            Some(queue) => (self.follow_virtual_topic(queue).await?, false),
            None if browses => return Err(Refusal::expected("a queue to browse", destination)),
            None => self.follow_topic(frame, &source, selector.take()).await?,
        };
        let is_durable = !owns_queue && matches!(source, Destination::Topic(_));
        let session = shared.addresses.session().await?;
        let consumer = (!browses).then(|| session.consume(&queue, selector.as_ref()));
        shared.writer.send(frame.header("receipt").map(receipt)).await;

        self.last_serial += 1;
        let (serial, stop, failures) = (self.last_serial, Flag::default(), self.failures.clone());
        let pump = Pump { shared, id: id.clone(), serial, source, queue: queue.clone(), mode, stop: stop.clone() };
        let pump = tokio::spawn(async move {
            let outcome = match consumer {
                Some(consumer) => pump.consume(consumer, asked.as_ref(), prefetch).await,
                None => pump.browse(MessageFilter::selecting(selector)).await,
            };
            outcome.map_err(|refusal| failures.try_send(refusal)).ok();
        });
        let destination = destination.to_owned();
        self.by_id.insert(id, Subscription { serial, destination, queue, owns_queue, is_durable, stop, pump });
        Ok(())
    }

    fn new_id(&self, frame: &Frame, destination: &str) -> Result<String> {
        let id = match frame.header("id") {
            None if self.shared.writer.version == Version::V1_0 => format!("/subscription-to/{destination}"),
            _ => frame.required("id")?.to_owned(),
        };
        if self.by_id.contains_key(&id) {
            return Err(Refusal::expected("a subscription id that this connection is not using", &id));
        }
        if self.by_id.len() >= MAX_SUBSCRIPTIONS {
            let expected = format!("at most {MAX_SUBSCRIPTIONS} subscriptions on one connection");
            return Err(Refusal::new(format!("expected {expected}; unsubscribe from some, or open another")));
        }
        Ok(id)
    }

    /// As in ActiveMQ, the queue `Consumer.A.VirtualTopic.orders` gets what is published to `VirtualTopic.orders`.
    async fn follow_virtual_topic(&self, queue: QueueName) -> Result<QueueName> {
        if let Some((_, topic)) = queue.as_str().strip_prefix("Consumer.").and_then(|rest| rest.split_once('.'))
            && topic.starts_with("VirtualTopic.")
            && self.shared.caller.may(Right::Send).is_ok()
        {
            let topic = Destination::topic(topic)?;
            self.shared.caller.may_reach(&topic)?;
            self.shared
                .runtime
                .broker
                .feed_queue(&broker::Subscription { queue: queue.clone(), topic, selector: None })
                .await?;
        }
        Ok(queue)
    }

    /// The queue that gets the topic's messages, and whether it was made for this subscription alone.
    async fn follow_topic(
        &self,
        frame: &Frame,
        topic: &Destination,
        selector: Option<Selector>,
    ) -> Result<(QueueName, bool)> {
        match Durable::of(frame)? {
            Some(durable) if matches!(topic, Destination::Topic(_)) => {
                let queue = self.durable_queue(frame, &durable)?;
                let subscription = broker::Subscription { queue, topic: topic.clone(), selector };
                if durable.is_shared(self.client_id.as_deref()) {
                    self.check_unchanged(&subscription).await?;
                }
                self.shared.runtime.broker.subscribe(&subscription, &Expected::Anything).await?;
                Ok((subscription.queue, false))
            }
            Some(_) => Err(Refusal::new("expected a durable subscription to be to a /topic/, found a temporary one")),
            None => {
                Durable::check_absent(frame)?;
                Ok((self.shared.addresses.session().await?.subscribe(topic, selector.as_ref()).await?, true))
            }
        }
    }

    /// One consumer of a shared subscription may not change what the others get.
    async fn check_unchanged(&self, wanted: &broker::Subscription) -> Result<()> {
        let terms =
            |one: &broker::Subscription| (one.topic.clone(), one.selector.as_ref().map(|s| s.text().to_owned()));
        let existing = self.shared.runtime.broker.subscriptions().await?;
        match existing.iter().find(|one| one.queue == wanted.queue && terms(one) != terms(wanted)) {
            Some(other) => Err(Refusal::new(format!(
                "the shared subscription `{}` to {} has another topic or selector; use the same, or unsubscribe it first",
                other.queue, other.topic
            ))),
            None => Ok(()),
        }
    }

    fn durable_queue(&self, frame: &Frame, durable: &Durable) -> Result<QueueName> {
        let queue = durable.queue(frame, self.client_id.as_deref())?;
        self.shared.caller.may(Right::Send)?;
        self.shared.caller.may_reach(&queue.destination())?;
        Ok(queue)
    }

    /// The durable subscription that an UNSUBSCRIBE deletes.
    fn to_delete(&self, frame: &Frame) -> Result<Option<QueueName>> {
        let open = frame.header("id").and_then(|id| self.by_id.get(id));
        match (Durable::of(frame)?, open) {
            (None, _) => Ok(None),
            // RabbitMQ's clients say the same of a queue, which stays.
            (Some(Durable::Flagged(_)), Some(open)) => Ok(open.is_durable.then(|| open.queue.clone())),
            (Some(durable), _) => self.durable_queue(frame, &durable).map(Some),
        }
    }

    /// Gives the queues that were discarded.
    pub async fn unsubscribe(&mut self, frame: &Frame) -> Result<Vec<QueueName>> {
        let durable = self.to_delete(frame)?;
        let named = |id: &str, one: &Subscription| match frame.header("id") {
            Some(wanted) => wanted == id,
            None => frame.header("destination") == Some(&one.destination),
        };
        let ended = self.by_id.extract_if(|id, one| named(id, one) || durable.as_ref() == Some(&one.queue));
        let ended: Vec<Subscription> = ended.map(|(_, subscription)| subscription).collect();
        if ended.is_empty() && durable.is_none() {
            let found = frame.header("destination").filter(|_| frame.header("id").is_none());
            let found = found.map_or_else(|| frame.required("id"), Ok)?;
            return Err(Refusal::expected("one of this connection's subscriptions", found));
        }
        let mut discarded = Vec::new();
        for Subscription { serial, queue, owns_queue, .. } in stop_all(ended).await {
            if owns_queue {
                self.shared.ledger.take_all(serial);
                self.shared.addresses.session().await?.delete_queue(&queue).await?;
                discarded.push(queue);
            } else {
                self.give_back(serial).await?;
            }
        }
        if let Some(queue) = durable {
            self.shared.runtime.broker.unsubscribe(&queue).await?;
        }
        Ok(discarded)
    }

    /// For DISCONNECT: what the client had prefetched is not held against the messages.
    pub async fn leave(&mut self) -> Result<()> {
        for subscription in stop_all(self.by_id.drain().map(|(_, one)| one).collect()).await {
            self.give_back(subscription.serial).await?;
        }
        Ok(())
    }

    async fn give_back(&self, serial: u64) -> Result<()> {
        let open = self.shared.ledger.take_all(serial);
        let returned: Vec<_> = open.iter().map(|delivery| delivery.settlement(Verdict::Return)).collect();
        settle(&self.shared.runtime, &returned).await?;
        Ok(())
    }

    /// Leaves the unacknowledged messages to the end of the session.
    pub async fn close(self) {
        stop_all(self.by_id.into_values().collect()).await;
    }
}

async fn stop_all(mut subscriptions: Vec<Subscription>) -> Vec<Subscription> {
    subscriptions.iter().for_each(|subscription| subscription.stop.raise());
    for subscription in &mut subscriptions {
        (&mut subscription.pump).await.ok();
    }
    subscriptions
}

/// How a subscription wants its messages.
struct Terms {
    mode: AckMode,
    prefetch: usize,
    selector: Option<Selector>,
    browses: bool,
}

impl Terms {
    fn of(frame: &Frame) -> Result<Self> {
        if let Some((name, instead)) = UNSUPPORTED.iter().find(|(name, _)| frame.flag(name)) {
            return Err(Refusal::new(format!("`{name}` is not supported; {instead}")));
        }
        let mode = match frame.header("ack").unwrap_or("auto") {
            "auto" => AckMode::Auto,
            "client" => AckMode::Client,
            "client-individual" => AckMode::ClientIndividual,
            other => return Err(Refusal::expected("auto, client or client-individual as `ack`", other)),
        };
        let prefetch = frame.number::<usize>("activemq.prefetchSize")?.or(frame.number("prefetch-count")?);
        let prefetch = prefetch.filter(|count| *count > 0).unwrap_or(DEFAULT_PREFETCH).min(MAX_PREFETCH);
        let selector = frame.header("selector").filter(|text| !text.trim().is_empty()).map(Selector::parse);
        Ok(Self { mode, prefetch, selector: selector.transpose()?, browses: frame.flag("browser") })
    }
}
