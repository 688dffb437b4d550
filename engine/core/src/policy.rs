//! How a queue treats its messages.

use baton_model::Span;
use serde::{Deserialize, Serialize};

use crate::{ErrorKind, Result, etag::Etag, queue::QueueName};

const DEFAULT_MAX_DELIVERIES: u32 = 10;
/// In seconds, for a queue without delays of its own. Ten deliveries outlast an outage of four minutes.
const DEFAULT_DELAYS: [i64; 7] = [1, 2, 4, 8, 16, 32, 60];
const MAX_TIERS: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Policy {
    /// After this many, a message that is not acknowledged becomes a dead letter.
    pub max_deliveries: Option<u32>,
    /// The wait before the second delivery, the third, and so on. The last repeats.
    pub redelivery_delays: Vec<Span>,
    /// Producers are refused while this many messages are waiting or leased.
    pub max_depth: Option<u64>,
    pub order: Order,
    /// For messages that have none of their own.
    pub ttl: Option<Span>,
    /// Messages a second, for all consumers and processes together.
    pub rate: Option<f64>,
    /// How long consumed and expired messages stay in the journal. Without it there is no journal.
    pub journal: Option<Span>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Order {
    Concurrent,
    /// One message of each group in flight at a time.
    #[default]
    Grouped,
    /// One message in flight at a time.
    Serial,
}

impl Policy {
    pub fn etag(&self) -> Etag {
        Etag::of(self)
    }

    pub fn check(&self) -> Result<()> {
        let negative = |span: &Span| !span.is_positive() && *span != Span::ZERO;
        let rules = [
            (self.max_deliveries == Some(0), "maxDeliveries of at least 1"),
            (self.max_depth == Some(0), "maxDepth of at least 1"),
            (self.redelivery_delays.len() > MAX_TIERS, "at most 100 redeliveryDelays"),
            (self.redelivery_delays.iter().any(negative), "redeliveryDelays that are not negative"),
            (self.ttl.is_some_and(|ttl| !ttl.is_positive()), "a ttl above zero"),
            (self.journal.is_some_and(|kept| !kept.is_positive()), "a journal retention above zero"),
            (self.rate.is_some_and(|rate| !(1e-6..=1e6).contains(&rate)), "a rate from 0.000001 to 1000000 a second"),
        ];
        match rules.into_iter().find(|(broken, _)| *broken) {
            Some((_, expected)) => {
                Err(ErrorKind::Invalid.because(format!("expected {expected}; leave it out for none")))
            }
            None => Ok(()),
        }
    }

    /// The limit in force. A dead-letter queue has none unless it is given one.
    pub fn delivery_limit(&self, queue: &QueueName) -> Option<u32> {
        self.max_deliveries.or(match self.redelivery_delays.len() {
            0 if queue.holds_dead_letters() => None,
            0 => Some(DEFAULT_MAX_DELIVERIES),
            tiers => Some(tiers as u32 + 1),
        })
    }

    pub fn delay_after(&self, deliveries: u32) -> Span {
        let tier = |tiers: usize| (deliveries as usize).clamp(1, tiers) - 1;
        match self.redelivery_delays.len() {
            0 => Span::from_secs(DEFAULT_DELAYS[tier(DEFAULT_DELAYS.len())]),
            tiers => self.redelivery_delays[tier(tiers)],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_wait_doubles_up_to_a_minute() {
        let waits = [1, 2, 3, 6, 7, 1000].map(|deliveries| Policy::default().delay_after(deliveries));
        assert_eq!(waits, [1, 2, 4, 32, 60, 60].map(Span::from_secs));
    }
}
