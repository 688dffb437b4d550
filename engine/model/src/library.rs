//! Libraries: named and versioned sets of files that deployments share.
//!
//! Before a deployment is compiled, the libraries that it mentions are put beside its own files. A compiler then finds
//! their files as it finds any other, and a process keeps those that it has read among its sources.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use baton_xml::Document;
use bytes::Bytes;

use crate::{
    bundle::{Bundle, version_record},
    diagnostic::{Diagnostic, Diagnostics, Position},
    excerpt,
    location::{LIBRARY, folder, library_of},
};

/// The file that marks a folder as a library, and names it.
pub const MANIFEST: &str = "library.xml";
pub const NAMESPACE: &str = "urn:baton:library";
const LONGEST_NAME: usize = 100;
const LONGEST_LOCATION: usize = 2048;

/// A name stands in locations and URLs as it is.
pub fn check_name(name: &str) -> Result<(), String> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if is_plain && name.len() <= LONGEST_NAME && name.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return Ok(());
    }
    Err(format!(
        "expected a library's name of 1 to {LONGEST_NAME} ASCII letters, digits, `.`, `_` and `-` that begins with a \
         letter or digit, found {:?}",
        excerpt(name)
    ))
}

/// The name that a file gives its library, if it is a manifest.
pub fn declared_name(path: &str, content: &[u8]) -> Option<String> {
    let root = (&path[folder(path).len()..] == MANIFEST).then(|| Document::parse(content).ok())??.root_element();
    root.is(NAMESPACE, "library").then(|| root.token("name").unwrap_or_default().to_owned())
}

/// The files of a zip, from the top of the library down. That is the folder which has the manifest or the library's
/// name, if all the files are in one such.
pub fn from_its_top(name: &str, files: &Bundle) -> Bundle {
    let first = files.files().next().map_or("", |(path, _)| path);
    let shared = first.match_indices('/').map(|(slash, _)| &first[..=slash]);
    let shared = Vec::from_iter(shared.take_while(|top| files.files().all(|(path, _)| path.starts_with(top))));
    let marked = shared.iter().find(|top| files.get(&format!("{top}{MANIFEST}")).is_some());
    let named = || shared.iter().find(|top| top.rsplit('/').nth(1) == Some(name));
    let top = marked.or_else(named).map_or(0, |top| top.len());
    files.select(|path| path.get(top..))
}

/// The paths in other libraries that the files of one library, or for `None` the deployment's own, may refer to.
///
/// Every language writes a location between quotes, so this needs to know none of them. It may find too much.
fn mentioned_paths(bundle: &Bundle, library: Option<&str>) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    for (file, content) in bundle.files_of(library) {
        let text = baton_xml::decode(content, None).unwrap_or_else(|_| String::from_utf8_lossy(content).into_owned());
        let text = text.replace("&quot;", "\"").replace("&apos;", "'").replace("\\/", "/");
        let is_location = |it: &&str| it.len() <= LONGEST_LOCATION && it.contains(['/', '#']) && !it.contains('<');
        for location in HashSet::<&str>::from_iter(text.split(['"', '\'']).filter(is_location)) {
            let possible = bundle.paths(file, location.trim());
            paths.extend(possible.filter(|path| library_of(path).is_some_and(|other| Some(other) != library)));
        }
    }
    paths
}

/// The names of the libraries that those files may need.
fn mentions(bundle: &Bundle, library: Option<&str>) -> BTreeSet<String> {
    let paths = mentioned_paths(bundle, library);
    paths.iter().filter_map(|path| library_of(path)).filter(|name| check_name(name).is_ok()).map(String::from).collect()
}

/// The other libraries in the bundle that this one names a file or a folder of.
pub fn imports(bundle: &Bundle, library: &str) -> BTreeSet<String> {
    let paths = mentioned_paths(bundle, Some(library));
    let exists = |path: &&String| {
        let is_below = |file: &str| file.strip_prefix(path.as_str()).is_some_and(|rest| rest.starts_with('/'));
        bundle.get(path).is_some() || bundle.files().any(|(file, _)| is_below(file))
    };
    paths.iter().filter(exists).filter_map(|path| library_of(path)).map(String::from).collect()
}

/// A deployment's own files, and the libraries that those mention.
pub struct Importing<'a> {
    own: &'a Bundle,
    mentions: BTreeSet<String>,
}

impl<'a> Importing<'a> {
    /// It is refused if one of the files poses as a library's.
    pub fn new(own: &'a Bundle) -> Result<Self, Vec<Diagnostic>> {
        if let Some((path, _)) = own.files().find(|(path, _)| library_of(path).is_some()) {
            let mut diagnostics = Diagnostics::default();
            let message = format!("a path that begins with `{LIBRARY}` stands for a library's file; rename this one");
            diagnostics.error(path, Position::START, "invalidName", message);
            return Err(diagnostics.into_sorted());
        }
        Ok(Self { own, mentions: mentions(own, None) })
    }

    pub fn mentions_any(&self) -> bool {
        !self.mentions.is_empty()
    }

    /// Nothing but one library, to check that.
    pub fn library(name: &str) -> Self {
        static EMPTY: std::sync::LazyLock<Bundle> = std::sync::LazyLock::new(Bundle::default);
        Self { own: &EMPTY, mentions: BTreeSet::from([name.to_owned()]) }
    }
}

struct Library {
    /// Under their paths as a deployment sees them, with the record of the version.
    files: Bundle,
    mentions: BTreeSet<String>,
}

/// The libraries that have been looked for, each in one version. `None` is one that does not exist.
#[derive(Default)]
pub struct Libraries(BTreeMap<String, Option<Library>>);

impl Libraries {
    pub fn add(&mut self, name: &str, version: u32, own: &Bundle) {
        let mut files = Bundle::default();
        own.files().for_each(|(path, content)| files.put(format!("{LIBRARY}{name}/{path}"), content.clone()));
        files.put(version_record(name), Bytes::from(version.to_string()));
        let mentions = mentions(&files, Some(name));
        self.0.insert(name.to_owned(), Some(Library { files, mentions }));
    }

    /// The names to look for next. Those that the caller does not [add](Self::add) count as missing. It asks again
    /// until there are none, since libraries mention others.
    pub fn wanted(&mut self, by: &Importing) -> Vec<String> {
        let new =
            Vec::from_iter(self.reached(by).into_iter().filter(|name| !self.0.contains_key(*name)).map(String::from));
        self.0.extend(new.iter().map(|name| (name.clone(), None)));
        new
    }

    /// What a compiler is given: the deployment's files and those of its libraries.
    pub fn beside(&self, importing: &Importing) -> Bundle {
        let mut bundle = importing.own.clone();
        for library in self.reached(importing).into_iter().filter_map(|name| self.0.get(name)?.as_ref()) {
            library.files.files().for_each(|(path, content)| bundle.put(path.to_owned(), content.clone()));
        }
        bundle
    }

    fn reached<'a>(&'a self, from: &'a Importing) -> BTreeSet<&'a str> {
        let (mut pending, mut reached) = (Vec::from_iter(&from.mentions), BTreeSet::new());
        while let Some(name) = pending.pop() {
            if reached.insert(name.as_str()) {
                pending.extend(self.0.get(name).into_iter().flatten().flat_map(|library| &library.mentions));
            }
        }
        reached
    }
}
