//! The frames that have been read and have yet to take effect. As many as there are share one commit.
//!
//! They take effect in order, each whole or not at all, and nothing does after one that fails. A receipt is written
//! only after its frame's commit.

use std::{collections::VecDeque, time::Duration};

use baton_runtime::{
    ErrorKind, Runtime,
    broker::{Post, Settlement},
};
use baton_stomp_codec::{Command, Frame};
use tokio::{
    sync::OwnedSemaphorePermit,
    time::{Instant, sleep},
};

use super::{
    refusal::{Refusal, Result},
    writer::Writer,
};

const LARGEST_BATCH: usize = 512;
/// How long a connection outlasts an outage of the database while it has something to commit.
const OUTAGE: Duration = Duration::from_secs(5);

/// What one frame does.
pub struct Step {
    pub post: Post,
    pub receipt: Option<String>,
    /// The prefetch that it frees.
    pub credit: Vec<OwnedSemaphorePermit>,
    /// Its share of the read-ahead.
    pub _budget: OwnedSemaphorePermit,
}

pub fn receipt(id: &str) -> Frame {
    Frame::new(Command::Receipt).with_header("receipt-id", id)
}

/// Commits a post. Failures that stored nothing and may pass are retried for a while.
pub async fn commit(runtime: &Runtime, post: impl Fn() -> Post) -> baton_runtime::Result<()> {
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
                return Err(baton_runtime::Error { kind: ErrorKind::Conflict, detail: detail.to_owned() });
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
    Ok(commit(runtime, || Post { settlements: settlements.to_vec(), ..Post::default() }).await?)
}

pub enum Progress {
    Done,
    /// The first step waits for room in a queue. This is what to say if it cannot wait any longer.
    Blocked(Refusal),
}

pub struct Pipeline {
    runtime: Runtime,
    writer: Writer,
    steps: VecDeque<Step>,
}

impl Pipeline {
    pub fn new(runtime: Runtime, writer: Writer) -> Self {
        Self { runtime, writer, steps: VecDeque::new() }
    }

    pub fn push(&mut self, step: Step) {
        self.steps.push_back(step);
    }

    pub fn len(&self) -> usize {
        self.steps.len()
    }

    /// Commits as many steps as it can. A batch that is refused is halved, until the culprit stands alone.
    pub async fn advance(&mut self) -> Result<Progress> {
        let mut size = LARGEST_BATCH;
        while let Some(first) = self.steps.front() {
            size = size.min(self.steps.len());
            let error = match commit(&self.runtime, || gather(self.steps.range(..size))).await {
                Ok(()) => {
                    let done: Vec<Step> = self.steps.drain(..size).collect();
                    self.confirm(done).await;
                    size = (size * 2).min(LARGEST_BATCH);
                    continue;
                }
                Err(error) => error,
            };
            let kind = error.kind;
            let refusal = Refusal::from(error).blaming(first.receipt.as_deref());
            match kind {
                ErrorKind::Full | ErrorKind::Invalid | ErrorKind::Internal if size > 1 => size /= 2,
                ErrorKind::Full if self.make_room().await? => {}
                ErrorKind::Full => return Ok(Progress::Blocked(refusal)),
                _ => return Err(refusal),
            }
        }
        Ok(Progress::Done)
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

    async fn confirm(&self, steps: Vec<Step>) {
        self.writer.send(steps.iter().filter_map(|step| step.receipt.as_deref().map(receipt))).await;
    }
}

fn gather<'a>(steps: impl Iterator<Item = &'a Step>) -> Post {
    let mut post = Post::default();
    for step in steps {
        post.sends.extend_from_slice(&step.post.sends);
        post.settlements.extend_from_slice(&step.post.settlements);
    }
    post
}
