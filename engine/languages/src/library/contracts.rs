//! Checks a library's schemas and WSDL.
//!
//! Many documents often stand on one large set of common types, and compiling each alone would compile that set as
//! often. So they are compiled in batches. A batch that fails is halved, since its documents may only clash with each
//! other, and one that passes proves nothing for a document that uses what it does not import itself.

use std::collections::{BTreeSet, HashMap, HashSet};

use baton_model::{
    bundle::Bundle,
    diagnostic::{Diagnostic, Diagnostics, Position, Severity},
    wsdl::{Definitions, ns},
};
use baton_xml::{Node, QName, SourceError, SourceNode};

use crate::bpel::imports::{Importer, compile_schemas};

/// Schemas that are compiled together import each other, which grows with the square of their number.
const BATCH: usize = 64;
/// The attributes by which a schema or WSDL refers to a definition.
const NAMING_ATTRIBUTES: [&str; 8] =
    ["type", "ref", "base", "itemType", "memberTypes", "substitutionGroup", "element", "message"];

pub(super) struct Contracts<'a> {
    bundle: &'a Bundle,
    importer: Importer<'a>,
    /// Every file that has been reached.
    pub read: HashSet<String>,
    /// The files in which an error has been reported. Whatever imports one would only report it again.
    broken: HashSet<String>,
}

impl<'a> Contracts<'a> {
    pub fn new(bundle: &'a Bundle) -> Self {
        Self { bundle, importer: Importer::new(bundle), read: HashSet::new(), broken: HashSet::new() }
    }

    /// Each of the documents, with all that it imports.
    pub fn check(&mut self, documents: &[&SourceNode], diagnostics: &mut Diagnostics) {
        let mut pending = Vec::from_iter(documents.chunks(BATCH).rev().map(<[_]>::to_vec));
        while let Some(mut batch) = pending.pop() {
            let mut found = Diagnostics::default();
            let definitions = self.importer.read(batch.iter().copied(), &mut found);
            self.read.extend(definitions.files().into_iter().map(String::from));
            let (graph, whole) = (Graph::of(&definitions), batch.len());
            batch.retain(|document| graph.reach(&document.file).iter().all(|file| !self.broken.contains(*file)));
            if batch.len() < whole {
                pending.extend((!batch.is_empty()).then_some(batch));
                continue;
            }
            let is_sound = found.error_count() == 0 && self.schemas(&definitions, &mut found);
            if found.error_count() == 0 {
                check_names(&definitions, &mut found);
            }
            if whole > 1 {
                if !is_sound || found.error_count() > 0 {
                    pending.extend([batch.split_off(whole / 2), batch]);
                    continue;
                }
                pending.extend(batch.into_iter().filter(|it| !graph.is_complete(&it.file)).map(|it| vec![it]));
            }
            for Diagnostic { file, line, column, severity, code, message } in found.into_sorted() {
                diagnostics.add(severity, &file, Position { line, column }, code, message);
                self.broken.extend((severity == Severity::Error).then_some(file));
            }
        }
    }

    /// Says whether they compile.
    fn schemas(&self, definitions: &Definitions, diagnostics: &mut Diagnostics) -> bool {
        let Err(SourceError { file, position, message }) = compile_schemas(definitions, self.bundle) else {
            return true;
        };
        // A schema that uses SOAP's names without a file describes a service well enough, though it cannot validate.
        let mut imports = definitions.schemas.roots.iter().flat_map(|root| root.origin.node.members_named("import"));
        let is_lacking =
            |namespace: &str| ns::is_well_known(namespace) && message.contains(&format!("{{{namespace}}}"));
        let is_presumed = imports.any(|import| import.token("namespace").is_some_and(is_lacking));
        let severity = if is_presumed { Severity::Warning } else { Severity::Error };
        diagnostics.add(severity, &file, position, "invalidSchema", message);
        false
    }
}

/// What the messages and operations of a WSDL refer to must be defined. So must the type of a global element, which a
/// set of schemas misses only when that element is validated.
fn check_names(definitions: &Definitions, diagnostics: &mut Diagnostics) {
    let mut check = |file: &str, node: &Node, name: QName| {
        if !definitions.defines(&name) && !ns::is_well_known(&name.namespace) {
            let message = format!("nothing that this file imports defines `{name}`; correct it, or add an import");
            diagnostics.error(file, node.position(), "SA00010", message);
        }
    };
    for document in &definitions.documents {
        for node in document.node.descendants().filter(|node| node.is_element() && node.namespace() == ns::WSDL) {
            for name in ["element", "type", "message"].iter().flat_map(|attribute| node.qnames(attribute)) {
                check(&document.file, &node, name);
            }
        }
    }
    for element in definitions.schemas.elements.values() {
        if let Some(name) = &element.type_name {
            check(&element.origin.file, &element.origin.node, name.clone());
        }
    }
}

/// How the files that were read together depend on each other.
#[derive(Default)]
struct Graph<'d> {
    imports: HashMap<&'d str, Vec<&'d str>>,
    /// For each name that a file uses, the files that define it.
    needs: HashMap<&'d str, HashSet<BTreeSet<&'d str>>>,
}

impl<'d> Graph<'d> {
    fn of(definitions: &'d Definitions) -> Self {
        let (mut graph, mut defining) = (Self::default(), HashMap::<QName, BTreeSet<&str>>::new());
        for reference in &definitions.references {
            graph.imports.entry(&reference.origin.file).or_default().push(&reference.target);
        }
        let schemas = definitions.schemas.roots.iter().map(|schema| (schema.namespace.as_str(), &schema.origin));
        let roots =
            Vec::from_iter(definitions.documents.iter().map(|it| (it.node.target_namespace(), it)).chain(schemas));
        for (namespace, root) in &roots {
            for name in root.node.members().filter_map(|node| Some(QName::new(*namespace, node.token("name")?))) {
                defining.entry(name).or_default().insert(&root.file);
            }
        }
        for (_, root) in roots {
            for node in root.node.descendants().filter(|node| node.is_element()) {
                let names = NAMING_ATTRIBUTES.iter().flat_map(|attribute| node.qnames(attribute));
                graph
                    .needs
                    .entry(&root.file)
                    .or_default()
                    .extend(names.filter_map(|name| defining.get(&name).cloned()));
            }
        }
        graph
    }

    /// The file and all that it imports.
    fn reach<'s>(&'s self, file: &'s str) -> HashSet<&'s str> {
        let (mut pending, mut reached) = (vec![file], HashSet::new());
        while let Some(next) = pending.pop() {
            if reached.insert(next) {
                pending.extend(self.imports.get(next).into_iter().flatten());
            }
        }
        reached
    }

    /// Whether those files define every name that they use.
    fn is_complete(&self, file: &str) -> bool {
        let reached = self.reach(file);
        let mut needs = reached.iter().filter_map(|file| self.needs.get(file)).flatten();
        needs.all(|defining| defining.iter().any(|file| reached.contains(file)))
    }
}
