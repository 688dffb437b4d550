//! Makes a new file appear whole and once: it is uploaded under a hidden name, and renamed when its mark is stored.
//!
//! Each upload has a name of its own, which has the mark in it. So no node writes to a draft that another may rename,
//! and a draft that has gone after a crash has been renamed.

use std::collections::{HashMap, HashSet};

use baton_connector::{Call, Outcome};
use baton_core::{KeyId, clock};
use baton_file::path::WriteMode;
use baton_model::Response;

use crate::{
    pool::{Connection, join, parent},
    session::{Cause, Failure, FileKind, Result, Upload, answered, if_allowed},
};

const ENDING: &str = ".tmp";

pub struct Draft<'a> {
    pub target: &'a str,
    mode: WriteMode,
    /// When it was begun, in microseconds.
    pub mark: u64,
    /// How the names of all the drafts of its call start.
    prefix: String,
    is_resumed: bool,
}

/// What one batch has learnt of the folders that it writes to.
#[derive(Default)]
pub struct Folders {
    ensured: HashSet<String>,
    drafts: HashMap<String, Vec<String>>,
}

impl Folders {
    pub async fn ensure(&mut self, connection: &mut Connection, file: &str) -> Result<()> {
        if self.ensured.insert(parent(file).to_owned()) { connection.ensure_folder(parent(file)).await } else { Ok(()) }
    }
}

pub fn done() -> Outcome {
    Outcome::Answered(Response::new(200, None))
}

impl<'a> Draft<'a> {
    /// The one that the call's mark names, or else a new one.
    pub fn of(call: &Call, target: &'a str, mode: WriteMode) -> Self {
        let now = || clock::since_1970().as_micros() as u64;
        let key = KeyId::idempotency([&*call.request.instance.to_string()], &call.request.id.serial.to_string());
        let prefix = format!(".baton-{:016x}-", key.lock_number());
        Self { target, mode, mark: call.mark.unwrap_or_else(now), prefix, is_resumed: call.is_resumed }
    }

    pub fn path(&self) -> String {
        join(parent(self.target), &format!("{}{:x}{ENDING}", self.prefix, self.mark))
    }

    /// Does what comes before the upload, and says how to make that.
    pub async fn begin(&self, connection: &mut Connection, folders: &mut Folders) -> Result<Upload> {
        folders.ensure(connection, self.target).await?;
        if self.is_resumed {
            self.remove_earlier(connection, folders).await?;
        }
        match if_allowed(connection.stat(self.target).await)?.flatten() {
            _ if self.target.is_empty() => Err(is_a_folder()),
            Some(found) if found.kind == FileKind::Folder => Err(is_a_folder()),
            Some(_) if self.mode == WriteMode::Create => Err(exists_already()),
            found => Ok(Upload::Whole { mode: found.and_then(|found| found.mode) }),
        }
    }

    /// Those that a node began for this call before it crashed.
    async fn remove_earlier(&self, connection: &mut Connection, folders: &mut Folders) -> Result<()> {
        let folder = parent(self.target);
        if !folders.drafts.contains_key(folder) {
            let names = if_allowed(connection.list(folder).await)?.into_iter().flatten().map(|entry| entry.name);
            folders.drafts.insert(folder.to_owned(), names.filter(|name| name.ends_with(ENDING)).collect());
        }
        let mark = |name: &str| u64::from_str_radix(name.strip_prefix(&self.prefix)?.strip_suffix(ENDING)?, 16).ok();
        for name in folders.drafts[folder].iter().filter(|name| mark(name).is_some_and(|mark| mark < self.mark)) {
            connection.discard(join(folder, name)).await;
        }
        Ok(())
    }

    /// The outer failure means that it may or may not have been renamed. After the inner one the draft is still there,
    /// and must stay for as long as its mark is stored.
    pub async fn publish(&self, connection: &mut Connection) -> Result<Result<()>> {
        let (draft, replaces) = (self.path(), self.mode == WriteMode::Replace);
        let aside = format!("{draft}.old{ENDING}");
        // Many servers replace a file whatever they are told.
        let renamed = match replaces || !self.is_taken(connection).await? {
            true => answered(connection.rename(&draft, self.target, replaces).await)?,
            false => Err(exists_already()),
        };
        let is_gone = match &renamed {
            Ok(()) => true,
            Err(_) if self.is_resumed => connection.stat(&draft).await?.is_none(),
            Err(refusal) if refusal.cause == Cause::NotFound => {
                let cause = "another program took the hidden draft of the file; have it leave hidden files alone";
                return Ok(Err(Cause::Passing.because(cause)));
            }
            Err(_) => false,
        };
        if is_gone {
            if replaces && self.is_resumed {
                connection.discard(aside).await;
            }
            return Ok(Ok(()));
        } else if !self.is_taken(connection).await? {
            return Ok(renamed);
        } else if !replaces {
            return Ok(Err(exists_already()));
        }
        // Others replace none. The old file is kept until the new one is in its place.
        if answered(connection.rename(self.target, &aside, false).await)?.is_err() {
            return Ok(renamed);
        }
        let renamed = answered(connection.rename(&draft, self.target, false).await)?;
        match renamed {
            Ok(()) => connection.discard(aside).await,
            Err(_) => drop(answered(connection.rename(&aside, self.target, false).await)?),
        }
        Ok(renamed)
    }

    async fn is_taken(&self, connection: &mut Connection) -> Result<bool> {
        Ok(if_allowed(connection.stat(self.target).await)?.flatten().is_some())
    }
}

fn exists_already() -> Failure {
    Cause::Exists.because("it exists already; remove it, or use mode=\"replace\"")
}

pub fn is_a_folder() -> Failure {
    Cause::Denied.because("it is a folder; add a file's name to the path")
}
