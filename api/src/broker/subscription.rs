//! Subscribing and unsubscribing. Every subscription reads a queue: a topic's is temporary, unless it is durable.

use baton_model::{Destination, selector::Selector};
use baton_runtime::{
    access::Right,
    broker::{self, Enrolment, Grouping, KeyId, MessageFilter, QueueName, Taking, Verdict},
    etag::Expected,
};

use super::{
    connection::{Connection, Subscription},
    delivery::{AckMode, DeliveryTask, Sink},
    durable::Durable,
    error::{Error, Result},
    flow::Flow,
    pipeline::settle,
    temporary::is_temporary,
    unsettled::{SubscriptionId, Tag},
    wildcard::virtual_topic,
};

const MAX_SUBSCRIPTIONS: usize = 1000;
pub const MAX_CREDIT: usize = 32_767;

pub struct Subscribe {
    /// A topic may have wildcards. A temporary destination has its public name, and must be the connection's own.
    pub source: Destination,
    pub selector: Option<Selector>,
    pub durable: Option<Durable>,
    /// The name of a subscription to a topic that several consumers share, and that ends with the last of them.
    pub shared: Option<String>,
    /// That name is the same for all client ids.
    pub global: bool,
    /// It shows a queue's messages, and takes none.
    pub browses: bool,
    /// The browser goes on with the messages that come later.
    pub follows: bool,
    /// Only the oldest such consumer of a queue gets its messages.
    pub exclusive: bool,
    /// It leaves out what the connection itself publishes to the topic.
    pub no_local: bool,
    /// It may have many messages of a group unsettled, and not only one.
    pub keeps_groups: bool,
    pub mode: AckMode,
    /// The most messages that may be unsettled.
    pub credit: usize,
    /// A further limit, which the client moves.
    pub flow: Option<Flow>,
    /// For what is unsettled when the client unsubscribes.
    pub abandoned: Verdict,
}

impl Subscribe {
    pub fn new(source: Destination) -> Self {
        Self {
            source,
            selector: None,
            durable: None,
            shared: None,
            global: false,
            browses: false,
            follows: false,
            exclusive: false,
            no_local: false,
            keeps_groups: true,
            mode: AckMode::Individual,
            credit: MAX_CREDIT,
            flow: None,
            abandoned: Verdict::Return,
        }
    }
}

/// The queue that has a subscription's messages.
struct Opened {
    queue: QueueName,
    /// A browser has none.
    enrolment: Option<Enrolment>,
    /// It is for this subscription alone.
    owns_queue: bool,
}

impl Connection {
    /// `confirm` is awaited once the subscription exists, and before its first message is written.
    pub async fn subscribe(
        &mut self,
        request: Subscribe,
        sink: impl Sink,
        confirm: impl Future<Output = ()>,
    ) -> Result<SubscriptionId> {
        let Opened { queue, enrolment, owns_queue } = Box::pin(self.open_queue(&request)).await?;
        let Subscribe { source, selector, follows, keeps_groups, mode, credit, flow, abandoned, .. } = request;
        let mut consumer = None;
        if let Some(enrolment) = &enrolment {
            // A topic's selector is applied as its messages enter the queue.
            let applied = selector.as_ref().filter(|_| QueueName::of(&source).is_some());
            let groups = if keeps_groups { Grouping::Prefetching } else { Grouping::Sticky };
            let taking =
                self.session().await?.consume_as(enrolment, Taking { queue: &queue, selector: applied, groups });
            let client = (self.address, self.client_id.as_deref());
            consumer = Some((
                taking,
                self.runtime.insight.consuming(self.protocol, client, &source, &queue, selector.as_ref()),
            ));
        }
        confirm.await;

        self.last_subscription.0 += 1;
        let (subscription, stop, failed) = (self.last_subscription, self.ending.child_token(), self.failed.clone());
        let (runtime, unsettled, flow) =
            (self.runtime.clone(), self.unsettled.clone(), flow.unwrap_or_else(Flow::unlimited));
        let task = DeliveryTask {
            runtime,
            sink,
            subscription,
            queue: queue.clone(),
            mode,
            unsettled,
            flow,
            stop: stop.clone(),
        };
        let delivery = tokio::spawn(async move {
            let outcome = match consumer {
                Some((consumer, listed)) => task.consume(consumer, listed, credit.min(MAX_CREDIT)).await,
                None => task.browse(MessageFilter::selecting(selector), follows).await,
            };
            if let Err(error) = outcome {
                failed.try_send(error.into()).ok();
            }
        });
        self.subscriptions.insert(
            subscription,
            Subscription { source, enrolment, queue, owns_queue, abandoned, seen: u64::MAX, stop, delivery },
        );
        Ok(subscription)
    }

    async fn open_queue(&mut self, request: &Subscribe) -> Result<Opened> {
        let Subscribe { source, browses, exclusive, .. } = request;
        if self.subscriptions.len() >= MAX_SUBSCRIPTIONS {
            let expected = format!("at most {MAX_SUBSCRIPTIONS} subscriptions on one connection");
            return Err(Error::Invalid(format!("expected {expected}; unsubscribe from some, or open another")));
        }
        self.caller.may(if *browses { Right::View } else { Right::Send })?;
        self.caller.may_reach(source)?;
        if is_temporary(source) && !self.temporaries.has(source) {
            return Err(Error::Missing(format!(
                "expected a temporary destination of this connection's own, found {source}"
            )));
        }
        let refuse = |expected| Err(Error::expected(expected, &source.to_string()));
        match (QueueName::of(source), &request.durable) {
            (Some(_), Some(_)) => refuse("a /topic/ for a durable subscription; a queue needs none"),
            (Some(queue), None) => {
                let (queue, mut enrolment) = (self.follow_virtual_topic(queue).await?, None);
                if !browses {
                    enrolment = Some(self.session().await?.enrol(&queue, *exclusive).await?);
                }
                Ok(Opened { queue, enrolment, owns_queue: false })
            }
            (None, _) if *browses => refuse("a queue to browse"),
            (None, Some(_)) if is_temporary(source) => {
                Err(Error::Invalid("expected a durable subscription to be to a /topic/, found a temporary one".into()))
            }
            (None, _) => self.open_topic(request).await,
        }
    }

    async fn open_topic(&mut self, request: &Subscribe) -> Result<Opened> {
        let (topic, exclusive) = (&request.source, request.exclusive);
        let selector = match request.no_local {
            true => Some(Selector::except_from(request.selector.as_ref(), &self.identity)),
            false => request.selector.clone(),
        };
        let (enrolment, queue, owns_queue) = if let Some(durable) = &request.durable {
            let wanted = broker::Subscription { queue: self.durable_queue(durable)?, topic: topic.clone(), selector };
            let usage = self.durable_use(durable);
            let enrolled = self.session().await?.enrol_durably(&wanted, usage, exclusive).await;
            (enrolled.map_err(Error::about_name)?, wanted.queue, false)
        } else if let Some(name) = &request.shared {
            let token = self.caller.name().filter(|_| self.caller.names.is_limited());
            let key = KeyId::shared_subscription(name, self.client_id.as_deref().filter(|_| !request.global), token);
            let enrolled = self.session().await?.enrol_sharing(key, (topic, selector.as_ref()), exclusive).await;
            enrolled.map(|(enrolment, queue)| (enrolment, queue, false)).map_err(Error::about_name)?
        } else {
            let session = self.session().await?;
            let queue = session.subscribe(topic, selector.as_ref()).await?;
            (session.enrol(&queue, false).await?, queue, true)
        };
        Ok(Opened { queue, enrolment: Some(enrolment), owns_queue })
    }

    /// As in ActiveMQ, the queue `Consumer.A.VirtualTopic.orders` gets what is published to `VirtualTopic.orders`.
    async fn follow_virtual_topic(&self, queue: QueueName) -> Result<QueueName> {
        if let Some(topic) = virtual_topic(&queue)
            && self.caller.may(Right::Send).is_ok()
        {
            self.caller.may_reach(&topic)?;
            self.runtime
                .broker
                .feed_queue(&broker::Subscription { queue: queue.clone(), topic, selector: None })
                .await?;
        }
        Ok(queue)
    }

    /// For a subscription that is about to end: its later deliveries will come again as if for the first time.
    pub fn seen_up_to(&mut self, last: Tag) {
        self.subscriptions.entry(last.subscription).and_modify(|subscription| subscription.seen = last.number);
    }

    pub fn is_subscribed(&self, subscription: SubscriptionId) -> bool {
        self.subscriptions.contains_key(&subscription)
    }

    /// Whether the policy of the subscription's queue says how long a refused message waits.
    pub fn has_own_delays(&self, subscription: SubscriptionId) -> bool {
        self.subscriptions.get(&subscription).is_some_and(|one| self.runtime.broker.has_own_delays(&one.queue))
    }

    /// Unless they say otherwise, what they have left unsettled comes again, and that is not held against the messages.
    /// To delete a durable subscription also ends this connection's consumers of it.
    pub async fn unsubscribe(&mut self, subscriptions: &[SubscriptionId], delete: Option<&Durable>) -> Result<()> {
        let deleted = delete.map(|durable| self.durable_queue(durable)).transpose()?;
        let ended =
            self.subscriptions.extract_if(|id, one| subscriptions.contains(id) || deleted.as_ref() == Some(&one.queue));
        let mut ended = Vec::from_iter(ended);
        ended.iter().for_each(|(_, subscription)| subscription.stop.cancel());
        for (_, subscription) in &mut ended {
            (&mut subscription.delivery).await.ok();
        }
        for (id, Subscription { queue, owns_queue, enrolment, abandoned, seen, .. }) in ended {
            let open = self.unsettled.take_all(id);
            if owns_queue {
                self.session().await?.delete_queue(&queue).await?;
                self.forget_queue(&queue);
            } else {
                let verdict = |tag: Tag| if tag.number <= seen { abandoned } else { Verdict::Undelivered };
                let returned = Vec::from_iter(open.iter().map(|delivery| delivery.settlement(verdict(delivery.tag))));
                settle(&self.runtime, &returned).await?;
            }
            if let Some(enrolment) = enrolment {
                self.dismiss(id, queue, enrolment).await?;
            }
        }
        if let Some(queue) = deleted {
            self.runtime.broker.unsubscribe(&queue, None, &Expected::Anything).await?;
            self.forget_queue(&queue);
        }
        Ok(())
    }

    /// For a client that says goodbye: what it had prefetched is not held against the messages.
    pub async fn leave(&mut self) {
        // Their queues and enrolments are discarded with the session, as is whatever cannot be given back now.
        self.subscriptions.values_mut().for_each(|one| (one.owns_queue, one.enrolment) = (false, None));
        self.unsubscribe(&Vec::from_iter(self.subscriptions.keys().copied()), None).await.ok();
    }
}
