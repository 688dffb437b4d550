//! The forms of `from` and `to`. An element has exactly one of them, or none (rule SA00032).

use baton_xml::Node;

const ATTRIBUTES: [&str; 6] =
    ["variable", "part", "property", "partnerLink", "endpointReference", "expressionLanguage"];

/// What a `from` reads or a `to` writes. Names are in the attributes of the element itself.
pub enum Selection {
    /// `variable`, perhaps `part`, and perhaps this `query` element.
    Variable { query: Option<Node> },
    /// `variable` and `property`.
    Property,
    /// `partnerLink` and, in a `from`, `endpointReference`.
    PartnerLink,
    /// The element's own text.
    Expression,
    /// This `literal` element; only in a `from`.
    Literal(Node),
}

impl Selection {
    /// The form of a `from` or `to` element; `None` if it has none or mixes several.
    pub fn of(node: &Node) -> Option<Self> {
        let is_from = node.local_name() == "from";
        match (Self::deciding_parts(node).as_slice(), is_from) {
            (["variable"] | ["variable", "part"] | ["variable", "<query>"] | ["variable", "part", "<query>"], _) => {
                Some(Self::Variable { query: node.member("query") })
            }
            (["variable", "property"], _) => Some(Self::Property),
            (["partnerLink", "endpointReference"], true) | (["partnerLink"], false) => Some(Self::PartnerLink),
            (["an expression"] | ["expressionLanguage", "an expression"], _) => Some(Self::Expression),
            (["<literal>"], true) => node.member("literal").map(Self::Literal),
            _ => None,
        }
    }

    /// The attributes and content that decide an element's form, in words fit for a message.
    pub fn deciding_parts(node: &Node) -> Vec<&'static str> {
        let attributes = ATTRIBUTES.into_iter().filter(|name| node.attribute(name).is_some());
        let children = node.members().filter_map(|child| match child.local_name() {
            "query" => Some("<query>"),
            "literal" => Some("<literal>"),
            _ => None,
        });
        let text = (!node.own_text().trim().is_empty()).then_some("an expression");
        attributes.chain(children).chain(text).collect()
    }
}
