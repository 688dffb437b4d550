//! The data side of an activity, with its language hidden.
//!
//! Each compiler turns its expressions, copies and bindings into pure functions of the instance's variables. The
//! interpreter decides when they run and what becomes of their results, and knows neither jq nor XPath.

use std::{cell::Cell, sync::Arc};

use super::{LinkId, VariableId};
use crate::{Fault, InstanceId, MessageId, Timestamp, Value, effort, setting::SettingValues};

/// What a formula can read, as seen from its activity.
pub trait Env {
    /// `None` until it is set.
    fn variable(&self, id: VariableId) -> Option<Value>;
    /// The status of an incoming link, for a join condition.
    fn link(&self, id: LinkId) -> bool;
    fn now(&self) -> Timestamp;
    fn instance(&self) -> InstanceId;
    /// Of this execution of the activity. It stays the same through every retry.
    fn execution(&self) -> MessageId;
    /// Likewise, and nobody can work it out from the instance's id.
    fn secret_id(&self) -> MessageId;
    fn version(&self) -> u32;
    fn settings(&self) -> &SettingValues;
    /// Says that a formula has read this one of the [`Self::settings`].
    fn note_setting(&self, name: String);
    fn trial(&self) -> Option<&Trial> {
        None
    }
}

/// Makes a formula give up if it would be costly. It then fails, and is to be run again when there is time for it.
pub struct Trial {
    /// What a formula may cost, in the units of [`effort`].
    pub units: u64,
    pub has_given_up: Cell<bool>,
}

/// New values for variables, applied all together or not at all.
pub type Changes = Vec<(VariableId, Value)>;

type Function<I, O> = dyn Fn(&dyn Env, &I) -> Result<O, Fault> + Send + Sync;

/// Computes an `O` from the variables and an input `I`.
pub struct Formula<I, O> {
    text: Arc<str>,
    function: Box<Function<I, O>>,
}

/// A formula that needs only the variables.
pub type Expr<O> = Formula<(), O>;

impl<I, O> Formula<I, O> {
    /// `text` is the source that people are shown.
    pub fn with_input(text: &str, function: impl Fn(&dyn Env, &I) -> Result<O, Fault> + Send + Sync + 'static) -> Self {
        Self { text: text.into(), function: Box::new(function) }
    }

    pub fn apply(&self, env: &dyn Env, input: &I) -> Result<O, Fault> {
        let Some(trial) = env.trial() else { return (self.function)(env, input) };
        effort::within(trial.units, || (self.function)(env, input)).unwrap_or_else(|| {
            trial.has_given_up.set(true);
            Err(Fault::expression_failed("it has given way to other work"))
        })
    }

    pub fn text(&self) -> &str {
        &self.text
    }
}

impl<O> Expr<O> {
    pub fn new(text: &str, function: impl Fn(&dyn Env) -> Result<O, Fault> + Send + Sync + 'static) -> Self {
        Self::with_input(text, move |env, ()| function(env))
    }

    pub fn eval(&self, env: &dyn Env) -> Result<O, Fault> {
        self.apply(env, &())
    }
}
