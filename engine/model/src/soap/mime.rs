//! `multipart/related`, in which an envelope travels with its attachments.

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use memchr::memmem;
use percent_encoding::{CONTROLS, utf8_percent_encode};
use sha2::{Digest, Sha256};

use super::SoapVersion;
use crate::{
    Value, excerpt,
    value::{self, BodyError, text},
};

pub(super) const MULTIPART: &str = "multipart/related";
pub(super) const XOP: &str = "application/xop+xml";
const MOST_PARTS: usize = 10_000;
const ROOT_ID: &str = "envelope@baton";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// Its `Content-ID` without the angle brackets, or else its `Content-Location`.
    pub(super) id: String,
    pub(super) content_type: String,
    pub(super) content: Bytes,
}

/// What goes around an envelope.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Package {
    pub(super) version: SoapVersion,
    pub(super) is_mtom: bool,
    pub(super) attachments: Vec<Part>,
}

fn bare(id: &str) -> &str {
    id.trim().trim_start_matches('<').trim_end_matches('>')
}

/// Base64 as MIME and XML Schema have it, which is with white space anywhere.
pub(super) fn from_base64(text: &[u8]) -> Option<Vec<u8>> {
    let decode_spaced =
        |_| BASE64_STANDARD.decode(Vec::from_iter(text.iter().copied().filter(|it| !it.is_ascii_whitespace())));
    BASE64_STANDARD.decode(text).or_else(decode_spaced).ok()
}

impl Part {
    fn read(raw: &[u8]) -> Result<Self, BodyError> {
        let (mut headers, mut rest) = (Vec::<(String, String)>::new(), raw);
        while let Some(end) = memchr::memchr(b'\n', rest) {
            let line = String::from_utf8_lossy(&rest[..end]);
            rest = &rest[end + 1..];
            match (line.split_once(':'), headers.last_mut()) {
                _ if line.trim().is_empty() => break,
                (_, Some((_, value))) if line.starts_with([' ', '\t']) => value.push_str(line.trim_end()),
                (Some((name, value)), _) => headers.push((name.trim().to_ascii_lowercase(), value.trim().to_owned())),
                _ => return Err(BodyError(format!("expected a MIME header, found `{}`", excerpt(line.trim())))),
            }
        }
        let header = |wanted| headers.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.trim());
        let encoding = header("content-transfer-encoding").unwrap_or("binary").to_ascii_lowercase();
        let content = match encoding.as_str() {
            "binary" | "8bit" | "7bit" => Some(rest.to_vec()),
            "base64" => from_base64(rest),
            "quoted-printable" => quoted_printable::decode(rest, quoted_printable::ParseMode::Robust).ok(),
            _ => None,
        };
        let unreadable = || BodyError(format!("a MIME part cannot be read as `{}`", excerpt(&encoding)));
        Ok(Self {
            id: header("content-id").map(bare).or(header("content-location")).unwrap_or_default().to_owned(),
            content_type: header("content-type").unwrap_or(value::BYTES).to_owned(),
            content: content.ok_or_else(unreadable)?.into(),
        })
    }
}

/// The root part, and the others.
pub(super) fn read(bytes: &[u8], content_type: &str) -> Result<(Part, Vec<Part>), BodyError> {
    let boundary = text::parameter(content_type, "boundary").filter(|boundary| !boundary.is_empty());
    let boundary =
        boundary.ok_or_else(|| BodyError(format!("expected a `boundary` in the content type {MULTIPART}")))?;
    let (delimiter, mut parts, mut start) = (format!("--{boundary}"), Vec::new(), None);
    for at in memmem::find_iter(bytes, &delimiter)
        .filter(|at| *at == 0 || bytes[at - 1] == b'\n' || &bytes[..*at] == b"\xEF\xBB\xBF")
    {
        let after = &bytes[at + delimiter.len()..];
        let padding = after.iter().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r')).count();
        let is_last = after.starts_with(b"--");
        if !is_last && after.get(padding) != Some(&b'\n') {
            continue;
        }
        if let Some((start, has_return)) = start {
            // The line break before a delimiter is the delimiter's. Where lines end without a return, that is content.
            let raw = bytes.get(start..at - 1).unwrap_or_default();
            parts.push(Part::read(raw.strip_suffix(b"\r").filter(|_| has_return).unwrap_or(raw))?);
        }
        if parts.len() > MOST_PARTS {
            return Err(BodyError(format!("expected at most {MOST_PARTS} MIME parts, found more")));
        } else if is_last {
            let wanted = text::parameter(content_type, "start").map(bare);
            let root = parts.iter().position(|part| wanted.is_none_or(|id| id == part.id));
            let missing =
                || BodyError(format!("no MIME part is the envelope `{}`", excerpt(wanted.unwrap_or_default())));
            return Ok((parts.remove(root.ok_or_else(missing)?), parts));
        }
        start = Some((at + delimiter.len() + padding + 1, after[..padding].ends_with(b"\r")));
    }
    Err(BodyError(format!("expected MIME parts that end with `{}--`, found no such line", excerpt(&delimiter))))
}

impl Package {
    /// `parameter` is the `action` of SOAP 1.2 with its semicolon, or nothing. The boundary is a digest of the parts, so
    /// none can hold it.
    pub(super) fn around(&self, envelope: String, parameter: &str) -> Value {
        let plain = self.version.content_type();
        let essence = value::essence(plain);
        let full = format!("{essence}{}", parameter.replace('"', "\\\""));
        let (kind, root_type) = match self.is_mtom {
            true => (format!("\"{XOP}\"; start-info=\"{full}\""), format!("{XOP}; charset=utf-8; type=\"{full}\"")),
            false => (format!("\"{essence}\""), format!("{plain}{parameter}")),
        };
        let root = Part { id: ROOT_ID.to_owned(), content_type: root_type, content: envelope.into() };
        let parts = || [&root].into_iter().chain(&self.attachments);
        let digest = parts().fold(Sha256::new(), |all, part| all.chain_update(&part.content)).finalize();
        let boundary = String::from_iter(digest[..24].iter().map(|byte| format!("{byte:02x}")));
        let mut body = Vec::with_capacity(parts().map(|part| part.content.len() + 300).sum());
        for part in parts() {
            let [content_type, id] = [&part.content_type, &part.id].map(|text| utf8_percent_encode(text, CONTROLS));
            let head = format!(
                "--{boundary}\r\nContent-Type: {content_type}\r\nContent-Transfer-Encoding: binary\r\n\
                 Content-ID: <{id}>\r\n\r\n"
            );
            [head.as_bytes(), &part.content, b"\r\n"].into_iter().for_each(|bytes| body.extend_from_slice(bytes));
        }
        body.extend_from_slice(format!("--{boundary}--\r\n").as_bytes());
        let content_type = format!("{MULTIPART}; boundary={boundary}; start=\"<{ROOT_ID}>\"; type={kind}{parameter}");
        Value::from_body(&content_type, body)
    }
}
