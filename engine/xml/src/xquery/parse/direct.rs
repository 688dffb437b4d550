//! Parses direct constructors, which are written as XML. In them white space counts, and `(:` starts no comment.

use std::collections::HashSet;
use std::sync::Arc;

use crate::name::XMLNS_NAMESPACE;
use crate::xpath::ast::Expr;
use crate::xpath::parse::{Bindings, Parser};
use crate::xpath::scan::{Parsed, Scanner, name_length};
use crate::xquery::ast::{Constructor, Content, Name};
use crate::{NodeKind, QName, XML_NAMESPACE, atomic, is_space};

/// An attribute as it is written.
struct Written<'a> {
    at: Scanner<'a>,
    prefix: &'a str,
    local: &'a str,
    value: Vec<Content>,
}

impl Written<'_> {
    /// The prefix that it declares, if it is a namespace declaration.
    fn declared(&self) -> Option<&str> {
        match (self.prefix, self.local) {
            ("", "xmlns") => Some(""),
            ("xmlns", prefix) => Some(prefix),
            _ => None,
        }
    }
}

/// The parts of an element's content or an attribute's value.
#[derive(Default)]
struct Parts {
    all: Vec<Content>,
    text: String,
    /// The text has more than white space that is written as such.
    is_significant: bool,
}

impl Parts {
    fn text(&mut self, text: &str, is_significant: bool) {
        self.text.push_str(text);
        self.is_significant |= is_significant;
    }

    fn push(&mut self, content: Option<Content>) {
        let text = std::mem::take(&mut self.text);
        self.all.extend((std::mem::take(&mut self.is_significant) && !text.is_empty()).then_some(Content::Text(text)));
        self.all.extend(content);
    }
}

impl<'a> Parser<'a> {
    pub(crate) fn direct_constructor(&mut self) -> Parsed<Expr> {
        let constructor = self.direct(false)?;
        self.at.resume();
        Ok(Expr::Construct(Box::new(constructor)))
    }

    fn raw(&mut self, symbol: &str) -> bool {
        self.at.rest().starts_with(symbol).then(|| self.at.take(symbol.len())).is_some()
    }

    fn expect_raw(&mut self, symbol: &str) -> Parsed<()> {
        if self.raw(symbol) { Ok(()) } else { Err(self.at.expected(&format!("`{symbol}`"))) }
    }

    /// Whether there was any.
    pub(super) fn raw_space(&mut self) -> bool {
        let rest = self.at.rest();
        !self.at.take(rest.len() - rest.trim_start_matches(is_space).len()).is_empty()
    }

    pub(super) fn raw_name(&mut self) -> Parsed<(&'a str, &'a str)> {
        let part = |parser: &mut Self| match name_length(parser.at.rest()) {
            0 => Err(parser.at.expected("a name")),
            length => Ok(parser.at.take(length)),
        };
        let first = part(self)?;
        if self.raw(":") { Ok((first, part(self)?)) } else { Ok(("", first)) }
    }

    /// What comes before `end`, which it passes too.
    fn raw_until(&mut self, end: &str) -> Parsed<&'a str> {
        let length = self.at.rest().find(end).ok_or_else(|| self.at.error(format!("`{end}` is missing after this")))?;
        Ok(&self.at.take(length + end.len())[..length])
    }

    fn direct(&mut self, is_nested: bool) -> Parsed<Constructor> {
        let (kind, name, text) = if self.raw("<!--") {
            let text = self.raw_until("--")?;
            self.expect_raw(">").map(|()| (NodeKind::Comment, Name::None, text))?
        } else if self.raw("<?") {
            let (start, (prefix, target)) = (self.at, self.raw_name()?);
            if !prefix.is_empty()
                || target.eq_ignore_ascii_case("xml")
                || !(self.raw_space() || self.at.rest().starts_with("?>"))
            {
                return Err(start.expected("the target of a processing instruction"));
            }
            (
                NodeKind::ProcessingInstruction,
                Name::Fixed(Arc::default(), QName::new("", target)),
                self.raw_until("?>")?,
            )
        } else {
            return self.direct_element(is_nested);
        };
        Ok(self.constructor(kind, name, vec![Content::Text(text.to_owned())]))
    }

    fn direct_element(&mut self, is_nested: bool) -> Parsed<Constructor> {
        self.at.take(1);
        let (start, (prefix, local)) = (self.at, self.raw_name()?);
        let (scope, constructed) = (self.namespaces.len(), self.module().constructed_namespaces.len());
        let (declared, attributes) = self.start_tag()?;
        let name = QName::new(self.element_namespace(prefix, start)?, local);
        let mut content = self.attributes(attributes)?;
        if !self.raw("/>") {
            self.expect_raw(">")?;
            content.append(&mut self.element_content(start)?);
            let end = self.at;
            if self.raw_name()? != (prefix, local) {
                let written = if prefix.is_empty() { local.to_owned() } else { format!("{prefix}:{local}") };
                return Err(end.coded("XQST0118", format!("expected the end tag </{written}>")));
            }
            self.raw_space();
            self.expect_raw(">")?;
        }
        let mut element = self.constructor(NodeKind::Element, Name::Fixed(prefix.into(), name), content);
        if is_nested {
            element.namespaces = declared;
        }
        self.namespaces.truncate(scope);
        self.module().constructed_namespaces.truncate(constructed);
        Ok(element)
    }

    /// Brings the tag's namespaces into scope. They apply to the attributes before them too, so it reads the tag twice.
    fn start_tag(&mut self) -> Parsed<(Bindings, Vec<Written<'a>>)> {
        let (start, was_skimming) = (self.at, std::mem::replace(&mut self.is_skimming, true));
        let skimmed = self.written_attributes();
        self.is_skimming = was_skimming;
        let skimmed = skimmed?;
        let mut declared = Bindings::new();
        for attribute in &skimmed {
            if let Some(prefix) = attribute.declared() {
                let uri = Arc::from(declared_uri(attribute, prefix, &declared)?);
                self.bind_prefix(prefix, &uri)?;
                declared.push((prefix.into(), uri));
            }
        }
        self.module().constructed_namespaces.extend(declared.iter().cloned());
        if was_skimming {
            return Ok((declared, Vec::new()));
        }
        self.at = start;
        Ok((declared, self.written_attributes()?))
    }

    fn written_attributes(&mut self) -> Parsed<Vec<Written<'a>>> {
        let mut all = Vec::new();
        while self.raw_space() && name_length(self.at.rest()) > 0 {
            let (at, (prefix, local)) = (self.at, self.raw_name()?);
            self.raw_space();
            self.expect_raw("=")?;
            self.raw_space();
            all.push(Written { at, prefix, local, value: self.attribute_value()? });
        }
        Ok(all)
    }

    fn attributes(&mut self, written: Vec<Written<'a>>) -> Parsed<Vec<Content>> {
        let (mut all, mut names) = (Vec::new(), HashSet::new());
        for Written { at, prefix, local, value } in written.into_iter().filter(|it| it.declared().is_none()) {
            let name = QName::new(self.namespace(prefix, at)?, local);
            if !names.insert(name.clone()) {
                return Err(at.coded("XQST0040", format!("the attribute {name} is written twice")));
            }
            all.push(Content::Nested(self.constructor(NodeKind::Attribute, Name::Fixed(prefix.into(), name), value)));
        }
        Ok(all)
    }

    fn attribute_value(&mut self) -> Parsed<Vec<Content>> {
        let quote = ["\"", "'"]
            .into_iter()
            .find(|quote| self.raw(quote))
            .ok_or_else(|| self.at.expected("a value in quotes"))?;
        let (start, mut parts) = (self.at, Parts::default());
        loop {
            let end = self.at.rest().find(|c| quote.contains(c) || "{}<&".contains(c));
            let text = self.at.take(end.ok_or_else(|| start.error("this value is never closed"))?);
            parts.text(&text.replace(is_space, " "), true);
            if self.raw(quote) {
                if !self.raw(quote) {
                    parts.push(None);
                    return Ok(parts.all);
                }
                parts.text(quote, true);
            } else {
                self.common_content(&mut parts)?;
            }
        }
    }

    /// Up to the name in the end tag.
    fn element_content(&mut self, start: Scanner<'_>) -> Parsed<Vec<Content>> {
        let (keeps_space, mut parts) = (self.module().keeps_boundary_space, Parts::default());
        loop {
            let end = self.at.rest().find(['{', '}', '<', '&']);
            let text = self.at.take(end.ok_or_else(|| start.error("this element is never closed"))?);
            parts.text(text, keeps_space || !text.chars().all(is_space));
            if self.raw("</") {
                parts.push(None);
                return Ok(parts.all);
            } else if self.raw("<![CDATA[") {
                parts.text(self.raw_until("]]>")?, true);
            } else if self.at.peek() == Some('<') {
                parts.push(Some(Content::Nested(self.nested(|parser| parser.direct(true))?)));
            } else {
                self.common_content(&mut parts)?;
            }
        }
    }

    /// A reference, a doubled brace or an enclosed expression.
    fn common_content(&mut self, parts: &mut Parts) -> Parsed<()> {
        if let Some(brace) = ["{{", "}}"].into_iter().find(|doubled| self.raw(doubled)) {
            parts.text(&brace[1..], true);
        } else if self.at.peek() == Some('&') {
            parts.text(self.at.reference()?.encode_utf8(&mut [0; 4]), true);
        } else if self.at.eat("{") {
            parts.push(Some(Content::Enclosed(self.located(Self::sequence)?)));
            self.expect_raw("}")?;
        } else {
            return Err(self.at.error("write `}}` for a brace, and `&lt;` for `<` in an attribute"));
        }
        Ok(())
    }
}

fn declared_uri(attribute: &Written<'_>, prefix: &str, earlier: &Bindings) -> Parsed<String> {
    let uri = match &attribute.value[..] {
        [] => "".into(),
        [Content::Text(text)] => atomic::collapse(text),
        _ => return Err(attribute.at.coded("XQST0022", "a namespace cannot be computed")),
    };
    let (code, fault) = match () {
        () if prefix == "xmlns" || uri == XMLNS_NAMESPACE || (prefix == "xml") != (uri == XML_NAMESPACE) => {
            ("XQST0070", "XML keeps this prefix or namespace for itself")
        }
        () if earlier.iter().any(|(known, _)| &**known == prefix) => ("XQST0071", "this prefix is declared twice"),
        () if uri.is_empty() && !prefix.is_empty() => ("XQST0085", "a prefix needs a namespace"),
        () => return Ok(uri.into_owned()),
    };
    Err(attribute.at.coded(code, fault))
}
