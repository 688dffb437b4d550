//! Which subscription a link to a topic means. As Qpid JMS has it, the link's name up to a `|` is the subscription's, and
//! the capabilities `shared` and `global` say who else may read it.

use baton_amqp_codec::{Terminus, frame::Attach};

use crate::broker::Durable;

/// Who is connected.
pub struct Client {
    pub container_id: String,
    /// No other connection has the container id, so it is the connection's client id.
    pub is_sole: bool,
    /// It is Qpid JMS.
    pub is_jms: bool,
}

fn name(attach: &Attach) -> &str {
    attach.name.split('|').next().unwrap_or_default()
}

impl Client {
    /// For a container that may have several connections. It is the name that a client id would give.
    fn scoped(&self, name: &str) -> String {
        format!("{}:{name}", self.container_id)
    }

    pub fn durable(&self, attach: &Attach, source: &Terminus) -> Durable {
        match (source.has("shared"), self.is_sole) {
            (true, _) if source.has("global") => Durable::Global(name(attach).to_owned()),
            (true, true) => Durable::SharedByClient(name(attach).to_owned()),
            (true, false) => Durable::Global(self.scoped(name(attach))),
            (false, true) => Durable::Unshared(attach.name.clone()),
            (false, false) => Durable::Global(self.scoped(&attach.name)),
        }
    }

    /// The name of a shared subscription that is not durable, and whether no client id is to be added to it.
    pub fn shared(&self, attach: &Attach, source: &Terminus) -> (String, bool) {
        match source.has("global") {
            false if !self.is_sole => (self.scoped(name(attach)), true),
            is_global => (name(attach).to_owned(), is_global),
        }
    }
}

/// The capabilities of the durable subscription that a link without a source asks for.
pub fn looked_up(attach: &Attach) -> Vec<String> {
    let suffix = attach.name.split_once('|').map(|(_, suffix)| suffix);
    let desires = |capability| attach.desired_capabilities.iter().any(|one| one == capability);
    let is_global = desires("global") || suffix.is_some_and(|suffix| suffix.starts_with("global"));
    let all = [("topic", true), ("shared", is_global || desires("shared")), ("global", is_global)];
    all.into_iter().filter(|(_, has)| *has).map(|(capability, _)| capability.to_owned()).collect()
}
