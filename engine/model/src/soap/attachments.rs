//! Attachments as a process has them, which is inside its message, and as they travel.
//!
//! An `xop:Include` or an `href` stands for base64 content, and a `swaRef` for a `data:` URL. An attachment that the
//! WSDL binds to a part is that part.

use std::collections::{HashMap, HashSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use baton_xml::{Builder, Document, Node, QName, trim};
use percent_encoding::percent_decode_str;

use super::{
    allowance::Allowance,
    binaries::{Binaries, XMIME},
    mime::{self, Part},
    shape::{Content, Item},
};
use crate::{
    excerpt,
    value::{self, BodyError, text},
};

const INCLUDE: &str = "http://www.w3.org/2004/08/xop/include";

fn unfit(error: impl ToString) -> BodyError {
    BodyError(error.to_string())
}

/// A copy of `top` in which `fill` gives each of the `changed` elements its content. They lose their `href`.
fn refilled<T>(top: &Node, changed: &HashMap<Node, T>, fill: fn(&mut Builder, &T)) -> Result<Document, BodyError> {
    fn copy<T>(
        into: &mut Builder,
        node: &Node,
        around: &HashSet<Node>,
        changed: &HashMap<Node, T>,
        fill: fn(&mut Builder, &T),
    ) {
        if !around.contains(node) {
            into.copy(node);
            return;
        }
        let content = changed.get(node);
        into.reopen(node);
        node.attributes().filter(|it| content.is_none() || !it.is("", "href")).for_each(|it| _ = into.copy(&it));
        match content {
            Some(content) => fill(into, content),
            None => node.children().for_each(|child| copy(into, &child, around, changed, fill)),
        }
        into.end_element();
    }
    let (mut builder, around) = (Builder::new(), changed.keys().flat_map(Node::lineage).collect());
    copy(&mut builder, top, &around, changed, fill);
    builder.finish().map_err(unfit)
}

/// Puts into an envelope the attachments that it refers to, and gives back the others.
pub(super) fn inline(envelope: Document, parts: Vec<Part>, size: usize) -> Result<(Document, Vec<Part>), BodyError> {
    let by_id: HashMap<_, _> = parts.iter().enumerate().map(|(index, part)| (part.id.as_str(), index)).collect();
    let find = |url: &str| {
        let id = url.strip_prefix("cid:").unwrap_or(url);
        by_id.get(&*percent_decode_str(id).decode_utf8_lossy()).or(by_id.get(id)).copied().filter(|_| !id.is_empty())
    };
    let (mut changed, mut used, mut allowance) = (HashMap::new(), HashSet::new(), Allowance::new(size));
    for element in envelope.root_element().descendants().filter(Node::is_element) {
        let (is_include, href) = (element.is(INCLUDE, "Include"), element.token("href"));
        if !is_include && element.elements().next().is_some() {
            continue;
        }
        let own = element.string_value();
        let href = href.filter(|_| trim(&own).is_empty());
        let index = match href {
            Some(url) if is_include || url.starts_with("cid:") => {
                Some(find(url).ok_or_else(|| unfit(format!("no attachment is `{}`", excerpt(url))))?)
            }
            Some(url) => find(url),
            None => Some(trim(&own)).filter(|text| text.starts_with("cid:")).and_then(find),
        };
        let Some(index) = index else { continue };
        let Part { content, content_type, .. } = &parts[index];
        allowance.spend(content.len() + content_type.len())?;
        let mut text = if href.is_some() {
            String::new()
        } else {
            format!("data:{};base64,", content_type.replace([' ', '"', ','], ""))
        };
        BASE64_STANDARD.encode_string(content, &mut text);
        used.insert(index);
        changed.extend(if is_include { element.parent() } else { Some(element.clone()) }.map(|holder| (holder, text)));
    }
    let envelope = match changed.is_empty() {
        true => envelope,
        false => refilled(&envelope.root_element(), &changed, |builder, text| _ = builder.text(text))?,
    };
    Ok((envelope, parts.into_iter().enumerate().filter(|(index, _)| !used.contains(index)).map(|(_, it)| it).collect()))
}

enum Pointer {
    Include(String),
    Text(String),
}

impl Binaries {
    /// The part without the content that has been added to `attachments`.
    pub(super) fn extract(
        &self,
        item: &Item,
        part: Node,
        is_mtom: bool,
        attachments: &mut Vec<Part>,
    ) -> Result<Node, BodyError> {
        if !is_mtom && self.references.is_empty() {
            return Ok(part);
        }
        let mut changed = HashMap::new();
        let elements = [part.clone()].into_iter().chain(part.descendants().filter(Node::is_element));
        for element in elements.filter(|element| element.elements().next().is_none()) {
            let (name, text) = (element.local_name(), element.string_value());
            let is_base64 = self.base64.contains(name)
                || (element == part && matches!(item.content, Content::Simple("base64Binary")));
            let url = trim(&text).strip_prefix("data:").filter(|_| self.references.contains(name));
            let (content_type, encoded, pointer): (_, _, fn(String) -> Pointer) =
                match url.and_then(|it| it.split_once(";base64,")) {
                    Some((content_type, encoded)) => (Some(content_type), encoded, Pointer::Text),
                    None if is_mtom && is_base64 => {
                        (XMIME.iter().find_map(|it| element.attribute_ns(it, "contentType")), &*text, Pointer::Include)
                    }
                    None => continue,
                };
            let Some(content) = mime::from_base64(encoded.as_bytes()).filter(|content| !content.is_empty()) else {
                continue;
            };
            let id = format!("{}@baton", attachments.len() + 1);
            changed.insert(element.clone(), pointer(format!("cid:{id}")));
            let content_type = content_type.filter(|it| !it.is_empty()).unwrap_or(value::BYTES).to_owned();
            attachments.push(Part { id, content_type, content: content.into() });
        }
        let fill = |builder: &mut Builder, pointer: &Pointer| match pointer {
            Pointer::Text(url) => _ = builder.text(url),
            Pointer::Include(url) => {
                builder
                    .start_prefixed("xop", &QName::new(INCLUDE, "Include"))
                    .attribute(&QName::new("", "href"), url)
                    .end_element();
            }
        };
        if changed.is_empty() { Ok(part) } else { Ok(refilled(&part, &changed, fill)?.root_element()) }
    }
}

impl Item {
    /// The attachment as this part's value.
    pub(super) fn attached(&self, Part { content, content_type, .. }: &Part) -> Result<Node, BodyError> {
        let charset = text::charset(content_type);
        let text = match self.content {
            Content::Simple("hexBinary") => content.iter().map(|byte| format!("{byte:02X}")).collect(),
            Content::Simple(base) if base != "base64Binary" => {
                String::from_utf8_lossy(&text::decode(content, charset)?).into_owned()
            }
            Content::Element(_) | Content::Complex
                if self.is_element() || value::Format::of(content_type) == value::Format::Xml =>
            {
                let document = Document::parse_with_charset(content, charset);
                let cause = |error| unfit(format!("expected XML in the attachment `{}`: {error}", self.name));
                return Ok(document.map_err(cause)?.root_element());
            }
            _ => BASE64_STANDARD.encode(content),
        };
        Ok(self.holding(&text).map_err(unfit)?.root_element())
    }

    /// The inverse. Its id starts with the part's name, as the WS-I Attachments Profile has it.
    pub(super) fn attachment(&self, value: &Node, declared: Option<&str>) -> Result<Part, BodyError> {
        let text = value.text();
        let from_hex = |pair: &[u8]| u8::from_str_radix(str::from_utf8(pair).ok().filter(|it| it.len() == 2)?, 16).ok();
        let (content, usual_type) = match self.content {
            Content::Simple("hexBinary") => (trim(&text).as_bytes().chunks(2).map(from_hex).collect(), value::BYTES),
            Content::Simple(base) if base != "base64Binary" => (Some(text.into_bytes()), "text/plain"),
            _ if self.is_element() || value.elements().next().is_some() => {
                (Some(value.to_xml().into_bytes()), "text/xml")
            }
            _ => (mime::from_base64(text.as_bytes()), value::BYTES),
        };
        let content: Vec<u8> = content
            .ok_or_else(|| unfit(format!("the part `{}` is not binary data of the {}", self.name, self.data)))?;
        let mut content_type = declared.filter(|it| !it.contains('*')).unwrap_or(usual_type).to_owned();
        if usual_type != value::BYTES {
            content_type = format!("{}; charset=utf-8", value::essence(&content_type));
        }
        Ok(Part { id: format!("{}=part@baton", self.name), content_type, content: content.into() })
    }

    pub(super) fn names(&self, attachment: &Part) -> bool {
        attachment
            .id
            .split(['=', '@'])
            .next()
            .is_some_and(|name| percent_decode_str(name).decode_utf8_lossy() == self.name)
    }
}
