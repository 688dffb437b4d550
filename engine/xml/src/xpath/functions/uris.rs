//! The functions on URIs, and those that find documents by one. Only the host has documents: nothing is fetched.

use std::fmt::Write;

use fluent_uri::{Iri, IriRef};

use super::{Arguments, Function, contextual, function};
use crate::atomic::Atomic;
use crate::xpath::eval::Outcome;
use crate::xpath::{EvalError, Sequence};
use crate::{Node, NodeKind, XML_NAMESPACE, excerpt};

pub(super) static FUNCTIONS: &[Function] = &[
    function("encode-for-uri", 1, 1, |a| escape(a, |b| b.is_ascii_alphanumeric() || b"-_.~".contains(&b))),
    function("iri-to-uri", 1, 1, |a| escape(a, is_uri_byte)),
    function("escape-html-uri", 1, 1, |a| escape(a, |b| b.is_ascii_graphic() || b == b' ')),
    function("resolve-uri", 1, 2, resolve_uri),
    function("static-base-uri", 0, 0, |a| Ok(a.base_uri.map(Atomic::any_uri).into())),
    contextual("base-uri", 1, base_uri),
    function("document-uri", 1, 1, |a| {
        let document = a.node(0)?.filter(|node| node.kind() == NodeKind::Document);
        Ok(document.and_then(|node| a.host.document_uri(&node)).map(Atomic::any_uri).into())
    })
    .impure(),
    function("doc", 1, 1, |a| {
        let Some(uri) = location(a, "FODC0005")? else { return Ok(Sequence::Empty) };
        a.host.document(&uri).map(Sequence::from).ok_or_else(|| unavailable(&format!("document `{}`", excerpt(&uri))))
    })
    .impure(),
    function("doc-available", 1, 1, |a| {
        Ok(location(a, "FODC0005")?.and_then(|uri| a.host.document(&uri)).is_some().into())
    })
    .impure(),
    function("collection", 0, 1, |a| {
        let nodes =
            a.host.collection(location(a, "FODC0004")?.as_deref()).ok_or_else(|| unavailable("such collection"))?;
        a.fuel.burn(nodes.len()).map(|()| nodes.into())
    })
    .impure(),
];

fn is_uri_byte(b: u8) -> bool {
    b.is_ascii_graphic() && !b"<>\"{}|\\^`".contains(&b)
}

fn escape(arguments: &Arguments<'_>, is_kept: fn(u8) -> bool) -> Outcome {
    let text = arguments.string(0)?;
    arguments.fuel.burn(text.len())?;
    let mut out = String::with_capacity(text.len());
    for b in text.bytes() {
        if is_kept(b) { out.push(b.into()) } else { _ = write!(out, "%{b:02X}") }
    }
    Ok(out.into())
}

/// By RFC 3986. An absolute reference is left as it is.
pub(crate) fn resolve(reference: &str, base: &str) -> Option<String> {
    // People write spaces in the names of files. They are kept, unless the rest has them escaped.
    let escaped = [reference, base].map(|text| text.replace(' ', "%20"));
    let parsed = IriRef::parse(escaped[0].as_str()).ok()?;
    if parsed.has_scheme() {
        return Some(reference.to_owned());
    }
    let resolved = parsed.resolve_against(&Iri::parse(escaped[1].as_str()).ok()?).ok()?.into_string();
    Some(if reference.contains("%20") || base.contains("%20") { resolved } else { resolved.replace("%20", " ") })
}

fn resolve_uri(arguments: &Arguments<'_>) -> Outcome {
    let base = if arguments.has(1) { Some(arguments.required_string(1)?) } else { arguments.base_uri.map(Into::into) };
    let Some(reference) = arguments.optional_string(0)? else { return Ok(Sequence::Empty) };
    arguments.fuel.burn(reference.len() + base.as_ref().map_or(0, |base| base.len()))?;
    match (resolve(&reference, base.as_deref().unwrap_or_default()), base) {
        (Some(uri), _) => Ok(Atomic::any_uri(uri).into()),
        (None, None) => Err(EvalError::new("FONS0005", "there is no base URI here; give one as the second argument")),
        (None, Some(base)) => {
            let message = format!("`{}` cannot be resolved against `{}`", excerpt(&reference), excerpt(&base));
            Err(EvalError::new("FORG0002", message))
        }
    }
}

fn base_uri(arguments: &Arguments<'_>) -> Outcome {
    let Some(node) = arguments.node(0)? else { return Ok(Sequence::Empty) };
    let inherits = node.parent().is_some() || matches!(node.kind(), NodeKind::Element | NodeKind::Document);
    let mut base = node.base_uri().filter(|_| inherits).map(str::to_owned);
    let lineage: Vec<Node> = node.lineage().collect();
    arguments.fuel.burn(lineage.len())?;
    for own in lineage.iter().rev().filter_map(|node| node.attribute_ns(XML_NAMESPACE, "base")) {
        arguments.fuel.burn(own.len() + base.as_ref().map_or(0, String::len))?;
        base = Some(base.and_then(|base| resolve(own, &base)).unwrap_or_else(|| own.to_owned()));
    }
    Ok(base.map(Atomic::any_uri).into())
}

/// The first argument, resolved if there is a base URI.
fn location(arguments: &Arguments<'_>, invalid: &'static str) -> Outcome<Option<String>> {
    let Some(uri) = arguments.optional_string(0)? else { return Ok(None) };
    arguments.fuel.burn(uri.len() + arguments.base_uri.map_or(0, str::len))?;
    if IriRef::parse(uri.replace(' ', "%20")).is_err() {
        return Err(EvalError::new(invalid, format!("`{}` is not a URI", excerpt(&uri))));
    }
    Ok(Some(arguments.base_uri.and_then(|base| resolve(&uri, base)).unwrap_or_else(|| uri.into_owned())))
}

fn unavailable(what: &str) -> EvalError {
    EvalError::new("FODC0002", format!("there is no {what}; nothing is read from files or the network, so pass it in"))
}
