//! A turn for one input, in its caller's own task, so that the commit records the caller's idempotency key.

use crate::{
    ErrorKind, Result,
    node::Node,
    store::{locks::DeploymentLock, pool::Pool},
    turn::{self, Answer, Failure, Feed, Input},
    work::Work,
};

struct Alone(Input);

impl Feed for Alone {
    async fn read(&mut self, _: &mut Work<'_>) -> Result<&[Input]> {
        Ok(std::slice::from_ref(&self.0))
    }

    fn setting<'n>(&self, node: &'n Node) -> (&'n Pool, DeploymentLock) {
        (&node.queries, DeploymentLock::Shared)
    }

    /// A refusal is rolled back, which leaves the key unused.
    async fn record(&self, _: &mut Work<'_>, answers: &[Result<Answer>]) -> Result<()> {
        answers.iter().find_map(|answer| answer.as_ref().err()).cloned().map_or(Ok(()), Err)
    }
}

pub async fn run(node: &Node, input: Input) -> Result<Answer> {
    match turn::run(node, &mut Alone(input)).await.map(|mut answers| answers.pop()) {
        Ok(Some(answer)) => answer,
        Err(Failure::Failed(error)) => Err(error),
        other => Err(ErrorKind::Internal.because(format!("a turn for one request ended with {other:?}"))),
    }
}
