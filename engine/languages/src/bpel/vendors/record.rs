//! What a deployment has decided about a process file, kept as a file beside it among the stored sources.

use baton_model::bundle::Bundle;

use super::{Vendor, named};
use crate::bpel::dialect::{Dialect, Standard};

pub struct Record {
    pub vendor: Vendor,
    /// The name under which it is deployed, if that is not its own.
    pub name: Option<String>,
}

fn path(process_file: &str) -> String {
    format!("{process_file}.baton-dialect")
}

impl Record {
    /// A file without a record is standard. The error is a dialect that only a later release knows.
    pub fn read(sources: &Bundle, process_file: &str) -> Result<Self, String> {
        let Some(content) = sources.get(&path(process_file)) else { return Ok(Self { vendor: &Standard, name: None }) };
        let text = String::from_utf8_lossy(content);
        let field = |key| text.lines().find_map(|line| line.strip_prefix(key));
        let dialect = field("dialect=").unwrap_or_default();
        let vendor = named(dialect).ok_or_else(|| format!("this release has no dialect `{dialect}`; upgrade Baton"))?;
        Ok(Self { vendor, name: field("name=").map(str::to_owned) })
    }

    /// Its path and its text, unless there is nothing to record.
    pub fn file(&self, process_file: &str) -> Option<(String, String)> {
        let name = self.name.as_ref().map(|name| format!("name={name}\n")).unwrap_or_default();
        let is_needed = self.vendor.name() != Standard.name() || self.name.is_some();
        is_needed.then(|| (path(process_file), format!("dialect={}\n{name}", self.vendor.name())))
    }
}
