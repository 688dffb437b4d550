//! The connectors that this binary has. Nothing else lists them.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use baton_connector::{Configuration, Connectors};
use baton_languages::connector::Syntax;

use crate::database::variable;

/// What the configuration says of those who call the server.
pub struct Inbound {
    pub webhooks: BTreeMap<String, baton_api::auth::Webhook>,
    pub soap_users: BTreeMap<String, baton_api::auth::SoapUser>,
    pub check_reply_url: baton_api::auth::CheckUrl,
}

type Install = fn(&mut Connectors, &mut Configuration, &Options) -> Result<(), String>;

/// What each adds to the language, and how it is added to a node.
const CONNECTORS: &[(Option<&dyn Syntax>, Install)] = &[
    (None, |all, config, options| baton_http::install(all, config, &options.allow_hosts)),
    (Some(&baton_file::FileSyntax), |all, config, options| {
        let folders = baton_file::install(all, &options.folders()?)?;
        baton_remote::install(all, config, folders, REMOTE_FOLDERS)
    }),
    (None, |all, _, _| baton_schedule::install(all)),
    (None, |all, config, _| baton_bridge::install(all, config)),
    #[cfg(feature = "sql")]
    (Some(&baton_sql::SqlSyntax), |all, config, _| baton_sql::install(all, config)),
    #[cfg(feature = "email")]
    (Some(&baton_email::EmailSyntax), |all, config, _| baton_email::install(all, config)),
    #[cfg(feature = "ldap")]
    (Some(&baton_ldap::LdapSyntax), |all, config, _| baton_ldap::install(all, config)),
    #[cfg(feature = "tcp")]
    (Some(&baton_tcp::TcpSyntax), |all, config, _| baton_tcp::install(all, config)),
];

/// The protocols by which a folder can be elsewhere.
const REMOTE_FOLDERS: &[baton_remote::Protocol] = &[
    #[cfg(feature = "sftp")]
    baton_sftp::servers,
    #[cfg(feature = "ftp")]
    baton_ftp::servers,
];

pub fn syntaxes() -> Vec<&'static dyn Syntax> {
    CONNECTORS.iter().filter_map(|(syntax, _)| *syntax).collect()
}

#[derive(clap::Args, Default)]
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
    /// Reads the file of `--config`.
    pub fn configure(&self, path: Option<&Path>) -> anyhow::Result<(Connectors, Inbound)> {
        let configure = || {
            let mut config = path.map(Configuration::read).transpose()?.unwrap_or_default();
            let mut all = Connectors { syntaxes: syntaxes(), ..Connectors::default() };
            CONNECTORS.iter().try_for_each(|(_, install)| install(&mut all, &mut config, self))?;
            let (webhooks, soap_users, callers) =
                (config.take("webhooks")?, config.take("soap-users")?, all.callers.clone());
            let check =
                move |url: &str, process: &str| callers.iter().try_for_each(|it| it.check_computed_url(url, process));
            config.finish().map(|()| (all, Inbound { webhooks, soap_users, check_reply_url: Arc::new(check) }))
        };
        configure().map_err(anyhow::Error::msg)
    }

    fn folders(&self) -> Result<Vec<String>, String> {
        let listed = variable("BATON_FILES").filter(|_| self.files.is_empty()).unwrap_or_default();
        let listed = listed.to_str().ok_or("BATON_FILES is not UTF-8")?.split(':').filter(|one| !one.is_empty());
        Ok(self.files.iter().cloned().chain(listed.map(String::from)).collect())
    }
}
