//! The compiled form of a stylesheet. Variables, templates, functions and modes go by their numbers, and all exist.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::element::Element;
use super::pattern::Pattern;
use crate::picture::DecimalFormat;
use crate::xpath::XPath;
use crate::xpath::ast::NodeTest;
use crate::xpath::direct::Below;
use crate::xpath::types::SequenceType;
use crate::{BuildError, Builder, Document, Node, NodeKind, QName, Serializer, XML_NAMESPACE, trim};

pub(super) const DEFAULT_MODE: usize = 0;

#[derive(Default)]
pub(super) struct Program {
    pub templates: Vec<Template>,
    pub functions: Vec<Template>,
    /// The rules of each mode, the one that wins a conflict first.
    pub modes: Vec<Vec<Rule>>,
    pub globals: Vec<Binding>,
    pub keys: Vec<(QName, Vec<KeyDefinition>)>,
    pub attribute_sets: HashMap<QName, Vec<(Vec<QName>, Body)>>,
    /// The default one goes by the empty name.
    pub decimal_formats: HashMap<QName, DecimalFormat>,
    /// What `document()` and `doc()` give, by the file that calls them and their argument.
    pub documents: HashMap<(Arc<str>, String), Node>,
    /// Which elements lose their whitespace, the test that wins a conflict first.
    pub spaces: Vec<(NodeTest, bool)>,
    /// The names and numbers of arguments of its functions, for `function-available()`.
    pub signatures: Vec<(QName, usize)>,
    pub serializer: Serializer,
    pub warnings: Vec<crate::SourceError>,
}

#[derive(Clone)]
pub(super) struct Rule {
    pub pattern: Arc<Pattern>,
    pub priority: f64,
    pub template: usize,
    /// The import precedences of what the rule's stylesheet imports. The end is its own.
    pub imports: Range<usize>,
}

/// A template or a function. Its parameters are its first local variables.
pub(super) struct Template {
    pub parameters: Vec<Binding>,
    pub body: Body,
    pub result: Option<SequenceType>,
    pub at: Element,
}

pub(super) struct KeyDefinition {
    pub patterns: Vec<Pattern>,
    pub value: Body,
    pub at: Element,
}

/// A variable, a parameter or an argument.
pub(super) struct Binding {
    pub name: QName,
    pub select: Option<Expression>,
    pub body: Body,
    pub declared: Option<SequenceType>,
    pub is_tunnel: bool,
    pub is_required: bool,
    pub at: Element,
}

pub(super) struct Expression {
    pub xpath: XPath,
    /// The same, if it takes one step down.
    pub below: Option<Box<Below>>,
    pub variables: Vec<(QName, Variable)>,
    /// The functions that it calls and XPath lacks, with the number of their arguments.
    pub calls: Vec<(QName, usize, Callee)>,
    pub at: Element,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Variable {
    /// Its place among the variables of its template that are in scope.
    Local(usize),
    Global(usize),
}

#[derive(Clone, Copy)]
pub(super) enum Callee {
    Declared(usize),
    BuiltIn(Function),
    Extension,
}

/// The functions that XSLT adds to XPath.
#[derive(Clone, Copy, PartialEq, Eq)]
#[expect(clippy::enum_variant_names, reason = "they are the standard's names")]
pub(super) enum Function {
    Current,
    CurrentGroup,
    CurrentGroupingKey,
    Document,
    DocumentAvailable,
    ElementAvailable,
    FormatNumber,
    FunctionAvailable,
    GenerateId,
    Key,
    NodeSet,
    RegexGroup,
    SystemProperty,
    TypeAvailable,
}

/// An attribute value template.
pub(super) type Avt = Vec<Piece>;

pub(super) enum Piece {
    Text(String),
    Value(Expression),
}

pub(super) type Body = Vec<(Instruction, Element)>;

pub(super) enum Instruction {
    Text {
        text: String,
        is_unescaped: bool,
    },
    ValueOf {
        select: Expression,
        is_unescaped: bool,
    },
    /// An `xsl:value-of` that has content or a separator.
    JoinedText {
        content: SimpleContent,
        is_unescaped: bool,
    },
    Literal(Literal),
    Element(Name, Vec<QName>, Body),
    Attribute(Name, SimpleContent),
    Comment(SimpleContent),
    Pi(Avt, SimpleContent),
    Namespace(Avt, SimpleContent),
    Document(Body),
    Copy {
        attribute_sets: Vec<QName>,
        has_namespaces: bool,
        body: Body,
    },
    CopyOf {
        select: Expression,
        has_namespaces: bool,
    },
    Sequence(Expression),
    Number(Box<Numbering>),
    /// Without a mode it keeps the current one.
    ApplyTemplates {
        select: Expression,
        sorts: Vec<Sort>,
        mode: Option<usize>,
        arguments: Vec<Binding>,
    },
    ApplyImports(Vec<Binding>),
    NextMatch(Vec<Binding>),
    CallTemplate(usize, Vec<Binding>),
    ForEach(Expression, Vec<Sort>, Body),
    ForEachGroup(Box<Grouping>),
    PerformSort(Vec<Sort>, Body),
    AnalyzeString(Box<Analysis>),
    /// The first body whose test holds or is absent.
    Choose(Vec<(Option<Expression>, Body)>),
    Variable(Box<Binding>),
    Message {
        terminate: Avt,
        body: Body,
    },
}

/// What makes the text of a node.
pub(super) struct SimpleContent {
    pub body: Body,
    pub separator: Avt,
}

/// A literal result element. Names come with their prefixes.
pub(super) struct Literal {
    pub name: (String, QName),
    /// Those that its parent in the result is not sure to have.
    pub namespaces: Vec<(String, String)>,
    pub attribute_sets: Vec<QName>,
    pub attributes: Vec<((String, QName), Avt)>,
    pub body: Body,
}

/// A name with its prefix.
pub(super) type ResultName = Arc<(String, QName)>;

pub(super) enum Name {
    Fixed(ResultName),
    Computed { name: Avt, namespace: Option<Avt> },
}

pub(super) struct Sort {
    pub key: Body,
    pub data_type: Avt,
    pub order: Avt,
    pub case_order: Avt,
    pub lang: Avt,
    pub collation: Avt,
    pub at: Element,
}

pub(super) struct Grouping {
    pub select: Expression,
    pub by: Criterion,
    pub collation: Avt,
    pub sorts: Vec<Sort>,
    pub body: Body,
}

pub(super) enum Criterion {
    Key(Expression),
    Adjacent(Expression),
    StartingWith(Vec<Pattern>),
    EndingWith(Vec<Pattern>),
}

pub(super) struct Analysis {
    pub select: Expression,
    pub regex: Avt,
    pub flags: Avt,
    pub matching: Body,
    pub other: Body,
}

pub(super) struct Numbering {
    pub value: Option<Expression>,
    pub select: Option<Expression>,
    pub level: Level,
    pub count: Option<Vec<Pattern>>,
    pub from: Vec<Pattern>,
    pub format: Avt,
    pub ordinal: Avt,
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
