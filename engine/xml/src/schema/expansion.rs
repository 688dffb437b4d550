//! Refuses groups that multiply. The library writes out every reference to a group, so forty groups that each use the
//! next one twice would keep it busy for ever.

use std::collections::{BTreeMap, HashMap};

use crate::excerpt;
use crate::{Node, SourceError, SourceNode, XSD_NAMESPACE, nesting, trim};

const MAX_EXPANSIONS: usize = 10_000;

/// The kind of group, and its name. Namesakes in other namespaces count as one, the largest.
type Name = (String, String);

struct Groups {
    /// Each definition, with the groups that it refers to.
    defined: BTreeMap<Name, Vec<(SourceNode, Vec<Name>)>>,
    sizes: HashMap<Name, usize>,
}

pub(super) fn check(schemas: &[SourceNode]) -> Result<(), SourceError> {
    let mut groups = Groups { defined: BTreeMap::new(), sizes: HashMap::new() };
    for schema in schemas {
        for (name, group) in schema.node.descendants().filter_map(|node| Some((name(&node, "name")?, node))) {
            groups.defined.entry(name).or_default().push((schema.at(&group), references(group)));
        }
    }
    for name in Vec::from_iter(groups.defined.keys().cloned()) {
        if groups.size(&name, 0) > MAX_EXPANSIONS {
            return Err(groups.defined[&name][0].0.error(format!(
                "the group `{}` expands to more than the limit of {MAX_EXPANSIONS} groups; use maxOccurs to repeat one",
                excerpt(&name.1)
            )));
        }
    }
    Ok(())
}

fn name(node: &Node, attribute: &str) -> Option<Name> {
    let is_group = node.is(XSD_NAMESPACE, "group") || node.is(XSD_NAMESPACE, "attributeGroup");
    let local = trim(node.attribute(attribute).filter(|_| is_group)?).rsplit(':').next()?;
    Some((node.local_name().to_owned(), local.to_owned()))
}

/// An element has a content model of its own, so what is inside one does not count.
fn references(group: Node) -> Vec<Name> {
    let (mut pending, mut found) = (vec![group], Vec::new());
    while let Some(node) = pending.pop() {
        found.extend(name(&node, "ref"));
        pending.extend(node.elements().filter(|child| child.local_name() != "element"));
    }
    found
}

impl Groups {
    /// Circles and long chains are left for the library to refuse.
    fn size(&mut self, name: &Name, depth: usize) -> usize {
        if let Some(known) = self.sizes.get(name).copied().or((depth > nesting::CEILING).then_some(1)) {
            return known;
        }
        self.sizes.insert(name.clone(), 1);
        let definitions = self.defined.get(name).into_iter().flatten();
        let mut largest = 1;
        for references in Vec::from_iter(definitions.map(|(_, references)| references.clone())) {
            let sizes = references.iter().map(|reference| self.size(reference, depth + 1));
            largest = largest.max(sizes.fold(1, usize::saturating_add));
        }
        self.sizes.insert(name.clone(), largest);
        largest
    }
}
