//! Which database a command uses: one at a URL, or the embedded one in a folder.

use std::env;
use std::ffi::OsString;
use std::path::{self, PathBuf};

const DEFAULT_DATA_DIR: &str = "./baton-data";
/// The parameters of a URL that say where the database is and how it is reached, and that hold no secret.
const PUBLIC_PARAMETERS: [&str; 10] = [
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "target_session_attrs",
];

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

    /// The option and value that choose it from any folder, less any password.
    pub fn as_option(&self) -> (&'static str, String) {
        match self {
            Self::External(url) => ("--database-url", without_secrets(url.trim())),
            Self::Embedded(folder) => {
                ("--data-dir", path::absolute(folder).as_ref().unwrap_or(folder).display().to_string())
            }
        }
    }
}

/// For a URL with which a connection has been made. It may list several hosts, which a general parser refuses.
fn without_secrets(url: &str) -> String {
    let (place, query) = url.split_once('?').unwrap_or((url, ""));
    let (scheme, place) = place.split_once("://").unwrap_or_default();
    let (login, place) = place.rsplit_once('@').unwrap_or(("", place));
    let user = login.split(':').next().filter(|user| !user.is_empty()).map(|user| format!("{user}@"));
    let is_public = |pair: &&str| pair.split_once('=').is_some_and(|(name, _)| PUBLIC_PARAMETERS.contains(&name));
    let query = Vec::from_iter(query.split('&').filter(is_public)).join("&");
    format!("{scheme}://{}{place}{}{query}", user.unwrap_or_default(), if query.is_empty() { "" } else { "?" })
}

/// An empty variable counts as unset, since that is what container tools pass for one without a value.
pub fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}
