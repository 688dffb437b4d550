//! Reads through the queues that keep an alarm waiting, in a bounded share of the time, and keeps each one's [`Survey`].

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use baton_core::{KeyId, QueueName, Result, locked};
use baton_decide::{Survey, SurveyBuilder, View};
use baton_model::Channel;
use baton_store::{self as store, Connection};

use crate::node::compute;

const PAGE: usize = 512;
/// The next reading of a queue waits this many times as long as the last took, and at least [`LEAST_REST`].
const REST_FACTOR: u32 = 4;
const LEAST_REST: Duration = Duration::from_millis(500);
/// How long after its rest a survey is kept if nobody asks for another.
const KEPT: Duration = Duration::from_secs(30);

/// One node's latest survey of each queue that has kept an alarm waiting.
#[derive(Default)]
pub struct Surveys(Mutex<HashMap<Arc<str>, Entry>>);

struct Entry {
    latest: Option<Arc<Survey>>,
    is_wanted: bool,
    rests_until: Instant,
}

impl Surveys {
    pub fn latest(&self, queue: &str) -> Option<Arc<Survey>> {
        locked(&self.0).get(queue)?.latest.clone()
    }

    pub fn request(&self, queue: Arc<str>) {
        let fresh = || Entry { latest: None, is_wanted: true, rests_until: Instant::now() };
        locked(&self.0).entry(queue).or_insert_with(fresh).is_wanted = true;
    }

    /// The queue to read now. Or else how soon to ask again, unless nothing is left to read or forget.
    pub fn next(&self) -> Result<Arc<str>, Option<Duration>> {
        let (mut entries, now) = (locked(&self.0), Instant::now());
        entries.retain(|_, entry| entry.is_wanted || now < entry.rests_until + KEPT);
        let due = entries.iter().filter(|(_, entry)| entry.is_wanted && entry.rests_until <= now);
        let next = due.min_by_key(|(_, entry)| entry.rests_until).map(|(queue, _)| queue.clone());
        next.ok_or((!entries.is_empty()).then_some(LEAST_REST))
    }

    pub fn record(&self, queue: Arc<str>, survey: Option<Survey>, took: Duration) {
        let rests_until = Instant::now() + (took * REST_FACTOR).max(LEAST_REST);
        locked(&self.0).insert(queue, Entry { latest: survey.map(Arc::new), is_wanted: false, rests_until });
    }
}

/// It reads as far as the message that is the last now. `None` if it was told to stop.
pub async fn survey(
    db: &mut Connection,
    view: &View,
    queue: &QueueName,
    stop: impl Fn() -> bool,
) -> Result<Option<Survey>> {
    let (channel, mut listeners) = (Channel::Queue(queue.stored().clone()), Vec::new());
    for process in view.catalog.takers(&queue.destination()) {
        listeners.extend(store::keys::listeners(db, KeyId::listening(&process, &channel)).await?);
    }
    let (last, mut after, mut survey) =
        (store::messages::last(db, queue).await?, 0, SurveyBuilder::new(view, listeners));
    while after < last {
        if stop() {
            return Ok(None);
        }
        let page = store::messages::page(db, queue, after, PAGE).await?;
        after = page.last().map_or(last, |message| message.seq);
        compute(|| {
            page.into_iter().for_each(|queued| survey.add(queued));
            Ok(())
        })?;
    }
    Ok(Some(survey.finish()))
}
