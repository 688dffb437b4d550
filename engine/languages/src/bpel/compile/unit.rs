//! The WS-BPEL processes of one deployment, which share its WSDL files and descriptors and may call each other.

use std::{
    cell::OnceCell,
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use baton_model::{bundle::Bundle, deployment::Definition, diagnostic::Diagnostics, wsdl::Definitions};
use baton_xml::{Node, QName};

use super::adapter::Connectors;
use super::{Compiler, Hooks};
use crate::bpel::{
    analysis,
    descriptor::{Configuring, Descriptors, Settings},
    document::ProcessDocument,
    imports::Importer,
};

pub struct Member {
    pub source: ProcessDocument,
    pub definitions: Arc<Definitions>,
    pub settings: Settings,
    pub hooks: &'static dyn Hooks,
}

impl Member {
    /// Its own file, what that imports, and the descriptors that name it.
    pub fn files(&self) -> BTreeSet<Arc<str>> {
        let mut files = self.settings.files();
        files.extend(self.source.included.iter().cloned());
        files.extend(self.definitions.files().into_iter().map(Arc::from).chain([Arc::clone(&self.source.file)]));
        files
    }

    pub fn partner_links(&self) -> impl Iterator<Item = &Node> {
        self.source.constructs().iter().filter(|node| node.local_name() == "partnerLink")
    }
}

pub struct Unit<'b> {
    pub bundle: &'b Bundle,
    pub connectors: &'b dyn Connectors,
    importer: Importer<'b>,
    everything: OnceCell<Definitions>,
    members: Vec<Member>,
    /// The partner links that have a port type as `myRole`, each with the index of its process.
    providers: HashMap<QName, Vec<(usize, Node)>>,
}

impl Unit<'_> {
    /// What all WSDL files define, imported or not.
    pub fn everything(&self) -> &Definitions {
        self.everything.get_or_init(|| {
            let mut definitions = self.importer.all_definitions();
            let is_shared = |first: &&Member| self.members.iter().all(|it| it.hooks.name() == first.hooks.name());
            self.members.first().filter(is_shared).inspect(|first| first.hooks.amend(&mut definitions));
            definitions
        })
    }

    pub fn providers(&self, port_type: &QName) -> impl Iterator<Item = (&Member, &Node)> + use<'_> {
        self.providers.get(port_type).into_iter().flatten().map(|(index, link)| (&self.members[*index], link))
    }
}

/// Compiles the processes, or `only` the one of that name, for which the others are just partners.
pub(crate) fn compile(
    bundle: &Bundle,
    sources: Vec<(ProcessDocument, &'static dyn Hooks)>,
    mut descriptors: Descriptors,
    only: Option<&str>,
    connectors: &dyn Connectors,
    diagnostics: &mut Diagnostics,
) -> Vec<Definition> {
    let importer = Importer::new(bundle);
    let mut unit = Unit {
        bundle,
        connectors,
        importer,
        everything: OnceCell::new(),
        members: Vec::new(),
        providers: HashMap::new(),
    };
    let mut sound = Vec::new();
    for (index, (source, hooks)) in sources.into_iter().enumerate() {
        let (is_wanted, errors_before) = (only.is_none_or(|name| name == source.name()), diagnostics.error_count());
        let mut unreported = Diagnostics::default();
        let definitions = unit.importer.definitions(&source, if is_wanted { diagnostics } else { &mut unreported });
        if is_wanted {
            analysis::check(&source, &definitions, diagnostics);
            sound.extend((diagnostics.error_count() == errors_before).then_some(index));
        }
        let mut settings = descriptors.take(source.name());
        let diagnostics = if is_wanted { &mut *diagnostics } else { &mut unreported };
        hooks.configure(&mut Configuring {
            source: &source,
            definitions: &definitions,
            settings: &mut settings,
            bundle,
            diagnostics,
        });
        let member = Member { settings, source, definitions: Arc::new(definitions), hooks };
        for link in member.partner_links() {
            if let Some(port_type) = member.source.port_type(link, "myRole", &member.definitions) {
                unit.providers.entry(port_type.name.clone()).or_default().push((index, link.clone()));
            }
        }
        unit.members.push(member);
    }
    if only.is_none() {
        let names: Vec<_> = unit.members.iter().map(|member| member.source.name()).collect();
        descriptors.report_unused(&names, diagnostics);
    }
    sound.into_iter().filter_map(|index| Compiler::new(&unit, &unit.members[index], diagnostics).process()).collect()
}
