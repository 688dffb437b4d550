//! The file that `--config` names: what has too much structure for a flag.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// What the file's relative paths start from.
    #[serde(skip)]
    pub folder: PathBuf,
    #[serde(rename = "allow-hosts")]
    pub allow_hosts: Option<Vec<baton_runtime::HostPattern>>,
    pub endpoints: std::collections::BTreeMap<String, baton_runtime::EndpointConfig>,
    pub webhooks: std::collections::BTreeMap<String, baton_api::auth::Webhook>,
    pub bridges: baton_api::bridge::Definitions,
}

impl Config {
    pub fn read(path: Option<&Path>) -> anyhow::Result<Self> {
        let Some(path) = path else { return Ok(Self::default()) };
        let bytes = fs::read(path).with_context(|| format!("cannot read the configuration {}", path.display()))?;
        // A byte-order mark may choose UTF-16, which is how some Windows tools save text.
        let (text, _, garbled) = encoding_rs::UTF_8.decode(&bytes);
        anyhow::ensure!(!garbled, "expected UTF-8 text in {}, but found other bytes", path.display());
        // The error's own display quotes the line, and the line may hold a password.
        let config: Self = toml::from_str(&text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            anyhow!("{}:{}: {}", path.display(), before.matches('\n').count() + 1, without_value(error.message()))
        })?;
        Ok(Self { folder: path.parent().map(Path::to_owned).unwrap_or_default(), ..config })
    }
}

/// Serde quotes a value of the wrong type, which may be a password written in place.
fn without_value(message: &str) -> String {
    let message = message.replace("a nonzero usize", "a whole number above zero");
    match message.strip_prefix("invalid type: ").and_then(|rest| rest.rsplit_once(", expected ")) {
        Some((found, expected)) => {
            let kind = found.split(['"', '`']).next().unwrap_or_default().trim_end();
            format!("expected {expected}, found a value of the type {kind}")
        }
        None => message,
    }
}
