//! XSLT 1.0 and basic XSLT 2.0, from a tree to a tree or to text. What is not supported is refused when the stylesheet
//! is compiled, and a transformation is bounded in depth and work.

mod compile;
mod element;
mod pattern;
mod program;
mod run;

use chrono::{DateTime, Utc};

use crate::xpath::{Call, Value};
use crate::{
    Builder, Document, Method, Node, NodeKind, QName, Resolver, Serializer, SourceError, SourceNode, nesting, trim,
};
use element::Element;
use program::Program;
use run::{Input, Produced, Run, Stack};

pub const XSLT_NAMESPACE: &str = "http://www.w3.org/1999/XSL/Transform";

/// Says whether the host has a function that a stylesheet calls, or why the call is refused.
pub type Binder<'a> = dyn FnMut(&SourceNode, &Call<'_>) -> Result<bool, String> + 'a;

/// Calls one of the host's functions.
pub type Extensions<'a> = dyn Fn(&QName, &[Value]) -> Result<Value, String> + Sync + 'a;

fn no_extensions(name: &QName, _: &[Value]) -> Result<Value, String> {
    Err(format!("the function {name}() is not supported"))
}

/// What a transformation knows of the world. A function that needs what is absent fails.
#[derive(Debug, Clone, Copy)]
pub struct Occasion {
    pub now: Option<DateTime<Utc>>,
    /// Random bits for `fn-bea:uuid()`.
    pub seed: Option<u128>,
}

impl From<Option<DateTime<Utc>>> for Occasion {
    fn from(now: Option<DateTime<Utc>>) -> Self {
        Self { now, seed: None }
    }
}

/// A compiled stylesheet.
pub struct Stylesheet {
    root: Element,
    program: Program,
}

/// A result as a tree, on which `xsl:output` has no effect but for `method="text"`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Output {
    /// A result with one root element.
    Document(Document),
    /// The output method is `text`, or the result has no element.
    Text(String),
    /// A result with several elements, or with text beside its element.
    Fragment(Document),
}

/// A result as `xsl:output` asks for it.
#[derive(Debug, Clone)]
pub struct Written {
    pub text: String,
    /// It is `Xml` only if the text is one document, and `Text` for any other XML.
    pub method: Method,
    /// The document that the text stands for, if it is one.
    pub document: Option<Document>,
}

impl Stylesheet {
    /// Compiles a stylesheet. `resolve` supplies what `xsl:import`, `xsl:include` and `document()` refer to.
    pub fn compile(source: &SourceNode, resolve: &mut Resolver<'_>) -> Result<Self, SourceError> {
        Self::compile_with(source, resolve, &mut |_, _| Ok(false))
    }

    /// As [`Stylesheet::compile`], with functions of the host, which [`Stylesheet::transform_with`] calls.
    pub fn compile_with(
        source: &SourceNode,
        resolve: &mut Resolver<'_>,
        bind: &mut Binder<'_>,
    ) -> Result<Self, SourceError> {
        let root = Element::root(source.clone(), false);
        Ok(Self { program: compile::compile(&root, resolve, bind)?, root })
    }

    /// Transforms a document, or an element as the root of a document of its own. Parameters that the stylesheet
    /// does not declare have no effect.
    pub fn transform(
        &self,
        input: &Node,
        parameters: &[(QName, Value)],
        at: impl Into<Occasion>,
    ) -> Result<Output, SourceError> {
        self.transform_with(input, parameters, at, &no_extensions)
    }

    pub fn transform_with(
        &self,
        input: &Node,
        parameters: &[(QName, Value)],
        at: impl Into<Occasion>,
        extensions: &Extensions<'_>,
    ) -> Result<Output, SourceError> {
        self.output(self.run(input, parameters, at.into(), extensions)?.tree)
    }

    /// As [`Stylesheet::transform`], for a result that is to be sent or stored as text.
    pub fn write(
        &self,
        input: &Node,
        parameters: &[(QName, Value)],
        at: impl Into<Occasion>,
    ) -> Result<Written, SourceError> {
        let Produced { tree, unescaped } = self.run(input, parameters, at.into(), &no_extensions)?;
        let serializer = self.serializer();
        let by_result = || if self.root.is_2() { Serializer::method_for(&tree.node()) } else { Method::Xml };
        let mut method = serializer.method.unwrap_or_else(by_result);
        let document = match self.output(tree.clone())? {
            Output::Document(document) => Some(document),
            Output::Text(_) if method == Method::Xml => {
                method = Method::Text;
                None
            }
            _ => None,
        };
        let top = document.as_ref().filter(|_| unescaped.is_empty()).unwrap_or(&tree).node();
        serializer.check_mapped_size(&top).map_err(|error| self.root.error(error))?;
        let text = serializer.write_tree(&top, method, &unescaped);
        // Markup that the stylesheet wrote as text is in no tree yet.
        let is_altered = method != Method::Text && (!unescaped.is_empty() || serializer.alters_text());
        let document = if is_altered { Document::parse_str(&text).ok().or(document) } else { document };
        let method = if method == Method::Xml && document.is_none() { Method::Text } else { method };
        Ok(Written { text, method, document })
    }

    /// The places where version 2.0 treats a number in a node otherwise than its author is likely to mean.
    pub fn warnings(&self) -> &[SourceError] {
        &self.program.warnings
    }

    /// What the stylesheet's `xsl:output` elements say together.
    pub fn serializer(&self) -> &Serializer {
        &self.program.serializer
    }

    /// A run that needs more stack than the caller may have starts again on a stack of its own.
    fn run(
        &self,
        node: &Node,
        parameters: &[(QName, Value)],
        at: Occasion,
        extensions: &Extensions<'_>,
    ) -> Result<Produced, SourceError> {
        let document = node.to_document().and_then(|document| self.program.strip_space(document));
        let input = Input { top: document.map_err(|error| self.root.error(error))?.node(), parameters, at, extensions };
        match Run::transform(self, &input, Stack::CALLERS) {
            Err(failure) if failure.cause == run::Cause::Depth => {
                nesting::on_deep_stack(|| Run::transform(self, &input, Stack::DEEP))
                    .map_err(|error| self.root.error(format!("no stack for deep recursion: {error}")))?
            }
            result => result,
        }
        .map_err(|failure| *failure.error)
    }

    fn output(&self, tree: Document) -> Result<Output, SourceError> {
        let top = tree.node();
        let texts: Vec<_> = top.children().filter(|child| child.kind() == NodeKind::Text).collect();
        match top.elements().count() {
            count if count == 0 || self.serializer().method == Some(Method::Text) => Ok(Output::Text(top.text())),
            1 if texts.is_empty() => Ok(Output::Document(tree)),
            1 if texts.iter().all(|text| trim(text.value()).is_empty()) => {
                let mut builder = Builder::new();
                top.children()
                    .filter(|child| child.kind() != NodeKind::Text)
                    .for_each(|child| _ = builder.copy(&child));
                builder.finish().map(Output::Document).map_err(|error| self.root.error(error))
            }
            _ => Ok(Output::Fragment(tree)),
        }
    }
}

impl std::fmt::Debug for Stylesheet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Stylesheet({})", self.root.file)
    }
}
