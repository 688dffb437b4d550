//! How the clients of ActiveMQ, Artemis and RabbitMQ each ask for a durable subscription, and what Baton calls it.

use baton_runtime::broker::QueueName;
use baton_stomp_codec::Frame;

use super::refusal::{Refusal, Result};

/// ActiveMQ's, with the spelling of its early releases, and Artemis's.
const NAMES: [&str; 4] =
    ["activemq.subscriptionName", "activemq.subcriptionName", "durable-subscription-name", "durable-subscriber-name"];
const QUEUE_NAME: &str = "x-queue-name";

pub enum Durable {
    /// It belongs to the connection's client id, if there is one.
    Named(String),
    /// RabbitMQ's way, with the queue's name if the client gives one.
    Flagged(Option<String>),
}

impl Durable {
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

    /// Whether others may be reading it at the same time.
    pub fn is_shared(&self, client_id: Option<&str>) -> bool {
        client_id.is_none() || matches!(self, Self::Flagged(_))
    }

    /// As in RabbitMQ, one without a name is known by its `id` and its topic together.
    pub fn queue(&self, frame: &Frame, client_id: Option<&str>) -> Result<QueueName> {
        let name = match (self, client_id) {
            (Self::Named(name), Some(client)) => format!("{client}:{name}"),
            (Self::Named(name), None) | (Self::Flagged(Some(name)), _) => name.clone(),
            (Self::Flagged(None), _) => {
                let topic = frame.required("destination")?.trim();
                let topic = topic.strip_prefix("/topic/").unwrap_or(topic).replace('*', "+").replace('>', "#");
                format!("{topic}:{}", frame.required("id")?.trim())
            }
        };
        Ok(QueueName::named(&name)?)
    }
}
