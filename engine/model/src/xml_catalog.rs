//! OASIS XML catalogs, which map the URLs and namespaces that files name to other locations.
//!
//! A file named `catalog.xml` or `*-catalog.xml` applies to its folder and those below, but never beyond its deployment
//! or library. Tools disagree on whether a location is a system identifier or a URI, so every entry is tried for both.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
};

use baton_xml::{Document, Node, XML_NAMESPACE};
use bytes::Bytes;

use crate::location::{direct, folder, folders};

pub const NAMESPACE: &str = "urn:oasis:names:tc:entity:xmlns:xml:catalog";

/// Whether a catalog at this path applies without another leading to it.
pub fn is_default_name(path: &str) -> bool {
    let name = path[folder(path).len()..].to_ascii_lowercase();
    name == "catalog.xml" || name.ends_with("-catalog.xml")
}

/// Those among some files.
#[derive(Debug, Default)]
pub(crate) struct Catalogs {
    by_path: HashMap<String, Catalog>,
    /// The paths of those that apply to a folder by themselves.
    by_folder: HashMap<String, Vec<String>>,
}

/// Its targets are locations, relative to its own file.
#[derive(Debug, Default)]
struct Catalog {
    exact: HashMap<String, Vec<String>>,
    /// The longest first, as in `suffixes`.
    prefixes: Vec<(String, String)>,
    suffixes: Vec<(String, String)>,
    /// The paths of the catalogs to ask next.
    next: Vec<String>,
}

impl Catalogs {
    pub fn among(files: &BTreeMap<String, Bytes>) -> Self {
        let mut found = Self::default();
        let mut pending = Vec::from_iter(files.keys().filter(|path| is_default_name(path)).cloned());
        for path in &pending {
            let own = folder(path);
            // A packaged project has it in one of these, from where it serves the whole package.
            let served = ["META-INF/", "WEB-INF/"].iter().find_map(|name| own.strip_suffix(name)).unwrap_or(own);
            found.by_folder.entry(served.to_owned()).or_default().push(path.clone());
        }
        let mut seen = HashSet::new();
        while let Some(path) = pending.pop() {
            if seen.insert(path.clone())
                && let Some(catalog) = Catalog::read(&path, files)
            {
                pending.extend(catalog.next.iter().cloned());
                found.by_path.insert(path, catalog);
            }
        }
        found
    }

    /// Those that are asked for a file, in order.
    fn chain(&self, from: &str) -> Vec<(&str, &Catalog)> {
        let mut pending = Vec::from_iter(folders(from).filter_map(|folder| self.by_folder.get(folder)).flatten());
        pending.reverse();
        let (mut chain, mut seen) = (Vec::new(), HashSet::new());
        while let Some(path) = pending.pop() {
            if let Some(catalog) = self.by_path.get(path).filter(|_| seen.insert(path)) {
                chain.push((path.as_str(), catalog));
                pending.extend(catalog.next.iter().rev());
            }
        }
        chain
    }

    /// The paths of the catalogs that have a say in what a file's locations mean.
    pub fn applying_to(&self, from: &str) -> Vec<&str> {
        let chain = self.chain(from);
        let has_entries = |one: &Catalog| !(one.exact.is_empty() && one.prefixes.is_empty() && one.suffixes.is_empty());
        let matters = chain.iter().any(|(_, catalog)| has_entries(catalog));
        chain.into_iter().filter(|_| matters).map(|(path, _)| path).collect()
    }

    /// The paths that a location or a namespace in a file is mapped to, the first choice first.
    pub fn map(&self, from: &str, name: &str) -> Vec<String> {
        let mut paths = Vec::new();
        for (path, Catalog { exact, prefixes, suffixes, .. }) in self.chain(from) {
            let rewritten =
                prefixes.iter().filter_map(|(start, to)| Some(format!("{to}{}", name.strip_prefix(start)?)));
            let by_suffix = suffixes.iter().filter(|(end, _)| name.ends_with(end)).map(|(_, to)| to.clone());
            let targets = exact.get(name).into_iter().flatten().cloned().chain(rewritten).chain(by_suffix);
            paths.extend(targets.flat_map(|target| direct(path, &target)));
        }
        paths
    }
}

impl Catalog {
    /// Entries that lack an attribute, and next catalogs that are missing, are passed over, as the standard asks.
    fn read(path: &str, files: &BTreeMap<String, Bytes>) -> Option<Self> {
        let root =
            Some(Document::parse(files.get(path)?).ok()?.root_element()).filter(|it| it.is(NAMESPACE, "catalog"))?;
        let mut catalog = Self::default();
        for entry in root.descendants().filter(|node| node.is_element() && node.namespace() == NAMESPACE) {
            let pair = |key, to| Some((entry.token(key)?.to_owned(), target(&entry, to)?));
            let mut exact = |key| {
                if let Some((name, to)) = pair(key, "uri") {
                    catalog.exact.entry(name).or_default().push(to);
                }
            };
            match entry.local_name() {
                "system" => exact("systemId"),
                "uri" => exact("name"),
                "public" => exact("publicId"),
                "rewriteSystem" => catalog.prefixes.extend(pair("systemIdStartString", "rewritePrefix")),
                "rewriteURI" => catalog.prefixes.extend(pair("uriStartString", "rewritePrefix")),
                "systemSuffix" => catalog.suffixes.extend(pair("systemIdSuffix", "uri")),
                "uriSuffix" => catalog.suffixes.extend(pair("uriSuffix", "uri")),
                "nextCatalog" => {
                    let paths = target(&entry, "catalog").map(|to| direct(path, &to)).unwrap_or_default();
                    catalog.next.extend(paths.into_iter().find(|path| files.contains_key(path)));
                }
                _ => {}
            }
        }
        catalog.prefixes.sort_by_key(|(start, _)| Reverse(start.len()));
        catalog.suffixes.sort_by_key(|(end, _)| Reverse(end.len()));
        Some(catalog)
    }
}

/// The location in an attribute of an entry, with every `xml:base` around it applied.
pub fn target(entry: &Node, attribute: &str) -> Option<String> {
    let mut location = entry.token(attribute)?.to_owned();
    for element in [entry.clone()].into_iter().chain(entry.ancestors()) {
        let has_scheme = location.split('/').next().is_some_and(|first| first.contains(':'));
        if let Some(base) = element.attribute_ns(XML_NAMESPACE, "base").filter(|_| !has_scheme) {
            location.insert_str(0, folder(base));
        }
    }
    Some(location)
}
