//! An instance that another one has called: it belongs to that call until it has replied, and is only so deep.

use baton_model::{CallMark, Channel, Destination, Fault, Message, MessageId, ReturnAddress, Target, process::Inbound};
use serde::{Deserialize, Serialize};

use crate::{
    Ownership,
    codec::is_default,
    exchange,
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
    /// It has no `reply`, and answers by a `send`, if at all. So like a worker outside Baton it outlives the call.
    #[serde(rename = "w", default, skip_serializing_if = "is_default")]
    is_worker: bool,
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
    let is_worker = inbound.exchange.is_none();
    // A subscriber of a topic may be only listening in.
    if (!is_worker || inbound.channels.iter().all(|channel| matches!(channel, Channel::Queue(_))))
        && let Some(address) = exchange::return_address(message).filter(ReturnAddress::is_instance)
    {
        m.state.caller = Some(Box::new(Caller { key, address, is_worker }));
        m.effects.ownership.push(Ownership::Began(key));
    }
}

/// A message to the caller's `replyTo` is its answer.
pub(crate) fn has_sent(m: &mut Machine, destination: &Destination) {
    let address = m.state.caller.as_ref().map(|caller| &caller.address);
    if matches!(address, Some(ReturnAddress::Destination { to, .. }) if to == destination) {
        release(m);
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
    let Caller { address, is_worker, .. } = m.state.caller.as_deref().filter(|caller| caller.key == key)?.clone();
    release(m);
    if is_worker {
        return None;
    }
    if let Some(instance) = address.instance() {
        let reason = Some(format!("the instance {instance}, which called it, has stopped waiting for its reply"));
        let by = Box::new(Attribution { reason, ..Attribution::default() });
        history::record(&mut m.effects.history, history::Entry::new(None, Happening::Operated(Action::Terminate, by)));
    }
    Some(address)
}

/// The instance is on its own from here.
pub(crate) fn release(m: &mut Machine) {
    m.effects.ownership.extend(m.state.caller.take().map(|caller| Ownership::Ended(caller.key)));
}
