//! The `*.endpoint` files beside `deploy.xml`: Java properties, named `[alias.service[.port].ode.]property`.

use std::collections::BTreeMap;

use baton_model::Span;

use super::found::Found;
use crate::bpel::{
    descriptor::{Configuring, Setting},
    dialect::folder,
};

/// Properties of the transport that the partner cannot tell from others, or that the exchange's timeout covers.
const COSMETIC: [&str; 4] = ["http.request.", "http.protocol.", "http.connection.", "http.socket."];

#[derive(Default)]
pub struct Properties(BTreeMap<String, String>);

impl Properties {
    /// A later file overrides an earlier one.
    pub fn beside(descriptor: &str, process: &mut Configuring<'_>) -> Self {
        let files = process.bundle.files_of(None).map(|(file, _)| file);
        let mut properties = BTreeMap::new();
        for file in files.filter(|file| file.ends_with(".endpoint") && folder(file) == folder(descriptor)) {
            let text = String::from_utf8_lossy(process.read(file).unwrap_or_default()).replace("\r\n", "\n");
            let text = text.trim_start_matches('\u{FEFF}').replace("\\\n", "");
            let lines = text.lines().map(str::trim).filter(|line| !line.starts_with(['#', '!']));
            let pairs = lines.filter_map(|line| line.split_once(['=', ':']));
            properties.extend(pairs.map(|(name, value)| (name.trim().to_owned(), value.trim().replace('\\', ""))));
        }
        Self(properties)
    }

    /// A placeholder that the files do not define, such as one of the old server's environment, stays.
    fn filled(&self, value: &str) -> String {
        let mut pieces = value.split("${");
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, |text, piece| {
            match piece.split_once('}').and_then(|(name, rest)| Some((self.0.get(name)?, rest))) {
                Some((value, rest)) => text + value + rest,
                None => text + "${" + piece,
            }
        })
    }

    /// Those of the port override those of its service, which override the general ones.
    pub fn read(&self, setting: &Setting, found: &mut Found) {
        let Some((service, port)) = &setting.port else { return };
        let aliases = self.0.iter().filter(|(_, namespace)| **namespace == *service.namespace);
        let aliases = Vec::from_iter(aliases.filter_map(|(name, _)| name.strip_prefix("alias.")));
        let of_service = aliases.iter().map(|alias| format!("{alias}.{}.ode.", service.local));
        let of_port =
            aliases.iter().filter_map(|alias| Some(format!("{alias}.{}.{}.ode.", service.local, port.as_ref()?)));
        let mut chosen = BTreeMap::new();
        for prefix in [String::new()].into_iter().chain(of_service).chain(of_port) {
            chosen.extend(self.0.iter().filter_map(|(name, value)| Some((name.strip_prefix(&prefix)?, value))));
        }
        for (name, value) in chosen {
            take(name, self.filled(value), setting.role == "partnerRole", found);
        }
    }
}

fn take(name: &str, value: String, is_outbound: bool, found: &mut Found) {
    match name {
        _ if name.starts_with("security.") => found.unapplied.push(format!("the policy `{value}`")),
        _ if !is_outbound || COSMETIC.iter().any(|start| name.starts_with(start)) => {}
        "address" => found.address = Some(value),
        "mex.timeout" if let Ok(millis @ 1..) = value.parse() => found.timeout = Some(Span::from_millis(millis)),
        "ws-addressing.headers" | "ws-adddressing.headers" => found.addressing = Some(value == "true"),
        _ if let Some(header) = name.strip_prefix("http.default-headers.").filter(|_| !value.contains("${")) => {
            found.headers.push((header.to_owned(), value));
        }
        _ if ["http.", "jms.", "mex."].iter().any(|start| name.starts_with(start)) => {
            found.unapplied.push(format!("the property `{name}`"));
        }
        // An alias, a placeholder, or a property of another service.
        _ => {}
    }
}
