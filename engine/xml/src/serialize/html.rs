//! What the `html` and `xhtml` methods know about HTML's elements and attributes.

pub(super) const XHTML_NAMESPACE: &str = "http://www.w3.org/1999/xhtml";

const VOID: &[&str] = &[
    "area", "base", "basefont", "br", "col", "embed", "frame", "hr", "img", "input", "isindex", "link", "meta",
    "param", "source", "track", "wbr",
];

const BLOCKS: &[&str] = &[
    "address",
    "article",
    "aside",
    "base",
    "blockquote",
    "body",
    "caption",
    "center",
    "col",
    "colgroup",
    "dd",
    "div",
    "dl",
    "dt",
    "fieldset",
    "figure",
    "footer",
    "form",
    "frame",
    "frameset",
    "h1",
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
    "head",
    "header",
    "hr",
    "html",
    "legend",
    "li",
    "link",
    "main",
    "meta",
    "nav",
    "ol",
    "optgroup",
    "option",
    "p",
    "pre",
    "script",
    "section",
    "style",
    "table",
    "tbody",
    "td",
    "tfoot",
    "th",
    "thead",
    "title",
    "tr",
    "ul",
];

const BOOLEANS: &[&str] = &[
    "checked", "compact", "declare", "defer", "disabled", "ismap", "multiple", "nohref", "noresize", "noshade",
    "nowrap", "readonly", "selected",
];

const URIS: &[&str] = &[
    "action",
    "archive",
    "background",
    "cite",
    "classid",
    "codebase",
    "data",
    "href",
    "longdesc",
    "profile",
    "src",
    "usemap",
];

fn is_among(name: &str, names: &[&str]) -> bool {
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// Whether the element has no end tag.
pub(super) fn is_void(element: &str) -> bool {
    is_among(element, VOID)
}

/// Whether white space around the element makes no difference to a page.
pub(super) fn is_block(element: &str) -> bool {
    is_among(element, BLOCKS)
}

/// Whether a browser reads the element's text without looking for references.
pub(super) fn has_raw_text(element: &str) -> bool {
    is_among(element, &["script", "style"])
}

pub(super) fn keeps_space(element: &str) -> bool {
    has_raw_text(element) || is_among(element, &["pre", "textarea", "title"])
}

/// Whether the attribute's name says all that it does.
pub(super) fn is_boolean(attribute: &str, value: &str) -> bool {
    attribute.eq_ignore_ascii_case(value) && is_among(attribute, BOOLEANS)
}

pub(super) fn holds_uri(attribute: &str) -> bool {
    is_among(attribute, URIS)
}
