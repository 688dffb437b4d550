//! What a process needs around it, and a configuration that would provide it.

use std::collections::BTreeSet;

use baton_model::{
    Channel, Destination, Process,
    connector::EndpointName,
    process::{Callee, Recipient},
};

use crate::table::escape_controls;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Endpoint(&'static str, String),
    Folder(String),
    Queue(String),
    Topic(String),
}

impl Need {
    pub fn text(&self) -> String {
        match self {
            Self::Endpoint(kind, name) => format!("the {kind} endpoint {name}"),
            Self::Folder(path) => format!("the folder {path}"),
            Self::Queue(name) => format!("the queue {name}"),
            Self::Topic(name) => format!("the topic {name}"),
        }
    }
}

pub fn of(process: &Process) -> impl Iterator<Item = Need> {
    let endpoints = process.callees.iter().filter_map(|(callee, _)| match callee {
        Callee::Endpoint(EndpointName { kind, name }) => Some(Need::Endpoint(kind, name.to_string())),
        Callee::Process { .. } => None,
    });
    let read = process.connector_sources.iter().filter(|it| it.endpoint.is_none()).map(|source| &source.address);
    let written = process.connector_calls.iter().filter_map(|(_, call)| Some(&call.address.as_ref()?.0));
    let channels = process.inbounds.iter().flat_map(|inbound| &inbound.channels).filter_map(|channel| match channel {
        Channel::Queue(name) if process.connector_sources.iter().all(|source| source.queue != *name) => {
            Some(Need::Queue(name.to_string()))
        }
        Channel::Topic(name) => Some(Need::Topic(name.to_string())),
        _ => None,
    });
    let destinations = process.recipients.iter().filter_map(|recipient| match recipient {
        Recipient::Destination(Destination::Queue(name)) => Some(Need::Queue(name.to_string())),
        Recipient::Destination(Destination::Topic(name)) => Some(Need::Topic(name.to_string())),
        _ => None,
    });
    endpoints.chain(read.chain(written).cloned().map(Need::Folder)).chain(channels).chain(destinations)
}

/// The text of a file for `--config`, with the flags for the folders in a comment.
pub fn configuration(needs: &BTreeSet<Need>) -> String {
    let flags = needs.iter().filter_map(|need| match need {
        Need::Folder(path) if path.starts_with('/') => Some(path.clone()),
        Need::Folder(path) => Some(match path.split('/').next().unwrap_or_default() {
            "" | "." => "PATH".to_owned(),
            top => format!("{top}=PATH"),
        }),
        _ => None,
    });
    let mut text = String::from("# Fill in what is in capitals, and give this file to `baton serve --config`.\n");
    for flag in BTreeSet::from_iter(flags) {
        text.push_str(&format!("# Also give it: --files '{}'\n", escape_controls(&flag).replace('\'', r"'\''")));
    }
    if needs.iter().any(|need| matches!(need, Need::Queue(_) | Need::Topic(_))) {
        text.push_str("# Queues and topics need no settings. Connect their clients to Baton, or add a bridge.\n");
    }
    for need in needs {
        let Need::Endpoint(kind, name) = need else { continue };
        let url = match *kind {
            "sql" => "postgresql://HOST/DATABASE",
            "folder" => "ftps://HOST/",
            "http" => "https://HOST/PATH",
            _ => "SCHEME://HOST",
        };
        let secret = name.to_uppercase().replace(['-', '.'], "_");
        text.push_str(&format!(
            "\n[endpoints.\"{name}\"]\nurl = \"{url}\"\nbasic = {{ user = \"USER\", password = {{ env = \"{secret}_PASSWORD\" }} }}\n"
        ));
    }
    text
}
