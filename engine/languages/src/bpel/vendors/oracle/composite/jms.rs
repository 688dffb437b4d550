//! The JMS adapter, on Baton's own queues and topics.

use baton_model::{Destination, Span};

use super::spec::Spec;
use crate::bpel::compile::adapter::{Adapter, Field, Format, Messaging, Payload, Properties, Transport};

/// The dialect knows the other fields of a message, whatever carries it.
const ALIASES: [(&str, Field); 2] =
    [("jca.jms.JMSDeliveryMode", Field::DeliveryMode), ("jca.jms.JMSReplyTo", Field::ReplyTo)];

pub fn adapter(spec: &Spec, properties: &mut Properties) -> Option<Adapter> {
    let at = &spec.origin;
    let name = match &spec.class[..] {
        "JmsConsumeActivationSpec" | "JmsProduceInteractionSpec" => properties.required("DestinationName", at)?,
        "JmsRequestReplyInteractionSpec" => {
            properties.differs("ReplyDestinationName", "the reply comes to the request's own JMSReplyTo");
            properties.required("RequestDestinationName", at)?
        }
        other => {
            return properties
                .refuse(at, format!("`{other}` is not supported; consume the queue, and receive from it"));
        }
    };
    // Only the application server knew what a name stood for.
    let is_topic = properties.text("DurableSubscriber").is_some()
        || [&spec.location, &name].iter().any(|it| it.to_ascii_lowercase().contains("topic"));
    let destination = if is_topic { Destination::topic(&name) } else { Destination::queue(&name) };
    let mut span = |name| properties.number(name).map(Span::from_millis).filter(|span| span.is_positive());
    let messaging = Messaging {
        ttl: span("TimeToLive"),
        timeout: span("RequestTimeout"),
        priority: properties.read("Priority", Field::priority),
        selector: properties.text("MessageSelector"),
        destination: properties.or_refuse(at, destination)?,
    };
    properties.only("PayloadType", &["TextMessage", "BytesMessage"], "use a text or bytes message");
    properties.only("UnitOfOrder", &[], "send from a process of the compact language, with a `group`");
    properties.only("EnableStreaming", &["false"], "remove it");
    properties.cosmetic(
        "DeliveryMode UseMessageListener UseTemporaryReplyDestination AllowTemporaryReplyDestination \
         UseCorrelation SuppressHeaders adapter.jms.receive.threads adapter.jms.receive.timeout adapter.jms.retry.interval",
    );
    let is_bytes = properties.text("PayloadType").is_some_and(|kind| kind == "BytesMessage");
    let mut payload = |message| {
        let mut payload: Payload = spec.payload(message, properties)?;
        if is_bytes && !matches!(payload.format, Format::Bytes) {
            payload.encoding.get_or_insert("UTF-8".into());
        }
        payload.is_text = !is_bytes;
        Some(payload)
    };
    let (input, output) = (payload(&spec.request)?, spec.response.as_ref().and_then(&mut payload));
    let adapter = Adapter::new(at.clone(), Transport::Messaging(messaging), input);
    Some(Adapter { output, aliases: ALIASES.to_vec(), ..adapter })
}
