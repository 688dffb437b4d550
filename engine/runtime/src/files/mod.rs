//! Files: `directory` sources (`reader`, with its disk side in `inbox`) and `write` activities (`writer`, with its disk
//! side in `output`).
//!
//! A node touches only its configured folders, and only from blocking threads. Every path is opened relative to its
//! folder through `cap-std`, which lets neither `..` nor a symbolic link lead out, whatever changes meanwhile.

mod append;
mod drafts;
mod flow;
mod folder;
mod in_use;
mod inbox;
mod output;
mod reader;
mod writer;

use std::sync::Arc;

use baton_core::{Error, ErrorKind, Result};
use baton_model::{
    Process,
    diagnostic::{Diagnostic, Severity},
};
use uuid::Uuid;

use crate::{
    node::{Database, Definitions, Shutdown, Wakeups},
    telemetry::Telemetry,
};

pub use folder::Folder;
pub(crate) use reader::watch_directories;
pub(crate) use writer::serve_writes;

pub struct Files {
    pub(crate) node_id: Uuid,
    pub(crate) database: Arc<Database>,
    pub(crate) definitions: Arc<Definitions>,
    pub(crate) wakeups: Arc<Wakeups>,
    pub(crate) telemetry: Arc<Telemetry>,
    pub(crate) shutdown: Shutdown,
    pub(crate) folders: Vec<Folder>,
    pub(crate) max_body_bytes: usize,
}

/// Warns of the folders that the process names and this node lacks. Another node may have them.
pub(crate) fn warnings(folders: &[Folder], process: &Process) -> Vec<Diagnostic> {
    let read = process.directories.iter().map(|directory| (&directory.path, directory.position));
    let named = read.chain(process.written_folders.iter().map(|(path, position)| (path, *position)));
    let warnings = named.filter(|(path, _)| folder::locate(folders, path).is_none()).map(|(path, at)| Diagnostic {
        file: process.file.clone(),
        line: at.line,
        column: at.column,
        severity: Severity::Warning,
        code: "unknownFolder",
        message: format!("`{path}` is in none of this node's folders, so this waits for a node that has it in --files"),
    });
    warnings.collect()
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| match error.try_into_panic() {
        Ok(panic) => Error::from_panic(&*panic),
        Err(_) => ErrorKind::Unavailable.because("this node is stopping"),
    })
}
