//! What a dialect is given to complete the settings of a process from files of the vendor's.

use baton_model::{bundle::Bundle, diagnostic::Diagnostics, wsdl::Definitions};

use super::Settings;
use crate::bpel::document::ProcessDocument;

pub struct Configuring<'a> {
    pub source: &'a ProcessDocument,
    pub definitions: &'a Definitions,
    pub settings: &'a mut Settings,
    pub bundle: &'a Bundle,
    pub diagnostics: &'a mut Diagnostics,
}

impl<'a> Configuring<'a> {
    /// The file is then among the sources of the process.
    pub fn read(&mut self, path: &str) -> Option<&'a [u8]> {
        let (path, content) = self.bundle.resolve("", path)?;
        self.settings.read.insert(path.into());
        Some(content)
    }
}
