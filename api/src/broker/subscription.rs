//! Subscribing and unsubscribing. Every subscription reads a queue: a topic's is temporary, unless it is durable.

use baton_model::{Destination, selector::Selector};
use baton_runtime::{
    access::Right,
    broker::{self, MessageFilter, QueueName, Verdict},
    etag::Expected,
};

use super::{
    connection::{Connection, Subscription},
    delivery::{AckMode, DeliveryTask, Sink},
    error::{Error, Result},
    pipeline::settle,
    unsettled::SubscriptionId,
};

const MAX_SUBSCRIPTIONS: usize = 1000;
const MAX_CREDIT: usize = 32_767;

pub struct Subscribe {
    /// A topic may have wildcards. A temporary destination has its private name, so it cannot be another's.
    pub source: Destination,
    pub selector: Option<Selector>,
    pub durable: Option<Durable>,
    /// It shows a queue's messages, and takes none.
    pub browses: bool,
    pub mode: AckMode,
    /// The most messages that may be unsettled.
    pub credit: usize,
}

/// The name of a subscription that collects a topic's messages while its consumers are away.
#[derive(Clone)]
pub enum Durable {
    /// It belongs to the connection's client id. Without one, it is shared.
    OfClient(String),
    /// Several connections may read it at once.
    Shared(String),
}

impl Connection {
    /// `confirm` is awaited once the subscription exists, and before its first message is written.
    pub async fn subscribe(
        &mut self,
        request: Subscribe,
        sink: impl Sink,
        confirm: impl Future<Output = ()>,
    ) -> Result<SubscriptionId> {
        let (source, queue, owns_queue) = self.open_queue(&request).await?;
        let Subscribe { selector, browses, mode, credit, .. } = request;
        // A topic's selector is applied as its messages enter the queue.
        let applied = selector.as_ref().filter(|_| QueueName::of(&source).is_some());
        let mut consumer = None;
        if !browses {
            let taking = self.session().await?.consume(&queue, applied);
            let listed =
                self.runtime.insight.consuming(self.protocol, self.address, &source, &queue, selector.as_ref());
            consumer = Some((taking, listed));
        }
        confirm.await;

        self.last_subscription.0 += 1;
        let (subscription, stop, failed) = (self.last_subscription, self.ending.child_token(), self.failed.clone());
        let (runtime, unsettled) = (self.runtime.clone(), self.unsettled.clone());
        let task =
            DeliveryTask { runtime, sink, subscription, queue: queue.clone(), mode, unsettled, stop: stop.clone() };
        let delivery = tokio::spawn(async move {
            let outcome = match consumer {
                Some((consumer, listed)) => task.consume(consumer, listed, credit.min(MAX_CREDIT)).await,
                None => task.browse(MessageFilter::selecting(selector)).await,
            };
            if let Err(error) = outcome {
                failed.try_send(error.into()).ok();
            }
        });
        self.subscriptions.insert(subscription, Subscription { queue, owns_queue, stop, delivery });
        Ok(subscription)
    }

    /// The source's public name, the queue that has its messages, and whether that is for this subscription alone.
    async fn open_queue(&mut self, request: &Subscribe) -> Result<(Destination, QueueName, bool)> {
        if self.subscriptions.len() >= MAX_SUBSCRIPTIONS {
            let expected = format!("at most {MAX_SUBSCRIPTIONS} subscriptions on one connection");
            return Err(Error::Invalid(format!("expected {expected}; unsubscribe from some, or open another")));
        }
        self.caller.may(if request.browses { Right::View } else { Right::Send })?;
        let source = self.resolve(request.source.clone()).await?;
        self.caller.may_reach(&source)?;
        let refuse = |expected| Err(Error::expected(expected, &request.source.to_string()));
        let (queue, owns_queue) = match (QueueName::of(&source), &request.durable) {
            (Some(_), Some(_)) => return refuse("a /topic/ for a durable subscription; a queue needs none"),
            (Some(queue), None) => (self.follow_virtual_topic(queue).await?, false),
            (None, _) if request.browses => return refuse("a queue to browse"),
            (None, None) => (self.session().await?.subscribe(&source, request.selector.as_ref()).await?, true),
            (None, Some(durable)) => (self.subscribe_durably(durable, &source, request.selector.clone()).await?, false),
        };
        Ok((source, queue, owns_queue))
    }

    /// As in ActiveMQ, the queue `Consumer.A.VirtualTopic.orders` gets what is published to `VirtualTopic.orders`.
    async fn follow_virtual_topic(&self, queue: QueueName) -> Result<QueueName> {
        if let Some((_, topic)) = queue.as_str().strip_prefix("Consumer.").and_then(|rest| rest.split_once('.'))
            && topic.starts_with("VirtualTopic.")
            && self.caller.may(Right::Send).is_ok()
        {
            let topic = Destination::topic(topic).map_err(|error| Error::Invalid(error.to_string()))?;
            self.caller.may_reach(&topic)?;
            self.runtime
                .broker
                .feed_queue(&broker::Subscription { queue: queue.clone(), topic, selector: None })
                .await?;
        }
        Ok(queue)
    }

    async fn subscribe_durably(
        &self,
        name: &Durable,
        topic: &Destination,
        selector: Option<Selector>,
    ) -> Result<QueueName> {
        if !matches!(topic, Destination::Topic(_)) {
            return Err(Error::Invalid(
                "expected a durable subscription to be to a /topic/, found a temporary one".into(),
            ));
        }
        let subscription = broker::Subscription { queue: self.durable_queue(name)?, topic: topic.clone(), selector };
        if self.client_id.is_none() || matches!(name, Durable::Shared(_)) {
            self.check_unchanged(&subscription).await?;
        }
        self.runtime.broker.subscribe(&subscription, &Expected::Anything).await?;
        Ok(subscription.queue)
    }

    /// One consumer of a shared subscription may not change what the others get.
    async fn check_unchanged(&self, wanted: &broker::Subscription) -> Result<()> {
        match self.runtime.broker.subscription(&wanted.queue).await?.filter(|one| one.etag() != wanted.etag()) {
            Some(other) => Err(Error::Invalid(format!(
                "the shared subscription `{}` to {} has another topic or selector; use the same, or unsubscribe it first",
                other.queue, other.topic
            ))),
            None => Ok(()),
        }
    }

    fn durable_queue(&self, durable: &Durable) -> Result<QueueName> {
        let queue = match (durable, &self.client_id) {
            (Durable::OfClient(name), Some(client)) => QueueName::named(&format!("{client}:{name}"))?,
            (Durable::OfClient(name) | Durable::Shared(name), _) => QueueName::named(name)?,
        };
        self.caller.may(Right::Send)?;
        self.caller.may_reach(&queue.destination())?;
        Ok(queue)
    }

    pub fn is_subscribed(&self, subscription: SubscriptionId) -> bool {
        self.subscriptions.contains_key(&subscription)
    }

    /// What they have left unsettled comes again, and that is not held against the messages. To delete a durable
    /// subscription also ends this connection's consumers of it.
    pub async fn unsubscribe(&mut self, subscriptions: &[SubscriptionId], delete: Option<&Durable>) -> Result<()> {
        let deleted = delete.map(|durable| self.durable_queue(durable)).transpose()?;
        let ended =
            self.subscriptions.extract_if(|id, one| subscriptions.contains(id) || deleted.as_ref() == Some(&one.queue));
        let mut ended = Vec::from_iter(ended);
        ended.iter().for_each(|(_, subscription)| subscription.stop.cancel());
        for (_, subscription) in &mut ended {
            (&mut subscription.delivery).await.ok();
        }
        for (id, Subscription { queue, owns_queue, .. }) in ended {
            let open = self.unsettled.take_all(id);
            if owns_queue {
                self.session().await?.delete_queue(&queue).await?;
                self.transactions.forget(&queue);
            } else {
                let returned = Vec::from_iter(open.iter().map(|delivery| delivery.settlement(Verdict::Return)));
                settle(&self.runtime, &returned).await?;
            }
        }
        if let Some(queue) = deleted {
            self.runtime.broker.unsubscribe(&queue, None, &Expected::Anything).await?;
        }
        Ok(())
    }

    /// For a client that says goodbye: what it had prefetched is not held against the messages.
    pub async fn leave(&mut self) {
        // Their queues are discarded with the session, as is whatever cannot be given back now.
        self.subscriptions.values_mut().for_each(|subscription| subscription.owns_queue = false);
        self.unsubscribe(&Vec::from_iter(self.subscriptions.keys().copied()), None).await.ok();
    }
}
