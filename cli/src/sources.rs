//! Reads one deployment from a path: a folder, a zip, or one file with those that it refers to.

use std::{
    collections::{BTreeMap, HashSet},
    fs::{self, File},
    io::Read,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use baton_model::{
    archive::{self, Limits},
    bundle::Bundle,
    location::{LIBRARY, in_library},
    value::{JSON, Value, View},
    xml_catalog,
};
use baton_xml::Document;
use percent_encoding::percent_decode_str;
use serde_json::Value as Json;

pub const SCENARIO_SUFFIX: &str = ".test.xml";
const IMPORTED_EXTENSIONS: [&str; 10] = ["wsdl", "xsd", "xsl", "xslt", "json", "xq", "xqy", "xquery", "xqm", "dvm"];
const IMPORTED_ROOTS: [&str; 5] = ["definitions", "schema", "stylesheet", "transform", "catalog"];

#[derive(Clone, PartialEq)]
pub struct Sources {
    pub bundle: Bundle,
    /// What to put before a path in the bundle, so that the user finds the file.
    pub root: PathBuf,
    /// The same for the files of each library in the bundle.
    pub library_roots: BTreeMap<String, PathBuf>,
}

impl Sources {
    pub fn new(bundle: Bundle, root: PathBuf) -> Self {
        Self { bundle, root, library_roots: BTreeMap::new() }
    }

    /// Where the user finds a file. That of a library on a server is shown by its location.
    pub fn shown(&self, path: &str) -> PathBuf {
        match in_library(path) {
            Some((name, inside)) => self.library_roots.get(name).map_or_else(|| path.into(), |root| root.join(inside)),
            None => self.root.join(path),
        }
    }
}

pub fn read(path: &Path, limits: Limits) -> Result<Sources> {
    let mut reader = Reader { files: BTreeMap::new(), bytes: 0, limits };
    if path.is_dir() {
        reader.folder(path)?;
        return Ok(Sources::new(reader.bundle(path)?, path.to_owned()));
    }
    let content = reader.content(path)?;
    if archive::is_zip(&content) {
        let bundle = archive::unzip(&content, limits).with_context(|| format!("cannot unpack {}", path.display()))?;
        return Ok(Sources::new(bundle, path.to_owned()));
    }
    let file = without_dots(&std::path::absolute(path)?);
    reader.with_imports(&file, content)?;
    let mut folders = file.ancestors().skip(1);
    let root = folders.find(|folder| reader.files.keys().all(|file| file.starts_with(folder))).unwrap_or(&file);
    Ok(Sources::new(reader.bundle(root)?, as_shown(root)))
}

/// An absolute path, relative to the current folder if it is in that.
pub fn as_shown(path: &Path) -> PathBuf {
    path.strip_prefix(std::env::current_dir().unwrap_or_default()).unwrap_or(path).to_owned()
}

/// Hidden files, editors' backups, and what tools leave beside a process.
pub fn is_ignored(name: &str) -> bool {
    name.starts_with('.') || name.ends_with('~') || name == "node_modules" || archive::is_litter(name)
}

pub fn is_scenario_file(path: &Path) -> bool {
    path.to_string_lossy().to_ascii_lowercase().ends_with(SCENARIO_SUFFIX)
}

/// `baton serve --deploy .` has its database in the folder that it deploys.
pub fn is_data_folder(folder: &Path) -> bool {
    folder.join(crate::postgres::LOCK_FILE).exists()
}

struct Reader {
    files: BTreeMap<PathBuf, Vec<u8>>,
    bytes: u64,
    limits: Limits,
}

impl Reader {
    fn content(&mut self, path: &Path) -> Result<Vec<u8>> {
        let (Limits { bytes, files }, shown) = (self.limits, path.display());
        let mut content = Vec::new();
        let read = File::open(path).and_then(|file| file.take(bytes - self.bytes + 1).read_to_end(&mut content));
        self.bytes += read.with_context(|| format!("cannot read {shown}"))? as u64;
        ensure!(self.bytes <= bytes, "with {shown}, the deployment is over {bytes} bytes (--max-deployment-size)");
        ensure!(
            self.files.len() < files,
            "with {shown}, the deployment is over {files} files (--max-deployment-files)"
        );
        Ok(content)
    }

    /// Everything but hidden files and scenarios. Links are followed, since container tools mount files as links.
    fn folder(&mut self, top: &Path) -> Result<()> {
        let (mut pending, mut seen) = (vec![top.to_owned()], HashSet::new());
        while let Some(folder) = pending.pop() {
            let unreadable = || format!("cannot read {}", folder.display());
            if !seen.insert(folder.canonicalize().with_context(unreadable)?) {
                continue;
            }
            for entry in fs::read_dir(&folder).with_context(unreadable)? {
                let entry = entry.with_context(unreadable)?;
                let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
                if is_ignored(&name) || is_scenario_file(&path) || is_data_folder(&path) {
                    continue;
                } else if path.is_dir() {
                    pending.push(path);
                } else if path.is_file() || !path.exists() {
                    let content = self.content(&path)?;
                    self.files.insert(path, content);
                }
            }
        }
        Ok(())
    }

    /// A reference that leads nowhere is left for the compiler to report, with its position.
    fn with_imports(&mut self, file: &Path, content: Vec<u8>) -> Result<()> {
        let mut pending = references(file, &content);
        pending.extend(catalogs_above(file));
        self.files.insert(file.to_owned(), content);
        while let Some(path) = pending.pop() {
            if !self.files.contains_key(&path) {
                let content = self.content(&path)?;
                let is_imported = |document: Document| IMPORTED_ROOTS.contains(&document.root_element().local_name());
                if has_imported_extension(&path)
                    || parse_json(&content).is_some()
                    || Document::parse(&content).is_ok_and(is_imported)
                {
                    pending.extend(references(&path, &content));
                    self.files.insert(path, content);
                }
            }
        }
        Ok(())
    }

    fn bundle(self, root: &Path) -> Result<Bundle> {
        let mut bundle = Bundle::default();
        for (path, content) in self.files {
            bundle.insert(&path.strip_prefix(root)?.to_string_lossy(), content)?;
        }
        Ok(bundle)
    }
}

fn references(file: &Path, content: &[u8]) -> Vec<PathBuf> {
    let locations = match Document::parse(content) {
        _ if is_query(file) => query_locations(content),
        Ok(document) if is_catalog(&document) => return catalog_targets(file, &document),
        Ok(document) => xml_locations(&document),
        Err(_) => json_locations(content),
    };
    locations.iter().filter_map(|location| locate(file.parent()?, location)).collect()
}

fn is_query(file: &Path) -> bool {
    has_imported_extension(file)
        && file.extension().is_some_and(|it| it.to_string_lossy().to_lowercase().starts_with("xq"))
}

/// Those in quotes, as the locations of imports are. Every encoding but UTF-16 writes the quotes as ASCII does.
fn query_locations(content: &[u8]) -> HashSet<String> {
    let text = baton_xml::decode(content, None).or_else(|_| baton_xml::decode(content, Some("windows-1252")));
    quoted_files(&text.unwrap_or_default()).collect()
}

fn quoted_files(text: &str) -> impl Iterator<Item = String> {
    text.split(['"', '\'']).filter(|piece| has_imported_extension(Path::new(piece))).map(str::to_owned)
}

fn is_catalog(document: &Document) -> bool {
    document.root_element().is(xml_catalog::NAMESPACE, "catalog")
}

/// The XML catalogs in a file's folder, and in the two above it, where a project has its own.
fn catalogs_above(file: &Path) -> Vec<PathBuf> {
    let paths = file.ancestors().skip(1).take(3).flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
    let named = paths.filter(|path| xml_catalog::is_default_name(&path.to_string_lossy()));
    named.filter(|path| fs::read(path).is_ok_and(|it| Document::parse(&it).is_ok_and(|it| is_catalog(&it)))).collect()
}

/// Every file that a catalog may map a location to.
fn catalog_targets(file: &Path, catalog: &Document) -> Vec<PathBuf> {
    let (folder, mut files, mut seen) = (file.parent().unwrap_or(file), Vec::new(), HashSet::new());
    for entry in catalog.root_element().descendants().filter(|node| node.is_element()) {
        let targets = ["uri", "catalog"].into_iter().filter_map(|attribute| xml_catalog::target(&entry, attribute));
        files.extend(targets.filter_map(|location| locate(folder, &location)));
        let prefix = xml_catalog::target(&entry, "rewritePrefix").filter(|it| Path::new(it).is_relative());
        let mut pending =
            Vec::from_iter(prefix.map(|it| without_dots(&folder.join(&*percent_decode_str(&it).decode_utf8_lossy()))));
        while let Some(path) = pending.pop() {
            if path.is_file() && has_imported_extension(&path) {
                files.push(path);
            } else if path.canonicalize().is_ok_and(|real| seen.insert(real)) {
                let entries = fs::read_dir(&path).into_iter().flatten().flatten();
                pending.extend(entries.filter(|it| !is_ignored(&it.file_name().to_string_lossy())).map(|it| it.path()));
            }
        }
    }
    files
}

/// Those in an attribute, or in quotes inside an expression, as that of a stylesheet is.
fn xml_locations(document: &Document) -> HashSet<String> {
    let mut locations = HashSet::new();
    let root = document.root_element();
    for element in root.descendants().chain([root.clone()]).filter(|node| node.is_element()) {
        let attributes = ["location", "schemaLocation", "href", "schema", "wsdl"].map(|name| element.attribute(name));
        locations.extend(attributes.into_iter().flatten().map(str::to_owned));
        for node in element.attributes().chain(element.children().filter(|child| !child.is_element())) {
            locations.extend(quoted_files(&node.text()));
        }
    }
    locations
}

/// Those of a JSON Schema's `$ref`s.
fn json_locations(content: &[u8]) -> HashSet<String> {
    let (mut pending, mut locations) = (Vec::from_iter(parse_json(content)), HashSet::new());
    while let Some(json) = pending.pop() {
        locations.extend(json["$ref"].as_str().and_then(|target| target.split('#').next()).map(str::to_owned));
        match json {
            Json::Object(fields) => pending.extend(fields.into_values()),
            Json::Array(items) => pending.extend(items),
            _ => {}
        }
    }
    locations
}

fn parse_json(content: &[u8]) -> Option<Json> {
    match Value::received(Some(JSON), content.to_vec().into()).ok()?.view() {
        View::Json(json) => serde_json::from_str(json.get()).ok(),
        View::Bytes(_) => None,
    }
}

/// Where a relative location leads. A URL or a stale path may mean the file of its name in the same folder.
fn locate(folder: &Path, location: &str) -> Option<PathBuf> {
    let written = location.trim().replace('\\', "/");
    let decoded = percent_decode_str(&written).decode_utf8_lossy();
    if written.starts_with(LIBRARY) {
        return None;
    }
    // A project may have its own copy of Oracle's store.
    let stored = decoded.strip_prefix("oramds:").map(|path| path.trim_start_matches('/'));
    let mut copies = stored.into_iter().flat_map(|path| folder.ancestors().take(3).map(move |above| above.join(path)));
    if let Some(copy) = copies.find(|path| path.is_file()) {
        return Some(without_dots(&copy));
    }
    let spellings = [&*written, &decoded, decoded.rsplit(['/', ':']).next()?];
    let relative = spellings.into_iter().filter(|spelling| Path::new(spelling).is_relative());
    relative.map(|spelling| without_dots(&folder.join(spelling))).find(|path| path.is_file())
}

fn has_imported_extension(path: &Path) -> bool {
    path.extension().is_some_and(|found| IMPORTED_EXTENSIONS.iter().any(|known| found.eq_ignore_ascii_case(known)))
}

/// Resolves `..` by the text alone, as the compiler does.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(plain.pop()),
            other => plain.push(other),
        }
    }
    plain
}
