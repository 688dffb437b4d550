//! The compiler of WS-BPEL. It knows the standard, and asks the [`Hooks`] of a dialect for anything else.
//!
//! It runs only on a process that static analysis has passed, so a name that does not resolve is rare, and simply makes
//! its construct fail to compile. It walks the source in one order, which keeps ids stable.

mod activity;
mod adapted;
pub mod adapter;
mod assign;
mod content_model;
mod conversation;
mod correlation;
mod declarations;
mod expression;
mod failure;
mod growth;
mod hooks;
mod invoke;
mod literal;
mod partners;
mod password;
mod payload;
mod query;
mod receive;
mod resources;
mod scope;
mod settings;
mod unit;
mod xquery;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use baton_model::{
    bundle::Bundle,
    deployment::Definition,
    destination::check_name,
    diagnostic::Diagnostics,
    process::{Builder, Language, NodeId, Process},
    soap::{Service, shape::Shapes},
    wsdl::Definitions,
};
use baton_xml::Node;
pub use hooks::Hooks;
use unit::{Member, Unit};

use super::{
    descriptor::Settings,
    dialect::{Dialect, Standard},
    document::ProcessDocument,
};

pub(crate) use unit::compile;

pub struct Compiler<'a> {
    pub unit: &'a Unit<'a>,
    pub member: &'a Member,
    pub source: &'a ProcessDocument,
    pub hooks: &'static dyn Hooks,
    pub definitions: &'a Definitions,
    pub settings: &'a Settings,
    pub diagnostics: &'a mut Diagnostics,
    pub builder: Builder,
    pub shapes: Shapes<'a>,
    pub declared: declarations::Declared,
    resources: resources::Resources,
    services: Vec<Service>,
    adapted: adapted::Adapted,
    /// The node of each scope, by the scope around it and its name.
    named_scopes: HashMap<(Node, String), NodeId>,
    /// Each `compensateScope`, whose target may come later in the source.
    compensations: Vec<(NodeId, Node)>,
    /// Everything that the result depends on.
    pub files: BTreeSet<Arc<str>>,
}

impl<'a> Compiler<'a> {
    fn new(unit: &'a Unit<'a>, member: &'a Member, diagnostics: &'a mut Diagnostics) -> Self {
        let Member { source, definitions, settings, hooks } = member;
        Self {
            unit,
            member,
            source,
            hooks: *hooks,
            definitions,
            settings,
            diagnostics,
            builder: Builder::new(source.name(), Language::Bpel, &source.file).with_behaviours(hooks.behaviours()),
            shapes: Shapes::new(definitions),
            declared: declarations::Declared::default(),
            resources: resources::Resources::default(),
            services: Vec::new(),
            adapted: adapted::Adapted::default(),
            named_scopes: HashMap::new(),
            compensations: Vec::new(),
            files: member.files(),
        }
    }

    fn process(mut self) -> Option<Definition> {
        let (root, errors_before) = (&self.source.root, self.diagnostics.error_count());
        if let Err(error) = check_name(self.source.name()) {
            self.diagnostics.error(&self.source.file, root.position(), "invalidName", error.to_string());
        }
        self.check_settings();
        self.note_headers();
        self.plan_default_exchanges();
        self.activity(root, None);
        self.resolve_compensations();
        self.finish_adapters();
        self.finish_services();

        let mut sources = Bundle::default();
        for file in &self.files {
            sources.insert(file, self.unit.bundle.get(file)?.clone()).ok()?;
        }
        let dialect = Some(self.hooks.name()).filter(|name| *name != Standard.name());
        (self.diagnostics.error_count() == errors_before)
            .then(|| Definition { process: Process { dialect, ..self.builder.finish() }, sources })
    }

    /// Passes on what a step built. If that is nothing and no error says why, it adds one.
    pub fn require<T>(&mut self, element: &Node, step: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let errors_before = self.diagnostics.error_count();
        let built = step(self);
        if built.is_none() && self.diagnostics.error_count() == errors_before {
            let message = format!(
                "<{}> needs a message, part, alias or type that no imported file defines; check its WSDL",
                element.local_name()
            );
            self.diagnostics.error(&self.source.file, element.position(), "SA00010", message);
        }
        built
    }

    pub fn error(&mut self, at: &Node, code: &'static str, message: String) {
        self.diagnostics.error(&self.source.file, at.position(), code, message);
    }

    pub fn warning(&mut self, at: &Node, code: &'static str, message: String) {
        self.diagnostics.warning(&self.source.file, at.position(), code, message);
    }
}
