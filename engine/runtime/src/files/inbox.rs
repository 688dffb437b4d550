//! A watched directory on disk. Everything here blocks.
//!
//! ```text
//! NAME -> reading/SOURCE.ID/NAME -> done/NAME, or failed/NAME with failed/NAME.reason.txt
//! ```
//!
//! Only one node's rename into `reading` can succeed, and it gives the file the id under which its checkpoint is kept.
//! So a file is read once whoever sees it, and a later file of the same name is another file.

use std::{
    collections::HashMap,
    ffi::OsString,
    fs::File,
    io::{self, Write},
    path::PathBuf,
    time::{Duration, Instant},
};

use baton_model::file::name_matches;
use cap_std::{
    fs::{Dir, Metadata},
    time::SystemTime,
};
use uuid::Uuid;

use super::folder::{Place, ensure, if_present, sync};
use crate::key::KeyId;

const READING: &str = "reading";
/// Files that are watched at once. The others get their turn as these go.
const MAX_WATCHED: usize = 100_000;
/// Leaves room for an id and the reason's ending within the 255 bytes of a name.
const MAX_FILED_NAME: usize = 200;
const UNFINISHED: [&str; 8] =
    [".*", "~$*", "*.tmp", "*.part", "*.filepart", "*.crdownload", "Thumbs.db", "desktop.ini"];

type Stamp = (u64, Option<SystemTime>);

fn stamp(metadata: &Metadata) -> Stamp {
    (metadata.len(), metadata.modified().ok())
}

#[derive(Clone)]
pub struct Claim {
    pub id: Uuid,
    pub name: String,
    place: Place,
    holder: PathBuf,
    file: PathBuf,
}

pub struct Inbox {
    place: Place,
    /// Tells this source's claims from those of others in the same directory.
    tag: String,
    pattern: String,
    settle: Duration,
    /// How each file looked, and since when.
    watched: HashMap<OsString, (Stamp, Instant)>,
    /// Those that had settled at the last look, the next one last.
    settled: Vec<(Stamp, OsString)>,
}

impl Inbox {
    pub fn new(place: Place, queue: &str, pattern: &str, settle: Duration) -> Self {
        let tag = format!("{:016x}.", KeyId::queue(queue).lock_number());
        Self { place, tag, pattern: pattern.to_owned(), settle, watched: HashMap::new(), settled: Vec::new() }
    }

    /// The oldest file that was claimed and not finished, by any node, or else a new one.
    pub fn next(&mut self) -> io::Result<Option<Claim>> {
        let dir = self.place.open()?;
        if let Some(claim) = self.unfinished(&dir)? {
            return Ok(Some(claim));
        }
        if self.settled.is_empty() {
            self.look(&dir)?;
        }
        while let Some((seen, name)) = self.settled.pop() {
            if let Some(claim) = self.claim(&dir, name, seen)? {
                return Ok(Some(claim));
            }
        }
        Ok(None)
    }

    fn holder(&self, id: Uuid) -> PathBuf {
        format!("{READING}/{}{id}", self.tag).into()
    }

    fn claimed(&self, id: Uuid, name: OsString) -> Claim {
        let (holder, shown) = (self.holder(id), name.to_string_lossy().into_owned());
        Claim { id, name: shown, place: self.place.clone(), file: holder.join(name), holder }
    }

    fn unfinished(&self, dir: &Dir) -> io::Result<Option<Claim>> {
        let names = if_present(dir.read_dir(READING))?.into_iter().flatten().flatten().map(|entry| entry.file_name());
        let mut ids: Vec<Uuid> =
            names.filter_map(|name| name.to_str()?.strip_prefix(&self.tag)?.parse().ok()).collect();
        ids.sort_unstable();
        for id in ids {
            let inside = if_present(dir.read_dir(self.holder(id)))?.into_iter().flatten().flatten();
            // A file browser may have left something hidden beside it.
            match inside.map(|entry| entry.file_name()).find(|name| !is_unfinished(&name.to_string_lossy())) {
                Some(name) => return Ok(Some(self.claimed(id, name))),
                // If a node is about to move a file in here, it will fail and try again.
                None => drop(dir.remove_dir(self.holder(id))),
            }
        }
        Ok(None)
    }

    fn look(&mut self, dir: &Dir) -> io::Result<()> {
        let mut watched = HashMap::new();
        for entry in dir.entries()? {
            let (entry, now) = (entry?, Instant::now());
            let name = entry.file_name();
            let shown = name.to_string_lossy();
            if watched.len() < MAX_WATCHED
                && name_matches(&self.pattern, &shown)
                && !is_unfinished(&shown)
                && let Some(metadata) = if_present(entry.metadata())?.filter(Metadata::is_file)
            {
                let before = self.watched.remove(&name).filter(|(seen, _)| *seen == stamp(&metadata));
                watched.insert(name, before.unwrap_or((stamp(&metadata), now)));
            }
        }
        let settled = watched.iter().filter(|(_, (_, since))| since.elapsed() >= self.settle);
        self.settled = settled.map(|(name, (seen, _))| (*seen, name.clone())).collect();
        self.settled.sort_by(|((_, one), name), ((_, other), other_name)| (other, other_name).cmp(&(one, name)));
        self.watched = watched;
        Ok(())
    }

    fn claim(&mut self, dir: &Dir, name: OsString, seen: Stamp) -> io::Result<Option<Claim>> {
        self.watched.remove(&name);
        let claim = self.claimed(Uuid::now_v7(), name.clone());
        ensure(dir, READING)?;
        ensure(dir, &claim.holder)?;
        let is_unchanged = if_present(dir.symlink_metadata(&name))?.is_some_and(|now| stamp(&now) == seen);
        Ok((is_unchanged && if_present(dir.rename(&name, dir, &claim.file))?.is_some()).then_some(claim))
    }
}

/// Hidden files, and what programs write before they rename it.
fn is_unfinished(name: &str) -> bool {
    UNFINISHED.iter().any(|pattern| name_matches(pattern, name))
}

impl Claim {
    /// No record may be stored before the claim is on disk, or a loss of power could put the file back.
    pub fn open(&self) -> io::Result<File> {
        let dir = self.place.open()?;
        sync(&dir, &self.holder)?;
        sync(&dir, ".")?;
        Ok(dir.open(&self.file)?.into_std())
    }

    /// Moves the file to `done`, or to `failed` with the reason beside it. It replaces no earlier file there.
    pub fn file_away(&self, failure: Option<&str>) -> io::Result<()> {
        let dir = self.place.open()?;
        if if_present(dir.symlink_metadata(&self.file))?.is_none() {
            return Ok(());
        }
        let folder = if failure.is_some() { "failed" } else { "done" };
        ensure(&dir, folder)?;
        let mut target = format!("{folder}/{}", self.name);
        if self.name.len() > MAX_FILED_NAME || dir.symlink_metadata(&target).is_ok() {
            let end = &self.name[self.name.ceil_char_boundary(self.name.len().saturating_sub(MAX_FILED_NAME))..];
            target = format!("{folder}/{}.{end}", self.id);
        }
        if let Some(reason) = failure {
            let mut note = dir.create(format!("{target}.reason.txt"))?;
            writeln!(note, "{reason}")?;
            note.sync_all()?;
        }
        dir.rename(&self.file, &dir, &target)?;
        sync(&dir, folder)?;
        dir.remove_dir(&self.holder).ok();
        Ok(())
    }
}
