//! The sections of a message, each still encoded.

use baton_model::jms::MAX_DEPTH;

use crate::{
    address::Kind,
    decode::{self, Items, Value},
    error::{Condition, Result, malformed},
    fields::Fields,
};

pub const HEADER: u8 = 0x70;
const DELIVERY_ANNOTATIONS: u8 = 0x71;
pub const ANNOTATIONS: u8 = 0x72;
pub const PROPERTIES: u8 = 0x73;
pub const APPLICATION_PROPERTIES: u8 = 0x74;
pub const DATA: u8 = 0x75;
pub const SEQUENCE: u8 = 0x76;
pub const VALUE: u8 = 0x77;
const FOOTER: u8 = 0x78;
/// Of all the sections but the body.
pub const MAX_HEAD_BYTES: usize = 64 << 10;

/// One that is absent is empty.
#[derive(Clone, Copy, Default)]
pub struct Section<'a> {
    /// With its descriptor.
    pub encoded: &'a [u8],
    content: &'a [u8],
}

impl<'a> Section<'a> {
    pub fn fields(self) -> Result<Fields<'a>> {
        if self.content.is_empty() { Ok(Fields::default()) } else { Fields::of(self.content) }
    }

    pub fn map(self) -> Items<'a> {
        decode::value(self.content).ok().and_then(Value::map).unwrap_or_default()
    }
}

#[derive(Default)]
pub struct Sections<'a> {
    pub header: Section<'a>,
    pub annotations: Section<'a>,
    pub properties: Section<'a>,
    pub application_properties: Section<'a>,
    /// The descriptor of the body's sections, if it has any.
    pub body_kind: Option<u8>,
    /// All of those sections.
    pub body: &'a [u8],
    pub footer: Section<'a>,
}

impl<'a> Sections<'a> {
    pub fn split(payload: &'a [u8]) -> Result<Self> {
        let (mut sections, mut rest, mut for_this_hop) = (Self::default(), payload, Section::default());
        let mut previous = 0;
        while !rest.is_empty() {
            let item = decode::read(&mut rest)?;
            let Value::Described(Some(code @ 0x70..=0x78), content) = item.value else {
                return Err(malformed("expected a section of a message, such as its properties or its data"));
            };
            let (code, end) = (code as u8, payload.len() - rest.len());
            let section = match code {
                HEADER => &mut sections.header,
                DELIVERY_ANNOTATIONS => &mut for_this_hop,
                ANNOTATIONS => &mut sections.annotations,
                PROPERTIES => &mut sections.properties,
                APPLICATION_PROPERTIES => &mut sections.application_properties,
                FOOTER => &mut sections.footer,
                _ if sections.body_kind.is_none() || (code == previous && code != VALUE) => {
                    sections.body = &payload[end - item.encoded.len() - sections.body.len()..end];
                    (sections.body_kind, previous) = (Some(code), code);
                    continue;
                }
                _ => {
                    return Err(malformed("expected one value, or a run of data or of sequences, as a message's body"));
                }
            };
            if !section.encoded.is_empty() {
                return Err(malformed("expected each section of a message once, found one twice"));
            }
            (*section, previous) = (Section { encoded: item.encoded, content }, code);
        }
        match payload.len() - sections.body.len() {
            ..=MAX_HEAD_BYTES => Ok(sections),
            found => Err(Condition::MessageTooLarge.because(format!(
                "expected at most {MAX_HEAD_BYTES} bytes of properties and annotations, found {found}"
            ))),
        }
    }

    /// Reads all that is handed on as it came, less the body.
    pub fn check(&self) -> Result<()> {
        let maps = [self.annotations, self.application_properties, self.footer];
        for section in maps.iter().filter(|section| !section.encoded.is_empty()) {
            match decode::value(section.content)? {
                map @ (Value::Map(_) | Value::Null) => map.check(MAX_DEPTH)?,
                _ => {
                    return Err(malformed(
                        "expected a map as a message's annotations, application properties and footer",
                    ));
                }
            }
        }
        self.properties.fields()?.0.iter().try_for_each(|field| field.value.check(MAX_DEPTH))
    }

    /// What each of the body's sections holds.
    pub fn body_values(&self) -> impl Iterator<Item = Result<Value<'a>>> {
        let mut rest = self.body;
        std::iter::from_fn(move || match decode::read(&mut rest).ok()?.value {
            Value::Described(_, content) => Some(decode::value(content)),
            _ => None,
        })
    }

    pub fn annotation(&self, name: &str) -> Option<Value<'a>> {
        self.annotations.map().get(name)
    }

    /// What an annotation says that an address is.
    pub fn kind(&self, annotation: &str) -> Option<Kind> {
        Kind::ALL.get(self.annotation(annotation)?.integer::<usize>()?).copied()
    }
}
