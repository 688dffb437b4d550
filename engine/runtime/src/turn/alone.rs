//! A turn for one input, in its caller's own task, so that the commit records the caller's idempotency key.

use baton_core::Result;
use baton_decide::{Answer, Input};
use baton_store::locks::DeploymentLock;
use futures_util::future::BoxFuture;

use super::{
    Turns,
    run::{Feed, lock_for},
};
use crate::node::{Purpose, UnitOfWork};

/// An input that is made anew for each attempt, from what the turn's transaction sees.
pub trait OneInput {
    async fn read(&self, work: &mut UnitOfWork<'_>) -> Result<Input>;

    fn lock(&self) -> DeploymentLock {
        DeploymentLock::Shared
    }
}

impl OneInput for Input {
    async fn read(&self, _: &mut UnitOfWork<'_>) -> Result<Input> {
        Ok(self.clone())
    }

    fn lock(&self) -> DeploymentLock {
        lock_for(std::slice::from_ref(self))
    }
}

struct Alone<'a, T>(&'a T, Option<Input>);

impl<T: OneInput> Feed for Alone<'_, T> {
    async fn read(&mut self, work: &mut UnitOfWork<'_>, _: usize) -> Result<&[Input]> {
        self.1 = Some(self.0.read(work).await?);
        Ok(self.1.as_slice())
    }

    fn setting(&self) -> (Purpose, DeploymentLock) {
        (Purpose::Query, self.0.lock())
    }

    /// A refusal is rolled back, and with it any timer that fired first. That leaves the key unused.
    async fn record(&self, _: &mut UnitOfWork<'_>, answers: &[Result<Answer>]) -> Result<()> {
        answers.iter().find_map(|answer| answer.as_ref().err()).cloned().map_or(Ok(()), Err)
    }
}

impl Turns {
    pub(super) fn run_given(&self, input: Input) -> BoxFuture<'_, Result<Answer>> {
        Box::pin(async move { self.run_alone(&input).await })
    }

    pub async fn run_alone(&self, input: &impl OneInput) -> Result<Answer> {
        Box::pin(self.run(&mut Alone(input, None))).await?.swap_remove(0)
    }
}
