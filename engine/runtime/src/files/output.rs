//! Writes on disk, each in two steps of which the second can be repeated without effect. Everything here blocks.
//!
//! | Mode | Prepare | Carry out |
//! | --- | --- | --- |
//! | create, replace | Write a hidden draft | Rename it. No draft means that this was done |
//! | append | Note where the file ends | Put there whatever part of the bytes is not there yet |

use std::{
    collections::{HashMap, hash_map::Entry},
    fs::File,
    io::{self, Write},
    os::unix::fs::{FileExt, MetadataExt},
};

use baton_model::file::{FilePath, WriteMode};
use cap_std::fs::OpenOptions;

use super::{
    Folder, PendingWrite,
    folder::{Place, if_present, locate, sync},
};
use crate::store::files::WriteRow;

fn place(folders: &[Folder], write: &PendingWrite) -> io::Result<Place> {
    locate(folders, &write.path).ok_or_else(|| io::Error::other("it is in none of this node's folders"))
}

fn draft(PendingWrite { instance, call, .. }: &PendingWrite) -> String {
    format!(".{instance}.{}.{}.tmp", call.serial, call.attempt)
}

/// The marks of as many rows, from the first, as do not depend on each other.
pub fn prepare(folders: &[Folder], rows: &[WriteRow]) -> Vec<io::Result<u64>> {
    let mut modes = HashMap::new();
    let independent = rows.iter().map(|row| &row.write).take_while(|write| {
        let earlier = modes.insert(&write.path, write.mode);
        earlier.is_none_or(|earlier| (earlier, write.mode) == (WriteMode::Append, WriteMode::Append))
    });
    // By device and inode, since a file can have several names.
    let mut ends = HashMap::new();
    let marks = independent.map(|write| {
        let (place, bytes) = (place(folders, write)?, write.body.body().1);
        if write.mode == WriteMode::Append {
            let metadata = open_to_append(&place)?.metadata()?;
            let end = ends.entry((metadata.dev(), metadata.ino())).or_insert(metadata.len());
            return Ok(std::mem::replace(end, *end + bytes.len() as u64));
        }
        let (dir, _) = place.open_parent()?;
        let written =
            dir.create(draft(write)).and_then(|mut file| file.write_all(&bytes).and_then(|()| file.sync_all()));
        written.and_then(|()| sync(&dir, ".")).map(|()| 0).inspect_err(|_| drop(dir.remove_file(draft(write))))
    });
    marks.collect()
}

pub fn carry_out(folders: &[Folder], rows: &[WriteRow]) -> Vec<io::Result<()>> {
    let mut tails = HashMap::<&FilePath, Tail>::new();
    let outcomes = rows.iter().map(|WriteRow { write, mark, .. }| {
        let place = place(folders, write)?;
        if write.mode != WriteMode::Append {
            return publish(&place, write);
        }
        let tail = match tails.entry(&write.path) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Tail { file: open_to_append(&place)?, place, displaced: false }),
        };
        tail.append(*mark, &write.body.body().1)
    });
    let mut outcomes: Vec<_> = outcomes.collect();
    for (path, tail) in tails {
        if let Err(error) = tail.file.sync_all().and_then(|()| sync(&tail.place.open_parent()?.0, ".")) {
            let affected = rows.iter().zip(&mut outcomes).filter(|(row, _)| row.write.path == *path);
            affected.for_each(|(_, outcome)| *outcome = Err(io::Error::other(error.to_string())));
        }
    }
    outcomes
}

/// Only once the failures are stored: until then, a missing draft would pass for a finished write.
pub fn discard_drafts(folders: &[Folder], rows: &[WriteRow]) {
    for write in rows.iter().map(|row| &row.write).filter(|write| write.mode != WriteMode::Append) {
        place(folders, write).and_then(|place| place.open_parent()?.0.remove_file(draft(write))).ok();
    }
}

fn publish(place: &Place, write: &PendingWrite) -> io::Result<()> {
    let (dir, name) = place.open_parent()?;
    if if_present(dir.symlink_metadata(draft(write)))?.is_some() {
        if write.mode == WriteMode::Create && if_present(dir.symlink_metadata(name))?.is_some() {
            return Err(io::Error::other("it exists already; remove it, or use mode=\"replace\" or mode=\"append\""));
        }
        dir.rename(draft(write), &dir, name)?;
    }
    sync(&dir, ".")
}

fn open_to_append(place: &Place) -> io::Result<File> {
    let (dir, name) = place.open_parent()?;
    if if_present(dir.metadata(name))?.is_some_and(|metadata| !metadata.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(dir.open_with(name, OpenOptions::new().read(true).write(true).create(true))?.into_std())
}

struct Tail {
    file: File,
    place: Place,
    /// Another program has changed the file, or a write has failed, so the marks that follow are wrong.
    displaced: bool,
}

impl Tail {
    /// Writes at a position and not at the end, so that a node that wakes from a freeze only repeats what is there.
    fn append(&mut self, mark: u64, bytes: &[u8]) -> io::Result<()> {
        let was_displaced = std::mem::replace(&mut self.displaced, true);
        let length = self.file.metadata()?.len();
        let mut there = vec![0; length.saturating_sub(mark).min(bytes.len() as u64) as usize];
        self.file.read_exact_at(&mut there, mark)?;
        let in_place = !was_displaced && length >= mark && bytes.starts_with(&there);
        let (start, present) = if in_place { (mark, there.len()) } else { (length, 0) };
        let written = self.file.write_all_at(&bytes[present..], start + present as u64);
        self.displaced = !in_place || written.is_err();
        written.inspect_err(|_| drop(self.file.set_len(start)))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use baton_model::{CallId, InstanceId, Value};
    use uuid::Uuid;

    use super::*;

    /// A folder, and writes to `out` in it that have been prepared.
    fn prepared(
        before: Option<&str>,
        mode: WriteMode,
        texts: &[&str],
    ) -> (tempfile::TempDir, [Folder; 1], Vec<WriteRow>) {
        let root = tempfile::tempdir().unwrap();
        before.inspect(|text| fs::write(root.path().join("out"), text).unwrap());
        let folders = [Folder::new(root.path().to_str().unwrap()).unwrap()];
        let rows = texts.iter().map(|text| {
            let (instance, call) = (InstanceId(Uuid::now_v7()), CallId { serial: 1, attempt: 1 });
            let write = PendingWrite { instance, call, path: "out".parse().unwrap(), mode, body: Value::string(*text) };
            WriteRow { seq: 0, mark: 0, is_anothers: false, write }
        });
        let mut rows: Vec<_> = rows.collect();
        let marks = prepare(&folders, &rows);
        rows.iter_mut().zip(marks).for_each(|(row, mark)| row.mark = mark.unwrap());
        (root, folders, rows)
    }

    #[test]
    fn appends_that_broke_off_at_any_byte_are_completed_and_not_repeated() {
        let whole = "old\nsame\nsame\n";
        for cut in 4..=whole.len() {
            let (root, folders, rows) = prepared(Some("old\n"), WriteMode::Append, &["same\n", "same\n"]);
            fs::write(root.path().join("out"), &whole[..cut]).unwrap();
            assert!(carry_out(&folders, &rows).iter().all(Result::is_ok));
            assert_eq!(fs::read_to_string(root.path().join("out")).unwrap(), whole);
        }
    }

    #[test]
    fn what_another_program_did_to_the_file_is_kept() {
        for changed in ["", "old\nmine\n"] {
            let (root, folders, rows) = prepared(Some("old\n"), WriteMode::Append, &["same\n", "same\n"]);
            fs::write(root.path().join("out"), changed).unwrap();
            carry_out(&folders, &rows);
            assert_eq!(fs::read_to_string(root.path().join("out")).unwrap(), format!("{changed}same\nsame\n"));
        }
    }

    #[test]
    fn a_new_file_that_was_taken_away_is_not_written_again() {
        let (root, folders, rows) = prepared(None, WriteMode::Create, &["text"]);
        assert!(carry_out(&folders, &rows)[0].is_ok());
        fs::remove_file(root.path().join("out")).unwrap();
        assert!(carry_out(&folders, &rows)[0].is_ok());
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 0);
    }
}
