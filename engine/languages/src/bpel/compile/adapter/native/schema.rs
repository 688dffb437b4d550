//! Reads the layout of delimited and fixed-length records from a schema's `nxsd:` attributes.

use baton_model::wsdl::Schemas;
use baton_xml::{Node, QName};

use crate::bpel::compile::content_model::{children, qualified_name};

const NXSD: &str = "http://xmlns.oracle.com/pcbpel/nxsd";
const OF_ELEMENTS: &str = "style terminatedBy quotedBy length padStyle paddedBy surroundedBy leftSurroundedBy \
                           rightSurroundedBy cellSeparatedBy arrayTerminatedBy startsWith";
const OF_SCHEMAS: &str = "version stream encoding hasHeader headerLines headerLinesTerminatedBy outboundHeader \
                          useArrayIdentifiers";
/// Types may contain themselves.
const MOST_ELEMENTS: usize = 10_000;
const MOST_LEVELS: usize = 16;
const LONGEST_FIELD: usize = 1 << 20;

pub struct Element {
    pub name: QName,
    pub least: usize,
    pub most: usize,
    /// What stands before its content.
    pub start: String,
    pub style: Style,
    /// What follows each occurrence, and what follows the last, in the style `array`.
    pub cell_end: Option<String>,
    pub array_end: Option<String>,
    pub children: Vec<Element>,
}

pub enum Style {
    /// Its children, or else all that is left.
    Open,
    Terminated {
        end: String,
        quote: Option<String>,
    },
    Fixed {
        length: usize,
        pad: Option<char>,
        is_pad_first: bool,
    },
}

pub fn setting<'n>(node: &'n Node, name: &str) -> Option<&'n str> {
    node.attribute_ns(NXSD, name)
}

/// The text that an attribute stands for. The end of the file is no text.
pub fn literal(node: &Node, name: &str) -> Result<Option<String>, String> {
    let known = [("${eol}", "\n"), ("${eof}", ""), ("${space}", " "), ("${tab}", "\t"), ("\r\n", "\n")];
    let text = setting(node, name).map(|it| known.iter().fold(it.to_owned(), |it, (from, to)| it.replace(from, to)));
    match text {
        Some(text) if text.contains("${") => Err(unsupported(&format!("`{text}` in `nxsd:{name}`"))),
        text => Ok(text),
    }
}

fn unsupported(what: &str) -> String {
    format!(
        "the native format has {what}, and Baton reads only delimited and fixed-length records of one kind; use an \
         opaque payload, or read the file in a process of the compact language"
    )
}

/// Refuses what the schema's file has beyond such records.
pub fn check(schema: &Node) -> Result<(), String> {
    for node in schema.descendants().chain([schema.clone()]).filter(Node::is_element) {
        let known = match node.local_name() {
            "schema" => OF_SCHEMAS,
            "element" => OF_ELEMENTS,
            _ => "",
        };
        let is_unknown = |it: &Node| it.namespace() == NXSD && known.split(' ').all(|name| name != it.local_name());
        if let Some(attribute) = node.attributes().find(is_unknown) {
            return Err(unsupported(&format!("`nxsd:{}`", attribute.local_name())));
        }
        let is_repeated = node.local_name() == "sequence" && node.token("maxOccurs").is_some_and(|most| most != "1");
        if is_repeated || ["choice", "all", "attribute"].contains(&node.local_name()) {
            return Err(unsupported(&format!(
                "a{} <{}>",
                if is_repeated { " repeated" } else { "" },
                node.local_name()
            )));
        }
    }
    match (setting(schema, "stream"), literal(schema, "headerLinesTerminatedBy")?.as_deref()) {
        (None | Some("chars"), None | Some("\n")) => Ok(()),
        (None | Some("chars"), _) => Err(unsupported("header lines that do not end in `${eol}`")),
        (Some(stream), _) => Err(unsupported(&format!("`nxsd:stream=\"{stream}\"`"))),
    }
}

pub fn number(node: &Node, name: &str) -> Result<Option<usize>, String> {
    let parse = |text: &str| text.trim().parse().ok().filter(|number| *number <= LONGEST_FIELD);
    setting(node, name)
        .map(|text| parse(text).ok_or_else(|| unsupported(&format!("`nxsd:{name}=\"{text}\"`"))))
        .transpose()
}

pub fn element(node: &Node, schemas: &Schemas, level: usize, count: &mut usize) -> Result<Element, String> {
    *count += 1;
    if level > MOST_LEVELS || *count > MOST_ELEMENTS {
        return Err(unsupported("too many levels or elements"));
    }
    let name = qualified_name(schemas, node).ok_or_else(|| unsupported("an element without a name"))?;
    let referred = node.qname("ref").and_then(|name| Some(schemas.elements.get(&name)?.origin.node.clone()));
    let styled = referred.as_ref().filter(|_| setting(node, "style").is_none()).unwrap_or(node);
    let missing = |attribute| format!("the element `{}` of the native format lacks `nxsd:{attribute}`", name.local);
    let mut start = literal(styled, "startsWith")?.unwrap_or_default();
    let style = match setting(styled, "style") {
        None | Some("array") => Style::Open,
        Some("terminated") => Style::Terminated {
            end: literal(styled, "terminatedBy")?.ok_or_else(|| missing("terminatedBy"))?,
            quote: literal(styled, "quotedBy")?.filter(|quote| !quote.is_empty()),
        },
        Some("surrounded") => {
            let both = literal(styled, "surroundedBy")?;
            start += &literal(styled, "leftSurroundedBy")?.or(both.clone()).ok_or_else(|| missing("surroundedBy"))?;
            let end = literal(styled, "rightSurroundedBy")?.or(both).ok_or_else(|| missing("surroundedBy"))?;
            Style::Terminated { end, quote: None }
        }
        Some("fixedLength") => {
            let pad = literal(styled, "paddedBy")?.and_then(|pad| pad.chars().next()).unwrap_or(' ');
            Style::Fixed {
                length: number(styled, "length")?.ok_or_else(|| missing("length"))?,
                pad: Some(pad).filter(|_| setting(styled, "padStyle") != Some("none")),
                is_pad_first: setting(styled, "padStyle") == Some("head"),
            }
        }
        Some(other) => return Err(unsupported(&format!("`nxsd:style=\"{other}\"`"))),
    };
    let occurs = |attribute| node.token(attribute).map_or(1, |text| text.parse().unwrap_or(usize::MAX));
    let inside = children(schemas, node.clone()).unwrap_or_default();
    Ok(Element {
        least: occurs("minOccurs"),
        most: occurs("maxOccurs"),
        start,
        style,
        cell_end: literal(styled, "cellSeparatedBy")?,
        array_end: literal(styled, "arrayTerminatedBy")?,
        children: inside.iter().map(|child| element(child, schemas, level + 1, count)).collect::<Result<_, _>>()?,
        name,
    })
}
