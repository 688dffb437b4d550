//! Adds to the end of a file, in a way that can be repeated without effect. Everything here blocks.
//!
//! An append's mark is where its bytes are to start. Whatever part of them is there already is not added again. An
//! append that fails is taken out of the file, so that another attempt does not double it.

use std::{
    collections::{HashMap, hash_map::Entry},
    fs::File,
    io::{self, Read, Seek, Write},
    os::unix::fs::FileExt,
};

use baton_model::Value;
use cap_std::fs::{MetadataExt, OpenOptions};

use crate::{
    folder::{Location, if_present, sync, sync_file},
    write::WriteError,
};

/// Enough for a byte-order mark and an XML declaration.
const HEAD: usize = 512;

/// A file can have several names.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Inode(u64, u64),
    Missing(Location),
}

/// Each file's length and first bytes, as they will be after the appends of a batch so far.
#[derive(Default)]
pub struct Plan(HashMap<Identity, (u64, Vec<u8>)>);

impl Plan {
    /// Gives the append's mark.
    pub fn add(&mut self, location: &Location, body: &Value) -> io::Result<u64> {
        let (file, length) = measure(location)?;
        let (end, head) = match self.0.entry(file) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert((length, head_of(location)?)),
        };
        body.check_appended_to(head).map_err(io::Error::other)?;
        let bytes = body.appended_at(*end);
        head.extend(bytes.iter().take(HEAD - head.len()));
        Ok(std::mem::replace(end, *end + bytes.len() as u64))
    }
}

fn head_of(location: &Location) -> io::Result<Vec<u8>> {
    let ((dir, name), mut head) = (location.open_parent()?, Vec::new());
    if let Some(file) = if_present(dir.open(name))? {
        file.take(HEAD as u64).read_to_end(&mut head)?;
    }
    Ok(head)
}

/// Which file it is, and its length. It makes no file.
fn measure(location: &Location) -> io::Result<(Identity, u64)> {
    let (dir, name) = location.open_parent()?;
    match if_present(dir.metadata(name))? {
        Some(file) if file.is_file() => Ok((Identity::Inode(file.dev(), file.ino()), file.len())),
        Some(_) => Err(io::Error::other("it is not a regular file")),
        None => Ok((Identity::Missing(location.clone()), 0)),
    }
}

/// Makes appends to one file, each given by its mark and bytes, and gives their outcomes.
pub fn append_all(location: &Location, appends: &[(u64, &[u8])]) -> Vec<Result<(), WriteError>> {
    let mut tail = match Tail::open(location) {
        Ok(tail) => tail,
        Err(error) => return appends.iter().map(|_| Err(WriteError::NotWritten(error.to_string()))).collect(),
    };
    let starts: Vec<_> = appends.iter().map(|(mark, bytes)| tail.append(*mark, bytes)).collect();
    let synced = sync_file(&tail.file);
    // From the last, since only the end of a file can be taken back.
    let outcomes = starts.into_iter().zip(appends).rev().map(|(start, (_, bytes))| match (start?, &synced) {
        (_, Ok(())) => Ok(()),
        (start, Err(error)) => Err(tail.take_back(start, bytes, error)),
    });
    let mut outcomes: Vec<_> = outcomes.collect();
    outcomes.reverse();
    outcomes
}

struct Tail {
    file: File,
    /// Another program has changed the file, or a write has failed, so the marks that follow are wrong.
    displaced: bool,
}

impl Tail {
    fn open(location: &Location) -> io::Result<Self> {
        let (_, length) = measure(location)?;
        let (dir, name) = location.open_parent()?;
        let file = dir.open_with(name, OpenOptions::new().read(true).append(true).create(true))?.into_std();
        if length == 0 {
            sync(&dir, ".")?;
        }
        Ok(Self { file, displaced: false })
    }

    /// Says where the bytes start. They go to the end, and so never over those of another program that appends.
    fn append(&mut self, mark: u64, bytes: &[u8]) -> Result<u64, WriteError> {
        let was_displaced = std::mem::replace(&mut self.displaced, true);
        let (length, present) = self.find(mark, bytes)?;
        let present = present.filter(|_| !was_displaced);
        let (start, missing) = present.map_or((length, bytes), |count| (mark, &bytes[count..]));
        if !missing.is_empty() {
            self.file.write_all(missing).map_err(|error| self.take_back(start, bytes, &error))?;
            let landed = self.file.stream_position().map_or(length, |end| end.saturating_sub(missing.len() as u64));
            if landed != length {
                // Someone came in between. If this node was frozen, that was another which made this very append.
                let is_double = matches!(self.find(start, bytes), Ok((_, Some(count))) if count == bytes.len());
                return Ok(if is_double && self.cut_off(landed, missing) { start } else { landed });
            }
        }
        self.displaced = present.is_none();
        Ok(start)
    }

    /// The file's length, and how many of the bytes it has from `start` on, unless it has others there.
    fn find(&self, start: u64, bytes: &[u8]) -> io::Result<(u64, Option<usize>)> {
        let length = self.file.metadata()?.len();
        let Some(beyond) = length.checked_sub(start) else { return Ok((length, None)) };
        let mut there = vec![0; beyond.min(bytes.len() as u64) as usize];
        self.file.read_exact_at(&mut there, start)?;
        Ok((length, bytes.starts_with(&there).then_some(there.len())))
    }

    /// Ends the file at `start`, if nothing but some of the bytes follows.
    fn cut_off(&self, start: u64, bytes: &[u8]) -> bool {
        let is_last = matches!(self.find(start, bytes), Ok((length, Some(count))) if length == start + count as u64);
        is_last && self.file.set_len(start).is_ok()
    }

    fn take_back(&self, start: u64, bytes: &[u8], cause: &io::Error) -> WriteError {
        match self.cut_off(start, bytes) {
            true => WriteError::NotWritten(cause.to_string()),
            false => WriteError::Unconfirmed(cause.to_string()),
        }
    }
}
