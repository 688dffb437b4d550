//! The files of one deployment by path, with those of the libraries that it imports. No path leads outside them, and
//! nothing is ever fetched.
//!
//! What a location means depends on these files alone. It is the first of its possible paths that has a file, so it
//! means the same in a bundle that keeps only the files that were found, and the catalogs.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use bytes::Bytes;

use crate::{
    diagnostic::nearest,
    excerpt,
    location::{self, LIBRARY, in_library, library_of, normalise},
    xml_catalog::Catalogs,
};

#[derive(Clone, Debug, Default)]
pub struct Bundle {
    files: BTreeMap<String, Bytes>,
    /// Read from the files when they are first needed.
    catalogs: OnceLock<Arc<Catalogs>>,
}

impl PartialEq for Bundle {
    fn eq(&self, other: &Self) -> bool {
        self.files == other.files
    }
}

#[derive(Debug, thiserror::Error)]
pub enum PathError {
    #[error("the path {0:?} leads outside the deployment; use a relative path without `..`")]
    Outside(String),
    #[error("the deployment has two different files named {0:?}; rename one")]
    Repeated(String),
}

impl Bundle {
    pub fn insert(&mut self, path: &str, content: impl Into<Bytes>) -> Result<(), PathError> {
        let normal = normalise(path).ok_or_else(|| PathError::Outside(path.to_owned()))?;
        let content = content.into();
        if self.files.get(&normal).is_some_and(|earlier| *earlier != content) {
            return Err(PathError::Repeated(normal));
        }
        self.put(normal, content);
        Ok(())
    }

    /// For a path that is known to be normal.
    pub(crate) fn put(&mut self, path: String, content: Bytes) {
        self.files.insert(path, content);
        self.catalogs.take();
    }

    pub fn get(&self, path: &str) -> Option<&Bytes> {
        self.files.get(path)
    }

    /// Every file with its path, in the order of the paths.
    pub fn files(&self) -> impl Iterator<Item = (&str, &Bytes)> {
        self.files.iter().map(|(path, content)| (path.as_str(), content))
    }

    /// The files of one library or, for `None`, the deployment's own.
    pub fn files_of<'a>(&'a self, library: Option<&str>) -> impl Iterator<Item = (&'a str, &'a Bytes)> {
        self.files().filter(move |(path, _)| library_of(path) == library && !is_version_record(path))
    }

    /// The files for whose paths `rename` has a new one, which must be as normal as the old.
    pub fn select(&self, rename: impl Fn(&str) -> Option<&str>) -> Self {
        let files = self.files().filter_map(|(path, content)| Some((rename(path)?.to_owned(), content.clone())));
        Self { files: files.collect(), catalogs: OnceLock::new() }
    }

    /// Without the files of libraries.
    pub fn own(&self) -> Self {
        self.select(|path| library_of(path).is_none().then_some(path))
    }

    /// The name and version of each library that it has files of.
    pub fn libraries(&self) -> impl Iterator<Item = (&str, u32)> {
        let records = self.files().filter(|(path, _)| is_version_record(path));
        records.filter_map(|(path, content)| Some((library_of(path)?, str::from_utf8(content).ok()?.parse().ok()?)))
    }

    /// The file that `location` names, as it is written in `from_file`.
    pub fn resolve(&self, from_file: &str, location: &str) -> Option<(&str, &Bytes)> {
        self.paths(from_file, location).find_map(|path| self.entry(&path))
    }

    /// The files that the catalogs of `from_file` give for a namespace, the first choice first.
    pub fn resolve_namespace<'a>(&'a self, from_file: &str, namespace: &str) -> Vec<&'a str> {
        let paths = self.catalogs().map(from_file, namespace);
        paths.iter().filter_map(|path| Some(self.entry(path)?.0)).collect()
    }

    /// Why a location that leads into a library finds nothing there. `None` for any other location.
    pub fn lacking_in_library(&self, from_file: &str, location: &str) -> Option<String> {
        let is_plain = !location.contains(':');
        let relative = location::relative(from_file, location).filter(|_| is_plain);
        let paths = Vec::from_iter(self.indirect_paths(from_file, location).chain(relative));
        let places = Vec::from_iter(paths.iter().filter_map(|path| in_library(path)));
        let Some((name, file)) = places.iter().find(|(name, _)| self.get(&version_record(name)).is_some()) else {
            let (name, location) = (excerpt(places.first()?.0), excerpt(location));
            return Some(format!("`{location}` needs the library `{name}`, and there is none; deploy that first"));
        };
        let known = self.files_of(Some(name)).filter_map(|(path, _)| Some(in_library(path)?.1));
        let hint = nearest(file, known).map_or("add it there".to_owned(), |near| format!("did you mean `{near}`?"));
        Some(format!("the library `{name}` has no file `{}`; {hint}", excerpt(file)))
    }

    /// Adds to the files that were read for a process what else it takes to read them in the same way: the catalogs
    /// that apply to them, and the version of each library that they are from.
    pub fn complete(&self, read: &mut Self) {
        let catalogs = Vec::from_iter(read.files().flat_map(|(path, _)| self.catalogs().applying_to(path)));
        let libraries = read.files().map(|(path, _)| path).chain(catalogs.iter().copied()).filter_map(library_of);
        let records = Vec::from_iter(libraries.map(version_record));
        for (path, content) in
            catalogs.into_iter().chain(records.iter().map(|it| &**it)).filter_map(|it| self.entry(it))
        {
            read.put(path.to_owned(), content.clone());
        }
    }

    /// Every path that a location may stand for, the first choice first.
    pub(crate) fn paths<'a>(&'a self, from_file: &'a str, location: &'a str) -> impl Iterator<Item = String> + 'a {
        location::relative(from_file, location).chain(self.indirect_paths(from_file, location))
    }

    fn indirect_paths<'a>(&'a self, from_file: &'a str, location: &'a str) -> impl Iterator<Item = String> + 'a {
        let mapped = std::iter::once_with(move || self.catalogs().map(from_file, location));
        mapped.chain(std::iter::once_with(move || location::by_scheme(from_file, location))).flatten()
    }

    fn entry(&self, path: &str) -> Option<(&str, &Bytes)> {
        self.files.get_key_value(path).map(|(path, content)| (path.as_str(), content))
    }

    fn catalogs(&self) -> &Catalogs {
        self.catalogs.get_or_init(|| Arc::new(Catalogs::among(&self.files)))
    }
}

/// The path whose content is the number of a library's version. It is stored like a file, so that it goes wherever the
/// sources go and counts in their fingerprint, but no location leads to it.
pub(crate) fn version_record(library: &str) -> String {
    format!("{LIBRARY}{library}")
}

pub fn is_version_record(path: &str) -> bool {
    in_library(path).is_some_and(|(_, inside)| inside.is_empty())
}

#[cfg(test)]
mod tests {
    use super::Bundle;

    fn bundle(paths: &[&str], catalogs: &[(&str, &str)]) -> Bundle {
        let mut bundle = Bundle::default();
        paths.iter().for_each(|path| bundle.insert(path, "1").unwrap());
        for (path, entries) in catalogs {
            let text = format!("<catalog xmlns='{}'>{entries}</catalog>", crate::xml_catalog::NAMESPACE);
            bundle.insert(path, text).unwrap();
        }
        bundle
    }

    fn found<'a>(bundle: &'a Bundle, from: &str, location: &str) -> &'a str {
        bundle.resolve(from, location).map_or("nothing", |(path, _)| path)
    }

    #[test]
    fn references_are_relative_to_the_file_that_makes_them() {
        let mut bundle = Bundle::default();
        bundle.insert(r"wsdl\my orders.wsdl", "x").unwrap();
        assert_eq!(bundle.resolve("bpel/a.bpel", "../wsdl/my%20orders.wsdl").unwrap().0, "wsdl/my orders.wsdl");
        assert!(bundle.resolve("bpel/a.bpel", "../../wsdl/my orders.wsdl").is_none());
    }

    #[test]
    fn paths_that_leave_the_deployment_are_refused() {
        for path in ["../a.xml", "a/../../b.xml", "/etc/a.xml", r"C:\a.xml", ""] {
            assert!(Bundle::default().insert(path, "x").is_err(), "{path}");
        }
    }

    #[test]
    fn a_scheme_leads_to_the_deployments_own_copy_and_then_to_a_library() {
        let paths = ["x/apps/shop/own.xsd", "library:shop/own.xsd", "library:shop/a b.xsd", "library:apps/crm/c.xsd"];
        let bundle = bundle(&[&paths[..], &["library:soa/shared/f.wsdl", "library:shop"]].concat(), &[]);
        for (location, path) in [
            ("library:shop/a%20b.xsd", "library:shop/a b.xsd"),
            ("oramds:/apps/shop/own.xsd", "x/apps/shop/own.xsd"),
            ("oramds:///apps/shop/a b.xsd", "library:shop/a b.xsd"),
            ("ORAMDS://apps/crm/c.xsd", "library:apps/crm/c.xsd"),
            ("oramds:/soa/shared/f.wsdl", "library:soa/shared/f.wsdl"),
            ("nb-uri:shop#own.xsd", "library:shop/own.xsd"),
            ("library:shop", "nothing"),
        ] {
            assert_eq!(found(&bundle, "x/bpel/p.bpel", location), path, "{location}");
        }
    }

    #[test]
    fn a_librarys_file_reaches_other_libraries_and_never_the_deployment() {
        let catalog = [("catalog.xml", "<uri name='urn:a' uri='a.xsd'/>")];
        let bundle = bundle(&["a.xsd", "apps/b/c.xsd", "library:crm/c.xsd"], &catalog);
        assert_eq!(found(&bundle, "library:shop/t/s.xsd", "../../crm/c.xsd"), "library:crm/c.xsd");
        for location in ["../a.xsd", "../../a.xsd", "urn:a", "oramds:/apps/b/c.xsd"] {
            assert_eq!(found(&bundle, "library:shop/s.xsd", location), "nothing", "{location}");
        }
    }

    #[test]
    fn a_catalog_prefers_an_exact_entry_then_the_longest_prefix_then_the_next_catalog() {
        let first = "<nextCatalog catalog='gone.xml'/><nextCatalog catalog='more/next.xml'/>
            <rewriteURI uriStartString='http://h/' rewritePrefix='short/'/>
            <rewriteSystem systemIdStartString='http://h/v/' rewritePrefix='library:shop/'/>
            <group xml:base='exact/'><system systemId='http://h/v/a.xsd' uri='a.xsd'/></group>";
        let next = "<nextCatalog catalog='../catalog.xml'/><uri name='http://h/v/c.xsd' uri='c.xsd'/>
            <public publicId='urn:c' uri='c.xsd'/><systemSuffix systemIdSuffix='/z.xsd' uri='c.xsd'/>";
        let paths = ["p/exact/a.xsd", "library:shop/a.xsd", "library:shop/b.xsd", "p/short/v/b.xsd", "p/more/c.xsd"];
        let bundle = bundle(&paths, &[("p/catalog.xml", first), ("p/more/next.xml", next)]);
        assert_eq!(found(&bundle, "p/src/p.bpel", "http://h/v/a.xsd"), "p/exact/a.xsd");
        assert_eq!(found(&bundle, "p/src/p.bpel", "http://h/v/b.xsd"), "library:shop/b.xsd");
        assert_eq!(found(&bundle, "p/src/p.bpel", "http://h/v/c.xsd"), "p/more/c.xsd");
        assert_eq!(found(&bundle, "p/src/p.bpel", "file:/C:/z.xsd"), "p/more/c.xsd");
        assert_eq!(bundle.resolve_namespace("p/src/p.bpel", "urn:c"), ["p/more/c.xsd"]);
        assert_eq!(found(&bundle, "other/p.bpel", "http://h/v/a.xsd"), "nothing");
    }
}
