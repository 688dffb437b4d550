//! The compiled form of a stylesheet. Every variable, template and attribute set that it names exists.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::decimal::DecimalFormat;
use super::output::Form;
use super::pattern::Pattern;
use crate::xpath::XPath;
use crate::xpath::ast::NodeTest;
use crate::{BuildError, Builder, Document, Node, NodeKind, QName, SourceNode, XML_NAMESPACE, trim};

/// The default mode and the default decimal format go by the empty name.
#[derive(Default)]
pub(super) struct Program {
    pub templates: Vec<Template>,
    pub named: HashMap<QName, usize>,
    /// The rules of each mode, the one that wins a conflict first.
    pub modes: HashMap<QName, Vec<Rule>>,
    pub globals: HashMap<QName, Global>,
    pub keys: HashMap<QName, Vec<(Vec<Pattern>, Expression)>>,
    pub attribute_sets: HashMap<QName, Vec<(Vec<QName>, Body)>>,
    pub decimal_formats: HashMap<QName, DecimalFormat>,
    /// What `document()` gives, by the file that calls it and its argument.
    pub documents: HashMap<(Arc<str>, String), Node>,
    /// Which elements lose their whitespace, the test that wins a conflict first.
    pub spaces: Vec<(NodeTest, bool)>,
    pub form: Form,
}

pub(super) struct Rule {
    pub pattern: Pattern,
    pub priority: f64,
    pub template: usize,
    /// The import precedences of what the rule's stylesheet imports. The end is its own.
    pub imports: Range<usize>,
}

pub(super) struct Template {
    pub parameters: Vec<Binding>,
    pub body: Body,
}

pub(super) struct Global {
    pub binding: Binding,
    pub is_parameter: bool,
}

pub(super) struct Binding {
    pub name: QName,
    pub select: Option<Expression>,
    pub body: Body,
    pub at: SourceNode,
}

pub(super) struct Expression {
    pub xpath: XPath,
    pub at: SourceNode,
}

/// An attribute value template.
pub(super) type Avt = Vec<Piece>;

pub(super) enum Piece {
    Text(String),
    Value(Expression),
}

pub(super) type Body = Vec<(Instruction, SourceNode)>;

pub(super) enum Instruction {
    Text(String),
    ValueOf(Expression),
    Literal(Literal),
    Element(Named, Vec<QName>),
    Attribute(Named),
    Comment(Body),
    Pi(Avt, Body),
    Copy(Vec<QName>, Body),
    CopyOf(Expression),
    Number(Box<Numbering>),
    ApplyTemplates {
        select: Selection,
        mode: QName,
        arguments: Vec<Binding>,
    },
    ApplyImports,
    CallTemplate(QName, Vec<Binding>),
    ForEach(Selection, Body),
    /// The first body whose test holds or is absent.
    Choose(Vec<(Option<Expression>, Body)>),
    Variable(Binding),
    Message {
        terminate: bool,
        body: Body,
    },
}

/// A literal result element. Names come with their prefixes.
pub(super) struct Literal {
    pub name: (String, QName),
    pub namespaces: Vec<(String, String)>,
    pub attribute_sets: Vec<QName>,
    pub attributes: Vec<((String, QName), Avt)>,
    pub body: Body,
}

/// An element or attribute whose name is computed.
pub(super) struct Named {
    pub name: Avt,
    pub namespace: Option<Avt>,
    pub body: Body,
}

pub(super) struct Selection {
    pub nodes: Expression,
    pub sorts: Vec<Sort>,
}

pub(super) struct Sort {
    pub key: Expression,
    pub data_type: Avt,
    pub order: Avt,
    pub case_order: Avt,
    pub lang: Avt,
}

pub(super) struct Numbering {
    pub value: Option<Expression>,
    pub level: Level,
    pub count: Option<Vec<Pattern>>,
    pub from: Vec<Pattern>,
    pub format: Avt,
    pub grouping_separator: Avt,
    pub grouping_size: Avt,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Level {
    Single,
    Multiple,
    Any,
}

impl Program {
    /// Applies `xsl:strip-space` and `xsl:preserve-space`.
    pub fn strip_space(&self, document: Document) -> Result<Document, BuildError> {
        if self.spaces.is_empty() {
            return Ok(document);
        }
        let strips = |element: Node| {
            self.spaces.iter().find(|(test, _)| test.matches(&element)).is_some_and(|&(_, strips)| strips)
                && !preserves_space(&element)
        };
        let mut builder = Builder::new();
        builder.copy_with(&document.node(), &mut |_, node| {
            node.kind() == NodeKind::Text && trim(node.value()).is_empty() && node.parent().is_some_and(strips)
        });
        builder.finish_fragment()
    }
}

/// Whether `xml:space="preserve"` is in force.
pub(super) fn preserves_space(element: &Node) -> bool {
    element.lineage().find_map(|node| node.attribute_ns(XML_NAMESPACE, "space").map(|it| it == "preserve"))
        == Some(true)
}
