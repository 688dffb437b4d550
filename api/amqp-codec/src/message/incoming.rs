//! A message that a client has sent, as one of Baton's.

use baton_model::{
    Destination, Outgoing, Property, Span, Timestamp, Value as Stored,
    jms::{Extras, GROUP_SEQUENCE, Producer},
    message::{DEFAULT_PRIORITY, MAX_PRIORITY},
};
use bytes::{Bytes, BytesMut};

use super::{
    DELIVERY_DELAY, DELIVERY_TIME, DESTINATION_KIND, REPLY_KIND, RESERVED, SCHEDULED_DELAY,
    body::{self, Form},
    field,
    sections::Sections,
};
use crate::{
    address,
    decode::Value,
    encode::Encoder,
    entry::Converter,
    error::{Condition, Result, malformed},
    fields::Fields,
    id,
};

/// Ignoring these would send once what was meant to be sent on a schedule.
const REPEATING: [&str; 2] = ["AMQ_SCHEDULED_CRON", "AMQ_SCHEDULED_REPEAT"];

pub struct Incoming {
    pub message: Outgoing,
    /// Where its own `to` sends it. That counts only on a link without an address.
    pub to: Result<Destination>,
    /// The length of its body.
    pub body_bytes: usize,
}

/// `payload` is all of a delivery's bytes.
pub fn read(payload: &Bytes, now: Timestamp) -> Result<Incoming> {
    let sections = Sections::split(payload)?;
    sections.check()?;
    let (header, properties) = (sections.header.fields()?, sections.properties.fields()?);
    let (mut message, form) = body::read(payload, &sections, &properties)?;
    let text = |index, name| properties.get(index, name, Value::text);
    let time = |index, name| properties.get(index, name, |value| value.integer().map(Timestamp::from_millis));

    let fields = &mut message.fields;
    fields.correlation_id = properties.get(field::CORRELATION_ID, "correlation-id", id::correlation_id)?;
    fields.reply_to = reply_to(&sections, &properties)?;
    fields.kind = text(field::SUBJECT, "subject")?.map(String::from);
    fields.group = text(field::GROUP_ID, "group-id")?.filter(|name| !name.is_empty()).map(String::from);
    let priority = header.get(1, "priority", Value::integer::<u8>)?;
    fields.priority = priority.filter(|one| *one != DEFAULT_PRIORITY).map(|one| one.min(MAX_PRIORITY));
    let delivery_time = number(sections.annotation(DELIVERY_TIME), DELIVERY_TIME)?.map(Timestamp::from_millis);
    let sequence = properties.get(field::GROUP_SEQUENCE, "group-sequence", Value::integer::<i64>)?;
    fields.producer = Some(Box::new(Producer {
        message_id: properties.get(field::MESSAGE_ID, "message-id", id::message_id)?,
        timestamp: time(field::CREATION_TIME, "creation-time")?.filter(|time| time.millis() != 0),
        non_persistent: !header.flag(0, "durable")?,
        delivery_time,
        group_sequence: sequence.map(|number| number as i32),
        extras: Some(Extras::Amqp(kept(&sections, form, &message.body)?)),
    }));

    message.expires_at = time(field::EXPIRY_TIME, "absolute-expiry-time")?.filter(|time| time.millis() != 0);
    let ttl = header.get(2, "ttl", Value::integer::<u32>)?.filter(|_| message.expires_at.is_none());
    message.ttl = ttl.map(|millis| Span::from_millis(millis.into()));
    let delay = match delivery_time {
        Some(time) => Some(time.millis() - now.millis()),
        None => number(sections.annotation(DELIVERY_DELAY), DELIVERY_DELAY)?,
    };
    let scheduled = read_application_properties(&sections, &mut message)?;
    message.delay = delay.or(scheduled).filter(|millis| *millis > 0).map(Span::from_millis);

    let to = match text(field::TO, "to")? {
        Some(to) => address::destination(to, sections.kind(DESTINATION_KIND)),
        None => Err(Condition::InvalidField.because("expected `to` in a message on a link that has no address")),
    };
    Ok(Incoming { message, to, body_bytes: sections.body.len() })
}

pub fn reply_to(sections: &Sections, properties: &Fields) -> Result<Option<Destination>> {
    let named = properties.get(field::REPLY_TO, "reply-to", Value::text)?.filter(|name| !name.is_empty());
    named.map(|name| address::destination(name, sections.kind(REPLY_KIND))).transpose()
}

fn number(value: Option<Value>, name: &str) -> Result<Option<i64>> {
    let Some(value) = value.filter(|value| !matches!(value, Value::Null)) else { return Ok(None) };
    let number = value.integer().or_else(|| value.text()?.parse().ok());
    number.map(Some).ok_or_else(|| Condition::InvalidField.because(format!("expected milliseconds as `{name}`")))
}

/// Gives the delay that they ask for.
fn read_application_properties(sections: &Sections, message: &mut Outgoing) -> Result<Option<i64>> {
    let (mut converter, mut delay) = (Converter::default(), None);
    for pair in sections.application_properties.map().pairs() {
        let (key, item) = pair?;
        match key.value.text().ok_or_else(|| malformed("expected a string as the name of an application property"))? {
            SCHEDULED_DELAY => delay = number(Some(item.value), SCHEDULED_DELAY)?,
            "JMSXGroupID" if message.fields.group.is_none() => {
                let group = Some(Property::from(converter.entry(item.value)?)).filter(|it| *it != Property::Null);
                message.fields.group = group.map(|group| group.to_string()).filter(|name| !name.is_empty());
            }
            GROUP_SEQUENCE => {
                let sequence = &mut message.fields.producer.get_or_insert_default().group_sequence;
                *sequence = sequence.or(item.value.integer()).or_else(|| item.value.text()?.parse().ok());
            }
            name if RESERVED.contains(&name) => {}
            name if REPEATING.contains(&name) && item.value.integer() != Some(0) => {
                let cause = format!("`{name}` is not supported; have a process send the message on a timer");
                return Err(Condition::NotImplemented.because(cause));
            }
            name => drop(message.fields.properties.insert(name.into(), Property::from(converter.entry(item.value)?))),
        }
    }
    Ok(delay)
}

/// The number of the body's form, and then the sections that go on to the consumer.
fn kept(sections: &Sections, form: Form, stored: &Stored) -> Result<Bytes> {
    let Sections { annotations, properties, application_properties, footer, .. } = sections;
    let mut body = BytesMut::new();
    body::keep(form, sections, stored, &mut Encoder::new(&mut body))?;
    let form = [form as u8];
    Ok([&form[..], annotations.encoded, properties.encoded, application_properties.encoded, &body, footer.encoded]
        .concat()
        .into())
}
