//! Values as a scenario writes them: JSON as text, XML as a child element, and anything else with its content type.

use base64::{Engine, engine::general_purpose::STANDARD};
use baton_model::{
    Property, Value,
    jms::{BodyKind, Entry, Type, Types},
    value::{BYTES, Format, JSON, View, XML},
};
use baton_xml::{Node, escape_text};
use jaq_json::Val;

use crate::element::Element;

pub const ATTRIBUTES: [&str; 4] = ["contentType", "encoding", "as", "types"];

pub fn read(element: &Node) -> Result<Value, String> {
    let kind = element.attribute("as").map(|word| {
        let found = BodyKind::CHOICES.into_iter().find(|(name, _)| *name == word.trim());
        found.ok_or_else(|| format!("`as` must be text, bytes, map, stream or object, found `{word:.80}`"))
    });
    match (kind.transpose()?.map(|(_, kind)| kind), element.attribute("types")) {
        (None, None) => as_written(element),
        (Some(kind @ (BodyKind::Map | BodyKind::Stream)), types) | (Some(kind), types @ None) => {
            kind.convert(&as_written(element)?, &Types::parse(types.unwrap_or_default())?).map_err(|error| error.0)
        }
        _ => Err(r#"`types` applies only with as="map" or as="stream""#.to_owned()),
    }
}

fn as_written(element: &Node) -> Result<Value, String> {
    let (content_type, mut documents) = (element.attribute("contentType"), element.elements());
    let received = |kind: &str, bytes: Vec<u8>| Value::received(Some(kind), bytes.into()).map_err(|error| error.0);
    match (documents.next(), element.attribute("encoding"), content_type) {
        (Some(_), ..) if documents.next().is_some() || !own_text(element).is_empty() => {
            Err("expected one XML element and nothing beside it; in JSON, write `<` as `&lt;`".to_owned())
        }
        (Some(root), ..) => received(content_type.unwrap_or(XML), root.to_xml().into()),
        (None, Some("base64"), _) => {
            let bytes = STANDARD.decode(String::from_iter(element.text().split_whitespace()));
            Ok(Value::from_body(content_type.unwrap_or(BYTES), bytes.map_err(|error| format!("in base64: {error}"))?))
        }
        (None, Some(other), _) => Err(format!("`encoding` must be base64, found `{other:.80}`")),
        (None, None, Some(kind)) => {
            let encoded = Value::encoded(element.text().into(), kind).map_err(|error| error.0)?;
            received(encoded.body().0, encoded.body().1.into())
        }
        (None, None, None) => json(&own_text(element)),
    }
}

/// Without that of its child elements, and without the space around it.
pub fn own_text(element: &Node) -> String {
    element.own_text().trim().to_owned()
}

/// As in a process, a string stands for plain text.
pub fn json(text: &str) -> Result<Value, String> {
    let value = Value::received(Some(JSON), text.to_owned().into());
    let value = value.map_err(|error| format!("{error}; text needs quotes around it"))?;
    Ok(match value.json() {
        Ok(text @ Val::TStr(_)) => Value::from_json(text.clone()),
        _ => value,
    })
}

/// As it is sent.
pub fn text(value: &Value) -> String {
    String::from_utf8_lossy(&value.body().1).into_owned()
}

/// `wanted` names its Java type.
pub fn property(value: &Value, wanted: Option<&str>) -> Result<Property, String> {
    let text = text(value);
    match (wanted, value.json().map_err(|error| error.0)?) {
        (Some(wanted), json) => Entry::from_json(json, &Types::One(Type::named(wanted.trim())?)).map(Property::from),
        (_, Val::Num(_)) if let Ok(number) = text.parse() => Ok(Property::Integer(number)),
        (_, Val::Num(_)) if let Ok(number) = text.parse() => Ok(Property::Float(number)),
        (_, Val::TStr(_)) => Ok(Property::String(text)),
        (_, json) => Entry::from_json(json, &Types::default()).map(Property::from),
    }
}

/// The inverse of [`property`].
pub fn of_property(property: &Property) -> Value {
    match property {
        Property::String(text) | Property::Untyped(text) => Value::string(text),
        other => Value::from_json(other.json()),
    }
}

/// The value as JSON, unless it is XML, bytes, or not what its content type says.
pub fn as_json(value: &Value) -> Option<String> {
    let is_plain = matches!(value.format(), Format::Json | Format::Text) && value.json().is_ok();
    match value.view() {
        View::Json(json) if is_plain => {
            // These two are the only characters that JSON can carry unescaped and XML cannot.
            Some(escape_text(&json.get().replace('\u{FFFE}', "\\uFFFE").replace('\u{FFFF}', "\\uFFFF")).into_owned())
        }
        _ => None,
    }
}

/// The inverse of [`read`].
pub fn write(element: Element, value: &Value) -> Element {
    let element = element.with_some("as", BodyKind::marked(value)).with_some("types", Types::listed(value));
    let document = (value.format() == Format::Xml).then(|| value.xml().ok()).flatten();
    match as_json(value).or_else(|| Some(document?.root_element().to_xml())) {
        Some(markup) => element.with_markup(markup),
        None => {
            let (content_type, bytes) = value.body();
            element.with("contentType", content_type).with("encoding", "base64").with_markup(STANDARD.encode(bytes))
        }
    }
}
