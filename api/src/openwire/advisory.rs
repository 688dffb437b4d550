//! The advisories about temporary destinations, to which every client subscribes by itself.
//!
//! A client refuses to send to a temporary destination that it has not been told of. So it hears of those that its
//! token's connections make, and of any other just before a message that asks for a reply there.

use std::{
    collections::{HashSet, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use baton_model::Destination;
use baton_openwire_codec::{
    Command, ConnectionId, ConsumerId, Frame, Kind, Name,
    command::{DestinationInfo, Message, MessageDispatch, MessageType},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    output::Output,
    refusal::{Refusal, Result},
};
use crate::{broker::Connection, wire::Chunk};

const PREFIX: &str = "ActiveMQ.Advisory.";
const QUEUES: &str = "ActiveMQ.Advisory.TempQueue";
const TOPICS: &str = "ActiveMQ.Advisory.TempTopic";
/// The client searches its whole list at each send. Beyond this many, the oldest whose messages are settled are
/// withdrawn.
const MAX_ANNOUNCED: usize = 4096;

/// Whether a consumer of these is the client's own. Any other advisory is refused, since none would ever come.
pub fn is_wanted(parts: &[Destination]) -> Result<bool> {
    fn advisory(part: &Destination) -> Option<&str> {
        if let Destination::Topic(name) = part { name.starts_with(PREFIX).then_some(name) } else { None }
    }
    match Vec::from_iter(parts.iter().filter_map(advisory))[..] {
        [] => Ok(false),
        [QUEUES, TOPICS] | [TOPICS, QUEUES] if parts.len() == 2 => Ok(true),
        [name, ..] => {
            Err(Refusal::unsupported(&format!("the advisory topic `{name}`"), "use Baton's metrics or events"))
        }
    }
}

/// Clones are handles on the same.
#[derive(Clone)]
pub struct Advisories(Arc<Inner>);

struct Inner {
    output: Output,
    /// How the names of the connection's own begin. The client knows of those.
    own: String,
    told: Mutex<Option<Told>>,
}

/// What the client has been told exists.
struct Told {
    consumer: ConsumerId,
    watched: HashSet<Destination>,
    /// Each is shared with the unsettled deliveries that name it.
    announced: HashSet<Arc<Destination>>,
    oldest_first: VecDeque<Destination>,
    _watching: DropGuard,
}

impl Advisories {
    pub fn new(output: Output, connection: &ConnectionId) -> Self {
        Self(Arc::new(Inner { output, own: format!("{}:", connection.value), told: Mutex::default() }))
    }

    fn told(&self) -> MutexGuard<'_, Option<Told>> {
        self.0.told.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns once the client has been sent those that exist.
    pub async fn start(&self, connection: &Connection, id: &ConsumerId, ending: &CancellationToken) -> Result<()> {
        if self.told().as_ref().is_some_and(|told| told.consumer != *id) {
            return Err(Refusal::unsupported("a second consumer of advisories", "use Baton's metrics or events"));
        }
        let (mut watch, stop) = (connection.watch_temporaries().await?, ending.child_token());
        *self.told() = Some(Told {
            consumer: id.clone(),
            watched: HashSet::new(),
            announced: HashSet::new(),
            oldest_first: VecDeque::new(),
            _watching: stop.clone().drop_guard(),
        });
        self.tell(watch.next().await).await;
        let advisories = self.clone();
        tokio::spawn(stop.run_until_cancelled_owned(async move {
            loop {
                advisories.tell(watch.next().await).await;
            }
        }));
        Ok(())
    }

    pub fn stop_if(&self, is_closed: impl Fn(&ConsumerId) -> bool) {
        self.told().take_if(|told| is_closed(&told.consumer));
    }

    async fn tell(&self, changes: Vec<(Destination, bool)>) {
        let mut changes = VecDeque::from_iter(changes.into_iter().filter(|(changed, _)| self.is_foreign(changed)));
        while !changes.is_empty() {
            let Some(room) = self.0.output.writer.room().await else { return };
            let (mut told, mut chunk) = (self.told(), Chunk::default());
            let Some(told) = &mut *told else { return };
            while !chunk.is_full()
                && let Some((changed, exists)) = changes.pop_front()
            {
                self.0.output.add(&mut chunk, advisory(&told.consumer, &changed, exists));
                if exists {
                    told.watched.insert(changed);
                } else {
                    told.watched.remove(&changed);
                }
            }
            room.send(chunk.into());
        }
    }

    /// Adds what the client must hear before a message with this `replyTo`, and gives what its delivery must keep.
    pub fn announce(&self, reply_to: &Destination, chunk: &mut Chunk) -> Option<Arc<Destination>> {
        let mut told = self.is_foreign(reply_to).then(|| self.told())?;
        let told = told.as_mut().filter(|told| !told.watched.contains(reply_to))?;
        // Each time, since another consumer's chunk with the same advisory may be written later than this one.
        self.0.output.add(chunk, advisory(&told.consumer, reply_to, true));
        if let Some(kept) = told.announced.get(reply_to) {
            return Some(kept.clone());
        }
        // Two for one, so that the list shrinks again.
        for _ in 0..told.oldest_first.len().saturating_sub(MAX_ANNOUNCED).min(2) {
            let oldest = told.oldest_first.pop_front()?;
            if told.announced.get(&oldest).is_some_and(|kept| Arc::strong_count(kept) > 1) {
                told.oldest_first.push_back(oldest);
            } else if told.announced.remove(&oldest) && !told.watched.contains(&oldest) {
                self.0.output.add(chunk, advisory(&told.consumer, &oldest, false));
            }
        }
        let kept = Arc::new(reply_to.clone());
        told.announced.insert(kept.clone());
        told.oldest_first.push_back(reply_to.clone());
        Some(kept)
    }

    fn is_foreign(&self, destination: &Destination) -> bool {
        match destination {
            Destination::TemporaryQueue(name) | Destination::TemporaryTopic(name) => !name.starts_with(&self.0.own),
            Destination::Queue(_) | Destination::Topic(_) => false,
        }
    }
}

fn advisory(consumer: &ConsumerId, about: &Destination, exists: bool) -> MessageDispatch {
    let text = if matches!(about, Destination::TemporaryQueue(_)) { QUEUES } else { TOPICS };
    let topic = Name { kind: Kind::Topic, text: text.into() };
    let subject = DestinationInfo { destination: about.into(), removes: !exists, ..DestinationInfo::default() };
    let message = Message { destination: topic.clone(), subject: Some(Frame::new(subject)), ..Message::default() };
    let message = Some(Frame::new(Command::Message(MessageType::Plain, Box::new(message))));
    MessageDispatch { consumer: consumer.clone(), destination: Some(topic), message, redeliveries: 0 }
}
