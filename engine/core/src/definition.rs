//! What is stored beside the files of a process: its inbounds, its retirements and the settings that it reads.

use baton_interpreter::history::Attribution;
use baton_model::{Channel, Process, Timestamp, Value, process::Selection, selector::Selector};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, etag::Etag};

/// The messages that one inbound may take. It is stored, so that they are known even if the version does not compile.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredInbound {
    pub channels: Vec<Channel>,
    /// If it is fixed.
    selector: Option<String>,
}

impl StoredInbound {
    pub fn all_of(process: &Process) -> Vec<Self> {
        let inputs = process.inbounds.iter().map(|inbound| Self {
            channels: inbound.channels.clone(),
            selector: if let Some(Selection::Fixed(text)) = &inbound.selector { Some(text.clone()) } else { None },
        });
        inputs.collect()
    }

    /// For a version whose inputs were never stored. A queue keeps its messages by itself, and a topic does not.
    pub fn every_topic() -> Vec<Self> {
        vec![Self { channels: vec![Channel::Topic(">".into())], selector: None }]
    }

    pub fn parse_selector(&self) -> Result<Option<Selector>> {
        self.selector.as_deref().map(Selector::reparse).transpose().map_err(|error| Error::corrupt("selector", error))
    }
}

#[derive(Clone, Debug)]
pub struct Retirement {
    pub version: u32,
    pub at: Timestamp,
    pub by: Attribution,
}

#[derive(Clone, Debug)]
pub struct Setting {
    pub name: String,
    pub value: Value,
    pub updated_at: Timestamp,
    pub by: Attribution,
}

impl Setting {
    pub fn etag(&self) -> Etag {
        Etag::of_value(&self.name, &self.value)
    }
}
