//! Giving a held message or a dead letter to an instance, whatever its key. One turn takes it from where it is, and
//! delivers it.

use baton_interpreter::{SetKey, history::Attribution};
use baton_model::InstanceId;

use crate::{
    ErrorKind, QueuedMessage, Result, Runtime,
    access::Names,
    broker::QueueName,
    insight::{UnmatchedId, not_held},
    key::KeyId,
    node::Node,
    store::{self, locks::DeploymentLock, parked::Seq, pool::Pool},
    turn::{self, Answer, Failure, Feed, Input},
    work::Work,
};

#[derive(Clone, Debug)]
pub(crate) struct Redirection {
    pub instance: InstanceId,
    /// Of the wait that is to take it, where the instance has several.
    pub keys: Vec<SetKey>,
    pub by: Attribution,
    /// The instance's process must be among these.
    pub names: Names,
}

#[derive(Clone, Debug)]
pub(crate) enum Stray {
    /// With the keys that it seemed to have.
    Held { seq: Seq, keys: Vec<KeyId> },
    /// Its row is locked.
    Dead(Box<QueuedMessage>),
}

struct Redirecting<'a> {
    message: &'a UnmatchedId,
    order: Redirection,
    input: Vec<Input>,
}

async fn lock_dead_letter(work: &mut Work<'_>, queue: &QueueName, number: i64) -> Result<Stray> {
    let locked = store::messages::lock_ready(&mut work.db, queue, &[number]).await?.pop();
    locked.map(|message| Stray::Dead(Box::new(message))).ok_or_else(|| {
        let cause = format!("the dead letter number {number} is in another's hands, or has just left its queue");
        ErrorKind::Conflict.because(cause)
    })
}

impl Feed for Redirecting<'_> {
    async fn read(&mut self, work: &mut Work<'_>) -> Result<&[Input]> {
        let number = self.message.number;
        let message = match &self.message.queue {
            Some(queue) => lock_dead_letter(work, queue, number).await?,
            None => {
                let stored = store::parked::read(&mut work.db, &[number]).await?.pop();
                stored.map(|(seq, row)| Stray::Held { seq, keys: row.keys }).ok_or_else(|| not_held(number))?
            }
        };
        self.input = vec![Input::Redirect { message, order: Box::new(self.order.clone()) }];
        Ok(&self.input)
    }

    fn setting<'n>(&self, node: &'n Node) -> (&'n Pool, DeploymentLock) {
        (&node.queries, DeploymentLock::Shared)
    }

    /// A refusal is rolled back, and with it any timer that fired first.
    async fn record(&self, _: &mut Work<'_>, answers: &[Result<Answer>]) -> Result<()> {
        answers.iter().try_for_each(|answer| answer.clone().map(drop))
    }
}

impl Runtime {
    /// Returns once the instance has taken the message, and has done all that it could next without waiting. The
    /// caller has checked that the message is within `names`.
    pub async fn deliver(
        &self,
        message: &UnmatchedId,
        instance: InstanceId,
        keys: Vec<SetKey>,
        by: Attribution,
        names: Names,
    ) -> Result<()> {
        let mut feed = Redirecting { message, order: Redirection { instance, keys, by, names }, input: Vec::new() };
        match Box::pin(turn::run(&self.node, &mut feed)).await {
            Ok(_) => Ok(()),
            Err(Failure::Failed(error)) => Err(error),
            Err(other) => Err(ErrorKind::Internal.because(format!("a turn for one delivery ended with {other:?}"))),
        }
    }
}
