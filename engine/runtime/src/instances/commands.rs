//! An operator's commands. Each is an input to a turn, like a message.

use std::sync::Arc;

use baton_core::{Command, Expected, Result};
use baton_decide::{CommandOrder, Input};
use baton_interpreter::history::Attribution;
use baton_model::{InstanceId, Value};

use super::Instances;

impl Instances {
    /// Returns once the command, and all that the instance could do next without waiting, has committed.
    pub async fn command(&self, instance: InstanceId, command: Command, by: Attribution) -> Result<()> {
        if let Command::Migrate(migration) = command {
            return Box::pin(self.migrate(instance, migration, by)).await?.refusal().map_or(Ok(()), Err);
        }
        self.give(instance, CommandOrder::new(command, by, None)).await
    }

    /// Like [`Command::SetVariables`], if they are as expected.
    pub async fn set_variables(
        &self,
        instance: InstanceId,
        values: Vec<(String, Value)>,
        by: Attribution,
        expected: Expected,
    ) -> Result<()> {
        let mut order = CommandOrder::new(Command::SetVariables(values), by, None);
        order.expected = expected;
        self.give(instance, order).await
    }

    async fn give(&self, instance: InstanceId, order: CommandOrder) -> Result<()> {
        let order = Arc::new(order.requested(None));
        self.turns.submit(Input::Command { instance, order }).await.map(drop)
    }
}
