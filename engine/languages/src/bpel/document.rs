//! A typed view over a WS-BPEL process's XML tree, shared by static analysis and the compiler.
//!
//! There is no second syntax tree: a construct is its [`Node`], and a name resolves to the node that declares
//! it. Everything here tolerates a malformed process and answers `None`; static analysis says what is wrong.

mod construct;
mod selection;

use std::{collections::HashMap, sync::Arc};

use baton_model::wsdl::{DataType, Definitions, Message, Operation, PortType, ns};
use baton_xml::{Node, QName, QNameError, SourceNode, xpath};

pub(super) use construct::ACTIVITIES;
pub use construct::{Construct, Pattern};
pub use selection::Selection;

use super::dialect::Dialect;

pub const EXECUTABLE: &str = baton_model::fault::BPEL_NAMESPACE;
pub const DRAFT: &str = "http://schemas.xmlsoap.org/ws/2004/03/business-process/";
pub const BPEL4WS: &str = "http://schemas.xmlsoap.org/ws/2003/03/business-process/";
pub const XPATH_1: &str = "urn:oasis:names:tc:wsbpel:2.0:sublang:xpath1.0";
pub const XPATH_2: &str = "urn:oasis:names:tc:wsbpel:2.0:sublang:xpath2.0";
pub const XQUERY_1: &str = "urn:oasis:names:tc:wsbpel:2.0:sublang:xquery1.0";

pub fn is_xquery(language: &str) -> bool {
    matches!(
        language.trim_end_matches('/'),
        XQUERY_1 | "http://www.w3.org/TR/xquery" | "http://www.w3.org/TR/2007/REC-xquery-20070123"
    )
}

/// Whether XPath would read an expression of this language as that does, if it can read it. Only XQuery has entities.
pub fn may_be_xpath(language: &str, text: &str) -> bool {
    !is_xquery(language) || !text.contains('&')
}

/// The XPath that an `expressionLanguage` or `queryLanguage` names or includes; `None` for any other language.
pub fn xpath_dialect(language: &str) -> Option<xpath::Dialect> {
    match language {
        XPATH_1 | "http://www.w3.org/TR/1999/REC-xpath-19991116" => Some(xpath::Dialect::XPath1),
        XPATH_2 => Some(xpath::Dialect::XPath2Compatible),
        _ if is_xquery(language) => Some(xpath::Dialect::XPath2),
        _ => None,
    }
}

/// A qualified name inside an expression, where no prefix means no namespace.
pub(super) fn name_argument(node: &Node, text: &str) -> Result<QName, QNameError> {
    let name = node.resolve_qname(text)?;
    Ok(if text.contains(':') { name } else { QName::new("", name.local) })
}

/// Whether a namespace is that of the standard's faults and functions. Files mix the draft's with the final one.
pub fn is_bpel_namespace(namespace: &str) -> bool {
    matches!(namespace, EXECUTABLE | DRAFT)
}

/// Which member of the BPEL family a file is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edition {
    Executable,
    /// The 2004 draft of WS-BPEL 2.0.
    Draft,
    /// BPEL4WS 1.1.
    Bpel4ws,
    Abstract,
    /// BPEL4WS 1.0.
    First,
}

impl Edition {
    /// `None` if the element is not a BPEL `process`.
    pub fn of(root: &Node) -> Option<Self> {
        let edition = match root.namespace() {
            EXECUTABLE => Self::Executable,
            DRAFT => Self::Draft,
            "http://docs.oasis-open.org/wsbpel/2.0/process/abstract" => Self::Abstract,
            BPEL4WS if root.is_set("abstractProcess") => Self::Abstract,
            BPEL4WS => Self::Bpel4ws,
            "http://schemas.xmlsoap.org/ws/2002/07/business-process/" => Self::First,
            _ => return None,
        };
        (root.local_name() == "process").then_some(edition)
    }
}

/// A kind of name that is scoped lexically.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Variable,
    PartnerLink,
    CorrelationSet,
    MessageExchange,
    Link,
}

impl Kind {
    pub const ALL: [Self; 5] =
        [Self::Variable, Self::PartnerLink, Self::CorrelationSet, Self::MessageExchange, Self::Link];

    /// What a message calls one of this kind.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Variable => "variable",
            Self::PartnerLink => "partner link",
            Self::CorrelationSet => "correlation set",
            Self::MessageExchange => "message exchange",
            Self::Link => "link",
        }
    }

    /// The element that holds declarations of this kind.
    pub fn wrapper(self) -> &'static str {
        match self {
            Self::Variable => "variables",
            Self::PartnerLink => "partnerLinks",
            Self::CorrelationSet => "correlationSets",
            Self::MessageExchange => "messageExchanges",
            Self::Link => "links",
        }
    }
}

/// What a messaging activity talks about.
pub struct Interaction<'d> {
    /// The `partnerLink` declaration.
    pub partner_link: Node,
    pub port_type: &'d PortType,
    pub operation: &'d Operation,
}

type Names = HashMap<String, Node>;

/// One process file.
pub struct ProcessDocument {
    pub file: Arc<str>,
    pub root: Node,
    pub edition: Edition,
    pub dialect: &'static dyn Dialect,
    /// The name under which it is deployed, if that is not its own.
    pub alias: Option<String>,
    /// The other files that it was made from.
    pub included: Vec<Arc<str>>,
    constructs: Vec<Node>,
    declared: HashMap<(Node, Kind), Names>,
    /// The scope of each `onEvent`.
    associated: HashMap<Node, Node>,
}

impl ProcessDocument {
    /// `None` if `root` is not a BPEL `process` of any edition.
    pub fn new(file: &str, root: Node, dialect: &'static dyn Dialect) -> Option<Self> {
        let edition = Edition::of(&root)?;
        let constructs: Vec<_> = root.constructs().collect();
        let (alias, included, declared, associated) = Default::default();
        let mut process = Self {
            file: file.into(),
            root,
            edition,
            dialect,
            alias,
            included,
            constructs: Vec::new(),
            declared,
            associated,
        };
        for node in &constructs {
            process.declare_names_of(node);
            process.declare_arguments(node);
        }
        Some(Self { constructs, ..process })
    }

    /// As it is deployed.
    pub fn name(&self) -> &str {
        self.alias.as_deref().unwrap_or_else(|| self.written_name())
    }

    pub fn written_name(&self) -> &str {
        self.root.token("name").unwrap_or_default()
    }

    pub fn origin(&self, node: &Node) -> SourceNode {
        SourceNode { file: Arc::clone(&self.file), node: node.clone() }
    }

    /// Every BPEL element in document order, less documentation and the content of literals.
    pub fn constructs(&self) -> &[Node] {
        &self.constructs
    }

    /// The node that declares `name` as seen from the element `at`.
    ///
    /// A variable's declaration is a `variable`, or a `catch`, `onEvent`, `forEach` or `fromPart` that declares
    /// it implicitly. An `onEvent` looks in its own scope first. An activity's `sources` and `targets` lie
    /// outside it, and do not see what it declares.
    pub fn resolve(&self, at: &Node, kind: Kind, name: &str) -> Option<&Node> {
        self.visible(at, kind).find_map(|names| names.get(name))
    }

    /// The declaration named by an attribute of `at`.
    pub fn resolve_attribute(&self, at: &Node, kind: Kind, attribute: &str) -> Option<&Node> {
        self.resolve(at, kind, at.token(attribute)?)
    }

    /// Every name of one kind that `at` can see, in no particular order.
    pub fn visible_names(&self, at: &Node, kind: Kind) -> impl Iterator<Item = &str> + use<'_> {
        self.visible(at, kind).flat_map(|names| names.keys().map(String::as_str))
    }

    /// The type of the variable that `declaration` declares.
    pub fn variable_type(&self, declaration: &Node, definitions: &Definitions) -> Option<DataType> {
        match declaration.local_name() {
            "forEach" => Some(DataType::Type(QName::new(ns::XSD, "unsignedInt"))),
            "catch" => (declaration.qname("faultMessageType").map(DataType::Message))
                .or_else(|| declaration.qname("faultElement").map(DataType::Element)),
            "onEvent" => DataType::read(declaration)
                .or_else(|| Some(DataType::Message(self.received_message(declaration, definitions)?.name.clone()))),
            "fromPart" => {
                let message = self.received_message(&declaration.parent()?.parent()?, definitions)?;
                message.part(declaration.token("part")?)?.content.clone()
            }
            _ => DataType::read(declaration),
        }
    }

    /// The port type of a partner link's `myRole` or `partnerRole`.
    pub fn port_type<'d>(&self, partner_link: &Node, role: &str, definitions: &'d Definitions) -> Option<&'d PortType> {
        let roles = definitions.partner_link_types.get(&partner_link.qname("partnerLinkType")?)?;
        definitions.port_types.get(roles.get(partner_link.token(role)?)?)
    }

    /// The operation of an `invoke`, `receive`, `reply`, `onMessage` or `onEvent`.
    pub fn interaction<'d>(&self, activity: &Node, definitions: &'d Definitions) -> Option<Interaction<'d>> {
        let partner_link = self.resolve_attribute(activity, Kind::PartnerLink, "partnerLink")?.clone();
        let port_type = self.port_type(&partner_link, activity.role(), definitions)?;
        Some(Interaction { partner_link, port_type, operation: port_type.operation(activity.token("operation")?)? })
    }

    /// The message that an activity takes in: a request, or the response to an `invoke`.
    pub fn received_message<'d>(&self, activity: &Node, definitions: &'d Definitions) -> Option<&'d Message> {
        let operation = self.interaction(activity, definitions)?.operation;
        definitions.messages.get(match activity.local_name() {
            "invoke" => operation.output.as_ref()?,
            "reply" => return None,
            _ => operation.input.as_ref()?,
        })
    }

    /// The message that an `invoke` or a `reply` sends, which may be a fault's.
    pub fn sent_message<'d>(&self, activity: &Node, definitions: &'d Definitions) -> Option<&'d Message> {
        let operation = self.interaction(activity, definitions)?.operation;
        definitions.messages.get(match (activity.local_name(), activity.token("faultName")) {
            ("invoke", _) => operation.input.as_ref()?,
            ("reply", None) => operation.output.as_ref()?,
            ("reply", Some(_)) => operation.faults.get(&*activity.qname("faultName")?.local)?,
            _ => return None,
        })
    }

    /// The language of an expression or `query` element: its own, the process's, or XPath 1.0.
    pub fn language<'a>(&'a self, node: &'a Node) -> &'a str {
        let attribute = if node.local_name() == "query" { "queryLanguage" } else { "expressionLanguage" };
        node.token(attribute).or_else(|| self.root.token(attribute)).unwrap_or(XPATH_1)
    }

    fn visible(&self, at: &Node, kind: Kind) -> impl Iterator<Item = &Names> + use<'_> {
        let mut holders = Vec::new();
        let mut came_from_links = false;
        for node in at.lineage() {
            if node.local_name() == "onEvent" && !holders.iter().any(Node::is_activity) {
                holders.extend(self.associated.get(&node).cloned());
            }
            let is_links = matches!(node.local_name(), "sources" | "targets");
            let is_closed = node.local_name() == "scope" && self.dialect.arguments(&node).is_some();
            if !std::mem::replace(&mut came_from_links, is_links) {
                holders.push(node);
            }
            if is_closed {
                holders.push(self.root.clone());
                break;
            }
        }
        holders.into_iter().filter_map(move |holder| self.declared.get(&(holder, kind)))
    }

    fn declare_arguments(&mut self, scope: &Node) -> Option<()> {
        let caller = scope.parent()?;
        for (inside, outside) in self.dialect.arguments(scope)? {
            for kind in Kind::ALL {
                if let Some(declaration) = self.resolve(&caller, kind, outside).cloned() {
                    self.declared
                        .entry((scope.clone(), kind))
                        .or_default()
                        .entry(inside.to_owned())
                        .or_insert(declaration);
                }
            }
        }
        Some(())
    }

    fn declare_names_of(&mut self, node: &Node) {
        match node.local_name() {
            "process" | "scope" | "flow" => {
                for kind in Kind::ALL {
                    for declaration in node.listed(kind.wrapper()) {
                        self.declare(node, kind, &declaration, "name");
                    }
                }
            }
            "catch" => self.declare(node, Kind::Variable, node, "faultVariable"),
            "forEach" => {
                self.declare(&node.activity().unwrap_or_else(|| node.clone()), Kind::Variable, node, "counterName")
            }
            "onEvent" => {
                let scope = node.activity().unwrap_or_else(|| node.clone());
                self.declare(&scope, Kind::Variable, node, "variable");
                for from_part in node.listed("fromParts") {
                    self.declare(&scope, Kind::Variable, &from_part, "toVariable");
                }
                self.associated.insert(node.clone(), scope);
            }
            _ => {}
        }
    }

    fn declare(&mut self, holder: &Node, kind: Kind, declaration: &Node, attribute: &str) {
        if let Some(name) = declaration.token(attribute) {
            let names = self.declared.entry((holder.clone(), kind)).or_default();
            names.entry(name.to_owned()).or_insert_with(|| declaration.clone());
        }
    }
}
