//! How the clients of ActiveMQ, Artemis and RabbitMQ each ask for a durable subscription, and what Baton calls it.

use baton_stomp_codec::Frame;

use super::refusal::{Refusal, Result};
use crate::broker::Durable;

/// ActiveMQ's, with the spelling of its early releases, and Artemis's.
const NAMES: [&str; 4] =
    ["activemq.subscriptionName", "activemq.subcriptionName", "durable-subscription-name", "durable-subscriber-name"];
const QUEUE_NAME: &str = "x-queue-name";

pub enum DurableHeaders {
    /// It belongs to the connection's client id, if there is one.
    Named(String),
    /// RabbitMQ's way, with the queue's name if the client gives one.
    Flagged(Option<String>),
}

impl DurableHeaders {
    /// What a SUBSCRIBE or UNSUBSCRIBE asks for.
    pub fn of(frame: &Frame) -> Result<Option<Self>> {
        if let Some(name) = NAMES.iter().find_map(|header| frame.header(header)) {
            return Ok(Some(Self::Named(name.to_owned())));
        }
        let is_durable = frame.boolean("durable")?.or(frame.boolean("persistent")?);
        let outlasts_consumer = frame.boolean("auto-delete")?.map(|deletes| !deletes).or(is_durable) == Some(true);
        Ok(outlasts_consumer.then(|| Self::Flagged(frame.header(QUEUE_NAME).map(String::from))))
    }

    /// Refuses a subscription to a topic that is to be shared, and yet to end with its consumers.
    pub fn check_absent(frame: &Frame) -> Result<()> {
        let cause = "expected `durable:true` and `auto-delete:false` with `x-queue-name`, since only a durable \
                     subscription has a name";
        frame.header(QUEUE_NAME).map_or(Ok(()), |_| Err(Refusal::new(cause)))
    }

    /// As in RabbitMQ, one without a name is known by its `id` and its topic together.
    pub fn name(self, frame: &Frame) -> Result<Durable> {
        Ok(match self {
            Self::Named(name) => Durable::OfClient(name),
            Self::Flagged(Some(name)) => Durable::Shared(name),
            Self::Flagged(None) => {
                let topic = frame.required("destination")?.trim();
                let topic = topic.strip_prefix("/topic/").unwrap_or(topic).replace('*', "+").replace('>', "#");
                Durable::Shared(format!("{topic}:{}", frame.required("id")?.trim()))
            }
        })
    }
}
