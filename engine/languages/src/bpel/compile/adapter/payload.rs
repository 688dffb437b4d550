//! How a WSDL message is written in a file, a JMS message or a statement's rows and parameters.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use baton_model::{
    Message, Outgoing, Value,
    jms::{BodyKind, Type, Types},
    json,
    soap::shape::{Content, Item, MessageShape, text_of},
    value::{self, BodyError, with_charset},
    wsdl::Schemas,
};
use baton_xml::Node;
use jaq_json::Val;

use super::{Attributes, Field, Rows, native::Native};

const OPAQUE: &str = "http://xmlns.oracle.com/pcbpel/adapter/opaque/";

pub enum Format {
    Xml,
    Text,
    /// The part holds the bytes in Base64.
    Bytes,
    Native(Native),
    /// Each entry of a JMS map, with its part.
    Map(Vec<(String, usize, Type)>),
    Rows(Rows),
    /// The message has no part for the body.
    Nothing,
}

pub struct Payload {
    pub message: Arc<MessageShape>,
    /// The part that is the body.
    part: usize,
    pub format: Format,
    pub encoding: Option<String>,
    /// It is sent as text, even if its part is opaque.
    pub is_text: bool,
    /// The parts that travel beside the body.
    pub fields: Vec<(usize, Field)>,
}

fn failure(error: impl ToString) -> BodyError {
    BodyError(error.to_string())
}

fn holding(item: &Item, text: &str) -> Result<Node, BodyError> {
    item.holding(text).map(|document| document.root_element()).map_err(failure)
}

impl Payload {
    pub fn index(message: &MessageShape, part: &str) -> Result<usize, String> {
        message.index(part).ok_or_else(|| format!("the message `{}` has no part `{part}`", message.name.local))
    }

    /// The declaration of the part, or else of the first, decides on the format.
    pub fn new(message: Arc<MessageShape>, part: Option<&str>, schemas: &Schemas) -> Result<Self, String> {
        let part = part.map_or(Ok(0), |name| Self::index(&message, name))?;
        let format = match message.parts.get(part) {
            None => Format::Nothing,
            Some(Item { content: Content::Simple("base64Binary"), .. }) => Format::Bytes,
            Some(Item { content: Content::Simple(_), .. }) => Format::Text,
            Some(item) if &*item.root.namespace == OPAQUE => Format::Bytes,
            Some(item) => Native::of(item, schemas)?.map_or(Format::Xml, Format::Native),
        };
        let encoding = if let Format::Native(native) = &format { native.encoding.clone() } else { None };
        Ok(Self { message, part, format, encoding, is_text: false, fields: Vec::new() })
    }

    pub fn of_rows(message: Arc<MessageShape>, rows: Rows) -> Self {
        Self { message, part: 0, format: Format::Rows(rows), encoding: None, is_text: false, fields: Vec::new() }
    }

    /// Whether it travels just as the process holds it.
    pub fn is_plain(&self) -> bool {
        matches!(self.format, Format::Xml) && self.message.parts.len() == 1
    }

    /// What a `receive` needs to read a whole file in this format.
    pub fn whole_file(&self) -> Attributes {
        let content_type = match self.format {
            Format::Xml => value::XML,
            Format::Bytes | Format::Nothing => value::BYTES,
            _ => value::TEXT,
        };
        let encoding = self.encoding.clone().filter(|_| content_type != value::BYTES);
        [("contentType", content_type.to_owned())].into_iter().chain(encoding.map(|it| ("encoding", it))).collect()
    }

    /// The same to read a native format line by line, if each of its records is a line.
    pub fn each_line(&mut self) -> Option<Attributes> {
        let Format::Native(native) = &mut self.format else { return None };
        let lines = [("records", "lines".to_owned()), ("skip", native.by_lines()?.to_string())];
        Some(lines.into_iter().chain(self.encoding.clone().map(|it| ("encoding", it))).collect())
    }

    pub fn has_heading(&self) -> bool {
        matches!(&self.format, Format::Native(native) if !native.heading.is_empty())
    }

    /// Whether a body is already the message, as one that has come by SOAP is.
    pub fn is_message(&self, body: &Value) -> bool {
        let is_named_so = |root: Node| match &self.message.parts[..] {
            [part] => *root.name() == part.root,
            _ => root.is("", "message"),
        };
        body.format() == value::Format::Xml && body.xml().is_ok_and(|document| is_named_so(document.root_element()))
    }

    /// The message that a body stands for. Parts that are not in the body are empty.
    pub fn read(&self, body: &Value) -> Result<Value, BodyError> {
        if self.is_message(body) {
            return self.message.admit(body);
        }
        let text = || match body.format() {
            value::Format::Json => text_of(body),
            _ => body.text().map(|text| String::from_utf8_lossy(text).into_owned()),
        };
        let part = |(index, item): (usize, &Item)| match &self.format {
            Format::Map(entries) => {
                let Val::Obj(map) = body.json()? else { return Err(failure("expected a map message")) };
                let entry = entries.iter().find(|it| it.1 == index).and_then(|it| map.get(&json::string(&it.0)));
                holding(item, &entry.filter(|it| **it != Val::Null).map(json::text).unwrap_or_default())
            }
            _ if index != self.part => holding(item, ""),
            Format::Xml => Ok(body.xml()?.root_element()),
            Format::Text => holding(item, &text()?),
            Format::Bytes => holding(item, &STANDARD.encode(body.body().1)),
            Format::Native(native) => native.read(&text()?).map_err(BodyError),
            Format::Rows(rows) => rows.read(item, body.json()?).map_err(failure),
            Format::Nothing => holding(item, ""),
        };
        let parts = self.message.parts.iter().enumerate().map(|it| part(it).map(Some));
        self.message.accept(&parts.collect::<Result<Vec<_>, _>>()?)
    }

    /// The message with all its parts, from its body and its fields.
    pub fn received(&self, message: &Message) -> Result<Message, BodyError> {
        let mut body = self.read(&message.body)?;
        if !self.fields.is_empty() {
            let mut parts = self.message.split(&body)?;
            for (index, field) in &self.fields {
                let is_empty = parts[*index].as_ref().is_none_or(|part| part.text().is_empty());
                if let Some(text) = field.get(message).filter(|_| is_empty) {
                    parts[*index] = Some(holding(&self.message.parts[*index], &text)?);
                }
            }
            body = self.message.join(&parts).map_err(failure)?;
        }
        Ok(Message { body, ..message.clone() })
    }

    /// Turns the body of a message into what is sent, with `end` after it.
    pub fn write(&self, message: &mut Outgoing, end: &str) -> Result<(), BodyError> {
        let parts = self.message.split(&message.body)?;
        let text = |index: usize| parts[index].as_ref().map(Node::text).unwrap_or_default();
        for (index, field) in &self.fields {
            field.set(message, &text(*index)).map_err(BodyError)?;
        }
        let root = || parts[self.part].as_ref().ok_or_else(|| failure("the part that is to be sent is not set"));
        let encoded = |text: String, content_type| {
            let typed = Value::encoded((text + end).into(), &with_charset(content_type, self.encoding.as_deref()))?;
            // So that nothing on its way encodes it again.
            Ok(if self.encoding.is_some() && !self.is_text {
                Value::from_body(value::BYTES, typed.body().1)
            } else {
                typed
            })
        };
        message.body = match &self.format {
            Format::Xml => {
                let declaration = self.encoding.as_ref().map(|it| format!(r#"<?xml version="1.0" encoding="{it}"?>"#));
                encoded(declaration.unwrap_or_default() + &root()?.to_xml(), value::XML)
            }
            Format::Text => encoded(text(self.part), value::TEXT),
            Format::Native(native) => encoded(native.write(root()?).map_err(BodyError)?, value::TEXT),
            Format::Nothing => encoded(String::new(), value::TEXT),
            Format::Bytes => {
                let bytes = STANDARD.decode(text(self.part).replace(baton_xml::is_space, ""));
                let bytes = bytes.map_err(|error| failure(format!("expected an opaque part in Base64: {error}")))?;
                let body = Value::from_body(value::BYTES, [&bytes, end.as_bytes()].concat());
                if self.is_text { BodyKind::Text.convert(&body, &Types::default()) } else { Ok(body) }
            }
            Format::Map(entries) => {
                let map = entries.iter().map(|(name, index, kind)| match text(*index) {
                    text if text.is_empty() && *kind != Type::String => (json::string(name), Val::Null),
                    text => (json::string(name), json::string(text)),
                });
                let types = Types::Each(entries.iter().map(|(name, _, it)| (name.clone(), Types::One(*it))).collect());
                BodyKind::Map.convert(&Value::from_json(Val::obj(map.collect())), &types)
            }
            Format::Rows(rows) => Ok(Value::from_json(rows.parameters(parts.first().and_then(Option::as_ref)))),
        }?;
        Ok(())
    }
}
