//! What operators ask of a running system: where instances stand, what went unmatched, and how much flows where.
//!
//! No answer reads more than a bounded part of a big table, and none costs a turn a statement. Exact counts ride in
//! the turn's counter deltas (`spot`). Statistics are gathered in memory (`observe`) and saved once a second
//! (`recorder`), so a crash may lose the last of them.

mod activities;
mod map;
mod news;
mod nodes;
mod observe;
mod recorder;
mod sample;
mod search;
mod series;
mod spot;
mod terms;
mod unmatched;
mod values;

use std::{sync::Arc, time::Duration};

pub use activities::{Activities, ActivityFigures, IncidentCause};
use baton_model::Timestamp;
pub use map::{Map, MapNode, MapRoute, Party};
pub(crate) use news::ChangeSet;
pub use news::{Change, ChangeFeed};
pub(crate) use nodes::now;
pub use nodes::{Consumer, ConsumerKey, Consuming, NodeInfo, Profile, Protocol};
pub(crate) use observe::{Observations, Step};
pub(crate) use recorder::save_samples;
pub(crate) use sample::Sample;
pub use sample::{Durations, Figure};
pub use search::InstanceFilter;
pub use series::{Overview, Point, Series};
pub use spot::Spot;
pub(crate) use spot::Stays;
use tokio::time::{MissedTickBehavior, interval};
pub(crate) use unmatched::not_held;
pub use unmatched::{Likeness, NearMiss, SoughtKey, Unmatched, UnmatchedFilter, UnmatchedId, UnmatchedState};

use crate::{node::Node, store::counters::Tally};

const PERIOD: Duration = Duration::from_secs(1);
/// In rounds of [`PERIOD`].
const FORGET_EVERY: u64 = 60;

/// What one node has seen and has yet to report.
#[derive(Default)]
pub(crate) struct Insight {
    pub news: news::News,
    recorder: recorder::Recorder,
    presence: nodes::Presence,
}

impl Insight {
    /// After a commit.
    pub fn record(&self, mut observed: Observations, tally: &Tally, now: Timestamp) {
        observed.count_messages(tally);
        self.news.tell(observed.changes);
        self.recorder.add(observed, now);
    }
}

/// Reports once a second. While nothing happens, it hardly touches the database.
pub(crate) async fn report(node: Arc<Node>) {
    let mut rounds = interval(PERIOD);
    rounds.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (health, mut forgotten) = (node.health("statistics", ""), Ok(()));
    for round in 0_u64.. {
        rounds.tick().await;
        let reported = async {
            node.check_database()?;
            let saved = nodes::save_profile(&node).await.and(save_samples(&node).await);
            if round.is_multiple_of(FORGET_EVERY) || forgotten.is_err() {
                forgotten = recorder::forget_old(&node).await;
            }
            saved.and(forgotten.clone())
        };
        health.note(reported.await);
        news::pass_on(&node);
    }
}
