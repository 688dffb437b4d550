//! Destinations as OpenWire names them. One name may list several between commas, and may have wildcards.

use baton_model::{Destination, destination::check_name, excerpt};

use crate::{
    Error, Result,
    wire::{Reader, Structure, Writer},
};

/// The most destinations in one name.
const MAX_COMPOSITE: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Kind {
    #[default]
    Queue = 100,
    Topic = 101,
    TemporaryQueue = 102,
    TemporaryTopic = 103,
}

/// Each with the prefix by which a part of a composite name says that it is of another kind.
const KINDS: [(Kind, &str); 4] = [
    (Kind::Queue, "queue://"),
    (Kind::Topic, "topic://"),
    (Kind::TemporaryQueue, "temp-queue://"),
    (Kind::TemporaryTopic, "temp-topic://"),
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Name {
    pub kind: Kind,
    pub text: String,
}

impl Name {
    /// The one destination that it names.
    pub fn destination(&self) -> Result<Destination> {
        checked(self.kind.named(&self.text))
    }

    /// Where a message that is sent to it goes.
    pub fn targets(&self) -> Result<Vec<Destination>> {
        self.parts()?.into_iter().map(checked).collect()
    }

    /// Each destination once. Their names are unchecked, and may have wildcards.
    pub fn parts(&self) -> Result<Vec<Destination>> {
        if !self.text.contains(',') {
            return Ok(vec![self.kind.named(&self.text)]);
        }
        let mut parts = Vec::new();
        for part in self.text.split(',').map(str::trim).filter(|part| !part.is_empty()) {
            let prefixed = KINDS.iter().find_map(|(kind, prefix)| Some(kind.named(part.strip_prefix(prefix)?)));
            let part = prefixed.unwrap_or_else(|| self.kind.named(part));
            if !parts.contains(&part) {
                parts.push(part);
            }
            if parts.len() > MAX_COMPOSITE {
                break;
            }
        }
        if !(1..=MAX_COMPOSITE).contains(&parts.len()) {
            let expected = format!("1 to {MAX_COMPOSITE} destinations between commas");
            return Err(Error::Destination(format!("expected {expected}, found `{}`", excerpt(&self.text))));
        }
        Ok(parts)
    }
}

impl Kind {
    fn named(self, name: &str) -> Destination {
        match self {
            Self::Queue => Destination::Queue(name.into()),
            Self::Topic => Destination::Topic(name.into()),
            Self::TemporaryQueue => Destination::TemporaryQueue(name.into()),
            Self::TemporaryTopic => Destination::TemporaryTopic(name.into()),
        }
    }
}

fn split(destination: &Destination) -> (Kind, &str) {
    match destination {
        Destination::Queue(name) => (Kind::Queue, name),
        Destination::Topic(name) => (Kind::Topic, name),
        Destination::TemporaryQueue(name) => (Kind::TemporaryQueue, name),
        Destination::TemporaryTopic(name) => (Kind::TemporaryTopic, name),
    }
}

fn checked(destination: Destination) -> Result<Destination> {
    check_name(split(&destination).1).map_err(|error| Error::Destination(error.to_string()))?;
    Ok(destination)
}

/// A client reads options after `?` and names between commas, and drops its connection if it cannot. So that no sender
/// can do that to a consumer, such characters are escaped.
impl From<&Destination> for Name {
    fn from(destination: &Destination) -> Self {
        let (kind, name) = split(destination);
        let mut text = name.replace('?', "%3F");
        if text.contains(',') && text.split(',').any(|part| part.trim_end().ends_with("://")) {
            text = text.replace(',', "%2C");
        }
        Self { kind, text }
    }
}

impl Structure for Name {
    const NAME: &'static str = "a destination";

    fn type_number(&self) -> u8 {
        self.kind as u8
    }

    fn read_fields(type_number: u8, reader: &mut Reader) -> Result<Option<Self>> {
        let kind = KINDS.iter().map(|(kind, _)| *kind).find(|kind| *kind as u8 == type_number);
        kind.map(|kind| Ok(Self { kind, text: reader.required()? })).transpose()
    }

    fn write_fields(&self, writer: &mut Writer) {
        writer.required(&self.text);
    }
}
