//! Finds scenario files, and the processes that each is for.

use std::{
    collections::{BTreeSet, HashSet},
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, ensure};
use baton_model::{archive::Limits, bundle::Bundle, diagnostic::Diagnostic};
use baton_runtime::{Catalog, Version};
use baton_scenario::{Stage, Suite};
use baton_xml::Document;

use crate::{
    libraries::{self, Finder, Folders},
    snippets,
    sources::{self, SCENARIO_SUFFIX, Sources},
};

const PROCESS_EXTENSIONS: [&str; 2] = ["xml", "bpel"];

pub struct Loaded {
    pub suite: Suite,
    pub stage: Stage,
    /// Each with the path of its file.
    pub processes: Vec<(PathBuf, Arc<Version>)>,
}

pub fn find(paths: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
    let mut found = BTreeSet::new();
    for path in paths {
        let own = if path.is_dir() {
            search(path, &mut HashSet::new())?
        } else if root_of(path)?.is_some_and(|root| root.local_name() == "process") {
            Vec::from_iter(Some(path.with_extension(&SCENARIO_SUFFIX[1..])).filter(|beside| beside.is_file()))
        } else {
            vec![path.clone()]
        };
        ensure!(!own.is_empty(), "{} has no *{SCENARIO_SUFFIX} file; `baton init` writes an example", path.display());
        found.extend(own.into_iter().map(|file| file.strip_prefix(".").map_or(file.clone(), Path::to_owned)));
    }
    Ok(found)
}

fn search(folder: &Path, seen: &mut HashSet<PathBuf>) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    if seen.insert(folder.canonicalize()?) && !sources::is_data_folder(folder) {
        for path in entries(folder)? {
            if path.is_dir() {
                found.extend(search(&path, seen)?);
            } else if sources::is_scenario_file(&path) {
                found.push(path);
            }
        }
    }
    Ok(found)
}

fn entries(folder: &Path) -> Result<BTreeSet<PathBuf>> {
    let listed = fs::read_dir(folder.join(".")).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let names =
        listed.with_context(|| format!("cannot read {}", folder.display()))?.into_iter().map(|it| it.file_name());
    Ok(names.filter(|name| !sources::is_ignored(&name.to_string_lossy())).map(|name| folder.join(name)).collect())
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

fn root_of(path: &Path) -> Result<Option<baton_xml::Node>> {
    Ok(Document::parse(&read(path)?).ok().map(|document| document.root_element()))
}

/// The error has any diagnostics, rendered.
pub fn load(file: &Path, against: &[PathBuf], folders: &Folders, limits: Limits) -> Result<Loaded> {
    let folder = file.parent().unwrap_or(Path::new(""));
    let (name, content) = (file.file_name().unwrap_or_default().to_string_lossy(), read(file)?);
    let mut own = Sources::new(Bundle::default(), folder.to_owned());
    own.bundle.insert(&name, content.clone())?;
    let syntaxes = crate::connectors::syntaxes();
    let suite = baton_scenario::read(&name, &content, &syntaxes).map_err(|found| rendered(&own, &found))?;

    let paths = match (against, &suite.deploy[..]) {
        ([], []) => vec![with_descriptor(process_beside(file, folder, suite.process.as_deref())?)],
        ([], listed) => listed.iter().map(|(path, _)| folder.join(path)).collect(),
        (given, _) => given.to_vec(),
    };
    let (mut definitions, mut files) = (Vec::new(), Vec::new());
    let projects = paths.iter().map(|path| libraries::read(path, limits)).collect::<Result<Vec<_>>>()?;
    let finder = Finder { folders, given: projects.iter().flat_map(|it| &it.libraries).collect(), limits };
    for own in projects.iter().filter_map(|project| project.processes.as_ref()) {
        let sources = finder.for_processes(own)?.map_err(|found| rendered(own, &found))?;
        for definition in
            baton_languages::compile(&sources.bundle, &syntaxes).map_err(|found| rendered(&sources, &found))?.processes
        {
            let file = sources::without_dots(&std::path::absolute(sources.root.join(&definition.process.file))?);
            files.push((sources::as_shown(&file), definition.process.name.clone()));
            definitions.push(definition);
        }
    }
    ensure!(!files.is_empty(), "there are only libraries to run it on; name a process too");
    let catalog = Arc::new(Catalog::of(definitions)?);
    let version = |name: &str| anyhow::Ok(catalog.versions(name)?[0].clone());
    let stem = file.with_extension("");
    let namesake = files.iter().find(|(path, _)| path.file_stem() == stem.file_stem());
    let subject = version(suite.process.as_deref().unwrap_or(&namesake.unwrap_or(&files[0]).1))?;
    let processes = files.iter().map(|(file, name)| Ok((file.clone(), version(name)?))).collect::<Result<_>>()?;
    Ok(Loaded { suite, processes, stage: Stage { catalog, subject } })
}

/// The file with the same stem, or else the one that defines the process.
fn process_beside(file: &Path, folder: &Path, process: Option<&str>) -> Result<PathBuf> {
    let namesakes = PROCESS_EXTENSIONS.map(|extension| file.with_extension("").with_extension(extension));
    let defines_it = |path: &PathBuf| {
        let root =
            PROCESS_EXTENSIONS.iter().any(|known| path.extension() == Some(known.as_ref())).then(|| root_of(path));
        let root = root.and_then(|root| root.ok()?).filter(|root| root.local_name() == "process");
        root.is_some_and(|root| root.attribute("name") == process)
    };
    let namesake = namesakes.iter().find(|path| *path != file && path.is_file()).cloned();
    namesake.or(entries(folder)?.into_iter().find(defines_it)).with_context(|| {
        let sought =
            process.map_or(namesakes[0].display().to_string(), |name| format!("process named {name:?} beside it"));
        format!("there is no {sought}; name the process's file with <deploy path=\"...\"/> or --against")
    })
}

/// A WS-BPEL process is bound to its queues and partners by a descriptor, which applies only to its whole folder.
fn with_descriptor(process: PathBuf) -> PathBuf {
    let is_bound = ["baton.xml", "deploy.xml"].iter().any(|name| process.with_file_name(name).is_file());
    if is_bound && process.extension() == Some("bpel".as_ref()) { process.with_file_name(".") } else { process }
}

fn rendered(sources: &Sources, diagnostics: &[Diagnostic]) -> anyhow::Error {
    anyhow!(snippets::render(sources, diagnostics, false))
}
