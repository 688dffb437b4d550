//! The queues that a consumer means by a wildcard, and the virtual topics that a queue's name stands for.

use baton_model::{Destination, topic::TopicPattern};
use baton_runtime::{
    access::Right,
    broker::{QueueInfo, QueueName},
};

use super::{
    connection::Connection,
    error::{Error, Result},
};

const PAGE: usize = 200;
/// Each wildcard, and how a queue's name has it.
const ESCAPES: [(&str, &str); 2] = [("*", "%2A"), (">", "%3E")];

/// The consumer and the topic in a name such as `Consumer.A.VirtualTopic.orders`.
fn split_virtual(name: &str) -> Option<(&str, &str)> {
    name.strip_prefix("Consumer.")?.split_once('.').filter(|(_, topic)| topic.starts_with("VirtualTopic."))
}

/// The one queue that collects from all the topics of a wildcard such as `Consumer.A.VirtualTopic.>`.
pub fn virtual_queue(wildcard: &str) -> Option<Result<Destination>> {
    split_virtual(wildcard).filter(|(consumer, _)| *consumer != "*")?;
    let name = ESCAPES.iter().fold(wildcard.to_owned(), |name, (plain, escaped)| name.replace(plain, escaped));
    Some(QueueName::named(&name).map(|queue| queue.destination()).map_err(Error::from))
}

pub(super) fn virtual_topic(queue: &QueueName) -> Option<Destination> {
    let levels = split_virtual(queue.as_str())?.1.split('.');
    let levels = levels.map(|level| ESCAPES.iter().find(|(_, escaped)| *escaped == level).map_or(level, |it| it.0));
    Some(Destination::Topic(Vec::from_iter(levels).join(".").into()))
}

impl Connection {
    /// Those that exist now and that the client may use. A durable subscription's queue is never among them, and a
    /// dead-letter queue only if the wildcard begins with `DLQ.`.
    pub async fn queues_matching(&self, wildcard: &str) -> Result<Vec<Destination>> {
        let pattern = TopicPattern::parse(wildcard).map_err(|error| Error::Invalid(error.to_string()))?;
        self.caller.may(Right::Send).or_else(|_| self.caller.may(Right::View))?;
        self.caller.may_reach(&Destination::Queue(wildcard.into()))?;
        let prefix = wildcard.split(['*', '>']).next().unwrap_or_default().trim_end_matches('.');
        let wants_dead_letters = QueueName::from_stored(wildcard).holds_dead_letters();
        let is_meant = |QueueInfo { name, subscription, .. }: &QueueInfo| {
            pattern.matches(name.as_str())
                && name.holds_dead_letters() == wants_dead_letters
                && (subscription.is_none() || name.as_str().starts_with("Consumer."))
                && self.caller.may_reach(&name.destination()).is_ok()
        };
        let (mut found, mut after) = (Vec::new(), just_before(prefix));
        loop {
            let page = Box::pin(self.runtime.broker.queues(after.as_ref(), PAGE)).await?;
            found.extend(page.items.iter().filter(|queue| is_meant(queue)).map(|queue| queue.name.destination()));
            after = page.next.filter(|last| last.as_str() <= prefix || last.as_str().starts_with(prefix));
            if after.is_none() {
                return Ok(found);
            }
        }
    }
}

/// A name that sorts before all that begin with the prefix, and after nearly all that sort before those.
fn just_before(prefix: &str) -> Option<QueueName> {
    let mut start = prefix.chars();
    let previous = char::from_u32(u32::from(start.next_back()?).checked_sub(1)?)?;
    Some(QueueName::from_stored(&format!("{}{previous}{}", start.as_str(), char::MAX)))
}
