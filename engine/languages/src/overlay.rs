//! What a formula reads, with some of the variables replaced.

use baton_model::{
    InstanceId, MessageId, Timestamp, Value,
    process::{Env, LinkId, VariableId},
    setting::SettingValues,
};

pub struct Overlay<'a> {
    pub env: &'a dyn Env,
    pub variables: &'a [(VariableId, Value)],
}

impl Env for Overlay<'_> {
    fn variable(&self, id: VariableId) -> Option<Value> {
        let replaced = self.variables.iter().find(|(own, _)| *own == id);
        replaced.map(|(_, value)| value.clone()).or_else(|| self.env.variable(id))
    }

    fn link(&self, id: LinkId) -> bool {
        self.env.link(id)
    }

    fn now(&self) -> Timestamp {
        self.env.now()
    }

    fn instance(&self) -> InstanceId {
        self.env.instance()
    }

    fn execution(&self) -> MessageId {
        self.env.execution()
    }

    fn secret_id(&self) -> MessageId {
        self.env.secret_id()
    }

    fn version(&self) -> u32 {
        self.env.version()
    }

    fn settings(&self) -> &SettingValues {
        self.env.settings()
    }

    fn note_setting(&self, name: String) {
        self.env.note_setting(name);
    }
}
