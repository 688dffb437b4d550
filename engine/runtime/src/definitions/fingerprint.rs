//! What tells one deployment of a process from another: the content of its files, and where each is as seen from the
//! process's own. The folder that they all came in does not count, and nor does the name of that one file. A
//! library's file is in the same place from wherever it is seen.

use std::collections::BTreeMap;

use baton_model::{bundle::Bundle, location::library_of};
use sha2::{Digest, Sha256};

/// Of the process in the file `own`.
pub fn of_sources(own: &str, sources: &Bundle) -> Vec<u8> {
    of_digests(own, sources.files().map(|(path, content)| (path, Sha256::digest(content))))
}

/// The same, from each file's path and SHA-256 digest.
pub fn of_digests<'a>(own: &str, files: impl Iterator<Item = (&'a str, impl AsRef<[u8]>)>) -> Vec<u8> {
    let placed = BTreeMap::from_iter(files.map(|(path, digest)| (relative(own, path), digest)));
    let add = |hash: Sha256, (path, digest)| hash.chain_update(path).chain_update([0]).chain_update(digest);
    placed.into_iter().fold(Sha256::new(), add).finalize().to_vec()
}

/// The way from one file to another, which is empty if they are the same.
fn relative(from: &str, to: &str) -> String {
    if library_of(to).is_some() {
        return to.to_owned();
    }
    let shared = from.split('/').zip(to.split('/')).take_while(|(one, other)| one == other).count();
    let up = from.split('/').skip(shared + 1).map(|_| "..");
    Vec::from_iter(up.chain(to.split('/').skip(shared))).join("/")
}
