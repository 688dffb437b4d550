//! The markup of the `xml`, `xhtml` and `html` methods: indentation, escaping, and HTML's own rules.

use std::fmt::Write;
use std::ops::Range;

use super::{Method, Serializer, html};
use crate::tree::write::{self, Place, Style};
use crate::{Charset, NodeKind, QName, XML_NAMESPACE, escape_attribute, escape_text, trim};

pub(super) struct Markup<'a> {
    settings: &'a Serializer,
    method: Method,
    /// The parts of the tree's text that are not escaped, in order.
    unescaped: &'a [Range<usize>],
    lacks: Box<dyn FnMut(char) -> bool + 'a>,
    /// The content of the document, and then that of each open element.
    open: Vec<Content>,
    /// Where in the output the first node begins.
    start: usize,
}

#[derive(Clone, Copy, Default)]
struct Content {
    is_indented: bool,
    is_cdata: bool,
    is_raw: bool,
    /// It is a `head` that has been given its content type.
    is_typed: bool,
}

impl<'a> Markup<'a> {
    pub fn new(
        settings: &'a Serializer,
        method: Method,
        charset: Option<&'a Charset>,
        unescaped: &'a [Range<usize>],
        is_indented: bool,
        start: usize,
    ) -> Self {
        let mut lacks = charset.map(Charset::lacks);
        // A parser would turn some of these into line feeds, and the others cannot be seen.
        let lacks = move |c| matches!(c, '\u{7F}'..='\u{9F}' | '\u{2028}') || lacks.as_mut().is_some_and(|it| it(c));
        let open = vec![Content { is_indented, ..Content::default() }];
        Self { settings, method, unescaped, lacks: Box::new(lacks), open, start }
    }

    fn content(&self) -> Content {
        self.open.last().copied().unwrap_or_default()
    }

    /// The name of an element that the method treats as HTML.
    fn html_name<'n>(&self, name: &'n QName) -> Option<&'n str> {
        let is_html = match self.method {
            Method::Html => matches!(&*name.namespace, "" | html::XHTML_NAMESPACE),
            Method::Xhtml => &*name.namespace == html::XHTML_NAMESPACE,
            Method::Xml | Method::Text => false,
        };
        is_html.then_some(&name.local)
    }

    /// Whether white space can go between the children without changing what they say.
    fn can_indent(&self, element: Place<'_>) -> bool {
        let mut has_markup = false;
        let fits = |child: Place<'_>| {
            has_markup |= child.kind() != NodeKind::Text;
            match child.kind() {
                NodeKind::Text => trim(child.value()).is_empty(),
                NodeKind::Element => self.html_name(child.name()).is_none_or(html::is_block),
                _ => true,
            }
        };
        element.children().all(fits)
            && has_markup
            && !self.html_name(element.name()).is_some_and(html::keeps_space)
            && element.node().attribute_ns(XML_NAMESPACE, "space") != Some("preserve")
    }

    fn new_line(&self, out: &mut String) {
        out.push('\n');
        (1..self.open.len()).for_each(|_| out.push_str("  "));
    }

    fn escape(&mut self, text: &str, in_attribute: bool, out: &mut String) {
        // A fold without an early exit vectorises.
        let is_plain = |byte: u8| (b' '..0x7F).contains(&byte) & !matches!(byte, b'<' | b'>' | b'&' | b'"');
        if self.settings.characters.is_empty() && text.bytes().fold(true, |are_plain, byte| are_plain & is_plain(byte))
        {
            return out.push_str(text);
        }
        let escape = if in_attribute { escape_attribute } else { escape_text };
        let (settings, lacks) = (self.settings, &mut self.lacks);
        settings.map_characters(text, out, |unmapped, out| {
            for c in escape(unmapped).chars() {
                if lacks(c) { _ = write!(out, "&#{};", u32::from(c)) } else { out.push(c) }
            }
        });
    }

    fn cdata(&mut self, text: &str, out: &mut String) {
        out.push_str("<![CDATA[");
        for c in self.settings.normalized(text).replace("]]>", "]]]]><![CDATA[>").chars() {
            // Nothing within a section can keep a CR from becoming a line feed.
            if c == '\r' || (self.lacks)(c) { _ = write!(out, "]]>&#{};<![CDATA[", u32::from(c)) } else { out.push(c) }
        }
        out.push_str("]]>");
    }

    fn text(&mut self, text: &str, out: &mut String) {
        match self.content() {
            _ if text.is_empty() => {}
            Content { is_raw: true, .. } => out.push_str(text),
            Content { is_cdata: true, .. } => self.cdata(text, out),
            _ => self.escape(text, false, out),
        }
    }

    /// The parts of a text node that are not escaped.
    fn unescaped_in(&self, node: Place<'_>) -> impl Iterator<Item = Range<usize>> + use<'a> {
        let (start, end) = (node.offset(), node.offset() + node.value().len());
        let later = &self.unescaped[self.unescaped.partition_point(|part| part.end <= start)..];
        later.iter().take_while(move |part| part.start < end).map(move |part| part.start - start..part.end - start)
    }

    fn content_type(&mut self, out: &mut String) {
        if self.content().is_indented {
            self.new_line(out);
        }
        let charset = self.settings.charset().map_or("UTF-8", Charset::name);
        let end = if self.method == Method::Html { ">" } else { " />" };
        let media_type = escape_attribute(self.settings.page_type());
        out.extend(["<meta http-equiv=\"Content-Type\" content=\"", &media_type, "; charset=", charset, "\"", end]);
    }
}

impl Style for Markup<'_> {
    fn begin(&mut self, node: Place<'_>, out: &mut String) -> bool {
        let content = self.content();
        if content.is_typed && self.html_name(node.name()).is_some_and(|name| name.eq_ignore_ascii_case("meta")) {
            let names_type = |value: &str| trim(value).eq_ignore_ascii_case("content-type");
            if node.node().attribute("http-equiv").is_some_and(names_type) {
                return false;
            }
        }
        if content.is_indented && node.kind() == NodeKind::Text {
            return false;
        }
        if content.is_indented && out.len() > self.start {
            self.new_line(out);
        }
        true
    }

    fn attribute(&mut self, element: Place<'_>, attribute: Place<'_>, out: &mut String) {
        let (name, value) = (attribute.name(), attribute.value());
        let is_html = name.namespace.is_empty() && self.html_name(element.name()).is_some();
        if is_html && self.method == Method::Html && html::is_boolean(&name.local, value) {
            return;
        }
        out.push_str("=\"");
        if is_html && self.settings.escapes_uris != Some(false) && html::holds_uri(&name.local) {
            for byte in escape_attribute(value).bytes() {
                if (b' '..=b'~').contains(&byte) { out.push(byte.into()) } else { _ = write!(out, "%{byte:02X}") }
            }
        } else {
            self.escape(value, true, out);
        }
        out.push('"');
    }

    fn open(&mut self, element: Place<'_>, is_empty: bool, out: &mut String) -> bool {
        let html = self.html_name(element.name());
        let end = match html {
            Some(name) if is_empty && html::is_void(name) => {
                Some(if self.method == Method::Html { ">" } else { " />" })
            }
            None if is_empty => Some("/>"),
            _ => None,
        };
        out.push_str(end.unwrap_or(">"));
        if end.is_some() {
            return false;
        }
        let is_sgml = html.is_some() && self.method == Method::Html;
        let content = Content {
            is_indented: self.content().is_indented && self.can_indent(element),
            is_cdata: !is_sgml && self.settings.cdata.contains(element.name()),
            is_raw: is_sgml && html.is_some_and(html::has_raw_text),
            is_typed: html.is_some_and(|name| name.eq_ignore_ascii_case("head"))
                && self.settings.includes_content_type != Some(false),
        };
        self.open.push(content);
        if content.is_typed {
            self.content_type(out);
        }
        true
    }

    fn close(&mut self, out: &mut String) {
        if self.open.pop().is_some_and(|content| content.is_indented) {
            self.new_line(out);
        }
    }

    fn leaf(&mut self, node: Place<'_>, out: &mut String) {
        if node.kind() != NodeKind::Text {
            write::leaf(node, out);
            if node.kind() == NodeKind::ProcessingInstruction && self.method == Method::Html {
                out.remove(out.len() - 2);
            }
            return;
        }
        let (text, mut written) = (node.value(), 0);
        if self.unescaped.is_empty() {
            return self.text(text, out);
        }
        for part in self.unescaped_in(node) {
            self.text(&text[written..part.start], out);
            written = part.end;
            out.push_str(&text[part]);
        }
        self.text(&text[written..], out);
    }
}
