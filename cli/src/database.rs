//! Which database a command uses: one at a URL, or the embedded one in a folder.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

const DEFAULT_DATA_DIR: &str = "./baton-data";

#[derive(Debug, PartialEq)]
pub enum Database {
    External(String),
    Embedded(PathBuf),
}

impl Database {
    /// A flag beats a variable, and Baton's own variables beat `DATABASE_URL`, which may be set for another program.
    pub fn choose(flag: Option<String>, folder: Option<PathBuf>, variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let url = |name| variable(name).map(|url| Database::External(url.to_string_lossy().into_owned()));
        (flag.map(Database::External))
            .or_else(|| folder.map(Database::Embedded))
            .or_else(|| url("BATON_DATABASE_URL"))
            .or_else(|| variable("BATON_DATA_DIR").map(|folder| Database::Embedded(folder.into())))
            .or_else(|| url("DATABASE_URL"))
            .unwrap_or_else(|| Database::Embedded(DEFAULT_DATA_DIR.into()))
    }
}

/// An empty variable counts as unset, since that is what container tools pass for one without a value.
pub fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}
