//! The chunks and positions that a turn reads. Most turns need neither, so they are read only once a decision has
//! found itself lacking them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use baton_core::{Error, Result, key::KeyId};
use baton_interpreter::{PileId, Position, State};
use baton_model::InstanceId;

#[derive(Clone, Default)]
pub struct WantedPatterns {
    /// A decision that lacks one of these is void.
    pub piles: BTreeSet<(InstanceId, PileId)>,
    /// A decision assumes that these keys have none.
    pub positions: BTreeSet<KeyId>,
}

#[derive(Default)]
pub struct KnownPatterns {
    pub piles: BTreeMap<(InstanceId, PileId), Vec<Vec<u8>>>,
    pub positions: HashMap<KeyId, Option<Position>>,
}

impl KnownPatterns {
    pub fn position(&self, key: KeyId, wanted: &mut BTreeSet<KeyId>) -> Option<Position> {
        let known = self.positions.get(&key);
        wanted.extend(known.is_none().then_some(key));
        known?.clone()
    }

    /// Gives the state the piles of its instance that have been read.
    pub fn unseal(&self, id: InstanceId, state: &mut State) -> Result<()> {
        for ((_, pile), chunks) in self.piles.range((id, PileId(0))..=(id, PileId(u64::MAX))) {
            state.unseal(*pile, chunks).map_err(|error| Error::corrupt("chunk", error))?;
        }
        Ok(())
    }

    pub fn has_read(&self, pile: &(InstanceId, PileId)) -> bool {
        self.piles.contains_key(pile)
    }
}
