//! SUBSCRIBE and UNSUBSCRIBE, and the MESSAGE frames between them.

use std::{collections::HashMap, sync::Arc};

use baton_model::{Destination, selector::Selector};
use baton_runtime::{Envelope, memory::Budget};
use baton_stomp_codec::{Command, Frame, Version, message};
use tokio::sync::oneshot;

use super::{
    addresses::{routed, source},
    durable::DurableHeaders,
    refusal::{Refusal, Result},
    writer::{Writer, receipt},
};
use crate::{
    broker::{AckMode, Connection, Durable, Sink, Subscribe, SubscriptionId, Tag, Temporaries},
    wire::{Chunk, Room},
};

const DEFAULT_PREFETCH: usize = 1000;
/// As ActiveMQ names each option, and as RabbitMQ or Artemis does.
const EXCLUSIVE: [&str; 2] = ["activemq.exclusive", "x-single-active-consumer"];
const NO_LOCAL: [&str; 2] = ["activemq.noLocal", "no-local"];
/// To ignore it would silently change which messages a consumer gets.
const RETROACTIVE: &str = "activemq.retroactive";

/// By the client's names for them.
#[derive(Default)]
pub struct Subscriptions(HashMap<String, Subscription>);

struct Subscription {
    id: SubscriptionId,
    /// As the client wrote it.
    destination: String,
    durable: Option<Durable>,
}

impl Subscriptions {
    pub fn id(&self, name: &str) -> SubscriptionId {
        self.0.get(name).map_or(SubscriptionId::NONE, |subscription| subscription.id)
    }

    /// Writes the receipt, before any message.
    pub async fn subscribe(&mut self, connection: &mut Connection, writer: &Writer, frame: &Frame) -> Result<()> {
        let destination = frame.required("destination")?.to_owned();
        let name = match frame.header("id") {
            None if writer.version == Version::V1_0 => format!("/subscription-to/{destination}"),
            _ => frame.required("id")?.to_owned(),
        };
        if self.0.contains_key(&name) {
            return Err(Refusal::expected("a subscription id that this connection is not using", &name));
        }
        let mut request = request(frame, &destination)?;
        let durable = request.durable.clone();
        let sink = Messages {
            writer: writer.clone(),
            budget: connection.budget().clone(),
            subscription: name.clone(),
            source: request.source.clone(),
            temporaries: connection.temporaries().clone(),
            mode: request.mode,
        };
        request.source = connection.resolve(request.source).await?;
        let id = connection.subscribe(request, sink, writer.send(frame.header("receipt").map(receipt))).await?;
        self.0.insert(name, Subscription { id, destination, durable });
        Ok(())
    }

    pub async fn unsubscribe(&mut self, connection: &mut Connection, frame: &Frame) -> Result<()> {
        let delete = match (DurableHeaders::of(frame)?, frame.header("id").and_then(|name| self.0.get(name))) {
            // RabbitMQ's clients say the same of a queue, which stays.
            (Some(DurableHeaders::Flagged(_)), Some(open)) => open.durable.clone(),
            (headers, _) => headers.map(|headers| headers.name(frame)).transpose()?,
        };
        let named = self.0.iter().filter(|(name, one)| match frame.header("id") {
            Some(wanted) => wanted == *name,
            None => frame.header("destination") == Some(&one.destination),
        });
        let named = Vec::from_iter(named.map(|(_, subscription)| subscription.id));
        if named.is_empty() && delete.is_none() {
            let found = frame.header("destination").filter(|_| frame.header("id").is_none());
            let found = found.map_or_else(|| frame.required("id"), Ok)?;
            return Err(Refusal::expected("one of this connection's subscriptions", found));
        }
        connection.unsubscribe(&named, delete.as_ref()).await?;
        self.0.retain(|_, subscription| connection.is_subscribed(subscription.id));
        Ok(())
    }
}

fn request(frame: &Frame, destination: &str) -> Result<Subscribe> {
    if frame.flag(RETROACTIVE) {
        return Err(Refusal::new(format!("`{RETROACTIVE}` is not supported; use a durable subscription")));
    }
    let mode = match frame.header("ack").unwrap_or("auto") {
        "auto" => AckMode::Auto,
        "client" => AckMode::Cumulative,
        "client-individual" => AckMode::Individual,
        other => return Err(Refusal::expected("auto, client or client-individual as `ack`", other)),
    };
    let prefetch = frame.number::<usize>("activemq.prefetchSize")?.or(frame.number("prefetch-count")?);
    let credit = prefetch.filter(|count| *count > 0).unwrap_or(DEFAULT_PREFETCH);
    let selector = frame.header("selector").filter(|text| !text.trim().is_empty()).map(Selector::parse).transpose()?;
    let source = source(&routed(frame, "subscription-type", destination)?)?;
    let is_queue = matches!(source, Destination::Queue(_) | Destination::TemporaryQueue(_));
    let durable = match DurableHeaders::of(frame)? {
        None | Some(DurableHeaders::Flagged(_)) if is_queue => None,
        None => DurableHeaders::check_absent(frame).map(|()| None)?,
        Some(headers) => Some(headers.name(frame)?),
    };
    let [exclusive, no_local] = [EXCLUSIVE, NO_LOCAL].map(|names| names.iter().any(|name| frame.flag(name)));
    let browses = frame.flag("browser");
    Ok(Subscribe {
        selector,
        durable,
        browses,
        exclusive,
        no_local,
        keeps_groups: false,
        mode,
        credit,
        ..Subscribe::new(source)
    })
}

/// Writes one subscription's MESSAGE frames.
struct Messages {
    writer: Writer,
    budget: Arc<Budget>,
    subscription: String,
    /// As the client knows it.
    source: Destination,
    temporaries: Temporaries,
    mode: AckMode,
}

impl Messages {
    fn encode(&self, Envelope { message, topic, origin, .. }: Envelope, tag: Tag, chunk: &mut Chunk) {
        let destination = match (&self.source, topic) {
            (Destination::Topic(_), Some(topic)) => Destination::Topic(topic).to_string(),
            (source, _) => source.to_string(),
        };
        let name = |to: &Destination| match self.temporaries.private(to) {
            Some(private) => private.to_string(),
            None => message::public_name(to),
        };
        let (mut frame, is_text) = message::frame(message, destination, origin.map(|origin| origin.to_string()), name);
        frame = frame.with_header("subscription", &self.subscription);
        if self.mode != AckMode::Auto {
            frame = frame.with_header("ack", format!("{}.{}", tag.subscription.0, tag.number));
        }
        let version = self.writer.version;
        chunk.add(|out| if is_text { frame.encode_as_text(version, out) } else { frame.encode(version, out) });
    }
}

impl Sink for Messages {
    type Room = Room;

    async fn room(&self) -> Option<Self::Room> {
        self.writer.chunks.room().await
    }

    fn write(
        &self,
        room: Self::Room,
        messages: &mut (dyn Iterator<Item = (Envelope, Tag)> + Send),
        written: Option<oneshot::Sender<()>>,
    ) {
        let mut chunk = Chunk::default();
        chunk.written = written;
        while !chunk.is_full()
            && let Some((envelope, tag)) = messages.next()
        {
            self.encode(envelope, tag, &mut chunk);
        }
        room.send(chunk.within(&self.budget).into());
    }

    async fn end_browsing(&self) {
        let end = Frame::new(Command::Message)
            .with_header("subscription", &self.subscription)
            .with_header("destination", self.source.to_string())
            .with_header("message-id", "0")
            .with_header("browser", "end");
        self.writer.send([end]).await;
    }
}
