//! Deployment descriptors: Apache ODE's `deploy.xml` and Baton's own `baton.xml`, each known by its namespace.
//!
//! Both are read into the same settings, by process name. The compiler checks them against the process.

mod configuring;
mod ode;
mod own;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use baton_model::{Destination, Span, diagnostic::Diagnostics};
use baton_xml::{Node, QName, SourceNode};
pub use configuring::Configuring;

/// One `provide` or `invoke` element.
pub struct Setting {
    pub origin: SourceNode,
    pub partner_link: String,
    /// `myRole` or `partnerRole`.
    pub role: &'static str,
    /// Absent if it applies to every operation.
    pub operation: Option<String>,
    /// A WSDL service, and perhaps one of its ports.
    pub port: Option<(QName, Option<String>)>,
    pub url: Option<String>,
    /// The name of an endpoint in the server's configuration, and the path under it.
    pub endpoint: Option<(Arc<str>, String)>,
    pub destination: Option<Destination>,
    pub timeout: Option<Span>,
    pub retry: Option<Vec<Span>>,
    pub hold: Option<Span>,
    pub soap: SoapOptions,
    /// The file of the process to which it is wired, and that process's partner link.
    pub peer: Option<(Arc<str>, String)>,
    /// Where the vendor's server offered it.
    pub paths: Vec<String>,
    /// The binding of its port, if that is WSDL's HTTP binding.
    pub http_binding: Option<QName>,
    /// They go with every request.
    pub http_headers: Vec<(String, String)>,
    /// Why the partner link may not be used as it is.
    pub obstacle: Option<String>,
}

/// What is absent is up to the WSDL and the dialect.
#[derive(Clone, Copy, Default)]
pub struct SoapOptions {
    /// `Some(None)` turns it off.
    pub addressing: Option<Option<baton_model::soap::AddressingVersion>>,
    pub mtom: Option<bool>,
    pub security: Option<baton_model::soap::security::Security>,
}

/// One `correlationSet` element.
pub struct SetSetting {
    pub origin: SourceNode,
    pub name: String,
    /// Its key is a message's `correlationId`.
    pub is_in_header: bool,
    pub remember: Option<Span>,
}

impl Setting {
    pub fn of_role(origin: SourceNode, partner_link: &str, role: &'static str) -> Self {
        Self { role, ..Self::new(origin, partner_link) }
    }

    fn new(origin: SourceNode, partner_link: &str) -> Self {
        let role = if origin.node.local_name() == "provide" { "myRole" } else { "partnerRole" };
        let partner_link = partner_link.to_owned();
        let (operation, port, url, endpoint, destination, timeout, retry, hold) = Default::default();
        Self {
            origin,
            soap: SoapOptions::default(),
            peer: None,
            paths: Vec::new(),
            http_binding: None,
            http_headers: Vec::new(),
            obstacle: None,
            partner_link,
            role,
            operation,
            port,
            url,
            endpoint,
            destination,
            timeout,
            retry,
            hold,
        }
    }
}

/// What the descriptors say about one process.
#[derive(Default)]
pub struct Settings {
    /// The `process` elements that name it.
    pub entries: Vec<SourceNode>,
    pub links: Vec<Setting>,
    pub sets: Vec<SetSetting>,
    /// The further files that they were read from.
    pub read: BTreeSet<Arc<str>>,
}

impl Settings {
    /// Those for a role of a partner link, whatever their operation.
    pub fn of<'a>(&'a self, partner_link: &str, role: &str) -> impl Iterator<Item = &'a Setting> {
        self.links.iter().filter(move |setting| setting.partner_link == partner_link && setting.role == role)
    }

    /// Those that apply to an operation, its own before its partner link's.
    pub fn of_operation(&self, partner_link: &str, role: &str, operation: &str) -> Vec<&Setting> {
        let exactly =
            |wanted| self.of(partner_link, role).filter(move |setting| setting.operation.as_deref() == wanted);
        exactly(Some(operation)).chain(exactly(None)).collect()
    }

    pub fn files(&self) -> BTreeSet<Arc<str>> {
        self.entries.iter().map(|entry| Arc::clone(&entry.file)).chain(self.read.iter().cloned()).collect()
    }
}

#[derive(Default)]
pub struct Descriptors {
    processes: BTreeMap<String, Settings>,
    /// Each `deployment` and `process` of a `baton.xml` that names a dialect.
    dialects: Vec<SourceNode>,
}

pub fn is_ode_descriptor(root: &Node) -> bool {
    root.local_name() == "deploy" && ode::NAMESPACES.contains(&root.namespace())
}

impl Descriptors {
    /// Reads a file if it is a descriptor.
    pub fn read(&mut self, file: &str, root: &Node, diagnostics: &mut Diagnostics) {
        let origin = SourceNode { file: file.into(), node: root.clone() };
        if is_ode_descriptor(root) {
            ode::read(&origin, self, diagnostics);
        } else if root.namespace() == own::NAMESPACE || file.rsplit('/').next() == Some("baton.xml") {
            own::read(&origin, self, diagnostics);
        }
    }

    /// The element that names the dialect of a process.
    pub fn dialect_of(&self, process: &str) -> Option<&SourceNode> {
        let naming = |name| self.dialects.iter().find(|at| at.node.token("name") == name);
        naming(Some(process)).or_else(|| naming(None))
    }

    pub fn take(&mut self, process: &str) -> Settings {
        self.processes.remove(process).unwrap_or_default()
    }

    /// Reports the entries that no process has taken.
    pub fn report_unused(&self, known: &[&str], diagnostics: &mut Diagnostics) {
        for (name, settings) in &self.processes {
            let hint = baton_model::diagnostic::nearest(name, known.iter().copied());
            let advice =
                hint.map_or("add its file, or remove this entry".into(), |hint| format!("did you mean `{hint}`?"));
            for entry in &settings.entries {
                report(entry, format!("the deployment has no WS-BPEL process `{name}`; {advice}"), diagnostics);
            }
        }
    }

    fn entry(&mut self, name: &str, origin: SourceNode) -> &mut Settings {
        let settings = self.processes.entry(name.to_owned()).or_default();
        settings.entries.push(origin);
        settings
    }
}

/// A mistake in Baton's descriptor is an error. One in a vendor's is a warning, since that file has to deploy unchanged.
pub fn report(at: &SourceNode, message: impl Into<String>, diagnostics: &mut Diagnostics) {
    let is_vendors = ode::NAMESPACES.contains(&at.node.namespace()) || at.node.local_name() == "binding.ws";
    let report = if is_vendors { Diagnostics::warning } else { Diagnostics::error };
    report(diagnostics, &at.file, at.node.position(), "descriptor", message.into());
}
