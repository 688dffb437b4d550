//! One version of a process, compiled from its stored files.
//!
//! A version that does not compile, or compiles to another shape than its instances were stored with, is *unusable*.
//! An empty process stands in for it, so that it can be listed and its instances ended, and its work waits (`waiting`).

use std::sync::Arc;

use baton_model::{
    Channel, Message, Process, Timestamp,
    bundle::Bundle,
    deployment::{self, Definition},
    diagnostic::{Position, Severity},
    process::{Activity, Builder, InboundId, Language, Scope, Selection},
    selector::Selector,
};
use serde::{Deserialize, Serialize};

use crate::{
    Error, ErrorKind, Result,
    store::{self, Connection, catalog::VersionRow},
};

pub struct Version {
    pub process: Process,
    pub number: u32,
    pub deployed_at: Timestamp,
    pub sources: Bundle,
    pub(crate) fingerprint: Vec<u8>,
    /// Why `process` is only a stand-in, if it is.
    pub(crate) unusable: Option<String>,
    /// By inbound.
    pub(crate) inputs: Vec<Input>,
    /// By inbound: the selector, where it is fixed.
    selectors: Vec<Option<Selector>>,
}

/// The messages that one inbound may take. It is stored, so that they are known even if the version does not compile.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Input {
    pub channels: Vec<Channel>,
    /// If it is fixed.
    selector: Option<String>,
}

impl Input {
    pub fn all_of(process: &Process) -> Vec<Self> {
        let inputs = process.inbounds.iter().map(|inbound| Self {
            channels: inbound.channels.clone(),
            selector: if let Some(Selection::Fixed(text)) = &inbound.selector { Some(text.clone()) } else { None },
        });
        inputs.collect()
    }

    /// For a version whose inputs were never stored. A queue keeps its messages by itself, and a topic does not.
    fn every_topic() -> Vec<Self> {
        vec![Self { channels: vec![Channel::Topic(">".into())], selector: None }]
    }

    fn parse_selector(&self) -> Result<Option<Selector>> {
        self.selector.as_deref().map(Selector::reparse).transpose().map_err(|error| Error::corrupt("selector", error))
    }
}

impl std::fmt::Debug for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "version {} of {}", self.number, self.process.name)
    }
}

impl Version {
    /// It fails only if the database does.
    pub(crate) async fn load(db: &mut Connection, row: &VersionRow) -> Result<Arc<Self>> {
        let sources = match store::catalog::sources(db, row).await {
            Err(error) if error.kind == ErrorKind::Internal => Err(error),
            read => Ok(read?),
        };
        let compiled = sources.clone().and_then(|sources| crate::compute(|| Self::compile(row, sources)));
        Ok(Arc::new(compiled.unwrap_or_else(|cause| Self::stand_in(row, sources.unwrap_or_default(), &cause))))
    }

    fn compile(row: &VersionRow, sources: Bundle) -> Result<Self> {
        let process = deployment::recompile(&sources, &row.process).map_err(|found| {
            let first = found.iter().find(|one| one.severity == Severity::Error);
            let first = first.map(|one| format!("{}:{}: {}", one.file, one.line, one.message)).unwrap_or_default();
            ErrorKind::Internal.because(format!("it does not compile: {first}"))
        })?;
        if row.shape.as_ref().is_some_and(|stored| *stored != process.shape_digest()) {
            let cause = "it compiles to another shape than its instances were stored with";
            return Err(ErrorKind::Internal.because(cause));
        }
        Self::new(Definition { process, sources }, row.version, row.deployed_at.into(), row.fingerprint.clone())
    }

    pub(crate) fn new(
        definition: Definition,
        number: u32,
        deployed_at: Timestamp,
        fingerprint: Vec<u8>,
    ) -> Result<Self> {
        let Definition { process, sources } = definition;
        let inputs = Input::all_of(&process);
        let selectors = inputs.iter().map(Input::parse_selector).collect::<Result<_>>()?;
        Ok(Self { process, number, deployed_at, sources, fingerprint, unusable: None, inputs, selectors })
    }

    fn stand_in(row: &VersionRow, sources: Bundle, cause: &Error) -> Self {
        let paths = || sources.files().map(|(path, _)| path);
        let mut builder = match paths().find(|path| path.ends_with(".bpel")) {
            Some(file) => Builder::new(&row.process, Language::Bpel, file),
            None => Builder::new(&row.process, Language::Compact, paths().next().unwrap_or_default()),
        };
        let root = builder.reserve(None, "process", Some(&row.process), Position::START);
        let body = builder.reserve(Some(root), "", None, Position::START);
        builder.fill(root, Activity::Scope(Box::new(Scope::around(body))));
        let inputs = row.inputs().unwrap_or_else(Input::every_topic);
        Self {
            process: builder.finish(),
            number: row.version,
            deployed_at: row.deployed_at.into(),
            sources,
            fingerprint: row.fingerprint.clone(),
            unusable: Some(format!("version {} of {} cannot run, since {cause}", row.version, row.process)),
            selectors: inputs.iter().map(|input| input.parse_selector().unwrap_or_default()).collect(),
            inputs,
        }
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
