//! Reads versions from the database, and compiles them.
//!
//! A catalog is loaded while turns wait. So whoever knows that a version is about to become active has it compiled
//! beforehand, and loading finds it here.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use baton_core::{Error, ErrorKind, Result, StoredInbound, locked};
use baton_decide::{Catalog, Version};
use baton_languages::connector::{Syntax, Syntaxes};
use baton_model::{
    bundle::Bundle,
    deployment::Definition,
    diagnostic::{Position, Severity},
    process::{Activity, Builder, Language, Scope},
};
use baton_store::{self as store, Connection, catalog::VersionRow, changes::Subject, staged::Staged};

use super::compute;

const DORMANT_VERSIONS: usize = 16;
/// What has been prepared and not loaded by then belongs to a deployment that has failed.
const PREPARED_FOR: Duration = Duration::from_secs(120);

struct Compiled {
    definition: Definition,
    shape: [u8; 32],
    at: Instant,
}

#[derive(Default)]
pub struct Loader {
    /// What the connectors add to the language.
    pub syntaxes: Vec<&'static dyn Syntax>,
    /// By process and fingerprint.
    prepared: Mutex<HashMap<(String, Vec<u8>), Compiled>>,
    /// The versions with only ended instances that were last looked at, newest first.
    dormant: Mutex<VecDeque<Arc<Version>>>,
}

impl Loader {
    pub fn new(syntaxes: Vec<&'static dyn Syntax>) -> Self {
        Self { syntaxes, ..Self::default() }
    }

    /// Compiles them for a later load. That will report any failure.
    pub fn prepare(&self, versions: Vec<Staged>) {
        let compile = |Staged { process, fingerprint, sources }| {
            let compiled = compute(|| compile(&process, sources, &self.syntaxes)).ok()?;
            Some(((process, fingerprint), compiled))
        };
        let (compiled, at) = (Vec::from_iter(versions.into_iter().filter_map(compile)), Instant::now());
        locked(&self.prepared).extend(compiled.into_iter().map(|(key, compiled)| (key, Compiled { at, ..compiled })));
    }

    pub fn forget_unused(&self) {
        locked(&self.prepared).retain(|_, compiled| compiled.at.elapsed() < PREPARED_FOR);
    }

    /// Reads only the processes that have changed since `known`, and compiles only the versions that it does not have.
    /// Those that it cannot use are tried again.
    pub async fn catalog(&self, db: &mut Connection, known: &Catalog) -> Result<Catalog> {
        let changes = store::changes::since(db, Subject::Catalog, known.generation, known.token).await?;
        let only = changes.names.as_ref().map(|changed| {
            Vec::from_iter(changed.iter().map(String::as_str).chain(known.unusable().map(|(name, _)| name)))
        });
        let rows = store::catalog::active(db, only.as_deref()).await?;
        let (retired, marked) = (store::retirements::processes(db).await?, store::waiting::marked(db).await?);
        let mut versions = Vec::new();
        for row in &rows {
            let known = known.version(&row.process, row.version).cloned();
            let known = known.or_else(|| self.dormant(&row.process, row.version));
            versions.push(
                match known.filter(|known| known.fingerprint == row.fingerprint && known.unusable.is_none()) {
                    Some(known) => known,
                    None => self.version(db, row).await?,
                },
            );
        }
        let rest = only.map_or_else(Catalog::default, |changed| known.without(&changed));
        Ok(rest.with((changes.generation, changes.token), retired, marked, versions))
    }

    fn dormant(&self, process: &str, number: u32) -> Option<Arc<Version>> {
        let is_wanted = |version: &&Arc<Version>| version.number == number && &*version.process.name == process;
        locked(&self.dormant).iter().find(is_wanted).cloned()
    }

    /// One that is not active.
    pub async fn dormant_version(&self, db: &mut Connection, process: &str, number: u32) -> Result<Arc<Version>> {
        if let Some(known) = self.dormant(process, number) {
            return Ok(known);
        }
        let row = store::catalog::version(db, process, number).await?;
        let version = self.version(db, &row).await?;
        let mut dormant = locked(&self.dormant);
        dormant.push_front(version.clone());
        dormant.truncate(DORMANT_VERSIONS);
        Ok(version)
    }

    /// It fails only if the database does.
    pub async fn version(&self, db: &mut Connection, row: &VersionRow) -> Result<Arc<Version>> {
        let prepared = locked(&self.prepared).remove(&(row.process.clone(), row.fingerprint.clone()));
        if let Some(version) = prepared.and_then(|compiled| as_version(row, compiled).ok()) {
            return Ok(Arc::new(version));
        }
        let sources = match store::catalog::sources(db, row).await {
            Err(error) if error.kind == ErrorKind::Internal => Err(error),
            read => Ok(read?),
        };
        let compile = |sources| compute(|| as_version(row, compile(&row.process, sources, &self.syntaxes)?));
        let compiled = sources.clone().and_then(compile);
        Ok(Arc::new(compiled.unwrap_or_else(|cause| stand_in(row, sources.unwrap_or_default(), &cause))))
    }
}

fn compile(name: &str, sources: Bundle, syntaxes: &Syntaxes) -> Result<Compiled> {
    let process = baton_languages::recompile(&sources, name, syntaxes).map_err(|found| {
        let first = found.iter().find(|one| one.severity == Severity::Error);
        let first = first.map(|one| format!("{}:{}: {}", one.file, one.line, one.message)).unwrap_or_default();
        ErrorKind::Internal.because(format!("it does not compile: {first}"))
    })?;
    Ok(Compiled { shape: process.shape_digest(), definition: Definition { process, sources }, at: Instant::now() })
}

fn as_version(row: &VersionRow, Compiled { definition, shape, .. }: Compiled) -> Result<Version> {
    if row.shape.as_ref().is_some_and(|stored| stored[..] != shape) {
        let cause = "it compiles to another shape than its instances were stored with";
        return Err(ErrorKind::Internal.because(cause));
    }
    Version::new(definition, row.version, row.deployed_at.into(), row.fingerprint.clone())
}

fn stand_in(row: &VersionRow, sources: Bundle, cause: &Error) -> Version {
    let paths = || sources.files_of(None).map(|(path, _)| path);
    let mut builder = match paths().find(|path| path.ends_with(".bpel")) {
        Some(file) => Builder::new(&row.process, Language::Bpel, file),
        None => Builder::new(&row.process, Language::Compact, paths().next().unwrap_or_default()),
    };
    let root = builder.reserve(None, "process", Some(&row.process), Position::START);
    let body = builder.reserve(Some(root), "", None, Position::START);
    builder.fill(root, Activity::Scope(Box::new(Scope::around(body))));
    let inputs = row.inputs().unwrap_or_else(StoredInbound::every_topic);
    Version {
        process: builder.finish(),
        number: row.version,
        deployed_at: row.deployed_at.into(),
        sources,
        fingerprint: row.fingerprint.clone(),
        unusable: Some(format!("version {} of {} cannot run, since {cause}", row.version, row.process)),
        selectors: inputs.iter().map(|input| input.parse_selector().unwrap_or_default()).collect(),
        inputs,
        likeness: Default::default(),
    }
}
