//! A generated process, with what its generator knows of it.
//!
//! The process reports on itself with *marks*: activities named `kind.subject` that write a *token*. A token says which
//! run of the activity this is, with one `/part` for each loop, round and event around it. So the checks need nothing of
//! the interpreter's frames.

use std::collections::{BTreeMap, BTreeSet};

use baton_model::{Process, bundle::Bundle};

use crate::syntax::Language;

#[derive(Clone, Default)]
pub struct Script {
    pub language: Language,
    pub source: String,
    pub operations: BTreeMap<String, Operation>,
    pub scopes: BTreeMap<String, ScopeFacts>,
    /// The groups in which a `compensateScope` may choose the order.
    pub targeted: BTreeSet<String>,
    pub has_links: bool,
    /// Every activity has a name, so a migration need not guess.
    pub is_named: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Operation {
    pub role: Role,
    pub replies: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// The instance cannot end without it.
    Awaited,
    /// It may come any number of times.
    Optional,
    Sequenced,
}

#[derive(Clone)]
pub struct ScopeFacts {
    pub group: Group,
    /// Scopes of one block run in sequence.
    pub block: u32,
    pub can_be_undone: bool,
    pub is_isolated: bool,
}

/// What compensates a scope along with its peers: the nearest scope, handler or round around it.
#[derive(Clone, Default, PartialEq)]
pub struct Group {
    pub name: String,
    /// How many parts of a token name the group's run.
    pub level: usize,
}

pub const ROOT: &str = "process";

impl Group {
    pub fn run_of<'t>(&self, token: &'t str) -> &'t str {
        token.match_indices('/').nth(self.level).map_or(token, |(end, _)| &token[..end])
    }
}

impl Script {
    pub fn compile(&self) -> Process {
        let mut bundle = Bundle::default();
        bundle.insert("process.xml", self.source.clone()).unwrap();
        if self.language == Language::Bpel {
            bundle.insert("ports.wsdl", self.wsdl()).unwrap();
        }
        let deployment =
            baton_languages::compile(&bundle, &[]).unwrap_or_else(|errors| panic!("not valid: {errors:#?}"));
        deployment.processes.into_iter().next().unwrap().process
    }

    fn wsdl(&self) -> String {
        let operations = self.operations.iter().map(|(name, operation)| {
            let output = if operation.replies { r#"<output message="s:M"/>"# } else { "" };
            format!(r#"<operation name="{name}"><input message="s:M"/>{output}</operation>"#)
        });
        include_str!("ports.wsdl").replace("<!-- operations -->", &operations.collect::<String>())
    }
}
