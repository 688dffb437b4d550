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

use baton_model::{
    Process,
    diagnostic::{Diagnostic, Severity},
};
pub use folder::Folder;
pub(crate) use reader::watch_directories;
pub(crate) use writer::{PendingWrite, serve_writes};

use crate::{Error, Result};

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
        Err(_) => crate::ErrorKind::Unavailable.because("this node is stopping"),
    })
}
