//! An instance that another one has called: it belongs to that call until it has replied, and is only so deep.

use baton_model::{CallMark, Fault, Message, MessageId, ReturnAddress, Target, process::Inbound};
use serde::{Deserialize, Serialize};

use crate::{
    Ownership, exchange,
    history::{self, Action, Attribution, Happening},
    machine::{Done, Machine},
};

/// How many instances may stand in one chain of calls, behind the first.
const MAX_DEPTH: u32 = 128;

/// The call that started the instance, and still waits for its reply.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Caller {
    #[serde(rename = "k")]
    pub key: MessageId,
    #[serde(rename = "a")]
    pub address: ReturnAddress,
}

pub(crate) fn check_depth(m: &Machine, target: &Target) -> Done {
    if m.state.depth < MAX_DEPTH || !matches!(target, Target::Process { .. } | Target::Destination(_)) {
        return Ok(());
    }
    Err(Fault::call_failed(format!(
        "expected calls between processes to reach a depth of at most {MAX_DEPTH}, found a deeper one: \
         check the condition under which a process calls itself"
    )))
}

/// As `message` starts the instance.
pub(crate) fn adopt(m: &mut Machine, inbound: &Inbound, message: &Message) {
    let Some(CallMark { key, depth }) = message.call else { return };
    m.state.depth = depth;
    if let Some(address @ ReturnAddress::Call { .. }) = exchange::caller(inbound, message) {
        m.state.caller = Some(Box::new(Caller { key, address }));
        m.effects.ownership.push(Ownership::Began(key));
    }
}

/// The instance has waited for a message or a timer. Unless a caller waits for it, its calls begin a new chain, so
/// that a process may hand over to a new instance of itself for ever.
pub(crate) fn has_waited(m: &mut Machine) {
    if m.state.caller.is_none() {
        m.state.depth = 0;
    }
}

/// If the instance belongs to the call with this key, records why it is about to be terminated, and gives the address
/// at which nobody waits any more.
pub(crate) fn withdraws(m: &mut Machine, key: MessageId) -> Option<ReturnAddress> {
    let address = m.state.caller.as_ref().filter(|caller| caller.key == key)?.address.clone();
    release(m);
    if let ReturnAddress::Call { instance, .. } = &address {
        let reason = Some(format!("the instance {instance}, which called it, has stopped waiting for its reply"));
        let by = Box::new(Attribution { reason, ..Attribution::default() });
        history::record(&mut m.effects.history, None, Happening::Operated(Action::Terminate, by));
    }
    Some(address)
}

/// The instance is on its own from here.
pub(crate) fn release(m: &mut Machine) {
    m.effects.ownership.extend(m.state.caller.take().map(|caller| Ownership::Ended(caller.key)));
}
