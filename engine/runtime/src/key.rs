//! The things that turns lock, each named by a hash, so that a key of any length or content costs the same.
//!
//! Keys are stored, so what goes into one must never change.

use baton_interpreter::SetKey;
use baton_model::Channel;
use sha2::{Digest, Sha256};
use uuid::Uuid;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KeyId(pub Uuid);

impl KeyId {
    /// One value of a correlation set. Versions of a process share their keys.
    pub fn correlation(process: &str, key: &SetKey) -> Self {
        Self::of(["correlation", process, &key.set].into_iter().chain(key.key.0.iter().map(String::as_str)))
    }

    /// Stands for every wait on a channel that no correlation constrains.
    pub fn listening(process: &str, channel: &Channel) -> Self {
        match channel {
            Channel::Operation(name) => Self::of(["listening", process, "operation", name]),
            Channel::Queue(name) => Self::of(["listening", process, "queue", name]),
            Channel::Topic(name) => Self::of(["listening", process, "topic", name]),
        }
    }

    /// Owned by the one instance that a queue, or a group in it, may have at a time.
    pub fn gate(process: &str, queue: &str, group: Option<&str>) -> Self {
        Self::of(["gate", process, queue].into_iter().chain(group))
    }

    /// Owned by the live run of a schedule that allows no overlap.
    pub fn schedule(name: &str) -> Self {
        Self::of(["schedule", name])
    }

    /// The same text sent to two places is two keys.
    pub fn idempotency<'a>(place: impl IntoIterator<Item = &'a str>, key: &'a str) -> Self {
        Self::of(["idempotency", key].into_iter().chain(place))
    }

    /// Held by a producer while it checks a depth limit: a queue's, or else the server's.
    pub fn depth(queue: Option<&str>) -> Self {
        Self::of(["depth"].into_iter().chain(queue))
    }

    /// Held by whoever takes from a queue in order, or at a limited rate.
    pub fn queue(name: &str) -> Self {
        Self::of(["queue", name])
    }

    /// Held by the one node that is doing a job.
    pub fn job(name: &str) -> Self {
        Self::of(["job", name])
    }

    pub fn group(name: &str) -> Self {
        Self::of(["group", name])
    }

    fn of<'a>(parts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut hash = Sha256::new();
        for part in parts {
            hash.update((part.len() as u64).to_be_bytes());
            hash.update(part);
        }
        let mut bytes = [0; 16];
        bytes.copy_from_slice(&hash.finalize()[..16]);
        Self(Uuid::from_bytes(bytes))
    }

    /// Two keys that share a number only wait for each other needlessly.
    pub fn lock_number(self) -> i64 {
        self.0.as_u64_pair().0 as i64
    }
}

/// Sorts the messages parked under one key by channel. Topics share a tag, as a message can match several patterns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ChannelTag(pub i64);

impl ChannelTag {
    pub const TOPICS: Self = Self(0);

    pub fn of(channel: &Channel) -> Self {
        match channel {
            Channel::Operation(name) => Self(KeyId::of(["operation", name]).lock_number()),
            Channel::Queue(name) => Self(KeyId::queue(name).lock_number()),
            Channel::Topic(_) => Self::TOPICS,
        }
    }
}

/// A key's part as the search index has it: itself if an index can take it, and otherwise its start and a hash.
pub fn search_text(value: &str) -> String {
    const LONGEST: usize = 200;
    if value.len() <= LONGEST && !value.contains('\0') {
        return value.to_owned();
    }
    let start = value[..value.floor_char_boundary(LONGEST)].replace('\0', " ");
    format!("{start}#{}", KeyId::of([value]).0.simple())
}

#[cfg(test)]
mod tests {
    use baton_model::process::Key;

    use super::*;

    fn key(parts: &[&str]) -> KeyId {
        let key = Key(parts.iter().map(|part| part.to_string()).collect());
        KeyId::correlation("order", &SetKey { set: "order".into(), key })
    }

    #[test]
    fn the_parts_of_a_key_do_not_run_together() {
        assert_ne!(key(&["ab", "c"]), key(&["a", "bc"]));
        assert_ne!(key(&["a"]), key(&["a", ""]));
    }

    #[test]
    fn any_value_can_be_searched_for() {
        let long = "é".repeat(50_000);
        assert!(search_text(&long).len() < 300);
        assert_ne!(search_text(&long), search_text(&format!("{long}x")));
        assert!(!search_text("a\0b").contains('\0'));
        assert_ne!(search_text("a\0b"), search_text("a b"));
    }
}
