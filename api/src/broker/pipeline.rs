//! The steps that have yet to take effect. As many as there are share one commit.
//!
//! They take effect in order, each whole or not at all, and nothing does after one that fails until that is taken out.

use std::{collections::VecDeque, time::Duration};

use baton_runtime::{
    Error, ErrorKind, Result, Runtime,
    broker::{Post, Settlement},
};
use tokio::time::{Instant, sleep};

use super::step::{Bodies, Step};

const LARGEST_BATCH: usize = 512;
/// How long a connection outlasts an outage of the database while it has something to commit.
const OUTAGE: Duration = Duration::from_secs(5);

/// Commits a post. Failures that stored nothing and may pass are retried for a while.
async fn commit(runtime: &Runtime, post: &(dyn Fn() -> Post + Sync)) -> Result<()> {
    let deadline = Instant::now() + OUTAGE;
    loop {
        let post = post();
        if post.sends.is_empty() && post.settlements.is_empty() {
            return Ok(());
        }
        match runtime.broker.post(post).await {
            Ok(posted) if posted.stale.is_empty() => return Ok(()),
            Ok(_) => {
                let detail = "the connection's messages were given to others while this node was out of touch";
                return Err(Error { kind: ErrorKind::Conflict, detail: detail.to_owned() });
            }
            Err(error)
                if matches!(error.kind, ErrorKind::Unavailable | ErrorKind::Interrupted)
                    && Instant::now() < deadline =>
            {
                sleep(Duration::from_millis(100)).await;
            }
            Err(error) => return Err(error),
        }
    }
}

pub async fn settle(runtime: &Runtime, settlements: &[Settlement]) -> Result<()> {
    commit(runtime, &|| Post { settlements: settlements.to_vec(), ..Post::default() }).await
}

pub enum Progress {
    Done,
    /// So many steps have been committed, and are to be confirmed and removed.
    Committed(usize),
    /// The first step waits for room in a queue. This is what to say if it cannot wait any longer.
    Blocked(Error),
}

pub struct Pipeline {
    runtime: Runtime,
    pub steps: VecDeque<Step>,
    /// How many steps the next commit tries.
    batch: usize,
}

impl Pipeline {
    pub fn new(runtime: Runtime) -> Self {
        Self { runtime, steps: VecDeque::new(), batch: LARGEST_BATCH }
    }

    /// Whether the latest step has a heavy body in memory. No other may be added until the pipeline has advanced.
    pub fn is_heavy(&self) -> bool {
        self.steps.back().is_some_and(|step| matches!(step.bodies, Bodies::Heavy(_)))
    }

    /// Afterwards no step has a heavy body in memory, so the caller may wait for a client.
    pub async fn advance(&mut self) -> Result<Progress> {
        if self.steps.front().is_some_and(Step::is_aside) {
            self.set_aside();
            self.batch = 1;
        }
        let progress = self.commit_first().await?;
        if let Progress::Committed(count) = progress {
            self.steps.range_mut(..count).for_each(|step| (step.post, step.bodies) = Default::default());
        }
        self.set_aside();
        Ok(progress)
    }

    /// A heavy body has either just been brought back, or just come.
    pub fn set_aside(&mut self) {
        self.steps.front_mut().into_iter().for_each(|step| step.set_aside(&self.runtime));
        self.steps.back_mut().into_iter().for_each(|step| step.set_aside(&self.runtime));
    }

    /// Commits the first steps. A batch that is refused is halved, until the culprit stands alone, so an error is the
    /// first step's.
    async fn commit_first(&mut self) -> Result<Progress> {
        let batch = self.steps.iter().take(std::mem::replace(&mut self.batch, LARGEST_BATCH));
        let mut size = batch.enumerate().take_while(|(index, step)| *index == 0 || !step.is_aside()).count();
        while size > 0 {
            let outcome = match Box::pin(self.steps[0].bring_back(&self.runtime)).await {
                Ok(()) => commit(&self.runtime, &|| gather(self.steps.range(..size))).await,
                refused => refused,
            };
            let Err(error) = outcome else {
                self.batch = (size * 2).min(LARGEST_BATCH);
                return Ok(Progress::Committed(size));
            };
            match error.kind {
                ErrorKind::Full | ErrorKind::Invalid | ErrorKind::Internal if size > 1 => size /= 2,
                ErrorKind::Conflict if self.drop_repeats(size).await? => {}
                ErrorKind::Full if self.make_room().await? => {}
                ErrorKind::Full => return Ok(Progress::Blocked(error)),
                _ => return Err(error),
            }
        }
        Ok(Progress::Done)
    }

    /// Empties the steps whose sends have been stored before, and says whether there were any among the first `size`.
    async fn drop_repeats(&mut self, size: usize) -> Result<bool> {
        let sequences = self.steps.range(..size).flat_map(|step| &step.post.sequences);
        let producers = Vec::from_iter(sequences.map(|(producer, _)| *producer));
        if producers.is_empty() {
            return Ok(false);
        }
        let (mut last, mut has_dropped) = (self.runtime.broker.last_sequences(&producers).await?, false);
        for step in self.steps.range_mut(..size) {
            let Some(&(producer, number)) = step.post.sequences.first() else { continue };
            if last.get(&producer).is_some_and(|last| number <= *last) {
                (step.post, step.bodies) = Default::default();
                has_dropped = true;
            } else {
                last.insert(producer, number);
            }
        }
        Ok(has_dropped)
    }

    /// The one exception to the order: acknowledgements pass a send that waits for room in their own queue, since
    /// otherwise each would wait for the other for ever. Their receipts keep their place. Says whether any passed.
    async fn make_room(&mut self) -> Result<bool> {
        let mut steps = self.steps.iter_mut();
        let Some(blocked) = steps.next() else { return Ok(false) };
        let relieves = |settlement: &Settlement| {
            blocked.post.sends.iter().any(|(to, _)| self.runtime.broker.feeds(to, &settlement.queue))
        };
        let (mut settlements, mut credit) = (Vec::new(), Vec::new());
        for step in steps.filter(|step| step.post.sends.is_empty() && step.post.settlements.iter().any(relieves)) {
            settlements.append(&mut step.post.settlements);
            credit.append(&mut step.credit);
        }
        settle(&self.runtime, &settlements).await?;
        Ok(!settlements.is_empty())
    }
}

fn gather<'a>(steps: impl Iterator<Item = &'a Step>) -> Post {
    let mut post = Post::default();
    for step in steps {
        post.sends.extend_from_slice(&step.post.sends);
        post.settlements.extend_from_slice(&step.post.settlements);
        post.sequences.extend_from_slice(&step.post.sequences);
    }
    post
}
