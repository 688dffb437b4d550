//! The chunks and positions that a turn reads. Most turns need neither, so they are read only once a decision has
//! found itself lacking them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use baton_core::{Error, KeyId, Result};
use baton_interpreter::{BufferId, Position, State};
use baton_model::InstanceId;

#[derive(Clone, Default)]
pub struct WantedPatterns {
    /// A decision that lacks one of these is void.
    pub buffers: BTreeSet<(InstanceId, BufferId)>,
    /// A decision assumes that these keys have none.
    pub positions: BTreeSet<KeyId>,
}

#[derive(Default)]
pub struct KnownPatterns {
    pub buffers: BTreeMap<(InstanceId, BufferId), Vec<Vec<u8>>>,
    pub positions: HashMap<KeyId, Option<Position>>,
}

impl KnownPatterns {
    pub(crate) fn position(&self, key: KeyId, wanted: &mut BTreeSet<KeyId>) -> Option<Position> {
        let known = self.positions.get(&key);
        wanted.extend(known.is_none().then_some(key));
        known?.clone()
    }

    /// Gives the state the buffers of its instance that have been read.
    pub(crate) fn restore(&self, id: InstanceId, state: &mut State) -> Result<()> {
        for ((_, buffer), chunks) in self.buffers.range((id, BufferId(0))..=(id, BufferId(u64::MAX))) {
            state.restore(*buffer, chunks).map_err(|error| Error::corrupt("chunk", error))?;
        }
        Ok(())
    }

    pub(crate) fn has_read(&self, buffer: &(InstanceId, BufferId)) -> bool {
        self.buffers.contains_key(buffer)
    }
}
