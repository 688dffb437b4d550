//! The variables as one call sees them, whose message names the address of its partner.

use baton_model::{
    InstanceId, MessageId, Timestamp, Value,
    process::{Env, LinkId, VariableId},
    setting::SettingValues,
};

pub struct Readdressed<'a> {
    pub env: &'a dyn Env,
    pub partner: VariableId,
    pub to: Value,
}

impl Env for Readdressed<'_> {
    fn variable(&self, id: VariableId) -> Option<Value> {
        if id == self.partner { Some(self.to.clone()) } else { self.env.variable(id) }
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
