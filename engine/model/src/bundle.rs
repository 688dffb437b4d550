//! The files of one deployment, by path. No path leads outside it, and nothing is ever fetched.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bundle {
    files: BTreeMap<String, Bytes>,
}

#[derive(Debug, thiserror::Error)]
pub enum PathError {
    #[error("the path {0:?} leads outside the deployment; use a relative path without `..`")]
    Outside(String),
    #[error("the deployment has two different files named {0:?}; rename one")]
    Repeated(String),
}

impl Bundle {
    pub fn insert(&mut self, path: &str, content: impl Into<Bytes>) -> Result<(), PathError> {
        let normal = normalise(path).ok_or_else(|| PathError::Outside(path.to_owned()))?;
        let content = content.into();
        if self.files.get(&normal).is_some_and(|earlier| *earlier != content) {
            return Err(PathError::Repeated(normal));
        }
        self.files.insert(normal, content);
        Ok(())
    }

    pub fn get(&self, path: &str) -> Option<&Bytes> {
        self.files.get(path)
    }

    /// Every file with its path, in the order of the paths.
    pub fn files(&self) -> impl Iterator<Item = (&str, &Bytes)> {
        self.files.iter().map(|(path, content)| (path.as_str(), content))
    }

    /// The file that `location` names, read as a relative reference written in `from_file`.
    pub fn resolve(&self, from_file: &str, location: &str) -> Option<(&str, &Bytes)> {
        let folder = from_file.rfind('/').map_or("", |slash| &from_file[..=slash]);
        let decoded = percent_encoding::percent_decode_str(location).decode_utf8_lossy();
        [location, &decoded].into_iter().find_map(|spelling| {
            let (path, content) = self.files.get_key_value(&normalise(&format!("{folder}{spelling}"))?)?;
            Some((path.as_str(), content))
        })
    }
}

/// Forward slashes and no `.` or `..`; `None` if the path is absolute, empty or climbs out.
fn normalise(path: &str) -> Option<String> {
    if path.starts_with(['/', '\\']) || path.as_bytes().get(1) == Some(&b':') || path.contains('\0') {
        return None;
    }
    let mut kept = Vec::new();
    for segment in path.split(['/', '\\']) {
        match segment {
            "" | "." => {}
            ".." => {
                kept.pop()?;
            }
            name => kept.push(name),
        }
    }
    (!kept.is_empty()).then(|| kept.join("/"))
}

#[cfg(test)]
mod tests {
    use super::Bundle;

    #[test]
    fn references_are_relative_to_the_file_that_makes_them() {
        let mut bundle = Bundle::default();
        bundle.insert(r"wsdl\my orders.wsdl", "x").unwrap();
        assert_eq!(bundle.resolve("bpel/a.bpel", "../wsdl/my%20orders.wsdl").unwrap().0, "wsdl/my orders.wsdl");
        assert!(bundle.resolve("bpel/a.bpel", "../../wsdl/my orders.wsdl").is_none());
    }

    #[test]
    fn paths_that_leave_the_deployment_are_refused() {
        for path in ["../a.xml", "a/../../b.xml", "/etc/a.xml", r"C:\a.xml", ""] {
            assert!(Bundle::default().insert(path, "x").is_err(), "{path}");
        }
    }
}
