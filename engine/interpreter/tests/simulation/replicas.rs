//! One instance, run twice: once in memory, and once as a server keeps it.
//!
//! Between any two events the second is spilled, stored and loaded, and now and then migrated to the version that it
//! already runs. None of that may change anything that can be seen from outside. It is often stored in segments, as if
//! it were wide, and then read over the tree that some earlier event has left.

use std::collections::{BTreeMap, HashMap};

use baton_interpreter::{
    BufferId, Context, Delivery, Effects, Event, Limits, Listeners, OpenTree, OwnedKeys, Position, Rejection, SetKey,
    State, apply, history::Entry, migration::migrate, start,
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
            conceal: &|id| id,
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

fn follow(listeners: &mut Listeners, state: &mut State, process: &Process) {
    listeners.follow(state, process);
    let followed = listeners.channels().flat_map(|channel| listeners.selectors(channel).map(move |it| (channel, it)));
    let all = state.listeners(process);
    assert!(followed.eq(all.iter().map(|it| (&it.channel, &it.selector))), "a change of listeners was not noted");
}

pub struct Replicas {
    pub kept: State,
    /// Most runs do without, as it takes most of the time.
    stored: Option<State>,
    chunks: BTreeMap<BufferId, Vec<Vec<u8>>>,
    earlier: Option<(OpenTree, OwnedKeys, Listeners)>,
    rng: fastrand::Rng,
}

impl Replicas {
    pub fn start(world: &Surroundings, delivery: Delivery, seed: u64) -> (Self, Effects) {
        let mut effects = Effects::default();
        let kept = world.with(world.process, |context| start(delivery, context, &mut effects));
        let (stored, rng) = (seed.is_multiple_of(4).then(|| kept.clone()), fastrand::Rng::with_seed(seed));
        (Self { stored, kept, chunks: BTreeMap::new(), earlier: None, rng }, effects)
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
            let waits = (state.channels(process), state.waiting_at(process), state.listeners(process), state.wake_at());
            (state.describe(process), waits, state.keys(process), state.is_busy())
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
        let encoded = match self.rng.u32(..10) {
            0 => state.encode(),
            wide => state.encode_in_segments(if wide < 5 { 0 } else { 8 + 8 * (wide as usize / 8) }),
        };
        let large = encoded.large.iter().map(|value| (*value.digest(), value.clone())).collect();
        let mut needed: Vec<BufferId> = Vec::new();
        loop {
            let (process, mut listeners) = (world.process, Listeners::default());
            state = match self.earlier.take() {
                Some((tree, mut owned, followed)) => {
                    let (state, mut effects) = State::decode_over(tree, &encoded.blob, &large, &[], process).unwrap();
                    owned.follow(&state, process, &mut effects);
                    assert!(owned.iter().eq(&state.keys(process)), "reading over a tree has lost track of a key");
                    listeners = followed;
                    state
                }
                None => State::decode(&encoded.blob, &large).unwrap(),
            };
            follow(&mut listeners, &mut state, process);
            needed.iter().for_each(|buffer| state.restore(*buffer, &self.chunks[buffer]).unwrap());
            let before = state.clone();
            let result = world.apply(&mut state, event);
            // As if the event had been another node's, or else this one's.
            let mut left = if self.rng.bool() { before } else { state.clone() };
            follow(&mut listeners, &mut left, process);
            let owned = OwnedKeys::of(&left, process);
            self.earlier = left.into_open_tree().map(|tree| (tree, owned, listeners));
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
        (self.kept, self.earlier) = (kept.state, None);
        Some(kept.history)
    }
}
