//! Moves an instance to another version of its process.
//!
//! 1. Pair the activities of the two versions (`matching`), and through them all else that has an id (`names`).
//! 2. Rebuild the state in the target's terms (`frames`). Frames keep their ids, and so calls and messages theirs.
//! 3. Begin what the target adds to activities that are running (`additions`).
//! 4. Check that the instance can go on from there (`reachability`), and repeats and misses nothing (`order`).
//!
//! The state that is given never changes, so a dry run is a migration whose result is thrown away.

mod additions;
mod frames;
mod matching;
mod names;
mod order;
mod reachability;
mod shape;

use std::collections::BTreeSet;

use baton_model::{Process, process::NodeId};
use serde::{Deserialize, Serialize};

use crate::{Context, Effects, State, history::Entry, machine::Machine};
use names::Names;

/// What a migration does, or why it cannot be done.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// The activities that are running or can be compensated.
    pub activities: BTreeSet<Move>,
    /// What changes for the instance, besides its version.
    pub notes: BTreeSet<String>,
    /// With any of these, nothing is done.
    pub obstacles: BTreeSet<String>,
}

/// An activity and its counterpart, each by its id and label.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Move {
    pub from: (NodeId, String),
    pub to: (NodeId, String),
    pub matched_by: MatchedBy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum MatchedBy {
    Mapping,
    Name,
    Structure,
}

pub struct Migrated {
    pub state: State,
    /// In the target's ids.
    pub history: Vec<Entry>,
}

/// Takes a live instance of `from` to the process in `context`. `mapping` pairs activities by their labels.
pub fn migrate(
    state: &State,
    from: &Process,
    mapping: &[(String, String)],
    context: &mut Context,
) -> (Plan, Option<Migrated>) {
    let mut plan = Plan::default();
    if from.behaviours.variables != context.process.behaviours.variables {
        plan.obstruct("the two versions are written in different languages".into());
        return (plan, None);
    }
    let names = Names::new(from, context.process, mapping, &mut plan);
    let Some(mut moved) = frames::rebuild(state, &names, &mut plan) else { return (plan, None) };
    let mut effects = Effects::default();
    additions::begin(&mut Machine::new(&mut moved, context, &mut effects), state, &names, &mut plan);
    reachability::check(state, &moved, &names, &mut plan);
    order::check(state, &names, &mut plan);
    let migrated = plan.obstacles.is_empty().then_some(Migrated { state: moved, history: effects.history });
    (plan, migrated)
}

impl Plan {
    fn note(&mut self, text: String) {
        self.notes.insert(text);
    }

    fn obstruct(&mut self, text: String) {
        self.obstacles.insert(text);
    }
}
