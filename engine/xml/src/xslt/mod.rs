//! XSLT 1.0, from a tree to a tree or to text. What is not supported is refused when the stylesheet is compiled, and a
//! transformation is bounded in depth and work.

mod compile;
mod decimal;
mod expressions;
mod instructions;
mod modules;
mod number;
mod output;
mod pattern;
mod program;
mod run;
mod sort;
mod syntax;

use crate::xpath::Value;
use crate::{Builder, Charset, Document, Node, NodeKind, QName, Resolver, SourceError, SourceNode, effort, trim};
use program::Program;
use run::Run;

pub const XSLT_NAMESPACE: &str = "http://www.w3.org/1999/XSL/Transform";

/// How deeply instructions nest on the caller's stack. A run that needs more starts again on a stack of its own.
const SHALLOW: usize = 100;
const MAX_DEPTH: usize = 10_000;
/// Address space, of which only what the recursion touches is ever memory.
const DEEP_STACK: usize = 256 << 20;

/// A compiled stylesheet.
pub struct Stylesheet {
    source: SourceNode,
    program: Program,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Output {
    /// A result with one root element.
    Document(Document),
    /// The output method is `text`, or the result has no element.
    Text(String),
    /// A result with several elements, or with text beside its element.
    Fragment(Document),
}

impl Stylesheet {
    /// Compiles a stylesheet. `resolve` supplies what `xsl:import`, `xsl:include` and `document()` refer to.
    pub fn compile(source: &SourceNode, resolve: &mut Resolver<'_>) -> Result<Self, SourceError> {
        Ok(Self { source: source.clone(), program: compile::compile(source, resolve)? })
    }

    /// Transforms a document, or an element as the root of a document of its own. Parameters that the stylesheet
    /// does not declare have no effect.
    pub fn transform(&self, input: &Node, parameters: &[(QName, Value)]) -> Result<Output, SourceError> {
        let input = input.to_document().and_then(|input| self.program.strip_space(input));
        let input = input.map_err(|error| self.source.error(error))?.node();
        let run = |depth| Run::transform(self, &input, parameters, depth);
        let tree = match run(SHALLOW) {
            Err(failure) if failure.is_too_deep => std::thread::scope(|scope| {
                let deep = || {
                    let began = effort::Reading::take();
                    (run(MAX_DEPTH), began.units_since())
                };
                let thread = std::thread::Builder::new().stack_size(DEEP_STACK).spawn_scoped(scope, deep);
                let thread =
                    thread.map_err(|error| self.source.error(format!("no stack for deep recursion: {error}")))?;
                let (result, units) = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                effort::record(units as usize);
                result
            }),
            result => result,
        }
        .map_err(|failure| *failure.error)?;
        self.output(tree)
    }

    /// A result as text, in the form that `xsl:output` asks for.
    pub fn write(&self, output: Output) -> String {
        self.program.form.write(output)
    }

    /// The `encoding` of `xsl:output`, unless it is UTF-8.
    pub fn charset(&self) -> Option<&Charset> {
        self.program.form.charset()
    }

    fn output(&self, tree: Document) -> Result<Output, SourceError> {
        let top = tree.node();
        let texts: Vec<_> = top.children().filter(|child| child.kind() == NodeKind::Text).collect();
        match top.elements().count() {
            count if count == 0 || self.program.form.is_text => Ok(Output::Text(top.text())),
            1 if texts.is_empty() => Ok(Output::Document(tree)),
            1 if texts.iter().all(|text| trim(text.value()).is_empty()) => {
                let mut builder = Builder::new();
                top.children()
                    .filter(|child| child.kind() != NodeKind::Text)
                    .for_each(|child| _ = builder.copy(&child));
                builder.finish().map(Output::Document).map_err(|error| self.source.error(error))
            }
            _ => Ok(Output::Fragment(tree)),
        }
    }
}

impl std::fmt::Debug for Stylesheet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Stylesheet({})", self.source.file)
    }
}
