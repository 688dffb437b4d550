//! The connectors that this binary has. Nothing else lists them.

use anyhow::Context;
use baton_connector::{Configuration, Connectors};

use crate::database::variable;

#[derive(clap::Args)]
#[group(id = "connectors")]
pub struct Options {
    /// Folder in which processes may read and write files; repeatable [env: BATON_FILES, separated by colons]
    #[arg(long, value_name = "[NAME=]PATH")]
    files: Vec<String>,

    /// Hosts that a URL from a message may name [default: none]
    #[arg(long, env = "BATON_ALLOW_HOSTS", value_name = "HOST[:PORT],...", value_delimiter = ',')]
    allow_hosts: Vec<baton_http::HostPattern>,
}

impl Options {
    pub fn install(&self, config: &mut Configuration) -> anyhow::Result<Connectors> {
        let (mut all, folders) = (Connectors::default(), self.folders()?);
        let installed = [
            baton_http::install(&mut all, config, &self.allow_hosts),
            baton_file::install(&mut all, &folders),
            baton_schedule::install(&mut all),
            baton_bridge::install(&mut all, config),
        ];
        installed.into_iter().collect::<Result<(), _>>().map(|()| all).map_err(anyhow::Error::msg)
    }

    fn folders(&self) -> anyhow::Result<Vec<String>> {
        let listed = variable("BATON_FILES").filter(|_| self.files.is_empty()).unwrap_or_default();
        let listed = listed.to_str().context("BATON_FILES is not UTF-8")?.split(':').filter(|one| !one.is_empty());
        Ok(self.files.iter().cloned().chain(listed.map(String::from)).collect())
    }
}
