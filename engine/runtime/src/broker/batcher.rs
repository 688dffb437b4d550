//! Work that many clients may ask for at once, done for a batch of them in one transaction.
//!
//! A worker never waits to fill a batch. However many are waiting, they use only the workers' connections, and none is
//! turned away for having waited long.

use baton_core::{Error, ErrorKind, Result};
use futures_util::future::BoxFuture;
use tokio::sync::{Mutex, mpsc, oneshot};

/// Enough to get past a deadlock, or the stale connections that a restart of PostgreSQL has left in the pool.
const MAX_INTERRUPTIONS: u32 = 3;

/// Gives an answer for each item, unless the whole batch has failed.
pub type Run<Context, Item, Answer> = for<'a> fn(&'a Context, &'a [Item]) -> BoxFuture<'a, Result<Vec<Answer>>>;

type Request<Item, Answer> = (Item, oneshot::Sender<Result<Answer>>);

pub struct Batcher<Context, Item, Answer> {
    run: Run<Context, Item, Answer>,
    largest: usize,
    /// Each client has one request at a time, which bounds this.
    sender: mpsc::UnboundedSender<Request<Item, Answer>>,
    receiver: Mutex<mpsc::UnboundedReceiver<Request<Item, Answer>>>,
}

impl<Context, Item, Answer> Batcher<Context, Item, Answer> {
    pub fn new(largest: usize, run: Run<Context, Item, Answer>) -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self { run, largest, sender, receiver: Mutex::new(receiver) }
    }

    /// The work is done even if the caller stops waiting.
    pub async fn submit(&self, item: Item) -> Result<Answer> {
        let (caller, answer) = oneshot::channel();
        self.sender.send((item, caller)).ok();
        answer.await.unwrap_or_else(|_| Err(Error::in_doubt("the node stopped before it could answer")))
    }

    /// One worker.
    pub async fn serve(&self, context: &Context) {
        loop {
            let mut requests = Vec::new();
            self.receiver.lock().await.recv_many(&mut requests, self.largest).await;
            let (items, callers): (Vec<_>, Vec<_>) = requests.into_iter().unzip();
            for (answer, caller) in self.run_now(context, &items).await.into_iter().zip(callers) {
                caller.send(answer).ok();
            }
        }
    }

    /// In the caller's own task. If an item may be to blame for a failure, each gets a transaction of its own.
    pub async fn run_now(&self, context: &Context, items: &[Item]) -> Vec<Result<Answer>> {
        let mut answers = Vec::new();
        for batch in items.chunks(self.largest) {
            match self.attempt(context, batch).await {
                Ok(all) => answers.extend(all.into_iter().map(Ok)),
                Err(error) if error.kind == ErrorKind::Internal && batch.len() > 1 => {
                    for alone in batch.chunks(1) {
                        answers.push(self.attempt(context, alone).await.map(|mut one| one.swap_remove(0)));
                    }
                }
                Err(error) => answers.extend(batch.iter().map(|_| Err(error.clone()))),
            }
        }
        answers
    }

    async fn attempt(&self, context: &Context, batch: &[Item]) -> Result<Vec<Answer>> {
        for _ in 0..MAX_INTERRUPTIONS {
            match (self.run)(context, batch).await {
                Err(error) if error.kind == ErrorKind::Interrupted => {}
                outcome => return outcome,
            }
        }
        (self.run)(context, batch).await
    }
}
