//! What a vendor's engine accepted beyond the standard, as static analysis sees it.
//!
//! Each default is the standard's. How a dialect compiles what it accepts is in [`Hooks`](super::compile::Hooks), and
//! the dialects themselves are in [`vendors`](super::vendors).

use std::sync::Arc;

use baton_model::{
    bundle::Bundle,
    diagnostic::{Diagnostics, Severity},
    wsdl::Definitions,
};
use baton_xml::{
    Node, QName, SourceNode,
    xpath::{self, Call, Namespaces, SyntaxError, XPath},
};

use super::tree::Element;

/// What becomes of something that the standard does not have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Support {
    /// The dialect's hooks compile it.
    Implemented,
    /// It cannot change what a process does.
    Cosmetic,
    /// With what to use instead.
    Refused(String),
    /// It is not this vendor's, so the standard's rules apply.
    Foreign,
}

impl Support {
    pub fn refused(instead: &str) -> Self {
        Self::Refused(instead.to_owned())
    }
}

/// A process in which the vendor's extensions are written as the standard's constructs.
pub struct Rewritten {
    pub root: Node,
    /// The other files that it was made from.
    pub files: Vec<Arc<str>>,
}

pub trait Dialect: Sync {
    /// As `baton.xml` names it. Stored versions have it too, so it never changes.
    fn name(&self) -> &'static str;

    /// Whether a file shows that the processes in its folder, and below that, are this vendor's. It gives that folder:
    /// empty, or with its last `/`.
    fn project<'f>(&self, _file: &'f str, _root: &Node) -> Option<&'f str> {
        None
    }

    /// Whether a namespace is one of the vendor's. Declaring it marks a process, and `mustUnderstand` is no obstacle.
    fn owns(&self, _namespace: &str) -> bool {
        false
    }

    /// WSDL and schemas that the vendor's engine had built in, as file name, target namespace and text. A deployment
    /// gets each whose namespace none of its own files has.
    fn documents(&self) -> &'static [[&'static str; 3]] {
        &[]
    }

    /// If its engine took the syntax of earlier editions in any process: what else it read otherwise than written.
    fn repair(&self) -> Option<fn(&mut Element)> {
        None
    }

    /// Reads the WSDL of a process as the vendor's engine did, where that differs.
    fn amend(&self, _: &mut Definitions) {}

    /// Rewrites a process, which is in WS-BPEL 2.0 by now, before anything else reads it.
    fn rewrite(&self, _process: &SourceNode, _: &Bundle, _: &mut Diagnostics) -> Option<Rewritten> {
        None
    }

    /// Of a scope that sees only the process's names and its arguments: each argument's name inside it and outside.
    fn arguments<'n>(&self, _scope: &'n Node) -> Option<Vec<(&'n str, &'n str)>> {
        None
    }

    /// Of an attribute that the standard lacks, with or without a namespace, or of an element in another namespace,
    /// also inside `extensionActivity` and `extensionAssignOperation`.
    fn extension(&self, _node: &Node) -> Support {
        Support::Foreign
    }

    /// Of a call in an expression. The standard's two functions are asked about too.
    fn function(&self, _call: &Call<'_>) -> Support {
        Support::Foreign
    }

    /// Of a variable with a namespace, or of one that is a whole message.
    fn variable(&self, _name: &QName) -> Support {
        Support::Foreign
    }

    /// How grave an error with this code is, at an element of any file. `None` passes over it. The compiler must cope
    /// with whatever is let through.
    fn severity(&self, _code: &str, _at: &Node) -> Option<Severity> {
        Some(Severity::Error)
    }

    /// Compiles an expression or a query of a process.
    fn xpath(&self, text: &str, version: xpath::Dialect, namespaces: &Namespaces<'_>) -> Result<XPath, SyntaxError> {
        XPath::compile(text, version, namespaces)
    }
}

pub struct Standard;

impl Dialect for Standard {
    fn name(&self) -> &'static str {
        "standard"
    }
}

/// The folder in which a deployment gets the [documents](Dialect::documents) of its dialects.
pub const BUILT_IN: &str = "baton-built-in/";

/// The folder of a file: empty, or with its last `/`.
pub fn folder(file: &str) -> &str {
    &file[..file.rfind('/').map_or(0, |slash| slash + 1)]
}
