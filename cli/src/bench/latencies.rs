//! A histogram of latencies, so that memory does not grow with the length of a run.
//!
//! Each is rounded up to ten significant bits of microseconds, so a percentile is at most 0.2% too high, never too low.

use std::collections::BTreeMap;
use std::time::Duration;

const SIGNIFICANT_BITS: u32 = 10;

#[derive(Default)]
pub struct Latencies {
    counts: BTreeMap<u64, u64>,
}

impl Latencies {
    pub fn record(&mut self, latency: Duration) {
        let micros = u64::try_from(latency.as_micros()).unwrap_or(u64::MAX);
        let dropped_bits = (u64::BITS - micros.leading_zeros()).saturating_sub(SIGNIFICANT_BITS);
        *self.counts.entry(micros | ((1 << dropped_bits) - 1)).or_default() += 1;
    }

    pub fn merge(&mut self, other: &Self) {
        for (micros, count) in &other.counts {
            *self.counts.entry(*micros).or_default() += count;
        }
    }

    pub fn count(&self) -> u64 {
        self.counts.values().sum()
    }

    /// The least latency, in milliseconds, that `per_mille` of those recorded do not exceed.
    pub fn percentile_ms(&self, per_mille: u64) -> f64 {
        let rank = (self.count() * per_mille).div_ceil(1000);
        let mut seen = 0;
        let found = self.counts.iter().find(|(_, count)| {
            seen += **count;
            seen >= rank
        });
        found.map_or(0.0, |(micros, _)| *micros as f64 / 1000.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_of_merged_histograms_are_close_and_never_too_low() {
        let mut halves = [Latencies::default(), Latencies::default()];
        for millis in 1..=1000 {
            halves[millis % 2].record(Duration::from_millis(millis as u64));
        }
        let [mut all, other] = halves;
        all.merge(&other);
        assert_eq!(all.count(), 1000);
        for per_mille in [1, 500, 990, 1000] {
            let exact = per_mille as f64;
            assert!((exact..=exact * 1.002).contains(&all.percentile_ms(per_mille)), "{per_mille}");
        }
    }
}
