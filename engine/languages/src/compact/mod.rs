//! The compiler of the compact language.
//!
//! It walks the source twice in the same order. The first walk only records where each name is used, which decides
//! who owns it; the second builds the process and reports. After an error it carries on with a stand-in, so that one
//! run finds everything, and the result is thrown away.

mod activity;
mod aggregate;
mod body;
pub mod borrowed;
pub mod connector;
mod correlation;
mod expression;
mod for_each;
mod http;
mod invoke;
mod jms;
mod links;
mod multipart;
mod names;
mod receive;
mod reply;
mod resequence;
mod schedule;
mod schema;
mod scope;
mod send;
mod soap;
mod syntax;
mod template;
#[cfg(test)]
mod tests;
mod timer;
mod xml;

use std::{collections::HashMap, sync::Arc};

use baton_model::{
    bundle::Bundle,
    deployment::Definition,
    destination::check_name,
    diagnostic::Diagnostics,
    jq::Program,
    process::{Behaviours, Builder, Language, NodeId, VariableModel},
};
use baton_xml::{Node as Element, Position};

use self::connector::Syntaxes;
pub(crate) use crate::NAMESPACE;

/// Bounds the work of compiling one process, and the number of its diagnostics.
const MAX_XML_NODES: usize = 100_000;
const BEHAVIOURS: Behaviours = Behaviours {
    receives_conflict: false,
    taken_key_is_engine_fault: true,
    invalid_value_is_engine_fault: true,
    variables: VariableModel::Untyped,
};

/// Its public methods are all that a [connector] may use.
pub struct Compiler<'a> {
    syntaxes: &'a Syntaxes,
    file: &'a str,
    diagnostics: &'a mut Diagnostics,
    files: xml::Files<'a>,
    builder: Builder,
    names: names::Names,
    sets: correlation::Sets,
    links: links::Links,
    soap: soap::Soap,
    /// Every scope with a name, by that name.
    named_scopes: HashMap<String, Vec<NodeId>>,
    /// Whether some activity has `createInstance="yes"`, rightly placed or not.
    has_start: bool,
    /// Kept from the first walk, by place and text.
    programs: HashMap<(Position, String), Arc<Program>>,
}

/// Where an activity stands.
#[derive(Clone, Copy)]
struct Placement {
    parent: NodeId,
    /// Nothing runs before it, so it may start the instance.
    initial: bool,
    /// The scope in whose fault, compensation or termination handler it is.
    handler_of: Option<NodeId>,
    in_catch: bool,
    in_isolated: bool,
    suppress_join_failure: bool,
}

impl Placement {
    /// Inside `parent`, after something has run.
    fn later_in(self, parent: NodeId) -> Self {
        Self { parent, initial: false, ..self }
    }
}

pub fn compile(
    bundle: &Bundle,
    file: &str,
    root: &Element,
    syntaxes: &Syntaxes,
    diagnostics: &mut Diagnostics,
) -> Option<Definition> {
    if root.local_name() != "process" {
        let message = format!("expected <process> as the root element, found <{}>", root.local_name());
        diagnostics.error(file, root.position(), "unknownElement", message);
        return None;
    }
    if root.size() > MAX_XML_NODES {
        let message = "the process has more than 100,000 elements, attributes and texts; split it into several";
        diagnostics.error(file, root.position(), "tooLarge", message);
        return None;
    }
    let mut unreported = Diagnostics::default();
    let mut survey = Compiler::new(bundle, file, root, syntaxes, &mut unreported);
    survey.process(root);

    let errors_before = diagnostics.error_count();
    let mut compiler = Compiler::new(bundle, file, root, syntaxes, diagnostics);
    (compiler.names, compiler.programs, compiler.files) = (survey.names.into_plan(), survey.programs, survey.files);
    compiler.soap = survey.soap.into_plan();
    compiler.process(root);
    compiler.files.report_warnings(compiler.diagnostics);
    let definition = Definition { process: compiler.builder.finish(), sources: compiler.files.into_sources()? };
    (diagnostics.error_count() == errors_before).then_some(definition)
}

impl<'a> Compiler<'a> {
    fn new(
        bundle: &'a Bundle,
        file: &'a str,
        root: &Element,
        syntaxes: &'a Syntaxes,
        diagnostics: &'a mut Diagnostics,
    ) -> Self {
        Self {
            syntaxes,
            file,
            diagnostics,
            files: xml::Files::new(bundle, file),
            builder: Builder::new(root.attribute("name").unwrap_or_default(), Language::Compact, file)
                .with_behaviours(BEHAVIOURS),
            names: names::Names::default(),
            sets: correlation::Sets::default(),
            links: links::Links::default(),
            soap: soap::Soap::default(),
            named_scopes: HashMap::new(),
            has_start: false,
            programs: HashMap::new(),
        }
    }

    fn process(&mut self, root: &Element) {
        self.attributes(root, &["name", "suppressJoinFailure", "exitOnStandardFault"]);
        if let Some(name) = self.required(root, "name") {
            self.path_segment(&name);
        }
        let id = self.builder.reserve(None, "process", root.attribute("name"), root.position());
        let place = Placement {
            parent: id,
            initial: true,
            handler_of: None,
            in_catch: false,
            in_isolated: false,
            suppress_join_failure: self.flag(root, "suppressJoinFailure").unwrap_or(false),
        };
        let scope = self.scope(root, place);
        self.builder.fill(id, scope);
        std::mem::take(&mut self.soap.services).into_iter().for_each(|service| self.builder.service(service));

        if !self.has_start {
            let message =
                "nothing starts this process; begin it with a <receive> or <pick> with createInstance=\"yes\"";
            self.error(root, "noStart", message);
        }
        self.check_sets();
        self.check_links();
    }

    /// Checks the name of a process or an operation, which callers write in a URL.
    fn path_segment(&mut self, attribute: &Element) {
        let name = attribute.value();
        if let Err(error) = check_name(name) {
            self.error(attribute, "invalidName", error.to_string());
        } else if name.contains(['/', '{', '}']) || matches!(name, "." | "..") {
            let message = format!("`{name}` cannot be part of a URL's path; use a fixed name without `/`");
            self.error(attribute, "invalidName", message);
        }
    }

    pub fn error(&mut self, at: &Element, code: &'static str, message: impl Into<String>) {
        self.diagnostics.error(self.file, at.position(), code, message);
    }
}
