//! Forms, as browsers and many webhooks send them: an object of texts, in which a name that is repeated has an array.

use baton_xml::Charset;
use bytes::Bytes;
use jaq_json::{Map, Val};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, percent_encode};

use super::{BodyError, Value, text};
use crate::json;

/// All but RFC 3986's unreserved characters.
pub const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Escaped bytes that are not text in the charset are an error, where a URL's parser would put a replacement character.
pub(super) fn read(bytes: &[u8], charset: Option<&str>) -> Result<Val, BodyError> {
    let decode = |part: &[u8]| {
        let spaced: Vec<_> = part.iter().map(|byte| if *byte == b'+' { b' ' } else { *byte }).collect();
        let decoded = text::decode(&Bytes::from_iter(percent_decode(&spaced)), charset);
        decoded.map(Val::utf8_str).map_err(|BodyError(cause)| BodyError(format!("in a field of the form: {cause}")))
    };
    let mut fields = Map::<Val, Vec<Val>>::default();
    // A file or a shell may have added a line end.
    let end = bytes.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |last| last + 1);
    for pair in bytes[..end].split(|byte| *byte == b'&').filter(|pair| !pair.is_empty()) {
        let mut parts = pair.splitn(2, |byte| *byte == b'=');
        let (name, value) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        fields.entry(decode(name)?).or_default().push(decode(value)?);
    }
    let field = |(name, values): (Val, Vec<Val>)| match <[Val; 1]>::try_from(values) {
        Ok([only]) => (name, only),
        Err(several) => (name, several.into_iter().collect()),
    };
    Ok(Val::obj(fields.into_iter().map(field).collect()))
}

impl Value {
    /// An object as a form of this content type. A null is left out, and what is not text is written as JSON.
    pub fn form(fields: &Map, content_type: &str) -> Result<Self, BodyError> {
        let charset = Charset::named(text::charset(content_type).unwrap_or("utf-8"))?;
        let encode = |part: &Val| -> Result<String, BodyError> {
            Ok(percent_encode(&charset.encode(&json::text(part))?, RESERVED).to_string())
        };
        let mut pairs = Vec::new();
        for (name, field) in fields {
            let values = if let Val::Arr(items) = field { items.as_slice() } else { std::slice::from_ref(field) };
            for value in values.iter().filter(|value| !matches!(value, Val::Null)) {
                pairs.push(format!("{}={}", encode(name)?, encode(value)?));
            }
        }
        Ok(Self::from_body(content_type, pairs.join("&")))
    }

    pub fn is_form(&self) -> bool {
        self.0.content_type.as_deref().is_some_and(super::is_form)
    }
}
