//! The results of calls, on their way into the instance.
//!
//! A result takes its place among the timers by when it arrived. So it is kept while an earlier timer has yet to fire,
//! because the instance is not running or because that timer waits for older messages.

use baton_model::{CallId, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Outcome, State, activity::invoke, exchange, frame::FrameId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ArrivedResult {
    pub call: CallId,
    pub outcome: Outcome,
    pub arrived_at: Timestamp,
    /// A connector brought it. Otherwise it came as a message.
    pub from_outbox: bool,
}

impl ArrivedResult {
    /// Whether it only tells of the called instance's incident.
    fn is_interim(&self) -> bool {
        matches!(&self.outcome, Outcome::Answered(response) if exchange::is_incident(response))
    }
}

impl State {
    /// False if it can change nothing. One result is kept for each attempt, however often a worker answers.
    pub fn keep_result(&mut self, result: ArrivedResult) -> bool {
        self.results.retain(|kept| kept.call != result.call || !kept.is_interim());
        let is_wanted = self.awaits(result.call) && self.results.iter().all(|kept| kept.call != result.call);
        if is_wanted {
            let place = self.results.partition_point(|kept| kept.arrived_at <= result.arrived_at);
            self.results.insert(place, result);
        }
        is_wanted
    }

    /// Takes out the oldest that is kept, unless a timer was due before it arrived.
    pub fn next_result(&mut self) -> Option<ArrivedResult> {
        let due = self.tree.next_timer().map_or(Timestamp::MAX, |timer| timer.due);
        self.results.pop_front_if(|first| first.arrived_at <= due)
    }

    /// Whether it has an incident at a call whose answer is kept.
    pub fn has_answer_to_incident(&self) -> bool {
        let stopped_at = self.failure.as_ref().and_then(|failure| failure.frame);
        self.results.iter().any(|kept| {
            let id = FrameId(kept.call.serial);
            stopped_at == Some(id)
                && !kept.is_interim()
                && self.awaits(kept.call)
                && invoke::counts(&self.tree[id], kept.call, &kept.outcome)
        })
    }
}
