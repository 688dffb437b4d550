//! One of Baton's messages as a consumer gets it.

use std::collections::BTreeSet;

use baton_model::{
    Destination, Message, Property, Timestamp,
    jms::{self, Body, BodyKind, Entry, Extras},
};
use bytes::BytesMut;

use super::{
    DELIVERY_TIME, DESTINATION_KIND, MESSAGE_TYPE, REPLY_KIND, RESERVED,
    body::{self, Form, KINDS},
    field,
    incoming::reply_to,
    sections::{ANNOTATIONS, APPLICATION_PROPERTIES, HEADER, PROPERTIES, Sections},
};
use crate::{
    address::{self, Kind},
    decode::{Item, Value},
    encode::Encoder,
    entry::Converter,
    fields::Fields,
    id,
};

pub struct Delivery<'a> {
    pub message: &'a Message,
    /// The queue that it is taken from, or the topic that it was published to.
    pub from: &'a Destination,
    /// The consumer goes by JMS's annotations, so it gets them even if the producer wrote none.
    pub is_for_jms: bool,
    pub now: Timestamp,
}

/// Appends the message's sections.
pub fn write(delivery: &Delivery, out: &mut BytesMut) {
    let (message, out) = (delivery.message, &mut Encoder::new(out));
    write_header(delivery, out);
    match kept(message) {
        Some((form, kept, properties)) => {
            write_kept_annotations(delivery, &kept, &properties, out);
            write_kept_properties(message, &kept, &properties, out);
            write_application_properties(message, &kept, out);
            body::write_as(form, message, &kept, out);
            out.sections(kept.footer.encoded);
        }
        None => {
            let body = message.jms_body();
            write_annotations(delivery, body::kind(&body), out);
            out.described(PROPERTIES).list(|list| {
                (0..field::COUNT).for_each(|index| _ = write_first_field(delivery, &body, index, list));
            });
            write_application_properties(message, &Sections::default(), out);
            body::write(&body, out);
        }
    }
}

/// What the message has kept, if it came by AMQP.
fn kept(message: &Message) -> Option<(Form, Sections<'_>, Fields<'_>)> {
    let Extras::Amqp(bytes) = message.fields.producer.as_ref()?.extras.as_ref()? else { return None };
    let (form, sections) = bytes.split_first()?;
    let sections = Sections::split(sections).ok()?;
    let properties = sections.properties.fields().ok()?;
    Some((*Form::ALL.get(usize::from(*form))?, sections, properties))
}

fn write_header(Delivery { message, now, .. }: &Delivery, out: &mut Encoder) {
    let ttl = message.expires_at.and_then(|end| u32::try_from(end.since(*now).as_millis().max(1)).ok());
    out.described(HEADER).list(|list| {
        list.boolean(message.is_persistent()).ubyte(message.fields.priority()).optional(ttl, Encoder::uint);
        list.boolean(false).uint(message.delivery_count.saturating_sub(1));
    });
}

fn write_annotations(Delivery { message, from, .. }: &Delivery, kind: BodyKind, out: &mut Encoder) {
    out.described(ANNOTATIONS).map(|map| {
        map.symbol(MESSAGE_TYPE).byte(KINDS.iter().position(|one| *one == kind).unwrap_or(0) as i8);
        map.symbol(DESTINATION_KIND).byte(Kind::of(from) as i8);
        if let Some(to) = &message.fields.reply_to {
            map.symbol(REPLY_KIND).byte(Kind::of(to) as i8);
        }
        if let Some(time) = message.fields.producer.as_ref().and_then(|producer| producer.delivery_time) {
            map.symbol(DELIVERY_TIME).long(time.millis());
        }
    });
}

/// Without its annotation, JMS would take an address for one of the kind that the consumer reads.
fn write_kept_annotations(delivery: &Delivery, kept: &Sections, properties: &Fields, out: &mut Encoder) {
    let missing = |name, index: usize| {
        let address = properties.0[index].value.text().filter(|_| delivery.is_for_jms)?;
        let kind = || address::destination(address, None).ok().map(|to| Kind::of(&to));
        Some((name, kept.annotation(name).is_none().then(kind)??))
    };
    let to = missing(DESTINATION_KIND, field::TO).map(|(name, _)| (name, Kind::of(delivery.from)));
    let added = [to, missing(REPLY_KIND, field::REPLY_TO)];
    if added.iter().all(Option::is_none) {
        out.sections(kept.annotations.encoded);
        return;
    }
    out.described(ANNOTATIONS).map(|map| {
        kept.annotations.map().iter().flatten().for_each(|item| _ = map.copy(item.encoded));
        added.into_iter().flatten().for_each(|(name, kind)| _ = map.symbol(name).byte(kind as i8));
    });
}

/// A field of the properties of a message that did not come by AMQP.
fn write_first_field<'e, 'a>(
    Delivery { message, from, .. }: &Delivery,
    body: &Body,
    index: usize,
    list: &'e mut Encoder<'a>,
) -> &'e mut Encoder<'a> {
    match (index, body) {
        (field::MESSAGE_ID, _) => list.id(&message.jms_message_id()),
        (field::TO, _) => list.string(&address::of(from)),
        (field::CONTENT_TYPE, Body::Object(_)) => list.symbol(jms::OBJECT),
        (field::CONTENT_TYPE, _) => {
            list.optional(message.stated_content_type().filter(|name| name.is_ascii()), Encoder::symbol)
        }
        (field::CREATION_TIME, _) => list.timestamp(message.jms_timestamp().millis()),
        (field::GROUP_SEQUENCE, _) => list.optional(message.group_sequence().map(|one| one as u32), Encoder::uint),
        _ => write_field(message, index, list),
    }
}

/// One of the fields that Baton itself may change.
fn write_field<'e, 'a>(message: &Message, index: usize, list: &'e mut Encoder<'a>) -> &'e mut Encoder<'a> {
    let fields = &message.fields;
    match index {
        field::USER_ID => list.optional(fields.sender.as_deref().map(str::as_bytes), Encoder::binary),
        field::SUBJECT => list.optional(fields.kind.as_deref(), Encoder::string),
        field::REPLY_TO => list.optional(fields.reply_to.as_ref().map(address::of).as_deref(), Encoder::string),
        field::CORRELATION_ID => list.optional(fields.correlation_id.as_deref(), Encoder::id),
        field::EXPIRY_TIME => list.optional(message.expires_at.map(Timestamp::millis), Encoder::timestamp),
        field::GROUP_ID => list.optional(fields.group.as_deref(), Encoder::string),
        _ => list.null(),
    }
}

fn write_kept_properties(message: &Message, kept: &Sections, properties: &Fields, out: &mut Encoder) {
    let fields = &message.fields;
    let holds = |index: usize| match (index, properties.0[index].value) {
        (_, Value::Null) => true,
        // A consumer may trust it, so it is the name of the token, whatever the producer has claimed.
        (field::USER_ID, claimed) => {
            fields.sender.as_ref().is_none_or(|name| claimed.binary() == Some(name.as_bytes()))
        }
        (field::SUBJECT, subject) => subject.text() == fields.kind.as_deref(),
        (field::REPLY_TO, _) => reply_to(kept, properties).is_ok_and(|to| to == fields.reply_to),
        (field::CORRELATION_ID, id) => id::correlation_id(id) == fields.correlation_id,
        // A dead letter no longer expires.
        (field::EXPIRY_TIME, time) => {
            time.integer() == Some(0) || time.integer().map(Timestamp::from_millis) == message.expires_at
        }
        _ => true,
    };
    if (0..field::COUNT).all(holds) {
        out.sections(kept.properties.encoded);
        return;
    }
    out.described(PROPERTIES).list(|list| {
        for index in 0..field::COUNT {
            if holds(index) {
                list.copy(properties.0[index].encoded)
            } else {
                write_field(message, index, list)
            };
        }
    });
}

fn write_application_properties(message: &Message, kept: &Sections, out: &mut Encoder) {
    let properties = &message.fields.properties;
    // A consumer could take these for Baton's own word.
    let is_claim = |name: &str| matches!(name, "JMSXUserID" | "JMSXDeliveryCount");
    let unchanged = |(key, item): (Item<'_>, Item<'_>)| match key.value.text() {
        Some(name) if RESERVED.contains(&name) => !is_claim(name),
        name => name.and_then(|name| properties.get(name)).is_some_and(|property| agrees(item.value, property)),
    };
    let (mut same, mut all) = (BTreeSet::new(), 0);
    for (key, item) in kept.application_properties.map().pairs().flatten() {
        all += 1;
        same.extend(key.value.text().filter(|_| unchanged((key, item))));
    }
    let mut added =
        properties.iter().filter(|(name, _)| !same.contains(name.as_str()) && !RESERVED.contains(&name.as_str()));
    if same.len() == all && added.clone().next().is_none() {
        out.sections(kept.application_properties.encoded);
        return;
    }
    out.described(APPLICATION_PROPERTIES).map(|map| {
        let mut unwritten = same.clone();
        for (key, item) in kept.application_properties.map().pairs().flatten() {
            if unchanged((key, item)) && key.value.text().is_some_and(|name| unwritten.remove(name)) {
                map.copy(key.encoded).copy(item.encoded);
            }
        }
        added.by_ref().for_each(|(name, property)| _ = map.string(name).entry(&Entry::from(property)));
    });
}

fn agrees(value: Value, property: &Property) -> bool {
    match (value, property) {
        (Value::String(text), Property::String(other)) => text == other,
        (Value::Double(number), Property::Float(other)) => number.to_bits() == other.to_bits(),
        (Value::Float(number), Property::Single(other)) => number.to_bits() == other.to_bits(),
        _ => Converter::default().entry(value).is_ok_and(|entry| Property::from(entry) == *property),
    }
}
