//! An instance that waits for a message without a key, as far as its row in the table of listeners tells.

use std::sync::OnceLock;

use baton_core::ListenerRow;
use baton_model::{InstanceId, Message, selector::Selector};

pub struct StoredListener {
    pub instance: InstanceId,
    selector: Option<String>,
    parsed: OnceLock<Option<Selector>>,
}

impl StoredListener {
    pub fn new(row: ListenerRow) -> Self {
        Self { instance: row.instance, selector: row.selector, parsed: OnceLock::new() }
    }

    /// Spares reading the instances that certainly do not want the message.
    pub(crate) fn may_want(&self, message: &Message) -> bool {
        let parsed = self.parsed.get_or_init(|| Selector::reparse(self.selector.as_ref()?).ok());
        parsed.as_ref().is_none_or(|selector| selector.matches(message))
    }
}
