//! Reads the active versions from the database, and compiles them.

use std::sync::Arc;

use baton_core::{Error, ErrorKind, Result, StoredInbound};
use baton_decide::{Catalog, Version};
use baton_languages::connector::Syntaxes;
use baton_model::{
    bundle::Bundle,
    deployment::Definition,
    diagnostic::{Position, Severity},
    process::{Activity, Builder, Language, Scope},
};
use baton_store::{self as store, Connection, catalog::VersionRow};

use super::compute;

/// Compiles only the versions that `known` does not have. `only` is for the transaction that has made the next
/// generation by changing just those processes.
pub async fn load_catalog(
    db: &mut Connection,
    known: &Catalog,
    only: Option<&[&str]>,
    syntaxes: &Syntaxes,
) -> Result<Catalog> {
    let (generation, rows) = store::catalog::active(db, only).await?;
    let (retired, marked) = (store::retirements::processes(db).await?, store::waiting::marked(db).await?);
    let mut versions = Vec::new();
    for row in &rows {
        let known = known.version(&row.process, row.version).filter(|known| known.fingerprint == row.fingerprint);
        versions.push(match known.filter(|known| known.unusable.is_none()) {
            Some(known) => known.clone(),
            None => load_version(db, row, syntaxes).await?,
        });
    }
    let rest = only.map_or_else(Catalog::default, |changed| known.without(changed));
    Ok(rest.with(generation, retired, marked, versions))
}

/// It fails only if the database does.
pub(crate) async fn load_version(db: &mut Connection, row: &VersionRow, syntaxes: &Syntaxes) -> Result<Arc<Version>> {
    let sources = match store::catalog::sources(db, row).await {
        Err(error) if error.kind == ErrorKind::Internal => Err(error),
        read => Ok(read?),
    };
    let compiled = sources.clone().and_then(|sources| compute(|| compile(row, sources, syntaxes)));
    Ok(Arc::new(compiled.unwrap_or_else(|cause| stand_in(row, sources.unwrap_or_default(), &cause))))
}

fn compile(row: &VersionRow, sources: Bundle, syntaxes: &Syntaxes) -> Result<Version> {
    let process = baton_languages::recompile(&sources, &row.process, syntaxes).map_err(|found| {
        let first = found.iter().find(|one| one.severity == Severity::Error);
        let first = first.map(|one| format!("{}:{}: {}", one.file, one.line, one.message)).unwrap_or_default();
        ErrorKind::Internal.because(format!("it does not compile: {first}"))
    })?;
    if row.shape.as_ref().is_some_and(|stored| *stored != process.shape_digest()) {
        let cause = "it compiles to another shape than its instances were stored with";
        return Err(ErrorKind::Internal.because(cause));
    }
    Version::new(Definition { process, sources }, row.version, row.deployed_at.into(), row.fingerprint.clone())
}

fn stand_in(row: &VersionRow, sources: Bundle, cause: &Error) -> Version {
    let paths = || sources.files().map(|(path, _)| path);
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
