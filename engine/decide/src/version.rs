//! One version of a process, compiled from its stored files.
//!
//! A version that does not compile, or compiles to another shape than its instances were stored with, is *unusable*.
//! An empty process stands in for it, so that it can be listed and its instances ended, and its work waits.

use std::sync::OnceLock;

use baton_core::{Fingerprint, Result, StoredInbound};
use baton_model::{
    Message, Process, Timestamp, bundle::Bundle, deployment::Definition, process::InboundId, selector::Selector,
};

use crate::likeness;

pub struct Version {
    pub process: Process,
    pub number: u32,
    pub deployed_at: Timestamp,
    pub sources: Bundle,
    pub fingerprint: Vec<u8>,
    /// Why `process` is only a stand-in, if it is.
    pub unusable: Option<String>,
    /// By inbound.
    pub inputs: Vec<StoredInbound>,
    /// By inbound: the selector, where it is fixed.
    pub selectors: Vec<Option<Selector>>,
    /// Worked out when it is first compared with another.
    pub likeness: OnceLock<Option<Fingerprint>>,
}

impl std::fmt::Debug for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "version {} of {}", self.number, self.process.name)
    }
}

impl Version {
    pub fn new(definition: Definition, number: u32, deployed_at: Timestamp, fingerprint: Vec<u8>) -> Result<Self> {
        let Definition { process, sources } = definition;
        let inputs = StoredInbound::all_of(&process);
        let selectors = inputs.iter().map(StoredInbound::parse_selector).collect::<Result<_>>()?;
        let likeness = OnceLock::new();
        Ok(Self { process, number, deployed_at, sources, fingerprint, unusable: None, inputs, selectors, likeness })
    }

    /// Whether a message has the same keys and the same takers in both.
    pub(crate) fn routes_like(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || self.likeness().is_some_and(|own| other.likeness() == Some(own))
    }

    fn likeness(&self) -> Option<Fingerprint> {
        let work_out = || likeness::of(&self.process, &self.sources).filter(|_| self.unusable.is_none());
        *self.likeness.get_or_init(work_out)
    }

    /// Whether it has the operation, and never replies to it.
    pub(crate) fn is_one_way(&self, operation: &str) -> bool {
        self.process.operations.iter().any(|one| &*one.name == operation && !one.request_reply)
    }

    /// False if the inbound has a fixed selector that the message fails.
    pub(crate) fn selects(&self, inbound: InboundId, message: &Message) -> bool {
        self.selectors[inbound.0 as usize].as_ref().is_none_or(|selector| selector.matches(message))
    }
}
