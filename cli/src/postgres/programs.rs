//! Finds PostgreSQL's programs. A folder counts only if it has both `initdb` and `postgres`, so the two always match.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::Error;

const OLDEST_MAJOR: u32 = 14;
/// Names the one folder to use, which turns the search off.
const FOLDER_VARIABLE: &str = "BATON_POSTGRES_BIN";

/// Where packages put one folder per version: the parent, and how those folders' names begin.
const VERSIONED: [(&str, &str); 6] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
    ("/home/linuxbrew/.linuxbrew/opt", "postgresql"),
    ("/Applications/Postgres.app/Contents/Versions", ""),
];

/// The folder of the programs to use: of the version that created `cluster` if it exists, else the first found.
pub fn find(cluster: &Path, created_by: Option<u32>) -> Result<PathBuf, Error> {
    let (folders, searched) = match env::var_os(FOLDER_VARIABLE).filter(|folder| !folder.is_empty()) {
        Some(folder) => (vec![PathBuf::from(&folder)], format!("{} ({FOLDER_VARIABLE})", folder.display())),
        None => (usual_folders(), "PATH, `pg_config --bindir` or the folders that packages use".to_owned()),
    };
    let mut others = Vec::new();
    // Absolute, because the programs are started in another working directory.
    for folder in folders.iter().filter_map(|folder| std::path::absolute(folder).ok()) {
        let Some(major) = major_version(&folder) else { continue };
        if created_by.map_or(major >= OLDEST_MAJOR, |needed| major == needed) {
            return Ok(folder);
        }
        others.push(major.to_string());
    }
    let install = install_command(&fs::read_to_string("/etc/os-release").unwrap_or_default(), created_by);
    others.sort();
    others.dedup();
    let found = if others.is_empty() { "none".to_owned() } else { others.join(", ") };
    Err(match created_by {
        Some(needed) => Error::VersionMissing { cluster: cluster.to_owned(), needed, found, install },
        None => Error::NotInstalled { oldest: OLDEST_MAJOR, searched, install },
    })
}

fn usual_folders() -> Vec<PathBuf> {
    let mut folders: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    folders.extend(output_of(Path::new("pg_config"), "--bindir").map(|folder| folder.trim().into()));
    for (parent, prefix) in VERSIONED {
        let entries = fs::read_dir(parent).into_iter().flatten().flatten();
        let mut versions: Vec<PathBuf> = entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
            .map(|entry| entry.path().join("bin"))
            .collect();
        // Every supported version has two digits, so this is newest first.
        versions.sort_by(|a, b| b.cmp(a));
        folders.extend(versions);
    }
    folders.extend(["/usr/bin", "/usr/local/pgsql/bin"].map(PathBuf::from));
    folders
}

fn major_version(folder: &Path) -> Option<u32> {
    if !folder.join("initdb").is_file() {
        return None;
    }
    parse_major(&output_of(&folder.join("postgres"), "--version")?)
}

fn parse_major(version_line: &str) -> Option<u32> {
    let (_, version) = version_line.split_once(") ")?;
    version.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

fn output_of(program: &Path, flag: &str) -> Option<String> {
    let output = Command::new(program).arg(flag).stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

fn install_command(os_release: &str, major: Option<u32>) -> String {
    let family: Vec<&str> = (os_release.lines())
        .filter_map(|line| line.strip_prefix("ID=").or_else(|| line.strip_prefix("ID_LIKE=")))
        .flat_map(|names| names.trim_matches('"').split(' '))
        .collect();
    let is = |name| family.contains(&name);
    let version = |separator| major.map(|major| format!("{separator}{major}")).unwrap_or_default();
    if is("debian") {
        format!("sudo apt-get install postgresql{}", version("-"))
    } else if is("fedora") || is("rhel") {
        format!("sudo dnf install postgresql{}-server", version(""))
    } else if is("suse") {
        format!("sudo zypper install postgresql{}-server", version(""))
    } else if is("alpine") {
        format!("sudo apk add postgresql{}", version(""))
    } else if is("arch") {
        "sudo pacman -S postgresql".to_owned()
    } else {
        format!("brew install postgresql@{}", major.unwrap_or(17))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_major_version_is_read_from_releases_and_previews() {
        assert_eq!(parse_major("postgres (PostgreSQL) 15.18 (Debian 15.18-0+deb12u1)\n"), Some(15));
        assert_eq!(parse_major("postgres (PostgreSQL) 18beta1\n"), Some(18));
        assert_eq!(parse_major("something else"), None);
    }

    #[test]
    fn the_install_command_fits_the_platform_and_the_version() {
        assert_eq!(install_command("ID=ubuntu\nID_LIKE=debian\n", None), "sudo apt-get install postgresql");
        assert_eq!(install_command("ID=debian\n", Some(16)), "sudo apt-get install postgresql-16");
        let rocky = "ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"\n";
        assert_eq!(install_command(rocky, None), "sudo dnf install postgresql-server");
        assert_eq!(install_command("", Some(16)), "brew install postgresql@16");
    }
}
