//! The kinds of things that clients can be told have changed.

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "camelCase")]
pub enum Change {
    Processes,
    Instances,
    Incidents,
    Unmatched,
    /// Also topics and subscriptions.
    Queues,
    Consumers,
    Nodes,
    Statistics,
}

impl Change {
    pub const ALL: [Self; 8] = [
        Self::Processes,
        Self::Instances,
        Self::Incidents,
        Self::Unmatched,
        Self::Queues,
        Self::Consumers,
        Self::Nodes,
        Self::Statistics,
    ];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ChangeSet(pub u8);

impl ChangeSet {
    pub const ALL: Self = Self(u8::MAX);

    pub fn of(change: Change) -> Self {
        Self(1 << change as u8)
    }

    pub fn insert(&mut self, change: Change) {
        self.0 |= Self::of(change).0;
    }

    pub fn contains(self, change: Change) -> bool {
        self.0 & Self::of(change).0 != 0
    }
}
