//! Tells the projects in a folder apart.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use crate::sources;

/// What only the top folder of a project has, besides its processes and their interfaces.
const MARKS: [&str; 8] =
    ["composite.xml", "bpel.xml", "deploy.xml", "switchyard.xml", "baton.xml", "nbproject", "META-INF", "SOA"];
/// Where tools keep a project's sources.
const INNER: [&str; 6] = ["src", "main", "resources", "bpel", "BPEL", "bpelContent"];
const SOURCES: [&str; 3] = ["bpel", "wsdl", "xsd"];
const ARCHIVES: [&str; 3] = ["zip", "jar", "sar"];

/// Each project at or below a path. A folder in which none is found is taken for one.
pub fn find(path: &Path) -> Vec<PathBuf> {
    // Archives anywhere else are a project's libraries or its build output.
    let entries = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
    let archives = Vec::from_iter(entries.filter(|it| has_extension(it, &ARCHIVES)));
    let mut found = below(path, archives.is_empty(), &mut HashSet::new());
    if found != [path] {
        found.extend(archives);
    }
    found.sort();
    if found.is_empty() { vec![path.to_owned()] } else { found }
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|it| own.eq_ignore_ascii_case(it))) && path.is_file()
}

fn below(folder: &Path, may_be_one: bool, seen: &mut HashSet<PathBuf>) -> Vec<PathBuf> {
    let is_new = folder.canonicalize().is_ok_and(|real| seen.insert(real)) && !sources::is_data_folder(folder);
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().filter(|_| is_new);
    let mut entries = Vec::from_iter(
        entries.filter(|entry| !sources::is_ignored(&entry.file_name().to_string_lossy())).map(|entry| entry.path()),
    );
    entries.sort();
    let mut found = Vec::from_iter(entries.iter().filter(|it| it.is_dir()).flat_map(|it| below(it, true, seen)));
    let is_mark = |path: &PathBuf| MARKS.iter().any(|name| path.ends_with(name)) || has_extension(path, &SOURCES);
    let has_process = entries.iter().any(|it| has_extension(it, &["bpel"]) || it.ends_with("composite.xml"));
    if has_process || (!found.is_empty() && entries.iter().any(is_mark)) {
        return vec![folder.to_owned()];
    }
    // The only project in a folder may import from the folders beside it.
    let is_inner = |path: &PathBuf| INNER.iter().any(|name| path.ends_with(name));
    if may_be_one && found.len() == 1 && (entries.len() > 1 || entries.iter().all(is_inner)) {
        found[0] = folder.to_owned();
    }
    found
}
