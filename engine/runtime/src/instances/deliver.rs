//! Giving a held message or a dead letter to an instance, whatever its key. One turn takes it from where it is, and
//! delivers it.

use baton_core::{ErrorKind, Names, QueueName, Result, correlation::not_held};
use baton_decide::{Input, Redirection, UnmatchedRef};
use baton_interpreter::{SetKey, history::Attribution};
use baton_model::InstanceId;
use baton_store as store;

use super::{Instances, unmatched::UnmatchedId};
use crate::{node::UnitOfWork, turn::OneInput};

struct Redirecting<'a> {
    message: &'a UnmatchedId,
    order: Redirection,
}

async fn lock_dead_letter(work: &mut UnitOfWork<'_>, queue: &QueueName, number: i64) -> Result<UnmatchedRef> {
    let locked = store::messages::lock_ready(&mut work.db, queue, &[number]).await?.pop();
    locked.map(|message| UnmatchedRef::Dead(Box::new(message))).ok_or_else(|| {
        let cause = format!("the dead letter number {number} is in another's hands, or has just left its queue");
        ErrorKind::Conflict.because(cause)
    })
}

impl OneInput for Redirecting<'_> {
    async fn read(&self, work: &mut UnitOfWork<'_>) -> Result<Input> {
        let number = self.message.number;
        let message = match &self.message.queue {
            Some(queue) => lock_dead_letter(work, queue, number).await?,
            None => {
                let stored = store::parked::read(&mut work.db, &[number]).await?.pop();
                stored.map(|(seq, row)| UnmatchedRef::Held { seq, keys: row.keys }).ok_or_else(|| not_held(number))?
            }
        };
        Ok(Input::Redirect { message, order: Box::new(self.order.clone()) })
    }
}

impl Instances {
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
        self.turns.run_alone(&Redirecting { message, order: Redirection { instance, keys, by, names } }).await.map(drop)
    }
}
