//! A vendor's XPath functions at run time, in expressions and in stylesheets.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use baton_model::{Fault, InstanceId, MessageId, StandardFault, process::Env};
use baton_xml::{
    QName,
    xpath::{Call, Value as Outcome},
};
use chrono::{DateTime, Utc};
use sha2::{Digest, Sha256};

use super::{Draft, fail};

pub type Function = Arc<dyn Fn(&Invocation<'_>) -> Result<Outcome, Fault> + Send + Sync>;

/// One call of a function.
pub struct Invocation<'a> {
    pub arguments: &'a [Outcome],
    /// Absent in a stylesheet, which sees no variables.
    pub draft: Option<&'a Draft<'a>>,
    /// Absent in the query of an alias.
    pub execution: Option<&'a Execution>,
}

impl Invocation<'_> {
    /// An argument as a string, which is empty if the argument is left out.
    pub fn text(&self, index: usize) -> String {
        self.arguments.get(index).map(|argument| argument.string().into_owned()).unwrap_or_default()
    }

    pub fn execution(&self) -> Result<&Execution, Fault> {
        self.execution.map_or_else(|| fail(StandardFault::SubLanguageExecutionFault, "no instance is running"), Ok)
    }
}

/// What a function can know of the activity that calls it.
pub struct Execution {
    pub now: DateTime<Utc>,
    pub instance: InstanceId,
    id: MessageId,
    draws: AtomicU32,
}

impl Execution {
    pub(super) fn new(env: &dyn Env) -> Self {
        Self { now: env.now().into(), instance: env.instance(), id: env.execution(), draws: AtomicU32::new(0) }
    }

    /// Bits that differ at each call, and are the same when the activity is tried again.
    pub fn unique(&self) -> u128 {
        let digest = Sha256::digest(format!("{} {}", self.id.0, self.draws.fetch_add(1, Relaxed)));
        digest.iter().take(16).fold(0, |bits, byte| bits << 8 | u128::from(*byte))
    }
}

/// The calls in one expression or stylesheet. Each is bound by itself, since a literal argument may name a file.
#[derive(Default)]
pub struct Functions(Vec<(QName, Vec<Option<String>>, Function)>);

impl Functions {
    pub fn add(&mut self, call: &Call<'_>, function: Function) {
        let literals = Vec::from_iter(call.arguments.iter().map(|literal| literal.map(str::to_owned)));
        if self.0.iter().all(|(name, known, _)| (name, known) != (call.name, &literals)) {
            self.0.push((call.name.clone(), literals, function));
        }
    }

    /// That of the call whose literals say the most about these arguments.
    pub fn find(&self, name: &QName, arguments: &[Outcome]) -> Option<&Function> {
        let agrees = |(literal, argument): (&Option<String>, &Outcome)| {
            literal.as_ref().is_none_or(|literal| matches!(argument, Outcome::String(text) if text == literal))
        };
        let fitting = self.0.iter().filter(|(known, literals, _)| {
            known == name && literals.len() == arguments.len() && literals.iter().zip(arguments).all(agrees)
        });
        fitting.max_by_key(|(_, literals, _)| literals.iter().flatten().count()).map(|(.., function)| function)
    }
}
