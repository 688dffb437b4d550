//! The chunks and positions that a turn reads. Most turns need neither, so they are read only once a decision has
//! found itself lacking them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use baton_interpreter::{PileId, Position, State};
use baton_model::InstanceId;

use crate::{Error, Result, key::KeyId, store, work::Work};

#[derive(Clone, Default)]
pub struct Wanted {
    /// A decision that lacks one of these is void.
    pub piles: BTreeSet<(InstanceId, PileId)>,
    /// A decision assumes that these keys have none.
    pub positions: BTreeSet<KeyId>,
}

#[derive(Default)]
pub struct Known {
    pub piles: BTreeMap<(InstanceId, PileId), Vec<Vec<u8>>>,
    pub positions: HashMap<KeyId, Option<Position>>,
}

impl Known {
    pub async fn read_piles(&mut self, work: &mut Work<'_>, wanted: &Wanted) -> Result<()> {
        let piles = Vec::from_iter(wanted.piles.iter().copied());
        self.piles.extend(piles.iter().map(|pile| (*pile, Vec::new())));
        for (index, chunk) in store::patterns::chunks(&mut work.db, &piles).await? {
            self.piles.entry(piles[index]).or_default().push(chunk);
        }
        Ok(())
    }

    /// Says whether there were any. The turn must have locked the keys and their owners, which alone change them.
    pub async fn read_positions(&mut self, work: &mut Work<'_>, wanted: &Wanted) -> Result<bool> {
        let keys = Vec::from_iter(wanted.positions.iter().copied());
        let found = store::patterns::positions(&mut work.db, &keys, work.view.now).await?;
        let found_any = !found.is_empty();
        self.positions.extend(keys.into_iter().map(|key| (key, None)));
        self.positions.extend(found.into_iter().map(|(key, position)| (key, Some(position))));
        Ok(found_any)
    }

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
