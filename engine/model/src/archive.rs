//! Reads a zip into a bundle. However a system packed the same files, the bundle is the same.
//!
//! Nothing is written to disk, and no more than the limit is ever unpacked, whatever sizes the archive declares.

use std::io::{Cursor, Read};

use zip::ZipArchive;

use crate::bundle::{Bundle, PathError};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Of all files together, unpacked.
    pub bytes: u64,
    pub files: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { bytes: 64 << 20, files: 2000 }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error("the zip cannot be read: {0}; pack the files again")]
    Malformed(#[from] zip::result::ZipError),
    #[error("{file:?} in the zip cannot be read: {cause}; pack it again, with deflate or no compression")]
    Unreadable { file: String, cause: String },
    #[error("{0:?} in the zip is encrypted; pack it without a password")]
    Encrypted(String),
    #[error("{0:?} in the zip is a symbolic link; pack the file itself")]
    Link(String),
    #[error("with {file:?}, the zip unpacks to more than the limit of {limit} bytes; deploy fewer files at once")]
    TooLarge { file: String, limit: u64 },
    #[error("the zip has more than the limit of {0} files; deploy fewer at once")]
    TooManyFiles(usize),
    #[error("the zip has two entries of one name; pack the files again")]
    RepeatedName,
    #[error(transparent)]
    Path(#[from] PathError),
}

/// Whether the bytes start as a zip does.
pub fn is_zip(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"PK\x05\x06")
}

/// Whether a path is something that a file manager leaves beside the user's files.
pub fn is_litter(path: &str) -> bool {
    let litter = |name: &str| name.starts_with("._") || matches!(name, "__MACOSX" | ".DS_Store" | "Thumbs.db");
    path.split(['/', '\\']).any(litter)
}

/// Without the folders that every file is in.
pub fn unzip(bytes: &[u8], limits: Limits) -> Result<Bundle, ArchiveError> {
    Ok(without_top_folders(&unzip_whole(bytes, limits)?)?)
}

/// With the paths as they were packed.
pub fn unzip_whole(bytes: &[u8], limits: Limits) -> Result<Bundle, ArchiveError> {
    let mut archive = ZipArchive::new(Cursor::new(bytes))?;
    if archive.has_duplicate_names() {
        return Err(ArchiveError::RepeatedName);
    }
    let mut bundle = Bundle::default();
    let mut room = limits.bytes;
    for (index, file) in wanted_entries(&mut archive, limits)? {
        let mut content = Vec::new();
        let entry = archive.by_index(index).map_err(std::io::Error::other);
        if let Err(error) = entry.and_then(|entry| entry.take(room.saturating_add(1)).read_to_end(&mut content)) {
            return Err(ArchiveError::Unreadable { file, cause: error.to_string() });
        }
        let Some(left) = room.checked_sub(content.len() as u64) else {
            return Err(ArchiveError::TooLarge { file, limit: limits.bytes });
        };
        room = left;
        bundle.insert(&file, content)?;
    }
    Ok(bundle)
}

/// The index and name of each file. All that the directory alone shows to be wrong is refused before any unpacking.
fn wanted_entries(
    archive: &mut ZipArchive<Cursor<&[u8]>>,
    limits: Limits,
) -> Result<Vec<(usize, String)>, ArchiveError> {
    let (mut wanted, mut declared) = (Vec::new(), 0u64);
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index)?;
        let file = entry.name()?.into_owned();
        if file.ends_with(['/', '\\']) || is_litter(&file) {
            continue;
        }
        Bundle::default().insert(&file, "")?;
        declared = declared.saturating_add(entry.size());
        if entry.encrypted() {
            return Err(ArchiveError::Encrypted(file));
        } else if entry.is_symlink() {
            return Err(ArchiveError::Link(file));
        } else if declared > limits.bytes {
            return Err(ArchiveError::TooLarge { file, limit: limits.bytes });
        } else if wanted.len() == limits.files {
            return Err(ArchiveError::TooManyFiles(limits.files));
        }
        wanted.push((index, file));
    }
    Ok(wanted)
}

/// Drops the folders that every file is in.
fn without_top_folders(bundle: &Bundle) -> Result<Bundle, PathError> {
    // The paths are sorted, so what the first and last share, all share.
    let mut paths = bundle.files().map(|(path, _)| path);
    let first = paths.next().unwrap_or_default();
    let last = paths.last().unwrap_or(first);
    let mut folders = first.match_indices('/').map(|(slash, _)| &first[..=slash]);
    let shared = folders.rfind(|folder| last.starts_with(folder)).unwrap_or_default();
    let mut lifted = Bundle::default();
    for (path, content) in bundle.files() {
        lifted.insert(path.strip_prefix(shared).unwrap_or(path), content.clone())?;
    }
    Ok(lifted)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use zip::{ZipWriter, write::SimpleFileOptions};

    use super::*;

    fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
        let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
        for (name, content) in files {
            writer.start_file(*name, SimpleFileOptions::default()).unwrap();
            writer.write_all(content).unwrap();
        }
        writer.finish().unwrap().into_inner()
    }

    fn refusal(bytes: &[u8]) -> String {
        unzip(bytes, Limits { bytes: 1000, files: 2 }).unwrap_err().to_string()
    }

    /// Overwrites a field of the only entry, at its offsets in the local and the central header.
    fn patch(bytes: &mut [u8], local: usize, central: usize, field: &[u8]) {
        let directory = bytes.windows(4).position(|window| window == b"PK\x01\x02").unwrap();
        for at in [local, directory + central] {
            bytes[at..at + field.len()].copy_from_slice(field);
        }
    }

    #[test]
    fn the_way_a_zip_was_packed_makes_no_difference() {
        let clean = unzip(&zip(&[("a.xml", b"a"), ("xsd/b.xsd", b"b")]), Limits::default()).unwrap();
        assert_eq!(clean.files().map(|(path, _)| path).collect::<Vec<_>>(), ["a.xml", "xsd/b.xsd"]);
        let windows = zip(&[(r"My orders\", b""), (r"My orders\xsd\b.xsd", b"b"), (r"My orders\a.xml", b"a")]);
        let mac = zip(&[
            ("./top/a.xml", b"a"),
            ("top/xsd/b.xsd", b"b"),
            ("top/._a.xml", b"\0"),
            (".DS_Store", b"\0"),
            ("__MACOSX/top/a.xml", b"\0"),
        ]);
        for packed in [windows, mac] {
            assert!(is_zip(&packed));
            assert_eq!(unzip(&packed, Limits::default()).unwrap(), clean);
        }
    }

    #[test]
    fn an_entry_that_leaves_the_deployment_or_is_encrypted_is_named() {
        assert!(refusal(&zip(&[("../a.xml", b"a")])).contains("\"../a.xml\" leads outside"));
        let mut encrypted = zip(&[("a.xml", b"a")]);
        patch(&mut encrypted, 6, 8, &[1]);
        assert!(refusal(&encrypted).contains("\"a.xml\" in the zip is encrypted"));
    }

    #[test]
    fn the_limits_hold_whatever_size_is_declared() {
        assert!(refusal(&zip(&[("a", b""), ("b", b""), ("c", b"")])).contains("limit of 2 files"));
        let mut bomb = zip(&[("bomb.xml", &[0; 100_000])]);
        assert!(refusal(&bomb).contains("\"bomb.xml\", the zip unpacks to more than the limit of 1000 bytes"));
        patch(&mut bomb, 22, 24, &10u32.to_le_bytes());
        assert!(refusal(&bomb).contains("bomb.xml"));
    }

    #[test]
    fn a_truncated_zip_is_refused() {
        let whole = zip(&[("a.xml", b"a")]);
        assert!(refusal(&whole[..whole.len() / 2]).contains("cannot be read"));
    }
}
