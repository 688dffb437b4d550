//! A batch of writes on disk, in two steps of which the second can be repeated without effect. Everything here blocks.
//!
//! | Mode | Prepare | Carry out |
//! | --- | --- | --- |
//! | create, replace (`drafts`) | Write a hidden draft | Rename it |
//! | append (`append`) | Note where the file ends | Add whatever part of the bytes is not there yet |

use std::{
    collections::HashMap,
    io,
    time::{Duration, Instant},
};

use baton_core::{Result, call::PendingWrite};
use baton_model::file::WriteMode;
use baton_store::files::WriteRow;

use super::{
    append,
    drafts::{Drafts, new_batch},
    folder::{Folder, Place, locate, sync},
};

/// A batch takes in no more writes after this long, so that a slow disk still shows progress.
const LONGEST_PREPARATION: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// Nothing of it is in the file, so it can be tried again.
    NotWritten(String),
    /// It can be seen in the file, and may not survive a loss of power. Another attempt would double it.
    Unconfirmed(String),
    /// Another program took its draft, so it has to be prepared again.
    DraftTaken,
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::NotWritten(error.to_string())
    }
}

fn place(folders: &[Folder], write: &PendingWrite) -> io::Result<Place> {
    locate(folders, &write.path).ok_or_else(|| io::Error::other("it is in none of this node's folders"))
}

/// The marks of as many rows, from the first, as do not depend on each other and do not take too long.
pub fn prepare(drafts: &mut Drafts, folders: &[Folder], rows: &[WriteRow]) -> Vec<Result<u64, Failure>> {
    let (started, batch) = (Instant::now(), new_batch());
    let (mut modes, mut appends) = (HashMap::new(), append::Plan::default());
    let mut marks: Vec<Result<u64, Failure>> = Vec::new();
    // One draft in each folder of drafts stands for all in it.
    let mut drafted = HashMap::<(Place, u64), (Place, Vec<usize>)>::new();
    for (at, WriteRow { write, .. }) in rows.iter().enumerate() {
        let place = match place(folders, write) {
            Ok(place) => place,
            Err(error) => {
                marks.push(Err(error.into()));
                continue;
            }
        };
        let earlier = modes.insert(place.clone(), write.mode);
        let depends = earlier.is_some_and(|earlier| (earlier, write.mode) != (WriteMode::Append, WriteMode::Append));
        if depends || (at > 0 && started.elapsed() >= LONGEST_PREPARATION) {
            break;
        }
        let mark = if write.mode == WriteMode::Append {
            appends.add(&place, &write.body)
        } else {
            let prepared = drafts.prepare(batch, &place, write);
            prepared.inspect(|mark| drafted.entry((place.parent(), *mark)).or_insert((place, Vec::new())).1.push(at))
        };
        marks.push(mark.map_err(Failure::from));
    }
    for ((_, mark), (place, affected)) in drafted {
        if let Err(failure) = drafts.sync(&place, mark).map_err(Failure::from) {
            affected.into_iter().for_each(|at| marks[at] = Err(failure.clone()));
        }
    }
    marks
}

/// `is_resumed` means that some of this may have been done already.
pub fn carry_out(
    drafts: &mut Drafts,
    folders: &[Folder],
    rows: &[WriteRow],
    is_resumed: bool,
) -> Vec<Result<(), Failure>> {
    let mut outcomes = vec![Ok(()); rows.len()];
    // The rows that append to each file, and those that have named a file in each folder.
    let (mut appends, mut named) = (HashMap::<Place, Vec<usize>>::new(), HashMap::<Place, Vec<usize>>::new());
    for (at, WriteRow { write, mark, .. }) in rows.iter().enumerate() {
        outcomes[at] = place(folders, write).map_err(Failure::from).and_then(|place| {
            if write.mode == WriteMode::Append {
                appends.entry(place).or_default().push(at);
            } else if drafts.publish(&place, write, *mark, is_resumed)? {
                named.entry(place.parent()).or_default().push(at);
            } else {
                return Err(Failure::DraftTaken);
            }
            Ok(())
        });
    }
    for (folder, affected) in named {
        if let Err(error) = folder.open().and_then(|dir| sync(&dir, ".")) {
            affected.into_iter().for_each(|at| outcomes[at] = Err(Failure::Unconfirmed(error.to_string())));
        }
    }
    for (place, affected) in appends {
        let bodies = Vec::from_iter(
            affected.iter().map(|at| (rows[*at].mark, rows[*at].write.body.appended_at(rows[*at].mark))),
        );
        let made = append::append_all(&place, &Vec::from_iter(bodies.iter().map(|(mark, body)| (*mark, &body[..]))));
        affected.into_iter().zip(made).for_each(|(at, outcome)| outcomes[at] = outcome);
    }
    outcomes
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
            WriteRow { seq: 0, mark: 0, write }
        });
        let mut rows: Vec<_> = rows.collect();
        let marks = prepare(&mut Drafts::default(), &folders, &rows);
        rows.iter_mut().zip(marks).for_each(|(row, mark)| row.mark = mark.unwrap());
        (root, folders, rows)
    }

    /// As a node does that takes over from another.
    fn resume(folders: &[Folder], rows: &[WriteRow]) -> Vec<Result<(), Failure>> {
        carry_out(&mut Drafts::default(), folders, rows, true)
    }

    #[test]
    fn appends_that_broke_off_at_any_byte_are_completed_and_not_repeated() {
        let whole = "old\nsame\nsame\n";
        for cut in 4..=whole.len() {
            let (root, folders, rows) = prepared(Some("old\n"), WriteMode::Append, &["same\n", "same\n"]);
            fs::write(root.path().join("out"), &whole[..cut]).unwrap();
            assert!(resume(&folders, &rows).iter().all(Result::is_ok));
            assert_eq!(fs::read_to_string(root.path().join("out")).unwrap(), whole);
        }
    }

    #[test]
    fn what_another_program_did_to_the_file_is_kept() {
        for changed in ["", "old\nmine\n"] {
            let (root, folders, rows) = prepared(Some("old\n"), WriteMode::Append, &["same\n", "same\n"]);
            fs::write(root.path().join("out"), changed).unwrap();
            resume(&folders, &rows);
            assert_eq!(fs::read_to_string(root.path().join("out")).unwrap(), format!("{changed}same\nsame\n"));
        }
    }

    #[test]
    fn a_new_file_that_was_taken_away_is_not_written_again() {
        let (root, folders, rows) = prepared(None, WriteMode::Create, &["text"]);
        assert!(resume(&folders, &rows)[0].is_ok());
        fs::remove_file(root.path().join("out")).unwrap();
        assert!(resume(&folders, &rows)[0].is_ok());
        assert!(!root.path().join("out").exists());
    }

    #[test]
    fn a_draft_that_was_taken_away_is_not_taken_for_written() {
        let (root, folders, rows) = prepared(None, WriteMode::Create, &["text"]);
        let drafts = fs::read_dir(root.path()).unwrap().next().unwrap().unwrap().path();
        fs::read_dir(&drafts).unwrap().for_each(|file| fs::remove_file(file.unwrap().path()).unwrap());
        assert_eq!(resume(&folders, &rows), [Err(Failure::DraftTaken)]);
        fs::remove_dir(drafts).unwrap();
        assert_eq!(resume(&folders, &rows), [Err(Failure::DraftTaken)]);
    }

    #[test]
    fn a_draft_that_the_first_release_left_is_renamed_once() {
        let (root, folders, mut rows) = prepared(None, WriteMode::Create, &["text"]);
        rows[0].mark = 0;
        fs::write(root.path().join(format!(".{}.1.1.tmp", rows[0].write.instance)), "drafted").unwrap();
        assert_eq!([resume(&folders, &rows), resume(&folders, &rows)], [[Ok(())], [Ok(())]]);
        assert_eq!(fs::read_to_string(root.path().join("out")).unwrap(), "drafted");
    }
}
