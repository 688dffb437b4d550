//! The names of things that exist at run time.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

macro_rules! uuid_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub Uuid);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = uuid::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }
    };
}

uuid_id! {
    /// Ordered by the time at which the instance started.
    InstanceId
}

uuid_id! {
    /// The same wherever the message goes: queue, inbox, history or dead-letter queue.
    MessageId
}

impl MessageId {
    /// The id of the `serial`th thing that an instance emits. Repeating a step yields the same ids.
    pub fn derived(instance: InstanceId, serial: u64) -> Self {
        use sha2::{Digest, Sha256};
        let digest = Sha256::new().chain_update(instance.0).chain_update(serial.to_be_bytes()).finalize();
        let mut bytes = [0; 16];
        bytes.copy_from_slice(&digest[..16]);
        Self(uuid::Builder::from_custom_bytes(bytes).into_uuid())
    }
}

/// One attempt of one execution of an `invoke`, within its instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CallId {
    pub serial: u64,
    /// From 1. It keeps counting when an operator retries.
    pub attempt: u32,
}
