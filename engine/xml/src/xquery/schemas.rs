//! The names that imported schemas declare. A query uses them in types, and validates nothing.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{Import, ImportKind, ImportResolver};
use crate::atomic::Type;
use crate::source::MAX_SOURCES;
use crate::{Document, Node, NodeKind, QName, XSD_NAMESPACE};

#[derive(Default)]
pub(crate) struct Declarations {
    /// Each with the head of its substitution group.
    elements: HashMap<QName, Option<QName>>,
    attributes: HashSet<QName>,
    pub types: HashMap<QName, SchemaType>,
    /// Each file that has been read, with the namespace that it was read for.
    read: HashSet<(Arc<str>, String)>,
}

pub(crate) struct SchemaType {
    /// The type that a simple type restricts.
    base: Option<QName>,
}

impl Declarations {
    /// Reads the schemas of an import, with those that they include and import as far as they are found.
    pub(super) fn import(&mut self, import: &Import<'_>, resolve: &mut ImportResolver<'_>) -> Result<(), String> {
        let mut pending =
            Vec::from_iter(resolve(import).into_iter().map(|source| (source, import.namespace.to_owned())));
        let mut is_found = import.namespace == XSD_NAMESPACE;
        while let Some((source, wanted)) = pending.pop() {
            if !self.read.insert((source.file.clone(), wanted.clone())) {
                is_found |= wanted == import.namespace;
                continue;
            }
            if self.read.len() > MAX_SOURCES {
                return Err(format!("the schemas have more than {MAX_SOURCES} files, which is the limit"));
            }
            let document = Document::parse_str(&source.text).map_err(|error| format!("{}, {error}", source.file))?;
            for schema in document.node().descendants().filter(|node| node.is(XSD_NAMESPACE, "schema")) {
                // A schema without a namespace takes that of the one that includes it.
                let namespace = Some(schema.target_namespace()).filter(|own| !own.is_empty()).unwrap_or(&wanted);
                is_found |= namespace == import.namespace;
                for member in schema.members() {
                    self.declare(&member, namespace, schema.target_namespace().is_empty());
                    let namespace = match member.local_name() {
                        "import" => member.token("namespace").unwrap_or_default(),
                        "include" | "redefine" => namespace,
                        _ => continue,
                    };
                    let locations = &Vec::from_iter(member.token("schemaLocation").map(str::to_owned));
                    let found = resolve(&Import { kind: ImportKind::Schema, from: &source.file, namespace, locations });
                    pending.extend(found.into_iter().map(|source| (source, namespace.to_owned())));
                }
            }
        }
        if is_found { Ok(()) } else { Err(not_found("schema", import)) }
    }

    fn declare(&mut self, member: &Node, namespace: &str, borrows_namespace: bool) {
        let Some(name) = member.token("name").map(|local| QName::new(namespace, local)) else { return };
        let adopted = |name: QName| {
            if borrows_namespace && name.namespace.is_empty() { QName::new(namespace, name.local) } else { name }
        };
        match member.local_name() {
            "element" => _ = self.elements.insert(name, member.qname("substitutionGroup").map(adopted)),
            "attribute" => _ = self.attributes.insert(name),
            "simpleType" | "complexType" => {
                let base = member.member("restriction").and_then(|restriction| restriction.qname("base"));
                self.types.insert(name, SchemaType { base: base.map(adopted) });
            }
            _ => {}
        }
    }

    /// The built-in type from which a simple type derives.
    pub fn atomic_type(&self, name: &QName) -> Option<Type> {
        let bases = std::iter::successors(Some(name), |name| self.types.get(name)?.base.as_ref());
        Type::named(&bases.take(self.types.len() + 1).find(|base| &*base.namespace == XSD_NAMESPACE)?.local)
    }

    /// The name, if it is declared, with those of the elements that may stand in for it.
    pub fn names_for(&self, kind: NodeKind, name: &QName) -> Option<Vec<QName>> {
        if kind == NodeKind::Attribute {
            return self.attributes.get(name).map(|name| vec![name.clone()]);
        }
        let stands_in = |element: &&QName| {
            let heads = std::iter::successors(Some(*element), |element| self.elements.get(element)?.as_ref());
            heads.take(self.elements.len()).any(|head| head == name)
        };
        self.elements.contains_key(name).then(|| self.elements.keys().filter(stands_in).cloned().collect())
    }
}

pub(super) fn not_found(what: &str, import: &Import<'_>) -> String {
    match import.locations {
        [] => format!("no {what} of the namespace `{}` is found; give its file with `at`", import.namespace),
        locations => {
            format!("no {what} of the namespace `{}` is found at {}", import.namespace, locations.join(" or "))
        }
    }
}
