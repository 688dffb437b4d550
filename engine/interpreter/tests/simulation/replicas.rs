//! One instance, run twice: once in memory, and once as a server keeps it.
//!
//! Between any two events the second is spilled, stored and loaded, and now and then migrated to the version that it
//! already runs. None of that may change anything that can be seen from outside.

use std::collections::{BTreeMap, HashMap};

use baton_interpreter::{
    BufferId, Context, Delivery, Effects, Event, Limits, Position, Rejection, SetKey, State, apply, history::Entry,
    migration::migrate, start,
};
use baton_model::{InstanceId, Process, Timestamp};
use uuid::Uuid;

pub struct Surroundings<'p> {
    pub process: &'p Process,
    pub now: Timestamp,
    pub limits: Limits,
    pub positions: HashMap<SetKey, Position>,
}

impl Surroundings<'_> {
    fn with<T>(&self, process: &Process, act: impl FnOnce(&mut Context) -> T) -> T {
        let (instance, now, limits) = (InstanceId(Uuid::from_u128(1)), self.now, self.limits);
        let position = &mut |key: &SetKey| self.positions.get(key).cloned();
        act(&mut Context {
            process,
            instance,
            version: 1,
            now,
            limits,
            settings: &Default::default(),
            key_owner: &mut |_| None,
            position,
        })
    }

    fn apply(&self, state: &mut State, event: &Event) -> Result<Effects, Rejection> {
        let mut effects = Effects::default();
        let result = self.with(self.process, |context| apply(state, event.clone(), context, &mut effects));
        assert!(result.is_ok() || effects == Effects::default(), "a refused event had effects: {effects:?}");
        result.map(|()| effects)
    }
}

pub struct Replicas {
    pub kept: State,
    /// Most runs do without, as it takes most of the time.
    stored: Option<State>,
    chunks: BTreeMap<BufferId, Vec<Vec<u8>>>,
}

impl Replicas {
    pub fn start(world: &Surroundings, delivery: Delivery, is_stored: bool) -> (Self, Effects) {
        let mut effects = Effects::default();
        let kept = world.with(world.process, |context| start(delivery, context, &mut effects));
        (Self { stored: is_stored.then(|| kept.clone()), kept, chunks: BTreeMap::new() }, effects)
    }

    pub fn apply(&mut self, world: &Surroundings, event: &Event) -> Result<Effects, Rejection> {
        let Some(stored) = self.stored.take() else { return world.apply(&mut self.kept, event) };
        let before = self.kept.clone();
        let result = world.apply(&mut self.kept, event);
        assert!(result.is_ok() || before.encode() == self.kept.encode(), "a refused event changed the state");
        let (stored, again) = self.reload_and_apply(stored, world, event);
        assert!(result == again, "storing or migrating changed the effects:\n{result:?}\n{again:?}");
        let outside = |state: &State| {
            let process = world.process;
            (state.describe(process), state.channels(process), state.keys(process), state.wake_at(), state.is_busy())
        };
        let (kept, stored) = (outside(&self.kept), outside(self.stored.insert(stored)));
        assert!(kept == stored, "storing or migrating changed the instance:\n{kept:?}\n{stored:?}");
        result
    }

    fn reload_and_apply(
        &mut self,
        mut state: State,
        world: &Surroundings,
        event: &Event,
    ) -> (State, Result<Effects, Rejection>) {
        for chunk in state.spill() {
            let chunks = self.chunks.entry(chunk.buffer).or_default();
            chunks.truncate(chunk.number as usize);
            chunks.push(chunk.blob);
        }
        let encoded = state.encode();
        let large = encoded.large.iter().map(|value| (*value.digest(), value.clone())).collect();
        let mut needed: Vec<BufferId> = Vec::new();
        loop {
            state = State::decode(&encoded.blob, &large).unwrap();
            needed.iter().for_each(|buffer| state.restore(*buffer, &self.chunks[buffer]).unwrap());
            let result = world.apply(&mut state, event);
            let Some(buffer) = result.iter().find_map(|effects| effects.unread.first()) else { return (state, result) };
            assert!(!needed.contains(buffer), "the stored results of {buffer:?} do not fit");
            needed.push(*buffer);
        }
    }

    pub fn migrate_in_place(&mut self, world: &Surroundings) {
        let Some(stored) = &mut self.stored else { return };
        let (plan, moved) = world.with(world.process, |context| migrate(stored, world.process, &[], context));
        let moved = moved.unwrap_or_else(|| panic!("an identical version is refused: {:?}", plan.obstacles));
        assert!(moved.history.is_empty(), "an identical version changes something: {:?}", plan.notes);
        *stored = moved.state;
    }

    /// Nothing if there is an obstacle.
    pub fn migrate(&mut self, world: &Surroundings, target: &Process) -> Option<Vec<Entry>> {
        let moved = |state: &State| world.with(target, |context| migrate(state, world.process, &[], context));
        let kept = moved(&self.kept).1?;
        self.stored = self.stored.take().map(|stored| moved(&stored).1.expect("storing made an obstacle").state);
        self.kept = kept.state;
        Some(kept.history)
    }
}
