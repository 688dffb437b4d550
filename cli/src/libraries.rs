//! Libraries in folders: telling them from the processes around them, and finding them for `check` and `test`.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use baton_model::{
    archive::Limits,
    bundle::Bundle,
    diagnostic::Diagnostic,
    library::{self, Importing, Libraries, MANIFEST},
    location::library_of,
};
use baton_xml::Document;

use crate::sources::{self, Sources};

/// A library in a folder has no version.
const UNNUMBERED: u32 = 0;

#[derive(clap::Args)]
pub struct Folders {
    /// A library, or a folder whose folders are libraries; repeatable [default: those near PATH with a library.xml]
    #[arg(long, value_name = "DIR")]
    libraries: Vec<PathBuf>,
}

#[derive(Clone, PartialEq)]
pub struct Library {
    pub name: String,
    pub sources: Sources,
}

/// What is at one path.
#[derive(Clone, PartialEq)]
pub struct Project {
    /// Every folder with a manifest.
    pub libraries: Vec<Library>,
    /// The other files, unless there are libraries and no process is among those.
    pub processes: Option<Sources>,
}

pub fn read(path: &Path, limits: Limits) -> Result<Project> {
    let path = path.parent().filter(|_| path.ends_with(MANIFEST) && name_in(path).is_some()).unwrap_or(path);
    let mut rest = sources::read(if path.as_os_str().is_empty() { Path::new(".") } else { path }, limits)?;
    let manifests = rest.bundle.files().filter_map(|(path, content)| {
        Some((path.strip_suffix(MANIFEST)?.to_owned(), library::declared_name(path, content)?))
    });
    let (mut manifests, mut libraries) = (Vec::from_iter(manifests), Vec::new());
    // A library inside another is taken out first.
    manifests.sort_by_key(|(top, _)| std::cmp::Reverse(top.len()));
    for (top, name) in manifests {
        let root = rest.root.join(&top);
        library::check_name(&name)
            .map_err(anyhow::Error::msg)
            .with_context(|| root.join(MANIFEST).display().to_string())?;
        libraries.push(Library { name, sources: Sources::new(rest.bundle.select(|it| it.strip_prefix(&top)), root) });
        rest.bundle = rest.bundle.select(|path| (!path.starts_with(&top)).then_some(path));
    }
    let has_processes =
        libraries.is_empty() || rest.bundle.files().any(|(path, content)| may_be_process(path, content));
    Ok(Project { libraries, processes: has_processes.then_some(rest) })
}

/// One that is broken counts, so that it is reported.
fn may_be_process(path: &str, content: &[u8]) -> bool {
    let is_named_so = || [".xml", ".bpel"].iter().any(|extension| path.to_ascii_lowercase().ends_with(extension));
    Document::parse(content)
        .map_or_else(|_| is_named_so(), |document| document.root_element().local_name() == "process")
}

fn name_in(manifest: &Path) -> Option<String> {
    library::declared_name(MANIFEST, &fs::read(manifest).ok()?)
}

/// The name that its manifest gives a folder, or else the folder's own.
pub fn name_of(folder: &Path) -> Option<String> {
    let own = || Some(sources::without_dots(&std::path::absolute(folder).ok()?).file_name()?.to_str()?.to_owned());
    name_in(&folder.join(MANIFEST)).or_else(own)
}

/// The libraries of all the projects, each after those that it imports from.
pub fn in_order<'a>(projects: impl IntoIterator<Item = &'a Project>) -> Result<Vec<&'a Library>> {
    let (mut pending, mut all) = (BTreeMap::<&str, &Library>::new(), Libraries::default());
    for one in projects.into_iter().flat_map(|project| &project.libraries) {
        if let Some(other) = pending.insert(&one.name, one).filter(|other| other.sources.bundle != one.sources.bundle) {
            bail!(ambiguous(&one.name, &other.sources.root, &one.sources.root));
        }
        all.add(&one.name, UNNUMBERED, &one.sources.bundle);
    }
    let imports = |name: &str| library::imports(&all.beside(&Importing::library(name)), name);
    let imports = BTreeMap::from_iter(pending.keys().map(|name| (*name, imports(name))));
    let mut ordered = Vec::new();
    while let Some(first) = pending.keys().next().copied() {
        let is_ready = |name: &&str| imports[name].iter().all(|other| !pending.contains_key(other.as_str()));
        // In a circle, each can be deployed only if the others are there already, and then any order will do.
        let next = pending.keys().copied().find(is_ready).unwrap_or(first);
        ordered.extend(pending.remove(next));
    }
    Ok(ordered)
}

fn ambiguous(name: &str, one: &Path, other: &Path) -> String {
    format!("{} and {} are both the library {name}; rename or remove one", one.display(), other.display())
}

/// Gives the compiler the libraries that a server would have.
pub struct Finder<'a> {
    pub folders: &'a Folders,
    /// Those among the paths that the command was given.
    pub given: Vec<&'a Library>,
    pub limits: Limits,
}

impl Finder<'_> {
    /// The files of a deployment with their libraries beside them, or what is wrong with them.
    pub fn for_processes(&self, own: &Sources) -> Result<Result<Sources, Vec<Diagnostic>>> {
        match Importing::new(&own.bundle) {
            Ok(importing) => self.complete(&importing, &own.root).map(Ok),
            Err(found) => Ok(Err(found)),
        }
    }

    /// Diagnostics name the library's files by their own paths, so it has them under those too.
    pub fn for_library(&self, library: &Library) -> Result<(Bundle, Sources)> {
        let mut shown = self.complete(&Importing::library(&library.name), &library.sources.root)?;
        let bundle = shown.bundle.clone();
        for (path, content) in library.sources.bundle.files().filter(|(path, _)| library_of(path).is_none()) {
            shown.bundle.insert(path, content.clone())?;
        }
        Ok((bundle, shown))
    }

    fn complete(&self, importing: &Importing, root: &Path) -> Result<Sources> {
        let (mut known, mut library_roots) = (Libraries::default(), BTreeMap::new());
        loop {
            let wanted = known.wanted(importing);
            if wanted.is_empty() {
                return Ok(Sources { bundle: known.beside(importing), root: root.to_owned(), library_roots });
            }
            let places = self.places(root)?;
            for name in wanted {
                let given = self.given.iter().find(|one| one.name == name).map(|one| Ok(one.sources.clone()));
                let Some(found) = given.or_else(|| self.read(&name, &places).transpose()).transpose()? else {
                    continue;
                };
                known.add(&name, UNNUMBERED, &found.bundle);
                library_roots.insert(name, found.root);
            }
        }
    }

    /// From the first group of places that has it.
    fn read(&self, name: &str, places: &[BTreeSet<(String, PathBuf)>]) -> Result<Option<Sources>> {
        for group in places {
            match Vec::from_iter(group.iter().filter(|(own, _)| own == name))[..] {
                [] => {}
                [(_, only)] => return sources::read(&sources::as_shown(only), self.limits).map(Some),
                [(_, one), (_, other), ..] => bail!(ambiguous(name, one, other)),
            }
        }
        Ok(None)
    }

    /// Names with their folders, in groups of which the nearest comes first.
    fn places(&self, root: &Path) -> Result<Vec<BTreeSet<(String, PathBuf)>>> {
        let mut groups = Vec::new();
        for folder in &self.folders.libraries {
            ensure!(folder.is_dir(), "--libraries expects a folder, and {} is none", folder.display());
            let is_library = name_in(&folder.join(MANIFEST)).is_some();
            let folders = if is_library { vec![folder.clone()] } else { subfolders(folder) };
            groups.push(folders.into_iter().filter_map(|it| Some((name_of(&it)?, it))).collect());
        }
        for folder in surroundings(root)? {
            let folders = [subfolders(&folder), subfolders(&folder.join("libraries"))].concat().into_iter();
            groups.push(folders.filter_map(|it| Some((name_in(&it.join(MANIFEST))?, it))).collect());
        }
        Ok(groups)
    }
}

fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let entries = entries.filter(|entry| !sources::is_ignored(&entry.file_name().to_string_lossy()));
    entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect()
}

/// A folder and the one above it, and further up as long as that is in its Git repository or in the current folder.
fn surroundings(root: &Path) -> Result<Vec<PathBuf>> {
    let current = std::env::current_dir()?;
    let start = sources::without_dots(&current.join(root));
    let top = start.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&current);
    let is_near = |(steps, folder): &(usize, &Path)| *steps < 2 || folder.starts_with(top);
    Ok(start.ancestors().enumerate().take_while(is_near).map(|(_, folder)| folder.to_owned()).collect())
}
