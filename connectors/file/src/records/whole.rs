//! A file as one record.

use std::io::{Cursor, Read};

use baton_model::{
    Value,
    value::{self, Format},
};
use bytes::Bytes;

use super::{
    Layout, Piece, ReadError,
    text::{Source, detect, is_binary},
};

pub fn read(
    source: Box<dyn Source>,
    name: &str,
    content_type: Option<&str>,
    layout: &Layout,
    limit: usize,
) -> Result<Piece, ReadError> {
    let mut bytes = Vec::new();
    source.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        let cause = format!("it is larger than the limit of {limit} bytes for one message; read it as `records`");
        return Err(ReadError::Content(cause));
    }
    let bytes = Bytes::from(bytes);
    let content_type = content_type.or(match name.rsplit_once('.').map(|(_, end)| end.to_lowercase()).as_deref() {
        Some("json") => Some(value::JSON),
        Some("xml") => Some(value::XML),
        Some("txt" | "csv") => Some(value::TEXT),
        _ => None,
    });
    let received = |content_type, bytes| {
        Value::received(Some(content_type), bytes).map_err(|error| ReadError::Content(error.to_string()))
    };
    let body = match content_type.map(|name| (name, Format::of(name))) {
        Some((name, Format::Json | Format::Xml)) if bytes.is_empty() => {
            return Err(ReadError::Content(format!("expected {name}, but the file is empty")));
        }
        Some((name, Format::Bytes)) => Value::from_body(name, bytes),
        // XML says its own encoding, and so may a content type.
        Some((name, format)) if format == Format::Xml && layout.encoding.is_none() => received(name, bytes)?,
        Some((name, _)) if name != value::TEXT && value::text::charset(name).is_some() => received(name, bytes)?,
        Some((value::XML, _)) => received("application/xml; charset=utf-8", utf_8(&bytes, layout)?)?,
        Some((name, _)) => received(name, utf_8(&bytes, layout)?)?,
        None => match utf_8(&bytes, layout).ok().filter(|text| is_text(&bytes, text, layout)) {
            Some(text) => received(value::TEXT, text)?,
            None => Value::from_body(value::BYTES, bytes),
        },
    };
    Ok(Piece { line: 1, body, problem: None })
}

/// Any bytes are text in some encoding. Converting those of a file that is not text would destroy it.
fn is_text(bytes: &Bytes, text: &Bytes, layout: &Layout) -> bool {
    let is_guessed = layout.encoding.is_none() && !bytes.ends_with(text);
    let has_controls = || text.iter().any(|byte| matches!(byte, 0..=8 | 14..=25 | 27));
    !(text.contains(&0) || is_guessed && (has_controls() || text.starts_with(b"%PDF")))
}

fn utf_8(bytes: &Bytes, layout: &Layout) -> Result<Bytes, ReadError> {
    let encoding = detect(&mut Cursor::new(bytes.clone()), layout)?;
    let text = value::text::decode(bytes, Some(encoding.name())).ok().filter(|text| !is_binary(text));
    text.ok_or_else(|| {
        let name = encoding.name();
        ReadError::Content(format!("it is not {name} text; name its `encoding` or `contentType` on the receive"))
    })
}
