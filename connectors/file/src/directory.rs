//! A watched directory on disk. Everything here blocks.
//!
//! ```text
//! NAME -> reading/SOURCE.ID/NAME -> done/NAME, or failed/NAME with failed/NAME.reason.txt
//! ```
//!
//! Only one node's rename into `reading` can succeed, and it gives the file the id under which its checkpoint is kept.
//! So a file is read once whoever sees it, and a later file of the same name is another file.
//!
//! A file is finished once its size and time have stayed the same for a while and nobody has it open for writing. That
//! is checked before it is claimed, and again for as long as it is read. A writer on another machine cannot
//! be seen, so a file that grows in `done` soon afterwards is moved to `failed`.

use std::{
    collections::{HashMap, VecDeque},
    ffi::OsString,
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use baton_core::KeyId;
use cap_std::{
    fs::{Dir, Metadata, MetadataExt},
    time::SystemTime,
};
use uuid::Uuid;

use crate::{
    folder::{Location, ensure, if_present, sync, sync_file},
    in_use::{Activity, is_open_for_writing},
    path::name_matches,
};

const READING: &str = "reading";
/// Files that are watched at once. The others get their turn as these go.
const MAX_WATCHED: usize = 100_000;
/// Leaves room for an id and the reason's ending within the 255 bytes of a name.
const MAX_FILED_NAME: usize = 200;
/// How many of the files in `done` are looked at again, for how long, and how often.
const MAX_RECENT: usize = 1000;
const RECENT: Duration = Duration::from_secs(600);
const REVIEW_EVERY: Duration = Duration::from_secs(5);
const UNFINISHED: [&str; 8] =
    [".*", "~$*", "*.tmp", "*.part", "*.filepart", "*.crdownload", "Thumbs.db", "desktop.ini"];

type Stamp = (u64, Option<SystemTime>);

fn stamp(metadata: &Metadata) -> Stamp {
    (metadata.len(), metadata.modified().ok())
}

#[derive(Clone)]
pub struct ClaimedFile {
    pub id: Uuid,
    pub name: String,
    location: Location,
    holder: PathBuf,
    file: PathBuf,
    /// How it looked when it was taken for finished.
    seen: Stamp,
    /// Its inode and time of birth, once it has been filed away.
    identity: (u64, Option<SystemTime>),
}

pub struct WatchedDirectory {
    location: Location,
    /// Tells this source's claims from those of others in the same directory.
    tag: String,
    pattern: String,
    settle: Duration,
    /// How each file looked, and since when.
    watched: HashMap<OsString, (Stamp, Instant)>,
    /// Those that had settled at the last look, the next one last.
    settled: Vec<(Stamp, OsString)>,
    /// The latest claim, how its file looked, and from when that counts as finished.
    current: Option<(Uuid, Stamp, Instant)>,
    activity: Activity,
    has_warned: bool,
    /// The latest files in `done`, and when they came there.
    recent: VecDeque<(ClaimedFile, Instant)>,
    reviewed_at: Instant,
}

impl WatchedDirectory {
    pub fn new(location: Location, queue: &str, pattern: &str, settle: Duration) -> Self {
        let tag = format!("{:016x}.", KeyId::queue(queue).lock_number());
        let (pattern, watched, activity) = (pattern.to_owned(), HashMap::new(), Activity::default());
        Self {
            location,
            tag,
            pattern,
            settle,
            watched,
            settled: Vec::new(),
            current: None,
            activity,
            has_warned: false,
            recent: VecDeque::new(),
            reviewed_at: Instant::now(),
        }
    }

    /// The oldest file that was claimed and not finished, by any node, or else a new one.
    pub fn next(&mut self) -> io::Result<Option<ClaimedFile>> {
        let dir = self.location.open()?;
        self.follow(&dir);
        if self.reviewed_at.elapsed() >= REVIEW_EVERY {
            self.review(&dir);
        }
        if let Some((id, name)) = self.unfinished(&dir)? {
            return self.resume(&dir, id, name);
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

    pub fn note_done(&mut self, file: ClaimedFile) {
        self.recent.truncate(MAX_RECENT - 1);
        self.recent.push_front((file, Instant::now()));
    }

    fn follow(&mut self, dir: &Dir) {
        if let Err(error) = self.activity.follow(dir, |name| is_wanted(&self.pattern, name))
            && !std::mem::replace(&mut self.has_warned, true)
        {
            tracing::warn!("Cannot see which files other users have open; raise the limits in fs.inotify: {error}");
        }
    }

    fn review(&mut self, dir: &Dir) {
        self.reviewed_at = Instant::now();
        self.recent.retain(|(done, since)| {
            let (read, _) = done.seen;
            let Ok(now) = dir.symlink_metadata(&done.file) else { return false };
            // Another node may have put a later file under its name.
            if now.len() <= read || (now.ino(), now.created().ok()) != done.identity {
                return since.elapsed() < RECENT;
            }
            let reason = format!(
                "The file failed: it grew after its first {read} bytes had been delivered as all of it, so the last \
                 record may have been cut short.\nHave its sender rename it when it is whole, or raise `settle`.\n\
                 Take the delivered records out of it before you move it back."
            );
            tracing::error!(file = ?done.name, ?reason, "A file failed");
            done.file_away(Some(&reason)).is_err() && since.elapsed() < RECENT
        });
    }

    fn holder(&self, id: Uuid) -> PathBuf {
        format!("{READING}/{}{id}", self.tag).into()
    }

    fn claimed(&self, id: Uuid, name: OsString, seen: Stamp) -> ClaimedFile {
        let (holder, shown) = (self.holder(id), name.to_string_lossy().into_owned());
        ClaimedFile {
            id,
            name: shown,
            location: self.location.clone(),
            file: holder.join(name),
            holder,
            seen,
            identity: (0, None),
        }
    }

    fn unfinished(&self, dir: &Dir) -> io::Result<Option<(Uuid, OsString)>> {
        let names = if_present(dir.read_dir(READING))?.into_iter().flatten().flatten().map(|entry| entry.file_name());
        let mut ids: Vec<Uuid> =
            names.filter_map(|name| name.to_str()?.strip_prefix(&self.tag)?.parse().ok()).collect();
        ids.sort_unstable();
        for id in ids {
            let inside = if_present(dir.read_dir(self.holder(id)))?.into_iter().flatten().flatten();
            // A file browser may have left something hidden beside it.
            match inside.map(|entry| entry.file_name()).find(|name| !is_unfinished(&name.to_string_lossy())) {
                Some(name) => return Ok(Some((id, name))),
                // If a node is about to move a file in here, it will fail and try again.
                None => drop(dir.remove_dir(self.holder(id))),
            }
        }
        Ok(None)
    }

    /// A writer that was not noticed in time goes on in `reading`, so the file has to settle there too.
    fn resume(&mut self, dir: &Dir, id: Uuid, name: OsString) -> io::Result<Option<ClaimedFile>> {
        let path = self.holder(id).join(&name);
        let Some((seen, is_open)) = if_present(inspect(dir, &path))? else { return Ok(None) };
        self.current.take_if(|(earlier, before, _)| (*earlier, *before) != (id, seen));
        let (.., settles_at) = *self.current.get_or_insert((id, seen, Instant::now() + self.settle));
        Ok((is_open != Some(true) && settles_at <= Instant::now()).then(|| self.claimed(id, name, seen)))
    }

    fn look(&mut self, dir: &Dir) -> io::Result<()> {
        let mut watched = HashMap::new();
        for entry in dir.entries()? {
            let (entry, now) = (entry?, Instant::now());
            let name = entry.file_name();
            if watched.len() < MAX_WATCHED
                && is_wanted(&self.pattern, &name.to_string_lossy())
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

    fn claim(&mut self, dir: &Dir, name: OsString, seen: Stamp) -> io::Result<Option<ClaimedFile>> {
        let Some((now, is_open)) = if_present(inspect(dir, Path::new(&name)))? else { return Ok(None) };
        self.follow(dir);
        if now != seen || is_open.unwrap_or_else(|| self.activity.is_being_written(&name)) {
            return Ok(None);
        }
        let claim = self.claimed(Uuid::now_v7(), name.clone(), seen);
        self.current = Some((claim.id, seen, Instant::now()));
        ensure(dir, READING)?;
        ensure(dir, &claim.holder)?;
        let is_unchanged = if_present(dir.symlink_metadata(&name))?.is_some_and(|now| stamp(&now) == seen);
        let is_claimed = is_unchanged && if_present(dir.rename(&name, dir, &claim.file))?.is_some();
        self.watched.remove(&name);
        Ok(is_claimed.then_some(claim))
    }
}

/// How a file looks, and whether it is open for writing if that can be known. Opening it makes a network file system
/// ask its server.
fn inspect(dir: &Dir, path: &Path) -> io::Result<(Stamp, Option<bool>)> {
    let metadata = dir.symlink_metadata(path)?;
    // If it cannot be opened, reading it will fail and say why.
    let Some(Ok(file)) = metadata.is_file().then(|| dir.open(path)) else { return Ok((stamp(&metadata), None)) };
    let file = file.into_std();
    // In this order, or a writer could add something and leave in between.
    let is_open = is_open_for_writing(&file);
    Ok((stamp(&Metadata::from_file(&file)?), is_open))
}

fn is_wanted(pattern: &str, name: &str) -> bool {
    name_matches(pattern, name) && !is_unfinished(name)
}

/// Hidden files, and what programs write before they rename it.
fn is_unfinished(name: &str) -> bool {
    UNFINISHED.iter().any(|pattern| name_matches(pattern, name))
}

impl ClaimedFile {
    /// No record may be stored before the claim is on disk, or a loss of power could put the file back.
    pub fn open(&self) -> io::Result<File> {
        let dir = self.location.open()?;
        sync(&dir, &self.holder)?;
        sync(&dir, ".")?;
        Ok(dir.open(&self.file)?.into_std())
    }

    /// Whether what has been read of the file so far is of a finished one.
    pub fn is_at_rest(&self) -> io::Result<bool> {
        let (now, is_open) = inspect(&self.location.open()?, &self.file)?;
        Ok(now == self.seen && is_open != Some(true))
    }

    /// Moves the file to `done`, or to `failed` with the reason beside it. It replaces no earlier file there. Gives the
    /// file at its new place, unless another node was quicker.
    pub fn file_away(&self, failure: Option<&str>) -> io::Result<Option<Self>> {
        let dir = self.location.open()?;
        let Some(metadata) = if_present(dir.symlink_metadata(&self.file))? else { return Ok(None) };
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
            sync_file(&note.into_std())?;
        }
        dir.rename(&self.file, &dir, &target)?;
        sync(&dir, folder)?;
        dir.remove_dir(&self.holder).ok();
        Ok(Some(Self { file: target.into(), identity: (metadata.ino(), metadata.created().ok()), ..self.clone() }))
    }
}
