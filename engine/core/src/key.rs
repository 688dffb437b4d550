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

    /// Stands for the messages under this key, on one channel, that have a selector's term. This key's lock guards it.
    pub fn lookup(self, channel: ChannelTag, term: &str) -> Self {
        let mut key = Uuid::encode_buffer();
        Self::of(["lookup", self.0.simple().encode_lower(&mut key), &channel.0.to_string(), term])
    }

    /// Owned by the one instance that a queue, or a group in it, may have at a time.
    pub fn exclusive_key(process: &str, queue: &str, group: Option<&str>) -> Self {
        Self::of(["gate", process, queue].into_iter().chain(group))
    }

    /// Owned by the live run of a schedule that allows no overlap.
    pub fn schedule(name: &str) -> Self {
        Self::of(["schedule", name])
    }

    /// The same text sent to two places, or with two tokens, is two keys.
    pub fn idempotency<'a>(place: impl IntoIterator<Item = &'a str>, key: &'a str) -> Self {
        Self::of(["idempotency", key].into_iter().chain(place))
    }

    /// Owned by the one connection that may have the id. A limited `token` has ids of its own.
    pub fn client(id: &str, token: Option<&str>) -> Self {
        Self::of(["client", id].into_iter().chain(token))
    }

    /// Of a producer that numbers its messages. Each `token` has producers of its own.
    pub fn producer(id: &str, token: Option<&str>) -> Self {
        Self::of(["producer", id].into_iter().chain(token))
    }

    /// Of a shared subscription that is not durable. A limited `token` has names of its own.
    pub fn shared_subscription(name: &str, client_id: Option<&str>, token: Option<&str>) -> Self {
        Self::of(["shared", name, client_id.unwrap_or_default()].into_iter().chain(token))
    }

    /// Held by whoever adds a consumer to a durable subscription, or deletes one that must have none.
    pub fn consumers(queue: &str) -> Self {
        Self::of(["consumers", queue])
    }

    /// Queues share the locks on their depths, so that one turn can have those of any number of subscriptions.
    pub const DEPTH_LOCKS: usize = 128;

    /// Held by a producer while it checks a depth limit: a queue's, or else the server's.
    pub fn depth(queue: Option<&str>) -> Self {
        let share = Self::of(["depth"].into_iter().chain(queue)).0.as_u128() % Self::DEPTH_LOCKS as u128;
        Self::of(["depth", &share.to_string()])
    }

    /// Held by whoever takes from a queue in order, or at a limited rate.
    pub fn queue(name: &str) -> Self {
        Self::of(["queue", name])
    }

    /// Held by the one node that is doing a job.
    pub fn job(name: &str) -> Self {
        Self::of(["job", name])
    }

    /// Stands for a process's internal messages: those to one operation, or else those from topics.
    pub fn internal(process: &str, operation: Option<&str>) -> Self {
        Self::of(["mail", process].into_iter().chain(operation))
    }

    pub fn selector(text: Option<&str>) -> Self {
        Self::of(["selector"].into_iter().chain(text))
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

/// What is left of a key's part without the differences that people overlook: case, spaces, punctuation, and zeros in
/// front of a number.
pub fn likeness(value: &str) -> String {
    const LONGEST: usize = 100;
    let (mut likeness, mut in_number) = (String::new(), false);
    for character in value.chars() {
        in_number = character.is_ascii_digit() && (in_number || character != '0');
        if character.is_alphanumeric() && (in_number || character != '0') {
            likeness.extend(character.to_lowercase());
        }
        if likeness.len() >= LONGEST {
            break;
        }
    }
    likeness
}

/// A key's part as the search index has it: its likeness, a space, and then what tells it from others like it.
pub fn search_text(value: &str) -> String {
    const HASH_DIGITS: usize = 12;
    match likeness(value) {
        likeness if likeness == value => format!("{likeness} "),
        likeness if value.len() < HASH_DIGITS && !value.contains('\0') => format!("{likeness} {value}"),
        likeness => format!("{likeness} {:0HASH_DIGITS$x}", KeyId::of([value]).0.as_u64_pair().0 >> 16),
    }
}

/// A message's id or correlation id as the search index has it, apart from all keys.
pub fn search_id(id: &str) -> String {
    const LONGEST: usize = 100;
    match id.len() <= LONGEST && !id.contains('\0') {
        true => ["#", id].concat(),
        false => format!("#{}", KeyId::of([id]).0),
    }
}

/// The range of the search index that has all values like this one.
pub fn search_range(value: &str) -> std::ops::Range<String> {
    let likeness = likeness(value);
    format!("{likeness} ")..format!("{likeness}!")
}

#[cfg(test)]
mod tests {
    use baton_model::process::Key;

    use super::*;

    fn key(parts: &[&str]) -> KeyId {
        let key = Key::new(parts.iter().map(|part| part.to_string()).collect());
        KeyId::correlation("order", &SetKey { set: "order".into(), key })
    }

    #[test]
    fn the_parts_of_a_key_do_not_run_together() {
        assert_ne!(key(&["ab", "c"]), key(&["a", "bc"]));
        assert_ne!(key(&["a"]), key(&["a", ""]));
    }

    #[test]
    fn values_that_look_alike_are_neighbours_in_the_search_index() {
        for alike in ["A-17", "a-17 ", "a17", "A_0017", "\u{a0}A 17          "] {
            assert!(search_range("A-17").contains(&search_text(alike)), "{alike}");
            assert_eq!(search_text(alike) == search_text("A-17"), alike == "A-17");
        }
        for other in ["A-170", "A-107", "A-1", "B-17"] {
            assert!(!search_range("A-17").contains(&search_text(other)), "{other}");
        }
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
