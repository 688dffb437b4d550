//! The content of each type of message. A client may have compressed it, and Baton never does.

use std::io::Read;

use baton_model::jms::Body;
use bytes::Bytes;
use flate2::bufread::ZlibDecoder;

use crate::{Error, Result, Version, command::MessageType, entries, wire::Reader};

/// Before a text's bytes, and before a compressed bytes message.
const LENGTH_BYTES: usize = 4;

/// The body may have `limit` bytes once it is expanded.
pub fn read(kind: MessageType, content: Option<&Bytes>, is_compressed: bool, limit: usize) -> Result<Body> {
    if kind == MessageType::Blob {
        return Err(Error::Content("a BlobMessage is not supported; send the bytes, or their URL as text".into()));
    }
    let allowed = limit.saturating_add(if kind == MessageType::Text { LENGTH_BYTES } else { 0 });
    let content = match content.filter(|content| !content.is_empty()) {
        Some(content) if is_compressed => expand(kind, content, allowed)?,
        content => content.cloned().unwrap_or_default(),
    };
    if content.len() > allowed {
        return Err(too_large(limit));
    }
    parse(kind, content).map_err(|error| error.within("body"))
}

pub fn too_large(limit: usize) -> Error {
    Error::content(format_args!("a body of at most {limit} bytes (--max-body)"), "more")
}

/// Stops one byte beyond what is allowed.
fn expand(kind: MessageType, content: &[u8], allowed: usize) -> Result<Bytes> {
    let (stream, most) = match content.split_first_chunk::<LENGTH_BYTES>() {
        // Java's client compresses its whole buffer, and says how much of that is the body.
        Some((length, stream)) if kind == MessageType::Bytes => (stream, u32::from_be_bytes(*length).into()),
        _ => (content, u64::MAX),
    };
    let mut expanded = Vec::new();
    let outcome =
        ZlibDecoder::new(stream).take(most.min((allowed as u64).saturating_add(1))).read_to_end(&mut expanded);
    outcome.map_err(|cause| Error::content("a body that is compressed with zlib", format_args!("another: {cause}")))?;
    expanded.shrink_to_fit();
    Ok(expanded.into())
}

fn parse(kind: MessageType, content: Bytes) -> Result<Body> {
    Ok(match kind {
        MessageType::Plain if content.is_empty() => Body::None,
        MessageType::Plain | MessageType::Bytes | MessageType::Blob => Body::Bytes(content),
        MessageType::Object => Body::Object(content),
        MessageType::Stream => Body::Stream(entries::read_stream(&content)?),
        MessageType::Map if content.is_empty() => Body::Map(Vec::new()),
        MessageType::Map => Body::Map(entries::read_map(&content)?),
        MessageType::Text if content.is_empty() => Body::Text(None),
        MessageType::Text => {
            let mut reader = Reader::new(&content, Version::NEWEST);
            let text = entries::read_long_text(&mut reader)?;
            reader.finish().map(|()| Body::Text(text))?
        }
    })
}

pub fn write(body: Body) -> (MessageType, Option<Bytes>) {
    let (kind, content) = match body {
        Body::None => (MessageType::Plain, None),
        Body::Text(text) => (MessageType::Text, text.map(|text| entries::write_long_text(&text))),
        Body::Bytes(bytes) => (MessageType::Bytes, Some(bytes)),
        Body::Object(bytes) => (MessageType::Object, Some(bytes)),
        Body::Map(map) => (MessageType::Map, Some(entries::write_map(&map))),
        Body::Stream(stream) => (MessageType::Stream, Some(entries::write_stream(&stream))),
    };
    (kind, content.filter(|content| !content.is_empty()))
}
